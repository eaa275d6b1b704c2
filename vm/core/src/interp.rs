//! The interpreter: the engine for any core, and for evaluation at compile time.
//!
//! It runs a packed form of the bytecode in place. Code, frames and data all lie in the one masked memory, so even
//! corrupt code cannot reach outside it.

#[cfg(feature = "host")]
mod assemble;
mod code;
#[cfg(feature = "host")]
mod registers;
mod run;

#[cfg(feature = "host")]
pub use assemble::assemble;
pub use code::Opcode;
pub use run::{Environment, run};
