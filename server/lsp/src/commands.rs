//! The commands. Nothing else runs a program or touches a board.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use autolive_ide::{Project, is_source, is_zio, normalise};
use autolive_live::boards::{self, Dialogue};
use autolive_live::{Board, EngineChoice, Options, Program, Purpose, Session as Target, Update};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp_server::ls_types::MessageType;

use crate::jobs::Job;
use crate::outbox::{Outbox, Outgoing};
use crate::worker::Worker;

pub(crate) const COMMANDS: [&str; 14] = [
    "autolive.start",
    "autolive.stop",
    "autolive.restart",
    "autolive.flash",
    "autolive.run",
    "autolive.test",
    "autolive.status",
    "autolive.watch",
    "autolive.unwatch",
    "autolive.set",
    "autolive.variables",
    "autolive.boards",
    "autolive.expandMacro",
    "autolive.evaluate",
];

const MOST_CHIPS: usize = 200;

/// The one argument of the commands that run or store a program.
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
    /// A part of the names of the tests to run.
    filter: Option<String>,
}

impl Start {
    fn of(arguments: &[Value]) -> Result<Start> {
        Ok(match arguments.first() {
            Some(Value::String(path)) => Start { path: Some(path.clone()), ..Start::default() },
            Some(Value::Null) | None => Start::default(),
            Some(options) => Start::deserialize(options)?,
        })
    }
}

struct Editor {
    outbox: Outbox,
    /// `None` if the editor cannot show progress.
    is_busy: Option<AtomicBool>,
}

impl Dialogue for Editor {
    fn progress(&self, activity: Option<&str>) {
        let Some(is_busy) = &self.is_busy else {
            return activity.into_iter().for_each(|activity| self.outbox.show(MessageType::INFO, activity));
        };
        is_busy.swap(activity.is_some(), Ordering::Relaxed).then(|| self.outbox.end("board"));
        activity.inspect(|activity| self.outbox.begin("board", activity));
    }

    fn agrees(&self, question: &str) -> bool {
        let (reply, answer) = mpsc::channel();
        self.outbox.send(Outgoing::Question(question.to_owned(), reply));
        answer.recv_timeout(Duration::from_secs(120)) == Ok(true)
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.progress(None);
    }
}

impl Worker {
    pub(crate) fn command(&mut self, name: &str, arguments: &[Value], reply: oneshot::Sender<Result<Value>>) {
        match (name, &self.session) {
            ("autolive.variables", Some(session)) if session.board.has_started => {
                session.live.send(Update::Variables(Box::new(|names| _ = reply.send(Ok(json!(names))))))
            }
            ("autolive.variables", _) => _ = reply.send(Ok(json!([]))),
            ("autolive.expandMacro", _) => _ = reply.send(self.expand_macro(arguments)),
            ("autolive.evaluate", _) => self.evaluate(arguments, reply),
            ("autolive.boards", _) => {
                let text = arguments.first().and_then(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned);
                // The list of chips takes a while to unpack.
                std::thread::spawn(move || {
                    let chips = text.as_deref().map(boards::chips).unwrap_or_default().into_iter().take(MOST_CHIPS);
                    let all = boards::built_in(text.as_deref())
                        .into_iter()
                        .chain(chips.map(|name| (name, "through a probe".into())));
                    reply.send(Ok(all
                        .map(|(name, description)| json!({ "name": name, "description": description }))
                        .collect()))
                });
            }
            _ => _ = reply.send(self.act(name, arguments).map(|()| Value::Null)),
        }
    }

