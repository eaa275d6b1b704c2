//! Branches, loops, and the forms that use the dynamic stack.

use super::{Clauses, Compiler, Destination, Instruction, Jump, Register};
use crate::code::Datum;
use crate::expand::{Clause, Expr, Kind, VariableId};

impl Compiler<'_> {
    /// Jumps if the truth of the expression is `when`.
    pub(super) fn branch(&mut self, test: &Expr, when: bool, jump: Jump) {
        self.within(test, |this| match &test.kind {
            Kind::Constant(code) => {
                if when != matches!(code.datum, Datum::Nil | Datum::Error | Datum::Bool(false)) {
                    this.emit(Instruction::Jump { jump });
                }
            }
            Kind::And(operands) | Kind::Or(operands) if !operands.is_empty() => {
                let (decisive, past) = (matches!(test.kind, Kind::Or(_)), this.label());
                for operand in &operands[..operands.len() - 1] {
                    this.branch(operand, decisive, if decisive == when { jump } else { past });
                }
                this.branch(&operands[operands.len() - 1], when, jump);
                this.place(past);
            }
            _ if this.inline_branch(test, when, jump) => {}
            _ => {
                let a = this.operand(test);
                this.emit(Instruction::Test { when, a, jump });
            }
        });
    }

    /// Ends an arm.
    pub(super) fn join(&mut self, destination: Destination, end: Jump) {
        if destination != Destination::Return {
            self.emit(Instruction::Jump { jump: end });
        }
    }

    pub(super) fn cond(&mut self, clauses: &[(Expr, Expr)], otherwise: &Expr, destination: Destination) {
        let end = self.label();
        for (test, arm) in clauses {
            let next = self.label();
            self.branch(test, false, next);
            self.expr(arm, destination);
            self.join(destination, end);
            self.place(next);
        }
        self.expr(otherwise, destination);
        self.place(end);
    }

    /// `decisive` is the truth that ends the evaluation early.
    pub(super) fn short_circuit(&mut self, operands: &[Expr], decisive: bool, destination: Destination) {
        let Some((last, earlier)) = operands.split_last() else {
            return self.constant(if decisive { crate::value::Value::Nil } else { true.into() }, destination);
        };
        let (result, decided) = (self.target(destination), self.label());
        for operand in earlier {
            self.expr(operand, Destination::Into(result));
            self.emit(Instruction::Test { when: decisive, a: result, jump: decided });
        }
        self.expr(last, destination);
        self.place(decided);
        self.deliver(result, destination);
    }

    /// The values of the parameters are in the reserved registers from `first` on.
    fn clause(&mut self, clause: &Clause, first: Register, destination: Destination) {
        for (index, id) in clause.variables.iter().enumerate() {
            self.homes[id.0] = Some((self.outer.len(), first.plus(index)));
        }
        self.open_scope(clause.scope, &clause.variables);
        self.expr(&clause.body, destination);
    }

    /// A clause that `recur` enters again.
    pub(super) fn repeatable(&mut self, clause: &Clause, first: Register, destination: Destination) {
        let start = self.label();
        self.place(start);
        let outer = self.code.restart.replace((start, clause.variables.clone()));
        self.clause(clause, first, destination);
        self.code.restart = outer;
    }

    pub(super) fn recur(&mut self, values: &[Expr]) {
        let (jump, variables) = self.code.restart.clone().expect("the expander checks each recur");
        let mut moves = Vec::new();
        for (index, (value, &id)) in values.iter().zip(&variables).enumerate() {
            let (_, to) = self.homes[id.0].expect("the loop has been entered");
            let is_plain = self.plain_register(id).is_some();
            let is_dead = is_plain && values[index + 1..].iter().all(|later| self.ignores(later, id, 3));
            if is_dead && self.variable_of(value) == Some(id) {
                continue;
            }
            // Inline arithmetic writes its destination last, so it may go straight into a variable that is not needed.
            let mut is_done = false;
            if is_dead {
                self.within(value, |this| is_done = this.inline_arithmetic(value, Destination::Into(to)));
            }
            if !is_done {
                moves.push((to, self.push(value)));
            }
        }
        let (to, from) = moves.pop().unwrap_or((Register(0), Register(0)));
        moves.into_iter().for_each(|(to, from)| self.emit(Instruction::Move { to, from }));
        self.emit(Instruction::Loop { to, from, jump });
    }

    /// Whether a look of limited depth shows that the expression does not touch the variable's register.
    fn ignores(&self, expr: &Expr, id: VariableId, depth: u32) -> bool {
        match &expr.kind {
            Kind::Constant(_) | Kind::Builtin(_) => true,
            Kind::Read(reference) => {
                let target = self.resolved(*reference);
                target.candidates.is_empty() && target.last != crate::expand::Place::Local(id)
            }
            Kind::Call(function, arguments) if depth > 0 => {
                arguments.iter().chain([&**function]).all(|part| self.ignores(part, id, depth - 1))
            }
            _ => false,
        }
    }

    pub(super) fn guard(&mut self, body: &Expr, clauses: &[Clause], are_restarts: bool, destination: Destination) {
        let (first, end) = (self.code.free, self.label());
        let table = clauses.iter().map(|clause| (clause.name.clone().unwrap_or_default(), clause.params.clone()));
        let table = self.vm.heap.add(Clauses { are_restarts, clauses: table.collect() });
        self.emit(Instruction::Guard { first, clauses: table });
        let labels: Vec<_> = clauses.iter().map(|_| self.label()).collect();
        labels.iter().for_each(|&jump| self.emit(Instruction::Jump { jump }));
        self.leave_after(body, destination);
        for (clause, label) in clauses.iter().zip(labels) {
            self.join(destination, end);
            self.place(label);
            self.code.free = first;
            self.reserve(clause.variables.len());
            self.clause(clause, first, destination);
        }
        self.place(end);
    }

    fn leave_after(&mut self, body: &Expr, destination: Destination) {
        let result = self.push(body);
        self.emit(Instruction::Leave);
        self.deliver(result, destination);
    }

    pub(super) fn protect(&mut self, body: &Expr, cleanup: &Expr, destination: Destination) {
        let jump = self.label();
        self.emit(Instruction::Protect { jump });
        let result = self.push(body);
        self.emit(Instruction::Leave);
        self.place(jump);
        self.expr(cleanup, Destination::Discard);
        self.emit(Instruction::EndCleanup);
        self.deliver(result, destination);
    }

    /// Runs the body inside the entry that `enter` makes from the operand.
    pub(super) fn bracket(
        &mut self,
        operand: &Expr,
        enter: fn(Register) -> Instruction,
        body: &Expr,
        destination: Destination,
    ) {
        let from = self.operand(operand);
        self.emit(enter(from));
        self.leave_after(body, destination);
    }
}
