//! The world as a live script sees it. Its output goes to the session, and its input is empty, since the keyboard is
//! the session's.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use autolive_model::Models;
use autolive_zio::{Context, FileLoader, IoHost, RealHost};

use super::Script;
use crate::lock;

/// A longer line is passed on in parts.
const LONGEST_LINE: usize = 16 << 10;

pub(crate) struct Host {
    /// A module that is required late must get the text that was checked, and not one that is half saved.
    pub script: Mutex<Arc<Script>>,
    line: Mutex<String>,
    output: Box<dyn Fn(String) + Send + Sync>,
}

impl Host {
    /// `output` gets each line.
    pub(crate) fn new(script: Arc<Script>, output: impl Fn(String) + Send + Sync + 'static) -> Arc<Host> {
        Arc::new(Host { script: Mutex::new(script), line: Mutex::default(), output: Box::new(output) })
    }

    pub(crate) fn context(self: &Arc<Host>) -> Context {
        let mut context = Context::new(self.clone());
        context.set_loader(FileLoader::standard(&[], Some(&lock(&self.script).root)));
        Models::from_environment().attach(&mut context);
        autolive_offload::attach(&mut context);
        context
    }

    pub(super) fn flush(&self) {
        let rest = std::mem::take(&mut *lock(&self.line));
        (!rest.is_empty()).then(|| (self.output)(rest));
    }
}

impl IoHost for Host {
    fn print(&self, text: &str) -> io::Result<()> {
        let mut line = lock(&self.line);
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
        let script = lock(&self.script).clone();
        script.file(path).map_or_else(|| RealHost.read_file(path), |file| Ok(file.text.to_string()))
    }

    fn files(&self) -> io::Result<&dyn IoHost> {
        Ok(&RealHost)
    }
}
