//! Runs typed Zio functions as native code, for a program that embeds Zio. A [`Context`](autolive_zio::Context) is the
//! snapshot that they are taken from.
//!
//! [`compile`] gives a [`Kernel`], and a [`Cache`] does so again only when something that it reaches has changed.
//! [`attach`] gives Zio code the same, as `(kernel f)`. Nothing is ever offloaded unasked, and nothing falls back.

mod artifact;
mod attach;
mod buffers;
mod cache;
mod error;
mod imports;
mod kernel;
mod machine;
mod snapshot;

pub use artifact::Artifact;
pub use attach::attach;
pub use autolive_kernel::{Edition, IssueCode, Signature, Type};
pub use cache::{Cache, Miss, Prepared, Stage, Stats};
pub use error::{Error, Trap};
pub use imports::{Import, Imports};
pub use kernel::{Kernel, compile};
pub use machine::Engine;
pub use snapshot::{Graph, Report, Request, analyse};

/// Nothing that is guarded here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
