//! What a target holds, as far as it has confirmed. It is plain data, so another session can take it up.

mod reclaim;
pub(crate) mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_ir::image::{Holder, Id, Image, Location, Variable};
use autolive_vm::bytecode::Mark;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::layout::Layout;
use crate::zone::Zone;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub project: String,
    /// The words that a program in flash depends on.
    pub identity: [u32; 6],
    /// Zero in a program that is stored in flash, until a session adopts it.
    pub nonce: u32,
    pub layout: Layout,
    pub is_interpreted: bool,
    /// Zero until the program has been started.
    pub generation: u32,
    /// The highest that was ever planned. None is used twice.
    pub last_generation: u32,
    pub has_loop: bool,
    pub outline: Outline,
    /// The digest of the program in flash.
    pub flashed: Option<Hash>,
    pub zone: Zone,
    pub free_slots: Vec<u32>,
    pub next_slot: u32,
    pub slots: FxHashMap<Id, Slot>,
    /// By address, in the hot zone or in flash.
    pub blocks: BTreeMap<u32, Block>,
    pub variables: FxHashMap<Id, Placed>,
    /// By the hash of their content.
    pub literals: FxHashMap<Hash, u32>,
    /// What the state may hold, although the code that could put it there is gone.
    pub held: FxHashSet<Reference>,
    /// Code that a frame may be in, although no slot holds it.
    pub lingering: FxHashSet<u32>,
    pub undo: Option<Undo>,
    /// The commit that the target has been asked for, and has not answered.
    pub pending: Option<Commit>,
    /// The code that has been freed since the engine was last told.
    #[serde(skip)]
    pub freed: Vec<u32>,
    /// An image that the target holds just as it is, so that the next need be looked at only where it differs.
    #[serde(skip)]
    pub matched: Option<Arc<Image>>,
}

