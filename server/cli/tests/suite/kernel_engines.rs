//! A kernel does on every engine what the dynamic evaluator does: the same bits or the same error, and the same calls of
//! its imports. `AUTOLIVE_PROGRAMS` sets how many random programs are tried.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use autolive_offload::{Engine, Error, Import, Imports, Type, analyse, compile};
use autolive_zio::{BufferHost, Context, Value};

use crate::kernel_generator::Generator;
use crate::rig::{Rig, targets};
use crate::support::{has_qemu, options, repository};

const IMPORTS: &str = "(def calls [])
(defn ^Unit observe [^Float x] (set! calls (conj calls x)) nil)
(defn ^Float read-scaled [^Float x] (observe x) (* x 0.5))
(defn ^Float refuse [^Float x] (observe x) (error \"refused\"))
";

const HOSTS: &str = "use kernels
var calls List<double>
#[host]
fn observe(x double) { calls.push(x) }
#[host]
fn read_scaled(x double) double { observe(x); x * 0.5 }
#[host]
fn refuse(x double) double { observe(x); assert(false, \"refused\"); x }
";

struct Case {
    name: String,
    arguments: Vec<Value>,
}

/// The result with its sign of zero, or the error in the words that all engines share; and what the imports were given.
fn outcome(result: Result<Value, String>, calls: &Value) -> String {
    let kinds = ["division by zero", "non-finite", "sqrt needs", "f64->index needs", "out of bounds", "refused"];
    let kind = |message: String| kinds.into_iter().find(|kind| message.contains(kind)).map_or(message, str::to_owned);
    format!("{:?} after {calls:?}", result.map_err(kind))
}

fn load(text: &str) -> Context {
    let mut context = Context::new(Arc::new(BufferHost::default()));
    context.eval_source("kernels.zio".as_ref(), text).unwrap();
    context
}

fn imports(calls: &Arc<Mutex<Vec<Value>>>) -> Imports {
    let calls = calls.clone();
    let observe = move |arguments: &[Value]| calls.lock().unwrap().push(arguments[0].clone());
    let (first, second, third) = (observe.clone(), observe.clone(), observe);
    let read = move |arguments: &[Value]| {
        second(arguments);
        if let [Value::Float(x)] = arguments { Ok(Value::Float(x * 0.5)) } else { Err("not a Float".to_owned()) }
    };
    let observe = move |arguments: &[Value]| {
        first(arguments);
        Ok(())
    };
    let refuse = move |arguments: &[Value]| {
        third(arguments);
        Err("refused".to_owned())
    };
    Imports::from([
        ("user/observe".into(), Import::void("observe", &[Type::F64], observe)),
        ("user/read-scaled".into(), Import::value("read", &[Type::F64], Type::F64, read)),
        ("user/refuse".into(), Import::value("refuse", &[Type::F64], Type::F64, refuse)),
    ])
}

/// An Auto program that exports each kernel. It has the buffers in variables, since they cannot be sent.
fn exporting(context: &Context, cases: &[Case], text: &str) -> String {
    let (mut main, mut seen) = (HOSTS.to_owned(), std::collections::BTreeSet::new());
    (0..6).for_each(|position| writeln!(main, "var b{position} []double").unwrap());
    for name in cases.iter().map(|case| &case.name).filter(|&name| seen.insert(name)) {
        let graph = analyse(context, &*format!("user/{name}"), &imports(&Arc::default())).unwrap();
        let (name, params) = (name.replace('-', "_"), graph.signature().params.iter().enumerate());
        let spelling = |ty: Type| ["i64", "double", "bool", "", ""][ty as usize];
        let scalars =
            params.clone().filter(|(_, ty)| **ty != Type::F64Buffer).map(|(at, &ty)| format!("p{at} {}", spelling(ty)));
        let arguments = params.map(|(at, &ty)| format!("{}{at}", if ty == Type::F64Buffer { 'b' } else { 'p' }));
        let [scalars, arguments] = [Vec::from_iter(scalars).join(", "), Vec::from_iter(arguments).join(", ")];
        let result = spelling(graph.signature().result);
        writeln!(main, "#[export]\nfn run_{name}({scalars}) {result} {{ calls.clear(); kernels.{name}({arguments}) }}")
            .unwrap();
    }
    format!("{main}// file: kernels.zio\n{text}")
}

/// Gives what the dynamic evaluator does, once all the others have done the same.
fn compare(definitions: &str, cases: &[Case], rigs: &mut [Rig]) -> Vec<String> {
    let (text, calls) = (format!("{IMPORTS}{definitions}"), Arc::default());
    let mut context = load(&text);
    let program = exporting(&context, cases, &text);
    for rig in &mut *rigs {
        rig.start(&program);
        rig.until(|rig| rig.session.is_setting_up().is_none().then_some(()));
    }
    let run = |Case { name, arguments }: &Case| {
        let function = context.eval(&format!("(set! calls []) {name}")).unwrap();
        let dynamic = context.call(&function, arguments);
        let expected = outcome(dynamic.clone().map_err(|error| error.message), &context.eval("calls").unwrap());
        let mut kernel = compile(&context, &*format!("user/{name}"), &imports(&calls)).unwrap();
        for engine in [Engine::Native, Engine::Interpreter] {
            kernel.engine = engine;
            let result = kernel.run(arguments).map_err(|error| match (error, &dynamic) {
                (Error::Runtime(trap), Err(error)) if trap.kind == error.kind => trap.message,
                (error, _) => panic!("{name} of {arguments:?}: {error}, but {dynamic:?}\n{text}"),
            });
            let found = outcome(result, &Value::Vector(std::mem::take(&mut calls.lock().unwrap())));
            assert_eq!(found, expected, "{name} of {arguments:?}, embedded, {engine:?}\n{text}");
        }
        for (target, Rig { session, .. }) in rigs.iter_mut().enumerate() {
            let mut scalars = Vec::new();
            for (position, argument) in arguments.iter().enumerate() {
                let Value::F64Buffer(buffer) = argument else {
                    scalars.push(argument.clone());
                    continue;
                };
                let numbers = Value::Vector(buffer.iter().copied().map(Value::Float).collect());
                session.write_data(&format!("b{position}"), &numbers).unwrap().unwrap();
            }
            let result = session.call(&format!("run_{}", name.replace('-', "_")), &scalars).unwrap();
            let found = outcome(result, &session.read_data(&["calls".into()]).unwrap().unwrap()[0]);
            assert_eq!(found, expected, "{name} of {arguments:?}, on target {target}\n{text}");
        }
        expected
    };
    cases.iter().map(run).collect()
}

#[test]
fn the_fixtures_agree_everywhere() {
    let [definitions, table] = ["kernels", "cases"]
        .map(|name| std::fs::read_to_string(repository().join(format!("fixtures/kernels/{name}.zio"))).unwrap());
    let Ok(Value::Vector(rows)) = load("").eval(&table) else { panic!("the cases are a vector") };
    let row = |row: &Value| {
        let Value::Vector(row) = row else { panic!("{row:?} is no case") };
        let [Value::Symbol(name), Value::Vector(arguments), result, calls @ ..] = &row[..] else {
            panic!("{row:?} is no case")
        };
        let result = if let Value::Str(message) = result { Err(message.clone()) } else { Ok(result.clone()) };
        (
            Case { name: name.clone(), arguments: arguments.clone() },
            outcome(result, calls.first().unwrap_or(&Value::Vector(Vec::new()))),
        )
    };
    let (cases, expected): (Vec<_>, Vec<_>) = rows.iter().map(row).unzip();
    let found = compare(&definitions, &cases, &mut Vec::from_iter(targets().iter().map(Rig::new)));
    for ((Case { name, arguments }, expected), found) in cases.iter().zip(expected).zip(found) {
        assert_eq!(found, expected, "{name} of {arguments:?}");
    }
}

#[test]
fn random_kernels_agree_everywhere() {
    let boards = ["sim"].into_iter().chain(has_qemu().then_some("qemu:mps2-an386"));
    let mut rigs = Vec::from_iter(boards.map(|board| Rig::new(&options(board, autolive_live::EngineChoice::Native))));
    let mut outcomes = Vec::new();
    for seed in 0..std::env::var("AUTOLIVE_PROGRAMS").map_or(4, |count| count.parse().unwrap()) {
        let mut generator = Generator::new(seed);
        let definitions = String::from_iter((0..16).map(|_| generator.function()));
        let mut cases = Vec::new();
        for (name, params, _) in [generator.functions.clone(), generator.functions.clone()].concat() {
            cases.push(Case { name, arguments: params.into_iter().map(|ty| generator.value(ty)).collect() });
        }
        outcomes.extend(compare(&definitions, &cases, &mut rigs));
    }
    let results = outcomes.iter().filter(|outcome| outcome.starts_with("Ok")).count();
    assert!(results > outcomes.len() / 4 && results < outcomes.len(), "{results} of {} give results", outcomes.len());
}
