//! Resolves what declarations show to the outside, and checks that types live up to their specs.

use autolive_base::{Code, Db};

use super::Checker;
use super::infer::Hints;
use super::types::Gaps;
use crate::body::Findings;
use crate::decl::{Decl, DeclKind};
use crate::hir::{self, Ident, Item, MemberIndex, Mode, NodeId, TypeKind, TypeRef};
use crate::items::{self, Definition, Field, Param, Signature, Target, Variant, generics};
use crate::methods::{is_abstract, method, required_methods, with_supers};
use crate::ty::{Instance, Int, Ty};

fn checker<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Checker<'db> {
    Checker { gaps: Gaps::Default(false), ..Checker::new(db, instance, Hints::default()) }
}

pub(crate) fn signature<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Signature<'db> {
    let mut this = checker(db, instance);
    let Some(function) = this.decl.shape(db).function() else { return Signature::default() };
    this.check_generics();
    this.check_distinct(function.params.iter().map(|param| &param.name), "parameter");
    let self_type = function.receiver.and_then(|_| this.self_type());
    let mut params =
        Vec::from_iter(self_type.map(|ty| Param { name: "self".into(), mode: Mode::View, ty, default: None }));
    this.gaps = Gaps::Implicit(generics(db, this.decl).len());
    for param in &function.params {
        let ty = match &param.ty {
            Some(written) => this.ty(written),
            None => this.gap(param.name.id, Ty::INT),
        };
        params.push(Param {
            name: param.name.text.clone(),
            mode: param.mode,
            ty,
            default: this.default(param.default),
        });
    }
    let Gaps::Implicit(arity) = std::mem::replace(&mut this.gaps, Gaps::Default(false)) else {
        return Signature::default();
    };
    let result = match &function.result {
        None => (!function.may_yield).then_some(Ty::Void),
        Some(written) => {
            let ty = this.ty(written);
            // Nothing but the result could tell the caller of a constructor which instance it has called.
            let constructs = function.receiver.is_none() && Some(ty) == this.self_type();
            let has_gap =
                this.gaps == Gaps::Default(true) && !constructs || matches!(written.kind, TypeKind::Result(_));
            (!has_gap || !function.has_body).then_some(ty)
        }
    };
    Signature { params, result, arity, findings: this.body.findings }
}

pub(crate) fn target<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Target<'db> {
    let mut this = checker(db, instance);
    let (ty, specs) = match &this.decl.shape(db).item {
        Item::Alias(_) if this.renamed_function(this.decl).is_some() => (Ty::Error, Vec::new()),
        Item::Alias(target) => (this.ty(target), Vec::new()),
        Item::Ext { target, bounds } => {
            this.gaps = Gaps::Implicit(0);
            let ty = this.ty(target);
            this.gaps = Gaps::Default(false);
            (ty, bounds.iter().filter_map(|bound| this.spec(bound)).collect())
        }
        _ => (Ty::Error, Vec::new()),
    };
    Target { ty, specs, findings: this.body.findings }
}

pub(crate) fn definition<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Definition<'db> {
    let mut this = checker(db, instance);
    let mut definition = Definition::default();
    this.check_generics();
    match &this.decl.shape(db).item {
        Item::Struct { bounds, fields } => this.structure(bounds, fields, &mut definition),
        Item::Enum { base, variants } => this.enumeration(base.as_ref(), variants, &mut definition),
        Item::Spec { supers, .. } => definition.specs = supers.iter().filter_map(|bound| this.spec(bound)).collect(),
        _ => {}
    }
    Definition { findings: this.body.findings, ..definition }
}

/// Checks a struct or an `ext` against the specs that it names.
pub(crate) fn conformance<'db>(db: &'db dyn Db, owner: Decl<'db>) -> Findings<'db> {
    let mut this = checker(db, items::own_instance(db, owner));
    let (shape, ty) = (owner.shape(db), items::own_type(db, owner));
    let fields = if let Item::Struct { fields, .. } = &shape.item { &fields[..] } else { &[] };
    let delegates = fields.iter().filter_map(|field| Some((field.delegate.as_ref()?, Some(&field.ty))));
    for (written, field) in shape.bounds().iter().map(|bound| (bound, None)).chain(delegates) {
        let reported = this.body.findings.diagnostics.len();
        let (spec, ty) = (this.ty(written), field.map_or(ty, |field| this.ty(field)));
        this.body.findings.diagnostics.truncate(reported);
        if spec.is_kind(db, DeclKind::Spec) && ty != Ty::Error {
            let required = with_supers(db, vec![spec]).into_iter().flat_map(|spec| required_methods(db, spec, ty));
            required.for_each(|required| this.conform(ty, required, written.id));
        }
    }
    this.body.findings
}

