//! What runs on a target, and the bytecode that every engine is made from. This crate knows neither language.
//!
//! Without the `host` feature it needs no allocator, and holds only what firmware links.

#![no_std]

#[cfg(feature = "host")]
extern crate alloc;

#[cfg(feature = "host")]
pub mod bytecode;
pub mod control;
pub mod interp;
pub mod loader;
pub mod memory;
pub mod native;
pub mod ops;
pub mod record;
pub mod service;
