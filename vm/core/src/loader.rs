//! The loader: runs the program, deals with its traps, and serves the host at safe points.
//!
//! It keeps all its state in the control block, so a service may re-enter it from inside the program.

mod output;
mod requests;

use core::ops::Range;

use crate::control::{self, Cause, Control, Report, State, Word, slot};
use crate::interp::{self, Environment};
use crate::memory::Memory;
use crate::service::{self, Service};

/// The program's frames were unwound: it trapped, as the report says, or the host asked for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unwound;

/// What the loader needs from the chip or the simulator.
pub trait Platform: Sized {
    /// Runs the code at `address`. A safe point or an interrupt may call this while other frames are live.
    fn call(loader: &Loader<Self>, address: u32) -> Result<u32, Unwound>;
    /// Runs the firmware's function at this position in its table.
    fn import(loader: &Loader<Self>, position: u32, cells: u32);
    /// Sends staged bytes on from the data cache, if there is one.
    fn clean_cache(&self, _staged: Range<u32>) {}
    /// Makes staged code safe to fetch: barriers, and the instruction cache.
    fn synchronise_code(&self);
    /// Tells the engine of a slot's new code.
    fn bind(&self, _slot: u32, _address: u32) {}
    /// A program is about to start.
    fn restart(loader: &Loader<Self>);
    fn ticks(&self) -> u64;
    /// Since the last `restart`.
    fn micros(&self) -> u64;
    /// Passes up to `micros` of time. It may return at once.
    fn idle(loader: &Loader<Self>, micros: u64);
    /// Tells the host that the status has changed, where it need not poll.
    fn announce(&self) {}
    /// Returns whether interrupts were already masked.
    fn mask_interrupts(loader: &Loader<Self>) -> bool;
    fn unmask_interrupts(loader: &Loader<Self>);
    /// For the interpreter. An error is a bus fault.
    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound>;
    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound>;
}

pub struct Loader<P> {
    pub memory: Memory,
    pub platform: P,
    /// Where the control block is.
    address: u32,
}

impl<P: Platform> Loader<P> {
    /// # Safety
    /// The memory at `address` is aligned to 4, holds a [`Control`], and is the loader's own.
    pub const unsafe fn new(memory: Memory, address: u32, platform: P) -> Self {
        Loader { memory, platform, address }
    }

    #[inline(always)]
    pub fn control(&self) -> &Control {
        // SAFETY: promised to `new`; and the block is all atomics, for which any bits are valid.
        unsafe { &*self.memory.pointer(self.address).cast() }
    }

    /// Resets the control block, lets `describe` fill in what is particular to the platform, takes up any program
    /// that is stored in flash, and opens for requests.
    pub fn boot(&self, describe: impl FnOnce(&Control)) {
        self.memory.clear(self.address, size_of::<Control>() as u32);
        let control = self.control();
        control.identity.version.set(control::VERSION);
        describe(control);
        self.enter(State::Empty);
        self.take_up_stored();
        control.status.magic.set(control::MAGIC);
    }

    /// Serves the host, and then runs the set-up or one round of the main loop. Tells whether there is more to do.
    pub fn step(&self) -> bool {
        let Control { status, own, .. } = self.control();
        if !self.claim() {
            return false;
        }
        if own.has_fault.is_set() {
            self.recover();
        }
        let is_checking = self.serve(None);
        status.settled.set(status.generation.get());
        status.rests.add(1);
        let root = match self.state() {
            Some(State::SettingUp) => Some(slot::ENTRY),
            Some(State::Looping) => Some(slot::STEP),
            _ => None,
        };
        root.inspect(|&root| self.run(root));
        own.is_entered.set(0);
        is_checking || root.is_some()
    }

    fn run(&self, root: u32) {
        let start = self.platform.ticks();
        let result = self.call_outermost(root);
        self.count_ticks(self.platform.ticks().wrapping_sub(start));
        match result {
            Ok(go_on) => {
                self.open();
                if go_on == 0 {
                    self.enter(State::Ended)
                } else {
                    self.control().status.state.set(State::Looping as u32)
                }
            }
            Err(Unwound) => self.unwound(),
        }
    }

