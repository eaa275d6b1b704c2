//! The dynamic stack, and leaving frames by way of it.

use std::sync::Arc;

use super::fault::Cause;
use super::{Fault, Frame, Outcome, Vm};
use crate::Error;
use crate::compile::{Clauses, Instruction, Register};
use crate::heap::{Gc, Marker, Trace};
use crate::value::{Condition, Value};

pub(super) enum Entry {
    Guard {
        landing: Landing,
        first: Register,
        clauses: Gc<Clauses>,
    },
    Protect(Landing),
    /// A cleanup is running, and this is to go on after it.
    Cleaning(Option<Unwind>),
    /// A vector of names and functions in turn.
    Handlers(Value),
    /// A handler is running. It belongs to the entry `index`, from which on all handlers are hidden.
    Handling {
        condition: Gc<Condition>,
        index: usize,
        position: usize,
    },
    Fuel {
        outer: u64,
        deadline: u64,
        had_grace: bool,
    },
    /// Rust code wants any error as its result.
    Barrier,
    /// A `sandbox-eval` starts here.
    Sandbox,
}

#[derive(Clone, Copy)]
pub(super) struct Landing {
    frame: Frame,
    /// The count of frames below it.
    depth: usize,
}

pub(crate) struct Unwind {
    /// The entry at which it ends.
    pub(super) target: usize,
    pub(super) action: Action,
}

pub(super) enum Action {
    /// Enters a clause of a guard.
    Catch(usize, Gc<Condition>),
    Restart(usize, Vec<Value>),
    /// An error that nothing handled, on its way to a barrier or out of a cleanup.
    Escape(Gc<Condition>),
    /// Nothing on the way can stop these two.
    RunOut,
    Abort(Arc<Error>),
}

impl Unwind {
    /// Ends all that is running.
    pub(super) fn abort(error: Error) -> Unwind {
        Unwind { target: 0, action: Action::Abort(Arc::new(error)) }
    }

    fn is_unstoppable(&self) -> bool {
        matches!(self.action, Action::RunOut | Action::Abort(_))
    }

    /// Whether this goes on when its cleanup is left by `other`.
    fn prevails_over(&self, other: &Unwind) -> bool {
        self.is_unstoppable() && (!other.is_unstoppable() || self.target < other.target)
    }

    fn condition(&self) -> Option<Gc<Condition>> {
        if let Action::Catch(_, condition) | Action::Escape(condition) = self.action { Some(condition) } else { None }
    }
}

impl Entry {
    pub(super) fn mark(&self, marker: &mut Marker) {
        match self {
            Entry::Guard { clauses, .. } => clauses.mark(marker),
            Entry::Cleaning(Some(Unwind { action: Action::Restart(_, values), .. })) => values.mark(marker),
            Entry::Cleaning(Some(unwind)) => unwind.condition().mark(marker),
            Entry::Handlers(table) => table.mark(marker),
            Entry::Handling { condition, .. } => condition.mark(marker),
            Entry::Cleaning(None) | Entry::Protect(_) | Entry::Fuel { .. } | Entry::Barrier | Entry::Sandbox => {}
        }
    }
}

impl Vm {
    /// A place in the running frame.
    pub(super) fn landing(&self, ip: *const Instruction, base: usize) -> Landing {
        Landing { frame: Frame { ip, base }, depth: self.frames.len() }
    }

    #[inline(never)]
    pub(super) fn enter(&mut self, entry: Entry) {
        self.dynamic.push(entry);
    }

    #[inline(never)]
    pub(super) fn leave(&mut self) {
        if let Some(Entry::Protect(_)) = self.pop_entry() {
            self.dynamic.push(Entry::Cleaning(None));
        }
    }

    #[inline(never)]
    pub(super) fn end_cleanup(&mut self) -> Outcome<()> {
        if let Some(Entry::Cleaning(Some(unwind))) = self.dynamic.pop() { Err(unwind.into()) } else { Ok(()) }
    }

    fn pop_entry(&mut self) -> Option<Entry> {
        let entry = self.dynamic.pop()?;
        if let Entry::Fuel { outer, .. } = entry {
            self.set_deadline(outer);
        }
        Some(entry)
    }

    /// Marks where the restarts that a sandbox may invoke begin. The `with_fuel` around it drops the mark.
    pub(crate) fn enter_sandbox(&mut self) {
        self.enter(Entry::Sandbox);
    }

    /// Drops entries that Rust code pushed.
    pub(super) fn leave_to(&mut self, length: usize) {
        while self.dynamic.len() > length {
            self.pop_entry();
        }
    }

