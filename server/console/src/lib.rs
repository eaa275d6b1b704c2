//! Lets Zio drive an Auto program on any target. The library `zio.board` is written with the one function here.

mod connection;
mod news;
mod requests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use autolive_live::{Dialogue, EngineChoice};
use autolive_zio::Context;

use connection::Connection;

/// What `connect` goes by where the script does not say.
#[derive(Clone)]
pub struct Defaults {
    /// Paths start here, and the program is the nearest at or above it.
    pub folder: PathBuf,
    pub board: Option<String>,
    pub engine: EngineChoice,
    pub probe: Option<String>,
    pub speed_khz: Option<u32>,
    pub dialogue: Arc<dyn Dialogue>,
}

/// The connections of one context. They end with it.
pub struct Console {
    defaults: Defaults,
    /// By the number that the script has for each.
    connections: Mutex<Vec<Option<Arc<Connection>>>>,
}

impl Defaults {
    pub fn beside(script: &Path, dialogue: Arc<dyn Dialogue>) -> Defaults {
        let folder = autolive_ide::normalise(script).parent().map(Path::to_owned).unwrap_or_default();
        Defaults { folder, board: None, engine: EngineChoice::Native, probe: None, speed_khz: None, dialogue }
    }
}

impl Console {
    pub fn attach(context: &mut Context, defaults: Defaults) -> Arc<Console> {
        let console = Arc::new(Console { defaults, connections: Mutex::default() });
        let own = console.clone();
        context.register("board-request", move |context, arguments| own.request(context, arguments));
        console
    }

    /// Lets go of every target now.
    pub fn disconnect_all(&self) {
        std::mem::take(&mut *lock(&self.connections)).into_iter().flatten().for_each(|connection| connection.close());
    }

    /// Fails with a trap that no request has failed with yet.
    pub fn take_trap(&self) -> Result<(), autolive_zio::Error> {
        lock(&self.connections).iter().flatten().try_for_each(|connection| connection.news.check())
    }

    /// What has happened since the last call, apart from output, for a person to read.
    pub fn take_remarks(&self) -> Vec<String> {
        lock(&self.connections).iter().flatten().flat_map(|connection| connection.news.take_remarks()).collect()
    }
}

/// Gives the scripts of a live session `zio.board`.
pub fn equip(options: autolive_live::Options) -> autolive_live::Options {
    let defaults = Defaults::beside(&options.project.entry, Arc::new(()));
    autolive_live::Options { equip: Arc::new(move |context| _ = Console::attach(context, defaults.clone())), ..options }
}

/// Nothing that is guarded here is left half changed by a panic, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
