//! `autolive live`

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use anyhow::Result;
use autolive_ide::{Project, Report, Watcher};
use autolive_live::{Event, Live, Options, Update};

use crate::{Format, terminal};

enum Input {
    Saved(Vec<PathBuf>, Instant),
    Restart,
    Quit(Result<()>),
}

pub(crate) fn live(mut project: Project, options: Options, format: Format) -> Result<bool> {
    let (inputs, inbox) = mpsc::channel();
    let (saves, signals) = (inputs.clone(), inputs.clone());
    let mut watcher = Watcher::new(move |paths, time| _ = saves.send(Input::Saved(paths, time)))?;
    ctrlc::set_handler(move || _ = signals.send(Input::Quit(Ok(()))))?;
    let mut keyboard = Some(inputs.clone());
    let live = Live::start(options, move |event| {
        // Until now the keyboard may have been needed to agree to flashing.
        if let Some(inputs) = keyboard.take() {
            std::thread::spawn(move || read_keyboard(&inputs));
            if format == Format::Human && event.is_ok() {
                anstream::eprintln!("Save a file to patch the program. Enter `r` to restart it, or `q` to quit.");
            }
        }
        if let Err(error) = event.and_then(|event| show(&event, format)) {
            _ = inputs.send(Input::Quit(Err(error)));
        }
    });
    let mut saved = Instant::now();
    project.reload(&watcher.follow(&project.db)?);
    if format == Format::Human && project.check().iter().all(|report| !report.is_error()) {
        terminal::show_reports(&project.check());
    }
    loop {
        live.send(project.build(saved));
        if project.reload(&watcher.follow(&project.db)?) {
            continue;
        }
        loop {
            match inbox.recv()? {
                Input::Saved(paths, time) => {
                    project.reload(&paths);
                    saved = time;
                    break;
                }
                Input::Restart => live.send(Update::Restart),
                Input::Quit(result) => return result.map(|()| true),
            }
        }
    }
}

/// A line with `r` restarts the program, and one with `q` quits.
fn read_keyboard(inputs: &Sender<Input>) {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        match line.trim() {
            "r" | "restart" => _ = inputs.send(Input::Restart),
            "q" | "quit" => _ = inputs.send(Input::Quit(Ok(()))),
            _ => {}
        }
    }
}

fn show(event: &Event<Report>, format: Format) -> Result<()> {
    use std::io::Write;
    match (format, event) {
        (Format::Json, _) => terminal::print(&serde_json::to_string(event)?)?,
        (Format::Human, Event::Output { text }) => writeln!(std::io::stdout(), "{text}")?,
        (Format::Human, _) => terminal::show_event(event),
    }
    Ok(())
}
