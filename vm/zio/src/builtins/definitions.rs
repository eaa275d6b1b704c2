//! What `defclass`, `defgeneric` and `defmethod` expand to.

use std::cell::Cell;

use super::objects::{as_class, as_generic};
use super::{Builtin, code, native, zio};
use crate::analysis::Params;
use crate::heap::Gc;
use crate::value::Value;
use crate::vm::{Fault, Meaning, Outcome, Role, Vm};
use crate::zos::{Generic, Method, Qualifier, Slot, Specialiser};

pub(super) static TABLE: &[Builtin] = &[
    native("(%own namespace name)", "", |_, a| {
        Ok(a[0].namespace()?.own(a[1].name()?).and_then(|global| global.known_value()).unwrap_or(Value::Nil))
    }),
    native("(%visible namespace name)", "", |vm, a| match vm.meaning(a[0].namespace()?, a[1].name()?)? {
        Some(Meaning::Global(global)) => Ok(global.known_value().unwrap_or(Value::Nil)),
        _ => Ok(Value::Nil),
    }),
    native("(%defclass previous name namespace supers slots metaclass)", "", defclass),
    native("(%defgeneric previous name params)", "", |vm, a| {
        let mut names = code::names(a[2])?;
        let rest = names.iter().position(|name| name == "&").and_then(|at| names.split_off(at).pop());
        let (name, params) = (a[1].name()?, Params { names, rest });
        let kept = as_generic(a[0]).ok().filter(|old| old.name == *name && old.limits == params.limits());
        kept.iter().for_each(|kept| _ = kept.params.replace(params.clone()));
        Ok(Value::Generic(kept.unwrap_or_else(|| vm.new_generic(name.clone(), params, None))))
    }),
    native("(%defmethod generic qualifier specialisers factory)", "", defmethod),
    zio(
        "(%accessor previous name kind class slot)",
        "",
        "(fn [previous name kind class slot]
           (let [writes (= kind :writer)
                 generic (%defgeneric previous name (if writes '[object value] '[object]))
                 writer (fn [next] (fn [object value] (set-slot-value! object slot value)))]
             (if writes
               (%defmethod generic :primary [class nil] writer)
               (%defmethod generic :primary [class] (fn [next] (fn [object] (slot-value object slot)))))
             (if (= kind :accessor) (%defmethod (%make-writer generic) :primary [class nil] writer))
             generic))",
    ),
    native("(%make-writer accessor)", "", |vm, a| Ok(Value::Generic(make_writer(vm, as_generic(a[0])?)))),
    native("(%writer-of accessor)", "", |_, a| {
        let writer = as_generic(a[0]).ok().and_then(|accessor| accessor.writer.get());
        writer.map(Value::Generic).ok_or_else(|| Fault::error("setf needs a call of slot-value or of an accessor"))
    }),
    native("(%no-next-method x...)", "", |_, _| Err(Fault::error("no next method"))),
    zio(
        "(%combine-methods generic fallback arounds befores primaries afters)",
        "",
        "(fn [generic fallback arounds befores primaries afters]
           (let [chain (fn chain [factories end]
                         (if (empty? factories) end ((first factories) (chain (rest factories) end))))
                 primary (chain primaries fallback)]
             (or (chain arounds
                        (if (and primary (> (+ (count befores) (count afters)) 0))
                          (%surround befores primary (reverse afters))
                          primary))
                 (fn [& arguments] (no-applicable-method generic arguments)))))",
    ),
    zio(
        "(%surround befores primary afters)",
        "",
        "(fn [befores primary afters]
           (let [alone (fn [factory] (factory nil))
                 before (map alone befores)
                 after (map alone afters)
                 run (fn [methods arguments]
                       (if (first methods) (do (apply (first methods) arguments) (recur (cdr methods) arguments))))]
             (fn [& arguments]
               (run before arguments)
               (let [result (apply primary arguments)] (run after arguments) result))))",
    ),
];

fn make_writer(vm: &mut Vm, accessor: Gc<Generic>) -> Gc<Generic> {
    let params = Params { names: vec!["object".into(), "value".into()], rest: None };
    let writer = accessor.writer.get().unwrap_or_else(|| vm.new_generic(accessor.name.clone(), params, None));
    accessor.writer.set(Some(writer));
    writer
}

fn defclass(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (name, root) = (arguments[1].name()?, arguments[2].namespace()?.root());
    let supers = arguments[3].items()?.map(as_class).collect::<Outcome<_>>()?;
    let mut slots = Vec::new();
    for slot in arguments[4].items()? {
        let [name, initargs, initform, allocation] = slot.items()?.collect::<Vec<_>>()[..] else { continue };
        let shared = allocation.is_true().then(|| vm.heap.add(Cell::new(Value::Unbound)));
        slots.push(Slot {
            name: name.name()?.clone(),
            initargs: code::names(initargs)?,
            initform: Some(initform).filter(|initform| initform.is_true()),
            allocation: (!matches!(allocation, Value::Nil)).then_some(shared),
        });
    }
    let metaclass = arguments[5].is_true().then(|| as_class(arguments[5])).transpose()?;
    // A sandbox makes a class of its own, even when it was given one by that name.
    let is_own = |class: &_| root.role != Role::Sandbox || root.table.borrow().classes.get(name) == Some(class);
    let class = vm.define_class(as_class(arguments[0]).ok().filter(is_own), name, supers, slots, metaclass)?;
    root.table.borrow_mut().classes.insert(name.clone(), class);
    Ok(Value::Class(class))
}

fn defmethod(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (generic, label) = (as_generic(arguments[0])?, arguments[1].name()?);
    let qualifier = Qualifier::ALL.iter().find(|(_, name)| name == label).map(|(qualifier, _)| *qualifier);
    let qualifier =
        qualifier.ok_or_else(|| Fault::error(format!("invalid form: unknown method qualifier :{label}")))?;
    let specialiser = |given| match given {
        Value::Nil => Ok(Specialiser { class: None, value: None }),
        Value::Vector(value) => Ok(Specialiser { class: None, value: value.get(0) }),
        _ => {
            as_class(given).map(|class| Specialiser { class: Some(class).filter(|class| !class.is_top()), value: None })
        }
    };
    let specialisers: Vec<_> = arguments[2].items()?.map(specialiser).collect::<Outcome<_>>()?;
    // All code shares the builtin generic functions, so a sandbox may extend them only for classes that it made.
    if let Some(sandbox) = vm.running_sandbox().filter(|_| generic.fallback.is_some()) {
        let is_own = |class| sandbox.table.borrow().classes.values().any(|&own| own == class);
        if !specialisers.iter().filter_map(|specialiser| specialiser.class).any(is_own) {
            return Err(Fault::error(format!("capability-denied: cannot change {} in a sandbox", generic.name)));
        }
    }
    vm.add_method(generic, Method { qualifier, specialisers, factory: arguments[3] }).map(|()| Value::Nil)
}
