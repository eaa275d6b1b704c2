//! One run of a script, on a thread of its own.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context as _, Result};
use autolive_zio::{Error, Handle};

use super::Script;
use super::host::Host;
use crate::boards::Equip;
use crate::lock;

/// Dropping it interrupts the program, and does not wait for it.
pub struct Run {
    pub(super) handle: Handle,
    host: Arc<Host>,
    thread: JoinHandle<()>,
}

impl Run {
    /// `output` gets each line. `ended` gets the last value in printed form.
    pub fn start(
        script: Arc<Script>,
        equip: Equip,
        output: impl Fn(String) + Send + Sync + 'static,
        ended: impl FnOnce(Result<String, Error>) + Send + 'static,
    ) -> Result<Run> {
        let host = Host::new(script.clone(), output);
        let ((handles, handle), own) = (mpsc::channel(), host.clone());
        let thread = autolive_base::deep_thread().spawn(move || {
            let Some(entry) = script.files.last() else { return };
            let mut context = own.context();
            equip(&mut context);
            _ = handles.send(context.handle());
            let result = context.eval_source(&entry.path, &entry.text);
            drop(context);
            own.flush();
            ended(result);
        })?;
        Ok(Run { handle: handle.recv().context("the program has no file")?, host, thread })
    }

    pub(super) fn serve_from(&self, script: Arc<Script>) {
        *lock(&self.host.script) = script;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.handle.interrupt();
    }
}
