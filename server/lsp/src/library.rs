//! The libraries of Auto and Zio are part of the binary. So that an editor can show them, each file has a read-only copy in the cache.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use autolive_base::{BUILTIN, Db, File, Hash};
use autolive_ide::normalise;
use autolive_live::boards::firmware::cache_folder;

const FOLDER: &str = "library";

pub(crate) fn copy_of(db: &dyn Db, file: File) -> Result<PathBuf> {
    let folder = cache_folder()?.join(FOLDER).join(format!("{:?}", Hash::of(file.text(db))));
    let path = folder.join(file.path(db).strip_prefix(BUILTIN)?);
    if !path.exists() {
        std::fs::create_dir_all(&folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(&folder)?;
        copy.write_all(file.text(db).as_bytes())?;
        let mut permissions = copy.as_file().metadata()?.permissions();
        permissions.set_readonly(true);
        copy.persist(&path)?.set_permissions(permissions)?;
    }
    Ok(path)
}

/// The path that a database has for the file, if this is one of the copies.
pub(crate) fn original_of(path: &Path) -> Option<PathBuf> {
    let folder = path.ancestors().nth(2).filter(|folder| folder.ends_with(FOLDER))?;
    (folder == normalise(&cache_folder().ok()?.join(FOLDER)))
        .then(|| Some(Path::new(BUILTIN).join(path.file_name()?)))?
}
