//! Cleans the control flow, and drops what has no effect.

use autolive_vm::bytecode::flow::reverse_postorder;
use autolive_vm::bytecode::{Block, BlockId, Edge, Exit, Function, Op, Value};

use super::Aliases;

pub(super) fn tidy(function: &mut Function) {
    order_blocks(function);
    for _ in 0..4 {
        remove_trivial_params(function);
        remove_dead(function);
        let threaded = function.blocks.len() > 1 && thread_jumps(function);
        if threaded {
            order_blocks(function);
        }
        merge_blocks(function);
        if !threaded {
            break;
        }
    }
}

/// Drops the blocks that cannot be reached.
pub(super) fn order_blocks(function: &mut Function) {
    let order = reverse_postorder(function);
    let mut position = vec![BlockId(0); function.blocks.len()];
    order.iter().zip(0..).for_each(|(old, new)| position[old.index()] = BlockId(new));
    function.blocks = order.iter().map(|old| std::mem::take(&mut function.blocks[old.index()])).collect();
    for block in &mut function.blocks {
        block.exit.edges_mut().iter_mut().for_each(|edge| edge.to = position[edge.to.index()]);
    }
}

/// For each block, the edges that lead to it: the block that they leave, and which of its edges they are.
pub(super) fn incoming(function: &Function) -> Vec<Vec<(usize, usize)>> {
    let mut incoming = vec![Vec::new(); function.blocks.len()];
    for (from, block) in function.blocks.iter().enumerate() {
        block.exit.edges().iter().enumerate().for_each(|(which, edge)| incoming[edge.to.index()].push((from, which)));
    }
    incoming
}

/// Makes an alias of each parameter that only ever gets one value. It is then dead.
fn remove_trivial_params(function: &mut Function) {
    if function.blocks[1..].iter().all(|block| block.params.is_empty()) {
        return;
    }
    let incoming = incoming(function);
    let mut aliases = Aliases::default();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (block, edges) in function.blocks.iter().zip(&incoming).skip(1) {
            for (position, &param) in block.params.iter().enumerate() {
                if aliases.get(param) != param {
                    continue;
                }
                let args = edges.iter().map(|&(from, which)| function.blocks[from].exit.edges()[which].args[position]);
                let mut others = args.map(|arg| aliases.get(arg)).filter(|&arg| arg != param);
                if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                    aliases.set(param, only);
                    changed = true;
                }
            }
        }
    }
    aliases.apply(function);
}

fn remove_dead(function: &mut Function) {
    let definitions = function.definitions();
    let incoming = incoming(function);
    let mut homes = vec![None; function.types.len()];
    let mut work = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        block.params.iter().enumerate().for_each(|(position, param)| homes[param.index()] = Some((index, position)));
        block.insts.iter().filter(|inst| inst.op.has_effect()).for_each(|inst| inst.op.each_operand(|v| work.push(v)));
        if let Exit::Branch(value, _) | Exit::Return(Some(value)) = block.exit {
            work.push(value);
        }
    }
    work.extend(function.params());
    let mut live = vec![false; function.types.len()];
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        if let Some(op) = definitions[value.index()] {
            op.each_operand(|operand| work.push(operand));
        } else if let Some((block, position)) = homes[value.index()] {
            let edges = incoming[block].iter().map(|&(from, which)| &function.blocks[from].exit.edges()[which]);
            work.extend(edges.map(|edge| edge.args[position]));
        }
    }
    for (index, edges) in incoming.iter().enumerate() {
        let block = &mut function.blocks[index];
        block.insts.retain(|inst| inst.op.has_effect() || inst.result.is_some_and(|result| live[result.index()]));
        if block.params.iter().any(|param| !live[param.index()]) {
            let params = block.params.clone();
            block.params.retain(|param| live[param.index()]);
            for &(from, which) in edges {
                let mut params = params.iter();
                let args = &mut function.blocks[from].exit.edges_mut()[which].args;
                args.retain(|_| params.next().is_some_and(|param| live[param.index()]));
            }
        }
    }
}

/// Sends an edge past a block that does nothing, or that only tests what the edge already decides.
fn thread_jumps(function: &mut Function) -> bool {
    let uses = function.use_counts();
    let constants: Vec<_> = function
        .definitions()
        .iter()
        .map(|op| if let Some(Op::Const(bits)) = op { Some(*bits) } else { None })
        .collect();
    let mut is_header = vec![false; function.blocks.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        block.exit.edges().iter().for_each(|edge| is_header[edge.to.index()] |= edge.to.index() <= index);
    }
    // A parameter that a later block reads must stay on the path to it. Skipping a header could make its loop
    // irreducible.
    let skippable = |(block, is_header): (&Block, &bool)| {
        let mut local_uses = 0;
        block.exit.each_operand(|value| local_uses += u32::from(block.params.contains(&value)));
        !is_header && block.insts.is_empty() && local_uses == block.params.iter().map(|p| uses[p.index()]).sum()
    };
    let skippable: Vec<bool> = function.blocks.iter().zip(&is_header).map(skippable).collect();
    let mut changed = false;
    for index in (0..function.blocks.len()).rev() {
        let mut exit = std::mem::take(&mut function.blocks[index].exit);
        for edge in exit.edges_mut() {
            while edge.to.index() > index && skippable[edge.to.index()] {
                let block = &function.blocks[edge.to.index()];
                let passed = |value: &Value| passed(block, edge, *value);
                let onward = match &block.exit {
                    Exit::Jump(onward) => onward,
                    Exit::Branch(test, edges) => match constants[passed(test).index()] {
                        Some(bits) => &edges[usize::from(bits == 0)],
                        None => break,
                    },
                    Exit::Return(_) | Exit::Trap(_) => break,
                };
                *edge = Edge { to: onward.to, args: onward.args.iter().map(passed).collect() };
                changed = true;
            }
        }
        // A jump to a bare branch takes that over, so that it lies beside the comparison that it tests.
        if let Exit::Jump(edge) = &exit
            && let block @ Block { exit: Exit::Branch(test, _), .. } = &function.blocks[edge.to.index()]
            && edge.to.index() > index
            && skippable[edge.to.index()]
            && block.params.contains(test)
        {
            let mut branch = block.exit.clone();
            branch.each_operand_mut(|value| *value = passed(block, edge, *value));
            (exit, changed) = (branch, true);
        }
        if let Exit::Branch(test, edges) = &exit {
            let decided = constants[test.index()].map(|bits| usize::from(bits == 0));
            if let Some(taken) = decided.or((edges[0] == edges[1]).then_some(0)) {
                exit = Exit::Jump(edges[taken].clone());
                changed = true;
            }
        }
        function.blocks[index].exit = exit;
    }
    changed
}

/// What a value in the block stands for when it is entered along the edge.
fn passed(block: &Block, edge: &Edge, value: Value) -> Value {
    block.params.iter().position(|&param| param == value).map_or(value, |at| edge.args[at])
}

fn merge_blocks(function: &mut Function) {
    let incoming = incoming(function);
    let mut aliases = Aliases::default();
    let mut merged = false;
    for index in 0..function.blocks.len() {
        while let Exit::Jump(edge) = &function.blocks[index].exit
            && incoming[edge.to.index()].len() == 1
        {
            let edge = edge.clone();
            let mut next = std::mem::take(&mut function.blocks[edge.to.index()]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| aliases.set(param, arg));
            function.blocks[index].insts.append(&mut next.insts);
            function.blocks[index].exit = next.exit;
            merged = true;
        }
    }
    if merged {
        order_blocks(function);
        aliases.apply(function);
    }
}
