//! Runs a Zio function as native code, with a function of the host's inside it, and compiles it again after an edit.
//!
//! `cargo run -p autolive-offload --example kernel`

use std::sync::Arc;

use autolive_offload::{Cache, Import, Imports, Type};
use autolive_zio::{Context, RealHost, Value};

const SOURCE: &str = "
(defn ^Float weight [^Integer i] 1.0)
(defn ^Float weighted-sum [^F64Buffer samples]
  (loop [i 0 total 0.0]
    (if (< i (f64-buffer-len samples))
      (recur (inc i) (+ total (* (weight i) (f64-buffer-get samples i))))
      total)))";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut context = Context::new(Arc::new(RealHost));
    context.eval(SOURCE)?;
    let halving = |arguments: &[Value]| match arguments {
        &[Value::Int(i)] => Ok(Value::Float(0.5f64.powi(i as i32))),
        _ => Err("it takes an Integer".to_owned()),
    };
    let imports = Imports::from([("user/weight".into(), Import::value("weight", &[Type::I64], Type::F64, halving))]);
    let (mut cache, samples) = (Cache::new(8), [Value::F64Buffer(vec![8.0, 8.0, 8.0].into())]);

    for edit in ["", "(defn unrelated [] 1)", &SOURCE.replace("total 0.0", "total 100.0")] {
        context.eval(edit)?;
        let prepared = cache.prepare(&context, "user/weighted-sum", &imports);
        let how = prepared.miss.map_or("hit".to_owned(), |miss| format!("miss, {miss}"));
        println!("{:?} ({how})", prepared.kernel?.run(&samples)?);
    }
    Ok(())
}
