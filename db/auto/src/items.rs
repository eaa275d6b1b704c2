//! The interfaces of declarations: signatures, fields, variants and the types of globals.
//!
//! A body's users depend on these and never on the body, so an edit that leaves them equal stops here.

use autolive_base::Db;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::Findings;
use crate::check;
use crate::decl::{Decl, DeclKind, module};
use crate::hir::{Item, Mode, Name, NodeId, TypeKind, TypeRef};
use crate::names::{Def, Found, lookup};
use crate::settle;
use crate::ty::{Compound, Head, Instance, Int, Ty, primitives};

#[derive(Debug, Clone, Default, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Signature<'db> {
    /// A receiver is the first.
    pub params: Vec<Param<'db>>,
    /// `None` if the body has a say in it.
    pub result: Option<Ty<'db>>,
    /// How many type arguments an instance has.
    pub arity: usize,
    pub findings: Findings<'db>,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Param<'db> {
    pub name: Name,
    pub mode: Mode,
    pub ty: Ty<'db>,
    pub default: Option<Instance<'db>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Definition<'db> {
    /// Of a struct, a tuple or a record.
    pub fields: Vec<Field<'db>>,
    pub variants: Vec<Variant<'db>>,
    /// How an enum stores which variant it is.
    pub tag: Option<Int>,
    pub numbered: bool,
    /// The structs that it takes fields and methods from, each with the position of its first field.
    pub parents: Vec<(Ty<'db>, usize)>,
    /// The specs that it names, or that a spec requires.
    pub specs: Vec<Ty<'db>>,
    /// The specs that it implements by forwarding, each with the field that does the work.
    pub delegates: Vec<(Ty<'db>, usize)>,
    /// Whether it inherits from itself.
    pub cyclic: bool,
    pub findings: Findings<'db>,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Field<'db> {
    pub name: Name,
    pub ty: Ty<'db>,
    pub default: Option<Instance<'db>>,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Variant<'db> {
    pub name: Name,
    pub number: i128,
    pub fields: Vec<Field<'db>>,
    pub named: bool,
}

/// A type that a declaration gives, with what was found on the way.
#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Target<'db> {
    pub ty: Ty<'db>,
    /// The specs that an `ext` names.
    pub specs: Vec<Ty<'db>>,
    pub findings: Findings<'db>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub(crate) struct Inferred<'db> {
    pub ty: Ty<'db>,
    pub cycle: Vec<Instance<'db>>,
    pub has_runaway_type: bool,
}

/// The names of the type arguments that an instance starts with.
#[salsa::tracked(returns(deref), cycle_initial = |_, _, _, _| Vec::new(), cycle_fn = settle)]
pub(crate) fn generics<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Vec<Name> {
    let mut names = match decl.parent(db) {
        Some(parent) if decl.kind(db) == DeclKind::Default => return generics(db, parent).to_vec(),
        Some(owner) if decl.is_method(db) => [Name::from("Self")].iter().chain(generics(db, owner)).cloned().collect(),
        _ => Vec::new(),
    };
    if decl.kind(db) == DeclKind::Module {
        return names;
    }
    let shape = decl.shape(db);
    names.extend(shape.generics.iter().map(|generic| generic.name.text.clone()));
    if let Item::Ext { target, .. } = &shape.item {
        undeclared_generics(db, decl, target, true, &mut names);
    }
    names
}

/// `ext Stack` takes the generics of `Stack`, and `ext Stack<T>` declares `T` by using it.
fn undeclared_generics<'db>(db: &'db dyn Db, ext: Decl<'db>, ty: &TypeRef, whole: bool, names: &mut Vec<Name>) {
    let mut inside = |ty| undeclared_generics(db, ext, ty, false, names);
    match &ty.kind {
        TypeKind::Path(path, args) if args.is_empty() && path.len() == 1 => {
            match lookup(db, ext, NodeId::NAME, &path[0].text) {
                Found::One(Def::Decl(decl), _) if whole && names.is_empty() => {
                    names.extend_from_slice(generics(db, decl))
                }
                Found::Nothing if !whole && !names.contains(&path[0].text) => {
                    names.extend(
                        primitives().iter().all(|(name, _)| *name != path[0].text).then(|| path[0].text.clone()),
                    );
                }
                _ => {}
            }
        }
        TypeKind::Path(_, args) => args.iter().for_each(|arg| inside(&arg.ty)),
        TypeKind::Option(inner) | TypeKind::Array(_, inner) => inside(inner),
        TypeKind::Tuple(parts) => parts.iter().for_each(inside),
        _ => {}
    }
}

/// The instance as which a declaration is checked for its own sake. Its type arguments are unknown.
#[salsa::tracked(returns(copy), cycle_initial = |db, _, _, decl| Instance::of(db, decl, &[]), cycle_fn = settle)]
pub(crate) fn own_instance<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Instance<'db> {
    let mut args = vec![Ty::Error; generics(db, decl).len()];
    match decl.parent(db) {
        Some(parent) if decl.kind(db) == DeclKind::Default => {
            return Instance::of(db, decl, own_instance(db, parent).args(db).get(..args.len()).unwrap_or(&args));
        }
        Some(owner) if decl.is_method(db) && !args.is_empty() => args[0] = own_type(db, owner),
        _ => {}
    }
    if decl.kind(db) == DeclKind::Function {
        args.resize(signature(db, Instance::of(db, decl, &args)).arity.max(args.len()), Ty::Error);
    }
    Instance::of(db, decl, &args)
}

pub(crate) fn own_type<'db>(db: &'db dyn Db, owner: Decl<'db>) -> Ty<'db> {
    let own = own_instance(db, owner);
    match owner.kind(db) {
        DeclKind::Ext => target(db, own).ty,
        DeclKind::Spec => Ty::Error,
        _ => Ty::named(db, owner, own.args(db)),
    }
}

#[salsa::tracked(cycle_initial = |_, _, _, _| Signature::default(), cycle_fn = settle)]
pub(crate) fn signature<'db>(db: &'db dyn Db, function: Instance<'db>) -> Signature<'db> {
    check::signature(db, function)
}

#[salsa::tracked(cycle_initial = |_, _, _, _| Definition { cyclic: true, ..Definition::default() }, cycle_fn = settle)]
fn compound_definition<'db>(db: &'db dyn Db, compound: Compound<'db>) -> Definition<'db> {
    let field = |(name, &ty)| Field { name, ty, default: None };
    let fields = match compound.head(db) {
        Head::Named(decl) => return check::definition(db, Instance::of(db, *decl, compound.args(db))),
        Head::Tuple => (0..).map(|index: u32| index.to_string().into()).zip(compound.args(db)).map(field).collect(),
        Head::Record(keys) => keys.iter().cloned().zip(compound.args(db)).map(field).collect(),
        Head::Array | Head::Slice | Head::Function => Vec::new(),
    };
    Definition { fields, ..Definition::default() }
}

impl<'db> Ty<'db> {
    pub(crate) fn definition(self, db: &'db dyn Db) -> Option<&'db Definition<'db>> {
        if let Ty::Compound(compound) = self { Some(compound_definition(db, compound)) } else { None }
    }

    pub(crate) fn fields(self, db: &'db dyn Db) -> &'db [Field<'db>] {
        self.definition(db).map_or(&[], |definition| &definition.fields)
    }

    pub(crate) fn variants(self, db: &'db dyn Db) -> &'db [Variant<'db>] {
        self.definition(db).map_or(&[], |definition| &definition.variants)
    }

    pub(crate) fn is_numbered(self, db: &'db dyn Db) -> bool {
        self.is_plain_enum(db) && self.definition(db).is_some_and(|definition| definition.numbered)
    }

    /// Whether it is an enum with no payloads.
    pub(crate) fn is_plain_enum(self, db: &'db dyn Db) -> bool {
        self.is_kind(db, DeclKind::Enum) && self.variants(db).iter().all(|variant| variant.fields.is_empty())
    }
}

/// What an alias stands for, or what an `ext` extends.
#[salsa::tracked(cycle_initial = |_, _, _, _| Target { ty: Ty::Error, specs: Vec::new(), findings: Findings::default() }, cycle_fn = settle)]
pub(crate) fn target<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Target<'db> {
    check::target(db, instance)
}

pub(crate) fn result_type<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Ty<'db> {
    declared_result(db, instance).unwrap_or_else(|| inferred_result(db, instance).ty)
}

pub(crate) fn declared_result<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Option<Ty<'db>> {
    (instance.decl(db).kind(db) == DeclKind::Function && !instance.forwards(db))
        .then(|| signature(db, instance).result)?
}

#[salsa::tracked(cycle_initial = |db, _, last: Option<&Inferred<'db>>, instance| last.cloned().unwrap_or_else(|| check::provisional_result(db, instance)), cycle_fn = settle)]
pub(crate) fn inferred_result<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Inferred<'db> {
    let body = check::body(db, instance);
    match body.routines.first() {
        Some(routine) => {
            Inferred { ty: routine.result, cycle: body.cycle.clone(), has_runaway_type: body.has_runaway_type }
        }
        None => check::provisional_result(db, instance),
    }
}

/// The type of a global or a constant as its own declaration gives it, and whether that leaves a part open.
#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _| (Ty::Error, false), cycle_fn = settle)]
pub(crate) fn own_value_type<'db>(db: &'db dyn Db, value: Instance<'db>) -> (Ty<'db>, bool) {
    check::value_type(db, value)
}

