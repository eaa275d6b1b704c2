//! The embedding API. That kernels compute the right thing is tested with the other engines, in `server/cli`.

mod cache;
mod from_zio;
mod running;

use std::sync::Arc;

use autolive_zio::{BufferHost, Context};

fn load(text: &str) -> Context {
    let mut context = Context::new(Arc::new(BufferHost::default()));
    autolive_offload::attach(&mut context);
    context.eval_source("k.zio".as_ref(), text).unwrap();
    context
}
