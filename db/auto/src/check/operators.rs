//! Operators.

use autolive_base::Code;
use autolive_syntax::auto::Kind::{self, *};

use super::{Checker, Want};
use crate::body::{Id, Op};
use crate::hir::{Expr, ExprKind, NodeId};
use crate::layout::Property;
use crate::prelude::{NONE, SOME};
use crate::ty::Ty;

impl<'db> Checker<'db> {
    pub(super) fn prefix(&mut self, operator: Kind, operand: &'db Expr, at: NodeId) -> Id {
        match (operator, &operand.kind) {
            (Minus, &ExprKind::Int(value, suffix)) => return self.integer(-i128::from(value), suffix, at),
            (Minus, ExprKind::Float(..)) => {
                let id = self.expr(operand, Want::Any);
                if let Op::Float(single, double) = self.body[id].op {
                    (self.body[id].op, self.body[id].at) = (Op::Float(single ^ 1 << 31, double ^ 1 << 63), at);
                }
                return id;
            }
            _ => {}
        }
        let operand = self.expr(operand, Want::Any);
        let operand = self.as_number(operand);
        match (operator, self.needed_type(operand)) {
            (_, Ty::Error | Ty::Never) => self.poison(at),
            (Plus, ty) if ty.is_numeric() => operand,
            (Minus, ty) if ty.is_numeric() => self.node(Op::Unary(Minus, operand), ty, at),
            (Bang, ty) if ty.is_integer() || ty == Ty::Bool => self.node(Op::Unary(Bang, operand), ty, at),
            (_, ty) => self.fail(
                Code::Operator,
                at,
                format!("`{}` cannot be applied to `{}`", spelling(operator), ty.display(self.db)),
            ),
        }
    }

    /// A `char` or a numbered enum is an `int` in arithmetic.
    fn as_number(&mut self, id: Id) -> Id {
        let ty = self.type_of(id);
        if ty == Ty::Char || ty.is_numbered(self.db) { self.coerce(id, Ty::INT) } else { id }
    }

    pub(super) fn binary(&mut self, operator: Kind, [left, right]: &'db [Expr; 2], at: NodeId) -> Id {
        match operator {
            AndAnd | OrOr => {
                let [left, right] = [left, right].map(|operand| self.typed(operand, Ty::Bool));
                if operator == AndAnd { self.both(left, right) } else { self.either(left, right) }
            }
            Coalesce => {
                let subject = self.value(left);
                self.content_or(subject, right, at)
            }
            _ => {
                let left = self.expr(left, Want::Any);
                let takes_shape = matches!(right.kind, ExprKind::Array(_) | ExprKind::Record(_) | ExprKind::Tuple(_));
                let want = if takes_shape && matches!(operator, EqEq | NotEq) {
                    Want::Type(self.body[left].ty)
                } else {
                    Want::Any
                };
                let right = self.expr(right, want);
                self.operate(operator, left, right, at)
            }
        }
    }

    pub(super) fn both(&mut self, left: Id, right: Id) -> Id {
        let no = self.node(Op::Int(0), Ty::Bool, self.body[left].at);
        self.node(Op::Branches(vec![(Some(left), right), (None, no)]), Ty::Bool, self.body[left].at)
    }

    pub(super) fn either(&mut self, left: Id, right: Id) -> Id {
        let yes = self.node(Op::Int(1), Ty::Bool, self.body[left].at);
        self.node(Op::Branches(vec![(Some(left), yes), (None, right)]), Ty::Bool, self.body[left].at)
    }

