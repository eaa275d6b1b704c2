//! Runs macros for analysis, on a budget and with no way out.
//!
//! Each top-level form gets a namespace. When code reads a global that its own form does not define, the `World` names
//! the form that does, and that is evaluated first.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Origin, ProblemKind, World};
use crate::code::{Code, Home};
use crate::expand::{Environment, Failure, Macro, Renaming};
use crate::heap::{Gc, trace_fields};
use crate::value::Value;
use crate::vm::{Fault, Global, Namespace, Outcome, Role, Running, Vm};
use crate::{Context, Error, IoHost};

/// For all the macros of one top-level form. A step also stands for 64 bytes of allocation.
const FUEL: u64 = 1_500_000;
const MAX_LIVE_BYTES: usize = 64 << 20;
/// The nodes that builtin macros may add to a form, when there is no VM to count them.
const MAX_WORK: usize = 1_000_000;

/// The environment of analysis. It makes a VM only when it meets a macro of the program's.
pub(super) struct Analysing<'w, 'a> {
    world: &'w dyn World<'a>,
    vm: Option<Vm>,
    work: usize,
    names: u64,
}

pub(crate) struct Sandbox {
    /// Not really `'static`: see `Analysing::vm`.
    world: &'static dyn World<'static>,
    pub(crate) namespaces: FxHashMap<u64, Gc<Namespace>>,
    evaluated: FxHashSet<Origin>,
    /// The forms that are being evaluated, the innermost last.
    evaluating: Vec<Origin>,
    /// The atoms, buffers and instances that those made, by address. They are global state too.
    constants: FxHashMap<usize, Value>,
}

trace_fields!(Sandbox: namespaces, constants);

struct NoHost;

impl IoHost for NoHost {}

impl<'w, 'a> Analysing<'w, 'a> {
    pub(super) fn new(world: &'w dyn World<'a>) -> Analysing<'w, 'a> {
        Analysing { world, vm: None, work: 0, names: 0 }
    }

    fn vm(&mut self) -> &mut Vm {
        self.vm.get_or_insert_with(|| {
            // SAFETY: the VM is owned by `self`, which cannot outlive the world, and it starts no threads. `link` is
            // done with each borrowed form before it returns.
            let world = unsafe { std::mem::transmute::<&'w dyn World<'a>, &'static dyn World<'static>>(self.world) };
            let (namespaces, evaluated, evaluating, constants) = Default::default();
            let mut vm = Context::new(Arc::new(NoHost));
            vm.sandbox = Some(Sandbox { world, namespaces, evaluated, evaluating, constants });
            vm.set_limits(FUEL, MAX_LIVE_BYTES);
            vm
        })
    }

    /// Whatever goes wrong spoils only this step.
    fn run<T>(&mut self, step: impl FnOnce(&mut Running) -> Result<T, Failure>) -> Result<T, Failure> {
        let result = self.vm().protected(|vm| {
            let mut running = Running::new(vm);
            let result = step(&mut running);
            running.finish().map(|()| result)
        });
        result.unwrap_or_else(|error| Err(Failure::new(ProblemKind::Expansion, error)))
    }
}

impl Environment for Analysing<'_, '_> {
    fn find_macro(&mut self, home: Home, name: &str) -> Result<Option<Arc<Macro>>, Failure> {
        match home {
            Home::User(id) if self.world.macro_named(Origin(id), name).is_some() => {
                self.run(|running| running.find_macro(home, name))
            }
            _ => Ok(None),
        }
    }

    /// Asking would make nearly every form depend on all the definitions around it.
    fn is_defined(&mut self, _: Home, _: &str) -> bool {
        false
    }

    fn transform(&mut self, definition: &Arc<Macro>, call: &Code, renaming: Option<Renaming>) -> Result<Code, Failure> {
        self.run(|running| running.transform(definition, call, renaming))
    }

    fn charge(&mut self, work: usize) -> Result<(), Failure> {
        const POLL_INTERVAL: usize = 4096;
        if self.work % POLL_INTERVAL + work >= POLL_INTERVAL {
            self.world.poll();
        }
        // Once a macro of the program's is involved, what is expanded may be far larger than what was written.
        self.work += if self.vm.is_some() { 3 * work } else { work };
        if self.work > MAX_WORK { Err(Failure::expansion("the expansion is too large")) } else { Ok(()) }
    }

    fn fresh(&mut self) -> u64 {
        self.names += 1;
        // Counting down keeps these apart from the numbers that `gensym` gives.
        u64::from(u32::MAX) - self.names
    }
}

impl Sandbox {
    pub(crate) fn poll(&self) {
        self.world.poll();
    }

    /// Whether a definition in the namespace is one of a form's own.
    pub(crate) fn is_defining(&self, namespace: &Namespace) -> bool {
        namespace.role != Role::Origin || self.evaluating.last() == Some(&Origin(namespace.id))
    }
}

impl Vm {
    /// In analysis, the global of another form that the name means.
    pub(crate) fn link(&mut self, from: Gc<Namespace>, name: &str, only_macros: bool) -> Outcome<Option<Gc<Global>>> {
        let Some(sandbox) = self.sandbox.as_mut().filter(|_| from.role == Role::Origin && from.own(name).is_none())
        else {
            return Ok(None);
        };
        let (world, origin) = (sandbox.world, Origin(from.id));
        let source = if only_macros { world.macro_named(origin, name) } else { world.global(origin, name) };
        let Some(source) = source else { return Ok(None) };
        let is_new = sandbox.evaluated.insert(source.origin);
        let namespace = self.namespace(Home::User(source.origin.0)).unwrap_or(from);
        if is_new {
            self.sandbox.iter_mut().for_each(|sandbox| sandbox.evaluating.push(source.origin));
            let result = self.run_nested(&Code::from_form(source.form, &|id| id), namespace, &None);
            if let Some(sandbox) = &mut self.sandbox {
                sandbox.evaluating.pop();
                if result.is_err() {
                    sandbox.evaluated.remove(&source.origin);
                }
            }
            result?;
        }
        Ok(namespace.own(&source.name))
    }

    pub(crate) fn refuse_write(&self, what: &str) -> Fault {
        self.refuse(Error::new(format!("a macro cannot write to the global {what} while it is expanded for analysis")))
    }

    /// To be called with each new mutable object, which it gives back.
    pub(crate) fn note_mutable(&mut self, object: Value) -> Value {
        if let Some(sandbox) = self.sandbox.as_mut().filter(|sandbox| !sandbox.evaluating.is_empty()) {
            sandbox.constants.extend(object.address().zip(Some(object)));
        }
        object
    }

    pub(crate) fn check_mutable(&self, object: Value) -> Outcome<()> {
        let sandbox = self.sandbox.as_ref().filter(|sandbox| sandbox.evaluating.is_empty());
        match sandbox.zip(object.address()) {
            Some((sandbox, address)) if sandbox.constants.contains_key(&address) => Err(self.refuse_write("state")),
            _ => Ok(()),
        }
    }
}
