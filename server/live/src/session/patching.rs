//! Offering an image to the running program, and making sure that it takes effect or that the user knows why not.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_ir::image::Image;
use autolive_vm::control::State;
use autolive_vm::record;

use super::requests::{ATTEMPTS, DAMAGED, FOR_EVER, Fate, GRACE, Heard, Wait};
use super::{Happening, Pulse, Session};

use crate::linker::{Goal, Plan, RESTART};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Patch {
    /// The code is the same.
    Unchanged,
    Applied {
        generation: u32,
        fragments: Vec<Arc<str>>,
        migrated: Vec<Arc<str>>,
        bytes: usize,
        round_trips: u64,
        linked: Instant,
    },
    /// The old program runs on.
    Refused(String),
}

pub(super) struct Pending {
    image: Arc<Image>,
    plan: Plan,
    generation: u32,
    edits_setup: bool,
    wait: Wait,
    attempts: u32,
    /// The link's count when it was sent.
    round_trips: u64,
    has_told: bool,
}

/// A commit that changes state waits this long, since the frames that it would break into may hold the old values.
pub(super) const STATE_GRACE: Duration = Duration::from_secs(2);
/// A function that is still on the stack this long after a patch is taken not to return.
pub(super) const LINGERING: Duration = Duration::from_millis(1500);

impl Session {
    /// A later `poll` tells what comes of it. An earlier offer that still waits is withdrawn.
    pub fn offer(&mut self, image: &Arc<Image>) -> Result<()> {
        self.withdraw_offer()?;
        match self.update_simulation().and_then(|simulation| self.bind(image, simulation.as_deref())) {
            Ok(image) => {
                self.image = Some(image.clone());
                self.attempt(image, 0, false)?;
            }
            Err(why) => self.refuse(why),
        }
        Ok(())
    }

    /// Whether an offer is waiting for the program.
    pub fn is_patching(&self) -> bool {
        self.pending.is_some()
    }

    pub fn withdraw_offer(&mut self) -> Result<()> {
        if self.pending.is_none() {
            return Ok(());
        }
        let fate = self.settle(None)?;
        match self.pending.take() {
            Some(pending) if fate == Fate::Committed => self.conclude(pending, fate),
            // A routine that was cut short has left no report.
            _ => self.follow(),
        }
    }

    fn refuse(&mut self, why: String) {
        self.happenings.push(Happening::Patch(Patch::Refused(why)));
    }

    fn attempt(&mut self, image: Arc<Image>, attempts: u32, ends_round: bool) -> Result<()> {
        self.send_patch(image, attempts, ends_round)?.unwrap_or_else(|why| self.refuse(why));
        Ok(())
    }

    /// The inner error is the reason for a refusal.
    fn send_patch(&mut self, image: Arc<Image>, attempts: u32, ends_round: bool) -> Result<Result<(), String>> {
        if self.generation() == 0 {
            return Ok(Err("the board was reset meanwhile".into()));
        }
        if let Some(why) = self.why_too_late(&image) {
            return Ok(Err(why));
        }
        // The simulation cannot go back with it.
        let may_roll_back = self.options.rolls_back && self.swapped.is_empty();
        let mut plan = match self.plan_with_room(&image, || Goal::Patch { may_roll_back, ends_round })? {
            Ok(plan) => plan,
            Err(why) => return Ok(Err(why)),
        };
        let edits_setup = self.ledger.outline.setup != image.setup;
        if plan.writes.is_empty() {
            (self.ledger.outline, self.ledger.matched) = (plan.commit.outline, Some(image));
            self.happenings.push(Happening::Patch(Patch::Unchanged));
            self.tell_of_setup(edits_setup);
            return Ok(Ok(()));
        }
        if let Some(why) = self.why_not_migrated(&plan) {
            self.ledger.abandon(plan.commit);
            self.release_code();
            return Ok(Err(why));
        }
        let grace = match self.state {
            _ if ends_round => Duration::ZERO,
            _ if plan.flags & record::BETWEEN_ROUNDS != 0 => FOR_EVER,
            State::Looping if plan.flags & record::HAS_ROUTINE != 0 => STATE_GRACE,
            _ => GRACE,
        };
        let (generation, round_trips, wait) =
            (plan.commit.generation, self.device.link.round_trips(), Wait::new(grace));
        let launched = self.launch(&mut plan);
        self.pending =
            Some(Pending { image, plan, generation, edits_setup, wait, attempts, round_trips, has_told: false });
        launched.map(Ok)
    }

    pub(super) fn why_too_late(&self, image: &Image) -> Option<String> {
        (self.state == State::Ended && image.step.is_some() && !self.ledger.has_loop)
            .then(|| format!("the program has ended, so its new main loop would never run; {RESTART}"))
    }

    pub(super) fn why_not_migrated(&self, plan: &Plan) -> Option<String> {
        let name = plan.migrated.first().filter(|_| self.state == State::SettingUp && !self.ledger.has_loop)?;
        let why = format!("`{name}` can be migrated only between two rounds of a main loop, and the program has none");
        Some(format!("{why}; {RESTART}"))
    }

