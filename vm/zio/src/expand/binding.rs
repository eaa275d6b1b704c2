//! Opening scopes, binding names and referring to them.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::scope::Scope;
use super::{
    Clause, Expander, Expr, Failure, Kind, Place, ROOT, Reference, Role, ScopeId, Unit, VariableId, ident, items,
};
use crate::analysis::{Definition, DefinitionKind, Params};
use crate::code::{Code, Ident, Site, is_unwritable, unwritable};
use crate::lock;

/// A parameter list, checked.
pub(super) struct Parameters<'a> {
    /// The symbols, that for the rest included.
    pub(super) symbols: Vec<&'a Code>,
    pub(super) params: Params,
}

impl<'a> Parameters<'a> {
    pub(super) fn of(list: &'a Code) -> Result<Parameters<'a>, Failure> {
        Parameters::new(items(list, "parameters")?.iter().collect())
    }

    pub(super) fn new(mut symbols: Vec<&'a Code>) -> Result<Parameters<'a>, Failure> {
        let marker = symbols.iter().position(|symbol| symbol.is_symbol("&"));
        if let Some(at) = marker {
            let marker = symbols.remove(at);
            if at + 1 != symbols.len() {
                return Err(Failure::invalid(marker, "one parameter after &"));
            }
        }
        let mut names = symbols.iter().map(|symbol| Ok(ident(symbol)?.name.clone())).collect::<Result<Vec<_>, _>>()?;
        let rest = marker.and_then(|_| names.pop());
        Ok(Parameters { symbols, params: Params { names, rest } })
    }
}

impl Expander<'_> {
    /// The scope lasts until the enclosing `expr` returns, or until `scope` is set back.
    pub(super) fn open_scope(&mut self, site: Site) -> ScopeId {
        let parent = (!self.scopes.scopes.is_empty()).then_some(self.scope);
        let function = parent.and_then(|parent| self.scopes.get(parent).function);
        self.scope = ScopeId(self.scopes.scopes.len());
        let (branches, names) = (self.branches, FxHashMap::default());
        self.scopes.scopes.push(Scope { parent, function, is_macro_body: false, branches, site, names });
        self.scope
    }

    /// Expands `body` in a new scope that holds the parameters.
    pub(super) fn clause(
        &mut self,
        site: Site,
        parameters: Parameters,
        body: impl FnOnce(&mut Self, &[VariableId]) -> Expr,
    ) -> Clause {
        let outer = self.scope;
        let scope = self.open_scope(site);
        let symbols = parameters.symbols.iter().filter_map(|symbol| Some((symbol.ident()?, symbol.site)));
        let variables: Vec<_> =
            symbols.map(|(ident, site)| self.scopes.add(scope, ident, site, Role::Parameter)).collect();
        variables.iter().for_each(|id| self.scopes.variables[id.0].certain_from = 0);
        let body = body(self, &variables);
        self.scope = outer;
        Clause { name: None, params: parameters.params, scope, variables, body, defn: None }
    }

    /// The same for a function.
    pub(super) fn function(
        &mut self,
        site: Site,
        parameters: Parameters,
        body: impl FnOnce(&mut Self, &[VariableId]) -> Expr,
    ) -> Clause {
        self.clause(site, parameters, |this, variables| {
            this.scopes.scopes[this.scope.0].function = Some(this.scope);
            body(this, variables)
        })
    }

    /// Binds the name in the current scope, which is not the root.
    pub(super) fn bind(&mut self, ident: &Ident, site: Site, value: Expr) -> Expr {
        let existing = self.scopes.find(self.scope, &ident.name, &ident.marks);
        let id = existing.unwrap_or_else(|| self.scopes.add(self.scope, ident, site, Role::Local));
        let (now, is_certain) = (self.references.len(), self.scopes.get(self.scope).branches == self.branches);
        let variable = &mut self.scopes.variables[id.0];
        variable.possible_from = variable.possible_from.min(now);
        if is_certain {
            variable.certain_from = variable.certain_from.min(now);
        }
        if existing.is_some() {
            variable.is_assigned = true;
            variable.mentions.push((site, true));
        }
        variable.params = value.params();
        variable.transformer = if let Kind::Macro(definition) = &value.kind { Some(definition.clone()) } else { None };
        Kind::Bind(id, ident.hint.clone(), Box::new(value)).at(site)
    }

    /// What `def` does: binds the symbol in the current scope, which may be the global one.
    pub(super) fn define(
        &mut self,
        site: Site,
        symbol: &Code,
        ident: &Ident,
        mut value: Expr,
        kind: DefinitionKind,
    ) -> Expr {
        if let Kind::Function(clause, _) = &mut value.kind {
            clause.name.get_or_insert_with(|| ident.name.clone());
        }
        if self.scope != ROOT {
            return self.bind(ident, symbol.site, value);
        }
        let name = self.global_name(ident);
        let params = match &value.kind {
            Kind::Macro(definition) => {
                self.staged.push((self.home, name.clone(), definition.clone()));
                definition.params.clone()
            }
            _ => value.params(),
        };
        self.note_definition(&name, symbol.site, kind, params);
        Kind::Define(name, Box::new(value)).at(site)
    }

    pub(super) fn note_definition(&mut self, name: &SmolStr, site: Site, kind: DefinitionKind, params: Option<Params>) {
        if !is_unwritable(name) {
            let (node, is_written) = (site.at, site.is_written);
            self.notes.definitions.push(Definition { name: name.clone(), node, is_written, kind, params });
        }
    }

    /// The name of the global that a definition of the identifier makes. One that a template introduced is hidden.
    fn global_name(&mut self, ident: &Ident) -> SmolStr {
        let Some(mark) = ident.marks.last() else { return ident.name.clone() };
        let mut hidden = lock(&mark.hidden);
        if let Some((.., name)) = hidden.iter().find(|(name, ..)| *name == ident.name) {
            return name.clone();
        }
        let name = unwritable(&ident.name, self.environment.fresh());
        hidden.push((ident.name.clone(), self.home, name.clone()));
        name
    }

    /// Hides the names that these top-level forms define, so that an earlier form can refer to a later one.
    pub(crate) fn announce(&mut self, forms: &[Code]) {
        for form in forms {
            let operands = ["def", "defn", "defmacro"].iter().find_map(|head| form.operands_of(head));
            if let Some(ident) = operands.and_then(|operands| operands.first()?.ident()) {
                self.global_name(ident);
            }
        }
    }

    pub(super) fn refer(&mut self, ident: &Ident, site: Site, arguments: Option<u32>, is_write: bool) -> usize {
        self.references.push(Reference { ident: ident.clone(), site, scope: self.scope, arguments, is_write });
        self.references.len() - 1
    }

    pub(super) fn read(&mut self, ident: &Ident, site: Site, arguments: Option<u32>) -> Expr {
        Kind::Read(self.refer(ident, site, arguments, false)).at(site)
    }

    /// Resolves the references from number `first` on, which are those of `body`.
    pub(super) fn close_unit(&mut self, body: Expr, first: usize) -> Unit {
        let references = || self.references.iter().enumerate().skip(first);
        let mut fallbacks = Vec::new();
        for (time, reference) in references().filter(|(_, reference)| reference.is_write && reference.scope != ROOT) {
            if let Place::Global(home, name) = self.scopes.resolve(reference, time, self.home).last
                && !self.environment.is_defined(home, &name)
            {
                fallbacks.push((time, self.scopes.fallback(reference, time)));
            }
        }
        let mut targets: Vec<_> =
            references().map(|(time, reference)| self.scopes.resolve(reference, time, self.home)).collect();
        for (time, id) in fallbacks {
            targets[time - first].fallback = Some(id);
        }
        let mut scopes = vec![Vec::new(); self.scopes.scopes.len()];
        for (index, variable) in self.scopes.variables.iter().enumerate() {
            scopes[variable.scope.0].push(VariableId(index));
        }
        let (variables, home, file) = (self.scopes.variables.clone(), self.home, self.file.clone());
        Unit { body, variables, scopes, first_reference: first, targets, home, file }
    }
}
