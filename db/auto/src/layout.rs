//! How values lie in memory, which is the same on every target, and what follows from the parts of a type.

use autolive_base::{Db, Hash};
pub(crate) use autolive_ir::shape::{CONTENT, SECOND_WORD};
use autolive_vm::bytecode::Width;
use autolive_vm::ops::Type;
use rustc_hash::FxHashSet;

use crate::decl::DeclKind;
use crate::prelude::known;
use crate::ty::{Compound, Head, Int, Ty};
use crate::{settle, settled};

pub(crate) const MAX_SIZE: u32 = 1 << 28;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: u32,
    pub align: u32,
    /// Whether a copy must update counts.
    pub counted: bool,
    /// The offset of each field, for each variant. A struct is one variant.
    pub offsets: Vec<Vec<u32>>,
    pub flaw: Option<Flaw>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flaw {
    TooLarge,
    Infinite,
}

/// A value that fits in a register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub ty: Type,
    pub width: Width,
}

impl Scalar {
    pub(crate) const WORD: Scalar = Scalar { ty: Type::I32, width: Width::Full };

    pub(crate) fn of(int: Int) -> Scalar {
        let width = match (int.bits, int.signed) {
            (8, false) => Width::U8,
            (8, true) => Width::I8,
            (16, false) => Width::U16,
            (16, true) => Width::I16,
            _ => Width::Full,
        };
        Scalar { ty: if int.bits == 64 { Type::I64 } else { Type::I32 }, width }
    }
}

impl<'db> Ty<'db> {
    pub(crate) fn is_pointer(self, db: &'db dyn Db) -> bool {
        self == Ty::Str
            || matches!(self.head(db), Some(Head::Slice | Head::Function))
            || self.is_handle(db)
            || self.is_kind(db, DeclKind::Spec)
    }

    /// The integer type that it is stored as, if any.
    pub(crate) fn storage(self, db: &'db dyn Db) -> Option<Int> {
        match self {
            Ty::Int(int) => Some(int),
            Ty::Bool => Some(Int { bits: 8, signed: false }),
            Ty::Char => Some(Int { bits: 32, signed: false }),
            _ if self.is_plain_enum(db) => self.definition(db)?.tag,
            _ => None,
        }
    }

    pub(crate) fn scalar(self, db: &'db dyn Db) -> Option<Scalar> {
        match self {
            Ty::Float => Some(Scalar { ty: Type::F32, width: Width::Full }),
            Ty::Double => Some(Scalar { ty: Type::F64, width: Width::Full }),
            Ty::Compound(compound) => compound_layout(db, compound).scalar,
            _ => self.storage(db).map(Scalar::of).or((self == Ty::Str).then_some(Scalar::WORD)),
        }
    }

