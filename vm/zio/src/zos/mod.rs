//! ZOS, the object system.
//!
//! The evaluator reaches it through one protocol: given a generic function and arguments, `Generic::cached` or else
//! `Vm::effective_method` gives an ordinary closure to call in its place.

mod class;
mod generic;
mod instance;

pub(crate) use self::class::{BuiltinClass, Class, Slot};
pub(crate) use self::generic::{Generic, Method, Qualifier, Specialiser};
pub(crate) use self::instance::Instance;
use crate::heap::{Gc, trace_fields};

#[derive(Clone, Default)]
pub(crate) struct State {
    /// The builtin classes that have been needed so far.
    builtin: Vec<Gc<Class>>,
    /// Changes with each `defclass`, which empties the dispatch caches.
    epoch: u64,
    /// Until the program adds a method to one of these, they are skipped.
    pub(crate) slots_are_intercepted: bool,
    printing_is_intercepted: bool,
}

trace_fields!(State: builtin);
