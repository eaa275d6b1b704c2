//! Reads a value that is spread over the heap as it was at one moment, while the program runs.
//!
//! A first walk reads the memory as it goes, and may see anything. It leaves a list of what to fetch, in which each
//! object is named by the pointer that leads to it. The loader copies all of that at one safe point, following the
//! pointers as they are then. A walk of the copy that needs nothing more has seen a consistent value.

use anyhow::Result;
use autolive_vm::record::Move;
use rustc_hash::FxHashMap;

use crate::device::Device;

/// A position in what has been fetched.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct At {
    fetch: usize,
    offset: u32,
}

impl At {
    pub(crate) fn plus(self, offset: u32) -> At {
        At { offset: self.offset.saturating_add(offset), ..self }
    }
}

struct Fetch {
    /// The pointer, unless the offset is an address.
    parent: Option<At>,
    offset: u32,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    fetches: Vec<Fetch>,
    known: FxHashMap<(Option<At>, u32), usize>,
    /// Whether all that has been read is from the loader's copy.
    pub is_whole: bool,
}

pub(crate) struct Reader<'a> {
    pub snapshot: &'a mut Snapshot,
    pub device: &'a mut Device,
}

impl Snapshot {
    pub(crate) fn size(&self) -> u32 {
        self.fetches
            .iter()
            .fold(0u32, |total, fetch| total.saturating_add((fetch.bytes.len() as u32).next_multiple_of(4)))
    }

    /// What copies it all to the buffer.
    pub(crate) fn moves(&self, mut buffer: u32) -> Vec<Move> {
        let mut moves: Vec<Move> = Vec::new();
        for Fetch { parent, offset, bytes } in &self.fetches {
            let pointer = parent.map_or(0, |parent| moves[parent.fetch].to + parent.offset);
            moves.push(Move { to: buffer, pointer, offset: *offset, len: bytes.len() as u32 });
            buffer += (bytes.len() as u32).next_multiple_of(4);
        }
        moves
    }

    pub(crate) fn take_copy(&mut self, mut copy: &[u8]) {
        for Fetch { bytes, .. } in &mut self.fetches {
            let len = bytes.len();
            bytes.copy_from_slice(&copy[..len]);
            copy = &copy[len.next_multiple_of(4)..];
        }
        self.is_whole = true;
    }
}

impl Reader<'_> {
    pub(crate) fn root(&mut self, address: u32, len: u32) -> Result<Option<At>> {
        self.fetch(None, address, len, 0)
    }

    /// `None` if the pointer leads nowhere, as one that is read while it changes may.
    pub(crate) fn follow(&mut self, pointer: At, offset: u32, len: u32) -> Result<Option<At>> {
        self.fetch(Some(pointer), offset, len, 0)
    }

    /// For what may have grown by the time that it is copied.
    pub(crate) fn follow_growing(&mut self, pointer: At, offset: u32, len: u32, step: u32) -> Result<Option<At>> {
        self.fetch(Some(pointer), offset, len, len / 4 + step.min(64) * 2)
    }

    fn fetch(&mut self, parent: Option<At>, offset: u32, len: u32, slack: u32) -> Result<Option<At>> {
        let Some(base) = parent.map_or(Some(0), |pointer| self.word(pointer)) else { return Ok(None) };
        let (address, count) = (base.wrapping_add(offset), self.snapshot.fetches.len());
        let room = self.device.room(address);
        if len > room {
            return Ok(None);
        }
        let fetch = *self.snapshot.known.entry((parent, offset)).or_insert(count);
        if fetch == count {
            self.snapshot.fetches.push(Fetch { parent, offset, bytes: Vec::new() });
        }
        if (self.snapshot.fetches[fetch].bytes.len() as u32) < len {
            self.snapshot.fetches[fetch].bytes =
                self.device.read_bytes(address, len.saturating_add(slack).min(room))?;
            self.snapshot.is_whole = false;
        }
        Ok(Some(At { fetch, offset: 0 }))
    }

    /// `None` beyond what was fetched.
    pub(crate) fn bytes(&self, at: At, len: u32) -> Option<&[u8]> {
        self.snapshot.fetches[at.fetch].bytes.get(at.offset as usize..)?.get(..len as usize)
    }

    pub(crate) fn bits(&self, at: At, len: u32) -> Option<u64> {
        Some(self.bytes(at, len)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub(crate) fn word(&self, at: At) -> Option<u32> {
        self.bits(at, 4).map(|bits| bits as u32)
    }
}
