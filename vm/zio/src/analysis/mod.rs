//! Expands a top-level form without running the program, and reports what it defines and uses.

mod facts;

use autolive_syntax::zio::Form;
use smol_str::SmolStr;

pub use self::facts::*;

/// The caller's handle for one top-level form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin(pub u64);

/// The top-level form that defines a global, and the name that the global has there.
#[derive(Debug, Clone)]
pub struct Source<'a> {
    pub origin: Origin,
    pub form: &'a Form,
    pub name: SmolStr,
}

/// The rest of the program. Each of these may unwind.
pub trait World<'a> {
    /// What a free name (also `a.b/x`, `g/x`) means for code written in `from`. `None`: a builtin, or unbound.
    fn global(&self, from: Origin, name: &str) -> Option<Source<'a>>;
    /// The same, but only if that is a macro defined above `from`.
    fn macro_named(&self, from: Origin, name: &str) -> Option<Source<'a>>;
    /// Called now and then in long expansions.
    fn poll(&self);
}
pub fn analyse<'a>(_form: &Form, _origin: Origin, _world: &dyn World<'a>) -> Analysis {
    Analysis::default()
}
pub fn expand<'a>(_form: &Form, _origin: Origin, _node: u32, _world: &dyn World<'a>) -> Option<Result<String, String>> {
    None
}
pub fn builtins() -> impl Iterator<Item = Builtin> {
    std::iter::empty()
}
pub fn builtin(_name: &str) -> Option<Builtin> {
    None
}
