//! The dispatch loop.

use core::ops::Range;

use super::code::{FRAME_HEADER_WORDS, Opcode, with_fast_operations};
use crate::control::{Cause, Report, Word};
use crate::loader::Unwound;
use crate::memory::Memory;
use crate::ops::{self, Arithmetic, Binary, Type};
use crate::service::{Service, join};

/// The world outside the interpreted program.
pub trait Environment {
    /// The address of the code in a slot.
    fn code(&self, slot: u32) -> u32;
    /// `free_stack` is where frames may start should the service run more code. `trace` reports the live ones.
    fn service(&self, service: Service, args: [u32; 4], free_stack: u32, trace: &dyn Fn()) -> Result<u64, Unwound>;
    /// Asked on every back edge that polls.
    fn wants_attention(&self) -> bool;
    /// Asked on every call, so that fuel can bound recursion too.
    fn out_of_fuel(&self) -> bool {
        false
    }
    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound>;
    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound>;
    fn report(&self) -> &Report<Word>;
    fn begin_report(&self, cause: Cause, details: [u32; 2]) {
        self.report().begin(cause, details);
    }
}

/// The position in the code and the current frame. Both pointers come from [`Memory::pointer`], aligned.
#[derive(Clone, Copy)]
struct Cursor {
    pc: *const u16,
    frame: *mut u32,
}

impl Cursor {
    #[inline(always)]
    fn unit(self, index: usize) -> u16 {
        // SAFETY: `pc` starts inside the memory, and moves on only over instructions, none of which is longer than
        // the slack's unwritten end, whose zeros decode as `Invalid`.
        unsafe { self.pc.add(index).read() }
    }

    #[inline(always)]
    fn imm(self, index: usize) -> u32 {
        u32::from(self.unit(index)) | u32::from(self.unit(index + 1)) << 16
    }

    #[inline(always)]
    fn advance(&mut self, units: usize) {
        self.pc = self.pc.wrapping_add(units);
    }

    /// The register that the unit at `index` names.
    #[inline(always)]
    fn register(self, index: usize) -> *mut u32 {
        self.frame.wrapping_add(self.unit(index).into())
    }

    #[inline(always)]
    fn word(self, index: usize) -> u32 {
        // SAFETY: the slack covers every register that a unit can name, from any frame inside the memory.
        unsafe { self.register(index).read() }
    }

    #[inline(always)]
    fn get(self, index: usize, ty: Type) -> u64 {
        if ty.words() == 1 {
            return self.word(index).into();
        }
        // SAFETY: as for `word`.
        let [low, high] = unsafe { self.register(index).cast::<[u32; 2]>().read() };
        join(low, high)
    }

    #[inline(always)]
    fn set(self, index: usize, ty: Type, bits: u64) {
        let register = self.register(index);
        // SAFETY: as for `word`.
        unsafe {
            match ty.words() {
                1 => register.write(bits as u32),
                _ if cfg!(target_os = "none") => register.cast::<[u32; 2]>().write([bits as u32, (bits >> 32) as u32]),
                // One store, so that the next 64-bit load can be forwarded from it.
                _ => register.cast::<u64>().write_unaligned(bits),
            }
        }
    }
}

