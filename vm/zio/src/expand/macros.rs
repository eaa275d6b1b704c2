//! Defining macros and applying them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smol_str::SmolStr;

use super::quote::hole;
use super::rules::Rules;
use super::{Expanded, Expander, Failure, Form, Kind, Place, ROOT, ScopeId, Scopes, Unit, forms, ident};
use crate::analysis::{DefinitionKind, Params};
use crate::builtins::{self, Body, Builtin, reserved};
use crate::code::{Code, Home, Ident, Mark};

pub(super) static FORMS: &[Builtin] = &[reserved(
    "(defmacro name params e...)",
    "Defines a macro: by a body that returns a form, by syntax-rules, or by er-macro-transformer.",
    defmacro,
)];

pub(crate) struct Macro {
    pub(crate) name: SmolStr,
    /// Only a procedural macro has any.
    pub(crate) params: Option<Params>,
    pub(crate) doc: Option<SmolStr>,
    pub(crate) transformer: Transformer,
    /// Where it was defined.
    pub(super) home: Home,
    pub(super) scope: Option<ScopeId>,
}

pub(crate) enum Transformer {
    Rules(Rules),
    Native(Rewrite),
    /// These two evaluate to functions.
    Procedure(Unit),
    Renaming(Unit),
}

/// Takes a call, and the mark for the identifiers that it introduces.
pub(crate) type Rewrite = fn(&Code, &Arc<Mark>) -> Result<Code, Failure>;

/// What `rename` and `compare?` need for one expansion.
pub(crate) struct Renaming {
    pub(crate) mark: Arc<Mark>,
    scopes: Scopes,
    scope: ScopeId,
    home: Home,
}

impl Renaming {
    pub(crate) fn same_binding(&self, a: &Ident, b: &Ident) -> bool {
        match [a, b].map(|ident| self.scopes.nearest(ident, self.scope, self.home)) {
            [Place::Global(_, a), Place::Global(_, b)] => a == b,
            [a, b] => a == b,
        }
    }
}

impl Hash for Macro {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.transformer {
            Transformer::Rules(rules) => rules.hash(state),
            Transformer::Native(_) => self.name.hash(state),
            Transformer::Procedure(unit) | Transformer::Renaming(unit) => unit.hash(state),
        }
    }
}

fn defmacro(this: &mut Expander, form: &Form) -> Expanded {
    let (symbol, parts) = (&form.operands[0], &form.operands[1..]);
    let ident = ident(symbol)?;
    let sole = |head| parts.last().filter(|_| parts.len() <= 2)?.operands_of(head);
    let (mut params, mut doc) = (None, None);
    let transformer = if let Some(operands) = sole("syntax-rules") {
        let rules = Rules::new(form.code, operands)?;
        rules.clauses().for_each(|(pattern, template)| drop(this.note_template(template, Some(pattern))));
        Transformer::Rules(rules)
    } else if let Some(operands) = sole("er-macro-transformer").or(sole("call-with-implicit-renaming")) {
        let [function] = operands else { return Err(Failure::invalid(form.code, "one transformer function")) };
        this.note_templates(operands);
        Transformer::Renaming(this.macro_body(form, |this| Ok(this.expr(function, None)))?)
    } else {
        this.note_templates(parts);
        let mut unit = this.macro_body(form, |this| forms::lambda(this, form, None, parts))?;
        if let Kind::Let(_, function) = &mut unit.body.kind
            && let Kind::Function(clause, written) = &mut function.kind
        {
            (params, doc, clause.name) = (Some(clause.params.clone()), written.clone(), Some(ident.name.clone()));
        }
        Transformer::Procedure(unit)
    };
    let scope = Some(this.scope).filter(|&scope| scope != ROOT);
    let definition = Arc::new(Macro { name: ident.name.clone(), params, doc, transformer, home: this.home, scope });
    Ok(this.define(form.site, symbol, ident, Kind::Macro(definition).at(form.site), DefinitionKind::Macro))
}

