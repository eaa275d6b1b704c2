//! Plans a patch: gives out slots and addresses, compiles what has changed, and writes the commit records.
//!
//! Nothing that is planned counts as held by the target until [`Linker::confirm`].

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_ir::image::{Code, Id, Image, Location, Piece};
use autolive_ir::{Fragment, Literal, Symbol};
use autolive_vm::bytecode::{Compiled, Op};
use autolive_vm::control::{Control, slot};
use autolive_vm::record;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Garbage, Linker, Placed, Resident, Slot};
use crate::engine::Engine;
use crate::routine::{self, Change};
use crate::zone::padded;

#[derive(Default)]
pub(crate) struct Plan {
    /// The words to write, by address.
    pub writes: Vec<(u32, Vec<u32>)>,
    /// The addresses of the records, to be committed in order. A patch has one.
    pub records: Vec<u32>,
    pub fragments: Vec<Arc<str>>,
    /// The variables whose initialisers run again.
    pub reinitialised: Vec<Arc<str>>,
    pub has_routine: bool,
    slots: FxHashMap<Id, u32>,
    variables: FxHashMap<Id, u32>,
    literals: FxHashMap<Arc<Literal<Id>>, u32>,
    /// With the slot and the address of each.
    pieces: Vec<(Piece, u32, u32)>,
    taken: FxHashSet<Id>,
    /// Space that is the plan's until it is confirmed, and space that is needed only until then.
    lasting: Vec<Range<u32>>,
    passing: Vec<Range<u32>>,
    dead_slots: Vec<Id>,
    dead_variables: Vec<Id>,
}

impl Plan {
    pub(crate) fn bytes(&self) -> usize {
        self.writes.iter().map(|(_, words)| words.len() * 4).sum()
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    let word = |chunk: &[u8]| u32::from_le_bytes(std::array::from_fn(|index| chunk.get(index).copied().unwrap_or(0)));
    if bytes.is_empty() { vec![0] } else { bytes.chunks(4).map(word).collect() }
}

const RESTART: &str = "restart to apply it";

impl Linker {
    /// An error says why the image cannot be applied, and leaves everything as it was.
    pub(crate) fn plan(&mut self, image: &Image) -> Result<Plan, String> {
        let mut plan = Plan::default();
        match self.fill(&mut plan, image) {
            Ok(()) => Ok(plan),
            Err(why) => {
                self.abandon(plan);
                Err(why)
            }
        }
    }

    fn fill(&mut self, plan: &mut Plan, image: &Image) -> Result<(), String> {
        let starts = self.generation == 0;
        if self.has_loop && image.step.is_none() {
            return Err(format!("the main loop that is running is gone; {RESTART}"));
        }
        let mut changes = self.place_variables(plan, image)?;
        let is_stale =
            |piece: &&Piece| self.slots.get(&piece.code.id).is_none_or(|slot| slot.code.hash != piece.code.hash);
        let mut pieces: Vec<Piece> = image.pieces.iter().filter(is_stale).cloned().collect();
        if pieces.is_empty() && changes.is_empty() {
            return Ok(());
        }
        plan.fragments = pieces.iter().map(|piece| piece.code.id.name.clone()).collect();
        for id in pieces.iter().map(|piece| &piece.code.id) {
            if !self.slots.contains_key(id) {
                let reserved = [
                    (Some(&image.entry), slot::ENTRY),
                    (image.step.as_ref(), slot::STEP),
                    (Some(&image.fault), slot::FAULT),
                ]
                .into_iter()
                .find(|(root, _)| *root == Some(id));
                plan.slots.insert(id.clone(), reserved.map_or_else(|| self.take_slot(), |(_, slot)| Ok(slot))?);
            }
        }
        changes.extend(self.find_dead(plan, image));
        if !starts && !changes.is_empty() {
            let attention = self.layout.control + offset_of!(Control, attention) as u32;
            for (fragment, slot) in
                [(routine::routine(&changes, attention), slot::ROUTINE), (routine::undo(&changes), slot::UNDO)]
            {
                plan.slots.insert(pieces.push_mut(synthetic(fragment)).code.id.clone(), slot);
            }
            plan.has_routine = true;
        }
        let mut compiled = Vec::with_capacity(pieces.len());
        for Piece { code, locations } in &pieces {
            let links = code.symbols.iter().map(|symbol| self.link(plan, symbol)).collect::<Result<Vec<_>, _>>()?;
            let result = self.engine.compile(&code.bytecode, &links, locations.len());
            compiled.push((result.map_err(|_| format!("`{}` is too large for this engine", code.id.name))?, links));
            let values = code.bytecode.insts().filter_map(|inst| {
                if let Op::Symbol(symbol) = inst.op { Some(&code.symbols[symbol.index()]) } else { None }
            });
            values.for_each(|symbol| {
                symbol.each(&mut |symbol| {
                    plan.taken.extend(if let Symbol::Code(id) = symbol { Some(id.clone()) } else { None })
                })
            });
        }
        let flags = if starts {
            record::STARTS
        } else if plan.has_routine {
            record::HAS_ROUTINE
        } else {
            0
        };
        self.stage(plan, pieces, compiled, flags)
    }

