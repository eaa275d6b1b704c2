//! The loader: runs the program, and applies the host's commit records at safe points.
//!
//! It keeps all its state in the control block, so a service may re-enter it from inside the program.

use crate::control::{self, Control, Outcome, Report, Request, State, Word, slot};
use crate::interp::{self, Environment};
use crate::memory::Memory;
use crate::record::{self, Record};
use crate::service::{self, Service};

/// The program's frames were unwound: it trapped, as the report says, or the host stopped it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unwound;

/// What the loader needs from the chip or the simulator.
pub trait Platform: Sized {
    /// Runs the code at `address`. A safe point may call this while other frames are live.
    fn call(loader: &Loader<Self>, address: u32) -> Result<u32, Unwound>;
    /// Makes staged code safe to fetch: barriers and cache maintenance.
    fn synchronise_code(&self);
    /// Tells the engine of a slot's new code.
    fn bind(&self, _slot: u32, _address: u32) {}
    fn ticks(&self) -> u64;
    /// Since the last `restart_clock`.
    fn micros(&self) -> u64;
    fn restart_clock(&self);
    /// Passes up to `micros` of time. It may return at once.
    fn idle(&self, micros: u64);
    /// Tells the host that the status has changed, where it need not poll.
    fn announce(&self) {}
    /// Returns whether interrupts were already masked.
    fn mask_interrupts(&self) -> bool;
    fn unmask_interrupts(&self);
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

/// The part of the sequence that both `request` and `reply` hold.
const SEQUENCE: u32 = 0xFF00_0000;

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

    /// Resets the control block, lets `prepare` fill in what is particular to the platform, and opens for requests.
    pub fn boot(&self, capabilities: u32, ram_end: u32, prepare: impl FnOnce(&Control)) {
        self.memory.clear(self.address, size_of::<Control>() as u32);
        let control = self.control();
        control.identity.version.set(control::VERSION);
        control.identity.capabilities.set(capabilities);
        control.identity.ram_end.set(ram_end);
        prepare(control);
        self.enter(State::Empty);
        control.status.magic.set(control::MAGIC);
    }

