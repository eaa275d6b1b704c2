//! What a name means, apart from locals and generics.

use autolive_base::{Db, File};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::check::kept_branch;
use crate::decl::{Decl, DeclKind, Member, module};
use crate::hir::{Name, NodeId, Use};
use crate::imports::{imports, uses};
use crate::prelude;

#[derive(Debug, Clone, Copy, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) enum Def<'db> {
    Decl(Decl<'db>),
    Module(File),
    /// It would have come from an import that failed, which has been reported.
    Broken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) enum Found<'db> {
    Nothing,
    /// With the `use` that brought it in.
    One(Def<'db>, Option<usize>),
    /// The file declares several globals of the name, so the answer depends on where it is asked.
    Shadowed,
    Ambiguous(Decl<'db>, Decl<'db>),
}

/// The positions among a declaration's members of those that have each name.
#[salsa::tracked]
pub(crate) fn table<'db>(db: &'db dyn Db, parent: Decl<'db>) -> FxHashMap<Name, SmallVec<[usize; 1]>> {
    let mut table = FxHashMap::<Name, SmallVec<_>>::default();
    for (index, member) in parent.members(db).iter().enumerate() {
        if !matches!(member.decl.kind(db), DeclKind::Ext | DeclKind::Default) {
            table.entry(member.decl.name(db).clone()).or_default().push(index);
        }
    }
    table
}

/// A condition that cannot be worked out is reported where it stands, and hides nothing.
pub(crate) fn is_kept<'db>(db: &'db dyn Db, member: &Member<'db>) -> bool {
    member.guards.iter().all(|&(guard, branch)| kept_branch(db, guard).is_none_or(|kept| kept == branch))
}

pub(crate) fn kept_members<'db>(db: &'db dyn Db, parent: Decl<'db>) -> impl Iterator<Item = &'db Member<'db>> {
    parent.members(db).iter().filter(move |member| is_kept(db, member))
}

fn namesakes<'db>(db: &'db dyn Db, parent: Decl<'db>, name: &str) -> SmallVec<[&'db Member<'db>; 2]> {
    let Some(positions) = table(db, parent).get(name) else { return SmallVec::new() };
    positions.iter().map(|&index| &parent.members(db)[index]).filter(|member| is_kept(db, member)).collect()
}

/// The member that a name means at one of the parent's nodes, or from outside.
pub(crate) fn member_named<'db>(
    db: &'db dyn Db,
    parent: Decl<'db>,
    name: &str,
    at: Option<NodeId>,
) -> Option<Decl<'db>> {
    let mut found = namesakes(db, parent, name);
    found.retain(|member| member.block.as_ref().is_none_or(|block| at.is_some_and(|at| block.contains(&at.0))));
    let rank = |member: &&&Member<'db>| {
        let innermost = member.block.as_ref().map(|block| block.start);
        let is_defined =
            member.decl.kind(db) != DeclKind::Function || member.decl.shape(db).function().is_some_and(|f| f.has_body);
        let latest = member.decl.kind(db) == DeclKind::Global && at.is_none_or(|at| member.at <= at);
        (innermost, is_defined, latest.then_some(member.at))
    };
    // Among equals the first wins.
    if found.len() > 1 { found.iter().rev().max_by_key(rank) } else { found.first() }.map(|member| member.decl)
}

/// Looks outward from a node. Only the last step, the file's own scope, is a query.
pub(crate) fn lookup<'db>(db: &'db dyn Db, mut scope: Decl<'db>, at: NodeId, name: &Name) -> Found<'db> {
    let (asker, mut inner) = (scope, None);
    loop {
        let position = || inner.map_or(Some(at), |inner| viewpoint(db, inner));
        let parent = scope.parent(db);
        let is_local = match parent {
            None => inner.is_none() || is_in_block(db, inner.unwrap_or(scope)),
            Some(_) => !scope.members(db).is_empty(),
        };
        let local = is_local.then(|| member_named(db, scope, name, position())).flatten();
        // A bare name never means a method, or `fn len()` would hide the function `len`.
        if let Some(decl) = local.filter(|decl| !decl.is_method(db) || decl.kind(db) == DeclKind::Const) {
            return Found::One(Def::Decl(decl), None);
        }
        let Some(parent) = parent else {
            return match in_file(db, asker.file(db), name.clone()) {
                Found::Shadowed => member_named(db, scope, name, position())
                    .map_or(Found::Nothing, |decl| Found::One(Def::Decl(decl), None)),
                found => found,
            };
        };
        (inner, scope) = (Some(scope), parent);
    }
}

/// A global's own initialiser stands just before it, so it sees the global that it hides.
fn viewpoint<'db>(db: &'db dyn Db, inner: Decl<'db>) -> Option<NodeId> {
    let at = position(db, inner)?;
    Some(if inner.kind(db) == DeclKind::Global { NodeId(at.0 - 1) } else { at })
}

#[salsa::tracked]
fn positions<'db>(db: &'db dyn Db, parent: Decl<'db>) -> FxHashMap<Decl<'db>, NodeId> {
    let members = parent.members(db).iter().rev();
    members
        .flat_map(|member| {
            member.guards.iter().map(|&(guard, _)| guard).chain([member.decl]).map(|decl| (decl, member.at))
        })
        .collect()
}

/// The first node of its parent after it.
pub(crate) fn position<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Option<NodeId> {
    positions(db, decl.parent(db)?).get(&decl).copied()
}

/// The members of a file that sit in a block of its top-level code. There are seldom any.
#[salsa::tracked]
fn block_members<'db>(db: &'db dyn Db, file: File) -> FxHashSet<Decl<'db>> {
    module(db, file).members(db).iter().filter(|member| member.block.is_some()).map(|member| member.decl).collect()
}

