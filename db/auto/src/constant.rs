//! Values that are worked out at compile time, by running the same bytecode that a target would.

use std::sync::Arc;

use autolive_base::Db;
use autolive_ir::evaluate::{Program, evaluate};
use autolive_ir::{Fragment, Literal, Symbol};
use autolive_vm::memory::Memory;

use crate::body::{Body, Id, Op};
use crate::check::body;
use crate::hir::Name;
use crate::layout::{CONTENT, Property, SECOND_WORD};
use crate::lower;
use crate::settle;
use crate::ty::{Head, Instance, Ty};
use crate::unit::{Build, Part, Unit, exposed_code};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Bits(u64),
    Text(Name),
    /// The value as it lies in memory. It links to nothing but other literals.
    Data(Arc<Literal<()>>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Evaluation {
    Value(Constant),
    /// It worked, but holds a handle or code, so each use builds it afresh.
    Rebuilt,
    Failed(String),
    /// It ran into code that has errors, or that waits on this very value.
    Blocked,
}

#[salsa::tracked(cycle_initial = |_, _, _, _| Evaluation::Blocked, cycle_fn = settle)]
pub(crate) fn constant<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Evaluation {
    let body = body(db, instance);
    if body.has_errors() { Evaluation::Blocked } else { compute(db, instance, body, &[], body.routines[0].code) }
}

/// The value of one node, after the statements in `before`. The body need not be finished.
pub(crate) fn compute<'db>(
    db: &'db dyn Db,
    instance: Instance<'db>,
    body: &Body<'db>,
    before: &[Id],
    id: Id,
) -> Evaluation {
    let ty = body[id].ty;
    match &body[id].op {
        Op::Constant(constant) => return Evaluation::Value(constant.clone()),
        Op::Int(_) | Op::Float(..) => return Evaluation::Value(Constant::Bits(lower::literal_bits(&body[id]))),
        _ => {}
    }
    let (mut closures, mut broken) = (Vec::new(), false);
    for &root in before.iter().chain([&id]) {
        body.walk(root, &mut |id| {
            broken |= body[id].ty.has_error(db) || body[id].op == Op::Error;
            closures.extend(if let Op::Closure(routine) = body[id].op { Some(routine) } else { None });
        });
    }
    if broken {
        return Evaluation::Blocked;
    }
    let closure = |routine| {
        (Unit::new(db, Part::Closure(instance, routine)), lower::comptime_closure(db, instance, body, routine))
    };
    let program = Comptime { db, closures: closures.into_iter().map(closure).collect() };
    let root = lower::comptime_value(db, instance, body, before, id);
    let read =
        |memory, address: u64| ty.lacks(db, Property::Frozen).is_none().then(|| freeze(db, memory, address as u32, ty));
    match evaluate(&program, &root, read) {
        Ok(Some(constant)) => Evaluation::Value(constant),
        Ok(None) => Evaluation::Rebuilt,
        Err(why) if why == lower::BROKEN => Evaluation::Blocked,
        Err(why) => Evaluation::Failed(why),
    }
}

struct Comptime<'db> {
    db: &'db dyn Db,
    /// Those of the body that is being checked, which no query can give yet.
    closures: Vec<(Unit<'db>, Fragment<Unit<'db>>)>,
}

impl<'db> Program<Unit<'db>> for Comptime<'db> {
    fn fragment(&self, code: &Unit<'db>) -> &Fragment<Unit<'db>> {
        let own = self.closures.iter().find(|(unit, _)| unit == code);
        own.map_or_else(|| exposed_code(self.db, *code, Build::Comptime), |(_, fragment)| fragment)
    }

    fn size(&self, variable: &Unit<'db>) -> u32 {
        variable.variable(self.db).map_or(0, |variable| variable.size(self.db))
    }

    fn check_cancelled(&self) {
        self.db.stop_if_interrupted();
    }
}

fn freeze<'db>(db: &'db dyn Db, memory: Memory, address: u32, ty: Ty<'db>) -> Constant {
    let mut literal = Literal::plain(vec![0; ty.size(db) as usize]);
    Freezer { db, memory }.copy(&mut literal, 0, address, ty);
    match ty.scalar(db) {
        Some(_) if !ty.is_counted(db) => {
            Constant::Bits(literal.bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        }
        _ => Constant::Data(Arc::new(literal)),
    }
}

/// The object of a string that lives for ever.
pub(crate) fn text_object<K>(bytes: &[u8]) -> Symbol<K> {
    let header = [0, bytes.len() as u32].map(u32::to_le_bytes);
    Symbol::Literal(Arc::new(Literal::plain([header.as_flattened(), bytes].concat())))
}

/// The object of a slice that lives for ever.
pub(crate) fn slice_object<K>(len: u32, elements: Literal<K>) -> Symbol<K> {
    let bytes = [0, 0, len, len, 0].map(u32::to_le_bytes).concat();
    Symbol::Literal(Arc::new(Literal { bytes, links: vec![(lower::LIST_DATA, Symbol::Literal(Arc::new(elements)))] }))
}

struct Freezer<'db> {
    db: &'db dyn Db,
    memory: Memory,
}

impl<'db> Freezer<'db> {
    /// Goes field by field, so that padding is zero and equal values make equal literals.
    fn copy(&self, out: &mut Literal<()>, at: u32, address: u32, ty: Ty<'db>) {
        let Freezer { db, memory } = *self;
        let word = |address: u32| memory.load::<u32>(address);
        let mut bytes = |len: u32| {
            memory.with_bytes(address, len, |bytes| out.bytes[at as usize..][..bytes.len()].copy_from_slice(bytes))
        };
        match ty.head(db) {
            None if ty == Ty::Str => {
                let object = word(address);
                out.links.push((at, memory.with_bytes(object + CONTENT, word(object + SECOND_WORD), text_object)));
            }
            None => bytes(ty.size(db)),
            Some(Head::Slice) => {
                let (element, len) = (ty.args(db)[0], word(word(address) + lower::LIST_LEN));
                let mut elements = Literal::plain(vec![0; (len * element.size(db)) as usize]);
                self.copy_elements(&mut elements, 0, word(word(address) + lower::LIST_DATA), element, len);
                out.links.push((at, slice_object(len, elements)));
            }
            Some(Head::Array) => self.copy_elements(out, at, address, ty.args(db)[0], ty.array_len(db).unwrap_or(0)),
            Some(_) => {
                let (variant, fields) = match ty.definition(db).and_then(|definition| definition.tag) {
                    None => (0, ty.fields(db)),
                    Some(tag) => {
                        bytes(u32::from(tag.bits / 8));
                        let number = tag.wrap(autolive_vm::service::join(word(address), word(address + 4)));
                        let variant = ty.variants(db).iter().position(|variant| variant.number == number).unwrap_or(0);
                        (variant, ty.variants(db).get(variant).map_or(&[][..], |variant| &variant.fields))
                    }
                };
                for (field, offset) in fields.iter().zip(ty.layout(db).offsets.get(variant).into_iter().flatten()) {
                    self.copy(out, at + offset, address + offset, field.ty);
                }
            }
        }
    }

    fn copy_elements(&self, out: &mut Literal<()>, at: u32, address: u32, element: Ty<'db>, len: u32) {
        let size = element.size(self.db);
        (0..len)
            .filter(|_| size > 0)
            .for_each(|index| self.copy(out, at + index * size, address + index * size, element));
    }
}
