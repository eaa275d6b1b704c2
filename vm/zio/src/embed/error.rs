//! A failure, as plain data.

use std::path::PathBuf;
use std::{fmt, io};

use smol_str::SmolStr;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The name of the condition: `type-error`, `error`, `interrupted` and so on.
    pub kind: SmolStr,
    /// Without the position.
    pub message: String,
    /// The innermost failing form.
    pub location: Option<Location>,
    /// The innermost calls that were active, innermost first.
    pub trace: Vec<Call>,
    /// The messages of the cleanups that failed while this error unwound.
    pub attached: Box<[String]>,
}

/// Lines and columns count from 1, columns in characters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// `None` for top-level code.
    pub function: Option<String>,
    pub location: Location,
}

impl Error {
    pub(crate) const INTERRUPTED: &str = "interrupted";

    /// An error of kind `error`, for a native function to return.
    pub fn new(message: impl Into<String>) -> Error {
        Error::named("error", message)
    }

    pub fn named(kind: &str, message: impl Into<String>) -> Error {
        Error {
            kind: kind.into(),
            message: message.into(),
            location: None,
            trace: Vec::new(),
            attached: Box::default(),
        }
    }

    /// A failure of the host while it tried to do `action`.
    pub fn io(action: &str, error: &io::Error) -> Error {
        let prefix = if error.kind() == io::ErrorKind::PermissionDenied { "capability-denied: " } else { "" };
        Error::new(format!("{prefix}cannot {action}: {error}"))
    }

    pub(crate) fn wrong_type(expected: &str, found: &str) -> Error {
        Error::named("type-error", format!("type error: expected {expected}, got {found}"))
    }

    /// The error for a count of arguments outside the limits.
    pub(crate) fn wrong_count((min, max): (usize, Option<usize>), count: usize) -> Option<Error> {
        let expected = match max {
            _ if count >= min && max.is_none_or(|max| count <= max) => return None,
            None => format!("at least {min}"),
            Some(max) if max == min => min.to_string(),
            Some(max) => format!("between {min} and {max}"),
        };
        Some(Error::named("wrong-arg-count", format!("wrong argument count: expected {expected}, got {count}")))
    }

    pub fn is_interrupt(&self) -> bool {
        self.kind == Error::INTERRUPTED
    }

    /// The message with its line and column.
    pub fn headline(&self) -> String {
        match &self.location {
            Some(Location { line, column, .. }) => format!("{} at line {line}, col {column}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

/// The headline, then a line for each call. A command line puts `Error: ` in front.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline())?;
        if let Some(location) = &self.location
            && self.trace.first().is_none_or(|call| call.location != *location)
        {
            write!(f, "\n  at {location}")?;
        }
        for run in self.trace.chunk_by(|a, b| a == b) {
            write!(f, "\n  in {} at {}", run[0].function.as_deref().unwrap_or("the top level"), run[0].location)?;
            if run.len() > 1 {
                f.write_str(" (repeated)")?;
            }
        }
        self.attached.iter().try_for_each(|message| write!(f, "\n  a cleanup also failed: {message}"))
    }
}

impl std::error::Error for Error {}
