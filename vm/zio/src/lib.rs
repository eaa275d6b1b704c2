//! Zio, the dynamic Lisp that scripts the host. It knows neither salsa nor boards.
//!
//! Text is read by `autolive_syntax`, expanded and resolved by `expand`, compiled by `compile`, and run by `vm` on
//! values that live in a `heap`. [`Context`] is the way in for running, and [`analysis`] for editors.

pub mod analysis;
mod builtins;
mod code;
mod compile;
pub mod defn;
mod embed;
mod expand;
mod heap;
mod library;
mod source;
mod value;
mod vm;
mod zos;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use embed::*;
pub use library::Library;
pub use vm::Vm as Context;

/// Nothing that is guarded here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Goes around each recursion whose depth the program decides, and adds stack when little is left.
fn deep<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
