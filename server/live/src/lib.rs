//! Gets images onto targets, and keeps them up to date. This crate knows neither the database nor LSP.
//!
//! A [`Link`] reaches a target's memory, a `Device` speaks the loader's protocol over it, a [`Session`] remembers what
//! the target has confirmed, and [`Live`] runs a session on a thread of its own.

pub mod boards;
mod device;
mod engine;
mod event;
mod layout;
mod linker;
mod live;
mod output;
mod routine;
mod session;
mod trace;
mod zone;

pub use boards::{Board, Link, Options};
pub use engine::EngineChoice;
pub use event::{Event, Stage};
pub use layout::Sizes;
pub use live::{Live, Update};
pub use session::{Ending, Happening, Patch, Session};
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
