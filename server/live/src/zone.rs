//! The allocator of the hot zone. It runs on the host, so the target keeps no books.

use std::collections::BTreeMap;
use std::ops::Range;

/// A probe must set the address afresh each time that a write crosses a multiple of this.
const PAGE: u32 = 1024;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Zone {
    /// The length of each free stretch, by its start.
    free: BTreeMap<u32, u32>,
}

pub(crate) fn padded(len: usize) -> u32 {
    u32::try_from(len.max(1).next_multiple_of(4)).unwrap_or(!3)
}

impl Zone {
    pub(crate) fn new(range: Range<u32>) -> Zone {
        Zone { free: BTreeMap::from_iter((!range.is_empty()).then(|| (range.start, range.len() as u32))) }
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

    /// For what is written in one go: within one page if it can be, and otherwise as low as possible.
    pub(crate) fn take_for_transfer(&mut self, len: u32) -> Option<u32> {
        let within_page = |(start, size): (u32, u32)| {
            let address = if start % PAGE + len <= PAGE { start } else { start.next_multiple_of(PAGE) };
            (len <= PAGE && address + len <= start + size).then_some(((start, size), address))
        };
        let lowest = || self.stretches().find(|&(_, size)| size >= len).map(|stretch| (stretch, stretch.0));
        let (stretch, address) = self.stretches().find_map(within_page).or_else(lowest)?;
        Some(self.take_at(stretch, address, len))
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
            (fastrand::Rng::with_seed(1), Zone::new(400..20_000), Vec::<Range<u32>>::new());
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
