//! Loops. Each `for` becomes a plain loop over a counter.

use autolive_base::Code;
use autolive_syntax::auto::Kind;

use super::{Checker, Subject, Want};
use crate::body::{Id, LocalId, Op, Role};
use crate::hir::{self, Expr, ExprKind, Ident, NodeId};
use crate::ty::{Head, Ty};

/// How a `for` walks its source.
struct Walk {
    setup: Vec<Id>,
    test: Id,
    step: Vec<Id>,
    /// The element, or a map's key and value.
    items: Vec<Id>,
}

impl<'db> Checker<'db> {
    pub(super) fn leave_loop(&mut self, op: Op<'db>, at: NodeId) -> Id {
        match self.frame().loops.last_mut() {
            Some(has_break) => *has_break |= op == Op::Break,
            None => {
                return self.fail(
                    Code::Misplaced,
                    at,
                    format!("`{}` is only for loops", if op == Op::Break { "break" } else { "continue" }),
                );
            }
        }
        self.node(op, Ty::Never, at)
    }

    /// Also tells whether the body has a `break`.
    fn loop_body(&mut self, body: &'db Expr, outer_bindings: usize) -> (Id, bool) {
        let before = self.moved.clone();
        self.frame().loops.push(false);
        let body = self.expr(body, Want::Discard);
        let is_outer = |subject| !matches!(subject, Subject::Binding(index) if index >= outer_bindings);
        let again: Vec<_> = self
            .moved
            .iter()
            .filter(|moved| !before.contains(moved) && is_outer(moved.0))
            .map(|moved| moved.1)
            .collect();
        for at in again.into_iter().filter(|_| self.body[body].ty != Ty::Never).collect::<Vec<_>>() {
            self.report(Code::Moved, at, "this is moved in a loop, so the next round would find it gone");
            self.moved.retain(|moved| moved.1 != at);
        }
        (self.voided(body), self.frame().loops.pop() == Some(true))
    }

    pub(super) fn repetition(&mut self, test: Option<&'db Expr>, body: &'db Expr, at: NodeId) -> Id {
        let test = test.map(|test| self.typed(test, Ty::Bool));
        let (body, has_break) = self.loop_body(body, self.bindings.len());
        self.node(
            Op::Loop { test, body, step: None },
            if has_break || test.is_some() { Ty::Void } else { Ty::Never },
            at,
        )
    }

    pub(super) fn for_loop(&mut self, hir: &'db hir::For, at: NodeId) -> Id {
        if hir.comptime {
            return self.unroll(hir, at);
        }
        let outer_bindings = self.bindings.len();
        let Some(mut walk) = self.walk(&hir.source, at) else {
            hir.names.iter().for_each(|name| _ = self.loop_variable(name, None));
            self.loop_body(&hir.body, outer_bindings);
            return self.node(Op::Error, Ty::Void, at);
        };
        let mut statements = Vec::new();
        match (&walk.items[..], hir.names.len()) {
            ([_], 1) | ([_, _], 2) => {}
            (&[element], count) if hir.unpacks => {
                let ty = self.needed_type(element);
                let (keep, pair) = self.temporary(element);
                statements.push(keep);
                let fits = ty.head(self.db) == Some(&Head::Tuple) && ty.args(self.db).len() == count;
                if !fits && ty != Ty::Error {
                    self.report(
                        Code::Mismatch,
                        hir.source.id,
                        format!("expected tuples of {count}, found `{}`", ty.display(self.db)),
                    );
                }
                let part = |field| {
                    self.read_part(pair, &[super::Step { variant: None, field, ty: ty.args(self.db)[field] }], at)
                };
                walk.items = (0..if fits { count } else { 0 }).map(part).collect();
            }
            ([_], _) => {
                let zero = self.node(Op::Int(0), Ty::INT, at);
                let index = self.counter(zero, &mut walk.setup);
                walk.step.push(self.increment(index, at));
                walk.items.insert(0, self.read(index, at));
            }
            _ => {
                self.report(
                    Code::Mismatch,
                    hir.source.id,
                    "a loop over a map needs two names, as in `for key, value in`",
                );
                walk.items.clear();
            }
        }
        for (position, name) in hir.names.iter().enumerate() {
            statements.push(self.loop_variable(name, walk.items.get(position).copied()));
        }
        statements.push(self.loop_body(&hir.body, outer_bindings).0);
        let [body, step] = [statements, walk.step].map(|statements| self.node(Op::Block(statements), Ty::Void, at));
        walk.setup.push(self.node(Op::Loop { test: Some(walk.test), body, step: Some(step) }, Ty::Void, at));
        self.node(Op::Block(walk.setup), Ty::Void, at)
    }

