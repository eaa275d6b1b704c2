//! A kernel's validated program. It holds no callbacks and no positions.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use autolive_ir::{Address, Builder, Fragment, Symbol};
use autolive_kernel::{Checked, Linker, Program, Signature, lower};
use autolive_vm::bytecode::{Value, Width};
use autolive_vm::service::{CELL, Service};
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::machine::{CELLS, Engine, IMPORT_SUCCEEDED, Machine};
use crate::snapshot::Snapshot;
use crate::{Error, Graph, Imports, lock};

/// In instructions: the largest callee to inline, and how much a function may grow.
const INLINING: (usize, usize) = (80, 300);

pub struct Artifact {
    pub graph: Graph,
    /// Of each function of the graph, in its order: the signature, and the expanded, resolved code.
    pub(crate) stamps: Vec<Arc<Checked<SmolStr>>>,
    /// The export name of each import of the graph, in its order.
    pub(crate) exports: Vec<String>,
    /// By slot. The first is [`Code::Start`].
    pub(crate) fragments: Vec<(Code, Fragment<Code>)>,
    pub(crate) slots: FxHashMap<Code, u32>,
    /// Whether the depth of its calls has no bound.
    pub(crate) recurses: bool,
    /// Its code as an engine has loaded it. Runs that overlap each need a copy.
    idle: Mutex<Vec<Machine>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Code {
    /// Calls the entry with the arguments in the cells.
    Start,
    /// These two hold a position in the graph.
    Function(usize),
    Import(usize),
}

struct Linking<'a>(FxHashMap<&'a str, usize>, FxHashMap<&'a str, usize>);

impl Linker<SmolStr> for Linking<'_> {
    type Code = Code;

    fn code(&self, function: &SmolStr) -> Code {
        Code::Function(self.0[function.as_str()])
    }

    fn callee(&self, function: &SmolStr) -> Code {
        self.1.get(function.as_str()).map_or_else(|| self.code(function), |&position| Code::Import(position))
    }

    fn polls(&self) -> bool {
        true
    }
}

impl Artifact {
    pub(crate) fn build(snapshot: &Snapshot, graph: Graph, imports: &Imports) -> Result<Artifact, Error> {
        let linking = Linking(
            graph.functions.keys().map(String::as_str).zip(0..).collect(),
            graph.imports.keys().map(String::as_str).zip(0..).collect(),
        );
        let (members, supplied) = (Vec::from_iter(graph.functions.values()), Vec::from_iter(graph.imports.values()));
        let (mut plain, mut pending) = (FxHashMap::default(), vec![Code::Start]);
        while let Some(code) = pending.pop() {
            if plain.contains_key(&code) {
                continue;
            }
            let mut draft = match code {
                Code::Start => start(linking.code(&graph.entry.as_str().into()), graph.signature()).finish(),
                Code::Import(position) => import(position, &supplied[position].1).finish(),
                Code::Function(position) => {
                    let function = &members[position].function;
                    lower(snapshot, &linking, function).map_err(|_| Error::Lowering(function.to_string()))?
                }
            };
            draft.optimise();
            let fragment = draft.verified().map_err(|invalid| Error::Validation(invalid.why.into()))?;
            pending.extend(callees(&fragment));
            plain.insert(code, fragment);
        }

        let (mut fragments, mut slots) = (Vec::new(), FxHashMap::from_iter([(Code::Start, 0)]));
        let mut order = vec![Code::Start];
        while let Some(&code) = order.get(fragments.len()) {
            let allowance = if code == Code::Start { 0 } else { INLINING.1 };
            let inlined = autolive_ir::inline(&plain[&code], allowance, |callee| Some((&plain[callee], INLINING.0)));
            let fragment = inlined.unwrap_or_else(|| plain[&code].clone());
            for callee in callees(&fragment) {
                slots.entry(callee).or_insert_with(|| {
                    order.push(callee);
                    order.len() as u32 - 1
                });
            }
            fragments.push((code, fragment));
        }
        let calls_back =
            |(slot, (_, fragment)): (u32, &(Code, Fragment<Code>))| callees(fragment).any(|it| slots[&it] <= slot);
        let artifact = Artifact {
            stamps: members.iter().filter_map(|member| snapshot.checked(&member.function)).collect(),
            exports: graph.imports.keys().map(|name| imports[name].export.clone()).collect(),
            recurses: (0..).zip(&fragments).any(calls_back),
            graph,
            fragments,
            slots,
            idle: Mutex::default(),
        };
        artifact.with_machine(Engine::Native, |_| ())?;
        Ok(artifact)
    }

