//! Compiles an expanded unit to register code.
//!
//! The interpreter checks neither registers nor jumps, and relies on this: every register comes from `reserve`, which
//! keeps it inside the frame; every label is placed; and no path runs off the end of the code.

mod control;
mod inline;
mod instruction;
mod variables;

use std::cell::Cell;
use std::sync::Arc;

use smol_str::SmolStr;

pub(crate) use self::inline::Inline;
use self::inline::PendingDetour;
pub(crate) use self::instruction::{Capture, Clauses, Detour, Instruction, Jump, Register};
use crate::analysis::Params;
use crate::builtins::Builtin;
use crate::code::Home;
use crate::defn::Defn;
use crate::expand::{Clause, Expr, Kind, Place, Unit, VariableId};
use crate::heap::Gc;
use crate::value::{About, Closure, Defined, Extern, Function, MacroObject, Value};
use crate::vm::{Fault, Meaning, Namespace, Role, Vm};
use crate::{Error, deep};

/// A closure of no arguments that evaluates the unit. Nothing is collected meanwhile. If the unit is the source of a
/// builtin, the function that it makes is marked as that builtin.
pub(crate) fn compile(vm: &mut Vm, unit: &Unit, namespace: Gc<Namespace>, builtin: Option<&'static Builtin>) -> Value {
    let homes = vec![None; unit.variables.len()];
    let mut compiler =
        Compiler { vm, unit, namespace, builtin, homes, code: Builder::new(), outer: Vec::new(), defining: None };
    compiler.expr(&unit.body, Destination::Return);
    let function = compiler.finish(None, Params::default(), None, None);
    Value::Closure(vm.heap.add(Closure { function, captures: Default::default() }))
}

struct Compiler<'a> {
    vm: &'a mut Vm,
    unit: &'a Unit,
    namespace: Gc<Namespace>,
    builtin: Option<&'static Builtin>,
    /// For each variable whose scope has been entered: how deep its function is nested, and its register there.
    homes: Vec<Option<(usize, Register)>>,
    code: Builder,
    outer: Vec<Builder>,
    /// The global whose value is compiled next.
    defining: Option<SmolStr>,
}

/// A function that is being compiled.
struct Builder {
    instructions: Vec<Instruction>,
    sites: Vec<u32>,
    site: u32,
    labels: Vec<usize>,
    free: Register,
    end: Register,
    captures: Vec<(VariableId, Capture)>,
    /// Where `recur` goes, and the variables that it binds.
    restart: Option<(Jump, Vec<VariableId>)>,
    detours: Vec<PendingDetour>,
}

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    /// It may be written at any time, so nothing that the expression reads lives there.
    Into(Register),
    Return,
    Discard,
}

impl Builder {
    fn new() -> Builder {
        let first = Register(0).plus(1);
        Builder {
            instructions: Vec::new(),
            sites: Vec::new(),
            site: 0,
            labels: Vec::new(),
            free: first,
            end: first,
            captures: Vec::new(),
            restart: None,
            detours: Vec::new(),
        }
    }
}

