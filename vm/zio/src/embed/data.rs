//! Values as the embedder sees them: copies, which need no knowledge of the collector.

use std::sync::Arc;

use crate::value::Value as Inner;
use crate::vm::{Fault, Outcome, Vm};
use crate::{Error, deep};

/// A copy of a Zio value.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    Str(String),
    Keyword(String),
    Symbol(String),
    List(Vec<Value>),
    Vector(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Opaque(Opaque),
}

/// A function, an instance or the like; or a collection nested too deep to copy. It stays alive while this does, and
/// means something only to the context, and the thread, that it came from.
#[derive(Debug, Clone)]
pub struct Opaque(pub(super) Arc<str>);

const MAX_DEPTH: usize = 256;

impl Value {
    /// For a native function that was given this in place of something else.
    pub fn type_error(&self, expected: &str) -> Error {
        let found = match self {
            Value::Nil => "nil",
            Value::Bool(_) => "boolean",
            Value::Int(_) => "integer",
            Value::Float(_) => "float",
            Value::Char(_) => "character",
            Value::Str(_) => "string",
            Value::Keyword(_) => "keyword",
            Value::Symbol(_) => "symbol",
            Value::List(_) => "list",
            Value::Vector(_) => "vector",
            Value::Map(_) => "map",
            Value::Opaque(opaque) => opaque.type_name(),
        };
        Error::wrong_type(expected, found)
    }
}

impl Opaque {
    /// What `type` says of it.
    pub fn type_name(&self) -> &str {
        &self.0
    }

    fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Opaque) -> bool {
        self.address() == other.address()
    }
}

impl Vm {
    pub(super) fn copy_out(&mut self, value: Inner) -> Outcome<Value> {
        self.copy_nested(value, 0, &mut 0)
    }

    fn copy_nested(&mut self, value: Inner, depth: usize, bytes: &mut usize) -> Outcome<Value> {
        *bytes += size_of::<Value>() + if let Inner::Str(text) = value { text.len() } else { 0 };
        self.check_size(*bytes)?;
        let mut part = |part| deep(|| self.copy_nested(part, depth + 1, bytes));
        Ok(match value {
            Inner::Nil => Value::Nil,
            Inner::True | Inner::False => Value::Bool(value.is_true()),
            Inner::Int(value) => Value::Int(value),
            Inner::Float(_) => Value::Float(value.float()?),
            Inner::Char(_) => Value::Char(value.char()?),
            Inner::Str(text) => Value::Str(text.to_string()),
            Inner::Keyword(name) => Value::Keyword(name.to_string()),
            Inner::Symbol(ident) => Value::Symbol(ident.name.to_string()),
            Inner::List(_) if depth < MAX_DEPTH => Value::List(value.items()?.map(part).collect::<Outcome<_>>()?),
            Inner::Vector(_) if depth < MAX_DEPTH => Value::Vector(value.items()?.map(part).collect::<Outcome<_>>()?),
            Inner::Map(map) if depth < MAX_DEPTH => {
                Value::Map(map.iter().map(|(key, value)| Ok((part(key)?, part(value)?))).collect::<Outcome<_>>()?)
            }
            _ => {
                let opaque = Opaque(value.type_name().into());
                self.heap.grow(size_of::<Value>());
                self.embedding.lent.insert(opaque.address(), (opaque.clone(), value));
                Value::Opaque(opaque)
            }
        })
    }

    pub(super) fn copy_in(&mut self, value: &Value) -> Outcome {
        Ok(match value {
            Value::Nil => Inner::Nil,
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => Inner::Int(*value),
            Value::Float(value) => (*value).into(),
            Value::Char(value) => (*value).into(),
            Value::Str(text) => self.heap.string(text),
            Value::Keyword(name) => self.heap.keyword(name),
            Value::Symbol(name) => self.heap.symbol(name),
            Value::List(items) => self.copy_all_in(items).map(|items| self.heap.list(&items))?,
            Value::Vector(items) => self.copy_all_in(items).map(|items| self.heap.vector(items))?,
            Value::Map(entries) => {
                let flat = self.copy_all_in(entries.iter().flat_map(|(key, value)| [key, value]))?;
                self.heap.map(&flat)
            }
            Value::Opaque(opaque) => {
                let lent = self.embedding.lent.get(&opaque.address());
                lent.ok_or_else(|| Fault::error("the value belongs to another context or thread"))?.1
            }
        })
    }

    pub(super) fn copy_all_in<'a>(&mut self, values: impl IntoIterator<Item = &'a Value>) -> Outcome<Vec<Inner>> {
        deep(|| values.into_iter().map(|value| self.copy_in(value)).collect())
    }
}