/// What is known of the running program as a whole.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub setup: Hash,
    /// They stay even where the firmware calls none of them.
    pub exports: Vec<Id>,
    /// Of all its code. It is worked out only where there is a program in flash to compare it with.
    pub digest: Hash,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub index: u32,
    pub address: u32,
    /// Of the code there.
    pub hash: Hash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Reference {
    Slot(u32),
    Block(u32),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Block {
    pub len: u32,
    pub uses: Vec<Reference>,
    /// Those of its uses that it may put in the state.
    pub takes: Vec<Reference>,
    pub content: Content,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Content {
    Code(Box<Resident>),
    Literal(Hash),
    Variable(Id),
    /// A record, or a routine's working space.
    Other,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Resident {
    pub id: Id,
    pub marks: Vec<Mark>,
    pub locations: Arc<[Location]>,
    pub is_authored: bool,
    /// Whether the loader calls it.
    pub is_root: bool,
    /// Whether it reads a clock, a register or anything else that changes by itself.
    pub looks_outside: bool,
    pub holder: Option<Holder>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Placed {
    pub address: u32,
    pub variable: Arc<Variable>,
    pub life: Life,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Life {
    Current,
    /// The program has it no longer, but its value has not been let go of, since a stored closure may use it.
    Removed,
    /// It holds no counts, and lasts only as long as old code names it.
    Dead,
}

/// How to follow the loader back to the generation before.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Undo {
    pub generation: u32,
    record: u32,
    slots: Vec<(Id, Slot)>,
    removed: Vec<Id>,
    outline: Outline,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Commit {
    pub generation: u32,
    pub record: u32,
    pub is_reversible: bool,
    pub outline: Outline,
    pub bindings: Vec<Binding>,
    /// The variables as they are afterwards, where that differs.
    pub variables: Vec<Placed>,
    /// The code that no stored value leads to afterwards, since all that did were migrated.
    pub extinct: Vec<Id>,
    /// All that was allocated for it. The ledger lists these from the start.
    pub blocks: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub id: Id,
    pub slot: Slot,
    /// For a slot that is new, what it holds if the commit is undone.
    pub fallback: Option<Slot>,
}

impl Ledger {
    pub(crate) fn new(project: String, identity: [u32; 6], layout: Layout, is_interpreted: bool) -> Ledger {
        let (zone, next_slot) = (Zone::hot(layout.mailbox().end..layout.zone.end), layout.reserved_slots);
        Ledger { project, identity, zone, next_slot, layout, is_interpreted, ..Ledger::default() }
    }

    /// Keeps what lies in flash, and the addresses that it was linked with, for a program that starts afresh.
    pub(crate) fn stopped(mut self) -> Ledger {
        self.variables.values_mut().for_each(|placed| placed.life = Life::Dead);
        Ledger { generation: 0, has_loop: false, ..self }
    }

    pub(crate) fn code(&self, address: u32) -> Option<&Resident> {
        if let Content::Code(code) = &self.blocks.get(&address)?.content { Some(code) } else { None }
    }

    pub(crate) fn is_outdated(&self, address: u32) -> bool {
        self.code(address).is_some_and(|code| self.slots.get(&code.id).is_none_or(|slot| slot.address != address))
    }

    /// Each with the word that marks its values, unless no value can have that any more.
    pub(crate) fn holders(&self) -> impl Iterator<Item = (&Id, &Slot, &Holder, u32)> {
        self.slots.iter().filter_map(|(id, slot)| {
            let holder = self.code(slot.address)?.holder.as_ref()?;
            let mark = match &holder.mark {
                autolive_ir::Symbol::Literal(table) => *self.literals.get(&Hash::of(table))?,
                _ => slot.index,
            };
            Some((id, slot, holder, mark))
        })
    }

    /// The target has committed it.
    pub(crate) fn confirm(&mut self, commit: Commit) {
        let mut slots = Vec::new();
        for Binding { id, slot, .. } in commit.bindings {
            slots.extend(self.slots.insert(id.clone(), slot).map(|old| (id, old)));
        }
        self.lingering.extend(slots.iter().map(|(_, old)| old.address));
        for id in &commit.extinct {
            let Some(slot) = self.slots.get_mut(id) else { continue };
            // Should the same code come back, it is sent again, with its description.
            slot.hash = Hash::default();
            if let Some(Block { content: Content::Code(code), .. }) = self.blocks.get_mut(&slot.address) {
                code.holder = None;
            }
        }
        let mut removed = Vec::new();
        for placed in commit.variables {
            let (id, life) = (placed.variable.id.clone(), placed.life);
            let was_current = self.variables.insert(id.clone(), placed).is_some_and(|old| old.life == Life::Current);
            removed.extend((was_current && life != Life::Current).then_some(id));
        }
        let outline = std::mem::replace(&mut self.outline, commit.outline);
        let generation = std::mem::replace(&mut self.generation, commit.generation);
        self.undo = commit.is_reversible.then_some(Undo { generation, record: commit.record, slots, removed, outline });
    }

    /// The target has run a part of its routine, and undone it. The state may have come to hold what was new.
    pub(crate) fn confirm_undone(&mut self, commit: Commit) {
        self.slots.extend(commit.bindings.into_iter().filter_map(|binding| Some((binding.id, binding.fallback?))));
        for placed in commit.variables {
            let life = if placed.variable.is_lasting { Life::Current } else { Life::Dead };
            self.variables.entry(placed.variable.id.clone()).or_insert(Placed { life, ..placed });
        }
    }

    /// The target has never tried it.
    pub(crate) fn abandon(&mut self, commit: Commit) {
        commit.blocks.into_iter().for_each(|address| _ = self.free(address));
        let fresh = commit.bindings.into_iter().filter(|binding| !self.slots.contains_key(&binding.id));
        self.free_slots
            .extend(fresh.map(|binding| binding.slot.index).filter(|&slot| slot >= self.layout.reserved_slots));
    }

    /// The target has gone back to the generation before. What the patch added stays until nothing holds it.
    pub(crate) fn roll_back(&mut self) {
        let Some(undo) = self.undo.take() else { return };
        for (id, slot) in undo.slots {
            self.lingering.extend(self.slots.insert(id, slot).map(|undone| undone.address));
        }
        for id in undo.removed {
            // The patch may have given its name to a variable of another type.
            for placed in self.variables.values_mut().filter(|placed| placed.variable.id.name == id.name) {
                placed.life = match placed.life {
                    _ if placed.variable.id == id => Life::Current,
                    Life::Current if placed.variable.releaser().is_some() => Life::Removed,
                    Life::Current => Life::Dead,
                    life => life,
                };
            }
        }
        (self.generation, self.outline, self.matched) = (undo.generation, undo.outline, None);
    }
}
