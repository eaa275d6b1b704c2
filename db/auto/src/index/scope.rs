//! What could be named at a place.

use autolive_base::{Db, File, SymbolKind};

use crate::decl::{Decl, DeclKind, module};
use crate::entity::{Entity, Owner};
use crate::imports::{imports, uses};
use crate::items::{generics, own_instance};
use crate::methods::all_methods;
use crate::names::{exported, kept_members};
use crate::prelude;
use crate::ty::{Ty, primitives};

fn is_nameable(db: &dyn Db, decl: Decl) -> bool {
    !matches!(decl.kind(db), DeclKind::Ext | DeclKind::Default) && !decl.name(db).starts_with('(')
}

/// What a module marks `pub`, or passes on with `pub use`, among the names that are wanted.
pub fn exports<'db>(db: &'db dyn Db, file: File, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Entity<'db>> {
    let (mut files, mut found, mut next) = (vec![file], Vec::new(), 0);
    while let Some(&source) = files.get(next) {
        let members = kept_members(db, module(db, source)).filter(|member| member.block.is_none());
        let own = members.map(|member| member.decl).filter(|&decl| is_wanted(decl.name(db)) && is_nameable(db, decl));
        let passed = own.filter(|&decl| source == file || exported(db, file, decl.name(db)) == Some(decl));
        found.extend(passed.filter(|decl| decl.shape(db).public).map(|decl| Entity::of(db, decl)));
        for (import, target) in uses(db, source).iter().zip(imports(db, source)) {
            files.extend(target.clone().ok().filter(|target| import.public && !files.contains(target)));
        }
        next += 1;
    }
    found
}

/// What can follow the owner and a dot. Of two with one name, the first counts.
pub fn members<'db>(db: &'db dyn Db, owner: Owner<'db>) -> Vec<Entity<'db>> {
    let (ty, mut found) = match owner {
        Owner::Module(file) => return exports(db, file, &|_| true),
        Owner::Value(Ty::Error | Ty::Never | Ty::Void) | Owner::Type(Ty::Error) => return Vec::new(),
        Owner::Value(ty) if ty.is_handle(db) => (ty, Vec::new()),
        Owner::Value(ty) => {
            let payloads = (0..ty.variants(db).len()).filter(|&index| ty.variants(db)[index].named).map(Some);
            (ty, [None].into_iter().chain(payloads).flat_map(|variant| Entity::fields(db, ty, variant)).collect())
        }
        Owner::Type(ty) => (ty, (0..ty.variants(db).len()).map(|index| Entity::variant(db, ty, index)).collect()),
    };
    let fits = |decl: &Decl<'db>| {
        let has_receiver = decl.shape(db).function().is_some_and(|function| function.receiver.is_some());
        decl.is_method(db) && has_receiver == matches!(owner, Owner::Value(_))
    };
    found.extend(all_methods(db, ty).into_iter().filter(fits).map(|decl| Entity::of(db, decl)));
    found
}

/// All that a bare name could mean in a declaration, apart from its locals, with the nearest first.
pub fn in_scope<'db>(db: &'db dyn Db, scope: Decl<'db>, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Entity<'db>> {
    let file = scope.file(db);
    let mut found =
        Vec::from_iter(generics(db, scope).iter().map(|name| Entity::undeclared(db, scope, name, Ty::Error)));
    if scope.is_method(db) && scope.shape(db).function().is_some_and(|function| function.receiver.is_some()) {
        let ty = own_instance(db, scope).args(db).first().copied().unwrap_or(Ty::Error);
        found.push(Entity { name: "self".into(), kind: SymbolKind::Parameter, place: None, ty });
        found.extend(members(db, Owner::Value(ty)).into_iter().filter(|member| member.kind == SymbolKind::Field));
    }
    let declared = scope.ancestors(db).flat_map(|outer| kept_members(db, outer)).map(|member| member.decl);
    let declared = declared.filter(|&decl| is_wanted(decl.name(db)) && is_nameable(db, decl));
    found.extend(declared.map(|decl| Entity::of(db, decl)).filter(|entity| entity.kind != SymbolKind::Method));
    for (import, target) in uses(db, file).iter().zip(imports(db, file)) {
        match (target, &import.names, import.path.last()) {
            (&Ok(target), Some(names), _) => {
                let listed = names.iter().filter_map(|name| exported(db, target, &name.text));
                found.extend(listed.map(|decl| Entity::of(db, decl)));
            }
            (&Ok(target), None, Some(name)) => {
                found.extend(exports(db, target, is_wanted));
                found.push(Entity::module(db, target, name));
            }
            _ => {}
        }
    }
    found.extend(exports(db, prelude::file(db), is_wanted));
    found.extend(primitives().map(|(name, ty)| Entity { name: name.into(), kind: SymbolKind::Type, place: None, ty }));
    found.retain(|entity| is_wanted(&entity.name));
    found
}
