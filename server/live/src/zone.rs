//! The allocator of the hot zone. It runs on the host, so the target keeps no books.
//!
//! Data can never move, and code can. In a small zone they fill it from opposite ends, so that moving code toward its
//! end brings the free space together.

use std::collections::BTreeMap;
use std::ops::Range;

/// A probe must set the address afresh each time that a write crosses a multiple of this.
const PAGE: u32 = 1024;
/// A larger zone does not run short.
const SMALL: usize = 1 << 20;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Zone {
    /// The length of each free stretch, by its start.
    free: BTreeMap<u32, u32>,
    has_code_on_top: bool,
}

pub(crate) fn padded(len: usize) -> u32 {
    u32::try_from(len.max(1).next_multiple_of(4)).unwrap_or(!3)
}

impl Zone {
    pub(crate) fn new(range: Range<u32>) -> Zone {
        Zone {
            free: BTreeMap::from_iter((!range.is_empty()).then(|| (range.start, range.len() as u32))),
            has_code_on_top: false,
        }
    }

    pub(crate) fn hot(range: Range<u32>) -> Zone {
        Zone { has_code_on_top: range.len() <= SMALL, ..Zone::new(range) }
    }

    pub(crate) fn free_bytes(&self) -> u32 {
        self.free.values().sum()
    }

    fn take_at(&mut self, (start, size): (u32, u32), address: u32, len: u32) -> u32 {
        self.free.remove(&start);
        self.free.extend(
            [(start, address - start), (address + len, start + size - address - len)]
                .into_iter()
                .filter(|&(_, len)| len > 0),
        );
        address
    }

    fn stretches(&self) -> impl DoubleEndedIterator<Item = (u32, u32)> {
        self.free.iter().map(|(&start, &size)| (start, size))
    }

    /// What is very large goes at the far end, which keeps the rest within short offsets of the control block.
    pub(crate) fn take(&mut self, len: u32) -> Option<u32> {
        let (is_large, mut fitting) = (len >= 1 << 16, self.stretches().filter(|&(_, size)| size >= len));
        let (start, size) = if is_large { fitting.next_back() } else { fitting.next() }?;
        drop(fitting);
        Some(self.take_at((start, size), if is_large { start + size - len } else { start }, len))
    }

    /// As far up as it fits, if that is above the address.
    pub(crate) fn take_above(&mut self, len: u32, address: u32) -> Option<u32> {
        let (start, size) = self.stretches().rfind(|&(start, size)| size >= len && start >= address)?;
        Some(self.take_at((start, size), start + size - len, len))
    }

    pub(crate) fn take_for_code(&mut self, len: u32) -> Option<u32> {
        if self.has_code_on_top { self.take_above(len, 0) } else { self.take(len) }
    }

    /// For code that is written in one go: within one page if it can be.
    pub(crate) fn take_for_transfer(&mut self, len: u32) -> Option<u32> {
        let within_page = |(start, size): (u32, u32)| {
            let (lowest, highest) = (start, (start + size).checked_sub(len).filter(|&highest| highest >= start)?);
            let candidates = match self.has_code_on_top {
                true => [highest, ((start + size) / PAGE * PAGE).wrapping_sub(len)],
                false => [lowest, start.next_multiple_of(PAGE)],
            };
            let fits = |address: &u32| (lowest..=highest).contains(address) && address % PAGE + len <= PAGE;
            candidates.into_iter().find(fits).map(|address| ((start, size), address))
        };
        let lowest = || self.stretches().find(|&(_, size)| size >= len).map(|stretch| (stretch, stretch.0));
        let found = match self.has_code_on_top {
            true => self.stretches().rev().find_map(within_page),
            false => self.stretches().find_map(within_page).or_else(lowest),
        };
        found.map(|(stretch, address)| self.take_at(stretch, address, len)).or_else(|| self.take_for_code(len))
    }

    /// Any part of what was taken can be given back on its own.
    pub(crate) fn give_back(&mut self, mut range: Range<u32>) {
        if let Some((&start, _)) =
            self.free.range(..range.start).next_back().filter(|&(start, size)| start + size == range.start)
        {
            range.start = start;
        }
        range.end += self.free.remove(&range.end).unwrap_or(0);
        self.free.insert(range.start, range.len() as u32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_space_comes_back() {
        let (mut random, mut zone, mut taken) =
            (fastrand::Rng::with_seed(1), Zone::hot(400..20_000), Vec::<Range<u32>>::new());
        for _ in 0..5000 {
            let len = padded(random.usize(..1500));
            let address = if random.bool() { zone.take(len) } else { zone.take_for_transfer(len) };
            if let Some(address) = address {
                assert!(address >= 400 && address + len <= 20_000);
                assert!(taken.iter().all(|other| other.end <= address || address + len <= other.start));
                taken.push(address..address + len);
            }
            if address.is_none() || random.bool() {
                zone.give_back(taken.swap_remove(random.usize(..taken.len())));
            }
        }
        taken.into_iter().for_each(|range| zone.give_back(range));
        assert_eq!(zone.take(19_600), Some(400));
    }
}