    fn take_slot(&mut self) -> Result<u32, String> {
        self.free_slots.pop().map(Ok).unwrap_or_else(|| {
            self.next_slot = (self.next_slot + 1).min(self.layout.slots + 1);
            Some(self.next_slot - 1)
                .filter(|&slot| slot < self.layout.slots)
                .ok_or_else(|| format!("the table of functions is full; {RESTART}"))
        })
    }

    fn full(&self, needed: u32) -> String {
        let advice = if self.generation == 0 {
            "`hot_zone`, `heap` and `stack` in pac.at share out the RAM"
        } else {
            "a restart may make room"
        };
        format!(
            "the hot zone is full: {needed} more bytes are needed, and {} of {} are free; {advice}",
            self.zone.free_bytes(),
            self.layout.zone.len()
        )
    }

    fn take(&mut self, len: usize, list: &mut Vec<Range<u32>>) -> Result<u32, String> {
        let address = self.zone.take(padded(len)).ok_or_else(|| self.full(padded(len)))?;
        list.push(address..address + padded(len));
        Ok(address)
    }

    fn place_variables(&mut self, plan: &mut Plan, image: &Image) -> Result<Vec<Change>, String> {
        let mut changes = Vec::new();
        let mut by_name = None;
        for variable in &image.variables {
            let (size, initialiser) = (variable.size, variable.initialiser.as_ref().map(|(code, _)| code.clone()));
            if let Some(placed) = self.variables.get(&variable.id) {
                let hash = |initialiser: &Option<(Id, Hash)>| initialiser.as_ref().map(|(_, hash)| *hash);
                if hash(&placed.variable.initialiser) != hash(&variable.initialiser) {
                    let (address, backup) = (placed.address, Some(self.take(size as usize, &mut plan.passing)?));
                    changes.push(Change { address, size, initialiser, backup, releaser: variable.releaser.clone() });
                    plan.reinitialised.push(variable.id.name.clone());
                }
                continue;
            }
            let current = || {
                self.variables
                    .values()
                    .filter(|placed| placed.is_current)
                    .map(|placed| (placed.variable.id.name.clone(), placed.variable.clone()))
            };
            if let Some(old) = by_name.get_or_insert_with(|| FxHashMap::from_iter(current())).get(&variable.id.name) {
                let (name, before, after) = (&variable.id.name, &old.type_name, &variable.type_name);
                let change = if before == after {
                    format!("the layout of `{after}` has changed")
                } else {
                    format!("its type has changed from `{before}` to `{after}`")
                };
                return Err(format!("`{name}` cannot keep its value, since {change}; {RESTART}"));
            }
            let address = self.take(size as usize, &mut plan.lasting)?;
            plan.variables.insert(variable.id.clone(), address);
            match initialiser {
                Some(_) => changes.push(Change { address, size, initialiser, backup: None, releaser: None }),
                None => plan.writes.push((address, vec![0; padded(size as usize) as usize / 4])),
            }
        }
        Ok(changes)
    }

    /// Notes what neither the image nor the state can reach any more, and gives the values to let go of.
    fn find_dead(&self, plan: &mut Plan, image: &Image) -> Vec<Change> {
        let has_all = self.slots.len() + plan.slots.len() == image.pieces.len()
            && self.variables.len() + plan.variables.len() == image.variables.len();
        if has_all {
            return Vec::new();
        }
        let mut reached: FxHashSet<&Id> = image
            .pieces
            .iter()
            .map(|piece| &piece.code.id)
            .chain(image.variables.iter().map(|variable| &variable.id))
            .collect();
        let mut work: Vec<&Id> = self.slots.iter().filter(|(_, slot)| slot.is_taken).map(|(id, _)| id).collect();
        while let Some(id) = work.pop() {
            if reached.insert(id) {
                work.extend(self.variables.get(id).and_then(|placed| placed.variable.releaser.as_ref()));
                for symbol in self.slots.get(id).into_iter().flat_map(|slot| &slot.code.symbols) {
                    symbol.each(&mut |symbol| {
                        work.extend(if let Symbol::Code(id) | Symbol::Variable(id) = symbol { Some(id) } else { None })
                    });
                }
            }
        }
        plan.dead_slots = self.slots.keys().filter(|id| !reached.contains(id)).cloned().collect();
        plan.dead_variables = self.variables.keys().filter(|id| !reached.contains(id)).cloned().collect();
        let held = plan
            .dead_variables
            .iter()
            .map(|id| &self.variables[id])
            .filter(|placed| placed.variable.releaser.is_some());
        held.map(|Placed { address, variable, .. }| Change {
            address: *address,
            size: variable.size,
            initialiser: None,
            backup: None,
            releaser: variable.releaser.clone(),
        })
        .collect()
    }

