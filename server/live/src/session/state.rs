//! Reading and writing the running program's state.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use autolive_vm::control::{Outcome, State};
use autolive_vm::record::{self, Move};
use autolive_zio::Value;
use serde::Serialize;

use super::Session;
use super::patching::STATE_GRACE;
use super::requests::{ATTEMPTS, DAMAGED, Fate};
use crate::ledger::Ledger;
use crate::linker::{Assignment, Goal, words};

use crate::state::data::to_text;
use crate::state::parse::parse;
use crate::state::show::{Limits, Reading, show};
use crate::state::snapshot::{Reader, Snapshot};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub hot_zone: Share,
    pub heap: Share,
    /// The most that it has held. Native code on the host has a stack of its own, which is not measured.
    pub stack: Option<Share>,
    /// `None` where flash holds no program.
    pub differs_from_flash: Option<bool>,
}

/// In bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    pub used: u32,
    pub size: u32,
}

/// A value is read in a sleep or between rounds if one comes this soon, and otherwise between two turns of a loop.
const READ_GRACE: Duration = Duration::from_millis(50);

const NOT_NOW: &str = "a patch is waiting for the program";

impl Session {
    /// The full name of a variable or a part of one.
    pub fn resolve(&self, path: &str) -> Result<String, String> {
        self.ledger.place(path).map(|place| place.name)
    }

    pub fn variables(&self) -> Vec<String> {
        self.ledger.places(|_| true).into_iter().map(|place| place.name).collect()
    }

    /// Gives their values as they were at one moment. The inner error is for the user.
    pub fn read(&mut self, paths: &[&str]) -> Result<Result<Vec<Reading>, String>> {
        self.read_within(paths, Limits::WATCH)
    }

    /// The same in full, as Zio data.
    pub fn read_data(&mut self, paths: &[String]) -> Result<Result<Vec<Value>, String>> {
        let readings = self.read_within(&Vec::from_iter(paths.iter().map(String::as_str)), Limits::WHOLE)?;
        let whole = |(reading, path): (Reading, &String)| {
            reading.data.ok_or_else(|| format!("`{path}` is too large, or holds itself"))
        };
        Ok(readings.and_then(|readings| readings.into_iter().zip(paths).map(whole).collect()))
    }

    fn read_within(&mut self, paths: &[&str], limits: Limits) -> Result<Result<Vec<Reading>, String>> {
        if let Some(why) = paths.iter().find_map(|path| self.resolve(path).err()) {
            return Ok(Err(why));
        }
        self.snapshot(0, (READ_GRACE, STATE_GRACE), |ledger, reader| {
            paths.iter().flat_map(|path| ledger.place(path)).map(|place| show(&place, reader, limits)).collect()
        })
    }

    pub fn write_data(&mut self, path: &str, value: &Value) -> Result<Result<(), String>> {
        match self.ledger.place(path).and_then(|place| to_text(value, place.ty, 0)) {
            Ok(text) => self.set(path, &text),
            Err(why) => Ok(Err(why)),
        }
    }

    pub fn set(&mut self, path: &str, text: &str) -> Result<Result<(), String>> {
        let found = self.ledger.place(path).and_then(|place| Ok((parse(text, place.ty)?, place)));
        let (value, place) = match found {
            Ok(_) if self.is_patching() => return Ok(Err(NOT_NOW.into())),
            Ok(_) if !self.can_patch() => return Ok(Err("the program is not running".into())),
            Ok(found) => found,
            Err(why) => return Ok(Err(why)),
        };
        let (name, address, schema) = (place.name, place.address, place.ty.schema());
        let ty = schema.0.root().part(schema.1);
        // Any commit takes a paused program up again, which a plain copy would not.
        if ty.counting.is_none() && self.state != State::Paused {
            let data = words(&value.bytes);
            let copy = |buffer| vec![Move { to: address, pointer: 0, offset: buffer, len: ty.size }];
            for _ in 0..ATTEMPTS {
                match self.exchange_with(0, (&data, 0), &copy, (READ_GRACE, STATE_GRACE))? {
                    Ok(None) => self.follow()?,
                    other => return Ok(other.map(|_| ())),
                }
            }
            return Ok(Err(DAMAGED.into()));
        }
        let Some(image) = self.image.clone() else { return Ok(Err("the program's source has errors".into())) };
        let assignment = Assignment { name: &name, address, ty, value: Arc::new(value) };
        for _ in 0..ATTEMPTS {
            let mut plan = match self.plan_with_room(&image, || Goal::Assign(&assignment))? {
                Ok(plan) => plan,
                Err(why) => return Ok(Err(why)),
            };
            let grace = if self.state == State::Looping { STATE_GRACE } else { READ_GRACE };
            match self.transact(&mut plan, grace)? {
                Fate::Committed => {
                    self.resume();
                    return Ok(Ok(()));
                }
                Fate::Undone if let Some(why) = self.why_undone(&plan)? => return Ok(Err(why)),
                Fate::Undone | Fate::Untried => self.follow()?,
            }
        }
        Ok(Err(DAMAGED.into()))
    }

