//! Raising conditions, reading them, and invoking restarts.

use super::{Builtin, is, native, scoped, zio};
use crate::Error;
use crate::heap::Gc;
use crate::value::{Condition, Style, Value};
use crate::vm::{Fault, Outcome, Vm};

pub(super) static TABLE: &[Builtin] = &[
    native("(error x)", "Raises an error with (str x) as its message, or raises a condition again.", |vm, a| {
        if let Value::Condition(condition) = a[0] {
            return Err(as_error(vm, condition));
        }
        let (error, arguments) = (Error::new(vm.joined(a, "", Style::Display)?), vm.heap.list(a));
        Err(vm.make_condition(error, arguments, true, false).into())
    }),
    native("(error! name x...)", "Raises a condition with that name and arguments.", |vm, a| match a {
        [Value::Condition(condition)] => Err(as_error(vm, *condition)),
        _ => Err(custom(vm, a, true)?.into()),
    }),
    native(
        "(signal-condition! name x...)",
        "Offers a condition to the handlers, and gives nil if they decline.",
        |vm, a| {
            let condition = custom(vm, a, false)?;
            vm.signal(condition)
        },
    ),
    native("(assert x [message])", "Raises an error, with the message, unless x is true. Gives nil.", |vm, a| {
        if a[0].is_true() {
            return Ok(Value::Nil);
        }
        let message = vm.joined(&a[1..], "", Style::Display)?;
        Err(Fault::error(format!("assertion failed{}{message}", if a.len() > 1 { ": " } else { "" })))
    }),
    native("(condition? x)", "Whether x is a condition.", is!(Value::Condition(_))),
    native("(condition-name c)", "The name, as a symbol.", |vm, a| Ok(vm.heap.symbol(condition(a[0])?.name.clone()))),
    native("(condition-args c)", "The list of its arguments.", |_, a| Ok(condition(a[0])?.arguments)),
    native("(condition-message c)", "The message, without the position.", |vm, a| {
        Ok(vm.heap.string(&condition(a[0])?.error.borrow().message))
    }),
    scoped("(invoke-restart name x...)", "Unwinds to the nearest restart of that name.", |vm, from, a| {
        let name = a[0].name()?;
        let place = vm.restarts_for(from).position(|restart| restart.name == name);
        Err(vm.invoke_restart(place.ok_or_else(|| Fault::error(format!("no restart named {name}")))?, &a[1..]))
    }),
    scoped("(find-restart name)", "The name if such a restart is on offer, or nil.", |vm, from, a| {
        let name = a[0].name()?;
        Ok(if vm.restarts_for(from).any(|restart| restart.name == name) { a[0] } else { Value::Nil })
    }),
    scoped("(compute-restarts)", "The names of the restarts on offer, innermost first.", |vm, from, _| {
        let names: Vec<_> = vm.restarts_for(from).map(|restart| restart.name.clone()).collect();
        Ok(vm.heap.symbols(&names))
    }),
    native("(%next-handler)", "", |vm, _| vm.next_handler()),
    zio(
        "(%call-handlers handler condition)",
        "",
        "(fn [handler condition] (handler condition) (let [next (%next-handler)] (if next (recur next condition))))",
    ),
];

fn condition(value: Value) -> Outcome<Gc<Condition>> {
    if let Value::Condition(condition) = value { Ok(condition) } else { Err(Fault::expected("condition", value)) }
}

fn as_error(vm: &mut Vm, condition: Gc<Condition>) -> Fault {
    if condition.is_error {
        condition
    } else {
        vm.heap.add(Condition { is_error: true, ..Condition::clone(&condition) })
    }
    .into()
}

fn custom(vm: &mut Vm, arguments: &[Value], is_error: bool) -> Outcome<Gc<Condition>> {
    let (name, rest) = (arguments[0].name()?, vm.heap.list(&arguments[1..]));
    Ok(vm.make_condition(Error::named(name, format!("uncaught-condition: {name}")), rest, is_error, true))
}
