//! What the editor shows of the running program: its values, its trap, how the text differs from it, and what a save
//! would do. The session's thread is only ever told things, and answers through the queue.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use autolive_base::{File, TextRange, TextSize};
use autolive_ide::drift::{Baseline, follow_line};
use autolive_ide::{Report, Texts};
use autolive_live::{Event, Forecast, Reading, Update};
use tower_lsp_server::ls_types::{Diagnostic, DiagnosticSeverity, NumberOrString};

use super::Session;
use crate::outbox::Refresh;
use crate::view::View;
use crate::worker::Worker;

const READING_INTERVAL: Duration = Duration::from_millis(250);
/// All are copied at one safe point, so more would hold the program up.
const MOST_VALUES: usize = 64;
/// A forecast compiles the program, so it waits for a pause in the typing.
const FORECAST_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct BoardState {
    pub has_started: bool,
    /// The sound saves that the session has not answered yet, by their times.
    sent: VecDeque<(Instant, Arc<Texts>)>,
    runs: Option<Arc<Texts>>,
    /// What a rollback goes back to.
    ran: Option<Arc<Texts>>,
    is_rolled_back: bool,
    /// Of `runs`, for the files that have been asked about.
    baselines: HashMap<PathBuf, Baseline>,
    pub trap: Option<Trap>,

    /// The variables that hints were last asked for, with the latest first.
    shown: Vec<(PathBuf, String)>,
    values: HashMap<String, String>,
    /// `None` while a reading is under way.
    next_reading: Option<Instant>,

    /// Nothing is forecast for an editor that shows no lenses.
    wants_forecast: bool,
    pub is_forecast_stale: bool,
    /// The inner `None` is for a program with errors.
    forecast: Option<Option<Forecast>>,
}

#[derive(Clone)]
pub(crate) struct Trap {
    pub path: PathBuf,
    /// The text that was running, and the line of that.
    text: Arc<str>,
    line: usize,
    message: String,
}

impl Trap {
    pub(crate) fn diagnostic(self, view: View, file: File) -> Option<Diagnostic> {
        Some(Diagnostic {
            range: view.range(file, follow_line(&self.text, self.line, file.text(view.db))?),
            severity: Some(DiagnosticSeverity::ERROR),
            code: Some(NumberOrString::String("trap".into())),
            source: Some("autolive".into()),
            message: self.message,
            ..Default::default()
        })
    }
}

pub(crate) fn end_of_line(text: &str, offset: TextSize) -> TextSize {
    offset + TextSize::of(text[offset.into()..].split('\n').next().unwrap_or_default())
}

impl BoardState {
    pub(crate) fn reading_due(&self) -> Option<Instant> {
        self.next_reading.filter(|_| !self.shown.is_empty())
    }

    pub(crate) fn forecast_due(&self, last_edit: Instant) -> Option<Instant> {
        (self.has_started && self.wants_forecast && self.is_forecast_stale).then_some(last_edit + FORECAST_DELAY)
    }

    pub(super) fn note_sent(&mut self, save: Instant, texts: Texts) {
        // Only so many can be under way. The rest were refused.
        self.sent.truncate(7);
        self.sent.push_front((save, Arc::new(texts)));
    }

    pub(crate) fn forget(&mut self, path: &Path) {
        self.shown.retain(|(own, _)| own != path);
        self.baselines.remove(path);
    }

    fn run(&mut self, texts: Option<Arc<Texts>>) {
        self.runs = texts;
        self.baselines.clear();
    }

    fn run_save(&mut self, save: Option<Instant>) {
        self.run(self.sent.iter().find(|(time, _)| Some(*time) == save).map(|(_, texts)| texts.clone()));
    }

    fn text(&self, path: &Path) -> Option<Arc<str>> {
        Some(self.runs.as_ref()?.iter().find(|(own, _)| own == path)?.1.clone())
    }

    fn hear(&mut self, event: Event<Report>) {
        match event {
            Event::Started { save, .. } => {
                self.run_save(save);
                self.next_reading = self.next_reading.or((!self.has_started).then(Instant::now));
                (self.has_started, self.trap, self.is_rolled_back) = (true, None, false);
            }
            Event::Patched { save, .. } => {
                (self.ran, self.trap, self.is_rolled_back) = (self.runs.take(), None, false);
                self.run_save(Some(save));
            }
            Event::Unchanged { save, .. } => {
                self.trap.take_if(|_| std::mem::take(&mut self.is_rolled_back));
                self.run_save(Some(save));
            }
            Event::RolledBack { .. } => {
                let earlier = self.ran.take();
                self.run(earlier);
                self.is_rolled_back = true;
                self.trap
                    .iter_mut()
                    .for_each(|trap| trap.message.push_str("\nthe board has gone back to the code before this"));
            }
            Event::Trap { file: Some(ref file), line: Some(line), .. } => {
                let (path, line) = (PathBuf::from(file), line.saturating_sub(1) as usize);
                self.trap = self.text(&path).map(|text| Trap { path, text, line, message: event.to_string() });
            }
            _ => {}
        }
        self.is_forecast_stale = true;
    }
}

impl Worker {
    pub(super) fn hear(&mut self, event: Event<Report>) {
        let Some(Session { board, .. }) = &mut self.session else { return };
        let old_trap = board.trap.as_ref().map(|trap| trap.path.clone());
        board.hear(event);
        self.show_board(old_trap);
    }

