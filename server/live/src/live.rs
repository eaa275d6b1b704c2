//! A session on a thread of its own, so that a slow target never holds up whoever compiles.

mod driver;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::Result;
use autolive_ir::image::Image;

use crate::script::Script;
use crate::{Event, Forecast, Link, Options, Purpose, Reading, Session, Stage};

#[derive(Clone)]
pub enum Program {
    /// With the script that supplies its imports on the simulator.
    Image(Arc<Image>, Option<Arc<Script>>),
    Script(Arc<Script>),
}

/// What a save came to, or what the user asks for.
pub enum Update<D> {
    /// `stage` is where it stopped if it turns out to change no code.
    Built {
        program: Program,
        stage: Stage,
        saved: Instant,
    },
    Broken(Vec<D>),
    /// Starts the last sound image from its beginning.
    Restart,
    /// Reports a variable's value now, and whenever it has changed.
    Watch(String),
    /// With no name, all of them.
    Unwatch(Option<String>),
    Set {
        name: String,
        value: String,
    },
    Status,
    /// Reports the status whenever it has changed.
    WatchStatus,
    /// Gives the qualified names of the program's variables.
    Variables(Reply<Vec<String>>),
    /// Gives the values of those of the variables that can be read now.
    Read(Vec<String>, Reply<Vec<(String, Reading)>>),
    /// Tells what the program would do if it were saved, and changes nothing.
    Forecast(Program, Reply<Forecast>),
    Job(Job),
}

/// It runs on the session's thread, once no patch is under way. It gets no session while the target cannot be reached.
pub type Job = Box<dyn FnOnce(Option<&mut Session>) -> Result<()> + Send>;

/// It is called on the session's thread.
pub type Reply<T> = Box<dyn FnOnce(T) + Send>;

/// Dropping it stops the program, unless that runs on a real board, and lets go of the target.
pub struct Live<D> {
    updates: Option<Sender<Update<D>>>,
    cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl<D: Send + 'static> Live<D> {
    /// An error, which is the last thing that `report` hears, means that the target is gone or was never reached.
    pub fn start(options: Options, report: impl FnMut(Result<Event<D>>) + Send + 'static) -> Live<D> {
        Live::after(options, |_| {}, report)
    }

    /// As `start`, once `wait` has returned on the session's thread.
    pub fn after(
        options: Options,
        wait: impl FnOnce(&Options) + Send + 'static,
        report: impl FnMut(Result<Event<D>>) + Send + 'static,
    ) -> Live<D> {
        if autolive_base::is_zio(&options.project.entry) {
            return Live::spawn(report, move |inbox, _, report| {
                wait(&options);
                crate::script::driver::drive(options.equip, inbox, report)
            });
        }
        let connect = |options: &Options| {
            wait(options);
            options.connect(Purpose::Live)
        };
        Live::over(options, connect, report)
    }

    /// As `start`, with a link of the caller's making.
    pub fn over(
        options: Options,
        connect: impl FnOnce(&Options) -> Result<Box<dyn Link>> + Send + 'static,
        report: impl FnMut(Result<Event<D>>) + Send + 'static,
    ) -> Live<D> {
        Live::spawn(report, move |inbox, cancelled, report| {
            let mut session = Session::new(connect(&options)?, &options)?;
            session.cancelled = cancelled;
            driver::drive(session, &options.board, &inbox, report)
        })
    }

    fn spawn(
        mut report: impl FnMut(Result<Event<D>>) + Send + 'static,
        drive: impl FnOnce(Receiver<Update<D>>, Arc<AtomicBool>, &mut dyn FnMut(Event<D>)) -> Result<()> + Send + 'static,
    ) -> Live<D> {
        let ((updates, inbox), cancelled) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let flag = cancelled.clone();
        let thread = std::thread::spawn(move || {
            let result = drive(inbox, flag.clone(), &mut |event| report(Ok(event)));
            result.err().filter(|_| !flag.load(Ordering::Relaxed)).into_iter().for_each(|error| report(Err(error)));
        });
        Live { updates: Some(updates), cancelled, thread: Some(thread) }
    }

    pub fn send(&self, update: Update<D>) {
        _ = self.updates.as_ref().map(|updates| updates.send(update));
    }
}

impl<D> Drop for Live<D> {
    fn drop(&mut self) {
        self.cancelled.store(true, Ordering::Relaxed);
        self.updates = None;
        _ = self.thread.take().map(JoinHandle::join);
    }
}
