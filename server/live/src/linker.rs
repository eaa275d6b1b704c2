//! Plans a patch: gives out slots and addresses, compiles what has changed, and writes the record.
//!
//! Planning only allocates. What the target runs changes in the ledger once it has confirmed the commit.

mod call;
pub(crate) mod compact;
mod escape;
mod stage;
mod variables;

use std::sync::Arc;

use autolive_base::Hash;
use autolive_ir::image::{Code, Id, Image, Location, Piece};
use autolive_ir::{Fragment, Literal, Symbol};
use autolive_vm::control::slot;
use autolive_vm::record::{self, Move};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use {call::Call, variables::Assignment};

use crate::engine::Engine;
use crate::interface::Interface;
use crate::ledger::{Block, Commit, Content, Ledger, Life, Outline, Reference};
use crate::zone::{Zone, padded};

#[derive(Default)]
pub(crate) struct Plan {
    pub commit: Commit,
    /// The words to write, by address. There are none if nothing has changed.
    pub writes: Vec<(u32, Vec<u32>)>,
    pub flags: u32,
    pub fragments: Vec<Arc<str>>,
    /// The variables whose initialisers run again.
    pub reinitialised: Vec<Arc<str>>,
    pub migrated: Vec<Arc<str>>,
    /// What the migration leaves behind.
    pub losses: Vec<String>,
    /// The place that each step of the routine works on, and the address of its count of steps.
    pub steps: (Vec<String>, u32),
    /// Where a call leaves its result.
    pub result: u32,
}

impl Plan {
    pub(crate) fn bytes(&self) -> usize {
        self.writes.iter().map(|(_, words)| words.len() * 4).sum()
    }
}

/// Why an image cannot be applied.
pub(crate) struct Refusal {
    pub reason: String,
    /// Whether reclaiming more might help.
    pub needs_room: bool,
}

impl From<String> for Refusal {
    fn from(reason: String) -> Refusal {
        Refusal { reason, needs_room: false }
    }
}

pub(crate) const RESTART: &str = "restart to apply it";

/// What a plan is for.
pub(crate) enum Goal<'a> {
    /// To run the image from its beginning, with these words for the loader's settings.
    Start {
        settings: &'a [u32],
    },
    /// The same from flash.
    Store {
        settings: &'a [u32],
        flash: &'a mut Zone,
    },
    Patch {
        may_roll_back: bool,
        ends_round: bool,
    },
    Assign(&'a Assignment<'a>),
    Call(&'a Call),
}

struct Linker<'a> {
    ledger: &'a mut Ledger,
    engine: &'a Engine,
    interface: &'a Interface,
    image: &'a Image,
    goal: Goal<'a>,
    plan: Plan,
    /// The slots that the plan gives out.
    slots: FxHashMap<Id, u32>,
    /// The places that it gives out.
    variables: FxHashMap<Id, u32>,
    moves: Vec<Move>,
    /// The code that is made for this commit alone.
    passing: FxHashSet<Id>,
}

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    let word = |chunk: &[u8]| u32::from_le_bytes(std::array::from_fn(|index| chunk.get(index).copied().unwrap_or(0)));
    if bytes.is_empty() { vec![0] } else { bytes.chunks(4).map(word).collect() }
}

/// A refusal leaves the ledger as it was.
pub(crate) fn plan<'a>(
    ledger: &'a mut Ledger,
    (engine, interface): (&'a Engine, &'a Interface),
    image: &'a Image,
    goal: Goal<'a>,
) -> Result<Plan, Refusal> {
    let commit =
        Commit { generation: ledger.last_generation + 1, outline: ledger.outline.clone(), ..Commit::default() };
    let (plan, (slots, variables, moves, passing)) = (Plan { commit, ..Plan::default() }, Default::default());
    let mut linker = Linker { ledger, engine, interface, image, goal, plan, slots, variables, moves, passing };
    match linker.fill() {
        Ok(()) => Ok(linker.plan),
        Err(refusal) => {
            let Linker { ledger, plan, slots, .. } = linker;
            ledger.free_slots.extend(slots.into_values().filter(|&slot| slot >= ledger.layout.reserved_slots));
            ledger.abandon(Commit { bindings: Vec::new(), ..plan.commit });
            Err(refusal)
        }
    }
}

