//! The targets, and the one way to reach them all.

mod chip;
pub mod firmware;
mod probe;
pub mod qemu;
mod sim;
mod virtual_probe;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use autolive_jit::Jit;
pub use chip::Chip;
pub use probe::attach;
pub(crate) use sim::MAX_SLOTS;
pub use virtual_probe::Traffic;

use crate::{EngineChoice, Sizes};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Board {
    #[default]
    Sim,
    Qemu(&'static qemu::Machine),
    /// By its name in probe-rs's database.
    Chip(String),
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
    /// So far, for a probe with 64-byte packets.
    fn round_trips(&self) -> u64;
    /// Only a virtual probe can tell.
    fn traffic(&self) -> Option<&Traffic> {
        None
    }
    /// What runs native code on the host, if the target is there.
    fn jit(&mut self) -> Result<Option<Arc<Jit>>> {
        Ok(None)
    }
}

/// What the user is asked and told while a target is being prepared.
pub trait Dialogue: Send + Sync {
    /// Something slow has started, or with `None` has ended.
    fn progress(&self, _activity: Option<&str>) {}
    /// What a program that is not live has to report.
    fn tell(&self, _notice: &str) {}
    fn agrees(&self, _question: &str) -> bool {
        false
    }
}

impl Dialogue for () {}

#[derive(Clone)]
pub struct Options {
    pub board: Board,
    pub engine: EngineChoice,
    pub sizes: Sizes,
    /// `VID:PID` or `VID:PID:SERIAL`.
    pub probe: Option<String>,
    pub speed_khz: Option<u32>,
    /// Ties QEMU's clock to the instructions run.
    pub counts_instructions: bool,
    pub dialogue: Arc<dyn Dialogue>,
}

impl Options {
    pub fn new(board: Board, engine: EngineChoice) -> Options {
        Options {
            board,
            engine,
            sizes: Sizes::default(),
            probe: None,
            speed_khz: None,
            counts_instructions: false,
            dialogue: Arc::new(()),
        }
    }

    /// The target lasts as long as `work` does.
    pub fn connect<R>(&self, work: impl FnOnce(&mut dyn Link) -> Result<R>) -> Result<R> {
        match &self.board {
            Board::Sim => work(&mut sim::Sim::start()?),
            Board::Qemu(machine) => {
                let chip = machine.chip()?;
                let firmware = firmware::build(&chip, &*self.dialogue)?;
                let emulator = qemu::Emulator::start(machine, Some(&firmware.path), self.counts_instructions)?;
                probe::attach(&|| Ok(emulator.probe()), &chip, &firmware, self, Some(emulator.traffic()), work)
            }
            Board::Chip(name) => {
                let chip = Chip::named(name)?;
                let selected = probe::select(self.probe.as_deref())?;
                let firmware = firmware::build(&chip, &*self.dialogue)?;
                probe::attach(&|| Ok(selected.open()?), &chip, &firmware, self, None, work)
            }
        }
    }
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
