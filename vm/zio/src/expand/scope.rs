//! Lexical scopes, and what a name means in them.
//!
//! A local `def` exists only once it has run, and closures made before it then see it. So references are resolved only
//! when their whole unit is expanded, and one may get several candidates, of which the first that is bound wins.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Macro;
use crate::analysis::Params;
use crate::code::{Home, Ident, Mark, Site};
use crate::lock;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(pub(crate) usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct VariableId(pub(crate) usize);

#[derive(Clone, Default)]
pub(crate) struct Scopes {
    pub(crate) scopes: Vec<Scope>,
    pub(crate) variables: Vec<Variable>,
}

#[derive(Clone)]
pub(crate) struct Scope {
    pub(super) parent: Option<ScopeId>,
    /// The scope of the function that this one is in. `None` in top-level code.
    pub(super) function: Option<ScopeId>,
    /// The variables outside a macro's body do not exist yet when it runs.
    pub(super) is_macro_body: bool,
    /// How many conditional forms were open when it began.
    pub(super) branches: u32,
    pub(crate) site: Site,
    pub(super) names: FxHashMap<SmolStr, SmallVec<[VariableId; 1]>>,
}

#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) ident: Ident,
    pub(crate) site: Site,
    pub(crate) scope: ScopeId,
    /// The form inside which it is visible.
    pub(crate) scope_site: Site,
    pub(crate) role: Role,
    /// Counted in references: from which one on it may be bound, and from which one it certainly is.
    pub(super) possible_from: usize,
    pub(super) certain_from: usize,
    pub(crate) is_assigned: bool,
    pub(crate) is_captured: bool,
    /// It may be looked at before it is bound.
    pub(crate) is_late: bool,
    pub(crate) params: Option<Params>,
    pub(super) transformer: Option<Arc<Macro>>,
    /// Where it is bound again in its scope, and where it is used as a macro; and which of these write it.
    pub(crate) mentions: Vec<(Site, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Parameter,
    Local,
    /// Made by a `set!` in case there is no global to assign.
    Fallback,
}

pub(crate) struct Reference {
    pub(crate) ident: Ident,
    pub(crate) site: Site,
    pub(super) scope: ScopeId,
    pub(crate) arguments: Option<u32>,
    pub(crate) is_write: bool,
}

#[derive(Clone, Hash)]
pub(crate) struct Target {
    /// Variables that may not be bound yet, to try in order before `last`.
    pub(crate) candidates: SmallVec<[VariableId; 1]>,
    pub(crate) last: Place,
    /// What a `set!` binds when nothing is bound. `None` stands for the global.
    pub(crate) fallback: Option<VariableId>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Local(VariableId),
    Global(Home, SmolStr),
}

impl Variable {
    pub(crate) fn is_boxed(&self) -> bool {
        self.is_captured && (self.is_assigned || self.is_late)
    }
}

impl Scopes {
    pub(super) fn get(&self, scope: ScopeId) -> &Scope {
        &self.scopes[scope.0]
    }

    fn chain(&self, from: Option<ScopeId>) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(from, |&scope| self.get(scope).parent)
    }

    pub(super) fn find(&self, scope: ScopeId, name: &str, marks: &[Arc<Mark>]) -> Option<VariableId> {
        self.get(scope).names.get(name)?.iter().copied().find(|id| self.variables[id.0].ident.has_marks(marks))
    }

    /// A new variable, which is not yet bound.
    pub(super) fn add(&mut self, scope: ScopeId, ident: &Ident, site: Site, role: Role) -> VariableId {
        let id = VariableId(self.variables.len());
        self.scopes[scope.0].names.entry(ident.name.clone()).or_default().insert(0, id);
        self.variables.push(Variable {
            ident: ident.clone(),
            site,
            scope,
            scope_site: self.scopes[scope.0].site,
            role,
            possible_from: usize::MAX,
            certain_from: usize::MAX,
            is_assigned: false,
            is_captured: false,
            is_late: false,
            params: None,
            transformer: None,
            mentions: Vec::new(),
        });
        id
    }

    /// Offers each variable that the identifier might mean to `accept`, innermost first, and ends at a global. A marked
    /// identifier that its own expansion did not bind is looked up again where the macro was defined.
    fn search(
        &self,
        ident: &Ident,
        from: ScopeId,
        mut home: Home,
        sees_macros: bool,
        mut accept: impl FnMut(VariableId, &Variable) -> bool,
    ) -> Place {
        let (mut marks, mut start) = (&ident.marks[..], Some(from));
        let macro_body = self.chain(start).find(|&scope| self.get(scope).is_macro_body);
        let exists = |variable: &Variable| {
            (sees_macros && variable.transformer.is_some()) || macro_body.is_none_or(|body| variable.scope.0 >= body.0)
        };
        // A `catch` binds these two for all code inside it, whoever wrote it.
        let is_unhygienic = super::CAUGHT.contains(&&*ident.name);
        loop {
            for scope in self.chain(start) {
                if let Some(id) = self.find(scope, &ident.name, if is_unhygienic { &[] } else { marks })
                    && exists(&self.variables[id.0])
                    && accept(id, &self.variables[id.0])
                {
                    return Place::Local(id);
                }
            }
            let Some((mark, earlier)) = marks.split_last() else { return Place::Global(home, ident.name.clone()) };
            if let Some((_, home, hidden)) = lock(&mark.hidden).iter().find(|(name, ..)| *name == ident.name) {
                return Place::Global(*home, hidden.clone());
            }
            // An identifier that a macro kept from another expansion may name a scope that is not around this one.
            start = mark.scope.and_then(|scope| self.chain(Some(from)).find(|&outer| outer == scope));
            (marks, home) = (earlier, mark.home);
        }
    }

    /// The meaning among the bindings seen so far.
    pub(super) fn nearest(&self, ident: &Ident, from: ScopeId, home: Home) -> Place {
        self.search(ident, from, home, true, |_, _| true)
    }

    /// The meaning of the reference that has the number `time`.
    pub(super) fn resolve(&mut self, reference: &Reference, time: usize, home: Home) -> Target {
        let function = self.get(reference.scope).function;
        let mut candidates = SmallVec::<[VariableId; 1]>::new();
        let last = self.search(&reference.ident, reference.scope, home, false, |id, variable| {
            let is_certain = variable.certain_from <= time;
            if !is_certain && (variable.possible_from <= time || self.get(variable.scope).function != function) {
                candidates.push(id);
            }
            is_certain
        });
        candidates.iter().for_each(|id| self.variables[id.0].is_late = true);
        let certain = if let Place::Local(id) = last { Some(id) } else { None };
        for id in candidates.iter().chain(&certain) {
            let variable = &mut self.variables[id.0];
            variable.is_captured |= self.scopes[variable.scope.0].function != function;
            variable.is_assigned |= reference.is_write;
        }
        Target { candidates, last, fallback: None }
    }

    /// The variable that a `set!` creates when it finds no binding.
    pub(super) fn fallback(&mut self, reference: &Reference, time: usize) -> VariableId {
        let Reference { ident, scope, site, .. } = reference;
        let existing = self.find(*scope, &ident.name, &ident.marks);
        let id = existing.unwrap_or_else(|| self.add(*scope, ident, *site, Role::Fallback));
        let variable = &mut self.variables[id.0];
        variable.possible_from = variable.possible_from.min(time);
        (variable.is_late, variable.is_assigned) = (true, true);
        id
    }
}
