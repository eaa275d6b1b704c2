//! What the expander produces: code with no macros left, and with every name resolved.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smol_str::SmolStr;

use super::{Failure, Macro, ScopeId, Target, Variable, VariableId};
use crate::analysis::Params;
use crate::code::{Code, Datum, Home, Site};
use crate::deep;
use crate::source::SourceFile;

/// An expression that is complete in itself: a top-level form, or the body of a macro.
pub(crate) struct Unit {
    pub(crate) body: Expr,
    pub(crate) variables: Vec<Variable>,
    /// The variables of each scope.
    pub(crate) scopes: Vec<Vec<VariableId>>,
    /// What each reference means, starting with the one that has this number.
    pub(crate) first_reference: usize,
    pub(crate) targets: Vec<Target>,
    pub(crate) home: Home,
    pub(crate) file: Option<Arc<SourceFile>>,
}

pub(crate) struct Expr {
    pub(crate) site: Site,
    pub(crate) kind: Kind,
}

#[derive(Hash)]
pub(crate) enum Kind {
    Constant(Code),
    /// A builtin, whatever the program has called by its name.
    Builtin(&'static str),
    Namespace(Home),
    Macro(Arc<Macro>),
    /// The function that is running.
    Itself,
    /// These two hold the number of a reference.
    Read(usize),
    Write(usize, Box<Expr>),
    /// With the hint on the name.
    Bind(VariableId, Option<SmolStr>, Box<Expr>),
    Define(SmolStr, Box<Expr>),
    Do(Vec<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// Tests with their arms, and the arm for when none passes.
    Cond(Vec<(Expr, Expr)>, Box<Expr>),
    Let(ScopeId, Box<Expr>),
    Loop(Vec<Expr>, Box<Clause>),
    Recur(Vec<Expr>),
    Function(Box<Clause>, Option<SmolStr>),
    Call(Box<Expr>, Vec<Expr>),
    Catch(Box<Expr>, Vec<Clause>),
    Restarts(Box<Expr>, Vec<Clause>),
    /// A body and its cleanup.
    Protect(Box<Expr>, Box<Expr>),
    /// A vector of names and handlers in turn, and a body.
    Handlers(Box<Expr>, Box<Expr>),
    Fuel(Box<Expr>, Box<Expr>),
    /// A module that is not at the top level. Its forms are expanded when they are reached.
    Module(Code),
    Fail(Failure),
}

/// Code that is entered with values for its parameters: a function, a loop, a `catch` or a restart.
pub(crate) struct Clause {
    pub(crate) name: Option<SmolStr>,
    pub(crate) params: Params,
    pub(crate) scope: ScopeId,
    /// One for each parameter, and then one for the rest.
    pub(crate) variables: Vec<VariableId>,
    pub(crate) body: Expr,
    /// The form, if this is a top-level `defn`.
    pub(crate) defn: Option<Code>,
}

impl Kind {
    pub(crate) fn at(self, site: Site) -> Expr {
        Expr { site, kind: self }
    }
}

impl Expr {
    pub(super) fn constant(site: Site, datum: Datum) -> Expr {
        Kind::Constant(Code::new(site, datum)).at(site)
    }

    pub(super) fn nil(site: Site) -> Expr {
        Expr::constant(site, Datum::Nil)
    }

    pub(super) fn quoted(code: &Code) -> Expr {
        Kind::Constant(code.clone()).at(code.site)
    }

    pub(super) fn builtin(site: Site, name: &'static str, arguments: Vec<Expr>) -> Expr {
        Kind::Call(Box::new(Kind::Builtin(name).at(site)), arguments).at(site)
    }

    pub(super) fn params(&self) -> Option<Params> {
        if let Kind::Function(clause, _) = &self.kind { Some(clause.params.clone()) } else { None }
    }
}

impl Drop for Expr {
    fn drop(&mut self) {
        deep(|| self.kind = Kind::Itself);
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        deep(|| self.kind.hash(state));
    }
}

impl Hash for Clause {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.params, self.scope, &self.variables, &self.body).hash(state);
    }
}

impl Hash for Unit {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.body, &self.targets).hash(state);
        self.variables.iter().for_each(|variable| variable.ident.hash(state));
    }
}

impl Params {
    pub(crate) fn limits(&self) -> (usize, Option<usize>) {
        (self.names.len(), self.rest.is_none().then_some(self.names.len()))
    }

    /// The names, with `&` before the rest.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(SmolStr::as_str).chain(self.rest.iter().flat_map(|rest| ["&", rest]))
    }

    /// Such as `(a & more)`.
    pub(crate) fn printed(&self) -> String {
        format!("({})", self.words().collect::<Vec<_>>().join(" "))
    }
}
