//! Whole-program questions: is the project sound, and what does it need in order to run?

mod amend;
mod build;
pub mod dump;
pub mod kernels;

pub use amend::Basis;
pub use autolive_auto::{Build, Manifest, simulation};
use autolive_auto::{declarations, file_diagnostics, manifest, package_of};
use autolive_base::{Db, Diagnostic, File, Hash, MANIFEST, imports_first, in_parallel};
pub use autolive_ir::Symbol;
pub use autolive_ir::image::{Code, Image};
pub use build::{image, test_images};
use rustc_hash::FxHashSet;

/// Whether the program is in Zio, and so runs on the host alone.
pub fn is_script(db: &dyn Db) -> bool {
    db.project().entry(db).is_zio(db)
}

/// Those that the entry leads to, with that last.
#[salsa::tracked(returns(deref))]
fn program_files(db: &dyn Db) -> Vec<File> {
    imports_first(db.project().entry(db), |file| imported_files(db, file).iter().copied())
}

/// The files of the simulation and of the program, with the entry last.
#[salsa::tracked(returns(deref))]
pub fn files(db: &dyn Db) -> Vec<File> {
    let simulating = simulation(db).into_iter().flat_map(|simulation| autolive_zio_db::files(db, simulation));
    simulating.filter(|file| !program_files(db).contains(file)).chain(program_files(db)).copied().collect()
}

pub fn imported_files(db: &dyn Db, file: File) -> &[File] {
    if file.is_zio(db) { autolive_zio_db::imported_files(db, file) } else { autolive_auto::imported_files(db, file) }
}

pub fn diagnostics(db: &dyn Db, file: File) -> &[Diagnostic] {
    match file.path(db) {
        _ if file.is_zio(db) => kernels::zio_diagnostics(db, file),
        path if path.ends_with(MANIFEST) => &manifest(db, file).diagnostics,
        _ => file_diagnostics(db, file),
    }
}

/// The manifest of the project's own package.
pub fn settings(db: &dyn Db) -> Option<&Manifest> {
    package_of(db, db.project().entry(db)).map(|file| manifest(db, file))
}

/// The folders in which a package keeps its sources, given its manifest.
pub fn source_folders(db: &dyn Db, package: File) -> &[std::path::PathBuf] {
    &manifest(db, package).sources
}

/// Checks the whole program on all cores. It is for a cold start: after an edit, `check` alone is quicker.
pub fn warm_up(db: &dyn Db) {
    load(db);
    in_parallel(db, files(db), |db, &file| _ = diagnostics(db, file));
}

/// Reads and parses the whole program on all cores.
pub fn load(db: &dyn Db) {
    let mut level = vec![db.project().entry(db)];
    let mut seen = FxHashSet::from_iter(level.clone());
    while !level.is_empty() {
        in_parallel(db, &level, |db, &file| _ = imported_files(db, file));
        level = level
            .iter()
            .flat_map(|&file| imported_files(db, file))
            .copied()
            .filter(|&file| seen.insert(file))
            .collect();
    }
}

/// The manifests of the program's packages, and then its files.
pub fn sources(db: &dyn Db) -> Vec<File> {
    let mut seen = FxHashSet::default();
    let manifests = files(db)
        .iter()
        .filter(|file| !file.is_zio(db))
        .filter_map(|&file| package_of(db, file))
        .filter(|&package| seen.insert(package));
    manifests.chain(files(db).iter().copied()).collect()
}

/// The diagnostics of the whole program, file by file.
pub fn check(db: &dyn Db) -> Vec<Diagnostic> {
    sources(db).into_iter().flat_map(|file| diagnostics(db, file)).cloned().collect()
}

/// Without those of the simulation, which only the simulator needs.
fn check_program(db: &dyn Db) -> Vec<Diagnostic> {
    let mut all = check(db);
    all.retain(|it| !it.place.file.is_zio(db) || program_files(db).contains(&it.place.file));
    all
}

/// Stays the same while only comments and layout are edited.
#[salsa::tracked(returns(copy))]
pub fn syntax_hash(db: &dyn Db, file: File) -> Hash {
    if file.is_zio(db) {
        return Hash::of(&Vec::from_iter(
            autolive_zio_db::declarations(db, file).iter().map(|decl| decl.form(db).digest()),
        ));
    }
    Hash::of(&Vec::from_iter(declarations(db, file).iter().map(|decl| (decl.name(db), decl.hir(db).digest()))))
}
