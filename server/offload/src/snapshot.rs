//! A context's definitions, as the program that a kernel is taken from.

use std::cell::RefCell;
use std::sync::Arc;

use autolive_kernel::{Checked, Declared, Defn, Meaning, Program, Signature, check};
use autolive_zio::Context;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::Imports;

pub type Graph = autolive_kernel::Graph<SmolStr>;
pub type Report = autolive_kernel::Report<SmolStr>;

/// Which kernel is wanted. A name alone converts to one.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Qualified, as in `user/f`.
    pub entry: &'a str,
    /// The name of the newest edition that the caller can take. With none, any will do.
    pub edition: Option<&'a str>,
}

impl<'a> From<&'a str> for Request<'a> {
    fn from(entry: &'a str) -> Request<'a> {
        Request { entry, edition: None }
    }
}

/// Tells whether the entry is eligible. It runs no code and builds none.
pub fn analyse<'a>(context: &Context, request: impl Into<Request<'a>>, imports: &Imports) -> Result<Graph, Report> {
    Snapshot::new(context, imports).analyse(request.into())
}

pub(crate) struct Snapshot<'a> {
    context: &'a Context,
    imports: &'a Imports,
    checked: RefCell<FxHashMap<SmolStr, Arc<Checked<SmolStr>>>>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn new(context: &'a Context, imports: &'a Imports) -> Snapshot<'a> {
        Snapshot { context, imports, checked: RefCell::default() }
    }

    pub(crate) fn analyse(&self, Request { entry, edition }: Request) -> Result<Graph, Report> {
        match self.context.find_defn(entry) {
            Meaning::Unknown => Err(autolive_kernel::missing(entry, entry.into())),
            _ => autolive_kernel::analyse(self, &entry.into(), edition),
        }
    }
}

impl Program for Snapshot<'_> {
    type Function = SmolStr;

    fn name<'a>(&'a self, function: &'a SmolStr) -> &'a str {
        function
    }

    fn defn(&self, function: &SmolStr) -> Option<Arc<Defn>> {
        if let Meaning::Defn(defn) = self.context.find_defn(function) { Some(defn) } else { None }
    }

    fn declared(&self, function: &SmolStr) -> Option<Declared> {
        self.defn(function).map(|defn| Declared::of(&defn.body))
    }

    fn checked(&self, function: &SmolStr) -> Option<Arc<Checked<SmolStr>>> {
        let defn = self.defn(function)?;
        let fresh = || {
            let mut meanings = self.context.meanings(&defn);
            for meaning in &mut meanings {
                if matches!(meaning, Meaning::Defn(name) if self.import(name).is_some() && self.defn(name).is_none()) {
                    *meaning = Meaning::Unknown;
                }
            }
            Arc::new(check(&defn.body, meanings, &|callee| self.declared(callee)))
        };
        Some(self.checked.borrow_mut().entry(function.clone()).or_insert_with(fresh).clone())
    }

    fn import(&self, function: &SmolStr) -> Option<Signature> {
        self.imports.get(function.as_str()).map(|import| import.signature.clone())
    }
}
