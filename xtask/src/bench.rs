//! Times the programs in `fixtures/bench` beside the same in C or Lua. Ours are timed from their source, so compiling
//! counts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const PROGRAMS: [&str; 6] = ["fib", "pid", "crc32", "sieve", "nbody", "churn"];
const ZIO_PROGRAMS: [&str; 4] = ["fib", "loop", "closures", "generic"];
const KERNELS: [&str; 3] = ["range-sum", "fibonacci", "dot-product"];
const ROUNDS: usize = 5;

/// The seconds taken, and the output.
fn time(command: &mut Command) -> Result<(f64, Vec<u8>)> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok((start.elapsed().as_secs_f64(), output.stdout))
}

/// Prints a table of each of our programs beside the command that `rival` gives for it.
fn compare(autolive: &Path, title: &str, sources: &[PathBuf], rival: impl Fn(&Path) -> Result<Command>) -> Result<()> {
    let mut product = 1.0;
    println!("| program | `{title}` | `autolive run` | ratio |\n|---|---|---|---|");
    for source in sources {
        let (name, mut rival) = (source.file_stem().unwrap_or_default().display(), rival(source)?);
        let (mut theirs, mut ours) = (f64::MAX, f64::MAX);
        // In turn, so that a busy spell of the machine slows both.
        for _ in 0..ROUNDS {
            let (rival_time, expected) = time(&mut rival)?;
            let (own_time, found) = time(Command::new(autolive).arg("run").arg(source))?;
            ensure!(found == expected, "{name} gives another checksum than with {title}");
            (theirs, ours) = (theirs.min(rival_time), ours.min(own_time));
        }
        println!("| {name} | {:.0} ms | {:.0} ms | {:.2} |", theirs * 1000.0, ours * 1000.0, ours / theirs);
        product *= ours / theirs;
    }
    println!("| geometric mean | | | {:.2} |\n", product.powf(1.0 / sources.len() as f64));
    Ok(())
}

pub(crate) fn run(autolive: &Path) -> Result<()> {
    let (sources, folder) = (crate::root().join("fixtures/bench"), tempfile::tempdir()?);
    let in_c = |source: &Path| {
        let compiled = folder.path().join("program");
        crate::run(Command::new("gcc").arg("-O2").arg(source.with_extension("c")).arg("-o").arg(&compiled).arg("-lm"))?;
        Ok(Command::new(compiled))
    };
    compare(autolive, "gcc -O2", &PROGRAMS.map(|name| sources.join(format!("{name}.at"))), in_c)?;
    compare(autolive, "gcc -O2", &KERNELS.map(|name| sources.join(format!("kernels/{name}.zio"))), in_c)?;
    compare(autolive, "lua5.4", &ZIO_PROGRAMS.map(|name| sources.join(format!("zio/{name}.zio"))), |source| {
        let mut lua = Command::new("lua5.4");
        lua.arg(source.with_extension("lua"));
        Ok(lua)
    })?;
    crate::run(crate::cargo().args([
        "run",
        "--quiet",
        "--release",
        "-p",
        "autolive-offload",
        "--example",
        "cache_timing",
    ]))
}
