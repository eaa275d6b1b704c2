//! What a global name means: the rules of modules, imports and packages, without running anything.

use autolive_base::{Db, File};
use autolive_zio::analysis::{DefinitionKind, Directive};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Name;
use crate::decl::{Decl, Scope, declarations};
use crate::modules::{Module, files, find_module, start_of, visible_files};

/// Which definitions count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Depth {
    Written,
    /// Also those that macros make.
    Expanded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Definer<'db> {
    pub decl: Decl<'db>,
    pub kind: DefinitionKind,
}

impl Definer<'_> {
    /// A method only adds to a generic function, which may be another module's.
    pub(crate) fn binds(&self) -> bool {
        self.kind != DefinitionKind::Method
    }
}

#[derive(Debug, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Scoped<'db> {
    scope: Scope<'db>,
    pub directive: Directive,
}

#[derive(Debug, Default, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Table<'db> {
    pub definitions: FxHashMap<String, Vec<Definer<'db>>>,
    pub directives: Vec<Scoped<'db>>,
    pub modules: Vec<Name>,
    packages: Vec<Directive>,
    assigned: Vec<Name>,
}

#[salsa::tracked]
pub(crate) fn table<'db>(db: &'db dyn Db, file: File, depth: Depth) -> Table<'db> {
    let mut table = Table::default();
    for &decl in declarations(db, file) {
        let interface = if depth == Depth::Written { decl.written_interface(db) } else { decl.interface(db) };
        let is_binding = |kind| !matches!(kind, DefinitionKind::Module | DefinitionKind::Package);
        for definition in interface.definitions.iter().filter(|definition| is_binding(definition.kind)) {
            table
                .definitions
                .entry(definition.name.to_string())
                .or_default()
                .push(Definer { decl, kind: definition.kind });
        }
        table.directives.extend(
            interface.directives.iter().map(|directive| Scoped { scope: decl.scope(db), directive: directive.clone() }),
        );
        table
            .packages
            .extend(interface.directives.iter().filter(|it| matches!(it, Directive::Package { .. })).cloned());
        table.assigned.extend_from_slice(&interface.assigned);
        table.modules.extend(decl.is_module(db).then(|| decl.name(db).clone()));
    }
    table
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) enum Meaning<'db> {
    /// A builtin, or nothing at all.
    Free,
    /// With its name there, and all that define it or add a method to it, in order.
    Defined(Name, Vec<Definer<'db>>),
    /// What `:as` has bound.
    Alias(Module),
    /// It may come from a module that was not found, which has been reported.
    Broken,
    Ambiguous(Name, Name),
}

/// Whether the program that has the file gives a global of that name another value somewhere.
pub(crate) fn is_assigned(db: &dyn Db, file: File, name: &Name) -> bool {
    is_assigned_from(db, start_of(db, file), name.clone())
}

#[salsa::tracked(returns(copy))]
fn is_assigned_from(db: &dyn Db, start: File, name: Name) -> bool {
    assigned_from(db, start).contains(&name)
}

#[salsa::tracked]
fn assigned_from(db: &dyn Db, start: File) -> FxHashSet<Name> {
    files(db, start).iter().flat_map(|&file| &table(db, file, Depth::Expanded).assigned).cloned().collect()
}

/// Splits `geo.shapes/area`. A lone `/` is a plain name.
pub(crate) fn qualified(name: &str) -> Option<(&str, &str)> {
    name.split_once('/').filter(|(owner, own)| !owner.is_empty() && !own.is_empty())
}

/// Keeps a change to other names from disturbing those who ask for this one.
#[salsa::tracked]
pub(crate) fn resolve<'db>(db: &'db dyn Db, scope: Scope<'db>, name: Name, depth: Depth) -> Meaning<'db> {
    let resolver = Resolver { db, scope, depth };
    let through_owner = || qualified(&name).and_then(|(owner, own)| resolver.through(&owner.into(), own));
    resolver.plain(&name).or_else(through_owner).or_else(|| resolver.missing(&name)).unwrap_or(Meaning::Free)
}

