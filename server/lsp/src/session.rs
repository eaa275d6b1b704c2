//! The live session: its commands, and turning saves into patches.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use autolive_base::Files;
use autolive_ide::{Disk, Project, Report, normalise};
use autolive_live::boards::Dialogue;
use autolive_live::{Board, EngineChoice, Event, Live, Options, Purpose, Session as Target, Update};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tower_lsp_server::ls_types::MessageType;

use crate::worker::{Outgoing, Worker};

pub(crate) struct Session {
    pub entry: PathBuf,
    options: Options,
    live: Live<Report>,
    /// When the save that waits to be built was made, and whether the editor has told of it.
    save: Option<(Instant, bool)>,
    /// Whether the last patch came of a change on disk that the editor has not told of. It may yet.
    is_ahead: bool,
}

impl Session {
    pub(crate) fn has_save(&self) -> bool {
        self.save.is_some()
    }
}

/// The one argument of `autolive.start` and `autolive.flash`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    /// A file or a folder, as a path or a URI.
    path: Option<String>,
    board: Option<String>,
    engine: Option<String>,
    probe: Option<String>,
    /// In kHz.
    speed: Option<u32>,
}

impl Start {
    fn of(arguments: &[Value]) -> Result<Start> {
        Ok(match arguments.first() {
            Some(Value::String(path)) => Start { path: Some(path.clone()), ..Start::default() },
            Some(options) => Start::deserialize(options)?,
            None => Start::default(),
        })
    }
}

struct Editor(UnboundedSender<Outgoing>);

impl Dialogue for Editor {
    fn progress(&self, activity: Option<&str>) {
        activity.map(|activity| self.0.send(Outgoing::Message(MessageType::INFO, activity.to_owned())));
    }

    fn agrees(&self, question: &str) -> bool {
        let (reply, answer) = mpsc::channel();
        self.0.send(Outgoing::Question(question.to_owned(), reply)).is_ok()
            && answer.recv_timeout(std::time::Duration::from_secs(120)) == Ok(true)
    }
}

impl Worker {
    pub(crate) fn command(&mut self, name: &str, arguments: &[Value]) -> Result<()> {
        let text = |position: usize| arguments.get(position).and_then(Value::as_str).map(str::to_owned);
        let update = match name {
            "autolive.start" => return self.start(Start::of(arguments)?),
            "autolive.flash" => return self.flash(Start::of(arguments)?),
            "autolive.stop" => {
                self.session = None;
                return Ok(());
            }
            "autolive.restart" => Update::Restart,
            "autolive.status" => Update::Status,
            "autolive.watch" => Update::Watch(text(0).context("it takes the name of a variable")?),
            "autolive.unwatch" => Update::Unwatch(text(0)),
            "autolive.set" => {
                let (name, value) =
                    text(0).zip(text(1)).context("it takes the name of a variable, and the text of a value")?;
                Update::Set { name, value }
            }
            _ => bail!("there is no command `{name}`"),
        };
        self.session.as_ref().context("nothing has been started")?.live.send(update);
        Ok(())
    }

    fn options(&mut self, Start { path, board, engine, probe, speed }: Start) -> Result<Options> {
        let path = path.map(|path| {
            path.parse()
                .ok()
                .filter(|_| path.starts_with("file:"))
                .and_then(|uri| crate::documents::path_of(&uri))
                .unwrap_or(path.into())
        });
        let entry = match path.map(|path| normalise(&self.root.clone().unwrap_or_default().join(path))) {
            Some(path) if let Some(home) = self.homes.get(&path) => home.clone(),
            Some(path) => Project::open(&path)?.entry().to_owned(),
            None => self
                .root
                .as_deref()
                .and_then(Project::entry_in)
                .or(self.homes.values().min().cloned())
                .context("there is no main.at, and no file is open")?,
        };
        let engine = engine.map_or(Ok(EngineChoice::Native), |engine| engine.parse())?;
        let options = self.project(&entry).options(board.as_deref(), engine)?;
        Ok(Options { probe, speed_khz: speed, dialogue: Arc::new(Editor(self.outbox.clone())), ..options })
    }

