//! The programs in `fixtures/bench` that are there in Auto, C and Lua. Each prints a checksum, and has its size in `N`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(super) struct Program {
    pub name: &'static str,
    /// An `N` with which Lua takes about a quarter of a second.
    pub interpreted: u32,
    /// The constants with which it fits a microcontroller, and C takes a few million instructions.
    pub on_board: &'static [(&'static str, u32)],
}

pub(super) const PROGRAMS: [Program; 10] = [
    Program { name: "fib", interpreted: 33, on_board: &[("N", 27)] },
    Program { name: "pid", interpreted: 600_000, on_board: &[("N", 100_000)] },
    Program { name: "crc32", interpreted: 1000, on_board: &[("N", 64)] },
    Program { name: "sieve", interpreted: 100, on_board: &[("N", 40), ("SIZE", 5000)] },
    Program { name: "nbody", interpreted: 60_000, on_board: &[("N", 100)] },
    Program { name: "churn", interpreted: 6000, on_board: &[("N", 50)] },
    Program { name: "sort", interpreted: 200, on_board: &[("N", 16)] },
    Program { name: "tally", interpreted: 1500, on_board: &[("N", 20)] },
    Program { name: "matrix", interpreted: 4000, on_board: &[("N", 150)] },
    Program { name: "scanner", interpreted: 10_000, on_board: &[("N", 400)] },
];

pub(super) fn path(name: &str) -> PathBuf {
    crate::root().join("fixtures/bench").join(name)
}

/// Replaces the number in the constant's declaration, in any of the languages.
fn with_constant(text: String, (name, value): &(&str, u32)) -> Result<String> {
    let declarations = [format!("const {name} int = "), format!("enum {{ {name} = "), format!("local {name} = ")];
    let start = declarations.iter().find_map(|declaration| Some(text.find(declaration)? + declaration.len()));
    let (before, rest) = text.split_at(start.with_context(|| format!("there is no constant `{name}`"))?);
    Ok(format!("{before}{value}{}", rest.trim_start_matches(|c: char| c.is_ascii_digit())))
}

impl Program {
    /// Copies its versions with other constants, and gives the path of the one in Auto.
    pub(super) fn copy(&self, folder: &Path, constants: &[(&str, u32)]) -> Result<PathBuf> {
        let files = ["at", "c", "lua"].map(|extension| format!("{}.{extension}", self.name));
        for file in &files {
            fs::write(folder.join(file), constants.iter().try_fold(fs::read_to_string(path(file))?, with_constant)?)?;
        }
        Ok(folder.join(&files[0]))
    }
}
