//! What a body has worked out while it is being checked: `#{ }`, `#if`, `#is`, `#for` and array lengths.

use autolive_base::Code;

use super::{Checker, Meaning, Want};
use crate::body::{Id, LocalId, Op, Role};
use crate::constant::{Constant, Evaluation, compute};
use crate::hir::{self, Expr, ExprKind, Ident, NodeId};
use crate::layout::MAX_SIZE;
use crate::ty::Ty;

const MAX_REPEATS: i128 = 100_000;

impl<'db> Checker<'db> {
    /// Replaces an expression by its value.
    pub(super) fn fold(&mut self, id: Id) -> Id {
        let at = self.body[id].at;
        let mut statements = Vec::new();
        if let Err(local) = self.gather_lets(id, &mut Vec::new(), &mut statements) {
            let (name, declared) = (self.body[local].name.clone(), self.place(self.body[local].at));
            self.report(Code::CompileTime, at, format!("`{name}` is not known at compile time"))
                .label(declared, "it is declared here");
            return self.poison(at);
        }
        if !self.stuck.is_empty() {
            return self.node(Op::Error, self.body[id].ty, at);
        }
        let mut nodes = Vec::new();
        statements.iter().chain([&id]).for_each(|&root| self.body.walk(root, &mut |id| nodes.push(id)));
        nodes.iter().for_each(|&node| self.close_node(node));
        let unmet = nodes.iter().any(|&node| {
            self.body.findings.diagnostics.iter().any(|d| d.is_error() && d.place.node == self.body[node].at)
        });
        let evaluation =
            if unmet { Evaluation::Blocked } else { compute(self.db, self.instance, &self.body, &statements, id) };
        let op = match evaluation {
            Evaluation::Value(constant) => Op::Constant(constant),
            Evaluation::Rebuilt => return id,
            Evaluation::Failed(why) => {
                self.report(Code::CompileTime, at, format!("this cannot be worked out at compile time: {why}"));
                Op::Error
            }
            Evaluation::Blocked => {
                let callees = nodes.iter().filter_map(|&node| {
                    if let Op::Call(callee, _) = self.body[node].op { Some((callee, at)) } else { None }
                });
                self.body.findings.blockers.extend(callees.collect::<Vec<_>>());
                Op::Error
            }
        };
        self.node(op, self.body[id].ty, at)
    }

    /// Finds the `let`s outside an expression that it needs, each after those that it needs in turn.
    fn gather_lets(&mut self, id: Id, declared: &mut Vec<LocalId>, statements: &mut Vec<Id>) -> Result<(), LocalId> {
        let mut read = Vec::new();
        self.body.walk(id, &mut |id| match self.body[id].op {
            Op::Let(local, _) => declared.push(local),
            Op::Closure(routine) => declared.extend(&self.body.routines[routine].params),
            Op::Local(local) => read.push(local),
            _ => {}
        });
        for local in read {
            if !declared.contains(&local) {
                let fixed = self.body[local].role == Role::Let && !self.body[local].written;
                let value = self.body[local].initialiser.filter(|_| fixed).ok_or(local)?;
                declared.push(local);
                self.gather_lets(value, declared, statements)?;
                statements.push(self.node(Op::Let(local, value), Ty::Void, self.body[value].at));
            }
        }
        Ok(())
    }

    fn fold_integer(&mut self, id: Id) -> Option<i128> {
        let (ty, folded) = (self.needed_type(id), self.fold(id));
        if let Op::Constant(Constant::Bits(bits)) = self.body[folded].op {
            Some(ty.storage(self.db)?.wrap(bits))
        } else {
            None
        }
    }

    /// The position of the branch that a `#if` or `#is` keeps. It is past the last if none is kept.
    pub(super) fn choose(&mut self, choice: &'db Expr) -> Option<u32> {
        let (at, is) = match &choice.kind {
            ExprKind::If(hir) => {
                let test = self.typed(&hir.test, Ty::Bool);
                return self.fold_integer(test).map(|holds| u32::from(holds == 0));
            }
            ExprKind::Is(is) => (choice.id, is),
            _ => return None,
        };
        let value = self.value(&is.subject);
        let (keep, subject) = self.temporary(value);
        let mut branches = Vec::new();
        for (arm, position) in is.arms.iter().zip(0..) {
            self.arm(subject, arm, &mut Vec::new(), &mut |this, test| {
                branches.push((test, this.node(Op::Int(position), Ty::INT, at)))
            });
        }
        branches.push((None, self.node(Op::Int(is.arms.len() as i128), Ty::INT, at)));
        let position = self.node(Op::Branches(branches), Ty::INT, at);
        let whole = self.node(Op::Block(vec![keep, position]), Ty::INT, is.subject.id);
        self.fold_integer(whole).map(|position| position as u32)
    }

