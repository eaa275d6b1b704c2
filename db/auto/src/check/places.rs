//! What may be written, and what has been used up.

use autolive_base::{Code, Diagnostic};
use autolive_syntax::auto::Kind;

use super::{Checker, Subject};
use crate::behaviour::behaviour;
use crate::body::{Demand, Id, LocalId, Obligation, Op, Role};
use crate::decl::{Decl, DeclKind, Place};
use crate::hir::{Expr, ExprKind, Ident, Item, Mode, NodeId};
use crate::names::{Def, Found, lookup};
use crate::ty::{Instance, Ty};

/// What a place is a part of.
enum Root<'db> {
    Local(LocalId),
    /// A global, or the object behind a handle.
    Shared,
    ReadOnly(Diagnostic<Place<'db>>),
    Temporary,
}

impl<'db> Checker<'db> {
    /// `verdict` ends the message for a place that cannot be written.
    fn root(&mut self, mut id: Id, verdict: &str) -> Root<'db> {
        let (db, at) = (self.db, self.place(self.body[id].at));
        while let Some(whole) = self.body[id].op.whole() {
            if self.type_of(whole).is_handle(db) {
                let is_constant =
                    matches!(self.root(whole, verdict), Root::ReadOnly(problem) if problem.labels.is_empty());
                if !is_constant {
                    return Root::Shared;
                }
            }
            id = whole;
        }
        match self.body[id].op {
            Op::Local(local) if self.body[local].role == Role::Param(Mode::View) => {
                let (name, declared) = (&self.body[local].name, self.place(self.body[local].at));
                let mut problem =
                    Diagnostic::new(Code::ReadOnly, at, format!("`{name}` is a view parameter, and {verdict}"));
                problem
                    .label(declared, "it is declared here")
                    .help("write `mut` before it to change the caller's value, or `move` to own it");
                Root::ReadOnly(problem)
            }
            Op::Local(local) => Root::Local(local),
            Op::Global(_) | Op::Raw(_) | Op::Header(..) | Op::Error => Root::Shared,
            Op::Constant(_) => {
                Root::ReadOnly(Diagnostic::new(Code::ReadOnly, at, format!("this is a constant, and {verdict}")))
            }
            Op::Call(callee, _) if callee.decl(db).kind(db) == DeclKind::Const => {
                Root::ReadOnly(Diagnostic::new(Code::ReadOnly, at, format!("this is a constant, and {verdict}")))
            }
            _ => Root::Temporary,
        }
    }

    /// Notes a write to the place, and tells whether it is part of a variable or an object.
    pub(super) fn write(&mut self, place: Id, verdict: &str) -> bool {
        match self.root(place, verdict) {
            Root::Local(local) => {
                self.body[local].written = true;
                self.body.behaviour.writes_self |= self.is_receiver(local);
            }
            Root::Shared => self.body.behaviour.writes_shared = true,
            Root::ReadOnly(problem) => self.body.findings.diagnostics.push(problem),
            Root::Temporary => return self.body[place].ty == Ty::Error,
        }
        true
    }

    /// Notes a call of a method whose body decides whether it writes its receiver.
    pub(super) fn maybe_write(&mut self, receiver: Id, method: Instance<'db>) {
        let verdict = format!("cannot be changed by `{}`", method.decl(self.db).name(self.db));
        match self.root(receiver, &verdict) {
            Root::Local(local) => {
                self.body[local].written = true;
                self.body.behaviour.self_calls.extend(self.is_receiver(local).then_some(method));
            }
            Root::Shared => self.body.behaviour.shared_calls.push(method),
            Root::ReadOnly(otherwise) => {
                self.body.obligations.push(Obligation { method, must_not: Demand::Mutate, otherwise })
            }
            Root::Temporary => {}
        }
    }

    /// The variable that the expression is, if it is one.
    pub(super) fn subject(&self, expr: &Expr) -> Option<Subject<'db>> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        let is_field = || {
            self.decl.is_method(self.db)
                && self.instance.args(self.db)[0].fields(self.db).iter().any(|field| field.name == *name)
        };
        self.binding(name).map(Subject::Binding).or_else(|| match lookup(self.db, self.decl, expr.id, name) {
            Found::One(Def::Decl(decl), _) if decl.kind(self.db) == DeclKind::Global && !is_field() => {
                self.original(decl).map(Subject::Global)
            }
            _ => None,
        })
    }

    pub(super) fn is_assignable(&self, global: Decl<'db>) -> bool {
        matches!(global.shape(self.db).item, Item::Value { mutable: true, .. })
    }

    /// Reports if the place is a whole variable that was declared with `let`.
    pub(super) fn check_assignable(&mut self, expr: &Expr, place: Id, verdict: &str) -> bool {
        let (name, declared) = match (self.subject(expr), &self.body[place].op) {
            (_, Op::Constant(_) | Op::Error) => return true,
            (Some(Subject::Binding(index)), _) if !self.bindings[index].assignable => {
                (self.bindings[index].name.clone(), self.place(self.bindings[index].at))
            }
            (_, &Op::Global(global)) if !self.is_assignable(global) => (global.name(self.db).clone(), global.place()),
            _ => return true,
        };
        let diagnostic = self.report(Code::ReadOnly, expr.id, format!("`{name}` is not a `var`, and {verdict}"));
        diagnostic.label(declared, "it is declared here").help("declare it with `var`");
        false
    }

    pub(super) fn assign(&mut self, operator: Option<Kind>, [target, value]: &'db [Expr; 2], at: NodeId) -> Id {
        let subject = self.subject(target).filter(|_| operator.is_none());
        // A variable that has been moved can be assigned afresh.
        let moved: Vec<_> = self.moved.extract_if(.., |(moved, _)| Some(*moved) == subject).collect();
        let place = self.value(target);
        self.note_write(target);
        self.moved.extend(moved);
        let ty = self.body[place].ty;
        if self.check_assignable(target, place, "cannot be assigned again") && !self.write(place, "cannot be written") {
            self.report(Code::ReadOnly, target.id, "only a variable, a field or an element can be assigned");
        }
        let value = match operator {
            Some(operator) => self.compound_operand(operator, place, value, at),
            None => self.typed(value, ty),
        };
        self.moved.retain(|(moved, _)| Some(*moved) != subject);
        if let (None, &Op::Lookup(map, key)) = (operator, &self.body[place].op) {
            return self.call_method(map, "insert", vec![key, value], at);
        }
        self.node(Op::Assign(operator, place, value), Ty::Void, at)
    }

    pub(super) fn use_up(&mut self, expr: &Expr, at: NodeId) {
        self.moved.extend(self.subject(expr).map(|subject| (subject, at)));
    }

    pub(super) fn check_unmoved(&mut self, subject: Subject<'db>, name: &str, at: NodeId) {
        if let Some(index) = self.moved.iter().position(|(moved, _)| *moved == subject) {
            let moved_at = self.place(self.moved[index].1);
            self.moved.retain(|(moved, _)| *moved != subject);
            self.report(Code::Moved, at, format!("`{name}` has been moved")).label(moved_at, "it was moved here");
        }
    }

    /// A global's initialiser is a body of its own, but uses up variables as a statement of the top-level code.
    pub(super) fn follow_moves(&mut self, global: Instance<'db>, at: NodeId) {
        let behaviour = behaviour(self.db, global);
        for used in behaviour.reaches.iter().map(|used| used.decl(self.db)) {
            self.check_unmoved(Subject::Global(used), used.name(self.db), at);
        }
        self.moved.extend(behaviour.moves.iter().map(|&moved| (Subject::Global(moved), at)));
    }

    /// Two `mut` arguments clash if one is surely a part of the other. Indices that are not constant may differ.
    pub(super) fn check_overlap(&mut self, places: &[Id]) {
        let chain = |id: Id| Vec::from_iter(std::iter::successors(Some(id), |&id| self.body[id].op.whole()));
        let same = |(&a, &b): (&Id, &Id)| match (&self.body[a].op, &self.body[b].op) {
            (Op::Field(_, a), Op::Field(_, b)) | (Op::Payload(.., a), Op::Payload(.., b)) => a == b,
            (Op::Element(_, a), Op::Element(_, b)) | (Op::Lookup(_, a), Op::Lookup(_, b)) => {
                self.body[*a].op == self.body[*b].op
                    && matches!(self.body[*a].op, Op::Int(_) | Op::Constant(_) | Op::Local(_))
            }
            (a @ (Op::Local(_) | Op::Global(_)), b) => a == b,
            _ => false,
        };
        let pairs = places
            .iter()
            .enumerate()
            .flat_map(|(index, &later)| places[..index].iter().map(move |&earlier| (earlier, later)));
        if let Some((earlier, later)) =
            pairs.into_iter().find(|&(a, b)| chain(a).iter().rev().zip(chain(b).iter().rev()).all(same))
        {
            let earlier = self.place(self.body[earlier].at);
            self.report(Code::Overlap, self.body[later].at, "two `mut` arguments overlap")
                .label(earlier, "this is the other");
        }
    }

    pub(super) fn index(&mut self, target: Id, index: &'db Expr, at: NodeId) -> Id {
        let (db, ty) = (self.db, self.needed_type(target));
        if let Some(&[key, value]) = ty.args_of(db, self.known.map) {
            let key = self.typed(index, key);
            self.note_method(ty, "address_of", at);
            return self.node(Op::Lookup(target, key), value, at);
        }
        let is_indexable = ty == Ty::Str || ty.element(db).is_some();
        if !is_indexable && !matches!(ty, Ty::Error | Ty::Never) {
            self.report(Code::Operator, at, format!("`{}` cannot be indexed", ty.display(db)));
        }
        if let ExprKind::Range { start, end, inclusive } = &index.kind {
            let [start, end] = [start, end]
                .map(|bound| bound.as_ref().map(|bound| self.value(bound)).map(|bound| self.position(bound)));
            let start = start.unwrap_or_else(|| self.node(Op::Int(0), Ty::INT, at));
            let inclusive = self.node(Op::Int((*inclusive).into()), Ty::Bool, at);
            return match end {
                _ if !is_indexable => self.poison(at),
                Some(end) => self.call_method(target, "cut", vec![start, end, inclusive], at),
                None => self.call_method(target, "cut_from", vec![start], at),
            };
        }
        let index = self.value(index);
        if !is_indexable {
            return self.poison(at);
        }
        if self.type_of(index).decl(db) == Some(self.known.range) {
            return self.call_method(target, "cut_range", vec![index], at);
        }
        let index = self.position(index);
        match ty.element(db) {
            Some(element) => self.node(Op::Element(target, index), element, at),
            None => self.call_method(target, "char_from", vec![index], at),
        }
    }

    /// An index as an `int`. One that is too large for that stays out of range.
    fn position(&mut self, index: Id) -> Id {
        let (at, ty) = (self.body[index].at, self.needed_type(index));
        match ty {
            Ty::Int(_) if !self.converts(ty, Ty::INT) => self.call_method(index, "saturated", Vec::new(), at),
            _ => self.coerce(index, Ty::INT),
        }
    }

    /// If the receiver is a variable whose bracket literal could be a list, makes it one in the next pass.
    pub(super) fn grow(&mut self, receiver: Id, method: &Ident) -> bool {
        let Op::Local(local) = self.body[receiver].op else { return false };
        let (at, is_array) = (self.body[local].at, self.type_of(receiver).array_len(self.db).is_some());
        let grows = is_array
            && crate::hir::is_list_method(&method.text)
            && self.bindings.iter().rfind(|binding| binding.at == at).is_some_and(|binding| binding.may_grow);
        self.hints.grown.extend(grows.then_some(at.0));
        grows
    }
}
