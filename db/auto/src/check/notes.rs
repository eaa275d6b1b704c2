//! What the checker can tell an editor: the meaning of each name, and the type of each expression.
//!
//! It takes notes only in a run of its own, so checking pays nothing for them, and they are kept only for the
//! declarations that someone has looked at.

use autolive_base::{Db, Role, SymbolKind};
use rustc_hash::FxHashSet;

use super::coverage::{Cover, uncovered_variants};
use super::infer::{self, map_args};
use super::types::Gaps;
use super::{Checker, Meaning, Want};
use crate::body;
use crate::decl::{Decl, DeclKind};
use crate::entity::{Callee, Entity, Note, Owner};
use crate::hir::{Arg, Expr, ExprKind, Ident, Item, NodeId, TypeKind, TypeRef};
use crate::names::member_named;
use crate::ty::{Instance, Ty};
use crate::{items, methods};

#[salsa::tracked(returns(deref))]
pub(crate) fn notes_on<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Vec<(NodeId, Note<'db>)> {
    let (mut checker, ()) = infer::solve(db, instance, |checker| {
        checker.notes = Some(Vec::new());
        checker.note_interface();
        match checker.decl.kind(db) {
            DeclKind::Function => checker.function(),
            DeclKind::Module => checker.top_level(),
            DeclKind::Const | DeclKind::Global | DeclKind::Default => checker.initialiser(),
            _ => {}
        }
    });
    let (mut notes, mut seen) = (checker.notes.take().unwrap_or_default(), FxHashSet::default());
    notes.retain_mut(|(at, note)| {
        checker.close_note(note);
        seen.insert((at.0, note.clone()))
    });
    notes.shrink_to_fit();
    notes
}

/// The instance that tells the most without any caller: each generic stands for its bound, and `Self` for its spec.
#[salsa::tracked(returns(copy))]
pub(crate) fn bounded_instance<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Instance<'db> {
    let own = items::own_instance(db, decl);
    let (mut args, mut checker) = (own.args(db).to_vec(), Checker::new(db, own, infer::Hints::default()));
    checker.gaps = Gaps::Default(false);
    for (arg, name) in args.iter_mut().zip(items::generics(db, decl)).filter(|(arg, _)| **arg == Ty::Error) {
        let mut generics = decl.ancestors(db).flat_map(|owner| &owner.shape(db).generics);
        let bound = generics.find(|generic| generic.name.text == *name).and_then(|generic| generic.bounds.first());
        *arg = match (bound, decl.parent(db)) {
            (Some(bound), _) => checker.ty(bound),
            (None, Some(spec)) if name == "Self" && spec.kind(db) == DeclKind::Spec => {
                Ty::named(db, spec, items::own_instance(db, spec).args(db))
            }
            _ => Ty::Error,
        };
    }
    if let Some(owner) = decl.parent(db).filter(|owner| decl.is_method(db) && owner.kind(db) != DeclKind::Ext)
        && let Some(owner_args) = args.get(1..=items::generics(db, owner).len())
    {
        args[0] = Ty::named(db, owner, owner_args);
    }
    Instance::of(db, decl, &args)
}

impl<'db> Checker<'db> {
    pub(super) fn note(&mut self, at: NodeId, note: impl FnOnce(&mut Self) -> Note<'db>) {
        if self.notes.is_some() {
            let note = note(self);
            self.notes.get_or_insert_default().push((at, note));
        }
    }

    fn note_as(&mut self, role: Role, at: NodeId, entity: impl FnOnce(&mut Self) -> Entity<'db>) {
        self.note(at, |this| Note::Name(role, entity(this)));
    }

    pub(super) fn note_name(&mut self, at: NodeId, entity: impl FnOnce(&mut Self) -> Entity<'db>) {
        self.note_as(Role::Reads, at, entity);
    }

    pub(super) fn note_decl(&mut self, at: NodeId, decl: Decl<'db>) {
        self.note_name(at, |this| Entity::of(this.db, decl));
    }