    /// Has the editor look again.
    pub(super) fn show_board(&mut self, old_trap: Option<PathBuf>) {
        let trap = self.session.as_ref().and_then(|session| session.board.trap.as_ref()).map(|trap| &trap.path);
        let homes = old_trap.iter().chain(trap).filter_map(|path| self.workspace.known_home(path).cloned());
        let homes: Vec<_> = homes.collect();
        self.workspace.stale.extend(homes);
        [Refresh::Hints, Refresh::Lenses].into_iter().for_each(|what| self.refresh(what));
    }

    /// If the file is a part of the running program.
    fn session_of(&mut self, path: &Path) -> Option<&mut Session> {
        self.session.as_mut().filter(|session| self.workspace.home(path) == session.options.project.entry)
    }

    pub(crate) fn board_of(&mut self, path: &Path) -> Option<String> {
        self.session_of(path).map(|session| super::board_name(&session.options))
    }

    /// The last that were read. These variables are read from now on.
    pub(crate) fn values<'a>(
        &mut self,
        path: &Path,
        names: impl Iterator<Item = &'a String> + Clone,
    ) -> Vec<Option<String>> {
        let is_wanted = self.settings.hints.values;
        let Some(Session { board, .. }) = self.session_of(path) else { return Vec::new() };
        let asked: Vec<_> = names.clone().take(MOST_VALUES).map(|name| (path.to_owned(), name.clone())).collect();
        board.shown.retain(|earlier| is_wanted && !asked.contains(earlier));
        board.shown.splice(..0, asked);
        board.shown.truncate(MOST_VALUES);
        names.map(|name| board.values.get(name).cloned()).collect()
    }

    pub(crate) fn read_values(&mut self) {
        let Some(Session { board, live, ticket, .. }) = &mut self.session else { return };
        let (queue, ticket) = (self.queue.clone(), ticket.clone());
        board.next_reading = None;
        let names = board.shown.iter().map(|(_, name)| name.clone()).collect();
        live.send(Update::Read(
            names,
            Box::new(move |read| queue.tell_session(&ticket, |worker| worker.show_values(read))),
        ));
    }

    fn show_values(&mut self, read: Vec<(String, Reading)>) {
        let Some(Session { board, .. }) = &mut self.session else { return };
        let values = read.into_iter().map(|(name, reading)| (name, reading.text)).collect();
        board.next_reading = Some(Instant::now() + READING_INTERVAL);
        if std::mem::replace(&mut board.values, values) != board.values {
            self.refresh(Refresh::Hints);
        }
    }

    /// The headers of the file's declarations that differ from what the board runs.
    pub(crate) fn changes(&mut self, path: &Path) -> Vec<TextRange> {
        let Some(Session { board, options, .. }) = self.session_of(path).filter(|it| it.board.runs.is_some()) else {
            return Vec::new();
        };
        if !board.baselines.contains_key(path) {
            board.baselines.insert(
                path.to_owned(),
                Baseline::new(board.text(path).unwrap_or_default(), autolive_ide::is_zio(path)),
            );
        }
        let entry = options.project.entry.clone();
        let project = self.workspace.project(&entry);
        let baseline = self.session.as_ref().and_then(|session| session.board.baselines.get(path));
        let file = Some(project.file(path)).filter(|file| !file.is_builtin(&project.db));
        baseline.zip(file).map(|(baseline, file)| baseline.changes(&project.db, file)).unwrap_or_default()
    }

    /// What saving would do, at each declaration that differs, or at the top if one has only been removed.
    pub(crate) fn forecasts(&mut self, path: &Path) -> Vec<(TextRange, String)> {
        let mut changes = self.changes(path);
        let is_dirty = self.documents.all().get(path).is_some_and(|document| document.saved.is_some());
        let Some(Session { board, .. }) = self.session_of(path) else { return Vec::new() };
        board.wants_forecast = true;
        let text = match &board.forecast {
            Some(Some(forecast)) if changes.is_empty() && forecast.is_nothing() => return Vec::new(),
            Some(Some(forecast)) => forecast.to_string(),
            Some(None) => "Saving leaves the old code running until the errors are fixed".to_owned(),
            None => return Vec::new(),
        };
        changes.extend((changes.is_empty() && is_dirty).then(TextRange::default));
        changes.into_iter().map(|header| (header, text.clone())).collect()
    }

    pub(crate) fn forecast(&mut self) {
        let Some(Session { board, live, options, ticket, .. }) = &mut self.session else { return };
        let (queue, ticket) = (self.queue.clone(), ticket.clone());
        let built = self.workspace.project(&options.project.entry).program(&options.board);
        board.is_forecast_stale = false;
        let show = move |forecast| queue.tell_session(&ticket, |worker| worker.show_forecast(forecast));
        match built {
            Ok(program) => live.send(Update::Forecast(program, Box::new(move |forecast| show(Some(forecast))))),
            Err(_) => show(None),
        }
    }

    fn show_forecast(&mut self, forecast: Option<Forecast>) {
        let Some(Session { board, .. }) = &mut self.session else { return };
        if board.forecast.replace(forecast) != board.forecast {
            self.refresh(Refresh::Lenses);
        }
    }
}
