//! What a patch does to each variable: keeps it, initialises it, migrates it, or lets it go.

use std::mem::offset_of;
use std::sync::Arc;

use autolive_ir::image::{Id, Piece, Variable};
use autolive_ir::shape::{Kind, Type};
use autolive_ir::{Literal, Symbol};
use autolive_vm::control::Control;
use autolive_vm::record::{self, Move};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Linker, RESTART, Refusal, synthetic};
use crate::ledger::{Content, Life, Placed, Reference};
use crate::migration::routine::{Backup, PROGRESS, Release, SCRATCH_SIZE, Source, Step};
use crate::migration::{Migration, fates};
use crate::zone::padded;

/// A new value for a variable, or for a part of one.
pub(crate) struct Assignment<'a> {
    pub name: &'a str,
    pub address: u32,
    pub ty: Type<'a>,
    pub value: Arc<Literal<Id>>,
}

/// A variable of the new image.
struct Arrival<'a> {
    variable: &'a Arc<Variable>,
    address: u32,
    /// Its life in the place that it has there, if it is not new.
    life: Option<Life>,
    origin: Origin,
    backup: Option<u32>,
}

enum Origin {
    Itself,
    Initialiser,
    /// Its namesake, which has another type.
    Predecessor(Placed),
}

impl<'a> Linker<'a> {
    /// Gives the routine, if one is needed.
    pub(super) fn update_variables(&mut self, has_new_code: bool) -> Result<Vec<Piece>, Refusal> {
        let mut arrivals = self.place_variables()?;
        if self.starts() {
            return Ok(Vec::new());
        }
        let stays = |arrival: &&Arrival| arrival.life == Some(Life::Current);
        let unreleased =
            self.ledger.variables.values().filter(|old| old.life != Life::Dead && !old.variable.is_lasting);
        let has_departures =
            unreleased.count() != arrivals.iter().filter(stays).filter(|arrival| !arrival.variable.is_lasting).count();
        let holders: Vec<_> = match has_new_code || has_departures {
            true => self.ledger.holders().map(|(id, _, holder, mark)| (id.clone(), holder.clone(), mark)).collect(),
            false => Vec::new(),
        };

        if !has_departures
            && holders.is_empty()
            && arrivals.iter().all(|arrival| matches!(arrival.origin, Origin::Itself))
        {
            return Ok(Vec::new());
        }

        // Stored closures and spec values keep code alive that the image no longer has.
        let pieces = self.image.pieces.iter().filter(|_| !holders.is_empty());
        let current: FxHashMap<_, _> = pieces.map(|piece| (&*piece.code.id.name, &*piece.code)).collect();
        let is_current = |id: &Id| current.get(&*id.name).is_some_and(|code| code.id == *id);
        let outdated = holders.iter().filter(|(id, ..)| !is_current(id)).map(|(id, holder, mark)| {
            let start =
                if let Symbol::Code(_) = holder.mark { Reference::Slot(*mark) } else { Reference::Block(*mark) };
            (id, self.ledger.reach([start], is_current))
        });
        let outdated: FxHashMap<_, _> = outdated.collect();
        let moved = arrivals.iter().filter_map(|arrival| match &arrival.origin {
            Origin::Predecessor(old) => Some(Reference::Block(old.address)),
            Origin::Itself | Origin::Initialiser => None,
        });
        let moved: FxHashSet<_> = moved.collect();
        let is_still_used = |address| {
            let reference = Reference::Block(address);
            !moved.contains(&reference) && outdated.values().any(|reached| reached.contains(&reference))
        };
        let released = if has_departures { self.remove_variables(has_new_code, is_still_used) } else { Vec::new() };
        let releases: Vec<_> =
            released.iter().map(|old| Release { address: old.address, ty: old.variable.schema.root() }).collect();
        let holders: Vec<_> = holders.iter().map(|(id, holder, mark)| (id, holder, *mark)).collect();

        // Converting one value can show that others share objects with it, and must be converted too.
        let (mut touched, mut scratch) = (FxHashSet::default(), None);
        loop {
            let mut probe = Migration::new(0, &self.image.allocator, 0);
            probe.touched = touched;
            let stored = fates(&probe, &holders, &current, |id| {
                outdated.get(id).is_some_and(|reached| !reached.is_disjoint(&moved))
            });
            probe.touched.extend(stored.iter().filter(|stored| stored.matters()).map(|stored| stored.holder.of));
            for arrival in arrivals.iter_mut().filter(|arrival| arrival.life.is_some() && arrival.backup.is_none()) {
                let ty = arrival.variable.schema.root();
                if !matches!(arrival.origin, Origin::Itself) || probe.needs_work(ty, ty) {
                    arrival.backup = Some(self.take_ram(ty.size, Content::Other)?);
                }
            }
            let steps: Vec<_> = arrivals.iter().filter_map(Arrival::step).collect();
            if steps.is_empty() && releases.is_empty() {
                return Ok(Vec::new());
            }
            let scratch = *scratch.insert(scratch.map_or_else(|| self.scratch(), Ok)?);
            let extinct = stored.iter().filter(|stored| stored.matters() && !is_current(stored.id));
            self.plan.commit.extinct = extinct.map(|stored| stored.id.clone()).collect();
            let mut migration = Migration::new(self.plan.commit.generation, &self.image.allocator, scratch);
            (migration.touched, migration.stored) = (probe.touched.clone(), stored);
            let routine = self.routine(&mut migration, &steps, &releases).map_err(|why| format!("{why}; {RESTART}"))?;
            if migration.touched == probe.touched {
                self.check_defaults(&migration.defaults, &arrivals)?;
                let migrated = steps.iter().filter(|step| matches!(step.source, Source::Old(..)));
                self.plan.migrated = migrated.map(|step| step.name.into()).collect();
                self.plan.losses = migration.losses.into_iter().collect();
                self.plan.commit.is_reversible &= self.plan.migrated.is_empty() && releases.is_empty();
                if self.plan.migrated.is_empty() {
                    self.plan.commit.extinct.clear();
                } else {
                    self.plan.flags |= record::BETWEEN_ROUNDS;
                }
                return Ok(routine);
            }
            touched = migration.touched;
        }
    }

