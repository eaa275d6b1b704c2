//! Finds the uses of a name. A search of the text says where to look, so only the declarations that hold it are indexed.

use std::path::PathBuf;

use autolive_base::{
    Db, Effort, File, Occurrence, Role, Span, SymbolKind, TextRange, TextSize, auto_spelling, in_parallel,
};
use memchr::memmem::Finder;

use crate::Cursor;
use crate::language::{occurrences, statement};

/// In files that hold the name. With fewer, another thread costs more than it saves.
const WORTH_SHARING: usize = 64;

/// What a name at a cursor means, in terms that hold in every program that has its files.
#[derive(Debug, Clone)]
pub struct Target {
    pub name: String,
    pub kind: SymbolKind,
    pub definitions: Vec<(PathBuf, TextRange)>,
}

impl Target {
    pub fn at(db: &dyn Db, cursor: Cursor) -> Option<Target> {
        let mut found = cursor.occurrences(db);
        let is_own = |found: &Occurrence| found.definition == Some(Span { file: cursor.file, range: found.range });
        if found.iter().any(is_own) {
            found.retain(|found| found.role == Role::Defines);
        }
        let first = found.first()?;
        // What Zio defines goes by its own spelling, from which Auto's follows.
        let (written, defined) =
            (&cursor.file.text(db)[first.range], first.definition.map(|it| &it.file.text(db)[it.range]));
        let name = defined.filter(|defined| auto_spelling(defined) == written).unwrap_or(written);
        let mut target = Target { name: name.to_owned(), kind: first.kind, definitions: Vec::new() };
        found.iter().filter_map(|found| found.definition).for_each(|span| _ = target.add(db, span));
        Some(target).filter(|target| !target.definitions.is_empty())
    }

    /// Tells whether it is new.
    pub(crate) fn add(&mut self, db: &dyn Db, definition: Span) -> bool {
        let is_new = !self.has(db, Some(definition));
        self.definitions.extend(is_new.then(|| (definition.file.path(db).clone(), definition.range)));
        is_new
    }

    pub(crate) fn has(&self, db: &dyn Db, definition: Option<Span>) -> bool {
        let is_it = |span: Span| {
            self.definitions.iter().any(|(path, range)| *range == span.range && path == span.file.path(db))
        };
        definition.is_some_and(is_it)
    }

    /// All in the files that is spelt as it is, and could be it.
    pub(crate) fn namesakes(&self, db: &dyn Db, files: &[File]) -> Vec<(File, Occurrence)> {
        let is_confined = matches!(self.kind, SymbolKind::Local | SymbolKind::Parameter);
        let home = |(path, range): &(PathBuf, TextRange)| {
            let file = *files.iter().find(|file| file.path(db) == path)?;
            Some(Span { file, range: statement(db, file, *range)?.0 })
        };
        let homes: Vec<_> = self.definitions.iter().filter(|_| is_confined).filter_map(home).collect();
        spelt(db, files, &self.name, |file, hit| {
            let is_label = || file.text(db)[hit.end().into()..].trim_start_matches([' ', '\t']).starts_with(':');
            !is_confined
                || homes.iter().any(|home| home.file == file && home.range.contains_range(hit))
                || self.kind == SymbolKind::Parameter && is_label()
        })
    }

    /// With its definitions.
    pub(crate) fn uses(&self, db: &dyn Db, files: &[File]) -> Vec<(File, Occurrence)> {
        let mut found = self.namesakes(db, files);
        found.retain(|(_, found)| self.has(db, found.definition));
        found.dedup_by_key(|(file, found)| (*file, found.range));
        found
    }
}

/// The occurrences that have the name, in order.
pub(crate) fn spelt(
    db: &dyn Db,
    files: &[File],
    name: &str,
    is_wanted: impl Fn(File, TextRange) -> bool,
) -> Vec<(File, Occurrence)> {
    // A name that both languages share has `_` in Auto where Zio may have `-`.
    let others = [auto_spelling(name).into_owned(), name.replace('_', "-")];
    let finders = others.each_ref().map(|other| {
        Vec::from_iter([name].into_iter().chain((other != name).then_some(other.as_str())).map(Finder::new))
    });
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    let hits_in = |&file: &File| {
        let (text, finders) = (file.text(db), &finders[usize::from(file.is_zio(db))]);
        let words = finders.iter().flat_map(|finder| finder.find_iter(text.as_bytes()));
        let words =
            words.filter(|&at| !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name));
        let hits = words.map(|at| TextRange::at((at as u32).into(), TextSize::of(name)));
        let mut hits: Vec<_> = hits.filter(|&hit| is_wanted(file, hit)).collect();
        hits.sort_by_key(|hit| hit.start());
        (!hits.is_empty()).then_some((file, hits))
    };
    let (all, mut found) = (Vec::from_iter(files.iter().filter_map(hits_in)), Vec::new());
    if all.len() >= WORTH_SHARING {
        in_parallel(db, &all, |db, (file, hits)| _ = occurrences(db, *file, hits, Effort::Quick));
    }
    for (file, hits) in all {
        let (text, finders) = (file.text(db), &finders[usize::from(file.is_zio(db))]);
        let is_hit = |near: &Occurrence| finders.iter().any(|it| it.needle() == text[near.range].as_bytes());
        let near = occurrences(db, file, &hits, Effort::Thorough);
        found.extend(near.into_iter().filter(is_hit).map(|near| (file, near)));
    }
    found
}
