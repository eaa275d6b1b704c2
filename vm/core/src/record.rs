//! The record: what turns staged bytes into the running program. `docs/formats.md` describes it.
//!
//! The checksum covers the rest of the record and then every range that it lists, so nothing needs to be read back.

use core::ops::Range;

use crate::control::{MAGIC, Word};
use crate::memory::Memory;

/// Run the entry slot after the commit.
pub const STARTS: u32 = 1;
/// Run the routine slot inside the commit.
pub const HAS_ROUTINE: u32 = 2;
/// Commit only while no frame is live.
pub const BETWEEN_ROUNDS: u32 = 4;
/// Undo the commit if the program traps.
pub const REVERSIBLE: u32 = 8;
/// Unwind a round that is caught in a loop, and commit then.
pub const ENDS_ROUND: u32 = 16;
/// The program is the same afterwards, so one that has trapped goes on waiting.
pub const ONLY_MOVES_CODE: u32 = 32;

/// Marks a slot that keeps its new code when the record is undone, since the state may have come to hold it.
pub const KEEP: u32 = 1 << 31;

const HEADER: u32 = 24;

/// Each step is a bijection, so any one wrong word changes the result.
#[inline(always)]
pub fn mix(sum: u32, word: u32) -> u32 {
    (sum ^ word).wrapping_mul(0x9E37_79B1).rotate_left(15)
}

/// A record of one session fails the checksum in any other, and after a reset.
fn seed(nonce: u32) -> u32 {
    MAGIC ^ nonce
}

pub const fn size(ranges: usize, writes: usize, moves: usize) -> u32 {
    HEADER + 8 * (ranges + writes) as u32 + 16 * moves as u32
}

/// Copies `len` bytes to `to`, from `offset` bytes after the address that the word at `pointer` holds. With no
/// pointer, which is zero, the offset is the address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Move {
    pub to: u32,
    pub pointer: u32,
    pub offset: u32,
    pub len: u32,
}

impl Move {
    /// In place of a pointer: the bytes are cleared.
    pub const CLEAR: u32 = 1;
}

#[cfg(feature = "host")]
#[derive(Default)]
pub struct Draft<'a> {
    pub nonce: u32,
    pub base: u32,
    /// Equal to the base in a record that only moves data.
    pub generation: u32,
    pub flags: u32,
    /// What must lie at each address.
    pub ranges: alloc::vec::Vec<(u32, &'a [u32])>,
    /// Each slot with its new code.
    pub writes: &'a [(u32, u32)],
    pub moves: &'a [Move],
}

#[cfg(feature = "host")]
impl Draft<'_> {
    pub fn encode(&self) -> alloc::vec::Vec<u32> {
        let [ranges, writes, moves] = [self.ranges.len(), self.writes.len(), self.moves.len()].map(|len| len as u32);
        let mut words = alloc::vec![0, self.base, self.generation, self.flags | ranges << 8, writes, moves];
        words.extend(self.ranges.iter().flat_map(|(address, staged)| [*address, staged.len() as u32 * 4]));
        words.extend(self.writes.iter().flat_map(|&(slot, code)| [slot, code]));
        words.extend(self.moves.iter().flat_map(|copy| [copy.to, copy.pointer, copy.offset, copy.len]));
        let staged = self.ranges.iter().flat_map(|(_, staged)| *staged);
        words[0] = words[1..].iter().chain(staged).copied().fold(seed(self.nonce), mix);
        words
    }
}

/// The memory that a record may name: the loader's RAM, and the flash that holds a stored program.
pub(crate) struct Bounds {
    pub ram: Range<u32>,
    pub store: Range<u32>,
}

impl Bounds {
    /// How many bytes can be read at the address.
    pub(crate) fn room(&self, address: u32) -> u32 {
        let room = |range: &Range<u32>| if range.contains(&address) { range.end - address } else { 0 };
        room(&self.ram) | room(&self.store)
    }

