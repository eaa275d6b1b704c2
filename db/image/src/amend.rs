//! Brings the last live image up to date at the cost of the edit, where the edit is confined to the bodies of functions.
//!
//! Any other edit gathers the image afresh, for which salsa confirms every declaration of the program.

use std::ops::Range;
use std::sync::Arc;

use autolive_auto::index::declarations_at;
use autolive_auto::{Build, Part, Seals, Unit, id, seals};
use autolive_base::{Content, Db, Diagnostic, File, TextRange, TextSize};
use autolive_ir::Symbol;
use autolive_ir::image::{Code, Image, Piece};
use autolive_syntax::Change;
use rustc_hash::FxHashMap;

use crate::build::{self, Homes};

/// A live image, with what it was made from.
pub struct Basis {
    image: Arc<Image>,
    /// All that the database had read, with the seals of the program's own Auto files.
    files: Vec<(File, Content, Option<Arc<Seals>>)>,
    homes: Homes,
}

impl Basis {
    /// Gives the diagnostics instead if any of them is an error.
    pub fn new(db: &autolive_base::Database) -> Result<Basis, Vec<Diagnostic>> {
        let (image, homes) = build::image_with_homes(db, Build::Live)?;
        let own = autolive_auto::modules(db).iter().filter(|file| !file.is_zio(db));
        let mut sealed: FxHashMap<_, _> = own.map(|&file| (file, seals(db, file))).collect();
        let files = db.known_files().into_iter().map(|file| (file, file.content(db).clone(), sealed.remove(&file)));
        Ok(Basis { image: image.into(), files: files.collect(), homes })
    }

    pub fn image(&self) -> Arc<Image> {
        self.image.clone()
    }

    /// If it cannot, it stays as it was.
    pub fn amend(&mut self, db: &dyn Db) -> Option<Arc<Image>> {
        let changed = Vec::from_iter(self.files.iter_mut().filter(|(file, old, _)| file.content(db) != old));
        let mut replacements = Vec::new();
        for (file, old, seals) in &changed {
            let (Content::Text(old), Content::Text(new)) = (old, file.content(db)) else { return None };
            let homes = self.homes.get(file).map_or(&[][..], Vec::as_slice);
            let pieces = homes.iter().map(|&index| (index, piece_at(&self.image, index))).collect();
            replacements.extend(amend_file(db, *file, seals.as_deref()?, [old, new], pieces)?);
        }
        for (index, piece) in replacements {
            let Image { pieces, spares, .. } = Arc::make_mut(&mut self.image);
            *pieces.iter_mut().chain(spares).nth(index)? = piece;
        }
        debug_assert!(crate::image(db, Build::Live).is_ok_and(|fresh| fresh == *self.image), "a seal has a gap");
        changed.into_iter().for_each(|(file, old, _)| *old = file.content(db).clone());
        Some(self.image())
    }
}

fn piece_at(image: &Image, index: usize) -> &Piece {
    image.pieces.get(index).unwrap_or_else(|| &image.spares[index - image.pieces.len()])
}

/// Takes the pieces that have places in the file, and gives those that differ now.
fn amend_file(
    db: &dyn Db,
    file: File,
    seals: &Seals,
    [old, new]: [&str; 2],
    pieces: Vec<(usize, &Piece)>,
) -> Option<Vec<(usize, Piece)>> {
    let change = Change::between(old, new);
    // Columns move for the rest of the last line, unless only whole lines have changed. The very start of the file
    // stands for its top-level code, and never moves.
    let starts_line = |text: &str, at: TextSize| text[..at.into()].ends_with('\n');
    let has_rest = !(starts_line(old, change.old.end()) && starts_line(new, change.new.end()));
    let rest = new[change.new.end().into()..].split('\n').next().filter(|_| has_rest).unwrap_or_default();
    let edited = TextRange::new(change.new.start(), change.new.end() + TextSize::of(rest));
    let edited = Vec::from_iter(declarations_at(db, file, &[edited]).into_iter().map(|(decl, _)| decl));

    let (mut work, mut replaced) = (seals.confine(db, file, &edited)?, FxHashMap::default());
    while let Some(unit) = work.pop() {
        let own = id(db, unit);
        let Some(&(index, old)) = pieces.iter().find(|(_, piece)| piece.code.id == *own) else { continue };
        let found = build::piece(db, unit, Build::Live);
        if found.is_broken || links(&found.piece.code) != links(&old.code) || found.piece.code.holder != old.code.holder
        {
            return None;
        }
        if replaced.insert(index, found.piece.clone()).is_none() {
            let is_inside = |next: &&Unit| matches!(next.part(db), Part::Closure(..)) && next.decl(db) == unit.decl(db);
            work.extend(found.reached.iter().filter(is_inside));
        }
    }

    let lines_in = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32;
    let first = 1 + lines_in(&old[..change.old.start().into()]);
    let [old_end, new_end] =
        [&old[change.old], &new[change.new]].map(|text| first + lines_in(text) + u32::from(has_rest));
    let others = pieces.into_iter().filter(|(index, _)| !replaced.contains_key(index));
    let mut moved = Vec::new();
    for (index, piece) in others {
        moved.extend(relocated(piece, file.path(db), first..old_end, new_end)?.map(|piece| (index, piece)));
    }
    Some(moved.into_iter().chain(replaced).collect())
}

/// What decides which other pieces and variables are in the image, and their order.
fn links(code: &Code) -> Vec<&Symbol<autolive_ir::image::Id>> {
    let mut found = Vec::new();
    for symbol in &code.symbols {
        symbol.each(&mut |symbol| found.extend((!matches!(symbol, Symbol::Literal(_))).then_some(symbol)));
    }
    found
}

/// With what follows the edited lines moved to `new_end`, if anything moves. It fails for a place within those lines.
fn relocated(piece: &Piece, path: &std::path::Path, edited: Range<u32>, new_end: u32) -> Option<Option<Piece>> {
    let mut moved = None;
    for (site, location) in piece.locations.iter().enumerate() {
        let Some(source) = location.source.as_ref().filter(|it| it.line >= edited.start && *it.file == *path) else {
            continue;
        };
        let line = source.line.checked_sub(edited.end)? + new_end;
        if line != source.line {
            moved.get_or_insert_with(|| piece.locations.to_vec())[site].source.as_mut()?.line = line;
        }
    }
    Some(moved.map(|locations| Piece { code: piece.code.clone(), locations: locations.into() }))
}
