//! Hardware faults. One in the program becomes a trap, and any other is the firmware's.

use core::arch::naked_asm;

use crate::{MEMORY, devices, setup};

/// What the core pushes when it takes an exception.
#[repr(C)]
pub(crate) struct Interrupted {
    pub registers: [u32; 4],
    pub r12: u32,
    pub lr: u32,
    pub pc: u32,
    pub status: u32,
}

/// The handler for HardFault, and for BusFault, MemManage and UsageFault if the firmware turns those on.
///
/// # Safety
/// Only the core may call it, from the vector table.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn autolive_hard_fault() {
    naked_asm!(
        "movs r0, #4; mov r1, lr; tst r0, r1",
        "mrs r0, MSP; beq 2f; mrs r0, PSP",
        "2: ldr r1, ={}; bx r1",
        sym on_fault,
    )
}

/// Sends the faulting code somewhere that reports the fault, and returns there.
extern "C" fn on_fault(interrupted: &mut Interrupted) {
    const THUMB_STATE: u32 = 1 << 24;
    /// The exception that was running, and whether the stack was aligned.
    const KEPT: u32 = 0x3FF;
    let recovered = cfg!(feature = "interpreter") && devices::recover(interrupted);
    #[cfg(thumb2)]
    let recovered = recovered || crate::native::recover(interrupted);
    if !recovered {
        setup().config.fault.inspect(|handler| handler());
        MEMORY.store(0xE000_ED0C, 0x05FA_0004u32);
        loop {
            core::hint::spin_loop();
        }
    }
    interrupted.status = interrupted.status & KEPT | THUMB_STATE;
}
