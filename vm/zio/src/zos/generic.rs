//! Generic functions: their methods, and dispatch with its cache.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Class;
use crate::analysis::Params;
use crate::heap::{Copier, Gc, Heap, Marker, Object, Trace, trace_fields};
use crate::value::{Closure, Value};
use crate::vm::{Fault, Outcome, Vm};

#[derive(Clone)]
pub(crate) struct Generic {
    pub(crate) id: u64,
    pub(crate) name: SmolStr,
    /// Their names can change, but not the counts that they allow.
    pub(crate) params: RefCell<Params>,
    pub(crate) limits: (usize, Option<usize>),
    pub(crate) methods: RefCell<Vec<Method>>,
    /// The standard behaviour of a builtin one, which comes after all primary methods.
    pub(crate) fallback: Option<Value>,
    /// What `setf` calls, if this is an accessor.
    pub(crate) writer: Cell<Option<Gc<Generic>>>,
    cache: RefCell<Cache>,
}

#[derive(Clone)]
pub(crate) struct Method {
    pub(crate) qualifier: Qualifier,
    pub(crate) specialisers: Vec<Specialiser>,
    /// Takes the next method, or `nil`, and gives the function to call.
    pub(crate) factory: Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Qualifier {
    Around,
    Before,
    Primary,
    After,
}

/// With neither, it takes anything.
#[derive(Clone, Copy)]
pub(crate) struct Specialiser {
    pub(crate) class: Option<Gc<Class>>,
    pub(crate) value: Option<Value>,
}

/// For each argument, its class; or, if some method singles it out, its place in `Cache::singled_out` negated.
type Key = SmallVec<[u64; 4]>;

#[derive(Clone, Default)]
struct Cache {
    epoch: u64,
    singled_out: Vec<Value>,
    methods: FxHashMap<Key, Gc<Closure>>,
    /// The first few of those, if nothing is singled out. Scanning them is quicker than hashing.
    first: Vec<(Box<[u64]>, Gc<Closure>)>,
}

trace_fields!(Generic: methods, fallback, writer, cache);
trace_fields!(Method: specialisers, factory);
trace_fields!(Specialiser: class, value);

impl Trace for Cache {
    fn mark(&self, marker: &mut Marker) {
        self.singled_out.mark(marker);
        self.methods.mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        self.singled_out.relink(copier);
        self.clear();
    }
}

impl Object for Generic {
    fn identity(&self) -> Option<u64> {
        Some(self.id)
    }
}

impl Qualifier {
    pub(crate) const ALL: [(Qualifier, &str); 4] = [
        (Qualifier::Around, "around"),
        (Qualifier::Before, "before"),
        (Qualifier::Primary, "primary"),
        (Qualifier::After, "after"),
    ];
}

impl Cache {
    fn clear(&mut self) {
        self.methods.clear();
        self.first.clear();
    }

    fn insert(&mut self, key: Key, method: Gc<Closure>) {
        const MAX_FIRST: usize = 4;
        if self.singled_out.is_empty() && self.first.len() < MAX_FIRST && !self.methods.contains_key(&key) {
            self.first.push((key[..].into(), method));
        }
        self.methods.entry(key).or_insert(method);
    }

    #[inline(never)]
    fn look_up(&self, heap: &Heap, arguments: &[Value]) -> Option<Gc<Closure>> {
        self.methods.get(&self.key(heap, arguments)).copied()
    }

    #[inline]
    fn key(&self, heap: &Heap, arguments: &[Value]) -> Key {
        let mut key = Key::new();
        for &argument in arguments {
            let place = self.singled_out.iter().position(|&value| heap.equal(value, argument));
            key.push(place.map_or_else(|| argument.class_id(), |place| !(place as u64)));
        }
        key
    }
}

impl Generic {
    /// The effective method, if it is known.
    #[inline(never)]
    pub(crate) fn cached(&self, vm: &Vm, arguments: &[Value]) -> Option<Gc<Closure>> {
        let (cache, required) = (self.cache.borrow(), self.limits.0);
        if cache.epoch != vm.world.objects.epoch || (arguments.len() != required && self.limits.1.is_some()) {
            return None;
        }
        let arguments = arguments.get(..required)?;
        let fits =
            |classes: &[u64]| classes.iter().zip(arguments).all(|(&class, argument)| argument.class_id() == class);
        let quick = cache.first.iter().find(|(classes, _)| fits(classes)).map(|(_, method)| *method);
        quick.or_else(|| cache.look_up(&vm.heap, arguments))
    }
}

impl Vm {
    pub(crate) fn new_generic(&mut self, name: SmolStr, params: Params, fallback: Option<Value>) -> Gc<Generic> {
        let (id, (methods, writer, cache)) = (self.family.fresh(), Default::default());
        self.heap.add(Generic {
            id,
            name,
            limits: params.limits(),
            params: params.into(),
            methods,
            fallback,
            writer,
            cache,
        })
    }

