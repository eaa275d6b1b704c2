//! Finding the pointers in an object.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::{Array, SmallVec};
use smol_str::SmolStr;

use super::{Copier, Marker};

/// Both methods must reach every `Gc` in the value.
pub(crate) trait Trace {
    fn mark(&self, marker: &mut Marker);
    /// Makes a fresh clone point at the copies of its parts, and share nothing that is not thread-safe.
    fn relink(&mut self, copier: &mut Copier);
}

/// Implements `Trace` by the fields that hold pointers.
macro_rules! trace_fields {
    ($type:ty: $($field:tt),*) => {
        impl $crate::heap::Trace for $type {
            fn mark(&self, _marker: &mut $crate::heap::Marker) {
                $($crate::heap::Trace::mark(&self.$field, _marker);)*
            }

            fn relink(&mut self, _copier: &mut $crate::heap::Copier) {
                $($crate::heap::Trace::relink(&mut self.$field, _copier);)*
            }
        }
    };
}
pub(crate) use trace_fields;

macro_rules! trace_items {
    ($([$($generics:tt)*] $type:ty: $items:ident, $items_mut:ident;)*) => {$(
        impl<$($generics)*> Trace for $type {
            fn mark(&self, marker: &mut Marker) {
                self.$items().for_each(|item| item.mark(marker));
            }

            fn relink(&mut self, copier: &mut Copier) {
                self.$items_mut().for_each(|item| item.relink(copier));
            }
        }
    )*};
}

trace_items! {
    [T: Trace] Option<T>: iter, iter_mut;
    [T: Trace] Vec<T>: iter, iter_mut;
    [A: Array<Item: Trace>] SmallVec<A>: iter, iter_mut;
    [K, T: Trace] FxHashMap<K, T>: values, values_mut;
}

trace_fields!(SmolStr:);

impl<A: Trace, B: Trace> Trace for (A, B) {
    fn mark(&self, marker: &mut Marker) {
        self.0.mark(marker);
        self.1.mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        self.0.relink(copier);
        self.1.relink(copier);
    }
}

impl<T: Trace + Copy> Trace for Cell<T> {
    fn mark(&self, marker: &mut Marker) {
        self.get().mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        self.get_mut().relink(copier);
    }
}

impl<T: Trace> Trace for RefCell<T> {
    fn mark(&self, marker: &mut Marker) {
        self.borrow().mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        self.get_mut().relink(copier);
    }
}

impl<T: Trace + Clone> Trace for imbl::GenericVector<T, imbl::shared_ptr::RcK> {
    fn mark(&self, marker: &mut Marker) {
        self.leaves().for_each(|chunk| marker.chunk(chunk));
    }

    fn relink(&mut self, copier: &mut Copier) {
        let relinked = self.iter().cloned().map(|mut item| {
            item.relink(copier);
            item
        });
        *self = relinked.collect();
        copier.grow(self.len() * size_of::<T>());
    }
}
