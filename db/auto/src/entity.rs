//! The things that names mean, as an editor sees them.

use autolive_base::{Db, File, Role, SymbolKind};

use crate::decl::{Decl, DeclKind, Place, module};
use crate::hir::{self, Item, Name, NodeId, TypeKind, TypeRef};
use crate::items;
use crate::ty::{Instance, Ty};

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Entity<'db> {
    pub name: Name,
    pub kind: SymbolKind,
    /// Where its name is defined.
    pub place: Option<Place<'db>>,
    /// `Error` for a whole declaration, which [`Entity::type_in`] asks only when it must.
    pub(crate) ty: Ty<'db>,
}

/// Something that the checker has found out about a node.
#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Note<'db> {
    Name(Role, Entity<'db>),
    Type(Ty<'db>),
    /// What the context wants of a name or a pattern.
    Expected(Ty<'db>),
    /// On the name after a dot, even a missing one.
    Member(Owner<'db>),
    Call(Callee<'db>),
    /// On the subject of an `is`: a pattern for each variant that its arms leave out.
    Uncovered(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Owner<'db> {
    Value(Ty<'db>),
    Type(Ty<'db>),
    Module(File),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Callee<'db> {
    Function(Instance<'db>),
    /// A struct, or the variant at a position.
    Constructor(Ty<'db>, Option<usize>),
    Value(Ty<'db>),
}

impl<'db> Entity<'db> {
    pub fn of(db: &'db dyn Db, decl: Decl<'db>) -> Entity<'db> {
        let kind = match decl.kind(db) {
            DeclKind::Module => SymbolKind::Module,
            DeclKind::Function if decl.is_method(db) => SymbolKind::Method,
            DeclKind::Function => SymbolKind::Function,
            DeclKind::Struct => SymbolKind::Struct,
            DeclKind::Enum => SymbolKind::Enum,
            DeclKind::Spec => SymbolKind::Spec,
            DeclKind::Ext => SymbolKind::Extension,
            DeclKind::Alias => SymbolKind::Type,
            DeclKind::Const | DeclKind::Default | DeclKind::Guard => SymbolKind::Constant,
            DeclKind::Global => SymbolKind::Global,
        };
        Entity { name: decl.name(db).clone(), kind, place: Some(decl.place()), ty: Ty::Error }
    }

    pub(crate) fn module(db: &'db dyn Db, file: File, name: &Name) -> Entity<'db> {
        Entity { name: name.clone(), ..Entity::of(db, module(db, file)) }
    }

    pub(crate) fn variant(db: &'db dyn Db, ty: Ty<'db>, index: usize) -> Entity<'db> {
        let written = ty.decl(db).and_then(|decl| Some((decl, &written_variants(db, decl).get(index)?.name)));
        let name = written.map(|(_, name)| name.text.clone()).unwrap_or_default();
        Entity { name, kind: SymbolKind::Variant, place: written.map(|(decl, name)| decl.at(name.id)), ty }
    }

    /// Those of a struct, a tuple or a record, or else of one variant.
    pub(crate) fn fields(db: &'db dyn Db, owner: Ty<'db>, variant: Option<usize>) -> Vec<Entity<'db>> {
        let definition = variant.and_then(|variant| owner.variants(db).get(variant));
        let mut places = Vec::new();
        match (variant, owner.decl(db)) {
            (Some(variant), Some(decl)) => {
                let written = written_variants(db, decl).get(variant).filter(|written| written.named);
                places.extend(written.into_iter().flat_map(|it| &it.fields).map(|field| decl.at(field.name.id)));
            }
            _ => field_places(db, owner, &mut places),
        }
        let entity = |(index, field): (usize, &items::Field<'db>)| Entity {
            name: field.name.clone(),
            kind: SymbolKind::Field,
            place: places.get(index).copied(),
            ty: field.ty,
        };
        definition.map_or(owner.fields(db), |definition| &definition.fields).iter().enumerate().map(entity).collect()
    }

    /// A generic or an associated type that `scope` can see, or else a type that needs no declaration.
    pub(crate) fn undeclared(db: &'db dyn Db, scope: Decl<'db>, name: &Name, ty: Ty<'db>) -> Entity<'db> {
        let declared_by = |decl: Decl<'db>| {
            decl.shape(db).generics.iter().find(|generic| generic.name.text == *name).map(|it| decl.at(it.name.id))
        };
        let borrowed_by = |owner: Decl<'db>| {
            let target = if let Item::Ext { target, .. } = &owner.shape(db).item { Some(target) } else { None };
            let own = || items::own_type(db, owner);
            let specs = || crate::methods::specs(db, own()).into_iter().filter_map(|spec| spec.decl(db));
            let first_use = target.and_then(|target| first_use(target, name)).map(|at| owner.at(at));
            first_use.or_else(|| own().decl(db).into_iter().chain(specs()).find_map(declared_by))
        };
        let mut owners = scope.ancestors(db).filter(|decl| matches!(decl.kind(db), DeclKind::Ext | DeclKind::Struct));
        let is_builtin = name == "Self" || crate::ty::primitives().iter().any(|(own, _)| own == name);
        let place = scope.ancestors(db).filter(|decl| decl.kind(db) != DeclKind::Module).find_map(declared_by);
        let place = place.or_else(|| owners.find(|_| !is_builtin).and_then(borrowed_by));
        Entity {
            name: name.clone(),
            kind: if place.is_some() { SymbolKind::Generic } else { SymbolKind::Type },
            place,
            ty,
        }
    }

    /// If it is a whole declaration.
    pub fn decl(&self) -> Option<Decl<'db>> {
        self.place.filter(|place| place.node == NodeId::NAME).map(|place| place.decl)
    }

    /// The type of a value, the result of a function, or a type itself. `None` if that is not known.
    pub fn type_in(&self, db: &'db dyn Db) -> Option<Ty<'db>> {
        let ty = self.decl().map_or(self.ty, |decl| {
            let own = items::own_instance(db, decl);
            match decl.kind(db) {
                DeclKind::Function => items::result_type(db, own),
                DeclKind::Const | DeclKind::Global => items::value_type(db, own),
                DeclKind::Struct | DeclKind::Enum | DeclKind::Spec => Ty::named(db, decl, own.args(db)),
                DeclKind::Alias | DeclKind::Ext => items::target(db, own).ty,
                DeclKind::Module | DeclKind::Default | DeclKind::Guard => Ty::Error,
            }
        });
        Some(ty).filter(|&ty| ty != Ty::Error)
    }
}

impl<'db> Callee<'db> {
    /// Without the receiver.
    pub fn parameters(self, db: &'db dyn Db) -> Vec<Entity<'db>> {
        let parameter = |name: &Name, place, ty| Entity { name: name.clone(), kind: SymbolKind::Parameter, place, ty };
        match self {
            Callee::Function(instance) => {
                let (decl, params) = (instance.decl(db), &items::signature(db, instance).params);
                let written = decl.shape(db).function().map_or(&[][..], |function| &function.params);
                let pairs = written.iter().zip(&params[params.len().saturating_sub(written.len())..]);
                pairs.map(|(written, own)| parameter(&own.name, Some(decl.at(written.name.id)), own.ty)).collect()
            }
            Callee::Constructor(ty, _) if ty.is_handle(db) => Vec::new(),
            Callee::Constructor(ty, variant) => Entity::fields(db, ty, variant),
            Callee::Value(ty) => {
                let params = ty.args(db).split_last().map_or(&[][..], |(_, params)| params);
                params.iter().map(|&ty| parameter(&Name::default(), None, ty)).collect()
            }
        }
    }

    /// What is called, unless that is a closure.
    pub fn entity(self, db: &'db dyn Db) -> Option<Entity<'db>> {
        match self {
            Callee::Function(instance) => Some(Entity::of(db, instance.decl(db))),
            Callee::Constructor(ty, Some(variant)) => Some(Entity::variant(db, ty, variant)),
            Callee::Constructor(ty, None) => Some(Entity::of(db, ty.decl(db)?)),
            Callee::Value(_) => None,
        }
    }

    /// `None` for a constructor, and where it is void or not known.
    pub fn result(self, db: &'db dyn Db) -> Option<Ty<'db>> {
        let result = match self {
            Callee::Function(instance) => items::result_type(db, instance),
            Callee::Constructor(..) => return None,
            Callee::Value(ty) => *ty.args(db).last()?,
        };
        Some(result).filter(|result| !matches!(result, Ty::Error | Ty::Void))
    }
}

fn written_variants<'db>(db: &'db dyn Db, decl: Decl<'db>) -> &'db [hir::Variant] {
    if let Item::Enum { variants, .. } = &decl.shape(db).item { variants } else { &[] }
}

/// In the order of the fields, which has the inherited ones first.
fn field_places<'db>(db: &'db dyn Db, ty: Ty<'db>, places: &mut Vec<Place<'db>>) {
    let (Some(decl), Some(definition)) = (ty.decl(db), ty.definition(db)) else { return };
    definition.parents.iter().for_each(|&(parent, _)| field_places(db, parent, places));
    if let Item::Struct { fields, .. } = &decl.shape(db).item {
        places.extend(fields.iter().map(|field| decl.at(field.name.id)));
    }
}

/// `ext Stack<T>` declares `T` by using it.
fn first_use(written: &TypeRef, name: &str) -> Option<NodeId> {
    match &written.kind {
        TypeKind::Path(path, args) if args.is_empty() => path.first().filter(|only| only.text == name).map(|it| it.id),
        TypeKind::Path(_, args) => args.iter().find_map(|arg| first_use(&arg.ty, name)),
        TypeKind::Option(inner) | TypeKind::Array(_, inner) => first_use(inner, name),
        TypeKind::Tuple(parts) => parts.iter().find_map(|part| first_use(part, name)),
        _ => None,
    }
}
