//! What generated code reads and calls.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use autolive_vm::control::Cause;
use autolive_vm::interp::Environment;
use autolive_vm::memory::Memory;
use autolive_vm::service::Service;

pub(crate) struct Shared {
    pub memory: Memory,
    pub attention: u32,
    /// The code in each slot. Its length is a power of two, so that a mask keeps any slot inside.
    pub table: Box<[AtomicUsize]>,
    /// Frames have their areas in the program's memory, from here upward.
    pub areas_end: AtomicU32,
    pub areas_limit: AtomicU32,
    /// Zero while nothing runs.
    pub stack_limit: AtomicUsize,
    /// Set by a helper that wants the program unwound.
    pub failed: AtomicU32,
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    world: &'a dyn Environment,
    /// The stand-in of the function that holds an address.
    owner: &'a dyn Fn(usize) -> Option<u32>,
}

thread_local! {
    static CALLER: Cell<*const ()> = const { Cell::new(std::ptr::null()) };
}

fn with_caller<R>(work: impl FnOnce(Caller) -> R) -> R {
    // SAFETY: helpers are called only by generated code, which runs only inside `enter`, which points this at a
    // `Caller` that lives as long.
    work(unsafe { *CALLER.get().cast::<Caller>() })
}

impl Shared {
    pub(crate) fn new(memory: Memory, slots: u32, attention: u32) -> Shared {
        Shared {
            memory,
            attention,
            // SAFETY: zero is an `AtomicUsize`. Asking for zeros leaves the pages untouched until they are used.
            table: unsafe { Box::new_zeroed_slice(slots.next_power_of_two() as usize).assume_init() },
            areas_end: AtomicU32::new(0),
            areas_limit: AtomicU32::new(0),
            stack_limit: AtomicUsize::new(0),
            failed: AtomicU32::new(0),
        }
    }

    pub(crate) fn enter(
        &self,
        world: &dyn Environment,
        owner: &dyn Fn(usize) -> Option<u32>,
        areas: Range<u32>,
        stack: usize,
        call: impl FnOnce() -> u64,
    ) -> u64 {
        let caller = Caller { world, owner };
        let outer = CALLER.replace((&raw const caller).cast());
        // The outer caller may be running other code, as a simulation that calls a kernel is.
        let stack_limit = self.stack_limit.load(Relaxed);
        if stack_limit == 0 {
            self.areas_end.store(areas.start, Relaxed);
            self.areas_limit.store(areas.end, Relaxed);
            self.stack_limit.store((&raw const caller).addr().saturating_sub(stack).max(1), Relaxed);
        }
        let areas_end = self.areas_end.load(Relaxed);
        let result = call();
        // An unwound frame does not give its areas back.
        self.areas_end.store(areas_end, Relaxed);
        self.failed.store(0, Relaxed);
        self.stack_limit.store(stack_limit, Relaxed);
        CALLER.set(outer);
        result
    }
}

/// Starts a report, at the site that trapped.
pub(crate) extern "C" fn trap(site: u32, cause: u32, first: u32, second: u32) {
    with_caller(|Caller { world, .. }| {
        world.begin_report(Cause::from_word(cause).unwrap_or(Cause::Site), [first, second])
    });
    unwind(site);
}

/// Adds a frame that is being left.
pub(crate) extern "C" fn unwind(site: u32) {
    with_caller(|Caller { world, .. }| world.report().push_frame(site, 0));
}

pub(crate) extern "C" fn copy(shared: &Shared, to: u32, from: u32, len: u32) {
    shared.memory.copy(to, from, len);
}

pub(crate) extern "C" fn serve(
    shared: &Shared,
    service: u32,
    a: u32,
    b: u32,
    c: u32,
    d: u32,
    site: u32,
    frame: *const [usize; 2],
) -> u64 {
    with_caller(|Caller { world, owner }| {
        let trace = || {
            let (mut site, mut frame) = (Some(site), frame);
            while site.is_some_and(|site| world.report().push_frame(site, 0)) {
                // SAFETY: it is the frame of generated code, which starts with its caller's frame and the address to
                // return to. The walk ends at the first address that is not in such code.
                let [outer, returns_to] = unsafe { *frame };
                (site, frame) = (owner(returns_to), std::ptr::with_exposed_provenance(outer));
            }
        };
        let result = world.service(Service::ALL[service as usize], [a, b, c, d], 0, &trace);
        shared.failed.store(result.is_err().into(), Relaxed);
        result.unwrap_or(0)
    })
}

/// A fault gives more than 32 bits.
pub(crate) extern "C" fn device(address: u32, bytes: u32, writes: u32, value: u32) -> u64 {
    with_caller(|Caller { world, .. }| {
        let result = if writes != 0 {
            world.write_device(address, bytes, value).map(|()| 0)
        } else {
            world.read_device(address, bytes)
        };
        result.map_or(u64::MAX, u64::from)
    })
}
