//! Calls: of functions, methods, closures and types.

use autolive_base::{Code, Diagnostic};

use super::paths::Path;
use super::{Checker, Want};
use crate::behaviour::receiver;
use crate::body::{Capture, Demand, Id, LocalId, Obligation, Op};
use crate::decl::{Decl, DeclKind};
use crate::entity::Callee;
use crate::hir::{Arg, Expr, ExprKind, Ident, Mode, Name, NodeId, Receiver, TypeArg, TypeKind};
use crate::items::{self, signature};
use crate::methods::{self, method};
use crate::ty::{Head, Instance, Ty};

/// A parameter, or a field that is being given a value.
pub(super) struct Slot<'db> {
    pub name: &'db str,
    pub ty: Ty<'db>,
    pub mode: Mode,
    pub default: Option<Instance<'db>>,
    /// Whether its zero value will do.
    pub optional: bool,
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl<'db> Checker<'db> {
    pub(super) fn call(&mut self, callee: &'db Expr, args: &'db [Arg], want: Want<'db>, at: NodeId) -> Id {
        let path = match (&callee.kind, args) {
            (ExprKind::Try(subject), [default]) => {
                let subject = self.value(subject);
                return self.content_or(subject, &default.value, at);
            }
            (ExprKind::Name(name), _) => self.name(&Ident { id: callee.id, text: name.clone() }, true),
            _ => self.path(callee),
        };
        match path {
            Path::Function(decl, written)
                if decl.is_builtin(self.db)
                    && let Some(id) = self.special_call(decl, written, args, at) =>
            {
                id
            }
            Path::Function(decl, written) => {
                let instance = self.instantiate(decl, &[], written, at);
                self.call_instance(instance, None, args, want, at)
            }
            Path::Member(owner, name, written) => self.method_call(owner, &name, written, args, want, at),
            Path::Marked(owner, _, name) => self.method_call(owner, &name, &[], args, want, at),
            Path::Static(ty, name, written) => self.static_call(ty, &name, written, args, want, at),
            Path::Variant(ty, variant) => self.construct(ty, Some(variant), args, want, at),
            Path::TypeName(decl) => {
                let ty = self.declared_type(decl, &[], callee.id);
                self.call_type(ty, args, want, at)
            }
            Path::Type(ty) => self.call_type(ty, args, want, at),
            path @ (Path::Value(_) | Path::Module(_)) => {
                let callee = self.path_value(path, Want::Any, callee.id);
                self.call_value(callee, args, at)
            }
        }
    }

    /// The built-in functions that no signature can describe.
    fn special_call(&mut self, decl: Decl<'db>, written: &'db [TypeArg], args: &'db [Arg], at: NodeId) -> Option<Id> {
        let (op, ty) = match (decl.name(self.db).as_str(), args, written) {
            ("print" | "say", ..) => {
                let mut parts = Vec::new();
                for arg in args {
                    arg.name
                        .iter()
                        .for_each(|name| _ = self.report(Code::Arguments, name.id, "`print` takes no named arguments"));
                    parts.extend((!parts.is_empty()).then(|| self.text(" ", at)));
                    parts.push(self.displayed(&arg.value));
                }
                parts.push(self.text("\n", at));
                (Op::Print(parts), Ty::Void)
            }
            ("trap", ..) => (Op::Trap(args.iter().map(|arg| self.value(&arg.value)).collect()), Ty::Never),
            ("at", [address], [content]) => (Op::Raw(self.typed(&address.value, Ty::UINT)), self.ty(&content.ty)),
            ("header", [object, Arg { value: Expr { kind: ExprKind::Int(offset, _), .. }, .. }], _) => {
                (Op::Header(self.typed(&object.value, Ty::UINT), *offset as u32), Ty::INT)
            }
            _ => return None,
        };
        Some(self.node(op, ty, at))
    }

    fn call_type(&mut self, ty: Ty<'db>, args: &'db [Arg], want: Want<'db>, at: NodeId) -> Id {
        match (self.needed(ty), args) {
            (ty, _) if ty.decl(self.db) == Some(self.known.list) => self.new_list(ty, args, want, at),
            (Ty::Compound(_) | Ty::Error, _) => self.construct(ty, None, args, want, at),
            (_, [Arg { name: None, value }]) => {
                let value = self.expr(value, Want::Any);
                self.cast(value, ty, true, at)
            }
            _ => self.fail(Code::Arguments, at, "a conversion takes 1 argument"),
        }
    }

    fn new_list(&mut self, list: Ty<'db>, args: &'db [Arg], want: Want<'db>, at: NodeId) -> Id {
        self.aim(list, want);
        let [Arg { value, .. }] = args else {
            let list = self.resolved(list);
            let built = self.sequence(args.iter().map(|arg| (None, &arg.value)).collect(), Want::Type(list), at);
            return self.coerce(built, list);
        };
        if matches!(value.kind, ExprKind::Array(_)) {
            return self.typed(value, list);
        }
        let (value, element) = (self.expr(value, Want::Any), list.args(self.db)[0]);
        let source = match self.needed_type(value).head(self.db) {
            Some(Head::Array | Head::Slice) => value,
            _ => {
                let value = self.coerce(value, element);
                self.node(Op::Build(vec![(0, value)]), Ty::new(self.db, Head::Array, vec![element, Ty::Const(1)]), at)
            }
        };
        let built = self.call_method(source, "to_list", Vec::new(), at);
        self.coerce(built, list)
    }

    fn call_value(&mut self, callee: Id, args: &'db [Arg], at: NodeId) -> Id {
        let (db, ty) = (self.db, self.needed_type(callee));
        let (Some(Head::Function), Some((&result, params))) = (ty.head(db), ty.args(db).split_last()) else {
            if !matches!(ty, Ty::Error | Ty::Never) {
                self.report(Code::WrongKind, self.body[callee].at, format!("`{}` cannot be called", ty.display(db)));
            }
            return self.skip_args(args, at);
        };
        let slots: Vec<_> =
            params.iter().map(|&ty| Slot { name: "", ty, mode: Mode::View, default: None, optional: false }).collect();
        self.note_call(Callee::Value(ty), args, at);
        let args = self.arguments("", None, &slots, args, &|_| false, at);
        self.body.behaviour.writes_shared = true;
        self.node(Op::CallValue(callee, args.into_iter().map(|(_, arg)| arg).collect()), result, at)
    }

    /// Checks the arguments of a call that has gone wrong, for the mistakes in them.
    pub(super) fn skip_args(&mut self, args: &'db [Arg], at: NodeId) -> Id {
        args.iter().for_each(|arg| _ = self.typed(&arg.value, Ty::Error));
        self.poison(at)
    }

    fn static_call(
        &mut self,
        ty: Ty<'db>,
        name: &Ident,
        written: &'db [TypeArg],
        args: &'db [Arg],
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let db = self.db;
        if ty == Ty::Error {
            return self.skip_args(args, at);
        }
        if name.text == "new"
            && ty.is_kind(db, DeclKind::Struct)
            && method(db, ty, name.text.clone(), self.internal).is_none()
        {
            return self.call_type(ty, args, want, at);
        }
        let Some(found) = self.find_method(ty, name, "member") else { return self.skip_args(args, at) };
        if found.decl.kind(db) == DeclKind::Const {
            let callee = self.path_value(Path::Static(ty, name.clone(), written), Want::Any, at);
            return self.call_value(callee, args, at);
        }
        let instance = self.instantiate(found.decl, &found.args, written, at);
        let stand_in = receiver(db, instance).map(|_| {
            let mut otherwise =
                Diagnostic::new(Code::WrongKind, self.place(name.id), format!("`{}` needs a receiver", name.text));
            otherwise.help(format!("call it on a value of type `{}`", ty.display(db)));
            self.body.obligations.push(Obligation { method: instance, must_not: Demand::TouchSelf, otherwise });
            self.node(Op::Unset, found.args[0], at)
        });
        self.call_instance(instance, stand_in, args, want, at)
    }

    pub(super) fn method_call(
        &mut self,
        owner: Id,
        name: &Ident,
        written: &'db [TypeArg],
        args: &'db [Arg],
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        self.settle(owner);
        let (db, ty) = (self.db, self.needed_type(owner));
        if matches!(ty, Ty::Error | Ty::Never) || self.grow(owner, name) {
            return self.skip_args(args, at);
        }
        let own = method(db, ty, name.text.clone(), self.internal).as_ref();
        let is_field = self.visible_fields(ty).iter().any(|field| field.name == name.text);
        if is_field && own.is_none_or(|own| own.decl.is_builtin(db) && !self.internal)
            || own.is_some_and(|own| own.decl.kind(db) == DeclKind::Const)
        {
            let callee = self.field(owner, name, at);
            return self.call_value(callee, args, at);
        }
        let Some(found) = self.find_method(ty, name, "method") else { return self.skip_args(args, at) };
        if let ("len", [], true) = (&*name.text, args, found.decl.parent(db) == Some(self.known.sequence)) {
            return self.node(Op::Length(owner), Ty::INT, at);
        }
        let owner = self.forwarded_receiver(owner, &found.via);
        let instance = self.instantiate(found.decl, &found.args, written, at);
        if receiver(db, instance).is_none() {
            let diagnostic = self.report(Code::WrongKind, name.id, format!("`{}` is static", name.text));
            diagnostic.help(format!("call it on the type, as `{}.{}()`", ty.display(db), name.text));
            return self.skip_args(args, at);
        }
        if methods::is_dispatched(db, instance) && !methods::is_dynamic(db, instance) {
            self.report(
                Code::Spec,
                name.id,
                format!("`{}` mentions `Self`, so it cannot be called on a spec value", name.text),
            );
        }
        self.call_instance(instance, Some(owner), args, want, at)
    }

    fn forwarded_receiver(&mut self, owner: Id, via: &[usize]) -> Id {
        via.iter().fold(owner, |whole, &field| {
            self.node(Op::Field(whole, field), self.type_of(whole).fields(self.db)[field].ty, self.body[whole].at)
        })
    }

    /// The function with a type, or a variable, for each of its generics.
    pub(super) fn instantiate(
        &mut self,
        decl: Decl<'db>,
        owner_args: &[Ty<'db>],
        written: &'db [TypeArg],
        at: NodeId,
    ) -> Instance<'db> {
        let mut args = owner_args.to_vec();
        args.extend(self.type_args(decl, written, at));
        while args.len() < items::own_instance(self.db, decl).args(self.db).len() {
            args.push(self.fresh(at));
        }
        Instance::of(self.db, decl, &args)
    }

    fn call_instance(
        &mut self,
        instance: Instance<'db>,
        owner: Option<Id>,
        args: &'db [Arg],
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let (db, decl) = (self.db, instance.decl(self.db));
        let (signature, function) = (signature(db, instance), decl.shape(db).function());
        signature.result.inspect(|&result| self.aim(result, want));
        let skipped = usize::from(owner.is_some()).min(signature.params.len());
        let params = &signature.params[skipped..];
        let slots: Vec<_> = params
            .iter()
            .map(|p| Slot { name: &p.name, ty: p.ty, mode: p.mode, default: p.default, optional: false })
            .collect();
        let declared = Some(decl).filter(|decl| !decl.is_builtin(db));
        let lends = |position: usize| {
            let written = function.and_then(|function| function.params[position].ty.as_ref());
            declared.is_none() && written.is_some_and(|ty| matches!(ty.kind, TypeKind::Function(..)))
        };
        self.note_call(Callee::Function(instance), args, at);
        let mut args = self.arguments(decl.name(db), declared, &slots, args, &lends, at);
        let mut written: Vec<_> =
            args.iter().filter(|(position, _)| slots[*position].mode == Mode::Mut).map(|&(_, arg)| arg).collect();
        args.iter_mut().for_each(|(position, _)| *position += skipped);
        if let Some(owner) = owner {
            args.insert(0, (0, owner));
            written.extend(self.pass_receiver(owner, instance).then_some(owner));
        }
        self.check_overlap(&written);
        let result = self.result_of(instance, at);
        self.node(Op::Call(instance, args), result, at)
    }

    /// Tells whether the method is marked as writing it.
    fn pass_receiver(&mut self, owner: Id, method: Instance<'db>) -> bool {
        let db = self.db;
        let receiver = receiver(db, self.resolved_instance(method));
        match receiver {
            Some(Receiver::Marked(Mode::Mut)) => {
                _ = self.write(owner, &format!("cannot be changed by `{}`", method.decl(db).name(db)))
            }
            Some(Receiver::Unmarked) => self.maybe_write(owner, method),
            _ => {}
        }
        receiver == Some(Receiver::Marked(Mode::Mut))
    }

    /// Notes the use of a function, and gives its result type.
    pub(super) fn result_of(&mut self, instance: Instance<'db>, at: NodeId) -> Ty<'db> {
        let (db, decl) = (self.db, instance.decl(self.db));
        self.note_use(instance, at);
        let is_defined = decl.shape(db).function().is_none_or(|function| function.has_body)
            || decl.is_builtin(db)
            || decl.shape(db).has_attribute("import")
            || decl.parent(db).is_some_and(|owner| owner.kind(db) == DeclKind::Spec);
        if let Some(kernel) = decl.kernel(db) {
            if let Err(why) = crate::kernels::eligibility(db, kernel) {
                let diagnostic = self.report(Code::Kernel, at, format!("`{}` is not a kernel: {why}", decl.name(db)));
                diagnostic.label(decl.place(), "it is defined here");
            }
        } else if !is_defined {
            let diagnostic =
                self.report(Code::Undefined, at, format!("`{}` is declared but never defined", decl.name(db)));
            diagnostic.label(decl.place(), "it has no body");
        }
        let result = items::declared_result(db, self.resolved_instance(instance)).or_else(|| {
            // A generic that calls itself twice with ever larger types would have every path to the limit tried.
            let is_generic = !instance.args(db).is_empty();
            let instance = self.needed_instance(instance).filter(|_| !(is_generic && self.body.has_runaway_type))?;
            let inferred = items::inferred_result(db, instance);
            self.body.has_runaway_type |= is_generic && inferred.has_runaway_type;
            self.body.cycle.extend(&inferred.cycle);
            Some(inferred.ty)
        });
        result.unwrap_or(Ty::Error)
    }

    /// Gives the position and the value of each argument, in the order that they are evaluated. `lends` tells which
    /// positions take a closure only to call it.
    pub(super) fn arguments(
        &mut self,
        callee: &str,
        declared: Option<Decl<'db>>,
        slots: &[Slot<'db>],
        args: &'db [Arg],
        lends: &dyn Fn(usize) -> bool,
        at: NodeId,
    ) -> Vec<(usize, Id)> {
        let reported = self.body.findings.diagnostics.len();
        let callee = if callee.is_empty() { "this function".to_owned() } else { format!("`{callee}`") };
        let positions = self.positions(&callee, slots, args);
        let mut given = vec![false; slots.len()];
        positions.iter().flatten().for_each(|&position| given[position] = true);
        let missing: Vec<_> = (0..slots.len()).filter(|&position| !given[position]).collect();
        let required =
            missing.iter().map(|&position| &slots[position]).find(|slot| slot.default.is_none() && !slot.optional);
        if let Some(slot) = required.filter(|_| self.body.findings.diagnostics.len() == reported) {
            let detail = if slot.name.is_empty() || slot.name.starts_with('_') {
                String::new()
            } else {
                format!(": `{}` is missing", slot.name)
            };
            self.report(Code::Arguments, at, format!("{callee} takes {}{detail}", count(slots.len(), "argument")));
        }
        if let (Some(declared), Some(diagnostic)) = (declared, self.body.findings.diagnostics.get_mut(reported)) {
            diagnostic.label(declared.place(), "it is declared here");
        }

        let mut values: Vec<Option<Id>> = vec![None; args.len()];
        let mut loose: Vec<(Ty<'db>, usize)> = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            let Some(slot) = positions[index].map(|position| &slots[position]) else {
                self.typed(&arg.value, Ty::Error);
                continue;
            };
            let ty = self.shallow(slot.ty);
            let peer = loose
                .iter()
                .find(|(var, _)| *var == ty)
                .and_then(|&(_, peer)| values[peer])
                .map(|peer| self.body[peer].ty);
            values[index] = match &arg.value.kind {
                ExprKind::Closure(_) => None,
                _ if slot.mode == Mode::Mut => Some(self.mut_argument(&arg.value, ty)),
                ExprKind::Array(_) | ExprKind::Record(_) | ExprKind::Tuple(_) if let Some(peer) = peer => {
                    Some(self.typed(&arg.value, peer))
                }
                _ if matches!(ty, Ty::Var(_)) => {
                    loose.push((ty, index));
                    Some(self.expr(&arg.value, Want::Any))
                }
                _ => Some(self.typed(&arg.value, ty)),
            };
            if slot.mode == Mode::Move && declared.is_some() {
                self.use_up(&arg.value, arg.value.id);
            }
        }
        // The arguments for one generic agree among themselves before it is fixed.
        while let Some(&(var, _)) = loose.first() {
            let group: Vec<_> = loose.extract_if(.., |(other, _)| *other == var).map(|(_, index)| index).collect();
            let mut ids: Vec<_> = group.iter().filter_map(|&index| values[index]).collect();
            if matches!(self.shallow(var), Ty::Var(_)) {
                self.unite(&mut ids);
            }
            group.into_iter().zip(ids).for_each(|(index, id)| values[index] = Some(self.coerce(id, var)));
        }
        // Closures go last, since they take their types from the rest.
        for (index, arg) in args.iter().enumerate() {
            if let (ExprKind::Closure(closure), Some(position)) = (&arg.value.kind, positions[index]) {
                let capture = if lends(position) { Capture::Borrow } else { Capture::Share };
                if declared.is_some() && self.resolved(slots[position].ty).is_open(self.db) {
                    let others: Vec<_> = values.iter().flatten().map(|&other| self.type_of(other)).collect();
                    let guess = self.guessed_closure(closure.params.len(), &others, arg.value.id);
                    self.unify(guess, slots[position].ty);
                }
                let closure = self.closure(closure, Want::Type(slots[position].ty), capture, arg.value.id);
                values[index] = Some(self.coerce(closure, slots[position].ty));
            }
        }
        let mut bound: Vec<_> =
            positions.into_iter().zip(values).filter_map(|(position, value)| position.zip(value)).collect();
        bound.extend(missing.into_iter().map(|position| (position, self.omitted(&slots[position], at))));
        bound
    }

    fn positions(&mut self, callee: &str, slots: &[Slot<'db>], args: &'db [Arg]) -> Vec<Option<usize>> {
        let mut positions: Vec<Option<usize>> = Vec::with_capacity(args.len());
        let mut named = false;
        for (index, arg) in args.iter().enumerate() {
            let position = match &arg.name {
                Some(name) => slots.iter().position(|slot| slot.name == name.text),
                None => (index < slots.len() && !named).then_some(index),
            };
            match (&arg.name, position) {
                (Some(name), None) => {
                    self.unknown(
                        Code::Arguments,
                        name,
                        format!("{callee} has no `{}`", name.text),
                        slots.iter().map(|slot| slot.name),
                    );
                }
                (Some(name), _) if positions.contains(&position) => {
                    _ = self.report(Code::Arguments, name.id, format!("`{}` is given twice", name.text))
                }
                (None, None) if named => {
                    _ = self.report(
                        Code::Arguments,
                        arg.value.id,
                        "an argument with no name cannot follow one with a name",
                    )
                }
                (None, None) if index == slots.len() => {
                    self.report(
                        Code::Arguments,
                        arg.value.id,
                        format!("{callee} takes {}, not {}", count(slots.len(), "argument"), args.len()),
                    );
                }
                _ => {}
            }
            named |= arg.name.is_some();
            positions.push(position.filter(|_| !named || !positions.contains(&position)));
        }
        positions
    }

    fn omitted(&mut self, slot: &Slot<'db>, at: NodeId) -> Id {
        match slot.default {
            Some(default) => {
                self.note_use(default, at);
                // A parameter with no type takes its default's.
                let untyped = super::interfaces::default_type(self.db, self.resolved_instance(default)).is_none();
                let ty = if untyped { self.result_of(default, at) } else { slot.ty };
                let value = self.node(Op::Call(default, Vec::new()), ty, at);
                self.coerce(value, slot.ty)
            }
            None if slot.optional => self.zero(slot.ty, at),
            None => self.typed(&MISSING, slot.ty),
        }
    }

    fn mut_argument(&mut self, arg: &'db Expr, ty: Ty<'db>) -> Id {
        let arg = match &arg.kind {
            ExprKind::Member(inner, mark) if mark.text == "mut" => inner,
            _ => arg,
        };
        let is_literal =
            matches!(arg.kind, ExprKind::Array(_) | ExprKind::Record(_) | ExprKind::Int(..) | ExprKind::Float(..));
        let place = if is_literal { self.typed(arg, ty) } else { self.value(arg) };
        let (db, found) = (self.db, self.type_of(place));
        let is_scalar = !matches!(found, Ty::Compound(_) | Ty::Error) || found.is_plain_enum(db);
        let verdict = "cannot be passed as `mut`";
        // `let` is shallow, and a temporary will do, for all but a scalar.
        let is_reported = is_scalar && !self.check_assignable(arg, place, verdict);
        if !is_reported && !self.write(place, verdict) && is_scalar {
            self.report(Code::ReadOnly, arg.id, "a `mut` parameter needs a variable, a field or an element");
        }
        match self.resolved(ty).head(db) {
            _ if self.unify(found, ty) => place,
            Some(Head::Slice) if found.element(db).is_some() => self.coerce(place, ty),
            _ if self.resolved(ty).is_kind(db, DeclKind::Spec) => self.coerce(place, ty),
            _ => {
                let message = format!("expected `{}`, found `{}`", self.show(ty), found.display(db));
                self.report(Code::Mismatch, arg.id, message)
                    .help("a `mut` argument must have exactly the parameter's type");
                self.poison(arg.id)
            }
        }
    }

    /// A call that the compiler writes, whose arguments have been checked.
    fn checked_call(&mut self, instance: Instance<'db>, args: Vec<Id>, at: NodeId) -> Id {
        let params = &signature(self.db, instance).params;
        let args = args.into_iter().zip(params).map(|(arg, param)| self.coerce(arg, param.ty)).enumerate().collect();
        let result = self.result_of(instance, at);
        self.node(Op::Call(instance, args), result, at)
    }

    pub(super) fn call_prelude(&mut self, name: &str, type_args: &[Ty<'db>], args: Vec<Id>, at: NodeId) -> Id {
        self.checked_call(Instance::of(self.db, crate::prelude::item(self.db, name), type_args), args, at)
    }

    /// One of the prelude's methods.
    pub(super) fn note_method(&mut self, ty: Ty<'db>, name: &str, at: NodeId) -> Option<Instance<'db>> {
        let found = method(self.db, ty, Name::from(name), true).as_ref()?;
        let instance = self.instantiate(found.decl, &found.args, &[], at);
        self.note_use(instance, at);
        Some(instance)
    }

    pub(super) fn call_method(&mut self, owner: Id, name: &str, mut args: Vec<Id>, at: NodeId) -> Id {
        let Some(instance) = self.note_method(self.type_of(owner), name, at) else { return self.poison(at) };
        args.insert(0, owner);
        self.checked_call(instance, args, at)
    }

    /// What a spec value's table promises for the method that this body forwards.
    pub(super) fn forwarded_result(&mut self) -> Ty<'db> {
        let (db, args) = (self.db, self.instance.args(self.db));
        let spec = self.decl.parent(db).map_or(Ty::Error, |spec| Ty::named(db, spec, &args[1..]));
        items::result_type(db, Instance::of(db, self.decl, &[&[spec], &args[1..]].concat()))
    }

    pub(super) fn forward(&mut self, params: &[LocalId]) -> Id {
        let (db, at) = (self.db, NodeId::NAME);
        let Some(found) = method(db, self.instance.args(db)[0], self.decl.name(db).clone(), false) else {
            return self.poison(at);
        };
        let mut args: Vec<_> = params.iter().map(|&param| self.read(param, at)).collect();
        args[0] = self.forwarded_receiver(args[0], &found.via);
        let instance = self.instantiate(found.decl, &found.args, &[], at);
        self.pass_receiver(args[0], instance);
        // A method that does not match the spec has been reported with its type.
        let reported = self.body.findings.diagnostics.len();
        let fits = signature(db, instance).params.len() == args.len();
        let call = if fits { self.checked_call(instance, args, at) } else { self.poison(at) };
        self.body.findings.diagnostics.truncate(reported);
        match self.frame().result {
            Some(Ty::Void) | None => self.voided(call),
            Some(result) => self.coerce(call, result),
        }
    }
}

static MISSING: Expr = Expr { id: NodeId::NAME, kind: ExprKind::Missing };
