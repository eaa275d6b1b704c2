//! Gathers a file's diagnostics, and makes those that need more than one declaration.

use autolive_base::{Code, Db, Diagnostic, File, closest, file_problems};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::behaviour::{Mutation, behaviour, mutation, search};
use crate::body::{Demand, Findings};
use crate::check::{self, body};
use crate::constant::{Evaluation, constant};
use crate::decl::{Decl, DeclKind, Place, module, syntax_errors};
use crate::hir::{Name, NodeId, Use};
use crate::imports::{ImportError, imports, module_name, uses};
use crate::items::{own_instance, own_type, signature, target};
use crate::layout::{Flaw, MAX_SIZE};
use crate::names::{exported, kept_members, member_named};
use crate::ty::{Instance, Ty};

/// How many instances one declaration may lead to. Only a generic that multiplies without end comes near it.
pub(crate) const MAX_INSTANCES: usize = 50_000;

type Found<'db> = Vec<Diagnostic<Place<'db>>>;

/// The file itself, and all that it declares at any depth, leaving out what `#if` drops.
#[salsa::tracked(returns(deref))]
pub fn declarations<'db>(db: &'db dyn Db, file: File) -> Vec<Decl<'db>> {
    let (mut found, mut work) = (Vec::new(), vec![module(db, file)]);
    while let Some(decl) = work.pop() {
        found.push(decl);
        let first = work.len();
        work.extend(kept_members(db, decl).map(|member| member.decl));
        work[first..].reverse();
    }
    found
}

/// In the order of the text.
#[salsa::tracked(returns(deref))]
pub fn file_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let mut all = file_problems(db, file, syntax_errors(db, file));
    let mut told = FxHashSet::default();
    all.retain(|diagnostic| diagnostic.code != Code::Unsupported || told.insert(diagnostic.message.clone()));
    // A program in a part of the language that is not covered would only be told of that again, in other words.
    if all.iter().all(|diagnostic| diagnostic.code == Code::Syntax) {
        all.extend(
            semantic_diagnostics(db, file).iter().map(|diagnostic| diagnostic.clone().map(|place| place.span(db))),
        );
    }
    if all.iter().any(Diagnostic::is_error) {
        // What looks unused may be used by the very code that is wrong.
        all.retain(|diagnostic| !matches!(diagnostic.code, Code::UnusedName | Code::UnusedImport));
    }
    all.sort_by_key(|diagnostic| (diagnostic.place.range.start(), !diagnostic.is_error()));
    let mut seen = FxHashSet::default();
    all.retain(|diagnostic| seen.insert((diagnostic.place.range, diagnostic.code)));
    all
}

#[salsa::tracked(returns(deref))]
fn semantic_diagnostics<'db>(db: &'db dyn Db, file: File) -> Found<'db> {
    let mut found = Found::new();
    let (mut used_imports, mut used) = (FxHashSet::default(), FxHashSet::<Decl>::default());
    for &decl in declarations(db, file) {
        let checked = checked(db, decl);
        found.extend_from_slice(&checked.diagnostics);
        used_imports.extend(checked.imports.iter().flat_map(|(import, name)| [(*import, None), (*import, Some(name))]));
        used.extend(checked.dependencies.iter().filter(|&&dependency| dependency != decl));
    }
    for (index, (import, target)) in uses(db, file).iter().zip(imports(db, file)).enumerate() {
        let is_used = |name: Option<&Name>| used_imports.contains(&(index, name));
        check_import(db, module(db, file), import, target, &is_used, &mut found);
    }
    // Nothing imports the entry file, so what it does not use itself is not used.
    if file == db.project().entry(db) && crate::program::implicit_main(db).is_some() {
        for decl in kept_members(db, module(db, file)).map(|member| member.decl).filter(|decl| !used.contains(decl)) {
            let (name, shape) = (decl.name(db), decl.shape(db));
            let is_private =
                !shape.public && shape.attributes.is_empty() && name != "main" && !name.starts_with(['_', '(']);
            if is_private && decl.ordinal(db) == 0 && matches!(decl.kind(db), DeclKind::Function | DeclKind::Const) {
                found.extend(
                    shape
                        .function()
                        .is_none_or(|f| f.has_body)
                        .then(|| Diagnostic::new(Code::UnusedName, decl.place(), format!("`{name}` is never used"))),
                );
            }
        }
    }
    found
}

