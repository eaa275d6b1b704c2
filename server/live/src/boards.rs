//! The targets, and the one way to reach them all.

mod chip;
pub mod firmware;
mod probe;
pub mod qemu;
pub mod sim;
mod virtual_probe;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use autolive_jit::Jit;
pub use chip::{Chip, chips};
pub use probe::{Bench, attach};
pub(crate) use sim::MAX_SLOTS;
pub use virtual_probe::Traffic;

use crate::simulation::Simulation;
use crate::{EngineChoice, Sizes};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Board {
    #[default]
    Sim,
    Qemu(&'static qemu::Machine),
    /// By its name in probe-rs's database.
    Chip(String),
}

/// The context of an error that [`Link::reconnect`] may cure.
#[derive(Debug)]
pub struct Lost;

impl std::fmt::Display for Lost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("lost the board")
    }
}

/// A target's memory, in aligned words. Writes keep their order, but may wait until a read or a `flush`.
pub trait Link {
    fn control_address(&self) -> u32;
    fn read(&mut self, address: u32, words: &mut [u32]) -> Result<()>;
    fn write(&mut self, address: u32, words: &[u32]) -> Result<()>;
    fn flush(&mut self) -> Result<()>;
    /// Passes up to this much time, and less if the target can say that it has news.
    fn wait(&mut self, duration: Duration) {
        std::thread::sleep(duration);
    }
    /// Tries once, and tells whether the target is back. An error means that it never will be.
    fn reconnect(&mut self) -> Result<bool>;
    /// Writes to flash, resets the target, and waits for its loader.
    fn flash(&mut self, address: u32, bytes: &[u8]) -> Result<()>;
    /// So far, for a probe with 64-byte packets.
    fn round_trips(&self) -> u64;
    /// Only a virtual probe can tell.
    fn traffic(&self) -> Option<&Traffic> {
        None
    }
    /// Says what supplies the imports, if the target is on the host.
    fn simulate(&mut self, _simulation: Option<Arc<Simulation>>) {}
    /// What runs native code on the host, if the target is there.
    fn jit(&mut self) -> Result<Option<Arc<Jit>>> {
        Ok(None)
    }
}

/// What the user is asked and told while a target is being prepared.
pub trait Dialogue: Send + Sync {
    /// Something slow has started, or with `None` has ended.
    fn progress(&self, _activity: Option<&str>) {}
    /// How far the activity has come, in bytes.
    fn advance(&self, _done: u64, _total: u64) {}
    /// What a program that is not live has to report.
    fn tell(&self, _notice: &str) {}
    fn agrees(&self, _question: &str) -> bool {
        false
    }
}

impl Dialogue for () {}

#[derive(Debug, Clone, Default)]
pub struct Project {
    /// Tells its program from another's on a board.
    pub name: String,
    pub entry: PathBuf,
}

pub type Equip = Arc<dyn Fn(&mut autolive_zio::Context) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub board: Board,
    pub engine: EngineChoice,
    pub project: Project,
    pub sizes: Sizes,
    /// The ELF file of the user's own.
    pub firmware: Option<PathBuf>,
    /// Whether a trap undoes the last patch.
    pub rolls_back: bool,
    /// `VID:PID` or `VID:PID:SERIAL`.
    pub probe: Option<String>,
    pub speed_khz: Option<u32>,
    /// Ties QEMU's clock to the instructions run.
    pub counts_instructions: bool,
    pub dialogue: Arc<dyn Dialogue>,
    /// Adds to the context of a Zio program.
    pub equip: Equip,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// An emulator starts with what was flashed to it.
    Live,
    /// The user wants the flash written, and need not be asked.
    Flash,
}

impl Options {
    pub fn new(board: Board, engine: EngineChoice) -> Options {
        Options {
            board,
            engine,
            project: Project::default(),
            sizes: Sizes::default(),
            firmware: None,
            rolls_back: true,
            probe: None,
            speed_khz: None,
            counts_instructions: false,
            dialogue: Arc::new(()),
            equip: Arc::new(|_| {}),
        }
    }

    /// A simulator or an emulator lasts as long as the link does.
    pub fn connect(&self, purpose: Purpose) -> Result<Box<dyn Link>> {
        match &self.board {
            Board::Sim => Ok(Box::new(sim::Sim::start(None)?)),
            Board::Qemu(machine) => {
                attach(Box::new(qemu::Virtual::start(machine, self, purpose)?), machine.chip()?, self, purpose)
            }
            Board::Chip(name) => {
                attach(Box::new(probe::select(self.probe.as_deref())?), Chip::named(name)?, self, purpose)
            }
        }
    }
}

/// The probes that are attached, each with what `--probe` takes for it.
pub fn probes() -> Vec<(String, String)> {
    probe_rs::probe::list::Lister::new()
        .list_all()
        .iter()
        .map(|probe| (probe::selector(probe), probe.identifier.clone()))
        .collect()
}

/// Those that need no probe, each with a description. With a text, only those that hold it.
pub fn built_in(text: Option<&str>) -> Vec<(String, String)> {
    let machines = qemu::MACHINES.iter().map(|it| (format!("qemu:{}", it.name), format!("an emulated {}", it.chip)));
    let all = [("sim".to_owned(), "this computer".to_owned())].into_iter().chain(machines);
    let text = text.unwrap_or_default().to_lowercase();
    all.filter(|(name, detail)| format!("{name} {detail}").to_lowercase().contains(&text)).collect()
}

impl std::str::FromStr for Board {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Board> {
        let Some(machine) = name.strip_prefix("qemu:") else {
            return Ok(if name == "sim" { Board::Sim } else { Board::Chip(Chip::named(name)?.target.name) });
        };
        match qemu::MACHINES.iter().find(|known| known.name == machine) {
            Some(machine) => Ok(Board::Qemu(machine)),
            None => bail!(
                "QEMU's machines are {}",
                Vec::from_iter(qemu::MACHINES.iter().map(|machine| format!("qemu:{}", machine.name))).join(", ")
            ),
        }
    }
}

impl std::fmt::Display for Board {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Board::Sim => f.write_str("sim"),
            Board::Qemu(machine) => write!(f, "qemu:{}", machine.name),
            Board::Chip(name) => f.write_str(name),
        }
    }
}
