//! The core special forms.

use super::binding::Parameters;
use super::{Expanded, Expander, Expr, Failure, Form, Kind, ROOT, headed, ident, items};
use crate::Error;
use crate::analysis::{DefinitionKind, ProblemKind};
use crate::builtins::{Builtin, reserved};
use crate::code::{Code, Datum, Site};

pub(super) static FORMS: &[Builtin] = &[
    reserved("(quote x)", "Gives x as data.", |this, form| this.quote(&form.operands[0])),
    reserved("(quasiquote x)", "A template: ~e inserts a value and ~@e splices a sequence.", |this, form| {
        this.quasiquote(&form.operands[0])
    }),
    reserved("(unquote x)", "Inserts a value into a template.", stray_hole),
    reserved("(unquote-splicing x)", "Splices a sequence into a template.", stray_hole),
    reserved("(if test then [else])", "Chooses an arm. Only nil and false are false.", if_form),
    reserved("(do e...)", "Runs the forms in order and gives the last value.", |this, form| {
        if this.scope == ROOT {
            this.announce(form.operands);
        }
        Ok(this.body(form.site, form.operands, form.tail))
    }),
    reserved("(and e...)", "Gives the first false value, or else the last.", |this, form| {
        Ok(Kind::And(short_circuit(this, form)).at(form.site))
    }),
    reserved("(or e...)", "Gives the first true value, or else the last.", |this, form| {
        Ok(Kind::Or(short_circuit(this, form)).at(form.site))
    }),
    reserved("(cond (test e...)...)", "Runs the first clause whose test passes. The test else always does.", cond),
    reserved("(def name e)", "Binds the name in the current scope.", def),
    reserved("(defn name [doc] params e...)", "Defines a function.", defn),
    reserved("(fn [name] params e...)", "Makes a closure. & more collects the surplus arguments.", fn_form),
    reserved("(let bindings e...)", "Binds names in order, in one new scope.", let_form),
    reserved("(let* bindings e...)", "The same as let.", let_form),
    reserved("(loop bindings e...)", "Binds names that recur binds afresh.", loop_form),
    reserved("(recur e...)", "Restarts the nearest loop, or else the function.", recur),
    reserved("(set! name e)", "Assigns the nearest binding, or makes one in the current scope.", |this, form| {
        let (symbol, value) = (&form.operands[0], this.expr(&form.operands[1], None));
        Ok(Kind::Write(this.refer(ident(symbol)?, symbol.site, None, true), Box::new(value)).at(form.site))
    }),
];

fn stray_hole(_: &mut Expander, form: &Form) -> Expanded {
    Err(Failure::invalid(form.code, "a quasiquote around this unquote"))
}

fn if_form(this: &mut Expander, form: &Form) -> Expanded {
    let test = this.expr(&form.operands[0], None);
    this.branches += 1;
    let then = this.expr(&form.operands[1], form.tail);
    let otherwise = this.body(form.site, &form.operands[2..], form.tail);
    Ok(Kind::Cond(vec![(test, then)], Box::new(otherwise)).at(form.site))
}

fn short_circuit(this: &mut Expander, form: &Form) -> Vec<Expr> {
    this.branches += 1;
    this.sequence(form.operands, form.tail)
}

fn cond(this: &mut Expander, form: &Form) -> Expanded {
    this.branches += 1;
    let mut clauses = Vec::new();
    for (index, clause) in form.operands.iter().enumerate() {
        let (test, body) = headed(clause, "a clause (test e...)")?;
        let test = match test.is_symbol("else") {
            true if index + 1 == form.operands.len() => {
                return Ok(Kind::Cond(clauses, Box::new(this.body(clause.site, body, form.tail))).at(form.site));
            }
            true => Expr::constant(test.site, Datum::Bool(true)),
            false => this.expr(test, None),
        };
        clauses.push((test, this.body(clause.site, body, form.tail)));
    }
    Ok(Kind::Cond(clauses, Box::new(this.body(form.site, &[], None))).at(form.site))
}

fn def(this: &mut Expander, form: &Form) -> Expanded {
    let symbol = &form.operands[0];
    let ident = ident(symbol)?;
    let value = this.expr(&form.operands[1], None);
    let kind = if value.params().is_some() { DefinitionKind::Function } else { DefinitionKind::Value };
    Ok(this.define(form.site, symbol, ident, value, kind))
}

