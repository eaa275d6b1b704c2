//! Open documents: their texts, and what the editor tells of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use autolive_base::{Content, Files, TextSize};
use autolive_ide::{Disk, Edit, Save, normalise};
use tower_lsp_server::ls_types::*;

use crate::worker::Worker;

pub(crate) struct Document {
    pub uri: Uri,
    pub version: i32,
    /// As the editor has it, line ends and all.
    pub text: String,
    /// What was last saved, while the text may differ from that. The disk is no guide: the next save may be half written.
    pub saved: Option<Content>,
    /// Whether the last save was seen on disk first. The editor may yet tell of it, and even of the edits before it.
    is_ahead: bool,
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

    pub(crate) fn line_end(&self, path: &Path) -> &'static str {
        let first = |text: &str| {
            ["\r\n", "\r", "\n"].into_iter().filter_map(|end| Some((text.find(end)?, end))).min_by_key(|(at, _)| *at)
        };
        let open = self.all().get(path).map(|document| first(&document.text));
        open.unwrap_or_else(|| first(&Disk::text(path).ok()?)).map_or("\n", |(_, end)| end)
    }
}

impl Files for Documents {
    fn read(&self, path: &Path) -> Content {
        let open = self.all().get(path).map(|document| Content::text(&document.text));
        open.unwrap_or_else(|| Disk.read(path))
    }

    fn library_folders(&self) -> Vec<PathBuf> {
        Disk.library_folders()
    }
}

pub(crate) fn path_of(uri: &Uri) -> Option<PathBuf> {
    let path = normalise(&uri.to_file_path().filter(|_| uri.scheme().as_str() == "file")?);
    crate::library::original_of(&path).or(Some(path))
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
    pub(crate) fn width(self, character: char) -> u32 {
        (if self.is_utf8 { character.len_utf8() } else { character.len_utf16() }) as u32
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(crate) fn offset(self, text: &str, position: Position) -> usize {
        let (mut skipped, mut line) = (0, position.line as usize);
        // Counting is much quicker than visiting each line.
        for chunk in text.as_bytes().chunks_exact(4096).take_while(|chunk| memchr::memchr(b'\r', chunk).is_none()) {
            let count = memchr::memchr_iter(b'\n', chunk).count();
            if count >= line {
                break;
            }
            (skipped, line) = (skipped + chunk.len(), line - count);
        }
        let ends = memchr::memchr2_iter(b'\n', b'\r', &text.as_bytes()[skipped..]).map(|at| skipped + at);
        let mut ends = ends.filter(|&at| ends_line(text, at));
        let start = line.checked_sub(1).map_or(0, |line| ends.nth(line).map_or(text.len(), |end| end + 1));
        start + self.column(&text[start..], position.character)
    }

    /// In bytes, for the first line of the text.
    pub(crate) fn column(self, text: &str, units: u32) -> usize {
        let mut column = 0;
        let is_reached = |&(_, character): &(usize, char)| {
            column += self.width(character);
            column > units || matches!(character, '\r' | '\n')
        };
        text.char_indices().find(is_reached).map_or(text.len(), |(offset, _)| offset)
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
}

impl Worker {
    pub(crate) fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        let Some(path) = path_of(&uri) else { return };
        self.hand_over(&path);
        let saved = Some(Disk.read(&path)).filter(|saved| path.is_absolute() && *saved != Content::text(&text));
        self.documents.all().insert(path.clone(), Document { uri, version, text, saved, is_ahead: false });
        self.workspace.set_open(&path, true);
        self.reload(std::slice::from_ref(&path));
        self.await_diagnostics(path);
    }

    pub(crate) fn change(
        &mut self,
        DidChangeTextDocumentParams { text_document, content_changes }: DidChangeTextDocumentParams,
    ) {
        let (Some(path), encoding) = (path_of(&text_document.uri), Encoding { is_utf8: self.abilities.utf8 }) else {
            return;
        };
        let mut documents = self.documents.all();
        let Some(document) = documents.get_mut(&path) else { return };
        if path.is_absolute() {
            document.saved.get_or_insert_with(|| Content::text(&document.text));
        }
        content_changes.into_iter().for_each(|change| encoding.apply(&mut document.text, change));
        document.version = text_document.version;
        drop(documents);
        self.reload(std::slice::from_ref(&path));
        self.await_diagnostics(path);
    }

    pub(crate) fn save(&mut self, uri: &Uri, time: Instant) {
        let Some(path) = path_of(uri) else { return };
        // One save is heard of twice, from the disk and from the editor, in either order. The first counts.
        let is_news = self.documents.all().get_mut(&path).is_none_or(|document| {
            let is_as_saved = document.saved.take().is_none_or(|saved| saved == Content::text(&document.text));
            !(std::mem::take(&mut document.is_ahead) && is_as_saved)
        });
        self.note_presence(&path);
        is_news.then(|| self.note_save(&[path], time, true));
    }

    pub(crate) fn close(&mut self, uri: &Uri) {
        let Some(path) = path_of(uri) else { return };
        self.hand_over(&path);
        self.documents.all().remove(&path);
        self.diagnostics.awaited.remove(&path);
        self.session.iter_mut().for_each(|session| session.board.forget(&path));
        self.workspace.set_open(&path, false);
        self.note_presence(&path);
        self.reload(&[path]);
    }

    pub(crate) fn saved_on_disk(&mut self, save: &Save) {
        let mut paths = Vec::new();
        for (path, content) in save.files() {
            self.note_presence(path);
            if let Some(document) = self.documents.all().get_mut(path) {
                let text = Content::text(&document.text);
                if content == document.saved.as_ref().unwrap_or(&text) {
                    continue;
                }
                (document.saved, document.is_ahead) = ((*content != text).then(|| content.clone()), true);
            }
            paths.push(path.clone());
        }
        if !paths.is_empty() {
            self.reload(&paths);
            self.note_save(&paths, save.time, false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_and_positions_agree_in_long_texts() {
        let lines = |end: &str| String::from_iter((0..900).map(|line| format!("{}{end}", "é".repeat(line % 13))));
        for ends in [["\n", "\n"], ["\n", "\r\n"], ["\r", "\n"]] {
            let (text, encoding) = (ends.map(lines).concat(), Encoding::default());
            let offsets = Vec::from_iter(text.match_indices('é').map(|(at, _)| at).step_by(5).chain([text.len()]));
            let edit =
                |&at: &usize| Edit { range: autolive_base::TextRange::empty((at as u32).into()), text: "".into() };
            let placed = encoding.edits(&text, offsets.iter().map(edit).collect());
            assert_eq!(Vec::from_iter(placed.iter().map(|edit| encoding.offset(&text, edit.range.start))), offsets);
        }
    }
}
