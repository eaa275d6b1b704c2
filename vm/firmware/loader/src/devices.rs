//! Hardware registers for the interpreter, reached so that a bus fault comes back as an error.

use autolive_vm::loader::Unwound;

use crate::fault::Interrupted;

/// Each way of access is four bytes of `attempt`.
const ACCESSES: u32 = 6;

pub(crate) fn access(address: u32, bytes: u32, value: Option<u32>) -> Result<u32, Unwound> {
    let offset = (bytes / 2 + if value.is_some() { 3 } else { 0 }) * 4;
    // SAFETY: the offset is that of one of `attempt`'s ways, each of which is a function of this type.
    let way: extern "C" fn(u32, u32, u32) -> u64 =
        unsafe { core::mem::transmute(attempt as *const () as usize + offset as usize) };
    u32::try_from(way(address, 0, value.unwrap_or(0))).map_err(|_| Unwound)
}

/// Takes the address, a zero, and any value. It gives the value read, and the zero unless there was a fault.
#[unsafe(naked)]
unsafe extern "C" fn attempt() {
    core::arch::naked_asm!(
        "ldrb r0, [r0]; bx lr",
        "ldrh r0, [r0]; bx lr",
        "ldr r0, [r0]; bx lr",
        "strb r2, [r0]; b 2f",
        "strh r2, [r0]; b 2f",
        "str r2, [r0]; b 2f",
        // A write may be buffered, and must fault while it is still known whose it is.
        "2: dsb; bx lr",
    )
}

/// Tells whether the fault was in `attempt`.
pub(crate) fn recover(interrupted: &mut Interrupted) -> bool {
    let is_ours = interrupted.pc.wrapping_sub(attempt as *const () as u32 & !1) < ACCESSES * 4 + 6;
    if is_ours {
        (interrupted.registers[1], interrupted.pc) = (1, interrupted.lr & !1);
    }
    is_ours
}