fn defn(this: &mut Expander, form: &Form) -> Expanded {
    let symbol = &form.operands[0];
    let ident = ident(symbol)?;
    let mut function =
        lambda(this, form, None, &form.operands[1..]).unwrap_or_else(|failure| this.fail(form.site, failure));
    if let (Kind::Function(clause, _), ROOT) = (&mut function.kind, this.scope) {
        let params = clause.variables.iter().map(|id| &this.scopes.variables[id.0].ident);
        this.notes.has_hints |= params.chain([ident]).any(|ident| ident.hint.is_some());
        clause.defn = Some(form.code.clone());
    }
    Ok(this.define(form.site, symbol, ident, function, DefinitionKind::Function))
}

fn fn_form(this: &mut Expander, form: &Form) -> Expanded {
    match form.operands {
        [name, rest @ ..] if name.ident().is_some() => lambda(this, form, Some(name), rest),
        operands => lambda(this, form, None, operands),
    }
}

/// A function from `[doc] params e...`, which can call itself by `own_name`.
pub(super) fn lambda(this: &mut Expander, form: &Form, own_name: Option<&Code>, parts: &[Code]) -> Expanded {
    let doc = parts.first().and_then(|first| if let Datum::Str(doc) = &first.datum { Some(doc.clone()) } else { None });
    let [params, body @ ..] = &parts[usize::from(doc.is_some())..] else {
        return Err(Failure::invalid(form.code, "a list or a vector of parameters"));
    };
    let own_name = own_name.and_then(|symbol| Some((symbol.ident()?, symbol.site)));
    let mut clause = this.function(form.site, Parameters::of(params)?, |this, variables| {
        let visible = own_name.filter(|(ident, _)| this.scopes.find(this.scope, &ident.name, &ident.marks).is_none());
        let mut forms = Vec::from_iter(visible.map(|(ident, site)| this.bind(ident, site, Kind::Itself.at(site))));
        forms.push(this.body(form.site, body, Some(variables.len())));
        Kind::Do(forms).at(form.site)
    });
    clause.name = own_name.map(|(ident, _)| ident.name.clone());
    Ok(Kind::Function(Box::new(clause), doc).at(form.site))
}

fn bindings(code: &Code) -> Result<&[[Code; 2]], Failure> {
    match items(code, "bindings")?.as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(Failure::invalid(code, "an even number of binding forms")),
    }
}

fn let_form(this: &mut Expander, form: &Form) -> Expanded {
    let scope = this.open_scope(form.site);
    let mut forms = Vec::new();
    for [symbol, value] in bindings(&form.operands[0])? {
        let value = this.expr(value, None);
        forms.push(match ident(symbol) {
            Ok(ident) => this.define(symbol.site, symbol, ident, value, DefinitionKind::Value),
            Err(failure) => this.fail(symbol.site, failure),
        });
    }
    forms.push(this.body(form.site, &form.operands[1..], form.tail));
    Ok(Kind::Let(scope, Box::new(Kind::Do(forms).at(form.site))).at(form.site))
}

fn loop_form(this: &mut Expander, form: &Form) -> Expanded {
    let pairs = bindings(&form.operands[0])?;
    let values = pairs.iter().map(|[_, value]| this.expr(value, None)).collect();
    let parameters = Parameters::new(pairs.iter().map(|[symbol, _]| symbol).collect())?;
    if parameters.params.rest.is_some() {
        return Err(Failure::invalid(&form.operands[0], "names other than &"));
    }
    let clause = this.clause(form.site, parameters, |this, variables| {
        variables.iter().for_each(|id| this.scopes.variables[id.0].role = super::Role::Local);
        this.body(form.site, &form.operands[1..], Some(variables.len()))
    });
    Ok(Kind::Loop(values, Box::new(clause)).at(form.site))
}

fn recur(this: &mut Expander, form: &Form) -> Expanded {
    let values = this.exprs(form.operands);
    let count = form.tail.ok_or_else(|| Failure::new(ProblemKind::BadForm, Error::new(Failure::MISPLACED_RECUR)))?;
    Failure::check_count((count, Some(count)), values.len())?;
    Ok(Kind::Recur(values).at(form.site))
}

/// A function of no arguments that evaluates the code.
pub(super) fn thunk(this: &mut Expander, site: Site, code: &Code) -> Expanded {
    let clause = this.function(site, Parameters::new(Vec::new())?, |this, _| this.expr(code, None));
    Ok(Kind::Function(Box::new(clause), None).at(site))
}
