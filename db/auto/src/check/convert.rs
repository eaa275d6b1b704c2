//! Literals meeting their context, implicit conversions, and casts.

use autolive_base::Code;

use super::{Checker, Want};
use crate::body::{Id, Op};
use crate::decl::DeclKind;
use crate::hir::NodeId;
use crate::items::signature;
use crate::layout::Property;
use crate::methods::{required_methods, specs, with_supers};
use crate::prelude::{OK, SOME};
use crate::ty::{Head, Int, Ty};
use autolive_syntax::auto::Kind;

#[derive(Clone, Copy)]
enum Conversion<'db> {
    Same,
    Literal,
    Widen,
    Some(Ty<'db>),
    Slice(Ty<'db>),
    Spec(Ty<'db>),
}

impl<'db> Checker<'db> {
    /// Gives a finished expression to its context.
    pub(super) fn deliver(&mut self, id: Id, want: Want<'db>) -> Id {
        let (db, at, ty) = (self.db, self.body[id].at, self.shallow(self.body[id].ty));
        match want {
            _ if ty == Ty::Never => id,
            Want::Any | Want::Maybe => id,
            Want::Type(target) => self.coerce(id, target),
            Want::Result(target) => match self.resolved(target).args_of(db, self.known.result) {
                Some(&[content, _])
                    if !matches!(ty, Ty::Var(_) | Ty::Error) && ty.decl(db) != Some(self.known.result) =>
                {
                    let content = if content == Ty::Void { self.voided(id) } else { self.coerce(id, content) };
                    self.node(Op::Variant(OK, vec![(0, content)]), target, at)
                }
                _ => self.coerce(id, target),
            },
            Want::Outcome if ty != Ty::Void => {
                self.settle(id);
                self.node(Op::Outcome(id), Ty::Void, at)
            }
            Want::Outcome | Want::Discard => {
                self.settle(id);
                if ty.decl(db) == Some(self.known.result) {
                    self.report(Code::IgnoredResult, at, "this `Result` is ignored, and may be an error")
                        .help("pass the error on with `.?`, or write `let _ =` in front");
                }
                id
            }
        }
    }

    pub(super) fn voided(&mut self, id: Id) -> Id {
        self.settle(id);
        if matches!(self.body[id].ty, Ty::Void | Ty::Never) {
            id
        } else {
            self.node(Op::Block(vec![id]), Ty::Void, self.body[id].at)
        }
    }

    /// Gives a literal the type that it has with no context.
    pub(super) fn settle(&mut self, id: Id) {
        match self.body[id].ty {
            Ty::Number => self.fix(id, self.default_integer(&[id])),
            Ty::Fraction => self.fix(id, Ty::Float),
            _ => {}
        }
    }

    pub(super) fn default_integer(&self, ids: &[Id]) -> Ty<'db> {
        let (mut values, mut work) = (Vec::new(), ids.to_vec());
        while let Some(id) = work.pop() {
            match &self.body[id].op {
                _ if self.body[id].ty != Ty::Number => {}
                Op::Int(value) => values.push(*value),
                op => op.each_child(|child| work.push(child)),
            }
        }
        let holds_all = |ty: &Ty| matches!(ty, Ty::Int(int) if values.iter().all(|value| int.range().contains(value)));
        [Ty::INT, Ty::I64].into_iter().find(holds_all).unwrap_or(Ty::U64)
    }

    /// Gives a numeric type to a literal, or to arithmetic or branches that are made of literals.
    pub(super) fn fix(&mut self, id: Id, ty: Ty<'db>) {
        let (own, at) = (self.body[id].ty, self.body[id].at);
        if !own.is_literal() {
            return;
        }
        match self.body[id].op {
            // `7 / 2` is 3 wherever it stands.
            Op::Binary(..) | Op::Unary(Kind::Bang, _) if own == Ty::Number && ty.is_real() => {
                self.settle(id);
                let inner = self.node(self.body[id].op.clone(), self.body[id].ty, at);
                self.body[id].op = Op::Convert(inner);
            }
            Op::Int(value) if matches!(ty, Ty::Int(int) if !int.range().contains(&value)) => {
                self.out_of_range(value, ty, at)
            }
            _ => {
                let mut children = Vec::new();
                self.body[id].op.each_child(|child| children.push(child));
                children.into_iter().for_each(|child| self.fix(child, ty));
            }
        }
        self.body[id].ty = ty;
    }

    pub(super) fn out_of_range(&mut self, value: i128, ty: Ty<'db>, at: NodeId) {
        let Ty::Int(int) = ty else { return };
        let (low, high) = int.range().into_inner();
        self.report(Code::OutOfRange, at, format!("{value} does not fit in `{}`", ty.display(self.db)))
            .help(format!("it holds {low} to {high}"));
    }

    fn conversion(&mut self, from: Ty<'db>, to: Ty<'db>) -> Option<Conversion<'db>> {
        let (db, from, to) = (self.db, self.resolved(from), self.resolved(to));
        let widens = |from: Int| matches!(to, Ty::Int(to) if to.holds(from));
        Some(match from {
            Ty::Never => Conversion::Same,
            Ty::Number | Ty::Fraction if matches!(to, Ty::Var(_) | Ty::Error) || to.is_real() => Conversion::Literal,
            Ty::Number if to.is_integer() => Conversion::Literal,
            _ if !from.is_literal() && self.could_unify(from, to) => Conversion::Same,
            Ty::Int(int) if widens(int) || to.is_real() => Conversion::Widen,
            Ty::Float if to == Ty::Double => Conversion::Widen,
            _ if (from == Ty::Char || from.is_numbered(db))
                && matches!(to, Ty::Int(int) if int.signed && int.bits >= 32) =>
            {
                Conversion::Widen
            }
            _ if let Some(&[content]) = to.args_of(db, self.known.option) => {
                self.conversion(from, content).map(|_| Conversion::Some(content))?
            }
            _ if to.head(db) == Some(&Head::Slice) => {
                Conversion::Slice(from.element(db).filter(|&element| self.could_unify(element, to.args(db)[0]))?)
            }
            _ if to.is_kind(db, DeclKind::Spec) => {
                let from = if from.is_literal() { if from == Ty::Number { Ty::INT } else { Ty::Float } } else { from };
                let universal = to.decl(db).is_some_and(|spec| spec.is_builtin(db)).then_some(to);
                Conversion::Spec(specs(db, from).into_iter().find(|&spec| self.could_unify(spec, to)).or(universal)?)
            }
            _ => return None,
        })
    }

    pub(super) fn converts(&mut self, from: Ty<'db>, to: Ty<'db>) -> bool {
        self.conversion(from, to).is_some()
    }

    pub(super) fn coerce(&mut self, id: Id, to: Ty<'db>) -> Id {
        let (from, at) = (self.body[id].ty, self.body[id].at);
        if from == to {
            return id;
        }
        let op = match self.conversion(from, to) {
            None => return self.mismatch(id, to),
            Some(Conversion::Same) if self.shallow(from) == Ty::Never => Op::Block(vec![id]),
            Some(Conversion::Literal) if self.shallow(to).is_numeric() => {
                self.fix(id, self.shallow(to));
                return id;
            }
            Some(Conversion::Same | Conversion::Literal) => {
                self.settle(id);
                self.unify(self.body[id].ty, to);
                return id;
            }
            Some(Conversion::Widen) => Op::Convert(id),
            Some(Conversion::Some(content)) => Op::Variant(SOME, vec![(0, self.coerce(id, content))]),
            Some(Conversion::Slice(element)) => {
                self.unify(element, self.resolved(to).args(self.db)[0]);
                Op::ToSlice(id)
            }
            Some(Conversion::Spec(spec)) => {
                self.settle(id);
                self.unify(spec, to);
                self.check_usable_as_type(spec, at);
                Op::ToSpec(id)
            }
        };
        self.node(op, to, at)
    }

    fn check_usable_as_type(&mut self, spec: Ty<'db>, at: NodeId) {
        let db = self.db;
        let mut methods =
            with_supers(db, vec![spec]).into_iter().flat_map(|declarer| required_methods(db, declarer, spec));
        if let Some(generic) = methods.find(|&method| signature(db, method).arity > method.args(db).len()) {
            let message = format!("`{}` has a generic method, so it cannot be the type of a value", self.show(spec));
            self.report(Code::Spec, at, message).label(generic.decl(db).place(), "this one");
        }
    }

    pub(super) fn mismatch(&mut self, id: Id, to: Ty<'db>) -> Id {
        let (db, at, from, to) = (self.db, self.body[id].at, self.type_of(id), self.resolved(to));
        let [mut expected, mut found] = [to, from].map(|ty| ty.display(db));
        if expected == found {
            [expected, found] = [to, from].map(|ty| ty.qualified(db));
        }
        let content = from.args_of(db, self.known.option).or(from.args_of(db, self.known.result)).map(|args| args[0]);
        let help = match content {
            Some(content) if self.converts(content, to) => {
                Some("take the content with `.?`, `?? default` or `is`".to_owned())
            }
            _ if (from.is_numeric() || from.storage(db).is_some()) && to.is_numeric() => {
                Some(format!("convert it with `.as({expected})`"))
            }
            _ if to == Ty::Str && from != Ty::Void => Some("turn it into text with `.to(str)`".to_owned()),
            _ if to == Ty::Bool && from.is_numeric() => Some("compare it, as in `x != 0`".to_owned()),
            _ if to.is_kind(db, DeclKind::Spec) => Some(format!("`{found}` does not implement `{expected}`")),
            _ => None,
        };
        self.report(Code::Mismatch, at, format!("expected `{expected}`, found `{found}`")).help = help;
        self.poison(at)
    }

    /// The one type that all of these convert to. It is a literal's if all are literals.
    pub(super) fn common_type(&mut self, ids: &[Id]) -> Option<Ty<'db>> {
        let mut types: Vec<Ty<'db>> = Vec::new();
        for ty in ids.iter().map(|&id| self.type_of(id)).filter(|&ty| ty != Ty::Never) {
            types.extend((types.len() < 32 && !types.contains(&ty)).then_some(ty));
        }
        if types.contains(&Ty::Error) {
            return Some(Ty::Error);
        }
        if types.iter().all(|ty| ty.is_literal()) {
            return Some(if types.contains(&Ty::Fraction) {
                Ty::Fraction
            } else {
                types.first().copied().unwrap_or(Ty::Never)
            });
        }
        let fits_all = |this: &mut Self, candidate| types.iter().all(|&ty| this.converts(ty, candidate));
        let mut candidates: Vec<_> = types.iter().copied().filter(|ty| !ty.is_literal()).collect();
        // What is known goes before what is open, and an option before its content, which it may not know yet.
        candidates.sort_by_key(|ty| (ty.decl(self.db) != Some(self.known.option), ty.is_open(self.db)));
        candidates.extend(types.contains(&Ty::Fraction).then_some(Ty::Float));
        candidates.into_iter().find(|&candidate| fits_all(self, candidate))
    }

    /// As `common_type`, with literals settled and a report if there is none.
    pub(super) fn unite(&mut self, ids: &mut [Id]) -> Ty<'db> {
        let first = ids.iter().map(|&id| self.type_of(id)).find(|&ty| ty != Ty::Never);
        let ty = match self.common_type(ids).or(first).unwrap_or(Ty::Error) {
            Ty::Number => self.default_integer(ids),
            Ty::Fraction => Ty::Float,
            ty => ty,
        };
        // Literals go last, so that what is open takes its type from the others.
        for literals in [false, true] {
            for id in ids.iter_mut() {
                if self.body[*id].ty.is_literal() == literals {
                    *id = self.coerce(*id, ty);
                }
            }
        }
        ty
    }

    pub(super) fn cast(&mut self, value: Id, to: Ty<'db>, through_text: bool, at: NodeId) -> Id {
        let db = self.db;
        if self.body[value].ty == Ty::Fraction && to != Ty::Float && to != Ty::Str {
            self.fix(value, Ty::Double);
        }
        self.settle(value);
        let (from, to) = (self.needed_type(value), self.needed(to));
        let is_scalar = from.is_numeric() || from.storage(db).is_some();
        match to {
            _ if matches!(from, Ty::Error | Ty::Never) || to == Ty::Error => self.node(Op::Block(vec![value]), to, at),
            _ if is_scalar && to.is_numeric() || to == Ty::Char && from.is_integer() => {
                self.node(Op::Convert(value), to, at)
            }
            Ty::Str if through_text && from != Ty::Str => {
                self.require(from, Property::Display, at);
                self.node(Op::Format(vec![value]), to, at)
            }
            _ if through_text && from == Ty::Str && to.is_numeric() => {
                let parser = if to.is_integer() { "parse_integer" } else { "parse_real" };
                self.call_prelude(parser, &[to], vec![value], at)
            }
            _ if self.converts(from, to) => {
                let value = self.coerce(value, to);
                self.node(Op::Block(vec![value]), to, at)
            }
            _ => {
                let message = format!("cannot convert `{}` to `{}`", from.display(db), to.display(db));
                let help = match to {
                    _ if from == Ty::Str && to.is_numeric() || to == Ty::Str => {
                        Some(format!("use `.to({})`", to.display(db)))
                    }
                    Ty::Bool if is_scalar => Some("compare it, as in `x != 0`".to_owned()),
                    _ => None,
                };
                self.report(Code::Mismatch, at, message).help = help;
                self.poison(at)
            }
        }
    }

    /// It is checked at the end, when the type is known.
    pub(super) fn require(&mut self, ty: Ty<'db>, property: Property, at: NodeId) {
        if matches!(ty, Ty::Compound(_) | Ty::Var(_) | Ty::Void) {
            self.requirements.push((ty, property, at));
        }
    }

    pub(super) fn zero(&mut self, ty: Ty<'db>, at: NodeId) -> Id {
        self.require(ty, Property::Zero, at);
        self.node(Op::Zero, ty, at)
    }
}
