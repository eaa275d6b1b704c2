//! Type variables, and the passes that give them values.

use autolive_base::{Code, Db};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use crate::body::Id;
use crate::decl::Decl;
use crate::hir::NodeId;
use crate::ty::{Instance, Ty};

/// Until then only one type is guessed in each pass, since it may decide the others.
const CAREFUL_PASSES: usize = 8;
const MAX_PASSES: usize = 64;

/// A node, and how many variables it had made before.
type Key<'db> = (Decl<'db>, u32, u32);

pub(super) struct Var<'db> {
    value: Option<Ty<'db>>,
    /// What it becomes if nothing constrains it.
    default: Ty<'db>,
    key: Option<Key<'db>>,
}

/// What earlier passes have learnt.
#[derive(Default)]
pub(super) struct Hints<'db> {
    types: FxHashMap<Key<'db>, Ty<'db>>,
    made: FxHashMap<(Decl<'db>, u32), u32>,
    /// The variables whose bracket literals are lists.
    pub grown: FxHashSet<u32>,
    pub guessed: bool,
}

pub(super) fn solve<'db, T>(
    db: &'db dyn Db,
    instance: Instance<'db>,
    check: impl Fn(&mut Checker<'db>) -> T,
) -> (Checker<'db>, T) {
    let (mut hints, mut pass) = (Hints::default(), 0);
    loop {
        db.stop_if_interrupted();
        let grown = hints.grown.len();
        let mut checker = Checker::new(db, instance, hints);
        let result = check(&mut checker);
        let has_grown = checker.hints.grown.len() > grown;
        if checker.stuck.is_empty() && !has_grown {
            return (checker, result);
        }
        if pass == MAX_PASSES {
            checker
                .report(Code::Limit, NodeId::NAME, "too many types here depend on later statements")
                .help("write some of them out");
            return (checker, result);
        }
        let stuck = std::mem::take(&mut checker.stuck);
        let found: Vec<_> = (0..checker.vars.len() as u32).map(|var| checker.resolved(Ty::Var(var))).collect();
        if !has_grown && stuck.iter().all(|&var| matches!(checker.shallow(Ty::Var(var)), Ty::Var(_))) {
            checker.hints.guessed = true;
            let count = if pass < CAREFUL_PASSES { 1 } else { stuck.len() };
            stuck[..count].iter().for_each(|&var| _ = checker.closed(Ty::Var(var)));
        }
        for (var, found) in (0..).zip(found) {
            let (Some(key), now) = (checker.vars[var as usize].key, checker.resolved(Ty::Var(var))) else { continue };
            // An error that a guess has put there is a real one, and stays.
            let is_final = now != found && !found.has_error(db)
                || checker.hints.types.get(&key).is_some_and(|hint| hint.has_error(db));
            let hint = if is_final { now } else { reopened(db, now) };
            checker.hints.types.extend((!matches!(hint, Ty::Var(_))).then_some((key, hint)));
        }
        hints = checker.hints;
        hints.made.clear();
        pass += 1;
    }
}

