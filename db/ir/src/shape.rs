//! What a value looks like in memory, as plain data. It is all that migrating, watching and setting state need.
//!
//! Whatever is counted is one pointer. Its object starts with the count, where zero means that it lives for ever.

use std::sync::Arc;

use autolive_base::Hash;
use autolive_vm::bytecode::Width;
use autolive_vm::ops;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::image::Id;

/// A string's object holds its length here, and any other object the slot of the code that destroys it.
pub const SECOND_WORD: u32 = 4;
/// Where a string's bytes or an object's fields start.
pub const CONTENT: u32 = 8;
/// The fields of a list's or a slice's object.
pub const LIST_LEN: u32 = 8;
pub const LIST_CAPACITY: u32 = 12;
pub const LIST_DATA: u32 = 16;
pub const LIST_SIZE: u32 = 20;

/// A type, and then all that can be reached from it. They refer to each other by position.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, salsa::SalsaValue)]
pub struct Schema(pub Arc<[Shape]>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub name: Arc<str>,
    /// Covers the layout of every value that can be reached from one of this type.
    pub fingerprint: Hash,
    pub size: u32,
    pub kind: Kind,
    /// For one that holds counts.
    pub counting: Option<Counting>,
    pub zero: Fill,
}

/// Each takes the address of a value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counting {
    pub retain: Id,
    pub release: Id,
}

/// How cleared memory gets a first value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fill {
    Zeros,
    /// It takes the address.
    Code(Id),
    Impossible,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Bool,
    Char,
    Number(Number),
    Text,
    Array {
        element: u32,
        len: u32,
    },
    /// One that is sparse may be cleared, as its first word shows, and then holds no value.
    Record {
        fields: Vec<Field>,
        is_sparse: bool,
    },
    Choice {
        tag: Number,
        variants: Vec<Variant>,
    },
    /// A slice is a value, which shares its object only until it is written.
    List {
        element: u32,
        is_value: bool,
        destroy: Id,
    },
    Object(Object),
    /// Its object's content starts with a slot. That slot's [`crate::image::Holder`] tells the rest.
    Closure,
    /// A spec value: as a closure, with the address of a table in place of the slot.
    Boxed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Number {
    Int { bits: u8, signed: bool },
    Float,
    Double,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub role: Role,
    /// Offsets and the size count from the start of the object.
    pub fields: Vec<Field>,
    pub size: u32,
    pub destroy: Id,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// It stands for its one field.
    Wrapper,
    /// It has a count, a list of sparse entries (hash, key, value), and an index, which the code builds anew.
    Map(Id),
    /// Its one field is a map.
    Set,
    /// What a closure or a spec value holds.
    Captures,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: Arc<str>,
    pub offset: u32,
    pub shape: u32,
    /// Otherwise its type's zero is.
    pub default: Option<Id>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub name: Arc<str>,
    /// The tag, as it is loaded.
    pub bits: u64,
    pub fields: Vec<Field>,
}

/// A shape within its schema.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    schema: &'a Schema,
    position: u32,
}

impl Schema {
    pub fn root(&self) -> Type<'_> {
        Type { schema: self, position: 0 }
    }
}

impl<'a> Type<'a> {
    pub fn shape(self) -> &'a Shape {
        &self.schema.0[self.position as usize]
    }

    /// What gives it again, with no borrow.
    pub fn schema(self) -> (Schema, u32) {
        (self.schema.clone(), self.position)
    }

    pub fn kind(self) -> &'a Kind {
        &self.shape().kind
    }

    pub fn part(self, position: u32) -> Type<'a> {
        Type { position, ..self }
    }

    /// For a map: the field that holds its list of entries, the type of an entry, and an entry's key and value.
    pub fn entries(self) -> Option<(&'a Field, Type<'a>, [&'a Field; 2])> {
        let Kind::Object(object) = self.kind() else { return None };
        let list = object.fields.get(1).filter(|_| matches!(object.role, Role::Map(_)))?;
        let &Kind::List { element, .. } = self.part(list.shape).kind() else { return None };
        let Kind::Record { fields, .. } = self.part(element).kind() else { return None };
        Some((list, self.part(element), [fields.get(1)?, fields.get(2)?]))
    }

    /// Whether the test holds for this type, or for one that a value of it can hold.
    pub fn reaches(self, mut test: impl FnMut(Type<'a>) -> bool) -> bool {
        let (mut work, mut seen) = (vec![self], FxHashSet::default());
        while let Some(ty) = work.pop() {
            if test(ty) {
                return true;
            }
            let parts: Vec<u32> = match ty.kind() {
                Kind::Array { element, .. } | Kind::List { element, .. } => vec![*element],
                Kind::Record { fields, .. } | Kind::Object(Object { fields, .. }) => {
                    fields.iter().map(|field| field.shape).collect()
                }
                Kind::Choice { variants, .. } => {
                    variants.iter().flat_map(|variant| &variant.fields).map(|field| field.shape).collect()
                }
                Kind::Bool | Kind::Char | Kind::Number(_) | Kind::Text | Kind::Closure | Kind::Boxed => Vec::new(),
            };
            work.extend(parts.into_iter().filter(|&part| seen.insert(part)).map(|part| self.part(part)));
        }
        false
    }
}

impl std::ops::Deref for Type<'_> {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        self.shape()
    }
}

impl Kind {
    /// Whether a first word of zero means that there is no value.
    pub fn may_be_cleared(&self) -> bool {
        self.holds_code()
            || matches!(self, Kind::Text | Kind::List { .. } | Kind::Object(_) | Kind::Record { is_sparse: true, .. })
    }

    pub fn holds_code(&self) -> bool {
        matches!(self, Kind::Closure | Kind::Boxed)
    }
}

impl Number {
    /// How it is loaded and stored.
    pub fn access(self) -> (ops::Type, Width) {
        match self {
            Number::Int { bits: 8, signed } => (ops::Type::I32, if signed { Width::I8 } else { Width::U8 }),
            Number::Int { bits: 16, signed } => (ops::Type::I32, if signed { Width::I16 } else { Width::U16 }),
            Number::Int { bits: 64, .. } => (ops::Type::I64, Width::Full),
            Number::Int { .. } => (ops::Type::I32, Width::Full),
            Number::Float => (ops::Type::F32, Width::Full),
            Number::Double => (ops::Type::F64, Width::Full),
        }
    }

    pub fn size(self) -> u32 {
        let (ty, width) = self.access();
        width.bytes(ty)
    }
}