    pub(super) fn note_binding(&mut self, role: Role, at: NodeId, binding: usize) {
        self.note_as(role, at, |this| {
            let binding = &this.bindings[binding];
            let (kind, ty) = match &binding.meaning {
                Meaning::Local(local, steps) => {
                    let local = &this.body[*local];
                    let is_local = matches!(local.role, body::Role::Let | body::Role::Var);
                    let kind = if is_local { SymbolKind::Local } else { SymbolKind::Parameter };
                    (kind, steps.last().map_or(local.ty, |step| step.ty))
                }
                &Meaning::Global(global) => {
                    (SymbolKind::Local, items::value_type(this.db, Instance::of(this.db, global, &[])))
                }
                &Meaning::Constant(_, ty) => (SymbolKind::Constant, ty),
            };
            // The receiver is not written anywhere.
            let place = Some(this.place(binding.at)).filter(|_| binding.at != NodeId::NAME);
            Entity { name: binding.name.clone(), kind, place, ty }
        });
    }

    /// Makes a write of the name that an assignment's target ends in.
    pub(super) fn note_write(&mut self, target: &Expr) {
        let Some(notes) = &mut self.notes else { return };
        let mut named = target;
        while let ExprKind::Index(operands) = &named.kind {
            named = &operands[0];
        }
        let at = if let ExprKind::Member(_, name) = &named.kind { name.id } else { named.id };
        for (own, note) in notes.iter_mut().rev().take_while(|(own, _)| *own >= target.id) {
            if let (true, Note::Name(role, _)) = (*own == at, note) {
                *role = Role::Writes;
            }
        }
    }

    /// For a generic, an associated type or a primitive.
    pub(super) fn note_undeclared(&mut self, name: &Ident, ty: Ty<'db>) {
        self.note_name(name.id, |this| Entity::undeclared(this.db, this.decl, &name.text, ty));
    }

    pub(super) fn note_field(&mut self, name: &Ident, owner: Ty<'db>, variant: Option<usize>) {
        if self.notes.is_some() {
            let fields = Entity::fields(self.db, self.resolved(owner), variant);
            fields.into_iter().filter(|field| field.name == name.text).for_each(|it| self.note_name(name.id, |_| it));
        }
    }

    pub(super) fn note_call(&mut self, callee: Callee<'db>, args: &[Arg], at: NodeId) {
        if self.notes.is_some() {
            self.note(at, |_| Note::Call(callee));
            let params = callee.parameters(self.db);
            for name in args.iter().filter_map(|arg| arg.name.as_ref()) {
                let param = params.iter().find(|param| param.name == name.text);
                param.inspect(|&param| self.note_name(name.id, |_| param.clone()));
            }
        }
    }

    pub(super) fn note_expected(&mut self, want: Want<'db>, at: NodeId) {
        if let Want::Type(ty) | Want::Result(ty) = want {
            self.note(at, |_| Note::Expected(ty));
        }
    }

    pub(super) fn note_uncovered(&mut self, ty: Ty<'db>, covers: &[Cover], at: NodeId) {
        self.note(at, |this| Note::Uncovered(uncovered_variants(this.db, ty, covers)));
    }

    /// The branches of a `#if` or `#is` that are dropped have names too, which a rename must reach.
    pub(super) fn note_dropped(&mut self, choice: &'db Expr, kept: Option<u32>) {
        let branches: Vec<_> = match &choice.kind {
            _ if self.notes.is_none() => return,
            ExprKind::If(hir) => [&hir.then].into_iter().chain(&hir.otherwise).collect(),
            ExprKind::Is(is) => is.arms.iter().map(|arm| &arm.body).collect(),
            _ => return,
        };
        for (branch, _) in branches.into_iter().zip(0..).filter(|&(_, position)| Some(position) != kept) {
            self.expr(branch, Want::Discard);
        }
    }