impl<'db> Checker<'db> {
    pub(super) fn fresh(&mut self, at: NodeId) -> Ty<'db> {
        self.fresh_or(at, Ty::INT)
    }

    pub(super) fn fresh_or(&mut self, at: NodeId, default: Ty<'db>) -> Ty<'db> {
        let count = self.hints.made.entry((self.decl, at.0)).and_modify(|count| *count += 1).or_default();
        let key = (self.decl, at.0, *count);
        let hint = self.hints.types.get(&key).copied();
        let value = hint.map(|hint| {
            hint.map_vars(self.db, &mut |_| self.add_var(Var { value: None, default: Ty::INT, key: None }))
        });
        self.add_var(Var { value, default, key: Some(key) })
    }

    fn add_var(&mut self, var: Var<'db>) -> Ty<'db> {
        self.vars.push(var);
        Ty::Var(self.vars.len() as u32 - 1)
    }

    /// An interface may be asked for with its caller's variables, which mean nothing here and stay as they are.
    pub(super) fn shallow(&self, mut ty: Ty<'db>) -> Ty<'db> {
        while let Ty::Var(var) = ty
            && let Some(&Var { value: Some(value), .. }) = self.vars.get(var as usize)
        {
            ty = value;
        }
        ty
    }

    pub(super) fn resolved(&self, ty: Ty<'db>) -> Ty<'db> {
        ty.map_vars(self.db, &mut |var| match self.shallow(Ty::Var(var)) {
            open @ Ty::Var(_) => open,
            value => self.resolved(value),
        })
    }

    /// Gives up on learning more of the type.
    pub(super) fn closed(&mut self, ty: Ty<'db>) -> Ty<'db> {
        ty.map_vars(self.db, &mut |var| match self.shallow(Ty::Var(var)) {
            Ty::Var(open) => {
                self.vars.get_mut(open as usize).map_or(Ty::Error, |open| *open.value.insert(open.default))
            }
            value => self.closed(value),
        })
    }

    pub(super) fn type_of(&self, id: Id) -> Ty<'db> {
        self.resolved(self.body[id].ty)
    }

    /// The type, for when its outermost part must be known by now.
    pub(super) fn needed(&mut self, ty: Ty<'db>) -> Ty<'db> {
        match self.resolved(ty) {
            Ty::Var(var) => {
                self.stuck.push(var);
                Ty::Error
            }
            ty => ty,
        }
    }

    /// Sets what the type becomes if it is open and nothing constrains it.
    pub(super) fn lean(&mut self, ty: Ty<'db>, default: Ty<'db>) {
        if let Ty::Var(var) = self.shallow(ty) {
            self.vars.get_mut(var as usize).into_iter().for_each(|var| var.default = default);
        }
    }

    pub(super) fn needed_type(&mut self, id: Id) -> Ty<'db> {
        self.needed(self.body[id].ty)
    }

    /// The instance, for when all of its arguments must be known by now.
    pub(super) fn needed_instance(&mut self, instance: Instance<'db>) -> Option<Instance<'db>> {
        let (instance, before) = (self.resolved_instance(instance), self.stuck.len());
        for arg in instance.args(self.db) {
            arg.map_vars(self.db, &mut |var| self.needed(Ty::Var(var)));
        }
        (self.stuck.len() == before && !instance.has_error(self.db)).then_some(instance)
    }

    pub(super) fn resolved_instance(&self, instance: Instance<'db>) -> Instance<'db> {
        map_args(self.db, instance, |arg| self.resolved(arg))
    }

    /// Makes the types equal if it can, and otherwise changes nothing.
    pub(super) fn unify(&mut self, a: Ty<'db>, b: Ty<'db>) -> bool {
        let mut bound = Vec::new();
        let unified = self.unify_into(a, b, &mut bound);
        if !unified {
            bound.into_iter().for_each(|var| self.vars[var].value = None);
        }
        unified
    }

    pub(super) fn could_unify(&mut self, a: Ty<'db>, b: Ty<'db>) -> bool {
        let mut bound = Vec::new();
        let unified = self.unify_into(a, b, &mut bound);
        bound.into_iter().for_each(|var| self.vars[var].value = None);
        unified
    }

    fn unify_into(&mut self, a: Ty<'db>, b: Ty<'db>, bound: &mut Vec<usize>) -> bool {
        let db = self.db;
        match (self.shallow(a), self.shallow(b)) {
            (a, b) if a == b => true,
            (other, Ty::Error) | (Ty::Error, other) => {
                // What a mistake leaves open must not be guessed, and then blamed.
                if self.stuck.is_empty() {
                    self.resolved(other).map_vars(db, &mut |var| {
                        self.lean(Ty::Var(var), Ty::Error);
                        Ty::Error
                    });
                }
                true
            }
            (Ty::Var(var), other) | (other, Ty::Var(var)) => {
                let (other, mut occurs) = (self.resolved(other), false);
                other.map_vars(db, &mut |inner| {
                    occurs |= inner == var;
                    Ty::Var(inner)
                });
                let Some(default) = self.vars.get(var as usize).map(|var| var.default) else { return true };
                if occurs || other.is_too_large(db) {
                    return false;
                }
                if default != Ty::INT {
                    self.lean(other, default);
                }
                self.vars[var as usize].value = Some(other);
                bound.push(var as usize);
                true
            }
            (Ty::Compound(a), Ty::Compound(b)) => {
                a.head(db) == b.head(db)
                    && a.args(db).len() == b.args(db).len()
                    && a.args(db).iter().zip(b.args(db)).all(|(&a, &b)| self.unify_into(a, b, bound))
            }
            _ => false,
        }
    }
}

pub(super) fn map_args<'db>(
    db: &'db dyn Db,
    instance: Instance<'db>,
    convert: impl FnMut(Ty<'db>) -> Ty<'db>,
) -> Instance<'db> {
    if !instance.args(db).iter().any(|arg| arg.is_open(db)) {
        return instance;
    }
    Instance::new(
        db,
        instance.decl(db),
        instance.args(db).iter().copied().map(convert).collect::<Vec<_>>(),
        instance.forwards(db),
    )
}

/// What a stuck pass took for an error is only unknown.
fn reopened<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Ty<'db> {
    match ty.head(db) {
        _ if !ty.has_error(db) => ty,
        Some(head) => Ty::new(db, head.clone(), ty.args(db).iter().map(|&arg| reopened(db, arg)).collect()),
        None => Ty::Var(0),
    }
}
