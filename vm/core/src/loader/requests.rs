//! Serving the host: all of a record is applied, or none of it.

use core::ops::Range;

use super::{Loader, Platform, Unwound};
use crate::control::{self, Cause, Control, Outcome, Request, State, slot};
use crate::record::{self, Bounds, Record, Verdict};

/// The part of the sequence that both `request` and `reply` hold.
const SEQUENCE: u32 = 0xFF00_0000;

/// The bytes that are summed in one visit to a running program.
const SLICE: u32 = if cfg!(target_os = "none") { 320 } else { 1 << 20 };

/// Far more rounds of a loop than any interrupt should take.
const MOST_SPINS: u32 = 100_000;

/// A safe point inside the program.
#[derive(Clone, Copy)]
pub(super) struct Frames<'a> {
    /// Adds the live frames to the report.
    pub trace: &'a dyn Fn(),
    /// Otherwise it is on the back edge of a loop.
    pub is_asleep: bool,
}

/// Why a request has no outcome yet.
enum Delay {
    Checking,
    Frames,
}

impl<P: Platform> Loader<P> {
    /// With the word that holds it.
    pub(super) fn pending(&self) -> Option<(Request, u32)> {
        let status = &self.control().status;
        let word = status.request.get();
        (word & SEQUENCE != 0 && (word ^ status.reply.get()) & SEQUENCE != 0).then(|| (Request::decode(word), word))
    }

    /// Tells whether a record is still being checked.
    pub(super) fn safe_point(&self, frames: Frames) -> Result<bool, Unwound> {
        let Control { own, status, .. } = self.control();
        if self.is_in_interrupt() {
            own.spins.add(1);
            if own.spins.get() < MOST_SPINS {
                return Ok(false);
            }
            self.begin_report(Cause::Runaway, [0; 2]);
            (frames.trace)();
            return Err(Unwound);
        }
        if own.busy.is_set() {
            return if own.busy.get() == status.request.get() { Ok(false) } else { Err(Unwound) };
        }
        if own.has_fault.is_set() {
            return Err(Unwound);
        }
        let is_checking = self.serve(Some(frames));
        if own.is_leaving.is_set() { Err(Unwound) } else { Ok(is_checking) }
    }

    /// `frames` is `None` between rounds. Tells whether a record is still being checked.
    pub(super) fn serve(&self, frames: Option<Frames>) -> bool {
        let control = self.control();
        let Some((request, word)) = self.pending() else {
            // Writing it in every round would take the line from the cache of a host that polls the status.
            if control.attention.is_set() {
                control.attention.set(0);
            }
            return false;
        };
        let outcome = match request {
            Request::Stop if frames.is_some() => self.leave(),
            Request::Stop => Ok(self.stop()),
            Request::Withdraw => Ok(Outcome::Done),
            Request::Inspect => Ok(self.masked(|| self.inspect(frames))),
            Request::Disarm => {
                control.own.undo.set(0);
                Ok(Outcome::Done)
            }
            Request::Commit(offset) => self.offer(self.address.wrapping_add(offset), word, frames),
        };
        if let Ok(outcome) = outcome {
            control.own.check.address.set(0);
            control.attention.set(0);
            control.status.reply.set(Request::echo(word) | outcome as u32);
            self.platform.announce();
        }
        matches!(outcome, Err(Delay::Checking))
    }

    /// Has the program unwound, so that the request is served next with no frame live.
    fn leave(&self) -> Result<Outcome, Delay> {
        self.control().own.is_leaving.set(1);
        Err(Delay::Frames)
    }

    fn stop(&self) -> Outcome {
        let Control { status, own, .. } = self.control();
        for word in [&own.is_open, &own.has_fault, &own.undo, &status.latest, &status.nonce, &status.generation] {
            word.set(0);
        }
        self.enter(State::Empty);
        Outcome::Done
    }

    fn inspect(&self, frames: Option<Frames>) -> Outcome {
        let report = &self.control().report;
        if !self.is_report_free() {
            return Outcome::Stale;
        }
        report.begin(Cause::Site, [0; 2]);
        frames.inspect(|frames| (frames.trace)());
        report.is_open.set(0);
        Outcome::Done
    }

    fn bounds(&self) -> Bounds {
        let identity = &self.control().identity;
        Bounds { ram: self.address..identity.ram_end.get(), store: identity.store[0].get()..identity.store[1].get() }
    }

    /// A stored program starts with the magic word, the version, and the address of its record.
    pub(super) fn take_up_stored(&self) {
        let store = self.bounds().store;
        if store.len() >= 12 && self.memory.load::<[u32; 2]>(store.start) == [control::MAGIC, control::VERSION] {
            while let Err(Delay::Checking) = self.offer(self.memory.load(store.start + 8), 0, None) {}
            self.control().own.check.address.set(0);
        }
    }

