//! Instances and their slots.

use std::cell::{Cell, RefCell};

use smol_str::SmolStr;

use super::class::Layout;
use super::{Class, Slot};
use crate::heap::{Gc, Object, trace_fields};
use crate::value::Value;
use crate::vm::{Fault, Outcome, Vm};

#[derive(Clone)]
pub(crate) struct Instance {
    pub(crate) class: Gc<Class>,
    /// What `values` follows. It falls behind when the class is redefined.
    layout: Cell<Gc<Layout>>,
    values: RefCell<Vec<Value>>,
}

trace_fields!(Instance: class, layout, values);

impl Object for Instance {
    fn weight(&self) -> usize {
        size_of_val(&self.values.borrow()[..])
    }
}

impl Instance {
    fn slots<'a>(&self) -> &'a [Slot] {
        &self.layout.get().get_ref().slots
    }

    #[inline]
    fn position(&self, name: &SmolStr) -> Option<usize> {
        self.slots().iter().position(|slot| slot.name == *name)
    }

    /// `Unbound` if the slot is.
    pub(crate) fn get(&self, index: usize) -> Value {
        self.slots()[index].shared().map_or_else(|| self.values.borrow()[index], |cell| Cell::get(&cell))
    }

    pub(crate) fn set(&self, index: usize, value: Value) {
        match self.slots()[index].shared() {
            Some(cell) => cell.set(value),
            None => self.values.borrow_mut()[index] = value,
        }
    }
}

impl Vm {
    pub(crate) fn allocate(&mut self, class: Gc<Class>) -> Outcome {
        if class.is_builtin() {
            return Err(Fault::error(format!("cannot make an instance of the builtin class {}", class.name)));
        }
        let layout = class.layout.get();
        let values = RefCell::new(vec![Value::Unbound; layout.slots.len()]);
        let instance = Value::Instance(self.heap.add(Instance { class, layout: Cell::new(layout), values }));
        Ok(self.note_mutable(instance))
    }

    #[inline]
    fn current(&mut self, object: Value) -> Outcome<Gc<Instance>> {
        match object {
            Value::Instance(instance) if instance.layout.get() == instance.class.layout.get() => Ok(instance),
            _ => self.update(object),
        }
    }

    /// The instance, brought up to date with its class. A class counts as an instance of its metaclass.
    #[cold]
    fn update(&mut self, object: Value) -> Outcome<Gc<Instance>> {
        let instance = match object {
            Value::Instance(instance) => instance,
            Value::Class(class) => {
                let metaclass = self.class_of(object);
                let known = class.as_instance.get().filter(|instance| instance.class == metaclass);
                let instance = known.unwrap_or_else(|| {
                    let layout = Cell::new(self.heap.add(Layout::default()));
                    self.heap.add(Instance { class: metaclass, layout, values: RefCell::default() })
                });
                class.as_instance.set(Some(instance));
                instance
            }
            _ => return Err(Fault::expected("instance", object)),
        };
        while instance.layout.get() != instance.class.layout.get() {
            let layout = instance.class.layout.get();
            let kept: Vec<_> =
                layout.slots.iter().map(|slot| Some(instance.get(instance.position(&slot.name)?))).collect();
            instance.values.replace(kept.iter().map(|value| value.unwrap_or(Value::Unbound)).collect());
            instance.layout.set(layout);
            let added = self.initforms(instance, |index| kept[index].is_none());
            let fill = self.pinned(&[Value::Instance(instance), added], |vm| vm.builtin("%fill-slots"))?;
            self.pinned(&[Value::Instance(instance)], |vm| vm.apply(fill, &[Value::Instance(instance), added]))?;
        }
        Ok(instance)
    }

    /// A vector of names and initforms in turn, for the chosen slots that are unbound.
    fn initforms(&mut self, instance: Gc<Instance>, is_chosen: impl Fn(usize) -> bool) -> Value {
        let mut flat = Vec::new();
        for (index, slot) in instance.slots().iter().enumerate() {
            if let Some(initform) = slot.initform.filter(|_| is_chosen(index) && instance.get(index).bound().is_none())
            {
                flat.extend([self.heap.keyword(slot.name.clone()), initform]);
            }
        }
        self.heap.vector(flat)
    }

    /// Fills slots from a map of initargs, and gives the initforms that are left to run.
    pub(crate) fn take_initargs(&mut self, object: Value, initargs: Value) -> Outcome {
        let instance = self.current(object)?;
        let Value::Map(initargs) = initargs else { return Err(Fault::expected("map", initargs)) };
        for (key, value) in initargs.iter() {
            let name = key.name()?;
            let slots = || instance.slots().iter().enumerate();
            let mut filled =
                slots().filter(|(_, slot)| slot.initargs.contains(name)).map(|(index, _)| index).peekable();
            let by_name = if filled.peek().is_none() { Some(instance.position(name)) } else { None };
            if by_name == Some(None) {
                return Err(Fault::error(format!("unknown initarg :{name} for class {}", instance.class.name)));
            }
            filled.chain(by_name.flatten()).for_each(|index| instance.set(index, value));
        }
        Ok(self.initforms(instance, |_| true))
    }

    /// The instance, and the index of its slot.
    #[inline]
    pub(crate) fn slot(&mut self, object: Value, name: Value) -> Outcome<(Gc<Instance>, usize)> {
        let (instance, name) = (self.current(object)?, name.name()?);
        let index = instance.position(name);
        Ok((instance, index.ok_or_else(|| Fault::error(format!("class {} has no slot {name}", instance.class.name)))?))
    }

    /// What `print-object` makes of the value, if the program has a say in that.
    pub(crate) fn custom_text(&mut self, value: Value) -> Outcome<Option<SmolStr>> {
        if !self.world.objects.printing_is_intercepted || !matches!(value, Value::Instance(_) | Value::Class(_)) {
            return Ok(None);
        }
        let print_object = self.builtin("print-object")?;
        Ok(Some(self.apply(print_object, &[value])?.str()?.clone()))
    }
}
