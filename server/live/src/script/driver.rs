//! Turns updates into swaps for a running script, and what happens there into events.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_zio::Error;

use super::{Run, Script, Swap};
use crate::boards::Equip;
use crate::{Event, Forecast, Program, Stage, Update};

/// How long a program that has been interrupted may take over its cleanups.
const GRACE: Duration = Duration::from_secs(2);

enum News<D> {
    Update(Update<D>),
    Quit,
    /// Of the run with that number.
    Of(u32, Report),
}

enum Report {
    Output(String),
    /// With the functions that were replaced while they ran.
    Swapped(Result<Vec<String>, Error>),
    Ended(Result<String, Error>),
}

#[derive(Clone)]
struct Save {
    script: Arc<Script>,
    stage: Stage,
    time: Instant,
}

struct Driver<'a, D> {
    equip: Equip,
    news: (SyncSender<News<D>>, Receiver<News<D>>),
    report: &'a mut dyn FnMut(Event<D>),
    /// The number of the last run.
    runs: u32,
    generation: u32,
    /// With the script that it has confirmed.
    run: Option<(Run, Arc<Script>)>,
    /// The last sound one, and whether it is still to be acted on.
    save: Option<(Save, bool)>,
    /// What has been posted to the program, and when.
    pending: Option<(Save, Swap, Instant)>,
}

pub(crate) fn drive<D: Send + 'static>(
    equip: Equip,
    inbox: Receiver<Update<D>>,
    report: &mut dyn FnMut(Event<D>),
) -> Result<()> {
    // A program that prints faster than that is read has to wait.
    let news = mpsc::sync_channel(256);
    let updates = news.0.clone();
    std::thread::spawn(move || {
        inbox.into_iter().map(News::Update).chain([News::Quit]).try_for_each(|it| updates.send(it).ok())
    });
    let mut driver = Driver { equip, news, report, runs: 0, generation: 0, run: None, save: None, pending: None };
    loop {
        match driver.news.1.recv()? {
            News::Update(update) => driver.apply(update),
            News::Of(run, report) if run == driver.runs => driver.hear(report),
            News::Of(..) => {}
            News::Quit => break,
        }
        driver.act()?;
    }
    let (run, asked) = (driver.run.take(), Instant::now());
    run.iter().for_each(|(run, _)| run.handle.interrupt());
    while run.as_ref().is_some_and(|(run, _)| !run.has_ended()) && asked.elapsed() < GRACE {
        if let Ok(News::Of(_, output @ Report::Output(_))) = driver.news.1.recv_timeout(Duration::from_millis(1)) {
            driver.hear(output);
        }
    }
    Ok(())
}

impl<D: Send + 'static> Driver<'_, D> {
    fn notice(&mut self, message: impl Into<String>) {
        (self.report)(Event::Notice { message: message.into() });
    }

    fn apply(&mut self, update: Update<D>) {
        match update {
            Update::Built { program: Program::Script(script), stage, saved } => {
                self.save = Some((Save { script, stage, time: saved }, true))
            }
            Update::Broken(diagnostics) => (self.report)(Event::broken(diagnostics, self.run.is_some())),
            Update::Restart => {
                (self.run, self.pending) = (None, None);
                self.save.iter_mut().for_each(|(_, is_due)| *is_due = true);
            }
            Update::Forecast(Program::Script(new), reply) => {
                reply(self.run.as_ref().map_or(Forecast::Start, |(_, old)| old.swap_to(&new).forecast()))
            }
            Update::Job(job) => _ = job(None),
            Update::Variables(reply) => reply(Vec::new()),
            Update::Read(_, reply) => reply(Vec::new()),
            Update::Watch(_) | Update::Unwatch(_) | Update::Set { .. } | Update::Status => {
                self.notice("that is for Auto programs; to change a variable here, edit its `def`")
            }
            Update::WatchStatus | Update::Built { .. } | Update::Forecast(..) => {}
        }
    }

