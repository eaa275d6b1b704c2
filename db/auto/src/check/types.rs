//! From types as they are written to types.

use autolive_base::Code;

use super::Checker;
use crate::decl::{Decl, DeclKind};
use crate::entity::{Entity, Note, Owner};
use crate::hir::{Generic, Ident, NodeId, TypeArg, TypeKind, TypeRef};
use crate::items::{self, generics};
use crate::names::{self, Def, Found};
use crate::ty::{Head, Instance, Ty, primitives};

/// What stands in for the type arguments that are left out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gaps {
    Infer,
    /// The instance's own arguments, from this position on. These are the gaps in parameters.
    Implicit(usize),
    /// Nothing could infer them, so they are `int`. The flag tells whether there was one.
    Default(bool),
}

impl<'db> Checker<'db> {
    pub(super) fn ty(&mut self, written: &'db TypeRef) -> Ty<'db> {
        let db = self.db;
        let ty = match &written.kind {
            TypeKind::Missing => Ty::Error,
            TypeKind::Path(path, args) => self.type_path(path, args, written.id),
            TypeKind::Option(content) => self.ty(content).option(db),
            TypeKind::Result(content) => {
                let content = content.as_ref().map_or(Ty::Void, |content| self.ty(content));
                Ty::named(db, self.known.result, &[content, Ty::Str])
            }
            TypeKind::Array(None, element) => Ty::new(db, Head::Slice, vec![self.ty(element)]),
            TypeKind::Array(Some(len), element) => Ty::new(db, Head::Array, vec![self.ty(element), self.length(len)]),
            TypeKind::Tuple(parts) => match &parts[..] {
                [] => Ty::Void,
                [only] => self.ty(only),
                _ => Ty::new(db, Head::Tuple, parts.iter().map(|part| self.ty(part)).collect()),
            },
            TypeKind::Function(params, result) => {
                let mut args: Vec<_> = params.iter().map(|param| self.ty(param)).collect();
                args.push(result.as_ref().map_or(Ty::Void, |result| self.ty(result)));
                Ty::new(db, Head::Function, args)
            }
            TypeKind::Number(_) => self.bad_type(Code::WrongKind, written.id, "expected a type, found a number"),
        };
        self.limited(ty, written.id)
    }

    pub(super) fn limited(&mut self, ty: Ty<'db>, at: NodeId) -> Ty<'db> {
        if !ty.is_too_large(self.db) {
            return ty;
        }
        self.body.has_runaway_type = true;
        self.bad_type(
            Code::Limit,
            at,
            format!("this type is too complex: types may nest {} deep", crate::ty::MAX_DEPTH),
        )
    }

    pub(super) fn bad_type(&mut self, code: Code, at: NodeId, message: impl Into<String>) -> Ty<'db> {
        self.report(code, at, message);
        Ty::Error
    }

    pub(super) fn gap(&mut self, at: NodeId, default: Ty<'db>) -> Ty<'db> {
        match &mut self.gaps {
            Gaps::Infer => self.fresh_or(at, default),
            Gaps::Implicit(next) => {
                self.instance.args(self.db).get(std::mem::replace(next, *next + 1)).copied().unwrap_or(Ty::Error)
            }
            Gaps::Default(found) => {
                *found = true;
                default
            }
        }
    }

    /// The argument of the generic with this name, or of an associated type that the enclosing type binds.
    pub(super) fn generic(&mut self, name: &str) -> Option<Ty<'db>> {
        let (db, args) = (self.db, self.instance.args(self.db));
        if args.is_empty() {
            return None;
        }
        let position = generics(db, self.decl).iter().rposition(|generic| generic == name)?;
        Some(args.get(position).copied().unwrap_or(Ty::Error))
    }

    fn associated(&mut self, name: &str) -> Option<Ty<'db>> {
        let db = self.db;
        let owner =
            self.decl.ancestors(db).take(3).find(|decl| matches!(decl.kind(db), DeclKind::Struct | DeclKind::Ext))?;
        let args = owner
            .shape(db)
            .bounds()
            .iter()
            .flat_map(|bound| if let TypeKind::Path(_, args) = &bound.kind { &args[..] } else { &[] });
        let bound = args.into_iter().find(|arg| arg.name.as_ref().is_some_and(|bound| bound.text == name))?;
        // One that is bound in terms of itself would never end.
        if std::mem::replace(&mut self.in_associated_type, true) {
            return None;
        }
        // The owner reports what is wrong with it.
        let reported = self.body.findings.diagnostics.len();
        let ty = self.ty(&bound.ty);
        self.in_associated_type = false;
        self.body.findings.diagnostics.truncate(reported);
        Some(ty)
    }

