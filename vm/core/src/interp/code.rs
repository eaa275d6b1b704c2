//! The packed form: a stream of 16-bit units, each instruction an opcode and then its operands.
//!
//! `d`, `a`, `b` and `c` are registers, which are words of the frame; a 64-bit value takes two. `imm` and `to` take
//! two units, and `to` counts bytes from the start of the instruction. A function starts with its frame size in
//! bytes, as an `imm`.
//!
//! This code lies in users' flash, and runs on firmware that is older than the host, so no opcode may change.

/// A frame starts with the address to return to and the caller's frame. The arguments follow.
pub(super) const FRAME_HEADER_WORDS: u16 = 2;

/// Hands the operations that are worth opcodes of their own to `$then`. All others go through `Arithmetic`.
macro_rules! with_fast_operations {
    ($then:ident) => {
        $then! {
            // `d a b`, and `d a imm`
            words {
                Add AddImm Add, Sub SubImm Sub, Mul MulImm Mul, Div DivImm Div, Rem RemImm Rem, DivU DivUImm DivU,
                RemU RemUImm RemU, And AndImm And, Or OrImm Or, Xor XorImm Xor, Shl ShlImm Shl, Shr ShrImm Shr,
                Sar SarImm Sar, Ror RorImm Ror, Eq EqImm Eq, Ne NeImm Ne, Lt LtImm Lt, Le LeImm Le, Gt GtImm Gt,
                Ge GeImm Ge, LtU LtUImm LtU,
            }
            // `d a b`
            others {
                AddI64 Add I64, SubI64 Sub I64, MulI64 Mul I64, AndI64 And I64, XorI64 Xor I64,
                AddF32 Add F32, SubF32 Sub F32, MulF32 Mul F32, DivF32 Div F32, LtF32 Lt F32, GtF32 Gt F32,
                AddF64 Add F64, SubF64 Sub F64, MulF64 Mul F64, DivF64 Div F64, LtF64 Lt F64, GtF64 Gt F64,
            }
            // `a b to`, and `a imm to`
            branches {
                IfEq IfEqImm Eq, IfNe IfNeImm Ne, IfLt IfLtImm Lt, IfLe IfLeImm Le, IfGt IfGtImm Gt, IfGe IfGeImm Ge,
                IfLtU IfLtUImm LtU, IfLeU IfLeUImm LeU, IfGtU IfGtUImm GtU, IfGeU IfGeUImm GeU,
            }
        }
    };
}
pub(super) use with_fast_operations;

macro_rules! opcodes {
    (
        words { $($word:ident $word_imm:ident $word_op:ident,)* }
        others { $($other:ident $other_op:ident $other_ty:ident,)* }
        branches { $($branch:ident $branch_imm:ident $branch_op:ident,)* }
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Opcode {
            Invalid,
            /// `d imm`
            Const,
            /// `d a`
            Move,
            Move64,
            /// `d imm`: the address of a place in the frame
            Area,
            /// `d a b code`
            Arithmetic,
            /// `d a b c`
            Select,
            Select64,
            /// `d a imm b`: `a` plus a multiple of `b`
            AddScaled,
            /// `d a offset`, where the offset is one unit
            LoadU8, LoadI8, LoadU16, LoadI16, Load32, Load64,
            /// `value a offset`
            Store8, Store16, Store32, Store64,
            /// `d a bytes`
            DeviceLoad,
            /// `value a bytes`
            DeviceStore,
            /// `frame-size slot count words... d`, where the first two are `imm`s
            Call,
            /// As `Call`, with a register in place of the slot
            CallIndirect,
            /// `frame-size service word word word word d`
            Service,
            /// `a`
            Return32, Return64,
            Return,
            /// `a`
            Check,
            /// `d a b`, and `d a imm`
            Index, IndexImm,
            /// `frame-size`
            Poll,
            Trap,
            /// `to`
            Jump,
            $($word, $word_imm,)* $($other,)* $($branch, $branch_imm,)*
            /// Stands for every larger number.
            Last,
        }

        #[cfg(feature = "host")]
        impl Opcode {
            /// The opcode for two registers, and the one for a register and a constant if there is one.
            pub(super) const fn of_binary(op: crate::ops::Binary, ty: crate::ops::Type) -> Option<(Opcode, Option<Opcode>)> {
                use crate::ops::{Binary, Type};
                match (op, ty) {
                    $((Binary::$word_op, Type::I32) => Some((Opcode::$word, Some(Opcode::$word_imm))),)*
                    $((Binary::$other_op, Type::$other_ty) => Some((Opcode::$other, None)),)*
                    _ => None,
                }
            }

            pub(super) fn commutes(self) -> bool {
                let op = match self {
                    $(Opcode::$word => crate::ops::Binary::$word_op,)*
                    $(Opcode::$other => crate::ops::Binary::$other_op,)*
                    _ => return false,
                };
                op.swapped() == Some(op)
            }

            /// Whether the latest result is sure to be the same at the next instruction.
            pub(super) fn writes_no_register(self) -> bool {
                use Opcode::*;
                matches!(self, Store8 | Store16 | Store32 | Store64 | Check | Poll $(| $branch | $branch_imm)*)
            }

            pub(super) fn of_branch(op: crate::ops::Binary) -> Option<(Opcode, Opcode)> {
                match op {
                    $(crate::ops::Binary::$branch_op => Some((Opcode::$branch, Opcode::$branch_imm)),)*
                    _ => None,
                }
            }
        }
    };
}
with_fast_operations!(opcodes);

impl Opcode {
    #[inline(always)]
    pub(super) const fn decode(unit: u16) -> Opcode {
        let number = if unit < Opcode::Last as u16 { unit as u8 } else { Opcode::Last as u8 };
        // SAFETY: the enum is a `u8` whose values run from 0 to `Last` without gaps.
        unsafe { core::mem::transmute(number) }
    }
}
