//! The shapes of generated programs. Each gives its modules, and leaves the last of them open.

use std::collections::HashMap;

use super::writer::Writer;

const NOUNS: [&str; 8] = ["motor", "valve", "sensor", "frame", "packet", "timer", "relay", "gauge"];
const VERBS: [&str; 8] = ["scale", "update", "merge", "clamp", "encode", "sample", "adjust", "blend"];
/// Bounds the calls below one function, so that the time to run is linear in the size.
const LARGEST_CALL_TREE: usize = 40;

/// The templates of statements, each with what it needs from the module whose types it uses.
const STEPS: [(&str, &[&str]); 8] = [
    ("for", &["$MODULE$_LIMIT"]),
    ("for", &["$MODULE$_LIMIT"]),
    ("while", &["$MODULE$_GAIN"]),
    ("branch", &[]),
    ("branch", &[]),
    ("struct", &["$Module$Rec", "$module$_score"]),
    ("mode", &["$Module$Mode", "$module$_rate"]),
    ("event", &["$module$_handle", "$module$_decode"]),
];

pub(super) struct Outline {
    pub modules: Vec<String>,
    /// The function with the most callers.
    pub hub: Function,
}

#[derive(Clone, PartialEq)]
pub(super) struct Function {
    pub name: String,
    pub module: usize,
    call_tree: usize,
}

fn pick<T: Clone>(writer: &mut Writer, choices: &[T]) -> Option<T> {
    writer.random.choice(choices).cloned()
}

fn write_runner(writer: &mut Writer, module: &str, functions: &[String]) {
    writer.write("runner", module, &[]);
    for function in functions {
        writer.write("run function", module, &[("callee", function)]);
    }
    writer.write("end", module, &[]);
}

/// An acyclic call graph, in which modules and functions that have users attract more.
pub(super) fn layers(writer: &mut Writer, lines: usize, count: usize) -> Outline {
    let modules = Vec::from_iter((0..count).map(|index| format!("{}{index}", NOUNS[index % NOUNS.len()])));
    // Whatever is drawn from an urn goes back twice.
    let (mut module_urn, mut function_urns) = (Vec::new(), vec![Vec::<Function>::new(); count]);
    for (index, module) in modules.iter().enumerate() {
        if index > 0 {
            writer.end_module(&modules[index - 1]);
        }
        let used = Vec::from_iter((0..5).filter_map(|_| pick(writer, &module_urn)));
        let some_module = |writer: &mut Writer, chance_of_other| {
            pick(writer, &used).filter(|_| writer.random.f32() < chance_of_other).unwrap_or(index)
        };
        writer.write("declarations", module, &[]);
        let mut names = Vec::new();
        while names.len() < 3 || writer.lines + names.len() < lines * (index + 1) / count {
            let name = format!("{}_{module}_{}", VERBS[writer.random.usize(..VERBS.len())], names.len());
            let (owner, mut call_tree) = (&modules[some_module(writer, 0.3)], 1);
            writer.write("function", module, &[("function", &name)]);
            for serial in 0..writer.random.usize(1..8) {
                let urn = &mut function_urns[some_module(writer, 0.6)];
                let is_call = writer.random.f32() < 0.45;
                match pick(writer, urn).filter(|callee| is_call && call_tree + callee.call_tree <= LARGEST_CALL_TREE) {
                    Some(callee) => {
                        writer.import(&modules[callee.module], &callee.name);
                        writer.write("call", module, &[("callee", &callee.name)]);
                        call_tree += callee.call_tree;
                        urn.push(callee);
                    }
                    None => {
                        let (step, needs) = STEPS[writer.random.usize(..STEPS.len())];
                        needs.iter().for_each(|name| writer.import(owner, name));
                        writer.write(step, owner, &[("serial", &serial.to_string())]);
                    }
                }
            }
            writer.write("end", module, &[]);
            function_urns[index].push(Function { name: name.clone(), module: index, call_tree });
            names.push(name);
        }
        write_runner(writer, module, &names);
        module_urn.extend([index, index].iter().chain(&used));
    }
    let (functions, mut callers) = (function_urns.concat(), HashMap::new());
    functions.iter().for_each(|function| *callers.entry(&function.name).or_insert(0) += 1);
    let hub = functions.iter().max_by_key(|function| callers[&function.name]).expect("each module has functions");
    Outline { hub: hub.clone(), modules }
}

/// Small modules that each import the one before. Each has methods, a global, and its own instances of generics.
pub(super) fn chain(writer: &mut Writer, lines: usize) -> Outline {
    let mut modules = vec!["support".to_owned()];
    writer.write("support", "support", &[]);
    write_runner(writer, "support", &["mix".into()]);
    while modules.len() < 2 || writer.lines < lines {
        let module = format!("stage{}", modules.len());
        writer.end_module(&modules[modules.len() - 1]);
        ["Pair", "choose", "mix"].iter().for_each(|name| writer.import("support", name));
        writer.write("object", &module, &[]);
        let before = modules[1..].last().unwrap_or(&module);
        writer.import(before, "$module$_filter");
        let names = VERBS[..4].iter().map(|verb| format!("{verb}_{module}")).collect::<Vec<_>>();
        for name in &names {
            writer.write("function", &module, &[("function", name)]);
            writer.write("method", before, &[]);
            writer.write("branch", &module, &[]);
            writer.write("method", &module, &[]);
            writer.write("end", &module, &[]);
        }
        write_runner(writer, &module, &names);
        modules.push(module);
    }
    Outline { modules, hub: Function { name: "mix".into(), module: 0, call_tree: 1 } }
}
