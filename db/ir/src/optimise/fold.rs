//! Rewrites of one pure operation, given how its operands were made.

use autolive_vm::bytecode::{Op, Value};
use autolive_vm::ops::{self, Binary, Type, Unary};

use super::range::{compare, range};

pub(super) trait Context {
    fn type_of(&self, value: Value) -> Type;
    fn definition(&self, value: Value) -> Option<&Op>;
    /// The value of a pure operation, which is folded and shared in turn.
    fn make(&mut self, ty: Type, op: Op) -> Value;

    fn constant(&self, value: Value) -> Option<u64> {
        if let Some(&Op::Const(bits)) = self.definition(value) { Some(bits) } else { None }
    }

    fn with(&mut self, op: Binary, left: Value, bits: u64) -> Value {
        let ty = self.type_of(left);
        let right = self.make(ty, Op::Const(bits & ty.mask()));
        self.make(op.result(ty).unwrap_or(ty), Op::Binary(op, left, right))
    }

    /// The operation and operands, if the right one is a constant.
    fn with_constant(&self, value: Value) -> Option<(Binary, Value, u64)> {
        let Some(&Op::Binary(op, left, right)) = self.definition(value) else { return None };
        Some((op, left, self.constant(right)?))
    }
}

/// A simpler value for `op`, whose result is a `ty`.
pub(super) fn fold(cx: &mut impl Context, ty: Type, op: &Op) -> Option<Value> {
    match *op {
        Op::Unary(op, a) => match (op, cx.definition(a)) {
            (_, Some(&Op::Const(bits))) => Some(cx.make(ty, Op::Const(ops::unary(op, cx.type_of(a), bits)))),
            (Unary::ToI32, Some(&Op::Unary(Unary::ToI64 | Unary::ToI64U, narrow))) => {
                (cx.type_of(narrow) == Type::I32).then_some(narrow)
            }
            _ => None,
        },
        Op::Select(_, a, b) if a == b => Some(a),
        Op::Select(test, a, b) => cx.constant(test).map(|bits| if bits != 0 { a } else { b }),
        Op::Binary(op, a, b) => match (cx.constant(a), cx.constant(b)) {
            (Some(left), Some(right)) => Some(cx.make(ty, Op::Const(ops::binary(op, cx.type_of(a), left, right)))),
            (Some(_), None) => op.swapped().map(|op| cx.make(ty, Op::Binary(op, b, a))),
            _ if cx.type_of(a).is_float() => None,
            (None, Some(bits)) => with_constant(cx, op, a, bits),
            // Constants move outward, where a load or a store can take them as its offset.
            (None, None)
                if op == Binary::Add
                    && let Some((Binary::Add, inner, bits)) = cx.with_constant(a) =>
            {
                let is_address = matches!(cx.definition(inner), Some(Op::Symbol(_) | Op::Area(_)));
                let sum = is_address.then(|| cx.make(ty, Op::Binary(op, inner, b)))?;
                Some(cx.with(op, sum, bits))
            }
            (None, None) => None,
        },
        _ => None,
    }
}

fn with_constant(cx: &mut impl Context, op: Binary, a: Value, bits: u64) -> Option<Value> {
    use Binary::*;
    let ty = cx.type_of(a);
    let comparison = match cx.definition(a) {
        Some(&Op::Binary(inner, left, right)) if inner.is_comparison() => Some((inner, left, right)),
        _ => None,
    };
    if op.is_comparison()
        && ty == Type::I32
        && let Some(result) = compare(op, range(a, &|value| cx.definition(value)), bits as u32)
    {
        return Some(cx.make(ty, Op::Const(result)));
    }
    Some(match (op, bits) {
        (Add | Sub | Or | Xor | Shl | Shr | Sar | Ror, 0) | (Mul | Div | DivU, 1) => a,
        (And, _) if bits == ty.mask() => a,
        (Mul | And, 0) => cx.make(ty, Op::Const(0)),
        (Sub, _) => cx.with(Add, a, bits.wrapping_neg()),
        (Mul, _) if bits.is_power_of_two() => cx.with(Shl, a, bits.ilog2().into()),
        (DivU, _) if bits.is_power_of_two() => cx.with(Shr, a, bits.ilog2().into()),
        (RemU, _) if bits.is_power_of_two() => cx.with(And, a, bits - 1),
        // The sign of a remainder does not matter to whether there is one.
        (Eq | Ne, 0)
            if let Some((Rem, dividend, divisor)) = cx.with_constant(a)
                && divisor.is_power_of_two() =>
        {
            let low_bits = cx.with(And, dividend, divisor - 1);
            cx.with(op, low_bits, 0)
        }
        (Ne, 0) | (Eq | And, 1) if comparison.is_some() => a,
        (Eq, 0) | (Ne | Xor, 1) if let Some((inner, left, right)) = comparison => {
            cx.make(ty, Op::Binary(inner.negated(cx.type_of(left))?, left, right))
        }
        (Add | Mul | And | Or | Xor, _)
            if let Some((inner, left, first)) = cx.with_constant(a)
                && inner == op =>
        {
            cx.with(op, left, ops::binary(op, ty, first, bits))
        }
        _ => return None,
    })
}
