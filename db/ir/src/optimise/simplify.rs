//! One forward walk that folds, shares equal values, forwards memory, and drops checks that cannot fail.

use autolive_vm::bytecode::flow::Flow;
use autolive_vm::bytecode::{Access, BlockId, Callee, Exit, Function, Inst, Op, Region, Site, Value, Width};
use autolive_vm::ops::{Binary, Type};
use autolive_vm::service::Service;
use rustc_hash::FxHashMap;

use super::Aliases;
use super::fold::{Context, fold};
use crate::fragment::{Key, Symbol, Symbols};

/// How many values in memory are tracked at once. It bounds the cost of each store.
const MAX_KNOWN: usize = 48;

pub(super) fn simplify<K: Key>(function: &mut Function, symbols: &mut Symbols<K>) {
    let mut pass = Simplifier {
        flow: Flow::new(function),
        definitions: vec![None; function.types.len()],
        types: std::mem::take(&mut function.types),
        symbols,
        aliases: Aliases::default(),
        available: FxHashMap::default(),
        tested: FxHashMap::default(),
        known: Vec::new(),
        constants: Vec::new(),
        code: Vec::new(),
        block: BlockId(0),
    };
    let mut known_at_exit: Vec<Vec<Known>> = Vec::with_capacity(function.blocks.len());
    for (block, id) in function.blocks.iter_mut().zip((0..).map(BlockId)) {
        pass.block = id;
        pass.known = match pass.flow.predecessors[id.index()].split_first() {
            Some((first, rest)) if rest.iter().all(|&from| from < id) => {
                let everywhere = |known: &&Known| rest.iter().all(|from| known_at_exit[from.index()].contains(known));
                known_at_exit[first.index()].iter().filter(everywhere).copied().collect()
            }
            _ => Vec::new(),
        };
        std::mem::take(&mut block.insts).into_iter().for_each(|inst| pass.inst(inst));
        pass.exit(&mut block.exit);
        block.insts = std::mem::take(&mut pass.code);
        known_at_exit.push(std::mem::take(&mut pass.known));
    }
    function.blocks[0].insts.splice(0..0, pass.constants);
    function.types = pass.types;
}

#[derive(Clone, Copy, PartialEq)]
struct Known {
    access: Access,
    value: Value,
}

struct Simplifier<'a, K> {
    flow: Flow,
    types: Vec<Type>,
    /// Only of pure operations, and of loads that stay.
    definitions: Vec<Option<Op>>,
    symbols: &'a mut Symbols<K>,
    aliases: Aliases,
    available: FxHashMap<(Type, Op), (Value, BlockId)>,
    /// Whether a value is other than zero, in all blocks that the given one dominates.
    tested: FxHashMap<Value, Vec<(BlockId, bool)>>,
    known: Vec<Known>,
    /// These go in the first block. Engines make them again wherever they are used.
    constants: Vec<Inst>,
    code: Vec<Inst>,
    block: BlockId,
}

impl<K: Key> Context for Simplifier<'_, K> {
    fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    fn definition(&self, value: Value) -> Option<&Op> {
        self.definitions[value.index()].as_ref()
    }

    fn make(&mut self, ty: Type, op: Op) -> Value {
        if let Some(value) = fold(self, ty, &op).or_else(|| self.reuse(ty, &op)) {
            return value;
        }
        let value = Value(self.types.len() as u32);
        self.types.push(ty);
        self.definitions.push(Some(op.clone()));
        let is_constant = matches!(op, Op::Const(_) | Op::Symbol(_) | Op::Area(_));
        self.available.insert((ty, op.clone()), (value, if is_constant { BlockId(0) } else { self.block }));
        if is_constant { &mut self.constants } else { &mut self.code }.push(Inst { result: Some(value), op });
        value
    }
}

