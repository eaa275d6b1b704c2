//! What the language's own test files cannot show: memory, depth, and the interfaces for Rust.

mod analysis;
mod depth;
mod embedding;
mod memory;
mod reloading;

use std::sync::Arc;

use autolive_zio::{BufferHost, Context};

fn context() -> (Context, Arc<BufferHost>) {
    let host = Arc::new(BufferHost::default());
    (Context::new(host.clone()), host)
}

/// The printed value, or the message of the error.
fn outcome(context: &mut Context, text: &str) -> String {
    context.eval_printed(text).unwrap_or_else(|error| error.message)
}

#[track_caller]
fn check(text: &str, expected: &str) {
    assert_eq!(outcome(&mut context().0, text), expected, "{text}");
}
