//! The bytecode: functions in SSA form over typed values, one flat memory, calls through slots, and traps.
//!
//! It is the one input of all three engines. Each of them needs SSA, so it is kept rather than rebuilt.

pub mod flow;
mod text;
mod verify;

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};
pub use verify::{Invalid, Verified, verify};

use crate::ops::{Binary, Type, Unary};
use crate::service::Service;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    Value;
    BlockId;
    /// A piece of the function's stack frame.
    Area;
    /// A relocation: the linker supplies an address or a slot for each.
    SymbolId;
    /// A place that can trap or be returned to. The host knows its source line; site 0 is the function itself.
    Site;
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// The parameters of the first block are the function's.
    pub blocks: Vec<Block>,
    pub result: Option<Type>,
    /// The type of each value.
    pub types: Vec<Type>,
    /// The size of each area, in bytes. Areas are aligned to 4.
    pub areas: Vec<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Inst {
    pub result: Option<Value>,
    pub op: Op,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Op {
    Const(u64),
    Symbol(SymbolId),
    Area(Area),
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// The second value if the first is not zero, and otherwise the third.
    Select(Value, Value, Value),
    Load(Access),
    Store(Access, Value),
    Call(Callee, Vec<Value>, Site),
    /// Traps if the value is zero.
    Check(Value, Site),
    /// The position that an index means within a length, where a negative one counts from the end. Traps, with
    /// both as details, if there is none.
    Index(Value, Value, Site),
    /// Calls [`Service::Poll`] if the host wants attention.
    Poll(Site),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access {
    pub address: Value,
    pub offset: u32,
    pub width: Width,
    pub region: Region,
}

/// `Full` is the whole of the value's type; the others are for `I32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    I8,
    U16,
    I16,
    Full,
}

/// Accesses to different regions never overlap while both matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Region {
    /// Variables, and the fields and elements of values.
    Data,
    /// The bookkeeping of heap objects, such as a list's length.
    Header,
    /// Data that an interrupt uses too. The access is never moved or dropped.
    Volatile,
    /// A hardware register. The access is never moved or dropped, and may fault.
    Device(Site),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(SymbolId),
    /// The value is a slot number.
    Indirect(Value),
    Service(Service),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Exit {
    Jump(Edge),
    /// Takes the first edge if the value is not zero.
    Branch(Value, [Edge; 2]),
    Return(Option<Value>),
    Trap(Site),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Edge {
    pub to: BlockId,
    pub args: Vec<Value>,
}

/// What an engine makes of a function.
#[derive(Debug, Clone, Default)]
pub struct Compiled {
    /// Runs at any address that is aligned to 4.
    pub code: Vec<u8>,
    /// In order of offset.
    pub marks: Vec<Mark>,
    /// The [capabilities](crate::control::capability) that the target must have for it.
    pub needs: u32,
}

/// Ties an address that a report may hold to a site.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u32,
    pub site: Site,
    /// Where the report holds only candidates, how to get from this frame to its caller.
    pub unwind: Option<Unwind>,
}

/// In words from the stack pointer at the mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unwind {
    /// `None` if it is still in the link register.
    pub return_address: Option<u32>,
    pub frame_size: u32,
}

/// A function is too large for an engine's encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TooLarge;

impl Default for Exit {
    fn default() -> Exit {
        Exit::Trap(Site(0))
    }
}

impl Function {
    pub fn params(&self) -> &[Value] {
        &self.blocks[0].params
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The operation that defines each value; a block parameter has none.
    pub fn definitions(&self) -> Vec<Option<&Op>> {
        let mut definitions = alloc::vec![None; self.types.len()];
        for inst in self.insts() {
            if let Some(result) = inst.result {
                definitions[result.index()] = Some(&inst.op);
            }
        }
        definitions
    }

    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = alloc::vec![0; self.types.len()];
        for block in &self.blocks {
            block.each_operand(|value| counts[value.index()] += 1);
        }
        counts
    }

