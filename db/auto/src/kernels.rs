//! Zio kernels, as Auto calls them.
//!
//! A Zio file that is imported stands as a module of declarations with no bodies, written from its functions' hints.
//! So names, types and the editor need know nothing of Zio; only places and code lead back to it.

use std::fmt::Write;
use std::sync::Arc;

use autolive_base::{Db, File, Span, TextRange, auto_spelling};
use autolive_ir::Draft;
use autolive_kernel::{Checked, Declared, Defn, Linker, Program, Signature, Type};
use autolive_syntax::auto::is_name;
use autolive_zio_db::{Function, top_level_functions};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decl::{Decl, Place, module};
use crate::hir::{Mode, TypeKind, TypeRef};
use crate::items::own_instance;
use crate::names::member_named;
use crate::ty::{Head, Int, Ty};
use crate::unit::{Build, Part, Unit};

const SPELLINGS: [(Type, &str); 5] = [
    (Type::I64, "i64"),
    (Type::F64, "double"),
    (Type::Bool, "bool"),
    (Type::F64Buffer, "[]double"),
    (Type::Void, "void"),
];

pub(crate) fn auto_type(db: &dyn Db, ty: Type) -> Ty<'_> {
    match ty {
        Type::I64 => Ty::Int(Int { bits: 64, signed: true }),
        Type::F64 => Ty::Double,
        Type::Bool => Ty::Bool,
        Type::F64Buffer => Ty::new(db, Head::Slice, vec![Ty::Double]),
        Type::Void => Ty::Void,
    }
}

/// The file's functions that Auto can name, by those names. Of two that would share one, the first has it.
#[salsa::tracked]
fn nameable<'db>(db: &'db dyn Db, file: File) -> FxHashMap<String, Function<'db>> {
    let named = top_level_functions(db, file).iter().rev().map(|&it| (auto_spelling(it.name(db)).into_owned(), it));
    named.filter(|(name, _)| is_name(name)).collect()
}

/// The text of the module that a Zio file stands as.
#[salsa::tracked(returns(deref))]
pub(crate) fn declarations_text(db: &dyn Db, file: File) -> String {
    let (exports, mut text) = (FxHashSet::from_iter(autolive_zio_db::index::exports(db, file)), String::new());
    // No type has this name, so a use of the function gets no error but that it is not a kernel.
    let spelling = |ty: Option<Type>| SPELLINGS.iter().find(|(own, _)| Some(*own) == ty).map_or("Dynamic", |it| it.1);
    for &function in top_level_functions(db, file) {
        let name = auto_spelling(function.name(db));
        let (Some(defn), Some(declared)) = (function.defn(db), function.declared(db)) else { continue };
        if nameable(db, file).get(&*name) != Some(&function) {
            continue;
        }
        let mut taken = FxHashSet::default();
        let params = defn.body.params.iter().zip(&declared.params).enumerate().map(|(position, (param, &ty))| {
            let own = Some(auto_spelling(&param.name)).filter(|own| is_name(own) && taken.insert(own.clone()));
            format!("{} {}", own.unwrap_or_else(|| format!("_{position}_").into()), spelling(ty))
        });
        let visibility = if exports.is_empty() || exports.contains(function.name(db)) { "pub " } else { "" };
        let result = if declared.result == Some(Type::Void) { "" } else { spelling(declared.result) };
        function.docs(db).split_terminator(['\r', '\n']).for_each(|line| _ = writeln!(text, "/// {line}"));
        _ = writeln!(text, "{visibility}fn {name}({}) {result}\n", Vec::from_iter(params).join(", "));
    }
    text
}

impl<'db> Decl<'db> {
    /// The Zio function that it stands for.
    pub fn kernel(self, db: &'db dyn Db) -> Option<Function<'db>> {
        self.file(db).is_zio(db).then(|| kernel_named(db, self))?
    }
}

#[salsa::tracked(returns(copy))]
fn kernel_named<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Option<Function<'db>> {
    nameable(db, decl.file(db)).get(decl.name(db).as_str()).copied()
}

/// Where the Zio file has what a place in its declarations stands for.
pub(crate) fn span<'db>(db: &'db dyn Db, Place { decl, node }: Place<'db>) -> Span {
    let Some(function) = decl.kernel(db) else { return Span { file: decl.file(db), range: TextRange::default() } };
    let position = decl.shape(db).function().and_then(|own| own.params.iter().position(|param| param.name.id == node));
    let param = position.and_then(|position| function.defn(db)?.body.params.get(position));
    param.map_or_else(|| function.name_span(db), |param| function.span(db, param.node))
}

/// The `#[host]` functions, by name. Conditions are not looked at, since working one out may call a kernel.
#[salsa::tracked]
fn hosts<'db>(db: &'db dyn Db) -> FxHashMap<String, Decl<'db>> {
    let files = if db.project().entry(db).is_zio(db) { &[] } else { crate::imports::modules_with_attributes(db) };
    files.iter().flat_map(|&file| hosts_in(db, file)).map(|&decl| (decl.name(db).to_string(), decl)).collect()
}

