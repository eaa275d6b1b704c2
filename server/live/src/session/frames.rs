//! The frames that keep a patch from taking effect: functions that do not return, and loops that have run away.

use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_vm::control::{Outcome, Request, State};
use autolive_vm::record;

use super::patching::{LINGERING, STATE_GRACE};
use super::requests::GRACE;
use super::{Happening, Session};
use crate::ledger::Reference;

/// How long the program goes without a sleep or the end of a round.
pub(super) struct Pulse {
    pub rests: u32,
    since: Instant,
    /// Of the stretches that ended by themselves.
    longest: Duration,
    /// Whether a patch has come during this one, and may be what ends it.
    pub is_patched: bool,
}

impl Pulse {
    pub(super) fn new(rests: u32) -> Pulse {
        Pulse { rests, since: Instant::now(), longest: Duration::ZERO, is_patched: false }
    }

    pub(super) fn feel(&mut self, rests: u32) {
        if rests != self.rests {
            let stretch =
                if self.is_patched { Duration::ZERO } else { self.since.elapsed().min(Duration::from_secs(30)) };
            *self = Pulse { longest: self.longest.max(stretch), ..Pulse::new(rests) };
        }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.since.elapsed() > Duration::from_secs(1).max(self.longest * 2)
    }
}

impl Session {
    /// Gives the code of the live frames, innermost first, and where the innermost of its authors' is.
    pub(super) fn inspect(&mut self) -> Result<(Vec<u32>, String)> {
        if self.request(Request::Inspect, GRACE)? != Outcome::Done {
            return Ok(Default::default());
        }
        let report = self.device.report()?;
        let (frames, is_whole) = self.ledger.frames(&self.engine, &report);
        let addresses = Vec::from_iter(frames.iter().map(|frame| frame.address));
        let function = frames.iter().find(|frame| frame.code.is_authored).map(|frame| frame.code.id.name.to_string());
        // A trap may have overwritten the report, or a rollback have left frames that the ledger does not know as old.
        let status = self.status()?;
        if (is_whole || report.frame_count == 0) && status.traps == self.traps && status.generation == self.generation()
        {
            self.ledger.lingering = addresses.iter().copied().collect();
            self.needs_sweep = true;
        }
        Ok((addresses, function.unwrap_or_default()))
    }

    /// Some time after a patch, deals with the frames that have kept it from taking effect.
    pub(super) fn look_for_old_frames(&mut self) -> Result<()> {
        let is_due = |&mut (patched, rests): &mut (Instant, u32)| match self.pulse.rests == rests {
            // The new code has a moment to end the loop by itself.
            true => self.pulse.has_stopped() && patched.elapsed() > Duration::from_millis(100),
            false => patched.elapsed() > LINGERING,
        };
        let Some((_, rests)) = self.inspection.take_if(is_due) else { return Ok(()) };
        if self.ledger.lingering.is_empty() || !matches!(self.state, State::SettingUp | State::Looping | State::Ended) {
            return Ok(());
        }
        let (frames, innermost) = self.inspect()?;
        let old = frames
            .iter()
            .filter(|&&address| self.ledger.is_outdated(address))
            .filter_map(|&address| self.ledger.code(address));
        let mut edited = Vec::from_iter(old.filter(|code| code.is_authored).map(|code| code.id.name.clone()));
        edited.dedup();
        if self.pulse.rests == rests && !frames.is_empty() {
            // That costs the state, so it is only for a loop that cannot end by itself.
            if self.state == State::SettingUp && !edited.is_empty() && !self.may_be_waiting(&frames) {
                self.happenings.push(Happening::Stuck(innermost));
                return Ok(());
            }
            if self.state != State::SettingUp && (!edited.is_empty() || !self.may_be_waiting(&frames)) {
                self.notice(format!("`{innermost}` was caught in a loop, so its round was cut short"));
                return self.end_round();
            }
        }
        for name in edited {
            self.notice(format!(
                "`{name}` has not returned since it was edited, so it still runs its old code; restart if it never does"
            ));
        }
        Ok(())
    }

    /// Whether the innermost function that has a loop could be waiting for something outside the program.
    fn may_be_waiting(&self, frames: &[u32]) -> bool {
        let authored =
            frames.iter().copied().find(|&address| self.ledger.code(address).is_some_and(|code| code.is_authored));
        self.ledger.reach(authored.map(Reference::Block), |_| false).into_iter().any(|reference| {
            matches!(reference, Reference::Block(address) if self.ledger.code(address).is_some_and(|code| code.looks_outside))
        })
    }

    fn end_round(&mut self) -> Result<()> {
        _ = self.exchange(record::ENDS_ROUND, 0, |_| Vec::new(), (Duration::ZERO, STATE_GRACE))?;
        self.pulse = Pulse::new(self.status()?.rests);
        Ok(())
    }
}
