//! Closures, and the results of routines.

use autolive_base::Code;

use super::{Checker, Frame, Want};
use crate::body::{Capture, Id, Op, Role};
use crate::hir::{self, Expr, Mode, NodeId};
use crate::ty::{Head, Ty};

impl<'db> Checker<'db> {
    pub(super) fn closure(&mut self, closure: &'db hir::Closure, want: Want<'db>, capture: Capture, at: NodeId) -> Id {
        let db = self.db;
        let expected = self.expected(want);
        let is_excused = expected == Some(Ty::Error);
        let expected =
            expected.filter(|ty| ty.head(db) == Some(&Head::Function) && ty.args(db).len() == closure.params.len() + 1);
        let expected = |position: usize| expected.map(|ty| ty.args(db)[position]).or(is_excused.then_some(Ty::Error));
        self.check_distinct(closure.params.iter().map(|param| &param.name), "parameter");
        let mut types = Vec::new();
        for (position, param) in closure.params.iter().enumerate() {
            if param.mode == Mode::Mut {
                self.report(Code::Misplaced, param.name.id, "a closure cannot have a `mut` parameter");
            }
            let ty = param
                .ty
                .as_ref()
                .map(|written| self.ty(written))
                .or(expected(position))
                .unwrap_or_else(|| self.fresh(param.name.id));
            expected(position).inspect(|&expected| _ = self.unify(ty, expected));
            types.push(ty);
        }
        let written = closure.result.as_ref().map(|written| self.result_annotation(written));
        let result = written.or(expected(types.len()).filter(|&ty| !matches!(self.shallow(ty), Ty::Var(_))));
        let moved = self.moved.clone();
        let index = self.routine(result, if closure.moves { Capture::Copy } else { capture }, |this| {
            let declare = |(param, &ty): (&hir::Param, &Ty<'db>)| {
                this.declare(&param.name.text, param.name.id, ty, Role::Param(param.mode))
            };
            (closure.params.iter().zip(&types).map(declare).collect(), this.routine_code(&closure.body))
        });
        self.moved = moved;
        types.push(self.body.routines[index].result);
        let ty = self.limited(Ty::new(db, Head::Function, types), at);
        self.node(Op::Closure(index), ty, at)
    }

    /// For a closure passed to a parameter with no type, whose first call is out of sight in the callee. If nothing
    /// else decides its parameters, they are taken to be the call's other arguments, or their elements.
    pub(super) fn guessed_closure(&mut self, params: usize, others: &[Ty<'db>], at: NodeId) -> Ty<'db> {
        let mut guesses = others
            .iter()
            .filter(|ty| ty.head(self.db) != Some(&Head::Function))
            .map(|ty| ty.element(self.db).unwrap_or(*ty))
            .collect::<Vec<_>>()
            .into_iter()
            .cycle();
        let args = (0..=params)
            .map(|_| self.fresh_or(at, guesses.next().filter(|guess| !guess.is_open(self.db)).unwrap_or(Ty::INT)))
            .collect();
        Ty::new(self.db, Head::Function, args)
    }

    fn result_want(&mut self) -> Want<'db> {
        match self.frame().result.map(|result| self.shallow(result)) {
            None => Want::Maybe,
            Some(Ty::Void) => Want::Discard,
            Some(result) => Want::Result(result),
        }
    }

    pub(super) fn routine_code(&mut self, code: &'db Expr) -> Id {
        let want = self.result_want();
        let code = self.expr(code, want);
        if want == Want::Discard { self.voided(code) } else { code }
    }

    pub(super) fn leave_routine(&mut self, value: Option<&'db Expr>, at: NodeId) -> Id {
        if !self.frame().can_return {
            value.inspect(|value| _ = self.value(value));
            return self.fail(Code::Misplaced, at, "`return` is only for functions");
        }
        let value = match (value, self.result_want()) {
            (Some(value), Want::Discard) => self.typed(value, Ty::Void),
            (Some(value), want) => self.expr(value, want),
            (None, want) => {
                self.frame().has_bare_return = true;
                self.no_value(want, at, "this returns nothing")
            }
        };
        self.returning(value, at)
    }

    pub(super) fn returning(&mut self, value: Id, at: NodeId) -> Id {
        let id = self.node(Op::Return(value), Ty::Never, at);
        self.frame().returns.push(id);
        id
    }

    /// Infers the result if it was left out, and gives the code with its final value converted.
    pub(super) fn settle_result(&mut self, mut code: Id, frame: &Frame<'db>, is_function: bool) -> (Id, Ty<'db>) {
        let result = frame.result.unwrap_or_else(|| {
            let returned = |id: &Id| if let Op::Return(value) = self.body[*id].op { Some(value) } else { None };
            let mut values: Vec<_> = frame.returns.iter().filter_map(returned).chain([code]).collect();
            let is_recursive = is_function && self.body.cycle.contains(&self.instance);
            let results: Vec<_> = values
                .iter()
                .copied()
                .filter(|&id| self.type_of(id).decl(self.db) == Some(self.known.result))
                .collect();
            let result = match results.first() {
                _ if is_recursive || frame.has_bare_return && results.is_empty() => Ty::Void,
                Some(&first) => self.body[first].ty,
                None if self.type_of(code) == Ty::Void
                    && values.iter().any(|&id| !matches!(self.type_of(id), Ty::Void | Ty::Never)) =>
                {
                    let returned = self.place(self.body[values[0]].at);
                    self.report(Code::MissingValue, self.body[code].at, "this can end without a value")
                        .label(returned, "though it returns one here");
                    Ty::Error
                }
                None => self.unite(&mut values),
            };
            let result = if result == Ty::Never { Ty::Void } else { result };
            for (index, value) in values.into_iter().enumerate() {
                let value =
                    if result == Ty::Void { self.voided(value) } else { self.deliver(value, Want::Result(result)) };
                match frame.returns.get(index) {
                    Some(&id) => self.body[id].op = Op::Return(value),
                    None => code = value,
                }
            }
            result
        });
        for &(error, expected, at) in &frame.propagated {
            self.check_propagated(error, expected, at);
        }
        (code, result)
    }
}
