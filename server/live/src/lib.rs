//! Gets images onto targets, and keeps them up to date. This crate knows neither the database nor LSP.
//!
//! A [`Link`] reaches a target's memory, a `Device` speaks the loader's protocol over it, a `Ledger` holds what the
//! target has confirmed, a [`Session`] keeps the two in step, and [`Live`] runs a session on a thread of its own.

pub mod boards;
mod device;
mod engine;
mod event;
mod interface;
mod layout;
mod ledger;
mod linker;
mod live;
mod migration;
mod output;
pub mod script;
mod session;
mod simulation;
mod state;
mod trace;
mod zone;

pub use boards::{Board, Dialogue, Link, Lost, Options, Project, Purpose};
pub use engine::EngineChoice;
pub use event::{Event, Stage, Status};
pub use layout::Sizes;
pub use live::{Job, Live, Program, Reply, Update};
pub use session::{Ending, Forecast, Found, Happening, Patch, Session, Share, Usage};
pub use simulation::Simulation;
pub use state::show::Reading;
pub use trace::Trap;

/// With `AUTOLIVE_LOG` set, the work that each save causes goes to the standard error stream.
pub fn is_logging() -> bool {
    std::env::var_os("AUTOLIVE_LOG").is_some()
}

pub fn log(line: impl FnOnce() -> String) {
    if is_logging() {
        eprintln!("log: {}", line());
    }
}

/// Nothing that is guarded here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
