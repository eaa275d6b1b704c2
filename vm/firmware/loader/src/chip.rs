//! The loader's platform, on any Cortex-M.

use core::arch::asm;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use autolive_vm::loader::{Loader, Platform, Unwound};
use autolive_vm::native::STACK_RESERVE;
use autolive_vm::service::join;

use crate::{Function, MEMORY, devices, loader, setup};

/// What an interrupt export may use for its frames.
const INTERRUPT_STACK: u32 = 512;
/// What the interpreter itself takes of the stack, entered twice: by the program, and by a commit inside it.
const INTERPRETER_STACK: u32 = 768;

const CONFIGURATION: u32 = 0xE000_ED14;

/// The ticks at which the program started, low word first.
static EPOCH: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

pub(crate) struct Chip;

#[inline(always)]
pub(crate) fn stack_pointer() -> u32 {
    let pointer: u32;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) }
    pointer
}

fn is_interpreted(loader: &Loader<Chip>) -> bool {
    cfg!(feature = "interpreter") && (cfg!(not(thumb2)) || loader.control().settings.interpreted.get() != 0)
}

/// Where the frames of the program may lie. The interpreter's grow upward, and native ones downward.
fn stack(loader: &Loader<Chip>) -> Range<u32> {
    let (bottom, end) = (loader.control().settings.stack_bottom.get(), loader.control().identity.ram_end.get());
    match (is_interpreted(loader), setup().stack_limit) {
        (true, 0) => bottom..end - STACK_RESERVE - INTERPRETER_STACK,
        (true, _) => bottom..end,
        (false, 0) => bottom..stack_pointer(),
        (false, limit) => limit..stack_pointer(),
    }
}

/// Apart from `call`, so that only interrupts pay for the frames.
#[inline(never)]
fn interpret_interrupt(loader: &Loader<Chip>, address: u32) -> Result<u32, Unwound> {
    let mut frames = MaybeUninit::<[u32; INTERRUPT_STACK as usize / 4]>::uninit();
    let start = frames.as_mut_ptr().expose_provenance() as u32;
    loader.interpret_in(address, start..start + INTERRUPT_STACK)
}

impl Platform for Chip {
    fn call(loader: &Loader<Chip>, address: u32) -> Result<u32, Unwound> {
        #[cfg(thumb2)]
        if !is_interpreted(loader) {
            let limit = match loader.is_in_interrupt() {
                true => stack_pointer() - INTERRUPT_STACK,
                false => stack(loader).start + STACK_RESERVE,
            };
            return crate::native::call(loader.control(), address, limit);
        }
        match loader.is_in_interrupt() {
            true => interpret_interrupt(loader, address),
            false => loader.interpret(address, stack(loader).end),
        }
    }

    fn import(loader: &Loader<Self>, position: u32, cells: u32) {
        let table = loader.control().identity.functions[0].get();
        let entry = MEMORY.pointer(table).cast::<Function>().wrapping_add(position as usize);
        // SAFETY: the host has read this table, and links a call only to an import in it that has the same types.
        let run = || unsafe { (*entry).code.map(|code| code(MEMORY.pointer(cells).cast())) };
        #[cfg(thumb2)]
        let run = || crate::native::outside(run);
        run();
    }

    /// A probe's writes pass through the data cache of a Cortex-M7, and instructions are fetched from behind it.
    fn clean_cache(&self, staged: Range<u32>) {
        const CLEAN_BY_ADDRESS: u32 = 0xE000_EF68;
        if cfg!(thumb2) && MEMORY.load::<u32>(CONFIGURATION) & 1 << 16 != 0 {
            (staged.start / 32..staged.end.div_ceil(32)).for_each(|line| MEMORY.store(CLEAN_BY_ADDRESS, line * 32));
        }
    }

    fn synchronise_code(&self) {
        const INVALIDATE_INSTRUCTIONS: u32 = 0xE000_EF50;
        // SAFETY: a barrier changes no state. The cleaning must be over before the instruction cache is refilled.
        unsafe { asm!("dsb", options(nostack, preserves_flags)) }
        if cfg!(thumb2) && MEMORY.load::<u32>(CONFIGURATION) & 1 << 17 != 0 {
            MEMORY.store(INVALIDATE_INSTRUCTIONS, 0u32);
        }
        // SAFETY: as above. Without these the core could run bytes that it fetched before the host wrote new ones.
        unsafe { asm!("dsb", "isb", options(nostack, preserves_flags)) }
    }

    fn restart(loader: &Loader<Chip>) {
        /// Room for the frame of `paint` itself.
        const MARGIN: u32 = 64;
        let Range { start, end } = stack(loader);
        if is_interpreted(loader) {
            loader.paint(start, end)
        } else {
            loader.paint(end - MARGIN, start)
        }
        let now = Chip.ticks();
        EPOCH[0].store(now as u32, Relaxed);
        EPOCH[1].store((now >> 32) as u32, Relaxed);
    }

    fn ticks(&self) -> u64 {
        setup().config.ticks.map_or(0, |ticks| ticks())
    }

    fn micros(&self) -> u64 {
        let since = self.ticks().saturating_sub(join(EPOCH[0].load(Relaxed), EPOCH[1].load(Relaxed)));
        since * 1000 / u64::from(loader().control().settings.clock_khz.get().max(1))
    }

    fn idle(_: &Loader<Chip>, micros: u64) {
        let run = || setup().config.idle.map(|idle| idle(micros.try_into().unwrap_or(u32::MAX)));
        #[cfg(thumb2)]
        let run = || crate::native::outside(run);
        run();
    }

    fn mask_interrupts(_: &Loader<Chip>) -> bool {
        let before: u32;
        // SAFETY: it only sets PRIMASK.
        unsafe { asm!("mrs {}, PRIMASK", "cpsid i", out(reg) before, options(nostack, preserves_flags)) }
        before & 1 != 0
    }

    fn unmask_interrupts(_: &Loader<Chip>) {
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
