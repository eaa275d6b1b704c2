//! The functions of the object system, and the metaobject protocol.

use super::{Builtin, class, generic, native, scoped, zio};
use crate::heap::Gc;
use crate::value::{Style, Value, write_atom};
use crate::vm::{Fault, Meaning, Namespace, Outcome, Vm};
use crate::zos::{BuiltinClass, Class, Generic, Method, Qualifier, Specialiser};

/// In the order of `BuiltinClass`.
pub(super) static CLASSES: &[Builtin] = &[
    class("T", "The class above all others.", BuiltinClass::T),
    class("standard-class", "The class of classes.", BuiltinClass::StandardClass),
    class("Number", "The class above Integer and Float.", BuiltinClass::Number),
    class("Nil", "The class of nil.", BuiltinClass::Nil),
    class("Boolean", "The class of true and false.", BuiltinClass::Boolean),
    class("Integer", "The class of integers.", BuiltinClass::Integer),
    class("Float", "The class of floats.", BuiltinClass::Float),
    class("String", "The class of strings.", BuiltinClass::String),
    class("Character", "The class of characters.", BuiltinClass::Character),
    class("Symbol", "The class of symbols.", BuiltinClass::Symbol),
    class("Keyword", "The class of keywords.", BuiltinClass::Keyword),
    class("List", "The class of lists.", BuiltinClass::List),
    class("Vector", "The class of vectors.", BuiltinClass::Vector),
    class("Map", "The class of maps.", BuiltinClass::Map),
    class("Function", "The class of closures and generic functions.", BuiltinClass::Function),
    class("NativeFunction", "The class of builtin functions.", BuiltinClass::NativeFunction),
    class("Macro", "The class of macros.", BuiltinClass::Macro),
    class("Buffer", "The class of buffers.", BuiltinClass::Buffer),
    class("Future", "The class of futures.", BuiltinClass::Future),
    class("Channel", "The class of channels.", BuiltinClass::Channel),
    class("F64Buffer", "The class of arrays of Floats.", BuiltinClass::F64Buffer),
];

pub(super) static TABLE: &[Builtin] = &[
    scoped("(make-instance class key-and-value...)", "Allocates and initialises an instance.", |vm, from, a| {
        let make = vm.builtin("%make-instance")?;
        if a.len() % 2 == 0 {
            return Err(Fault::error("make-instance needs an even number of keys and values"));
        }
        let arguments = [Value::Class(designated(vm, from, a[0])?), vm.heap.map(&a[1..])];
        vm.call_instead(make, arguments)
    }),
    zio(
        "(%make-instance class initargs)",
        "",
        "(fn [class initargs] (let [object (allocate-instance class)] (initialize-instance object initargs) object))",
    ),
    generic("(allocate-instance class)", "Makes an instance with unbound slots.", "(fn [class] (%allocate class))"),
    generic(
        "(initialize-instance object initargs)",
        "Fills the slots from a map of initargs, and then from their initforms.",
        "(fn [object initargs] (%fill-slots object (%take-initargs object initargs)) object)",
    ),
    generic(
        "(slot-value-using-class class object slot)",
        "What slot-value calls.",
        "(fn [class object slot] (%slot object slot))",
    ),
    generic(
        "(set-slot-value-using-class! class object slot value)",
        "What set-slot-value! calls.",
        "(fn [class object slot value] (%set-slot object slot value))",
    ),
    generic(
        "(no-applicable-method generic arguments)",
        "Called when no method applies.",
        r#"(fn [generic arguments]
             (error (str "no applicable method for " (generic-function-name generic) " on " (map class-of arguments))))"#,
    ),
    generic("(print-object object)", "The string that an instance prints as.", "(fn [object] (%plain-text object))"),
    native("(%allocate class)", "", |vm, a| vm.allocate(as_class(a[0])?)),
    native("(%take-initargs object initargs)", "", |vm, a| vm.take_initargs(a[0], a[1])),
    zio(
        "(%fill-slots object initforms)",
        "",
        "(fn [object initforms]
           (loop [i 0]
             (if (< i (count initforms))
               (do (%set-slot object (nth initforms i) ((nth initforms (inc i)))) (recur (+ i 2))))))",
    ),
    native("(%plain-text object)", "", |vm, a| {
        let mut text = String::new();
        write_atom(&mut text, a[0], Style::Printed);
        Ok(vm.heap.string(text))
    }),
    native("(slot-value object slot)", "The value of a slot, named by a keyword or a symbol.", |vm, a| {
        intercept(vm, "slot-value-using-class", a, slot_value)
    }),
    native("(set-slot-value! object slot value)", "Stores the value in a slot, and gives it.", |vm, a| {
        intercept(vm, "set-slot-value-using-class!", a, set_slot_value)
    }),
    native("(%slot object slot)", "", slot_value),
    native("(%set-slot object slot value)", "", set_slot_value),
    native("(slot-boundp object slot)", "Whether the slot has a value.", |vm, a| {
        vm.slot(a[0], a[1]).map(|(instance, index)| instance.get(index).bound().is_some().into())
    }),
    native("(class-of x)", "The name of the class of x.", |vm, a| {
        let class = vm.class_of(a[0]);
        Ok(vm.heap.symbol(class.name.clone()))
    }),
    scoped("(find-class name)", "The class of that name, or nil.", |vm, from, a| {
        Ok(find_class(vm, from, a[0].name()?).map_or(Value::Nil, Value::Class))
    }),
    scoped("(subtypep a b)", "Whether the class a is b, or inherits from it.", |vm, from, a| {
        Ok(designated(vm, from, a[0])?.is_a(designated(vm, from, a[1])?).into())
    }),
    scoped("(class-name class)", "The name of a class, or of an instance's class.", |vm, from, a| {
        designated(vm, from, a[0]).map(|class| vm.heap.symbol(class.name.clone()))
    }),
    scoped("(class-direct-superclasses class)", "The names of its direct superclasses.", |vm, from, a| {
        designated(vm, from, a[0]).map(|class| class_names(vm, &class.supers.borrow()))
    }),
    scoped("(class-direct-subclasses class)", "The names of its direct subclasses.", |vm, from, a| {
        designated(vm, from, a[0]).map(|class| class_names(vm, &class.subclasses.borrow()))
    }),
    scoped(
        "(class-precedence-list class)",
        "The names of it and its ancestors, most specific first.",
        |vm, from, a| designated(vm, from, a[0]).map(|class| class_names(vm, &class.precedence().collect::<Vec<_>>())),
    ),
    scoped("(class-slots class)", "The names of its direct slots.", direct_slots),
    scoped("(slot-definitions class)", "The same as class-slots.", direct_slots),
    scoped("(class-effective-slots class)", "The names of all its slots, the inherited ones first.", |vm, from, a| {
        designated(vm, from, a[0]).map(|class| vm.heap.symbols(class.layout.get().slots.iter().map(|slot| &slot.name)))
    }),
    native("(generic-function-name g)", "The name, as a symbol.", |vm, a| {
        Ok(vm.heap.symbol(as_generic(a[0])?.name.clone()))
    }),
    native("(generic-function-lambda-list g)", "The parameters, as symbols.", |vm, a| {
        Ok(vm.heap.symbols(&as_generic(a[0])?.params.borrow().words().map(Into::into).collect::<Vec<_>>()))
    }),
    native("(generic-function-methods g)", "A list of ((specialiser...) qualifier), oldest first.", |vm, a| {
        let methods: Vec<_> = as_generic(a[0])?.methods.borrow().iter().map(|method| describe(vm, method)).collect();
        Ok(vm.heap.list(&methods))
    }),
];

