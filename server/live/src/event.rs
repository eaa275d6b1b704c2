//! What a live session tells its user. The JSON form is a fixed interface.

use std::fmt;

use serde::Serialize;

/// `D` is a diagnostic, in whatever form the front end gives.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<D> {
    Started {
        board: String,
        engine: &'static str,
        generation: u32,
    },
    /// One line, without its end.
    Output {
        text: String,
    },
    Unchanged {
        stopped_at: Stage,
    },
    Patched {
        generation: u32,
        fragments: Vec<String>,
        bytes: usize,
        compile_us: u64,
        total_us: u64,
        round_trips: u64,
        migrated: Vec<String>,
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
    Notice {
        message: String,
    },
}

/// The hash at which an edit turned out to change nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Text,
    Syntax,
    Code,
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

/// For people. Diagnostics are left out.
impl<D> fmt::Display for Event<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::Started { board, engine, .. } => write!(f, "started on {board} ({engine})"),
            Event::Output { text } | Event::Notice { message: text } => f.write_str(text),
            Event::Unchanged { stopped_at: Stage::Text } => write!(f, "unchanged: the text is the same"),
            Event::Unchanged { stopped_at: Stage::Syntax } => write!(f, "unchanged: only comments or layout differ"),
            Event::Unchanged { stopped_at: Stage::Code } => write!(f, "unchanged: the code is the same"),
            Event::Patched { fragments, bytes, total_us, .. } => {
                let (shown, more) = fragments.split_at(fragments.len().min(6));
                let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
                write!(f, "patched {}{more}: {bytes} bytes in {:.1} ms", shown.join(", "), *total_us as f64 / 1000.0)
            }
            Event::Rejected { reason, .. } => write!(f, "not applied: {reason}"),
            Event::Trap { message, trace, .. } => {
                write!(f, "trap: {message}")?;
                trace.iter().try_for_each(|call| write!(f, "\n    {call}"))
            }
        }
    }
}