fn check_import<'db>(
    db: &'db dyn Db,
    root: Decl<'db>,
    import: &Use,
    target: &Result<File, ImportError>,
    is_used: &dyn Fn(Option<&Name>) -> bool,
    found: &mut Found<'db>,
) {
    let (place, path) = (root.at(import.id), import.path.join("."));
    let target = match target {
        _ if import.conditional => return,
        Ok(target) => *target,
        Err(ImportError::Missing(stem)) => {
            let diagnostic =
                found.push_mut(Diagnostic::new(Code::Import, place, format!("cannot find the module `{path}`")));
            let stem = stem.file_name().unwrap_or_default().display();
            diagnostic.help(format!("it would be the file `{stem}.at`, `{stem}/mod.at` or `{stem}.zio`"));
            return;
        }
        Err(ImportError::Both(plain, nested)) => {
            let message = format!("the module `{path}` is in two files: {} and {}", plain.display(), nested.display());
            return found.push(Diagnostic::new(Code::Import, place, message));
        }
    };
    // A module can be imported for what it does when it starts, or for its `ext`s.
    let has_effects = || {
        crate::program::has_top_level_code(db, target)
            || module(db, target).members(db).iter().any(|member| member.decl.kind(db) == DeclKind::Ext)
    };
    if !import.public && !is_used(None) && !target.is_builtin(db) && (import.names.is_some() || !has_effects()) {
        let diagnostic =
            found.push_mut(Diagnostic::new(Code::UnusedImport, place, format!("nothing from `{path}` is used")));
        diagnostic.help("remove this `use`").fix(root.at(NodeId(import.id.0 + 1)), "");
    }
    for name in import.names.iter().flatten() {
        let place = root.at(name.id);
        match exported(db, target, &name.text) {
            None => {
                let message = format!("the module `{}` has no `{}`", module_name(db, target), name.text);
                let diagnostic = found.push_mut(Diagnostic::new(Code::Import, place, message));
                let members = module(db, target).members(db).iter().map(|member| member.decl.name(db).as_str());
                closest(&name.text, members)
                    .inspect(|meant| _ = diagnostic.help(format!("did you mean `{meant}`?")).fix(place, *meant));
            }
            Some(decl) if !decl.shape(db).public => found.push(private(db, decl, place)),
            Some(_) if !import.public && is_used(None) && !is_used(Some(&name.text)) => {
                found.push(Diagnostic::new(Code::UnusedImport, place, format!("`{}` is never used", name.text)));
            }
            Some(_) => {}
        }
    }
}

pub(crate) fn private<'db>(db: &'db dyn Db, decl: Decl<'db>, place: Place<'db>) -> Diagnostic<Place<'db>> {
    let lack = if decl.kernel(db).is_some() { "exported from" } else { "marked `pub` in" };
    let message = format!("`{}` is not {lack} `{}`", decl.name(db), module_name(db, decl.file(db)));
    let mut diagnostic = Diagnostic::new(Code::Private, place, message);
    diagnostic.label(decl.place(), "it is declared here");
    diagnostic
}

#[derive(Default, PartialEq, Eq, salsa::SalsaValue)]
struct Checked<'db> {
    diagnostics: Found<'db>,
    imports: Vec<(usize, Name)>,
    dependencies: Vec<Decl<'db>>,
}

/// The declarations that this one names or calls.
pub fn dependencies<'db>(db: &'db dyn Db, decl: Decl<'db>) -> &'db [Decl<'db>] {
    &checked(db, decl).dependencies
}

pub(crate) fn has_errors<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    checked(db, decl).diagnostics.iter().any(Diagnostic::is_error)
}

fn findings<'db>(db: &'db dyn Db, instance: Instance<'db>) -> impl Iterator<Item = &'db Findings<'db>> {
    let decl = instance.decl(db);
    let (interface, has_body) = match decl.kind(db) {
        DeclKind::Function => (Some(&signature(db, instance).findings), true),
        DeclKind::Struct | DeclKind::Enum | DeclKind::Spec => {
            (Ty::named(db, decl, instance.args(db)).definition(db).map(|definition| &definition.findings), false)
        }
        DeclKind::Alias | DeclKind::Ext => (Some(&target(db, instance).findings), false),
        DeclKind::Module | DeclKind::Const | DeclKind::Global | DeclKind::Default => (None, true),
        DeclKind::Guard => (None, false),
    };
    interface.into_iter().chain(has_body.then(|| &body(db, instance).findings))
}

