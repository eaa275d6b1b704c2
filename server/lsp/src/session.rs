//! The live session: its commands, and turning saves into patches.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use autolive_base::Files;
use autolive_ide::{Disk, Project, Report, normalise};
use autolive_live::boards::Dialogue;
use autolive_live::{EngineChoice, Event, Live, Update};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tower_lsp_server::ls_types::MessageType;

use crate::worker::{Outgoing, Worker};

pub(crate) struct Session {
    pub entry: PathBuf,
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

/// The one argument of `autolive.start`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Start {
    /// A file or a folder, as a path or a URI.
    path: Option<String>,
    board: Option<String>,
    engine: Option<String>,
    probe: Option<String>,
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
        match (name, arguments.first()) {
            ("autolive.start", Some(Value::String(path))) => {
                self.start(Start { path: Some(path.clone()), ..Start::default() })?
            }
            ("autolive.start", Some(options)) => self.start(Start::deserialize(options)?)?,
            ("autolive.start", None) => self.start(Start::default())?,
            ("autolive.stop", _) => self.session = None,
            ("autolive.restart", _) => {
                self.session.as_ref().context("nothing has been started")?.live.send(Update::Restart)
            }
            _ => bail!("there is no command `{name}`"),
        }
        Ok(())
    }

    fn start(&mut self, Start { path, board, engine, probe }: Start) -> Result<()> {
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
        let mut options = self.project(&entry).options(board.as_deref(), engine)?;
        (options.probe, options.dialogue) = (probe, Arc::new(Editor(self.outbox.clone())));
        // The old session must let go of the probe first.
        self.session = None;
        let outbox = self.outbox.clone();
        let live = Live::start(options, move |event| {
            let event = event.unwrap_or_else(|error| {
                _ = outbox.send(Outgoing::Message(MessageType::ERROR, format!("{error:#}")));
                Event::Notice { message: format!("stopped: {error:#}") }
            });
            _ = serde_json::to_value(event).map(|event| outbox.send(Outgoing::Event(event)));
        });
        self.session = Some(Session { entry, live, save: Some((Instant::now(), true)), is_ahead: false });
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