#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _| Ty::Error, cycle_fn = settle)]
pub(crate) fn value_type<'db>(db: &'db dyn Db, value: Instance<'db>) -> Ty<'db> {
    let decl = value.decl(db);
    match own_value_type(db, value) {
        (_, true) if decl.kind(db) == DeclKind::Global => {
            open_globals(db, module(db, decl.file(db))).get(&decl).copied().unwrap_or(Ty::Error)
        }
        (ty, _) => ty,
    }
}

/// The globals whose types come from the top-level code after them.
#[salsa::tracked(cycle_initial = |_, _, _, _| FxHashMap::default(), cycle_fn = settle)]
fn open_globals<'db>(db: &'db dyn Db, root: Decl<'db>) -> FxHashMap<Decl<'db>, Ty<'db>> {
    check::open_globals(db, root)
}

/// The outside names that a declaration, or one inside it, grows or shrinks.
#[salsa::tracked]
fn grown_names<'db>(db: &'db dyn Db, decl: Decl<'db>) -> FxHashSet<Name> {
    let inside = decl.members(db).iter().flat_map(|member| grown_names(db, member.decl));
    decl.hir(db).grown.iter().chain(inside).cloned().collect()
}

#[salsa::tracked(returns(copy))]
pub(crate) fn is_grown<'db>(db: &'db dyn Db, global: Decl<'db>) -> bool {
    grown_names(db, module(db, global.file(db))).contains(global.name(db))
}