/// All that is wrong with one instance itself, and the generic instances that it uses.
#[salsa::tracked]
fn verdict<'db>(db: &'db dyn Db, instance: Instance<'db>) -> (Found<'db>, Vec<(Instance<'db>, NodeId)>) {
    let decl = instance.decl(db);
    let mut found: Found = findings(db, instance).flat_map(|findings| &findings.diagnostics).cloned().collect();
    if matches!(
        decl.kind(db),
        DeclKind::Function | DeclKind::Module | DeclKind::Const | DeclKind::Global | DeclKind::Default
    ) {
        let obligations = body(db, instance).obligations.iter().filter(|obligation| !obligation.method.has_error(db));
        let broken = obligations.filter(|obligation| match obligation.must_not {
            Demand::Mutate => mutation(db, obligation.method) == Mutation::Yes,
            Demand::TouchSelf => behaviour(db, obligation.method).touches_self,
        });
        found.extend(broken.map(|obligation| obligation.otherwise.clone()));
    }
    if let (DeclKind::Const, false) = (decl.kind(db), instance.has_error(db)) {
        match constant(db, instance) {
            Evaluation::Failed(why) => {
                found.push(Diagnostic::new(
                    Code::CompileTime,
                    decl.place(),
                    format!("`{}` cannot be worked out at compile time: {why}", decl.name(db)),
                ));
            }
            Evaluation::Blocked if found.is_empty() && uses_of(db, instance).any(|used| leads_to(db, used, decl)) => {
                found.push(cycle(db, decl, decl.place()))
            }
            _ => {}
        }
    }
    if !found.iter().any(Diagnostic::is_error) {
        let blocker = findings(db, instance)
            .flat_map(|findings| &findings.blockers)
            .find(|(blocker, _)| leads_to(db, *blocker, decl));
        found.extend(blocker.map(|&(blocker, at)| cycle(db, blocker.decl(db), decl.at(at))));
    }
    let is_generic = |used: Instance<'db>| {
        !used.args(db).is_empty() && !used.has_error(db) && used != own_instance(db, used.decl(db))
    };
    let mut seen = FxHashSet::default();
    let uses = findings(db, instance)
        .flat_map(|findings| &findings.uses)
        .filter(|(used, _)| is_generic(*used) && seen.insert(*used));
    (found, uses.copied().collect())
}

pub(crate) fn generic_uses<'db>(db: &'db dyn Db, instance: Instance<'db>) -> impl Iterator<Item = Instance<'db>> {
    verdict(db, instance).1.iter().map(|&(used, _)| used)
}

fn uses_of<'db>(db: &'db dyn Db, instance: Instance<'db>) -> impl Iterator<Item = Instance<'db>> {
    findings(db, instance)
        .flat_map(|findings| &findings.uses)
        .map(|&(used, _)| used)
        .filter(|used| !used.decl(db).is_builtin(db))
}

fn leads_to<'db>(db: &'db dyn Db, start: Instance<'db>, goal: Decl<'db>) -> bool {
    search(start, |instance| instance.decl(db) == goal, |instance| uses_of(db, instance))
}

fn cycle<'db>(db: &'db dyn Db, decl: Decl<'db>, place: Place<'db>) -> Diagnostic<Place<'db>> {
    let mut diagnostic = Diagnostic::new(Code::Cycle, place, format!("`{}` depends on itself", decl.name(db)));
    if decl.kind(db) == DeclKind::Global {
        diagnostic.help("write out its type");
    }
    diagnostic
}

#[salsa::tracked]
fn checked<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Checked<'db> {
    let mut out = Checked::default();
    // A local constant is checked with the body around it.
    if decl.kind(db) == DeclKind::Const && !decl.is_method(db) && crate::names::is_local(db, decl) {
        return out;
    }
    let instance = own_instance(db, decl);
    let (own, generic_uses) = verdict(db, instance);
    for findings in findings(db, instance) {
        out.imports.extend_from_slice(&findings.imports);
        out.dependencies
            .extend(findings.uses.iter().map(|(used, _)| used.decl(db)).filter(|used| !used.is_builtin(db)));
    }
    let mut seen = FxHashSet::default();
    out.dependencies.retain(|&dependency| seen.insert(dependency));
    let mut seen = FxHashSet::default();
    out.imports.retain(|import| seen.insert(import.clone()));
    // After a syntax error the tree is a guess, and so is whatever was found wrong with it.
    if !decl.hir(db).broken {
        out.diagnostics.extend_from_slice(own);
        let mut seen = FxHashSet::default();
        out.diagnostics
            .extend(generic_uses.iter().filter_map(|&(used, at)| instance_error(db, used, decl.at(at), &mut seen)));
        check_declaration(db, decl, &mut out.diagnostics);
    }
    out
}

