//! Reading, expanding and evaluating code; and what the forms of modules and packages call.

use smol_str::SmolStr;

use super::{Builtin, native, scoped, text};
use crate::code::{Code, Site};
use crate::expand::{Expander, Failure};
use crate::heap::Gc;
use crate::source;
use crate::value::Value;
use crate::vm::{Fault, Namespace, Outcome, Role, Vm};

pub(super) static TABLE: &[Builtin] = &[
    native("(read-string s)", "The one form in the text, or nil if it is blank.", |vm, a| {
        let text = text::scanned(vm, a[0])?;
        vm.check_length(text.len() * 8)?;
        vm.spend(10 + text.len())?;
        match &source::read(text).map_err(|(_, message)| Fault::error(message))?[..] {
            [] => Ok(Value::Nil),
            [form] => Ok(vm.heap.value_of(form, None)),
            _ => Err(Fault::error("parse error: expected exactly one form")),
        }
    }),
    scoped("(eval form)", "Evaluates a form. It sees only globals.", |vm, from, a| {
        let code = vm.code_of(a[0])?;
        vm.run_nested(&code, from, &None)
    }),
    scoped("(macroexpand-1 form)", "Expands a macro call once.", |vm, from, a| {
        expand(vm, from, a[0], |expander, code| expander.step(code))
    }),
    scoped("(macroexpand form)", "Expands until the head is not a macro.", |vm, from, a| {
        expand(vm, from, a[0], |expander, code| expander.steps(code).map(Some))
    }),
    native(
        "(sandbox-eval form bindings fuel)",
        "Evaluates with only the builtins and the bindings, and no I/O.",
        sandbox_eval,
    ),
    native("(%export namespace names)", "", |vm, a| {
        vm.export(a[0].namespace()?, &names(a[1])?);
        Ok(Value::Nil)
    }),
    native("(%require namespace module alias refer)", "", |vm, a| {
        let into = a[0].namespace()?;
        let module = vm.load_module(into, a[1].name()?)?;
        vm.import(into, module, a[3].is_true().then(|| names(a[3])).transpose()?)?;
        if let Ok(alias) = a[2].name() {
            vm.alias(into, module, alias);
        }
        Ok(Value::Nil)
    }),
    native("(%defpackage namespace name uses exports imports)", "", defpackage),
    native("(%in-package namespace name)", "", |vm, a| {
        vm.enter_package(vm.package(a[0].namespace()?, a[1].name()?)?);
        Ok(Value::Nil)
    }),
];

pub(super) fn names(sequence: Value) -> Outcome<Vec<SmolStr>> {
    sequence.items()?.map(|name| name.name().cloned()).collect()
}

type Step = fn(&mut Expander, &Code) -> Result<Option<Code>, Failure>;

fn expand(vm: &mut Vm, from: Gc<Namespace>, form: Value, step: Step) -> Outcome {
    if !matches!(form, Value::List(_)) {
        return Ok(form);
    }
    let code = vm.code_of(form)?;
    let Some(code) = vm.expanding(from, &None, Site::default(), |expander| step(expander, &code))? else {
        return Ok(form);
    };
    vm.check_length(code.size as usize * 4)?;
    // The marks stay, so that evaluating the result is as hygienic as the call.
    Ok(vm.heap.value_of(&code, Some(&mut Default::default())))
}

fn sandbox_eval(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (code, root) = (vm.code_of(arguments[0])?, vm.new_namespace("user", Role::Sandbox, None));
    match arguments[1] {
        Value::Map(bindings) => {
            for (name, value) in bindings.iter() {
                let global = vm.global(root, name.name()?);
                vm.define_here(global, value)?;
            }
        }
        Value::Nil => {}
        other => return Err(Fault::expected("map", other)),
    }
    vm.with_fuel(arguments[2], |vm| {
        vm.enter_sandbox();
        vm.run_nested(&code, root, &None)
    })
}

fn defpackage(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (from, name) = (arguments[0].namespace()?, arguments[1].name()?);
    let uses = names(arguments[2])?.into_iter().filter(|used| used != "core");
    let uses = uses.map(|used| vm.declare_package(from, &used)).collect();
    let package = vm.declare_package(from, name);
    let mut table = package.table.borrow_mut();
    (table.uses, table.exports) = (uses, names(arguments[3])?);
    drop(table);
    for [source, name] in names(arguments[4])?.as_chunks().0.iter().filter(|[source, _]| source != "core") {
        vm.import(package, vm.package(from, source)?, Some(vec![name.clone()]))?;
    }
    names(arguments[3])?.iter().chain([name]).for_each(|name| vm.name_changed(name));
    Ok(arguments[1])
}
