//! Runs the fused dialect, with a handler for each form that ends by calling the next.
//!
//! The compiler makes those calls into jumps, so an instruction costs one taken branch where a loop around a `match`
//! costs two or three. Rust does not promise that, so a chain of handlers is cut off before it could fill a stack.

use core::cell::Cell;
use core::mem::offset_of;
use core::ops::Range;

use super::cursor::{Cursor, Latest, Place};
use super::forms::{FORMS, part};
use super::run::{Environment, enter, finish};
use super::step::{Flow, Stop, step};
use crate::control::{Cause, Control, Report, Word, slot_offset};
use crate::loader::Unwound;
use crate::memory::Memory;
use crate::service::Service;

/// The most handlers in one chain.
const CHAIN: u32 = if cfg!(debug_assertions) { 256 } else { 4096 };

/// As [`run`](super::run), for a loader whose control block is at `control`.
///
/// # Safety
/// `control` is aligned to 4.
pub(crate) unsafe fn run_fused(
    memory: Memory,
    loader: &dyn Environment,
    control: u32,
    entry: u32,
    stack: Range<u32>,
) -> Result<u64, Unwound> {
    let mut at = enter(memory, loader, entry, &stack)?;
    let paused = Cell::new((at, None));
    // SAFETY: the word is aligned and inside the memory, and any bits are valid for it.
    let attention = unsafe { &*memory.pointer(control.wrapping_add(offset_of!(Control, attention) as u32)).cast() };
    let machine = Machine { memory, loader, control, attention, stack_end: stack.end, paused: &paused };
    loop {
        dispatch(at, &machine, CHAIN);
        match paused.get() {
            (next, None) => at = next,
            (last, Some(stop)) => return finish(memory, loader, last.place, stop),
        }
    }
}

/// Stands for the loader, so that handlers are compiled once, and yet reach slots and poll without a call.
struct Machine<'a> {
    memory: Memory,
    loader: &'a dyn Environment,
    control: u32,
    attention: &'a Word,
    stack_end: u32,
    /// Where the last chain ended, and why if the program cannot go on.
    paused: &'a Cell<(Cursor, Option<Stop>)>,
}

/// The arguments are few and plain enough to stay in registers.
type Handler = fn(Place, Latest, &Machine, u32);

#[inline(always)]
fn dispatch(at: Cursor, machine: &Machine, chain: u32) {
    let form = usize::from(Cursor::new(at.place).unit(0)) % FORMS;
    HANDLERS.as_flattened()[form](at.place, at.latest, machine, chain);
}

fn handler<const ROW: usize, const COLUMN: usize>(place: Place, latest: Latest, machine: &Machine, chain: u32) {
    let (mut at, chain) = (Cursor { latest, ..Cursor::new(place) }, chain.wrapping_sub(1));
    if chain == 0 {
        return pause(place, latest, machine);
    }
    macro_rules! run_parts {
        ($($index:literal)*) => {$(
            // The first test keeps the compiler from so much as emitting a step that the form does not have.
            if const { part(ROW * COLUMNS + COLUMN, $index).is_some() }
                && let Some(part) = const { part(ROW * COLUMNS + COLUMN, $index) }
            {
                at.hints = part.hints;
                match step(part.opcode, &mut at, machine.memory, machine, machine.stack_end) {
                    Ok(Flow::Onward) => {}
                    Ok(Flow::Jumped) => return dispatch(at, machine, chain),
                    Err(stop) => return machine.paused.set((Cursor::new(at.place), Some(stop))),
                }
            }
        )*};
    }
    run_parts!(0 1 2 3 4);
    dispatch(at, machine, chain);
}

#[cold]
#[inline(never)]
fn pause(place: Place, latest: Latest, machine: &Machine) {
    machine.paused.set((Cursor { latest, ..Cursor::new(place) }, None));
}

const COLUMNS: usize = 32;

macro_rules! handlers {
    ($($number:literal)*) => {{
        const fn row<const ROW: usize>() -> [Handler; COLUMNS] {
            [$(handler::<ROW, $number>),*]
        }
        [$(row::<{ $number * 2 }>(), row::<{ $number * 2 + 1 }>()),*]
    }};
}

static HANDLERS: [[Handler; COLUMNS]; FORMS / COLUMNS] =
    handlers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

impl Environment for Machine<'_> {
    #[inline(always)]
    fn code(&self, slot: u32) -> u32 {
        self.memory.load(self.control.wrapping_add(slot_offset(slot)))
    }

    #[inline(always)]
    fn wants_attention(&self) -> bool {
        self.attention.is_set()
    }

    fn service(&self, service: Service, args: [u32; 4], free_stack: u32, trace: &dyn Fn()) -> Result<u64, Unwound> {
        self.loader.service(service, args, free_stack, trace)
    }

    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound> {
        self.loader.read_device(address, bytes)
    }

    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound> {
        self.loader.write_device(address, bytes, value)
    }

    fn report(&self) -> &Report<Word> {
        self.loader.report()
    }

    fn begin_report(&self, cause: Cause, details: [u32; 2]) {
        self.loader.begin_report(cause, details);
    }
}