    pub(super) fn await_offer(&mut self) -> Result<()> {
        let Some(mut pending) = self.pending.take() else { return Ok(()) };
        match self.hear_of(&mut pending) {
            Ok(Some(fate)) => self.conclude(pending, fate),
            other => {
                self.pending = Some(pending);
                other.map(|_| ())
            }
        }
    }

    fn hear_of(&mut self, pending: &mut Pending) -> Result<Option<Fate>> {
        let flags = pending.plan.flags;
        match self.listen(&mut pending.wait)? {
            Heard::Reply(outcome) => return self.settle(Some(outcome)).map(Some),
            Heard::Lost => return self.settle(None).map(Some),
            Heard::Nothing if self.must_end_round(flags) && self.status()?.latest >> 1 != pending.generation => {
                return self.settle(None).map(Some);
            }
            Heard::Nothing => {}
        }
        if pending.wait.start.elapsed() > STATE_GRACE + LINGERING && !std::mem::replace(&mut pending.has_told, true) {
            let cause = match self.status()?.latest >> 1 == pending.generation {
                true => "for an initialiser to end",
                false if flags & record::BETWEEN_ROUNDS != 0 => {
                    "for the end of a round of the main loop, since it migrates state"
                }
                false => "for the program to reach a loop or a sleep",
            };
            self.notice(format!("the patch waits {cause}; another save or a restart takes its place"));
        }
        Ok(None)
    }

    /// Whether a commit with these flags waits for a round that will not end.
    fn must_end_round(&self, flags: u32) -> bool {
        let waits = flags & (record::BETWEEN_ROUNDS | record::ENDS_ROUND) == record::BETWEEN_ROUNDS;
        waits && matches!(self.state, State::Looping | State::Ended) && self.pulse.has_stopped()
    }

    pub(super) fn conclude(&mut self, pending: Pending, fate: Fate) -> Result<()> {
        let flags = pending.plan.flags;
        match fate {
            Fate::Committed => self.applied(pending),
            Fate::Undone if let Some(why) = self.why_undone(&pending.plan)? => self.refuse(why),
            Fate::Undone | Fate::Untried if pending.attempts + 1 < ATTEMPTS => {
                self.follow()?;
                let ends_round = flags & record::ENDS_ROUND != 0 || self.must_end_round(flags);
                self.attempt(pending.image, pending.attempts + 1, ends_round)?;
            }
            Fate::Undone | Fate::Untried => self.refuse(DAMAGED.into()),
        }
        Ok(())
    }

    fn applied(&mut self, pending: Pending) {
        let Pending { plan, generation, wait, .. } = pending;
        let (bytes, round_trips) = (plan.bytes(), self.device.link.round_trips().saturating_sub(pending.round_trips));
        let Plan { mut fragments, migrated, reinitialised, losses, flags, .. } = plan;
        if !self.swapped.is_empty() {
            fragments.retain(|name| pending.image.imports.iter().all(|import| import.id.name != *name));
            fragments.append(&mut self.swapped);
        }
        let applied = Patch::Applied { generation, fragments, migrated, bytes, round_trips, linked: wait.start };
        self.happenings.push(Happening::Patch(applied));
        self.ledger.matched = Some(pending.image);
        self.tell_of_setup(pending.edits_setup);
        reinitialised.iter().for_each(|name| self.notice(format!("`{name}` starts again from its new initialiser")));
        if !losses.is_empty() {
            self.notice(format!("the migration has dropped {}", losses.join(", and ")));
        }
        if flags & record::ENDS_ROUND != 0 {
            self.notice("a round of the main loop did not end, and was cut short".into());
            self.pulse = Pulse::new(self.pulse.rests);
        }

        self.inspection = Some((Instant::now(), self.pulse.rests));
        self.pulse.is_patched = true;
        self.resume();
    }

    /// The loader takes a paused program up again at any commit.
    pub(super) fn resume(&mut self) {
        if matches!(self.state, State::Paused | State::Faulting) {
            self.state = if self.ledger.has_loop { State::Looping } else { State::Ended };
        }
    }

    fn tell_of_setup(&mut self, is_edited: bool) {
        if is_edited {
            self.notice("set-up code that has already run was edited; restart to run it again".to_owned());
        }
    }

    /// `None` if the routine did not trap, but was cut short.
    pub(super) fn why_undone(&mut self, plan: &Plan) -> Result<Option<String>> {
        let (status, (steps, progress)) = (self.status()?, &plan.steps);
        let [progress] = self.device.read(*progress)?;
        let trap = match self.take_trap(&status)? {
            Some((trap, true)) => trap,
            earlier => {
                self.happenings.extend(earlier.map(|(trap, _)| Happening::Trap(trap)));
                return Ok(None);
            }
        };
        let name = steps.get(progress.saturating_sub(1) as usize).or(steps.last()).map_or("the state", String::as_str);

        Ok(Some(match plan.migrated.iter().any(|migrated| **migrated == *name) {
            true => format!("`{name}` cannot keep its value{}: {}; {RESTART}", trap.place(), trap.message),
            false => format!("the new value of `{name}` traps{}: {}", trap.place(), trap.message),
        }))
    }
}
