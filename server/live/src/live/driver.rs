//! Turns updates into work for a session, and what happens there into events. It outlasts a lost link.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_ir::image::Image;

use crate::event::Status;
use crate::{Board, Event, Forecast, Found, Happening, Lost, Patch, Program, Reading, Session, Stage, Update};

const SAMPLING: Duration = Duration::from_millis(100);
const STATUS_SAMPLING: Duration = Duration::from_millis(1000);
/// Longer than a patch waits for the end of a round.
const JOB_PATIENCE: Duration = Duration::from_secs(3);
const RECONNECTING: Duration = Duration::from_millis(200);

struct Save {
    image: Arc<Image>,
    stage: Stage,
    time: Instant,
}

/// What the target is still to be told. It is cleared only once that is done, so it survives a lost link.
#[derive(Clone, Copy, PartialEq)]
enum Duty {
    None,
    Update,
    Restart,
}

struct Driver<'a, D> {
    session: Session,
    board: &'a Board,
    /// The last sound one.
    save: Option<Save>,
    duty: Duty,
    /// Why the program on the board cannot be patched.
    stranger: Option<&'static str>,
    differs_from_source: bool,
    /// Output that has no line end yet.
    line: Vec<u8>,
    /// Each with what was last reported.
    watches: Vec<(String, Option<Result<Reading, String>>)>,
    next_sample: Instant,
    /// If the status is watched, when to look next, and what was last reported.
    status: Option<(Instant, Option<Status>)>,
    report: &'a mut dyn FnMut(Event<D>),
}

pub(super) fn drive<D>(
    mut session: Session,
    board: &Board,
    inbox: &Receiver<Update<D>>,
    report: &mut dyn FnMut(Event<D>),
) -> Result<()> {
    let found = session.attach()?;
    let mut driver = Driver {
        session,
        board,
        save: None,
        duty: Duty::None,
        stranger: if let Found::Stranger(why) = found { Some(why) } else { None },
        differs_from_source: false,
        line: Vec::new(),
        watches: Vec::new(),
        next_sample: Instant::now(),
        status: None,
        report,
    };
    if found == Found::Program && driver.session.can_patch() {
        driver.started();
        driver.notice("the program was running already, and keeps its state");
    }
    loop {
        match driver.serve(inbox) {
            Err(error) if error.is::<Lost>() => {
                driver.notice(&format!("{error:#}; waiting for it to come back"));
                if !driver.reconnect(inbox)? {
                    return Ok(());
                }
                driver.notice("the board is back");
            }
            Ok(()) if matches!(board, Board::Chip(_)) => return driver.session.detach(),
            ended => return ended.and_then(|()| driver.session.stop()),
        }
    }
}

