//! Formatting files. It works on texts as they are stored, since the database has forgotten their line ends.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use autolive_base::MANIFEST;
use autolive_syntax::{Edit, SyntaxError, TextRange, TextSize, auto, zio};

use crate::{Disk, is_zio};

/// A manifest has a syntax of its own, and is left as it is.
pub fn edits(path: &Path, text: &str) -> Result<Vec<Edit>, SyntaxError> {
    match path {
        _ if path.ends_with(MANIFEST) => Ok(Vec::new()),
        _ if is_zio(path) => zio::format(text),
        _ => auto::format(text),
    }
}

/// What indents the line that holds the offset, as it is typed. Editors can indent Auto by its brackets alone.
pub fn indent_line(path: &Path, text: &str, offset: TextSize) -> Option<Edit> {
    let start = text.get(..offset.into()).filter(|_| is_zio(path))?.rfind(['\r', '\n'])? + 1;
    let (before, line) = text.split_at(start);
    let old = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
    let new = " ".repeat(zio::indentation(before)?);
    (old != new).then(|| Edit { range: TextRange::at(TextSize::of(before), TextSize::of(old)), text: new })
}

/// The file's new text, if that differs.
pub fn formatted(path: &Path) -> Result<Option<String>> {
    ensure!(crate::is_source(path), "{} is not a source file: its name should end in .at or .zio", path.display());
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
