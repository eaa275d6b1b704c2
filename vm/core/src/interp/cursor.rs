//! The interpreter's position, and how it reads an instruction's operands.

use crate::memory::Memory;
use crate::ops::Type;
use crate::service::join;

/// The position in the code and the current frame. Both start inside the memory, and the frame is aligned.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub pc: *const u16,
    pub frame: *mut u32,
}

impl Place {
    #[inline(always)]
    pub(super) fn new(memory: Memory, pc: u32, frame: u32) -> Place {
        Place { pc: memory.pointer(pc & !1).cast_const().cast(), frame: memory.pointer(frame & !3).cast() }
    }
}

/// What is known of an instruction before it is read. Positions count units from the opcode.
///
/// A wrong hint gives a wrong result, but reaches no memory that a wrong operand could not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Hints {
    /// The position of a register that holds the latest result.
    pub forwarded: Option<u8>,
    /// A position, and the unit there.
    pub known: Option<(u8, u16)>,
}

/// The latest result, as it is also kept in the processor's registers: reading it back from the frame would add the
/// delay of a store and a load to every link of a chain.
#[derive(Clone, Copy, Default)]
pub(super) struct Latest {
    pub bits: u64,
    /// The same bits, if there are 64 of them.
    pub double: f64,
}

/// Where there are never any hints, as in firmware, the compiler leaves only the place.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub place: Place,
    pub latest: Latest,
    pub hints: Hints,
}

impl Cursor {
    #[inline(always)]
    pub(super) fn new(place: Place) -> Cursor {
        Cursor { place, latest: Latest { bits: 0, double: 0.0 }, hints: Hints { forwarded: None, known: None } }
    }

    #[inline(always)]
    pub(super) fn is_specialised(&self) -> bool {
        cfg!(feature = "host") && self.hints.known.is_some()
    }

    #[inline(always)]
    pub(super) fn unit(&self, index: usize) -> u16 {
        match self.hints.known {
            Some((position, unit)) if cfg!(feature = "host") && position as usize == index => unit,
            // SAFETY: `pc` starts inside the memory, and moves on only over runs of instructions, none of which is
            // longer than the slack's unwritten end, whose zeros decode as `Invalid`. A board trusts its code to
            // jump to even addresses.
            _ => unsafe {
                let unit = self.place.pc.add(index);
                if cfg!(target_os = "none") { unit.read() } else { unit.read_unaligned() }
            },
        }
    }

    #[inline(always)]
    pub(super) fn imm(&self, index: usize) -> u32 {
        u32::from(self.unit(index)) | u32::from(self.unit(index + 1)) << 16
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, units: usize) {
        self.place.pc = self.place.pc.wrapping_add(units);
    }

    /// The register that the unit at `index` names.
    #[inline(always)]
    fn register(&self, index: usize) -> *mut u32 {
        self.place.frame.wrapping_add(self.unit(index).into())
    }

    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> u32 {
        self.get(index, Type::I32) as u32
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize, ty: Type) -> u64 {
        if cfg!(feature = "host") && matches!(self.hints.forwarded, Some(position) if position as usize == index) {
            return if matches!(ty, Type::F64) { self.latest.double.to_bits() } else { self.latest.bits & ty.mask() };
        }
        let register = self.register(index);
        // SAFETY: the slack covers every register that a unit can name, from any frame inside the memory.
        unsafe {
            match ty.words() {
                1 => register.read().into(),
                _ if cfg!(target_os = "none") => join(register.read(), register.add(1).read()),
                _ => register.cast::<u64>().read_unaligned(),
            }
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, index: usize, ty: Type, bits: u64) {
        self.latest.bits = bits;
        if ty.words() == 2 {
            self.latest.double = f64::from_bits(bits);
        }
        let register = self.register(index);
        // SAFETY: as for `get`.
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
