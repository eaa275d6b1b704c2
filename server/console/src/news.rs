//! What a session has reported, until the script asks for it.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use autolive_ide::Report;
use autolive_live::Event;
use autolive_zio::{Context, Error};

use crate::lock;

/// Of each kind. Beyond this the oldest are dropped.
const MOST_KEPT: usize = 10_000;
/// How often a wait looks for an interrupt.
const GLANCE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct News {
    unread: Mutex<Unread>,
    changed: Condvar,
}

#[derive(Default)]
pub(crate) struct Unread {
    pub lines: VecDeque<String>,
    /// Of saves and restarts.
    pub outcomes: VecDeque<Event<Report>>,
    /// The next request fails with it, so that no test passes over a trap.
    trap: Option<String>,
    /// Why the session is over.
    end: Option<String>,
    remarks: VecDeque<String>,
}

fn keep<T>(all: &mut VecDeque<T>, one: T) {
    all.push_back(one);
    all.drain(..all.len().saturating_sub(MOST_KEPT));
}

/// With its diagnostics.
pub(crate) fn in_full(event: &Event<Report>) -> String {
    let reports = if let Event::Rejected { diagnostics, .. } = event { &diagnostics[..] } else { &[] };
    let errors = reports.iter().filter(|report| report.is_error());
    errors.fold(event.to_string(), |text, report| format!("{text}\n{}", anstream::adapter::strip_str(&report.rendered)))
}

impl News {
    pub(crate) fn hear(&self, event: anyhow::Result<Event<Report>>) {
        let mut unread = lock(&self.unread);
        match event {
            Err(error) => _ = unread.end.get_or_insert(format!("{error:#}")),
            Ok(Event::Output { text }) => keep(&mut unread.lines, text),
            Ok(event) => {
                keep(&mut unread.remarks, in_full(&event));
                match event {
                    Event::Trap { .. } => _ = unread.trap.get_or_insert(event.to_string()),
                    Event::Started { .. }
                    | Event::Patched { .. }
                    | Event::Unchanged { .. }
                    | Event::Rejected { .. } => keep(&mut unread.outcomes, event),
                    _ => {}
                }
            }
        }
        self.changed.notify_all();
    }

    /// A person who has read of a trap needs no error for it.
    pub(crate) fn take_remarks(&self) -> VecDeque<String> {
        let mut unread = lock(&self.unread);
        unread.trap = None;
        std::mem::take(&mut unread.remarks)
    }

    /// Makes something true that a wait may be for.
    pub(crate) fn announce(&self, change: impl FnOnce()) {
        let _unread = lock(&self.unread);
        change();
        self.changed.notify_all();
    }

    /// Until `found` gives something. `None` once the time is up.
    pub(crate) fn wait<T>(
        &self,
        context: &mut Context,
        until: Option<Instant>,
        mut found: impl FnMut(&mut Unread) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let mut unread = lock(&self.unread);
        loop {
            if let Some(found) = found(&mut unread) {
                return Ok(Some(found));
            }
            unread.check()?;
            let left = until.map_or(GLANCE, |until| until.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return Ok(None);
            }
            context.take_steps(0)?;
            unread = self.changed.wait_timeout(unread, left.min(GLANCE)).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        lock(&self.unread).check()
    }
}

impl Unread {
    fn check(&mut self) -> Result<(), Error> {
        let trap = self.trap.take().map(|trap| Error::named("board-trap", trap));
        trap.or_else(|| self.end.as_ref().map(|why| Error::named("board-error", why))).map_or(Ok(()), Err)
    }
}
