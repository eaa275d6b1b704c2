//! What `zio.board` can ask for.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use autolive_base::auto_spelling;
use autolive_ide::{Project, is_zio};
use autolive_live::{Event, Options, Session, Update};
use autolive_zio::{Context, Error, Value};

use crate::connection::Connection;
use crate::news::{Unread, in_full};
use crate::{Console, Defaults, lock};

/// How long a start waits for the set-up to end, when a main loop follows it and when none does.
const SET_UP: [Duration; 2] = [Duration::from_secs(10), Duration::from_millis(500)];

type Answer<T = Value> = Result<T, Error>;

fn failed(why: impl std::fmt::Display) -> Error {
    Error::named("board-error", format!("{why:#}"))
}

fn name(value: &Value) -> Answer<String> {
    match value {
        Value::Str(name) | Value::Symbol(name) | Value::Keyword(name) => Ok(auto_spelling(name).into()),
        _ => Err(value.type_error("symbol, keyword or string")),
    }
}

/// Milliseconds after the start. `None` for a time beyond the clock.
fn after(start: Instant, millis: &Value) -> Answer<Option<Instant>> {
    let millis = match *millis {
        Value::Int(whole) => whole as f64,
        Value::Float(float) => float,
        _ => return Err(millis.type_error("number")),
    };
    Ok(Duration::try_from_secs_f64(millis.max(0.0) / 1000.0).ok().and_then(|time| start.checked_add(time)))
}

fn record<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (Value::Keyword(key.into()), value)).into())
}

fn texts(all: impl IntoIterator<Item = String>) -> Value {
    Value::Vector(all.into_iter().map(Value::Str).collect())
}

impl Console {
    pub(crate) fn request(&self, context: &mut Context, arguments: &[Value]) -> Answer {
        let (request, number, rest) = match arguments {
            [Value::Keyword(request), Value::Map(options)] if request == "connect" => {
                return self.connect(context, options);
            }
            [Value::Keyword(request), Value::Int(number), rest @ ..] => (request.as_str(), *number as usize, rest),
            _ => return Err(Error::named("type-error", "type error: expected a board, as connect gives it")),
        };
        let connection = lock(&self.connections).get(number).cloned().flatten();
        let board = connection.ok_or_else(|| failed("the board has been disconnected"))?;
        match (request, rest) {
            ("disconnect", []) => {
                lock(&self.connections)[number] = None;
                board.close();
                Ok(Value::Nil)
            }
            ("restart", []) => {
                _ = board.news.check();
                board.news.wait(context, None, |unread| Some((unread.outcomes.clear(), unread.lines.clear())))?;
                board.send(Update::Restart);
                board.await_start(context).map(|_| Value::Nil)
            }
            ("globals", []) => board.ask(context, |session| Ok(Ok(texts(session.variables())))),
            ("read", [Value::Vector(names)]) => {
                let names = names.iter().map(name).collect::<Answer<Vec<_>>>()?;
                board.ask(context, move |session| Ok(session.read_data(&names)?.map(Value::Vector)))
            }
            ("write", [path, value]) => {
                let (path, value) = (name(path)?, value.clone());
                board.ask(context, move |session| Ok(session.write_data(&path, &value)?.map(|()| Value::Nil)))
            }
            ("call", [function, arguments @ ..]) => {
                let (function, arguments) = (name(function)?, arguments.to_vec());
                board.ask(context, move |session| session.call(&function, &arguments))
            }
            ("clock", [until]) => {
                board.news.wait(context, after(board.opened, until)?, |_| None::<()>)?;
                Ok(Value::Float(board.opened.elapsed().as_secs_f64() * 1000.0))
            }
            ("line", [Value::Str(text), patience]) => {
                let holding = |unread: &mut Unread| {
                    std::iter::from_fn(|| unread.lines.pop_front()).find(|line| line.contains(text))
                };
                let line = board.news.wait(context, after(Instant::now(), patience)?, holding)?;
                line.map(Value::Str)
                    .ok_or_else(|| Error::named("board-timeout", format!("no line of output has held {text:?}")))
            }
            ("lines", []) => Ok(texts(
                board.news.wait(context, None, |unread| Some(std::mem::take(&mut unread.lines)))?.unwrap_or_default(),
            )),
            ("outcome", [patience]) => board.outcome(context, after(Instant::now(), patience)?),
            _ => Err(Error::new(format!("there is no such request as :{request} with these arguments"))),
        }
    }

