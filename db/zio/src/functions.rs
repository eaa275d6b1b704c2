//! Top-level functions as kernels see them. Each is checked alone, so an edit to one body checks no other.

use std::sync::Arc;

use autolive_base::{Db, File, Span};
use autolive_kernel::{Checked, Declared, Defn, Meaning, Node};
use autolive_zio::analysis::{DefinitionKind, Origin, builtin};

use crate::Name;
use crate::decl::{DEFAULT_PACKAGE, Decl, Scope, declarations};
use crate::modules::{files, global_files, module_name};
use crate::names::{self, Depth, is_assigned, resolve};

/// A global, with the declaration that defines it last. It need not be a `defn`.
#[salsa::interned(debug)]
pub struct Function<'db> {
    #[returns(copy)]
    pub decl: Decl<'db>,
    pub name: Name,
}

#[salsa::tracked]
impl<'db> Function<'db> {
    /// Such as `user/f`, `filters/lowpass`.
    #[salsa::tracked(returns(deref))]
    pub fn qualified_name(self, db: &'db dyn Db) -> String {
        let scope = self.decl(db).scope(db);
        let owner = match (scope.module(db), scope.package(db)) {
            (module, _) if !module.is_empty() => module,
            (_, package) if package != DEFAULT_PACKAGE || global_files(db).contains(&scope.file(db)) => package,
            _ => module_name(db, scope.file(db)),
        };
        format!("{owner}/{}", self.name(db))
    }

    #[salsa::tracked]
    pub fn declared(self, db: &'db dyn Db) -> Option<Declared> {
        self.defn(db).map(|defn| Declared::of(&defn.body))
    }

    #[salsa::tracked]
    pub fn checked(self, db: &'db dyn Db) -> Option<Arc<Checked<Function<'db>>>> {
        let defn = self.defn(db)?;
        let meanings = defn.homes.iter().zip(&defn.body.globals).map(|(&home, name)| self.meaning(db, home, name));
        Some(Arc::new(autolive_kernel::check(&defn.body, meanings.collect(), &|callee| callee.declared(db).clone())))
    }
}

impl<'db> Function<'db> {
    /// `None` also if the program assigns to it, since a call could then reach anything.
    pub fn defn(self, db: &'db dyn Db) -> Option<&'db Arc<Defn>> {
        let (decl, name) = (self.decl(db), self.name(db));
        let (_, defn) = decl.defns(db).iter().rfind(|(own, _)| own == name)?;
        (!is_assigned(db, decl.file(db), name)).then_some(defn)
    }

    pub fn span(self, db: &'db dyn Db, node: Node) -> Span {
        let site = self.defn(db).and_then(|defn| defn.sites.get(node).copied());
        self.decl(db).span(db, site.unwrap_or_default())
    }

    pub fn name_span(self, db: &'db dyn Db) -> Span {
        self.span(db, self.defn(db).map_or(0, |defn| defn.body.result.node))
    }

    pub fn docs(self, db: &'db dyn Db) -> String {
        crate::index::docs(db, self.decl(db))
    }

    fn meaning(self, db: &'db dyn Db, home: Option<Origin>, name: &Name) -> Meaning<Function<'db>> {
        let found = home.map_or(Meaning::Unknown, |home| global(db, Decl::of(home).scope(db), name));
        match (found, builtin(name.strip_prefix("core/").unwrap_or(name))) {
            (Meaning::Unknown, _) if home.is_some() && is_assigned(db, self.decl(db).file(db), name) => Meaning::Value,
            (Meaning::Unknown, Some(builtin)) => Meaning::Builtin(builtin.name),
            // A hygienic macro has hidden the name from all other forms.
            (Meaning::Unknown, None) if self.decl(db).defns(db).iter().any(|(own, _)| own == name) => {
                Meaning::Defn(Function::new(db, self.decl(db), name.clone()))
            }
            (found, _) => found,
        }
    }
}

fn global<'db>(db: &'db dyn Db, scope: Scope<'db>, name: &Name) -> Meaning<Function<'db>> {
    match resolve(db, scope, name.clone(), Depth::Expanded) {
        names::Meaning::Defined(own, definers) if let Some(last) = definers.iter().rfind(|it| it.binds()) => {
            Meaning::Defn(Function::new(db, last.decl, own.clone()))
        }
        names::Meaning::Free | names::Meaning::Broken => Meaning::Unknown,
        _ => Meaning::Value,
    }
}

/// What a name, which may be qualified, stands for at the top level of the file. A module need not export it.
pub fn function_named<'db>(db: &'db dyn Db, file: File, name: &str) -> Option<Function<'db>> {
    let scope = Scope::new(db, file, Name::default(), Name::from(DEFAULT_PACKAGE));
    let all = files(db, file).iter().flat_map(|&file| declarations(db, file));
    let own = names::qualified(name).map_or(name, |(_, own)| own);
    let defines = |decl: &&Decl| decl.interface(db).definitions.iter().any(|it| it.name == own);
    let is_meant = |it: &Function| it.qualified_name(db) == name || own == name && it.decl(db).file(db) == file;
    match global(db, scope, &name.into()) {
        Meaning::Defn(function) => Some(function),
        _ => all.filter(defines).map(|&decl| Function::new(db, decl, Name::from(own))).filter(is_meant).last(),
    }
}

/// The functions that the file defines, without those that a later definition replaces.
fn defined<'db>(db: &'db dyn Db, file: File, is_wanted: impl Fn(Decl<'db>) -> bool) -> Vec<Function<'db>> {
    let mut found = Vec::new();
    for &decl in declarations(db, file).iter().filter(|&&decl| is_wanted(decl)) {
        let functions = decl.interface(db).definitions.iter().filter(|it| it.kind == DefinitionKind::Function);
        let own = functions.map(|it| Function::new(db, decl, it.name.clone()));
        found.extend(own.filter(|&own| global(db, decl.scope(db), own.name(db)) == Meaning::Defn(own)));
    }
    found
}

/// Those with a hint on their name or on a parameter.
#[salsa::tracked(returns(deref))]
pub fn hinted_functions<'db>(db: &'db dyn Db, file: File) -> Vec<Function<'db>> {
    let mut found = defined(db, file, |decl| decl.interface(db).has_hints);
    found.retain(|function| function.defn(db).is_some_and(|defn| defn.body.has_hints()));
    found
}

/// Those outside any `module` or package.
#[salsa::tracked(returns(deref))]
pub fn top_level_functions<'db>(db: &'db dyn Db, file: File) -> Vec<Function<'db>> {
    defined(db, file, |decl| decl.scope(db).module(db).is_empty() && decl.scope(db).package(db) == DEFAULT_PACKAGE)
}
