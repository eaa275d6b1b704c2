//! What each instruction does. Both ways of dispatching are made from this.

use super::code::{FRAME_HEADER_WORDS, Opcode, with_fast_operations};
use super::cursor::{Cursor, Place};
use super::run::Environment;
use crate::control::Cause;
use crate::loader::Unwound;
use crate::memory::Memory;
use crate::ops::{self, Arithmetic, Binary, Type};
use crate::service::{self, Service};

/// Whether the cursor has moved to the instruction that lies next.
pub(super) enum Flow {
    Onward,
    Jumped,
}

#[derive(Clone, Copy)]
pub(super) enum Stop {
    /// From the outermost function.
    Returned(u64),
    /// It is yet to be reported.
    Trap(Cause, [u32; 2]),
    Unwound,
}

/// Does the instruction at the cursor. With a constant opcode and hints, only that case is compiled.
#[inline(always)]
pub(super) fn step(
    opcode: Opcode,
    at: &mut Cursor,
    memory: Memory,
    world: &impl Environment,
    stack_end: u32,
) -> Result<Flow, Stop> {
    use Type::{I32, I64};
    macro_rules! jump {
        ($index:expr) => {{
            // A test is quicker than masking, since the next instruction need not wait for it.
            let target = at.place.pc.wrapping_byte_offset(at.imm($index) as i32 as isize);
            if !memory.holds(target.cast()) {
                return Err(Stop::Trap(Cause::InvalidCode, [0; 2]));
            }
            at.place.pc = target;
            return Ok(Flow::Jumped);
        }};
    }
    macro_rules! assign {
        ($ty:expr, $bits:expr, $units:expr) => {{
            let bits = $bits;
            at.set(1, $ty, bits);
            at.advance($units);
        }};
    }
    macro_rules! address {
        () => {
            at.word(2).wrapping_add(at.unit(3).into())
        };
    }
    macro_rules! load {
        ($ty:ty) => {
            assign!(I32, (memory.load::<$ty>(address!()) as u32).into(), 4)
        };
    }
    macro_rules! store {
        ($value:expr) => {{
            memory.store(address!(), $value);
            at.advance(4);
        }};
    }
    macro_rules! index {
        ($len:expr, $units:expr) => {{
            let (index, len) = (at.word(2), $len);
            let mut position = index;
            if index >= len {
                core::hint::cold_path();
                position = index.wrapping_add(len);
                if position >= len {
                    return Err(Stop::Trap(Cause::Site, [index, len]));
                }
            }
            assign!(I32, position.into(), $units)
        }};
    }
    macro_rules! call {
        ($slot:expr) => {{
            let (caller, count) = (memory.address(at.place.frame.cast()), usize::from(at.unit(5) as u8));
            let frame = caller.wrapping_add(at.imm(1));
            let callee = Cursor::new(Place::new(memory, world.code($slot), frame));
            if frame.saturating_add(callee.imm(0)) > stack_end {
                return Err(Stop::Trap(Cause::StackOverflow, [0; 2]));
            }
            if world.out_of_fuel() {
                return Err(Stop::Unwound);
            }
            for word in 0..count {
                // SAFETY: at most 257 words into a frame, which the slack covers.
                unsafe { callee.place.frame.add(usize::from(FRAME_HEADER_WORDS) + word).write(at.word(6 + word)) };
            }
            memory.store(frame, [memory.address(at.place.pc.wrapping_add(6 + count).cast()), caller]);
            at.place = callee.place;
            at.advance(2);
            return Ok(Flow::Jumped);
        }};
    }
    macro_rules! leave {
        ($ty:expr) => {{
            let bits = if let Some(ty) = $ty { at.get(1, ty) } else { 0 };
            let [pc, frame]: [u32; 2] = memory.load(memory.address(at.place.frame.cast()));
            if pc == 0 {
                return Err(Stop::Returned(bits));
            }
            at.place = Place::new(memory, pc, frame);
            if let Some(ty) = $ty {
                at.set(0, ty, bits);
            }
            at.advance(1);
            return Ok(Flow::Jumped);
        }};
    }

    macro_rules! dispatch {
        (
            words { $($word:ident $word_imm:ident $word_op:ident,)* }
            others { $($other:ident $other_op:ident $other_ty:ident,)* }
            branches { $($branch:ident $branch_imm:ident $branch_op:ident,)* }
        ) => {
            match opcode {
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
                Opcode::Area => assign!(I32, memory.address(at.place.frame.cast()).wrapping_add(at.imm(2)).into(), 4),
                Opcode::Arithmetic => {
                    let Some((op, Some(result))) = Arithmetic::from_code(at.unit(4)).map(|op| (op, op.result())) else {
                        return Err(Stop::Trap(Cause::InvalidCode, [0; 2]));
                    };
                    let (a, b) = (at.get(2, op.operand()), at.get(3, op.operand()));
                    assign!(result, if at.is_specialised() { op.apply(a, b) } else { ops::evaluate(a, b, at.unit(4).into()) }, 5)
                }
                Opcode::Select => assign!(I32, at.get(if at.word(2) != 0 { 3 } else { 4 }, I32), 5),
                Opcode::Select64 => assign!(I64, at.get(if at.word(2) != 0 { 3 } else { 4 }, I64), 5),
                Opcode::AddScaled => assign!(I32, at.word(2).wrapping_add(at.word(5).wrapping_mul(at.imm(3))).into(), 6),
                Opcode::LoadU8 => load!(u8),
                Opcode::LoadI8 => load!(i8),
                Opcode::LoadU16 => load!(u16),
                Opcode::LoadI16 => load!(i16),
                Opcode::Load32 => load!(u32),
                Opcode::Load64 => assign!(I64, memory.load_long(address!()), 4),
                Opcode::Store8 => store!(at.word(1) as u8),
                Opcode::Store16 => store!(at.word(1) as u16),
                Opcode::Store32 => store!(at.word(1)),
                Opcode::Store64 => {
                    memory.store_long(address!(), at.get(1, I64));
                    at.advance(4);
                }
                Opcode::DeviceLoad => match world.read_device(at.word(2), at.unit(3).into()) {
                    Ok(value) => assign!(I32, value.into(), 4),
                    Err(Unwound) => return Err(Stop::Trap(Cause::HardwareFault, [0, at.word(2)])),
                },
                Opcode::DeviceStore => match world.write_device(at.word(2), at.unit(3).into(), at.word(1)) {
                    Ok(()) => at.advance(4),
                    Err(Unwound) => return Err(Stop::Trap(Cause::HardwareFault, [0, at.word(2)])),
                },
                Opcode::Call => call!(at.imm(3)),
                Opcode::CallIndirect => call!(at.word(3)),
                Opcode::Service => {
                    let Some(&service) = Service::ALL.get(usize::from(at.unit(3))) else {
                        return Err(Stop::Trap(Cause::InvalidCode, [0; 2]));
                    };
                    // Forms are specialised only for services that need nothing but the memory.
                    let bits = match at.is_specialised() {
                        true => service::compute(memory, service, arguments(at), &|_| {}).unwrap_or(0),
                        false => serve(memory, world, at.place, service).map_err(|Unwound| Stop::Unwound)?,
                    };
                    if let Some(ty) = service.result() {
                        at.set(8, ty, bits);
                    }
                    at.advance(9);
                }
                Opcode::Return32 => leave!(Some(I32)),
                Opcode::Return64 => leave!(Some(I64)),
                Opcode::Return => leave!(None::<Type>),
                Opcode::Check if at.word(1) != 0 => at.advance(2),
                Opcode::Check | Opcode::Trap => {
                    keep_branch();
                    return Err(Stop::Trap(Cause::Site, [0; 2]));
                }
                Opcode::Index => index!(at.word(3), 4),
                Opcode::IndexImm => index!(at.imm(3), 5),
                Opcode::Poll => {
                    if world.wants_attention() {
                        core::hint::cold_path();
                        serve(memory, world, at.place, Service::Poll).map_err(|Unwound| Stop::Unwound)?;
                    }
                    at.advance(3);
                }
                Opcode::Jump => jump!(1),
                Opcode::Invalid | Opcode::Last => {
                    keep_branch();
                    return Err(Stop::Trap(Cause::InvalidCode, [0; 2]));
                }
            }
        };
    }
    with_fast_operations!(dispatch);
    Ok(Flow::Onward)
}