/// All that a module's `require`s bind. The last one wins.
#[salsa::tracked]
fn imports<'db>(db: &'db dyn Db, level: Module, depth: Depth) -> FxHashMap<String, Meaning<'db>> {
    let (resolver, mut bound) = (
        Resolver { db, scope: Scope::new(db, level.file, Name::default(), Name::default()), depth },
        FxHashMap::default(),
    );
    for directive in resolver.directives(&level) {
        let Directive::Require { module, alias, refer, .. } = directive else { continue };
        let Some(module) = find_module(db, level.file, module) else { continue };
        let brought = resolver
            .exports(&module)
            .filter(|&name| refer.as_ref().is_none_or(|names| names.iter().any(|(own, _)| own == name)));
        bound.extend(
            brought.map(|name| (name.to_string(), resolver.defined(&module, None, name).unwrap_or(Meaning::Broken))),
        );
        bound.extend(alias.iter().map(|(alias, _)| (alias.to_string(), Meaning::Alias(module.clone()))));
    }
    bound
}

/// The exports of the modules that a declaration requires.
pub(crate) fn offered<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Vec<&'db Name> {
    let resolver = Resolver { db, scope: decl.scope(db), depth: Depth::Expanded };
    let required = |directive: &Directive| {
        if let Directive::Require { module, .. } = directive { find_module(db, decl.file(db), module) } else { None }
    };
    decl.interface(db)
        .directives
        .iter()
        .filter_map(required)
        .flat_map(|module| Vec::from_iter(resolver.exports(&module)))
        .collect()
}

struct Package<'db> {
    uses: &'db [Name],
    exports: &'db [Name],
    /// Each is a package and a name in it.
    imports: &'db [(Name, Name)],
}

pub(crate) struct Resolver<'db> {
    pub db: &'db dyn Db,
    pub scope: Scope<'db>,
    pub depth: Depth,
}

impl<'db> Resolver<'db> {
    /// The module around the scope, its file, and the global files, from the nearest.
    pub(crate) fn levels(&self) -> Vec<Module> {
        let (file, inner) = (self.scope.file(self.db), self.scope.module(self.db));
        let files = visible_files(self.db, file);
        let own = (!inner.is_empty()).then(|| Module { file, inner: inner.clone() });
        own.into_iter().chain(files.map(|file| Module { file, inner: Name::default() })).collect()
    }

