//! Which methods a type has, and which specs it implements.

use autolive_base::{Db, File};
use autolive_syntax::auto::{Kind, Node};
use rustc_hash::FxHashMap;

use crate::decl::{Decl, DeclKind, module};
use crate::hir::Name;
use crate::imports::modules_with_extensions;
use crate::items::{generics, signature, target};
use crate::names::{kept_members, member_named};
use crate::prelude::{self, known};
use crate::ty::{Instance, Ty};
use crate::{settle, settled};

/// Deeper inheritance than this is a cycle, which is reported elsewhere.
const MAX_ANCESTRY: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Method<'db> {
    /// A function or a constant.
    pub decl: Decl<'db>,
    /// `Self`, and the type arguments of the method's owner.
    pub args: Vec<Ty<'db>>,
    /// The fields that lead to the receiver, if the method is forwarded.
    pub via: Vec<usize>,
}

/// The prelude is `internal`: it sees its private methods, and no program's additions to built-in types.
#[salsa::tracked(cycle_initial = |_, _, _, _, _, _| None, cycle_fn = |_, cycle, last, new, _, _, _| settled(cycle, last, new))]
pub(crate) fn method<'db>(db: &'db dyn Db, ty: Ty<'db>, name: Name, internal: bool) -> Option<Method<'db>> {
    let visible = |decl: &Decl<'db>| internal || !decl.is_builtin(db) || decl.shape(db).public;
    let find = |(owner, args): (Decl<'db>, Vec<Ty<'db>>)| {
        let decl = member_named(db, owner, &name, None).filter(|decl| decl.is_method(db)).filter(visible)?;
        Some(Method { decl, args: [ty].into_iter().chain(args).collect(), via: Vec::new() })
    };
    let lineage = lineage(db, ty);
    let own = || lineage.iter().find_map(|&(ancestor, _)| owners(db, ancestor, internal).find_map(find));
    let forwarded = || {
        let delegates = lineage.iter().flat_map(|&(ancestor, first)| {
            ancestor
                .definition(db)
                .into_iter()
                .flat_map(|found| &found.delegates)
                .map(move |&(spec, field)| (spec, first + field))
        });
        let declares =
            |spec| with_supers(db, vec![spec]).into_iter().filter_map(|spec| find(as_owner(db, spec)?)).next();
        let (_, field) = delegates.into_iter().find(|&(spec, _)| declares(spec).is_some())?;
        let mut inner = method(db, ty.fields(db).get(field)?.ty, name.clone(), internal).clone()?;
        inner.via.insert(0, field);
        Some(inner)
    };
    let from_specs = || {
        let found: Vec<_> = specs(db, ty).iter().filter_map(|&spec| find(as_owner(db, spec)?)).collect();
        let has_body =
            |method: &&Method<'db>| method.decl.shape(db).function().is_some_and(|function| function.has_body);
        found.iter().find(has_body).or(found.first()).cloned()
    };
    let by_kind = || kinds(db, ty).into_iter().find_map(find);
    let is_builtin = ty.decl(db).is_none_or(|decl| decl.is_builtin(db));
    if is_builtin {
        own().or_else(by_kind).or_else(from_specs)
    } else {
        own().or_else(forwarded).or_else(from_specs).or_else(by_kind)
    }
}

/// The members of all that the type takes methods from, hidden ones included.
pub(crate) fn all_methods<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Vec<Decl<'db>> {
    let own = lineage(db, ty).into_iter().flat_map(|(ancestor, _)| owners(db, ancestor, false));
    let owners = own.chain(specs(db, ty).into_iter().filter_map(|spec| as_owner(db, spec))).chain(kinds(db, ty));
    let members = owners.flat_map(|(owner, _)| owner.members(db)).map(|member| member.decl);
    members.filter(|decl| !decl.is_builtin(db) || decl.shape(db).public).collect()
}

/// The methods of specs and of parents whose place this one takes.
pub(crate) fn overridden<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Vec<Decl<'db>> {
    let Some(owner) = decl.parent(db).filter(|_| decl.is_method(db)) else { return Vec::new() };
    let ty = match owner.kind(db) {
        DeclKind::Spec => Ty::named(db, owner, crate::items::own_instance(db, owner).args(db)),
        _ => crate::items::own_type(db, owner),
    };
    let is_namesake = |&other: &Decl<'db>| other != decl && other.is_method(db) && other.name(db) == decl.name(db);
    all_methods(db, ty).into_iter().filter(is_namesake).filter(|other| !other.is_builtin(db)).collect()
}

/// Whether it is a method of a spec that gives no default for it.
pub(crate) fn is_abstract<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    decl.parent(db).is_some_and(|owner| owner.kind(db) == DeclKind::Spec)
        && decl.shape(db).function().is_some_and(|function| !function.has_body)
}

