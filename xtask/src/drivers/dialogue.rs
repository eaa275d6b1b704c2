//! A process that is sent text, and that answers in JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(120);

/// Takes one message from a stream, or none at its end.
pub(crate) type Framing = fn(&mut dyn BufRead) -> Option<Vec<u8>>;

pub(crate) struct Dialogue {
    child: Child,
    input: ChildStdin,
    messages: Receiver<(Instant, Vec<u8>)>,
}

impl Dialogue {
    pub(crate) fn start(command: &mut Command, framing: Framing) -> Result<Dialogue> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {command:?}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("the process has no pipes")?;
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            std::iter::from_fn(|| framing(&mut output)).try_for_each(|message| sender.send((Instant::now(), message)))
        });
        Ok(Dialogue { child, input, messages })
    }

    /// Gives the time at which it began.
    pub(crate) fn send(&mut self, text: &str) -> Result<Instant> {
        let start = Instant::now();
        self.input.write_all(text.as_bytes())?;
        Ok(start)
    }

    /// With the time of its arrival, so that parsing it is not counted.
    pub(crate) fn receive(&mut self) -> Result<(Instant, Value)> {
        let (arrival, message) = self.messages.recv_timeout(PATIENCE).context("the process does not answer")?;
        Ok((arrival, serde_json::from_slice(&message)?))
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
