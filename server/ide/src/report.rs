//! A diagnostic that needs no database to be shown.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use autolive_base::{Db, Diagnostic, Span, TextSize, lines};
use serde::Serialize;

/// After this many, a person gets no more from seeing the source of each.
const MAX_EXCERPTS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    pub severity: &'static str,
    pub code: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub place: Place,
    pub labels: Vec<Label>,
    pub help: Option<String>,
    pub fix: Option<Fix>,
    /// With excerpts of the source, and with colours that `anstream` strips where they are not wanted.
    #[serde(skip)]
    pub rendered: String,
}

/// Lines and columns count from 1, and columns count characters.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub end_line: u32,
    pub end_column: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Label {
    pub message: String,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fix {
    pub replacement: String,
    #[serde(flatten)]
    pub place: Place,
}

impl Place {
    fn of(db: &dyn Db, Span { file, range }: Span) -> Place {
        let position = |offset: TextSize| {
            let start = lines(db, file).line_col(offset);
            (
                start.line + 1,
                file.text(db)[usize::from(offset) - start.col as usize..offset.into()].chars().count() as u32 + 1,
            )
        };
        let ((line, column), (end_line, end_column)) = (position(range.start()), position(range.end()));
        Place { file: file.path(db).display().to_string(), line, column, end_line, end_column }
    }
}

impl Report {
    pub fn all(db: &dyn Db, diagnostics: &[Diagnostic]) -> Vec<Report> {
        let here = std::env::current_dir().unwrap_or_default();
        diagnostics
            .iter()
            .enumerate()
            .map(|(index, diagnostic)| Report::of(db, diagnostic, &here, index < MAX_EXCERPTS))
            .collect()
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    fn of(db: &dyn Db, diagnostic: &Diagnostic, here: &Path, has_excerpt: bool) -> Report {
        let Diagnostic { code, message, place, labels, help, fix } = diagnostic;
        let (severity, own) = (if diagnostic.is_error() { "error" } else { "warning" }, Place::of(db, *place));
        let rendered = match has_excerpt {
            true => render(db, diagnostic, here),
            false => format!(
                "{severity}[{code}]: {message}\n --> {}:{}:{}",
                shown(place.file.path(db), here),
                own.line,
                own.column
            ),
        };
        Report {
            severity,
            code: code.as_str(),
            message: message.clone(),
            place: own,
            labels: labels
                .iter()
                .map(|label| Label { message: label.message.clone(), place: Place::of(db, label.place) })
                .collect(),
            help: help.clone(),
            fix: fix.as_ref().map(|fix| Fix { replacement: fix.replacement.clone(), place: Place::of(db, fix.place) }),
            rendered,
        }
    }
}

fn shown(path: &Path, here: &Path) -> String {
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

fn render(db: &dyn Db, diagnostic: &Diagnostic, here: &Path) -> String {
    let labels =
        diagnostic.labels.iter().map(|label| (label.place, AnnotationKind::Context, Some(label.message.as_str())));
    let marks: Vec<_> = [(diagnostic.place, AnnotationKind::Primary, None)].into_iter().chain(labels).collect();
    let mut files: Vec<_> = marks.iter().map(|(span, ..)| span.file).collect();
    files.dedup();
    let excerpt = |file| {
        // Only the lines concerned are handed over, so that the cost does not grow with the file.
        let (own, index) = (marks.iter().filter(move |(span, ..)| span.file == file), lines(db, file));
        let covered = own.clone().map(|(span, ..)| span.range).reduce(|a, b| a.cover(b)).unwrap_or_default();
        let (first, text) = (index.line_col(covered.start()), file.text(db));
        let start = usize::from(covered.start()) - first.col as usize;
        let end = text[covered.end().into()..].find('\n').map_or(text.len(), |rest| usize::from(covered.end()) + rest);
        let annotations = own.map(move |&(span, kind, label)| {
            kind.span(usize::from(span.range.start()) - start..usize::from(span.range.end()) - start).label(label)
        });
        Snippet::source(&text[start..end])
            .line_start(first.line as usize + 1)
            .path(shown(file.path(db), here))
            .annotations(annotations)
    };
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let group =
        level.primary_title(&diagnostic.message).id(diagnostic.code.as_str()).elements(files.into_iter().map(excerpt));
    Renderer::styled().render(&[group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)))])
}
