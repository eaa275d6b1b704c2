//! Packs the program for this machine's platform.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{root, run};

pub(crate) fn name() -> String {
    format!("autolive-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"))
}

/// Writes the archive into the folder, and gives its path.
pub(crate) fn pack(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let (scratch, archive) = (tempfile::tempdir()?, std::path::absolute(folder.join(format!("{}.tar.gz", name())))?);
    let contents = scratch.path().join(name());
    fs::create_dir_all(contents.join("completions"))?;
    fs::copy(binary, contents.join(format!("autolive{EXE_SUFFIX}")))?;
    for shell in ["bash", "fish", "powershell", "zsh"] {
        let script = File::create(contents.join("completions").join(shell))?;
        run(Command::new(binary).args(["completions", shell]).stdout(script))?;
    }
    let sources = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "editors/README.md", "editors/nvim"];
    for entry in sources.into_iter().flat_map(|source| walkdir::WalkDir::new(root().join(source))) {
        let path = entry?.into_path();
        if path.is_file() {
            let copy = contents.join(path.strip_prefix(root())?);
            copy.parent().map(fs::create_dir_all).transpose()?;
            fs::copy(path, copy)?;
        }
    }
    fs::create_dir_all(folder)?;
    run(Command::new("tar").current_dir(&scratch).arg("-czf").arg(&archive).arg(name()))?;
    Ok(archive)
}
