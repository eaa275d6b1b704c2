//! Programs that outlive a session: one that is stored in flash, and one that a board is found running.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use autolive_ir::image::Image;
use autolive_vm::control::{self, State};

use super::Session;
use super::requests::ATTEMPTS;
use crate::engine::Engine;
use crate::ledger::Ledger;
use crate::linker::{Goal, words};
use crate::zone::Zone;

/// The magic word, the version, the address of the record, and the address and the length of the manifest.
const HEADER: u32 = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Found {
    Nothing,
    /// The session has taken it up, with its state.
    Program,
    /// It says why the session cannot. The program runs on until a start replaces it.
    Stranger(&'static str),
}

impl Session {
    /// Takes up whatever the target runs, without disturbing it.
    pub fn attach(&mut self) -> Result<Found> {
        self.is_live = true;
        let (status, manifest) = (self.status()?, self.manifest()?);
        let is_interpreted = matches!(self.engine, Engine::Interpreter(_));
        let objection = |ledger: &Ledger| match () {
            () if ledger.project != self.options.project.name => Some("the board runs another project's program"),
            () if ledger.is_interpreted != is_interpreted => Some("the board runs the program on the other engine"),
            () => None,
        };
        self.flashed = manifest.clone().filter(|flashed| objection(flashed).is_none());
        let state = State::from_word(status.state).unwrap_or(State::Empty);
        let has_ended = matches!(state, State::Trapped | State::Aborting)
            || state == State::Ended && self.interface.functions.is_empty();
        let ledger = match if status.nonce == 0 { manifest } else { Ledger::load(status.nonce) } {
            _ if status.generation == 0 => return Ok(Found::Nothing),
            Some(ledger) => objection(&ledger).map_or(Ok(ledger), Err),
            None if status.nonce == 0 => Err("the board runs a release build, which cannot be patched"),
            None => Err("the board runs a program that this computer has no record of"),
        };
        self.ledger = match ledger {
            Ok(ledger) => ledger,
            Err(_) if has_ended => return Ok(Found::Nothing),
            Err(why) => return Ok(Found::Stranger(why)),
        };
        (self.traps, self.dropped, self.state) = (status.traps_seen, status.output_dropped, State::SettingUp);
        self.device.output = self.ledger.layout.output.clone();
        // What a full ring holds is from long ago, and lacks what came after.
        let is_full = status.output_written.wrapping_sub(status.output_read) as usize >= self.device.output.len();
        self.device.skip_output(if is_full { status.output_written } else { status.output_read })?;
        self.output.skips_line = is_full;
        if status.nonce == 0 {
            self.adopt()?;
        }
        self.dropped = self.device.status()?.map_or(self.dropped, |status| status.output_dropped);
        self.device.set_patience(self.patience())?;
        self.settle(None)?;
        self.follow()?;
        Ok(Found::Program)
    }

    fn adopt(&mut self) -> Result<()> {
        self.ledger.nonce = self.new_nonce()?;
        self.remember()?;
        for _ in 0..ATTEMPTS {
            self.device.set_nonce(self.ledger.nonce)?;
            if self.device.status()?.is_some_and(|status| status.nonce == self.ledger.nonce) {
                return Ok(());
            }
        }
        bail!("what is written to the board does not arrive; try a lower `--speed`")
    }

    fn manifest(&mut self) -> Result<Option<Ledger>> {
        let [start, end] = self.device.identity.store;
        if end.saturating_sub(start) < HEADER {
            return Ok(None);
        }
        let [magic, version, _, address, len] = self.device.read(start)?;
        if [magic, version] != [control::MAGIC, control::VERSION] || len > self.device.room(address) {
            return Ok(None);
        }
        let ledger = Ledger::decode(&self.device.read_bytes(address, len)?);
        Ok(ledger.filter(|ledger| ledger.identity == self.device.stored_identity()))
    }

    /// Stores the program and resets the board, which then runs it. Only a live build can be patched afterwards. Gives
    /// the bytes of flash that it takes. The session is of no use afterwards.
    pub fn flash(mut self, image: &Arc<Image>, is_live: bool) -> Result<u32> {
        let (image, [start, end]) = (self.bind(image, None).map_err(|why| anyhow!(why))?, self.store()?);
        let (mut ledger, mut flash) = (self.new_ledger(&image, is_live, true)?, Zone::new(start + HEADER..end));
        let goal = Goal::Store { settings: &self.settings(&ledger, 0), flash: &mut flash };
        let plan = self.plan_apart(&mut ledger, &image, goal)?;
        let (record, mut writes) = (plan.commit.record, plan.writes);
        ledger.confirm(plan.commit);
        (ledger.has_loop, ledger.flashed) = (image.step.is_some(), Some(ledger.outline.digest));
        ledger.sweep();
        let manifest = if is_live { ledger.encode(9)? } else { Vec::new() };
        let address =
            flash.take(crate::zone::padded(manifest.len())).context("the program does not fit in the flash")?;
        writes.push((address, words(&manifest)));
        writes.push((start, vec![control::MAGIC, control::VERSION, record, address, manifest.len() as u32]));
        let last = writes.iter().map(|(address, words)| address + words.len() as u32 * 4).max().unwrap_or(start);
        let mut bytes = vec![0xFF; (last - start) as usize];
        for (address, words) in writes {
            let own = words.iter().flat_map(|word| word.to_le_bytes());
            bytes[(address - start) as usize..].iter_mut().zip(own).for_each(|(byte, own)| *byte = own);
        }
        self.device.link.flash(start, &bytes)?;
        if self.status()?.generation == 0 {
            bail!("the program was written, but the board does not start it");
        }
        Ok(last - start)
    }

    /// Takes a stored program away, and resets the board.
    pub fn erase(mut self) -> Result<()> {
        let [start, _] = self.store()?;
        self.device.link.flash(start, &[0; HEADER as usize])
    }

    fn store(&self) -> Result<[u32; 2]> {
        let [start, end] = self.device.identity.store;
        match &self.options.board {
            crate::Board::Sim => bail!("the simulator has no flash; name a board with `--board`"),
            _ if end.saturating_sub(start) > HEADER => Ok([start, end]),
            _ if self.options.firmware.is_some() => {
                bail!("the firmware sets no flash aside; give its config a `store_address` and a `store_size`")
            }
            _ => bail!("the firmware leaves no flash for a program"),
        }
    }
}
