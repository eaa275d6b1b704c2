//! Arithmetic. What the core has no instruction for goes to the firmware.

use autolive_vm::bytecode::Value;
use autolive_vm::ops::{Arithmetic, Binary, Type, Unary};
use regalloc2::{Operand, RegClass, VReg};

use super::Selector;
use crate::assembler::{Alu, Bits, Field, FloatBinary, FloatUnary, Shift, modified_immediate};
use crate::machine::{Op, PLAIN, Second};

const SIGN: Second = Second::Imm(1 << 31);

pub(super) fn shift_of(op: Binary) -> Option<Shift> {
    let shifts =
        [(Binary::Shl, Shift::Lsl), (Binary::Shr, Shift::Lsr), (Binary::Sar, Shift::Asr), (Binary::Ror, Shift::Ror)];
    shifts.into_iter().find(|(own, _)| *own == op).map(|(_, shift)| shift)
}

fn alu_of(op: Binary) -> Option<Alu> {
    let pairs = [
        (Binary::Add, Alu::Add),
        (Binary::Sub, Alu::Sub),
        (Binary::And, Alu::And),
        (Binary::Or, Alu::Orr),
        (Binary::Xor, Alu::Eor),
    ];
    pairs.into_iter().find(|(own, _)| *own == op).map(|(_, alu)| alu)
}