    fn link(&mut self, plan: &mut Plan, symbol: &Symbol<Id>) -> Result<u32, String> {
        let missing = |id: &Id| format!("`{}` is missing from the image", id.name);
        match symbol {
            Symbol::Code(id) => {
                plan.slots.get(id).copied().or_else(|| Some(self.slots.get(id)?.index)).ok_or_else(|| missing(id))
            }
            Symbol::Variable(id) => plan
                .variables
                .get(id)
                .copied()
                .or_else(|| Some(self.variables.get(id)?.address))
                .ok_or_else(|| missing(id)),
            Symbol::Literal(literal)
                if let Some(&address) = self.literals.get(literal).or(plan.literals.get(literal)) =>
            {
                Ok(address)
            }
            Symbol::Literal(literal) => {
                let mut content = words(&literal.bytes);
                for (offset, link) in &literal.links {
                    content[*offset as usize / 4] = self.link(plan, link)?;
                }
                let address = self.take(literal.bytes.len(), &mut plan.lasting)?;
                plan.writes.push((address, content));
                plan.literals.insert(literal.clone(), address);
                Ok(address)
            }
            Symbol::HeapStart => Ok(self.layout.heap.start),
            Symbol::HeapEnd => Ok(self.layout.heap.end),
        }
    }

    /// The record and the code go side by side where they fit, so that they are one transfer.
    fn stage(
        &mut self,
        plan: &mut Plan,
        pieces: Vec<Piece>,
        compiled: Vec<(Compiled, Vec<u32>)>,
        flags: u32,
    ) -> Result<(), String> {
        merge(&mut plan.writes);
        let batches = pieces.len().div_ceil(record::MAX_WRITES).max(1);
        if batches > 1 && flags != record::STARTS {
            return Err(format!("more than {} functions have changed; {RESTART}", record::MAX_WRITES));
        }
        let records = |ranges: usize| (record::size(0, 0) as usize * batches + 8 * (ranges + pieces.len())) as u32;
        let total = compiled
            .iter()
            .fold(records(plan.writes.len() + 1), |total, (code, _)| total.saturating_add(padded(code.code.len())));
        let block = self.zone.take_for_transfer(total);
        let mut next = block.map(|start| start + records(plan.writes.len() + 1));
        plan.passing.extend(block.zip(next).map(|(start, end)| start..end));
        let mut links = Vec::new();
        for (piece, (code, own_links)) in pieces.iter().zip(compiled) {
            let (id, len) = (&piece.code.id, padded(code.code.len()));
            let address = next.or_else(|| self.zone.take(len)).ok_or_else(|| self.full(len))?;
            next = next.map(|next| next + len);
            let slot = plan.slots.get(id).copied().unwrap_or_else(|| self.slots[id].index);
            let (name, locations) = (id.name.clone(), piece.locations.clone());
            self.code.insert(
                address,
                Resident {
                    len,
                    marks: code.marks,
                    locations,
                    name,
                    is_authored: piece.code.is_authored,
                    is_root: slot < slot::RESERVED,
                },
            );
            plan.writes.push((address, words(&code.code)));
            plan.pieces.push((piece.clone(), slot, address));
            links.push(own_links);
        }
        if let Engine::Host(jit) = &self.engine {
            let jobs = plan.pieces.iter().zip(&links).map(|((piece, _, address), links)| autolive_jit::Job {
                function: &piece.code.bytecode,
                links,
                stand_in: *address,
            });
            jit.install(&jobs.collect::<Vec<_>>())?;
        }
        merge(&mut plan.writes);
        if plan.writes.len() > record::MAX_RANGES {
            return Err(format!("the hot zone is too broken up; {RESTART}"));
        }
        let ranges: Vec<(u32, &[u32])> = plan.writes.iter().map(|(address, words)| (*address, &words[..])).collect();
        let slots: Vec<_> =
            plan.pieces.iter().map(|&(_, slot, address)| (slot, self.engine.pointer(address))).collect();
        let mut all = Vec::new();
        for batch in 0..batches {
            let (own, is_last) =
                (slots.chunks(record::MAX_WRITES).nth(batch).unwrap_or_default(), batch + 1 == batches);
            plan.records.push(all.len() as u32 * 4);
            all.extend(record::encode(
                self.generation + batch as u32,
                if is_last { flags } else { 0 },
                if is_last { &ranges } else { &[] },
                own,
            ));
        }
        let room = plan.passing.last().filter(|_| block.is_some()).cloned();
        let start = room
            .map_or_else(|| self.take(all.len() * 4, &mut plan.passing), |room| Ok(room.end - all.len() as u32 * 4))?;
        plan.records.iter_mut().for_each(|offset| *offset += start);
        plan.writes.push((start, all));
        merge(&mut plan.writes);
        Ok(())
    }