impl<K: Key> Simplifier<'_, K> {
    /// Engines fuse a comparison with the branch beside it, which is cheaper than keeping its result.
    fn reuse(&mut self, ty: Type, op: &Op) -> Option<Value> {
        let &(value, home) = self.available.get(&(ty, op.clone()))?;
        if !self.flow.dominates(home, self.block) {
            return None;
        }
        if !matches!(op, Op::Binary(op, ..) if op.is_comparison()) {
            return Some(value);
        }
        self.truth(value).map(|holds| self.make(ty, Op::Const(holds.into())))
    }

    fn truth(&self, value: Value) -> Option<bool> {
        self.constant(value).map(|bits| bits != 0).or_else(|| {
            let recent = self.tested.get(&value)?.iter().rev().take(8);
            recent.copied().find(|&(block, _)| self.flow.dominates(block, self.block)).map(|(_, holds)| holds)
        })
    }

    fn inst(&mut self, mut inst: Inst) {
        inst.op.each_operand_mut(|value| *value = self.aliases.get(*value));
        if let Op::Load(access) | Op::Store(access, _) = &mut inst.op
            && let Some((Binary::Add, base, bits)) = self.with_constant(access.address)
            && let Some(offset) = access.offset.checked_add(bits as u32).filter(|&offset| offset < 1 << 16)
        {
            (access.address, access.offset) = (base, offset);
        }
        match (&mut inst.op, inst.result) {
            (op, Some(result)) if op.is_pure() => {
                let value = self.make(self.type_of(result), inst.op);
                return self.aliases.set(result, value);
            }
            (Op::Load(Access { region: Region::Device(_), .. }), _) => {}
            (Op::Load(Access { region: Region::Volatile, .. }), _) => self.known.clear(),
            (&mut Op::Load(access), Some(result)) => match self.load(access, self.type_of(result)) {
                Some(value) => return self.aliases.set(result, value),
                None => {
                    self.definitions[result.index()] = Some(Op::Load(access));
                    self.remember(access, result);
                }
            },
            (&mut Op::Store(access, value), _) => self.store(access, value),
            (&mut Op::Check(test, _), _) if self.truth(test) == Some(true) => return,
            (&mut Op::Check(test, _), _) => self.tested.entry(test).or_default().push((self.block, true)),
            (&mut Op::Index(index, len, _), Some(result)) => {
                let key = Op::Index(index, len, Site(0));
                if let Some(value) = self.constant_position(index, len).or_else(|| self.reuse(Type::I32, &key)) {
                    return self.aliases.set(result, value);
                }
                self.available.insert((Type::I32, key), (result, self.block));
            }
            (Op::Call(Callee::Service(service), ..), _) if !writes_memory(*service) => {}
            (Op::Call(callee, ..), _) => {
                if let Callee::Indirect(slot) = *callee
                    && let Some(&Op::Symbol(symbol)) = self.definition(slot)
                {
                    *callee = Callee::Direct(symbol);
                }
                self.known.clear();
            }
            _ => self.known.clear(),
        }
        self.code.push(inst);
    }

    fn constant_position(&mut self, index: Value, len: Value) -> Option<Value> {
        let (index, len) = (i64::from(self.constant(index)? as i32), self.constant(len)? as i64);
        (-len..len).contains(&index).then(|| self.make(Type::I32, Op::Const(index.rem_euclid(len) as u64)))
    }

    fn load(&mut self, access: Access, ty: Type) -> Option<Value> {
        if let Some(known) = self.known.iter().find(|known| known.access == access && self.type_of(known.value) == ty) {
            return Some(known.value);
        }
        let &Op::Symbol(symbol) = self.definition(access.address)? else { return None };
        let Symbol::Literal(literal) = self.symbols.get(symbol) else { return None };
        let range = access.offset..access.offset.checked_add(access.width.bytes(ty))?;
        if let Some((offset, link)) = literal.links.iter().find(|(at, _)| *at < range.end && range.start < at + 4) {
            let link = (range == (*offset..offset + 4) && ty == Type::I32).then(|| link.clone())?;
            let symbol = self.symbols.intern(link);
            return Some(self.make(ty, Op::Symbol(symbol)));
        }
        let bytes = literal.bytes.get(range.start as usize..range.end as usize)?;
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bits = match access.width {
            Width::I8 => u64::from(bits as i8 as u32),
            Width::I16 => u64::from(bits as i16 as u32),
            Width::U8 | Width::U16 | Width::Full => bits,
        };
        Some(self.make(ty, Op::Const(bits)))
    }

    fn store(&mut self, access: Access, value: Value) {
        if matches!(access.region, Region::Device(_) | Region::Volatile) {
            // It may start a transfer into memory, or be reached through a plain pointer too.
            return self.known.clear();
        }
        let mut known = std::mem::take(&mut self.known);
        let span = |access: &Access, value| {
            u64::from(access.offset)..u64::from(access.offset) + u64::from(access.width.bytes(self.type_of(value)))
        };
        let written = span(&access, value);
        known.retain(|old| {
            let read = span(&old.access, old.value);
            let by_offset = old.access.address == access.address || access.region == Region::Header;
            old.access.region != access.region
                || by_offset && (read.end <= written.start || written.end <= read.start)
                || self.are_distinct(old.access.address, access.address)
        });
        self.known = known;
        self.remember(access, value);
    }

    /// Whether two addresses lie in different variables.
    fn are_distinct(&self, a: Value, b: Value) -> bool {
        let root = |mut value: Value| {
            for _ in 0..4 {
                match self.definition(value)? {
                    Op::Binary(Binary::Add, base, _) => value = *base,
                    Op::Area(_) => return Some(value),
                    Op::Symbol(symbol) if matches!(self.symbols.get(*symbol), Symbol::Variable(_)) => {
                        return Some(value);
                    }
                    _ => return None,
                }
            }
            None
        };
        root(a).zip(root(b)).is_some_and(|(a, b)| a != b)
    }

    fn remember(&mut self, access: Access, value: Value) {
        if self.known.len() == MAX_KNOWN {
            self.known.remove(0);
        }
        self.known.push(Known { access, value });
    }

    fn exit(&mut self, exit: &mut Exit) {
        exit.each_operand_mut(|value| *value = self.aliases.get(*value));
        let Exit::Branch(test, edges) = exit else { return };
        while let Some((op @ (Binary::Eq | Binary::Ne), inner, 0)) = self.with_constant(*test)
            && self.type_of(inner) == Type::I32
        {
            *test = inner;
            if op == Binary::Eq {
                edges.swap(0, 1);
            }
        }
        if let Some(holds) = self.truth(*test) {
            *test = self.make(Type::I32, Op::Const(holds.into()));
            return;
        }
        for (edge, holds) in edges.iter().zip([true, false]) {
            if self.flow.predecessors[edge.to.index()].len() == 1 {
                self.tested.entry(*test).or_default().push((edge.to, holds));
            }
        }
    }
}

/// Whether memory may differ afterwards. Masking counts, since an interrupt may have run just before it.
pub(super) fn writes_memory(service: Service) -> bool {
    use Service::*;
    !matches!(service, Micros | Print | PrintByte | ParseFloat | ParseDouble | Compare)
}