impl Linker<'_> {
    fn starts(&self) -> bool {
        matches!(self.goal, Goal::Start { .. } | Goal::Store { .. })
    }

    fn fill(&mut self) -> Result<(), Refusal> {
        let image = self.image;
        let (mut pieces, mut routine) = (Vec::new(), Vec::new());
        if let Goal::Assign(assignment) = self.goal {
            routine = self.assign(assignment)?;
        } else if let Goal::Call(call) = self.goal {
            routine = self.call(call)?;
        } else {
            if self.ledger.has_loop && image.step.is_none() {
                return Err(format!("the main loop that is running is gone; {RESTART}").into());
            }
            let revised = self.ledger.matched.take().filter(|_| !self.starts()).and_then(|old| image.revisions(&old));
            let keeps_state = revised.is_some() && self.ledger.variables.values().all(|it| it.life != Life::Removed);
            pieces = revised.unwrap_or_else(|| image.pieces.clone());
            pieces.retain(|piece| self.is_stale(piece));
            self.plan.fragments = pieces.iter().map(|piece| piece.code.id.name.clone()).collect();
            self.plan.commit.is_reversible = matches!(self.goal, Goal::Patch { may_roll_back: true, .. });
            if !keeps_state {
                routine = self.update_variables(!pieces.is_empty())?;
            }
            self.plan.commit.outline = self.outline();
            if pieces.is_empty() && self.plan.commit.variables.is_empty() && routine.is_empty() && !self.starts() {
                return Ok(());
            }
        }
        self.passing.extend(routine.iter().map(|piece: &Piece| piece.code.id.clone()));
        pieces.extend(self.spares(&routine));
        pieces.extend(routine);
        for id in pieces.iter().map(|piece| &piece.code.id) {
            if !self.ledger.slots.contains_key(id) {
                let slot = self.reserved_slot(id).map_or_else(|| self.take_slot(), Ok)?;
                self.slots.insert(id.clone(), slot);
            }
        }
        match self.goal {
            Goal::Start { .. } | Goal::Store { .. } => self.plan.flags |= record::STARTS,
            Goal::Patch { ends_round: true, .. } => self.plan.flags |= record::ENDS_ROUND,
            Goal::Patch { .. } | Goal::Assign(_) | Goal::Call(_) => {}
        }
        self.stage(pieces)
    }

    /// Lines move even where code stays the same, so those are brought up to date on the way.
    fn is_stale(&mut self, piece: &Piece) -> bool {
        let slot = self.ledger.slots.get(&piece.code.id).filter(|slot| slot.hash == piece.code.hash);
        let Some(Block { content: Content::Code(code), .. }) =
            slot.and_then(|slot| self.ledger.blocks.get_mut(&slot.address))
        else {
            return true;
        };
        if !Arc::ptr_eq(&code.locations, &piece.locations) {
            code.locations = piece.locations.clone();
        }
        false
    }

    fn outline(&self) -> Outline {
        let has_flash = self.ledger.flashed.is_some() || matches!(self.goal, Goal::Store { .. });
        let hashes = self.image.pieces.iter().filter(|_| has_flash).map(|piece| (&piece.code.id, piece.code.hash));
        let exports = self.image.exports.iter().map(|export| export.id.clone()).collect();
        Outline { setup: self.image.setup, exports, digest: Hash::of(&Vec::from_iter(hashes)) }
    }

    /// Those that the routine leads to, and that the target lacks.
    fn spares(&mut self, routine: &[Piece]) -> Vec<Piece> {
        let spares = self.image.spares.iter().filter(|_| !routine.is_empty());
        let mut unused: FxHashMap<_, _> = spares.map(|piece| (&piece.code.id, piece)).collect();
        let (mut work, mut used) = (Vec::from_iter(routine), Vec::new());
        while let Some(piece) = work.pop() {
            for symbol in &piece.code.symbols {
                symbol.each(&mut |symbol| {
                    let spare = if let Symbol::Code(id) = symbol { unused.remove(id) } else { None };
                    work.extend(spare);
                    used.extend(spare);
                });
            }
        }
        used.into_iter().filter(|piece| self.is_stale(piece)).cloned().collect()
    }

    fn reserved_slot(&self, id: &Id) -> Option<u32> {
        match &*id.name {
            _ if *id == self.image.entry => Some(slot::ENTRY),
            _ if *id == self.image.fault => Some(slot::FAULT),
            _ if Some(id) == self.image.step.as_ref() => Some(slot::STEP),
            crate::migration::routine::ROUTINE => Some(slot::ROUTINE),
            crate::migration::routine::UNDO => Some(slot::UNDO),
            _ => self.interface.slot_of(id),
        }
    }

    fn take_slot(&mut self) -> Result<u32, Refusal> {
        let ledger = &mut *self.ledger;
        if ledger.free_slots.is_empty() && ledger.next_slot < ledger.layout.slots {
            ledger.free_slots.push(ledger.next_slot);
            ledger.next_slot += 1;
        }
        let reason = || format!("the table of functions is full; {RESTART}");
        ledger.free_slots.pop().ok_or_else(|| Refusal { reason: reason(), needs_room: true })
    }

    /// Where code and constants go.
    fn code_zone(&mut self) -> &mut Zone {
        if let Goal::Store { flash, .. } = &mut self.goal { flash } else { &mut self.ledger.zone }
    }

    fn full(&self, needed: u32) -> Refusal {
        let advice = match self.goal {
            Goal::Start { .. } | Goal::Store { .. } => "`hot_zone`, `heap` and `stack` in pac.at share out the RAM",
            Goal::Patch { .. } | Goal::Assign(_) | Goal::Call(_) => "a restart, or `autolive flash`, may make room",
        };
        let (free, size) = (self.ledger.zone.free_bytes(), self.ledger.layout.zone.len());
        let reason =
            format!("the hot zone is full: {needed} more bytes are needed, and {free} of {size} are free; {advice}");
        Refusal { reason, needs_room: true }
    }

    fn enter(&mut self, address: u32, block: Block) -> u32 {
        self.ledger.blocks.insert(address, block);
        self.plan.commit.blocks.push(address);
        address
    }

    fn take_constant(&mut self, len: u32, take: fn(&mut Zone, u32) -> Option<u32>) -> Result<u32, Refusal> {
        take(self.code_zone(), len).ok_or_else(|| match self.goal {
            Goal::Store { .. } => "the program does not fit in the flash".to_owned().into(),
            _ => self.full(len),
        })
    }

    fn take_ram(&mut self, size: u32, content: Content) -> Result<u32, Refusal> {
        let len = padded(size as usize);
        let address = self.ledger.zone.take(len).ok_or_else(|| self.full(len))?;
        Ok(self.enter(address, Block { len, uses: Vec::new(), takes: Vec::new(), content }))
    }

    fn write_constant(&mut self, words: Vec<u32>, uses: Vec<Reference>, content: Content) -> Result<u32, Refusal> {
        let len = padded(words.len() * 4);
        let address = self.take_constant(len, Zone::take)?;
        self.plan.writes.push((address, words));
        Ok(self.enter(address, Block { len, uses, takes: Vec::new(), content }))
    }

    fn link(&mut self, symbol: &Symbol<Id>) -> Result<(u32, Option<Reference>), Refusal> {
        let missing = |id: &Id| format!("`{}` is missing from the image", id.name);
        let block = |address| (address, Some(Reference::Block(address)));
        Ok(match symbol {
            Symbol::Code(id) => {
                let known = self.slots.get(id).or_else(|| Some(&self.ledger.slots.get(id)?.index));
                known.map(|&slot| (slot, Some(Reference::Slot(slot)))).ok_or_else(|| missing(id))?
            }
            Symbol::Variable(id) => {
                let known = self.variables.get(id).or_else(|| Some(&self.ledger.variables.get(id)?.address));
                known.copied().map(block).ok_or_else(|| missing(id))?
            }
            Symbol::Literal(literal) => block(self.literal(literal)?),
            Symbol::HeapStart => (self.ledger.layout.heap.start, None),
            Symbol::HeapEnd => (self.ledger.layout.heap.end, None),
        })
    }

    fn literal(&mut self, literal: &Literal<Id>) -> Result<u32, Refusal> {
        let hash = Hash::of(literal);
        if let Some(&address) = self.ledger.literals.get(&hash) {
            return Ok(address);
        }
        let (mut content, mut uses) = (words(&literal.bytes), Vec::new());
        for (offset, link) in &literal.links {
            let (word, reference) = self.link(link)?;
            content[*offset as usize / 4] = word;
            uses.extend(reference);
        }
        let address = self.write_constant(content, uses, Content::Literal(hash))?;
        self.ledger.literals.insert(hash, address);
        Ok(address)
    }
}

/// A piece that the host has written itself.
pub(crate) fn synthetic(Fragment { code, symbols, origins }: Fragment<Id>) -> Piece {
    let locations =
        origins.iter().map(|origin| Location { source: None, reason: origin.reason.clone(), caller: None }).collect();
    let (id, hash) = (origins[0].owner.clone(), Hash::of(&(&code, &symbols)));
    Piece { code: Arc::new(Code { id, hash, bytecode: code, symbols, is_authored: false, holder: None }), locations }
}
