//! The functions that `autolive.h` declares.

#![no_std]

use autolive_loader::{Cell, Config, Function};

/// # Safety
/// As for [`autolive_loader::start`]; and `functions` is a constant table of `count` entries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autolive_start_with(config: &Config, ram_size: u32, functions: *const Function, count: usize) {
    // SAFETY: promised by the caller.
    unsafe { autolive_loader::start(*config, ram_size, core::slice::from_raw_parts(functions, count)) }
}

#[unsafe(no_mangle)]
pub extern "C" fn autolive_poll() -> bool {
    autolive_loader::poll()
}

/// # Safety
/// As for [`autolive_loader::call`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autolive_call(position: u32, is_interrupt: bool, cells: *mut Cell) -> bool {
    // SAFETY: promised by the caller.
    unsafe { autolive_loader::call(position, is_interrupt, cells) }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it only raises a fault.
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}