    pub fn usage(&mut self) -> Result<Usage> {
        let Ledger { layout, zone, variables, outline, flashed, .. } = &self.ledger;
        let count = variables
            .values()
            .find(|placed| placed.variable.is_lasting && placed.variable.id.name.ends_with("bytes_in_use"));
        let [heap] = count.map_or(Ok([0]), |count| self.device.read(count.address))?;
        let (size, shared_stack) =
            (layout.zone.len() as u32, self.device.identity.ram_end.saturating_sub(layout.stack_bottom));
        let own_stack = self.interface.has_own_stack(self.ledger.is_interpreted);
        let stack = self
            .device
            .stack_used()?
            .map(|(used, painted)| Share { used, size: if own_stack { painted } else { shared_stack } });
        Ok(Usage {
            hot_zone: Share { used: size - zone.free_bytes(), size },
            heap: Share { used: heap, size: layout.heap.len() as u32 },
            stack,
            differs_from_flash: flashed.map(|flashed| flashed != outline.digest),
        })
    }

    /// Whether all that the last patch has replaced has been dealt with.
    pub fn is_settled(&self) -> bool {
        self.ledger.lingering.is_empty() && !self.needs_sweep && !self.is_patching()
    }

    /// The bytes of the loader's RAM that are neither table, hot zone, heap nor stack.
    pub fn overhead(&self) -> u32 {
        let layout = &self.ledger.layout;
        layout.zone.start - layout.control - layout.slots * 4
    }

    /// How many blocks and slots the host keeps track of.
    pub fn entries(&self) -> usize {
        self.ledger.blocks.len() + self.ledger.slots.len() + self.ledger.held.len()
    }

    pub(super) fn snapshot<T>(
        &mut self,
        flags: u32,
        times: (Duration, Duration),
        walk: impl Fn(&Ledger, &mut Reader) -> Result<T>,
    ) -> Result<Result<T, String>> {
        if self.is_patching() {
            return Ok(Err(NOT_NOW.into()));
        }
        let mut snapshot = Snapshot::default();
        for _ in 0..ATTEMPTS * 2 {
            let found = walk(&self.ledger, &mut Reader { snapshot: &mut snapshot, device: &mut self.device })?;
            if snapshot.is_whole {
                return Ok(Ok(found));
            }
            match self.exchange(flags, snapshot.size(), |buffer| snapshot.moves(buffer), times)? {
                Ok(Some(copy)) => snapshot.take_copy(&copy),
                Ok(None) => self.follow()?,
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Err("it changes too quickly to be read".into()))
    }

    pub(super) fn exchange(
        &mut self,
        flags: u32,
        len: u32,
        moves: impl Fn(u32) -> Vec<Move>,
        times: (Duration, Duration),
    ) -> Result<Result<Option<Vec<u8>>, String>> {
        self.exchange_with(flags, (&[], len), &moves, times)
    }

    /// It need not be marked as taken: nothing else is staged before a request is answered or withdrawn.
    fn room_for(&mut self, len: u32) -> Result<Option<u32>> {
        let mailbox = self.ledger.layout.mailbox();
        if len as usize <= mailbox.len() {
            return Ok(Some(mailbox.start));
        }
        if self.needs_sweep {
            self.sweep()?;
        }
        let zone = &mut self.ledger.zone;
        Ok(zone.take_for_transfer(len).inspect(|&start| zone.give_back(start..start + len)))
    }

    /// Has the loader make moves to and from a buffer, which starts with `data` and has `len` more bytes. Gives those,
    /// or `None` if it is worth trying again.
    fn exchange_with(
        &mut self,
        flags: u32,
        (data, len): (&[u32], u32),
        moves: &dyn Fn(u32) -> Vec<Move>,
        (grace, limit): (Duration, Duration),
    ) -> Result<Result<Option<Vec<u8>>, String>> {
        let (head, sent) = (record::size(1, 0, moves(0).len()), data.len() as u32 * 4);
        let total = (head + sent).saturating_add(len);
        let Some(start) = self.room_for(total)? else { return Ok(Err("the hot zone is full".into())) };
        let (nonce, generation, moves) = (self.ledger.nonce, self.generation(), &moves(start + head));
        let ranges = vec![(start + head, data)];
        let record = record::Draft { nonce, base: generation, generation, flags, ranges, writes: &[], moves }.encode();
        self.device.link.write(start, &[&record, data].concat())?;
        self.send_record(start)?;
        let asked = std::time::Instant::now();
        Ok(match self.answer(grace, limit)? {
            Some(Outcome::Done) => Ok(Some(self.device.read_bytes(start + head + sent, len)?)),
            Some(_) => Ok(None),
            None => {
                let is_late = asked.elapsed() >= limit;
                self.request(autolive_vm::control::Request::Withdraw, super::requests::GRACE)?;
                if is_late { Err("the program does not reach a loop or a sleep".into()) } else { Ok(None) }
            }
        })
    }
}
