//! Typed Zio kernels: which functions are eligible, and their bytecode.
//!
//! Each function is checked alone, knowing only the hints of its callees. The same code serves the database and a
//! running context, which differ only in their [`Program`].

mod check;
mod graph;
mod issue;
mod lower;
mod operator;
mod types;

use std::sync::Arc;

use autolive_ir::Key;
pub use autolive_zio::defn::{Defn, Meaning, Node};

pub use check::{Call, Checked, check};
pub use graph::{Graph, Member, analyse, missing, own_flaws};
pub use issue::{Flaw, Issue, IssueCode, Report};
pub use lower::{Linker, Mismatch, Trap, lower};
pub use types::{Declared, Edition, Signature, Type};

/// The functions that a kernel may reach.
pub trait Program {
    type Function: Key;

    /// Such as `user/f`.
    fn name<'a>(&'a self, function: &'a Self::Function) -> &'a str;
    fn defn(&self, function: &Self::Function) -> Option<Arc<Defn>>;
    fn declared(&self, function: &Self::Function) -> Option<Declared>;
    /// `None` if it is no `defn`.
    fn checked(&self, function: &Self::Function) -> Option<Arc<Checked<Self::Function>>>;
    /// The signature with which the host supplies it, if it does.
    fn import(&self, function: &Self::Function) -> Option<Signature>;
}

/// Goes around each recursion whose depth the program decides.
fn deep<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, step)
}
