//! Talking to a person. Only a program's own output, and what a command is asked to print, goes to the standard output.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

use anstream::eprintln;
use anyhow::Result;
use autolive_ide::{Project, Report};
use autolive_live::Event;
use autolive_live::boards::Dialogue;
use indicatif::{ProgressBar, ProgressStyle};

pub(crate) const RED: &str = "\x1b[1;31m";
pub(crate) const GREEN: &str = "\x1b[1;32m";
pub(crate) const YELLOW: &str = "\x1b[1;33m";
pub(crate) const DIM: &str = "\x1b[2m";

pub(crate) fn status(colour: &str, word: &str, rest: &str) {
    eprintln!("{colour}{word}\x1b[0m: {rest}");
}

pub(crate) fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?)
}

/// Tells whether there was no error.
pub(crate) fn show_reports(reports: &[Report]) -> bool {
    anstream::eprint!("{}", rendered(reports));
    !reports.iter().any(Report::is_error)
}

pub(crate) fn show_event(event: &Event<Report>) {
    eprintln!("{}", render(event));
}

pub(crate) fn render(event: &Event<Report>) -> String {
    let (colour, reports) = match event {
        Event::Started { .. } | Event::Patched { .. } => (GREEN, &[][..]),
        Event::Rejected { diagnostics, .. } => (RED, &diagnostics[..]),
        Event::Trap { .. } => (RED, &[][..]),
        Event::Notice { .. } | Event::RolledBack { .. } => (YELLOW, &[][..]),
        Event::Output { .. } | Event::Unchanged { .. } => ("", &[][..]),
        Event::Value { .. } | Event::Unwatched { .. } | Event::Status(_) => ("", &[][..]),
    };
    let text = event.to_string();
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    format!("{}{colour}{first}\x1b[0m{rest}", rendered(reports))
}

fn rendered(reports: &[Report]) -> String {
    reports.iter().map(|report| format!("{}\n\n", report.rendered)).collect()
}

/// For text that does not go through `anstream`.
pub(crate) fn coloured(colour: &str, text: &str) -> String {
    match anstream::AutoStream::choice(&std::io::stderr()) {
        anstream::ColorChoice::Never => text.to_owned(),
        _ => format!("{colour}{text}\x1b[0m"),
    }
}

/// Freeing a large database piece by piece takes longer than leaving it to the end of the process.
pub(crate) fn keep(project: Project) -> &'static Project {
    Box::leak(Box::new(project))
}

#[derive(Default)]
pub(crate) struct Terminal {
    spinner: Mutex<Option<ProgressBar>>,
}

impl Dialogue for Terminal {
    fn progress(&self, activity: Option<&str>) {
        let started = activity.map(|activity| {
            let spinner = ProgressBar::new_spinner().with_message(activity.to_owned());
            if spinner.is_hidden() {
                eprintln!("{activity}")
            } else {
                spinner.enable_steady_tick(Duration::from_millis(100))
            }
            spinner
        });
        let ended = self.spinner.lock().ok().and_then(|mut spinner| std::mem::replace(&mut *spinner, started));
        ended.inspect(ProgressBar::finish_and_clear);
    }

    fn advance(&self, done: u64, total: u64) {
        const BAR: &str = "{msg} [{bar:32}] {bytes} of {total_bytes}";
        if let (Ok(Some(bar)), Ok(style)) = (self.spinner.lock().as_deref(), ProgressStyle::with_template(BAR)) {
            bar.set_style(style.progress_chars("=> "));
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    fn tell(&self, notice: &str) {
        show_event(&Event::Notice { message: notice.to_owned() });
    }

    fn agrees(&self, question: &str) -> bool {
        std::io::stdin().is_terminal() && {
            anstream::eprint!("{question} [y/N] ");
            std::io::stdin()
                .lines()
                .next()
                .is_some_and(|answer| answer.is_ok_and(|answer| matches!(answer.trim(), "y" | "Y" | "yes")))
        }
    }
}
