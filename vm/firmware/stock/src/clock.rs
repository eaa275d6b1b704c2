//! Time, from a short hardware counter that is extended to 64 bits.

use core::arch::asm;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use autolive_vm::service::join;

use crate::{MEMORY, linked};

const SYSTICK_CONTROL: u32 = 0xE000_E010;
const SYSTICK_RELOAD: u32 = 0xE000_E014;
const SYSTICK_VALUE: u32 = 0xE000_E018;
const TIMER0: u32 = 0x4000_8000;

/// Low word first.
struct Long([AtomicU32; 2]);

impl Long {
    fn get(&self) -> u64 {
        join(self.0[0].load(Relaxed), self.0[1].load(Relaxed))
    }

    fn set(&self, value: u64) {
        self.0[0].store(value as u32, Relaxed);
        self.0[1].store((value >> 32) as u32, Relaxed);
    }
}

/// The ticks before the counter's current period.
static ELAPSED: Long = Long([const { AtomicU32::new(0) }; 2]);

/// Gives the ticks in a millisecond, or zero if the host must measure them.
pub fn start() -> u32 {
    if cfg!(feature = "nrf51") {
        // 32 bits wide, at the 1 MHz that it has after reset.
        MEMORY.store(TIMER0 + 0x508, 3u32);
        MEMORY.store(TIMER0 + 0x510, 4u32);
        MEMORY.store(TIMER0, 1u32);
        return 1000;
    }
    MEMORY.store(SYSTICK_RELOAD, linked!(TICK_PERIOD) - 1);
    MEMORY.store(SYSTICK_VALUE, 0u32);
    MEMORY.store(SYSTICK_CONTROL, 0b111u32);
    linked!(CLOCK_KHZ)
}

pub extern "C" fn on_tick() {
    ticks();
}

pub extern "C" fn ticks() -> u64 {
    let mask: u32;
    // SAFETY: it only sets PRIMASK, so that the interrupt cannot add the same period.
    unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) mask, options(nostack, preserves_flags)) }
    let now = if cfg!(feature = "nrf51") {
        MEMORY.store(TIMER0 + 0x40, 1u32);
        ELAPSED.set(ELAPSED.get() + u64::from(MEMORY.load::<u32>(TIMER0 + 0x540).wrapping_sub(ELAPSED.get() as u32)));
        ELAPSED.get()
    } else {
        // The flag is set as the counter reaches zero, and cleared by reading it, so each period is added once,
        // here or in the interrupt.
        let (period, mut left) = (linked!(TICK_PERIOD), MEMORY.load::<u32>(SYSTICK_VALUE));
        if MEMORY.load::<u32>(SYSTICK_CONTROL) & 1 << 16 != 0 {
            ELAPSED.set(ELAPSED.get() + u64::from(period));
            left = MEMORY.load(SYSTICK_VALUE);
        }
        ELAPSED.get() + u64::from(if left == 0 { 0 } else { period - left })
    };
    // SAFETY: it puts PRIMASK back as it was.
    unsafe { asm!("msr PRIMASK, {}", in(reg) mask, options(nostack, preserves_flags)) }
    now
}

/// A real chip spins, since some cannot be read by a probe while they sleep. An emulator ticks each millisecond,
/// and sleeps until the next.
pub extern "C" fn idle(micros: u32) {
    if linked!(TICK_PERIOD) == linked!(CLOCK_KHZ) && micros >= 1000 {
        // SAFETY: it only waits.
        unsafe { asm!("wfi", options(nostack, preserves_flags)) }
    }
}
