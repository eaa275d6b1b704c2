//! Code as values, and values as code.

use rustc_hash::FxHashMap;

use super::Value;
use crate::code::{Code, Datum, Ident, Shape, Site};
use crate::deep;
use crate::expand::Failure;
use crate::heap::Heap;

/// The code that the arguments of a macro came from, by their addresses. It is how forms that are taken from the call
/// keep their places, though values have none. Its values must be kept alive, or an address could be used again.
#[derive(Default)]
pub(crate) struct Origins {
    by_address: FxHashMap<usize, Code>,
    pub(crate) values: Vec<Value>,
}

impl Heap {
    /// With `origins`, symbols keep their marks. Without, this is `quote`.
    pub(crate) fn value_of(&mut self, code: &Code, mut origins: Option<&mut Origins>) -> Value {
        let value = match &code.datum {
            Datum::Nil | Datum::Error => Value::Nil,
            Datum::Bool(value) => (*value).into(),
            Datum::Int(value) => Value::Int(*value),
            Datum::Float(bits) => Value::Float(*bits),
            Datum::Char(value) => (*value).into(),
            Datum::Str(text) => self.string(text.clone()),
            Datum::Keyword(name) => self.keyword(name.clone()),
            Datum::Symbol(ident) if origins.is_some() => Value::Symbol(self.add(ident.clone())),
            Datum::Symbol(ident) => {
                Value::Symbol(self.add(Ident { hint: ident.hint.clone(), ..Ident::plain(ident.name.clone()) }))
            }
            Datum::Group(shape, items) => {
                let items: Vec<_> =
                    deep(|| items.iter().map(|item| self.value_of(item, origins.as_deref_mut())).collect());
                match shape {
                    Shape::List => self.list(&items),
                    Shape::Vector => self.vector(items),
                    Shape::Map => self.map(&items),
                }
            }
        };
        if let Some((origins, address)) = origins.zip(value.address()) {
            origins.by_address.insert(address, code.clone());
            origins.values.push(value);
        }
        value
    }

    /// What has no origin is put at `site`.
    pub(crate) fn code_of(&self, value: Value, site: Site, origins: &Origins) -> Result<Code, Failure> {
        // Enough for any honest form, and within the memory that analysis may take.
        const MAX_NEW_NODES: usize = 500_000;
        let mut conversion = Conversion { site, origins, budget: MAX_NEW_NODES };
        let code = conversion.code(value, 0);
        self.work(MAX_NEW_NODES - conversion.budget);
        code
    }
}

struct Conversion<'a> {
    site: Site,
    origins: &'a Origins,
    budget: usize,
}

impl Conversion<'_> {
    fn code(&mut self, value: Value, depth: u32) -> Result<Code, Failure> {
        if self.budget == 0 || depth > Code::MAX_DEPTH {
            return Err(Failure::expansion("the form is too deep or too large"));
        }
        self.budget -= 1;
        if let Some(code) = value.address().and_then(|address| self.origins.by_address.get(&address)) {
            return Ok(code.clone());
        }
        let mut group = |shape, items: &mut dyn Iterator<Item = Value>| {
            deep(|| items.map(|item| self.code(item, depth + 1)).collect::<Result<_, _>>())
                .map(|items| Datum::Group(shape, items))
        };
        let datum = match value {
            Value::Nil => Datum::Nil,
            Value::True | Value::False => Datum::Bool(value.is_true()),
            Value::Int(value) => Datum::Int(value),
            Value::Float(bits) => Datum::Float(bits),
            Value::Char(_) => value.char().map_or(Datum::Nil, Datum::Char),
            Value::Str(text) => Datum::Str((*text).clone()),
            Value::Keyword(name) => Datum::Keyword((*name).clone()),
            Value::Symbol(ident) => Datum::Symbol((*ident).clone()),
            Value::List(list) => group(Shape::List, &mut list.pairs().map(|pair| pair.first))?,
            Value::Vector(vector) => group(Shape::Vector, &mut vector.iter())?,
            Value::Map(map) => group(Shape::Map, &mut map.iter().flat_map(<[Value; 2]>::from))?,
            _ => return Err(Failure::expansion(format!("a form cannot hold a value of type {}", value.type_name()))),
        };
        Ok(Code::new(self.site, datum))
    }
}