    pub(super) fn kept(&mut self, choice: &'db Expr, want: Want<'db>) -> Id {
        let (at, bindings) = (choice.id, self.bindings.len());
        let position = self.choose(choice);
        self.note_dropped(choice, position);
        let Some(position) = position else {
            // What any branch declares may be used later, and should not be reported as well.
            let branches: Vec<&Expr> = match &choice.kind {
                ExprKind::If(hir) => [&hir.then].into_iter().chain(&hir.otherwise).collect(),
                _ => Vec::new(),
            };
            for statement in branches
                .into_iter()
                .flat_map(|branch| if let ExprKind::Block(statements) = &branch.kind { &statements[..] } else { &[] })
            {
                if let ExprKind::Let(binding) = &statement.kind {
                    self.bind(&binding.name.text, binding.name.id, Meaning::Constant(Op::Error, Ty::Error)).used = true;
                }
            }
            return self.poison(at);
        };
        self.bindings[bindings..].iter_mut().for_each(|binding| binding.used = true);
        let mut before = Vec::new();
        let branch = match &choice.kind {
            ExprKind::If(hir) if position == 0 => Some(&hir.then),
            ExprKind::If(hir) => hir.otherwise.as_ref(),
            ExprKind::Is(is) => is.arms.get(position as usize).map(|arm| {
                // The names in its patterns stay in scope, as all that the arm declares does.
                let value = self.value(&is.subject);
                let (keep, subject) = self.temporary(value);
                let (outer, mut names) = (self.scope.len(), Vec::new());
                self.arm(subject, arm, &mut Vec::new(), &mut |this, _| names = this.scope[outer..].to_vec());
                before.extend((!names.is_empty()).then_some(keep));
                self.scope.append(&mut names);
                &arm.body
            }),
            _ => None,
        };
        let value = match branch {
            Some(Expr { id, kind: ExprKind::Block(statements) }) => {
                self.statements(statements, *id, want, Op::Sequence)
            }
            _ => self.no_value(want, at, "no branch is kept here"),
        };
        before.push(value);
        self.node(Op::Sequence(before), self.body[value].ty, at)
    }

    pub(super) fn unroll(&mut self, hir: &'db hir::For, at: NodeId) -> Id {
        let (ExprKind::Range { start: Some(start), end: Some(end), inclusive }, [name]) =
            (&hir.source.kind, &hir.names[..])
        else {
            return self.fail(
                Code::CompileTime,
                hir.source.id,
                "`#for` takes one name and a range, as in `#for i in 0..4`",
            );
        };
        let (bounds, ty) = self.bounds(start, end, None);
        let [Some(start), Some(end)] = bounds.map(|bound| self.fold_integer(bound)) else {
            return self.node(Op::Error, Ty::Void, at);
        };
        if end - start > MAX_REPEATS {
            return self.fail(Code::Limit, hir.source.id, format!("`#for` repeats at most {MAX_REPEATS} times"));
        }
        // `continue` ends one copy and `break` all of them, so each copy is a loop that runs once.
        let no = self.node(Op::Int(0), Ty::Bool, at);
        let (keep, stopped) = self.temporary(no);
        self.body[stopped].written = true;
        let mut statements = vec![keep];
        for value in start..end + i128::from(*inclusive) {
            self.frame().loops.push(false);
            let body = self.scoped(|this| {
                this.bind(&name.text, name.id, Meaning::Constant(Op::Constant(Constant::Bits(value as u64)), ty))
                    .used = true;
                this.expr(&hir.body, Want::Discard)
            });
            self.frame().loops.pop();
            let [set, clear] = [1, 0].map(|value| {
                let (place, value) = (self.read(stopped, at), self.node(Op::Int(value), Ty::Bool, at));
                self.node(Op::Assign(None, place, value), Ty::Void, at)
            });
            let leave = self.node(Op::Break, Ty::Never, at);
            let [body, step] =
                [vec![set, body], vec![clear, leave]].map(|parts| self.node(Op::Block(parts), Ty::Void, at));
            let (once, flag, nothing) = (
                self.node(Op::Loop { test: None, body, step: Some(step) }, Ty::Void, at),
                self.read(stopped, at),
                self.void(at),
            );
            statements.push(self.node(Op::Branches(vec![(Some(flag), nothing), (None, once)]), Ty::Void, at));
        }
        self.node(Op::Block(statements), Ty::Void, at)
    }

    pub(super) fn length(&mut self, len: &'db Expr) -> Ty<'db> {
        match &len.kind {
            ExprKind::Int(value, _) => self.as_length((*value).into(), len.id),
            ExprKind::Name(name) => self.named_length(&Ident { id: len.id, text: name.clone() }),
            // An interface that is asked for with open arguments is asked again once they are known.
            _ if self.instance.args(self.db).iter().any(|arg| arg.is_open(self.db)) => Ty::Error,
            _ => self.folded_length(|this| this.value(len)),
        }
    }

    pub(super) fn named_length(&mut self, name: &Ident) -> Ty<'db> {
        match self.generic(&name.text).filter(|_| self.binding(&name.text).is_none()) {
            Some(len @ (Ty::Const(_) | Ty::Var(_) | Ty::Error)) => {
                self.note_undeclared(name, len);
                len
            }
            _ => self.folded_length(|this| {
                let path = this.name(name, false);
                this.path_value(path, Want::Any, name.id)
            }),
        }
    }

    fn folded_length(&mut self, check: impl FnOnce(&mut Self) -> Id) -> Ty<'db> {
        let gaps = std::mem::replace(&mut self.gaps, super::types::Gaps::Infer);
        let routines = self.body.routines.len();
        let id = if self.frames.is_empty() { self.in_frame(None, check).0 } else { check(self) };
        self.gaps = gaps;
        let id = if self.type_of(id).is_integer() { id } else { self.coerce(id, Ty::INT) };
        let len = self.fold_integer(id).map_or(Ty::Error, |len| self.as_length(len, self.body[id].at));
        if self.frames.is_empty() {
            // The body's own code must be its first routine.
            self.body.routines.truncate(routines);
        }
        len
    }

    pub(super) fn as_length(&mut self, len: i128, at: NodeId) -> Ty<'db> {
        match u32::try_from(len) {
            Ok(len) if len <= MAX_SIZE => Ty::Const(len),
            _ => self.bad_type(
                Code::OutOfRange,
                at,
                format!("a length must be between 0 and {MAX_SIZE}, and this is {len}"),
            ),
        }
    }
}
