//! The world as a live script sees it. Its output goes to the session, and its input is empty, since the keyboard is
//! the session's.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use autolive_zio::{IoHost, RealHost};

use super::Script;

/// A longer line is passed on in parts.
const LONGEST_LINE: usize = 16 << 10;

pub(super) struct Host {
    /// A module that is required late must get the text that was checked, and not one that is half saved.
    pub script: Mutex<Arc<Script>>,
    pub line: Mutex<String>,
    pub output: Box<dyn Fn(String) + Send + Sync>,
}

impl Host {
    pub(super) fn flush(&self) {
        let rest = std::mem::take(&mut *self.line.lock().unwrap_or_else(PoisonError::into_inner));
        (!rest.is_empty()).then(|| (self.output)(rest));
    }
}

impl IoHost for Host {
    fn print(&self, text: &str) -> io::Result<()> {
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        for part in text.split_inclusive('\n') {
            line.push_str(part.trim_end_matches('\n'));
            if part.ends_with('\n') || line.len() > LONGEST_LINE {
                (self.output)(std::mem::take(&mut line));
            }
        }
        Ok(())
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        Ok(None)
    }

    fn read_file(&self, path: &Path) -> io::Result<String> {
        let script = self.script.lock().unwrap_or_else(PoisonError::into_inner).clone();
        script.file(path).map_or_else(|| RealHost.read_file(path), |file| Ok(file.text.to_string()))
    }

    fn files(&self) -> io::Result<&dyn IoHost> {
        Ok(&RealHost)
    }
}
