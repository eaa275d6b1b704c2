//! Asking the loader for something, over a link that may drop or damage any write.
//!
//! A request is answered or withdrawn before the next is staged. The status tells how far a withdrawn one came.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use autolive_vm::control::{Outcome, Request, Status};

use super::Session;
use crate::linker::Plan;

pub(super) const ATTEMPTS: u32 = 4;
pub(super) const DAMAGED: &str = "it was damaged on its way to the board; save again, or try a lower `--speed`";

/// A request waits this long for a sleep or the end of a round, before it breaks into a loop.
pub(super) const GRACE: Duration = Duration::from_millis(5);
/// For what must not break into one.
pub(super) const FOR_EVER: Duration = Duration::from_secs(1 << 32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Committed,
    /// Its routine trapped, or was cut short.
    Undone,
    Untried,
}

pub(super) struct Wait {
    pub start: Instant,
    grace: Duration,
    pause: Duration,
}

pub(super) enum Heard {
    Reply(Outcome),
    Nothing,
    /// The loader does not have the request as it was sent.
    Lost,
}

impl Wait {
    pub(super) fn new(grace: Duration) -> Wait {
        // An emulator wakes once a millisecond, and each poll is a round trip.
        Wait { start: Instant::now(), grace, pause: Duration::from_micros(1200) }
    }
}

impl Session {
    pub(super) fn listen(&mut self, wait: &mut Wait) -> Result<Heard> {
        self.device.link.wait(wait.pause);
        wait.pause = (wait.pause * 5 / 4).min(Duration::from_millis(10));
        if let Some(outcome) = self.device.reply()? {
            return Ok(Heard::Reply(outcome));
        }
        // The loader clears it when it finds nothing to do, so it is set again each time.
        if wait.start.elapsed() >= wait.grace {
            self.device.ask_for_attention()?;
        }
        if wait.start.elapsed() > GRACE && self.drain()?.is_some_and(|status| self.device.has_lost_request(&status)) {
            return Ok(Heard::Lost);
        }
        Ok(Heard::Nothing)
    }

    fn ensure_wanted(&self, start: Instant) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) && start.elapsed() > Duration::from_millis(500) {
            bail!("the program does not stop");
        }
        Ok(())
    }

    /// `None` if the request was lost, or the time is up.
    pub(super) fn answer(&mut self, grace: Duration, limit: Duration) -> Result<Option<Outcome>> {
        let (mut wait, mut has_warned) = (Wait::new(grace), false);
        let answer = loop {
            match self.listen(&mut wait).and_then(|heard| self.ensure_wanted(wait.start).map(|()| heard)) {
                Ok(Heard::Reply(outcome)) => break Ok(Some(outcome)),
                Ok(Heard::Nothing) if wait.start.elapsed() < limit => {}
                Ok(Heard::Nothing | Heard::Lost) => break Ok(None),
                Err(error) => break Err(error),
            }
            if wait.start.elapsed() > Duration::from_secs(5) && !std::mem::replace(&mut has_warned, true) {
                let activity = "Waiting for the program to reach a loop or a sleep; resetting the board ends it";
                self.options.dialogue.progress(Some(activity));
            }
        };
        if has_warned {
            self.options.dialogue.progress(None);
        }
        answer
    }

    /// For a request that does no harm if it is served twice.
    pub(super) fn request(&mut self, request: Request, grace: Duration) -> Result<Outcome> {
        let start = Instant::now();
        loop {
            self.device.send(request)?;
            if let Some(outcome) = self.answer(grace, FOR_EVER)? {
                return Ok(outcome);
            }
            self.ensure_wanted(start)?;
            if start.elapsed() > Duration::from_secs(10) {
                return Err(anyhow::anyhow!("what is written to it does not arrive").context(crate::Lost));
            }
        }
    }

    pub(super) fn status(&mut self) -> Result<Status<u32>> {
        let start = Instant::now();
        loop {
            if let Some(status) = self.drain()? {
                return Ok(status);
            }
            self.ensure_wanted(start)?;
            self.device.link.wait(Duration::from_millis(1));
        }
    }

    pub(super) fn send_record(&mut self, address: u32) -> Result<()> {
        self.device.send(Request::Commit(address - self.device.link.control_address()))
    }

    /// From here until `settle`, the target may commit the plan at any moment.
    pub(super) fn launch(&mut self, plan: &mut Plan) -> Result<()> {
        let record = self.ledger.pending.insert(std::mem::take(&mut plan.commit)).record;
        self.remember()?;
        plan.writes.iter().try_for_each(|(address, words)| self.device.link.write(*address, words))?;
        self.send_record(record)
    }

    /// Brings the ledger in line with what came of the pending commit. With no outcome, that is withdrawn first.
    pub(super) fn settle(&mut self, outcome: Option<Outcome>) -> Result<Fate> {
        let fate = match outcome {
            Some(Outcome::Done) => Fate::Committed,
            Some(Outcome::RoutineTrapped) => Fate::Undone,
            Some(Outcome::Corrupt | Outcome::Stale) => Fate::Untried,
            None => {
                self.status()?;
                self.request(Request::Withdraw, GRACE)?;
                let (status, generation) =
                    (self.status()?, self.ledger.pending.as_ref().map(|commit| commit.generation));
                match status.latest {
                    latest if status.nonce != self.ledger.nonce || Some(latest >> 1) != generation => Fate::Untried,
                    latest if latest & 1 == 1 => Fate::Committed,
                    _ => Fate::Undone,
                }
            }
        };
        match (self.ledger.pending.take(), fate) {
            (Some(commit), Fate::Committed) => self.ledger.confirm(commit),
            (Some(commit), Fate::Undone) => self.ledger.confirm_undone(commit),
            (Some(commit), Fate::Untried) => self.ledger.abandon(commit),
            (None, _) => {}
        }
        self.release_code();
        self.needs_sweep = true;
        Ok(fate)
    }

    pub(super) fn transact(&mut self, plan: &mut Plan, grace: Duration) -> Result<Fate> {
        self.launch(plan)?;
        let outcome = self.answer(grace, FOR_EVER)?;
        self.settle(outcome)
    }
}
