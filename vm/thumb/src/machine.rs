//! Selected instructions over virtual registers, in the form that regalloc2 asks for.

use autolive_vm::bytecode::Site;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, InstRange, MachineEnv, Operand, Output, PReg, PRegSet, RegClass, VReg,
};
use smallvec::SmallVec;

use crate::assembler::{Alu, Bits, Cond, Field, FloatBinary, FloatUnary, Shift, Transfer};

pub(crate) const fn core(number: usize) -> PReg {
    PReg::new(number, RegClass::Int)
}

pub(crate) const fn single(number: usize) -> PReg {
    PReg::new(number, RegClass::Float)
}

fn set(registers: impl IntoIterator<Item = PReg>) -> PRegSet {
    registers.into_iter().fold(PRegSet::empty(), PRegSet::with)
}

/// Those that a callee keeps and that have no other duty.
const SAVED: [usize; 6] = [4, 5, 6, 7, 8, 11];

/// Those that cost nothing to use come first.
pub(crate) fn registers() -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [set((0..4).map(core)), set((0..16).map(single)), PRegSet::empty()],
        non_preferred_regs_by_class: [set(SAVED.map(core)).with(core(14)), PRegSet::empty(), PRegSet::empty()],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

/// Renames the saved registers so that the busiest are those that short encodings can name.
pub(crate) fn favour_low_registers(allocation: &mut Output) {
    let moved = allocation.edits.iter_mut().flat_map(|(_, Edit::Move { from, to })| [from, to]);
    let places: Vec<&mut Allocation> = allocation.allocs.iter_mut().chain(moved).collect();
    let mut busiest = SAVED.map(|number| Allocation::reg(core(number)));
    busiest.sort_by_cached_key(|register| std::cmp::Reverse(places.iter().filter(|place| **place == register).count()));
    for place in places {
        if let Some(rank) = busiest.iter().position(|register| register == place) {
            *place = Allocation::reg(core(SAVED[rank]));
        }
    }
}

/// The second operand of arithmetic. A register is the instruction's next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Second {
    Imm(u32),
    Shifted(Shift, u8),
}

pub(crate) const PLAIN: Second = Second::Shifted(Shift::Lsl, 0);

/// Sets the flags from the instruction's first registers, and holds on the given condition.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Test {
    Word(Alu, Second, Cond),
    /// Two pairs. The condition is an equality, or one of those that ignore the zero flag.
    Long(Cond),
    Float(Cond),
}

/// A register is the instruction's next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Base {
    Register,
    Control,
    Areas,
    /// The arguments on the stack: this function's, and those for its next call.
    Incoming,
    Outgoing,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Memory {
    Offset(Base, u32),
    /// A register, and another that is shifted.
    Indexed(u8),
    /// The same, where the index is first checked against a length as by [`Op::Index`], but keeps its value.
    Element(u8, Second, Site),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    /// The word at this offset in the control block, or the slot table after it.
    Control(u32),
    /// The same, with a code in the scratch register.
    Coded(u32, u16),
    /// The slot in the first register.
    Slot,
}

/// Registers come in the order that an assembler writes them, after those of any test or address.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Op {
    Arguments,
    Constant(u32),
    /// Between registers of any class.
    Copy,
    Address(Base, u32),
    Alu(Alu, Second),
    /// On pairs: the results, and then the low halves, and then the high.
    LongAlu(Alu, Alu),
    Shift(Shift, u8),
    ShiftBy(Shift),
    Bits(Bits),
    Extract(Field),
    Multiply,
    Accumulate {
        subtracts: bool,
    },
    MultiplyLong,
    Divide {
        signed: bool,
    },
    FloatBinary(FloatBinary),
    FloatUnary(FloatUnary),
    /// With its site if it may fault.
    Transfer(Transfer, Memory, Option<Site>),
    Flag(Test),
    Select(Test),
    Check(Test, Site),
    /// The index, the length, and the position, which takes the index's register.
    Index(Second, Site),
    /// With a register to load the attention word into.
    Poll(Site),
    Call(Destination, Site),
    Jump,
    Branch(Test),
    Return,
    Trap(Site),
}

pub(crate) struct Instruction {
    pub op: Op,
    pub operands: SmallVec<[Operand; 4]>,
}

#[derive(Default)]
pub(crate) struct BlockData {
    pub range: std::ops::Range<usize>,
    pub params: Vec<VReg>,
    pub successors: Vec<Block>,
    pub predecessors: Vec<Block>,
    /// Only a jump has any.
    pub args: Vec<VReg>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub instructions: Vec<Instruction>,
    pub blocks: Vec<BlockData>,
    pub registers: usize,
    /// In bytes.
    pub outgoing: u32,
    /// What the firmware must be able to work out for it.
    pub needs: u32,
    pub areas: u32,
}

impl Function for Code {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.blocks[block.index()].range;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].op, Op::Return | Op::Trap(_))
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].op, Op::Jump | Op::Branch(_))
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.instructions[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let Instruction { op: Op::Call(..), operands } = &self.instructions[inst.index()] else {
            return PRegSet::empty();
        };
        let mut clobbered = set([0, 1, 2, 3, 14].map(core).into_iter().chain((0..16).map(single)));
        for operand in operands.iter().filter(|operand| operand.kind() == regalloc2::OperandKind::Def) {
            if let regalloc2::OperandConstraint::FixedReg(result) = operand.constraint() {
                clobbered.remove(result);
            }
        }
        clobbered
    }

    fn num_vregs(&self) -> usize {
        self.registers
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
