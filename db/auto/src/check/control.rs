//! Branches, and the forms that take the content of an option or a result.

use autolive_base::Code;

use super::{Checker, Step, Want};
use crate::body::{Id, LocalId, Op};
use crate::hir::{self, Expr, NodeId};
use crate::prelude::{ERR, NONE, OK, SOME};
use crate::ty::Ty;

/// The branches of one choice, and the variables that any of them leaves used up.
pub(super) struct Choice<'db> {
    pub branches: Vec<(Option<Id>, Id)>,
    moved: Vec<(super::Subject<'db>, NodeId)>,
}

impl<'db> Choice<'db> {
    pub(super) fn new() -> Choice<'db> {
        Choice { branches: Vec::new(), moved: Vec::new() }
    }
}

impl<'db> Checker<'db> {
    pub(super) fn branch(&mut self, choice: &mut Choice<'db>, test: Option<Id>, check: impl FnOnce(&mut Self) -> Id) {
        let before = self.moved.clone();
        let id = check(self);
        let after = std::mem::replace(&mut self.moved, before);
        if self.body[id].ty != Ty::Never {
            let new: Vec<_> = after.into_iter().filter(|moved| !choice.moved.contains(moved)).collect();
            choice.moved.extend(new);
        }
        choice.branches.push((test, id));
    }

    /// The branches must cover every case.
    pub(super) fn join(&mut self, Choice { mut branches, moved }: Choice<'db>, want: Want<'db>, at: NodeId) -> Id {
        self.moved = moved;
        let mut values: Vec<_> = branches.iter().map(|&(_, value)| value).collect();
        let ty = match want {
            _ if values.iter().all(|&value| self.body[value].ty == Ty::Never) => Ty::Never,
            Want::Discard | Want::Outcome => Ty::Void,
            Want::Type(ty) | Want::Result(ty) => ty,
            Want::Any | Want::Maybe => match self.common_type(&values) {
                Some(literal @ (Ty::Number | Ty::Fraction)) => literal,
                None if want == Want::Maybe => Ty::Void,
                _ => self.unite(&mut values),
            },
        };
        for ((_, branch), value) in branches.iter_mut().zip(values) {
            *branch = if ty == Ty::Void { self.voided(value) } else { value };
        }
        self.node(Op::Branches(branches), ty, at)
    }

    pub(super) fn conditional(&mut self, hir: &'db hir::If, mut want: Want<'db>, at: NodeId) -> Id {
        let test = self.typed(&hir.test, Ty::Bool);
        let mut choice = Choice::new();
        if hir.otherwise.is_none() && want == Want::Maybe {
            want = Want::Discard;
        }
        self.branch(&mut choice, Some(test), |this| this.expr(&hir.then, want));
        let gives_nothing = matches!(self.body[choice.branches[0].1].ty, Ty::Void | Ty::Never);
        self.branch(&mut choice, None, |this| match &hir.otherwise {
            Some(otherwise) => this.expr(otherwise, want),
            None if want == Want::Any && !gives_nothing => {
                this.fail(Code::MissingValue, at, "the value of this `if` is used, so it needs an `else`")
            }
            None => this.no_value(want, at, "this `if` has no `else`"),
        });
        self.join(choice, want, at)
    }

    pub(super) fn is_variant(&mut self, local: LocalId, steps: &[Step<'db>], variant: usize, at: NodeId) -> Id {
        let subject = self.read_part(local, steps, at);
        self.node(Op::IsVariant(subject, variant), Ty::Bool, at)
    }

    /// The step from an option or a result to its content. It reports any other type.
    fn content_step(&mut self, subject: Id, operator: &str) -> Option<Step<'db>> {
        let (db, ty) = (self.db, self.needed_type(subject));
        let variant = match ty.decl(db) {
            Some(decl) if decl == self.known.option => SOME,
            Some(decl) if decl == self.known.result => OK,
            _ if matches!(ty, Ty::Error | Ty::Never) => return None,
            _ => {
                let message = format!("`{operator}` needs an option or a result, and this is `{}`", ty.display(db));
                self.report(Code::Operator, self.body[subject].at, message);
                return None;
            }
        };
        Some(Step { variant: Some(variant), field: 0, ty: ty.args(db)[0] })
    }

