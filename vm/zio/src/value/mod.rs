//! Run-time values.

mod compare;
mod convert;
mod list;
mod map;
mod objects;
mod print;
mod vector;

use std::cell::Cell;
use std::mem::MaybeUninit;

use smol_str::SmolStr;

pub(crate) use self::convert::Origins;
pub(crate) use self::list::List;
pub(crate) use self::map::Map;
pub(crate) use self::objects::{About, Buffer, Closure, Condition, Defined, Extern, ExternBody, Function, MacroObject};
pub(crate) use self::print::{Style, write_atom};
pub(crate) use self::vector::{Items, Vector};
use crate::F64Buffer;
use crate::builtins::Builtin;
use crate::code::Ident;
use crate::heap::{Copier, Gc, Heap, Marker, Trace};
use crate::vm::{Channel, Fault, Future, Namespace, Outcome};
use crate::zos::{Class, Generic, Instance};

/// Every payload is one integer-like word, so that a value travels in two machine registers.
#[derive(Clone, Copy)]
pub(crate) enum Value {
    Nil,
    False,
    True,
    /// In a variable or a slot that has no value. The program never gets hold of it.
    Unbound,
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Char(u64),
    Native(&'static Builtin),
    Str(Gc<SmolStr>),
    Keyword(Gc<SmolStr>),
    Symbol(Gc<Ident>),
    List(List),
    Vector(Gc<Vector>),
    Map(Gc<Map>),
    Closure(Gc<Closure>),
    Extern(Gc<Extern>),
    Macro(Gc<MacroObject>),
    Buffer(Gc<Buffer>),
    Doubles(Gc<F64Buffer>),
    /// An atom, or inside the VM a variable that closures share.
    Cell(Gc<Cell<Value>>),
    Future(Gc<Future>),
    Channel(Gc<Channel>),
    Condition(Gc<Condition>),
    Instance(Gc<Instance>),
    Class(Gc<Class>),
    Generic(Gc<Generic>),
    /// An operand of internal builtins.
    Namespace(Gc<Namespace>),
}

/// Evaluates `$then` with the pointer that the value holds, or else `$otherwise`.
macro_rules! with_pointer {
    ($value:expr, $pointer:ident => $then:expr, $otherwise:expr) => {
        with_pointer!(@ $value, $pointer, $then, $otherwise,
            Str Keyword Symbol Vector Map Closure Extern Macro Buffer Doubles Cell Future Channel Condition Instance
            Class Generic Namespace)
    };
    (@ $value:expr, $pointer:ident, $then:expr, $otherwise:expr, $($variant:ident)*) => {
        match $value {
            $(Value::$variant($pointer) => $then,)*
            Value::List(List(Some($pointer))) => $then,
            Value::Nil | Value::False | Value::True | Value::Unbound | Value::List(List(None)) => $otherwise,
            Value::Int(_) | Value::Float(_) | Value::Char(_) | Value::Native(_) => $otherwise,
        }
    };
}
use with_pointer;

impl Trace for Value {
    #[inline]
    fn mark(&self, marker: &mut Marker) {
        with_pointer!(self, pointer => pointer.mark(marker), ());
    }

    fn relink(&mut self, copier: &mut Copier) {
        with_pointer!(self, pointer => pointer.relink(copier), ());
    }
}

impl From<bool> for Value {
    #[inline]
    fn from(value: bool) -> Value {
        if value { Value::True } else { Value::False }
    }
}

impl From<f64> for Value {
    #[inline]
    fn from(value: f64) -> Value {
        Value::Float(value.to_bits())
    }
}

impl From<char> for Value {
    fn from(value: char) -> Value {
        Value::Char(value.into())
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Value {
        Value::Int(value as i64)
    }
}

impl Value {
    /// Copies word by word. One wide load of a value that was just stored as two words would stall the processor.
    #[inline(always)]
    pub(crate) fn load(value: &Value) -> Value {
        let words = std::ptr::from_ref(value).cast::<MaybeUninit<u64>>();
        // SAFETY: a value is two aligned words, and `MaybeUninit` carries padding and pointers unchanged.
        unsafe { std::mem::transmute([words.read_volatile(), words.add(1).read_volatile()]) }
    }

    #[inline(always)]
    pub(crate) fn is_true(self) -> bool {
        !matches!(self, Value::Nil | Value::False)
    }

    #[inline(always)]
    pub(crate) fn bound(self) -> Option<Value> {
        if matches!(self, Value::Unbound) { None } else { Some(self) }
    }

