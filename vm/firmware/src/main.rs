//! Firmware that holds no program of its own: it runs the loader, and the host sends the rest.
//!
//! It is built without an FPU, and turns one on for the program if it finds it, so one build serves a whole family.

#![no_std]
#![no_main]

mod clock;
mod devices;
#[cfg(feature = "native")]
mod native;

use core::arch::{asm, naked_asm};

use autolive_vm::control::{self, Control};
use autolive_vm::loader::{Loader, Platform, Unwound};
use autolive_vm::memory::Memory;
use autolive_vm::native::STACK_RESERVE;

// The linker gives each of these its value as an address.
unsafe extern "C" {
    safe static BSS_START: u8;
    safe static AUTOLIVE_CONTROL: u8;
    safe static RAM_END: u8;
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

// SAFETY: this is firmware, and the programs that it runs are meant to have the whole chip.
const MEMORY: Memory = unsafe { Memory::address_space() };

/// What the interpreter itself takes of the stack, entered twice: by the program, and by a commit inside it.
const INTERPRETER_STACK: u32 = 768;

struct Chip;

#[inline(always)]
fn loader() -> Loader<Chip> {
    // SAFETY: the linker script leaves the RAM from this aligned address onward to the loader.
    unsafe { Loader::new(MEMORY, (&raw const AUTOLIVE_CONTROL).addr() as u32, Chip) }
}

type Handler = Option<unsafe extern "C" fn()>;

/// From the reset vector to SysTick. No interrupt beyond those is ever enabled here.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vectors")]
static VECTORS: [Handler; 15] = {
    let mut vectors: [Handler; 15] = [Some(hard_fault); 15];
    vectors[0] = Some(reset);
    vectors[14] = Some(clock::on_tick);
    vectors
};

#[unsafe(no_mangle)]
extern "C" fn reset() {
    MEMORY.clear(linked!(BSS_START), linked!(AUTOLIVE_CONTROL) - linked!(BSS_START));
    #[cfg(feature = "native")]
    let capabilities = control::INTERPRETER | native::prepare();
    #[cfg(not(feature = "native"))]
    let capabilities = control::INTERPRETER;
    let loader = loader();
    loader.boot(capabilities, linked!(RAM_END), |control: &Control| {
        control.settings.clock_khz.set(clock::start());
        #[cfg(feature = "native")]
        native::fill_entries(control);
    });
    loop {
        loader.step();
    }
}

impl Platform for Chip {
    fn call(loader: &Loader<Chip>, address: u32) -> Result<u32, Unwound> {
        #[cfg(feature = "native")]
        if loader.control().settings.interpreted.get() == 0 {
            return native::call(loader.control(), address);
        }
        loader.interpret(address, linked!(RAM_END) - STACK_RESERVE - INTERPRETER_STACK)
    }

    /// The caches of a Cortex-M7 are off after reset, and stay so.
    fn synchronise_code(&self) {
        // SAFETY: barriers change no state. Without them the core could run bytes that it fetched before the host
        // wrote the new ones.
        unsafe { asm!("dsb", "isb", options(nostack, preserves_flags)) }
    }

    fn ticks(&self) -> u64 {
        clock::ticks()
    }

    fn micros(&self) -> u64 {
        clock::micros(loader().control().settings.clock_khz.get())
    }

    fn restart_clock(&self) {
        clock::restart();
    }

    fn idle(&self, micros: u64) {
        clock::idle(micros);
    }

    fn mask_interrupts(&self) -> bool {
        let before: u32;
        // SAFETY: it only sets PRIMASK.
        unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) before, options(nostack, preserves_flags)) }
        before & 1 != 0
    }

    fn unmask_interrupts(&self) {
        // SAFETY: the loader calls it only to undo its own masking.
        unsafe { asm!("cpsie i", options(nostack, preserves_flags)) }
    }

    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound> {
        devices::access(address, bytes, None)
    }

    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound> {
        devices::access(address, bytes, Some(value)).map(|_| ())
    }
}

/// What the core pushes when it takes an exception.
#[repr(C)]
struct Interrupted {
    registers: [u32; 4],
    r12: u32,
    lr: u32,
    pc: u32,
    status: u32,
}

#[unsafe(naked)]
unsafe extern "C" fn hard_fault() {
    naked_asm!("mov r0, sp", "ldr r1, ={}", "bx r1", sym on_fault)
}

/// Sends the faulting code somewhere that reports the fault, and returns there.
extern "C" fn on_fault(interrupted: &mut Interrupted) {
    const THUMB_STATE: u32 = 1 << 24;
    const STACK_WAS_ALIGNED: u32 = 1 << 9;
    let recovered = devices::recover(interrupted);
    #[cfg(feature = "native")]
    let recovered = recovered || native::recover(interrupted);
    if !recovered {
        restart_chip();
    }
    interrupted.status = interrupted.status & STACK_WAS_ALIGNED | THUMB_STATE;
}

/// The host sees the generation go back to zero, and says so.
fn restart_chip() -> ! {
    MEMORY.store(0xE000_ED0C, 0x05FA_0004u32);
    loop {
        core::hint::spin_loop();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    restart_chip()
}
