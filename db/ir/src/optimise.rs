//! The optimiser that all engines share. Every pass takes and leaves the blocks in reverse postorder.

mod bounds;
mod fold;
mod hoist;
mod promote;
mod range;
mod simplify;
mod tidy;

use autolive_vm::bytecode::{Area, Function, Op, Value};

use crate::fragment::{Key, Symbols};

pub(crate) fn optimise<K: Key>(function: &mut Function, symbols: &mut Symbols<K>) {
    tidy::tidy(function);
    // Each round can free more areas of their addresses, and a branch that it decides can leave more to fold. Real
    // code settles in two.
    let mut is_settled = false;
    for _ in 0..4 {
        if !promote::promote(function) && is_settled {
            break;
        }
        tidy::tidy(function);
        let blocks = function.blocks.len();
        simplify::simplify(function, symbols);
        tidy::tidy(function);
        is_settled = function.blocks.len() == blocks;
    }
    // A check that is gone frees an address to leave its loop, and a length that has left can show another needless.
    bounds::remove_checks(function);
    if hoist::hoist(function) {
        simplify::simplify(function, symbols);
        tidy::tidy(function);
        bounds::remove_checks(function);
    }
}

/// Puts the blocks in order, and numbers values and areas by first appearance.
pub(crate) fn canonicalise(function: &mut Function) {
    tidy::order_blocks(function);
    let (old_types, old_areas) = (std::mem::take(&mut function.types), std::mem::take(&mut function.areas));
    let (mut values, mut areas) = (vec![None; old_types.len()], vec![None; old_areas.len()]);
    let Function { blocks, types, areas: sizes, .. } = function;
    let mut renumber = |value: &mut Value| {
        *value = *values[value.index()].get_or_insert_with(|| {
            types.push(old_types[value.index()]);
            Value(types.len() as u32 - 1)
        });
    };
    for block in blocks {
        block.params.iter_mut().for_each(&mut renumber);
        for inst in &mut block.insts {
            inst.op.each_operand_mut(&mut renumber);
            inst.result.as_mut().map(&mut renumber);
            if let Op::Area(area) = &mut inst.op {
                *area = *areas[area.index()].get_or_insert_with(|| {
                    sizes.push(old_areas[area.index()]);
                    Area(sizes.len() as u32 - 1)
                });
            }
        }
        block.exit.each_operand_mut(&mut renumber);
    }
}

/// Values that have been found equal to others.
#[derive(Default)]
struct Aliases(Vec<Option<Value>>);

impl Aliases {
    fn set(&mut self, from: Value, to: Value) {
        if self.0.len() <= from.index() {
            self.0.resize(from.index() + 1, None);
        }
        self.0[from.index()] = Some(to);
    }

    fn get(&mut self, value: Value) -> Value {
        let mut end = value;
        while let Some(&Some(next)) = self.0.get(end.index()) {
            end = next;
        }
        let mut at = value;
        while at != end {
            at = self.0[at.index()].replace(end).unwrap_or(end);
        }
        end
    }

    fn apply(&mut self, function: &mut Function) {
        if !self.0.is_empty() {
            function.blocks.iter_mut().for_each(|block| block.each_operand_mut(|value| *value = self.get(*value)));
        }
    }
}