fn as_owner<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Option<(Decl<'db>, Vec<Ty<'db>>)> {
    Some((ty.decl(db)?, ty.args(db).to_vec()))
}

/// The prelude's specs whose default methods the type has by its nature.
fn kinds<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Vec<(Decl<'db>, Vec<Ty<'db>>)> {
    let known = known(db);
    let plain = [
        (known.integer, ty.is_integer()),
        (known.real, ty.is_real()),
        (known.number, ty.is_numeric()),
        (known.value, true),
    ];
    let sequence = ty.element(db).map(|element| (known.sequence, vec![element]));
    sequence
        .into_iter()
        .chain(plain.into_iter().filter(|(_, applies)| *applies).map(|(spec, _)| (spec, Vec::new())))
        .collect()
}

/// The type and the structs that it inherits from, nearest first, each with the position of its first field.
fn lineage<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Vec<(Ty<'db>, usize)> {
    let mut lineage = vec![(ty, 0)];
    for next in 0..MAX_ANCESTRY {
        let Some(&(ty, first)) = lineage.get(next) else { break };
        let parents = ty.definition(db).into_iter().flat_map(|definition| &definition.parents);
        lineage.extend(parents.map(|&(parent, offset)| (parent, first + offset)));
    }
    lineage
}

/// The type's declaration and the `ext`s that apply to it, each with its type arguments. A program's own come first.
pub(crate) fn owners<'db>(
    db: &'db dyn Db,
    ty: Ty<'db>,
    internal: bool,
) -> impl Iterator<Item = (Decl<'db>, Vec<Ty<'db>>)> {
    let (builtin, own) = match as_owner(db, ty) {
        Some(owner) if !owner.0.is_builtin(db) => (None, Some(owner)),
        builtin => (builtin, None),
    };
    let key = erased(db, ty);
    let from_program =
        (own.is_some() || !internal).then_some(key).into_iter().flat_map(move |key| program_extensions(db, key, ()));
    let from_prelude =
        extensions_in(db, prelude::file(db)).iter().filter(move |(target, _)| *target == key).map(|(_, ext)| ext);
    let applied = move |ext: &Decl<'db>| Some((*ext, apply(db, *ext, ty)?));
    own.into_iter().chain(from_program.filter_map(applied)).chain(builtin).chain(from_prelude.filter_map(applied))
}

fn erased<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Ty<'db> {
    ty.head(db).map_or(ty, |head| Ty::new(db, head.clone(), Vec::new()))
}

fn template<'db>(db: &'db dyn Db, ext: Decl<'db>) -> Ty<'db> {
    let args: Vec<_> = (0..generics(db, ext).len() as u32).map(Ty::Var).collect();
    target(db, Instance::of(db, ext, &args)).ty
}

/// The type arguments with which the `ext` extends `ty`.
fn apply<'db>(db: &'db dyn Db, ext: Decl<'db>, ty: Ty<'db>) -> Option<Vec<Ty<'db>>> {
    fn fits<'db>(db: &'db dyn Db, template: Ty<'db>, ty: Ty<'db>, args: &mut [Ty<'db>]) -> bool {
        match (template, ty) {
            (Ty::Var(index), _) => {
                matches!(std::mem::replace(&mut args[index as usize], ty), old if old == Ty::Error || old == ty)
            }
            (_, Ty::Var(_) | Ty::Error) => true,
            (Ty::Compound(a), Ty::Compound(b)) if a.head(db) == b.head(db) && a.args(db).len() == b.args(db).len() => {
                a.args(db).iter().zip(b.args(db)).all(|(&a, &b)| fits(db, a, b, args))
            }
            _ => template == ty,
        }
    }
    let mut args = vec![Ty::Error; generics(db, ext).len()];
    fits(db, template(db, ext), ty, &mut args).then_some(args)
}

#[salsa::tracked(returns(copy))]
fn holds_ext<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    fn holds(node: Node) -> bool {
        node.kind() == Kind::Ext || node.nodes().filter(|child| child.kind() != Kind::Binary).any(holds)
    }
    holds(Node::root(decl.source(db)))
}

/// Each `ext` of the file, with its target's type arguments left out.
#[salsa::tracked(returns(deref), cycle_initial = |_, _, _, _| Vec::new(), cycle_fn = settle)]
fn extensions_in<'db>(db: &'db dyn Db, file: File) -> Vec<(Ty<'db>, Decl<'db>)> {
    let (mut found, mut scopes) = (Vec::new(), vec![module(db, file)]);
    while let Some(scope) = scopes.pop() {
        for member in scope.members(db) {
            match member.decl.kind(db) {
                DeclKind::Ext if crate::names::is_kept(db, member) => {
                    found.push((erased(db, template(db, member.decl)), member.decl))
                }
                DeclKind::Function if !file.is_builtin(db) && holds_ext(db, member.decl) => scopes.push(member.decl),
                _ => {}
            }
        }
    }
    found
}

