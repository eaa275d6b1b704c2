//! The screen of `autolive live`. In a terminal, watches, the status and a prompt stay below all that scrolls.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use autolive_ide::Report;
use autolive_live::boards::Dialogue;
use autolive_live::{Event, Reading};
use crossterm::event::{self, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use crossterm::terminal::{Clear, ClearType, DisableLineWrap, EnableLineWrap};
use crossterm::{cursor, queue};

use super::plot::Plot;
use crate::terminal::{self, DIM, Terminal};

/// How far the plots move on with each bar.
const TICK: Duration = Duration::from_millis(100);
/// Output that comes faster than this leaves the drawing to the next tick.
const FRAME: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Console {
    screen: Mutex<Screen>,
    /// For questions and progress, before the keyboard is taken over.
    plain: Terminal,
}

#[derive(Default)]
struct Screen {
    /// Whether the terminal is in raw mode, and has a footer.
    is_open: bool,
    is_closed: bool,
    watches: Vec<(String, Reading, Plot)>,
    status: String,
    input: String,
    /// The lines of the footer above the prompt, while it is shown.
    shown: Option<u16>,
    last_drawn: Option<Instant>,
}

/// Gives the terminal back when it is dropped.
pub(super) struct Closer(Arc<Console>);

impl Drop for Closer {
    fn drop(&mut self) {
        let mut screen = self.0.screen();
        _ = screen.erase();
        if std::mem::take(&mut screen.is_open) {
            _ = crossterm::terminal::disable_raw_mode();
        }
        screen.is_closed = true;
    }
}

impl Screen {
    fn erasing(&mut self) -> std::io::Result<Vec<u8>> {
        let mut commands = Vec::new();
        if let Some(lines) = self.shown.take() {
            (0..lines).try_for_each(|_| queue!(commands, cursor::MoveUp(1)))?;
            queue!(commands, cursor::MoveToColumn(0), Clear(ClearType::FromCursorDown))?;
        }
        Ok(commands)
    }

    fn erase(&mut self) -> std::io::Result<()> {
        std::io::stderr().write_all(&self.erasing()?)
    }

    fn draw(&mut self) -> std::io::Result<()> {
        if !self.is_open {
            return Ok(());
        }
        let (width, height) = crossterm::terminal::size().ok().filter(|&(width, _)| width > 0).unwrap_or((80, 24));
        let names = self.watches.iter().map(|(name, ..)| name.chars().count()).max().unwrap_or(0);
        let watches = self.watches.iter().map(|(name, reading, plot)| match number(reading) {
            Some(_) => format!("{name:names$} = {:12} {plot}", reading.text),
            None => format!("{name:names$} = {}", reading.text),
        });
        let mut lines = Vec::from_iter(watches.take(usize::from(height) / 2));
        lines.push(terminal::coloured(DIM, &self.status));
        let hidden = self.input.chars().count().saturating_sub(usize::from(width).saturating_sub(3));
        // One write, so that it does not flicker.
        let mut commands = self.erasing()?;
        queue!(commands, DisableLineWrap)?;
        write!(commands, "{}\r\n> {}", lines.join("\r\n"), String::from_iter(self.input.chars().skip(hidden)))?;
        queue!(commands, EnableLineWrap)?;
        (self.shown, self.last_drawn) = (Some(lines.len() as u16), Some(Instant::now()));
        std::io::stderr().write_all(&commands)
    }

    fn scroll(&mut self, mut stream: impl Write, is_terminal: bool, text: &str) -> std::io::Result<()> {
        if !self.is_open || !is_terminal {
            return writeln!(stream, "{text}");
        }
        self.erase()?;
        write!(stream, "{}\r\n", text.replace('\n', "\r\n"))?;
        stream.flush()?;
        if self.last_drawn.is_none_or(|time| time.elapsed() > FRAME) { self.draw() } else { Ok(()) }
    }
}

fn number(reading: &Reading) -> Option<f64> {
    reading.value.as_f64().or(reading.value.as_bool().map(f64::from))
}

impl Console {
    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn closer(self: &Arc<Console>) -> Closer {
        Closer(self.clone())
    }

    pub(super) fn say(&self, text: &str) {
        _ = self.screen().scroll(anstream::stderr(), true, text);
    }

    pub(super) fn show(&self, event: &Event<Report>) -> Result<()> {
        let mut screen = self.screen();
        match event {
            Event::Output { text } => screen.scroll(std::io::stdout(), std::io::stdout().is_terminal(), text)?,
            Event::Status(status) if screen.is_open => screen.status = status.to_string(),
            Event::Unwatched { name } if screen.is_open => screen.watches.retain(|(watched, ..)| watched != name),
            Event::Value { name, reading } if screen.is_open => {
                match screen.watches.iter_mut().find(|(watched, ..)| watched == name) {
                    Some((_, shown, _)) => *shown = reading.clone(),
                    None => screen.watches.push((name.clone(), reading.clone(), Plot::default())),
                }
            }
            _ => screen.scroll(anstream::stderr(), true, &terminal::render(event))?,
        }
        Ok(())
    }

    /// Takes the keyboard over before anything more is shown.
    pub(super) fn open(&self) -> Result<()> {
        let mut screen = self.screen();
        if !screen.is_closed {
            crossterm::terminal::enable_raw_mode()?;
            screen.is_open = true;
        }
        Ok(())
    }

    /// Hands on each line that is entered, until the user presses Ctrl-C or Ctrl-D.
    pub(super) fn run(&self, send: impl Fn(String)) -> Result<()> {
        let (mut tick, mut history) = (Instant::now(), Vec::<String>::new());
        let mut recalled = 0;
        loop {
            let key = event::poll(tick.saturating_duration_since(Instant::now()))?.then(event::read).transpose()?;
            let mut screen = self.screen();
            if let Some(event::Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. })) = key {
                match (code, modifiers.contains(KeyModifiers::CONTROL)) {
                    (KeyCode::Char('c' | 'd'), true) => return Ok(()),
                    (KeyCode::Char('u'), true) | (KeyCode::Esc, _) => screen.input.clear(),
                    (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => {
                        let line = std::mem::take(&mut screen.input);
                        screen.scroll(anstream::stderr(), true, &format!("> {line}"))?;
                        history.extend((!line.is_empty()).then(|| line.clone()));
                        recalled = history.len();
                        send(line);
                    }
                    (KeyCode::Char(typed), false) => screen.input.push(typed),
                    (KeyCode::Backspace, _) => _ = screen.input.pop(),
                    (KeyCode::Up | KeyCode::Down, _) => {
                        recalled = if code == KeyCode::Up {
                            recalled.saturating_sub(1)
                        } else {
                            history.len().min(recalled + 1)
                        };
                        screen.input = history.get(recalled).cloned().unwrap_or_default();
                    }
                    _ => {}
                }
            }
            if tick <= Instant::now() {
                tick = Instant::now() + TICK;
                screen
                    .watches
                    .iter_mut()
                    .for_each(|(_, reading, plot)| _ = number(reading).map(|value| plot.push(value)));
            }
            screen.draw()?;
        }
    }
}

impl Dialogue for Console {
    fn progress(&self, activity: Option<&str>) {
        if self.screen().is_open {
            activity.into_iter().for_each(|activity| self.say(activity))
        } else {
            self.plain.progress(activity)
        }
    }

    fn advance(&self, done: u64, total: u64) {
        self.plain.advance(done, total);
    }

    fn agrees(&self, question: &str) -> bool {
        self.plain.agrees(question)
    }
}
