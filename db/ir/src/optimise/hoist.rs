//! Moves what does not change out of loops.

use autolive_vm::bytecode::flow::Flow;
use autolive_vm::bytecode::{Access, Block, BlockId, Callee, Edge, Exit, Function, Op, Region};
use rustc_hash::FxHashSet;

use super::simplify::writes_memory;
use super::tidy::{incoming, order_blocks};

/// Tells whether there was a loop.
pub(super) fn hoist(function: &mut Function) -> bool {
    if !add_preheaders(function) {
        return false;
    }
    let flow = Flow::new(function);
    let mut home = vec![BlockId(0); function.types.len()];
    for (block, id) in function.blocks.iter().zip((0..).map(BlockId)) {
        let results = block.insts.iter().filter_map(|inst| inst.result);
        results.chain(block.params.iter().copied()).for_each(|value| home[value.index()] = id);
    }
    // Inner loops come later, and go first, so that what leaves them can move on outward.
    for header in (1..function.blocks.len() as u32).rev().map(BlockId) {
        let body = flow.loop_body(header);
        if body.is_empty() {
            continue;
        }
        let preheader = flow.dominator[header.index()];
        let writes = Writes::of(function, &body);
        let mut valid = FxHashSet::default();
        let mut moved = Vec::new();
        for &id in &body {
            // A load moves only if its address is known to be good: one under a test could be wild without it.
            let mut certain = id == header;
            let insts = &mut function.blocks[id.index()].insts;
            moved.extend(insts.extract_if(.., |inst| {
                let mut invariant = true;
                inst.op.each_operand(|value| invariant &= home[value.index()] < header);
                let moves = match &inst.op {
                    Op::Binary(op, ..) if op.is_comparison() => false,
                    Op::Load(access) if invariant => {
                        valid.extend(certain.then_some(access.address));
                        valid.contains(&access.address) && writes.spare(access)
                    }
                    op => invariant && op.is_pure(),
                };
                certain &= !matches!(inst.op, Op::Check(..) | Op::Call(..));
                inst.result.filter(|_| moves).inspect(|result| home[result.index()] = preheader);
                moves
            }));
        }
        function.blocks[preheader.index()].insts.append(&mut moved);
    }
    true
}

/// Gives each loop one block that leads only into it.
fn add_preheaders(function: &mut Function) -> bool {
    let count = function.blocks.len();
    for (header, edges) in incoming(function).into_iter().enumerate() {
        if edges.iter().all(|&(from, _)| from < header) {
            continue;
        }
        let params = function.blocks[header].params.clone();
        let params: Vec<_> = params.into_iter().map(|param| function.new_value(function.type_of(param))).collect();
        let exit = Exit::Jump(Edge { to: BlockId(header as u32), args: params.clone() });
        let preheader = BlockId(function.blocks.len() as u32);
        function.blocks.push(Block { params, insts: Vec::new(), exit });
        for (from, which) in edges.into_iter().filter(|&(from, _)| from < header) {
            function.blocks[from].exit.edges_mut()[which].to = preheader;
        }
    }
    let found = function.blocks.len() > count;
    if found {
        order_blocks(function);
    }
    found
}

#[derive(Default)]
struct Writes {
    anything: bool,
    data: bool,
    header_offsets: FxHashSet<u32>,
}

impl Writes {
    fn of(function: &Function, body: &[BlockId]) -> Writes {
        let mut writes = Writes::default();
        for inst in body.iter().flat_map(|id| &function.blocks[id.index()].insts) {
            match &inst.op {
                Op::Store(Access { region: Region::Data, .. }, _) => writes.data = true,
                Op::Store(Access { region: Region::Header, offset, .. }, _) => {
                    _ = writes.header_offsets.insert(*offset)
                }
                Op::Call(Callee::Service(service), ..) if !writes_memory(*service) => {}
                Op::Load(Access { region: Region::Volatile, .. }) => writes.anything = true,
                Op::Store(..) | Op::Call(..) | Op::Poll(_) => writes.anything = true,
                _ => {}
            }
        }
        writes
    }

    fn spare(&self, access: &Access) -> bool {
        !self.anything
            && match access.region {
                Region::Data => !self.data,
                Region::Header => !self.header_offsets.contains(&access.offset),
                Region::Volatile | Region::Device(_) => false,
            }
    }
}