#[salsa::tracked(returns(deref))]
fn hosts_in<'db>(db: &'db dyn Db, file: File) -> Vec<Decl<'db>> {
    let members =
        module(db, file).members(db).iter().filter(|member| member.guards.is_empty() && member.block.is_none());
    members.map(|member| member.decl).filter(|decl| decl.shape(db).has_attribute("host")).collect()
}

/// Whether it is the one that kernels call by its name.
pub(crate) fn is_host<'db>(db: &'db dyn Db, decl: Decl<'db>) -> bool {
    hosts(db).get(decl.name(db).as_str()) == Some(&decl)
}

/// The Zio file that supplies the program's imports on the simulator.
#[salsa::tracked(returns(copy))]
pub fn simulation(db: &dyn Db) -> Option<File> {
    let entry = Some(db.project().entry(db)).filter(|entry| !entry.is_zio(db))?;
    Some(db.file(&entry.path(db).with_file_name("sim.zio"))).filter(|file| file.exists(db))
}

/// The Zio functions that a `#[host]` or an `#[import]` function is tied to by its name.
pub(crate) fn counterparts<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Vec<Decl<'db>> {
    let starts = match decl.shape(db) {
        shape if shape.has_attribute("host") => crate::modules(db).iter().copied().filter(|it| it.is_zio(db)).collect(),
        shape if shape.has_attribute("import") => Vec::from_iter(simulation(db)),
        _ => Vec::new(),
    };
    let files = starts.into_iter().flat_map(|start| autolive_zio_db::files(db, start)).filter(|it| !it.is_builtin(db));
    files.filter_map(|&file| member_named(db, module(db, file), decl.name(db), None)).collect()
}

/// By the way that its types are written, for the same reason. `None` if a kernel cannot call it.
pub(crate) fn host_signature<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Option<Signature> {
    let name = |ty: &'db TypeRef| match &ty.kind {
        TypeKind::Path(path, args) if let ([only], []) = (&path[..], &args[..]) => Some(only.text.as_str()),
        _ => None,
    };
    let scalar = |ty| SPELLINGS.iter().find(|(_, spelling)| Some(*spelling) == name(ty)).map(|&(ty, _)| ty);
    let function = decl.shape(db).function()?;
    let params = function.params.iter().map(|param| match param.ty.as_ref().filter(|_| param.mode == Mode::View)? {
        TypeRef { kind: TypeKind::Array(None, element), .. } if name(element) == Some("double") => {
            Some(Type::F64Buffer)
        }
        ty => scalar(ty).filter(|&ty| ty != Type::Void),
    });
    Some(Signature {
        params: params.collect::<Option<_>>()?,
        result: function.result.as_ref().map_or(Some(Type::Void), scalar)?,
    })
}

/// The Zio functions of the database. In an Auto program, the `#[host]` functions are their imports.
#[derive(Clone, Copy)]
pub struct Kernels<'db>(pub &'db dyn Db);

impl<'db> Kernels<'db> {
    fn host(self, function: &Function<'db>) -> Option<Decl<'db>> {
        hosts(self.0).get(&*auto_spelling(function.name(self.0))).copied()
    }
}

impl<'db> Program for Kernels<'db> {
    type Function = Function<'db>;

    fn name<'a>(&'a self, function: &'a Function<'db>) -> &'a str {
        function.qualified_name(self.0)
    }

    fn defn(&self, function: &Function<'db>) -> Option<Arc<Defn>> {
        function.defn(self.0).cloned()
    }

    fn declared(&self, function: &Function<'db>) -> Option<Declared> {
        function.declared(self.0).clone()
    }

    fn checked(&self, function: &Function<'db>) -> Option<Arc<Checked<Function<'db>>>> {
        function.checked(self.0).clone()
    }

    fn import(&self, function: &Function<'db>) -> Option<Signature> {
        host_signature(self.0, self.host(function)?)
    }
}

/// The `#[host]` functions that a call of it may reach, or else the first reason why it is not a kernel.
#[salsa::tracked]
pub(crate) fn eligibility<'db>(db: &'db dyn Db, function: Function<'db>) -> Result<Vec<Decl<'db>>, String> {
    match autolive_kernel::analyse(&Kernels(db), &function, None) {
        Ok(graph) => Ok(graph.imports.values().filter_map(|(import, _)| Kernels(db).host(import)).collect()),
        Err(report) => Err(report.first_reason()),
    }
}

struct Linking<'db>(Kernels<'db>, Build);

impl<'db> Linker<Function<'db>> for Linking<'db> {
    type Code = Unit<'db>;

    fn code(&self, function: &Function<'db>) -> Unit<'db> {
        Unit::new(self.0.0, Part::Kernel(*function))
    }

    fn callee(&self, function: &Function<'db>) -> Unit<'db> {
        let (db, host) = (self.0.0, self.0.import(function).and_then(|_| self.0.host(function)));
        host.map_or_else(|| self.code(function), |host| Unit::new(db, Part::Function(own_instance(db, host))))
    }

    fn polls(&self) -> bool {
        matches!(self.1, Build::Live | Build::Comptime) || crate::program::has_interrupts(self.0.0)
    }
}

pub(crate) fn lower<'db>(db: &'db dyn Db, function: Function<'db>, build: Build) -> Option<Draft<Unit<'db>>> {
    autolive_kernel::lower(&Kernels(db), &Linking(Kernels(db), build), &function).ok()
}
