//! Maps, in the order of insertion. A small one is searched in a line; a large one has a persistent index by hash.

use imbl::shared_ptr::RcK;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::Value;
use crate::heap::{Copier, Heap, Marker, Object, Trace};

type Entry = (Value, Value);

#[derive(Clone)]
pub(crate) enum Map {
    Small(Vec<Entry>),
    Large(Box<Indexed>),
}

#[derive(Clone, Default)]
pub(crate) struct Indexed {
    /// A removed entry leaves `Unbound` as its key, until there are many such.
    entries: imbl::GenericVector<Entry, RcK>,
    positions: imbl::GenericHashMap<u32, SmallVec<[u32; 2]>, FxBuildHasher, RcK>,
    removed: usize,
}

const MAX_SMALL: usize = 12;
/// Roughly what changing a shared large map copies, and what an entry takes with its place in the index.
const PATH_BYTES: usize = 4000;
const ENTRY_BYTES: usize = 96;

impl Map {
    pub(crate) const EMPTY: Map = Map::Small(Vec::new());

    pub(crate) fn len(&self) -> usize {
        match self {
            Map::Small(entries) => entries.len(),
            Map::Large(map) => map.entries.len() - map.removed,
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry> {
        let (small, large) = match self {
            Map::Small(entries) => (&entries[..], None),
            Map::Large(map) => (&[][..], Some(Box::new(map.entries.iter()))),
        };
        small.iter().chain(large.into_iter().flatten()).copied().filter(|(key, _)| key.bound().is_some())
    }

    /// The position and the value of the entry whose key passes `is_key`.
    pub(super) fn find(
        &self,
        heap: &Heap,
        key: Value,
        mut is_key: impl FnMut(Value) -> bool,
    ) -> Option<(usize, Value)> {
        let mut check = |(position, &(known, value)): (usize, &Entry)| is_key(known).then_some((position, value));
        match self {
            Map::Small(entries) => entries.iter().enumerate().find_map(check),
            Map::Large(map) => {
                let mut positions = map.positions.get(&heap.hash(key))?.iter().map(|&position| position as usize);
                positions.find_map(|position| check((position, &map.entries[position])))
            }
        }
    }

    fn position(&self, heap: &Heap, key: Value) -> Option<(usize, Value)> {
        self.find(heap, key, |known| heap.equal(known, key))
    }

    pub(crate) fn get(&self, heap: &Heap, key: Value) -> Option<Value> {
        self.position(heap, key).map(|(_, value)| value)
    }

    pub(crate) fn insert(&mut self, heap: &mut Heap, key: Value, value: Value) {
        match (self.position(heap, key), &mut *self) {
            (Some((position, _)), Map::Small(entries)) => entries[position].1 = value,
            (Some((position, _)), Map::Large(map)) => map.entries[position].1 = value,
            (None, Map::Small(entries)) if entries.len() < MAX_SMALL => {
                entries.reserve_exact(1);
                entries.push((key, value));
            }
            (None, Map::Small(entries)) => *self = Map::indexed(heap, entries.iter().copied().chain([(key, value)])),
            (None, Map::Large(map)) => map.push(heap, (key, value)),
        }
    }

    pub(crate) fn remove(&mut self, heap: &mut Heap, key: Value) {
        let Some((position, _)) = self.position(heap, key) else { return };
        match self {
            Map::Small(entries) => _ = entries.remove(position),
            Map::Large(map) => {
                map.entries[position] = (Value::Unbound, Value::Nil);
                map.removed += 1;
                map.positions.entry(heap.hash(key)).or_default().retain(|known| *known as usize != position);
                if map.removed * 2 > map.entries.len() {
                    *self = Map::indexed(heap, self.iter());
                }
            }
        }
    }

    fn indexed(heap: &mut Heap, entries: impl Iterator<Item = Entry>) -> Map {
        let mut map = Indexed::default();
        entries.for_each(|entry| map.push(heap, entry));
        Map::Large(Box::new(map))
    }

    pub(crate) fn finish(self, heap: &mut Heap) -> Value {
        if matches!(self, Map::Large(_)) {
            heap.grow(PATH_BYTES);
        }
        Value::Map(heap.add(self))
    }

    /// This with more entries. The later of two equal keys wins.
    pub(crate) fn with(mut self, heap: &mut Heap, entries: impl IntoIterator<Item = Entry>) -> Value {
        entries.into_iter().for_each(|(key, value)| self.insert(heap, key, value));
        self.finish(heap)
    }
}

impl Indexed {
    fn push(&mut self, heap: &mut Heap, entry: Entry) {
        heap.grow(ENTRY_BYTES);
        self.positions.entry(heap.hash(entry.0)).or_default().push(self.entries.len() as u32);
        self.entries.push_back(entry);
    }
}

impl Heap {
    /// A map from keys and values in turn.
    pub(crate) fn map(&mut self, flat: &[Value]) -> Value {
        Map::EMPTY.with(self, flat.chunks_exact(2).map(|pair| (pair[0], pair[1])))
    }

    /// A map with keywords as its keys.
    pub(crate) fn record<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let entries: Vec<_> = fields.into_iter().map(|(name, value)| (self.keyword(name), value)).collect();
        Map::EMPTY.with(self, entries)
    }
}

impl Trace for Map {
    fn mark(&self, marker: &mut Marker) {
        match self {
            Map::Small(entries) => entries.mark(marker),
            Map::Large(map) => map.entries.mark(marker),
        }
    }

    fn relink(&mut self, copier: &mut Copier) {
        match self {
            Map::Small(entries) => entries.relink(copier),
            Map::Large(map) => {
                map.entries.relink(copier);
                map.positions = map.positions.iter().map(|(hash, positions)| (*hash, positions.clone())).collect();
            }
        }
    }
}

impl Object for Map {
    fn weight(&self) -> usize {
        match self {
            Map::Small(entries) => size_of_val(&entries[..]),
            Map::Large(_) => size_of::<Indexed>(),
        }
    }
}