    /// A field's default must not read a variable that is still waiting for its own step.
    fn check_defaults(&self, defaults: &[(usize, Id)], arrivals: &[Arrival]) -> Result<(), String> {
        let steps = Vec::from_iter(
            arrivals.iter().filter(|arrival| arrival.step().is_some()).map(|arrival| &arrival.variable.id),
        );
        let all = self.image.pieces.iter().chain(&self.image.spares).filter(|_| !defaults.is_empty());
        let mut unseen: FxHashMap<_, _> = all.map(|piece| (&piece.code.id, &piece.code)).collect();
        for (position, default) in defaults {
            let (mut work, mut early) = (vec![default], None);
            while let Some(id) = work.pop() {
                for symbol in unseen.remove(id).into_iter().flat_map(|code| &code.symbols) {
                    symbol.each(&mut |symbol| match symbol {
                        Symbol::Code(id) => work.push(id),
                        Symbol::Variable(id) if steps[*position..].contains(&id) => early = Some(id),
                        _ => {}
                    });
                }
            }
            if let Some(early) = early {
                let (name, early) = (&steps[*position].name, &early.name);
                return Err(format!(
                    "`{name}` cannot keep its value: the default of a new field reads `{early}`, which has no value yet; {RESTART}"
                ));
            }
        }
        Ok(())
    }

