//! Entering and leaving Thumb-2 code, and the routines that it calls.
//!
//! A trap abandons the program's frames by going back to the stack pointer that `enter` saved. No Rust frame is ever
//! abandoned: each returns to a few instructions that make the jump.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use autolive_vm::control::{Cause, Control, capability};
use autolive_vm::loader::Unwound;
use autolive_vm::native::{DIRECT_ARITHMETIC, Entry};
use autolive_vm::ops;
use autolive_vm::service::Service;

use crate::fault::Interrupted;
use crate::{MEMORY, control_address, loader};

/// The stack pointer of the innermost `enter`, or zero outside the program. The third word there is the exception
/// that it was called in.
static LANDING: AtomicU32 = AtomicU32::new(0);

/// Turns on the FPU if there is one, and gives the capabilities.
pub(crate) fn prepare(control: &Control) -> u32 {
    const COPROCESSOR_ACCESS: u32 = 0xE000_ED88;
    const FPU_ACCESS: u32 = 0xF << 20;
    fill_entries(control);
    MEMORY.store(COPROCESSOR_ACCESS, MEMORY.load::<u32>(COPROCESSOR_ACCESS) | FPU_ACCESS);
    capability::NATIVE
        | if MEMORY.load::<u32>(COPROCESSOR_ACCESS) & FPU_ACCESS == FPU_ACCESS { capability::FPU } else { 0 }
}

