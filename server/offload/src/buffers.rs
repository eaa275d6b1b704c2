//! The F64Buffers of a run, as copies in the kernel's memory.

use std::ops::Range;
use std::sync::{Arc, Weak};

use autolive_ir::shape::{LIST_DATA, LIST_LEN, LIST_SIZE};
use autolive_vm::memory::Memory;
use autolive_zio::F64Buffer;
use rustc_hash::FxHashMap;

const HEADER: u32 = LIST_SIZE.next_multiple_of(8);

/// The copies lie end to end. Those at the start are kept while they are passed again, so that a lookup in a large
/// table does not cost a copy of it.
pub(crate) struct Buffers {
    room: Range<u32>,
    /// By address, each with its end. A weak reference keeps another buffer from getting the same identity.
    placed: Vec<(Range<u32>, Weak<Vec<f64>>)>,
    /// Those of this run, by identity. This keeps them alive.
    in_use: FxHashMap<usize, (u32, F64Buffer)>,
}

fn identity(buffer: &F64Buffer) -> usize {
    Arc::as_ptr(&buffer.0).addr()
}

impl Buffers {
    pub(crate) fn new(room: Range<u32>) -> Buffers {
        Buffers { room, placed: Vec::new(), in_use: FxHashMap::default() }
    }

    /// Starts a run. `None` if there is no room for its arguments.
    pub(crate) fn begin(&mut self, memory: Memory, mut arguments: Vec<&F64Buffer>) -> Option<()> {
        let passed = |(place, old): &(Range<u32>, Weak<Vec<f64>>)| {
            let same = arguments.iter().find(|argument| identity(argument) == old.as_ptr().addr())?;
            Some((identity(same), (place.start, F64Buffer::clone(same))))
        };
        self.in_use.extend(self.placed.iter().map_while(passed));
        self.placed.truncate(self.in_use.len());
        arguments.sort_by_key(|buffer| std::cmp::Reverse(buffer.len()));
        arguments.into_iter().try_for_each(|buffer| self.place(memory, buffer).map(drop))
    }

    pub(crate) fn end(&mut self) {
        self.in_use.clear();
    }

    pub(crate) fn place(&mut self, memory: Memory, buffer: &F64Buffer) -> Option<u32> {
        if let Some(&(address, _)) = self.in_use.get(&identity(buffer)) {
            return Some(address);
        }
        let start = self.placed.last().map_or(self.room.start, |(place, _)| place.end);
        let bytes = u32::try_from(size_of_val(&buffer[..])).ok()?;
        let end = bytes.checked_add(start + HEADER).filter(|&end| end <= self.room.end)?;
        memory.store(start + LIST_LEN, buffer.len() as u32);
        memory.store(start + LIST_DATA, start + HEADER);
        memory.write(start + HEADER, bytemuck::cast_slice(buffer));
        self.placed.push((start..end, Arc::downgrade(&buffer.0)));
        self.in_use.insert(identity(buffer), (start, buffer.clone()));
        Some(start)
    }

    pub(crate) fn at(&self, address: u32) -> Option<F64Buffer> {
        let position = self.placed.binary_search_by_key(&address, |(place, _)| place.start).ok()?;
        self.placed[position].1.upgrade().map(F64Buffer)
    }
}