    /// For a plan that was never committed, or whose commit was undone.
    pub(crate) fn abandon(&mut self, plan: Plan) {
        plan.pieces.iter().for_each(|&(_, _, address)| self.free_code(address));
        self.free_slots.extend(plan.slots.into_values().filter(|&slot| slot >= slot::RESERVED));
        plan.lasting.into_iter().chain(plan.passing).for_each(|range| self.zone.give_back(range));
    }

    /// As `abandon`, after a routine has run in part. An initialiser may have left the plan's literals in the state.
    pub(crate) fn abandon_after_routine(&mut self, mut plan: Plan) {
        plan.lasting.clear();
        self.abandon(plan);
    }

    pub(crate) fn confirm(&mut self, plan: Plan, image: &Image) {
        self.generation += plan.records.len() as u32;
        (self.has_loop, self.setup) =
            (self.has_loop || image.step.is_some() && self.generation == plan.records.len() as u32, image.setup);
        let mut garbage = Vec::new();
        for (Piece { code, .. }, index, address) in plan.pieces {
            if matches!(index, slot::ROUTINE | slot::UNDO) {
                self.free_code(address);
                continue;
            }
            let old = self.slots.remove(&code.id);
            garbage.extend(old.as_ref().map(|old| Garbage::Replaced(old.address)));
            self.slots
                .insert(code.id.clone(), Slot { index, address, code, is_taken: old.is_some_and(|old| old.is_taken) });
        }
        plan.taken.iter().for_each(|id| self.slots.get_mut(id).into_iter().for_each(|slot| slot.is_taken = true));
        garbage.extend(
            plan.dead_slots
                .iter()
                .filter_map(|id| self.slots.remove(id))
                .map(|slot| Garbage::Removed(slot.index, slot.address)),
        );
        let dead = plan.dead_variables.iter().filter_map(|id| self.variables.remove(id));
        garbage.extend(
            dead.map(|placed| Garbage::Memory(placed.address..placed.address + padded(placed.variable.size as usize))),
        );
        self.garbage.extend(garbage.into_iter().map(|garbage| (self.generation, garbage)));
        self.literals.extend(plan.literals);
        plan.passing.into_iter().for_each(|range| self.zone.give_back(range));

        self.variables.values_mut().for_each(|placed| placed.is_current = false);
        for variable in &image.variables {
            let address =
                plan.variables.get(&variable.id).copied().unwrap_or_else(|| self.variables[&variable.id].address);
            self.variables
                .insert(variable.id.clone(), Placed { address, variable: variable.clone(), is_current: true });
        }
        // Lines move even where code stays the same.
        for piece in &image.pieces {
            let resident = self.slots.get(&piece.code.id).and_then(|slot| self.code.get_mut(&slot.address));
            resident
                .into_iter()
                .filter(|resident| !Arc::ptr_eq(&resident.locations, &piece.locations))
                .for_each(|resident| resident.locations = piece.locations.clone());
        }
    }
}

/// Joins the writes that touch.
fn merge(writes: &mut Vec<(u32, Vec<u32>)>) {
    writes.sort_by_key(|(address, _)| *address);
    writes.dedup_by(|(address, next), (start, words)| {
        let touches = *start + words.len() as u32 * 4 == *address;
        words.extend(next.iter().filter(|_| touches));
        touches
    });
}

fn synthetic(Fragment { code, symbols, origins }: Fragment<Id>) -> Piece {
    let locations =
        origins.iter().map(|origin| Location { source: None, reason: origin.reason.clone(), caller: None }).collect();
    let code =
        Code { id: origins[0].owner.clone(), hash: Hash::default(), bytecode: code, symbols, is_authored: false };
    Piece { code: Arc::new(code), locations }
}
