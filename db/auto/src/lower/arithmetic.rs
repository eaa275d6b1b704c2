//! Operators and conversions. A narrow integer is always kept extended to 32 bits, by its own sign.

use autolive_syntax::auto::Kind;
use autolive_vm::bytecode::Value;
use autolive_vm::ops::{Binary, Type, Unary};

use super::{Held, Lowerer};
use crate::body::{Node, Op};
use crate::layout::Scalar;
use crate::ty::{Int, Ty};

pub(crate) fn literal_bits(node: &Node) -> u64 {
    match (&node.op, node.ty) {
        (&Op::Int(value), Ty::Float) => (value as f32).to_bits().into(),
        (&Op::Int(value), Ty::Double) => (value as f64).to_bits(),
        (&Op::Int(value), _) => value as u64,
        (&Op::Float(single, _), Ty::Float) => single.into(),
        (&Op::Float(_, double), _) => double,
        _ => 0,
    }
}

impl<'db> Lowerer<'_, 'db> {
    fn narrow(&mut self, value: Value, int: Int) -> Value {
        match (int.bits, int.signed) {
            (8, true) => self.code.unary(Unary::Extend8, value),
            (16, true) => self.code.unary(Unary::Extend16, value),
            (8 | 16, false) => self.code.with(Binary::And, value, (1 << int.bits) - 1),
            _ => value,
        }
    }

    pub(super) fn unary(&mut self, operator: Kind, operand: Value, ty: Ty<'db>) -> Value {
        let Ty::Int(int) = ty else {
            return if ty == Ty::Bool {
                self.code.with(Binary::Eq, operand, 0)
            } else {
                self.code.unary(Unary::Neg, operand)
            };
        };
        let result = if operator == Kind::Bang {
            self.code.with(Binary::Xor, operand, u64::MAX)
        } else {
            let zero = self.code.constant(Scalar::of(int).ty, 0);
            self.code.binary(Binary::Sub, zero, operand)
        };
        self.narrow(result, int)
    }

    pub(super) fn binary(&mut self, operator: Kind, left: Held, right: Held, ty: Ty<'db>, right_ty: Ty<'db>) -> Value {
        use Binary::*;
        if matches!(operator, Kind::EqEq | Kind::NotEq) {
            let equal = self.equal(left, right, ty);
            return if operator == Kind::EqEq { equal } else { self.code.with(Eq, equal, 0) };
        }
        let [mut left, mut right] = [left, right].map(|held| self.word_of(held));
        if ty == Ty::Str {
            let order = self.library_method(ty, "compare", &[], vec![left, right]);
            (left, right) = (self.word_of(order), self.code.word(0));
        }
        let int = ty.storage(self.db);
        let by_sign = |signed, unsigned| if int.is_none_or(|int| int.signed) { signed } else { unsigned };
        let op = match operator {
            Kind::Shl | Kind::Shr if let Some(int) = int => return self.shift(operator, left, right, int, right_ty),
            Kind::Plus => Add,
            Kind::Minus => Sub,
            Kind::Star => Mul,
            Kind::Slash => by_sign(Div, DivU),
            Kind::Percent => by_sign(Rem, RemU),
            Kind::Amp => And,
            Kind::Pipe => Or,
            Kind::Caret => Xor,
            Kind::Lt => by_sign(Lt, LtU),
            Kind::LtEq => by_sign(Le, LeU),
            Kind::Gt => by_sign(Gt, GtU),
            _ => by_sign(Ge, GeU),
        };
        if int.is_some() && matches!(op, Div | DivU | Rem | RemU) {
            let nonzero = self.code.with(Ne, right, 0);
            self.code.check(nonzero, "division by zero");
        }
        let result = self.code.binary(op, left, right);
        int.filter(|_| matches!(op, Add | Sub | Mul | Div)).map_or(result, |int| self.narrow(result, int))
    }

    /// A count outside the width shifts everything out.
    fn shift(&mut self, operator: Kind, value: Value, count: Value, int: Int, count_type: Ty<'db>) -> Value {
        let in_range = self.code.with(Binary::LtU, count, int.bits.into());
        let count = self.convert(count, count_type, Ty::Int(Int { bits: int.bits.max(32), signed: false }));
        if operator == Kind::Shr && int.signed {
            let most = self.code.constant(Scalar::of(int).ty, u64::from(int.bits - 1));
            let count = self.code.select(in_range, count, most);
            return self.code.binary(Binary::Sar, value, count);
        }
        let shifted = self.code.binary(if operator == Kind::Shl { Binary::Shl } else { Binary::Shr }, value, count);
        let zero = self.code.constant(Scalar::of(int).ty, 0);
        let result = self.code.select(in_range, shifted, zero);
        if operator == Kind::Shl { self.narrow(result, int) } else { result }
    }

    pub(super) fn convert(&mut self, value: Value, from: Ty<'db>, to: Ty<'db>) -> Value {
        use Unary::*;
        if from == to {
            return value;
        }
        if to == Ty::Char {
            let (valid, beyond) =
                (self.code.with(Binary::LtU, value, 0x11_0000), self.code.with(Binary::Sub, value, 0xD800));
            let not_surrogate = self.code.with(Binary::GeU, beyond, 0x800);
            [valid, not_surrogate].into_iter().for_each(|test| self.code.check(test, "this number is not a character"));
        }
        let pick = |signed: bool, yes, no| if signed { yes } else { no };
        match (from.storage(self.db), to.storage(self.db)) {
            (Some(from), Some(to)) => {
                let resized = match (from.bits == 64, to.bits == 64) {
                    (false, true) => self.code.unary(pick(from.signed, ToI64, ToI64U), value),
                    (true, false) => self.code.unary(ToI32, value),
                    _ => value,
                };
                if to.holds(from) { resized } else { self.narrow(resized, to) }
            }
            (Some(from), None) if to == Ty::Float => self.code.unary(pick(from.signed, ToF32, ToF32U), value),
            (Some(from), None) => self.code.unary(pick(from.signed, ToF64, ToF64U), value),
            (None, Some(to)) if to.bits == 64 => self.code.unary(pick(to.signed, ToI64, ToI64U), value),
            (None, Some(to)) if to.bits == 32 => self.code.unary(pick(to.signed, ToI32, ToI32U), value),
            (None, Some(to)) => {
                let (wide, range) = (self.code.unary(ToI32, value), to.range());
                [(Binary::Lt, range.start()), (Binary::Gt, range.end())].into_iter().fold(
                    wide,
                    |value, (beyond, &limit)| {
                        let limit = self.code.constant(Type::I32, limit as u64);
                        let is_beyond = self.code.binary(beyond, value, limit);
                        self.code.select(is_beyond, limit, value)
                    },
                )
            }
            (None, None) => self.code.unary(if to == Ty::Float { ToF32 } else { ToF64 }, value),
        }
    }
}