    fn offer(&self, address: u32, request: u32, frames: Option<Frames>) -> Result<Outcome, Delay> {
        let (control, bounds) = (self.control(), self.bounds());
        let Some(record) = Record::read(self.memory, address, &bounds) else { return Ok(Outcome::Corrupt) };
        let budget = if self.state() == Some(State::Empty) { u32::MAX } else { SLICE };
        let subject = (&record, &bounds, control.status.nonce.get());
        match control.own.check.advance(self.memory, subject, budget, |staged| self.platform.clean_cache(staged)) {
            Verdict::Unfinished => return Err(Delay::Checking),
            Verdict::Corrupt => return Ok(Outcome::Corrupt),
            Verdict::Sound if record.base != control.status.generation.get() => return Ok(Outcome::Stale),
            Verdict::Sound => {}
        }
        match frames {
            Some(Frames { is_asleep: false, .. }) if record.has(record::ENDS_ROUND) => self.leave(),
            // A fault handler may never return.
            Some(_) if self.state() == Some(State::Faulting) && record.generation != record.base => self.leave(),
            Some(_) if record.has(record::BETWEEN_ROUNDS) => Err(Delay::Frames),
            // Other changes of state wait for the end of the round too, until the host has tired of waiting.
            Some(_) if record.has(record::HAS_ROUTINE) && !control.attention.is_set() => Err(Delay::Frames),
            _ => self.commit(&record, &bounds, request, frames.is_some()),
        }
    }

    fn commit(&self, record: &Record, bounds: &Bounds, request: u32, has_frames: bool) -> Result<Outcome, Delay> {
        let Control { status, own, .. } = self.control();
        let (makes_generation, has_routine) = (record.generation != record.base, record.has(record::HAS_ROUTINE));
        let was_open = self.masked(|| {
            // A trap in an interrupt belongs to the code that runs now, and is dealt with first.
            if own.has_fault.is_set() {
                return Err(Delay::Frames);
            }
            self.make_moves(record, bounds);
            if makes_generation {
                self.platform.synchronise_code();
                status.settled.set(0);
                status.latest.set(record.generation << 1);
                self.exchange_slots(record);
            }
            // While a routine runs, the state belongs to neither generation, so exports are shut out.
            Ok(has_routine && own.is_open.take() != 0)
        })?;
        let is_undone = has_routine && !self.run_routine(record, request, has_frames);
        if was_open {
            self.open();
        }
        if is_undone || !makes_generation {
            return Ok(if is_undone { Outcome::RoutineTrapped } else { Outcome::Done });
        }
        let state = self.state();
        let is_sound = matches!(state, Some(State::SettingUp | State::Looping | State::Ended));
        own.undo.set(if is_sound && record.has(record::REVERSIBLE) { record.address } else { 0 });
        status.latest.add(1);
        status.generation.set(record.generation);
        if record.has(record::STARTS) {
            self.control().ticks.iter().for_each(|word| word.set(0));
            P::restart(self);
            self.enter(State::SettingUp);
        } else if state == Some(State::Paused) && !record.has(record::ONLY_MOVES_CODE) {
            status.state.set(own.resume.get());
            self.open();
        }
        Ok(Outcome::Done)
    }

    /// Tells whether it ran to its end.
    fn run_routine(&self, record: &Record, request: u32, has_frames: bool) -> bool {
        let Control { own, cells, .. } = self.control();
        let outer = cells.get();
        if !has_frames {
            own.frames_end.set(0);
        }
        // The routine's one argument.
        cells.set(has_frames.into());
        own.busy.set(request);
        let is_done = self.call(slot::ROUTINE).is_ok();
        if !is_done {
            self.close_report();
            // It only puts memory back and frees what was built, so it reaches no safe point.
            _ = self.call(slot::UNDO);
            self.exchange_slots(record);
        }
        own.busy.set(0);
        cells.set(outer);

        is_done
    }

    /// Tells whether there was a patch to undo.
    pub(super) fn roll_back(&self) -> bool {
        let control = self.control();
        let Some(record) = Record::read(self.memory, control.own.undo.take(), &self.bounds()) else { return false };
        self.platform.synchronise_code();
        self.exchange_slots(&record);
        control.status.settled.set(0);
        control.status.generation.set(record.base);
        self.platform.announce();
        true
    }

    /// A pointer that has gone stale since the host read it may lead anywhere, so only what lies in bounds is copied.
    fn make_moves(&self, record: &Record, bounds: &Bounds) {
        for record::Move { to, pointer, offset, len } in record.moves(self.memory) {
            let base: u32 = if pointer & 3 == 0 && bounds.room(pointer) >= 4 { self.memory.load(pointer) } else { 0 };
            let from = base.wrapping_add(offset);
            match len.min(bounds.ram.end.wrapping_sub(to)) {
                _ if !bounds.ram.contains(&to) => {}
                len if pointer == record::Move::CLEAR => self.memory.clear(to, len),
                len => self.memory.copy(to, from, len.min(bounds.room(from))),
            }
        }
    }

    /// Swaps the record's code addresses with the table's, so doing it again undoes it. Interrupts are masked, or a
    /// handler could run half of a patch.
    fn exchange_slots(&self, record: &Record) {
        // A record in flash cannot be written, and is never undone.
        let kept = if self.bounds().ram.contains(&record.address) { 0 } else { record::KEEP };
        let (table, slots) = (self.slot_address(0), self.control().settings.slots.get());
        self.masked(|| self.exchange(record.writes(), table, slots, kept));
    }

    /// Apart, so that the loop has all that it needs in registers. It is most of the pause of a large patch.
    #[inline(never)]
    fn exchange(&self, Range { start: mut write, end }: Range<u32>, table: u32, slots: u32, kept: u32) {
        let memory = self.memory;
        while write != end {
            let (marked, code) = (memory.load::<u32>(write) | kept, memory.load::<u32>(write + 4));
            let slot = marked & !record::KEEP;
            if slot < slots {
                if slot == marked {
                    memory.store(write + 4, memory.load::<u32>(table + slot * 4));
                }
                memory.store(table + slot * 4, code);
                self.platform.bind(slot, code);
            }
            write += 8;
        }
    }
}
