//! `autolive fmt`

use std::path::{Path, PathBuf};

use anyhow::Result;
use autolive_ide::format;

use crate::terminal::{self, RED};

/// Lists the files that change, or that would. One that cannot be formatted does not stop the others.
pub(crate) fn fmt(paths: &[PathBuf], only_checks: bool) -> Result<bool> {
    let mut is_sound = true;
    for source in paths.iter().flat_map(|path| autolive_ide::sources(path)) {
        match source.and_then(|path| Ok(changes(&path, only_checks)?.then_some(path))) {
            Ok(None) => {}
            Ok(Some(path)) => {
                terminal::print(&path.display().to_string())?;
                is_sound &= !only_checks;
            }
            Err(error) => {
                terminal::status(RED, "error", &format!("{error:#}"));
                is_sound = false;
            }
        }
    }
    Ok(is_sound)
}

fn changes(path: &Path, only_checks: bool) -> Result<bool> {
    match format::formatted(path)? {
        Some(text) if !only_checks => format::store(path, &text).map(|()| true),
        text => Ok(text.is_some()),
    }
}