impl Compiler<'_> {
    fn emit(&mut self, instruction: Instruction) {
        self.code.instructions.push(instruction);
        self.code.sites.push(self.code.site);
    }

    fn label(&mut self) -> Jump {
        self.code.labels.push(0);
        Jump(self.code.labels.len() as i32 - 1)
    }

    fn place(&mut self, label: Jump) {
        self.code.labels[label.0 as usize] = self.code.instructions.len();
    }

    /// The first of some registers, which are taken until the enclosing `expr` returns.
    fn reserve(&mut self, count: usize) -> Register {
        let first = self.code.free;
        self.code.free = first.plus(count);
        self.code.end = self.code.end.max(self.code.free);
        first
    }

    /// The register in which to build a result.
    fn target(&mut self, destination: Destination) -> Register {
        if let Destination::Into(register) = destination { register } else { self.reserve(1) }
    }

    fn deliver(&mut self, from: Register, destination: Destination) {
        match destination {
            Destination::Into(to) if to != from => self.emit(Instruction::Move { to, from }),
            Destination::Return => self.emit(Instruction::Return { from }),
            Destination::Into(_) | Destination::Discard => {}
        }
    }

    fn constant(&mut self, value: Value, destination: Destination) {
        if destination != Destination::Discard {
            let to = self.target(destination);
            let instruction = match value {
                Value::Int(value) => Instruction::Int { to, value },
                _ => Instruction::Constant { to, value: self.vm.heap.add(Cell::new(value)) },
            };
            self.emit(instruction);
            self.deliver(to, destination);
        }
    }

    /// Evaluates into a new register.
    fn push(&mut self, expr: &Expr) -> Register {
        let register = self.reserve(1);
        self.expr(expr, Destination::Into(register));
        register
    }

    /// Runs `body` with the expression as the site, and frees the registers that it took.
    fn within(&mut self, expr: &Expr, body: impl FnOnce(&mut Self)) {
        let outer = (self.code.free, self.code.site);
        self.code.site = expr.site.at;
        deep(|| body(self));
        (self.code.free, self.code.site) = outer;
    }

    fn expr(&mut self, expr: &Expr, destination: Destination) {
        self.within(expr, |this| this.kind(expr, destination));
    }

    fn kind(&mut self, expr: &Expr, destination: Destination) {
        match &expr.kind {
            Kind::Constant(code) => {
                let value = self.vm.heap.value_of(code, None);
                self.constant(value, destination);
            }
            Kind::Builtin(name) => self.read_global(Home::Core, &SmolStr::new_static(name), destination),
            Kind::Namespace(home) => {
                let namespace = self.namespace_of(*home);
                self.constant(Value::Namespace(namespace), destination);
            }
            Kind::Macro(definition) => {
                let value = Value::Macro(self.vm.heap.add(MacroObject { definition: definition.clone() }));
                self.constant(value, destination);
            }
            Kind::Itself => self.deliver(Register(0), destination),
            Kind::Read(reference) => self.read(*reference, destination),
            Kind::Write(reference, value) => self.write(*reference, value, destination),
            Kind::Bind(variable, _, value) => self.bind(*variable, value, destination),
            Kind::Define(name, value) => {
                self.defining = Some(name.clone());
                let (from, global) = (self.push(value), self.global(self.unit.home, name));
                self.emit(Instruction::Define { from, global });
                self.deliver(from, destination);
            }
            Kind::Do(forms) => match forms.split_last() {
                Some((last, earlier)) => {
                    earlier.iter().for_each(|form| self.expr(form, Destination::Discard));
                    self.expr(last, destination);
                }
                None => self.constant(Value::Nil, destination),
            },
            Kind::And(operands) => self.short_circuit(operands, false, destination),
            Kind::Or(operands) => self.short_circuit(operands, true, destination),
            Kind::Cond(clauses, otherwise) => self.cond(clauses, otherwise, destination),
            Kind::Let(scope, body) => {
                self.open_scope(*scope, &[]);
                self.expr(body, destination);
            }
            Kind::Loop(values, clause) => {
                let first = self.code.free;
                values.iter().for_each(|value| _ = self.push(value));
                self.repeatable(clause, first, destination);
            }
            Kind::Recur(values) => self.recur(values),
            Kind::Function(clause, doc) => self.function(clause, doc.clone(), destination),
            Kind::Call(function, arguments) => {
                if !self.inline_value(expr, destination) {
                    let first = self.call_base(destination);
                    self.expr(function, Destination::Into(first));
                    arguments.iter().for_each(|argument| _ = self.push(argument));
                    if matches!(destination, Destination::Return) && self.enters_library(function) {
                        self.call(first, arguments.len(), Destination::Discard);
                        self.deliver(first, destination);
                    } else {
                        self.call(first, arguments.len(), destination);
                    }
                }
            }
            Kind::Catch(body, clauses) => self.guard(body, clauses, false, destination),
            Kind::Restarts(body, clauses) => self.guard(body, clauses, true, destination),
            Kind::Protect(body, cleanup) => self.protect(body, cleanup, destination),
            Kind::Handlers(table, body) => {
                self.bracket(table, |from| Instruction::Handlers { from }, body, destination)
            }
            Kind::Fuel(amount, body) => self.bracket(amount, |from| Instruction::Fuel { from }, body, destination),
            Kind::Module(code) => {
                let (code, file) = (code.clone(), self.unit.file.clone());
                let run =
                    move |vm: &mut Vm, arguments: &[Value]| vm.run_nested(&code, arguments[0].namespace()?, &file);
                self.call_with_namespace(Extern::shared("module", run), destination);
            }
            Kind::Fail(failure) => {
                let error = failure.error.clone();
                let raise = move |_: &mut Vm, _: &[Value]| Err(Fault::from(Error::clone(&error)));
                self.call_with_namespace(Extern::shared("fail", raise), destination);
            }
        }
    }

    /// Such a call leaves its caller's frame in place, as that of a builtin does, so that a failure can point at it.
    fn enters_library(&mut self, function: &Expr) -> bool {
        let Kind::Read(reference) = function.kind else { return false };
        let Place::Global(home, name) = &self.resolved(reference).last else { return false };
        let meaning = self.vm.namespace(*home).and_then(|scope| self.vm.meaning(scope, name).ok()?);
        self.namespace.role != Role::Library
            && matches!(meaning, Some(Meaning::Global(global)) if global.namespace.role == Role::Library)
    }

    /// The register for the function of a call: the destination itself, if nothing lies above it.
    fn call_base(&mut self, destination: Destination) -> Register {
        match destination {
            Destination::Into(register) if register.plus(1) == self.code.free => register,
            _ => self.reserve(1),
        }
    }

    fn call(&mut self, function: Register, count: usize, destination: Destination) {
        let count = count as u32;
        self.emit(match destination {
            Destination::Return => Instruction::TailCall { function, count },
            Destination::Into(_) | Destination::Discard => Instruction::Call { function, count },
        });
        self.deliver(function, destination);
    }

    fn call_with_namespace(&mut self, function: Extern, destination: Destination) {
        let (first, function) = (self.reserve(2), Value::Extern(self.vm.heap.add(function)));
        self.constant(function, Destination::Into(first));
        self.constant(Value::Namespace(self.namespace), Destination::Into(first.plus(1)));
        self.call(first, 1, destination);
    }

    fn function(&mut self, clause: &Clause, doc: Option<SmolStr>, destination: Destination) {
        let site = self.code.site;
        let defn = self
            .defining
            .take()
            .and_then(|name| Some((self.namespace.id, name, Arc::new(Defn::of(self.unit, clause)?))));
        self.outer.push(std::mem::replace(&mut self.code, Builder { site, ..Builder::new() }));
        let first = self.reserve(clause.variables.len());
        self.repeatable(clause, first, Destination::Return);
        let name = clause.name.clone().unwrap_or(SmolStr::new_static("fn"));
        let function = self.finish(Some(name), clause.params.clone(), doc, defn);
        let to = self.target(destination);
        self.emit(Instruction::Closure { to, function });
        self.deliver(to, destination);
    }

    /// Ends the current function, and goes back to the one around it.
    fn finish(
        &mut self,
        name: Option<SmolStr>,
        params: Params,
        doc: Option<SmolStr>,
        defn: Option<Defined>,
    ) -> Gc<Function> {
        let detours = self.emit_detours();
        let builtin = self.builtin.filter(|_| self.outer.len() == 1);
        let code = std::mem::replace(&mut self.code, self.outer.pop().unwrap_or_else(Builder::new));
        let linked = code.instructions.into_iter().enumerate().map(|(at, mut instruction)| {
            if let Some(jump) = instruction.jump_mut() {
                *jump = Jump::between(at, code.labels[jump.0 as usize]);
            }
            Cell::new(instruction)
        });
        let function = Function {
            code: linked.collect(),
            arity: if params.rest.is_some() { u32::MAX } else { params.names.len() as u32 },
            frame_bytes: code.end.0,
            captures: code.captures.into_iter().map(|(_, capture)| capture).collect(),
            builtin,
            about: Arc::new(About {
                name,
                params,
                doc,
                file: self.unit.file.clone(),
                sites: code.sites,
                detours,
                defn,
            }),
        };
        self.vm.heap.add(function)
    }
}
