//! The types of kernels, and what hints mean.

use std::fmt;

use autolive_vm::ops;
use autolive_zio::defn::{Binding, Body};

use crate::issue::{Flaw, IssueCode};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    I64,
    F64,
    Bool,
    F64Buffer,
    /// Only for results.
    Void,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Type,
}

/// As much of a signature as the hints give.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declared {
    pub params: Vec<Option<Type>>,
    pub has_rest: bool,
    pub result: Option<Type>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edition {
    Scalars = 1,
    Buffers = 2,
}

impl Type {
    const ALL: [Type; 5] = [Type::I64, Type::F64, Type::Bool, Type::F64Buffer, Type::Void];

    /// Its name in Zio.
    pub fn hint(self) -> &'static str {
        ["Integer", "Float", "Boolean", "F64Buffer", "Unit"][self as usize]
    }

    /// How it travels in bytecode. A buffer is the address of an object that is laid out as a slice's.
    pub fn register(self) -> Option<ops::Type> {
        match self {
            Type::I64 => Some(ops::Type::I64),
            Type::F64 => Some(ops::Type::F64),
            Type::Bool | Type::F64Buffer => Some(ops::Type::I32),
            Type::Void => None,
        }
    }

    pub(crate) fn of(binding: &Binding, is_result: bool) -> Result<Type, Flaw> {
        let Binding { name, hint, node } = binding;
        let what = if is_result { format!("the result of `{name}`") } else { format!("`{name}`") };
        let known = Type::ALL.into_iter().find(|ty| hint.as_deref() == Some(ty.hint()));
        let (code, message) = match (known, hint.as_deref()) {
            (Some(Type::Void), _) if !is_result => (IssueCode::UnsupportedType, "only a result can be ^Unit".into()),
            (Some(ty), _) => return Ok(ty),
            (_, None) => (IssueCode::DynamicType, format!("{what} has no type hint")),
            (_, Some("Number")) => (IssueCode::DynamicType, format!("{what} is ^Number; write ^Integer or ^Float")),
            (_, Some("Any")) => (IssueCode::DynamicType, format!("{what} is ^Any, so its type is not known")),
            (_, Some("Nil")) => (IssueCode::NilValue, format!("{what} is ^Nil; a function with no result is ^Unit")),
            (_, Some(other)) => (IssueCode::UnsupportedType, format!("^{other} is not a type of kernels")),
        };
        Err(Flaw { code, node: *node, message })
    }
}

impl Declared {
    pub fn of(body: &Body) -> Declared {
        Declared {
            params: body.params.iter().map(|param| Type::of(param, false).ok()).collect(),
            has_rest: body.rest.is_some(),
            result: Type::of(&body.result, true).ok(),
        }
    }

    pub fn signature(&self) -> Option<Signature> {
        let params = self.params.iter().copied().collect::<Option<_>>().filter(|_| !self.has_rest)?;
        Some(Signature { params, result: self.result? })
    }

    pub(crate) fn edition(&self) -> Edition {
        let has_buffer = self.params.iter().chain([&self.result]).any(|&ty| ty == Some(Type::F64Buffer));
        if has_buffer { Edition::Buffers } else { Edition::Scalars }
    }
}

impl Edition {
    pub fn parse(name: &str) -> Option<Edition> {
        [Edition::Scalars, Edition::Buffers].into_iter().find(|edition| edition.to_string() == name)
    }
}

impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "zio-calx-kernel/{}", *self as u8)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(|param| format!("{param:?}")).collect();
        write!(f, "({})->{:?}", params.join(","), self.result)
    }
}
