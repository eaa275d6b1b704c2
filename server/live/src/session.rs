//! One program on one target: starting it, and hearing from it.

mod calling;
mod forecast;
mod frames;
mod patching;
mod requests;
mod room;
mod simulating;
mod state;
mod store;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use autolive_ir::image::Image;
use autolive_vm::control::{Request, State, Status};
pub use forecast::Forecast;
use frames::Pulse;
pub use patching::Patch;
use patching::Pending;
use requests::{ATTEMPTS, Fate};
pub use state::{Share, Usage};
pub use store::Found;

use crate::boards::qemu::NANOSECONDS_PER_INSTRUCTION;
use crate::device::Device;
use crate::engine::Engine;
use crate::interface::Interface;
use crate::layout::{Layout, Room};
use crate::ledger::{Ledger, stored};
use crate::linker::{self, Goal, Plan, Refusal};
use crate::output::Output;
use crate::script::Script;
use crate::simulation::Simulation;
use crate::zone::Zone;
use crate::{Board, Link, Options, Trap};

pub struct Session {
    device: Device,
    engine: Engine,
    interface: Interface,
    options: Options,
    /// Its generation is zero until a program has been started, and once that is lost.
    ledger: Ledger,
    /// That of the program in flash, as it is after a reset.
    flashed: Option<Ledger>,
    /// The last one that was offered.
    image: Option<Arc<Image>>,
    is_live: bool,
    state: State,
    pending: Option<Pending>,
    pulse: Pulse,
    /// The time of the last patch and the count of rests then, until the stack has been looked at for old code.
    inspection: Option<(Instant, u32)>,
    needs_sweep: bool,
    /// The blocks and the bytes that were still in doubt.
    left_by_census: (usize, u32),
    silent_since: Option<Instant>,
    output: Output,
    /// The imports that the user has been told nothing supplies.
    unsupplied: Vec<Arc<str>>,
    /// What the next start or offer is to be simulated with, and what the running code calls.
    simulating: Option<Arc<Script>>,
    simulation: Option<Arc<Simulation>>,
    /// The simulation's definitions that have changed since the last patch.
    swapped: Vec<Arc<str>>,
    /// The counts of the status that have been dealt with.
    traps: u32,
    dropped: u32,
    happenings: Vec<Happening>,
    /// Set from another thread to give up on a target that does not answer.
    pub cancelled: Arc<AtomicBool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Happening {
    Output(Vec<u8>),
    /// What came of the last offer.
    Patch(Patch),
    Trap(Trap),
    /// After a trap, to this generation.
    RolledBack(u32),
    /// After a trap, until the next patch or start.
    Stopped,
    /// With the text of the program's result.
    Finished(String),
    /// It is caught in a loop before its main loop, in code that has been edited since.
    Stuck(String),
    /// The target has forgotten the program.
    Reset,
    Notice(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Finished(String),
    Trapped(Trap),
}

/// How long `print` waits for a host on a real board, in milliseconds.
const PATIENCE: u32 = 200;
/// Longer than firmware takes to start its loader.
const SILENCE: Duration = Duration::from_secs(5);

impl Session {
    pub fn new(link: Box<dyn Link>, options: &Options) -> Result<Session> {
        let mut device = Device::new(link)?;
        let (capabilities, cells) = (device.identity.capabilities, device.cells_address());
        let interface = Interface {
            capabilities,
            functions: device.functions()?,
            cells,
            is_lenient: options.board == Board::Sim,
            revision: 0,
        };
        Ok(Session {
            engine: Engine::choose(options.engine, capabilities, &mut *device.link)?,
            device,
            interface,
            options: options.clone(),
            ledger: Ledger::default(),
            flashed: None,
            image: None,
            is_live: false,
            state: State::Empty,
            pending: None,
            pulse: Pulse::new(0),
            inspection: None,
            needs_sweep: false,
            left_by_census: (0, 0),
            silent_since: None,
            output: Output::default(),
            unsupplied: Vec::new(),
            simulating: None,
            simulation: None,
            swapped: Vec::new(),
            traps: 0,
            dropped: 0,
            happenings: Vec::new(),
            cancelled: Arc::default(),
        })
    }

    pub fn engine(&self) -> &'static str {
        self.engine.name()
    }

    pub fn entry(&self) -> &std::path::Path {
        &self.options.project.entry
    }

    pub fn generation(&self) -> u32 {
        self.ledger.generation
    }

    /// Whether there is a program whose state a patch would keep.
    pub fn can_patch(&self) -> bool {
        self.generation() != 0
            && match self.state {
                State::SettingUp | State::Looping | State::Paused | State::Faulting => true,
                State::Ended => !self.ledger.outline.exports.is_empty(),
                State::Empty | State::Trapped | State::Aborting => false,
            }
    }

    pub fn traffic(&self) -> Option<&crate::boards::Traffic> {
        self.device.link.traffic()
    }

    /// Of the last run, on an emulator that counts them.
    pub fn instructions(&mut self) -> Result<u64> {
        Ok(self.device.busy_nanoseconds()? / NANOSECONDS_PER_INSTRUCTION)
    }

    /// Runs a program that will not be patched, to its end.
    pub fn run(&mut self, image: &Arc<Image>, mut output: impl FnMut(&[u8]) -> Result<()>) -> Result<Ending> {
        self.load(image, false)?;
        let (mut pause, mut trap) = (Duration::ZERO, None);
        loop {
            let happenings = self.poll(pause)?;
            let longer = (pause * 2).clamp(Duration::from_micros(100), Duration::from_millis(5));
            pause = if happenings.is_empty() { longer } else { Duration::ZERO };
            for happening in happenings {
                match happening {
                    Happening::Output(bytes) => output(&bytes)?,
                    Happening::Finished(result) => return Ok(Ending::Finished(result)),
                    Happening::Trap(found) => trap = trap.or(Some(found)),
                    Happening::Reset => bail!("the board was reset while the program ran"),
                    Happening::Notice(message) => self.options.dialogue.tell(&message),
                    Happening::Patch(_) | Happening::RolledBack(_) | Happening::Stopped | Happening::Stuck(_) => {}
                }
            }
            // By then any fault handler has had its say.
            if let Some(trap) = trap.take_if(|_| matches!(self.state, State::Trapped | State::Paused)) {
                return Ok(Ending::Trapped(trap));
            }
        }
    }

    /// Replaces whatever runs with a live build, from its beginning.
    pub fn start(&mut self, image: &Arc<Image>) -> Result<()> {
        self.load(image, true)
    }

    pub fn stop(&mut self) -> Result<()> {
        self.request(Request::Stop, Duration::ZERO)?;
        self.forget();
        let status = self.status()?;
        (self.traps, self.dropped, self.output) = (status.traps, status.output_dropped, Output::default());
        self.happenings.retain(|happening| matches!(happening, Happening::Notice(_) | Happening::Patch(_)));
        self.device.output = 0..0;
        self.device.skip_output(status.output_written)?;
        self.device.set_traps_seen(status.traps)
    }

    /// Leaves the program running, with no reader to wait for.
    pub fn detach(&mut self) -> Result<()> {
        self.withdraw_offer()?;
        self.device.set_patience(0)
    }

    /// Only once the program has been stopped, or the target reset.
    fn forget(&mut self) {
        let old = std::mem::take(&mut self.ledger);
        if self.is_remembered() {
            stored::forget(old.nonce);
        }
        self.ledger.freed = old.blocks.into_keys().collect();
        self.release_code();
        (self.state, self.pending, self.inspection, self.left_by_census) = (State::Empty, None, None, (0, 0));
    }

    fn release_code(&mut self) {
        for address in std::mem::take(&mut self.ledger.freed) {
            if let Engine::Host(jit) = &self.engine {
                // SAFETY: code is freed only if it never ran, or once no frame of it is live and nothing calls its slot.
                unsafe { jit.retire(address) };
            }
        }
    }

    /// Only a real board outlives its session.
    fn is_remembered(&self) -> bool {
        self.is_live && matches!(self.options.board, Board::Chip(_))
    }

    fn new_nonce(&self) -> Result<u32> {
        if self.is_remembered() { stored::new_nonce() } else { Ok(fastrand::u32(1..)) }
    }

    /// Before any memory that the saved ledger counts on is written.
    fn remember(&self) -> Result<()> {
        if self.is_remembered() { self.ledger.save() } else { Ok(()) }
    }

    fn patience(&self) -> u32 {
        if matches!(self.options.board, Board::Chip(_)) { PATIENCE } else { u32::MAX }
    }

    fn bind(&mut self, image: &Arc<Image>, simulation: Option<&Simulation>) -> Result<Arc<Image>, String> {
        let (bound, unsupplied) = self.interface.bind(image, simulation)?;
        for name in unsupplied {
            if !self.unsupplied.contains(&name) {
                self.notice(format!("nothing supplies `{name}` here, so its calls are logged and give zero values"));
                self.unsupplied.push(name);
            }
        }
        Ok(bound)
    }

    fn plan(&mut self, image: &Image, goal: Goal) -> Result<Plan, Refusal> {
        let planned = linker::plan(&mut self.ledger, (&self.engine, &self.interface), image, goal);
        self.release_code();
        planned
    }

    /// For a ledger that is not the running program's.
    fn plan_apart(&self, ledger: &mut Ledger, image: &Image, goal: Goal) -> Result<Plan> {
        linker::plan(ledger, (&self.engine, &self.interface), image, goal).map_err(|refusal| anyhow!(refusal.reason))
    }

    /// A program that will not be patched gets a hot zone that is no larger than it needs, unless it is on the host.
    fn new_ledger(&self, image: &Image, is_live: bool, is_stored: bool) -> Result<Ledger> {
        let is_interpreted = matches!(self.engine, Engine::Interpreter(_));
        let ledger = |ram, sizes, fixed_size| {
            let has_own_stack = self.interface.has_own_stack(is_interpreted);
            let room = Room { ram, has_own_stack, functions: self.interface.functions.len() as u32 };
            let (project, identity) = (self.options.project.name.clone(), self.device.stored_identity());
            anyhow::Ok(Ledger::new(project, identity, Layout::new(room, image, sizes, fixed_size)?, is_interpreted))
        };
        let (ram, sizes) = (self.device.link.control_address()..self.device.identity.ram_end, self.options.sizes);
        if is_live || self.options.board == Board::Sim {
            return ledger(ram, sizes, None);
        }
        // A trial link finds the size. Addresses change the size of code a little.
        const ROOMY: u32 = 1 << 27;
        let mut trial = ledger(ram.start..ram.start.saturating_add(ROOMY * 2), Default::default(), Some(ROOMY))?;
        let (settings, flash) = (&self.settings(&trial, 0), &mut Zone::new(ram.start.saturating_add(ROOMY * 2)..!3));
        let goal = if is_stored { Goal::Store { settings, flash } } else { Goal::Start { settings } };
        self.plan_apart(&mut trial, image, goal)?;
        let size = ROOMY - trial.zone.free_bytes();
        ledger(ram, sizes, Some(size + size / 32 + 64))
    }

    fn settings(&self, ledger: &Ledger, patience: u32) -> [u32; 7] {
        let Layout { slots, output, stack_bottom, .. } = &ledger.layout;
        [
            *slots,
            output.start,
            output.len() as u32,
            patience,
            *stack_bottom,
            ledger.is_interpreted.into(),
            self.device.clock_khz,
        ]
    }

    fn load(&mut self, image: &Arc<Image>, is_live: bool) -> Result<()> {
        let simulation = self.fresh_simulation().map_err(|why| anyhow!(why))?;
        let image = self.bind(image, simulation.as_deref()).map_err(|why| anyhow!(why))?;
        let stored = self.flashed.clone().filter(|flashed| is_live && flashed.layout.sizes == self.options.sizes);
        let mut ledger =
            stored.map_or_else(|| self.new_ledger(&image, is_live, false), |stored| Ok(stored.stopped()))?;
        let settings = &self.settings(&ledger, self.patience());
        if is_live && !matches!(self.engine, Engine::Host(_)) {
            // A program that does not fit must not cost the one that runs.
            self.plan_apart(&mut ledger.clone(), &image, Goal::Start { settings })?;
        }
        self.stop()?;
        self.install_simulation(simulation);
        self.is_live = is_live;
        ledger.nonce = self.new_nonce()?;
        self.ledger = ledger;
        for _ in 0..ATTEMPTS {
            let mut plan = self.plan(&image, Goal::Start { settings }).map_err(|refusal| anyhow!(refusal.reason))?;
            (self.ledger.has_loop, self.device.output) = (image.step.is_some(), self.ledger.layout.output.clone());
            if self.transact(&mut plan, Duration::ZERO)? == Fate::Committed {
                self.ledger.matched = Some(image.clone());
                (self.state, self.image, self.pulse) = (State::SettingUp, Some(image), Pulse::new(0));
                // The new state holds nothing of a program that was in flash.
                if self.ledger.flashed.is_some() {
                    self.ledger.lingering.clear();
                    self.ledger.take_census(Default::default());
                }
                return Ok(());
            }
            self.request(Request::Stop, Duration::ZERO)?;
        }
        bail!("{}", requests::DAMAGED)
    }

    fn notice(&mut self, message: String) {
        self.happenings.push(Happening::Notice(message));
    }

    /// Takes the output, so that the program never waits for room while the host waits for it.
    fn drain(&mut self) -> Result<Option<Status<u32>>> {
        let Some(status) = self.device.status()? else {
            if self.silent_since.get_or_insert_with(Instant::now).elapsed() > SILENCE {
                return Err(anyhow!("its loader does not answer").context(crate::Lost));
            }
            return Ok(None);
        };
        self.silent_since = None;
        // After a reset the counts are another program's.
        if status.nonce != self.ledger.nonce || status.nonce == 0 {
            return Ok(Some(status));
        }
        self.pulse.feel(status.rests);
        self.output.sort(&self.device.take_output(&status)?, &mut self.happenings);
        if status.output_dropped != self.dropped {
            let count = status.output_dropped.wrapping_sub(std::mem::replace(&mut self.dropped, status.output_dropped));
            self.notice(format!("{count} bytes of output were dropped, since they were not read in time"));
            self.device.set_patience(self.patience())?;
        }
        Ok(Some(status))
    }

    /// Waits up to `pause`, and gives all that has happened since the last call.
    pub fn poll(&mut self, pause: Duration) -> Result<Vec<Happening>> {
        if self.pending.is_some() {
            self.await_offer()?;
        } else {
            if self.happenings.is_empty() && !pause.is_zero() {
                self.device.link.wait(pause);
            }
            self.follow()?;
            self.look_for_old_frames()?;
            self.tidy()?;
        }
        Ok(std::mem::take(&mut self.happenings))
    }

    /// Catches up with what the target has done by itself. No commit may be pending.
    fn follow(&mut self) -> Result<()> {
        // The state is read before the output's count, so a program that has ended has no more to say.
        let Some(status) = self.drain()?.filter(|_| self.generation() != 0) else { return Ok(()) };
        let earlier = self.ledger.undo.as_ref().map(|undo| undo.generation);
        let is_own = |status: &Status<u32>, ledger: &Ledger| {
            status.nonce == ledger.nonce
                && (status.generation == ledger.generation || Some(status.generation) == earlier)
        };
        if !is_own(&status, &self.ledger) {
            // A core that falls asleep in the middle of a read can give zeros for the rest.
            if self.device.status()?.is_some_and(|again| !is_own(&again, &self.ledger) && again.nonce == status.nonce) {
                self.forget();
                self.device.ensure_same_firmware()?;
                self.happenings.push(Happening::Reset);
            }
            return Ok(());
        }
        if let Some((trap, _)) = self.take_trap(&status)? {
            self.happenings.push(Happening::Trap(trap));
        }
        if status.generation != self.ledger.generation {
            self.ledger.roll_back();
            (self.needs_sweep, self.inspection) = (true, None);
            self.happenings.push(Happening::RolledBack(status.generation));
        }
        let state = State::from_word(status.state).unwrap_or(self.state);
        match (std::mem::replace(&mut self.state, state), state) {
            (State::SettingUp | State::Looping, State::Ended) => {
                self.happenings.push(Happening::Finished(self.output.take_result()))
            }
            (
                State::SettingUp | State::Looping | State::Ended,
                State::Faulting | State::Aborting | State::Trapped | State::Paused,
            ) => self.happenings.push(Happening::Stopped),
            _ => {}
        }
        if status.settled == status.generation && !self.ledger.lingering.is_empty() {
            self.ledger.lingering.clear();
            self.needs_sweep = true;
        }
        Ok(())
    }

    /// With whether it was in a commit's routine.
    fn take_trap(&mut self, status: &Status<u32>) -> Result<Option<(Trap, bool)>> {
        let mut found = None;
        if status.traps != self.traps {
            let report = self.device.report()?;
            found = Some(self.ledger.trap(&self.engine, &report, &self.output.take_last_words()));
            found.iter_mut().for_each(|(trap, _)| self.blame_simulation(trap));
            self.traps = status.traps;
        }
        // Should this fail, the next status shows that it must be done again.
        if status.traps_seen != self.traps {
            _ = self.device.set_traps_seen(self.traps);
        }
        Ok(found)
    }

    /// After an error that is [`crate::Lost`], tries once to reach the target again, and tells whether it has.
    pub fn reconnect(&mut self) -> Result<bool> {
        if !self.device.link.reconnect()? {
            return Ok(false);
        }
        self.silent_since = None;
        // Whatever was asked for may or may not have been done.
        let fate = self.settle(None)?;
        if let Some(pending) = self.pending.take() {
            self.conclude(pending, fate)?;
        }
        if self.state == State::Empty && self.generation() != 0 {
            self.state = State::SettingUp;
        }
        self.pulse = Pulse::new(self.pulse.rests);
        Ok(true)
    }
}
