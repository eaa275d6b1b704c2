//! One run of a script, on a thread of its own.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use anyhow::{Context as _, Result};
use autolive_model::Models;
use autolive_zio::{Context, Error, FileLoader, Handle};

use super::Script;
use super::host::Host;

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
        output: impl Fn(String) + Send + Sync + 'static,
        ended: impl FnOnce(Result<String, Error>) + Send + 'static,
    ) -> Result<Run> {
        let host =
            Arc::new(Host { script: Mutex::new(script.clone()), line: Mutex::default(), output: Box::new(output) });
        let ((handles, handle), own) = (mpsc::channel(), host.clone());
        let thread = autolive_base::deep_thread().spawn(move || {
            let Some(entry) = script.files.last() else { return };
            let mut context = Context::new(own.clone());
            context.set_loader(FileLoader::standard(&[], Some(&script.root)));
            Models::from_environment().attach(&mut context);
            _ = handles.send(context.handle());
            let result = context.eval_source(&entry.path, &entry.text);
            drop(context);
            own.flush();
            ended(result);
        })?;
        Ok(Run { handle: handle.recv().context("the program has no file")?, host, thread })
    }

    pub(super) fn serve_from(&self, script: Arc<Script>) {
        *self.host.script.lock().unwrap_or_else(PoisonError::into_inner) = script;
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