    pub(super) fn operate(&mut self, operator: Kind, mut left: Id, mut right: Id, at: NodeId) -> Id {
        let db = self.db;
        let (equates, orders) = (matches!(operator, EqEq | NotEq), matches!(operator, Lt | LtEq | Gt | GtEq));
        let result = |ty| if equates || orders { Ty::Bool } else { ty };
        let (mut a, mut b) = (self.type_of(left), self.type_of(right));
        // An operand that is not known yet is taken from the other only where nothing else is possible.
        if !equates || a.is_numeric() || b.is_numeric() {
            if a == Ty::Str || b == Ty::Str {
                self.unify(a, b);
            }
            (a, b) = (self.needed_or(a, b), self.needed_or(b, a));
        }
        if [a, b].iter().any(|ty| matches!(ty, Ty::Error | Ty::Never)) {
            self.settle(left);
            self.settle(right);
            return self.node(
                Op::Block(vec![left, right]),
                result(if a == Ty::Never || b == Ty::Never { Ty::Never } else { Ty::Error }),
                at,
            );
        }
        if result(Ty::Void) == Ty::Void || a.is_numeric() || b.is_numeric() {
            (left, right) = (self.as_number(left), self.as_number(right));
            (a, b) = (self.type_of(left), self.type_of(right));
        }
        if matches!(operator, Shl | Shr) && a.is_integer() && b.is_integer() {
            self.settle(right);
            return self.node(Op::Binary(operator, left, right), a, at);
        }
        let applies = |ty: Ty<'db>| match operator {
            EqEq | NotEq => true,
            Lt | LtEq | Gt | GtEq => ty.is_numeric() || matches!(ty, Ty::Char | Ty::Str) || ty.is_numbered(db),
            Plus => ty.is_numeric() || ty == Ty::Str,
            Amp | Pipe | Caret => ty.is_integer() || ty == Ty::Bool,
            Shl | Shr => false,
            _ => ty.is_numeric(),
        };
        let Some(ty) = self.common_type(&[left, right]).filter(|&ty| applies(ty)) else {
            return self.bad_operands(operator, left, right, at);
        };
        let is_open = ty == Ty::Float && (a.is_integer() || b.is_integer()) && (a == Ty::Fraction || b == Ty::Fraction);
        if !equates && !orders && (ty.is_literal() || is_open) {
            // It stays a literal, so `n * 0.1` can still become a `double`.
            let ty = if is_open { Ty::Fraction } else { ty };
            let [left, right] = [left, right]
                .map(|id| if self.body[id].ty.is_literal() { id } else { self.node(Op::Convert(id), ty, at) });
            return self.node(Op::Binary(operator, left, right), ty, at);
        }
        let mut operands = [left, right];
        let ty = self.unite(&mut operands);
        if let Some(none) = operands.iter().position(|&id| matches!(self.body[id].op, Op::Variant(NONE, _)))
            && ty.decl(db) == Some(self.known.option)
        {
            return self.node(
                Op::IsVariant(operands[1 - none], if operator == EqEq { NONE } else { SOME }),
                Ty::Bool,
                at,
            );
        }
        self.require(ty, Property::Equality, at);
        self.node(Op::Binary(operator, operands[0], operands[1]), result(ty), at)
    }

    /// If nothing else ever decides an open operand, the other does.
    fn needed_or(&mut self, ty: Ty<'db>, other: Ty<'db>) -> Ty<'db> {
        match other {
            Ty::Fraction => self.lean(ty, Ty::Float),
            _ if other.is_numeric() && other != Ty::Number => self.lean(ty, other),
            _ => {}
        }
        self.needed(ty)
    }

    fn bad_operands(&mut self, operator: Kind, left: Id, right: Id, at: NodeId) -> Id {
        let (db, a, b) = (self.db, self.type_of(left), self.type_of(right));
        let is_option = |ty: Ty<'db>| ty.decl(db) == Some(self.known.option);
        let help = match operator {
            _ if is_option(a) || is_option(b) => Some("take the content first, with `.?`, `??` or `is`"),
            Plus if a == Ty::Str || b == Ty::Str => {
                Some("turn the other into text with `.to(str)`, or use an `f\"...\"` string")
            }
            _ if a.is_integer() && b.is_integer() => {
                Some("neither type holds all values of the other; convert one with `.as(T)`")
            }
            _ => None,
        };
        let message =
            format!("`{}` cannot be applied to `{}` and `{}`", spelling(operator), a.display(db), b.display(db));
        self.report(Code::Operator, at, message).help = help.map(str::to_owned);
        self.poison(at)
    }

    /// The right side of `place += value`.
    pub(super) fn compound_operand(&mut self, operator: Kind, place: Id, value: &'db Expr, at: NodeId) -> Id {
        let value = self.expr(value, Want::Any);
        let ty = self.needed_or(self.body[place].ty, self.type_of(value));
        match operator {
            _ if ty == Ty::Error => self.coerce(value, ty),
            Shl | Shr if ty.is_integer() && self.needed_type(value).is_integer() => {
                self.settle(value);
                value
            }
            Plus if ty == Ty::Str => self.coerce(value, ty),
            Plus | Minus | Star | Slash | Percent if ty.is_numeric() => self.coerce(value, ty),
            Amp | Pipe | Caret if ty.is_integer() || ty == Ty::Bool => self.coerce(value, ty),
            _ if self.body[value].ty == Ty::Error || !self.stuck.is_empty() => value,
            _ => self.bad_operands(operator, place, value, at),
        }
    }
}

fn spelling(operator: Kind) -> &'static str {
    operator.spelling().unwrap_or_default()
}
