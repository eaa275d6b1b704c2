//! The forms that catch, clean up, handle, restart and bound.

use super::binding::Parameters;
use super::{CAUGHT, Expanded, Expander, Expr, Failure, Form, Kind, headed, items, name};
use crate::builtins::{Builtin, reserved, special};
use crate::code::Code;

pub(super) static FORMS: &[Builtin] = &[
    reserved(
        "(try e... (catch kind e...)... [(finally e...)])",
        "On an error, unwinds and runs the most specific clause, with *error* and *condition* bound.",
        try_form,
    ),
    special("(unwind-protect e cleanup...)", "Runs the cleanup on every kind of exit from e.", |this, form| {
        this.branches += 1;
        let body = this.expr(&form.operands[0], None);
        Ok(protect(this, form, body, &form.operands[1..]))
    }),
    special("(with-handlers ((name f)...) e...)", "Calls f on a condition before anything unwinds.", with_handlers),
    special("(handler-bind ((name f)...) e...)", "The same as with-handlers.", with_handlers),
    special("(restart-case e (name params e...)...)", "Offers restarts while e runs.", restart_case),
    special("(with-fuel n e...)", "Bounds the steps of the body, then raises fuel-exhaustion.", |this, form| {
        let (amount, body) = (this.expr(&form.operands[0], None), this.body(form.site, &form.operands[1..], None));
        Ok(Kind::Fuel(Box::new(amount), Box::new(body)).at(form.site))
    }),
];

fn protect(this: &mut Expander, form: &Form, body: Expr, cleanup: &[Code]) -> Expr {
    Kind::Protect(Box::new(body), Box::new(this.body(form.site, cleanup, None))).at(form.site)
}

fn try_form(this: &mut Expander, form: &Form) -> Expanded {
    let cleanup = form.operands.last().and_then(|last| last.operands_of("finally"));
    let parts = &form.operands[..form.operands.len() - usize::from(cleanup.is_some())];
    let is_clause = |part: &Code| part.operands_of("catch").or(part.operands_of("finally")).is_some();
    let (body, catches) = parts.split_at(parts.iter().position(is_clause).unwrap_or(parts.len()));

    let guard = u32::from(!catches.is_empty());
    (this.branches, this.guards) = (this.branches + 1, this.guards + guard);
    let body = this.body(form.site, body, None);
    this.guards -= guard;

    let mut clauses = Vec::new();
    for catch in catches {
        let Some([kind, forms @ ..]) = catch.operands_of("catch") else {
            return Err(Failure::invalid(catch, "(catch kind e...), or (finally e...) as the last clause"));
        };
        let symbols = CAUGHT.map(|name| Code::symbol(catch.site.generated(), name));
        let mut clause = this.clause(catch.site, Parameters::new(symbols.iter().collect())?, |this, _| {
            this.body(catch.site, forms, form.tail.filter(|_| cleanup.is_none()))
        });
        clause.name = Some(name(kind)?.clone());
        clauses.push(clause);
    }
    let guarded = if clauses.is_empty() { body } else { Kind::Catch(Box::new(body), clauses).at(form.site) };
    Ok(match cleanup {
        Some(cleanup) => protect(this, form, guarded, cleanup),
        None => guarded,
    })
}

fn with_handlers(this: &mut Expander, form: &Form) -> Expanded {
    let mut table = Vec::new();
    for binding in items(&form.operands[0], "handlers")? {
        let Some([kind, handler]) = binding.sequence() else { return Err(Failure::invalid(binding, "(name handler)")) };
        name(kind)?;
        table.extend([Expr::quoted(kind), this.expr(handler, None)]);
    }
    let body = this.body(form.site, &form.operands[1..], None);
    Ok(Kind::Handlers(Box::new(Expr::builtin(form.site, "vector", table)), Box::new(body)).at(form.site))
}

fn restart_case(this: &mut Expander, form: &Form) -> Expanded {
    const EXPECTED: &str = "a restart (name params e...)";
    this.branches += 1;
    let body = this.expr(&form.operands[0], None);
    let mut clauses = Vec::new();
    for restart in &form.operands[1..] {
        let (label, [params, forms @ ..]) = headed(restart, EXPECTED)? else {
            return Err(Failure::invalid(restart, EXPECTED));
        };
        let mut clause =
            this.clause(restart.site, Parameters::of(params)?, |this, _| this.body(restart.site, forms, form.tail));
        clause.name = Some(name(label)?.clone());
        clauses.push(clause);
    }
    Ok(Kind::Restarts(Box::new(body), clauses).at(form.site))
}
