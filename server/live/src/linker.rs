//! What the target holds, as far as it has confirmed, and the difference between that and an image.

mod plan;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_ir::Literal;
use autolive_ir::image::{Code, Id, Location, Variable};
use autolive_vm::bytecode::Mark;
use autolive_vm::control::slot;
pub(crate) use plan::Plan;
use rustc_hash::FxHashMap;

use crate::engine::Engine;
use crate::layout::Layout;
use crate::zone::{Zone, padded};

pub(crate) struct Linker {
    pub engine: Engine,
    pub layout: Layout,
    pub generation: u32,
    pub has_loop: bool,
    pub setup: Hash,
    zone: Zone,
    free_slots: Vec<u32>,
    next_slot: u32,
    slots: FxHashMap<Id, Slot>,
    /// By address. Replaced code stays until it is reclaimed, so that a trap in an old frame still names its line.
    pub code: BTreeMap<u32, Resident>,
    variables: FxHashMap<Id, Placed>,
    /// These stay for good, since the program's state may point at them.
    literals: FxHashMap<Arc<Literal<Id>>, u32>,
    /// Each with the generation that stopped using it.
    garbage: Vec<(u32, Garbage)>,
}

struct Slot {
    index: u32,
    address: u32,
    code: Arc<Code>,
    /// Whether its number may be in the program's state, as part of a closure or a spec value.
    is_taken: bool,
}

pub(crate) struct Resident {
    pub len: u32,
    pub marks: Vec<Mark>,
    pub locations: Arc<[Location]>,
    pub name: Arc<str>,
    pub is_authored: bool,
    /// Whether the loader calls it.
    pub is_root: bool,
}

struct Placed {
    address: u32,
    variable: Arc<Variable>,
    /// Whether the latest image has it. Otherwise only old code that the state can still reach does.
    is_current: bool,
}

enum Garbage {
    /// Code that no slot holds any more.
    Replaced(u32),
    /// A slot that old frames may still call, with its code.
    Removed(u32, u32),
    Memory(Range<u32>),
}

impl Linker {
    pub(crate) fn new(engine: Engine, layout: Layout) -> Linker {
        Linker {
            zone: Zone::new(layout.zone.clone()),
            engine,
            layout,
            generation: 0,
            has_loop: false,
            setup: Hash::default(),
            free_slots: Vec::new(),
            next_slot: slot::RESERVED,
            slots: FxHashMap::default(),
            code: BTreeMap::new(),
            variables: FxHashMap::default(),
            literals: FxHashMap::default(),
            garbage: Vec::new(),
        }
    }

    pub(crate) fn free_bytes(&self) -> u32 {
        self.zone.free_bytes()
    }

    pub(crate) fn has_garbage(&self) -> bool {
        !self.garbage.is_empty()
    }

    pub(crate) fn is_outdated(&self, code: u32) -> bool {
        self.garbage.iter().any(|(_, garbage)| matches!(garbage, Garbage::Replaced(address) | Garbage::Removed(_, address) if *address == code))
    }

    /// Reclaims what was out of use at a moment when no frame was live.
    pub(crate) fn reclaim_settled(&mut self, settled: u32) {
        self.reclaim(|generation, _| generation <= settled);
    }

    /// Reclaims what none of the live frames can reach, given the code of each.
    pub(crate) fn reclaim_around(&mut self, frames: &[u32]) {
        let has_old_frames = frames.iter().any(|&code| self.is_outdated(code));
        self.reclaim(|_, garbage| {
            !has_old_frames || matches!(garbage, Garbage::Replaced(address) if !frames.contains(address))
        });
    }

    fn reclaim(&mut self, is_unreachable: impl Fn(u32, &Garbage) -> bool) {
        for (_, garbage) in
            Vec::from_iter(self.garbage.extract_if(.., |(generation, garbage)| is_unreachable(*generation, garbage)))
        {
            match garbage {
                Garbage::Replaced(address) => self.free_code(address),
                Garbage::Removed(slot, address) => {
                    self.free_slots.extend((slot >= slot::RESERVED).then_some(slot));
                    self.free_code(address);
                }
                Garbage::Memory(range) => self.zone.give_back(range),
            }
        }
    }

    fn free_code(&mut self, address: u32) {
        self.code.remove(&address).inspect(|code| self.zone.give_back(address..address + padded(code.len as usize)));
        if let Engine::Host(jit) = &self.engine {
            // SAFETY: code is freed only if it never ran, or once no frame of it is live and nothing calls its slot.
            unsafe { jit.retire(address) };
        }
    }

    /// Only once the program has been stopped.
    pub(crate) fn clear(mut self) {
        Vec::from_iter(self.code.keys().copied()).into_iter().for_each(|address| self.free_code(address));
    }
}
