//! The immutable arrays of Floats that kernels read.

use super::{Builtin, is, native};
use crate::F64Buffer;
use crate::value::Value;
use crate::vm::{Fault, Outcome};

pub(super) static TABLE: &[Builtin] = &[
    native("(f64-buffer numbers)", "An immutable array of the numbers as Floats, which a kernel can read.", |vm, a| {
        vm.check_length(a[0].items()?.len())?;
        let numbers = a[0].items()?.map(Value::float).collect::<Outcome<Vec<_>>>()?;
        Ok(Value::Doubles(vm.heap.add(F64Buffer::from(numbers))))
    }),
    native("(f64-buffer? x)", "Whether x is an F64Buffer.", is!(Value::Doubles(_))),
    native("(f64-buffer-len buffer)", "The number of elements.", |_, a| Ok(doubles(&a[0])?.len().into())),
    native("(f64-buffer-get buffer i)", "The element at the Integer index.", |_, a| {
        let (all, index) = (doubles(&a[0])?, a[1].int()?);
        let found = usize::try_from(index).ok().and_then(|index| all.get(index));
        found.map(|&number| number.into()).ok_or_else(|| Fault::out_of_bounds(index, all.len()))
    }),
    native("(f64->index x)", "The Integer that a whole, non-negative Float stands for.", |_, a| {
        let Value::Float(bits) = a[0] else { return Err(Fault::expected("float", a[0])) };
        match f64::from_bits(bits) {
            x if (0.0..-(i64::MIN as f64)).contains(&x) && x.fract() == 0.0 => Ok(Value::Int(x as i64)),
            x => Err(Fault::error(format!("f64->index needs a whole, non-negative number below 2^63, got {x}"))),
        }
    }),
];

fn doubles(value: &Value) -> Outcome<&[f64]> {
    if let Value::Doubles(buffer) = value { Ok(buffer) } else { Err(Fault::expected("f64-buffer", *value)) }
}
