//! The thread that owns the databases, and the order in which it does things.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use autolive_ide::{Watcher, Workspace};
use tower_lsp_server::ls_types::MessageType;

use crate::capabilities::Abilities;
use crate::diagnostics::Diagnostics;
use crate::documents::Documents;
use crate::folders::Folders;
use crate::jobs::Job;
use crate::outbox::{Outbox, Refresh};
use crate::queue::{Activity, Message, Queue};
use crate::session::{Retirement, Session};
use crate::settings::Settings;

/// An editor's requests follow its edit at once, and should not find the worker busy with other files.
const QUIET: Duration = Duration::from_millis(5);

pub(crate) struct Worker {
    pub queue: Queue,
    pub outbox: Outbox,
    pub abilities: Abilities,
    pub settings: Settings,
    pub folders: Folders,
    pub documents: Arc<Documents>,
    pub workspace: Workspace,
    pub diagnostics: Diagnostics,
    pub watcher: Option<Watcher>,
    pub session: Option<Session>,
    pub retirement: Retirement,
    pub job: Option<Job>,
    pub last_edit: Instant,
}

/// If one is interrupted, it is still due afterwards.
enum Chore {
    Publish(PathBuf),
    Patch,
    ReadValues,
    Sweep,
    Forecast,
}

impl Worker {
    pub(crate) fn new(queue: Queue, outbox: Outbox) -> Worker {
        let (documents, own) = (Arc::<Documents>::default(), queue.clone());
        let watcher = Watcher::new(move |save| own.urge(move |worker| worker.saved_on_disk(&save)));
        Worker {
            watcher: watcher.inspect_err(|error| outbox.show(MessageType::WARNING, format!("{error:#}"))).ok(),
            workspace: Workspace::new(documents.clone(), queue.interrupt.clone()),
            queue,
            outbox,
            abilities: Abilities::default(),
            settings: Settings::default(),
            folders: Folders::default(),
            documents,
            diagnostics: Diagnostics::default(),
            session: None,
            retirement: Retirement::default(),
            job: None,
            last_edit: Instant::now(),
        }
    }

    /// Messages come first, in their order.
    pub(crate) fn run(mut self, inbox: &Receiver<Message>) {
        loop {
            // Before the look at the inbox, so that an edit which comes just after that still interrupts.
            self.queue.begin(Activity::Chore);
            let chore = self.next_chore();
            let message = match &chore {
                Some((_, due)) => inbox.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
                None => Some(inbox.recv().unwrap_or(None)),
            };
            match (message, chore) {
                (Some(Some(work)), _) => {
                    self.queue.begin(Activity::Duty);
                    self.contain(work);
                }
                (None, Some((chore, _))) => self.attempt(&chore),
                (Some(None), _) | (None, None) => break,
            }
        }
        self.stop();
        self.retirement.wait();
    }

    /// The most urgent of those that are due, or else the next that will be.
    fn next_chore(&self) -> Option<(Chore, Instant)> {
        let (now, session) = (Instant::now(), self.session.as_ref());
        let chores = [
            self.diagnostics.awaited.first().map(|path| (Chore::Publish(path.clone()), now)),
            session.and_then(Session::patch_due).map(|due| (Chore::Patch, due)),
            session.and_then(|session| session.board.reading_due()).map(|due| (Chore::ReadValues, due)),
            self.has_sweeping().then_some((Chore::Sweep, self.last_edit + QUIET)),
            session.and_then(|session| session.board.forecast_due(self.last_edit)).map(|due| (Chore::Forecast, due)),
        ];
        // Nothing may start while a save waits for others to join it.
        let count = if chores[1].is_some() { 2 } else { chores.len() };
        chores.into_iter().take(count).flatten().min_by_key(|(_, due)| (*due).max(now))
    }

    fn attempt(&mut self, chore: &Chore) {
        let is_faulty = self.contain(|worker| match chore {
            Chore::Publish(path) => worker.publish_awaited(path),
            Chore::Patch => {
                worker.queue.begin(Activity::Duty);
                worker.patch()
            }
            Chore::ReadValues => worker.read_values(),
            Chore::Sweep => worker.sweep(),
            Chore::Forecast => worker.forecast(),
        });
        // What has met a fault would only meet it again.
        match chore {
            Chore::Publish(path) if is_faulty => _ = self.diagnostics.awaited.remove(path),
            Chore::Sweep if is_faulty => self.skip_in_sweep(),
            Chore::Forecast if is_faulty => {
                self.session.iter_mut().for_each(|session| session.board.is_forecast_stale = false)
            }
            _ => {}
        }
    }

    /// Tells whether the work has panicked.
    fn contain(&mut self, work: impl FnOnce(&mut Worker)) -> bool {
        let Err(cause) = catch_unwind(AssertUnwindSafe(|| work(self))) else { return false };
        self.workspace.recover();
        let is_faulty = !(self.queue.interrupt.is_raised() && cause.is::<salsa::Cancelled>());
        if is_faulty {
            self.outbox.show(MessageType::ERROR, "autolive met a fault of its own; its log has the details");
        }
        is_faulty
    }

    pub(crate) fn refresh(&self, what: Refresh) {
        if self.abilities.refreshes[what as usize] {
            self.outbox.refresh(what);
        }
    }

    /// Reads again what is at or below the paths.
    pub(crate) fn reload(&mut self, paths: &[PathBuf]) {
        self.workspace.reload(paths);
        self.last_edit = Instant::now();
        self.diagnostics.note_change(paths);
        self.session.iter_mut().for_each(|session| session.board.is_forecast_stale = true);
    }

    /// Has the watcher follow the files that the program has come to know.
    pub(crate) fn watch(&mut self, entry: &std::path::Path) {
        let (Some(watcher), project) = (&mut self.watcher, self.workspace.project(entry)) else { return };
        project.log_checks();
        match watcher.follow(&project.db) {
            Ok(folders) if folders.is_empty() => {}
            Ok(folders) => self.workspace.reload(&folders),
            Err(error) => self.outbox.show(MessageType::WARNING, format!("{error:#}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::task::Poll;

    use autolive_base::Db;

    use super::*;

    fn with_worker(test: impl AsyncFnOnce(&Queue)) {
        let ((queue, inbox), (outbox, _speaker)) = (Queue::new(), Outbox::new());
        let own = queue.clone();
        let worker = std::thread::spawn(move || Worker::new(own, outbox).run(&inbox));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(test(&queue));
        queue.close();
        worker.join().unwrap();
    }

    #[test]
    fn a_panic_fails_its_own_request_and_no_other() {
        with_worker(async |queue| {
            let (faulty, next) = tokio::join!(queue.ask(|_| -> u8 { panic!("a fault") }), queue.ask(|_| 7));
            assert_eq!((faulty.unwrap_err().code.code(), next), (-32603, Ok(7)));
        });
    }

    #[test]
    fn a_cancelled_request_stops_at_its_next_query() {
        with_worker(async |queue| {
            let (begun, has_begun) = std::sync::mpsc::channel();
            let mut endless = Box::pin(queue.ask::<()>(move |worker| {
                let db = worker.view("main.at".as_ref()).db;
                begun.send(()).unwrap();
                loop {
                    db.stop_if_interrupted()
                }
            }));
            assert!(poll_fn(|context| Poll::Ready(endless.as_mut().poll(context))).await.is_pending());
            has_begun.recv().unwrap();
            drop(endless);
            assert_eq!(queue.ask(|worker| worker.queue.interrupt.is_raised()).await, Ok(false));
        });
    }
}
