//! The `autolive` command.

mod boards;
mod check;
mod dump;
mod fmt;
mod kernel;
mod live;
mod new;
mod run;
mod terminal;
mod test;
mod zio;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use autolive_base::Code;
use autolive_ide::Project;
use autolive_live::boards::firmware;
use autolive_live::{EngineChoice, Options};
use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory, Parser, ValueEnum};
use zio::Setting;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "Examples:
  autolive new blink                          make a project
  autolive live blink                         run it on the simulator, and patch it after every save
  autolive live blink --board qemu:microbit   the same on an emulated board
  autolive boards stm32f401                   find the name of a chip
  autolive flash blink --board STM32F401RETx  store it, so that the board starts it alone
  autolive repl blink                         read and write its variables from Zio";

/// Save a file, and the running microcontroller changes, with its state kept.
#[derive(Parser)]
#[command(name = "autolive", version, after_help = EXAMPLES)]
enum Command {
    /// Make a project that runs at once
    New {
        name: PathBuf,
        /// The board that it runs on by default
        #[arg(long)]
        board: Option<String>,
    },
    /// Report errors and warnings
    Check {
        #[command(flatten)]
        source: Source,
        /// Check again after every save
        #[arg(long)]
        watch: bool,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Run a program to its end
    Run {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        target: Target,
        /// End the standard error stream with the program's result
        #[arg(long)]
        print_result: bool,
        /// End it with the number of instructions run (QEMU only)
        #[arg(long)]
        count_instructions: bool,
        #[command(flatten)]
        libraries: zio::Libraries,
    },
    /// Run a program, and patch it after every save
    Live {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        target: Target,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Store a program in a board's flash, so that it starts with no computer
    Flash {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        target: Target,
        /// Make it smaller and faster; it can then not be patched
        #[arg(long)]
        release: bool,
        /// Take the stored program away instead
        #[arg(long, conflicts_with = "release")]
        erase: bool,
    },
    /// List the attached probes, the emulated boards, and the chips whose names hold some text
    Boards { text: Option<String> },
    /// Write the loader into a folder, for firmware of your own
    Loader {
        folder: PathBuf,
        /// The chip that the C library is for
        #[arg(long)]
        board: String,
        /// For C that is compiled with -mfloat-abi=hard
        #[arg(long)]
        hard_float: bool,
        /// The optional parts of the C library
        #[arg(long, value_delimiter = ',', default_value = "maths,float-text,float-parse")]
        #[arg(value_parser = PossibleValuesParser::new(firmware::FEATURES.into_iter().chain(["none"])))]
        features: Vec<String>,
    },
    /// Run the functions marked #[test], and in Zio files, such as those in a project's tests folder, those named test-...
    Test {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        target: Target,
        /// Only those whose names hold this text
        #[arg(long, default_value = "", hide_default_value = true)]
        filter: String,
        #[command(flatten)]
        libraries: zio::Libraries,
    },
    /// Evaluate Zio forms as they are typed
    Repl {
        /// A Zio program to run first, or an Auto program to connect to, as --board does for the nearest one
        path: Option<PathBuf>,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        libraries: zio::Libraries,
    },
    /// Tell whether a Zio function can be a kernel, and if not, why
    Kernel {
        file: PathBuf,
        name: String,
        /// The newest edition of the ABI that will do, such as zio-calx-kernel/1
        #[arg(long)]
        edition: Option<String>,
    },
    /// Lay out source files, and list those that change
    Fmt {
        /// Files, or folders to search
        #[arg(default_value = ".")]
        paths: Vec<PathBuf>,
        /// Change nothing, and fail if any file would change
        #[arg(long)]
        check: bool,
    },
    /// Explain a diagnostic's code, with an example
    Explain { code: String },
    /// Show what the compiler makes of a program
    Dump {
        #[arg(value_enum)]
        view: dump::View,
        #[command(flatten)]
        source: Source,
    },
    /// Print a script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    /// Serve an editor on the standard streams
    Lsp {
        /// Accepted for the clients that always pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
}

#[derive(Args)]
struct Source {
    /// A file, or a folder with a main.at or a main.zio
    #[arg(default_value = ".")]
    path: PathBuf,
}

#[derive(Args, Clone)]
struct Target {
    /// `sim`, `qemu:MACHINE` or the name of a chip [default: the board in pac.at, or else sim]
    #[arg(long)]
    board: Option<String>,
    /// `native` or `interp`
    #[arg(long, default_value = "native")]
    engine: EngineChoice,
    /// The debug probe, as VID:PID or VID:PID:SERIAL
    #[arg(long)]
    probe: Option<String>,
    /// The probe's clock, in kHz
    #[arg(long)]
    speed: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

fn checked(path: &Path) -> Result<Project> {
    let project = Project::open(path)?;
    autolive_image::warm_up(&project.db);
    Ok(project)
}

impl Target {
    fn options(self, project: &Project) -> Result<Options> {
        let options = project.options(self.board.as_deref(), self.engine)?;
        Ok(Options {
            probe: self.probe,
            speed_khz: self.speed,
            dialogue: Arc::new(terminal::Terminal::default()),
            ..options
        })
    }
}

/// Tells whether the program was free of errors and traps.
fn execute(command: Command) -> Result<bool> {
    match command {
        Command::New { name, board } => new::new(&name, board.as_deref()).map(|()| true),
        Command::Check { source, watch, format } => check::check(checked(&source.path)?, watch, format),
        Command::Run { source, target, print_result, count_instructions, libraries } => {
            if let Some(script) = zio::Script::at(&source.path)? {
                ensure!(!count_instructions, "only QEMU counts instructions, and a Zio program runs on the host");
                return zio::run(&script, &Setting { libraries, target }, print_result);
            }
            libraries.refuse()?;
            let project = checked(&source.path)?;
            let options = Options { counts_instructions: count_instructions, ..target.options(&project)? };
            run::run(terminal::keep(project), &options, print_result)
        }
        Command::Live { source, target, format } => {
            let project = checked(&source.path)?;
            let options = target.options(&project)?;
            live::live(project, options, format)
        }
        Command::Flash { source, target, release, erase } => {
            let project = checked(&source.path)?;
            let options = target.options(&project)?;
            if erase { boards::erase(&options).map(|()| true) } else { boards::flash(&project, &options, release) }
        }
        Command::Boards { text } => boards::list(text.as_deref()).map(|()| true),
        Command::Loader { folder, board, hard_float, features } => {
            boards::loader(&folder, &board, hard_float, &features).map(|()| true)
        }
        Command::Test { source, target, filter, libraries } => {
            test::test(&source.path, &Setting { libraries, target }, &filter)
        }
        Command::Repl { path, target, libraries } => zio::repl(path.as_deref(), &Setting { libraries, target }),
        Command::Kernel { file, name, edition } => kernel::kernel(&Project::open(&file)?, &name, edition.as_deref()),
        Command::Fmt { paths, check } => fmt::fmt(&paths, check),
        Command::Explain { code } => {
            let known = Code::parse(&code)
                .with_context(|| format!("there is no code `{code}`; codes look like E011 or W001"))?;
            terminal::print(known.explanation()).map(|()| true)
        }
        Command::Dump { view, source } => dump::dump(&Project::open(&source.path)?, view),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "autolive", &mut script);
            terminal::print(str::from_utf8(&script)?).map(|()| true)
        }
        Command::Lsp { .. } => {
            // Huge pages speed up a short run, but would add a sixth to the memory of a server that stays.
            #[cfg(target_os = "linux")]
            // SAFETY: it only sets a flag of this process.
            unsafe {
                libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize)
            };
            Ok(autolive_lsp::serve().map(|()| true)?)
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    match std::thread::scope(|scope| autolive_base::spawn_deep(scope, || execute(command)).join()) {
        Ok(Ok(true)) => return ExitCode::SUCCESS,
        Ok(Ok(false)) => return ExitCode::from(1),
        // Whoever read the output has had enough of it.
        Ok(Err(error))
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) => {}
        Ok(Err(error)) => terminal::status(terminal::RED, "error", &format!("{error:#}")),
        Err(_) => {}
    }
    ExitCode::from(2)
}
