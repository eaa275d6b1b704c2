//! Keeping room in the hot zone and in the table.

use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_ir::image::Image;
use autolive_vm::control::{Request, State};
use autolive_vm::record;

use super::Session;
use super::patching::STATE_GRACE;
use super::requests::{FOR_EVER, Fate, GRACE};

use crate::engine::Engine;
use crate::linker::{Goal, Plan, Refusal, compact};
use crate::state::census::census;

/// With this many blocks that only the state may hold, it is worth finding out.
const DOUBTFUL_BLOCKS: usize = 64;

const ROUND_PATIENCE: Duration = Duration::from_secs(1);

/// From the cheapest. Each tells whether it has done anything.
const REMEDIES: [fn(&mut Session) -> Result<bool>; 11] = [
    |session| Ok(session.needs_sweep),
    Session::look_at_frames,
    Session::look_at_state,
    Session::disarm,
    Session::look_at_state,
    Session::compact,
    Session::wait_for_round,
    Session::compact,
    Session::wait_for_round,
    Session::compact,
    Session::wait_for_round,
];

impl Session {
    /// Gives up more and more of what is only kept in case, until the plan fits. The inner error is for the user.
    pub(super) fn plan_with_room<'a>(
        &mut self,
        image: &Image,
        goal: impl Fn() -> Goal<'a>,
    ) -> Result<Result<Plan, String>> {
        let mut remedies = REMEDIES.into_iter();
        while self.generation() != 0 {
            let reason = match self.plan(image, goal()) {
                Ok(plan) => return Ok(Ok(plan)),
                Err(Refusal { reason, needs_room: false }) => return Ok(Err(reason)),
                Err(Refusal { reason, needs_room: true }) => reason,
            };
            if remedies
                .find_map(|remedy| remedy(self).map(|helped| helped.then_some(())).transpose())
                .transpose()?
                .is_none()
            {
                return Ok(Err(reason));
            }
            self.sweep()?;
        }
        Ok(Err("the board was reset meanwhile".into()))
    }

    fn look_at_frames(&mut self) -> Result<bool> {
        Ok(!self.ledger.lingering.is_empty() && self.inspect().map(|_| true)?)
    }

    /// Frames hold literals too, so the census is taken between rounds, or not at all.
    fn look_at_state(&mut self) -> Result<bool> {
        if self.ledger.doubtful().0 == 0 || self.state == State::SettingUp {
            return Ok(false);
        }
        if let Ok(held) = self.snapshot(record::BETWEEN_ROUNDS, (FOR_EVER, STATE_GRACE), census)? {
            self.ledger.take_census(held);
        }
        self.sweep()?;
        self.left_by_census = self.ledger.doubtful();
        Ok(true)
    }

    fn disarm(&mut self) -> Result<bool> {
        if self.ledger.undo.is_none() {
            return Ok(false);
        }
        self.request(Request::Disarm, GRACE)?;
        // It may have gone back at the last moment.
        self.status()?;
        self.follow()?;
        self.ledger.undo = None;
        self.look_at_frames().map(|_| true)
    }

    /// The host's own code does not lie in the zone, and cannot be moved.
    fn compact(&mut self) -> Result<bool> {
        if matches!(self.engine, Engine::Host(_)) || self.generation() == 0 {
            return Ok(false);
        }
        let Some(mut plan) = compact::plan(&mut self.ledger, &self.engine, &mut self.device)? else { return Ok(false) };
        if self.transact(&mut plan, GRACE)? != Fate::Committed {
            self.follow()?;
        }
        self.look_at_frames().map(|_| true)
    }

    /// Code that has been moved or replaced keeps its old place for as long as the round that is in it.
    fn wait_for_round(&mut self) -> Result<bool> {
        let start = Instant::now();
        while self.state == State::Looping && !self.ledger.lingering.is_empty() && start.elapsed() < ROUND_PATIENCE {
            self.device.link.wait(Duration::from_millis(1));
            self.follow()?;
        }
        Ok(self.needs_sweep)
    }

    pub(super) fn sweep(&mut self) -> Result<()> {
        self.needs_sweep = false;
        let has_freed = self.ledger.sweep();
        self.release_code();
        if has_freed { self.remember() } else { Ok(()) }
    }

    /// Reclaims what it can, and asks the target only when much is in doubt.
    pub(super) fn tidy(&mut self) -> Result<()> {
        if !self.needs_sweep || !self.is_live || self.generation() == 0 {
            return Ok(());
        }
        self.sweep()?;
        // What the last census left is probably still held.
        let ((blocks, bytes), (known_blocks, known_bytes)) = (self.ledger.doubtful(), self.left_by_census);
        let has_grown = blocks >= known_blocks + DOUBTFUL_BLOCKS
            || bytes.saturating_sub(known_bytes) as usize >= self.ledger.layout.zone.len() / 8;
        if has_grown {
            self.look_at_state()?;
        }
        Ok(())
    }
}
