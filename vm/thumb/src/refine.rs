//! Prepares selected code for regalloc2, which neither moves constants nor splits values where a person would.

use std::collections::BTreeSet;

use regalloc2::{Operand, OperandConstraint, OperandKind, PReg, RegClass, VReg};

use crate::machine::{BlockData, Instruction, Op};

/// How many registers of each class [`registers`](crate::machine::registers) offers.
const REGISTERS: [usize; 2] = [11, 16];
/// For how many instructions after its last use a constant is worth a register. A guess.
const NEARBY: usize = 3;

pub(crate) type Blocks = [(BlockData, Vec<Instruction>)];

/// `registers` counts the virtual ones.
pub(crate) fn refine(blocks: &mut Blocks, registers: &mut usize) {
    let demand = Demand::of(blocks, *registers);
    let mut constants = Constants::of(blocks, *registers);
    constants.hoist(blocks, demand.peaks);
    constants.share(blocks);
    constants.rename(blocks);
    loosen(blocks, registers, &demand.outlives_call);
}

fn of_kind(instruction: &Instruction, kind: OperandKind) -> impl Iterator<Item = VReg> {
    instruction.operands.iter().filter(move |operand| operand.kind() == kind).map(|operand| operand.vreg())
}

fn fixed_register(operand: Operand) -> Option<PReg> {
    if let OperandConstraint::FixedReg(register) = operand.constraint() { Some(register) } else { None }
}

fn with_register(operand: Operand, register: VReg) -> Operand {
    Operand::new(register, operand.constraint(), operand.kind(), operand.pos())
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Call(..))
}

/// What the code asks of the registers.
struct Demand {
    /// For each block and class, the most values that are live at once.
    peaks: Vec<[usize; 2]>,
    outlives_call: Vec<bool>,
}

impl Demand {
    fn of(blocks: &Blocks, registers: usize) -> Demand {
        let mut demand = Demand { peaks: vec![[0; 2]; blocks.len()], outlives_call: vec![false; registers] };
        for (((data, code), mut live), peak) in blocks.iter().zip(live_out(blocks, registers)).zip(&mut demand.peaks) {
            live.extend(&data.args);
            let mut counts = [0; 2];
            live.iter().for_each(|value| counts[value.class() as usize] += 1);
            for instruction in code.iter().rev() {
                for value in of_kind(instruction, OperandKind::Def) {
                    counts[value.class() as usize] -= usize::from(live.remove(&value));
                }
                if is_call(instruction) {
                    live.iter().for_each(|value| demand.outlives_call[value.vreg()] = true);
                }
                for value in of_kind(instruction, OperandKind::Use) {
                    counts[value.class() as usize] += usize::from(live.insert(value));
                }
                *peak = [0, 1].map(|class| peak[class].max(counts[class]));
            }
        }
        // An argument of a jump will share the register of its parameter.
        for (data, _) in blocks.iter().rev().filter(|(data, _)| !data.args.is_empty()) {
            for (arg, param) in data.args.iter().zip(&blocks[data.successors[0].index()].0.params) {
                demand.outlives_call[arg.vreg()] |= demand.outlives_call[param.vreg()];
            }
        }
        demand
    }
}

/// The values that each block's successors need, their parameters aside.
fn live_out(blocks: &Blocks, registers: usize) -> Vec<BTreeSet<VReg>> {
    let mut homes = vec![0; registers];
    let mut live = vec![BTreeSet::new(); blocks.len()];
    let mut work = Vec::new();
    for (index, (data, code)) in blocks.iter().enumerate() {
        let all = |kind| code.iter().flat_map(move |instruction| of_kind(instruction, kind));
        all(OperandKind::Def).chain(data.params.iter().copied()).for_each(|value| homes[value.vreg()] = index);
        for value in all(OperandKind::Use).chain(data.args.iter().copied()) {
            work.push(index);
            while let Some(block) = work.pop() {
                if block != homes[value.vreg()] {
                    let before = blocks[block].0.predecessors.iter().map(|block| block.index());
                    work.extend(before.filter(|&block| live[block].insert(value)));
                }
            }
        }
    }
    live
}

/// The blocks of the loop that `header` heads, if it heads one, and the one block that leads into it.
fn loop_at(blocks: &Blocks, header: usize) -> Option<(BTreeSet<usize>, usize)> {
    let before = |block: usize| blocks[block].0.predecessors.iter().map(|block| block.index());
    let (mut work, entries): (Vec<_>, Vec<_>) = before(header).partition(|&from| from >= header);
    let (&[entry], false) = (&entries[..], work.is_empty()) else { return None };
    let mut body = BTreeSet::from([header]);
    while let Some(block) = work.pop() {
        if body.insert(block) {
            work.extend(before(block));
        }
    }
    Some((body, entry))
}

/// What an instruction with no inputs makes.
type Constant = (Op, RegClass);

/// Selection makes a constant afresh for each use. This lets one serve many, where a register can be spared.
struct Constants {
    /// Those that go to a call or along an edge, where a shared one would only have to be copied.
    is_passed: Vec<bool>,
    replacements: Vec<Option<VReg>>,
}