/// An error that a generic has only with these arguments is the caller's, and is reported there.
fn instance_error<'db>(
    db: &'db dyn Db,
    start: Instance<'db>,
    place: Place<'db>,
    seen: &mut FxHashSet<Instance<'db>>,
) -> Option<Diagnostic<Place<'db>>> {
    let mut work = Vec::from_iter(seen.insert(start).then_some(start));
    while let Some(instance) = work.pop() {
        let (found, uses) = verdict(db, instance);
        let is_new = |error: &&Diagnostic<Place<'db>>| {
            error.is_error()
                && verdict(db, own_instance(db, instance.decl(db))).0.iter().all(|general| general.place != error.place)
        };
        if let Some(error) = found.iter().find(is_new) {
            let name = start.decl(db).name(db);
            let mut diagnostic = Diagnostic::new(
                error.code,
                place,
                format!("`{name}` cannot be used with these types: {}", error.message),
            );
            if !error.place.decl.is_builtin(db) {
                diagnostic.label(error.place, "that happens here").help = error.help.clone();
            }
            return Some(diagnostic);
        }
        if seen.len() > MAX_INSTANCES {
            return Some(Diagnostic::new(
                Code::Limit,
                place,
                format!("this needs more than {MAX_INSTANCES} instances of generics"),
            ));
        }
        work.extend(uses.iter().map(|&(used, _)| used).filter(|&used| seen.insert(used)));
    }
    None
}

fn check_declaration<'db>(db: &'db dyn Db, decl: Decl<'db>, found: &mut Found<'db>) {
    let (kind, name) = (decl.kind(db), decl.name(db));
    check_duplicates(db, decl, found);
    if matches!(kind, DeclKind::Struct | DeclKind::Ext) {
        found.extend(check::conformance(db, decl).diagnostics);
    }
    if matches!(kind, DeclKind::Struct | DeclKind::Enum) {
        let ty = own_type(db, decl);
        match ty.flaw(db) {
            Some(Flaw::Infinite) if ty.contains_itself(db) => {
                let diagnostic =
                    found.push_mut(Diagnostic::new(Code::Cycle, decl.place(), format!("`{name}` contains itself")));
                diagnostic.help("hold it through a handle, such as a `List`");
            }
            Some(Flaw::TooLarge) => {
                found.push(Diagnostic::new(
                    Code::Limit,
                    decl.place(),
                    format!("`{name}` is too large: a value may take {} MiB", MAX_SIZE >> 20),
                ));
            }
            _ => {}
        }
    }
    found.extend(crate::attributes::check(db, decl));
}

fn check_duplicates<'db>(db: &'db dyn Db, parent: Decl<'db>, found: &mut Found<'db>) {
    let mut seen = FxHashMap::default();
    let mut report = |later: Decl<'db>, first: Decl<'db>| {
        let diagnostic = found.push_mut(Diagnostic::new(
            Code::Duplicate,
            later.place(),
            format!("`{}` is declared twice", later.name(db)),
        ));
        diagnostic.label(first.place(), "the first is here");
    };
    for member in kept_members(db, parent) {
        let (decl, kind) = (member.decl, member.decl.kind(db));
        let is_local_constant = kind == DeclKind::Const && parent.kind(db) == DeclKind::Function;
        if matches!(kind, DeclKind::Ext | DeclKind::Default) || is_local_constant || decl.name(db).is_empty() {
            continue;
        }
        let is_forward = |decl: Decl<'db>| decl.shape(db).function().is_some_and(|function| !function.has_body);
        let undecided = |member: &crate::decl::Member<'db>| {
            member.guards.iter().any(|&(guard, _)| check::kept_branch(db, guard).is_none())
        };
        match seen.insert((decl.name(db), &member.block), member) {
            // A new binding may hide an older one.
            Some(first) if kind == DeclKind::Global && first.decl.kind(db) == DeclKind::Global => {}
            Some(first) if !is_forward(first.decl) && !is_forward(decl) && !undecided(member) => {
                report(decl, first.decl)
            }
            _ => {}
        }
        if parent.kind(db) == DeclKind::Ext && !own_type(db, parent).has_error(db) {
            let earlier = crate::methods::owners(db, own_type(db, parent), false)
                .map(|(owner, _)| owner)
                .take_while(|&owner| owner != parent);
            earlier
                .into_iter()
                .find_map(|owner| member_named(db, owner, decl.name(db), None))
                .inspect(|&first| report(decl, first));
        }
    }
}