    fn holds_words(&self, address: u32, len: u32) -> bool {
        (address | len) & 3 == 0 && len <= self.room(address)
    }
}

/// A record in a target's memory, whose own words lie within bounds.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub address: u32,
    pub base: u32,
    pub generation: u32,
    pub flags: u32,
    writes_start: u32,
    moves_start: u32,
    end: u32,
}

impl Record {
    pub(crate) fn read(memory: Memory, address: u32, bounds: &Bounds) -> Option<Record> {
        if !bounds.holds_words(address, HEADER) {
            return None;
        }
        let word = |index: u32| memory.load::<u32>(address + index * 4);
        let (ranges, writes, moves) = (word(3) >> 8, word(4), word(5));
        if (writes | moves) >> 24 != 0 || !bounds.holds_words(address, HEADER + 8 * (ranges + writes) + 16 * moves) {
            return None;
        }
        let writes_start = address + HEADER + 8 * ranges;
        let moves_start = writes_start + 8 * writes;
        let (base, generation, flags, end) = (word(1), word(2), word(3), moves_start + 16 * moves);
        Some(Record { address, base, generation, flags, writes_start, moves_start, end })
    }

    pub(crate) fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Where the (slot, code) pairs lie.
    pub(crate) fn writes(&self) -> Range<u32> {
        self.writes_start..self.moves_start
    }

    pub(crate) fn moves(&self, memory: Memory) -> impl Iterator<Item = Move> + use<> {
        let start = self.moves_start;
        (0..(self.end - start) / 16).map(move |index| {
            let ([to, pointer], [offset, len]) = (memory.load(start + index * 16), memory.load(start + index * 16 + 8));
            Move { to, pointer, offset, len }
        })
    }
}

/// How far the checksum of a record has come. It is worked out a slice at a time, so that no patch is large enough
/// to hold the program up.
#[repr(C)]
pub(crate) struct Check {
    /// The record, or zero.
    pub address: Word,
    next_range: Word,
    at: Word,
    end: Word,
    sum: Word,
}

pub(crate) enum Verdict {
    Sound,
    Corrupt,
    Unfinished,
}

impl Check {
    /// Sums up to `budget` bytes, and tells `summed` of each stretch. A record is found sound only with enough of the
    /// budget left to commit it, or with all of it.
    pub(crate) fn advance(
        &self,
        memory: Memory,
        (record, bounds, nonce): (&Record, &Bounds, u32),
        budget: u32,
        summed: impl Fn(Range<u32>),
    ) -> Verdict {
        /// What going on to another range costs, in bytes summed.
        const TURN: u32 = 48;
        if self.address.get() != record.address {
            self.address.set(record.address);
            self.next_range.set(record.address + HEADER);
            self.at.set(record.address + 4);
            self.end.set(record.end);
            self.sum.set(seed(nonce));
        }
        let mut left = budget;
        loop {
            let (start, next) = (self.at.get(), self.next_range.get());
            let end = start + (self.end.get() - start).min(left & !3);
            self.sum.set(sum(memory, start..end, self.sum.get()));
            self.at.set(end);
            summed(start..end);
            left -= end - start;
            if end != self.end.get() {
                return Verdict::Unfinished;
            }
            if next >= record.writes_start {
                break;
            }
            let [start, len]: [u32; 2] = memory.load(next);
            if !bounds.holds_words(start, len) {
                return Verdict::Corrupt;
            }
            self.next_range.set(next + 8);
            self.at.set(start);
            self.end.set(start + len);
            left = left.saturating_sub(TURN);
        }
        match () {
            () if self.sum.get() != memory.load(record.address) => Verdict::Corrupt,
            () if left < budget && left < record.end - record.writes_start => Verdict::Unfinished,
            () => Verdict::Sound,
        }
    }
}

#[inline(never)]
fn sum(memory: Memory, Range { mut start, end }: Range<u32>, mut sum: u32) -> u32 {
    while start != end {
        (sum, start) = (mix(sum, memory.load(start)), start + 4);
    }
    sum
}
