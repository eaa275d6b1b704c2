//! What calling a function can do, worked out over its callees.
//!
//! Each answer is a plain search over small summaries of bodies, so recursion in the program is no cycle here.

use autolive_base::Db;
use rustc_hash::FxHashSet;

use crate::body::Behaviour;
use crate::check::body;
use crate::decl::DeclKind;
use crate::hir::{Mode, Receiver};
use crate::items::signature;
use crate::methods::is_dispatched;
use crate::settle;
use crate::ty::{Head, Instance};

#[salsa::tracked(cycle_initial = |_, _, _, _| Behaviour::default(), cycle_fn = settle)]
pub(crate) fn behaviour<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Behaviour<'db> {
    body(db, instance).behaviour.clone()
}

/// Whether `found` holds for the start, or for anything that `next` leads to.
pub(crate) fn search<'db, I: IntoIterator<Item = Instance<'db>>>(
    start: Instance<'db>,
    mut found: impl FnMut(Instance<'db>) -> bool,
    mut next: impl FnMut(Instance<'db>) -> I,
) -> bool {
    let (mut seen, mut work) = (FxHashSet::from_iter([start]), vec![start]);
    while let Some(instance) = work.pop() {
        if found(instance) || seen.len() > crate::diagnostics::MAX_INSTANCES {
            return true;
        }
        work.extend(next(instance).into_iter().filter(|&callee| seen.insert(callee)));
    }
    false
}

pub(crate) fn receiver<'db>(db: &'db dyn Db, method: Instance<'db>) -> Option<Receiver> {
    let receiver = method.decl(db).shape(db).function()?.receiver?;
    if !method.decl(db).is_builtin(db) {
        return Some(receiver);
    }
    // The prelude marks all that mutates, and the object behind a handle can be changed in any mode.
    let mutates = receiver == Receiver::Marked(Mode::Mut) && !method.args(db)[0].is_handle(db);
    Some(Receiver::Marked(if mutates { Mode::Mut } else { Mode::View }))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mutation {
    No,
    /// It calls a method of a spec value, whose implementer may.
    Maybe,
    Yes,
}

#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _| Mutation::No, cycle_fn = settle)]
pub(crate) fn mutation<'db>(db: &'db dyn Db, method: Instance<'db>) -> Mutation {
    let is_open = |method| receiver(db, method) == Some(Receiver::Unmarked) && !is_dispatched(db, method);
    let mut maybe = false;
    let mutates = |method| {
        maybe |= is_dispatched(db, method);
        receiver(db, method) == Some(Receiver::Marked(Mode::Mut))
            || is_open(method) && behaviour(db, method).writes_self
    };
    match search(
        method,
        mutates,
        |method| if is_open(method) { behaviour(db, method).self_calls.clone() } else { Vec::new() },
    ) {
        true => Mutation::Yes,
        false if maybe => Mutation::Maybe,
        false => Mutation::No,
    }
}

/// How each parameter is passed.
pub(crate) fn modes<'db>(db: &'db dyn Db, function: Instance<'db>) -> Vec<Mode> {
    if function.decl(db).kind(db) != DeclKind::Function {
        return Vec::new();
    }
    let mut modes: Vec<_> = signature(db, function).params.iter().map(|param| param.mode).collect();
    match (receiver(db, function), modes.first_mut()) {
        (Some(_), Some(first)) if is_dispatched(db, function) || function.forwards(db) => *first = Mode::Mut,
        (Some(Receiver::Marked(mode)), Some(first)) => *first = mode,
        (Some(Receiver::Unmarked), Some(first)) if mutation(db, function) != Mutation::No => *first = Mode::Mut,
        _ => {}
    }
    modes
}

/// Whether a built-in function can run a program's code.
pub(crate) fn calls_back<'db>(db: &'db dyn Db, builtin: Instance<'db>) -> bool {
    builtin.decl(db).kind(db) == DeclKind::Function
        && signature(db, builtin)
            .params
            .iter()
            .any(|param| param.mode == Mode::View && param.ty.head(db) == Some(&Head::Function))
}

/// Whether a call leaves alone every global and every object, so that its arguments can be lent instead of copied.
#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _| false, cycle_fn = settle)]
pub(crate) fn is_quiet<'db>(db: &'db dyn Db, function: Instance<'db>) -> bool {
    let disturbs = |instance: Instance<'db>| {
        let decl = instance.decl(db);
        if decl.is_builtin(db) {
            let is_marked = decl.shape(db).function().is_some_and(|f| f.receiver == Some(Receiver::Marked(Mode::Mut)));
            return calls_back(db, instance) || is_marked && instance.args(db)[0].is_handle(db);
        }
        let own = || behaviour(db, instance);
        is_dispatched(db, instance)
            || own().writes_shared
            || own().shared_calls.iter().any(|&callee| mutation(db, callee) != Mutation::No)
    };
    let callees = |instance: Instance<'db>| {
        let reached = if instance.decl(db).is_builtin(db) { &[][..] } else { &behaviour(db, instance).reaches };
        reached.iter().copied().filter(|callee| callee.decl(db).kind(db) != DeclKind::Global)
    };
    !search(function, disturbs, callees)
}
