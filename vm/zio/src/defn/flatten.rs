//! From the expander's tree to a [`Defn`].

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Binding, Body, Defn, Expr, Node};
use crate::analysis::{Origin, ProblemKind};
use crate::code::{Datum, Home, Site};
use crate::deep;
use crate::expand::{self, Clause, Failure, Kind, Place, Unit, VariableId};

/// The `defn`s that a top-level form runs for certain, each with the name of its global.
pub(crate) fn all_in(unit: &Unit) -> Vec<(SmolStr, Defn)> {
    let (mut found, mut pending) = (Vec::new(), vec![&unit.body]);
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            Kind::Do(forms) => pending.extend(forms.iter().rev()),
            Kind::Define(name, value) if let Kind::Function(clause, _) = &value.kind => {
                found.extend(Defn::of(unit, clause).map(|defn| (name.clone(), defn)))
            }
            _ => {}
        }
    }
    found
}

impl Defn {
    /// `None` for any other function than a top-level `defn`.
    pub(crate) fn of(unit: &Unit, clause: &Clause) -> Option<Defn> {
        let form = clause.defn.clone()?;
        let symbol = form.children().get(1)?;
        let (name, mut this) = (symbol.ident()?, Flattener { unit, parts: Parts::default() });
        this.add(form.site, Expr::Other);
        let result =
            Binding { name: name.name.clone(), hint: name.hint.clone(), node: this.add(symbol.site, Expr::Other) };
        let mut params: Vec<_> = clause.variables.iter().map(|&id| this.parameter(id)).collect();
        let rest = clause.params.rest.as_ref().and_then(|_| params.pop());
        let value = this.expr(&clause.body);
        let Parts { exprs, sites, globals, homes, .. } = this.parts;
        let body = Arc::new(Body { result, params, rest, exprs, value, globals });
        Some(Defn { body, homes, sites, form, file: unit.file.clone() })
    }
}

struct Flattener<'a> {
    unit: &'a Unit,
    parts: Parts,
}

#[derive(Default)]
struct Parts {
    exprs: Vec<Expr>,
    sites: Vec<u32>,
    globals: Vec<SmolStr>,
    homes: Vec<Option<Origin>>,
    /// The latest binding of each variable. One `let` may bind a name twice.
    bindings: FxHashMap<VariableId, Node>,
}

impl Flattener<'_> {
    fn add(&mut self, site: Site, expr: Expr) -> Node {
        self.parts.exprs.push(expr);
        self.parts.sites.push(site.at);
        self.parts.exprs.len() - 1
    }

    fn bind(&mut self, id: VariableId, site: Site, hint: Option<SmolStr>) -> Binding {
        let node = self.add(site, Expr::Other);
        self.parts.bindings.insert(id, node);
        Binding { name: self.unit.variables[id.0].ident.name.clone(), hint, node }
    }

    fn parameter(&mut self, id: VariableId) -> Binding {
        let variable = &self.unit.variables[id.0];
        self.bind(id, variable.site, variable.ident.hint.clone())
    }

    fn exprs(&mut self, all: &[expand::Expr]) -> Vec<Node> {
        all.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &expand::Expr) -> Node {
        match &expr.kind {
            Kind::Do(forms) if let [only] = &forms[..] => deep(|| self.expr(only)),
            kind => {
                let flat = deep(|| self.kind(kind));
                self.add(expr.site, flat)
            }
        }
    }

    fn kind(&mut self, kind: &Kind) -> Expr {
        let dynamic = |what| Expr::Dynamic(what, Vec::new());
        match kind {
            Kind::Constant(code) => match code.datum {
                Datum::Nil => Expr::Nil,
                Datum::Bool(value) => Expr::Bool(value),
                Datum::Int(value) => Expr::Int(value),
                Datum::Float(bits) => Expr::Float(bits),
                Datum::Str(_) => dynamic("a string"),
                Datum::Char(_) => dynamic("a character"),
                Datum::Keyword(_) => dynamic("a keyword"),
                Datum::Symbol(_) | Datum::Group(..) | Datum::Error => dynamic("quoted data"),
            },
            Kind::Read(reference) => self.read(*reference),
            Kind::Let(_, inside) => self.let_form(inside),
            Kind::Loop(values, clause) => {
                let values = self.exprs(values);
                let bindings = clause.variables.iter().map(|&id| self.parameter(id)).zip(values).collect();
                Expr::Loop(bindings, self.expr(&clause.body))
            }
            Kind::Recur(values) => Expr::Recur(self.exprs(values)),
            Kind::Do(forms) => Expr::Do(self.exprs(forms)),
            Kind::And(operands) => Expr::And(self.exprs(operands)),
            Kind::Or(operands) => Expr::Or(self.exprs(operands)),
            Kind::Cond(clauses, otherwise) => {
                let clauses = clauses.iter().map(|(test, arm)| (self.expr(test), self.expr(arm))).collect();
                let is_missing = matches!(&otherwise.kind, Kind::Do(forms) if forms.is_empty());
                Expr::Cond(clauses, (!is_missing).then(|| self.expr(otherwise)))
            }
            Kind::Call(function, arguments) => match function.kind {
                Kind::Builtin("vector" | "%map") => Expr::Dynamic("a collection", self.exprs(arguments)),
                Kind::Builtin(_) => dynamic("this form"),
                _ => Expr::Call(self.expr(function), self.exprs(arguments)),
            },
            Kind::Function(..) | Kind::Itself => Expr::Lambda,
            Kind::Write(_, value) => Expr::Dynamic("`set!`", vec![self.expr(value)]),
            Kind::Bind(.., value) | Kind::Define(_, value) => Expr::Dynamic("a definition", vec![self.expr(value)]),
            Kind::Catch(..) | Kind::Protect(..) => dynamic("`try`"),
            Kind::Restarts(..) | Kind::Handlers(..) => dynamic("the handling of conditions"),
            Kind::Builtin(_) | Kind::Namespace(_) | Kind::Macro(_) | Kind::Fuel(..) | Kind::Module(_) => {
                dynamic("this form")
            }
            Kind::Fail(Failure { kind, error, .. }) => match kind {
                _ if error.message == Failure::MISPLACED_RECUR => Expr::MisplacedRecur,
                ProblemKind::Arguments => Expr::WrongCount(error.message.clone()),
                ProblemKind::BadForm | ProblemKind::Expansion => Expr::Malformed(error.message.clone()),
            },
        }
    }

    fn read(&mut self, reference: usize) -> Expr {
        let target = &self.unit.targets[reference - self.unit.first_reference];
        match &target.last {
            _ if !target.candidates.is_empty() => Expr::Other,
            Place::Local(id) => self.parts.bindings.get(id).map_or(Expr::Other, |&node| Expr::Local(node)),
            Place::Global(home, name) => {
                self.parts.globals.push(name.clone());
                self.parts.homes.push(if let Home::User(id) = home { Some(Origin(*id)) } else { None });
                Expr::Global(self.parts.globals.len() - 1)
            }
        }
    }

    fn let_form(&mut self, inside: &expand::Expr) -> Expr {
        let Kind::Do(forms) = &inside.kind else { return self.kind(&inside.kind) };
        let Some((body, binders)) = forms.split_last() else { return Expr::Do(Vec::new()) };
        let mut bindings = Vec::new();
        for binder in binders {
            let Kind::Bind(id, hint, value) = &binder.kind else { return self.kind(&binder.kind) };
            let value = self.expr(value);
            bindings.push((self.bind(*id, binder.site, hint.clone()), value));
        }
        Expr::Let(bindings, self.expr(body))
    }
}
