//! All the fuzz targets, in one program. `AUTOLIVE_FUZZ` picks one.

#![no_main]

mod bytecode;
mod guarded;
mod record;
mod source;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("AUTOLIVE_FUZZ").as_deref() {
    Ok("auto") => source::parse_auto,
    Ok("zio") => source::parse_zio,
    Ok("formatter") => source::format,
    Ok("checker") => source::check,
    Ok("verifier") => |input| _ = bytecode::verify_and_run(input),
    Ok("record") => |input| _ = record::offer(input),
    _ => panic!("run this through `cargo xtask fuzz`"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::thread::scope(|scope| autolive_base::spawn_deep(scope, || TARGET(input)).join().unwrap());
});
