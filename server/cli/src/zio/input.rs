//! Where the REPL's entries come from: a line editor on a terminal, and otherwise plain lines with no prompts.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use autolive_live::boards::firmware::cache_folder;
use autolive_syntax::zio;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Editor, Event, EventContext, EventHandler, KeyCode, KeyEvent,
    Modifiers, RepeatCount,
};

/// All prompts are this wide, so that later lines can be indented to match.
pub(super) const PROMPT: &str = "zio> ";
const HISTORY_ENTRIES: usize = 1000;

pub(super) enum Entry {
    /// Whole forms, unless the input ended in the middle of one.
    Text(String),
    Cancelled,
    End,
}

pub(super) struct Input {
    editor: Option<Editor<Names, FileHistory>>,
    history: Option<PathBuf>,
    put_back: Option<Entry>,
}

impl Input {
    pub(super) fn open() -> Result<Input> {
        let mut input = Input { editor: None, history: None, put_back: None };
        if std::io::stdin().is_terminal() {
            let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?;
            let editor = input.editor.insert(Editor::with_config(config.build())?);
            for key in [KeyEvent(KeyCode::Enter, Modifiers::NONE), KeyEvent::ctrl('J')] {
                editor.bind_sequence(key, EventHandler::Conditional(Box::new(ContinueForm)));
            }
            // The REPL is of use without a history, so none of its failures is reported.
            let folder = cache_folder().ok().filter(|folder| std::fs::create_dir_all(folder).is_ok());
            input.history =
                folder.map(|folder| folder.join("zio-history")).inspect(|file| _ = editor.load_history(file));
        }
        Ok(input)
    }

    pub(super) fn is_terminal(&self) -> bool {
        self.editor.is_some()
    }

    /// The names are for completion.
    pub(super) fn read(&mut self, prompt: &str, names: impl FnOnce() -> Vec<String>) -> Result<Entry> {
        if let Some(entry) = self.put_back.take() {
            return Ok(entry);
        }
        let Some(editor) = &mut self.editor else { return read_lines() };
        editor.set_helper(Some(Names(names())));
        match editor.readline(prompt) {
            Ok(text) => {
                if let (Some(file), true) = (&self.history, editor.add_history_entry(&text)?) {
                    _ = editor.append_history(file);
                }
                Ok(Entry::Text(text))
            }
            Err(ReadlineError::Interrupted) => Ok(Entry::Cancelled),
            Err(ReadlineError::Eof) => Ok(Entry::End),
            Err(error) => Err(error.into()),
        }
    }

    /// Makes it the next entry.
    pub(super) fn put_back(&mut self, entry: Entry) {
        self.put_back = Some(entry);
    }
}

/// Reads no further than it must, since the program's `read-line` has the same stream.
fn read_lines() -> Result<Entry> {
    let mut text = String::new();
    while std::io::stdin().read_line(&mut text).context("cannot read the input")? > 0 {
        if !zio::parse(&text).is_unfinished {
            break;
        }
    }
    Ok(if text.is_empty() { Entry::End } else { Entry::Text(text) })
}

/// Makes Enter start an indented line while a form is open.
struct ContinueForm;

impl ConditionalEventHandler for ContinueForm {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, editor: &EventContext) -> Option<Cmd> {
        zio::parse(editor.line()).is_unfinished.then(|| {
            let before = format!("{}{}\n", " ".repeat(PROMPT.len()), &editor.line()[..editor.pos()]);
            Cmd::Insert(1, format!("\n{}", " ".repeat(zio::indentation(&before).unwrap_or(0))))
        })
    }
}

struct Names(Vec<String>);

impl Completer for Names {
    type Candidate = String;

    fn complete(&self, line: &str, end: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        let word = line[..end].rsplit(zio::ends_token).next().unwrap_or_default().trim_start_matches(['`', '~', '@']);
        Ok((end - word.len(), self.0.iter().filter(|name| name.starts_with(word)).cloned().collect()))
    }
}

impl rustyline::hint::Hinter for Names {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Names {}

impl rustyline::validate::Validator for Names {}

impl rustyline::Helper for Names {}