impl Constants {
    fn of(blocks: &Blocks, registers: usize) -> Constants {
        let mut is_passed = vec![false; registers];
        for (data, code) in blocks {
            let operands = code.iter().flat_map(|instruction| &instruction.operands);
            let fixed = operands.filter(|&&operand| fixed_register(operand).is_some()).map(|operand| operand.vreg());
            fixed.chain(data.args.iter().copied()).for_each(|value| is_passed[value.vreg()] = true);
        }
        Constants { is_passed, replacements: vec![None; registers] }
    }

    fn made_by(&self, instruction: &Instruction) -> Option<(Constant, VReg)> {
        let (Op::Constant(_) | Op::Address(..), [result]) = (instruction.op, &instruction.operands[..]) else {
            return None;
        };
        (!self.is_passed[result.vreg().vreg()]).then(|| ((instruction.op, result.class()), result.vreg()))
    }

    /// Out of loops that call nothing. Inner loops come later, and have the first claim on spare registers.
    fn hoist(&mut self, blocks: &mut Blocks, mut peaks: Vec<[usize; 2]>) {
        for header in (0..blocks.len()).rev() {
            let Some((body, entry)) = loop_at(blocks, header) else { continue };
            if body.iter().any(|&block| blocks[block].1.iter().any(is_call)) {
                continue;
            }
            let peak = [0, 1].map(|class| body.iter().map(|&block| peaks[block][class]).max().unwrap_or(0));
            let (mut hoisted, mut taken, mut moved) = (Vec::<(Constant, VReg)>::new(), [0; 2], Vec::new());
            for &block in &body {
                for instruction in std::mem::take(&mut blocks[block].1) {
                    let Some((constant, value)) = self.made_by(&instruction) else {
                        blocks[block].1.push(instruction);
                        continue;
                    };
                    let class = value.class() as usize;
                    if let Some(&(_, first)) = hoisted.iter().find(|(other, _)| *other == constant) {
                        self.replacements[value.vreg()] = Some(first);
                    } else if peak[class] + taken[class] < REGISTERS[class] {
                        taken[class] += 1;
                        hoisted.push((constant, value));
                        moved.push(instruction);
                    } else {
                        blocks[block].1.push(instruction);
                    }
                }
            }
            body.iter().for_each(|&block| peaks[block] = [0, 1].map(|class| peaks[block][class] + taken[class]));
            let jump = blocks[entry].1.len() - 1;
            blocks[entry].1.splice(jump..jump, moved);
        }
    }

    /// Between neighbours, as in the stores that clear a value.
    fn share(&mut self, blocks: &mut Blocks) {
        for (_, code) in blocks {
            let mut recent: Vec<(Constant, VReg, usize)> = Vec::new();
            let mut position = 0;
            code.retain(|instruction| {
                position += 1;
                recent.retain(|&(.., wanted)| position - wanted <= NEARBY && !is_call(instruction));
                let Some((constant, value)) = self.made_by(instruction) else { return true };
                match recent.iter_mut().find(|(other, ..)| *other == constant) {
                    Some((_, first, wanted)) => (self.replacements[value.vreg()], *wanted) = (Some(*first), position),
                    None => recent.push((constant, value, position)),
                }
                self.replacements[value.vreg()].is_none()
            });
        }
    }

    fn rename(&self, blocks: &mut Blocks) {
        for operand in blocks.iter_mut().flat_map(|(_, code)| code).flat_map(|instruction| &mut instruction.operands) {
            while let Some(replacement) = self.replacements[operand.vreg().vreg()] {
                *operand = with_register(*operand, replacement);
            }
        }
    }
}

/// Copies each value that outlives a call to and from the registers that the calling convention fixes. It can then
/// keep one saved register for life, where regalloc2 would split it and leave moves on the edges of loops.
fn loosen(blocks: &mut Blocks, registers: &mut usize, outlives_call: &[bool]) {
    let copy = |to, from| Instruction { op: Op::Copy, operands: [to, from].into_iter().collect() };
    // For the end of each block: the values that are also still where they arrived, and their names there.
    let mut arrivals: Vec<Vec<(VReg, PReg, VReg)>> = Vec::with_capacity(blocks.len());
    for (data, code) in blocks {
        let mut arrived = match data.predecessors[..] {
            [only] => arrivals[only.index()].clone(),
            _ => Vec::new(),
        };
        for mut instruction in std::mem::take(code) {
            let (mut after, mut arriving) = (Vec::new(), Vec::new());
            for operand in &mut instruction.operands {
                let value = operand.vreg();
                let Some(register) = fixed_register(*operand).filter(|_| outlives_call[value.vreg()]) else { continue };
                if let Some(&(.., name)) = arrived.iter().find(|&&(own, place, _)| (own, place) == (value, register)) {
                    *operand = with_register(*operand, name);
                    continue;
                }
                let name = VReg::new(*registers, value.class());
                *registers += 1;
                *operand = with_register(*operand, name);
                if operand.kind() == OperandKind::Use {
                    code.push(copy(Operand::reg_def(name), Operand::any_use(value)));
                } else {
                    after.push(copy(Operand::any_def(value), Operand::reg_use(name)));
                    arriving.push((value, register, name));
                }
            }
            if matches!(instruction.op, Op::Call(..) | Op::Arguments) {
                arrived = arriving;
            }
            code.push(instruction);
            code.append(&mut after);
        }
        arrivals.push(arrived);
    }
}
