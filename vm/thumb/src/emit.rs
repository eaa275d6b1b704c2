//! Writes out the code, once registers are known.
//!
//! From the stack pointer upward a frame holds outgoing arguments, spilled values, areas and saved registers. What is
//! seldom run, such as a trap, goes after the function's last block.

use std::mem::offset_of;

use autolive_vm::bytecode::{Compiled, Mark, Site, TooLarge, Unwind};
use autolive_vm::control::{Control, slot_offset};
use autolive_vm::native::{Entry, SMALL_FRAME};
use autolive_vm::service::Service;
use regalloc2::{Allocation, Block, Edit, InstOrEdit, Output, RegClass};

use crate::assembler::{
    Alu, Assembler, CONTROL, Cond, FloatUnary, LR, Operand, PC, Reg, SCRATCH, SP, STACK_LIMIT, Shift, Single, Transfer,
    modified_immediate,
};
use crate::machine::{Base, Code, Destination, Memory, Op, Second, Test};

pub(crate) fn emit(code: &Code, allocation: &Output, lists: bool) -> Result<(Compiled, Vec<(u32, String)>), TooLarge> {
    let mut emitter = Emitter {
        code,
        allocation,
        frame: Frame::new(code, allocation),
        asm: Assembler::new(lists),
        marks: Vec::new(),
        labels: Vec::new(),
        next_label: 0,
        wide: Vec::new(),
        branches: 0,
        settled: false,
        grown: false,
        too_far: false,
        stubs: Vec::new(),
    };
    // Branches start short and only ever grow. One is judged only by a pass whose labels are those of the last.
    loop {
        let (before, judging) = (emitter.labels.clone(), emitter.settled);
        (emitter.asm, emitter.branches, emitter.grown, emitter.next_label) =
            (Assembler::new(lists), 0, false, code.blocks.len());
        emitter.marks.clear();
        emitter.function();
        match (emitter.too_far, judging && !emitter.grown && emitter.labels == before) {
            (true, _) => return Err(TooLarge),
            (_, true) => {
                return Ok((
                    Compiled { code: emitter.asm.code, marks: emitter.marks, needs: code.needs },
                    emitter.asm.listing.unwrap_or_default(),
                ));
            }
            _ => emitter.settled = !emitter.grown,
        }
    }
}

#[derive(Clone, Copy)]
struct Frame {
    /// The set that the prologue pushes. It has `lr` unless it is empty.
    saved: u16,
    /// In bytes, below the saved registers.
    size: u32,
    areas: u32,
    calls: bool,
    has_floats: bool,
}

impl Frame {
    fn new(code: &Code, allocation: &Output) -> Frame {
        let moved = allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let (mut saved, mut has_floats) = (0u16, false);
        for register in allocation.allocs.iter().chain(moved).filter_map(|place| place.as_reg()) {
            has_floats |= register.class() == RegClass::Float;
            saved |= u16::from(register.class() == RegClass::Int && register.hw_enc() >= 4) << register.hw_enc();
        }
        let calls = code.instructions.iter().any(|instruction| matches!(instruction.op, Op::Call(..) | Op::Poll(_)));
        let areas = code.outgoing + allocation.num_spillslots as u32 * 4;
        let mut size = areas + code.areas;
        saved |= u16::from(calls || saved != 0 || size > SMALL_FRAME) << LR.0;
        // The firmware needs the stack aligned to 8. Pushing a spare register is the cheapest padding.
        if calls && !(size / 4 + saved.count_ones()).is_multiple_of(2) {
            match (4..8).find(|spare| saved >> spare & 1 == 0).filter(|_| size == 0) {
                Some(spare) => saved |= 1 << spare,
                None => size += 4,
            }
        }
        Frame { saved, size, areas, calls, has_floats }
    }

    /// With this many more words on the stack than the prologue puts there.
    fn unwind(self, extra: i32) -> Unwind {
        let frame_size = (self.size / 4 + self.saved.count_ones()).wrapping_add_signed(extra);
        Unwind { return_address: (self.saved != 0).then(|| frame_size - 1), frame_size }
    }
}

/// An access that follows the check of an index.
#[derive(Clone, Copy)]
struct Element {
    op: Transfer,
    value: Reg,
    base: Reg,
    scale: u8,
}

enum Stub {
    Trap(Site),
    Overflow(Unwind),
    /// For an index that is not below its length, with the label to go back to.
    FromEnd(Reg, Operand, Option<Element>, Site, usize),
    Poll(Site, usize),
}

