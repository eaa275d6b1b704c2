//! Formatting files. It works on texts as they are stored, since the database has forgotten their line ends.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use autolive_image::MANIFEST;
use autolive_syntax::{Edit, SyntaxError};

use crate::Disk;

/// A manifest has a syntax of its own, and is left as it is.
pub fn edits(path: &Path, text: &str) -> Result<Vec<Edit>, SyntaxError> {
    if path.ends_with(MANIFEST) { Ok(Vec::new()) } else { autolive_syntax::auto::format(text) }
}

/// The file's new text, if that differs.
pub fn formatted(path: &Path) -> Result<Option<String>> {
    ensure!(crate::is_source(path), "{} is not an Auto file: its name should end in .at", path.display());
    let text = Disk::text(path).with_context(|| format!("cannot read {}", path.display()))?;
    let edits = edits(path, &text).map_err(|error| {
        let before = text[..error.range.start().into()].trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (line, last) = before.split(['\n', '\r']).enumerate().last().unwrap_or_default();
        anyhow!("{}:{}:{}: {}", path.display(), line + 1, last.chars().count() + 1, error.message)
    })?;
    Ok((!edits.is_empty()).then(|| Edit::apply(&text, &edits)))
}

/// The file holds all of the old text until it holds all of the new, even on a full disk.
pub fn store(path: &Path, text: &str) -> Result<()> {
    let replace = || {
        let real = dunce::canonicalize(path)?;
        let permissions = real.metadata()?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let mut new = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        new.as_file_mut().write_all(text.as_bytes())?;
        new.as_file().set_permissions(permissions)?;
        new.as_file().sync_all()?;
        Ok(new.persist(&real).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