    fn connect(&self, context: &mut Context, options: &[(Value, Value)]) -> Answer {
        let (defaults, options) = (self.defaults.clone(), options.to_vec());
        let board = Connection::start(move || open(defaults, options)).map_err(failed)?;
        let started = board.await_start(context)?;
        let folder = board.ask(context, |session| {
            Ok(Ok(session.entry().parent().unwrap_or(session.entry()).display().to_string()))
        })?;
        let mut connections = lock(&self.connections);
        connections.push(Some(Arc::new(board)));
        Ok(Value::Vector(vec![Value::Int(connections.len() as i64 - 1), started, Value::Str(folder)]))
    }
}

fn open(mut chosen: Defaults, options: Vec<(Value, Value)>) -> anyhow::Result<(Project, Options)> {
    let mut path = None;
    for (key, value) in options {
        match (if let Value::Keyword(key) = &key { key.as_str() } else { "" }, value) {
            ("path", Value::Str(given)) => path = Some(chosen.folder.join(given)),
            ("board", Value::Str(board)) => chosen.board = Some(board),
            ("engine", Value::Str(engine)) => chosen.engine = engine.parse()?,
            ("probe", Value::Str(probe)) => chosen.probe = Some(probe),
            ("speed", Value::Int(khz)) if let Ok(khz) = khz.try_into() => chosen.speed_khz = Some(khz),
            _ => bail!("the options are :path, :board, :engine and :probe, which are strings, and :speed, in kHz"),
        }
    }
    let nearest = || chosen.folder.ancestors().filter_map(Project::entry_in).find(|entry| !is_zio(entry));
    let path = path
        .or_else(nearest)
        .with_context(|| format!("there is no main.at in or above {}", chosen.folder.display()))?;
    let project = Project::open(&path)?;
    ensure!(!is_zio(project.entry()), "{} is not an Auto program", path.display());
    let options = project.options(chosen.board.as_deref(), chosen.engine)?;
    Ok((project, Options { probe: chosen.probe, speed_khz: chosen.speed_khz, dialogue: chosen.dialogue, ..options }))
}

impl Connection {
    /// Has the session's thread do the job, whose inner error is for the script.
    fn ask<T: Send + 'static>(
        &self,
        context: &mut Context,
        job: impl FnOnce(&mut Session) -> anyhow::Result<Result<T, String>> + Send + 'static,
    ) -> Answer<T> {
        self.news.check()?;
        let ((reply, answer), news) = (mpsc::channel(), self.news.clone());
        self.send(Update::Job(Box::new(move |session| {
            let done = session.map_or_else(|| Ok(Err("the board cannot be reached".into())), job);
            let (answer, outcome) = match done {
                Ok(answer) => (answer, Ok(())),
                Err(lost) => (Err(format!("{lost:#}")), Err(lost)),
            };
            news.announce(|| _ = reply.send(answer));
            outcome
        })));
        let answer = self.news.wait(context, None, |_| answer.try_recv().ok())?;
        answer.ok_or_else(|| failed("there was no answer"))?.map_err(failed)
    }

    /// Of the next save or start that has not been asked about.
    fn outcome(&self, context: &mut Context, until: Option<Instant>) -> Answer {
        let event = self.news.wait(context, until, |unread| unread.outcomes.pop_front())?;
        let event = event.ok_or_else(|| Error::named("board-timeout", "nothing has been saved"))?;
        let kind = |name: &str| ("event", Value::Keyword(name.into()));
        Ok(match event {
            Event::Started { board, engine, .. } => {
                record([kind("started"), ("board", Value::Str(board)), ("engine", Value::Str(engine.into()))])
            }
            Event::Patched { fragments, migrated, total_us, .. } => record([
                kind("patched"),
                ("fragments", texts(fragments)),
                ("migrated", texts(migrated)),
                ("ms", Value::Float(total_us as f64 / 1000.0)),
            ]),
            Event::Rejected { .. } => return Err(Error::named("board-rejected", in_full(&event))),
            _ => record([kind("unchanged")]),
        })
    }

    /// Until the variables have their first values.
    fn await_start(&self, context: &mut Context) -> Answer {
        let (started, start) = (self.outcome(context, None)?, Instant::now());
        while let Some(has_loop) = self.ask(context, |session| Ok(Ok(session.is_setting_up())))?
            && start.elapsed() < SET_UP[usize::from(!has_loop)]
        {
            self.news.wait(context, Some(Instant::now() + Duration::from_millis(1)), |_| None::<()>)?;
        }
        Ok(started)
    }
}
