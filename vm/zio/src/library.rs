//! The libraries that ship with the tool. Each file `lib/NAME.zio` is the module `zio.NAME`.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/lib");
const SHOWN_FOLDER: &str = "<builtin>";

#[derive(Debug, Clone)]
pub struct Library {
    /// Such as `zio.datalog`.
    pub module: String,
    pub text: &'static str,
}

impl Library {
    pub fn all() -> impl Iterator<Item = Library> {
        FOLDER.files().filter_map(|file| {
            let name = file.path().to_str()?.strip_suffix(".zio")?;
            Some(Library { module: format!("zio.{name}"), text: file.contents_utf8()? })
        })
    }

    pub fn find(module: &str) -> Option<Library> {
        let text = FOLDER.get_file(format!("{}.zio", module.strip_prefix("zio.")?))?.contents_utf8()?;
        Some(Library { module: module.into(), text })
    }

    pub fn file_name(&self) -> String {
        format!("{}.zio", self.module)
    }

    /// What a trace shows. There is no such file.
    pub(crate) fn path(&self) -> PathBuf {
        Path::new(SHOWN_FOLDER).join(self.file_name())
    }

    pub(crate) fn is_at(path: &Path) -> bool {
        path.starts_with(SHOWN_FOLDER)
    }
}
