//! Copies small callees into their callers.
//!
//! It works from the top down, over callees into which nothing has been inlined, so no fragment waits on another's
//! result and recursion needs no special care.

use autolive_vm::bytecode::{Area, Block, BlockId, Callee, Edge, Exit, Function, Inst, Op, Site, Value};

use crate::fragment::{Draft, Fragment, Key, Origin, Symbol};

/// A callee with a large frame would keep it for the whole life of its caller.
const MAX_FRAME: u32 = 256;
const MAX_DEPTH: u32 = 6;
/// In instructions. A larger callee is worth its time in the compiler only where it is called again and again.
const SMALL: usize = 32;

/// `callee` gives the fragments that may be inlined, each with the size up to which it is worth it, and `allowance` is
/// how much the caller may grow. Sizes count instructions. The result is `None` if nothing was inlined.
pub fn inline<'a, K: Key + 'a>(
    fragment: &Fragment<K>,
    allowance: usize,
    callee: impl Fn(&K) -> Option<(&'a Fragment<K>, usize)>,
) -> Option<Fragment<K>> {
    let mut draft = Draft::of(fragment);
    let mut budget = allowance;
    // Optimising turns calls of known closures into direct ones, which are worth a second round.
    for _ in 0..2 {
        let before = budget;
        let mut depths = vec![0; draft.function.blocks.len()];
        let mut repeats = repeated_blocks(&draft);
        let mut index = 0;
        while let Some(block) = draft.function.blocks.get(index) {
            let worth_inlining = |inst: &Inst| {
                let Op::Call(Callee::Direct(symbol), ..) = inst.op else { return None };
                let Symbol::Code(key) = draft.symbols.get(symbol) else { return None };
                let (found, limit) =
                    callee(key).filter(|(found, _)| found.code.areas.iter().all(|&size| size <= MAX_FRAME))?;
                Some((found, size(found))).filter(|&(_, size)| {
                    size <= limit.min(budget) && (size <= SMALL || repeats[index] || limit == usize::MAX)
                })
            };
            // From the back, so that each split moves only what lies after it.
            let cold = matches!(block.exit, Exit::Trap(_)) || depths[index] == MAX_DEPTH;
            let mut calls = block.insts.iter().enumerate().rev().filter(|_| !cold);
            let Some((at, (found, size))) = calls.find_map(|(at, inst)| Some((at, worth_inlining(inst)?))) else {
                index += 1;
                continue;
            };
            budget -= size;
            splice(&mut draft, index, at, found);
            depths.push(MAX_DEPTH);
            repeats.push(repeats[index]);
            repeats
                .extend(blocks_in_loops(&found.code).into_iter().map(|own| own || repeats[index]).collect::<Vec<_>>());
            depths.resize(draft.function.blocks.len(), depths[index] + 1);
        }
        if budget == before {
            break;
        }
        let had_indirect = has_indirect_call(&draft);
        draft.optimise();
        if !had_indirect {
            break;
        }
    }
    (budget != allowance).then(|| draft.finish())
}

/// Those that may run many times in one call of the function, or in the calls that it makes of itself.
fn repeated_blocks<K: Key>(draft: &Draft<K>) -> Vec<bool> {
    let own = draft.origins.first().map(|origin| &origin.owner);
    let calls_itself = draft.function.insts().any(|inst| {
        matches!(inst.op, Op::Call(Callee::Direct(symbol), ..) if matches!(draft.symbols.get(symbol), Symbol::Code(key) if Some(key) == own))
    });
    if calls_itself { vec![true; draft.function.blocks.len()] } else { blocks_in_loops(&draft.function) }
}

/// It takes all between the ends of a back edge to be in the loop.
fn blocks_in_loops(function: &Function) -> Vec<bool> {
    let (mut found, mut earliest) = (vec![false; function.blocks.len()], usize::MAX);
    for (index, block) in function.blocks.iter().enumerate().rev() {
        earliest = block.exit.edges().iter().map(|edge| edge.to.index()).fold(earliest, usize::min);
        found[index] = earliest <= index;
    }
    found
}

fn has_indirect_call<K>(draft: &Draft<K>) -> bool {
    draft.function.insts().any(|inst| matches!(inst.op, Op::Call(Callee::Indirect(_), ..)))
}

fn size<K>(fragment: &Fragment<K>) -> usize {
    let counted = |inst: &&Inst| !matches!(inst.op, Op::Const(_) | Op::Symbol(_) | Op::Area(_));
    fragment.code.insts().filter(counted).count() + fragment.code.blocks.len()
}

/// Adds a block for what follows the call, and then the callee's blocks.
fn splice<K: Key>(draft: &mut Draft<K>, index: usize, at: usize, callee: &Fragment<K>) {
    let function = &mut draft.function;
    let rest = BlockId(function.blocks.len() as u32);
    let (values, areas, sites) = (function.types.len() as u32, function.areas.len() as u32, draft.origins.len() as u32);
    let block = &mut function.blocks[index];
    let insts = block.insts.split_off(at + 1);
    let Some(Inst { result, op: Op::Call(_, args, call_site) }) = block.insts.pop() else { return };
    let exit = std::mem::replace(&mut block.exit, Exit::Jump(Edge { to: BlockId(rest.0 + 1), args }));
    function.blocks.push(Block { params: result.into_iter().collect(), insts, exit });
    function.types.extend(&callee.code.types);
    function.areas.extend(&callee.code.areas);
    draft.origins.extend(callee.origins.iter().map(|origin| Origin {
        caller: Some(origin.caller.map_or(call_site, |site| Site(site.0 + sites))),
        ..origin.clone()
    }));
    for mut block in callee.code.blocks.iter().cloned() {
        let shift = |value: &mut Value| value.0 += values;
        block.params.iter_mut().for_each(shift);
        block.each_operand_mut(shift);
        for inst in &mut block.insts {
            inst.result.iter_mut().for_each(shift);
            inst.op.site_mut().into_iter().for_each(|site| site.0 += sites);
            if let Some(symbol) = inst.op.symbol_mut() {
                *symbol = draft.symbols.intern(callee.symbols[symbol.index()].clone());
            } else if let Op::Area(Area(area)) = &mut inst.op {
                *area += areas;
            }
        }
        block.exit.edges_mut().iter_mut().for_each(|edge| edge.to.0 += rest.0 + 1);
        match &mut block.exit {
            Exit::Return(value) => block.exit = Exit::Jump(Edge { to: rest, args: value.iter().copied().collect() }),
            Exit::Trap(site) => site.0 += sites,
            Exit::Jump(_) | Exit::Branch(..) => {}
        }
        function.blocks.push(block);
    }
}
