//! `is` and its patterns. The subject is kept once, a pattern becomes tests of its parts, and a name in a pattern
//! stands for one of those parts.

use autolive_base::Code;
use autolive_syntax::auto::Kind;

use super::control::Choice;
use super::coverage::{Cover, uncovered};
use super::paths::Path;
use super::{Checker, Meaning, Step, Want};
use crate::body::{Id, LocalId, Op};
use crate::constant::Constant;
use crate::decl::DeclKind;
use crate::hir::{self, Expr, ExprKind, Ident, NodeId, Pattern, PatternKind};
use crate::items::Field;
use crate::names::{Def, Found, lookup};
use crate::ty::{Head, Ty};

/// The part of the subject that a pattern is about, and the tests found so far.
struct Match<'db> {
    subject: LocalId,
    steps: Vec<Step<'db>>,
    tests: Vec<Id>,
}

impl<'db> Checker<'db> {
    pub(super) fn is(&mut self, hir: &'db hir::Is, want: Want<'db>, at: NodeId) -> Id {
        let value = self.value(&hir.subject);
        let (keep, subject) = self.temporary(value);
        let (mut choice, mut covers) = (Choice::new(), Vec::new());
        for arm in &hir.arms {
            self.arm(subject, arm, &mut covers, &mut |this, test| {
                this.branch(&mut choice, test, |this| this.expr(&arm.body, want))
            });
        }
        let ty = self.type_of(value);
        self.note_uncovered(ty, &covers, hir.subject.id);
        match (uncovered(self.db, ty, &covers), choice.branches.last_mut()) {
            // Whatever gets as far as the last arm fits it, unless that has a guard.
            (None, Some(last)) if hir.arms.last().is_some_and(|arm| arm.guard.is_none()) => last.0 = None,
            (None, _) => {
                let message = self.text("no arm fits", at);
                choice.branches.push((None, self.node(Op::Trap(vec![message]), Ty::Never, at)));
            }
            (Some(example), _) => {
                let gives_nothing =
                    choice.branches.iter().all(|&(_, value)| matches!(self.body[value].ty, Ty::Void | Ty::Never));
                let is_statement = self.accepts_void(want) || want == Want::Any && gives_nothing;
                let problem = match is_statement {
                    false => Some((Code::Uncovered, "the value of this `is` is used, but it")),
                    true if ty.is_kind(self.db, DeclKind::Enum) && !hir.partial => {
                        Some((Code::VariantsLeftOut, "this `is`"))
                    }
                    true => None,
                };
                if let Some((code, start)) = problem.filter(|_| !ty.has_error(self.db)) {
                    self.report(code, hir.subject.id, format!("{start} does not cover `{example}`"))
                        .help("add an arm for it, or `else ->`");
                }
                self.branch(&mut choice, None, |this| {
                    if is_statement { this.no_value(want, at, "") } else { this.poison(at) }
                });
            }
        }
        let value = self.join(choice, want, at);
        self.node(Op::Block(vec![keep, value]), self.body[value].ty, at)
    }

    /// Calls `body` with the arm's test and its names in scope: once, or for each alternative if they bind names.
    pub(super) fn arm(
        &mut self,
        subject: LocalId,
        arm: &'db hir::Arm,
        covers: &mut Vec<Cover>,
        body: &mut dyn FnMut(&mut Self, Option<Id>),
    ) {
        let (outer, mut alternatives, mut fits_all) = (self.scope.len(), None, arm.patterns.is_empty());
        covers.extend((fits_all && arm.guard.is_none()).then_some(Cover::Any));
        let mut finish = |this: &mut Self, test: Option<Id>| {
            let guard = arm.guard.as_ref().map(|guard| this.typed(guard, Ty::Bool));
            let test = test.into_iter().chain(guard).reduce(|test, guard| this.both(test, guard));
            body(this, test);
            this.scope.truncate(outer);
        };
        for pattern in &arm.patterns {
            let mut state = Match { subject, steps: Vec::new(), tests: Vec::new() };
            let cover = self.pattern(pattern, self.body[subject].ty, &mut state);
            covers.extend(arm.guard.is_none().then_some(cover));
            let names: Vec<_> = self.scope[outer..]
                .iter()
                .map(|(name, index)| Ident { id: self.bindings[*index].at, text: name.clone() })
                .collect();
            self.check_distinct(names.iter(), "binding");
            let test = state.tests.into_iter().reduce(|left, right| self.both(left, right));
            match test {
                _ if !names.is_empty() => {
                    alternatives
                        .take()
                        .into_iter()
                        .for_each(|earlier| self.hiding(outer, |this| finish(this, Some(earlier))));
                    finish(self, test);
                }
                Some(test) => alternatives = Some(alternatives.map_or(test, |earlier| self.either(earlier, test))),
                None => fits_all = true,
            }
        }
        if fits_all || alternatives.is_some() {
            finish(self, alternatives.filter(|_| !fits_all));
        }
    }

