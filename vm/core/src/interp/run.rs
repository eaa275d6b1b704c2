//! Starts and ends a run, and has the plain dispatch loop.

use core::ops::Range;

use super::code::Opcode;
use super::cursor::{Cursor, Place};
use super::step::{Stop, step, trace};
use crate::control::{Cause, Report, Word};
use crate::loader::Unwound;
use crate::memory::Memory;
use crate::service::Service;

/// The world outside the interpreted program.
pub trait Environment {
    /// The address of the code in a slot.
    fn code(&self, slot: u32) -> u32;
    /// `free_stack` is where frames may start should the service run more code. `trace` reports the live ones.
    fn service(&self, service: Service, args: [u32; 4], free_stack: u32, trace: &dyn Fn()) -> Result<u64, Unwound>;
    /// Asked on every back edge that polls.
    fn wants_attention(&self) -> bool;
    /// Asked on every call, so that fuel can bound recursion too.
    fn out_of_fuel(&self) -> bool {
        false
    }
    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound>;
    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound>;
    fn report(&self) -> &Report<Word>;
    fn begin_report(&self, cause: Cause, details: [u32; 2]) {
        self.report().begin(cause, details);
    }
}

/// Runs the portable function at `entry`, which takes no arguments, with its frames growing up through `stack`.
pub fn run(memory: Memory, world: &impl Environment, entry: u32, stack: Range<u32>) -> Result<u64, Unwound> {
    let mut at = enter(memory, world, entry, &stack)?;
    loop {
        if let Err(stop) = step(Opcode::decode(at.unit(0)), &mut at, memory, world, stack.end) {
            return finish(memory, world, at.place, stop);
        }
    }
}

#[inline(always)]
pub(super) fn enter(
    memory: Memory,
    world: &(impl Environment + ?Sized),
    entry: u32,
    stack: &Range<u32>,
) -> Result<Cursor, Unwound> {
    let mut at = Cursor::new(Place::new(memory, entry, stack.start));
    if at.imm(0) > stack.end.saturating_sub(stack.start) {
        world.begin_report(Cause::StackOverflow, [0; 2]);
        world.report().push_frame(entry, 0);
        return Err(Unwound);
    }
    memory.store(stack.start, [0u32; 2]);
    at.advance(2);
    Ok(at)
}

#[inline(always)]
pub(super) fn finish(
    memory: Memory,
    world: &(impl Environment + ?Sized),
    place: Place,
    stop: Stop,
) -> Result<u64, Unwound> {
    match stop {
        Stop::Returned(bits) => Ok(bits),
        Stop::Unwound => Err(Unwound),
        Stop::Trap(cause, details) => {
            world.begin_report(cause, details);
            trace(memory, world, place);
            Err(Unwound)
        }
    }
}
