//! Copying values between the heaps of threads.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::{AnyBlock, Block, Gc, Heap, Object, Trace};
use crate::deep;

/// A value with a heap of its own, on its way between threads.
pub(crate) struct Parcel<T> {
    heap: Heap,
    root: T,
}

// SAFETY: `root` points only into `heap`, and `Trace::relink` leaves nothing in either that is shared with another
// heap, other than through an `Arc` of something thread-safe.
unsafe impl<T: Trace> Send for Parcel<T> {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    Everything,
    /// Of the globals, only those that the value's code names.
    Message,
}

pub(crate) struct Copier<'a> {
    to: &'a mut Heap,
    /// When packing: where the sender remembers the objects that it sent.
    sent: Option<&'a mut FxHashMap<u64, AnyBlock>>,
    pub(crate) extent: Extent,
    copies: FxHashMap<usize, AnyBlock>,
    /// Copies that still point at originals.
    pending: Vec<AnyBlock>,
}

impl<T: Trace + Clone> Parcel<T> {
    pub(crate) fn pack(from: &mut Heap, value: &T, extent: Extent) -> Parcel<T> {
        let mut heap = Heap::default();
        let root = Copier::run(value, &mut heap, Some(&mut from.travellers), extent);
        from.work(heap.fresh / Heap::BYTES_PER_STEP);
        Parcel { heap, root }
    }

    /// Classes, generic functions and globals that the receiver has already are not copied again.
    pub(crate) fn unpack(&self, to: &mut Heap) -> T {
        Copier::run(&self.root, to, None, Extent::Everything)
    }
}

impl<T> Drop for Parcel<T> {
    /// It may hold a channel that holds a parcel, and so on.
    fn drop(&mut self) {
        deep(|| self.heap = Heap::default());
    }
}

impl<'a> Copier<'a> {
    fn run<T: Trace + Clone>(
        value: &T,
        to: &'a mut Heap,
        sent: Option<&'a mut FxHashMap<u64, AnyBlock>>,
        extent: Extent,
    ) -> T {
        let mut copier = Copier { to, sent, extent, copies: FxHashMap::default(), pending: Vec::new() };
        let mut root = value.clone();
        root.relink(&mut copier);
        while let Some(mut block) = copier.pending.pop() {
            // SAFETY: the copy is new, and `copy_of` reads only originals, so nothing else borrows it.
            unsafe { block.as_mut() }.object.relink(&mut copier);
        }
        root
    }

    pub(super) fn grow(&mut self, bytes: usize) {
        self.to.grow(bytes);
    }

    pub(super) fn copy_of<T: Object + Clone>(&mut self, original: Gc<T>) -> Gc<T> {
        if let Some(copy) = self.copies.get(&original.address()) {
            return Gc(copy.cast::<Block<T>>());
        }
        let identity = original.identity();
        if let Some(known) = identity.filter(|_| self.sent.is_none()).and_then(|identity| self.to.traveller(identity)) {
            return known;
        }
        let copy = self.to.add(T::clone(&original));
        copy.hash_slot().set(Cell::get(original.hash_slot()));
        self.copies.insert(original.address(), copy.0);
        self.pending.push(copy.0);
        match (identity, &mut self.sent) {
            (Some(identity), Some(sent)) => _ = sent.insert(identity, original.0),
            (Some(identity), None) => _ = self.to.travellers.insert(identity, copy.0),
            (None, _) => {}
        }
        copy
    }
}

impl Heap {
    /// Lets the object stand for any that arrives with its identity.
    pub(crate) fn expect<T: Object>(&mut self, object: Gc<T>) {
        self.travellers.extend(object.identity().map(|identity| (identity, object.0 as AnyBlock)));
    }
}