    /// Runs `inside` without the names that were bound after `outer`.
    fn hiding(&mut self, outer: usize, inside: impl FnOnce(&mut Self)) {
        let hidden = self.scope.split_off(outer);
        inside(self);
        self.scope.extend(hidden);
    }

    fn pattern(&mut self, pattern: &'db Pattern, ty: Ty<'db>, state: &mut Match<'db>) -> Cover {
        let (db, at) = (self.db, pattern.id);
        self.note_expected(Want::Type(ty), at);
        match &pattern.kind {
            PatternKind::Missing => Cover::Any,
            PatternKind::Equal(value) => {
                let value = self.expr(value, Want::Any);
                self.bound(Kind::EqEq, value, state).map_or(Cover::Some, |value| Cover::Range(value, value))
            }
            PatternKind::Range { start, end, inclusive } => {
                let [start, end] = [start, end].map(|bound| self.expr(bound, Want::Any));
                let reported = self.body.findings.diagnostics.len();
                let start = self.bound(Kind::GtEq, start, state);
                if self.body.findings.diagnostics.len() > reported {
                    return Cover::Any;
                }
                let end = self.bound(if *inclusive { Kind::LtEq } else { Kind::Lt }, end, state);
                start.zip(end).map_or(Cover::Some, |(start, end)| Cover::Range(start, end - i128::from(!inclusive)))
            }
            PatternKind::Tuple(parts) if parts.is_empty() => {
                self.expect(Ty::Void, ty, at);
                Cover::Any
            }
            PatternKind::Tuple(parts) => {
                let tuple = Ty::new(db, Head::Tuple, parts.iter().map(|_| self.fresh(at)).collect());
                let tuple = self.expect(tuple, ty, at);
                self.parts(tuple, None, parts.iter().map(|part| (None, part)).collect(), state, at)
            }
            PatternKind::Path(Expr { kind: ExprKind::Name(name), .. }, None) if self.binds(name, at) => {
                if name != "_" {
                    self.bind(name, at, Meaning::Local(state.subject, state.steps.clone()));
                }
                Cover::Any
            }
            PatternKind::Path(path, fields) => self.path_pattern(path, fields.as_deref(), ty, state, at),
        }
    }

    /// Whether a lone name is a new binding, rather than a constant or a variant.
    fn binds(&self, name: &hir::Name, at: NodeId) -> bool {
        match self.binding(name) {
            Some(index) => !matches!(self.bindings[index].meaning, Meaning::Constant(..)),
            None => {
                !matches!(&**name, "None" | "Some" | "Ok" | "Err")
                    && !matches!(lookup(self.db, self.decl, at, name), Found::One(Def::Decl(decl), _) if decl.kind(self.db) == DeclKind::Const)
            }
        }
    }

    /// Tests the part against a constant, and gives that as a number if it is one.
    fn bound(&mut self, operator: Kind, value: Id, state: &mut Match<'db>) -> Option<i128> {
        let at = self.body[value].at;
        let part = self.read_part(state.subject, &state.steps, at);
        let (ty, found) = (self.needed_type(part), self.type_of(value));
        let reported = self.body.findings.diagnostics.len();
        state.tests.push(self.operate(operator, part, value, at));
        if self.body.findings.diagnostics.get(reported).is_some_and(|diagnostic| diagnostic.code == Code::Operator) {
            self.body.findings.diagnostics.truncate(reported);
            self.wrong_pattern(found, ty, at);
        }
        let storage = found.storage(self.db).filter(|_| found == ty);
        match self.body[value].op {
            Op::Int(value) if ty.storage(self.db).is_some() => Some(value),
            Op::Constant(Constant::Bits(bits)) => storage.map(|storage| storage.wrap(bits)),
            _ => None,
        }
    }

    fn wrong_pattern(&mut self, found: Ty<'db>, ty: Ty<'db>, at: NodeId) {
        let message = format!("this pattern is for `{}`, and the subject is `{}`", self.show(found), self.show(ty));
        self.report(Code::Pattern, at, message);
    }

