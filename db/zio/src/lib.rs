//! The Zio front end: what can be known of a program without running it, as queries on each top-level form.
//!
//! Names are resolved twice over. Expansion sees only the definitions that are written out, and those that macros
//! above it in the file have made, so no query can depend on itself. The check then sees all that expansion gave.

mod decl;
mod diagnostics;
mod expansion;
mod functions;
pub mod index;
mod modules;
mod names;

pub use decl::{Decl, declarations, parse};
pub use diagnostics::{dependencies, file_diagnostics};
pub use expansion::expand;
pub use functions::{Function, function_named, hinted_functions, top_level_functions};
pub use modules::{MAIN, files, imported_files, libraries, module_name};

type Name = smol_str::SmolStr;
