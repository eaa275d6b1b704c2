//! The forms of the fused dialect.
//!
//! A form is a run of instructions that one handler does, with [`Hints`] for each. Fused code is portable code with
//! the number of a form in place of each opcode. Every instruction keeps its place and has a form that starts with
//! it, so jumps, returns and traps need not know of runs. The plain opcodes are the first forms.
//!
//! No board runs these numbers and nothing stores them, so they may change freely.

use alloc::vec;
use alloc::vec::Vec;

use super::code::{Opcode, with_fast_operations};
use super::cursor::Hints;
use crate::control::capability;
use crate::ops::{Arithmetic, Binary, Type, Unary};
use crate::service::Service;

/// The numbers that a form can have. Each costs a handler, which is some 100 bytes and a little time to build.
pub(super) const FORMS: usize = 2048;
const LONGEST: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Part {
    pub opcode: Opcode,
    pub hints: Hints,
}

impl Part {
    /// Position 0, which is the opcode's, forwards nothing.
    const fn new(opcode: Opcode, forwarded: u8) -> Part {
        Part { opcode, hints: Hints { forwarded: if forwarded == 0 { None } else { Some(forwarded) }, known: None } }
    }

    const fn knowing(mut self, position: u8, unit: u16) -> Part {
        self.hints.known = Some((position, unit));
        self
    }
}

/// A form for every way to take one part from each list.
type Family = &'static [&'static [Part]];

/// Each opcode is followed by the positions that it may have forwarded.
macro_rules! parts {
    ($($opcode:ident $($forwarded:literal)+),* $(,)?) => { &[$($(Part::new(Opcode::$opcode, $forwarded),)+)*] };
}

macro_rules! forwarded_operations {
    (
        words { $($word:ident $word_imm:ident $word_op:ident,)* }
        others { $($other:ident $other_op:ident $other_ty:ident,)* }
        branches { $($branch:ident $branch_imm:ident $branch_op:ident,)* }
    ) => {
        parts![$($word 2 3, $word_imm 2,)* $($other 2 3,)* $($branch 1 2, $branch_imm 1,)*]
    };
}

const FAMILIES: &[Family] = &[
    &[&PLAIN],
    &[with_fast_operations!(forwarded_operations)],
    &[parts![
        Select 2, Select64 2, AddScaled 2 5, LoadU8 2, LoadI8 2, LoadU16 2, LoadI16 2, Load32 2, Load64 2, Store8 1 2,
        Store16 1 2, Store32 1 2, Store64 1 2, Return32 1, Return64 1, Check 1, Index 2 3, IndexImm 2,
    ]],
    &[ARITHMETIC.0.split_at(ARITHMETIC.1).0],
    &[&[service(Service::Copy), service(Service::Clear), service(Service::Compare)]],
    &[CALLS],
    &[parts![Const 0, AddImm 0 2, Load32 0], CALLS],
    // The commonest work on words, in pairs.
    &[WORDS, WORDS],
    &[WORDS, TESTS],
    &[WORDS, parts![Or 2, DivImm 2, RemImm 2, Jump 0, Return32 1, Return 0]],
    &[parts![IfEqImm 0 1, IfNeImm 0 1], parts![Const 0, AddImm 0 2, Load32 0 2, Store32 0, IfLeImm 1, IfNeImm 0 1]],
    // An element of an array, or of a list whose length and address are loaded first.
    &[INDICES, SCALES],
    &[INDICES, SCALES, ACCESSES],
    &[parts![AddScaled 0 5, Add 0 2], ACCESSES],
    &[parts![Load32 0], parts![Load32 0], parts![Index 0], SCALES],
    &[parts![Load32 0], parts![Load32 0], parts![Index 0], SCALES, ACCESSES],
    &[parts![Index 0 2], parts![AddScaled 5], parts![Load32 2], TESTS],
    &[parts![IfGeU 0 1, IfLeU 0 1], parts![Add 0 2], parts![LoadU8 2]],
    &[parts![Add 0 2], parts![LoadU8 2], parts![IfEq 1, IfNe 1, IfEqImm 1, IfNeImm 1, IfGeUImm 1, Jump 0]],
    // A field or a variable that is counted up or down.
    &[parts![Load32 0 2], parts![AddImm 2, Add 2], parts![Store32 1]],
    // The end of a counted loop, with a safe point or after a store.
    &[STEPS, parts![Poll 0], LIMITS],
    &[INDICES, SCALES, parts![Store8 2, Store32 2], STEPS, LIMITS],
    &[FLOATS, FLOATS],
    &[DOUBLES, DOUBLES],
    &[parts![LtF32 0 2, GtF32 0 2, LtF64 0 2, GtF64 0 2], parts![IfEqImm 1, IfNeImm 1]],
    &[&COMPARISONS, parts![IfEqImm 1, IfNeImm 1]],
    // A product that is added to a place.
    &[parts![Load32 0], parts![MulF32 0 2], parts![AddF32 2, SubF32 3], parts![Store32 1]],
    &[parts![Load64 0], parts![MulF64 0 2], parts![AddF64 2, SubF64 3], parts![Store64 1]],
];