struct Emitter<'a> {
    code: &'a Code,
    allocation: &'a Output,
    frame: Frame,
    asm: Assembler,
    marks: Vec<Mark>,
    /// Offsets, from this pass as far as it has come and then from the last. The blocks' are first.
    labels: Vec<u32>,
    next_label: usize,
    wide: Vec<bool>,
    branches: usize,
    settled: bool,
    grown: bool,
    too_far: bool,
    stubs: Vec<(usize, Stub)>,
}

/// An instruction's registers, in order.
struct Cursor<'a>(std::slice::Iter<'a, Allocation>);

impl Cursor<'_> {
    fn is_float(&self) -> bool {
        self.0.as_slice().first().and_then(|next| next.as_reg()).is_some_and(|next| next.class() == RegClass::Float)
    }

    fn any(&mut self) -> Allocation {
        self.0.next().copied().unwrap_or(Allocation::none())
    }

    fn reg(&mut self) -> Reg {
        Reg(self.any().as_reg().map_or(0, |register| register.hw_enc() as u8))
    }

    fn peek(&self) -> Reg {
        Cursor(self.0.clone()).reg()
    }

    fn single(&mut self) -> Single {
        Single(self.reg().0)
    }

    fn second(&mut self, second: Second) -> Operand {
        match second {
            Second::Imm(value) => Operand::Imm(value),
            Second::Shifted(shift, count) => Operand::Shifted(self.reg(), shift, count),
        }
    }
}

