//! Compiles the pieces of a plan, places them, and writes its record.

use std::mem::offset_of;

use autolive_base::Hash;
use autolive_ir::image::{Id, Piece};
use autolive_ir::{Builder, Reason, Symbol};
use autolive_vm::bytecode::Compiled;
use autolive_vm::control::Control;
use autolive_vm::record::{self, Move};

use super::{Goal, Linker, Refusal, escape, synthetic, words};
use crate::engine::Engine;
use crate::ledger::{Binding, Block, Content, Reference, Resident, Slot};
use crate::zone::{Zone, padded};

struct Linked {
    piece: Piece,
    compiled: Compiled,
    links: Vec<u32>,
    uses: Vec<Reference>,
    takes: Vec<Reference>,
    /// Whether it only stands in for the next one, should the commit be undone.
    is_fallback: bool,
}

impl Linker<'_> {
    fn compile(&mut self, piece: Piece, is_fallback: bool) -> Result<Linked, Refusal> {
        let code = &piece.code;
        let (mut links, mut uses, mut takes) = (Vec::new(), Vec::new(), Vec::new());
        for (symbol, escapes) in code.symbols.iter().zip(escape::escaping(&code.bytecode, code.symbols.len())) {
            let (word, reference) = self.link(symbol)?;
            links.push(word);
            uses.extend(reference);
            match symbol {
                Symbol::Code(id) if escapes && !self.passing.contains(id) => takes.extend(reference),
                Symbol::Literal(_) if escapes => takes.extend(reference),
                // The pointers in it can be copied out.
                Symbol::Literal(_) => takes.extend(&self.ledger.blocks[&word].uses),
                _ => {}
            }
        }
        let compiled = self.engine.compile(&code.bytecode, &links, piece.locations.len());
        let compiled = compiled.map_err(|_| format!("`{}` is too large for this engine", code.id.name))?;
        self.interface.check_capabilities(compiled.needs, &code.id.name)?;
        Ok(Linked { piece, compiled, links, uses, takes, is_fallback })
    }

    /// An initialiser may store a new closure in old state and then trap. That closure must not reach the new
    /// variables, which hold nothing then.
    fn fallback(&self, piece: &Piece) -> Option<Piece> {
        let is_new = |id: &Id| self.variables.contains_key(id);
        let is_counted =
            |id: &Id| self.image.variables.iter().any(|variable| variable.id == *id && variable.releaser().is_some());
        let mut symbols = piece.code.symbols.iter();
        let needs_one = self.slots.contains_key(&piece.code.id)
            && symbols.any(|symbol| matches!(symbol, Symbol::Variable(id) if is_new(id) && is_counted(id)));
        needs_one.then(|| {
            let (function, mut code) = (&piece.code.bytecode, Builder::new(piece.code.id.clone()));
            function.params().iter().for_each(|&param| _ = code.param(function.type_of(param)));
            code.returns(function.result);
            code.trap(Reason::Stated("this function came with a patch that failed".into()));
            synthetic(code.finish().finish())
        })
    }

    fn may_leave_new_closures(&self, pieces: &[Piece]) -> bool {
        self.plan.flags & record::HAS_ROUTINE != 0
            && pieces.iter().any(|piece| piece.code.holder.is_some() && self.slots.contains_key(&piece.code.id))
            && self
                .ledger
                .variables
                .values()
                .any(|old| old.variable.schema.root().reaches(|part| part.kind.holds_code()))
    }

    /// The record and the code go side by side where they fit, so that they are one transfer.
    pub(super) fn stage(&mut self, pieces: Vec<Piece>) -> Result<(), Refusal> {
        let (wants_fallbacks, mut all) = (self.may_leave_new_closures(&pieces), Vec::with_capacity(pieces.len()));
        for piece in pieces {
            if let Some(fallback) = wants_fallbacks.then(|| self.fallback(&piece)).flatten() {
                self.plan.commit.is_reversible = false;
                all.push(self.compile(fallback, true)?);
            }
            all.push(self.compile(piece, false)?);
        }
        self.settle_in()?;
        // A program that starts from what flash holds needs those slots filled again.
        let inherited = self.ledger.slots.values().filter(|_| self.starts());
        let mut slots: Vec<_> = inherited.map(|slot| (slot.index, self.engine.pointer(slot.address))).collect();

        merge(&mut self.plan.writes);
        let (data_ranges, identities) = (self.plan.writes.len(), usize::from(matches!(self.goal, Goal::Store { .. })));
        let record_size = record::size(data_ranges + 1 + identities, slots.len() + all.len(), self.moves.len());
        let total =
            all.iter().fold(record_size, |total, linked| total.saturating_add(padded(linked.compiled.code.len())));
        let together = self.code_zone().take_for_transfer(total);
        let mut code_writes = Vec::new();
        let mut next = together.map(|start| self.enter_record(start, record_size) + record_size);
        let mut fallback = None;
        for linked in &mut all {
            let len = padded(linked.compiled.code.len());
            let address = next.map_or_else(|| self.take_constant(len, Zone::take_for_code), Ok)?;
            next = next.map(|next| next + len);
            code_writes.push((address, words(&linked.compiled.code)));
            let (id, hash) = (linked.piece.code.id.clone(), linked.piece.code.hash);
            let (index, is_new) =
                self.slots.get(&id).map_or_else(|| (self.ledger.slots[&id].index, false), |&new| (new, true));
            let block = block(linked, len, index < self.ledger.layout.reserved_slots);
            let slot = Slot { index, address: self.enter(address, block), hash };
            let keeps = is_new && fallback.is_none();
            slots.push((if keeps { index | record::KEEP } else { index }, self.engine.pointer(address)));
            if linked.is_fallback {
                fallback = Some(Slot { hash: Hash::default(), ..slot });
            } else {
                let fallback = is_new.then(|| fallback.take().unwrap_or(slot));
                self.plan.commit.bindings.push(Binding { id, slot, fallback });
            }
        }
        if let Engine::Host(jit) = self.engine {
            let jobs = all.iter().zip(&code_writes).map(|(linked, &(stand_in, _))| autolive_jit::Job {
                function: linked.piece.code.bytecode.clone(),
                links: linked.links.clone(),
                stand_in,
            });
            jit.install(jobs.collect())?;
        }
        merge(&mut code_writes);
        if code_writes.is_empty() {
            code_writes.push((self.ledger.layout.control, Vec::new()));
        }
        self.plan.writes.append(&mut code_writes);
        let record = self.record(&slots);
        if together.is_none() {
            let address = self.take_constant(record.len() as u32 * 4, Zone::take_for_code)?;
            self.enter_record(address, record.len() as u32 * 4);
        }
        self.plan.writes.push((self.plan.commit.record, record));
        self.plan.writes.retain(|(_, words)| !words.is_empty());
        merge(&mut self.plan.writes);
        self.ledger.last_generation = self.plan.commit.generation;
        Ok(())
    }

    fn enter_record(&mut self, address: u32, len: u32) -> u32 {
        self.plan.commit.record = address;
        self.enter(address, Block { len, uses: Vec::new(), takes: Vec::new(), content: Content::Other })
    }

    /// The loader's settings go in the record too, so that they are checked with the rest.
    fn settle_in(&mut self) -> Result<(), Refusal> {
        let (settings, nonce) = match self.goal {
            Goal::Start { settings } => (settings, self.ledger.nonce),
            Goal::Store { settings, .. } => (settings, 0),
            Goal::Patch { .. } | Goal::Assign(_) | Goal::Call(_) => return Ok(()),
        };
        let offset = self.write_constant([&[nonce], settings].concat(), Vec::new(), Content::Other)?;
        let [nonce_at, settings_at] = [offset_of!(Control, status.nonce), offset_of!(Control, settings)]
            .map(|at| self.ledger.layout.control + at as u32);
        self.moves.push(Move { to: nonce_at, pointer: 0, offset, len: 4 });
        self.moves.push(Move { to: settings_at, pointer: 0, offset: offset + 4, len: settings.len() as u32 * 4 });
        Ok(())
    }

    fn record(&mut self, writes: &[(u32, u32)]) -> Vec<u32> {
        self.plan.flags |= if self.plan.commit.is_reversible { record::REVERSIBLE } else { 0 };
        let identity = matches!(self.goal, Goal::Store { .. }).then_some(&self.ledger.identity[..]);
        let staged = self.plan.writes.iter().map(|(address, words)| (*address, &words[..]));
        let draft = record::Draft {
            nonce: if self.starts() { 0 } else { self.ledger.nonce },
            base: self.ledger.generation,
            generation: self.plan.commit.generation,
            flags: self.plan.flags,
            ranges: identity.map(|identity| (self.ledger.layout.control, identity)).into_iter().chain(staged).collect(),
            writes,
            moves: &self.moves,
        };
        draft.encode()
    }
}

fn block(Linked { piece, compiled, uses, takes, .. }: &mut Linked, len: u32, is_root: bool) -> Block {
    let resident = Resident {
        id: piece.code.id.clone(),
        marks: std::mem::take(&mut compiled.marks),
        locations: piece.locations.clone(),
        is_authored: piece.code.is_authored,
        is_root,
        looks_outside: escape::looks_outside(&piece.code.bytecode),
        holder: piece.code.holder.clone(),
    };
    Block { len, uses: std::mem::take(uses), takes: std::mem::take(takes), content: Content::Code(Box::new(resident)) }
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
