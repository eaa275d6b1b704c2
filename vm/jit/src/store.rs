//! The code of each function, by its stand-in.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memmap2::Mmap;

use crate::compiler::map;

#[derive(Default)]
pub(crate) struct Store(Mutex<Functions>);

/// Tells a function from a later one that has its stand-in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Batch(u64);

#[derive(Default)]
struct Functions {
    by_stand_in: HashMap<u32, Function>,
    /// By the start of the code: its end, and its stand-in.
    owners: BTreeMap<usize, (usize, u32)>,
    last: Batch,
}

struct Function {
    batch: Batch,
    /// The best is last. The others stay, since frames may be in them.
    versions: Vec<Version>,
    slot: Option<u32>,
}

struct Version {
    code: Range<usize>,
    /// Functions that were compiled together share it, and it goes with the last of them.
    _mapping: Arc<Mmap>,
}

fn load(code: &[Vec<u8>]) -> Result<impl Iterator<Item = Version>, String> {
    let (mapping, offsets) = map(code)?;
    let mapping = Arc::new(mapping);
    Ok(code.iter().zip(offsets).map(move |(code, offset)| {
        let start = mapping.as_ptr().addr() + offset;
        Version { code: start..start + code.len(), _mapping: mapping.clone() }
    }))
}

impl Function {
    fn start(&self) -> usize {
        self.versions.last().map_or(0, |version| version.code.start)
    }
}

impl Store {
    fn lock(&self) -> MutexGuard<'_, Functions> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, stand_ins: impl Iterator<Item = u32>, code: &[Vec<u8>]) -> Result<Batch, String> {
        let (versions, mut functions) = (load(code)?, self.lock());
        let batch = Batch(functions.last.0 + 1);
        functions.last = batch;
        for (stand_in, version) in stand_ins.zip(versions) {
            functions.owners.insert(version.code.start, (version.code.end, stand_in));
            functions.by_stand_in.insert(stand_in, Function { batch, versions: vec![version], slot: None });
        }
        Ok(batch)
    }

    pub(crate) fn has(&self, stand_in: u32, batch: Batch) -> bool {
        self.lock().by_stand_in.get(&stand_in).is_some_and(|function| function.batch == batch)
    }

    /// Gives better code to those functions of the batch that are left, and to the slots that still hold them.
    pub(crate) fn replace(
        &self,
        table: &[AtomicUsize],
        batch: Batch,
        stand_ins: impl Iterator<Item = u32>,
        code: &[Vec<u8>],
    ) -> Result<(), String> {
        let versions = load(code)?;
        let Functions { by_stand_in, owners, .. } = &mut *self.lock();
        for (stand_in, version) in stand_ins.zip(versions) {
            let Some(function) = by_stand_in.get_mut(&stand_in).filter(|it| it.batch == batch) else { continue };
            owners.insert(version.code.start, (version.code.end, stand_in));
            if let Some(entry) = function.slot.and_then(|slot| table.get(slot as usize)) {
                _ = entry.compare_exchange(function.start(), version.code.start, Ordering::Release, Ordering::Relaxed);
            }
            function.versions.push(version);
        }
        Ok(())
    }

    pub(crate) fn remove(&self, stand_in: u32) {
        let mut functions = self.lock();
        for version in functions.by_stand_in.remove(&stand_in).into_iter().flat_map(|function| function.versions) {
            functions.owners.remove(&version.code.start);
        }
    }

    pub(crate) fn bind(&self, table: &[AtomicUsize], slot: u32, stand_in: u32) {
        let mut functions = self.lock();
        let start = functions.by_stand_in.get_mut(&stand_in).map_or(0, |function| {
            function.slot = Some(slot);
            function.start()
        });
        table.get(slot as usize).inspect(|entry| entry.store(start, Ordering::Release));
    }

    pub(crate) fn start(&self, stand_in: u32) -> Option<usize> {
        self.lock().by_stand_in.get(&stand_in).map(Function::start)
    }

    /// The stand-in of the function that holds the address.
    pub(crate) fn owner(&self, address: usize) -> Option<u32> {
        let (end, stand_in) = *self.lock().owners.range(..=address).next_back()?.1;
        (address <= end).then_some(stand_in)
    }
}