impl Emitter<'_> {
    fn label(&mut self) -> usize {
        self.next_label += 1;
        self.next_label - 1
    }

    fn place(&mut self, label: usize) {
        self.labels.resize(self.labels.len().max(label + 1), 0);
        self.labels[label] = self.asm.offset();
    }

    /// Its position in `wide`.
    fn next_branch(&mut self) -> usize {
        self.branches += 1;
        self.wide.resize(self.wide.len().max(self.branches), false);
        self.branches - 1
    }

    /// Goes to the label if the outcome of the test is the one that is wanted.
    fn branch_on(&mut self, test: Test, r: &mut Cursor, wanted: bool, label: usize) {
        let register = r.peek();
        if let Test::Word(Alu::Sub, Second::Imm(0), holds @ (Cond::Eq | Cond::Ne)) = test
            && register.is_low()
            && let branch = self.next_branch()
            && !self.wide[branch]
        {
            let target = self.labels.get(label).copied().unwrap_or(0);
            if !self.asm.branch_on_zero((holds == Cond::Eq) == wanted, register, target) && self.settled {
                (self.wide[branch], self.grown) = (true, true);
            }
            // The plain branch that it may grow into keeps its position.
            self.next_branch();
            return;
        }
        let holds = self.test(test, r);
        self.branch(Some(if wanted { holds } else { !holds }), label);
    }

    fn branch(&mut self, condition: Option<Cond>, label: usize) {
        let branch = self.next_branch();
        let wide = &mut self.wide[branch];
        if !self.asm.branch(condition, self.labels.get(label).copied().unwrap_or(0), *wide) && self.settled {
            self.too_far |= *wide;
            (*wide, self.grown) = (true, true);
        }
    }

    fn defer(&mut self, condition: Cond, stub: Stub) {
        let label = self.label();
        self.branch(Some(condition), label);
        self.stubs.push((label, stub));
    }

    fn mark(&mut self, site: Site, unwind: Unwind) {
        self.marks.push(Mark { offset: self.asm.offset(), site, unwind: Some(unwind) });
    }

    /// Whether the block is a jump and nothing else.
    fn is_empty(&self, block: usize) -> bool {
        let mut contents = self.allocation.block_insts_and_edits(self.code, Block::new(block));
        matches!((contents.next(), contents.next()), (Some(InstOrEdit::Inst(only)), None) if matches!(self.code.instructions[only.index()].op, Op::Jump))
            && self.code.blocks[block].successors[0].index() != block
    }

    fn function(&mut self) {
        self.mark(Site(0), self.frame.unwind(0));
        self.prologue();
        let count = self.code.blocks.len();
        // An empty block is skipped, unless it is part of a loop of nothing but such blocks.
        let through = |start: usize| {
            std::iter::successors(Some(start), |&block| {
                self.is_empty(block).then(|| self.code.blocks[block].successors[0].index())
            })
            .take(9)
            .last()
            .filter(|&end| !self.is_empty(end))
        };
        let targets: Vec<usize> = (0..count).map(|block| through(block).unwrap_or(block)).collect();
        let written: Vec<usize> = (0..count).filter(|&block| targets[block] == block).collect();
        for (position, &block) in written.iter().enumerate() {
            self.place(block);
            let successors: Vec<_> =
                self.code.blocks[block].successors.iter().map(|successor| targets[successor.index()]).collect();
            for item in self.allocation.block_insts_and_edits(self.code, Block::new(block)) {
                match item {
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(to, from),
                    InstOrEdit::Inst(inst) => {
                        let registers = Cursor(self.allocation.inst_allocs(inst).iter());
                        self.instruction(
                            self.code.instructions[inst.index()].op,
                            registers,
                            &successors,
                            written.get(position + 1).copied(),
                        );
                    }
                }
            }
        }
        // Polls go first, to be within reach of the shortest test.
        self.stubs.sort_by_key(|(_, stub)| !matches!(stub, Stub::Poll(..)));
        for (label, stub) in std::mem::take(&mut self.stubs) {
            self.place(label);
            self.stub(stub);
        }
    }

    fn prologue(&mut self) {
        let Frame { saved, size, calls, .. } = self.frame;
        if saved != 0 {
            self.asm.push_or_pop(false, saved);
        }
        if size > SMALL_FRAME {
            self.asm.mov(SCRATCH, SP);
            self.asm.alu(Alu::Sub, SCRATCH, SCRATCH, STACK_LIMIT.into());
            self.asm.constant(LR, size);
            self.asm.compare(Alu::Sub, SCRATCH, LR.into());
            self.defer(Cond::Lt, Stub::Overflow(self.frame.unwind(-(size as i32 / 4))));
        }
        self.add(Alu::Sub, SP, SP, size);
        if calls && size <= SMALL_FRAME {
            self.asm.compare(Alu::Sub, SP, STACK_LIMIT.into());
            self.defer(Cond::Lo, Stub::Overflow(self.frame.unwind(0)));
        }
    }

    /// Adds or subtracts any amount.
    fn add(&mut self, op: Alu, d: Reg, n: Reg, amount: u32) {
        if amount >= 4096 && modified_immediate(amount).is_none() {
            self.asm.constant(SCRATCH, amount);
            self.asm.alu(op, d, n, SCRATCH.into());
        } else if amount != 0 || d != n {
            self.asm.alu(op, d, n, Operand::Imm(amount));
        }
    }

    fn base(&self, base: Base, offset: u32, registers: &mut Cursor) -> (Reg, u32) {
        let (register, start) = match base {
            Base::Register => (registers.reg(), 0),
            Base::Control => (CONTROL, 0),
            Base::Areas => (SP, self.frame.areas),
            Base::Incoming => (SP, self.frame.unwind(0).frame_size * 4),
            Base::Outgoing => (SP, 0),
        };
        (register, offset.wrapping_add(start))
    }

    /// Loads or stores a register of either class, at any offset.
    fn transfer(&mut self, op: Transfer, mut value: Cursor, (mut base, mut offset): (Reg, u32), site: Option<Site>) {
        let is_near = if value.is_float() { offset < 1024 && offset.is_multiple_of(4) } else { offset < 4096 };
        if !is_near {
            self.add(Alu::Add, SCRATCH, base, offset);
            (base, offset) = (SCRATCH, 0);
        }
        site.inspect(|&site| self.mark(site, self.frame.unwind(0)));
        if value.is_float() {
            self.asm.float_transfer(op == Transfer::Ldr, value.single(), base, offset)
        } else {
            self.asm.transfer(op, value.reg(), base, offset)
        }
    }

    fn copy(&mut self, to: Allocation, from: Allocation) {
        let (to, from) = ([to], [from]);
        let (mut d, mut m) = (Cursor(to.iter()), Cursor(from.iter()));
        let spilled = |place: Allocation| Some((SP, self.code.outgoing + place.as_stack()?.index() as u32 * 4));
        match (spilled(to[0]), spilled(from[0]), d.is_float(), m.is_float()) {
            _ if to == from => {}
            (Some(slot), ..) => self.transfer(Transfer::Str, m, slot, None),
            (_, Some(slot), ..) => self.transfer(Transfer::Ldr, d, slot, None),
            (.., false, false) => self.asm.mov(d.reg(), m.reg()),
            (.., true, true) => self.asm.float_unary(FloatUnary::Move, d.single(), m.single()),
            (.., true, false) => self.asm.core_to_float(d.single(), m.reg()),
            (.., false, true) => self.asm.float_to_core(d.reg(), m.single()),
        }
    }

    fn test(&mut self, test: Test, r: &mut Cursor) -> Cond {
        match test {
            Test::Word(op, second, _) => self.asm.compare(op, r.reg(), r.second(second)),
            Test::Long(condition) => {
                let [a_low, a_high, b_low, b_high] = [(); 4].map(|()| r.reg());
                self.asm.compare(Alu::Sub, a_low, b_low.into());
                if matches!(condition, Cond::Eq | Cond::Ne) {
                    self.asm.it(Cond::Eq, None);
                    self.asm.compare(Alu::Sub, a_high, b_high.into());
                } else {
                    self.asm.alu_setting_flags(Alu::Sbc, SCRATCH, a_high, b_high.into());
                }
            }
            Test::Float(_) => {
                self.asm.float_unary(FloatUnary::Compare, r.single(), r.single());
                self.asm.take_float_flags();
            }
        }
        let (Test::Word(.., condition) | Test::Long(condition) | Test::Float(condition)) = test;
        condition
    }

    fn instruction(&mut self, op: Op, mut r: Cursor, successors: &[usize], next: Option<usize>) {
        match op {
            Op::Arguments => {}
            Op::Constant(bits) if r.is_float() => {
                self.asm.constant(SCRATCH, bits);
                self.asm.core_to_float(r.single(), SCRATCH);
            }
            Op::Constant(bits) => self.asm.constant(r.reg(), bits),
            Op::Copy => self.copy(r.any(), r.any()),
            Op::Address(base, offset) => {
                let (base, offset) = self.base(base, offset, &mut r);
                self.add(Alu::Add, r.reg(), base, offset);
            }
            Op::Alu(op, second) => self.asm.alu(op, r.reg(), r.reg(), r.second(second)),
            Op::LongAlu(op, carry) => {
                let (low, high) = (r.reg(), r.reg());
                self.asm.alu_setting_flags(op, low, r.reg(), r.reg().into());
                self.asm.alu(carry, high, r.reg(), r.reg().into());
            }
            Op::Shift(shift, count) => self.asm.shift(shift, r.reg(), r.reg(), count),
            Op::ShiftBy(shift) => self.asm.shift_by(shift, r.reg(), r.reg(), r.reg()),
            Op::Bits(op) => self.asm.bits(op, r.reg(), r.reg()),
            Op::Extract(field) => self.asm.extract(r.reg(), r.reg(), field),
            Op::Multiply => self.asm.multiply(r.reg(), r.reg(), r.reg()),
            Op::Accumulate { subtracts } => self.asm.accumulate(subtracts, r.reg(), r.reg(), r.reg(), r.reg()),
            Op::MultiplyLong => self.asm.multiply_long(r.reg(), r.reg(), r.reg(), r.reg()),
            Op::Divide { signed } => self.asm.divide(signed, r.reg(), r.reg(), r.reg()),
            Op::FloatBinary(op) => self.asm.float_binary(op, r.single(), r.single(), r.single()),
            Op::FloatUnary(op) => self.asm.float_unary(op, r.single(), r.single()),
            Op::Transfer(op, Memory::Offset(base, offset), site) => {
                let address = self.base(base, offset, &mut r);
                self.transfer(op, r, address, site);
            }
            Op::Transfer(op, Memory::Indexed(scale), site) => {
                site.inspect(|&site| self.mark(site, self.frame.unwind(0)));
                let (base, index) = (r.reg(), r.reg());
                self.asm.transfer_indexed(op, r.reg(), base, index, scale);
            }
            Op::Transfer(op, Memory::Element(scale, len, site), _) => {
                let (base, index, len, value, back) = (r.reg(), r.reg(), r.second(len), r.reg(), self.label());
                self.asm.compare(Alu::Sub, index, len);
                self.defer(Cond::Hs, Stub::FromEnd(index, len, Some(Element { op, value, base, scale }), site, back));
                self.asm.transfer_indexed(op, value, base, index, scale);
                self.place(back);
            }
            Op::Flag(test) => {
                let (holds, d) = (self.test(test, &mut r), r.reg());
                self.asm.it(holds, Some(!holds));
                [1, 0].into_iter().for_each(|value| self.asm.constant(d, value));
            }
            Op::Select(test) => {
                let (holds, d) = (self.test(test, &mut r), r.any());
                let moves: Vec<_> =
                    [(holds, r.any()), (!holds, r.any())].into_iter().filter(|(_, from)| *from != d).collect();
                moves.first().inspect(|(first, _)| self.asm.it(*first, moves.get(1).map(|(second, _)| *second)));
                moves.into_iter().for_each(|(_, from)| self.copy(d, from));
            }
            Op::Check(test, site) => {
                let label = self.label();
                self.branch_on(test, &mut r, false, label);
                self.stubs.push((label, Stub::Trap(site)));
            }
            Op::Index(len, site) => {
                let (index, len, back) = (r.reg(), r.second(len), self.label());
                self.asm.compare(Alu::Sub, index, len);
                self.defer(Cond::Hs, Stub::FromEnd(index, len, None, site, back));
                self.place(back);
            }
            Op::Poll(site) => {
                let (stub, back) = (self.label(), self.label());
                self.asm.transfer(Transfer::Ldr, r.peek(), CONTROL, offset_of!(Control, attention) as u32);
                self.branch_on(Test::Word(Alu::Sub, Second::Imm(0), Cond::Ne), &mut r, true, stub);
                self.stubs.push((stub, Stub::Poll(site, back)));
                self.place(back);
            }
            Op::Call(destination, site) => self.call(destination, r.reg(), site, 0),
            Op::Jump => successors.iter().filter(|&&to| Some(to) != next).for_each(|&to| self.branch(None, to)),
            Op::Branch(test) => {
                let wanted = next != Some(successors[0]);
                let (taken, other) = (successors[usize::from(!wanted)], successors[usize::from(wanted)]);
                self.branch_on(test, &mut r, wanted, taken);
                if next != Some(other) {
                    self.branch(None, other);
                }
            }
            Op::Return => {
                self.add(Alu::Add, SP, SP, self.frame.size);
                if self.frame.saved == 0 {
                    self.asm.return_to_link()
                } else {
                    self.asm.push_or_pop(true, self.frame.saved ^ (1 << LR.0 | 1 << PC.0))
                }
            }
            Op::Trap(site) => self.stub(Stub::Trap(site)),
        }
    }

    fn call(&mut self, destination: Destination, slot: Reg, site: Site, pushed: i32) {
        let (mut base, mut offset) = match destination {
            Destination::Control(offset) | Destination::Coded(offset, _) => (CONTROL, offset),
            Destination::Slot => {
                self.asm.alu(Alu::Add, SCRATCH, CONTROL, Operand::Shifted(slot, Shift::Lsl, 2));
                (SCRATCH, slot_offset(0))
            }
        };
        if offset >= 4096 {
            self.add(Alu::Add, SCRATCH, base, offset & !4095);
            (base, offset) = (SCRATCH, offset & 4095);
        }
        self.asm.transfer(Transfer::Ldr, LR, base, offset);
        if let Destination::Coded(_, code) = destination {
            self.asm.constant(SCRATCH, code.into());
        }
        self.mark(site, self.frame.unwind(pushed));
        self.asm.call(LR);
    }

    fn leave(&mut self, entry: Entry, site: Site, unwind: Unwind) {
        self.mark(site, unwind);
        self.asm.mov(SCRATCH, PC);
        self.asm.transfer(Transfer::Ldr, PC, CONTROL, entry.offset());
    }

    fn move_unless_there(&mut self, to: Reg, from: Reg) {
        if to != from {
            self.asm.mov(to, from);
        }
    }

    fn stub(&mut self, stub: Stub) {
        match stub {
            Stub::Trap(site) => self.leave(Entry::Trap, site, self.frame.unwind(0)),
            Stub::Overflow(unwind) => self.leave(Entry::StackOverflow, Site(0), unwind),
            Stub::FromEnd(index, len, element, site, back) => {
                // The sum carries exactly when the index is negative and in range.
                self.asm.alu_setting_flags(Alu::Add, SCRATCH, index, len);
                self.asm.it(Cond::Hs, None);
                match element {
                    Some(Element { op, value, base, scale }) => {
                        self.asm.transfer_indexed(op, value, base, SCRATCH, scale)
                    }
                    None => self.asm.mov(index, SCRATCH),
                }
                self.branch(Some(Cond::Hs), back);
                let kept = if index == Reg(1) { SCRATCH } else { index };
                self.move_unless_there(kept, index);
                match len {
                    Operand::Imm(len) => self.asm.constant(Reg(1), len),
                    Operand::Shifted(len, ..) => self.move_unless_there(Reg(1), len),
                }
                self.move_unless_there(Reg(0), kept);
                self.stub(Stub::Trap(site));
            }
            Stub::Poll(site, back) => {
                // `r4` only keeps the stack aligned.
                let (clobbered, floats) = (0b1_1111 | 1 << LR.0, self.frame.has_floats);
                self.asm.push_or_pop(false, clobbered);
                floats.then(|| self.asm.push_or_pop_floats(false));
                self.call(
                    Destination::Control(Entry::Service(Service::Poll).offset()),
                    Reg(0),
                    site,
                    if floats { 22 } else { 6 },
                );
                floats.then(|| self.asm.push_or_pop_floats(true));
                self.asm.push_or_pop(true, clobbered);
                self.branch(None, back);
            }
        }
    }
}
