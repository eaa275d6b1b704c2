//! A session on a thread of its own, so that a slow target never holds up whoever compiles.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_ir::image::Image;

use crate::{Board, Ending, Event, Happening, Options, Patch, Session, Stage};

/// What a save came to.
pub enum Update<D> {
    /// `stage` is where it stopped if it turns out to change no code.
    Built {
        image: Arc<Image>,
        stage: Stage,
        saved: Instant,
    },
    Broken(Vec<D>),
    /// Starts the last sound image from its beginning.
    Restart,
}

/// Dropping it stops the program, unless that runs on a real board, and lets go of the target.
pub struct Live<D> {
    updates: Option<Sender<Update<D>>>,
    cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl<D: Send + 'static> Live<D> {
    /// An error, which is the last thing that `report` hears, means that the target is lost or was never reached.
    pub fn start(options: Options, mut report: impl FnMut(Result<Event<D>>) + Send + 'static) -> Live<D> {
        let ((updates, inbox), cancelled) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let flag = cancelled.clone();
        let thread = std::thread::spawn(move || {
            let result = options.connect(|link| {
                let mut session = Session::new(link, &options)?;
                session.cancelled = flag.clone();
                Driver {
                    session,
                    board: &options.board,
                    latest: None,
                    line: Vec::new(),
                    report: &mut |event| report(Ok(event)),
                }
                .run(&inbox)
            });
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

struct Driver<'a, 'link, D> {
    session: Session<'link>,
    board: &'a Board,
    latest: Option<Arc<Image>>,
    /// Output that has no line end yet.
    line: Vec<u8>,
    report: &'a mut dyn FnMut(Event<D>),
}

impl<D> Driver<'_, '_, D> {
    fn run(mut self, inbox: &Receiver<Update<D>>) -> Result<()> {
        let mut pause = Duration::ZERO;
        loop {
            match inbox.recv_timeout(pause) {
                Ok(update) => {
                    self.apply(update)?;
                    crate::log(|| match self.session.traffic() {
                        Some(traffic) => {
                            format!("probe: {} bytes written, {} halts", traffic.bytes_written(), traffic.halts())
                        }
                        None => "probe: none".to_owned(),
                    });
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) if matches!(self.board, Board::Chip(_)) => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => return self.session.stop(),
            }
            pause = if self.listen()? {
                Duration::from_micros(200)
            } else {
                (pause * 2).clamp(Duration::from_micros(200), Duration::from_millis(10))
            };
        }
    }

    fn notice(&mut self, message: &str) {
        (self.report)(Event::Notice { message: message.to_owned() });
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
                        (self.report)(Event::Output {
                            text: String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned(),
                        });
                    }
                }),
                Happening::Notice(message) => self.notice(&message),
                Happening::Ended(Ending::Finished(_)) => {
                    self.notice("the program has ended; the next save starts it again")
                }
                Happening::Ended(Ending::Trapped(trap)) => {
                    (self.report)(trap.into());
                    self.notice("the program waits for the next save");
                }
                Happening::Ended(Ending::Lost) => {
                    self.notice("the board was reset, and its state is lost");
                    self.restart();
                }
            }
        }
        Ok(has_news)
    }

    fn restart(&mut self) {
        let Some(image) = self.latest.clone() else { return };
        let event = match self.session.start(&image) {
            Ok(()) => Event::Started {
                board: self.board.to_string(),
                engine: self.session.engine(),
                generation: self.session.generation(),
            },
            Err(error) => Event::Rejected { reason: format!("{error:#}"), diagnostics: Vec::new() },
        };
        self.line.clear();
        (self.report)(event);
    }

    fn apply(&mut self, update: Update<D>) -> Result<()> {
        match update {
            Update::Built { image, stage, saved } => self.bring_up_to(image, stage, saved)?,
            Update::Restart => self.restart(),
            Update::Broken(diagnostics) => {
                let rest =
                    if self.session.can_patch() { "the old code runs on" } else { "nothing runs until they are fixed" };
                (self.report)(Event::Rejected { reason: format!("the program has errors; {rest}"), diagnostics });
            }
        }
        Ok(())
    }

    fn bring_up_to(&mut self, image: Arc<Image>, stage: Stage, saved: Instant) -> Result<()> {
        self.latest = Some(image.clone());
        // The program may have ended since it was last heard from.
        self.listen()?;
        if !self.session.can_patch() {
            self.restart();
            return Ok(());
        }
        let micros = |until: Instant| until.duration_since(saved).as_micros() as u64;
        let event = match self.session.patch(&image)? {
            Patch::Unchanged => Event::Unchanged { stopped_at: stage },
            Patch::Refused(why) => {
                Event::Rejected { reason: format!("{why}; the old code runs on"), diagnostics: Vec::new() }
            }
            Patch::Applied { fragments, bytes, round_trips, linked } => Event::Patched {
                generation: self.session.generation(),
                fragments: fragments.iter().map(|name| name.to_string()).collect(),
                bytes,
                compile_us: micros(linked),
                total_us: micros(Instant::now()),
                round_trips,
                migrated: Vec::new(),
            },
        };
        (self.report)(event);
        Ok(())
    }
}
