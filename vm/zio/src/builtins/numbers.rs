//! Arithmetic and comparison. The interpreter inlines the Integer cases of the first functions here.

use std::cmp::Ordering;

use super::{Builtin, is, native};
use crate::value::Value;
use crate::vm::{Fault, Outcome};

pub(super) static TABLE: &[Builtin] =
    &[
        native("(+ n...)", "The sum. Integers wrap.", |_, all| fold(all, 0, add)),
        native("(- n n...)", "The difference, or the negation of one number.", |_, all| match *all {
            [Value::Float(bits)] => Ok((-f64::from_bits(bits)).into()),
            [n] => subtract(Value::Int(0), n),
            _ => fold(all, 0, subtract),
        }),
        native("(* n...)", "The product. Integers wrap.", |_, all| fold(all, 1, multiply)),
        native("(/ n n...)", "The quotient, truncated for Integers; or the reciprocal of one number.", |_, all| {
            match *all {
                [Value::Int(0)] => Err(division_by_zero()),
                [n] => Ok(n.float()?.recip().into()),
                _ => fold(all, 1, divide),
            }
        }),
        native("(mod a b)", "The remainder of two Integers, with the sign of a.", |_, a| modulo(a[0], a[1])),
        native("(inc n)", "n plus one.", |_, a| add(a[0], Value::Int(1))),
        native("(dec n)", "n minus one.", |_, a| subtract(a[0], Value::Int(1))),
        native("(sqrt n)", "The square root, as a Float.", |_, a| match a[0].float()? {
            n if n >= 0.0 && n.is_finite() => Ok(n.sqrt().into()),
            n => Err(Fault::error(format!("sqrt needs a finite, non-negative number, got {n}"))),
        }),
        native("(abs n)", "The magnitude.", |_, a| match a[0] {
            Value::Int(n) => Ok(Value::Int(n.wrapping_abs())),
            n => Ok(n.float()?.abs().into()),
        }),
        native("(min n n...)", "The least.", |_, all| fold(all, 0, |a, b| Ok(if less(b, a)? { b } else { a }))),
        native("(max n n...)", "The greatest.", |_, all| fold(all, 0, |a, b| Ok(if less(a, b)? { b } else { a }))),
        native("(float n)", "n as a Float.", |_, a| Ok(a[0].float()?.into())),
        native("(int n)", "n as an Integer, truncated.", |_, a| whole(a[0], f64::trunc)),
        native("(floor n)", "The greatest Integer that is not above n.", |_, a| whole(a[0], f64::floor)),
        native("(round n)", "The nearest Integer, with halves away from zero.", |_, a| whole(a[0], f64::round)),
        native("(= x...)", "Whether all are structurally equal.", |vm, all| {
            Ok(all.windows(2).all(|pair| vm.heap.equal(pair[0], pair[1])).into())
        }),
        native("(not= x...)", "Whether some differ.", |vm, all| {
            Ok(all.windows(2).any(|pair| !vm.heap.equal(pair[0], pair[1])).into())
        }),
        native("(< a b n...)", "Whether the numbers increase.", |_, all| ordered(all, Ordering::is_lt)),
        native("(<= a b n...)", "Whether the numbers never decrease.", |_, all| ordered(all, Ordering::is_le)),
        native("(> a b n...)", "Whether the numbers decrease.", |_, all| ordered(all, Ordering::is_gt)),
        native("(>= a b n...)", "Whether the numbers never increase.", |_, all| ordered(all, Ordering::is_ge)),
        native("(not x)", "Whether x is nil or false.", is!(Value::Nil | Value::False)),
        native("(zero? x)", "Whether x is the Integer 0.", is!(Value::Int(0))),
        native("(pos? n)", "Whether n is above zero.", |_, a| Ok(less(Value::Int(0), a[0])?.into())),
        native("(neg? n)", "Whether n is below zero.", |_, a| Ok(less(a[0], Value::Int(0))?.into())),
        native("(even? i)", "Whether the Integer is even.", |_, a| Ok((a[0].int()? % 2 == 0).into())),
        native("(odd? i)", "Whether the Integer is odd.", |_, a| Ok((a[0].int()? % 2 != 0).into())),
        native("(number? x)", "Whether x is an Integer or a Float.", is!(Value::Int(_) | Value::Float(_))),
        native("(integer? x)", "Whether x is an Integer.", is!(Value::Int(_))),
        native("(float? x)", "Whether x is a Float.", is!(Value::Float(_))),
    ];

macro_rules! operations {
    ($($name:ident: $wrapping:ident, $operator:tt;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(a: Value, b: Value) -> Outcome {
            if let (Value::Int(a), Value::Int(b)) = (a, b) {
                return Ok(Value::Int(a.$wrapping(b)));
            }
            std::hint::cold_path();
            Ok((a.float()? $operator b.float()?).into())
        }
    )*};
}

operations! {
    add: wrapping_add, +;
    subtract: wrapping_sub, -;
    multiply: wrapping_mul, *;
}

#[inline(always)]
pub(crate) fn divide(a: Value, b: Value) -> Outcome {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) if b != 0 => Ok(Value::Int(a.wrapping_div(b))),
        _ => match (a.float()?, b.float()?) {
            (_, 0.0) => Err(division_by_zero()),
            (a, b) => Ok((a / b).into()),
        },
    }
}

#[inline(always)]
pub(crate) fn modulo(a: Value, b: Value) -> Outcome {
    match (a.int()?, b.int()?) {
        (_, 0) => Err(division_by_zero()),
        (a, b) => Ok(Value::Int(a.wrapping_rem(b))),
    }
}

#[inline(always)]
pub(crate) fn less(a: Value, b: Value) -> Outcome<bool> {
    if let (Value::Int(a), Value::Int(b)) = (a, b) {
        return Ok(a < b);
    }
    std::hint::cold_path();
    compare(a, b).map(Ordering::is_lt)
}

#[inline(never)]
pub(super) fn compare(a: Value, b: Value) -> Outcome<Ordering> {
    let (x, y) = (a.float()?, b.float()?);
    let order = x.partial_cmp(&y).filter(|_| x.is_finite() && y.is_finite());
    let order = order.ok_or_else(|| Fault::error("cannot order a non-finite number"))?;
    // Rounding an Integer can make it seem equal, but never puts it on the wrong side.
    let exact = |value, float: f64| if let Value::Int(value) = value { i128::from(value) } else { float as i128 };
    Ok(order.then_with(|| exact(a, x).cmp(&exact(b, y))))
}

#[cold]
fn division_by_zero() -> Fault {
    Fault::named("division-by-zero", "division by zero")
}

fn fold(all: &[Value], empty: i64, step: fn(Value, Value) -> Outcome) -> Outcome {
    let Some((&first, rest)) = all.split_first() else { return Ok(Value::Int(empty)) };
    first.float()?;
    rest.iter().try_fold(first, |result, &next| step(result, next))
}

fn ordered(all: &[Value], holds: fn(Ordering) -> bool) -> Outcome {
    all.windows(2).try_fold(true, |so_far, pair| Ok(holds(compare(pair[0], pair[1])?) && so_far)).map(Value::from)
}

fn whole(n: Value, round: fn(f64) -> f64) -> Outcome {
    const LIMIT: f64 = -(i64::MIN as f64);
    match (n, round(n.float()?)) {
        (Value::Int(_), _) => Ok(n),
        (_, rounded) if (-LIMIT..LIMIT).contains(&rounded) => Ok(Value::Int(rounded as i64)),
        (_, rounded) => Err(Fault::error(format!("{rounded} does not fit an integer"))),
    }
}
