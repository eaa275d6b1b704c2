//! The real files and streams, with the output under the command's control.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use autolive_zio::{BufferHost, IoHost, RealHost};

use super::progress::Progress;

#[derive(Default)]
pub(super) struct Host {
    /// Stands in for the standard streams.
    capture: Option<BufferHost>,
    is_mid_line: AtomicBool,
    progress: Progress,
}

impl Host {
    pub(super) fn direct() -> Arc<Host> {
        Arc::default()
    }

    /// It keeps the output, and has no input.
    pub(super) fn capturing() -> Arc<Host> {
        Arc::new(Host { capture: Some(BufferHost::default()), ..Host::default() })
    }

    pub(super) fn take_output(&self) -> String {
        self.capture.as_ref().map(BufferHost::take_output).unwrap_or_default()
    }

    /// Ends a line that the program has left open, which a prompt would write over.
    pub(super) fn end_line(&self) -> io::Result<()> {
        if self.is_mid_line.load(Ordering::Relaxed) { self.print("\n") } else { Ok(()) }
    }

    fn streams(&self) -> &dyn IoHost {
        self.capture.as_ref().map_or(&RealHost, |capture| capture)
    }
}

impl IoHost for Host {
    fn print(&self, text: &str) -> io::Result<()> {
        self.progress.hide();
        if !text.is_empty() {
            self.is_mid_line.store(!text.ends_with('\n'), Ordering::Relaxed);
        }
        match self.streams().print(text) {
            // Whoever read the output has had enough of it. A program could catch an error, and print on for ever.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(2),
            result => result,
        }
    }

    fn progress(&self, status: Option<&str>) {
        match status {
            // It would write over a line that the program has left open.
            Some(_) if self.is_mid_line.load(Ordering::Relaxed) => {}
            Some(status) => self.progress.show(status),
            None => self.progress.end(),
        }
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        self.progress.hide();
        self.streams().read_line()
    }

    fn files(&self) -> io::Result<&dyn IoHost> {
        Ok(&RealHost)
    }
}
