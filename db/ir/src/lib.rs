//! Fragments of bytecode: how they are built, optimised, inlined, and run at compile time.
//!
//! This crate knows neither language. `K` is whatever a front end uses to name code, variables and declarations.

mod builder;
pub mod evaluate;
mod fragment;
pub mod image;
mod inline;
mod optimise;
pub mod shape;

pub use builder::{Address, Builder};
pub use fragment::{Draft, Fragment, Key, Literal, Origin, Reason, Symbol};
pub use inline::inline;