const WORDS: &[Part] = parts![
    Const 0, Move 0, Add 0 2, AddImm 0 2, Sub 0 3, Mul 0, MulImm 0 2, And 2, AndImm 0 2, Xor 0 2, ShlImm 0, ShrImm 0,
    SarImm 2, Load32 0 2, Store32 0 1,
];
const TESTS: &[Part] = parts![IfEq 1, IfNe 1, IfLt 0 1, IfLe 1, IfGt 1, IfGe 1, IfEqImm 1, IfNeImm 1, IfLtImm 1, IfLeImm 1, IfGtImm 1, IfGeImm 1];
const FLOATS: &[Part] = parts![Load32 0, Store32 1, AddF32 0 2, SubF32 0 2 3, MulF32 0 2];
const DOUBLES: &[Part] = parts![Load64 0, Store64 1, AddF64 0 2, SubF64 0 2 3, MulF64 0 2];
const STEPS: &[Part] = parts![AddImm 0, Add 0];
const LIMITS: &[Part] = parts![IfLt 1, IfLtImm 1];
const INDICES: &[Part] = parts![Index 0 2, IndexImm 0 2];
const SCALES: &[Part] = parts![AddScaled 5, Add 2];
const ACCESSES: &[Part] = parts![LoadU8 2, Load32 2, Load64 2, Store8 2, Store32 2, Store64 2];

/// The common ones that go through `Arithmetic`.
const COMPARISONS: [Part; 20] = {
    use {Binary::*, Type::*};
    let ops =
        [(Eq, I64), (Ne, I64), (Lt, I64), (Le, I64), (Gt, I64), (Ge, I64), (Le, F32), (Ge, F32), (Le, F64), (Ge, F64)];
    let (mut parts, mut index) = ([Part::new(Opcode::Invalid, 0); _], 0);
    while index < ops.len() {
        [parts[index * 2], parts[index * 2 + 1]] = arithmetic(Arithmetic::Binary(ops[index].0, ops[index].1));
        index += 1;
    }
    parts
};

const fn arithmetic(op: Arithmetic) -> [Part; 2] {
    [Part::new(Opcode::Arithmetic, 0).knowing(4, op.code()), Part::new(Opcode::Arithmetic, 2).knowing(4, op.code())]
}

const fn service(service: Service) -> Part {
    Part::new(Opcode::Service, 0).knowing(3, service as u16)
}

/// With a known number of words to pass, there is no loop to copy them.
const CALLS: &[Part] = {
    const fn call(words: u16, forwarded: u8) -> Part {
        Part::new(Opcode::Call, forwarded).knowing(5, words)
    }
    &[call(0, 0), call(1, 0), call(1, 6), call(2, 0), call(2, 7), call(3, 0), call(4, 0), call(5, 0), call(6, 0)]
};

const PLAIN: [Part; Opcode::Last as usize] = {
    let (mut parts, mut number) = ([Part::new(Opcode::Invalid, 0); _], 0);
    while number < Opcode::Last as usize {
        parts[number].opcode = Opcode::decode(number as u16);
        number += 1;
    }
    parts
};

