//! Control-flow facts about a function whose blocks are in reverse postorder.

use alloc::vec;
use alloc::vec::Vec;

use super::{BlockId, Function};

/// The reachable blocks, in reverse postorder. The first edge of a branch comes first where it can.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(seen.len());
    let mut stack = vec![(BlockId(0), function.blocks[0].exit.edges())];
    seen[0] = true;
    while let Some((block, edges)) = stack.pop() {
        match edges.split_last() {
            None => order.push(block),
            Some((edge, rest)) => {
                stack.push((block, rest));
                if !core::mem::replace(&mut seen[edge.to.index()], true) {
                    stack.push((edge.to, function.blocks[edge.to.index()].exit.edges()));
                }
            }
        }
    }
    order.reverse();
    order
}

pub struct Flow {
    /// One entry per edge, in block order.
    pub predecessors: Vec<Vec<BlockId>>,
    /// The entry block is its own.
    pub dominator: Vec<BlockId>,
    /// Each block's descendants in the dominator tree, as a range of preorder numbers.
    subtree: Vec<(u32, u32)>,
}

impl Flow {
    /// Every block but the first must have a predecessor before it.
    pub fn new(function: &Function) -> Flow {
        let count = function.blocks.len();
        let mut predecessors = vec![Vec::new(); count];
        for (index, block) in function.blocks.iter().enumerate() {
            block.exit.edges().iter().for_each(|edge| predecessors[edge.to.index()].push(BlockId(index as u32)));
        }
        // In a reducible graph back edges change no dominator, so one pass over the forward edges is enough.
        let mut dominator = vec![BlockId(0); count];
        for block in 1..count {
            let forward = predecessors[block].iter().rev().copied().filter(|from| from.index() < block);
            let common = forward.reduce(|mut a, mut b| {
                while a != b {
                    if a > b { a = dominator[a.index()] } else { b = dominator[b.index()] }
                }
                a
            });
            dominator[block] = common.unwrap_or(BlockId(0));
        }
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[dominator[block].index()] += sizes[block];
        }
        let mut subtree = vec![(0, sizes[0]); count];
        let mut next_free = vec![1; count];
        for block in 1..count {
            let start = next_free[dominator[block].index()];
            next_free[dominator[block].index()] += sizes[block];
            (subtree[block], next_free[block]) = ((start, start + sizes[block]), start + 1);
        }
        Flow { predecessors, dominator, subtree }
    }

    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let (start, end) = self.subtree[a.index()];
        (start..end).contains(&self.subtree[b.index()].0)
    }

    /// The blocks of the loop that `header` heads, in order; none if it heads no loop.
    pub fn loop_body(&self, header: BlockId) -> Vec<BlockId> {
        let mut body = alloc::collections::BTreeSet::new();
        let mut work: Vec<_> = self.predecessors[header.index()].iter().filter(|&&from| from >= header).collect();
        while let Some(&block) = work.pop() {
            if body.insert(block) && block != header {
                work.extend(&self.predecessors[block.index()]);
            }
        }
        body.into_iter().collect()
    }
}
