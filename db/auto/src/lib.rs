//! The Auto front end: from a file's text to fragments of bytecode, as queries on each declaration.
//!
//! Queries can form cycles through constants and inferred types. Each such query starts a cycle from an answer that
//! means "broken", and `diagnostics` finds and reports the cycles that stay so.

mod attributes;
mod behaviour;
mod body;
mod check;
mod constant;
mod decl;
mod diagnostics;
mod entity;
mod hir;
mod imports;
pub mod index;
mod items;
mod kernels;
mod layout;
mod lower;
mod methods;
mod names;
mod package;
mod prelude;
mod program;
mod seal;
mod shapes;
mod ty;
mod unit;

pub use decl::{Decl, DeclKind, Place, module, parse, source_text};
pub use diagnostics::{declarations, dependencies, file_diagnostics};
pub use entity::{Callee, Entity, Note, Owner};
pub use hir::NodeId;
pub use imports::{imported_files, module_name, modules, resolve_import};
pub use kernels::{Kernels, simulation};
pub use lower::{BROKEN, broken};
pub use package::{Manifest, manifest, package_of};
pub use prelude::library;
pub use program::{exported_functions, imported_functions, main_loop, setup_hash, tests};
pub use seal::{Seals, seals};
pub use shapes::{Described, allocator, foreign, holder, schema};
pub use ty::{Instance, Ty};
pub use unit::{Build, Part, Unit, Variable, code, id};

/// Ends a cycle whose answers keep changing, which only a broken program can cause.
fn settled<V: Clone>(cycle: &salsa::Cycle, last: &V, new: V) -> V {
    if cycle.iteration() > 12 { last.clone() } else { new }
}

fn settle<V: Clone, K>(_: &dyn autolive_base::Db, cycle: &salsa::Cycle, last: &V, new: V, _: K) -> V {
    settled(cycle, last, new)
}

/// Without spare room, which in the most common lists would be a tenth of all memory. An allocator may keep the room
/// of a block that only shrinks.
fn fitted<T>(mut items: Vec<T>) -> Vec<T> {
    if items.len() == items.capacity() {
        return items;
    }
    let mut exact = Vec::with_capacity(items.len());
    exact.append(&mut items);
    exact
}
