//! The calling convention.

use autolive_vm::bytecode::{Callee, Site, Value};
use autolive_vm::control::slot_offset;
use autolive_vm::native::{DIRECT_ARITHMETIC, Entry};
use autolive_vm::ops::Arithmetic;
use regalloc2::{Operand, PReg, RegClass, VReg};

use super::{Operands, Regs, Selector};
use crate::assembler::Transfer;
use crate::machine::{Base, Destination, Memory, Op, core, single};

/// Gives each word its register, or its offset on the stack.
fn places(words: impl IntoIterator<Item = VReg>) -> impl Iterator<Item = (VReg, Result<PReg, u32>)> {
    let (mut cores, mut singles, mut stack) = ((0..4).map(core), (0..16).map(single), (0..).step_by(4));
    words.into_iter().map(move |word| {
        let register = if word.class() == RegClass::Float { singles.next() } else { cores.next() };
        (word, register.ok_or_else(|| stack.next().unwrap_or(0)))
    })
}

impl Selector<'_> {
    pub(super) fn receive(&mut self) {
        let words: Vec<_> = places(self.function.params().iter().flat_map(|&param| self.defined(param))).collect();
        self.push(
            Op::Arguments,
            words.iter().filter_map(|&(word, place)| Some(Operand::reg_fixed_def(word, place.ok()?))),
        );
        for (word, offset) in words.into_iter().filter_map(|(word, place)| Some((word, place.err()?))) {
            self.push(
                Op::Transfer(Transfer::Ldr, Memory::Offset(Base::Incoming, offset), None),
                [Operand::reg_def(word)],
            );
        }
    }

    pub(super) fn give(&mut self, value: Option<Value>) {
        let words = value.map(|value| self.regs(value)).unwrap_or_default();
        self.push(
            Op::Return,
            places(words).filter_map(|(word, place)| Some(Operand::reg_fixed_use(word, place.ok()?))),
        );
    }

    pub(super) fn call(&mut self, callee: Callee, args: &[Value], results: &[VReg], site: Site) {
        let mut operands = Operands::new();
        let destination = match callee {
            Callee::Service(service) => {
                self.needs |= service.needs();
                let words: Vec<_> = args.iter().flat_map(|&arg| self.regs(arg)).collect();
                return self.call_firmware(
                    Destination::Control(Entry::Service(service).offset()),
                    words.into_iter().enumerate().collect(),
                    results,
                    site,
                );
            }
            Callee::Direct(symbol) => Destination::Control(slot_offset(self.links[symbol.index()])),
            Callee::Indirect(slot) => {
                operands.push(Operand::reg_use(self.reg(slot)));
                Destination::Slot
            }
        };
        let words: Vec<_> = args.iter().flat_map(|&arg| self.regs(arg)).collect();
        for (word, place) in places(words) {
            match place {
                Ok(register) => operands.push(Operand::reg_fixed_use(word, register)),
                Err(offset) => {
                    self.outgoing = self.outgoing.max(offset + 4);
                    self.push(
                        Op::Transfer(Transfer::Str, Memory::Offset(Base::Outgoing, offset), None),
                        [Operand::reg_use(word)],
                    );
                }
            }
        }
        operands.extend(
            places(results.iter().copied()).filter_map(|(word, place)| Some(Operand::reg_fixed_def(word, place.ok()?))),
        );
        self.push(Op::Call(destination, site), operands);
    }

    pub(super) fn firmware(&mut self, op: Arithmetic, operands: &[Regs], results: &[VReg]) {
        self.needs |= op.needs();
        let destination = match DIRECT_ARITHMETIC.iter().position(|&direct| direct == op) {
            Some(index) => Destination::Control(Entry::Direct(index).offset()),
            None => Destination::Coded(Entry::Evaluate.offset(), op.code()),
        };
        let words = operands.iter().zip([0, 2]).flat_map(|(operand, first)| (first..).zip(operand.iter().copied()));
        self.call_firmware(destination, words.collect(), results, Site(0));
    }

    /// Each word comes with its core register.
    fn call_firmware(&mut self, destination: Destination, words: Vec<(usize, VReg)>, results: &[VReg], site: Site) {
        let mut operands = Operands::new();
        for (register, word) in words {
            let word = if word.class() == RegClass::Float { self.temporary(Op::Copy, &[word]) } else { word };
            operands.push(Operand::reg_fixed_use(word, core(register)));
        }
        let float = results
            .first()
            .filter(|result| result.class() == RegClass::Float)
            .map(|&result| (result, self.fresh(RegClass::Int)));
        let received = results
            .iter()
            .enumerate()
            .map(|(half, &result)| Operand::reg_fixed_def(float.map_or(result, |(_, bits)| bits), core(half)));
        self.push(Op::Call(destination, site), operands.into_iter().chain(received));
        float.inspect(|&(result, bits)| _ = self.compute(Op::Copy, result, &[bits]));
    }
}
