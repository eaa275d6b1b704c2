//! Safe points, and the bounds on steps and memory that they enforce.
//!
//! The interpreter counts down one number, `Heap::ticks`, and comes here when it runs out. So fuel, collection,
//! interrupts and reloads together cost one decrement for each call or back edge.

use super::unwind::{Action, Entry, Unwind};
use super::{Fault, Outcome, Vm};
use crate::Error;
use crate::heap::Heap;
use crate::value::Value;

/// The steps between safe points.
const SLICE: u64 = 4096;
/// The steps that the cleanups inside a `with-fuel` share once it has run out.
const GRACE: u64 = 10_000;
const MAX_LIVE_BYTES: usize = 2 << 30;

pub(super) struct Budget {
    /// Steps up to the start of this slice, and the steps that it was given.
    spent: u64,
    slice: i64,
    /// That of the innermost `with-fuel`, which is never later than those around it.
    pub(super) deadline: u64,
    max_live_bytes: usize,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { spent: 0, slice: 0, deadline: u64::MAX, max_live_bytes: MAX_LIVE_BYTES }
    }
}

impl Vm {
    pub(crate) fn steps_taken(&self) -> u64 {
        self.budget.spent.saturating_add_signed(self.budget.slice - self.heap.ticks.get())
    }

    /// Whether it is inside a `with-fuel`.
    pub fn has_fuel_limit(&self) -> bool {
        self.budget.deadline != u64::MAX
    }

    pub(super) fn set_deadline(&mut self, deadline: u64) {
        self.start_slice(self.steps_taken(), deadline);
    }

    fn start_slice(&mut self, spent: u64, deadline: u64) {
        let slice = if self.heap.is_due() { 0 } else { deadline.saturating_sub(spent).min(SLICE) as i64 };
        self.budget = Budget { spent, slice, deadline, ..self.budget };
        self.heap.ticks.set(slice);
    }

    /// Bounds all that this VM will do. Running out cannot be caught.
    pub(crate) fn set_limits(&mut self, steps: u64, live_bytes: usize) {
        self.budget.max_live_bytes = live_bytes;
        self.set_deadline(steps);
    }

    /// Runs `body` without taking fuel from the program.
    pub(crate) fn unmetered<T>(&mut self, body: impl FnOnce(&mut Vm) -> T) -> T {
        let (spent, deadline) = (self.steps_taken(), self.budget.deadline);
        self.set_deadline(u64::MAX);
        let result = body(self);
        self.start_slice(spent, deadline);
        result
    }

    pub(crate) fn safe_point(&mut self) -> Outcome<()> {
        if self.heap.is_due() {
            self.collect();
            if self.heap.live_bytes() > self.budget.max_live_bytes {
                return Err(self.out_of_memory());
            }
        }
        self.serve_reloads()?;
        self.check()
    }

    /// Counts work that a builtin does. It may fail, but it neither collects nor runs code.
    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.heap.work(steps);
        if self.heap.ticks.get() < 0 { self.check() } else { Ok(()) }
    }

    /// Fails if one value of this size would be too much.
    pub(crate) fn check_size(&mut self, bytes: usize) -> Outcome<()> {
        if bytes > self.budget.max_live_bytes / 4 { Err(self.out_of_memory()) } else { Ok(()) }
    }

    /// The same, before making a sequence; a failure for lack of fuel comes before the work too.
    pub(crate) fn check_length(&mut self, length: usize) -> Outcome<()> {
        let bytes = length.saturating_mul(size_of::<Value>());
        self.check_size(bytes)?;
        let steps = bytes / Heap::BYTES_PER_STEP;
        if self.steps_taken().saturating_add(steps as u64) > self.budget.deadline { self.spend(steps) } else { Ok(()) }
    }

    fn out_of_memory(&mut self) -> Fault {
        self.refuse(Error::named("out-of-memory", "out of memory"))
    }

    /// An ordinary error in a run. In analysis a macro must not catch it, and so expand to what it would not in a run.
    pub(crate) fn refuse(&self, error: Error) -> Fault {
        if self.sandbox.is_some() { Unwind::abort(error).into() } else { error.into() }
    }

    fn check(&mut self) -> Outcome<()> {
        self.set_deadline(self.budget.deadline);
        self.check_interrupt()?;
        if let Some(sandbox) = &self.sandbox {
            sandbox.poll();
        }
        if self.budget.spent > self.budget.deadline { Err(self.run_out()) } else { Ok(()) }
    }

    /// Unwinds the outermost `with-fuel` that is spent.
    fn run_out(&mut self) -> Fault {
        let spent = self.budget.spent;
        let is_spent = |entry: &Entry| matches!(entry, Entry::Fuel { deadline, .. } if *deadline < spent);
        let target = self.dynamic.iter().position(is_spent);
        let Some((target, Entry::Fuel { outer, had_grace, .. })) = target.map(|at| (at, &mut self.dynamic[at])) else {
            return Unwind::abort(Vm::fuel_exhaustion()).into();
        };
        let outer = *outer;
        if outer < spent {
            return Unwind::abort(Vm::fuel_exhaustion()).into();
        }
        if !std::mem::replace(had_grace, true) {
            let extended = (spent + GRACE).min(outer);
            for (index, entry) in self.dynamic.iter_mut().enumerate().skip(target) {
                if let Entry::Fuel { outer, deadline, .. } = entry {
                    (*outer, *deadline) = (if index == target { *outer } else { extended }, extended);
                }
            }
            self.set_deadline(extended);
        }
        Unwind { target, action: Action::RunOut }.into()
    }

    pub(super) fn fuel_exhaustion() -> Error {
        Error::named("fuel-exhaustion", "fuel-exhaustion: out of fuel")
    }

    pub(super) fn enter_fuel(&mut self, amount: Value) -> Outcome<()> {
        let amount = u64::try_from(amount.int()?).map_err(|_| Fault::error("fuel must be non-negative"))?;
        let outer = self.budget.deadline;
        let deadline = self.steps_taken().saturating_add(amount).min(outer);
        self.dynamic.push(Entry::Fuel { outer, deadline, had_grace: false });
        self.set_deadline(deadline);
        Ok(())
    }

    /// `with-fuel` for Rust code.
    pub(crate) fn with_fuel(&mut self, amount: Value, body: impl FnOnce(&mut Vm) -> Outcome) -> Outcome {
        let index = self.dynamic.len();
        self.enter_fuel(amount)?;
        let result = body(self);
        self.leave_to(index);
        result.map_err(|fault| match &*fault.0 {
            super::fault::Cause::Unwind(Unwind { target, action: Action::RunOut }) if *target == index => {
                Vm::fuel_exhaustion().into()
            }
            _ => fault,
        })
    }
}
