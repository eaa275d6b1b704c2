//! The only way from a context to the outside world.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use crate::lock;

/// Shared by all threads of a context. An error of kind `PermissionDenied` is a refusal, which the program sees as
/// `capability-denied:`; whatever a host does not implement is refused.
pub trait IoHost: Send + Sync {
    fn print(&self, _text: &str) -> io::Result<()> {
        refuse()
    }

    fn println(&self, text: &str) -> io::Result<()> {
        self.print(&format!("{text}\n"))
    }

    /// How a long task is doing, or `None` once it has ended. It is no part of the output, and a host may ignore it.
    fn progress(&self, _status: Option<&str>) {}

    /// A line without its ending, or `None` at the end of the input.
    fn read_line(&self) -> io::Result<Option<String>> {
        refuse()
    }

    /// The host that serves the file methods which this one leaves out.
    fn files(&self) -> io::Result<&dyn IoHost> {
        refuse()
    }

    fn current_dir(&self) -> io::Result<PathBuf> {
        self.files()?.current_dir()
    }

    fn read_file(&self, path: &Path) -> io::Result<String> {
        self.files()?.read_file(path)
    }

    fn write_file(&self, path: &Path, text: &str) -> io::Result<()> {
        self.files()?.write_file(path, text)
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        self.files()?.file_exists(path)
    }

    fn is_directory(&self, path: &Path) -> io::Result<bool> {
        self.files()?.is_directory(path)
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        self.files()?.canonicalize_path(path)
    }
}

fn refuse<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::PermissionDenied, "the host does not allow it"))
}

/// The standard streams and the file system of this process.
#[derive(Debug, Default)]
pub struct RealHost;

impl IoHost for RealHost {
    fn print(&self, text: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes())?;
        out.flush()
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        io::stdin().lines().next().transpose()
    }

    fn current_dir(&self) -> io::Result<PathBuf> {
        std::env::current_dir()
    }

    fn read_file(&self, path: &Path) -> io::Result<String> {
        std::fs::read_to_string(path)
    }

    fn write_file(&self, path: &Path, text: &str) -> io::Result<()> {
        std::fs::write(path, text)
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        // A link that cannot be followed is there, and reading it tells why.
        Ok(path.try_exists().unwrap_or_else(|_| path.is_symlink()))
    }

    fn is_directory(&self, path: &Path) -> io::Result<bool> {
        Ok(path.is_dir())
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        dunce::canonicalize(path)
    }
}

/// Captured output, scripted input and files in memory. The working directory is `/`.
#[derive(Debug, Default)]
pub struct BufferHost {
    output: Mutex<String>,
    input: Mutex<VecDeque<String>>,
    files: Mutex<BTreeMap<PathBuf, String>>,
}

impl BufferHost {
    pub fn add_file(&self, path: impl AsRef<Path>, text: &str) {
        lock(&self.files).insert(absolute(path.as_ref()), text.to_owned());
    }

    pub fn add_input(&self, text: &str) {
        lock(&self.input).extend(text.lines().map(str::to_owned));
    }

    /// What was printed since the last call.
    pub fn take_output(&self) -> String {
        std::mem::take(&mut lock(&self.output))
    }
}

fn absolute(path: &Path) -> PathBuf {
    let mut result = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => result.push(name),
            Component::ParentDir => _ = result.pop(),
            Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
        }
    }
    result
}

impl IoHost for BufferHost {
    fn print(&self, text: &str) -> io::Result<()> {
        lock(&self.output).push_str(text);
        Ok(())
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        Ok(lock(&self.input).pop_front())
    }

    fn current_dir(&self) -> io::Result<PathBuf> {
        Ok("/".into())
    }

    fn read_file(&self, path: &Path) -> io::Result<String> {
        lock(&self.files).get(&absolute(path)).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn write_file(&self, path: &Path, text: &str) -> io::Result<()> {
        self.add_file(path, text);
        Ok(())
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        let path = absolute(path);
        Ok(lock(&self.files).keys().any(|file| file.starts_with(&path)))
    }

    fn is_directory(&self, path: &Path) -> io::Result<bool> {
        Ok(self.file_exists(path)? && self.read_file(path).is_err())
    }

    fn canonicalize_path(&self, path: &Path) -> io::Result<PathBuf> {
        if self.file_exists(path)? { Ok(absolute(path)) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}
