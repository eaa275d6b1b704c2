//! Which file a `use` means, and the order in which modules start.

use std::path::{Path, PathBuf};

use autolive_base::{Db, File, imports_first};

use crate::decl::module;
use crate::hir::{Item, Name, Use};
use crate::package::{manifest, package_of};
use crate::prelude;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ImportError {
    /// With the first path that was tried.
    Missing(PathBuf),
    Both(PathBuf, PathBuf),
}

pub(crate) fn uses(db: &dyn Db, file: File) -> &[Use] {
    if let Item::Module(uses) = &module(db, file).shape(db).item { uses } else { &[] }
}

/// One for each `use` of the file.
#[salsa::tracked(returns(deref))]
pub(crate) fn imports(db: &dyn Db, file: File) -> Vec<Result<File, ImportError>> {
    file.heading(db).imports.iter().map(|path| resolve(db, file, &Vec::from_iter(path.iter().map(Name::new)))).collect()
}

fn folder_of(db: &dyn Db, file: File) -> &Path {
    file.path(db).parent().unwrap_or(Path::new(""))
}

fn source_folders(db: &dyn Db, file: File) -> Vec<&Path> {
    match package_of(db, file) {
        Some(package) => manifest(db, package).sources.iter().map(PathBuf::as_path).collect(),
        None => vec![folder_of(db, db.project().entry(db))],
    }
}

/// The file that a `use` of the path would mean.
pub fn resolve_import(db: &dyn Db, from: File, path: &[&str]) -> Option<File> {
    let is_plain = !path.is_empty() && path.iter().all(|name| !name.is_empty() && !name.contains(['/', '\\']));
    is_plain.then(|| resolve(db, from, &Vec::from_iter(path.iter().map(Name::new))).ok())?
}

fn resolve(db: &dyn Db, from: File, path: &[Name]) -> Result<File, ImportError> {
    let below = |folder: &Path, path: &[Name]| path.iter().fold(folder.to_owned(), |stem, name| stem.join(name));
    let (here, sources) = (folder_of(db, from), source_folders(db, from));
    let ups = path.iter().take_while(|name| *name == "super").count().min(path.len() - 1);
    let mut stems: Vec<PathBuf> = match path {
        _ if ups > 0 => vec![below(here.ancestors().nth(ups).unwrap_or(here), &path[ups..])],
        [first, rest @ ..] if first == "pac" && !rest.is_empty() => {
            sources.iter().map(|folder| below(folder, rest)).collect()
        }
        _ => [here].iter().chain(&sources).map(|folder| below(folder, path)).collect(),
    };
    let dependencies = package_of(db, from).into_iter().flat_map(|package| &manifest(db, package).dependencies);
    for (name, folder) in dependencies.filter(|(name, _)| path[0] == name) {
        for source in &manifest(db, db.file(&folder.join(autolive_base::MANIFEST))).sources {
            match &path[1..] {
                [] => stems.extend([name, "lib", "mod"].map(|root| source.join(root))),
                rest => stems.push(below(source, rest)),
            }
        }
    }
    for stem in &stems {
        let [plain, nested] = [stem.with_extension("at"), stem.join("mod.at")].map(|path| db.file(&path));
        match (plain.exists(db), nested.exists(db)) {
            (true, true) => return Err(ImportError::Both(plain.path(db).clone(), nested.path(db).clone())),
            (true, false) => return Ok(plain),
            (false, true) => return Ok(nested),
            (false, false) => {}
        }
    }
    let in_zio = || stems.iter().map(|stem| db.file(&stem.with_extension("zio"))).find(|file| file.exists(db));
    prelude::builtin_module(db, path).or_else(in_zio).ok_or_else(|| ImportError::Missing(stems.swap_remove(0)))
}

#[salsa::tracked(returns(deref))]
pub fn imported_files(db: &dyn Db, file: File) -> Vec<File> {
    imports(db, file).iter().flatten().copied().filter(|file| !file.is_builtin(db)).collect()
}

/// The files of the program, each after those that it imports. The entry is last.
#[salsa::tracked(returns(deref))]
pub fn modules(db: &dyn Db) -> Vec<File> {
    imports_first(db.project().entry(db), |file| imported_files(db, file).iter().copied())
}

/// Like `modules`, these need no confirming after most edits.
#[salsa::tracked(returns(deref))]
pub(crate) fn modules_with_extensions(db: &dyn Db) -> Vec<File> {
    modules(db).iter().copied().filter(|file| file.heading(db).has_extensions).collect()
}

#[salsa::tracked(returns(deref))]
pub(crate) fn modules_with_attributes(db: &dyn Db) -> Vec<File> {
    modules(db).iter().copied().filter(|file| file.heading(db).has_attributes).collect()
}

/// Such as `drivers.uart`, with the name of the package in front for a dependency.
#[salsa::tracked]
pub fn module_name(db: &dyn Db, file: File) -> String {
    let (path, entry) = (file.path(db), db.project().entry(db));
    let foreign = package_of(db, file).filter(|&package| Some(package) != package_of(db, entry));
    let relative = source_folders(db, file).into_iter().find_map(|folder| path.strip_prefix(folder).ok());
    let shared = folder_of(db, entry)
        .ancestors()
        .zip(0..)
        .find_map(|(folder, ups)| Some((path.strip_prefix(folder).ok()?, ups)));
    let (relative, ups) = match relative {
        _ if file.is_builtin(db) => return path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        Some(relative) => (relative, 0),
        None => shared.unwrap_or((path, 0)),
    };
    let relative = relative.with_extension("");
    let package = foreign.and_then(|package| folder_of(db, package).file_name());
    let mut names: Vec<_> = package.into_iter().chain(&relative).map(|name| name.to_string_lossy()).collect();
    if names.len() > 1 && names[names.len() - 1] == "mod" {
        names.pop();
    }
    "super.".repeat(ups) + &names.join(".")
}