    pub(crate) fn address(self) -> Option<usize> {
        with_pointer!(self, pointer => Some(pointer.address()), None)
    }

    pub(crate) fn is_function(self) -> bool {
        matches!(self, Value::Closure(_) | Value::Native(_) | Value::Extern(_) | Value::Generic(_))
    }

    /// The name under which a native function prints. Some builtins are written in Zio, which must not show.
    pub(crate) fn native_name<'a>(self) -> Option<&'a str> {
        match self {
            Value::Native(builtin) => Some(builtin.name),
            Value::Extern(function) => Some(&function.get_ref().name),
            Value::Closure(closure) => closure.function.builtin.map(|builtin| builtin.name),
            _ => None,
        }
    }

    pub(crate) fn type_name(self) -> &'static str {
        match self {
            _ if self.native_name().is_some() => "native-fn",
            Value::Nil | Value::Unbound => "nil",
            Value::False | Value::True => "boolean",
            Value::Int(_) => "integer",
            Value::Float(_) => "float",
            Value::Char(_) => "character",
            Value::Str(_) => "string",
            Value::Keyword(_) => "keyword",
            Value::Symbol(_) => "symbol",
            Value::List(_) => "list",
            Value::Vector(_) => "vector",
            Value::Map(_) => "map",
            Value::Closure(_) | Value::Native(_) | Value::Extern(_) => "fn",
            Value::Macro(_) => "macro",
            Value::Buffer(_) => "buffer",
            Value::Doubles(_) => "f64-buffer",
            Value::Future(_) => "future",
            Value::Channel(_) => "channel",
            Value::Cell(_) | Value::Condition(_) | Value::Namespace(_) => "object",
            Value::Instance(_) | Value::Class(_) | Value::Generic(_) => "object",
        }
    }

    #[inline]
    pub(crate) fn int(self) -> Outcome<i64> {
        if let Value::Int(value) = self { Ok(value) } else { Err(Fault::expected("integer", self)) }
    }

    /// Either kind of number, as a Float.
    pub(crate) fn float(self) -> Outcome<f64> {
        match self {
            Value::Int(value) => Ok(value as f64),
            Value::Float(bits) => Ok(f64::from_bits(bits)),
            _ => Err(Fault::expected("number", self)),
        }
    }

    pub(crate) fn char(self) -> Outcome<char> {
        let scalar = if let Value::Char(scalar) = self { char::from_u32(scalar as u32) } else { None };
        scalar.ok_or_else(|| Fault::expected("character", self))
    }

    pub(crate) fn str<'a>(self) -> Outcome<&'a SmolStr> {
        if let Value::Str(text) = self { Ok(text.get_ref()) } else { Err(Fault::expected("string", self)) }
    }

    /// The text of a string, a symbol or a keyword.
    #[inline]
    pub(crate) fn name<'a>(self) -> Outcome<&'a SmolStr> {
        match self {
            Value::Str(text) | Value::Keyword(text) => Ok(text.get_ref()),
            Value::Symbol(ident) => Ok(&ident.get_ref().name),
            _ => Err(Fault::expected("symbol, keyword or string", self)),
        }
    }

    /// The elements of a list, a vector or `nil`.
    pub(crate) fn items<'a>(self) -> Outcome<Items<'a>> {
        match self {
            Value::Nil => Ok(Items::List(List(None))),
            Value::List(list) => Ok(Items::List(list)),
            Value::Vector(vector) => Ok(vector.get_ref().iter()),
            _ => Err(Fault::expected("list or vector", self)),
        }
    }
}

impl Heap {
    pub(crate) fn string(&mut self, text: impl Into<SmolStr>) -> Value {
        Value::Str(self.add(text.into()))
    }

    pub(crate) fn keyword(&mut self, name: impl Into<SmolStr>) -> Value {
        Value::Keyword(self.add(name.into()))
    }

    pub(crate) fn symbol(&mut self, name: impl Into<SmolStr>) -> Value {
        Value::Symbol(self.add(Ident::plain(name.into())))
    }

    pub(crate) fn symbols<'a>(&mut self, names: impl IntoIterator<Item = &'a SmolStr>) -> Value {
        let symbols: Vec<_> = names.into_iter().map(|name| self.symbol(name.clone())).collect();
        self.list(&symbols)
    }

    pub(crate) fn cell(&mut self, value: Value) -> Value {
        Value::Cell(self.add(Cell::new(value)))
    }
}
