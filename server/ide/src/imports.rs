//! Writing a `use` for a name that is declared elsewhere.

use std::collections::HashSet;
use std::path::PathBuf;

use autolive_auto::index::exports;
use autolive_auto::{Entity, module_name, parse};
use autolive_base::{Db, File, TextRange, TextSize};
use autolive_syntax::Edit;
use autolive_syntax::auto::{Kind, Node};

use crate::language::{Classified, Part};

/// The modules that a file could import, each with its path in a `use`. They are the program's own, and those of the
/// strays that lie in its source folders.
pub(crate) fn modules<'db>(db: &'db dyn Db, from: File, strays: &[PathBuf]) -> impl Iterator<Item = (File, &'db str)> {
    let (entry, own) = (db.project().entry(db), autolive_image::files(db));
    let is_near = move |path: &&PathBuf| match autolive_image::settings(db) {
        Some(settings) => settings.sources.iter().any(|folder| path.starts_with(folder)),
        None => entry.path(db).parent().is_some_and(|folder| path.starts_with(folder)),
    };
    let mut seen = HashSet::<_>::from_iter([from, entry].into_iter().chain(autolive_image::simulation(db)));
    let files = own.iter().copied().chain(strays.iter().filter(is_near).map(|path| db.file(path)));
    let named = files.filter(move |&file| seen.insert(file)).map(|file| (file, module_name(db, file).as_str()));
    named.filter(|(_, path)| path.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter)))
}

/// The wanted names that those modules give, each with the path of its module.
pub(crate) fn candidates<'db>(
    db: &'db dyn Db,
    from: File,
    strays: &[PathBuf],
    is_wanted: &dyn Fn(&str) -> bool,
) -> impl Iterator<Item = (Entity<'db>, &'db str)> {
    // Only what a Zio file says is a kernel is worth offering unasked.
    let is_meant = move |found: &Entity| {
        found.decl().and_then(|decl| decl.kernel(db)).is_none_or(|it| it.defn(db).is_some_and(|it| it.body.has_hints()))
    };
    modules(db, from, strays).flat_map(move |(file, path)| {
        exports(db, file, is_wanted).into_iter().filter(is_meant).map(move |found| (found, path))
    })
}

pub(crate) fn path_of(import: Node<'_>) -> Vec<&str> {
    import.tokens().filter(|token| token.kind == Kind::Ident).map(|token| token.text).collect()
}

/// With no name, it imports the whole module.
pub(crate) fn import(db: &dyn Db, file: File, path: &str, name: Option<&str>) -> Edit {
    let (root, text) = (parse(db, file).root(), file.text(db));
    let insert = |at: TextSize, text: String| Edit { range: TextRange::empty(at), text };
    let imports = root.nodes().filter(|node| node.kind() == Kind::Use && !node.contains_error());
    let own = imports.clone().filter(|import| !import.has(Kind::PubKw) && path_of(*import).join(".") == path);
    if let Some((list, name)) = own.filter_map(|import| import.node(Kind::UseNames)).next().zip(name) {
        return insert(list.range().end(), format!(", {name}"));
    }
    let line = name.map_or_else(|| format!("use {path}"), |name| format!("use {path}: {name}"));
    if let Some(end) = imports.last().map(|last| last.range().end()) {
        let rest = text[end.into()..].split('\n').next().unwrap_or_default();
        let comment = if rest.trim_start().starts_with("//") { rest } else { "" };
        return insert(end + TextSize::of(comment), format!("\n{line}"));
    }
    insert(after_heading(root), format!("{line}\n\n"))
}

/// After the first comments, if a blank line sets them apart, since those are about the file.
pub(crate) fn after_heading<K: Classified>(root: autolive_syntax::Node<K>) -> TextSize {
    let leading = root.elements().map_while(|element| element.into_token()).take_while(|token| token.kind.is_trivia());
    let gap = leading.filter(|token| token.kind.part() == Part::Space && token.text.matches('\n').count() > 1).last();
    gap.map_or(0.into(), |gap| gap.range.start() + TextSize::of(gap.text.trim_end_matches([' ', '\t'])))
}