    /// Runs an export in thread mode. Tells whether it ran to its end.
    pub fn call_export(&self, position: u32, cells: u32) -> bool {
        let Control { own, cells: arguments, .. } = self.control();
        if !self.claim() {
            return false;
        }
        let result = own.is_open.is_set().then(|| {
            arguments.set(cells);
            self.call_outermost(slot::RESERVED + position).inspect_err(|_| self.unwound())
        });
        own.is_entered.set(0);
        matches!(result, Some(Ok(_)))
    }

    /// As `call_export`, from an interrupt handler. A trap shuts out all exports until thread mode has dealt with it.
    pub fn call_interrupt(&self, position: u32, cells: u32) -> bool {
        let control = self.control();
        if !control.own.is_open.is_set() || control.own.has_fault.is_set() {
            return false;
        }
        let outer = control.cells.get();
        control.cells.set(cells);
        control.own.interrupts.add(1);
        control.own.spins.set(0);
        let result = self.call(slot::RESERVED + position);
        if result.is_err() {
            self.close_report();
            control.own.has_fault.set(1);
            control.attention.set(1);
        }
        control.own.interrupts.add(u32::MAX);
        control.cells.set(outer);
        result.is_ok()
    }

    pub fn is_in_interrupt(&self) -> bool {
        self.control().own.interrupts.is_set()
    }

    /// Only one caller at a time may be in the loader in thread mode.
    fn claim(&self) -> bool {
        let is_entered = &self.control().own.is_entered;
        self.masked(|| {
            let was_free = !is_entered.is_set();
            is_entered.set(1);
            was_free
        })
    }

    fn open(&self) {
        self.control().own.is_open.set(1);
    }

    fn unwound(&self) {
        if self.control().own.is_leaving.take() == 0 {
            self.recover();
        }
    }

    /// After a trap, with no frame live: goes back to the code before the last patch, or else makes things safe.
    fn recover(&self) {
        let own = &self.control().own;
        own.is_open.set(0);
        own.has_fault.set(0);
        self.close_report();
        let is_set_up = self.state() != Some(State::SettingUp);
        if is_set_up && self.roll_back() {
            return self.open();
        }
        own.undo.set(0);
        own.resume.set(self.control().status.state.get());

        self.enter(if is_set_up { State::Faulting } else { State::Aborting });
        if self.call_outermost(slot::FAULT).is_err() {
            own.is_leaving.set(0);
            self.close_report();
        }
        self.enter(if is_set_up { State::Paused } else { State::Trapped });
    }

    /// The report of a trap stays until the host has seen it, so the first cause is the one that it learns.
    fn is_report_free(&self) -> bool {
        let status = &self.control().status;
        status.traps.get() == status.traps_seen.get()
    }

    pub fn begin_report(&self, cause: Cause, details: [u32; 2]) {
        if self.is_report_free() {
            self.control().report.begin(cause, details);
        }
    }

    fn close_report(&self) {
        let control = self.control();
        self.print(&[service::PLAIN_OUTPUT]);
        control.status.traps.add(control.report.is_open.take());
        self.platform.announce();
    }

    fn state(&self) -> Option<State> {
        State::from_word(self.control().status.state.get())
    }

    fn enter(&self, state: State) {
        self.control().status.state.set(state as u32);
        self.platform.announce();
    }

    fn count_ticks(&self, ticks: u64) {
        let [low, high] = &self.control().ticks;
        let total = service::join(low.get(), high.get()).wrapping_add(ticks);
        low.set(total as u32);
        high.set((total >> 32) as u32);
    }

    #[inline(always)]
    fn slot_address(&self, slot: u32) -> u32 {
        self.address.wrapping_add(control::slot_offset(slot))
    }

    fn call_outermost(&self, slot: u32) -> Result<u32, Unwound> {
        self.control().own.frames_end.set(0);
        self.call(slot)
    }

    fn call(&self, slot: u32) -> Result<u32, Unwound> {
        let masked = P::mask_interrupts(self);
        self.restore_interrupts(masked);
        // A trap inside `critical` must not leave interrupts off.
        P::call(self, self.code(slot)).inspect_err(|_| self.restore_interrupts(masked))
    }

