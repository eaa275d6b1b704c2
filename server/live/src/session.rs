//! One program on one target: starting it, patching it, and hearing from it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use autolive_ir::image::Image;
use autolive_vm::control::{Outcome, Request, State};

use crate::boards::qemu::NANOSECONDS_PER_INSTRUCTION;
use crate::device::Device;
use crate::engine::Engine;
use crate::layout::Layout;
use crate::linker::{Linker, Plan};
use crate::output::Output;
use crate::{Board, Link, Options, Trap};

pub struct Session<'a> {
    device: Device<'a>,
    engine: Engine,
    options: Options,
    /// `None` until a program has been started, and once it is lost.
    linker: Option<Linker>,
    state: State,
    output: Output,
    /// The imports that the user has been told nothing supplies.
    unsupplied: Vec<Arc<str>>,
    dropped: u32,
    happenings: Vec<Happening>,
    /// When to look at the stack for old code that is still running.
    next_inspection: Option<Instant>,
    /// Set from another thread to give up on a target that does not answer.
    pub cancelled: Arc<AtomicBool>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Happening {
    Output(Vec<u8>),
    Ended(Ending),
    Notice(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// With the text of the program's result.
    Finished(String),
    Trapped(Trap),
    /// The target was reset, and has forgotten the program.
    Lost,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Patch {
    /// The code is the same.
    Unchanged,
    Applied {
        fragments: Vec<Arc<str>>,
        bytes: usize,
        round_trips: u64,
        linked: Instant,
    },
    /// The old program runs on.
    Refused(String),
}

/// How long `print` waits for a host on a real board, in milliseconds.
const PATIENCE: u32 = 200;
/// A commit waits this long for a sleep or the end of a round, before it breaks into a loop.
const CODE_GRACE: Duration = Duration::from_millis(5);
/// One that changes state waits longer, since the frames that it would break into may hold the old values.
const STATE_GRACE: Duration = Duration::from_secs(2);
/// A function that is still on the stack this long after a patch is taken not to return.
const LINGERING: Duration = Duration::from_millis(1500);

impl<'a> Session<'a> {
    pub fn new(link: &'a mut dyn Link, options: &Options) -> Result<Session<'a>> {
        let device = Device::new(link)?;
        let engine = Engine::choose(options.engine, device.identity.capabilities, device.link)?;
        let (options, cancelled) = (options.clone(), Arc::default());
        Ok(Session {
            device,
            engine,
            options,
            linker: None,
            state: State::Empty,
            output: Output::default(),
            unsupplied: Vec::new(),
            dropped: 0,
            happenings: Vec::new(),
            next_inspection: None,
            cancelled,
        })
    }

    pub fn engine(&self) -> &'static str {
        self.engine.name()
    }

    pub fn generation(&self) -> u32 {
        self.linker.as_ref().map_or(0, |linker| linker.generation)
    }

    /// Whether there is a program whose state a patch would keep.
    pub fn can_patch(&self) -> bool {
        self.linker.as_ref().is_some_and(|linker| match self.state {
            State::SettingUp | State::Looping | State::Paused => true,
            State::Faulting => linker.has_loop,
            State::Empty | State::Ended | State::Trapped => false,
        })
    }

    pub fn traffic(&self) -> Option<&crate::boards::Traffic> {
        self.device.link.traffic()
    }

    pub fn free_bytes(&self) -> u32 {
        self.linker.as_ref().map_or(0, Linker::free_bytes)
    }

    /// Runs a program that will not be patched, to its end.
    pub fn run(&mut self, image: &Image, mut output: impl FnMut(&[u8]) -> Result<()>) -> Result<Ending> {
        self.load(image, false)?;
        let (mut pause, mut ending) = (Duration::ZERO, None);
        loop {
            let happenings = self.poll(pause)?;
            pause = if happenings.is_empty() {
                (pause * 2).clamp(Duration::from_micros(100), Duration::from_millis(5))
            } else {
                Duration::ZERO
            };
            for happening in happenings {
                match happening {
                    Happening::Output(bytes) => output(&bytes)?,
                    Happening::Ended(found) => ending = Some(found),
                    Happening::Notice(message) => self.options.dialogue.tell(&message),
                }
            }
            if let Some(ending) = ending.take_if(|ending| self.state != State::Faulting || *ending == Ending::Lost) {
                return Ok(ending);
            }
        }
    }

    /// The firmware supplies no imports. The simulator goes without them, and says so.
    fn check_imports(&mut self, image: &Image) -> Result<(), String> {
        for name in &image.imports {
            if self.options.board != Board::Sim {
                return Err(format!("the firmware does not supply the import `{name}`"));
            }
            if !self.unsupplied.contains(name) {
                self.unsupplied.push(name.clone());
                self.notice(format!("nothing supplies `{name}` here, so its calls are logged and give zero values"));
            }
        }
        Ok(())
    }

    /// Of the last run, on an emulator that counts them.
    pub fn instructions(&mut self) -> Result<u64> {
        Ok(self.device.busy_nanoseconds()? / NANOSECONDS_PER_INSTRUCTION)
    }

    /// Replaces whatever runs with a live build, from its beginning.
    pub fn start(&mut self, image: &Image) -> Result<()> {
        self.load(image, true)
    }

    pub fn stop(&mut self) -> Result<()> {
        let linker = self.linker.take();
        self.request(Request::Stop, Duration::ZERO)?;
        linker.into_iter().for_each(Linker::clear);
        (self.state, self.next_inspection, self.dropped) = (State::Empty, None, 0);
        self.output = Output::default();
        Ok(())
    }

    fn layout(&self, image: &Image, is_live: bool) -> Result<Layout> {
        let (ram, sizes) = (self.device.link.control_address()..self.device.identity.ram_end, self.options.sizes);
        if is_live || self.options.board == Board::Sim {
            return Layout::new(ram, image, sizes, None);
        }
        // A trial link finds the size, so that the heap and the stack get all the rest. Addresses change the size of
        // code a little.
        let roomy = Layout::new(ram.start..1 << 30, image, Default::default(), Some(1 << 28))?;
        let mut trial = Linker::new(self.engine.clone(), roomy);
        trial.plan(image).map_err(|why| anyhow!(why))?;
        let size = (1 << 28) - trial.free_bytes();
        Layout::new(ram, image, sizes, Some(size + size / 32 + 64))
    }

    fn load(&mut self, image: &Image, is_live: bool) -> Result<()> {
        self.check_imports(image).map_err(|why| anyhow!(why))?;
        let layout = self.layout(image, is_live)?;
        if !matches!(self.engine, Engine::Host(_)) && self.linker.is_some() {
            // A program that does not fit must not cost the one that runs.
            Linker::new(self.engine.clone(), layout.clone()).plan(image).map_err(|why| anyhow!(why))?;
        }
        self.stop()?;
        let patience = if matches!(self.options.board, Board::Chip(_)) { PATIENCE } else { u32::MAX };
        self.device.configure(&layout, matches!(self.engine, Engine::Interpreter), patience)?;
        let mut linker = Linker::new(self.engine.clone(), layout);
        let plan = linker.plan(image).map_err(|why| anyhow!(why))?;
        match self.commit(&plan, Duration::ZERO)? {
            Outcome::Done => linker.confirm(plan, image),
            other => bail!("{}", failure(other)),
        }
        (self.linker, self.state) = (Some(linker), State::SettingUp);
        Ok(())
    }

    pub fn patch(&mut self, image: &Image) -> Result<Patch> {
        let Some(mut linker) = self.linker.take() else { bail!("no program is running") };
        let patch = self.patch_with(&mut linker, image);
        self.linker = Some(linker);
        patch
    }

    fn patch_with(&mut self, linker: &mut Linker, image: &Image) -> Result<Patch> {
        if let Err(why) = self.check_imports(image) {
            return Ok(Patch::Refused(why));
        }
        let mut planned = linker.plan(image);
        if planned.is_err() && linker.has_garbage() {
            self.inspect(linker)?;
            planned = linker.plan(image);
        }
        let plan = match planned {
            Ok(plan) => plan,
            Err(why) => return Ok(Patch::Refused(why)),
        };
        let (linked, before) = (Instant::now(), self.device.link.round_trips());
        let grace = if plan.has_routine && self.state == State::Looping { STATE_GRACE } else { CODE_GRACE };
        match self.commit(&plan, grace)? {
            Outcome::Done => {}
            Outcome::RoutineTrapped => {
                let report = self.device.report()?;
                self.drain()?;
                let trap = linker.trap(&report, &self.output.take_last_words());
                linker.abandon_after_routine(plan);
                let place = trap.trace.first().map(|source| format!(" at {}:{}", source.file.display(), source.line));
                return Ok(Patch::Refused(format!(
                    "an initialiser traps{}: {}",
                    place.unwrap_or_default(),
                    trap.message
                )));
            }
            other => {
                linker.abandon(plan);
                return Ok(Patch::Refused(failure(other).to_owned()));
            }
        }
        let patch = match plan.records.is_empty() {
            true => Patch::Unchanged,
            false => Patch::Applied {
                fragments: plan.fragments.clone(),
                bytes: plan.bytes(),
                round_trips: self.device.link.round_trips() - before,
                linked,
            },
        };
        if linker.setup != image.setup {
            self.notice("set-up code that has already run was edited; restart to run it again".to_owned());
        }
        plan.reinitialised
            .iter()
            .for_each(|name| self.notice(format!("`{name}` starts again from its new initialiser")));
        if patch != Patch::Unchanged {
            self.next_inspection = Some(Instant::now() + LINGERING);
            self.state = if self.state == State::Paused { State::Looping } else { self.state };
        }
        linker.confirm(plan, image);
        Ok(patch)
    }

    fn notice(&mut self, message: String) {
        self.happenings.push(Happening::Notice(message));
    }

    fn commit(&mut self, plan: &Plan, grace: Duration) -> Result<Outcome> {
        plan.writes.iter().try_for_each(|(address, words)| self.device.link.write(*address, words))?;
        for &record in &plan.records {
            match self.request(Request::Commit(record - self.device.link.control_address()), grace)? {
                Outcome::Done => {}
                other => return Ok(other),
            }
        }
        Ok(Outcome::Done)
    }

    /// After `grace` the program is asked to serve the request wherever it is.
    fn request(&mut self, request: Request, grace: Duration) -> Result<Outcome> {
        self.device.send(request)?;
        let (start, mut insists, mut has_warned) = (Instant::now(), false, false);
        // An emulator wakes once a millisecond, and each poll is a round trip.
        let mut pause = Duration::from_micros(1200);
        let outcome = loop {
            self.device.link.wait(pause);
            if let Some(outcome) = self.device.reply()? {
                break outcome;
            }
            if !insists && start.elapsed() >= grace {
                insists = true;
                self.device.set_attention(true)?;
            }
            if start.elapsed() > CODE_GRACE
                && self.drain()?.is_some_and(|status| status.reply >> 24 == 0)
                && self.device.has_lost_request()?
            {
                break Outcome::Stale;
            }
            if start.elapsed() > grace + Duration::from_secs(3) && !std::mem::replace(&mut has_warned, true) {
                self.options
                    .dialogue
                    .progress(Some("Waiting for the program to reach a loop or a sleep; resetting the board ends it"));
            }
            if self.cancelled.load(Ordering::Relaxed) && start.elapsed() > Duration::from_millis(500) {
                bail!("the program does not stop");
            }
            pause = (pause * 5 / 4).min(Duration::from_millis(10));
        };
        if has_warned {
            self.options.dialogue.progress(None);
        }
        if insists {
            self.device.set_attention(false)?;
        }
        Ok(outcome)
    }

    /// Takes the output, so that the program never waits for room while the host waits for it.
    fn drain(&mut self) -> Result<Option<autolive_vm::control::Status<u32>>> {
        let Some(status) = self.device.status()? else { return Ok(None) };
        self.output.sort(&self.device.take_output(status.output_written)?, &mut self.happenings);
        if status.output_dropped > self.dropped && self.linker.is_some() {
            self.notice(format!(
                "{} bytes of output were dropped, since the probe could not keep up",
                status.output_dropped - self.dropped
            ));
            self.dropped = status.output_dropped;
            self.device.set_patience(PATIENCE)?;
        }
        Ok(Some(status))
    }

    /// Reclaims the code that no frame is in, and gives the names of the edited functions that one is.
    fn inspect(&mut self, linker: &mut Linker) -> Result<Vec<Arc<str>>> {
        if self.request(Request::Inspect, CODE_GRACE)? != Outcome::Done {
            return Ok(Vec::new());
        }
        let report = self.device.report()?;
        let (frames, is_whole) = linker.frames(&report);
        let old = frames.iter().filter(|frame| frame.code.is_authored && linker.is_outdated(frame.address));
        let (mut names, addresses) = (
            Vec::from_iter(old.map(|frame| frame.code.name.clone())),
            Vec::from_iter(frames.iter().map(|frame| frame.address)),
        );
        if is_whole || report.frame_count == 0 {
            linker.reclaim_around(&addresses);
        }
        names.dedup();
        Ok(names)
    }

    /// Waits up to `pause`, and gives all that has happened since the last call.
    pub fn poll(&mut self, pause: Duration) -> Result<Vec<Happening>> {
        if self.happenings.is_empty() && !pause.is_zero() {
            self.device.link.wait(pause);
        }
        // The state is read before the output's count, so a program that has ended has no more to say.
        if let Some(status) = self.drain()?
            && let Some(mut linker) = self.linker.take()
        {
            if status.generation != linker.generation {
                self.happenings.push(Happening::Ended(Ending::Lost));
                return Ok(std::mem::take(&mut self.happenings));
            }
            let followed =
                self.follow(&mut linker, State::from_word(status.state).unwrap_or(self.state), status.settled);
            self.linker = Some(linker);
            followed?;
        }
        Ok(std::mem::take(&mut self.happenings))
    }

    fn follow(&mut self, linker: &mut Linker, state: State, settled: u32) -> Result<()> {
        let ending = match state {
            _ if [state, State::Faulting].contains(&std::mem::replace(&mut self.state, state)) => None,
            State::Ended => Some(Ending::Finished(self.output.take_last_words())),
            State::Faulting | State::Trapped | State::Paused => {
                Some(Ending::Trapped(linker.trap(&self.device.report()?, &self.output.take_last_words())))
            }
            State::Empty | State::SettingUp | State::Looping => None,
        };
        self.happenings.extend(ending.map(Happening::Ended));
        linker.reclaim_settled(settled);
        if self.next_inspection.take_if(|time| *time <= Instant::now()).is_some()
            && linker.has_garbage()
            && matches!(state, State::SettingUp | State::Looping)
        {
            for name in self.inspect(linker)? {
                self.notice(format!("`{name}` has not returned since it was edited, so it still runs its old code; restart if it never does"));
            }
        }
        Ok(())
    }
}

fn failure(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Stale => "the board was reset meanwhile",
        Outcome::Corrupt | Outcome::Done | Outcome::RoutineTrapped => {
            "it was damaged on its way to the board; save again, or try a lower `--speed`"
        }
    }
}