impl<D> Driver<'_, D> {
    /// Until there will be no more updates.
    fn serve(&mut self, inbox: &Receiver<Update<D>>) -> Result<()> {
        let mut pause = Duration::ZERO;
        loop {
            self.do_duty()?;
            // A session that waits for a commit takes its own time.
            let wait = if self.session.is_patching() { Duration::ZERO } else { pause };
            match inbox.recv_timeout(wait) {
                // Each sample reads all the watches, so those that come together are taken together.
                Ok(update @ Update::Watch(_)) => {
                    self.apply(update)?;
                    pause = Duration::ZERO;
                    continue;
                }
                Ok(update) => self.apply(update)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if self.duty == Duty::None {
                let longer = (pause * 2).clamp(Duration::from_micros(200), Duration::from_millis(10));
                pause = if self.listen()? { Duration::from_micros(200) } else { longer };
                self.sample()?;
            }
        }
    }

    /// Tells whether the session is still wanted.
    fn reconnect(&mut self, inbox: &Receiver<Update<D>>) -> Result<bool> {
        loop {
            match self.session.reconnect() {
                Ok(true) => return Ok(true),
                Err(error) if !error.is::<Lost>() => return Err(error),
                Ok(false) | Err(_) => {}
            }
            match inbox.recv_timeout(RECONNECTING) {
                Ok(Update::Set { .. } | Update::Status) => self.notice("the board cannot be reached"),
                Ok(Update::Read(_, reply)) => reply(Vec::new()),
                Ok(Update::Job(job)) => job(None)?,
                Ok(update) => self.apply(update)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(false),
            }
        }
    }

    fn notice(&mut self, message: &str) {
        (self.report)(Event::Notice { message: message.to_owned() });
    }

    fn started(&mut self) {
        let (board, engine, generation) = (self.board.to_string(), self.session.engine(), self.session.generation());
        self.line.clear();
        self.conclude(Event::Started { board, engine, generation, save: self.save.as_ref().map(|save| save.time) });
    }

    /// Reports what a save or a restart has come to.
    fn conclude(&mut self, event: Event<D>) {
        self.differs_from_source = matches!(event, Event::Rejected { .. });
        self.status.iter_mut().for_each(|(next, _)| *next = Instant::now() + SAMPLING);
        (self.report)(event);
        crate::log(|| match self.session.traffic() {
            Some(traffic) => format!("probe: {} bytes written, {} halts", traffic.bytes_written(), traffic.halts()),
            None => "probe: none".to_owned(),
        });
    }

    fn reject(&mut self, reason: String) {
        self.conclude(Event::Rejected { reason, diagnostics: Vec::new() });
    }

    /// Only `Set`, `Status`, `Read` and `Job` touch the target at once.
    fn apply(&mut self, update: Update<D>) -> Result<()> {
        match update {
            Update::Built { program: Program::Script(_), .. } | Update::Forecast(Program::Script(_), _) => {}
            Update::Built { program: Program::Image(image, simulation), stage, saved } => {
                self.session.simulate_with(simulation);
                self.save = Some(Save { image, stage, time: saved });
                self.duty = if self.duty == Duty::Restart { Duty::Restart } else { Duty::Update };
            }
            Update::Restart => self.duty = Duty::Restart,
            Update::Broken(diagnostics) => {
                self.conclude(Event::broken(diagnostics, self.session.can_patch() || self.stranger.is_some()))
            }
            // It may be asked for before the program has started.
            Update::Watch(path) if self.session.generation() == 0 => self.watches.push((path, None)),
            Update::Watch(path) => match self.session.resolve(&path) {
                Ok(name) => {
                    self.watches.retain(|(watched, _)| *watched != name);
                    self.watches.push((name, None));
                    self.next_sample = Instant::now();
                }
                Err(why) => self.notice(&why),
            },
            Update::Unwatch(path) => {
                let name = path.map(|path| self.session.resolve(&path).unwrap_or(path));
                let ended =
                    self.watches.extract_if(.., |(watched, _)| name.as_ref().is_none_or(|name| name == watched));
                Vec::from_iter(ended).into_iter().for_each(|(name, _)| (self.report)(Event::Unwatched { name }));
            }
            Update::Set { name, value } => match self.session.set(&name, &value)? {
                Ok(()) => self.notice(&format!("`{}` is set", self.session.resolve(&name).unwrap_or(name))),
                Err(why) => self.notice(&format!("not set: {why}")),
            },
            Update::Status => {
                let status = self.read_status()?;
                (self.report)(Event::Status(status));
            }
            Update::WatchStatus => self.status = Some((Instant::now(), None)),
            Update::Variables(reply) => reply(self.session.variables()),
            Update::Read(mut names, reply) => {
                names.retain(|name| self.session.resolve(name).is_ok_and(|found| found == *name));
                let paths = Vec::from_iter(names.iter().map(String::as_str));
                let read = if paths.is_empty() { Ok(Ok(Vec::new())) } else { self.session.read(&paths) };
                let (readings, outcome) = read.map_or_else(|lost| (None, Err(lost)), |read| (read.ok(), Ok(())));
                reply(names.into_iter().zip(readings.into_iter().flatten()).collect());
                outcome?
            }
            Update::Job(job) => {
                self.await_patch(JOB_PATIENCE)?;
                job(Some(&mut self.session))?
            }
            Update::Forecast(Program::Image(image, simulation), reply) => reply(match self.stranger {
                Some(why) => Forecast::Restart(why.to_owned()),
                None => {
                    let forecast = self.session.forecast(&image);
                    self.session.forecast_simulation(forecast, simulation.as_deref())
                }
            }),
        }
        Ok(())
    }

    fn do_duty(&mut self) -> Result<()> {
        let Some(image) = self.save.as_ref().map(|save| save.image.clone()).filter(|_| self.duty != Duty::None) else {
            self.duty = Duty::None;
            return Ok(());
        };
        if self.duty == Duty::Update {
            // Each save gets an answer of its own, unless it has to wait for the program.
            self.await_patch(SAMPLING)?;
            self.session.withdraw_offer()?;
            // The program may have ended since it was last heard from.
            self.listen()?;
        }
        match (self.duty, self.stranger) {
            (Duty::Update, Some(why)) => self.reject(format!("{why}; restart to replace it")),
            (Duty::Update, None) if self.session.can_patch() => {
                let offered = self.session.offer(&image);
                // A patch that was under way when the link was lost is taken up again by the session.
                self.duty = if offered.is_ok() || self.session.is_patching() { Duty::None } else { Duty::Update };
                return offered;
            }
            _ => match self.session.start(&image) {
                Ok(()) => {
                    self.stranger = None;
                    self.started();
                }
                Err(error) if error.is::<Lost>() => {
                    self.duty = Duty::Restart;
                    return Err(error);
                }
                Err(error) => self.reject(format!("{error:#}")),
            },
        }
        self.duty = Duty::None;
        Ok(())
    }

    fn await_patch(&mut self, patience: Duration) -> Result<()> {
        let start = Instant::now();
        while self.session.is_patching() && start.elapsed() < patience {
            self.listen()?;
        }
        Ok(())
    }

    /// Tells whether anything had happened.
    fn listen(&mut self) -> Result<bool> {
        let happenings = self.session.poll(Duration::ZERO)?;
        let has_news = !happenings.is_empty();
        for happening in happenings {
            match happening {
                Happening::Output(bytes) => bytes.split_inclusive(|&byte| byte == b'\n').for_each(|part| {
                    self.line.extend(part);
                    if self.line.pop_if(|last| *last == b'\n').is_some() {
                        let text = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
                        (self.report)(Event::Output { text });
                    }
                }),
                Happening::Patch(patch) => self.patched(patch),
                Happening::Notice(message) => self.notice(&message),
                Happening::Trap(trap) => (self.report)(trap.into()),
                Happening::RolledBack(generation) => {
                    self.differs_from_source = true;
                    (self.report)(Event::RolledBack { generation });
                }
                Happening::Stopped => self.notice("the program waits for the next save"),
                Happening::Finished(_) if self.session.can_patch() => {}
                Happening::Finished(_) => self.notice("the program has ended; the next save starts it again"),
                Happening::Stuck(function) => {
                    self.notice(&format!(
                        "`{function}` was caught in a loop outside a main loop, so the program starts again"
                    ));
                    self.duty = Duty::Restart;
                }
                Happening::Reset => {
                    self.notice("the board was reset, and its state is lost");
                    self.duty = Duty::Restart;
                }
            }
        }
        Ok(has_news)
    }

    fn patched(&mut self, patch: Patch) {
        let Some(&Save { stage, time, .. }) = self.save.as_ref() else { return };
        let micros = |until: Instant| until.saturating_duration_since(time).as_micros() as u64;
        let names = |names: Vec<Arc<str>>| names.iter().map(|name| name.to_string()).collect();
        match patch {
            Patch::Unchanged => self.conclude(Event::Unchanged { stopped_at: stage, save: time }),
            Patch::Refused(why) => self.reject(format!("{why}; the old code runs on")),
            Patch::Applied { generation, fragments, migrated, bytes, round_trips, linked } => {
                self.conclude(Event::Patched {
                    generation,
                    fragments: names(fragments),
                    bytes,
                    compile_us: micros(linked),
                    total_us: micros(Instant::now()),
                    round_trips,
                    migrated: names(migrated),
                    save: time,
                })
            }
        }
    }

    fn read_status(&mut self) -> Result<Status> {
        let (generation, differs_from_source) = (self.session.generation(), self.differs_from_source);
        Ok(Status { generation, usage: self.session.usage()?, differs_from_source })
    }

    fn sample(&mut self) -> Result<()> {
        if self.session.is_patching() || self.session.generation() == 0 {
            return Ok(());
        }
        if let Some((_, last)) = self.status.filter(|(next, _)| *next <= Instant::now()) {
            let status = self.read_status()?;
            self.status = Some((Instant::now() + STATUS_SAMPLING, Some(status)));
            if last != Some(status) {
                (self.report)(Event::Status(status));
            }
        }
        if self.watches.is_empty() || self.next_sample > Instant::now() {
            return Ok(());
        }
        // A variable that an edit has taken away may come back with the next.
        let mut watches = std::mem::take(&mut self.watches);
        let present: Vec<_> = watches.iter().map(|(name, _)| self.session.resolve(name)).collect();
        let read = self.session.read(&Vec::from_iter(present.iter().flatten().map(String::as_str)));
        let mut readings = read.as_ref().map(|read| read.clone().map(Vec::into_iter));
        for ((name, last), present) in watches.iter_mut().zip(present) {
            let Ok(readings) = &mut readings else { break };
            let next =
                present.and_then(|_| readings.as_mut().map_err(|why| why.clone())?.next().ok_or_else(String::new));
            match &next {
                _ if last.as_ref() == Some(&next) => {}
                Ok(reading) => (self.report)(Event::Value { name: name.clone(), reading: reading.clone() }),
                Err(why) => self.notice(&format!("`{name}` cannot be read: {why}")),
            }
            *last = Some(next);
        }
        (self.watches, self.next_sample) = (watches, Instant::now() + SAMPLING);
        read.map(|_| ())
    }
}
