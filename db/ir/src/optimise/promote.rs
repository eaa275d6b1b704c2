//! Turns the cells of areas whose address goes nowhere into SSA values.

use autolive_vm::bytecode::{Access, Function, Inst, Op, Region, Value, Width};
use autolive_vm::ops::{Binary, Type};
use rustc_hash::FxHashMap;

use super::Aliases;
use super::tidy::incoming;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell {
    area: u32,
    offset: u32,
    bytes: u32,
    /// Accesses that differ in this see the same bytes as different values.
    form: (u8, u8),
}

/// A narrow store is taken to be of a value that fits, so that loading it again changes nothing.
pub(super) fn promote(function: &mut Function) -> bool {
    let (cell_of, types) = find_cells(function);
    if types.is_empty() {
        return false;
    }
    let incoming = incoming(function);
    let live_in = live_cells(function, &incoming, &cell_of, types.len());

    let zeros = Type::ALL.map(|ty| function.new_value(ty));
    let mut current: Vec<Value> = types.iter().map(|&ty| zeros[ty as usize]).collect();
    let mut entering = vec![Vec::new(); function.blocks.len()];
    let mut aliases = Aliases::default();
    for index in 0..function.blocks.len() {
        if incoming[index].len() > 1 {
            entering[index] = live_in[index].iter().map(|&cell| function.new_value(types[cell])).collect();
            function.blocks[index].params.extend(&entering[index]);
        }
        live_in[index].iter().zip(&entering[index]).for_each(|(&cell, &value)| current[cell] = value);
        let block = &mut function.blocks[index];
        let mut cells = cell_of[index].iter();
        block.insts.retain(|inst| {
            let Some(&Some(cell)) = cells.next() else { return true };
            match (&inst.op, inst.result) {
                (Op::Store(_, value), _) => current[cell] = *value,
                (_, result) => result.into_iter().for_each(|result| aliases.set(result, current[cell])),
            }
            false
        });
        for edge in block.exit.edges_mut() {
            let values = live_in[edge.to.index()].iter().map(|&cell| current[cell]);
            match incoming[edge.to.index()].len() {
                1 => entering[edge.to.index()] = values.collect(),
                _ => edge.args.extend(values),
            }
        }
    }
    function.blocks[0].insts.splice(0..0, zeros.map(|zero| Inst { result: Some(zero), op: Op::Const(0) }));
    aliases.apply(function);
    true
}

/// For each instruction of each block, the cell that it loads or stores.
type CellsByInst = Vec<Vec<Option<usize>>>;

/// Also gives the type of each cell.
fn find_cells(function: &Function) -> (CellsByInst, Vec<Type>) {
    let definitions = function.definitions();
    let mut points_at: Vec<Option<(u32, u32)>> = vec![None; function.types.len()];
    let mut escapes = vec![false; function.areas.len()];
    let mut accesses: Vec<Vec<Option<(Cell, Type)>>> = Vec::new();
    for block in &function.blocks {
        let mut found = Vec::with_capacity(block.insts.len());
        for inst in &block.insts {
            let cell = |access: &Access, value: Value| {
                let ty = function.type_of(value);
                let (area, offset) = points_at[access.address.index()]?;
                let (offset, bytes) = (offset.wrapping_add(access.offset), access.width.bytes(ty));
                let form = (ty as u8, if bytes < 4 { access.width } else { Width::Full } as u8);
                (!matches!(access.region, Region::Device(_))).then_some((Cell { area, offset, bytes, form }, ty))
            };
            let mut escape =
                |value: Value| points_at[value.index()].inspect(|(area, _)| escapes[*area as usize] = true);
            let (mut accessed, mut derived) = (None, None);
            match (&inst.op, inst.result) {
                (Op::Area(area), _) => derived = Some((area.0, 0)),
                (Op::Binary(Binary::Add, base, step), _) if let Some(Op::Const(step)) = definitions[step.index()] => {
                    derived =
                        points_at[base.index()].map(|(area, offset)| (area, u32::wrapping_add(offset, *step as u32)));
                }
                (Op::Load(access), Some(result)) => accessed = cell(access, result),
                (Op::Store(access, value), _) => {
                    accessed = cell(access, *value);
                    escape(*value);
                }
                (op, _) => op.each_operand(|value| _ = escape(value)),
            }
            found.push(accessed);
            inst.result.inspect(|result| points_at[result.index()] = derived);
        }
        block
            .exit
            .each_operand(|value| _ = points_at[value.index()].inspect(|(area, _)| escapes[*area as usize] = true));
        accesses.push(found);
    }

    let mut cells: Vec<_> =
        accesses.iter().flatten().flatten().filter(|(cell, _)| !escapes[cell.area as usize]).collect();
    cells.sort_unstable_by_key(|(cell, _)| *cell);
    cells.dedup();
    let (mut numbers, mut types) = (FxHashMap::default(), Vec::new());
    let mut reached = (0, 0);
    for (at, (cell, ty)) in cells.iter().enumerate() {
        let end = (cell.area, cell.offset.saturating_add(cell.bytes));
        let clear_after = cells.get(at + 1).is_none_or(|(next, _)| (next.area, next.offset) >= end);
        if (cell.area, cell.offset) >= reached && clear_after {
            numbers.insert(*cell, types.len());
            types.push(*ty);
        }
        reached = reached.max(end);
    }
    let number = |access: &Option<(Cell, Type)>| numbers.get(&access.as_ref()?.0).copied();
    (accesses.iter().map(|block| block.iter().map(number).collect()).collect(), types)
}

/// For each block, the cells whose value on entry may be read.
fn live_cells(
    function: &Function,
    incoming: &[Vec<(usize, usize)>],
    cell_of: &CellsByInst,
    count: usize,
) -> Vec<Vec<usize>> {
    let (mut readers, mut writers) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for (index, block) in function.blocks.iter().enumerate() {
        for (inst, cell) in block.insts.iter().zip(&cell_of[index]) {
            match *cell {
                Some(cell) if writers[cell].last() == Some(&index) => {}
                Some(cell) if matches!(inst.op, Op::Store(..)) => writers[cell].push(index),
                Some(cell) => readers[cell].push(index),
                None => {}
            }
        }
    }
    let mut live_in = vec![Vec::new(); function.blocks.len()];
    let mut written = vec![usize::MAX; function.blocks.len()];
    for (cell, mut work) in readers.into_iter().enumerate() {
        writers[cell].iter().for_each(|&block| written[block] = cell);
        while let Some(block) = work.pop() {
            if live_in[block].last() != Some(&cell) {
                live_in[block].push(cell);
                work.extend(incoming[block].iter().map(|&(from, _)| from).filter(|&from| written[from] != cell));
            }
        }
    }
    live_in
}
