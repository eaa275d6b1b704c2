//! Equality and hashing. Both take time by the number of objects, however often those are shared.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{ExternBody, List, Value, with_pointer};
use crate::deep;
use crate::heap::Heap;

struct Comparison<'a> {
    heap: &'a Heap,
    collections: usize,
    /// Pairs of collections that were found equal. Only a long comparison keeps them.
    known: FxHashSet<(usize, usize)>,
}

impl Heap {
    #[inline]
    pub(crate) fn equal(&self, a: Value, b: Value) -> bool {
        match (a, b) {
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Keyword(a), Value::Keyword(b)) if a.len() < Heap::BYTES_PER_STEP => *a == *b,
            _ if std::mem::discriminant(&a) != std::mem::discriminant(&b) => false,
            _ => Comparison { heap: self, collections: 0, known: FxHashSet::default() }.equal(a, b),
        }
    }

    pub(crate) fn hash(&self, value: Value) -> u32 {
        let Some(slot) = with_pointer!(value, pointer => Some(pointer.hash_slot()), None) else {
            return match value {
                Value::Int(value) => mix(value),
                Value::Float(bits) => mix(canonical(bits)),
                Value::Char(scalar) => mix(scalar),
                Value::Native(builtin) => mix(builtin.name),
                _ => mix(value.is_true()),
            };
        };
        if slot.get() == 0 {
            slot.set(deep(|| self.fresh_hash(value)).max(1));
        }
        slot.get()
    }

    fn fresh_hash(&self, value: Value) -> u32 {
        match value {
            Value::Str(text) | Value::Keyword(text) => mix(text.as_str()),
            Value::Symbol(ident) => mix(ident.name.as_str()),
            Value::Extern(function) => mix(function.name.as_str()),
            Value::List(list) => {
                // From the end, so that each tail is hashed once and nothing recurses along the list.
                let unhashed: Vec<_> = list.pairs().take_while(|pair| pair.hash_slot().get() == 0).collect();
                for pair in unhashed.iter().rev() {
                    pair.hash_slot().set(mix((self.hash(pair.first), self.hash(Value::List(pair.rest)))).max(1));
                }
                self.hash(value)
            }
            Value::Vector(vector) => {
                self.work(vector.len());
                vector.iter().fold(1, |hash, item| mix((hash, self.hash(item))))
            }
            Value::Map(map) => {
                self.work(map.len());
                map.iter().fold(2, |sum, (key, value)| sum.wrapping_add(mix((self.hash(key), self.hash(value)))))
            }
            Value::Doubles(buffer) => {
                self.work(buffer.len());
                buffer.iter().fold(3, |hash, number| mix((hash, canonical(number.to_bits()))))
            }
            Value::Future(future) => mix(future.shared_address()),
            Value::Channel(channel) => mix(channel.shared_address()),
            Value::Class(class) => mix(class.id),
            Value::Generic(generic) => mix(generic.id),
            _ => self.next_hash(),
        }
    }
}

fn mix(value: impl Hash) -> u32 {
    let hash = FxBuildHasher.hash_one((1u8, value));
    (hash ^ (hash >> 32)) as u32
}

/// Every NaN is the same.
fn canonical(bits: u64) -> u64 {
    if f64::from_bits(bits).is_nan() { f64::NAN.to_bits() } else { bits }
}

impl Comparison<'_> {
    fn equal(&mut self, a: Value, b: Value) -> bool {
        match (a, b) {
            (Value::Nil, Value::Nil) | (Value::True, Value::True) | (Value::False, Value::False) => true,
            (Value::Int(a), Value::Int(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => canonical(a) == canonical(b),
            (Value::Char(a), Value::Char(b)) => a == b,
            (Value::Native(a), Value::Native(b)) => a.name == b.name,
            (Value::Str(a), Value::Str(b)) | (Value::Keyword(a), Value::Keyword(b)) => self.same_text(&a, &b),
            (Value::Symbol(a), Value::Symbol(b)) => self.same_text(&a.name, &b.name),
            (Value::Future(a), Value::Future(b)) => a.shared_address() == b.shared_address(),
            (Value::Channel(a), Value::Channel(b)) => a.shared_address() == b.shared_address(),
            (Value::Extern(a), Value::Extern(b)) => match (&a.body, &b.body) {
                (ExternBody::Scoped(..), ExternBody::Scoped(..)) => a.name == b.name,
                _ => a == b,
            },
            (Value::List(List(None)), Value::List(List(None))) => true,
            _ if a.address().is_some() && a.address() == b.address() => true,
            (Value::List(x), Value::List(y)) => x.length() == y.length() && self.collections(a, b),
            (Value::Vector(x), Value::Vector(y)) => x.len() == y.len() && self.collections(a, b),
            (Value::Doubles(x), Value::Doubles(y)) => {
                self.heap.work(x.len().min(y.len()));
                let bits = |number: &f64| canonical(number.to_bits());
                x.iter().map(bits).eq(y.iter().map(bits))
            }
            (Value::Map(x), Value::Map(y)) => x.len() == y.len() && self.collections(a, b),
            _ => false,
        }
    }

    fn same_text(&self, a: &str, b: &str) -> bool {
        self.heap.work(a.len().min(b.len()) / Heap::BYTES_PER_STEP);
        a == b
    }

    /// They are of one kind and one length.
    fn collections(&mut self, a: Value, b: Value) -> bool {
        const SHORT: usize = 256;
        self.collections += 1;
        let pair = a.address().zip(b.address()).filter(|_| self.collections > SHORT);
        if pair.is_some_and(|pair| self.known.contains(&pair)) {
            return true;
        }
        let heap = self.heap;
        let is_equal = deep(|| match (a, b) {
            (Value::Map(a), Value::Map(b)) => a.iter().all(|(key, value)| {
                heap.work(1);
                // Comparing hashes first keeps nested keys that differ from being compared again and again.
                let found = b.find(heap, key, |known| heap.hash(known) == heap.hash(key) && self.equal(known, key));
                found.is_some_and(|(_, other)| self.equal(value, other))
            }),
            _ => a.items().into_iter().flatten().zip(b.items().into_iter().flatten()).all(|(a, b)| {
                heap.work(1);
                self.equal(a, b)
            }),
        });
        self.known.extend(pair.filter(|_| is_equal));
        is_equal
    }
}
