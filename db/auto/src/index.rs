//! From places in a file to the checker's notes on them. The cost follows the declarations that are asked about.

mod describe;
mod outline;
mod scope;

use autolive_base::{Db, Effort, File, Occurrence, SymbolKind, TextRange, TextSize, touches};
use rustc_hash::{FxHashMap, FxHashSet};

pub use describe::{Storage, constant_text, missing_methods, storage, variable_name};
pub use outline::file_outline;
pub use scope::{exports, in_scope, members};

use crate::check::{bounded_instance, notes_on};
use crate::decl::{Decl, DeclKind, module};
use crate::diagnostics::{MAX_INSTANCES, declarations, generic_uses};
use crate::entity::{Note, Owner};
use crate::imports::modules;
use crate::items::own_instance;
use crate::ty::{Instance, Ty};

/// The declarations that touch any of the ranges, which are in order. Each has its start, and follows its parent.
pub fn declarations_at<'db>(db: &'db dyn Db, file: File, wanted: &[TextRange]) -> Vec<(Decl<'db>, TextSize)> {
    let (mut found, mut next) = (vec![(module(db, file), TextSize::default())], 0);
    while let Some(&(parent, start)) = found.get(next) {
        let members = parent.members(db).iter().zip(parent.member_ranges(db));
        let touched = members.filter(|&(_, &range)| touches(wanted, range + start));
        found.extend(touched.map(|(member, range)| (member.decl, start + range.start())));
        next += 1;
    }
    found
}

/// The notes on all that touches any of the ranges, which are in order.
pub fn notes_at<'db>(
    db: &'db dyn Db,
    file: File,
    wanted: &[TextRange],
    effort: Effort,
) -> Vec<(TextRange, &'db Note<'db>)> {
    let mut found = Vec::new();
    for (decl, start) in declarations_at(db, file, wanted) {
        // A local constant is checked with the body around it.
        if decl.kind(db) == DeclKind::Const && !decl.is_method(db) && crate::names::is_local(db, decl) {
            continue;
        }
        let (ranges, first) = (decl.ranges(db), found.len());
        let placed = |instance| {
            let placed = notes_on(db, instance)
                .iter()
                .filter_map(|(at, note)| Some((*ranges.get(at.0 as usize)? + start, note)));
            placed.filter(|&(range, _)| touches(wanted, range))
        };
        found.extend(placed(bounded_instance(db, decl)));
        let is_unknown =
            |(_, note): &(_, &Note)| matches!(note, Note::Member(Owner::Value(Ty::Error) | Owner::Type(Ty::Error)));
        if effort == Effort::Thorough && own_instance(db, decl).has_error(db) && found[first..].iter().any(is_unknown) {
            found.extend(instances(db).get(&decl).into_iter().flatten().flat_map(|&instance| placed(instance)));
        }
    }
    // The checker also writes names of its own, and notes them on the text that they stand for.
    found.retain_mut(|(range, note)| {
        let (Note::Name(_, entity), Some(text)) = (note, file.text(db).get(std::ops::Range::<usize>::from(*range)))
        else {
            return true;
        };
        let is_path = entity.kind == SymbolKind::Module && text.ends_with(&*entity.name);
        if is_path {
            *range = TextRange::new(range.end() - TextSize::of(&*entity.name), range.end());
        }
        (is_path || text == entity.name) && !text.is_empty() && touches(wanted, *range)
    });
    found
}

/// The names that touch any of the ranges, which are in order. So are the results.
pub fn occurrences(db: &dyn Db, file: File, wanted: &[TextRange], effort: Effort) -> Vec<Occurrence> {
    let occurrence = |(range, note): (TextRange, &Note)| {
        let Note::Name(role, entity) = note else { return None };
        Some(Occurrence { range, role: *role, kind: entity.kind, definition: entity.place.map(|place| place.span(db)) })
    };
    let mut seen = FxHashSet::default();
    let all = notes_at(db, file, wanted, effort).into_iter().filter_map(occurrence);
    let mut found: Vec<_> = all.filter(|found| seen.insert((found.range, found.definition))).collect();
    found.sort_by_key(|found| found.range.start());
    found
}

/// For each of the program's generics, the sets of arguments that it is given.
#[salsa::tracked]
fn instances<'db>(db: &'db dyn Db) -> FxHashMap<Decl<'db>, Vec<Instance<'db>>> {
    let all = modules(db).iter().flat_map(|&file| declarations(db, file));
    let mut work: Vec<_> = all.rev().map(|&decl| own_instance(db, decl)).collect();
    let (mut found, mut seen) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
    while let Some(user) = work.pop().filter(|_| seen.len() < MAX_INSTANCES) {
        for used in generic_uses(db, user).filter(|&used| !used.decl(db).is_builtin(db) && seen.insert(used)) {
            found.entry(used.decl(db)).or_default().push(used);
            work.push(used);
        }
    }
    found
}
