//! `autolive live`

mod console;
mod plot;

use std::io::{BufRead, IsTerminal};

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use anyhow::Result;
use autolive_ide::{Project, Report, Save, Watcher};
use autolive_live::{Event, Live, Options, Update};
use console::Console;

use crate::{Format, terminal};

enum Input {
    Saved(Save),
    Line(String),
    Quit(Result<()>),
}

const HELP: &str = "Save a file to patch the program, or enter a command:
  watch NAME       shows a variable, or a part of one, as it changes; `unwatch` ends that
  set NAME VALUE   changes it
  status           shows the use of memory
  restart, quit    or r, q";

const SCRIPT_HELP: &str = "Save a file to swap its changed definitions in, or enter `restart` or `quit`.";

pub(crate) fn live(mut project: Project, mut options: Options, format: Format) -> Result<bool> {
    let ((inputs, inbox), help) =
        (mpsc::channel(), if autolive_ide::is_zio(project.entry()) { SCRIPT_HELP } else { HELP });
    let (saves, signals) = (inputs.clone(), inputs.clone());
    let mut watcher = Watcher::new(move |save| _ = saves.send(Input::Saved(save)))?;
    ctrlc::set_handler(move || _ = signals.send(Input::Quit(Ok(()))))?;
    let is_interactive = format == Format::Human && std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let console = Arc::new(Console::default());
    let _closer = console.closer();
    options.dialogue = console.clone();
    let (screen, mut keyboard) = (console.clone(), Some(inputs.clone()));
    let board = options.board.clone();
    let live = Live::start(autolive_console::equip(options), move |event| {
        // Until now the keyboard may have been needed to agree to flashing.
        if let Some(inputs) = keyboard.take().filter(|_| event.is_ok()) {
            if format == Format::Human {
                screen.say(help);
            }
            if let Some(Err(error)) = is_interactive.then(|| screen.open()) {
                _ = inputs.send(Input::Quit(Err(error)));
            }
            let screen = screen.clone();
            std::thread::spawn(move || read_keyboard(&screen, is_interactive, &inputs));
        }
        if let Err(error) = event.and_then(|event| show(&screen, &event, format)) {
            _ = inputs.send(Input::Quit(Err(error)));
        }
    });
    let start = Instant::now();
    project.reload(&watcher.follow(&project.db)?);
    let reports = if format == Format::Human { project.check() } else { Vec::new() };
    if !reports.iter().any(Report::is_error) {
        reports.iter().for_each(|report| console.say(&format!("{}\n", report.rendered)));
    }
    if is_interactive {
        live.send(Update::WatchStatus);
    }
    project.build_for(&live, &board, &mut watcher, start)?;
    loop {
        match inbox.recv()? {
            Input::Saved(save) if project.take(&save) => project.build_for(&live, &board, &mut watcher, save.time)?,
            Input::Saved(_) => {}
            Input::Line(line) if matches!(line.trim(), "q" | "quit") => return Ok(true),
            Input::Line(line) => match command(line.trim()) {
                Some(update) => live.send(update),
                None if line.trim().is_empty() => {}
                None => console.say(help),
            },
            Input::Quit(result) => return result.map(|()| true),
        }
    }
}

fn command(line: &str) -> Option<Update<Report>> {
    let (verb, rest) =
        line.split_once(char::is_whitespace).map_or((line, None), |(verb, rest)| (verb, Some(rest.trim())));
    match (verb, rest) {
        ("r" | "restart", None) => Some(Update::Restart),
        ("status", None) => Some(Update::Status),
        ("watch", Some(name)) => Some(Update::Watch(name.to_owned())),
        ("unwatch", name) => Some(Update::Unwatch(name.map(str::to_owned))),
        ("set", Some(rest)) => {
            let (name, value) = rest.split_once(|c: char| c.is_whitespace() || c == '=')?;
            Some(Update::Set { name: name.to_owned(), value: value.trim_start_matches(['=', ' ']).to_owned() })
        }
        _ => None,
    }
}

fn read_keyboard(console: &Console, is_interactive: bool, inputs: &Sender<Input>) {
    let send = |line| _ = inputs.send(Input::Line(line));
    if is_interactive {
        _ = inputs.send(Input::Quit(console.run(send)));
    } else {
        let lines = std::io::stdin().lock().split(b'\n').map_while(Result::ok);
        lines.for_each(|line| send(String::from_utf8_lossy(&line).into_owned()));
    }
}

fn show(console: &Console, event: &Event<Report>, format: Format) -> Result<()> {
    match format {
        Format::Json => terminal::print(&serde_json::to_string(event)?),
        Format::Human => console.show(event),
    }
}