    fn place_variables(&mut self) -> Result<Vec<Arrival<'a>>, Refusal> {
        let (mut arrivals, mut by_name) = (Vec::new(), None);
        for variable in &self.image.variables {
            let placed = self.ledger.variables.get(&variable.id).cloned();
            let life = placed.as_ref().map(|placed| placed.life);
            let address = match &placed {
                Some(placed) => placed.address,
                None => self.take_ram(variable.size(), Content::Variable(variable.id.clone()))?,
            };
            self.variables.extend(placed.is_none().then(|| (variable.id.clone(), address)));
            let earlier = placed.filter(|placed| placed.life == Life::Current).or_else(|| {
                let current = || self.ledger.variables.values().filter(|placed| placed.life == Life::Current);
                let namesakes = by_name.get_or_insert_with(|| {
                    FxHashMap::from_iter(current().map(|placed| (placed.variable.id.name.clone(), placed.clone())))
                });
                namesakes.get(&variable.id.name).cloned()
            });
            let (old, new) =
                (earlier.as_ref().and_then(|old| old.variable.initialiser.as_ref()), variable.initialiser.as_ref());
            // A constant's bytes change with its layout, and that is no reason to start again.
            let is_edited = old.zip(new).is_some_and(|(old, new)| {
                old.written != new.written || life == Some(Life::Current) && old.constants != new.constants
            });
            self.plan.reinitialised.extend(is_edited.then(|| variable.id.name.clone()));
            let now = Placed { address, variable: variable.clone(), life: Life::Current };
            if life != Some(Life::Current) || is_edited {
                self.plan.commit.variables.push(now);
            } else if earlier.as_ref().is_some_and(|earlier| !Arc::ptr_eq(&earlier.variable, variable)) {
                // At most the description of its type's defaults differs, which the target knows nothing of.
                self.ledger.variables.insert(variable.id.clone(), now);
            }
            // A set-up that ends early leaves some without a value, and what holds counts must be safe to release.
            if earlier.is_none() && (new.is_none() || self.starts() && variable.releaser().is_some()) {
                self.zero(address, variable.size());
            }
            let origin = match earlier {
                None if new.is_none() => Origin::Itself,
                Some(_) if life == Some(Life::Current) && !is_edited => Origin::Itself,
                Some(earlier) if !is_edited => Origin::Predecessor(earlier),
                _ => Origin::Initialiser,
            };
            arrivals.push(Arrival { variable, address, life, origin, backup: None });
        }
        Ok(arrivals)
    }

    fn zero(&mut self, address: u32, size: u32) {
        let len = padded(size as usize);
        match self.moves.last_mut() {
            Some(last) if last.pointer == Move::CLEAR && last.to + last.len == address => last.len += len,
            _ => self.moves.push(Move { to: address, pointer: Move::CLEAR, offset: 0, len }),
        }
    }

    /// Gives those whose values are to be released.
    fn remove_variables(&mut self, has_new_code: bool, is_still_used: impl Fn(u32) -> bool) -> Vec<Placed> {
        let present: FxHashSet<_> = self.image.variables.iter().map(|variable| &variable.id).collect();
        let absent = self
            .ledger
            .variables
            .values()
            .filter(|old| !present.contains(&old.variable.id) && !old.variable.is_lasting);
        let mut released = Vec::new();
        for old in absent.filter(|old| old.life == Life::Current || old.life == Life::Removed && has_new_code) {
            let is_counted = old.variable.releaser().is_some();
            let life = if is_counted && is_still_used(old.address) { Life::Removed } else { Life::Dead };
            released.extend((is_counted && life == Life::Dead).then(|| old.clone()));
            self.plan.commit.variables.push(Placed { life, ..old.clone() });
        }
        released.sort_by_key(|old| old.address);
        released
    }

    fn scratch(&mut self) -> Result<u32, Refusal> {
        let address = self.take_ram(SCRATCH_SIZE, Content::Other)?;
        self.zero(address, SCRATCH_SIZE);
        Ok(address)
    }

    fn routine<'m>(
        &mut self,
        migration: &mut Migration<'m>,
        steps: &[Step<'m>],
        releases: &[Release],
    ) -> Result<Vec<Piece>, String> {
        let roots =
            migration.routine(steps, releases, self.ledger.layout.control + offset_of!(Control, cells) as u32)?;
        self.plan.flags |= record::HAS_ROUTINE;
        self.plan.steps = (steps.iter().map(|step| step.name.to_owned()).collect(), migration.scratch + PROGRESS);
        Ok(std::mem::take(&mut migration.functions).into_iter().chain(roots).map(synthetic).collect())
    }

    pub(super) fn assign(
        &mut self,
        &Assignment { name, address, ty, ref value }: &Assignment,
    ) -> Result<Vec<Piece>, Refusal> {
        let backup = Some(Backup { address: self.take_ram(ty.size, Content::Other)?, holds_counts: true });
        let mut migration = Migration::new(self.plan.commit.generation, &self.image.allocator, self.scratch()?);
        migration.is_from_literal = true;
        // A constant cannot be changed, so every handle gets an object of its own.
        ty.reaches(|part| {
            let is_handle = matches!(part.kind(), Kind::List { is_value: false, .. } | Kind::Object(_));
            migration.touched.extend(is_handle.then_some(part.fingerprint));
            false
        });
        let step = Step { name, address, ty, source: Source::Literal(Symbol::Literal(value.clone())), backup };
        Ok(self.routine(&mut migration, &[step], &[])?)
    }
}

impl Arrival<'_> {
    fn step(&self) -> Option<Step<'_>> {
        let ty = self.variable.schema.root();
        let source = match &self.origin {
            Origin::Itself => Source::Old(self.backup?, ty),
            Origin::Initialiser => Source::Initialiser(&self.variable.initialiser.as_ref()?.code),
            Origin::Predecessor(old) => Source::Old(old.address, old.variable.schema.root()),
        };
        let backup = self.backup.map(|address| Backup { address, holds_counts: self.life != Some(Life::Dead) });
        Some(Step { name: &self.variable.id.name, address: self.address, ty, source, backup })
    }
}
