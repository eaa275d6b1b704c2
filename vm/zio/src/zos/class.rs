//! Classes: precedence, inherited slots, and redefinition.

use std::cell::{Cell, RefCell};

use smol_str::SmolStr;

use super::Instance;
use crate::heap::{Gc, Object, trace_fields};
use crate::value::Value;
use crate::vm::{Fault, Outcome, Vm};

#[derive(Clone)]
pub(crate) struct Class {
    pub(crate) id: u64,
    pub(crate) name: SmolStr,
    /// `None` for `standard-class`.
    pub(crate) metaclass: Cell<Option<Gc<Class>>>,
    /// A new one means that the instances are out of date.
    pub(crate) layout: Cell<Gc<Layout>>,
    pub(crate) supers: RefCell<Vec<Gc<Class>>>,
    pub(crate) subclasses: RefCell<Vec<Gc<Class>>>,
    pub(crate) slots: RefCell<Vec<Slot>>,
    /// Holds the slots that the class has as an instance of its metaclass.
    pub(super) as_instance: Cell<Option<Gc<Instance>>>,
}

/// What follows from a class and its superclasses.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    /// Most specific first, without the class itself and without `T`.
    pub(crate) ancestors: Vec<Gc<Class>>,
    pub(crate) slots: Vec<Slot>,
}

#[derive(Clone)]
pub(crate) struct Slot {
    pub(crate) name: SmolStr,
    pub(crate) initargs: Vec<SmolStr>,
    /// A function of no arguments.
    pub(crate) initform: Option<Value>,
    /// If the allocation is given: the cell that the instances share, or `None` when each has its own.
    pub(crate) allocation: Option<Option<Gc<Cell<Value>>>>,
}

trace_fields!(Class: metaclass, layout, supers, subclasses, slots, as_instance);
trace_fields!(Layout: ancestors, slots);
trace_fields!(Slot: initform, allocation);

impl Object for Class {
    fn identity(&self) -> Option<u64> {
        Some(self.id)
    }
}

impl Object for Layout {
    fn weight(&self) -> usize {
        size_of_val(&self.ancestors[..]) + size_of_val(&self.slots[..])
    }
}

/// The discriminant is the id of the class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BuiltinClass {
    T = 1,
    StandardClass,
    Number,
    Nil,
    Boolean,
    Integer,
    Float,
    String,
    Character,
    Symbol,
    Keyword,
    List,
    Vector,
    Map,
    Function,
    NativeFunction,
    Macro,
    Buffer,
    Future,
    Channel,
    F64Buffer,
}

impl BuiltinClass {
    /// For a value that is neither an instance nor a class with a metaclass.
    #[inline]
    fn of(value: Value) -> BuiltinClass {
        match value {
            Value::Nil | Value::Unbound => BuiltinClass::Nil,
            Value::False | Value::True => BuiltinClass::Boolean,
            Value::Int(_) => BuiltinClass::Integer,
            Value::Float(_) => BuiltinClass::Float,
            Value::Char(_) => BuiltinClass::Character,
            Value::Str(_) => BuiltinClass::String,
            Value::Keyword(_) => BuiltinClass::Keyword,
            Value::Symbol(_) => BuiltinClass::Symbol,
            Value::List(_) => BuiltinClass::List,
            Value::Vector(_) => BuiltinClass::Vector,
            Value::Map(_) => BuiltinClass::Map,
            Value::Closure(closure) if closure.function.builtin.is_none() => BuiltinClass::Function,
            Value::Generic(_) => BuiltinClass::Function,
            Value::Closure(_) | Value::Native(_) | Value::Extern(_) => BuiltinClass::NativeFunction,
            Value::Macro(_) => BuiltinClass::Macro,
            Value::Buffer(_) => BuiltinClass::Buffer,
            Value::Doubles(_) => BuiltinClass::F64Buffer,
            Value::Future(_) => BuiltinClass::Future,
            Value::Channel(_) => BuiltinClass::Channel,
            Value::Class(_) => BuiltinClass::StandardClass,
            Value::Cell(_) | Value::Condition(_) | Value::Instance(_) | Value::Namespace(_) => BuiltinClass::T,
        }
    }
}

