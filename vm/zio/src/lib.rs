//! Zio, the dynamic Lisp that scripts the host. It knows neither salsa nor boards.

pub mod analysis;
mod embed;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use embed::*;

/// Nothing that is guarded here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
