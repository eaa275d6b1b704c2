//! Firmware that holds no program of its own: it runs the loader, and the host sends the rest.
//!
//! It is built without an FPU, and turns one on for the program if it finds it, so one build serves a whole family.

#![no_std]
#![no_main]

mod clock;

use autolive_loader::{Config, autolive_hard_fault};
use autolive_vm::memory::Memory;

// The linker gives each of these its value as an address.
unsafe extern "C" {
    safe static BSS_START: u8;
    safe static AUTOLIVE_CONTROL: u8;
    safe static RAM_END: u8;
    safe static STORE_START: u8;
    safe static STORE_END: u8;
    safe static TICK_PERIOD: u8;
    safe static CLOCK_KHZ: u8;
}

/// The compiler takes the address of a static never to be zero, and a linker's constant may be.
macro_rules! linked {
    ($symbol:ident) => {
        core::hint::black_box((&raw const $crate::$symbol).addr() as u32)
    };
}
use linked;

// SAFETY: this is firmware.
const MEMORY: Memory = unsafe { Memory::address_space() };

type Handler = Option<unsafe extern "C" fn()>;

/// From the reset vector to SysTick. No interrupt beyond those is ever enabled here.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vectors")]
static VECTORS: [Handler; 15] = {
    let mut vectors: [Handler; 15] = [Some(autolive_hard_fault); 15];
    vectors[0] = Some(reset);
    vectors[14] = Some(clock::on_tick);
    vectors
};

#[unsafe(no_mangle)]
extern "C" fn reset() {
    MEMORY.clear(linked!(BSS_START), linked!(AUTOLIVE_CONTROL) - linked!(BSS_START));
    let config = Config {
        store_address: linked!(STORE_START),
        store_size: linked!(STORE_END) - linked!(STORE_START),
        ticks_per_ms: clock::start(),
        ticks: Some(clock::ticks),
        idle: Some(clock::idle),
        ..Config::EMPTY
    };
    // SAFETY: the linker script leaves all RAM from the control block onward to the loader.
    unsafe { autolive_loader::start(config, linked!(RAM_END) - linked!(AUTOLIVE_CONTROL), &[]) };
    loop {
        if !autolive_loader::poll() {
            clock::idle(u32::MAX);
        }
    }
}

/// The fault resets the chip, which the host sees and tells of.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it only raises a fault.
    unsafe { core::arch::asm!("udf #0", options(noreturn)) }
}
