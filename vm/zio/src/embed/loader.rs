//! Finding the source of modules: a capability that a context lacks until it is given a loader.

use std::path::{Path, PathBuf};

use super::{Error, IoHost};

pub trait ModuleLoader: Send + Sync {
    /// The path and the text of a module such as `a.b`, or `None` if there is none.
    fn find(&self, host: &dyn IoHost, module: &str) -> Result<Option<(PathBuf, String)>, Error>;
}

/// Looks for `a/b.zio` under each root in turn.
#[derive(Debug, Clone)]
pub struct FileLoader {
    pub roots: Vec<PathBuf>,
}

impl FileLoader {
    /// The roots of a run: `lib_dirs`, the script's directory, `ZIO_PATH`, and the working directory.
    pub fn standard(lib_dirs: &[PathBuf], script: Option<&Path>) -> FileLoader {
        let mut roots = lib_dirs.to_vec();
        roots.extend(script.and_then(Path::parent).map(|folder| Path::new(".").join(folder)));
        roots.extend(std::env::var_os("ZIO_PATH").iter().flat_map(std::env::split_paths));
        roots.push(".".into());
        FileLoader { roots }
    }
}

impl ModuleLoader for FileLoader {
    fn find(&self, host: &dyn IoHost, module: &str) -> Result<Option<(PathBuf, String)>, Error> {
        let escapes = || Error::new(format!("the path of module {module} leaves its root"));
        let failed = |error| Error::io(&format!("load module {module}"), &error);
        let relative = PathBuf::from(format!("{}.zio", module.replace('.', "/")));
        if relative.has_root() {
            return Err(escapes());
        }
        for root in &self.roots {
            let path = root.join(&relative);
            if !host.file_exists(&path).map_err(failed)? || host.is_directory(&path).map_err(failed)? {
                continue;
            }
            let path = host.canonicalize_path(&path).map_err(failed)?;
            if !path.starts_with(host.canonicalize_path(root).map_err(failed)?) {
                return Err(escapes());
            }
            return host.read_file(&path).map(|text| Some((path, text))).map_err(failed);
        }
        Ok(None)
    }
}
