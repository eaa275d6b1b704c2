//! `autolive repl`

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anstream::eprintln;
use anyhow::{Result, ensure};
use autolive_syntax::zio;
use autolive_zio::{Choice, Context, Error, Handle, IoHost, Restart, Value};

use super::host::Host;
use super::input::{Entry, Input, PROMPT};
use super::{Script, Setting, show_error};
use crate::terminal::DIM;

const RESTART_PROMPT: &str = "use> ";

/// With piped input, tells whether no error was left unhandled.
pub(crate) fn repl(path: Option<&Path>, setting: &Setting) -> Result<bool> {
    let script = path.map(Script::at).transpose()?.flatten();
    let repl = Rc::new(Repl { host: Host::direct(), input: RefCell::new(Input::open()?), shown: RefCell::default() });
    let (mut context, console) = setting.context(repl.host.clone(), script.as_ref())?;
    let program = path.filter(|_| script.is_none());
    let has_board = program.is_some() || setting.target.board.is_some();
    if has_board && let Err(error) = connect(&mut context, program) {
        ensure!(error.kind == "board-rejected", "{}", error.message);
        eprintln!("{}", error.message);
        return Ok(false);
    }
    let debugger = repl.clone();
    context.set_debugger(move |context, error, restarts| debugger.choose(context, error, restarts));
    let is_terminal = repl.input.borrow().is_terminal();
    if is_terminal {
        interrupt_on_ctrl_c(context.handle())?;
        eprintln!("{DIM}Zio {}. (help 'name) explains a name, and Ctrl-D leaves.\x1b[0m", env!("CARGO_PKG_VERSION"));
        if has_board {
            eprintln!("{DIM}The program is `board`: try (globals board), and (read-global board 'name).\x1b[0m");
        }
    }

    let mut is_sound = repl.conclude(script.map_or(Ok(None), |script| script.run(&mut context).map(|_| None)))?;
    loop {
        console.take_remarks().iter().for_each(|remark| eprintln!("{DIM}{remark}\x1b[0m"));
        match repl.read(PROMPT, &context)? {
            Entry::Text(text) if !is_blank(&text) => {
                is_sound &= repl.conclude(context.eval_printed(&text).map(Some))?
            }
            Entry::Text(_) | Entry::Cancelled => {}
            Entry::End => {
                console.disconnect_all();
                return Ok(is_sound || is_terminal);
            }
        }
    }
}

/// Gives the prompt `zio.board`, and the running program as `board`.
fn connect(context: &mut Context, program: Option<&Path>) -> Result<(), Error> {
    let program =
        program.map(std::path::absolute).transpose().map_err(|error| Error::io("find the program", &error))?;
    let path = program.map(|path| (Value::Keyword("path".into()), Value::Str(path.to_string_lossy().into())));
    let connect = context.eval("(require :zio.board) connect")?;
    let board = context.call(&connect, &[Value::Map(Vec::from_iter(path))])?;
    context.define("board", &board)
}

struct Repl {
    host: Arc<Host>,
    input: RefCell<Input>,
    /// The error whose restarts were offered last, which need not be shown again if it ends the entry.
    shown: RefCell<Option<String>>,
}

impl Repl {
    fn read(&self, prompt: &str, context: &Context) -> Result<Entry> {
        self.input.borrow_mut().read(prompt, || context.global_names())
    }

    /// Shows what came of an entry, and tells whether it succeeded.
    fn conclude(&self, outcome: Result<Option<String>, Error>) -> Result<bool> {
        self.host.end_line()?;
        match (&outcome, self.shown.take()) {
            (Ok(Some(value)), _) => self.host.println(value)?,
            (Ok(None), _) => {}
            (Err(error), _) if error.is_interrupt() => eprintln!("\rInterrupted."),
            (Err(error), Some(shown)) if shown == error.headline() => {}
            (Err(error), _) => show_error(error),
        }
        Ok(outcome.is_ok())
    }

    /// An entry that does not start with a number aborts too, and is then evaluated.
    fn choose(&self, context: &mut Context, error: &Error, restarts: &[Restart]) -> Option<Choice> {
        if restarts.is_empty() || error.is_interrupt() {
            return None;
        }
        self.host.end_line().ok()?;
        show_error(error);
        self.shown.replace(Some(error.headline()));
        eprintln!("Type the number of a restart, and then its arguments:\n  0  abort");
        for (number, restart) in (1..).zip(restarts) {
            eprintln!("{number:3}  {}", signature(restart));
        }
        loop {
            let text = match self.read(RESTART_PROMPT, context).ok()? {
                Entry::Text(text) if is_blank(&text) => continue,
                Entry::Text(text) => text,
                other => return self.abort(other),
            };
            let (first, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
            let Ok(number) = first.parse::<usize>() else { return self.abort(Entry::Text(text)) };
            match choice(context, restarts, number.checked_sub(1)?, rest) {
                Ok(choice) => return Some(choice),
                Err(problem) => show_error(&problem),
            }
        }
    }

    fn abort(&self, next: Entry) -> Option<Choice> {
        let mut input = self.input.borrow_mut();
        // On a terminal, Ctrl-D leaves only the choice.
        if !(matches!(next, Entry::End) && input.is_terminal()) {
            input.put_back(next);
        }
        None
    }
}

fn choice(context: &mut Context, restarts: &[Restart], index: usize, arguments: &str) -> Result<Choice, Error> {
    let restart = restarts.get(index).ok_or_else(|| Error::new(format!("there is no restart {}", index + 1)))?;
    let parse = zio::parse(arguments);
    if let Some(error) = parse.errors.first() {
        return Err(Error::new(&error.message));
    }
    let (count, rest) = (parse.root().nodes().count(), restart.params.iter().position(|param| param == "&"));
    if rest.map_or(count != restart.params.len(), |required| count < required) {
        return Err(Error::new(format!("wrong number of arguments for `{}`", signature(restart))));
    }
    let values: Result<Vec<Value>, _> =
        parse.root().nodes().map(|form| context.eval(&arguments[form.range()])).collect();
    Ok(Choice { restart: index, arguments: values? })
}

fn signature(restart: &Restart) -> String {
    restart.params.iter().fold(restart.name.clone(), |text, param| format!("{text} {param}"))
}

fn is_blank(text: &str) -> bool {
    zio::parse(text).root().elements().all(|element| element.as_token().is_some())
}

/// `ctrlc` would take the signals to terminate as well, and those must still end the process.
#[cfg(unix)]
fn interrupt_on_ctrl_c(handle: Handle) -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGINT])?;
    std::thread::spawn(move || signals.forever().for_each(|_| handle.interrupt()));
    Ok(())
}

#[cfg(not(unix))]
fn interrupt_on_ctrl_c(handle: Handle) -> Result<()> {
    Ok(ctrlc::set_handler(move || handle.interrupt())?)
}