    /// Of the fields of its object, for a handle.
    pub(crate) fn layout(self, db: &'db dyn Db) -> &'db Layout {
        static NONE: Layout = Layout { size: 0, align: 1, counted: false, offsets: Vec::new(), flaw: None };
        match self {
            Ty::Compound(compound) if self.is_handle(db) => object_layout(db, compound),
            Ty::Compound(compound) => &compound_layout(db, compound).layout,
            _ => &NONE,
        }
    }

    pub(crate) fn size(self, db: &'db dyn Db) -> u32 {
        self.scalar(db).map_or_else(|| self.layout(db).size, |scalar| scalar.width.bytes(scalar.ty))
    }

    pub(crate) fn align(self, db: &'db dyn Db) -> u32 {
        self.scalar(db).map_or_else(|| self.layout(db).align.max(1), |scalar| scalar.width.bytes(scalar.ty).min(4))
    }

    pub(crate) fn is_counted(self, db: &'db dyn Db) -> bool {
        if let Ty::Compound(compound) = self { compound_layout(db, compound).layout.counted } else { self == Ty::Str }
    }

    pub(crate) fn flaw(self, db: &'db dyn Db) -> Option<Flaw> {
        if let Ty::Compound(compound) = self { compound_layout(db, compound).layout.flaw } else { None }
    }

    /// The types directly inside, behind a pointer or not.
    fn parts(self, db: &'db dyn Db) -> impl Iterator<Item = Ty<'db>> {
        let is_opaque = !self.is_kind(db, DeclKind::Struct) && !self.is_kind(db, DeclKind::Enum) || self.is_handle(db);
        let fields = self.fields(db).iter().chain(self.variants(db).iter().flat_map(|variant| &variant.fields));
        let args = self.args(db).iter().copied().filter(move |_| is_opaque);
        args.chain(fields.map(|field| field.ty).filter(move |_| !is_opaque))
    }

    /// This type and all that `parts` leads to, each once.
    fn reachable<I: Iterator<Item = Ty<'db>>>(self, db: &'db dyn Db, parts: impl Fn(Ty<'db>) -> I) -> Vec<Ty<'db>> {
        let (mut found, mut seen, mut next) = (vec![self], FxHashSet::from_iter([self]), 0);
        while let Some(&ty) = found.get(next).filter(|_| next < 100_000) {
            found.extend(parts(ty).filter(|&part| !part.is_too_large(db) && seen.insert(part)));
            next += 1;
        }
        found
    }

    /// Whether it holds itself other than through a pointer.
    pub(crate) fn contains_itself(self, db: &'db dyn Db) -> bool {
        let inline = |ty: Ty<'db>| ty.parts(db).filter(|part| !part.is_pointer(db));
        self.reachable(db, inline).into_iter().flat_map(inline).any(|part| part.decl(db) == self.decl(db))
    }

    /// The part that keeps it from having the property.
    pub(crate) fn lacks(self, db: &'db dyn Db, property: Property) -> Option<Ty<'db>> {
        match self {
            Ty::Compound(_) => lacking_part(db, self, property),
            _ => (self == Ty::Void && property == Property::Display).then_some(self),
        }
    }

    /// Covers the layout of every value that can be reached from one of this type.
    pub(crate) fn fingerprint(self, db: &'db dyn Db) -> Hash {
        if let Ty::Compound(compound) = self { fingerprint(db, compound) } else { Hash::of(&self.qualified(db)) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Property {
    Display,
    Equality,
    Zero,
    /// Its zero value is all zero bits.
    ZeroBits,
    /// It can be kept as constant data.
    Frozen,
    /// A deep copy of it is an ordinary one.
    Flat,
}

#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _, _| None, cycle_fn = |_, cycle, last, new, _, _| settled(cycle, last, new))]
fn lacking_part<'db>(db: &'db dyn Db, ty: Ty<'db>, property: Property) -> Option<Ty<'db>> {
    let is_function = |ty: Ty<'db>| ty.head(db) == Some(&Head::Function);
    let is_dynamic = |ty: Ty<'db>| is_function(ty) || ty.is_kind(db, DeclKind::Spec);
    let parts = |ty: Ty<'db>| -> std::vec::IntoIter<Ty<'db>> {
        match (property, ty.variants(db).first()) {
            _ if is_dynamic(ty) => Vec::new(),
            (Property::Zero | Property::ZeroBits, _) if ty.is_pointer(db) || ty.array_len(db) == Some(0) => Vec::new(),
            (Property::Zero | Property::ZeroBits, Some(first)) => first.fields.iter().map(|field| field.ty).collect(),
            _ => ty.parts(db).collect(),
        }
        .into_iter()
    };
    ty.reachable(db, parts).into_iter().find(|&part| match property {
        Property::Display => is_function(part),
        Property::Equality => is_dynamic(part),
        Property::Zero => is_dynamic(part) || part.decl(db) == Some(known(db).result),
        Property::ZeroBits => part.is_pointer(db) || part.variants(db).first().is_some_and(|first| first.number != 0),
        Property::Frozen => is_dynamic(part) || part.is_handle(db),
        Property::Flat => part.is_handle(db) || part.is_kind(db, DeclKind::Spec),
    })
}

#[salsa::tracked(returns(copy))]
fn fingerprint<'db>(db: &'db dyn Db, compound: Compound<'db>) -> Hash {
    let methods = |ty: Ty<'db>| {
        let table = if ty.is_kind(db, DeclKind::Spec) { crate::methods::dynamic_methods(db, ty) } else { Vec::new() };
        table.into_iter().map(|method| (method, crate::items::signature(db, method)))
    };
    let passed = |ty| {
        methods(ty).flat_map(|(method, signature)| {
            signature.params.iter().map(|param| param.ty).chain([crate::items::result_type(db, method)])
        })
    };
    let describe = |ty: Ty<'db>| {
        let names: Vec<_> = ty.fields(db).iter().map(|field| &field.name).collect();
        let variants = ty.variants(db).iter().map(|variant| {
            (&variant.name, variant.number, Vec::from_iter(variant.fields.iter().map(|field| &field.name)))
        });
        let table = methods(ty).map(|(method, signature)| {
            (method.decl(db).name(db), Vec::from_iter(signature.params.iter().map(|param| param.mode)))
        });
        let parts: Vec<_> = ty.parts(db).chain(passed(ty)).map(|part| part.qualified(db)).collect();
        (ty.qualified(db), ty.size(db), names, Vec::from_iter(variants), Vec::from_iter(table), parts)
    };
    let reached = Ty::Compound(compound).reachable(db, |ty| ty.parts(db).chain(passed(ty)));
    Hash::of(&reached.into_iter().map(describe).collect::<Vec<_>>())
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Representation {
    scalar: Option<Scalar>,
    layout: Layout,
}

fn infinite() -> Representation {
    Representation { scalar: None, layout: Layout { flaw: Some(Flaw::Infinite), ..Layout::default() } }
}

#[salsa::tracked(cycle_initial = |_, _, _, _| infinite(), cycle_fn = settle)]
fn compound_layout<'db>(db: &'db dyn Db, compound: Compound<'db>) -> Representation {
    let ty = Ty::Compound(compound);
    if ty.is_pointer(db) {
        return Representation { scalar: Some(Scalar::WORD), layout: Layout { counted: true, ..Layout::default() } };
    }
    let layout = match ty.array_len(db).zip(ty.element(db)) {
        _ if ty.is_too_large(db) => infinite().layout,
        Some((len, element)) => {
            let size = element.size(db).checked_mul(len).filter(|&size| size <= MAX_SIZE);
            let flaw = element.flaw(db).or(size.is_none().then_some(Flaw::TooLarge));
            Layout {
                size: size.unwrap_or(0),
                align: element.align(db),
                counted: element.is_counted(db),
                offsets: Vec::new(),
                flaw,
            }
        }
        None => lay_out(db, ty),
    };
    Representation { scalar: ty.storage(db).map(Scalar::of), layout }
}

#[salsa::tracked(cycle_initial = |_, _, _, _| infinite().layout, cycle_fn = settle)]
fn object_layout<'db>(db: &'db dyn Db, handle: Compound<'db>) -> Layout {
    lay_out(db, Ty::Compound(handle))
}

/// Fields keep their order, so that a struct starts as the one that it inherits from does.
fn lay_out<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Layout {
    let tag = ty.definition(db).and_then(|definition| definition.tag).map_or(0, |tag| u32::from(tag.bits / 8));
    let variants: Vec<_> =
        if tag == 0 { vec![ty.fields(db)] } else { ty.variants(db).iter().map(|variant| &*variant.fields).collect() };
    let parts = || variants.iter().flat_map(|fields| *fields).map(|field| field.ty);
    let align = parts().map(|part| part.align(db)).fold(tag.clamp(1, 4), u32::max);
    let start = u64::from(tag.next_multiple_of(align));
    let mut size = start;
    let mut offsets = Vec::new();
    for fields in &variants {
        let mut end = start;
        offsets.push(Vec::from_iter(fields.iter().map(|field| {
            let offset = end.next_multiple_of(field.ty.align(db).into());
            end = offset + u64::from(field.ty.size(db));
            offset as u32
        })));
        size = size.max(end.next_multiple_of(align.into()));
    }
    match parts().filter_map(|part| part.flaw(db)).max().or((size > MAX_SIZE.into()).then_some(Flaw::TooLarge)) {
        None => {
            Layout { size: size as u32, align, counted: parts().any(|part| part.is_counted(db)), offsets, flaw: None }
        }
        flaw => {
            Layout { flaw, offsets: variants.iter().map(|fields| vec![0; fields.len()]).collect(), ..Layout::default() }
        }
    }
}
