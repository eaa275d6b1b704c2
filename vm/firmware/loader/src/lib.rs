//! Runs a live Auto program inside Cortex-M firmware.
//!
//! Declare the loader's RAM and the functions that cross the boundary with [`interface!`], call [`start`] once, and
//! then call [`poll`] from the main loop. Point the HardFault vector at [`autolive_hard_fault`].

#![no_std]

mod chip;
mod devices;
mod fault;
mod interface;
#[cfg(thumb2)]
mod native;

use core::cell::Cell as Mutable;
use core::ffi::CStr;

use autolive_vm::control::{Control, capability};
use autolive_vm::loader::Loader;
use autolive_vm::memory::Memory;
use chip::Chip;
pub use fault::autolive_hard_fault;
pub use interface::{Cell, Function, Functions, Ram, Value};

#[cfg(not(any(thumb2, feature = "interpreter")))]
compile_error!("this core has no Thumb-2, so it needs the feature `interpreter`");

/// What the loader needs of the firmware. It is `autolive_config` in C.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Config {
    /// The bytes of the stack below the call to [`start`] that the program may use, the loader's own 3 KiB included.
    /// With zero, the stack is the upper end of the loader's RAM, and the host decides how much of that it gets.
    pub stack: u32,
    /// Flash that is set aside for `autolive flash`, or zeros.
    pub store_address: u32,
    pub store_size: u32,
    /// With zero, the host measures the rate of SysTick.
    pub ticks_per_ms: u32,
    /// The time, which never goes back. Nothing runs without it. It is called from interrupt exports too.
    pub ticks: Option<extern "C" fn() -> u64>,
    /// Called again and again while the program sleeps, with the microseconds that are left.
    pub idle: Option<extern "C" fn(u32)>,
    /// Called for a hardware fault that is not the program's. Without it, or if it returns, the chip is reset.
    pub fault: Option<extern "C" fn()>,
}

impl Config {
    pub const EMPTY: Config =
        Config { stack: 0, store_address: 0, store_size: 0, ticks_per_ms: 0, ticks: None, idle: None, fault: None };
}

#[derive(Clone, Copy)]
struct Setup {
    config: Config,
    /// Where an own stack ends, or zero.
    stack_limit: u32,
}

struct Started(Mutable<Setup>);

// SAFETY: it is written once, by `start`, before anything that reads it can run.
unsafe impl Sync for Started {}

static STARTED: Started = Started(Mutable::new(Setup { config: Config::EMPTY, stack_limit: 0 }));

fn setup() -> Setup {
    STARTED.0.get()
}

unsafe extern "C" {
    /// The start of the loader's RAM. The host finds it by this name.
    safe static AUTOLIVE_CONTROL: u8;
}

// SAFETY: this is firmware, and the programs that it runs are meant to have the whole chip.
const MEMORY: Memory = unsafe { Memory::address_space() };

fn control_address() -> u32 {
    (&raw const AUTOLIVE_CONTROL).expose_provenance() as u32
}

#[inline(always)]
fn loader() -> Loader<Chip> {
    // SAFETY: whoever defines the symbol leaves the aligned RAM from there onward to the loader.
    unsafe { Loader::new(MEMORY, control_address(), Chip) }
}

/// Opens for the host, and takes up any stored program. [`interface!`] gives a safe form of it.
///
/// # Safety
/// It is called in thread mode. `AUTOLIVE_CONTROL` is the start of `ram_size` bytes that nothing else uses and
/// that can hold code, and each function's code reads and writes cells as its declaration says.
pub unsafe fn start(config: Config, ram_size: u32, functions: &'static [Function]) {
    if has_started() {
        return;
    }
    let stack_limit = if config.stack == 0 { 0 } else { chip::stack_pointer().saturating_sub(config.stack) };
    // Exports are shut out by a word of the control block, which may hold anything until it has been cleared.
    loader().memory.clear(control_address(), size_of::<Control>() as u32);
    STARTED.0.set(Setup { config, stack_limit });
    loader().boot(|control: &Control| {
        let own_stack = if config.stack == 0 { 0 } else { capability::OWN_STACK };
        #[cfg(thumb2)]
        let own_stack = own_stack | native::prepare(control);
        let identity = &control.identity;
        identity.capabilities.set(capability::BUILT | own_stack);
        identity.ram_end.set((control_address() + ram_size) & !7);
        identity.store[0].set(config.store_address);
        identity.store[1].set(config.store_address + config.store_size);
        // SAFETY: `Function` is made from a string that lasts, and ends in a zero.
        let texts = functions.iter().flat_map(|function| unsafe { CStr::from_ptr(function.declaration) }.to_bytes());
        identity.interface.set(texts.fold(0, |sum, &byte| autolive_vm::record::mix(sum, byte.into())));
        identity.functions[0].set(functions.as_ptr().expose_provenance() as u32);
        identity.functions[1].set(functions.len() as u32);
        control.settings.clock_khz.set(config.ticks_per_ms);
    });
}

/// Takes any patch, and then runs the program's set-up or one round of its main loop. Tells whether it has more to
/// do at once; if not, the firmware may wait for an interrupt.
pub fn poll() -> bool {
    has_started() && loader().step()
}

fn has_started() -> bool {
    setup().config.ticks.is_some()
}

/// Runs the export at a position in the table, and tells whether it ran to its end. It does not run before the
/// program's globals are ready, during a migration, or after a trap; nor does a plain export while other code of
/// the program is running.
///
/// # Safety
/// The table has an export there, which is an interrupt export if this is called in an interrupt. `cells` holds its
/// arguments, and has at least one cell.
pub unsafe fn call(position: u32, is_interrupt: bool, cells: *mut Cell) -> bool {
    let cells = cells.expose_provenance() as u32;
    has_started()
        && if is_interrupt { loader().call_interrupt(position, cells) } else { loader().call_export(position, cells) }
}