    /// One swap is under way at a time.
    fn act(&mut self) -> Result<()> {
        let Some((save, is_due @ true)) = self.save.as_mut().filter(|_| self.pending.is_none()) else { return Ok(()) };
        *is_due = false;
        let save = save.clone();
        let Some((run, confirmed)) = &mut self.run else { return self.start(save) };
        let mut swap = confirmed.swap_to(&save.script);
        run.serve_from(save.script.clone());
        if swap.reloads.is_empty() {
            *confirmed = save.script;
            (self.report)(Event::Unchanged { stopped_at: save.stage, save: save.time });
            swap.notices().into_iter().for_each(|notice| self.notice(notice));
            return Ok(());
        }
        let (news, number, reloads) = (self.news.0.clone(), self.runs, std::mem::take(&mut swap.reloads));
        self.pending = Some((save, swap, Instant::now()));
        run.handle.reload(reloads, move |result| _ = news.send(News::Of(number, Report::Swapped(result))));
        Ok(())
    }

    fn start(&mut self, save: Save) -> Result<()> {
        (self.runs, self.generation) = (self.runs + 1, self.generation + 1);
        let (number, lines, end) = (self.runs, self.news.0.clone(), self.news.0.clone());
        let output = move |line| _ = lines.send(News::Of(number, Report::Output(line)));
        let run = Run::start(save.script.clone(), self.equip.clone(), output, move |result| {
            _ = end.send(News::Of(number, Report::Ended(result)))
        })?;
        self.run = Some((run, save.script));
        (self.report)(Event::Started {
            board: "host".into(),
            engine: "zio",
            generation: self.generation,
            save: Some(save.time),
        });
        Ok(())
    }

    fn hear(&mut self, report: Report) {
        match report {
            Report::Output(text) => (self.report)(Event::Output { text }),
            Report::Swapped(result) => self
                .pending
                .take()
                .into_iter()
                .zip([result])
                .for_each(|(pending, result)| self.swapped(pending, result)),
            Report::Ended(result) => {
                match result {
                    Ok(value) if value == "nil" => {}
                    Ok(text) => (self.report)(Event::Output { text }),
                    Err(error) => (self.report)(trap(error)),
                }
                self.run = None;
                match (self.pending.take(), &mut self.save) {
                    (Some(_), Some((_, is_due))) => *is_due = true,
                    _ => self.notice("the program has ended; the next save starts it again"),
                }
            }
        }
    }

    fn swapped(&mut self, (save, swap, posted): (Save, Swap, Instant), result: Result<Vec<String>, Error>) {
        let Some((run, confirmed)) = &mut self.run else { return };
        let running = match result {
            Ok(running) => running,
            Err(error) => {
                run.serve_from(confirmed.clone());
                let place = error.location.as_ref().map(|location| format!(" at {location}")).unwrap_or_default();
                let reason = format!("{}{place}; the old code runs on", error.message);
                return (self.report)(Event::Rejected { reason, diagnostics: Vec::new() });
            }
        };
        (*confirmed, self.generation) = (save.script, self.generation + 1);
        let micros = |until: Instant| until.saturating_duration_since(save.time).as_micros() as u64;
        (self.report)(Event::Patched {
            generation: self.generation,
            fragments: swap.fragments.clone(),
            bytes: swap.bytes,
            compile_us: micros(posted),
            total_us: micros(Instant::now()),
            round_trips: 0,
            migrated: Vec::new(),
            save: save.time,
        });
        running
            .iter()
            .for_each(|name| self.notice(format!("the call of `{name}` that is under way goes on with its old code")));
        swap.notices().into_iter().for_each(|notice| self.notice(notice));
    }
}

fn trap<D>(Error { message, location, trace, .. }: Error) -> Event<D> {
    let (file, line) = location.map(|location| (location.file.display().to_string(), location.line)).unzip();
    let calls = trace
        .iter()
        .map(|call| format!("{} at {}", call.function.as_deref().unwrap_or("the top level"), call.location));
    Event::Trap { message, file, line, trace: calls.collect() }
}