    /// The offset of each area when they are laid end to end, and their total size.
    pub fn area_offsets(&self) -> Result<(Vec<u32>, u32), TooLarge> {
        let mut total = 0u32;
        let offsets = self.areas.iter().map(|size| {
            let end = size.checked_next_multiple_of(4).and_then(|size| total.checked_add(size));
            Ok(core::mem::replace(&mut total, end.filter(|&end| end < 1 << 30).ok_or(TooLarge)?))
        });
        Ok((offsets.collect::<Result<_, _>>()?, total))
    }
}

impl Width {
    pub fn bytes(self, ty: Type) -> u32 {
        match self {
            Width::U8 | Width::I8 => 1,
            Width::U16 | Width::I16 => 2,
            Width::Full => ty.words() * 4,
        }
    }
}

/// Writes the shared and the mutable walk over operands once.
macro_rules! operand_walks {
    ($each:ident, $edges:ident, $iter:ident, $as_slice:path, $value:ty, [$($mutable:tt)?], [$($deref:tt)?]) => {
        impl Op {
            pub fn $each(&$($mutable)? self, mut visit: impl FnMut($value)) {
                match self {
                    Op::Const(_) | Op::Symbol(_) | Op::Area(_) | Op::Poll(_) => {}
                    Op::Unary(_, a) | Op::Check(a, _) | Op::Load(Access { address: a, .. }) => visit($($deref)? a),
                    Op::Binary(_, a, b) | Op::Index(a, b, _) | Op::Store(Access { address: a, .. }, b) => {
                        visit($($deref)? a);
                        visit($($deref)? b);
                    }
                    Op::Select(a, b, c) => [a, b, c].into_iter().for_each(|value| visit($($deref)? value)),
                    Op::Call(callee, args, _) => {
                        if let Callee::Indirect(slot) = callee {
                            visit($($deref)? slot);
                        }
                        args.$iter().for_each(|value| visit($($deref)? value));
                    }
                }
            }
        }

        impl Exit {
            pub fn $edges(&$($mutable)? self) -> &$($mutable)? [Edge] {
                match self {
                    Exit::Jump(edge) => $as_slice(edge),
                    Exit::Branch(_, edges) => edges,
                    Exit::Return(_) | Exit::Trap(_) => &$($mutable)? [],
                }
            }

            pub fn $each(&$($mutable)? self, mut visit: impl FnMut($value)) {
                if let Exit::Branch(value, _) | Exit::Return(Some(value)) = self {
                    visit($($deref)? value);
                }
                for edge in self.$edges() {
                    edge.args.$iter().for_each(|value| visit($($deref)? value));
                }
            }
        }

        impl Block {
            pub fn $each(&$($mutable)? self, mut visit: impl FnMut($value)) {
                self.insts.$iter().for_each(|inst| inst.op.$each(&mut visit));
                self.exit.$each(visit);
            }
        }
    };
}

operand_walks!(each_operand, edges, iter, core::slice::from_ref, Value, [], [*]);
operand_walks!(each_operand_mut, edges_mut, iter_mut, core::slice::from_mut, &mut Value, [mut], []);

impl Op {
    /// Whether the result depends on the operands alone, and nothing else happens.
    pub fn is_pure(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Symbol(_) | Op::Area(_) | Op::Unary(..) | Op::Binary(..) | Op::Select(..))
    }

    /// Whether it must run even if its result is not used.
    pub fn has_effect(&self) -> bool {
        !self.is_pure() && !matches!(self, Op::Load(Access { region: Region::Data | Region::Header, .. }))
    }

    pub fn site_mut(&mut self) -> Option<&mut Site> {
        match self {
            Op::Call(.., site) | Op::Check(_, site) | Op::Index(.., site) | Op::Poll(site) => Some(site),
            Op::Load(Access { region: Region::Device(site), .. }) => Some(site),
            Op::Store(Access { region: Region::Device(site), .. }, _) => Some(site),
            _ => None,
        }
    }

    pub fn symbol_mut(&mut self) -> Option<&mut SymbolId> {
        match self {
            Op::Symbol(symbol) | Op::Call(Callee::Direct(symbol), ..) => Some(symbol),
            _ => None,
        }
    }
}
