//! Reading and writing variables. A closure copies what it captures; a variable that may change after that is put in
//! a cell.

use smol_str::SmolStr;

use super::{Capture, Compiler, Destination, Instruction, Register};
use crate::code::Home;
use crate::expand::{Expr, Kind, Place, ScopeId, Target, VariableId};
use crate::heap::Gc;
use crate::value::Value;
use crate::vm::{Global, Namespace};

impl<'a> Compiler<'a> {
    pub(super) fn resolved(&self, reference: usize) -> &'a Target {
        &self.unit.targets[reference - self.unit.first_reference]
    }

    pub(super) fn namespace_of(&mut self, home: Home) -> Gc<Namespace> {
        if home == self.unit.home { self.namespace } else { self.vm.namespace(home).unwrap_or(self.namespace) }
    }

    pub(super) fn global(&mut self, home: Home, name: &SmolStr) -> Gc<Global> {
        let namespace = self.namespace_of(home);
        self.vm.global(namespace, name)
    }

    /// Gives registers to the variables of a scope. The parameters have theirs, with their values in them.
    pub(super) fn open_scope(&mut self, scope: ScopeId, parameters: &[VariableId]) {
        for &id in &self.unit.scopes[scope.0] {
            let variable = &self.unit.variables[id.0];
            let is_parameter = parameters.binary_search_by_key(&id.0, |parameter| parameter.0).is_ok();
            let register = match self.homes[id.0] {
                Some((_, register)) if is_parameter => register,
                _ => self.reserve(1),
            };
            self.homes[id.0] = Some((self.outer.len(), register));
            if variable.is_late && !is_parameter {
                self.constant(Value::Unbound, Destination::Into(register));
            }
            if variable.is_boxed() {
                self.emit(Instruction::MakeCell { register });
            }
        }
    }

    /// Where the variable, or its cell, is for the function that is nested `depth` deep.
    fn locate(&mut self, id: VariableId, depth: usize) -> Capture {
        let (owner, register) = self.homes[id.0].expect("a variable is used only inside its scope");
        (owner + 1..=depth).fold(Capture::Register(register), |source, level| {
            let captures = &mut self.outer.get_mut(level).unwrap_or(&mut self.code).captures;
            let index = captures.iter().position(|(known, _)| *known == id).unwrap_or_else(|| {
                captures.push((id, source));
                captures.len() - 1
            });
            Capture::Capture(index as u32)
        })
    }

    /// The register of a variable that holds its value there directly.
    pub(super) fn plain_register(&self, id: VariableId) -> Option<Register> {
        let (owner, register) = self.homes[id.0]?;
        (owner == self.outer.len() && !self.unit.variables[id.0].is_boxed()).then_some(register)
    }

    /// The variable, if the expression certainly reads it.
    pub(super) fn variable_of(&self, expr: &Expr) -> Option<VariableId> {
        let Kind::Read(reference) = expr.kind else { return None };
        match self.resolved(reference) {
            Target { candidates, last: Place::Local(id), .. } if candidates.is_empty() => Some(*id),
            _ => None,
        }
    }

    /// A register that holds the value. It may be a variable's own, so use it before anything else runs.
    pub(super) fn operand(&mut self, expr: &Expr) -> Register {
        self.variable_of(expr).and_then(|id| self.plain_register(id)).unwrap_or_else(|| self.push(expr))
    }

    fn load(&mut self, id: VariableId, to: Register) {
        match (self.locate(id, self.outer.len()), self.unit.variables[id.0].is_boxed()) {
            (Capture::Register(from), false) => self.deliver(from, Destination::Into(to)),
            (Capture::Register(cell), true) => self.emit(Instruction::GetCell { to, cell }),
            (Capture::Capture(index), false) => self.emit(Instruction::Capture { to, index }),
            (Capture::Capture(index), true) => self.emit(Instruction::CaptureCell { to, index }),
        }
    }

    fn store(&mut self, id: VariableId, from: Register) {
        match (self.locate(id, self.outer.len()), self.unit.variables[id.0].is_boxed()) {
            (Capture::Register(to), false) => self.deliver(from, Destination::Into(to)),
            (Capture::Register(cell), true) => self.emit(Instruction::SetCell { from, cell }),
            (Capture::Capture(index), _) => self.emit(Instruction::SetCaptureCell { from, index }),
        }
    }

    pub(super) fn read_global(&mut self, home: Home, name: &SmolStr, destination: Destination) {
        let (to, global) = (self.target(destination), self.global(home, name));
        self.emit(Instruction::Global { to, global });
        self.deliver(to, destination);
    }

    pub(super) fn read(&mut self, reference: usize, destination: Destination) {
        let target = self.resolved(reference);
        if let Place::Local(id) = target.last
            && target.candidates.is_empty()
            && let Some(register) = self.plain_register(id)
        {
            return self.deliver(register, destination);
        }
        let (to, done) = (self.target(destination), self.label());
        for &id in &target.candidates {
            self.load(id, to);
            self.emit(Instruction::Bound { when: true, a: to, jump: done });
        }
        match &target.last {
            Place::Local(id) => self.load(*id, to),
            Place::Global(home, name) => self.read_global(*home, name, Destination::Into(to)),
        }
        self.place(done);
        self.deliver(to, destination);
    }

    pub(super) fn write(&mut self, reference: usize, value: &Expr, destination: Destination) {
        let target = self.resolved(reference);
        let (from, probe, done) = (self.operand(value), self.reserve(1), self.label());
        for &id in &target.candidates {
            let next = self.label();
            self.load(id, probe);
            self.emit(Instruction::Bound { when: false, a: probe, jump: next });
            self.store(id, from);
            self.emit(Instruction::Jump { jump: done });
            self.place(next);
        }
        match &target.last {
            Place::Local(id) => self.store(*id, from),
            Place::Global(home, name) => {
                let global = self.global(*home, name);
                if let Some(fallback) = target.fallback {
                    let assign = self.label();
                    self.emit(Instruction::IsBound { to: probe, global });
                    self.emit(Instruction::Test { when: true, a: probe, jump: assign });
                    self.store(fallback, from);
                    self.emit(Instruction::Jump { jump: done });
                    self.place(assign);
                }
                self.emit(Instruction::Assign { from, global });
            }
        }
        self.place(done);
        self.deliver(from, destination);
    }

    pub(super) fn bind(&mut self, id: VariableId, value: &Expr, destination: Destination) {
        let variable = &self.unit.variables[id.0];
        let from = match self.plain_register(id).filter(|_| !variable.is_assigned && !variable.is_late) {
            Some(register) => {
                self.expr(value, Destination::Into(register));
                register
            }
            None => {
                let from = self.operand(value);
                self.store(id, from);
                from
            }
        };
        self.deliver(from, destination);
    }
}
