//! Gives each value a place in the frame, sharing places between values that are never live together.
//!
//! Values are coloured in dominance order, which SSA makes optimal. An argument of a jump prefers the place of its
//! parameter, so most jumps move nothing.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;

use super::code::FRAME_HEADER_WORDS;
use crate::bytecode::flow::Flow;
use crate::bytecode::{BlockId, Function, Value};

/// What the assembler makes of a block: for each instruction, the values that it reads from registers and the one
/// that it writes. The exit comes last.
pub(super) type Steps = Vec<(Vec<Value>, Option<Value>)>;

/// The register of each value, and the number of words that they all take.
pub(super) fn allocate(function: &Function, flow: &Flow, blocks: &[Steps]) -> (Vec<u32>, u32) {
    let live_in = live_in(function, blocks, flow);
    let mut partner = vec![None; function.types.len()];
    for edge in function.blocks.iter().flat_map(|block| block.exit.edges()) {
        for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.to.index()].params) {
            partner[arg.index()] = Some(param);
            partner[param.index()].get_or_insert(arg);
        }
    }
    let mut frame = Frame { function, partner, register: vec![UNASSIGNED; function.types.len()], taken: Vec::new() };
    for (index, (block, steps)) in function.blocks.iter().zip(blocks).enumerate() {
        let mut live: BTreeSet<Value> =
            block.exit.edges().iter().flat_map(|e| &live_in[e.to.index()]).copied().collect();
        let mut dying = vec![Vec::new(); steps.len()];
        let mut unused = vec![false; steps.len()];
        for (position, (reads, written)) in steps.iter().enumerate().rev() {
            unused[position] = written.is_some_and(|value| !live.remove(&value));
            dying[position] = reads.iter().copied().filter(|&value| live.insert(value)).collect();
        }

        frame.taken.fill(false);
        live_in[index].iter().for_each(|&value| frame.occupy(value, true));
        if index == 0 {
            let mut next = FRAME_HEADER_WORDS.into();
            for &param in &block.params {
                frame.register[param.index()] = next;
                next += function.type_of(param).words();
                frame.occupy(param, true);
            }
        } else {
            block.params.iter().for_each(|&param| frame.assign(param));
        }
        block.params.iter().filter(|param| !live.contains(param)).for_each(|&param| frame.occupy(param, false));
        for (position, (_, written)) in steps.iter().enumerate() {
            dying[position].iter().for_each(|&value| frame.occupy(value, false));
            if let Some(value) = *written {
                frame.assign(value);
                frame.occupy(value, !unused[position]);
            }
        }
    }
    let words = (frame.taken.len() as u32).max(FRAME_HEADER_WORDS.into());
    (frame.register, words)
}

const UNASSIGNED: u32 = u32::MAX;

struct Frame<'a> {
    function: &'a Function,
    partner: Vec<Option<Value>>,
    register: Vec<u32>,
    taken: Vec<bool>,
}

impl Frame<'_> {
    fn occupy(&mut self, value: Value, taken: bool) {
        let start = self.register[value.index()] as usize;
        let end = start + self.function.type_of(value).words() as usize;
        if self.taken.len() < end {
            self.taken.resize(end, false);
        }
        self.taken[start..end].fill(taken);
    }

    fn assign(&mut self, value: Value) {
        let words = self.function.type_of(value).words();
        let is_free = |start: &u32| (*start..start + words).all(|word| self.taken.get(word as usize) != Some(&true));
        let partners = core::iter::successors(self.partner[value.index()], |other| self.partner[other.index()]);
        let wished = partners.take(3).map(|other| self.register[other.index()]).filter(|&start| start != UNASSIGNED);
        let start = wished.chain(FRAME_HEADER_WORDS.into()..).find(is_free);
        self.register[value.index()] = start.unwrap_or(UNASSIGNED);
        self.occupy(value, true);
    }
}

/// The values live on entry to each block, its parameters aside.
fn live_in(function: &Function, blocks: &[Steps], flow: &Flow) -> Vec<BTreeSet<Value>> {
    let mut home = vec![BlockId(0); function.types.len()];
    let mut live_in = vec![BTreeSet::new(); blocks.len()];
    let mut work = Vec::new();
    for (index, (block, steps)) in function.blocks.iter().zip(blocks).enumerate() {
        let id = BlockId(index as u32);
        let defined = block.params.iter().copied().chain(steps.iter().filter_map(|(_, written)| *written));
        defined.for_each(|value| home[value.index()] = id);
        for &value in steps.iter().flat_map(|(reads, _)| reads) {
            work.push(id);
            while let Some(block) = work.pop() {
                if block != home[value.index()] && live_in[block.index()].insert(value) {
                    work.extend(&flow.predecessors[block.index()]);
                }
            }
        }
    }
    live_in
}
