//! Renaming. The new text is checked before it is offered, so a rename never changes what a program does.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use autolive_base::{Content, Db, Diagnostic, File, Occurrence, Role, SymbolKind, TextRange, auto_spelling};
use autolive_image::files;
use autolive_syntax::Edit;

use crate::language::is_name;
use crate::search::spelt;
use crate::{Cursor, Project, Target};

type Meanings = [(File, Occurrence)];

fn by_place(all: &Meanings) -> impl Iterator<Item = &Meanings> {
    all.chunk_by(|(a, first), (b, second)| a == b && first.range == second.range)
}

/// In the pattern `Point { x }`, one name stands for a field and for a new local.
fn is_shorthand(meanings: &Meanings) -> bool {
    let has = |kind, role| meanings.iter().any(|(_, found)| found.kind == kind && found.role == role);
    has(SymbolKind::Field, Role::Reads) && has(SymbolKind::Local, Role::Defines)
}

/// The name at the cursor, and all that must keep one name with it, such as the methods that implement a spec's.
pub fn prepare(db: &dyn Db, cursor: Cursor) -> Result<(TextRange, Target)> {
    let range = cursor.occurrences(db).first().context("there is no name here to rename")?.range;
    let name = &cursor.file.text(db)[range];
    let mut target = Target::at(db, cursor).with_context(|| format!("`{name}` has no declaration to rename"))?;
    ensure!(target.kind != SymbolKind::Module, "a module has the name of its file, so rename the file");
    let is_written = |(path, range): &(std::path::PathBuf, TextRange)| db.file(path).text(db)[*range] == target.name;
    ensure!(target.definitions.iter().all(is_written), "a macro has made up the name `{name}`");
    widen(db, &mut target)?;
    Ok((range, target))
}

/// Adds each definition that shares a use with one of the target's. Gives all that is spelt as the target is.
fn widen(db: &dyn Db, target: &mut Target) -> Result<Vec<(File, Occurrence)>> {
    let all = target.namesakes(db, files(db));
    let shared: Vec<_> = by_place(&all).filter(|meanings| meanings.len() > 1 && !is_shorthand(meanings)).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for meanings in &shared {
            if meanings.iter().any(|(_, found)| target.has(db, found.definition)) {
                meanings
                    .iter()
                    .filter_map(|(_, found)| found.definition)
                    .for_each(|span| has_grown |= target.add(db, span));
            }
        }
    }
    if let Some((path, _)) = target.definitions.iter().find(|(path, _)| path.starts_with(autolive_base::BUILTIN)) {
        bail!("`{}` is a part of {}'s library", target.name, if autolive_base::is_zio(path) { "Zio" } else { "Auto" });
    }
    Ok(all)
}

/// The edits for one program. Its text is the same again when this returns.
pub fn rename(project: &mut Project, target: &Target, new: &str) -> Result<Vec<(File, Vec<Edit>)>> {
    let (db, mut target, mut edits) = (&project.db, target.clone(), Vec::<(File, Vec<Edit>)>::new());
    let (all, old) = (widen(db, &mut target)?, &target.name);
    let is_zio = target.definitions.iter().any(|(path, _)| autolive_base::is_zio(path));
    ensure!(is_name(new, is_zio), "`{new}` cannot be a name");
    let in_auto = if is_zio { auto_spelling(new) } else { new.into() };
    let suits_auto = is_name(&in_auto, false);
    for meanings in by_place(&all).filter(|_| old != new) {
        let Some(&(file, found)) = meanings.iter().find(|(_, found)| target.has(db, found.definition)) else {
            continue;
        };
        ensure!(file.is_zio(db) || suits_auto, "`{old}` is used in Auto, where `{in_auto}` cannot be a name");
        let text = match (is_shorthand(meanings), found.kind) {
            (true, SymbolKind::Field) => format!("{new}: {old}"),
            (true, _) => format!("{old}: {new}"),
            (false, _) if file.is_zio(db) => new.to_owned(),
            (false, _) => in_auto.to_string(),
        };
        edits.extend(edits.last().is_none_or(|(last, _)| *last != file).then_some((file, Vec::new())));
        edits.last_mut().into_iter().for_each(|(_, edits)| edits.push(Edit { range: found.range, text: text.clone() }));
    }

    let (bindings, errors) = reading(db, [old, new]);
    let edited = |(file, edits): &(File, Vec<Edit>)| (*file, Content::text(&Edit::apply(file.text(db), edits)));
    let texts = edits.iter().map(edited).collect();
    let (new_bindings, new_errors) = project.with_texts(texts, |project| reading(&project.db, [old, new]));
    if new_errors.len() > errors.len() {
        let first = new_errors.iter().find(|error| !errors.contains(error)).unwrap_or(&new_errors[0]);
        bail!("renaming `{old}` to `{new}` would cause an error: {first}");
    }
    // A name that was unknown may be found now, and then there is no comparing.
    if new_errors.len() == errors.len() && new_bindings != bindings {
        bail!("`{new}` is in use already, and some of its uses or those of `{old}` would change their meaning");
    }
    Ok(edits)
}

/// Which uses of the names mean the same thing, as a number for each use, and the program's errors.
fn reading(db: &dyn Db, names: [&str; 2]) -> (Vec<usize>, Vec<String>) {
    let (mut numbers, mut bindings) = (HashMap::new(), Vec::new());
    for &file in files(db) {
        let mut found: Vec<_> = names.iter().flat_map(|name| spelt(db, &[file], name, |_, _| true)).collect();
        found.sort_by_key(|(_, found)| found.range.start());
        for (_, found) in found {
            let next = numbers.len();
            bindings.push(*numbers.entry(found.definition).or_insert(next));
        }
    }
    let errors = autolive_image::check(db).into_iter().filter(Diagnostic::is_error);
    (bindings, errors.map(|error| error.message).collect())
}
