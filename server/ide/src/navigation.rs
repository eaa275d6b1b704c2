//! From a name to its definition, its type, its uses and its implementations, and from a function to its callers.

use autolive_auto::index::notes_at;
use autolive_auto::{Note, Ty};
use autolive_base::{Db, Effort, File, Occurrence, Outline, Role, Span, SymbolKind, TextRange};
use autolive_image::files;

use crate::language::{module_name, occurrences, outline, statement};
use crate::{Cursor, Target};

/// On a definition, it goes to what that implements or repeats, if anything.
pub fn definitions(db: &dyn Db, cursor: Cursor) -> Vec<Span> {
    let found = cursor.occurrences(db).into_iter().filter_map(|found| Some((found.range, found.definition?)));
    let (own, other): (Vec<_>, Vec<_>) = found.partition(|&(range, span)| span == Span { file: cursor.file, range });
    if other.is_empty() { own } else { other }.into_iter().map(|(_, span)| span).collect()
}

/// For a `List<Motor>`, that is `Motor`: the library's types count only where the program's own play no part.
pub fn type_definitions(db: &dyn Db, cursor: Cursor) -> Vec<Span> {
    if cursor.file.is_zio(db) {
        return Vec::new();
    }
    let notes = notes_at(db, cursor.file, &cursor.range(), Effort::Thorough);
    let named = |(_, note): (_, &_)| if let Note::Name(_, entity) = note { entity.type_in(db) } else { None };
    let (mut types, mut decls): (Vec<Ty>, Vec<_>) = (notes.into_iter().filter_map(named).collect(), Vec::new());
    while let Some(ty) = types.pop() {
        decls.extend(ty.decl(db).filter(|decl| !decls.contains(decl)));
        types.extend(ty.args(db).iter().rev());
    }
    if decls.iter().any(|decl| !decl.is_builtin(db)) {
        decls.retain(|decl| !decl.is_builtin(db));
    }
    decls.into_iter().map(|decl| decl.place().span(db)).collect()
}

pub fn references(db: &dyn Db, target: &Target, with_definitions: bool) -> Vec<Span> {
    let found =
        target.uses(db, files(db)).into_iter().filter(|(_, found)| with_definitions || found.role != Role::Defines);
    found.map(|(file, found)| Span { file, range: found.range }).collect()
}

pub fn highlights(db: &dyn Db, cursor: Cursor) -> Vec<Occurrence> {
    let found = Target::at(db, cursor).map(|target| target.uses(db, &[cursor.file]));
    found.into_iter().flatten().map(|(_, found)| found).collect()
}

/// The types that have a spec, the methods that take a method's place, or the `ext`s and heirs of a type.
pub fn implementations(db: &dyn Db, target: &Target) -> Vec<Span> {
    let found = target.uses(db, files(db)).into_iter().filter(|(_, found)| found.role == Role::Implements);
    let implementer = |(file, found): (File, Occurrence)| {
        let owner = enclosing(db, file, found.range, |kind| kind != SymbolKind::Field);
        Span { file, range: owner.map_or(found.range, |owner| owner.name_range) }
    };
    found.map(implementer).collect()
}

/// A function, or else the top-level code of a file or the declaration whose initialiser makes a call.
#[derive(Debug, Clone, PartialEq)]
pub struct Caller {
    pub name: String,
    pub kind: SymbolKind,
    pub whole: Span,
    pub name_range: TextRange,
}

fn enclosing(db: &dyn Db, file: File, range: TextRange, counts: fn(SymbolKind) -> bool) -> Option<&Outline> {
    let inner = |items| Iterator::find(&mut <[Outline]>::iter(items), |item| item.range.contains_range(range));
    let around = std::iter::successors(inner(outline(db, file)), |outer| inner(&outer.children));
    around.filter(|item| counts(item.kind)).last()
}

fn caller_at(db: &dyn Db, Span { file, range }: Span) -> Caller {
    match enclosing(db, file, range, |_| true).filter(|_| !range.is_empty()) {
        Some(&Outline { ref name, kind, range, name_range, .. }) => {
            Caller { name: name.clone(), kind, whole: Span { file, range }, name_range }
        }
        None => Caller {
            name: module_name(db, file).to_owned(),
            kind: SymbolKind::Module,
            whole: Span { file, range: TextRange::up_to(autolive_base::TextSize::of(file.text(db))) },
            name_range: TextRange::default(),
        },
    }
}

pub fn functions_at(db: &dyn Db, cursor: Cursor) -> Vec<Caller> {
    let found =
        cursor.occurrences(db).into_iter().filter(|found| found.kind.is_callable() && found.role != Role::Implements);
    found.filter_map(|found| found.definition).map(|span| caller_at(db, span)).collect()
}

fn grouped(calls: impl Iterator<Item = (Caller, TextRange)>) -> Vec<(Caller, Vec<TextRange>)> {
    let (mut groups, mut positions) = (Vec::new(), std::collections::HashMap::new());
    for (caller, range) in calls {
        let position = *positions.entry(caller.whole).or_insert(groups.len());
        groups.extend((position == groups.len()).then_some((caller, Vec::new())));
        groups[position].1.push(range);
    }
    groups
}

/// Each caller, with the places in it that name the function.
pub fn incoming_calls(db: &dyn Db, target: &Target) -> Vec<(Caller, Vec<TextRange>)> {
    let is_import = |file, range| statement(db, file, range).is_some_and(|(_, is_import)| is_import);
    let calls = target.uses(db, files(db)).into_iter().filter(|(_, found)| found.role == Role::Reads);
    let calls = calls.map(|(file, found)| (caller_at(db, Span { file, range: found.range }), found.range));
    grouped(calls.filter(|(caller, range)| caller.kind != SymbolKind::Module || !is_import(caller.whole.file, *range)))
}

/// Each function that the caller at the span names, with the places where it does.
pub fn outgoing_calls(db: &dyn Db, name: Span) -> Vec<(Caller, Vec<TextRange>)> {
    let (caller, file) = (caller_at(db, name), name.file);
    let found = occurrences(db, file, &[caller.whole.range], Effort::Thorough).into_iter();
    let calls = found.filter(|found| found.kind.is_callable() && found.role == Role::Reads);
    let own = calls.filter(|call| caller_at(db, Span { file, range: call.range }) == caller);
    grouped(own.filter_map(|call| Some((caller_at(db, call.definition?), call.range))))
}