impl Selector<'_> {
    pub(super) fn unary(&mut self, op: Unary, operand: Value, results: &[VReg]) {
        use {Type::*, Unary::*};
        let (ty, d, has_fpu) = (self.function.type_of(operand), results[0], self.target.has_fpu);
        let a = self.regs(operand);
        let single = |this: &mut Self, op, input| {
            let result = this.fresh(RegClass::Float);
            this.compute(op, result, &[input])
        };
        let (op, input) = match (op, ty) {
            (Extend8, _) => (Op::Bits(Bits::Sxtb), a[0]),
            (Extend16, _) => (Op::Bits(Bits::Sxth), a[0]),
            (LeadingZeros, I32) => (Op::Bits(Bits::Clz), a[0]),
            (TrailingZeros, I32) => (Op::Bits(Bits::Clz), self.temporary(Op::Bits(Bits::Rbit), &a)),
            (ToI32, I64) => (Op::Copy, a[0]),
            (ToI64 | ToI64U, I32) => {
                if op == ToI64 {
                    self.compute(Op::Shift(Shift::Asr, 31), results[1], &a)
                } else {
                    self.compute(Op::Constant(0), results[1], &[])
                };
                (Op::Copy, a[0])
            }
            (Neg, F32) if has_fpu => (Op::FloatUnary(FloatUnary::Neg), a[0]),
            (Abs, F32) if has_fpu => (Op::FloatUnary(FloatUnary::Abs), a[0]),
            (Sqrt, F32) if has_fpu => (Op::FloatUnary(FloatUnary::Sqrt), a[0]),
            (ToI32, F32) if has_fpu => (Op::Copy, single(self, Op::FloatUnary(FloatUnary::ToSigned), a[0])),
            (ToI32U, F32) if has_fpu => (Op::Copy, single(self, Op::FloatUnary(FloatUnary::ToUnsigned), a[0])),
            (ToF32, I32) if has_fpu => (Op::FloatUnary(FloatUnary::FromSigned), single(self, Op::Copy, a[0])),
            (ToF32U, I32) if has_fpu => (Op::FloatUnary(FloatUnary::FromUnsigned), single(self, Op::Copy, a[0])),
            (Neg | Abs, _) => {
                let (top, sign) = (a.len() - 1, Op::Alu(if op == Neg { Alu::Eor } else { Alu::Bic }, SIGN));
                (0..=top).for_each(|half| {
                    _ = self.compute(if half == top { sign } else { Op::Copy }, results[half], &[a[half]])
                });
                return;
            }
            _ => return self.firmware(Arithmetic::Unary(op, ty), &[a], results),
        };
        self.compute(op, d, &[input]);
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value, results: &[VReg]) {
        let ty = self.function.type_of(a);
        let floats = [
            (Binary::Add, FloatBinary::Add),
            (Binary::Sub, FloatBinary::Sub),
            (Binary::Mul, FloatBinary::Mul),
            (Binary::Div, FloatBinary::Div),
        ];
        match (ty, floats.into_iter().find(|(own, _)| *own == op), self.constant(b)) {
            (Type::I32, ..) => self.word(op, a, b, results[0]),
            (Type::I64, _, Some(count)) if matches!(op, Binary::Shl | Binary::Shr | Binary::Sar) => {
                self.long_shift(op, a, count as u8 % 64, results)
            }
            (Type::I64, ..) if alu_of(op).is_some() || op == Binary::Mul => self.long(op, a, b, results),
            (Type::F32, Some((_, op)), _) if self.target.has_fpu => {
                let inputs = [self.reg(a), self.reg(b)];
                self.compute(Op::FloatBinary(op), results[0], &inputs);
            }
            _ => {
                let operands = [self.regs(a), self.regs(b)];
                self.firmware(Arithmetic::Binary(op, ty), &operands, results);
            }
        }
    }

    fn word(&mut self, op: Binary, a: Value, b: Value, d: VReg) {
        use Binary::*;
        let product = |this: &Self, value| this.absorbable(value).filter(|(op, ..)| *op == Mul);
        let encodable = |bits: u32| modified_immediate(bits).is_some();
        let constant = self.constant(b).map(|bits| bits as u32);
        let (op, inputs): (Op, &[Value]) = match (op, constant, alu_of(op), shift_of(op)) {
            (_, Some(count), _, Some(_)) if count % 32 == 0 => (Op::Copy, &[a]),
            (_, Some(count), _, Some(shift)) => (Op::Shift(shift, count as u8 % 32), &[a]),
            (_, None, _, Some(shift)) => {
                let (value, count) = (self.reg(a), self.reg(b));
                let count = self.temporary(Op::Alu(Alu::And, Second::Imm(31)), &[count]);
                self.compute(Op::ShiftBy(shift), d, &[value, count]);
                return;
            }
            (Add | Sub, ..) if let Some((_, x, y)) = product(self, b) => {
                (Op::Accumulate { subtracts: op == Sub }, &[x, y, a])
            }
            (Add, None, ..) if let Some((_, x, y)) = product(self, a) => {
                (Op::Accumulate { subtracts: false }, &[x, y, b])
            }
            (Add, Some(bits @ 0..4096), ..) => (Op::Alu(Alu::Add, Second::Imm(bits)), &[a]),
            (Add, Some(bits), ..) if bits.wrapping_neg() < 4096 || encodable(bits.wrapping_neg()) => {
                (Op::Alu(Alu::Sub, Second::Imm(bits.wrapping_neg())), &[a])
            }
            (And, Some(mask), ..) if let Some((word, field @ Field { start: 1.., .. })) = self.field(a, mask) => {
                (Op::Extract(field), &[word])
            }
            // The negative of one bit is that bit, extended.
            (Sub, ..)
                if self.constant(a) == Some(0)
                    && let Some((And, masked, mask)) = self.absorbable(b)
                    && self.constant(mask) == Some(1)
                    && let Some((word, field)) = self.field(masked, 1) =>
            {
                (Op::Extract(Field { signed: true, ..field }), &[word])
            }
            (And, Some(0xFF), ..) => (Op::Bits(Bits::Uxtb), &[a]),
            (And, Some(0xFFFF), ..) => (Op::Bits(Bits::Uxth), &[a]),
            (And, Some(mask), ..)
                if !encodable(mask)
                    && let Some((word, field)) = self.field(a, mask) =>
            {
                (Op::Extract(field), &[word])
            }
            (And | Or, Some(bits), ..) if !encodable(bits) && encodable(!bits) => {
                (Op::Alu(if op == And { Alu::Bic } else { Alu::Orn }, Second::Imm(!bits)), &[a])
            }
            (.., Some(alu), _) => {
                let is_better_second = constant.is_none()
                    && self.as_shift(b).is_none()
                    && (self.as_shift(a).is_some() || self.constant(a).is_some());
                let (alu, a, b) =
                    if is_better_second { (if alu == Alu::Sub { Alu::Rsb } else { alu }, b, a) } else { (alu, a, b) };
                let (left, (second, right)) = (self.reg(a), self.second(b));
                self.compute(Op::Alu(alu, second), d, &Vec::from_iter([left].into_iter().chain(right)));
                return;
            }
            (Mul, Some(bits @ 3..), ..) if (bits - 1).is_power_of_two() => {
                (Op::Alu(Alu::Add, Second::Shifted(Shift::Lsl, bits.ilog2() as u8)), &[a, a])
            }
            (Mul, Some(bits @ 3..0x8000_0000), ..) if (bits + 1).is_power_of_two() => {
                (Op::Alu(Alu::Rsb, Second::Shifted(Shift::Lsl, bits.count_ones() as u8)), &[a, a])
            }
            (Mul, ..) => (Op::Multiply, &[a, b]),
            (Div | DivU, ..) => (Op::Divide { signed: op == Div }, &[a, b]),
            _ => {
                let [a, b] = [a, b].map(|value| self.reg(value));
                let quotient = self.temporary(Op::Divide { signed: op == Rem }, &[a, b]);
                self.compute(Op::Accumulate { subtracts: true }, d, &[quotient, b, a]);
                return;
            }
        };
        let inputs: Vec<_> = inputs.iter().map(|&value| self.reg(value)).collect();
        self.compute(op, d, &inputs);
    }

    /// The bits that a mask takes from the value, or from what was shifted to make it, if they are the lowest.
    fn field(&self, value: Value, mask: u32) -> Option<(Value, Field)> {
        let width = mask.count_ones();
        let (word, start) = match self.as_shift(value) {
            Some((Shift::Lsr | Shift::Asr, word, count)) if u32::from(count) + width <= 32 => (word, count.into()),
            _ => (value, 0),
        };
        (mask != 0 && mask.wrapping_add(1).is_power_of_two()).then_some((word, Field { start, width, signed: false }))
    }

    fn long(&mut self, op: Binary, a: Value, b: Value, d: &[VReg]) {
        let (a, b) = (self.regs(a), self.regs(b));
        match alu_of(op) {
            Some(alu @ (Alu::Add | Alu::Sub)) => {
                // The low result is written before the high halves are read.
                let results = [Operand::reg_def_at_start(d[0]), Operand::reg_def(d[1])];
                let carry = if alu == Alu::Add { Alu::Adc } else { Alu::Sbc };
                self.push(
                    Op::LongAlu(alu, carry),
                    results.into_iter().chain([a[0], b[0], a[1], b[1]].map(Operand::reg_use)),
                );
            }
            Some(alu) => (0..2).for_each(|half| _ = self.compute(Op::Alu(alu, PLAIN), d[half], &[a[half], b[half]])),
            None => {
                let high = self.fresh(RegClass::Int);
                self.push(
                    Op::MultiplyLong,
                    [Operand::reg_def(d[0]), Operand::reg_def(high), Operand::reg_use(a[0]), Operand::reg_use(b[0])],
                );
                let high = self.temporary(Op::Accumulate { subtracts: false }, &[a[0], b[1], high]);
                self.compute(Op::Accumulate { subtracts: false }, d[1], &[a[1], b[0], high]);
            }
        }
    }

    fn long_shift(&mut self, op: Binary, value: Value, count: u8, d: &[VReg]) {
        let (a, shift) = (self.regs(value), shift_of(op).unwrap_or(Shift::Lsl));
        // Bits flow out of one half and into the other.
        let (source, sink, along, against) =
            if op == Binary::Shl { (0, 1, Shift::Lsl, Shift::Lsr) } else { (1, 0, Shift::Lsr, Shift::Lsl) };
        let shifted = |count: u8| if count == 0 { Op::Copy } else { Op::Shift(shift, count) };
        if count >= 32 {
            self.compute(shifted(count - 32), d[sink], &[a[source]]);
            if op == Binary::Sar {
                self.compute(shifted(31), d[source], &[a[source]])
            } else {
                self.compute(Op::Constant(0), d[source], &[])
            };
            return;
        }
        if count == 0 {
            self.compute(Op::Copy, d[sink], &[a[sink]]);
        } else {
            let kept = self.temporary(Op::Shift(along, count), &[a[sink]]);
            self.compute(Op::Alu(Alu::Orr, Second::Shifted(against, 32 - count)), d[sink], &[kept, a[source]]);
        }
        self.compute(shifted(count), d[source], &[a[source]]);
    }
}
