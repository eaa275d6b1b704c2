//! A mark-and-sweep heap. Pointers are `Copy`, so moving a value costs nothing, cycles are freed like anything else,
//! and freeing never recurses.
//!
//! The invariant: `Heap::collect` runs only at the VM's safe points, which are reached only by running Zio code or by
//! waiting. Rust code that holds a `Gc` across either keeps it reachable, from the VM's stack or its pins. No `Gc`
//! leaves the crate, and none passes between heaps except through a `Copier`.

mod copy;
mod trace;

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::copy::{Copier, Extent, Parcel};
pub(crate) use self::trace::{Trace, trace_fields};

pub(crate) struct Gc<T>(NonNull<Block<T>>);

struct Block<T: ?Sized> {
    is_marked: Cell<bool>,
    /// 0 until it is first needed. Copies keep it, so that a copied map needs no rehashing.
    hash: Cell<u32>,
    object: T,
}

type AnyBlock = NonNull<Block<dyn Object>>;

pub(crate) trait Object: Trace + std::any::Any {
    /// The bytes that it owns outside its block.
    fn weight(&self) -> usize {
        0
    }

    /// Objects with the same identity in two threads stand for each other.
    fn identity(&self) -> Option<u64> {
        None
    }
}

#[derive(Default)]
pub(crate) struct Heap {
    blocks: Vec<AnyBlock>,
    /// The live objects that have an identity and have crossed between threads.
    travellers: FxHashMap<u64, AnyBlock>,
    /// Bytes that were live at the last collection, and bytes allocated since.
    live: usize,
    fresh: usize,
    hashes: Cell<u32>,
    /// The steps until the next safe point. It is here so that allocating, hashing and comparing count as work.
    pub(crate) ticks: Cell<i64>,
}

pub(crate) struct Marker {
    pending: Vec<AnyBlock>,
    /// The chunks of persistent vectors that have been traced, since many versions share them.
    chunks: FxHashSet<(usize, usize)>,
    bytes: usize,
}

impl Heap {
    pub(crate) const BYTES_PER_STEP: usize = 64;
    /// Small enough that short-lived objects stay in the cache.
    const MIN_INTERVAL: usize = 256 << 10;

    #[inline]
    pub(crate) fn add<T: Object>(&mut self, object: T) -> Gc<T> {
        self.grow(size_of::<Block<T>>() + object.weight());
        let block =
            NonNull::from(Box::leak(Box::new(Block { is_marked: Cell::new(false), hash: Cell::new(0), object })));
        self.blocks.push(block);
        Gc(block)
    }

    /// Accounts for memory that some object has taken.
    #[inline]
    pub(crate) fn grow(&mut self, bytes: usize) {
        self.fresh += bytes;
        self.work(bytes.div_ceil(Heap::BYTES_PER_STEP));
    }

    #[inline]
    pub(crate) fn work(&self, steps: usize) {
        self.ticks.set(self.ticks.get() - steps as i64);
    }

    pub(crate) fn is_due(&self) -> bool {
        self.fresh > self.live.max(Heap::MIN_INTERVAL)
    }

    pub(crate) fn live_bytes(&self) -> usize {
        self.live
    }

    pub(crate) fn object_count(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn next_hash(&self) -> u32 {
        self.hashes.set(self.hashes.get().wrapping_add(0x9e37_79b9));
        self.hashes.get()
    }

    pub(crate) fn objects<T: Object>(&self) -> impl Iterator<Item = Gc<T>> {
        self.blocks.iter().filter_map(|&block| downcast(block))
    }

    pub(crate) fn traveller<T: Object>(&self, identity: u64) -> Option<Gc<T>> {
        downcast(*self.travellers.get(&identity)?)
    }

    /// Frees all that `roots` does not reach. Before that, `prune` drops the weak references to it.
    pub(crate) fn collect(&mut self, roots: impl FnOnce(&mut Marker), prune: impl FnOnce()) {
        let mut marker = Marker { pending: Vec::new(), chunks: FxHashSet::default(), bytes: 0 };
        roots(&mut marker);
        while let Some(block) = marker.pending.pop() {
            let block = view(block);
            marker.bytes += size_of_val(block) + block.object.weight();
            block.object.mark(&mut marker);
        }
        prune();
        self.travellers.retain(|_, block| view(*block).is_marked.get());
        self.blocks.retain(|&block| {
            let is_live = view(block).is_marked.replace(false);
            if !is_live {
                // SAFETY: `add` boxed it, nothing reaches it, and it leaves the list now.
                drop(unsafe { Box::from_raw(block.as_ptr()) });
            }
            is_live
        });
        (self.live, self.fresh) = (marker.bytes, 0);
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for block in self.blocks.drain(..) {
            // SAFETY: `add` boxed it, and no object follows a `Gc` while it is dropped.
            drop(unsafe { Box::from_raw(block.as_ptr()) });
        }
    }
}

#[inline(always)]
fn view<'a, T: ?Sized>(block: NonNull<Block<T>>) -> &'a Block<T> {
    // SAFETY: by the module's invariant a block that can be named is live. Only a `Copier` borrows one mutably, before
    // anything else can see it.
    unsafe { block.as_ref() }
}

fn downcast<T: Object>(block: AnyBlock) -> Option<Gc<T>> {
    (&view(block).object as &dyn std::any::Any).is::<T>().then(|| Gc(block.cast()))
}

impl Marker {
    /// Marks the items of a chunk, unless that was done already.
    pub(crate) fn chunk<T: Trace>(&mut self, items: &[T]) {
        // Counting each visit keeps collections rare when there are many versions to walk.
        self.bytes += size_of::<usize>();
        if self.chunks.insert((items.as_ptr().addr(), items.len())) {
            self.bytes += size_of_val(items);
            items.iter().for_each(|item| item.mark(self));
        }
    }
}

impl<T> Gc<T> {
    pub(crate) fn address(self) -> usize {
        self.0.addr().get()
    }

    /// The object, for as long as it is reachable.
    #[inline]
    pub(crate) fn get_ref<'a>(self) -> &'a T {
        &view(self.0).object
    }

    pub(crate) fn hash_slot<'a>(self) -> &'a Cell<u32>
    where
        T: 'a,
    {
        &view(self.0).hash
    }

    /// Meaningful only while `collect` prunes.
    pub(crate) fn is_marked(self) -> bool {
        view(self.0).is_marked.get()
    }
}

impl<T: Object + Clone> Trace for Gc<T> {
    #[inline]
    fn mark(&self, marker: &mut Marker) {
        if !view(self.0).is_marked.replace(true) {
            marker.pending.push(self.0);
        }
    }

    fn relink(&mut self, copier: &mut Copier) {
        *self = copier.copy_of(*self);
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &view(self.0).object
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
