//! The interpreter: the engine for any core, and for evaluation at compile time.
//!
//! It runs a packed form of the bytecode in place. Code, frames and data all lie in the one masked memory, so even
//! corrupt code cannot reach outside it.
//!
//! `step` says what each instruction does. `run` calls it in a loop, which is small enough for firmware. A host's
//! loader uses `threaded`, which compiles it again for each of the `forms`.

#[cfg(feature = "host")]
mod assemble;
mod code;
mod cursor;
#[cfg(feature = "host")]
mod forms;
#[cfg(feature = "host")]
mod registers;
mod run;
mod step;
#[cfg(feature = "host")]
mod threaded;

#[cfg(feature = "host")]
pub use assemble::{Dialect, assemble};
pub use code::Opcode;
pub use run::{Environment, run};
#[cfg(feature = "host")]
pub(crate) use threaded::run_fused;
