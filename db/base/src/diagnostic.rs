//! Diagnostics, as plain data.

use std::fmt;

use autolive_syntax::{ErrorKind, SyntaxError};
use line_index::TextRange;

use crate::{Content, Db, File};

/// `P` is a place. Queries use places that survive edits elsewhere, and turn them into spans last of all.
#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Diagnostic<P = Span> {
    pub code: Code,
    pub message: String,
    pub place: P,
    pub labels: Vec<Label<P>>,
    pub help: Option<String>,
    pub fix: Option<Fix<P>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Label<P> {
    pub place: P,
    pub message: String,
}

/// An edit that an editor can apply.
#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Fix<P> {
    pub place: P,
    pub replacement: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: File,
    pub range: TextRange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

impl<P> Diagnostic<P> {
    pub fn new(code: Code, place: P, message: impl Into<String>) -> Self {
        Diagnostic { code, message: message.into(), place, labels: Vec::new(), help: None, fix: None }
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    pub fn label(&mut self, place: P, message: impl Into<String>) -> &mut Self {
        self.labels.push(Label { place, message: message.into() });
        self
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn fix(&mut self, place: P, replacement: impl Into<String>) -> &mut Self {
        self.fix = Some(Fix { place, replacement: replacement.into() });
        self
    }

    pub fn map<Q>(self, mut convert: impl FnMut(P) -> Q) -> Diagnostic<Q> {
        let Diagnostic { code, message, place, labels, help, fix } = self;
        let labels =
            labels.into_iter().map(|Label { place, message }| Label { place: convert(place), message }).collect();
        let fix = fix.map(|Fix { place, replacement }| Fix { place: convert(place), replacement });
        Diagnostic { code, message, place: convert(place), labels, help, fix }
    }
}

/// That the file cannot be read, or else its syntax errors.
pub fn file_problems(db: &dyn Db, file: File, errors: &[SyntaxError]) -> Vec<Diagnostic> {
    let (start, path) = (Span { file, range: TextRange::default() }, file.path(db).display());
    match file.content(db) {
        Content::Missing => return vec![Diagnostic::new(Code::Unreadable, start, format!("{path} does not exist"))],
        Content::Unreadable(why) => {
            return vec![Diagnostic::new(Code::Unreadable, start, format!("cannot read {path}: {why}"))];
        }
        Content::Text(_) => {}
    }
    let syntax = |error: &SyntaxError| {
        let code = match error.kind {
            ErrorKind::Malformed => Code::Syntax,
            ErrorKind::Unsupported => Code::Unsupported,
            ErrorKind::TooDeep => Code::Limit,
        };
        Diagnostic::new(code, Span { file, range: error.range }, &error.message)
    };
    errors.iter().map(syntax).collect()
}

macro_rules! codes {
    ($($name:ident = $text:literal,)*) => {
        /// A code keeps its meaning for good. `docs/errors.md` explains each one.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Code { $($name,)* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Code::$name => $text,)* }
            }
        }
    };
}

codes! {
    Syntax = "E001",
    Unsupported = "E002",
    Limit = "E003",
    Unreadable = "E004",
    Import = "E005",
    UnknownName = "E006",
    AmbiguousName = "E007",
    Duplicate = "E008",
    UnknownMember = "E009",
    WrongKind = "E010",
    Mismatch = "E011",
    OutOfRange = "E012",
    Operator = "E013",
    Arguments = "E014",
    MissingValue = "E015",
    ReadOnly = "E016",
    Moved = "E017",
    Overlap = "E018",
    Misplaced = "E019",
    Uncovered = "E020",
    Pattern = "E021",
    Spec = "E022",
    Cycle = "E023",
    CompileTime = "E024",
    NoZeroValue = "E025",
    NoDisplay = "E026",
    Undefined = "E027",
    Manifest = "E028",
    Attribute = "E029",
    Form = "E030",
    Expansion = "E031",
    Kernel = "E032",
    UnusedName = "W001",
    UnusedImport = "W002",
    Unreachable = "W003",
    IgnoredResult = "W004",
    VariantsLeftOut = "W005",
    Private = "W006",
    PerhapsUnbound = "W007",
    NotKernel = "W008",
}

impl Code {
    pub fn severity(self) -> Severity {
        if self.as_str().starts_with('E') { Severity::Error } else { Severity::Warning }
    }

    pub fn parse(text: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.as_str().eq_ignore_ascii_case(text))
    }

    /// This code's section of the manual, in Markdown.
    pub fn explanation(self) -> &'static str {
        let mut sections = include_str!("../../../docs/errors.md").split("\n## ");
        sections.find(|section| section.starts_with(self.as_str())).unwrap_or_default().trim_end()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