    fn loop_variable(&mut self, name: &Ident, value: Option<Id>) -> Id {
        let value = value.unwrap_or_else(|| self.poison(name.id));
        let local = self.declare(&name.text, name.id, self.body[value].ty, Role::Let);
        // Counting to ten needs a name too.
        self.bindings.last_mut().into_iter().for_each(|binding| binding.used = true);
        self.node(Op::Let(local, value), Ty::Void, name.id)
    }

    fn counter(&mut self, start: Id, setup: &mut Vec<Id>) -> LocalId {
        let (keep, counter) = self.temporary(start);
        self.body[counter].written = true;
        setup.push(keep);
        counter
    }

    fn increment(&mut self, counter: LocalId, at: NodeId) -> Id {
        let (place, one) = (self.read(counter, at), self.node(Op::Int(1), self.body[counter].ty, at));
        self.node(Op::Assign(Some(Kind::Plus), place, one), Ty::Void, at)
    }

    fn compare(&mut self, operator: Kind, local: LocalId, right: Id, at: NodeId) -> Id {
        let left = self.read(local, at);
        self.node(Op::Binary(operator, left, right), Ty::Bool, at)
    }

    fn walk(&mut self, source: &'db Expr, at: NodeId) -> Option<Walk> {
        let db = self.db;
        if let ExprKind::Range { start: Some(start), end: Some(end), inclusive } = &source.kind {
            let ([start, end], ty) = self.bounds(start, end, None);
            let inclusive = inclusive.then(|| self.node(Op::Int(1), Ty::Bool, at));
            return (ty != Ty::Error).then(|| self.count(Vec::new(), start, end, inclusive, at));
        }
        let source = self.value(source);
        let ty = self.needed_type(source);
        let (keep, local) = self.temporary(source);
        let mut setup = vec![keep];
        if ty.decl(db) == Some(self.known.range) {
            let [start, end, inclusive] = [0, 1, 2].map(|field| {
                self.read_part(local, &[super::Step { variant: None, field, ty: ty.fields(db)[field].ty }], at)
            });
            return Some(self.count(setup, start, end, Some(inclusive), at));
        }
        let zero = self.node(Op::Int(0), Ty::INT, at);
        if let Some(element) = ty.element(db) {
            let index = self.counter(zero, &mut setup);
            let [whole, measured] = [(); 2].map(|()| self.read(local, at));
            let (position, len) = (self.read(index, at), self.node(Op::Length(measured), Ty::INT, at));
            let items = vec![self.node(Op::Element(whole, position), element, at)];
            return Some(Walk {
                setup,
                test: self.compare(Kind::Lt, index, len, at),
                step: vec![self.increment(index, at)],
                items,
            });
        }
        let getters: &[&str] = match ty.decl(db) {
            Some(decl) if decl == self.known.map => &["key_at", "value_at"],
            Some(decl) if decl == self.known.set => &["key_at"],
            _ if ty == Ty::Str => &["char_from"],
            _ if matches!(ty, Ty::Error | Ty::Never) => return None,
            _ => {
                self.report(Code::Mismatch, self.body[source].at, format!("`for` cannot go over `{}`", ty.display(db)));
                return None;
            }
        };
        // `seek` gives the first position at or after its argument, or -1 at the end.
        let call = |this: &mut Self, name, position| {
            let whole = this.read(local, at);
            this.call_method(whole, name, vec![position], at)
        };
        let first = call(self, "seek", zero);
        let cursor = self.counter(first, &mut setup);
        let [position, place] = [(); 2].map(|()| self.read(cursor, at));
        let next = call(self, "seek", position);
        let step = vec![self.increment(cursor, at), self.node(Op::Assign(None, place, next), Ty::Void, at)];
        let items = getters.iter().map(|getter| call(self, getter, position)).collect();
        Some(Walk { setup, test: self.compare(Kind::GtEq, cursor, zero, at), step, items })
    }

    fn count(&mut self, mut setup: Vec<Id>, start: Id, end: Id, inclusive: Option<Id>, at: NodeId) -> Walk {
        let counter = self.counter(start, &mut setup);
        let (keep, limit) = self.temporary(end);
        setup.push(keep);
        let compare = |this: &mut Self, operator| {
            let limit = this.read(limit, at);
            this.compare(operator, counter, limit, at)
        };
        let (mut test, mut step) = (compare(self, Kind::Lt), Vec::new());
        if let Some(inclusive) = inclusive {
            // It leaves before the counter can wrap.
            let (reaches, is_last, leave) =
                (compare(self, Kind::LtEq), compare(self, Kind::EqEq), self.node(Op::Break, Ty::Never, at));
            test = self.node(Op::Branches(vec![(Some(inclusive), reaches), (None, test)]), Ty::Bool, at);
            step.push(self.node(Op::Branches(vec![(Some(is_last), leave)]), Ty::Void, at));
        }
        step.push(self.increment(counter, at));
        Walk { setup, test, step, items: vec![self.read(counter, at)] }
    }
}