/// The type of the field or parameter whose default this is, unless the default is what gives it.
pub(super) fn default_type<'db>(db: &'db dyn Db, default: Instance<'db>) -> Option<Ty<'db>> {
    let (decl, args) = (default.decl(db), default.args(db));
    let parent = decl.parent(db)?;
    let is_mine = |default: Option<Instance<'db>>| default.is_some_and(|default| default.decl(db) == decl);
    let ty = if parent.kind(db) == DeclKind::Function {
        items::signature(db, Instance::of(db, parent, args)).params.iter().find(|param| is_mine(param.default))?.ty
    } else {
        let owner = Ty::named(db, parent, args);
        let mut fields = owner.fields(db).iter().chain(owner.variants(db).iter().flat_map(|variant| &variant.fields));
        fields.find(|field| is_mine(field.default))?.ty
    };
    (!ty.has_error(db)).then_some(ty)
}

impl<'db> Checker<'db> {
    fn default(&self, member: Option<MemberIndex>) -> Option<Instance<'db>> {
        let (db, args) = (self.db, self.instance.args(self.db));
        Some(Instance::of(
            db,
            self.decl.members(db)[member?].decl,
            &args[..args.len().min(generics(db, self.decl).len())],
        ))
    }

    /// The function that an alias renames, if it renames one.
    pub(super) fn renamed_function(&mut self, mut alias: Decl<'db>) -> Option<Decl<'db>> {
        let db = self.db;
        for _ in 0..64 {
            let Item::Alias(TypeRef { kind: TypeKind::Path(path, _), .. }) = &alias.shape(db).item else { break };
            let mut inside = checker(db, Instance::of(db, alias, &[]));
            let is_primitive = path.len() == 1 && inside.undeclared_type(&path[0].text).is_some();
            let found = (!is_primitive && !path.is_empty()).then(|| inside.declaration(path))??;
            if alias == self.decl {
                self.body.findings.imports.append(&mut inside.body.findings.imports);
                self.note_use(Instance::of(db, found, &[]), path[0].id);
            }
            alias = found;
        }
        (alias.kind(db) == DeclKind::Function).then_some(alias)
    }

    fn check_generics(&mut self) {
        let generics = &self.decl.shape(self.db).generics;
        self.check_distinct(generics.iter().map(|generic| &generic.name), "generic");
        for generic in generics {
            generic.bounds.iter().for_each(|bound| _ = self.spec(bound));
            if let Some(written) =
                generic.constant.as_ref().filter(|written| !matches!(self.ty(written), Ty::Int(_) | Ty::Error))
            {
                self.report(Code::WrongKind, written.id, "a constant parameter must have an integer type")
                    .help("for a bound, write `has` before the spec");
            }
        }
    }

    pub(super) fn check_distinct<'a>(&mut self, names: impl Iterator<Item = &'a Ident>, what: &str) {
        let mut seen = rustc_hash::FxHashMap::default();
        for name in names.filter(|name| !matches!(&*name.text, "" | "_")) {
            if let Some(first) = seen.insert(&name.text, name.id).map(|first| self.place(first)) {
                self.report(Code::Duplicate, name.id, format!("there is already a {what} called `{}`", name.text))
                    .label(first, "the first is here");
            }
        }
    }

    fn spec(&mut self, written: &'db TypeRef) -> Option<Ty<'db>> {
        let ty = self.ty(written);
        if ty != Ty::Error && !ty.is_kind(self.db, DeclKind::Spec) {
            self.report(Code::WrongKind, written.id, format!("`{}` is not a spec", ty.display(self.db)));
        }
        ty.is_kind(self.db, DeclKind::Spec).then_some(ty)
    }

    fn fields(&mut self, fields: &'db [hir::Field]) -> Vec<Field<'db>> {
        self.check_distinct(fields.iter().map(|field| &field.name), "field");
        fields
            .iter()
            .map(|field| Field {
                name: field.name.text.clone(),
                ty: self.ty(&field.ty),
                default: self.default(field.default),
            })
            .collect()
    }

    fn structure(&mut self, bounds: &'db [TypeRef], fields: &'db [hir::Field], out: &mut Definition<'db>) {
        let db = self.db;
        for bound in bounds {
            match self.ty(bound) {
                Ty::Error => {}
                spec if spec.is_kind(db, DeclKind::Spec) => out.specs.push(spec),
                parent if parent.is_kind(db, DeclKind::Struct) && !parent.is_handle(db) => {
                    match parent.definition(db) {
                        Some(inherited) if !inherited.cyclic => {
                            if let Some(clash) = inherited
                                .fields
                                .iter()
                                .find(|field| out.fields.iter().any(|other| other.name == field.name))
                            {
                                self.report(
                                    Code::Duplicate,
                                    bound.id,
                                    format!("this brings in a second field called `{}`", clash.name),
                                );
                                continue;
                            }
                            out.parents.push((parent, out.fields.len()));
                            out.fields.extend_from_slice(&inherited.fields);
                        }
                        _ => {
                            out.cyclic = true;
                            self.body
                                .findings
                                .blockers
                                .extend(parent.decl(db).map(|decl| (items::own_instance(db, decl), bound.id)));
                        }
                    }
                }
                other => {
                    _ = self.report(
                        Code::WrongKind,
                        bound.id,
                        format!("`{}` is neither a spec nor a struct", other.display(db)),
                    )
                }
            }
        }
        let inherited = out.fields.len();
        for (field, written) in self.fields(fields).into_iter().zip(fields) {
            if out.fields[..inherited].iter().any(|other| other.name == field.name) {
                self.report(
                    Code::Duplicate,
                    written.name.id,
                    format!("the field `{}` is already inherited", field.name),
                );
            }
            if let Some(spec) = written.delegate.as_ref().and_then(|spec| self.spec(spec)) {
                out.specs.push(spec);
                out.delegates.push((spec, out.fields.len()));
            }
            out.fields.push(field);
        }
    }

    fn enumeration(&mut self, base: Option<&'db TypeRef>, variants: &'db [hir::Variant], out: &mut Definition<'db>) {
        self.check_distinct(variants.iter().map(|variant| &variant.name), "variant");
        out.numbered = variants.iter().any(|variant| variant.number.is_some());
        let mut payload = None;
        match base.map(|written| (self.ty(written), written.id)) {
            None | Some((Ty::Error, _)) => {}
            Some((Ty::Int(int), _)) => out.tag = Some(int),
            Some((ty, _)) if ty.is_kind(self.db, DeclKind::Struct) => {
                payload = Some(Field { name: "_0".into(), ty, default: None })
            }
            Some((_, at)) => _ = self.report(Code::WrongKind, at, "expected an integer type or a struct"),
        }
        let small = !out.numbered && variants.len() <= 256;
        let tag =
            *out.tag.get_or_insert(if small { Int { bits: 8, signed: false } } else { Int { bits: 32, signed: true } });
        let (mut number, mut taken) = (-1, rustc_hash::FxHashMap::default());
        for variant in variants {
            number = variant.number.unwrap_or(number + 1);
            if !tag.range().contains(&number) {
                self.report(
                    Code::OutOfRange,
                    variant.name.id,
                    format!("{number} does not fit in `{}`", Ty::Int(tag).display(self.db)),
                );
            } else if let Some(first) = taken.insert(number, self.place(variant.name.id)) {
                self.report(Code::Duplicate, variant.name.id, format!("another variant is already {number}"))
                    .label(first, "this one");
            }
            let mut fields = self.fields(&variant.fields);
            fields.extend(payload.clone().filter(|_| variant.fields.is_empty()));
            out.variants.push(Variant { name: variant.name.text.clone(), number, fields, named: variant.named });
        }
    }

    fn conform(&mut self, ty: Ty<'db>, required: Instance<'db>, at: NodeId) {
        let (db, wanted) = (self.db, required.decl(self.db));
        let (name, spec) = (wanted.name(db), wanted.parent(db).map_or("", |spec| spec.name(db)));
        let found = method(db, ty, name.clone(), false).as_ref();

        let Some(found) =
            found.filter(|found| !is_abstract(db, found.decl) || found.args[0].is_kind(db, DeclKind::Spec))
        else {
            // A delegate reports its own field's lack.
            if found.is_none_or(|found| found.via.is_empty()) {
                let diagnostic =
                    self.report(Code::Spec, at, format!("`{}` lacks the method `{name}` of `{spec}`", ty.display(db)));
                diagnostic.label(wanted.place(), "required here");
            }
            return;
        };
        let given = Instance::of(db, found.decl, &found.args);
        let (expected, actual) = (items::signature(db, required), items::signature(db, given));
        let has_receiver = |decl: Decl<'db>| decl.shape(db).function().map(|function| function.receiver.is_some());
        let skipped = usize::from(has_receiver(wanted) == Some(true));
        let same_param =
            |this: &mut Self, a: &Param<'db>, b: &Param<'db>| this.could_unify(a.ty, b.ty) && a.mode == b.mode;
        let is_generic = actual.arity > found.args.len() || given.has_error(db);
        let result =
            actual.result.unwrap_or_else(|| if is_generic { Ty::Error } else { items::result_type(db, given) });
        let problem = match expected.result {
            _ if has_receiver(wanted) != has_receiver(found.decl) => "only one of them is static".to_owned(),
            _ if expected.params.len() != actual.params.len() => {
                format!("it should take {}", super::calls::count(expected.params.len() - skipped, "parameter"))
            }
            _ if let Some((param, _)) =
                expected.params.iter().zip(&actual.params).skip(skipped).find(|(a, b)| !same_param(self, a, b)) =>
            {
                format!(
                    "`{}` should be {}`{}`",
                    param.name,
                    if param.mode == Mode::Mut { "a `mut` " } else { "" },
                    param.ty.display(db)
                )
            }
            Some(Ty::Void) if actual.result.is_none() => return,
            Some(expected) if !self.could_unify(expected, result) => {
                format!("it should give `{}`", expected.display(db))
            }
            _ => return,
        };
        let own = found.decl.file(db) == self.decl.file(db) && found.via.is_empty();
        let diagnostic =
            self.report(Code::Spec, at, format!("the method `{name}` does not match that of `{spec}`: {problem}"));
        diagnostic.label(wanted.place(), "required here");
        if own {
            diagnostic.place = found.decl.place();
        }
    }
}
