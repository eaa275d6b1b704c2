//! A number converts if nothing is lost, which depends on its value.

use autolive_ir::Address;
use autolive_ir::shape::Number;
use autolive_vm::bytecode::{Value, Width};
use autolive_vm::ops::{Binary, Type, Unary};

use super::Code;

pub(super) fn convert(code: &mut Code, (to, new): (Address, Number), (from, old): (Address, Number), name: &str) {
    let value = code.load(from, old.access().0, old.access().1);
    let stored = cast(code, value, old, new);
    let stored = narrow(code, stored, new);
    code.store(to, new.access().1, stored);
    if always_fits(old, new) {
        return;
    }
    let message = format!("it holds a number that no `{name}` can");
    let back = cast(code, stored, new, old);
    let mut is_same = code.binary(Binary::Eq, back, value);
    match (old, new) {
        (Number::Double, Number::Float) => {
            let is_nan = code.binary(Binary::Ne, value, value);
            is_same = code.binary(Binary::Or, is_same, is_nan);
        }
        // The same bits can stand for a large number and for a negative one.
        (Number::Int { signed: was_signed, .. }, Number::Int { signed, .. }) if was_signed != signed => {
            let is_natural = code.with(Binary::Ge, if signed { stored } else { value }, 0);
            code.check(is_natural, &message);
        }
        // A conversion to an integer stops at the largest, so that one comes back whether or not it was exact.
        (Number::Int { bits, signed }, Number::Float | Number::Double) => {
            check_below_largest(code, value, bits, signed, &message)
        }
        (Number::Float, Number::Int { bits: bits @ 32.., signed })
        | (Number::Double, Number::Int { bits: bits @ 64, signed }) => {
            check_below_largest(code, stored, bits, signed, &message)
        }
        _ => {}
    }
    code.check(is_same, &message);
}

fn check_below_largest(code: &mut Code, value: Value, bits: u8, signed: bool, message: &str) {
    let is_below = code.with(Binary::Ne, value, u64::MAX >> (64 - bits + u8::from(signed)));
    code.check(is_below, message);
}

fn always_fits(old: Number, new: Number) -> bool {
    match (old, new) {
        (Number::Int { bits: before, signed: was_signed }, Number::Int { bits, signed }) => {
            bits > before && (signed || !was_signed) || old == new
        }
        (Number::Int { bits, .. }, Number::Float) => bits <= 16,
        (Number::Int { bits, .. }, Number::Double) => bits <= 32,
        (Number::Float | Number::Double, _) => new == old || new == Number::Double,
    }
}

fn narrow(code: &mut Code, value: Value, to: Number) -> Value {
    match to.access().1 {
        Width::I8 => code.unary(Unary::Extend8, value),
        Width::I16 => code.unary(Unary::Extend16, value),
        Width::U8 | Width::U16 => code.with(Binary::And, value, (1 << (to.size() * 8)) - 1),
        Width::Full => value,
    }
}

fn cast(code: &mut Code, value: Value, from: Number, to: Number) -> Value {
    let is_unsigned = |number| matches!(number, Number::Int { signed: false, .. });
    let op = match (from.access().0, to.access().0) {
        (before, after) if before == after => return value,
        (Type::I64, Type::I32) => Unary::ToI32,
        (Type::I32, Type::I64) if is_unsigned(from) => Unary::ToI64U,
        (Type::I32, Type::I64) => Unary::ToI64,
        (_, Type::I32) if is_unsigned(to) => Unary::ToI32U,
        (_, Type::I32) => Unary::ToI32,
        (_, Type::I64) if is_unsigned(to) => Unary::ToI64U,
        (_, Type::I64) => Unary::ToI64,
        (_, Type::F32) if is_unsigned(from) => Unary::ToF32U,
        (_, Type::F32) => Unary::ToF32,
        (_, Type::F64) if is_unsigned(from) => Unary::ToF64U,
        (_, Type::F64) => Unary::ToF64,
    };
    code.unary(op, value)
}
