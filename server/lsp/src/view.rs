//! Between one database's files and offsets, and the editor's URIs and positions.

use std::path::Path;

use autolive_base::{Database, File, LineCol, Span, TextRange, TextSize, lines};
use autolive_ide::{Cursor, Edit};
use line_index::WideEncoding;
use tower_lsp_server::ls_types::{Location, Position, Range, TextEdit, Uri};

use crate::capabilities::Abilities;
use crate::documents::{Documents, Encoding, path_of};
use crate::worker::Worker;

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub db: &'a Database,
    pub documents: &'a Documents,
    pub abilities: Abilities,
}

impl Worker {
    pub(crate) fn view(&mut self, entry: &Path) -> View<'_> {
        View { db: &self.workspace.project(entry).db, documents: &self.documents, abilities: self.abilities }
    }

    /// In the program that answers for it.
    pub(crate) fn file_at(&mut self, path: &Path) -> (View<'_>, File) {
        let entry = self.workspace.home(path);
        let file = self.workspace.project(&entry).file(path);
        (self.view(&entry), file)
    }

    /// `None` for a manifest, which has a syntax of its own.
    pub(crate) fn source(&mut self, uri: &Uri) -> Option<(View<'_>, File)> {
        Some(self.file_at(&path_of(uri).filter(|path| !path.ends_with(autolive_base::MANIFEST))?))
    }
}

impl View<'_> {
    fn encoding(self) -> Encoding {
        Encoding { is_utf8: self.abilities.utf8 }
    }

    /// An editor may count a byte-order mark, which the database has dropped.
    fn margin(self, file: File, line: u32) -> u32 {
        let has_mark =
            line == 0 && self.documents.all().get(file.path(self.db)).is_some_and(|it| it.text.starts_with('\u{feff}'));
        if has_mark { self.encoding().width('\u{feff}') } else { 0 }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(crate) fn cursor(self, file: File, Position { line, character }: Position) -> Cursor {
        let text = file.text(self.db);
        let start = lines(self.db, file).offset(LineCol { line, col: 0 }).unwrap_or(TextSize::of(text));
        let column = self.encoding().column(&text[start.into()..], character.saturating_sub(self.margin(file, line)));
        Cursor { file, offset: start + TextSize::from(column as u32) }
    }

    pub(crate) fn text_range(self, file: File, range: Range) -> TextRange {
        let [start, end] = [range.start, range.end].map(|position| self.cursor(file, position).offset);
        TextRange::new(start, end.max(start))
    }

    pub(crate) fn position(self, file: File, offset: TextSize) -> Position {
        let index = lines(self.db, file);
        let at = index.line_col(offset);
        let wide = (!self.abilities.utf8).then(|| index.to_wide(WideEncoding::Utf16, at)).flatten();
        Position::new(at.line, wide.map_or(at.col, |wide| wide.col) + self.margin(file, at.line))
    }

    pub(crate) fn range(self, file: File, range: TextRange) -> Range {
        Range::new(self.position(file, range.start()), self.position(file, range.end()))
    }

    pub(crate) fn width(self, text: &str) -> u32 {
        text.chars().map(|character| self.encoding().width(character)).sum()
    }

    pub(crate) fn uri(self, file: File) -> Option<Uri> {
        match file.is_builtin(self.db) {
            true => Uri::from_file_path(crate::library::copy_of(self.db, file).ok()?),
            false => self.documents.uri(file.path(self.db)),
        }
    }

    pub(crate) fn location(self, Span { file, range }: Span) -> Option<Location> {
        Some(Location::new(self.uri(file)?, self.range(file, range)))
    }

    /// New lines end as the file's first does.
    pub(crate) fn edit(self, file: File, Edit { range, text }: Edit) -> TextEdit {
        let text =
            if text.contains('\n') { text.replace('\n', self.documents.line_end(file.path(self.db))) } else { text };
        TextEdit::new(self.range(file, range), text)
    }
}