#[salsa::tracked(cycle_initial = |_, _, _| FxHashMap::default(), cycle_fn = |_, cycle, last, new| settled(cycle, last, new))]
fn all_extensions<'db>(db: &'db dyn Db) -> FxHashMap<Ty<'db>, Vec<Decl<'db>>> {
    let mut index = FxHashMap::<_, Vec<_>>::default();
    for &(target, ext) in modules_with_extensions(db).iter().flat_map(|&file| extensions_in(db, file)) {
        index.entry(target).or_default().push(ext);
    }
    index
}

/// Keeps an `ext` of one type from disturbing the users of others. The unit makes salsa intern the key.
#[salsa::tracked(returns(deref), cycle_initial = |_, _, _, _, _| Vec::new(), cycle_fn = |_, cycle, last, new, _, _| settled(cycle, last, new))]
fn program_extensions<'db>(db: &'db dyn Db, key: Ty<'db>, _: ()) -> Vec<Decl<'db>> {
    all_extensions(db).get(&key).cloned().unwrap_or_default()
}

pub(crate) fn with_supers<'db>(db: &'db dyn Db, mut specs: Vec<Ty<'db>>) -> Vec<Ty<'db>> {
    for next in 0..1000 {
        let Some(definition) = specs.get(next).and_then(|spec| spec.definition(db)) else { break };
        let new: Vec<_> = definition.specs.iter().filter(|spec| !specs.contains(spec)).collect();
        specs.extend(new);
    }
    specs
}

/// All that the type implements. A spec implements itself.
pub(crate) fn specs<'db>(db: &'db dyn Db, ty: Ty<'db>) -> Vec<Ty<'db>> {
    let mut specs = Vec::from_iter(ty.is_kind(db, DeclKind::Spec).then_some(ty));
    for (ancestor, _) in lineage(db, ty) {
        specs.extend(ancestor.definition(db).into_iter().flat_map(|definition| &definition.specs));
        let extensions = owners(db, ancestor, false)
            .filter(|(owner, _)| owner.kind(db) == DeclKind::Ext && !owner.shape(db).bounds().is_empty());
        specs.extend(extensions.flat_map(|(ext, args)| &target(db, Instance::of(db, ext, &args)).specs));
    }
    with_supers(db, specs)
}

/// The spec's own methods, as `implementer` must have them.
pub(crate) fn required_methods<'db>(db: &'db dyn Db, spec: Ty<'db>, implementer: Ty<'db>) -> Vec<Instance<'db>> {
    let args: Vec<_> = [implementer].iter().chain(spec.args(db)).copied().collect();
    let methods = spec.decl(db).into_iter().flat_map(|spec| kept_members(db, spec));
    methods.map(|member| Instance::of(db, member.decl, &args)).collect()
}

/// The methods that a value of the spec type can dispatch, in the order of its table, each with the spec as `Self`.
pub(crate) fn dynamic_methods<'db>(db: &'db dyn Db, spec: Ty<'db>) -> Vec<Instance<'db>> {
    let all = with_supers(db, vec![spec]).into_iter().flat_map(|declarer| required_methods(db, declarer, spec));
    all.filter(|&method| is_dynamic(db, method)).collect()
}

/// Whether it has a receiver, and a signature that is the same for every implementer.
pub(crate) fn is_dynamic<'db>(db: &'db dyn Db, method: Instance<'db>) -> bool {
    let other: Vec<_> = [Ty::Never].iter().chain(&method.args(db)[1..]).copied().collect();
    let [a, b] = [method, Instance::of(db, method.decl(db), &other)].map(|instance| signature(db, instance));
    method.decl(db).shape(db).function().is_some_and(|function| function.receiver.is_some())
        && a.result == b.result
        && a.params.iter().zip(&b.params).skip(1).all(|(a, b)| a.ty == b.ty)
}

/// Whether a call of it goes through a spec value's table.
pub(crate) fn is_dispatched<'db>(db: &'db dyn Db, method: Instance<'db>) -> bool {
    method.args(db).first().is_some_and(|ty| ty.is_kind(db, DeclKind::Spec))
        && method.decl(db).parent(db).is_some_and(|owner| owner.kind(db) == DeclKind::Spec && !owner.is_builtin(db))
}

/// The entries of the table that lets an `implementer` stand in for `spec`.
pub(crate) fn forwarders<'db>(db: &'db dyn Db, spec: Ty<'db>, implementer: Ty<'db>) -> Vec<Instance<'db>> {
    let forwarder = |method: Instance<'db>| {
        let args: Vec<_> = [implementer].iter().chain(&method.args(db)[1..]).copied().collect();
        Instance::new(db, method.decl(db), args, true)
    };
    dynamic_methods(db, spec).into_iter().map(forwarder).collect()
}
