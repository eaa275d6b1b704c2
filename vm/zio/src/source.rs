//! Source files: reading them, and turning offsets into positions and doc comments.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use autolive_syntax::zio;

use crate::code::Code;
use crate::{Error, Location, deep};

pub(crate) struct SourceFile {
    pub(crate) path: PathBuf,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub(crate) fn new(path: &Path, text: &str) -> Arc<SourceFile> {
        Arc::new(SourceFile { path: path.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    /// All the top-level forms, or the first syntax error.
    pub(crate) fn read(&self) -> Result<Vec<Code>, Error> {
        read(&self.text).map_err(|(at, message)| Error { location: Some(self.location(at)), ..Error::new(message) })
    }

    /// The line that holds the offset, counting from 0, and where it starts.
    fn line(&self, at: u32) -> (usize, usize) {
        let starts = self.line_starts.get_or_init(|| self.text.match_indices('\n').map(|(at, _)| at + 1).collect());
        let line = starts.partition_point(|&start| start <= at as usize);
        (line, line.checked_sub(1).map_or(0, |previous| starts[previous]))
    }

    fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    pub(crate) fn location(&self, at: u32) -> Location {
        let (line, start) = self.line(at);
        let column = self.slice(start..at as usize).chars().count();
        Location { file: self.path.clone(), line: line as u32 + 1, column: column as u32 + 1 }
    }

    pub(crate) fn doc_comment(&self, at: u32) -> Option<String> {
        doc_comment(&self.text, at as usize)
    }
}

/// The run of `;;` lines just above the definition at the offset.
pub(crate) fn doc_comment(text: &str, at: usize) -> Option<String> {
    let (above, _) = text.get(..at)?.rsplit_once('\n')?;
    let mut run: Vec<_> = above.rsplit('\n').map_while(|line| line.trim().strip_prefix(";;")).map(str::trim).collect();
    run.reverse();
    let is_header = above.split('\n').nth(run.len()).is_none() && !run.iter().any(|line| line.starts_with("doc:"));
    let lines: Vec<_> = run.iter().map(|line| line.strip_prefix("doc:").unwrap_or(line).trim()).collect();
    (!is_header && !run.is_empty()).then(|| lines.join("\n"))
}

/// The forms, with offsets as their sites; or the first error and its offset.
pub(crate) fn read(text: &str) -> Result<Vec<Code>, (u32, String)> {
    /// Brackets enough that the reader, which recurses, might outgrow the stack that `deep` guarantees.
    const MANY: usize = 100;
    let read = || {
        let parse = zio::parse(text);
        if let Some(error) = parse.errors.first() {
            return Err((error.range.start().into(), format!("parse error: {}", error.message)));
        }
        let lowered = parse.root().nodes().map(zio::lower);
        Ok(lowered.map(|(form, ranges)| Code::from_form(&form, &|id| ranges[id as usize].start().into())).collect())
    };
    let may_nest = text.bytes().filter(|byte| b"([{'`~".contains(byte)).nth(MANY).is_some();
    if may_nest { stacker::maybe_grow(1 << 20, 4 << 20, read) } else { deep(read) }
}

/// The one form of a builtin that is written in Zio.
pub(crate) fn read_builtin(text: &str) -> Code {
    read(text).ok().and_then(|mut forms| forms.pop()).expect("the source of a builtin is well formed")
}
