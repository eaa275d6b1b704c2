//! Which file a `require` or a `load` means, and the files of a program.

use std::path::{Path, PathBuf};

use autolive_base::{Db, File, imports_first, join_paths};
use autolive_zio::Library;
use autolive_zio::analysis::Directive;

use crate::Name;
use crate::names::{Depth, table};

pub const MAIN: &str = "main.zio";

/// A file, or a `(module ...)` in one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub file: File,
    /// Empty for the whole file.
    pub inner: Name,
}

fn roots(db: &dyn Db) -> impl Iterator<Item = &Path> {
    let project = db.project();
    project.entry(db).path(db).parent().into_iter().chain(project.library_folders(db).iter().map(PathBuf::as_path))
}

fn first_existing(db: &dyn Db, relative: &str) -> Option<File> {
    roots(db).map(|root| db.file(&join_paths(root, relative))).find(|file| file.exists(db))
}

pub(crate) fn module_path(name: &str) -> String {
    name.replace('.', "/") + ".zio"
}

fn library_file(db: &dyn Db, library: Library) -> File {
    db.builtin(&library.file_name(), library.text)
}

/// The modules that are part of the tool.
pub fn libraries(db: &dyn Db) -> Vec<File> {
    Library::all().map(|library| library_file(db, library)).collect()
}

/// The files whose definitions the file can see, itself first. A library is the same in every program.
pub(crate) fn visible_files(db: &dyn Db, file: File) -> impl Iterator<Item = File> {
    let globals = if file.is_builtin(db) { &[] } else { global_files(db) };
    [file].into_iter().chain(globals.iter().copied().filter(move |&global| global != file))
}

/// One that is written out, in the file or in the global ones, comes before a library, and that before a file.
pub(crate) fn find_module(db: &dyn Db, from: File, name: &Name) -> Option<Module> {
    let inline = visible_files(db, from).find(|&file| table(db, file, Depth::Written).modules.contains(name));
    let is_plain = !name.contains(['/', '\\']) && !name.split('.').any(str::is_empty);
    let library = || Library::find(name).map(|library| library_file(db, library));
    let file = || library().or_else(|| is_plain.then(|| first_existing(db, &module_path(name)))?);
    let whole = || Some(Module { file: file()?, inner: Name::default() });
    inline.map(|file| Module { file, inner: name.clone() }).or_else(whole)
}

pub(crate) fn loaded_file(db: &dyn Db, directive: &Directive) -> Option<File> {
    if let Directive::Load { path: Some(path), .. } = directive {
        first_existing(db, path).filter(|file| file.is_zio(db))
    } else {
        None
    }
}

/// The entry of a Zio program, and what it loads. Every module can see their definitions.
#[salsa::tracked(returns(deref))]
pub(crate) fn global_files(db: &dyn Db) -> Vec<File> {
    let loads =
        |file| table(db, file, Depth::Written).directives.iter().filter_map(|it| loaded_file(db, &it.directive));
    let entry = Some(db.project().entry(db)).filter(|entry| entry.is_zio(db));
    entry.map_or_else(Vec::new, |entry| imports_first(entry, loads).into_iter().rev().collect())
}

/// Libraries are left out: they need no check, and never change.
#[salsa::tracked(returns(deref))]
pub fn imported_files(db: &dyn Db, file: File) -> Vec<File> {
    let target = |directive: &Directive| match directive {
        Directive::Require { module, .. } => {
            find_module(db, file, module).filter(|it| it.inner.is_empty() && !it.file.is_builtin(db)).map(|it| it.file)
        }
        _ => loaded_file(db, directive),
    };
    table(db, file, Depth::Expanded).directives.iter().filter_map(|it| target(&it.directive)).collect()
}

/// The start, which is last, and all that it leads to.
#[salsa::tracked(returns(deref))]
pub fn files(db: &dyn Db, start: File) -> Vec<File> {
    imports_first(start, |file| imported_files(db, file).iter().copied())
}

/// Where the Zio program that has the file starts. In an Auto program, each Zio file starts one of its own.
pub(crate) fn start_of(db: &dyn Db, file: File) -> File {
    Some(db.project().entry(db)).filter(|entry| entry.is_zio(db) && !file.is_builtin(db)).unwrap_or(file)
}

/// Such as `geo.shapes`.
#[salsa::tracked(returns(deref))]
pub fn module_name(db: &dyn Db, file: File) -> String {
    let path = file.path(db).with_extension("");
    let relative = roots(db).find_map(|root| path.strip_prefix(root).ok()).or(path.file_name().map(Path::new));
    Vec::from_iter(relative.into_iter().flatten().map(|part| part.to_string_lossy())).join(".")
}