    /// Serves the host, and then runs the set-up or one iteration of the main loop.
    pub fn step(&self) {
        let status = &self.control().status;
        self.serve(None);
        status.settled.set(status.generation.get());
        let root = match State::from_word(status.state.get()) {
            Some(State::SettingUp) => slot::ENTRY,
            Some(State::Looping) => slot::STEP,
            _ => return self.platform.idle(u64::MAX),
        };
        self.control().frames_end.set(0);
        let start = self.platform.ticks();
        let result = self.call(root);
        self.count_ticks(self.platform.ticks().wrapping_sub(start));
        match result {
            Ok(0) => self.enter(State::Ended),
            Ok(_) => status.state.set(State::Looping as u32),
            Err(Unwound) => {
                if self.pending() != Some(Request::Stop) {
                    self.enter(State::Faulting);
                    self.print(&[service::PLAIN_OUTPUT]);
                    self.control().frames_end.set(0);
                    _ = self.call(slot::FAULT);
                    self.print(&[service::PLAIN_OUTPUT]);
                }
                self.enter(if root == slot::STEP { State::Paused } else { State::Trapped });
            }
        }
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

    /// The code address that a slot holds.
    #[inline(always)]
    pub fn slot(&self, slot: u32) -> u32 {
        self.memory.load(self.slot_address(slot))
    }

    #[inline(always)]
    fn slot_address(&self, slot: u32) -> u32 {
        self.address.wrapping_add(control::slot_offset(slot))
    }

    fn call(&self, slot: u32) -> Result<u32, Unwound> {
        let masked = self.platform.mask_interrupts();
        self.restore_interrupts(masked);
        // A trap inside `critical` must not leave interrupts off.
        P::call(self, self.slot(slot)).inspect_err(|_| self.restore_interrupts(masked))
    }

    fn restore_interrupts(&self, masked: bool) {
        if !masked {
            self.platform.unmask_interrupts();
        }
    }

    /// Runs a service for the program. `trace` adds its live frames to the report.
    #[inline(always)]
    pub fn service(&self, service: Service, args: [u32; 4], trace: &dyn Fn()) -> Result<u64, Unwound> {
        match service {
            Service::Poll => self.safe_point(trace)?,
            Service::Sleep => self.sleep(service::join(args[0], args[1]), trace)?,
            Service::Micros => return Ok(self.platform.micros()),
            Service::Mask => return Ok(self.platform.mask_interrupts().into()),
            Service::Unmask => self.restore_interrupts(args[0] != 0),
            _ => return Ok(service::compute(self.memory, service, args, &|bytes| self.print(bytes)).unwrap_or(0)),
        }
        Ok(0)
    }

    fn sleep(&self, until: u64, trace: &dyn Fn()) -> Result<(), Unwound> {
        loop {
            self.safe_point(trace)?;
            match until.saturating_sub(self.platform.micros()) {
                0 => return Ok(()),
                left => self.idle(left),
            }
        }
    }

    /// Time spent waiting does not count as the program's.
    fn idle(&self, micros: u64) {
        let start = self.platform.ticks();
        self.platform.idle(micros);
        self.count_ticks(start.wrapping_sub(self.platform.ticks()));
    }

    fn pending(&self) -> Option<Request> {
        let (request, reply) = (self.control().request.get(), self.control().status.reply.get());
        ((request ^ reply) & SEQUENCE != 0).then(|| Request::decode(request))
    }

    fn safe_point(&self, trace: &dyn Fn()) -> Result<(), Unwound> {
        if self.pending() == Some(Request::Stop) {
            return Err(Unwound);
        }
        self.serve(Some(trace));
        Ok(())
    }

    /// `frames` is `None` between iterations, when none is live.
    fn serve(&self, frames: Option<&dyn Fn()>) {
        let control = self.control();
        let sequence = control.request.get() & SEQUENCE;
        // A routine may reach safe points of its own, where its request is still pending.
        let Some(request) = self.pending().filter(|_| control.status.reply.get() & 0xFF != BUSY) else { return };
        let outcome = match request {
            Request::Stop if frames.is_some() => return,
            Request::Stop => {
                control.status.generation.set(0);
                self.enter(State::Empty);
                Outcome::Done
            }
            // The report of a trap stays until the program runs again.
            Request::Inspect if control.status.state.get() >= State::Trapped as u32 => Outcome::Stale,
            Request::Inspect => {
                control.report.begin(control::Cause::Site, [0; 2]);
                frames.inspect(|trace| trace());
                Outcome::Done
            }
            Request::Commit(offset) => {
                let address = self.address.wrapping_add(offset);
                let zone = self.address..control.identity.ram_end.get();
                let flags: u32 =
                    if zone.contains(&address.wrapping_add(11)) { self.memory.load(address + 8) } else { 0 };
                // State changes wait for the end of the iteration, unless the host has tired of waiting.
                if frames.is_some() && flags & record::HAS_ROUTINE != 0 && control.attention.get() == 0 {
                    return;
                }
                match Record::check(self.memory, address, zone, control.settings.slots.get()) {
                    None => Outcome::Corrupt,
                    Some(record) if record.base != control.status.generation.get() => Outcome::Stale,
                    Some(record) => self.commit(&record),
                }
            }
        };
        control.status.reply.set(sequence | outcome as u32);
        self.platform.announce();
    }

    fn commit(&self, record: &Record) -> Outcome {
        let control = self.control();
        self.platform.synchronise_code();
        self.exchange_slots(record);
        if record.flags & record::HAS_ROUTINE != 0 {
            control.status.reply.set(control.status.reply.get() & SEQUENCE | BUSY);
            if self.call(slot::ROUTINE).is_err() {
                // Only copies memory back, so it cannot trap in turn.
                _ = self.call(slot::UNDO);
                self.exchange_slots(record);
                return Outcome::RoutineTrapped;
            }
        }
        control.status.generation.add(1);
        if record.flags & record::STARTS != 0 {
            control.ticks.iter().for_each(|word| word.set(0));
            self.platform.restart_clock();
            self.enter(State::SettingUp);
        } else if control.status.state.get() == State::Paused as u32 {
            self.enter(State::Looping);
        }
        Outcome::Done
    }

    /// Swaps the record's code addresses with the table's, so doing it again undoes it. Interrupts are masked, or a
    /// handler could run half of a patch.
    fn exchange_slots(&self, record: &Record) {
        let masked = self.platform.mask_interrupts();
        for write in record.writes() {
            let [slot, code]: [u32; 2] = self.memory.load(write);
            self.memory.store(write + 4, self.slot(slot));
            self.memory.store(self.slot_address(slot), code);
            self.platform.bind(slot, code);
        }
        self.restore_interrupts(masked);
    }

    fn print(&self, mut bytes: &[u8]) {
        let Control { status, settings, .. } = self.control();
        while !bytes.is_empty() {
            let room = match self.output_room() {
                0 if self.wait_for_reader() => continue,
                0 => return status.output_dropped.add(bytes.len() as u32),
                room => room,
            };
            let at = status.output_written.get() & (settings.output_size.get() - 1);
            let (now, later) = bytes.split_at(bytes.len().min(room.min(settings.output_size.get() - at) as usize));
            self.memory.write(settings.output_start.get().wrapping_add(at), now);
            status.output_written.add(now.len() as u32);
            if now.ends_with(b"\n") {
                self.platform.announce();
            }
            bytes = later;
        }
    }

    fn output_room(&self) -> u32 {
        let control = self.control();
        let unread = control.status.output_written.get().wrapping_sub(control.output_read.get());
        control.settings.output_size.get().saturating_sub(unread)
    }

    /// Tells whether there is room now. Patience that runs out stays out until the host renews it, so a host that
    /// has gone away costs one wait.
    fn wait_for_reader(&self) -> bool {
        let patience = &self.control().settings.patience;
        let start = self.platform.micros();
        self.platform.announce();
        while self.output_room() == 0 && self.pending() != Some(Request::Stop) {
            if patience.get() != u32::MAX && self.platform.micros() - start >= u64::from(patience.get()) * 1000 {
                patience.set(0);
                break;
            }
            self.idle(1000);
        }
        self.output_room() != 0
    }
}

impl<P: Platform> Loader<P> {
    /// Runs packed code, with its frames above any that are live and below `stack_end`.
    pub fn interpret(&self, address: u32, stack_end: u32) -> Result<u32, Unwound> {
        let Control { frames_end, settings, .. } = self.control();
        let outer = frames_end.get();
        let result = interp::run(self.memory, self, address, outer.max(settings.stack_bottom.get())..stack_end);
        frames_end.set(outer);
        result.map(|bits| bits as u32)
    }
}

impl<P: Platform> Environment for Loader<P> {
    #[inline(always)]
    fn code(&self, slot: u32) -> u32 {
        self.slot(slot)
    }

    fn service(&self, service: Service, args: [u32; 4], free_stack: u32, trace: &dyn Fn()) -> Result<u64, Unwound> {
        self.control().frames_end.set(free_stack);
        Loader::service(self, service, args, trace)
    }

    #[inline(always)]
    fn wants_attention(&self) -> bool {
        self.control().attention.get() != 0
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
}

/// In place of an outcome, under the previous sequence number, while a commit's routine runs.
const BUSY: u32 = 0xFF;
