//! The verifier. Engines take only what has passed it, and rely on all that it checks.

use alloc::vec;
use core::ops::Deref;

use super::flow::Flow;
use super::{Access, BlockId, Callee, Exit, Function, Inst, Op, Region, Value, Width};
use crate::ops::Type::{self, I32};

/// A function that is well typed, in SSA form and reducible, with its blocks in reverse postorder.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Verified(Function);

impl Deref for Verified {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Invalid {
    pub block: BlockId,
    pub why: &'static str,
}

pub fn verify(function: Function, symbols: usize, sites: usize) -> Result<Verified, Invalid> {
    let ids = || (0..function.blocks.len() as u32).map(BlockId);
    let require = |block, holds: bool, why| if holds { Ok(()) } else { Err(Invalid { block, why }) };
    require(BlockId(0), !function.blocks.is_empty() && sites > 0, "no entry")?;
    for (id, block) in ids().zip(&function.blocks) {
        let targets = 1..function.blocks.len();
        require(id, block.exit.edges().iter().all(|edge| targets.contains(&edge.to.index())), "bad jump target")?;
    }
    let flow = Flow::new(&function);
    for (id, from) in ids().zip(&flow.predecessors).skip(1) {
        require(id, from.iter().any(|&from| from < id), "unreachable or out of order")?;
        require(id, from.iter().all(|&from| from < id || flow.dominates(id, from)), "irreducible loop")?;
    }

    let mut defined_in = vec![None; function.types.len()];
    let checker = Types { function: &function, symbols, sites };
    for (id, block) in ids().zip(&function.blocks) {
        let define = |defined_in: &mut [Option<BlockId>], value: Value| {
            let fresh = defined_in.get_mut(value.index()).is_some_and(|slot| slot.replace(id).is_none());
            require(id, fresh, "a value is defined twice or has no type")
        };
        let reaches = |defined_in: &[Option<BlockId>], value: Value| {
            defined_in.get(value.index()).copied().flatten().is_some_and(|home| flow.dominates(home, id))
        };
        let mut visible = true;
        block.params.iter().try_for_each(|&param| define(&mut defined_in, param))?;
        for inst in &block.insts {
            inst.op.each_operand(|value| visible &= reaches(&defined_in, value));
            require(id, visible, "a value is used where it may be undefined")?;
            inst.result.map_or(Ok(()), |result| define(&mut defined_in, result))?;
            require(id, checker.inst(inst), "an instruction is ill typed")?;
        }
        block.exit.each_operand(|value| visible &= reaches(&defined_in, value));
        require(id, visible && checker.exit(&block.exit), "an exit is ill typed")?;
    }
    Ok(Verified(function))
}

struct Types<'a> {
    function: &'a Function,
    symbols: usize,
    sites: usize,
}

impl Types<'_> {
    fn of(&self, value: Value) -> Option<Type> {
        self.function.types.get(value.index()).copied()
    }

    fn is_word(&self, value: Value) -> bool {
        self.of(value) == Some(I32)
    }

    fn inst(&self, inst: &Inst) -> bool {
        let result = inst.result.and_then(|value| self.of(value));
        let ty = |value: &Value| self.function.type_of(*value);
        match &inst.op {
            Op::Const(bits) => result.is_some_and(|ty| bits & !ty.mask() == 0),
            Op::Symbol(symbol) => result == Some(I32) && symbol.index() < self.symbols,
            Op::Area(area) => result == Some(I32) && area.index() < self.function.areas.len(),
            Op::Unary(op, a) => result.is_some() && op.result(ty(a)) == result,
            Op::Binary(op, a, b) => result.is_some() && ty(a) == ty(b) && op.result(ty(a)) == result,
            Op::Select(test, a, b) => self.is_word(*test) && ty(a) == ty(b) && result == Some(ty(a)),
            Op::Load(access) => result.is_some_and(|ty| self.access(access, ty)),
            Op::Store(access, value) => result.is_none() && self.access(access, ty(value)),
            Op::Call(callee, args, site) => {
                site.index() < self.sites
                    && match *callee {
                        Callee::Direct(symbol) => symbol.index() < self.symbols,
                        Callee::Indirect(slot) => self.is_word(slot),
                        Callee::Service(service) => {
                            result == service.result() && args.iter().map(ty).eq(service.params().iter().copied())
                        }
                    }
            }
            Op::Check(test, site) => result.is_none() && self.is_word(*test) && site.index() < self.sites,
            Op::Index(index, len, site) => {
                result == Some(I32) && self.is_word(*index) && self.is_word(*len) && site.index() < self.sites
            }
            Op::Poll(site) => result.is_none() && site.index() < self.sites,
        }
    }

    fn access(&self, access: &Access, ty: Type) -> bool {
        self.is_word(access.address)
            && match access.region {
                Region::Device(site) => ty == I32 && site.index() < self.sites,
                Region::Data | Region::Header | Region::Volatile => ty == I32 || access.width == Width::Full,
            }
    }

    fn exit(&self, exit: &Exit) -> bool {
        let types = |values: &[Value]| values.iter().map(|&value| self.of(value)).collect::<vec::Vec<_>>();
        exit.edges().iter().all(|edge| types(&edge.args) == types(&self.function.blocks[edge.to.index()].params))
            && match exit {
                Exit::Jump(_) => true,
                Exit::Branch(test, _) => self.is_word(*test),
                Exit::Return(value) => value.and_then(|value| self.of(value)) == self.function.result,
                Exit::Trap(site) => site.index() < self.sites,
            }
    }
}
