//! `autolive run`, `test` and `repl`, for Zio. They need no database until a script connects to a board, and so start at
//! once.

mod host;
mod input;
mod progress;
mod repl;
mod test;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anstream::eprintln;
use anyhow::{Context as _, Result, ensure};
use autolive_console::{Console, Defaults};
use autolive_ide::{Disk, Project, is_zio};
use autolive_model::Models;
use autolive_zio::{Context, Error, FileLoader, IoHost};
use clap::Args;

use crate::Target;
use crate::terminal::{RED, Terminal};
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
}

/// What the command line says about the contexts that it makes.
pub(crate) struct Setting {
    pub libraries: Libraries,
    /// For the boards that a script connects to.
    pub target: Target,
}

impl Setting {
    fn context(&self, host: Arc<Host>, script: Option<&Script>) -> Result<(Context, Arc<Console>)> {
        let (Libraries { folders }, path) = (&self.libraries, script.map(|script| script.path.as_path()));
        for folder in folders {
            ensure!(folder.is_dir(), "{} is not a folder, so it cannot be a --lib-dir", folder.display());
        }
        let mut context = Context::new(host);
        context.set_loader(FileLoader::standard(folders, path));
        MODELS.attach(&mut context);
        autolive_offload::attach(&mut context);
        let Target { board, engine, probe, speed: speed_khz } = self.target.clone();
        let beside = Defaults::beside(path.unwrap_or(Path::new("input")), Arc::new(Terminal::default()));
        let console = Console::attach(&mut context, Defaults { board, engine, probe, speed_khz, ..beside });
        Ok((context, console))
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
        entry.filter(|entry| is_zio(entry)).map(Script::read).transpose()
    }

    pub(crate) fn read(path: PathBuf) -> Result<Script> {
        path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        let text = Disk::text(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Script { path, text })
    }

    /// Gives the last value in printed form.
    fn run(&self, context: &mut Context) -> Result<String, Error> {
        context.eval_source(&self.path, &self.text)
    }
}

pub(crate) fn run(script: &Script, setting: &Setting, print_result: bool) -> Result<bool> {
    let host = Host::direct();
    let (mut context, console) = setting.context(host.clone(), Some(script))?;
    let outcome = script.run(&mut context);
    console.disconnect_all();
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
