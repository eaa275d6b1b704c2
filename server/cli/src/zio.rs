//! `autolive run`, `test` and `repl`, for Zio. They use the VM alone, with no database, and so start at once.

mod host;
mod input;
mod progress;
mod repl;
mod test;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anstream::eprintln;
use anyhow::{Context as _, Result, ensure};
use autolive_ide::{Disk, Project, is_zio};
use autolive_model::Models;
use autolive_zio::{Context, Error, FileLoader, IoHost};
use clap::Args;

use crate::terminal::RED;
use host::Host;
pub(crate) use repl::repl;
pub(crate) use test::test;

/// All the tests of a run share them, and so make one recording.
static MODELS: LazyLock<Models> = LazyLock::new(Models::from_environment);

#[derive(Args)]
pub(crate) struct Libraries {
    /// A folder in which Zio's `require` looks first
    #[arg(long = "lib-dir", value_name = "FOLDER")]
    folders: Vec<PathBuf>,
}

impl Libraries {
    /// For a command that turns out not to be about Zio.
    pub(crate) fn refuse(&self) -> Result<()> {
        ensure!(self.folders.is_empty(), "--lib-dir is for Zio programs, and this one is in Auto");
        Ok(())
    }

    fn context(&self, host: Arc<Host>, script: Option<&Script>) -> Result<Context> {
        for folder in &self.folders {
            ensure!(folder.is_dir(), "{} is not a folder, so it cannot be a --lib-dir", folder.display());
        }
        let mut context = Context::new(host);
        context.set_loader(FileLoader::standard(&self.folders, script.map(|script| script.path.as_path())));
        MODELS.attach(&mut context);
        Ok(context)
    }
}

pub(crate) struct Script {
    path: PathBuf,
    text: String,
}

impl Script {
    /// The Zio program that a file or a folder stands for, if it is one.
    pub(crate) fn at(path: &Path) -> Result<Option<Script>> {
        let entry = match path.is_dir() {
            true => Project::entry_in(&std::path::absolute(path)?),
            false => Some(path.to_owned()),
        };
        let Some(path) = entry.filter(|entry| is_zio(entry)) else { return Ok(None) };
        path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        let text = Disk::text(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(Script { path, text }))
    }

    /// Gives the last value in printed form.
    fn run(&self, context: &mut Context) -> Result<String, Error> {
        context.eval_source(&self.path, &self.text)
    }
}

pub(crate) fn run(script: &Script, libraries: &Libraries, print_result: bool) -> Result<bool> {
    let host = Host::direct();
    let mut context = libraries.context(host.clone(), Some(script))?;
    let outcome = script.run(&mut context);
    // The end of the process frees it faster.
    std::mem::forget(context);
    host.progress(None);
    match &outcome {
        Ok(result) => {
            if result != "nil" {
                host.println(result)?;
            }
            if print_result {
                std::eprintln!("=> {result}");
            }
        }
        Err(error) => show_error(error),
    }
    Ok(outcome.is_ok())
}

fn show_error(error: &Error) {
    eprintln!("{RED}Error\x1b[0m: {error}");
}
