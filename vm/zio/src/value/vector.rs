//! Vectors. A short one is a plain array, since a chunk of a persistent one takes a kilobyte.

use imbl::shared_ptr::RcK;
use smallvec::SmallVec;

use super::{List, Value};
use crate::heap::{Copier, Heap, Marker, Object, Trace};

type Tree = imbl::GenericVector<Value, RcK>;

#[derive(Clone)]
pub(crate) enum Vector {
    Short(SmallVec<[Value; 3]>),
    Long(Tree),
}

const MAX_SHORT: usize = 32;
/// Roughly what changing a tree copies.
const PATH_BYTES: usize = 1200;

/// The elements of a sequence.
pub(crate) enum Items<'a> {
    List(List),
    Short(std::slice::Iter<'a, Value>),
    Long(Box<imbl::vector::Iter<'a, Value, RcK>>),
}

impl Vector {
    pub(crate) fn len(&self) -> usize {
        match self {
            Vector::Short(items) => items.len(),
            Vector::Long(tree) => tree.len(),
        }
    }

    pub(crate) fn get(&self, index: usize) -> Option<Value> {
        match self {
            Vector::Short(items) => items.get(index).copied(),
            Vector::Long(tree) => tree.get(index).copied(),
        }
    }

    pub(crate) fn iter(&self) -> Items<'_> {
        match self {
            Vector::Short(items) => Items::Short(items.iter()),
            Vector::Long(tree) => Items::Long(Box::new(tree.iter())),
        }
    }

    pub(crate) fn appended(&self, heap: &mut Heap, more: impl ExactSizeIterator<Item = Value>) -> Value {
        let mut tree = match self {
            Vector::Short(items) if items.len() + more.len() <= MAX_SHORT => {
                let mut all = SmallVec::with_capacity(items.len() + more.len());
                all.extend_from_slice(items);
                all.extend(more);
                return Value::Vector(heap.add(Vector::Short(all)));
            }
            Vector::Short(items) => items.iter().copied().collect(),
            Vector::Long(tree) => tree.clone(),
        };
        heap.grow(more.len() * size_of::<Value>());
        tree.extend(more);
        long(heap, tree)
    }

    /// The index must be in bounds.
    pub(crate) fn replaced(&self, heap: &mut Heap, index: usize, value: Value) -> Value {
        match self {
            Vector::Short(items) => {
                let mut items = SmallVec::from_slice(items);
                items[index] = value;
                Value::Vector(heap.add(Vector::Short(items)))
            }
            Vector::Long(tree) => long(heap, tree.update(index, value)),
        }
    }

    /// The bounds must be in order, and within the length.
    pub(crate) fn slice(&self, heap: &mut Heap, from: usize, to: usize) -> Value {
        match self {
            Vector::Long(tree) if to - from > MAX_SHORT => {
                let mut tree = if to < tree.len() { tree.take(to) } else { tree.clone() };
                match from {
                    0 => {}
                    1 => _ = tree.pop_front(),
                    _ => tree = tree.skip(from),
                }
                long(heap, tree)
            }
            _ => heap.vector((from..to).map(|index| self.get(index).unwrap_or(Value::Nil))),
        }
    }
}

fn long(heap: &mut Heap, tree: Tree) -> Value {
    heap.grow(PATH_BYTES);
    Value::Vector(heap.add(Vector::Long(tree)))
}

impl Heap {
    pub(crate) fn vector(&mut self, items: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>) -> Value {
        Vector::Short(SmallVec::new()).appended(self, items.into_iter())
    }
}

impl Trace for Vector {
    fn mark(&self, marker: &mut Marker) {
        match self {
            Vector::Short(items) => items.mark(marker),
            Vector::Long(tree) => tree.mark(marker),
        }
    }

    fn relink(&mut self, copier: &mut Copier) {
        match self {
            Vector::Short(items) => items.relink(copier),
            Vector::Long(tree) => tree.relink(copier),
        }
    }
}

impl Object for Vector {
    fn weight(&self) -> usize {
        match self {
            Vector::Short(items) if items.spilled() => size_of_val(&items[..]),
            Vector::Short(_) | Vector::Long(_) => 0,
        }
    }
}

impl Iterator for Items<'_> {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        match self {
            Items::List(list) => {
                let pair = list.0?;
                *list = pair.rest;
                Some(pair.first)
            }
            Items::Short(items) => items.next().copied(),
            Items::Long(items) => items.next().copied(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match self {
            Items::List(list) => (list.length(), Some(list.length())),
            Items::Short(items) => items.size_hint(),
            Items::Long(items) => items.size_hint(),
        }
    }
}

impl ExactSizeIterator for Items<'_> {}