pub(crate) fn class_name(which: BuiltinClass) -> &'static str {
    CLASSES[which as usize - 1].name
}

pub(super) fn as_class(value: Value) -> Outcome<Gc<Class>> {
    if let Value::Class(class) = value { Ok(class) } else { Err(Fault::expected("class", value)) }
}

pub(super) fn as_generic(value: Value) -> Outcome<Gc<Generic>> {
    if let Value::Generic(generic) = value { Ok(generic) } else { Err(Fault::expected("generic function", value)) }
}

/// What the name means here, if that is a class; or else the latest class of that name.
fn find_class(vm: &mut Vm, from: Gc<Namespace>, name: &str) -> Option<Gc<Class>> {
    let visible = match vm.meaning(from, name) {
        Ok(Some(Meaning::Global(global))) => global.known_value().and_then(|value| as_class(value).ok()),
        Ok(Some(Meaning::Builtin(Builtin { body: super::Body::Class(which), .. }))) => Some(vm.builtin_class(*which)),
        _ => None,
    };
    visible.or_else(|| from.root().table.borrow().classes.get(name).copied())
}

/// A class given as itself, by an instance, or by its name.
fn designated(vm: &mut Vm, from: Gc<Namespace>, value: Value) -> Outcome<Gc<Class>> {
    match value {
        Value::Instance(instance) => Ok(instance.class),
        Value::Symbol(ident) => {
            find_class(vm, from, &ident.name).ok_or_else(|| Fault::error(format!("class not found: {}", ident.name)))
        }
        _ => as_class(value),
    }
}

fn class_names(vm: &mut Vm, classes: &[Gc<Class>]) -> Value {
    vm.heap.symbols(classes.iter().map(|class| &class.name))
}

fn direct_slots(vm: &mut Vm, from: Gc<Namespace>, arguments: &[Value]) -> Outcome {
    designated(vm, from, arguments[0]).map(|class| vm.heap.symbols(class.slots.borrow().iter().map(|slot| &slot.name)))
}

/// Goes through the protocol's generic function only if the program has extended it.
fn intercept(vm: &mut Vm, generic: &'static str, arguments: &[Value], standard: super::NativeFn) -> Outcome {
    if !vm.world.objects.slots_are_intercepted {
        return standard(vm, arguments);
    }
    let (generic, class) = (vm.builtin(generic)?, vm.class_of(arguments[0]));
    vm.call_instead(generic, [Value::Class(class)].into_iter().chain(arguments.iter().copied()))
}

fn slot_value(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let ((instance, index), name) = (vm.slot(arguments[0], arguments[1])?, arguments[1].name()?);
    instance
        .get(index)
        .bound()
        .ok_or_else(|| Fault::error(format!("slot {name} of {} is unbound", instance.class.name)))
}

fn set_slot_value(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (instance, index) = vm.slot(arguments[0], arguments[1])?;
    vm.check_mutable(arguments[0])?;
    instance.set(index, arguments[2]);
    Ok(arguments[2])
}

fn describe(vm: &mut Vm, method: &Method) -> Value {
    let specialiser = |specialiser: &Specialiser| match (specialiser.class, specialiser.value) {
        (Some(class), _) => vm.heap.symbol(class.name.clone()),
        (_, Some(value)) => {
            let test = [vm.heap.symbol("eql"), value];
            vm.heap.list(&test)
        }
        _ => vm.heap.keyword("t"),
    };
    let specialisers: Vec<_> = method.specialisers.iter().map(specialiser).collect();
    let parts = [vm.heap.list(&specialisers), vm.heap.keyword(Qualifier::ALL[method.qualifier as usize].1)];
    vm.heap.list(&parts)
}