/// The operations with no opcode of their own that take less time to do than to look up, and how many there are.
const ARITHMETIC: ([Part; 256], usize) = {
    let (mut parts, mut count, mut code) = ([Part::new(Opcode::Invalid, 0); _], 0, 0);
    while let Some(op) = Arithmetic::from_code(code) {
        let is_wanted = match op {
            Arithmetic::Unary(Unary::Sqrt, _) => true,
            Arithmetic::Binary(op, ty) if Opcode::of_binary(op, ty).is_some() => false,
            _ => op.needs() != capability::MATHS,
        };
        if is_wanted && op.result().is_some() {
            [parts[count], parts[count + 1]] = arithmetic(op);
            count += 2;
        }
        code += 1;
    }
    (parts, count)
};

/// The number of each family's first form, and then the number of forms.
const STARTS: [usize; FAMILIES.len() + 1] = {
    let (mut starts, mut family) = ([0; _], 0);
    while family < FAMILIES.len() {
        let (mut size, mut list) = (1, 0);
        while list < FAMILIES[family].len() {
            size *= FAMILIES[family][list].len();
            list += 1;
        }
        assert!(list <= LONGEST && starts[family] + size <= FORMS);
        starts[family + 1] = starts[family] + size;
        family += 1;
    }
    starts
};

/// The part at an index in a form. A number that no form has stands for `Invalid`.
pub(super) const fn part(form: usize, index: usize) -> Option<Part> {
    let form = if form < STARTS[FAMILIES.len()] { form } else { 0 };
    let mut family = 0;
    while STARTS[family + 1] <= form {
        family += 1;
    }
    // The lists are the digits of the number, lowest first.
    let (lists, mut rest, mut list) = (FAMILIES[family], form - STARTS[family], 0);
    if index >= lists.len() {
        return None;
    }
    while list < index {
        rest /= lists[list].len();
        list += 1;
    }
    Some(lists[index][rest % lists[index].len()])
}

/// An instruction of portable code.
pub(super) struct Instruction {
    pub opcode: Opcode,
    /// In units.
    pub start: usize,
    /// A bit for each position that reads the latest result, however the instruction is reached.
    pub forwardable: u32,
}

impl Instruction {
    /// The position in the list of the part that fits with the most hints, and how many it has.
    fn best_part(&self, units: &[u16], list: &[Part]) -> Option<(usize, u32)> {
        let fits = |Part { opcode, hints }: &Part| {
            *opcode == self.opcode
                && hints.forwarded.is_none_or(|position| self.forwardable >> position & 1 == 1)
                && hints.known.is_none_or(|(position, unit)| units[self.start + usize::from(position)] == unit)
        };
        let count = |hints: Hints| u32::from(hints.forwarded.is_some()) + u32::from(hints.known.is_some());
        let fitting = list.iter().enumerate().filter(|(_, part)| fits(part));
        fitting.map(|(position, part)| (position, count(part.hints))).max_by_key(|&(_, hints)| hints)
    }
}

/// Gives each instruction the form that leads to the cheapest way through those after it.
pub(super) fn fuse(units: &mut [u16], code: &[Instruction]) {
    // In hints: a dispatch is taken to cost a little more than one saves.
    const DISPATCH: i64 = 3;
    const HINT: i64 = 2;
    let mut costs: Vec<i64> = vec![0; code.len() + 1];
    for first in (0..code.len()).rev() {
        let form_in = |(lists, start): (&Family, usize)| {
            let (mut form, mut weight, mut cost) = (start, 1, DISPATCH + costs.get(first + lists.len())?);
            for (list, instruction) in lists.iter().zip(&code[first..]) {
                let (position, hints) = instruction.best_part(units, list)?;
                form += position * weight;
                weight *= list.len();
                cost -= HINT * i64::from(hints);
            }
            Some((cost, form))
        };
        let (cost, form) = FAMILIES.iter().zip(STARTS).filter_map(form_in).min().expect("every opcode is a form");
        (costs[first], units[code[first].start]) = (cost, form as u16);
    }
}
