//! The contract between Thumb-2 code and the firmware that runs it.
//!
//! - `r9` points at the control block, and `r10` is the lowest that `sp` may go in a function that calls another.
//! - Arguments fill `r0` to `r3` and then the stack, a word at a time with no padding. With an FPU, `F32` values
//!   fill `s0` to `s15` instead. Results come back in `r0`, `r0:r1` or `s0`.
//! - A callee keeps `r4` to `r11`. No code uses `s16` and up, so firmware built without an FPU can host it.
//! - Firmware routines take and return everything in core registers.

use crate::control::Control;
use crate::ops::{Arithmetic, Binary, Type, Unary};
use crate::service::Service;

/// The stack below the limit: enough for two small frames, an interrupt, and the hungriest service, which is
/// turning a double into text.
pub const STACK_RESERVE: u32 = if cfg!(any(feature = "float-text", feature = "float-parse")) { 2560 } else { 1280 };
/// A larger frame is checked against the limit before it is made.
pub const SMALL_FRAME: u32 = 128;

/// Arithmetic that is common enough to deserve a routine of its own where the core has no instruction for it.
pub const DIRECT_ARITHMETIC: [Arithmetic; 20] = {
    use {Arithmetic as A, Binary::*, Type::*};
    [
        A::Binary(Div, I64),
        A::Binary(DivU, I64),
        A::Binary(Rem, I64),
        A::Binary(RemU, I64),
        A::Binary(Add, F32),
        A::Binary(Sub, F32),
        A::Binary(Mul, F32),
        A::Binary(Div, F32),
        A::Binary(Lt, F32),
        A::Binary(Gt, F32),
        A::Binary(Add, F64),
        A::Binary(Sub, F64),
        A::Binary(Mul, F64),
        A::Binary(Div, F64),
        A::Binary(Lt, F64),
        A::Binary(Le, F64),
        A::Binary(Gt, F64),
        A::Binary(Ge, F64),
        A::Unary(Unary::Sqrt, F64),
        A::Unary(Unary::ToF64, I32),
    ]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    /// Jumped to, with the address of the site in `r12` and its details in `r0` and `r1`.
    Trap,
    /// Jumped to like `Trap`.
    StackOverflow,
    /// [`crate::ops::evaluate`], with operands in `r0:r1` and `r2:r3` and the operation's code in `r12`.
    Evaluate,
    Service(Service),
    /// An index into [`DIRECT_ARITHMETIC`], with operands as for `Evaluate`.
    Direct(usize),
}

impl Entry {
    pub const COUNT: usize = Entry::Direct(DIRECT_ARITHMETIC.len()).index();

    pub const fn index(self) -> usize {
        match self {
            Entry::Trap => 0,
            Entry::StackOverflow => 1,
            Entry::Evaluate => 2,
            Entry::Service(service) => 3 + service as usize,
            Entry::Direct(index) => 3 + Service::ALL.len() + index,
        }
    }

    /// From the start of the control block.
    pub const fn offset(self) -> u32 {
        (core::mem::offset_of!(Control, entries) + 4 * self.index()) as u32
    }
}