    /// The type whose declaration, or method, this is.
    pub(super) fn self_type(&mut self) -> Option<Ty<'db>> {
        let owner = if self.decl.kind(self.db) == DeclKind::Default { self.decl.parent(self.db)? } else { self.decl };
        match owner.kind(self.db) {
            DeclKind::Struct | DeclKind::Enum => Some(Ty::named(self.db, owner, self.instance.args(self.db))),
            _ => self.generic("Self"),
        }
    }

    /// What a name means outside the body. It reports ambiguity, but not absence.
    pub(super) fn lookup(&mut self, name: &Ident) -> Option<Def<'db>> {
        match names::lookup(self.db, self.decl, name.id, &name.text) {
            Found::One(def, import) => {
                self.body.findings.imports.extend(import.map(|import| (import, name.text.clone())));
                if let (Def::Decl(decl), Some(import)) = (def, import)
                    && crate::imports::uses(self.db, self.decl.file(self.db))[import].names.is_none()
                {
                    self.warn_if_private(decl, name);
                }
                match def {
                    Def::Decl(decl) => self.note_decl(name.id, decl),
                    Def::Module(file) => self.note_name(name.id, |this| Entity::module(this.db, file, &name.text)),
                    Def::Broken => {}
                }
                Some(def)
            }
            Found::Ambiguous(first, second) => {
                let diagnostic =
                    self.report(Code::AmbiguousName, name.id, format!("two imports supply `{}`", name.text));
                diagnostic.label(first.place(), "one is declared here").label(second.place(), "and the other here");
                diagnostic.help("write the name of its module in front");
                Some(Def::Broken)
            }
            Found::Nothing | Found::Shadowed => None,
        }
    }

    fn warn_if_private(&mut self, decl: Decl<'db>, name: &Ident) {
        if !decl.shape(self.db).public && decl.file(self.db) != self.decl.file(self.db) {
            self.body.findings.diagnostics.push(crate::diagnostics::private(self.db, decl, self.decl.at(name.id)));
        }
    }

    pub(super) fn in_module(&mut self, module: autolive_base::File, name: &Ident) -> Option<Decl<'db>> {
        let db = self.db;
        let found = names::module_member(db, module, name.text.clone());
        self.note(name.id, |_| Note::Member(Owner::Module(module)));
        match found {
            Some(decl) => {
                self.note_decl(name.id, decl);
                self.warn_if_private(decl, name)
            }
            None if name.text.is_empty() => {}
            None => {
                let message =
                    format!("the module `{}` has no `{}`", crate::imports::module_name(db, module), name.text);
                let members = crate::decl::module(db, module).members(db);
                self.unknown(
                    Code::UnknownName,
                    name,
                    message,
                    members.iter().map(|member| member.decl.name(db).as_str()),
                );
            }
        }
        found
    }

    pub(super) fn unknown_name(&mut self, name: &Ident, what: &str) {
        let (db, locals) = (self.db, Vec::from_iter(self.scope.iter().map(|(name, _)| name.clone())));
        let outer =
            names::visible_names(db, self.decl).chain(generics(db, self.decl)).chain(&locals).map(|name| name.as_str());
        let message = format!("cannot find {what}`{}`", name.text);
        self.unknown(Code::UnknownName, name, message, outer.chain(primitives().map(|(name, _)| name)));
    }

    /// A generic, or a type that needs no declaration.
    pub(super) fn undeclared_type(&mut self, name: &str) -> Option<Ty<'db>> {
        let primitive = primitives().iter().find(|(spelling, _)| *spelling == name).map(|&(_, ty)| ty);
        primitive.or_else(|| if name == "Self" { self.self_type() } else { self.associated(name) })
    }

    /// The declaration that a path leads to. `None` has been reported.
    pub(super) fn declaration(&mut self, path: &[Ident]) -> Option<Decl<'db>> {
        match (path, self.lookup(&path[0])) {
            ([_], Some(Def::Decl(decl))) => return Some(decl),
            (_, Some(Def::Broken)) => {}
            ([_, name], Some(Def::Module(module))) => return self.in_module(module, name),
            ([.., module, name], _) if let Some(module) = self.module_named(module) => {
                return self.in_module(module, name);
            }
            ([first, ..], None) => self.unknown_name(first, if path.len() == 1 { "the type " } else { "the module " }),
            _ => _ = self.report(Code::WrongKind, path[0].id, "expected a type"),
        }
        None
    }

    pub(super) fn module_named(&mut self, name: &Ident) -> Option<autolive_base::File> {
        let (module, import) = names::module_named(self.db, self.decl.file(self.db), &name.text)?;
        self.body.findings.imports.push((import, name.text.clone()));
        // What else has this name was looked up first, and is not meant.
        self.notes
            .iter_mut()
            .for_each(|notes| _ = notes.pop_if(|(at, note)| *at == name.id && matches!(note, Note::Name(..))));
        self.note_name(name.id, |this| Entity::module(this.db, module, &name.text));
        Some(module)
    }

    fn type_path(&mut self, path: &'db [Ident], args: &'db [TypeArg], at: NodeId) -> Ty<'db> {
        let direct = match path {
            [] => Some(Ty::Error),
            [name] => self.generic(&name.text).or_else(|| {
                // A function or a variable called `double` does not hide the type.
                let is_type = |decl: Decl<'db>| !matches!(decl.kind(self.db), DeclKind::Function | DeclKind::Global | DeclKind::Const);
                let declared = matches!(names::lookup(self.db, self.decl, name.id, &name.text), Found::One(Def::Decl(decl), _) if is_type(decl));
                if declared { None } else { self.undeclared_type(&name.text) }
            }),
            _ => None,
        };
        direct.zip(path.first()).inspect(|&(ty, name)| self.note_undeclared(name, ty));
        match direct {
            Some(Ty::Const(_)) => self.bad_type(Code::WrongKind, at, "expected a type, found a constant"),
            Some(_) if !args.is_empty() => {
                self.bad_type(Code::Arguments, at, format!("`{}` takes no type arguments", path[0].text))
            }
            Some(ty) => ty,
            None => self.declaration(path).map_or(Ty::Error, |decl| self.declared_type(decl, args, at)),
        }
    }

    pub(super) fn declared_type(&mut self, decl: Decl<'db>, written: &'db [TypeArg], at: NodeId) -> Ty<'db> {
        let db = self.db;
        let kind = decl.kind(db);
        if !matches!(kind, DeclKind::Struct | DeclKind::Enum | DeclKind::Spec | DeclKind::Alias) {
            let diagnostic = self.report(Code::WrongKind, at, format!("`{}` is not a type", decl.name(db)));
            diagnostic.label(decl.place(), "it is declared here");
            return Ty::Error;
        }
        let args = self.type_args(decl, written, at);
        let instance = Instance::of(db, decl, &args);
        self.note_use(instance, at);
        if kind != DeclKind::Alias {
            return Ty::named(db, decl, &args);
        }
        let ty = items::target(db, instance).ty;
        self.body.findings.blockers.extend(ty.has_error(db).then_some((instance, at)));
        ty
    }

    /// One for each of the declaration's own generics.
    pub(super) fn type_args(&mut self, decl: Decl<'db>, written: &'db [TypeArg], at: NodeId) -> Vec<Ty<'db>> {
        let (db, generics) = (self.db, &decl.shape(self.db).generics);
        let mut args = vec![None; generics.len()];
        for (position, arg) in written.iter().enumerate() {
            let named = |name: &Ident| generics.iter().position(|generic| generic.name.text == name.text);
            match arg.name.as_ref().map_or(Some(position), named).filter(|&position| position < args.len()) {
                Some(position) => {
                    if let Some(name) = &arg.name {
                        self.note_name(name.id, |_| Entity::undeclared(db, decl, &name.text, Ty::Error));
                    }
                    args[position] = Some(self.type_arg(&generics[position], &arg.ty))
                }
                None => {
                    let message = match &arg.name {
                        Some(name) => format!("`{}` has no associated type `{}`", decl.name(db), name.text),
                        None => {
                            format!("`{}` takes {}", decl.name(db), super::calls::count(args.len(), "type argument"))
                        }
                    };
                    self.report(Code::Arguments, arg.ty.id, message);
                }
            }
        }
        // A generic type's bare name leans to the current instance.
        let current = (!args.is_empty()).then(|| self.self_type()).flatten().and_then(|ty| ty.args_of(db, decl));
        let arg = |(position, arg): (usize, Option<Ty<'db>>)| {
            let default = match current {
                Some(current) => current[position],
                _ if generics[position].constant.is_some() => Ty::Const(0),
                _ if decl == self.known.result && position == 1 => Ty::Str,
                _ => Ty::INT,
            };
            arg.unwrap_or_else(|| self.gap(at, default))
        };
        args.into_iter().enumerate().map(arg).collect()
    }

    fn type_arg(&mut self, generic: &Generic, written: &'db TypeRef) -> Ty<'db> {
        match &written.kind {
            _ if generic.constant.is_none() => self.ty(written),
            TypeKind::Number(value) => self.as_length((*value).into(), written.id),
            TypeKind::Path(path, args) if path.len() == 1 && args.is_empty() => self.named_length(&path[0]),
            _ => self.bad_type(
                Code::WrongKind,
                written.id,
                format!("`{}` is a constant, and this is a type", generic.name.text),
            ),
        }
    }
}
