//! What a word can be, judged by the few operations that made it.

use std::ops::RangeInclusive;

use autolive_vm::bytecode::{Access, Op, Value, Width};
use autolive_vm::ops::{self, Binary, Type};

/// The least and the most that an `I32` can be, read as unsigned.
pub(super) fn range<'a>(value: Value, definition: &impl Fn(Value) -> Option<&'a Op>) -> RangeInclusive<u32> {
    let constant = |value| if let Some(&Op::Const(bits)) = definition(value) { Some(bits as u32) } else { None };
    let own = |value| match definition(value) {
        Some(Op::Load(Access { width: Width::U8, .. })) => u8::MAX.into(),
        Some(Op::Load(Access { width: Width::U16, .. })) => u16::MAX.into(),
        Some(&Op::Binary(op, _, right)) => match (op, constant(right)) {
            (Binary::And, Some(mask)) => mask,
            (Binary::RemU, Some(divisor @ 1..)) => divisor - 1,
            (Binary::Shr, Some(count @ 1..32)) => u32::MAX >> count,
            _ => u32::MAX,
        },
        _ => u32::MAX,
    };
    match definition(value) {
        Some(&Op::Binary(Binary::Add, left, right))
            if let Some(least) = constant(right)
                && let Some(most) = own(left).checked_add(least) =>
        {
            least..=most
        }
        _ => 0..=own(value),
    }
}

/// The result of comparing with a constant, if it is the same for all of the range.
pub(super) fn compare(op: Binary, range: RangeInclusive<u32>, constant: u32) -> Option<u64> {
    let [first, last] = [*range.start(), *range.end()];
    let [result, at_last] = [first, last].map(|end| ops::binary(op, Type::I32, end.into(), constant.into()));
    let ends_decide = match op {
        Binary::Eq | Binary::Ne => !range.contains(&constant),
        Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge => first as i32 <= last as i32,
        _ => true,
    };
    (ends_decide && result == at_last).then_some(result)
}