/// Takes its arguments from the instruction. It is out of line because lending a closure from the frame of a handler
/// would keep that from jumping to the next.
#[inline(never)]
fn serve(memory: Memory, world: &impl Environment, place: Place, service: Service) -> Result<u64, Unwound> {
    let at = Cursor::new(place);
    let args = if service == Service::Poll { [0; 4] } else { arguments(&at) };
    let free_stack = memory.address(place.frame.cast()).wrapping_add(at.imm(1));
    world.service(service, args, free_stack, &|| trace(memory, world, place))
}

#[inline(always)]
fn arguments(at: &Cursor) -> [u32; 4] {
    [at.word(4), at.word(5), at.word(6), at.word(7)]
}

/// Adds the live frames to the report.
pub(super) fn trace(memory: Memory, world: &(impl Environment + ?Sized), place: Place) {
    let (mut pc, mut frame) = (memory.address(place.pc.cast()), memory.address(place.frame.cast()));
    while pc != 0 && world.report().push_frame(pc, 0) {
        [pc, frame] = memory.load(frame);
    }
}

/// Stops the compiler from making a branch of the program into a conditional move, which would stall every
/// following dispatch on the comparison, and from preparing a trap's details before every dispatch.
#[inline(always)]
fn keep_branch() {
    core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
}