    /// Replaces the method with the same qualifier and specialisers, if there is one.
    pub(crate) fn add_method(&mut self, generic: Gc<Generic>, method: Method) -> Outcome<()> {
        let (name, required, given) = (&generic.name, generic.limits.0, method.specialisers.len());
        if given != required {
            return Err(Fault::error(format!("a method of {name} must have {required} parameters, not {given}")));
        }
        let is_same = |(a, b): (&Specialiser, &Specialiser)| match (a.value, b.value) {
            (Some(a), Some(b)) => self.heap.equal(a, b),
            (a_value, b_value) => a.class == b.class && a_value.is_some() == b_value.is_some(),
        };
        let mut methods = generic.methods.borrow_mut();
        let replaced = methods.iter().position(|old| {
            old.qualifier == method.qualifier && old.specialisers.iter().zip(&method.specialisers).all(is_same)
        });
        match replaced {
            Some(index) => methods[index] = method,
            None => methods.push(method),
        }
        let singled_out = methods.iter().flat_map(|method| &method.specialisers).filter_map(|it| it.value).collect();
        self.heap.work(methods.len());
        // An effective method that is being built just now must not be cached either.
        let state = &mut self.world.objects;
        state.epoch += 1;
        generic.cache.replace(Cache { singled_out, ..Cache::default() });
        if generic.fallback.is_some() {
            state.slots_are_intercepted |= name.contains("slot-value");
            state.printing_is_intercepted |= name == "print-object";
        }
        Ok(())
    }

    /// The function that combines the methods which apply to the arguments. Both must be reachable.
    pub(crate) fn effective_method(&mut self, generic: Gc<Generic>, arguments: &[Value]) -> Outcome {
        Fault::check_count(generic.limits, arguments.len())?;
        if let Some(method) = generic.cached(self, arguments) {
            return Ok(Value::Closure(method));
        }
        let combine = self.builtin("%combine-methods")?;
        let (arguments, epoch) = (&arguments[..generic.limits.0], self.world.objects.epoch);
        let classes: Vec<_> = arguments.iter().map(|&argument| self.class_of(argument)).collect();
        let distance = |((specialiser, class), &argument): ((&Specialiser, &Gc<Class>), &Value)| match *specialiser {
            Specialiser { value: Some(value), .. } => self.heap.equal(value, argument).then_some(0),
            Specialiser { class: Some(wanted), .. } => class.precedence().position(|it| it == wanted).map(|at| at + 1),
            _ => Some(usize::MAX),
        };
        let mut applicable: Vec<(Vec<usize>, _, _)> = Vec::new();
        for method in generic.methods.borrow().iter() {
            let distances: Option<_> = method.specialisers.iter().zip(&classes).zip(arguments).map(distance).collect();
            applicable.extend(distances.map(|distances| (distances, method.qualifier, method.factory)));
        }
        applicable.sort_by(|a, b| a.0.cmp(&b.0));

        let mut parts = vec![Value::Generic(generic), generic.fallback.unwrap_or(Value::Nil)];
        for (qualifier, _) in Qualifier::ALL {
            let factories: Vec<_> = applicable.iter().filter(|it| it.1 == qualifier).map(|it| it.2).collect();
            parts.push(self.heap.vector(factories));
        }
        let method = self.apply(combine, &parts)?;
        if let Value::Closure(closure) = method {
            let mut cache = generic.cache.borrow_mut();
            if std::mem::replace(&mut cache.epoch, epoch) != epoch {
                cache.clear();
            }
            let key = cache.key(&self.heap, arguments);
            cache.insert(key, closure);
        }
        Ok(method)
    }
}
