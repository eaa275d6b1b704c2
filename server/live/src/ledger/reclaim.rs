//! Frees the code, literals, variables and slots that nothing can reach, by marking from the roots.

use autolive_vm::control::slot;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Content, Ledger, Life, Reference};

impl Ledger {
    /// All that the roots lead to, other than through the slots that `stops_at` picks.
    pub(crate) fn reach(
        &self,
        roots: impl IntoIterator<Item = Reference>,
        stops_at: impl Fn(&autolive_ir::image::Id) -> bool,
    ) -> FxHashSet<Reference> {
        let table: FxHashMap<_, _> = self.slots.iter().map(|(id, slot)| (slot.index, (id, slot.address))).collect();
        let (mut reached, mut work) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(next) = work.pop() {
            match next {
                _ if !reached.insert(next) => {}
                Reference::Slot(index) => {
                    let code = table.get(&index).filter(|(id, _)| !stops_at(id));
                    work.extend(code.map(|&(_, address)| Reference::Block(address)));
                }
                Reference::Block(address) => {
                    work.extend(self.blocks.get(&address).iter().flat_map(|block| &block.uses))
                }
            }
        }
        reached
    }

    /// What is in use whatever the state holds.
    fn roots(&self) -> Vec<Reference> {
        let called = (0..self.layout.reserved_slots).filter(|index| ![slot::ROUTINE, slot::UNDO].contains(index));
        let variables = || self.variables.values().filter(|placed| placed.life != Life::Dead);
        let outlines = [&self.outline].into_iter().chain(self.undo.as_ref().map(|undo| &undo.outline));
        let named = variables().filter_map(|placed| placed.variable.releaser());
        let named = named.chain(outlines.flat_map(|outline| &outline.exports));
        let slots = called.chain(named.filter_map(|id| Some(self.slots.get(id)?.index)));
        let undone = self.undo.iter().flat_map(|undo| {
            let removed = undo.removed.iter().filter_map(|id| Some(self.variables.get(id)?.address));
            undo.slots.iter().map(|(_, slot)| slot.address).chain(removed).chain([undo.record])
        });
        let blocks = variables().map(|placed| placed.address).chain(self.lingering.iter().copied()).chain(undone);
        // A rollback writes to the slots of its patch, so none of them may have another use by then.
        let rewritten = self.undo.iter().flat_map(|undo| &undo.slots).map(|(_, slot)| slot.index);
        slots.chain(rewritten).map(Reference::Slot).chain(blocks.map(Reference::Block)).collect()
    }

    /// Tells whether it freed anything. No commit may be pending.
    pub(crate) fn sweep(&mut self) -> bool {
        let mut reached = self.reach(self.roots().into_iter().chain(self.held.iter().copied()), |_| false);
        loop {
            let unreached = self.blocks.iter().filter(|(address, _)| !reached.contains(&Reference::Block(**address)));
            // What these could put in the state, and nothing that is reached can, is now held by the state or not at all.
            let taken: Vec<_> = unreached.flat_map(|(_, block)| &block.takes).copied().collect();
            self.held.extend(&taken);
            if taken.iter().all(|taken| reached.contains(taken)) {
                break;
            }
            reached.extend(self.reach(taken, |_| false));
        }
        let dead = self.blocks.keys().copied().filter(|&address| !reached.contains(&Reference::Block(address)));
        let has_freed = Vec::from_iter(dead).into_iter().fold(false, |_, address| self.free(address).is_some());
        for (_, slot) in self.slots.extract_if(|_, slot| !reached.contains(&Reference::Slot(slot.index))) {
            self.free_slots.extend((slot.index >= self.layout.reserved_slots).then_some(slot.index));
            self.matched = None;
        }
        has_freed
    }

    /// How many blocks, and how many bytes, stay only because the state may hold them.
    pub(crate) fn doubtful(&self) -> (usize, u32) {
        if self.held.is_empty() {
            return (0, 0);
        }
        let certain = self.reach(self.roots(), |_| false);
        let blocks = self.blocks.iter().filter(|(address, _)| !certain.contains(&Reference::Block(**address)));
        blocks.fold((0, 0), |(count, bytes), (_, block)| (count + 1, bytes + block.len))
    }

    /// Takes all that the state held at a moment when no frame was live. Code that only the state could have led to
    /// has not run since, so it has put nothing there.
    pub(crate) fn take_census(&mut self, held: FxHashSet<Reference>) {
        let reached = self.reach(self.roots().into_iter().chain(held.iter().copied()), |_| false);
        let unreached = self.blocks.iter_mut().filter(|(address, _)| !reached.contains(&Reference::Block(**address)));
        unreached.for_each(|(_, block)| block.takes.clear());
        self.held = held;
    }

    pub(super) fn free(&mut self, address: u32) -> Option<Block> {
        let block = self.blocks.remove(&address)?;
        match &block.content {
            Content::Code(_) => self.freed.push(address),
            Content::Literal(hash) => _ = self.literals.remove(hash),
            Content::Variable(id) => _ = self.variables.remove(id),
            Content::Other => {}
        }
        if self.layout.zone.contains(&address) {
            self.zone.give_back(address..address + block.len);
        }
        Some(block)
    }
}
