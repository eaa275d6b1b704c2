use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use autolive_offload::{Engine, Error, Import, Imports, Kernel, Type, analyse, compile};
use autolive_zio::{F64Buffer, Value};
use expect_test::expect;

use crate::load;

const SOURCE: &str = "(defn ^Integer host [^Integer n] n)
(def not-a-function 1)
(defn ^Integer through [^Integer n] (+ 1 (host n)))
(defn ^Integer odd [] (+ (not-a-function) (missing)))
(defn ^Integer depth [^Integer n] (if (= n 0) 0 (inc (depth (dec n)))))
(defn ^F64Buffer table [] (f64-buffer []))
(defn ^Float at [^F64Buffer a ^F64Buffer b ^Integer i] (+ (f64-buffer-get a i) (f64-buffer-get b 0)))
(defn ^F64Buffer fetched [] (table))";

fn hosting(callback: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static) -> Imports {
    Imports::from([("user/host".into(), Import::value("h", &[Type::I64], Type::I64, callback))])
}

fn kernel(name: &str, imports: &Imports) -> Kernel {
    compile(&load(SOURCE), &*format!("user/{name}"), imports).unwrap()
}

#[test]
fn nothing_is_converted_at_the_boundary() {
    let (at, buffer) = (kernel("at", &Imports::new()), Value::F64Buffer(vec![1.0].into()));
    let wrong = [Value::Nil, Value::Vector(vec![Value::Float(1.0)]), Value::Float(1.0)]
        .map(|it| at.run(&[it, buffer.clone(), Value::Int(0)]));
    let fitting = [buffer.clone(), buffer.clone(), Value::Int(0)];
    let others = [at.run(&[buffer.clone(), buffer, Value::Float(0.0)]), at.run(&[]), at.run_entry("user/at", &fitting)];
    assert!(wrong.into_iter().chain(others).all(|result| matches!(result, Err(Error::Boundary(_)))));
    assert_eq!(at.run_entry("main", &fitting), Ok(Value::Float(2.0)));
}

#[test]
fn a_failing_import_is_called_once_and_is_a_trap_at_its_call() {
    for engine in [Engine::Native, Engine::Interpreter] {
        let calls = Arc::new(AtomicU32::new(0));
        let counted = calls.clone();
        let mut through =
            kernel("through", &hosting(move |_| Err(format!("call {}", counted.fetch_add(1, Ordering::Relaxed) + 1))));
        through.engine = engine;
        assert_eq!(
            through.run(&[Value::Int(1)]).unwrap_err().to_string(),
            "CALX_HOST_IMPORT: h failed: call 1 at k.zio:3:42"
        );
        assert_eq!(calls.load(Ordering::Relaxed), 1);
        for wrong in [Value::Nil, Value::Float(1.0)] {
            let failure = through.with_imports(&hosting(move |_| Ok(wrong.clone()))).unwrap().run(&[Value::Int(1)]);
            assert!(
                matches!(failure, Err(Error::Runtime(trap)) if trap.message == "h failed: its result is not Integer")
            );
        }
        let panicking = through.with_imports(&hosting(|_| panic!("as the test means it to"))).unwrap();
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| panicking.run(&[Value::Int(1)]))).is_err());
        assert!(matches!(through.with_imports(&Imports::new()), Err(Error::Instantiate(_))));
    }
}

#[test]
fn an_import_must_be_a_defn_with_its_very_signature() {
    let (context, nothing) = (load(SOURCE), |_: &[Value]| Ok(Value::Nil));
    let declared = ["host", "not-a-function", "missing"]
        .map(|name| (format!("user/{name}"), Import::value(name, &[], Type::I64, nothing)));
    let reports = ["user/through", "user/odd"]
        .map(|entry| analyse(&context, entry, &declared.clone().into()).unwrap_err().to_string());
    let through = kernel("through", &hosting(nothing));
    assert!(through.artifact.listing().starts_with("main:\n"));
    expect![[r#"
        abi zio-calx-kernel/1
        entry user/through
        issue CALX_SUBSET_HOST_CAPABILITY user/through source=3.2 call=user/through message=the host supplies `user/host` as ()->I64, which its hints do not say
        abi zio-calx-kernel/1
        entry user/odd
        issue CALX_SUBSET_HOST_CAPABILITY user/odd source=3.1 call=user/odd message=`not-a-function` is not a function that the program defines
        issue CALX_SUBSET_HOST_CAPABILITY user/odd source=3.2 call=user/odd message=`missing` is not a function that the program defines
        abi zio-calx-kernel/1
        entry user/through
        function user/through (I64)->I64
          import user/host"#]].assert_eq(&format!("{}\n{}", reports.join("\n"), through.artifact.graph));
}

#[test]
fn deep_recursion_works_and_endless_recursion_is_a_trap() {
    for engine in [Engine::Native, Engine::Interpreter] {
        let mut depth = kernel("depth", &Imports::new());
        depth.engine = engine;
        assert!(matches!(depth.run(&[Value::Int(-1)]), Err(Error::Runtime(trap)) if trap.kind == "stack-overflow"));
        assert_eq!(depth.run(&[Value::Int(100_000)]), Ok(Value::Int(100_000)));
    }
}

#[test]
fn runs_may_overlap() {
    let own = Arc::new(OnceLock::<Kernel>::new());
    let again = own.clone();
    let count_down = move |arguments: &[Value]| match arguments {
        &[Value::Int(n @ 1..)] => again.get().unwrap().run(&[Value::Int(n - 1)]).map_err(|error| error.to_string()),
        _ => Ok(Value::Int(0)),
    };
    let through = own.get_or_init(|| kernel("through", &hosting(count_down)));
    std::thread::scope(|scope| {
        for n in 0..4 {
            scope
                .spawn(move || (0..200).for_each(|_| assert_eq!(through.run(&[Value::Int(n)]), Ok(Value::Int(n + 1)))));
        }
    });
}

#[test]
fn each_run_sees_its_own_buffers() {
    let (at, large) =
        (kernel("at", &Imports::new()), Value::F64Buffer(Vec::from_iter((0..1000).map(f64::from)).into()));
    for round in 0..50 {
        let fresh = Value::F64Buffer(vec![f64::from(round); 1 + round as usize % 3].into());
        let (arguments, expected) = match round % 4 {
            0 => ([fresh.clone(), fresh, Value::Int(0)], 2 * round),
            1 => ([fresh, large.clone(), Value::Int(0)], round),
            _ => ([large.clone(), fresh, Value::Int(999)], 999 + round),
        };
        assert_eq!(at.run(&arguments), Ok(Value::Float(expected.into())));
    }
    let table = F64Buffer::from(vec![4.0]);
    let given = Value::F64Buffer(table.clone());
    let imports =
        Imports::from([("user/table".into(), Import::value("t", &[], Type::F64Buffer, move |_| Ok(given.clone())))]);
    assert!(
        matches!(kernel("fetched", &imports).run(&[]), Ok(Value::F64Buffer(found)) if Arc::ptr_eq(&found.0, &table.0))
    );
}