fn fill_entries(control: &Control) {
    let set = |entry: Entry, routine: *const ()| control.entries[entry.index()].set(routine as u32);
    macro_rules! each {
        ($entry:expr, $routine:ident, $($index:literal)*) => { $(set($entry($index), $routine::<$index> as *const ());)* };
    }
    const _: () = assert!(Service::ALL.len() == 18 && DIRECT_ARITHMETIC.len() == 20);
    each!(|index: usize| Entry::Service(Service::ALL[index]), service, 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17);
    each!(Entry::Direct, direct, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
    set(Entry::Service(Service::Poll), safe_point::<{ Service::Poll as u32 }> as *const ());
    set(Entry::Service(Service::Sleep), safe_point::<{ Service::Sleep as u32 }> as *const ());
    set(Entry::Trap, trap::<{ Cause::Site as u32 }> as *const ());
    set(Entry::StackOverflow, trap::<{ Cause::StackOverflow as u32 }> as *const ());
    set(Entry::Evaluate, evaluate as *const ());
}

pub(crate) fn call(control: &Control, address: u32, limit: u32) -> Result<u32, Unwound> {
    // SAFETY: the host has put code there that keeps to the convention, and the loader has checked that it is whole.
    let result = unsafe { enter(address, control, limit, &LANDING) };
    u32::try_from(result).map_err(|_| Unwound)
}

/// Runs the firmware's own code, whose faults are not the program's.
#[inline(always)]
pub(crate) fn outside<R>(run: impl FnOnce() -> R) -> R {
    let landing = LANDING.load(Relaxed);
    LANDING.store(0, Relaxed);
    let result = run();
    LANDING.store(landing, Relaxed);
    result
}

/// The upper half of the result is set if the code was unwound.
#[unsafe(naked)]
unsafe extern "C" fn enter(address: u32, control: &Control, limit: u32, landing: &AtomicU32) -> u64 {
    naked_asm!(
        "push {{r4-r11, lr}}",
        "ldr r4, [r3]; mrs r5, IPSR; push {{r3-r5}}; str sp, [r3]",
        "mov r9, r1; mov r10, r2; blx r0",
        "movs r1, #0; b {}",
        sym leave,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!("pop {{r3-r5}}; str r4, [r3]", "pop {{r4-r11, pc}}")
}

#[unsafe(naked)]
unsafe extern "C" fn unwind() {
    naked_asm!("ldr r0, ={}; ldr sp, [r0]", "movs r1, #1; b {}", sym LANDING, sym leave)
}

/// What the entries for traps and safe points push. The program's frame lies just above.
#[repr(C)]
struct Caller {
    words: [u32; 2],
    /// The address after the instruction that came here.
    after: u32,
    lr: u32,
}

impl Caller {
    /// Gives the host every word that could be a return address.
    fn trace(&self) {
        let (loader, frame) = (loader(), core::ptr::from_ref(self).addr() as u32 + size_of::<Caller>() as u32);
        let Control { report, identity, settings, .. } = loader.control();
        let (ram, store) =
            (control_address()..settings.stack_bottom.get(), identity.store[0].get()..identity.store[1].get());
        report.push_frame(self.after, 0);
        report.push_frame(self.lr, u32::MAX);
        let words = (frame..LANDING.load(Relaxed)).step_by(4).map(|address| MEMORY.load::<u32>(address)).zip(0..);
        words
            .filter(|(word, _)| word & 1 == 1 && (ram.contains(word) || store.contains(word)))
            .all(|(word, position)| report.push_frame(word, position));
    }
}

#[unsafe(naked)]
unsafe extern "C" fn trap<const CAUSE: u32>() {
    naked_asm!(
        "push {{r0, r1, r12, lr}}; mov r0, sp",
        "bic r1, r0, #7; mov sp, r1",
        "movs r1, #{}; bl {}; b {}",
        const CAUSE, sym report, sym unwind,
    )
}

extern "C" fn report(caller: &Caller, cause: u32) {
    loader().begin_report(Cause::from_word(cause).unwrap_or(Cause::Site), caller.words);
    caller.trace();
}

#[unsafe(naked)]
unsafe extern "C" fn safe_point<const SERVICE: u32>() {
    naked_asm!(
        "mov r12, lr; push {{r0, r1, r12, lr}}; mov r0, sp",
        "movs r1, #{}; bl {}",
        "cmp r0, #0; bne.w {}",
        "pop {{r0, r1, r12, pc}}",
        const SERVICE, sym wait, sym unwind,
    )
}

/// Tells whether to unwind.
extern "C" fn wait(caller: &Caller, service: u32) -> u32 {
    let service = if service == Service::Sleep as u32 { Service::Sleep } else { Service::Poll };
    loader().service(service, [caller.words[0], caller.words[1], 0, 0], &|| caller.trace()).is_err().into()
}

extern "C" fn service<const INDEX: usize>(a: u32, b: u32, c: u32, d: u32) -> u64 {
    loader().service(Service::ALL[INDEX], [a, b, c, d], &|| {}).unwrap_or(0)
}

extern "C" fn direct<const INDEX: usize>(left: u64, right: u64) -> u64 {
    DIRECT_ARITHMETIC[INDEX].apply(left, right)
}

/// The code goes on the stack, as the fifth word of the arguments.
#[unsafe(naked)]
unsafe extern "C" fn evaluate() {
    naked_asm!("push {{r12, lr}}; bl {}; pop {{r12, pc}}", sym ops::evaluate)
}

/// Turns a fault in the program into a trap, and tells whether it was one. A handler of the firmware's that has
/// broken into the program runs as another exception.
pub(crate) fn recover(interrupted: &mut Interrupted) -> bool {
    const STATUS: u32 = 0xE000_ED28;
    const BUS_ADDRESS: u32 = 0xE000_ED38;
    let landing = LANDING.load(Relaxed);
    if landing == 0 || MEMORY.load::<u32>(landing + 8) != interrupted.status & 0x1FF {
        return false;
    }
    let status: u32 = MEMORY.load(STATUS);
    (interrupted.registers[0], interrupted.registers[1]) = (status, MEMORY.load(BUS_ADDRESS));
    MEMORY.store(STATUS, status);
    (interrupted.r12, interrupted.pc) =
        (interrupted.pc + 2, trap::<{ Cause::HardwareFault as u32 }> as *const () as u32 & !1);
    true
}