    #[inline(always)]
    fn masked<R>(&self, work: impl FnOnce() -> R) -> R {
        let masked = P::mask_interrupts(self);
        let result = work();
        self.restore_interrupts(masked);
        result
    }

    fn restore_interrupts(&self, masked: bool) {
        if !masked {
            P::unmask_interrupts(self);
        }
    }

    /// Runs a service for the program. `trace` adds its live frames to the report.
    #[inline(always)]
    pub fn service(&self, service: Service, args: [u32; 4], trace: &dyn Fn()) -> Result<u64, Unwound> {
        match service {
            Service::Poll => _ = self.safe_point(requests::Frames { trace, is_asleep: false })?,
            Service::Sleep => self.sleep(service::join(args[0], args[1]), trace)?,
            Service::Micros => return Ok(self.platform.micros()),
            Service::Mask => return Ok(P::mask_interrupts(self).into()),
            Service::Unmask => self.restore_interrupts(args[0] != 0),
            Service::Open => self.open(),
            Service::Import => P::import(self, args[0], args[1]),
            _ => return Ok(service::compute(self.memory, service, args, &|bytes| self.print(bytes)).unwrap_or(0)),
        }
        Ok(0)
    }

    fn sleep(&self, until: u64, trace: &dyn Fn()) -> Result<(), Unwound> {
        loop {
            self.control().status.rests.add(1);
            let is_checking = self.safe_point(requests::Frames { trace, is_asleep: true })?;
            match until.saturating_sub(self.platform.micros()) {
                0 => return Ok(()),
                _ if is_checking => {}
                left => self.idle(left),
            }
        }
    }

    /// Time spent waiting does not count as the program's.
    fn idle(&self, micros: u64) {
        let start = self.platform.ticks();
        P::idle(self, micros);
        self.count_ticks(start.wrapping_sub(self.platform.ticks()));
    }

    /// Runs packed code, with its frames above any that are live and below `stack_end`.
    pub fn interpret(&self, address: u32, stack_end: u32) -> Result<u32, Unwound> {
        let Control { own, settings, .. } = self.control();
        self.interpret_in(address, own.frames_end.get().max(settings.stack_bottom.get())..stack_end)
    }

    /// With a stack of its own, as an interrupt needs.
    pub fn interpret_in(&self, address: u32, stack: Range<u32>) -> Result<u32, Unwound> {
        let frames_end = &self.control().own.frames_end;
        let outer = frames_end.get();
        #[cfg(not(feature = "host"))]
        let result = interp::run(self.memory, self, address, stack);
        #[cfg(feature = "host")]
        // SAFETY: `new` was promised that the address is aligned.
        let result = unsafe { interp::run_fused(self.memory, self, self.address, address, stack) };
        frames_end.set(outer);
        result.map(|bits| bits as u32)
    }

    /// Fills the stack from near `origin` toward `limit`, so that the host can see how far frames have come. Nothing
    /// there may be in use.
    pub fn paint(&self, origin: u32, limit: u32) {
        /// Enough to say how close a small stack is to full, and quick to fill.
        const MOST: u32 = 32 << 10;
        let end = limit.clamp(origin.saturating_sub(MOST), origin.saturating_add(MOST));
        (origin.min(end) / 4..origin.max(end) / 4).for_each(|word| self.memory.store(word * 4, control::PAINT));
        self.control().painted[0].set(origin);
        self.control().painted[1].set(end);
    }
}

impl<P: Platform> Environment for Loader<P> {
    #[inline(always)]
    fn code(&self, slot: u32) -> u32 {
        self.memory.load(self.slot_address(slot))
    }

    fn service(&self, service: Service, args: [u32; 4], free_stack: u32, trace: &dyn Fn()) -> Result<u64, Unwound> {
        self.control().own.frames_end.set(free_stack);
        Loader::service(self, service, args, trace)
    }

    #[inline(always)]
    fn wants_attention(&self) -> bool {
        self.control().attention.is_set()
    }

    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound> {
        self.platform.read_device(address, bytes)
    }

    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound> {
        self.platform.write_device(address, bytes, value)
    }

    fn report(&self) -> &Report<Word> {
        &self.control().report
    }

    fn begin_report(&self, cause: Cause, details: [u32; 2]) {
        Loader::begin_report(self, cause, details);
    }
}