/// Runs the function at `entry`, which takes no arguments, with its frames growing up through `stack`.
pub fn run(memory: Memory, world: &impl Environment, entry: u32, stack: Range<u32>) -> Result<u64, Unwound> {
    use Type::{I32, I64};
    let code_at = |address: u32| memory.pointer(address & !1).cast::<u16>().cast_const();
    let frame_at = |address: u32| memory.pointer(address & !3).cast::<u32>();
    let mut at = Cursor { pc: code_at(entry), frame: frame_at(stack.start) };
    let trace = |at: Cursor| {
        let (mut pc, mut frame) = (memory.address(at.pc.cast()), memory.address(at.frame.cast()));
        while pc != 0 && world.report().push_frame(pc, 0) {
            [pc, frame] = memory.load(frame);
        }
    };
    let trap = |at: Cursor, cause: Cause, details: [u32; 2]| {
        world.begin_report(cause, details);
        trace(at);
        Err(Unwound)
    };
    if at.imm(0) > stack.end.saturating_sub(stack.start) {
        world.begin_report(Cause::StackOverflow, [0; 2]);
        world.report().push_frame(entry, 0);
        return Err(Unwound);
    }
    memory.store(stack.start, [0u32; 2]);
    at.advance(2);

    macro_rules! jump {
        ($index:expr) => {
            at.pc = code_at(memory.address(at.pc.cast()).wrapping_add(at.imm($index)))
        };
    }
    macro_rules! assign {
        ($ty:expr, $bits:expr, $units:expr) => {{
            at.set(1, $ty, $bits);
            at.advance($units);
        }};
    }
    macro_rules! load {
        ($ty:ty) => {
            assign!(I32, (memory.load::<$ty>(at.word(2).wrapping_add(at.unit(3).into())) as u32).into(), 4)
        };
    }
    macro_rules! store {
        ($value:expr) => {{
            memory.store(at.word(2).wrapping_add(at.unit(3).into()), $value);
            at.advance(4);
        }};
    }
    macro_rules! index {
        ($len:expr, $units:expr) => {{
            let (index, len) = (at.word(2), $len);
            let position = if (index as i32) < 0 { index.wrapping_add(len) } else { index };
            if position >= len {
                return trap(at, Cause::Site, [index, len]);
            }
            assign!(I32, position.into(), $units)
        }};
    }
    macro_rules! call {
        ($slot:expr) => {{
            let (caller, count) = (memory.address(at.frame.cast()), usize::from(at.unit(5) as u8));
            let frame = caller.wrapping_add(at.imm(1));
            let callee = Cursor { pc: code_at(world.code($slot)), frame: frame_at(frame) };
            if frame.saturating_add(callee.imm(0)) > stack.end {
                return trap(at, Cause::StackOverflow, [0; 2]);
            }
            if world.out_of_fuel() {
                return Err(Unwound);
            }
            for word in 0..count {
                // SAFETY: at most 257 words into a frame, which the slack covers.
                unsafe { callee.frame.add(usize::from(FRAME_HEADER_WORDS) + word).write(at.word(6 + word)) };
            }
            memory.store(frame, [memory.address(at.pc.wrapping_add(6 + count).cast()), caller]);
            at = callee;
            at.advance(2);
        }};
    }
    macro_rules! leave {
        ($ty:expr) => {{
            let result = $ty.map(|ty| (ty, at.get(1, ty)));
            let [pc, frame]: [u32; 2] = memory.load(memory.address(at.frame.cast()));
            if pc == 0 {
                return Ok(result.map_or(0, |(_, bits)| bits));
            }
            at = Cursor { pc: code_at(pc), frame: frame_at(frame) };
            if let Some((ty, bits)) = result {
                at.set(0, ty, bits);
            }
            at.advance(1);
        }};
    }
    let serve = |at: Cursor, service: Service, args: [u32; 4]| {
        let free_stack = memory.address(at.frame.cast()).wrapping_add(at.imm(1));
        world.service(service, args, free_stack, &|| trace(at))
    };

    macro_rules! dispatch {
        (
            words { $($word:ident $word_imm:ident $word_op:ident,)* }
            others { $($other:ident $other_op:ident $other_ty:ident,)* }
            branches { $($branch:ident $branch_imm:ident $branch_op:ident,)* }
        ) => {
            match Opcode::decode(at.unit(0)) {
                $(
                    Opcode::$word => assign!(I32, ops::binary(Binary::$word_op, I32, at.get(2, I32), at.get(3, I32)), 4),
                    Opcode::$word_imm => {
                        assign!(I32, ops::binary(Binary::$word_op, I32, at.get(2, I32), at.imm(3).into()), 5)
                    }
                )*
                $(Opcode::$other => {
                    let (op, ty) = (Binary::$other_op, Type::$other_ty);
                    assign!(if op.is_comparison() { I32 } else { ty }, ops::binary(op, ty, at.get(2, ty), at.get(3, ty)), 4)
                })*
                $(
                    Opcode::$branch => match ops::binary(Binary::$branch_op, I32, at.get(1, I32), at.get(2, I32)) {
                        0 => at.advance(5),
                        _ => { keep_branch(); jump!(3) }
                    },
                    Opcode::$branch_imm => match ops::binary(Binary::$branch_op, I32, at.get(1, I32), at.imm(2).into()) {
                        0 => at.advance(6),
                        _ => { keep_branch(); jump!(4) }
                    },
                )*
                Opcode::Const => assign!(I32, at.imm(2).into(), 4),
                Opcode::Move => assign!(I32, at.get(2, I32), 3),
                Opcode::Move64 => assign!(I64, at.get(2, I64), 3),
                Opcode::Area => assign!(I32, memory.address(at.frame.cast()).wrapping_add(at.imm(2)).into(), 4),
                Opcode::Arithmetic => {
                    let Some((op, Some(result))) = Arithmetic::from_code(at.unit(4)).map(|op| (op, op.result())) else {
                        return trap(at, Cause::InvalidCode, [0; 2]);
                    };
                    assign!(result, ops::evaluate(at.get(2, op.operand()), at.get(3, op.operand()), at.unit(4).into()), 5)
                }
                Opcode::Select => assign!(I32, at.get(if at.word(2) != 0 { 3 } else { 4 }, I32), 5),
                Opcode::Select64 => assign!(I64, at.get(if at.word(2) != 0 { 3 } else { 4 }, I64), 5),
                Opcode::AddScaled => assign!(I32, at.word(2).wrapping_add(at.word(5).wrapping_mul(at.imm(3))).into(), 6),
                Opcode::LoadU8 => load!(u8),
                Opcode::LoadI8 => load!(i8),
                Opcode::LoadU16 => load!(u16),
                Opcode::LoadI16 => load!(i16),
                Opcode::Load32 => load!(u32),
                Opcode::Load64 => {
                    let [low, high] = memory.load(at.word(2).wrapping_add(at.unit(3).into()));
                    assign!(I64, join(low, high), 4)
                }
                Opcode::Store8 => store!(at.word(1) as u8),
                Opcode::Store16 => store!(at.word(1) as u16),
                Opcode::Store32 => store!(at.word(1)),
                Opcode::Store64 => store!([at.get(1, I64) as u32, (at.get(1, I64) >> 32) as u32]),
                Opcode::DeviceLoad => match world.read_device(at.word(2), at.unit(3).into()) {
                    Ok(value) => assign!(I32, value.into(), 4),
                    Err(Unwound) => return trap(at, Cause::HardwareFault, [0, at.word(2)]),
                },
                Opcode::DeviceStore => match world.write_device(at.word(2), at.unit(3).into(), at.word(1)) {
                    Ok(()) => at.advance(4),
                    Err(Unwound) => return trap(at, Cause::HardwareFault, [0, at.word(2)]),
                },
                Opcode::Call => call!(at.imm(3)),
                Opcode::CallIndirect => call!(at.word(3)),
                Opcode::Service => {
                    let Some(&service) = Service::ALL.get(usize::from(at.unit(3))) else {
                        return trap(at, Cause::InvalidCode, [0; 2]);
                    };
                    let bits = serve(at, service, [at.word(4), at.word(5), at.word(6), at.word(7)])?;
                    if let Some(ty) = service.result() {
                        at.set(8, ty, bits);
                    }
                    at.advance(9);
                }
                Opcode::Return32 => leave!(Some(I32)),
                Opcode::Return64 => leave!(Some(I64)),
                Opcode::Return => leave!(None::<Type>),
                Opcode::Check if at.word(1) != 0 => at.advance(2),
                Opcode::Check | Opcode::Trap => return trap(at, Cause::Site, [0; 2]),
                Opcode::Index => index!(at.word(3), 4),
                Opcode::IndexImm => index!(at.imm(3), 5),
                Opcode::Poll => {
                    if world.wants_attention() {
                        serve(at, Service::Poll, [0; 4])?;
                    }
                    at.advance(3);
                }
                Opcode::Jump => jump!(1),
                Opcode::Invalid | Opcode::Last => return trap(at, Cause::InvalidCode, [0; 2]),
            }
        };
    }
    loop {
        with_fast_operations!(dispatch);
    }
}

/// Stops the compiler from making a branch of the program into a conditional move, which would stall every
/// following dispatch on the comparison.
#[inline(always)]
fn keep_branch() {
    core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
}