    /// `subject ?? default`
    pub(super) fn content_or(&mut self, subject: Id, default: &'db Expr, at: NodeId) -> Id {
        let Some(step) = self.content_step(subject, "??") else {
            self.typed(default, Ty::Error);
            return self.poison(at);
        };
        let (keep, local) = self.temporary(subject);
        let has_content = self.is_variant(local, &[], step.variant.unwrap_or(SOME), at);
        let takes_shape = !matches!(
            default.kind,
            hir::ExprKind::Name(_) | hir::ExprKind::Call(..) | hir::ExprKind::Member(..) | hir::ExprKind::Index(_)
        );
        let default = self.expr(default, if takes_shape { Want::Type(step.ty) } else { Want::Any });
        // A default that is optional itself makes a chain, as in `a ?? b ?? 0`.
        let chains = self.type_of(default).decl(self.db) == Some(self.known.option)
            && self.resolved(step.ty).decl(self.db) != Some(self.known.option);
        let ty = if chains { step.ty.option(self.db) } else { step.ty };
        let content = self.read_part(local, &[step], at);
        let content = if chains { self.node(Op::Variant(SOME, vec![(0, content)]), ty, at) } else { content };
        let branches = vec![(Some(has_content), content), (None, self.coerce(default, ty))];
        let value = self.node(Op::Branches(branches), ty, at);
        self.node(Op::Block(vec![keep, value]), ty, at)
    }

    /// `subject.?`
    pub(super) fn propagate(&mut self, subject: &'db Expr, at: NodeId) -> Id {
        let (db, subject) = (self.db, self.value(subject));
        let Some(step) = self.content_step(subject, ".?") else { return self.poison(at) };
        let (kind, is_option) =
            (self.type_of(subject), step.variant == Some(SOME) && self.type_of(subject).args(db).len() == 1);
        let (keep, local) = self.temporary(subject);
        let error = (!is_option)
            .then(|| self.read_part(local, &[Step { variant: Some(ERR), field: 0, ty: kind.args(db)[1] }], at));
        let declared = self.frame().result.map(|result| self.resolved(result));
        let can_return = self.frame().can_return
            && declared.is_some_and(|result| result.decl(db) == kind.decl(db) || result == Ty::Error);
        let failure = if self.frame().may_trap {
            let mut parts = vec![self.text(if is_option { "`.?` found None" } else { "`.?` found an error: " }, at)];
            parts.extend(error);
            self.node(Op::Trap(parts), Ty::Never, at)
        } else if can_return || declared.is_none() && self.frame().can_return {
            let open = [self.fresh(at), self.fresh_or(at, Ty::Str)];
            let result = declared
                .or(kind.decl(db).map(|decl| Ty::named(db, decl, &open[..kind.args(db).len()])))
                .unwrap_or(Ty::Error);
            if let (Some(error), Some(&expected)) = (error, result.args(db).get(1)) {
                // `str` is also what a recursive call gives before its own error type is known, so it goes last.
                match self.type_of(error) {
                    Ty::Str => self.frame().propagated.push((Ty::Str, expected, at)),
                    ty => self.check_propagated(ty, expected, at),
                }
            }
            let value = self.node(
                error.map_or(Op::Variant(NONE, Vec::new()), |error| Op::Variant(ERR, vec![(0, error)])),
                result,
                at,
            );
            self.returning(value, at)
        } else {
            let needed = if is_option { "an option" } else { "a result" };
            let diagnostic = self.report(Code::Misplaced, at, format!("`.?` needs a function that returns {needed}"));
            diagnostic.help("give a default with `??`, or change the function's result type");
            self.poison(at)
        };
        let has_content = self.is_variant(local, &[], step.variant.unwrap_or(SOME), at);
        let content = self.read_part(local, &[step], at);
        let value = self.node(Op::Branches(vec![(Some(has_content), content), (None, failure)]), step.ty, at);
        self.node(Op::Block(vec![keep, value]), step.ty, at)
    }

    pub(super) fn check_propagated(&mut self, error: Ty<'db>, expected: Ty<'db>, at: NodeId) {
        if !self.unify(error, expected) {
            let message = format!(
                "this passes on an error of type `{}`, but the function's are `{}`",
                self.show(error),
                self.show(expected)
            );
            self.report(Code::Mismatch, at, message);
        }
    }
}