    fn act(&mut self, name: &str, arguments: &[Value]) -> Result<()> {
        let text = |position: usize| arguments.get(position).and_then(Value::as_str).map(str::to_owned);
        let update = match name {
            "autolive.start" => return self.options(&Start::of(arguments)?).map(|options| self.start(options)),
            "autolive.flash" => return self.flash(&Start::of(arguments)?),
            "autolive.run" => return self.start_job("run", &Start::of(arguments)?),
            "autolive.test" => return self.start_job("test", &Start::of(arguments)?),
            "autolive.stop" => {
                self.stop();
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

    pub(crate) fn stop(&mut self) {
        self.job = None;
        self.end_session();
    }

    fn entry(&mut self, path: Option<&str>) -> Result<PathBuf> {
        let Some(path) = path else {
            let open = self.documents.all().keys().filter(|path| path.is_absolute()).min().cloned();
            let found = self.folders.paths.iter().find_map(|folder| Project::entry_in(folder));
            return found
                .or_else(|| Some(self.workspace.home(&open?)))
                .context("there is no main.at, and no file is open");
        };
        let named =
            path.parse().ok().filter(|_| path.starts_with("file:")).and_then(|uri| crate::documents::path_of(&uri));
        let path =
            normalise(&self.folders.paths.first().cloned().unwrap_or_default().join(named.unwrap_or(path.into())));
        if is_source(&path) && self.documents.all().contains_key(&path) {
            self.workspace.survey();
            return Ok(self.workspace.home(&path));
        }
        Ok(Project::open(&path)?.entry().to_owned())
    }

    fn options(&mut self, start: &Start) -> Result<Options> {
        let entry = self.entry(start.path.as_deref())?;
        let engine = start.engine.as_ref().map_or(Ok(EngineChoice::Native), |engine| engine.parse())?;
        let usual = self.settings.board.as_ref().filter(|_| !is_zio(&entry));
        let board = start.board.iter().chain(usual).find(|board| !board.is_empty());
        let options = self.workspace.project(&entry).options(board.map(String::as_str), engine)?;
        let options = autolive_console::equip(options);
        let editor = Editor { outbox: self.outbox.clone(), is_busy: self.abilities.progress.then(AtomicBool::default) };
        Ok(Options { probe: start.probe.clone(), speed_khz: start.speed, dialogue: Arc::new(editor), ..options })
    }

    fn start_job(&mut self, verb: &str, start: &Start) -> Result<()> {
        let options = self.options(start)?;
        let is_taken = self.session.as_ref().is_some_and(|session| session.options.board == options.board);
        if is_taken && matches!(options.board, Board::Chip(_)) {
            bail!("the board is running a live program, which would lose its state; stop that first");
        }
        let flags = [
            ("board", Some(options.board.to_string()).filter(|_| !is_zio(&options.project.entry))),
            ("engine", start.engine.clone()),
            ("probe", start.probe.clone()),
            ("speed", start.speed.map(|speed| speed.to_string())),
            ("filter", start.filter.clone().filter(|_| verb == "test")),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?).into()));
        let file = options.project.entry.file_name().unwrap_or_default().to_string_lossy();
        let title = format!("{verb} {}", start.filter.as_deref().unwrap_or(&file));
        let arguments: Vec<OsString> = [verb.into(), options.project.entry.into()].into_iter().chain(flags).collect();
        self.job = None;
        self.job = Some(Job::start(title, &arguments, self.outbox.clone())?);
        Ok(())
    }

    /// It reads the saved text into a database of its own, on a thread of its own, so that typing goes on.
    fn flash(&mut self, start: &Start) -> Result<()> {
        let running = self.session.as_ref().map(|session| session.options.clone());
        let named = start.path.as_deref().map(|path| self.entry(Some(path))).transpose()?;
        let is_meant =
            |running: &Options| start.board.is_none() && named.is_none_or(|entry| entry == running.project.entry);
        let options = match running.filter(is_meant) {
            Some(options) => options,
            None => self.options(start)?,
        };
        if is_zio(&options.project.entry) {
            bail!("a Zio program runs on the host, and cannot be flashed");
        }
        if options.board == Board::Sim {
            bail!("the simulator has no flash; name a board");
        }
        let flash = move || {
            let built = Project::open(&options.project.entry)?.build(&options.board, Instant::now());
            let Update::Built { program: Program::Image(image, _), .. } = built else {
                bail!("the program has errors")
            };
            let bytes = Target::new(options.connect(Purpose::Flash)?, &options)?.flash(&image, true)?;
            Ok(format!("flashed {bytes} bytes to {}", options.board))
        };
        let outbox = self.outbox.clone();
        self.stop();
        self.retirement.then(move || {
            match std::thread::scope(|scope| autolive_base::spawn_deep(scope, flash).join()) {
                Ok(Ok(done)) => outbox.show(MessageType::INFO, done),
                Ok(Err(error)) => outbox.show(MessageType::ERROR, format!("not flashed: {error:#}")),
                Err(_) => outbox.show(MessageType::ERROR, "not flashed, because of a fault in autolive"),
            }
        });
        Ok(())
    }
}
