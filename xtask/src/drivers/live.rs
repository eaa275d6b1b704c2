//! Follows a running program by its events.

use std::io::BufRead;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::Value;

use super::dialogue::Dialogue;

pub(crate) trait Events {
    fn next_event(&mut self) -> Result<(Instant, Value)>;

    /// Skips those of other kinds, unless they tell of a failure.
    fn await_event(&mut self, kind: &str) -> Result<(Instant, Value)> {
        loop {
            let (arrival, event) = self.next_event()?;
            match event["event"].as_str() {
                Some(found) if found == kind => return Ok((arrival, event)),
                Some("rejected" | "trap") => bail!("instead of `{kind}` comes {event}"),
                _ => {}
            }
        }
    }

    fn await_output(&mut self) -> Result<String> {
        Ok(self.await_event("output")?.1["text"].as_str().unwrap_or_default().to_owned())
    }
}

/// `autolive live`
pub(crate) struct Watcher(pub Dialogue);

impl Watcher {
    pub(crate) fn start(mut autolive: Command, folder: &Path, board: &str) -> Result<Watcher> {
        let read_line = |stream: &mut dyn BufRead| stream.split(b'\n').next()?.ok();
        autolive.args(["live", "--format", "json", "--board", board]);
        Ok(Watcher(Dialogue::start(autolive.arg(folder), read_line)?))
    }
}

impl Events for Watcher {
    fn next_event(&mut self) -> Result<(Instant, Value)> {
        self.0.receive()
    }
}
