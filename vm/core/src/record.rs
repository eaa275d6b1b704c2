//! The commit record: what turns staged bytes into the running program.
//!
//! ```text
//! checksum | base generation | flags:4 ranges:12 writes:16 | (address, bytes) per range | (slot, code) per write
//! ```
//!
//! The checksum covers the rest of the record and then every range, so nothing needs to be read back.

use crate::memory::Memory;

/// Run the entry slot after the commit.
pub const STARTS: u32 = 1 << 31;
/// Run the routine slot inside the commit.
pub const HAS_ROUTINE: u32 = 1 << 30;

const HEADER_WORDS: u32 = 3;
pub const MAX_RANGES: usize = 0xFFF;
pub const MAX_WRITES: usize = 0xFFFF;

/// Each step is a bijection, so any one wrong word changes the result.
fn mix(sum: u32, word: u32) -> u32 {
    (sum ^ word).wrapping_mul(0x9E37_79B1).rotate_left(15)
}

const EMPTY_SUM: u32 = crate::control::MAGIC;

pub const fn size(ranges: usize, writes: usize) -> u32 {
    (HEADER_WORDS + 2 * (ranges + writes) as u32) * 4
}

#[cfg(feature = "host")]
pub fn encode(base: u32, flags: u32, ranges: &[(u32, &[u32])], writes: &[(u32, u32)]) -> alloc::vec::Vec<u32> {
    assert!(ranges.len() <= MAX_RANGES && writes.len() <= MAX_WRITES);
    let mut words = alloc::vec![0, base, flags | (ranges.len() as u32) << 16 | writes.len() as u32];
    words.extend(ranges.iter().flat_map(|(address, staged)| [*address, staged.len() as u32 * 4]));
    words.extend(writes.iter().flat_map(|&(slot, code)| [slot, code]));
    words[0] = words[1..].iter().chain(ranges.iter().flat_map(|(_, staged)| *staged)).copied().fold(EMPTY_SUM, mix);
    words
}

/// A record in a target's memory that has passed its checks.
pub(crate) struct Record {
    pub base: u32,
    pub flags: u32,
    writes_start: u32,
    end: u32,
}

impl Record {
    /// Reads only within `zone`, however wrong the record is.
    pub(crate) fn check(memory: Memory, address: u32, zone: core::ops::Range<u32>, slots: u32) -> Option<Record> {
        let inside = |start: u32, len: u32| zone.contains(&start) && len <= zone.end - start && (start | len) & 3 == 0;
        let sum = |sum, start: u32, end: u32| (start / 4..end / 4).map(|word| memory.load(word * 4)).fold(sum, mix);
        if !inside(address, HEADER_WORDS * 4) {
            return None;
        }
        let flags: u32 = memory.load(address + 8);
        let (ranges, writes) = ((flags >> 16) as usize & MAX_RANGES, flags as usize & MAX_WRITES);
        if !inside(address, size(ranges, writes)) {
            return None;
        }
        let (writes_start, end) = (address + size(ranges, 0), address + size(ranges, writes));
        let mut total = sum(EMPTY_SUM, address + 4, end);
        for range in (address + size(0, 0)..writes_start).step_by(8) {
            let [start, len]: [u32; 2] = memory.load(range);
            total = inside(start, len).then(|| sum(total, start, start + len))?;
        }
        let record = Record { base: memory.load(address + 4), flags, writes_start, end };
        (total == memory.load(address) && record.writes().all(|write| memory.load::<u32>(write) < slots))
            .then_some(record)
    }

    /// The address of each (slot, code) pair.
    pub(crate) fn writes(&self) -> impl Iterator<Item = u32> + use<> {
        (self.writes_start..self.end).step_by(8)
    }
}
