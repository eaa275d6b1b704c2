//! Expands a top-level form without running the program, and reports what it defines and uses.

mod facts;
mod pretty;
mod report;
mod sandbox;

use autolive_syntax::zio::Form;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub use self::facts::*;
use self::sandbox::Analysing;
pub(crate) use self::sandbox::Sandbox;
use crate::code::{Code, Datum, Home};
use crate::defn::{self, Defn};
use crate::expand::Expander;
use crate::{builtins, deep};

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

/// Runs none of the program but the bodies of macros, and what those read.
pub fn analyse<'a>(form: &Form, origin: Origin, world: &dyn World<'a>) -> Analysis {
    let mut environment = Analysing::new(world);
    let mut expander = Expander::new(&mut environment, Home::User(origin.0), None);
    expander.enters_modules = true;
    let unit = expander.unit(&Code::from_form(form, &|id| id));
    report::report(origin, &unit, &expander.references, expander.notes)
}

/// The `defn`s that the form makes, each with the name of its global.
pub fn defns<'a>(form: &Form, origin: Origin, world: &dyn World<'a>) -> Vec<(SmolStr, Defn)> {
    let mut environment = Analysing::new(world);
    defn::all_in(&Expander::new(&mut environment, Home::User(origin.0), None).unit(&Code::from_form(form, &|id| id)))
}

/// The innermost macro call at or around `node`, fully expanded and pretty-printed.
pub fn expand<'a>(form: &Form, origin: Origin, node: u32, world: &dyn World<'a>) -> Option<Result<String, String>> {
    let (code, mut environment) = (Code::from_form(form, &|id| id), Analysing::new(world));
    let mut expander = Expander::new(&mut environment, Home::User(origin.0), None);
    (expander.notes.expansions, expander.enters_modules) = (Some(Vec::new()), true);
    let unit = expander.unit(&code);
    let notes = expander.notes;
    let expansions: FxHashMap<_, _> =
        notes.expansions.iter().flatten().map(|(call, to)| (call.address(), to)).collect();

    let is_macro_call = |code: &Code| {
        let head = code.as_list().and_then(<[Code]>::first).map(|head| head.site.at);
        expansions.contains_key(&code.address()) || notes.macro_uses.iter().any(|(site, ..)| Some(site.at) == head)
    };
    let path = code.descendants().filter(|outer| outer.descendants().any(|inner| inner.site.at == node));
    let call = path.filter(|code| is_macro_call(code)).last()?;
    let inside: Vec<_> = call.descendants().map(|code| code.site.at).collect();
    let is_fatal = |kind| kind == ProblemKind::Expansion || !expansions.contains_key(&call.address());
    match notes.failures.iter().find(|(site, failure, _)| inside.contains(&site.at) && is_fatal(failure.kind)) {
        Some((_, failure, _)) => Some(Err(failure.error.message.clone())),
        None => {
            expansions.get(&call.address()).map(|_| Ok(pretty::layout(&substitute(call, &expansions), &unit.variables)))
        }
    }
}

/// Replaces each macro call by what it became.
fn substitute(code: &Code, expansions: &FxHashMap<usize, &Code>) -> Code {
    deep(|| match (expansions.get(&code.address()), &code.datum) {
        (Some(expansion), _) => substitute(expansion, expansions),
        (None, Datum::Group(shape, items)) => {
            Code::new(code.site, Datum::Group(*shape, items.iter().map(|item| substitute(item, expansions)).collect()))
        }
        (None, _) => code.clone(),
    })
}

/// The doc comment of the definition that starts at the offset, as `help` shows it.
pub fn doc_comment(text: &str, offset: usize) -> Option<String> {
    crate::source::doc_comment(text, offset)
}

/// The builtins and special forms, from the table that `help` uses.
pub fn builtins() -> impl Iterator<Item = Builtin> {
    builtins::public().map(summary)
}

pub fn builtin(name: &str) -> Option<Builtin> {
    builtins::find(name).filter(|builtin| !builtin.is_internal()).map(summary)
}

fn summary(builtin: &builtins::Builtin) -> Builtin {
    let (min, max) = builtin.limits();
    Builtin {
        name: builtin.name,
        kind: builtin.kind(),
        signature: builtin.signature,
        doc: builtin.doc,
        min,
        max,
        has_effects: builtin.has_effects(),
    }
}
