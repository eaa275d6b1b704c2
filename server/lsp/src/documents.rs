//! Open documents, and the protocol's positions. Inside there are only byte offsets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use autolive_base::{Content, Db, Files, Span, TextSize, lines};
use autolive_ide::format::Edit;
use autolive_ide::{Disk, normalise};
use tower_lsp_server::ls_types::{Position, Range, TextDocumentContentChangeEvent, TextEdit, Uri};

pub(crate) struct Document {
    pub uri: Uri,
    pub version: i32,
    /// As the editor has it, line ends and all.
    pub text: String,
    /// Whether the text may differ from what was last saved.
    pub is_dirty: bool,
}

/// The editor's texts, in front of the disk.
#[derive(Default)]
pub(crate) struct Documents(Mutex<HashMap<PathBuf, Document>>);

impl Documents {
    pub(crate) fn all(&self) -> MutexGuard<'_, HashMap<PathBuf, Document>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The one that the editor uses, if the file is open.
    pub(crate) fn uri(&self, path: &Path) -> Option<Uri> {
        self.all().get(path).map(|document| document.uri.clone()).or_else(|| Uri::from_file_path(path))
    }
}

impl Files for Documents {
    fn read(&self, path: &Path) -> Content {
        let open = self.all().get(path).map(|document| Content::text(&document.text));
        open.unwrap_or_else(|| Disk.read(path))
    }
}

pub(crate) fn path_of(uri: &Uri) -> Option<PathBuf> {
    Some(normalise(&uri.to_file_path()?))
}

fn ends_line(text: &str, at: usize) -> bool {
    let bytes = text.as_bytes();
    bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n')
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Encoding {
    pub is_utf8: bool,
}

impl Encoding {
    fn width(self, character: char) -> u32 {
        (if self.is_utf8 { character.len_utf8() } else { character.len_utf16() }) as u32
    }

    /// A position past the end of its line, or of the text, means that end.
    fn offset(self, text: &str, position: Position) -> usize {
        let mut ends = (0..text.len()).filter(|&at| ends_line(text, at));

        let start =
            position.line.checked_sub(1).map_or(0, |line| ends.nth(line as usize).map_or(text.len(), |end| end + 1));
        let mut column = 0;
        let is_reached = |&(_, character): &(usize, char)| {
            column += self.width(character);
            column > position.character || matches!(character, '\r' | '\n')
        };
        text[start..].char_indices().find(is_reached).map_or(text.len(), |(offset, _)| start + offset)
    }

    pub(crate) fn apply(self, text: &mut String, change: TextDocumentContentChangeEvent) {
        let (start, end) = change
            .range
            .map_or((0, text.len()), |range| (self.offset(text, range.start), self.offset(text, range.end)));
        text.replace_range(start..end.max(start), &change.text);
    }

    /// The edits are in order, so one pass over the text places them all.
    pub(crate) fn edits(self, text: &str, edits: Vec<Edit>) -> Vec<TextEdit> {
        let (mut characters, mut position) = (text.char_indices().peekable(), Position::default());
        let mut advance = |offset: TextSize| {
            while let Some((at, character)) = characters.next_if(|&(at, _)| at < offset.into()) {
                position = match ends_line(text, at) {
                    true => Position::new(position.line + 1, 0),
                    false => Position::new(position.line, position.character + self.width(character)),
                };
            }
            position
        };
        let convert =
            |Edit { range, text }| TextEdit::new(Range::new(advance(range.start()), advance(range.end())), text);
        edits.into_iter().map(convert).collect()
    }

    pub(crate) fn range(self, db: &dyn Db, Span { file, range }: Span) -> Range {
        let position = |offset: TextSize| {
            let start = lines(db, file).line_col(offset);
            let before = &file.text(db)[usize::from(offset) - start.col as usize..offset.into()];
            Position::new(start.line, before.chars().map(|character| self.width(character)).sum())
        };
        Range::new(position(range.start()), position(range.end()))
    }
}