fn is_in_block<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    block_members(db, decl.file(db)).contains(&decl)
}

#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _, _| Found::Nothing, cycle_fn = |_, cycle, last, new, _, _| crate::settled(cycle, last, new))]
fn in_file<'db>(db: &'db dyn Db, file: File, name: Name) -> Found<'db> {
    let root = module(db, file);
    if namesakes(db, root, &name).iter().filter(|member| member.decl.kind(db) == DeclKind::Global).count() > 1 {
        return Found::Shadowed;
    }
    if let Some(decl) = member_named(db, root, &name, None) {
        return Found::One(Def::Decl(decl), None);
    }
    let (mut found, mut fallback) = (Found::Nothing, Found::Nothing);
    let (uses, targets, suppliers) = (uses(db, file), imports(db, file), suppliers(db, file));
    let mut candidates = [suppliers.by_name.get(&name).map_or(&[][..], Vec::as_slice), &suppliers.whole].concat();
    candidates.sort_unstable();
    for (index, import, target) in candidates.into_iter().map(|index| (index, &uses[index], &targets[index])) {
        let names_module = import.names.is_none() && import.path.last() == Some(&name);
        let decl =
            target.as_ref().ok().filter(|_| brings(import, &name)).and_then(|&target| exported(db, target, &name));
        match (decl, found, target) {
            (Some(decl), Found::One(Def::Decl(first), _), _) if first != decl => return Found::Ambiguous(first, decl),
            (Some(decl), Found::Nothing, _) => found = Found::One(Def::Decl(decl), Some(index)),
            (None, _, Ok(target)) if names_module => fallback = Found::One(Def::Module(*target), Some(index)),
            (None, _, _)
                if brings(import, &name)
                    && (target.is_err() || import.names.is_some())
                    && fallback == Found::Nothing =>
            {
                fallback = Found::One(Def::Broken, Some(index));
            }
            _ => {}
        }
    }
    let builtin = || exported(db, prelude::file(db), &name).map(|decl| Found::One(Def::Decl(decl), None));
    match (found, fallback) {
        (Found::Nothing, Found::One(Def::Module(_), _)) => fallback,
        (Found::Nothing, _) => builtin().unwrap_or(fallback),
        _ => found,
    }
}

/// The positions of a file's `use`s.
#[derive(Default, PartialEq, Eq)]
struct Suppliers {
    by_name: FxHashMap<Name, Vec<usize>>,
    /// Those that list no names.
    whole: Vec<usize>,
}

#[salsa::tracked]
fn suppliers(db: &dyn Db, file: File) -> Suppliers {
    let mut found = Suppliers::default();
    for (index, import) in uses(db, file).iter().enumerate() {
        match &import.names {
            Some(names) => {
                names.iter().for_each(|name| found.by_name.entry(name.text.clone()).or_default().push(index))
            }
            None => found.whole.push(index),
        }
    }
    found
}

fn brings(import: &Use, name: &str) -> bool {
    import.names.as_ref().is_none_or(|names| names.iter().any(|listed| listed.text == name))
}

/// The module that a name stands for, even if something else of that name hides it.
pub(crate) fn module_named(db: &dyn Db, file: File, name: &Name) -> Option<(File, usize)> {
    let index = uses(db, file).iter().position(|import| import.names.is_none() && import.path.last() == Some(name))?;
    Some((*imports(db, file)[index].as_ref().ok()?, index))
}

/// What the module declares under the name, or passes on with `pub use`.
pub(crate) fn exported<'db>(db: &'db dyn Db, file: File, name: &str) -> Option<Decl<'db>> {
    let mut files: SmallVec<[File; 4]> = smallvec::smallvec![file];
    let mut next = 0;
    while let Some(&file) = files.get(next) {
        if let Some(decl) = member_named(db, module(db, file), name, None) {
            return Some(decl).filter(|decl| !file.is_builtin(db) || decl.shape(db).public);
        }
        for (import, target) in uses(db, file).iter().zip(imports(db, file)) {
            files.extend(
                target.clone().ok().filter(|target| import.public && brings(import, name) && !files.contains(target)),
            );
        }
        next += 1;
    }
    None
}

/// Keeps a change to a module's other names from disturbing those who ask for this one.
#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _, _| None, cycle_fn = |_, cycle, last, new, _, _| crate::settled(cycle, last, new))]
pub(crate) fn module_member<'db>(db: &'db dyn Db, file: File, name: Name) -> Option<Decl<'db>> {
    exported(db, file, &name)
}

/// The names that a misspelt one might have meant.
pub(crate) fn visible_names<'db>(db: &'db dyn Db, scope: Decl<'db>) -> impl Iterator<Item = &'db Name> {
    let file = scope.file(db);
    let (builtin, own): (Vec<_>, Vec<_>) =
        imports(db, file).iter().flatten().copied().chain([prelude::file(db)]).partition(|file| file.is_builtin(db));
    let scopes = scope.ancestors(db).chain(own.into_iter().map(|file| module(db, file)));
    let builtin = builtin.into_iter().flat_map(|file| module(db, file).members(db)).map(|member| member.decl);
    scopes
        .flat_map(|scope| table(db, scope).keys())
        .chain(builtin.filter(|decl| decl.shape(db).public).map(|decl| decl.name(db)))
}

/// Whether it is declared inside a function or a block.
pub(crate) fn is_local<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    decl.parent(db).is_some_and(|parent| parent.kind(db) != DeclKind::Module) || is_in_block(db, decl)
}
