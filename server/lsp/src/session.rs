//! The live session: starting and ending it, and turning saves into patches.

mod board;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use autolive_base::Db;
use autolive_ide::Report;
use autolive_live::{Event, Live, Options, Update};
pub(crate) use board::{BoardState, end_of_line};
use serde_json::json;
use tower_lsp_server::ls_types::MessageType;

use crate::documents::Document;
use crate::outbox::{Outbox, Throttle, Topic};
use crate::queue::Queue;
use crate::worker::Worker;

/// Saves that come within this time of each other make one patch.
const TOGETHER: Duration = Duration::from_millis(2);

pub(crate) struct Session {
    pub options: Options,
    pub live: Live<Report>,
    pub board: BoardState,
    /// Tells its news from that of an earlier session.
    ticket: Arc<()>,
    save: Option<Save>,
}

/// The files that have been saved, and are still to be built.
#[derive(Clone, Copy)]
struct Save {
    first: Instant,
    due: Instant,
    /// Whether the user has saved, and so gets an answer even if nothing has changed.
    is_asked_for: bool,
}

pub(crate) fn board_name(options: &Options) -> String {
    if autolive_ide::is_zio(&options.project.entry) { "host".to_owned() } else { options.board.to_string() }
}

impl Session {
    pub(crate) fn patch_due(&self) -> Option<Instant> {
        self.save.map(|save| save.due)
    }
}

/// Work that holds a probe, or lets go of one. It is done in order, on other threads, since a probe can be slow.
#[derive(Default)]
pub(crate) struct Retirement(Option<std::thread::JoinHandle<()>>);

impl Retirement {
    pub(crate) fn then(&mut self, work: impl FnOnce() + Send + 'static) {
        let mut earlier = std::mem::take(self);
        self.0 = Some(std::thread::spawn(move || {
            earlier.wait();
            work()
        }));
    }

    pub(crate) fn wait(&mut self) {
        _ = self.0.take().map(std::thread::JoinHandle::join);
    }
}

/// Lives on the session's thread, and ends with it.
struct Reporter {
    outbox: Outbox,
    queue: Queue,
    ticket: Arc<()>,
    throttle: Throttle,
}

impl Queue {
    /// Does nothing once that session is over.
    fn tell_session(&self, ticket: &Arc<()>, work: impl FnOnce(&mut Worker) + Send + 'static) {
        let ticket = ticket.clone();
        self.tell(move |worker| {
            if worker.session.as_ref().is_some_and(|session| Arc::ptr_eq(&session.ticket, &ticket)) {
                work(worker);
            }
        });
    }
}

impl Reporter {
    fn report(&mut self, event: anyhow::Result<Event<Report>>) {
        let event = event.unwrap_or_else(|error| {
            self.outbox.show(MessageType::ERROR, format!("{error:#}"));
            Event::Notice { message: format!("stopped: {error:#}") }
        });
        match event {
            Event::Output { .. } if !self.throttle.admits() => return,
            Event::Output { .. } | Event::Value { .. } => {}
            // The worker hears first, so that whatever the editor asks in return finds it up to date.
            ref event => {
                let event = event.clone();
                self.queue.tell_session(&self.ticket, |worker| worker.hear(event))
            }
        }
        self.throttle.excuse().into_iter().for_each(|message| self.announce(&Event::Notice { message }));
        self.announce(&event);
    }

    fn announce(&self, event: &Event<Report>) {
        let mut news = json!(event);
        news["summary"] = event.to_string().into();
        self.outbox.announce(Topic::Event, news);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.queue.tell_session(&self.ticket, Worker::end_session);
        self.outbox.announce(Topic::Session, json!({ "state": "stopped" }));
    }
}

impl Worker {
    pub(crate) fn start(&mut self, options: Options) {
        self.end_session();
        let ((free, is_free), outbox, ticket) = (mpsc::channel(), self.outbox.clone(), Arc::new(()));
        self.retirement.then(move || _ = free.send(()));
        let mut reporter = Reporter {
            outbox: outbox.clone(),
            queue: self.queue.clone(),
            ticket: ticket.clone(),
            throttle: Throttle::new(),
        };
        let wait = move |options: &Options| {
            _ = is_free.recv();
            let (board, entry) = (board_name(options), options.project.entry.to_string_lossy());
            outbox.announce(Topic::Session, json!({ "state": "starting", "board": board, "entry": entry }));
        };
        let live = Live::after(options.clone(), wait, move |event| reporter.report(event));
        let save = Some(Save { first: Instant::now(), due: Instant::now(), is_asked_for: true });
        self.workspace.set_running(Some(options.project.entry.clone()));
        self.session = Some(Session { options, live, board: BoardState::default(), ticket, save });
        self.show_board(None);
    }

    pub(crate) fn end_session(&mut self) {
        let Some(Session { live, board, .. }) = self.session.take() else { return };
        self.retirement.then(|| drop(live));
        self.workspace.set_running(None);
        self.show_board(board.trap.map(|trap| trap.path));
    }

    pub(crate) fn note_save(&mut self, paths: &[PathBuf], time: Instant, is_asked_for: bool) {
        let Some(session) = &mut self.session else { return };
        let db = &self.workspace.project(&session.options.project.entry).db;
        if !is_asked_for || paths.iter().any(|path| db.known_file(path).is_some()) {
            let Save { first, is_asked_for: was_asked_for, .. } =
                session.save.unwrap_or(Save { first: time, due: time, is_asked_for });
            session.save =
                Some(Save { first, due: Instant::now() + TOGETHER, is_asked_for: is_asked_for || was_asked_for });
        }
    }

    /// Builds from saved text only, by putting that in the place of each unsaved document for the while.
    pub(crate) fn patch(&mut self) {
        let Some(session) = &mut self.session else { return };
        let Some(Save { first, is_asked_for, .. }) = session.save.take() else { return };
        let entry = session.options.project.entry.clone();
        let project = self.workspace.project(&entry);
        let unsaved = |(path, document): (&PathBuf, &Document)| Some((path.clone(), document.saved.clone()?));
        let unsaved: Vec<_> = self.documents.all().iter().filter_map(unsaved).collect();
        let saved = unsaved.into_iter().map(|(path, saved)| (project.db.file(&path), saved)).collect();
        project.with_texts(saved, |project| {
            if is_asked_for || project.has_changed() {
                let update = project.build(&session.options.board, first);
                let is_sound = matches!(update, Update::Built { .. });
                session.live.send(update);
                is_sound.then(|| session.board.note_sent(first, project.built_texts()));
            }
        });
        self.watch(&entry);
    }
}