    pub(crate) fn with_machine<T>(&self, engine: Engine, work: impl FnOnce(&mut Machine) -> T) -> Result<T, Error> {
        let idle = lock(&self.idle).extract_if(.., |machine| machine.engine() == engine).next();
        let mut machine = idle.map_or_else(|| Machine::new(self, engine).map_err(Error::Build), Ok)?;
        let result = work(&mut machine);
        lock(&self.idle).push(machine);
        Ok(result)
    }

    /// The bytecode. The entry is `main` there.
    pub fn listing(&self) -> String {
        let (names, mut text) = (Vec::from_iter(self.graph.functions.keys()), String::new());
        for (code, fragment) in &self.fragments {
            let name = match *code {
                Code::Start => continue,
                Code::Function(position) if *names[position] == self.graph.entry => crate::Kernel::ENTRY,
                Code::Function(position) => names[position],
                Code::Import(position) => &self.exports[position],
            };
            _ = writeln!(text, "{name}:\n{}", **fragment.code);
        }
        text
    }

    /// Before and after lowering.
    pub(crate) fn instructions(&self) -> [usize; 2] {
        let before = self.stamps.iter().map(|stamp| stamp.body.exprs.len());
        [before.sum(), self.fragments.iter().map(|(_, fragment)| fragment.code.insts().count()).sum()]
    }
}

fn callees(fragment: &Fragment<Code>) -> impl Iterator<Item = Code> {
    fragment.symbols.iter().filter_map(|symbol| if let Symbol::Code(code) = symbol { Some(*code) } else { None })
}

fn cell(code: &mut Builder<Code>, position: usize) -> Address {
    Address::data(code.word(CELLS + position as u32 * CELL))
}

fn load_cell(code: &mut Builder<Code>, position: usize, ty: autolive_kernel::Type) -> Option<Value> {
    let cell = cell(code, position);
    ty.register().map(|ty| code.load(cell, ty, Width::Full))
}

fn store_cell(code: &mut Builder<Code>, position: usize, value: Value) {
    let cell = cell(code, position);
    code.store(cell, Width::Full, value);
}

fn start(entry: Code, signature: &Signature) -> Builder<Code> {
    let mut code = Builder::new(Code::Start);
    code.returns(Some(autolive_vm::ops::Type::I32));
    let arguments =
        signature.params.iter().enumerate().filter_map(|(position, &ty)| load_cell(&mut code, position, ty));
    let arguments = arguments.collect();
    code.call(entry, arguments, signature.result.register()).inspect(|&result| store_cell(&mut code, 0, result));
    let done = code.word(0);
    code.ret(Some(done));
    code
}

fn import(position: usize, signature: &Signature) -> Builder<Code> {
    let mut code = Builder::new(Code::Import(position));
    code.returns(signature.result.register());
    let params: Vec<_> = signature.params.iter().filter_map(|ty| ty.register()).map(|ty| code.param(ty)).collect();
    params.into_iter().enumerate().for_each(|(position, param)| store_cell(&mut code, position, param));
    let arguments = [position as u32, CELLS].map(|word| code.word(word));
    code.service(Service::Import, arguments.into());
    let flag = code.word(IMPORT_SUCCEEDED);
    let has_succeeded = code.load_word(Address::data(flag));
    code.check(has_succeeded, "the import failed");
    let result = load_cell(&mut code, 0, signature.result);
    code.ret(result);
    code
}