    pub(crate) fn directives(&self, module: &Module) -> impl Iterator<Item = &'db Directive> {
        let all = table(self.db, module.file, self.depth).directives.iter();
        all.filter(|it| *it.scope.module(self.db) == module.inner).map(|it| &it.directive)
    }

    pub(crate) fn exports(&self, module: &Module) -> impl Iterator<Item = &'db Name> {
        let lists =
            self.directives(module).filter_map(|it| if let Directive::Export(names) = it { Some(names) } else { None });
        lists.flatten().map(|(name, _)| name)
    }

    /// With no package, in any.
    pub(crate) fn defined(&self, module: &Module, package: Option<&Name>, name: &str) -> Option<Meaning<'db>> {
        let (db, all) = (self.db, table(self.db, module.file, self.depth).definitions.get(name)?);
        let is_here = |scope: Scope| {
            *scope.module(db) == module.inner && package.is_none_or(|package| package == scope.package(db))
        };
        let own: Vec<_> = all.iter().copied().filter(|it| is_here(it.decl.scope(db))).collect();
        own.iter().any(Definer::binds).then(|| Meaning::Defined(name.into(), own))
    }

    pub(crate) fn exported(&self, module: &Module, name: &str) -> Option<Meaning<'db>> {
        self.exports(module).any(|own| own == name).then(|| self.defined(module, None, name).unwrap_or(Meaning::Broken))
    }

    fn plain(&self, name: &Name) -> Option<Meaning<'db>> {
        let (levels, package) = (self.levels(), self.scope.package(self.db));
        let at = |level: &Module| {
            self.defined(level, Some(package).filter(|_| level.inner.is_empty()), name)
                .or_else(|| self.imported(level, name))
        };
        levels.iter().find_map(at).or_else(|| self.used_by_package(name))
    }

    fn imported(&self, level: &Module, name: &str) -> Option<Meaning<'db>> {
        imports(self.db, level.clone(), self.depth).get(name).cloned()
    }

    /// Whether an import that has failed might have supplied the name.
    fn missing(&self, name: &Name) -> Option<Meaning<'db>> {
        let might_supply = |from: File, directive: &Directive| {
            let Directive::Require { module, alias, refer, .. } = directive else { return false };
            let is_absent = || find_module(self.db, from, module).is_none();
            match qualified(name) {
                Some((owner, _)) => {
                    (module == owner || alias.as_ref().is_some_and(|(alias, _)| alias == owner)) && is_absent()
                }
                None => {
                    alias.iter().chain(refer.iter().flatten()).any(|(own, _)| own == name)
                        || refer.is_none() && is_absent()
                }
            }
        };
        let has_failed =
            || self.levels().iter().any(|level| self.directives(level).any(|it| might_supply(level.file, it)));
        (autolive_zio::analysis::builtin(name).is_none() && has_failed()).then_some(Meaning::Broken)
    }

    fn package(&self, wanted: &Name) -> Option<Package<'db>> {
        self.levels().iter().flat_map(|level| &table(self.db, level.file, self.depth).packages).find_map(|directive| {
            match directive {
                Directive::Package { name, uses, exports, imports } if name == wanted => {
                    Some(Package { uses, exports, imports })
                }
                _ => None,
            }
        })
    }

    fn in_package(&self, package: &Name, name: &str) -> Option<Meaning<'db>> {
        self.levels().iter().find_map(|level| self.defined(level, Some(package), name))
    }

    fn exported_by_package(&self, package: &Name, name: &str) -> Option<Meaning<'db>> {
        self.package(package)?.exports.iter().any(|own| own == name).then(|| self.in_package(package, name))?
    }

    fn used_by_package(&self, name: &Name) -> Option<Meaning<'db>> {
        let Package { uses, imports, .. } = self.package(self.scope.package(self.db))?;
        if let Some((package, _)) = imports.iter().find(|(_, own)| own == name) {
            return self.in_package(package, name);
        }
        let mut found = uses.iter().filter_map(|package| Some((package, self.exported_by_package(package, name)?)));
        let (first, meaning) = found.next()?;
        Some(
            found
                .find(|(_, other)| *other != meaning)
                .map_or(meaning, |(second, _)| Meaning::Ambiguous(first.clone(), second.clone())),
        )
    }

    /// The module that stands before a slash.
    pub(crate) fn owner(&self, owner: &Name) -> Option<Module> {
        match self.plain(owner) {
            Some(Meaning::Alias(module)) => Some(module),
            _ => find_module(self.db, self.scope.file(self.db), owner),
        }
    }

    fn through(&self, owner: &Name, name: &str) -> Option<Meaning<'db>> {
        let from_module = self.owner(owner).and_then(|module| self.exported(&module, name));
        from_module.or_else(|| self.exported_by_package(owner, name))
    }

    /// The names that might mean something here, apart from the builtins. Some may not.
    pub(crate) fn candidates(&self) -> Vec<Name> {
        let mut found = Vec::new();
        for level in self.levels() {
            let mut own: Vec<_> = table(self.db, level.file, self.depth).definitions.keys().map(Name::new).collect();
            own.sort();
            found.append(&mut own);
            for directive in self.directives(&level) {
                let Directive::Require { module: path, alias, .. } = directive else { continue };
                let (module, owner) =
                    (find_module(self.db, level.file, path), alias.as_ref().map_or(path, |(alias, _)| alias));
                let exports = module.iter().flat_map(|module| self.exports(module));
                found.extend(exports.flat_map(|name| [name.clone(), format!("{owner}/{name}").into()]));
            }
        }
        let mut seen = FxHashSet::default();
        found.retain(|name| seen.insert(name.clone()));
        found
    }
}
