//! Times a hit in the cache beside a compile, and prints each kernel's name with both in seconds. `cargo xtask bench`
//! runs it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use autolive_offload::{Cache, Imports};
use autolive_zio::{BufferHost, Context};

fn median(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..201).map(time).collect();
    *times.select_nth_unstable(100).1
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut context, imports) = (Context::new(Arc::new(BufferHost::default())), Imports::new());
    context.eval(include_str!("../../../fixtures/kernels/kernels.zio"))?;
    for name in ["range-sum", "fibonacci", "affine", "polynomial", "dot-product"] {
        let entry = format!("user/{name}");
        let [compile, hit] = [0, 1].map(|capacity| {
            let mut cache = Cache::new(capacity);
            let time = median(|| assert!(cache.prepare(&context, &*entry, &imports).kernel.is_ok()));
            assert_eq!(cache.stats().hits, 200 * capacity as u64);
            time.as_secs_f64()
        });
        println!("{name} {compile} {hit}");
    }
    Ok(())
}
