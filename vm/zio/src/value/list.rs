//! Lists: chains of pairs that know their length.

use super::Value;
use crate::heap::{Gc, Heap, Object, trace_fields};

#[derive(Clone, Copy)]
pub(crate) struct List(pub(crate) Option<Gc<Pair>>);

#[derive(Clone)]
pub(crate) struct Pair {
    pub(crate) first: Value,
    pub(crate) rest: List,
    length: usize,
}

trace_fields!(List: 0);
trace_fields!(Pair: first, rest);
impl Object for Pair {}

impl List {
    pub(crate) fn length(self) -> usize {
        self.0.map_or(0, |pair| pair.length)
    }

    /// The list as a value, with `nil` for the empty one.
    pub(crate) fn or_nil(self) -> Value {
        if self.0.is_some() { Value::List(self) } else { Value::Nil }
    }

    pub(crate) fn pairs(self) -> impl Iterator<Item = Gc<Pair>> {
        std::iter::successors(self.0, |pair| pair.rest.0)
    }
}

impl Heap {
    pub(crate) fn cons(&mut self, first: Value, rest: List) -> List {
        List(Some(self.add(Pair { first, rest, length: rest.length() + 1 })))
    }

    /// Puts the items in front of `rest`, the last of them first.
    pub(crate) fn reverse_onto(&mut self, items: impl Iterator<Item = Value>, rest: List) -> Value {
        Value::List(items.fold(rest, |rest, item| self.cons(item, rest)))
    }

    pub(crate) fn list(&mut self, items: &[Value]) -> Value {
        self.reverse_onto(items.iter().rev().copied(), List(None))
    }
}
