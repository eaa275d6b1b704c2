//! Runs a program or its tests to the end, as the command line does, and passes on what that prints.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use serde_json::json;

use crate::outbox::{Outbox, Throttle, Topic};

/// A longer line is passed on in parts.
const LONGEST_LINE: u64 = 16 << 10;

/// Dropping it stops the program.
pub(crate) struct Job(Arc<Mutex<Option<Child>>>);

impl Job {
    pub(crate) fn start(title: String, arguments: &[std::ffi::OsString], outbox: Outbox) -> Result<Job> {
        let (reader, writer) = std::io::pipe()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).env("NO_COLOR", "1").stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let child = Arc::new(Mutex::new(Some(command.spawn().context("cannot start autolive")?)));
        let job = Job(child.clone());
        std::thread::spawn(move || {
            let tell = |key: &str, value: &str| outbox.announce(Topic::Job, json!({ "title": title, key: value }));
            tell("state", "started");
            let (mut reader, mut line, mut throttle) = (BufReader::new(reader), Vec::new(), Throttle::new());
            while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|len| len > 0) {
                if throttle.admits() {
                    throttle.excuse().inspect(|excuse| tell("text", excuse));
                    tell("text", String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
                }
                line.clear();
            }
            throttle.excuse().inspect(|excuse| tell("text", excuse));
            let ended = child.lock().unwrap_or_else(PoisonError::into_inner).take().map(|mut child| child.wait());
            tell(
                "state",
                ended.map_or("stopped", |status| if status.is_ok_and(|it| it.success()) { "passed" } else { "failed" }),
            );
        });
        Ok(job)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}
