//! Embeds Zio: `cargo run -p autolive-zio --example embed`. Given a file, it runs that instead.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use autolive_zio::{Context, Error, FileLoader, RealHost, Value};

fn main() -> ExitCode {
    let mut context = Context::new(Arc::new(RealHost));
    let result = match std::env::args().nth(1) {
        Some(path) => run(&mut context, Path::new(&path)),
        None => tour(&mut context),
    };
    if let Err(error) = &result {
        eprintln!("Error: {error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

fn run(context: &mut Context, path: &Path) -> Result<(), Error> {
    // Without a loader, a context evaluates but loads no modules.
    context.set_loader(FileLoader::standard(&[], Some(path)));
    context.run_file(path)
}

fn tour(context: &mut Context) -> Result<(), Error> {
    let position = AtomicI64::new(0);
    context.register("move-by", move |_, arguments| match arguments {
        [Value::Int(steps)] => Ok(Value::Int(position.fetch_add(*steps, Ordering::Relaxed).wrapping_add(*steps))),
        _ => Err(Error::new("move-by takes one integer")),
    });
    context.eval("(println (map move-by [10 -3 5]))")?;

    let scale = context.eval("(fn [readings gain] (map (fn [x] (* x gain)) readings))")?;
    let readings = Value::Vector(vec![Value::Int(1), Value::Int(2)]);
    println!("{:?}", context.call(&scale, &[readings, Value::Float(1.5)])?);
    Ok(())
}
