//! The project's chores: `cargo xtask --help`.

mod bench;
mod conformance;
mod dist;
mod drivers;
mod editors;
mod fuzz;
mod install;
mod setup;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Run `autolive check`, from this working copy
    #[command(disable_help_flag = true)]
    Check {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Install the outside programs that the tests use
    Setup,
    /// Run rustfmt and clippy on all code, the firmware included, and the linters of the editor clients
    Lint,
    /// Package the VS Code extension as editors/vscode/autolive.vsix
    Vsix,
    /// Pack a release build for this platform, with its manual and completions, into target/dist
    Dist,
    /// Install the last commit with Cargo and from an archive, and try both with their source deleted
    TryInstall,
    /// Run a folder of test programs, those in Auto on each engine
    Conformance {
        folder: PathBuf,
        /// Only these of interp, native, thumb and microbit
        #[arg(long, value_delimiter = ',')]
        engines: Vec<String>,
    },
    /// Fuzz the parsers, the formatter, the checker, the verifier and the loader
    Fuzz {
        #[arg(value_parser = fuzz::TARGETS, default_values = fuzz::TARGETS)]
        targets: Vec<String>,
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Time autolive beside its installed peers, and print the tables of docs/performance.md
    Bench(bench::Arguments),
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if !status.success() {
        bail!("{command:?} failed");
    }
    Ok(())
}

/// Builds `autolive` with the profile, and gives its path.
fn autolive(profile: &str) -> Result<PathBuf> {
    run(cargo().args(["build", "--quiet", "--package", "autolive", "--profile", profile]))?;
    Ok(products(profile).join("autolive"))
}

fn products(profile: &str) -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from);
    target.join(if profile == "dev" { "debug" } else { profile })
}

fn lint() -> Result<()> {
    let (firmware, example) = (root().join("vm/firmware"), root().join("fixtures/firmware/rust"));
    for folder in [root(), &example] {
        run(cargo().current_dir(folder).args(["fmt", "--check"]).args((folder == root()).then_some("--all")))?;
    }
    run(cargo().current_dir(&firmware).args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--quiet", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    let [thumb2, thumb1, _] = setup::TARGETS;
    let builds = [
        (&firmware, thumb2, ""),
        (&firmware, thumb1, "autolive-loader/interpreter,autolive-firmware/nrf51"),
        (&example, thumb2, ""),
    ];
    for (folder, target, features) in builds {
        let flags = Some(format!("--sysroot={}", setup::sysroot()?.display())).filter(|_| !setup::has_target(target));
        let mut clippy = cargo();
        clippy.current_dir(folder).env("CARGO_ENCODED_RUSTFLAGS", flags.unwrap_or_default());
        run(clippy.args([
            "clippy",
            "--quiet",
            "--release",
            "--target",
            target,
            "--features",
            features,
            "--",
            "-D",
            "warnings",
        ]))?;
    }
    editors::lint()
}

fn main() -> Result<ExitCode> {
    match Task::parse() {
        Task::Check { arguments } => {
            let status = Command::new(autolive("dev")?).arg("check").args(arguments).status()?;
            return Ok(ExitCode::from(status.code().unwrap_or(2) as u8));
        }
        Task::Setup => setup::setup()?,
        Task::Lint => lint()?,
        Task::Vsix => editors::vsix()?,
        Task::Dist => println!("{}", dist::pack(&autolive("release")?, &products("dist"))?.display()),
        Task::TryInstall => install::try_both_ways()?,
        Task::Conformance { folder, engines } => conformance::run(&autolive("dev")?, &folder, &engines)?,
        Task::Fuzz { targets, seconds } => fuzz::fuzz(&targets, seconds)?,
        Task::Bench(arguments) => bench::run(arguments)?,
    }
    Ok(ExitCode::SUCCESS)
}