    /// Gets the top frame ready to go on after a fault. The fault comes back if it leaves the entries from `floor` on,
    /// which are those of the innermost call from Rust.
    pub(super) fn recover(&mut self, mut fault: Fault, floor: usize) -> Outcome<()> {
        loop {
            let step = match *fault.0 {
                Cause::Error(error) => Err(self.condition(error).into()),
                Cause::Condition(condition) => self.raise(condition),
                Cause::Unwind(unwind) if self.dynamic.len() <= floor => return Err(unwind.into()),
                Cause::Unwind(unwind) => self.unwind(unwind, floor),
            };
            match step {
                Ok(()) => return Ok(()),
                Err(next) => fault = next,
            }
        }
    }

    fn unwind(&mut self, mut unwind: Unwind, floor: usize) -> Outcome<()> {
        while self.dynamic.len() > floor {
            let is_target = self.dynamic.len() - 1 == unwind.target;
            match self.pop_entry() {
                Some(Entry::Protect(landing)) => {
                    self.dynamic.push(Entry::Cleaning(Some(unwind)));
                    self.land(landing, 0);
                    return Ok(());
                }
                Some(Entry::Cleaning(Some(original))) if is_target => {
                    if let Some((cause, failure)) = original.condition().zip(unwind.condition()) {
                        let failure = failure.error.borrow().headline();
                        let attached = &mut cause.error.borrow_mut().attached;
                        *attached = attached.iter().take(8).cloned().chain([failure]).collect();
                    }
                    unwind = original;
                }
                Some(Entry::Cleaning(Some(original))) if original.prevails_over(&unwind) => unwind = original,
                Some(Entry::Fuel { .. }) if is_target => return Err(Vm::fuel_exhaustion().into()),
                Some(Entry::Guard { landing, first, .. }) if is_target => {
                    let (clause, values) = match unwind.action {
                        Action::Catch(clause, condition) => (clause, self.caught(condition)),
                        Action::Restart(clause, values) => (clause, values),
                        Action::Escape(_) | Action::RunOut | Action::Abort(_) => continue,
                    };
                    self.stack[landing.frame.index() + first.index()..][..values.len()].copy_from_slice(&values);
                    self.land(landing, clause);
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(unwind.into())
    }

    /// The values of `*condition*` and `*error*`.
    fn caught(&mut self, condition: Gc<Condition>) -> Vec<Value> {
        let error = condition.error.borrow();
        let mut message = error.headline();
        message.extend(error.attached.iter().flat_map(|failure| ["; a cleanup also failed: ", failure]));
        vec![Value::Condition(condition), self.heap.string(message)]
    }

    fn land(&mut self, Landing { frame, depth }: Landing, skipped: usize) {
        self.frames.truncate(depth);
        self.frames.push(Frame { ip: frame.ip.wrapping_add(skipped), ..frame });
        self.arguments_end = 0;
    }

    /// Runs `body` apart from the handlers and restarts around it, and gives its error as a value.
    pub(crate) fn attempt<T>(&mut self, body: impl FnOnce(&mut Vm) -> Outcome<T>) -> Outcome<Result<T, Gc<Condition>>> {
        let index = self.dynamic.len();
        self.dynamic.push(Entry::Barrier);
        let result = body(self);
        self.leave_to(index);
        let fault = match result {
            Ok(value) => return Ok(Ok(value)),
            Err(fault) => fault,
        };
        match *fault.0 {
            Cause::Error(error) => Ok(Err(self.condition(error))),
            Cause::Condition(condition) | Cause::Unwind(Unwind { action: Action::Escape(condition), .. }) => {
                Ok(Err(condition))
            }
            Cause::Unwind(unwind) => Err(unwind.into()),
        }
    }

    /// The same with plain data. What nothing may stop is kept, to go on when the embedder gives back control.
    pub(crate) fn protected<T>(&mut self, body: impl FnOnce(&mut Vm) -> Outcome<T>) -> Result<T, Error> {
        match self.attempt(body) {
            Ok(result) => result.map_err(|condition| condition.error.borrow().clone()),
            Err(fault) => {
                let error = fault.unstoppable_error();
                self.embedding.suspended = Some(fault).filter(|_| !self.dynamic.is_empty());
                Err(error)
            }
        }
    }
}

impl Fault {
    /// What to report for a fault that passed a barrier.
    pub(super) fn unstoppable_error(&self) -> Error {
        match &*self.0 {
            Cause::Unwind(Unwind { action: Action::Abort(error), .. }) => Error::clone(error),
            _ => Vm::fuel_exhaustion(),
        }
    }
}