impl Expander<'_> {
    pub(super) fn apply(&mut self, definition: &Arc<Macro>, call: &Code) -> Result<Code, Failure> {
        let mark = Mark::new(definition.home, definition.scope);
        let mut work = call.children().len();
        let result = match &definition.transformer {
            Transformer::Rules(rules) => rules.apply(&definition.name, call, &mark, &mut work),
            Transformer::Native(rewrite) => rewrite(call, &mark),
            Transformer::Procedure(_) => {
                let limits = definition.params.as_ref().map_or((0, None), Params::limits);
                Failure::check_count(limits, call.children().len() - 1)?;
                self.environment.transform(definition, call, None)
            }
            Transformer::Renaming(_) => {
                work += self.scopes.variables.len() / 8;
                let renaming = Renaming { mark, scopes: self.scopes.clone(), scope: self.scope, home: self.home };
                self.environment.transform(definition, call, Some(renaming))
            }
        };
        self.charge(work)?;
        let result = result?;
        if result.depth > Code::MAX_DEPTH || result.size > Code::MAX_SIZE {
            return Err(Failure::expansion(format!("the result of {} is too deep or too large", definition.name)));
        }
        if let Some(expansions) = &mut self.notes.expansions {
            expansions.push((call.clone(), result.clone()));
        }
        Ok(result)
    }

    fn macro_body(&mut self, form: &Form, body: impl FnOnce(&mut Self) -> Expanded) -> Result<Unit, Failure> {
        // A unit holds a copy of the tables so far.
        self.charge(self.scopes.variables.len() + self.scopes.scopes.len())?;
        let (outer, first) = (self.scope, self.references.len());
        let scope = self.open_scope(form.site);
        self.scopes.scopes[scope.0].is_macro_body = true;
        let body = Kind::Let(scope, Box::new(body(self)?)).at(form.site);
        self.scope = outer;
        Ok(self.close_unit(body, first))
    }

    /// Notes the free symbols of the quoted parts of a macro's body.
    fn note_templates(&mut self, body: &[Code]) {
        let mut pending: Vec<_> = body.iter().collect();
        while let Some(code) = pending.pop() {
            match code.operands_of("quasiquote").or(code.operands_of("quote")) {
                Some([template]) => pending.extend(self.note_template(template, None)),
                _ => pending.extend(code.children()),
            }
        }
    }

    /// Notes the symbols that neither the pattern nor the template itself binds. Gives the expressions in its holes.
    fn note_template<'a>(&mut self, template: &'a Code, pattern: Option<&Code>) -> Vec<&'a Code> {
        let bound = template.descendants().flat_map(binders).chain(pattern.into_iter().flat_map(pattern_symbols));
        let bound: FxHashSet<_> = bound.filter_map(Code::ident).map(|ident| &ident.name).collect();
        let (mut pending, mut holes) = (vec![template], Vec::new());
        while let Some(code) = pending.pop() {
            if let Some((value, _)) = hole(code).filter(|_| pattern.is_none()) {
                holes.push(value);
            } else if let Some(Ident { name, .. }) = code.ident() {
                let is_syntax = ["...", "&", "else", "catch", "finally"].contains(&&**name)
                    || matches!(builtins::find(name), Some(Builtin { body: Body::Reserved(_), .. }));
                if !is_syntax && !bound.contains(name) {
                    self.notes.quoted.push((code.site, name.clone()));
                }
            } else {
                pending.extend(code.children().iter().rev());
            }
        }
        holes
    }
}

fn pattern_symbols(pattern: &Code) -> impl Iterator<Item = &Code> {
    pattern.children().iter().skip(1).flat_map(Code::descendants)
}

/// What a form in a template appears to bind locally.
fn binders(code: &Code) -> Vec<&Code> {
    let Some([head, first, rest @ ..]) = code.as_list() else { return Vec::new() };
    let second = rest.first().map_or(&[][..], Code::children);
    match head.ident().map(|ident| &*ident.name) {
        Some("let" | "let*" | "loop" | "if-let" | "when-let" | "dotimes" | "doseq") => {
            first.children().iter().step_by(2).collect()
        }
        Some("fn") if first.ident().is_none() => first.children().iter().collect(),
        Some("fn" | "defn" | "defmacro") => second.iter().chain([first]).collect(),
        _ => Vec::new(),
    }
}