    /// It reads the saved text into a database of its own, on a thread of its own, so that typing goes on.
    fn flash(&mut self, start: Start) -> Result<()> {
        let running = self.session.as_ref().map(|session| session.options.clone());
        let options = match running.filter(|_| start.board.is_none() && start.path.is_none()) {
            Some(options) => options,
            None => self.options(start)?,
        };
        if options.board == Board::Sim {
            bail!("the simulator has no flash; name a board");
        }
        let (outbox, session) = (self.outbox.clone(), self.session.take());
        let flash = move || {
            // The old session must let go of the probe first.
            drop(session);
            let built = Project::open(&options.project.entry)?.build(Instant::now());
            let Update::Built { image, .. } = built else { bail!("the program has errors") };
            let bytes = Target::new(options.connect(Purpose::Flash)?, &options)?.flash(&image, true)?;
            Ok(format!("flashed {bytes} bytes to {}", options.board))
        };
        std::thread::spawn(move || {
            let message = match std::thread::scope(|scope| autolive_base::spawn_deep(scope, flash).join()) {
                Ok(Ok(done)) => Outgoing::Message(MessageType::INFO, done),
                Ok(Err(error)) => Outgoing::Message(MessageType::ERROR, format!("not flashed: {error:#}")),
                Err(_) => Outgoing::Message(MessageType::ERROR, "not flashed, because of a fault in autolive".into()),
            };
            _ = outbox.send(message);
        });
        Ok(())
    }

    fn start(&mut self, start: Start) -> Result<()> {
        let options = self.options(start)?;
        // The old session must let go of the probe first.
        self.session = None;
        let outbox = self.outbox.clone();
        let live = Live::start(options.clone(), move |event| {
            let event = event.unwrap_or_else(|error| {
                _ = outbox.send(Outgoing::Message(MessageType::ERROR, format!("{error:#}")));
                Event::Notice { message: format!("stopped: {error:#}") }
            });
            _ = serde_json::to_value(event).map(|event| outbox.send(Outgoing::Event(event)));
        });
        self.session = Some(Session {
            entry: options.project.entry.clone(),
            options,
            live,
            save: Some((Instant::now(), true)),
            is_ahead: false,
        });
        Ok(())
    }

    pub(crate) fn note_save(&mut self, paths: &[PathBuf], time: Instant, is_told: bool) {
        let Some(session) = &mut self.session else { return };
        let db = self.projects.get(&session.entry).map(|project| &project.db);
        if !is_told || paths.iter().any(|path| db.is_some_and(|db| db.known_file(path).is_some())) {
            session.save = Some(session.save.map_or((time, is_told), |(first, was_told)| (first, was_told || is_told)));
        }
    }

    /// Builds from saved text only, by putting that in the place of each unsaved document for the while.
    pub(crate) fn patch(&mut self) {
        let Some(session) = &mut self.session else { return };
        let (Some((time, is_told)), Some(project)) = (session.save.take(), self.projects.get_mut(&session.entry))
        else {
            return;
        };
        let dirty: Vec<_> = self
            .documents
            .all()
            .iter()
            .filter(|(_, document)| document.is_dirty)
            .map(|(path, _)| path.clone())
            .collect();
        for path in &dirty {
            let file = autolive_base::Db::file(&project.db, path);
            project.db.set_content(file, Disk.read(path));
        }
        // One save is heard of twice, from the disk and from the editor, in either order.
        let (has_changed, was_ahead) = (project.has_changed(), session.is_ahead);
        session.is_ahead = !is_told && (has_changed || was_ahead);
        if has_changed || is_told && !was_ahead {
            session.live.send(project.build(time));
        }
        project.reload(&dirty);
        let entry = session.entry.clone();
        self.watch(&entry);
    }
}