    /// All of the declaration but its body.
    fn note_interface(&mut self) {
        let (db, decl) = (self.db, self.decl);
        let shape = decl.shape(db);
        self.gaps = Gaps::Default(false);
        self.note_own_name();
        for generic in &shape.generics {
            self.note_as(Role::Defines, generic.name.id, |_| {
                Entity::undeclared(db, decl, &generic.name.text, Ty::Error)
            });
            generic.bounds.iter().chain(&generic.constant).for_each(|written| _ = self.ty(written));
        }
        shape.bounds().iter().for_each(|bound| self.note_implemented(bound));
        let own = || Ty::named(db, decl, items::own_instance(db, decl).args(db));
        let (mut defined, mut fields) = (Vec::new(), Vec::new());
        match &shape.item {
            Item::Module(_) => self.note_uses(),
            Item::Function(function) => {
                let params = function.params.iter().filter_map(|param| param.ty.as_ref());
                params.chain(&function.result).for_each(|written| _ = self.ty(written));
            }
            Item::Struct { fields: written, .. } => {
                defined = Entity::fields(db, own(), None);
                fields.extend(written);
            }
            Item::Enum { base, variants } => {
                base.iter().for_each(|base| _ = self.ty(base));
                for (index, variant) in variants.iter().enumerate() {
                    defined.push(Entity::variant(db, own(), index));
                    defined.extend(Entity::fields(db, own(), Some(index)));
                    fields.extend(&variant.fields);
                }
            }
            Item::Ext { target, .. } => self.note_implemented(target),
            Item::Alias(target) => _ = self.ty(target),
            Item::Rename(original) => _ = self.lookup(original),
            Item::Spec { .. } | Item::Value { .. } => {}
        }
        for field in fields {
            self.ty(&field.ty);
            field.delegate.iter().for_each(|spec| self.note_implemented(spec));
        }
        for entity in defined {
            entity
                .place
                .filter(|place| place.decl == decl)
                .inspect(|at| self.note_as(Role::Defines, at.node, |_| entity));
        }
        self.gaps = Gaps::Infer;
    }

    fn note_own_name(&mut self) {
        let (db, decl) = (self.db, self.decl);
        let Some(parent) = decl.parent(db).filter(|_| !matches!(decl.kind(db), DeclKind::Ext | DeclKind::Default))
        else {
            return;
        };
        self.note_as(Role::Defines, NodeId::NAME, |_| Entity::of(db, decl));
        // A forward declaration, or one in a branch that `#if` drops, goes with the one that counts.
        let is_dropped = || parent.members(db).iter().any(|own| own.decl == decl && !crate::names::is_kept(db, own));
        let is_forward = decl.shape(db).function().is_some_and(|function| !function.has_body);
        let twin = member_named(db, parent, decl.name(db), None).filter(|&twin| twin != decl);
        twin.filter(|_| is_forward || is_dropped())
            .inspect(|&twin| self.note_as(Role::Defines, NodeId::NAME, |_| Entity::of(db, twin)));
        for overridden in methods::overridden(db, decl).into_iter().chain(crate::kernels::counterparts(db, decl)) {
            self.note_as(Role::Implements, NodeId::NAME, |_| Entity::of(db, overridden));
        }
    }

    fn note_implemented(&mut self, written: &'db TypeRef) {
        self.ty(written);
        let TypeKind::Path(path, _) = &written.kind else { return };
        for (at, note) in self.notes.iter_mut().flatten() {
            if let (true, Note::Name(role, _)) = (path.last().is_some_and(|name| name.id == *at), note) {
                *role = Role::Implements;
            }
        }
    }

    fn note_uses(&mut self) {
        let (db, file) = (self.db, self.decl.file(self.db));
        for (import, target) in crate::imports::uses(db, file).iter().zip(crate::imports::imports(db, file)) {
            let (Ok(target), Some(last)) = (target, import.path.last()) else { continue };
            self.note_name(import.id, |_| Entity::module(db, *target, last));
            for name in import.names.iter().flatten() {
                crate::names::exported(db, *target, &name.text).inspect(|&decl| self.note_decl(name.id, decl));
            }
        }
    }

    fn close_note(&mut self, note: &mut Note<'db>) {
        match note {
            Note::Name(_, Entity { ty, .. })
            | Note::Type(ty)
            | Note::Expected(ty)
            | Note::Member(Owner::Value(ty) | Owner::Type(ty))
            | Note::Call(Callee::Value(ty) | Callee::Constructor(ty, _)) => *ty = self.closed(*ty),
            Note::Call(Callee::Function(instance)) => *instance = map_args(self.db, *instance, |arg| self.closed(arg)),
            Note::Member(Owner::Module(_)) | Note::Uncovered(_) => {}
        }
    }
}
