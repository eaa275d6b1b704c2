//! What a live session tells its user. The JSON form is a fixed interface.

use std::fmt;
use std::time::Instant;

use serde::Serialize;

use crate::{Reading, Share, Usage};

/// `D` is a diagnostic, in whatever form the front end gives.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<D> {
    Started {
        board: String,
        engine: &'static str,
        generation: u32,
        /// Here and below, the time of the save that runs from now on. It is not known of a program that was found running.
        #[serde(skip)]
        save: Option<Instant>,
    },
    /// One line, without its end.
    Output {
        text: String,
    },
    Unchanged {
        stopped_at: Stage,
        #[serde(skip)]
        save: Instant,
    },
    Patched {
        generation: u32,
        fragments: Vec<String>,
        bytes: usize,
        compile_us: u64,
        total_us: u64,
        round_trips: u64,
        migrated: Vec<String>,
        #[serde(skip)]
        save: Instant,
    },
    Rejected {
        reason: String,
        diagnostics: Vec<D>,
    },
    Trap {
        message: String,
        file: Option<String>,
        line: Option<u32>,
        trace: Vec<String>,
    },
    RolledBack {
        generation: u32,
    },
    Notice {
        message: String,
    },
    /// Of a variable that is watched.
    Value {
        name: String,
        #[serde(flatten)]
        reading: Reading,
    },
    Unwatched {
        name: String,
    },
    Status(Status),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Status {
    pub generation: u32,
    #[serde(flatten)]
    pub usage: Usage,
    /// Whether the last save was rejected or rolled back.
    pub differs_from_source: bool,
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = |bytes: u32| match bytes {
            0..1024 => format!("{bytes} B"),
            1024..0x10_0000 => format!("{:.1} KiB", f64::from(bytes) / 1024.0),
            _ => format!("{:.1} MiB", f64::from(bytes) / 1024.0 / 1024.0),
        };
        write!(f, "{} of {}", amount(self.used), amount(self.size))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { hot_zone, heap, stack, differs_from_flash } = self.usage;
        write!(f, "hot zone {hot_zone}, heap {heap}")?;
        stack.iter().try_for_each(|stack| write!(f, ", stack {stack}"))?;
        f.write_str(match (self.differs_from_source, differs_from_flash == Some(true)) {
            (true, true) => "; differs from the source and from flash",
            (true, false) => "; differs from the source",
            (false, true) => "; differs from flash",
            (false, false) => "",
        })
    }
}

/// The hash at which an edit turned out to change nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Text,
    Syntax,
    Code,
}

impl<D> Event<D> {
    pub(crate) fn broken(diagnostics: Vec<D>, is_running: bool) -> Event<D> {
        let rest = if is_running { "the old code runs on" } else { "nothing runs until they are fixed" };
        Event::Rejected { reason: format!("the program has errors; {rest}"), diagnostics }
    }
}

impl<D> From<crate::Trap> for Event<D> {
    fn from(crate::Trap { message, trace, is_cut_short }: crate::Trap) -> Self {
        let (file, line) = trace.first().map(|source| (source.file.display().to_string(), source.line)).unzip();
        let here = std::env::current_dir().unwrap_or_default();
        let calls = trace.iter().map(|call| {
            format!(
                "{} at {}:{}:{}",
                call.function,
                call.file.strip_prefix(&here).unwrap_or(&call.file).display(),
                call.line,
                call.column
            )
        });
        Event::Trap { message, file, line, trace: calls.chain(is_cut_short.then(|| "...".to_owned())).collect() }
    }
}

/// What the authors wrote comes before what the compiler made, whose names have brackets.
pub(crate) fn some_of(names: &[String]) -> String {
    let mut names = Vec::from_iter(names.iter().map(String::as_str));
    names.sort_by_key(|name| name.contains('('));
    let (shown, more) = names.split_at(names.len().min(4));
    format!("{}{}", shown.join(", "), if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) })
}

/// For people. Diagnostics are left out.
impl<D> fmt::Display for Event<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::Started { board, engine, .. } => write!(f, "started on {board} ({engine})"),
            Event::Output { text } | Event::Notice { message: text } => f.write_str(text),
            Event::Unchanged { stopped_at: Stage::Text, .. } => write!(f, "unchanged: the text is the same"),
            Event::Unchanged { stopped_at: Stage::Syntax, .. } => {
                write!(f, "unchanged: only comments or layout differ")
            }
            Event::Unchanged { stopped_at: Stage::Code, .. } => write!(f, "unchanged: the code is the same"),
            Event::Patched { fragments, migrated, bytes, total_us, .. } => {
                let changed = if fragments.is_empty() { "the state".to_owned() } else { some_of(fragments) };
                let migrated =
                    if migrated.is_empty() { String::new() } else { format!(", and migrated {}", some_of(migrated)) };
                write!(f, "patched {changed}{migrated}: {bytes} bytes in {:.1} ms", *total_us as f64 / 1000.0)
            }
            Event::RolledBack { generation } => {
                write!(f, "rolled back: the code from before the patch runs again (generation {generation})")
            }
            Event::Value { name, reading } => write!(f, "{name} = {}", reading.text),
            Event::Unwatched { name } => write!(f, "`{name}` is no longer watched"),
            Event::Status(status) => status.fmt(f),
            Event::Rejected { reason, .. } => write!(f, "not applied: {reason}"),
            Event::Trap { message, trace, .. } => {
                write!(f, "trap: {message}")?;
                trace.iter().try_for_each(|call| write!(f, "\n    {call}"))
            }
        }
    }
}