impl Value {
    #[inline]
    fn own_class(self) -> Option<Gc<Class>> {
        match self {
            Value::Instance(instance) => Some(instance.class),
            Value::Class(class) => class.metaclass.get(),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn class_id(self) -> u64 {
        self.own_class().map_or_else(|| BuiltinClass::of(self) as u64, |class| class.id)
    }
}

impl Class {
    pub(crate) fn is_builtin(&self) -> bool {
        self.id <= BuiltinClass::F64Buffer as u64
    }

    pub(crate) fn is_top(&self) -> bool {
        self.id == BuiltinClass::T as u64
    }
}

impl Gc<Class> {
    pub(crate) fn precedence(self) -> impl Iterator<Item = Gc<Class>> {
        [self].into_iter().chain(self.layout.get().get_ref().ancestors.iter().copied())
    }

    pub(crate) fn is_a(self, other: Gc<Class>) -> bool {
        other.is_top() || self.precedence().any(|class| class == other)
    }
}

impl Vm {
    pub(crate) fn class_of(&mut self, value: Value) -> Gc<Class> {
        value.own_class().unwrap_or_else(|| self.builtin_class(BuiltinClass::of(value)))
    }

    pub(crate) fn builtin_class(&mut self, which: BuiltinClass) -> Gc<Class> {
        if let Some(&class) = self.world.objects.builtin.iter().find(|class| class.id == which as u64) {
            return class;
        }
        let class = self.heap.traveller(which as u64).unwrap_or_else(|| {
            let is_number = matches!(which, BuiltinClass::Integer | BuiltinClass::Float);
            let supers = Vec::from_iter(is_number.then(|| self.builtin_class(BuiltinClass::Number)));
            let class = self.empty_class(which as u64, crate::builtins::class_name(which).into());
            class.layout.set(self.heap.add(Layout { ancestors: supers.clone(), slots: Vec::new() }));
            link(class, supers);
            class
        });
        self.heap.expect(class);
        self.world.objects.builtin.push(class);
        class
    }

    fn empty_class(&mut self, id: u64, name: SmolStr) -> Gc<Class> {
        let layout = Cell::new(self.heap.add(Layout::default()));
        let (metaclass, as_instance, supers, subclasses, slots) = Default::default();
        self.heap.add(Class { id, name, metaclass, layout, supers, subclasses, slots, as_instance })
    }

    /// Makes a class, or updates `previous` and its subclasses in place. A failure changes nothing.
    pub(crate) fn define_class(
        &mut self,
        previous: Option<Gc<Class>>,
        name: &SmolStr,
        mut supers: Vec<Gc<Class>>,
        mut slots: Vec<Slot>,
        metaclass: Option<Gc<Class>>,
    ) -> Outcome<Gc<Class>> {
        let previous = previous.filter(|class| !class.is_builtin() && class.name == *name);
        let class = previous.unwrap_or_else(|| self.empty_class(self.family.fresh(), name.clone()));
        supers.retain(|parent| !parent.is_top());
        if supers.iter().any(|parent| parent.is_a(class)) {
            return Err(Fault::error(format!("class {name} cannot inherit from itself")));
        }
        if let Some(metaclass) = metaclass.filter(|&given| !given.is_a(self.builtin_class(BuiltinClass::StandardClass)))
        {
            return Err(Fault::error(format!("the metaclass {} is not a subclass of standard-class", metaclass.name)));
        }
        for slot in slots.iter_mut().filter(|slot| slot.shared().is_some()) {
            let old = class.slots.borrow().iter().find(|old| old.name == slot.name).and_then(Slot::shared);
            slot.allocation = Some(old.or(slot.shared()));
        }
        let inherited = supers.iter().find_map(|parent| parent.metaclass.get());
        let family = descendants(class);
        let old_layouts: Vec<_> = family.iter().map(|member| member.layout.get()).collect();
        let old = (link(class, supers), class.slots.replace(slots));
        let result = family.iter().try_for_each(|&member| {
            let layout = layout_of(member)?;
            self.spend(layout.ancestors.len() * member.supers.borrow().len())?;
            member.layout.set(self.heap.add(layout));
            Ok(())
        });
        if result.is_err() {
            link(class, old.0);
            class.slots.replace(old.1);
            family.iter().zip(old_layouts).for_each(|(member, layout)| member.layout.set(layout));
        } else {
            class.metaclass.set(metaclass.or(inherited).filter(|metaclass| !metaclass.is_builtin()));
            self.world.objects.epoch += 1;
        }
        result.map(|()| class)
    }
}

/// Sets the direct superclasses, and gives the old ones.
fn link(class: Gc<Class>, supers: Vec<Gc<Class>>) -> Vec<Gc<Class>> {
    let old = class.supers.take();
    for parent in old.iter().filter(|parent| !supers.contains(parent)) {
        parent.subclasses.borrow_mut().retain(|&known| known != class);
    }
    supers.iter().filter(|parent| !old.contains(parent)).for_each(|parent| parent.subclasses.borrow_mut().push(class));
    class.supers.replace(supers);
    old
}

/// The class and all below it, each after its superclasses.
fn descendants(class: Gc<Class>) -> Vec<Gc<Class>> {
    let (mut all, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    let mut pending = vec![class];
    while let Some(next) = pending.pop() {
        if seen.insert(next.id) {
            all.push(next);
            pending.extend(next.subclasses.borrow().iter());
        }
    }
    all.sort_by_key(|member| member.layout.get().ancestors.len());
    all
}

fn layout_of(class: Gc<Class>) -> Outcome<Layout> {
    let supers = class.supers.borrow();
    let lines: Vec<Vec<_>> = supers.iter().map(|parent| parent.precedence().collect()).collect();
    let ancestors = merge(lines.iter().map(Vec::as_slice).chain([&supers[..]]).collect());
    let ancestors =
        ancestors.ok_or_else(|| Fault::error(format!("inconsistent precedence order for class {}", class.name)))?;

    let mut slots: Vec<Slot> = Vec::new();
    for ancestor in ancestors.iter().rev().chain([&class]) {
        for slot in ancestor.slots.borrow().iter() {
            let Some(inherited) = slots.iter_mut().find(|known| known.name == slot.name) else {
                slots.push(slot.clone());
                continue;
            };
            if !slot.initargs.is_empty() {
                inherited.initargs.clone_from(&slot.initargs);
            }
            inherited.initform = slot.initform.or(inherited.initform);
            inherited.allocation = slot.allocation.or(inherited.allocation);
        }
    }
    Ok(Layout { ancestors, slots })
}

/// The merge of the C3 linearisation.
fn merge(mut lines: Vec<&[Gc<Class>]>) -> Option<Vec<Gc<Class>>> {
    let mut merged = Vec::new();
    loop {
        lines.retain(|line| !line.is_empty());
        if lines.len() < 2 {
            merged.extend(lines.concat());
            return Some(merged);
        }
        let next = lines.iter().map(|line| line[0]).find(|head| lines.iter().all(|line| !line[1..].contains(head)))?;
        lines.iter_mut().filter(|line| line[0] == next).for_each(|line| *line = &line[1..]);
        merged.push(next);
    }
}

impl Slot {
    pub(super) fn shared(&self) -> Option<Gc<Cell<Value>>> {
        self.allocation.flatten()
    }
}