    /// The subject's type, if a pattern for `found` can fit it.
    fn expect(&mut self, found: Ty<'db>, ty: Ty<'db>, at: NodeId) -> Option<Ty<'db>> {
        if !self.unify(found, ty) {
            self.wrong_pattern(found, ty, at);
            return None;
        }
        Some(self.resolved(ty)).filter(|&ty| ty != Ty::Error && found != Ty::Error)
    }

    fn path_pattern(
        &mut self,
        path: &'db Expr,
        fields: Option<&'db [(Option<Ident>, Pattern)]>,
        ty: Ty<'db>,
        state: &mut Match<'db>,
        at: NodeId,
    ) -> Cover {
        let db = self.db;
        let (found, variant) = match self.path(path) {
            Path::Variant(found, variant) if found.is_numbered(db) && self.shallow(ty).is_integer() => {
                let number = self.node(Op::Int(found.variants(db)[variant].number), Ty::Number, at);
                return self
                    .bound(Kind::EqEq, number, state)
                    .map_or(Cover::Some, |number| Cover::Range(number, number));
            }
            Path::Variant(found, variant) => (found, Some(variant)),
            Path::TypeName(decl) => (self.declared_type(decl, &[], at), None),
            Path::Type(found) => (found, None),
            other => {
                let value = self.path_value(other, Want::Any, at);
                match (&self.body[value].op, fields) {
                    (Op::Error, _) => {}
                    (Op::Constant(_) | Op::Int(_) | Op::Call(..), None) => {
                        return self
                            .bound(Kind::EqEq, value, state)
                            .map_or(Cover::Some, |value| Cover::Range(value, value));
                    }
                    _ => {
                        _ = self.report(
                            Code::Pattern,
                            at,
                            "a pattern can name a variant, a struct or a constant, and this is none",
                        )
                    }
                }
                (Ty::Error, None)
            }
        };
        let mut ty = self.expect(found, ty, at);
        if let Some(other) = ty.filter(|ty| variant.is_none() && !ty.is_kind(db, DeclKind::Struct)) {
            self.report(Code::Pattern, at, format!("`{}` is not a struct", other.display(db)));
            ty = None;
        }
        if let Some(variant) = variant.filter(|_| ty.is_some()) {
            state.tests.push(self.is_variant(state.subject, &state.steps, variant, at));
        }
        match fields {
            Some(fields) => self.parts(
                ty,
                variant,
                fields.iter().map(|(name, pattern)| (name.as_ref(), pattern)).collect(),
                state,
                at,
            ),
            None => ty.map_or(Cover::Any, |_| Cover::Parts(variant.unwrap_or(0), Vec::new())),
        }
    }

    /// With no type, it only binds the names, so that their uses are not reported too.
    fn parts(
        &mut self,
        ty: Option<Ty<'db>>,
        variant: Option<usize>,
        patterns: Vec<(Option<&'db Ident>, &'db Pattern)>,
        state: &mut Match<'db>,
        at: NodeId,
    ) -> Cover {
        let db = self.db;
        let fields: &[Field<'db>] =
            ty.map_or(&[], |ty| variant.map_or(self.visible_fields(ty), |variant| &ty.variants(db)[variant].fields));
        let by_name = patterns.first().is_none_or(|(name, _)| name.is_some());
        if let ([only], Some((Some(first), _))) = (fields, patterns.first())
            && variant.is_some()
            && only.name != first.text
            && only.ty.is_kind(db, DeclKind::Struct)
        {
            state.steps.push(Step { variant, field: 0, ty: only.ty });
            let inner = self.parts(Some(only.ty), None, patterns, state, at);
            state.steps.pop();
            return Cover::Parts(variant.unwrap_or(0), vec![(0, inner)]);
        }
        let fits = by_name || patterns.len() == fields.len();
        if ty.is_some() && !fits {
            self.report(
                Code::Pattern,
                at,
                format!("this has {}, not {}", super::calls::count(fields.len(), "field"), patterns.len()),
            );
        }
        let mut covers = Vec::new();
        for (position, (name, pattern)) in patterns.into_iter().enumerate() {
            let field = name.map_or(Some(position).filter(|_| fits), |name| {
                fields.iter().position(|field| field.name == name.text)
            });
            name.zip(ty).inspect(|&(name, ty)| self.note_field(name, ty, variant));
            if let (Some(name), None, Some(_)) = (name, field, ty) {
                self.unknown(
                    Code::UnknownMember,
                    name,
                    format!("there is no field `{}` here", name.text),
                    fields.iter().map(|field| &*field.name),
                );
            }
            let ty = field.and_then(|field| fields.get(field)).map_or(Ty::Error, |field| field.ty);
            state.steps.push(Step { variant, field: field.unwrap_or(0), ty });
            let cover = self.pattern(pattern, ty, state);
            covers.extend(field.map(|field| (field, cover)));
            state.steps.pop();
        }
        ty.map_or(Cover::Any, |_| Cover::Parts(variant.unwrap_or(0), covers))
    }
}
