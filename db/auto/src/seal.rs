//! All that the rest of a program can observe of a declaration.
//!
//! While that stays the same, an edit inside the declaration can change no code and no error but its own. Salsa would
//! find that too, but only by walking the whole program. So a query that reads the body of another declaration must
//! read only what is sealed here, or else call [`expose`].

use autolive_base::{Db, File, Hash};
use rustc_hash::FxHashMap;
use salsa::plumbing::AsId;

use crate::behaviour::behaviour;
use crate::check::body;
use crate::decl::{Decl, DeclKind, syntax_errors};
use crate::diagnostics::{declarations, has_errors};
use crate::items::{declared_result, inferred_result, own_instance};
use crate::program::{has_main_loop, kept_locals, own_setup_hash};
use crate::ty::Instance;
use crate::unit::{Part, Unit, Variable};

/// Those of a file's declarations at one time. They mean nothing to another database.
#[derive(PartialEq, Eq)]
pub struct Seals(FxHashMap<salsa::Id, Hash>);

#[salsa::tracked(returns(clone))]
pub fn seals(db: &dyn Db, file: File) -> std::sync::Arc<Seals> {
    Seals(declarations(db, file).iter().map(|&decl| (decl.as_id(), seal(db, decl))).collect()).into()
}

/// Notes that the function is run, searched or instantiated on behalf of another.
pub(crate) fn expose<'db>(db: &'db dyn Db, decl: Decl<'db>) {
    if !decl.is_builtin(db) {
        db.exposed().insert(decl.as_id());
    }
}

/// Whether its seal leaves its body out. That of a generic is its interface.
fn hides_body<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    decl.kind(db) == DeclKind::Function
        && !own_instance(db, decl).has_error(db)
        && decl.members(db).iter().all(|member| member.decl.kind(db) == DeclKind::Default)
}

fn seal<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Hash {
    let (hir, members) = (decl.hir(db), decl.members(db));
    if !hides_body(db, decl) {
        return Hash::of(&(members, hir));
    }
    let own = own_instance(db, decl);
    let inferred = declared_result(db, own).is_none().then(|| inferred_result(db, own));
    let describe = |variable: Variable<'db>| {
        let initialiser = variable.initialiser(db).map(|it| (it.written, it.constants));
        (variable.ty(db), initialiser, variable)
    };
    let state = has_main_loop(db, own).then(|| (own_setup_hash(db, own), Vec::from_iter(kept(db, own).map(describe))));
    Hash::of(&(members, &hir.shape, &hir.grown, inferred, behaviour(db, own), body(db, own).has_errors(), state))
}

fn kept<'db>(db: &'db dyn Db, function: Instance<'db>) -> impl Iterator<Item = Variable<'db>> {
    kept_locals(db, function).into_iter().map(|(_, variable, _)| variable)
}

/// All that is made from the function's body, apart from its closures.
fn parts<'db>(db: &'db dyn Db, function: Instance<'db>) -> impl Iterator<Item = Part<'db>> {
    let split = has_main_loop(db, function).then_some([Part::Setup(function), Part::Step(function)]);
    [Part::Function(function)]
        .into_iter()
        .chain(split.into_iter().flatten())
        .chain(kept(db, function).map(Part::Initialise))
}

impl Seals {
    /// Takes the declarations in which the file's text has changed since. If those have no errors and their seals hold,
    /// it gives the code that may differ.
    pub fn confine<'db>(&self, db: &'db dyn Db, file: File, edited: &[Decl<'db>]) -> Option<Vec<Unit<'db>>> {
        let holds = |&decl: &Decl<'db>| self.0.get(&decl.as_id()) == Some(&seal(db, decl)) && !has_errors(db, decl);
        if !syntax_errors(db, file).is_empty() || !edited.iter().all(holds) {
            return None;
        }
        let functions = Vec::from_iter(edited.iter().copied().filter(|&decl| hides_body(db, decl)));
        let is_exposed = functions.iter().any(|decl| db.exposed().contains(&decl.as_id()));
        let parts = functions.into_iter().flat_map(|decl| parts(db, own_instance(db, decl)));
        (!is_exposed).then(|| parts.map(|part| Unit::new(db, part)).collect())
    }
}
