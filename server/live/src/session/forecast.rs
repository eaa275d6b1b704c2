//! What a save would do. It is the plan of a real patch, made on a copy of the ledger.

use std::fmt;
use std::sync::Arc;

use autolive_ir::image::Image;

use super::Session;
use crate::event::some_of;
use crate::linker::{self, Goal, RESTART, Refusal};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Forecast {
    /// Nothing is running, so the program would start afresh.
    Start,
    Patch {
        fragments: Vec<String>,
        migrated: Vec<String>,
        reinitialised: Vec<String>,
        /// What a migration would leave behind.
        losses: Vec<String>,
        edits_setup: bool,
    },
    /// It would be refused, for this reason.
    Restart(String),
    /// It would fit only if enough can be reclaimed.
    Crowded,
}

impl Session {
    /// A migration can still be refused for a value that it meets, which only the target can know.
    pub fn forecast(&self, image: &Arc<Image>) -> Forecast {
        if !self.can_patch() {
            return Forecast::Start;
        }
        let planned =
            self.interface.bind(image, self.simulation.as_deref()).map_err(Refusal::from).and_then(|(image, _)| {
                self.why_too_late(&image).map_or(Ok(()), Err)?;
                let goal = Goal::Patch { may_roll_back: self.options.rolls_back, ends_round: false };
                let plan = linker::plan(&mut self.ledger.clone(), (&self.engine, &self.interface), &image, goal)?;
                self.why_not_migrated(&plan).map_or(Ok(plan), |why| Err(why.into()))
            });
        let names = |names: &[Arc<str>]| names.iter().map(|name| name.to_string()).collect();
        match planned {
            Ok(plan) => Forecast::Patch {
                fragments: names(&plan.fragments),
                migrated: names(&plan.migrated),
                reinitialised: names(&plan.reinitialised),
                losses: plan.losses,
                edits_setup: self.ledger.outline.setup != image.setup,
            },
            Err(Refusal { needs_room: true, .. }) => Forecast::Crowded,
            Err(Refusal { reason, .. }) => {
                Forecast::Restart(reason.trim_end_matches(RESTART).trim_end_matches("; ").into())
            }
        }
    }
}

impl Forecast {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Forecast::Patch { fragments, migrated, reinitialised, edits_setup: false, .. }
            if [fragments, migrated, reinitialised].iter().all(|names| names.is_empty()))
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Forecast::Start => f.write_str("Saving starts the program"),
            Forecast::Restart(why) => write!(f, "Needs a restart: {why}"),
            Forecast::Crowded => f.write_str("Saving patches it if room can be made, and else it needs a restart"),
            Forecast::Patch { fragments, migrated, reinitialised, losses, edits_setup } => {
                let authored = Vec::from_iter(
                    fragments.iter().filter(|name| !name.contains(".(") && !name.starts_with('(')).cloned(),
                );
                let shown = if authored.is_empty() && reinitialised.is_empty() && migrated.is_empty() && !edits_setup {
                    fragments
                } else {
                    &authored
                };
                let steps = [("migrates", migrated), ("drops", losses), ("resets", reinitialised), ("patches", shown)];
                let steps = steps.iter().filter(|(_, names)| !names.is_empty());
                let steps = Vec::from_iter(steps.map(|(verb, names)| format!("{verb} {}", some_of(names)))).join("; ");
                match (steps.is_empty(), edits_setup) {
                    (true, false) => f.write_str("Saving changes nothing on the board"),
                    (true, true) => f.write_str("Needs a restart: this set-up code has run already"),
                    (false, false) => write!(f, "Saving {steps}"),
                    (false, true) => write!(f, "Saving {steps}; the set-up code needs a restart"),
                }
            }
        }
    }
}
