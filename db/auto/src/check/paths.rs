//! Names and members: what they refer to, and their values.

use autolive_base::{Code, File};

use super::{Checker, Meaning, Step, Subject, Want};
use crate::body::{Capture, Id, LocalId, Op, Role};
use crate::constant::{Evaluation, constant};
use crate::decl::{Decl, DeclKind};
use crate::entity::{Entity, Note, Owner};
use crate::hir::{Expr, ExprKind, Ident, Item, Mode, NodeId, TypeArg};
use crate::items;
use crate::methods::{Method, all_methods, method};
use crate::names::Def;
use crate::prelude::{ERR, NONE, OK, SOME};
use crate::ty::{Head, Instance, Ty};

pub(super) enum Path<'db> {
    Value(Id),
    Function(Decl<'db>, &'db [TypeArg]),
    /// A type whose arguments are not given yet.
    TypeName(Decl<'db>),
    Type(Ty<'db>),
    Module(File),
    Variant(Ty<'db>, usize),
    /// A field or a method of a value.
    Member(Id, Ident, &'db [TypeArg]),
    /// `x.view`, `x.mut` or `x.move`, unless it turns out to be a call of a method with that name.
    Marked(Id, &'db Expr, Ident),
    /// A function or a constant of a type.
    Static(Ty<'db>, Ident, &'db [TypeArg]),
}

impl<'db> Checker<'db> {
    pub(super) fn path(&mut self, expr: &'db Expr) -> Path<'db> {
        let at = expr.id;
        match &expr.kind {
            ExprKind::Name(name) => self.name(&Ident { id: at, text: name.clone() }, false),
            ExprKind::Member(owner, name) => self.member(owner, name),
            ExprKind::Instantiate(inner, args) => match self.path(inner) {
                Path::Function(decl, _) => Path::Function(decl, args),
                Path::TypeName(decl) => Path::Type(self.declared_type(decl, args, at)),
                Path::Member(owner, name, _) => Path::Member(owner, name, args),
                Path::Static(ty, name, _) => Path::Static(ty, name, args),
                Path::Value(id) if self.body[id].ty == Ty::Error => Path::Value(id),
                _ => Path::Value(self.fail(Code::WrongKind, at, "this takes no type arguments")),
            },
            _ => Path::Value(self.value(expr)),
        }
    }

    pub(super) fn name(&mut self, name: &Ident, called: bool) -> Path<'db> {
        let (db, at) = (self.db, name.id);
        if let Some(binding) = self.binding(&name.text) {
            self.note_binding(autolive_base::Role::Reads, at, binding);
            return Path::Value(self.read_binding(binding, at));
        }
        let variant = match &*name.text {
            "None" => Some((self.known.option, NONE)),
            "Some" => Some((self.known.option, SOME)),
            "Ok" => Some((self.known.result, OK)),
            "Err" => Some((self.known.result, ERR)),
            _ => None,
        };
        if let Some((decl, variant)) = variant {
            let args = [self.fresh(at), self.fresh_or(at, Ty::Str)];
            let ty = Ty::named(db, decl, &args[..if decl == self.known.option { 1 } else { 2 }]);
            self.note_name(at, |_| Entity::variant(db, ty, variant));
            return Path::Variant(ty, variant);
        }
        match self.generic(&name.text).inspect(|&ty| self.note_undeclared(name, ty)) {
            Some(Ty::Const(value)) => return Path::Value(self.constant_parameter(name, value)),
            Some(ty) => return Path::Type(ty),
            None => {}
        }
        let receiver = self.binding("self").filter(|_| self.decl.is_method(db));
        let self_type = receiver.and_then(|_| self.self_type());
        let is_callable = |ty: Ty<'db>| ty.head(db) == Some(&Head::Function);
        let is_field = self_type.is_some_and(|ty| {
            self.visible_fields(ty).iter().any(|f| f.name == name.text && (!called || is_callable(f.ty)))
        });
        let found = if is_field { None } else { self.lookup(name) };
        match found {
            Some(Def::Decl(decl)) => self.declared(decl, at),
            Some(Def::Module(file)) => Path::Module(file),
            Some(Def::Broken) => Path::Value(self.poison(at)),
            None if !is_field && let Some(ty) = self.undeclared_type(&name.text) => {
                self.note_undeclared(name, ty);
                Path::Type(ty)
            }
            None if let Some((receiver, ty)) = receiver.zip(self_type)
                && (is_field
                    || ty == Ty::Error && !called
                    || method(db, ty, name.text.clone(), self.internal).is_some()) =>
            {
                self.note(at, |_| Note::Member(Owner::Value(ty)));
                Path::Member(self.read_binding(receiver, at), name.clone(), &[])
            }
            None if let Some(value) = self.predefined(name) => Path::Value(value),
            None if name.text == "self" => Path::Value(self.fail(Code::Misplaced, at, "there is no `self` here")),
            None => {
                self.unknown_name(name, "");
                Path::Value(self.poison(at))
            }
        }
    }

    fn predefined(&mut self, name: &Ident) -> Option<Id> {
        let text = match &*name.text {
            "OS" => std::env::consts::OS,
            "ARCH" => std::env::consts::ARCH,
            "VERSION" => env!("CARGO_PKG_VERSION"),
            "DEBUG" => return Some(self.node(Op::Int(1), Ty::Bool, name.id)),
            _ => return None,
        };
        Some(self.text(text, name.id))
    }

    fn constant_parameter(&mut self, name: &Ident, value: u32) -> Id {
        let db = self.db;
        let owners = self.decl.ancestors(db).take(3).chain(self.self_type().and_then(|ty| ty.decl(db)));
        let declared =
            owners.flat_map(|owner| &owner.shape(db).generics).find(|generic| generic.name.text == name.text);
        let id = self.node(Op::Int(value.into()), Ty::Number, name.id);
        let ty = declared.and_then(|generic| generic.constant.as_ref()).map_or(Ty::INT, |written| self.ty(written));
        self.fix(id, if ty.is_integer() { ty } else { Ty::INT });
        id
    }

    fn declared(&mut self, decl: Decl<'db>, at: NodeId) -> Path<'db> {
        match decl.kind(self.db) {
            DeclKind::Function => Path::Function(decl, &[]),
            DeclKind::Alias if let Some(function) = self.renamed_function(decl) => {
                self.note_use(Instance::of(self.db, decl, &[]), at);
                Path::Function(function, &[])
            }
            DeclKind::Const => {
                // A constant of the enclosing type shares its arguments.
                let (own, args) = (items::own_instance(self.db, decl), self.instance.args(self.db));
                let shared = args
                    .get(..own.args(self.db).len())
                    .filter(|_| own.has_error(self.db) && self.decl.parent(self.db) == decl.parent(self.db));
                Path::Value(self.constant(shared.map_or(own, |args| Instance::of(self.db, decl, args)), at))
            }
            DeclKind::Global => Path::Value(self.global(decl, at)),
            _ => Path::TypeName(decl),
        }
    }

    fn constant(&mut self, instance: Instance<'db>, at: NodeId) -> Id {
        self.note_use(instance, at);
        let Some(instance) = self.needed_instance(instance) else { return self.poison(at) };
        let (decl, ty) = (instance.decl(self.db), items::value_type(self.db, instance));
        let op = match constant(self.db, instance) {
            Evaluation::Value(value) => Op::Constant(value.clone()),
            Evaluation::Rebuilt => Op::Call(instance, Vec::new()),
            // Its own diagnostics are those of the body around it, where it can see locals.
            Evaluation::Failed(_) | Evaluation::Blocked
                if !decl.is_method(self.db) && crate::names::is_local(self.db, decl) =>
            {
                let diagnostic =
                    self.report(Code::CompileTime, at, format!("`{}` has no value here", decl.name(self.db)));
                diagnostic.label(decl.place(), "it is declared here");
                Op::Error
            }
            Evaluation::Failed(_) | Evaluation::Blocked => {
                self.body.findings.blockers.push((instance, at));
                Op::Error
            }
        };
        self.node(op, ty, at)
    }

    /// The global behind any second names.
    pub(super) fn original(&self, mut global: Decl<'db>) -> Option<Decl<'db>> {
        for _ in 0..64 {
            let Item::Rename(name) = &global.shape(self.db).item else { return Some(global) };
            match crate::names::lookup(self.db, global, NodeId::NAME, &name.text) {
                crate::names::Found::One(Def::Decl(decl), _) if decl.kind(self.db) == DeclKind::Global => global = decl,
                _ => break,
            }
        }
        None
    }

    pub(super) fn global(&mut self, named: Decl<'db>, at: NodeId) -> Id {
        let db = self.db;
        let Some(global) = self.original(named) else {
            return if named == self.decl {
                self.fail(Code::WrongKind, at, "`.mut` gives a second name to a variable, and this is none")
            } else {
                self.poison(at)
            };
        };
        let instance = Instance::of(db, global, &[]);
        self.note_use(instance, at);
        self.check_unmoved(Subject::Global(global), global.name(db), at);
        if self.frames.len() == 1 && self.is_declared_later(global, at) {
            let diagnostic = self.report(
                Code::UnknownName,
                at,
                format!("`{}` is used before its initialiser has run", global.name(db)),
            );
            diagnostic.label(global.place(), "it is declared here");
            return self.poison(at);
        }
        let probed = self.open_globals.as_ref().and_then(|globals| globals.get(&global).copied());
        let ty = probed.unwrap_or_else(|| items::value_type(db, instance));
        self.body.findings.blockers.extend(ty.has_error(db).then_some((instance, at)));
        self.node(Op::Global(global), ty, at)
    }

    fn is_declared_later(&self, global: Decl<'db>, at: NodeId) -> bool {
        let db = self.db;
        match self.decl.kind(db) {
            DeclKind::Module if global.parent(db) == Some(self.decl) => {
                crate::names::position(db, global).is_some_and(|own| own > at)
            }
            DeclKind::Global => global == self.decl,
            _ => false,
        }
    }

    pub(super) fn read_binding(&mut self, index: usize, at: NodeId) -> Id {
        self.bindings[index].used = true;
        self.check_unmoved(Subject::Binding(index), &self.bindings[index].name.clone(), at);
        match self.bindings[index].meaning.clone() {
            Meaning::Local(local, steps) => self.read_part(local, &steps, at),
            Meaning::Global(global) => self.global(global, at),
            Meaning::Constant(op, ty) => self.node(op, ty, at),
        }
    }

    pub(super) fn read(&mut self, local: LocalId, at: NodeId) -> Id {
        for frame in self.frames.iter_mut().skip(self.homes[local.0 as usize]) {
            frame.captures.extend((!frame.captures.contains(&local)).then_some(local));
            self.body[local].captured = true;
            self.body[local].escapes |= frame.capture == Capture::Share;
        }
        self.body[local].reads += 1;
        self.body.behaviour.touches_self |= self.is_receiver(local);
        self.node(Op::Local(local), self.body[local].ty, at)
    }

    pub(super) fn is_receiver(&self, local: LocalId) -> bool {
        local == LocalId(0)
            && self.body[local].name == "self"
            && matches!(self.body[local].role, Role::Receiver | Role::Param(_))
    }

    pub(super) fn read_part(&mut self, local: LocalId, steps: &[Step<'db>], at: NodeId) -> Id {
        let whole = self.read(local, at);
        steps.iter().fold(whole, |whole, step| {
            let op =
                step.variant.map_or(Op::Field(whole, step.field), |variant| Op::Payload(whole, variant, step.field));
            self.node(op, step.ty, at)
        })
    }

    fn member(&mut self, owner: &'db Expr, name: &Ident) -> Path<'db> {
        let db = self.db;
        // `use drivers.uart` also allows `drivers.uart.send`.
        if let ExprKind::Name(first) = &owner.kind
            && self.binding(first).is_none()
            && crate::names::lookup(db, self.decl, owner.id, first) == crate::names::Found::Nothing
            && crate::imports::uses(db, self.decl.file(db))
                .iter()
                .any(|import| import.path == [first.clone(), name.text.clone()])
            && let Some(module) = self.module_named(name)
        {
            return Path::Module(module);
        }
        let ty = match self.path(owner) {
            Path::Module(module) => return self.module_path(module, name),
            Path::Function(..)
                if let ExprKind::Name(first) = &owner.kind
                    && let Some(module) = self.module_named(&Ident { id: owner.id, text: first.clone() }) =>
            {
                return self.module_path(module, name);
            }
            Path::TypeName(decl) => self.declared_type(decl, &[], owner.id),
            Path::Type(ty) => ty,
            other => {
                let value = self.path_value(other, Want::Any, owner.id);
                self.note(name.id, |this| Note::Member(Owner::Value(this.body[value].ty)));
                let is_field = self.type_of(value).fields(db).iter().any(|field| field.name == name.text);
                return match &*name.text {
                    "" => Path::Value(self.poison(name.id)),
                    "move" | "view" | "mut" if !is_field => Path::Marked(value, owner, name.clone()),
                    _ => Path::Member(value, name.clone(), &[]),
                };
            }
        };
        let ty = self.needed(ty);
        self.note(name.id, |_| Note::Member(Owner::Type(ty)));
        match ty.variants(db).iter().position(|variant| variant.name == name.text) {
            Some(variant) => {
                self.note_name(name.id, |_| Entity::variant(db, ty, variant));
                Path::Variant(ty, variant)
            }
            None if name.text.is_empty() => Path::Value(self.poison(name.id)),
            None => Path::Static(ty, name.clone(), &[]),
        }
    }

    fn module_path(&mut self, module: File, name: &Ident) -> Path<'db> {
        match self.in_module(module, name) {
            Some(decl) => self.declared(decl, name.id),
            None => Path::Value(self.poison(name.id)),
        }
    }

    pub(super) fn path_value(&mut self, path: Path<'db>, want: Want<'db>, at: NodeId) -> Id {
        let db = self.db;
        match path {
            Path::Value(id) => id,
            Path::Marked(value, owner, mark) => {
                if mark.text == "move" {
                    self.use_up(owner, at);
                }
                value
            }
            Path::Member(owner, name, _) => self.field(owner, &name, at),
            Path::Function(decl, args) => self.function_value(decl, &[], args, want, at),
            Path::Variant(ty, variant) => match &ty.variants(db)[variant] {
                definition if definition.fields.is_empty() => self.node(Op::Variant(variant, Vec::new()), ty, at),
                definition => {
                    self.fail(Code::Arguments, at, format!("the variant `{}` needs its payload", definition.name))
                }
            },
            Path::Type(Ty::Error) | Path::Static(Ty::Error, ..) => self.poison(at),
            Path::Static(ty, name, args) => match self.find_method(ty, &name, "member") {
                Some(found) if found.decl.kind(db) == DeclKind::Const => {
                    self.constant(Instance::of(db, found.decl, &found.args), at)
                }
                Some(found) => self.function_value(found.decl, &found.args, args, want, at),
                None => self.poison(at),
            },
            Path::TypeName(_) | Path::Type(_) => self.fail(Code::WrongKind, at, "expected a value, found a type"),
            Path::Module(_) => self.fail(Code::WrongKind, at, "expected a value, found a module"),
        }
    }

    fn function_value(
        &mut self,
        decl: Decl<'db>,
        owner_args: &[Ty<'db>],
        written: &'db [TypeArg],
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let db = self.db;
        let instance = self.instantiate(decl, owner_args, written, at);
        let params = &items::signature(db, instance).params;
        if params.iter().any(|param| param.mode == Mode::Mut)
            || decl.shape(db).function().is_some_and(|f| f.receiver.is_some())
        {
            return self.fail(
                Code::WrongKind,
                at,
                "a method, or a function with a `mut` parameter, is not a value; call it from a closure",
            );
        }
        let expected = self.expected(want).filter(|ty| ty.head(db) == Some(&Head::Function));
        for (param, &expected) in params.iter().zip(expected.map_or(&[][..], |ty| ty.args(db))) {
            self.unify(param.ty, expected);
        }
        if decl.is_builtin(db) && decl.shape(db).has_attribute("intrinsic") {
            return self.fail(
                Code::WrongKind,
                at,
                format!("`{}` is not a value; call it from a closure", decl.name(db)),
            );
        }
        let mut args: Vec<_> = params.iter().map(|param| param.ty).collect();
        args.push(self.result_of(instance, at));
        self.node(Op::Function(instance), Ty::new(db, Head::Function, args), at)
    }

    /// The fields of a handle are the prelude's business.
    pub(super) fn visible_fields(&self, ty: Ty<'db>) -> &'db [items::Field<'db>] {
        if ty.is_handle(self.db) && !self.internal { &[] } else { ty.fields(self.db) }
    }

    pub(super) fn field(&mut self, owner: Id, name: &Ident, at: NodeId) -> Id {
        self.settle(owner);
        let (db, ty) = (self.db, self.needed_type(owner));
        if matches!(ty, Ty::Error | Ty::Never) {
            return self.poison(at);
        }
        if let Some(index) = self.visible_fields(ty).iter().position(|field| field.name == name.text) {
            self.note_field(name, ty, None);
            return self.node(Op::Field(owner, index), ty.fields(db)[index].ty, at);
        }
        if let Some(read) = self.payload_field(owner, ty, name, at) {
            return read;
        }
        match self.find_method(ty, name, "field") {
            Some(found) if found.decl.kind(db) == DeclKind::Const => {
                self.constant(Instance::of(db, found.decl, &found.args), at)
            }
            Some(_) if name.text == "len" => self.method_call(owner, name, &[], &[], Want::Any, at),
            Some(_) => {
                let place = self.place(name.id);
                let diagnostic =
                    self.report(Code::WrongKind, name.id, format!("`{}` is a method, not a field", name.text));
                diagnostic.help("call it with `()`").fix(place, format!("{}()", name.text));
                self.poison(at)
            }
            None => self.poison(at),
        }
    }

    fn payload_field(&mut self, owner: Id, ty: Ty<'db>, name: &Ident, at: NodeId) -> Option<Id> {
        let db = self.db;
        let steps_to = |(variant, definition): (usize, &'db items::Variant<'db>)| {
            let step =
                |variant, field, fields: &[items::Field<'db>]| Some(Step { variant, field, ty: fields.get(field)?.ty });
            let named = |fields: &[items::Field<'db>]| fields.iter().position(|field| field.name == name.text);
            match (named(&definition.fields), &definition.fields[..]) {
                (Some(field), fields) => Some(vec![step(Some(variant), field, fields)?]),
                // A struct that is a whole payload lends its fields.
                (None, [only]) if !definition.named => {
                    let inner = self.visible_fields(only.ty);
                    Some(vec![step(Some(variant), 0, &definition.fields)?, step(None, named(inner)?, inner)?])
                }
                _ => None,
            }
        };
        let is_builtin = ty.decl(db)?.is_builtin(db);
        let found: Vec<_> = ty.variants(db).iter().enumerate().filter(|_| !is_builtin).filter_map(steps_to).collect();
        let field_type = found.first()?.last()?.ty;
        if found.iter().filter_map(|steps| steps.last()).any(|step| !self.unify(step.ty, field_type)) {
            return Some(self.fail(
                Code::Mismatch,
                name.id,
                format!("the variants of `{}` give `{}` different types", ty.display(db), name.text),
            ));
        }
        let (keep, subject) = self.temporary(owner);
        let mut branches = Vec::new();
        for steps in &found {
            match &steps[..] {
                [payload, _] => self.note_field(name, payload.ty, None),
                _ => self.note_field(name, ty, steps[0].variant),
            }
            branches
                .push((Some(self.is_variant(subject, &[], steps[0].variant?, at)), self.read_part(subject, steps, at)));
        }
        let message = self.text(&format!("this variant of `{}` has no field `{}`", ty.display(db), name.text), at);
        branches.push((None, self.node(Op::Trap(vec![message]), Ty::Never, at)));
        let read = self.node(Op::Branches(branches), field_type, at);
        Some(self.node(Op::Block(vec![keep, read]), field_type, at))
    }

    /// Reports if there is none.
    pub(super) fn find_method(&mut self, ty: Ty<'db>, name: &Ident, what: &str) -> Option<&'db Method<'db>> {
        let db = self.db;
        let Some(found) = method(db, ty, name.text.clone(), self.internal) else {
            if ty.decl(db).is_some_and(|decl| {
                decl.hir(db).broken || ty.definition(db).is_some_and(|definition| definition.cyclic)
            }) {
                return None;
            }
            let fields = self.visible_fields(ty).iter().map(|field| field.name.as_str());
            let methods = all_methods(db, ty).into_iter().map(|method| method.name(db).as_str());
            let candidates = fields.chain(ty.variants(db).iter().map(|variant| variant.name.as_str())).chain(methods);
            self.unknown(
                Code::UnknownMember,
                name,
                format!("`{}` has no {what} `{}`", ty.display(db), name.text),
                candidates,
            );
            let help = match ty.args_of(db, self.known.option) {
                Some(_) => "take the content first, with `.?`, `??` or `is`",
                None if ty.element(db).is_some() && crate::hir::is_list_method(&name.text) => {
                    "only a `List` can change its length"
                }
                None => return None,
            };
            self.body.findings.diagnostics.last_mut()?.help.get_or_insert(help.to_owned());
            return None;
        };
        self.note_decl(name.id, found.decl);
        // An `ext` for one instance of a generic type decides what was still open.
        if let Some(ext) = found.decl.parent(db).filter(|owner| owner.kind(db) == DeclKind::Ext && ty.is_open(db)) {
            self.unify(items::target(db, Instance::of(db, ext, &found.args[1..])).ty, ty);
        }
        Some(found)
    }
}
