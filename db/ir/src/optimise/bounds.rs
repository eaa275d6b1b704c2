//! Drops the index checks that cannot fail: those of loop counters, masks and narrow values.

use autolive_vm::bytecode::{Exit, Function, Op, Value};
use autolive_vm::ops::Binary;

use super::Aliases;
use super::range::range;
use super::tidy::incoming;

pub(super) fn remove_checks(function: &mut Function) {
    if !function.insts().any(|inst| matches!(inst.op, Op::Index(..))) {
        return;
    }
    let mut homes = vec![None; function.types.len()];
    for (index, block) in function.blocks.iter().enumerate().skip(1) {
        block.params.iter().enumerate().for_each(|(position, param)| homes[param.index()] = Some((index, position)));
    }
    let ranges = Ranges { function, definitions: function.definitions(), incoming: incoming(function), homes };
    let mut aliases = Aliases::default();
    for inst in function.insts() {
        if let (&Op::Index(index, len, _), Some(result)) = (&inst.op, inst.result)
            && ranges.limit(index).is_some_and(|limit| ranges.is_at_most(limit, len))
        {
            aliases.set(result, index);
        }
    }
    for block in &mut function.blocks {
        block.insts.retain(|inst| inst.result.is_none_or(|result| aliases.get(result) == result));
    }
    aliases.apply(function);
}

#[derive(Clone, Copy, PartialEq)]
enum Limit {
    Constant(i64),
    Value(Value),
}

struct Ranges<'a> {
    function: &'a Function,
    definitions: Vec<Option<&'a Op>>,
    incoming: Vec<Vec<(usize, usize)>>,
    /// The block and position of each parameter.
    homes: Vec<Option<(usize, usize)>>,
}

impl Ranges<'_> {
    fn as_limit(&self, value: Value) -> Limit {
        match self.definitions[value.index()] {
            Some(&Op::Const(bits)) => Limit::Constant((bits as i32).into()),
            _ => Limit::Value(value),
        }
    }

    fn is_at_most(&self, limit: Limit, len: Value) -> bool {
        match (limit, self.as_limit(len)) {
            (Limit::Constant(limit), Limit::Constant(len)) => limit <= len,
            (limit, len) => limit == len,
        }
    }

    /// A limit that the value is below, given only if it is also never negative.
    fn limit(&self, value: Value) -> Option<Limit> {
        if self.definitions[value.index()].is_none() {
            return self.counter_limit(value);
        }
        let most = i32::try_from(*range(value, &|value| self.definitions[value.index()]).end()).ok()?;
        Some(Limit::Constant(i64::from(most) + 1))
    }

    /// For a counter that starts at a constant, and goes up by one on an edge that tests it against the limit.
    fn counter_limit(&self, counter: Value) -> Option<Limit> {
        let (header, position) = self.homes[counter.index()]?;
        let [entry, back] = self.incoming[header][..] else { return None };
        let arg = |(from, which): (usize, usize)| self.function.blocks[from].exit.edges()[which].args[position];
        let (Limit::Constant(start @ 0..), Some(&Op::Binary(Binary::Add, previous, step))) =
            (self.as_limit(arg(entry)), self.definitions[arg(back).index()])
        else {
            return None;
        };
        let (next, limit) = self.tested_below(back).filter(|_| previous == counter)?;
        let starts_below = match limit {
            Limit::Constant(limit) => start < limit,
            Limit::Value(_) => self.tested_below(entry) == Some((arg(entry), limit)),
        };
        (next == arg(back) && self.as_limit(step) == Limit::Constant(1) && starts_below).then_some(limit)
    }

    /// The `a < b` that held at the last branch before an edge.
    fn tested_below(&self, (mut from, mut which): (usize, usize)) -> Option<(Value, Limit)> {
        while let (Exit::Jump(_), [_]) = (&self.function.blocks[from].exit, &self.incoming[from][..]) {
            (from, which) = self.incoming[from][0];
        }
        let (&Exit::Branch(test, _), 0) = (&self.function.blocks[from].exit, which) else { return None };
        match *self.definitions[test.index()]? {
            Op::Binary(Binary::Lt, a, b) | Op::Binary(Binary::Gt, b, a) => Some((a, self.as_limit(b))),
            _ => None,
        }
    }
}
