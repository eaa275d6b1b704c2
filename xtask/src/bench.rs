//! Times the programs in `fixtures/bench` beside the same in C. Ours are timed from their source, so compiling counts.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

const PROGRAMS: [&str; 6] = ["fib", "pid", "crc32", "sieve", "nbody", "churn"];
const ROUNDS: usize = 5;

/// The seconds taken, and the output.
fn time(command: &mut Command) -> Result<(f64, Vec<u8>)> {
    let start = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok((start.elapsed().as_secs_f64(), output.stdout))
}

pub(crate) fn run(autolive: &Path) -> Result<()> {
    let (sources, folder) = (crate::root().join("fixtures/bench"), tempfile::tempdir()?);
    let mut product = 1.0;
    println!("| program | `gcc -O2` | `autolive run` | ratio |\n|---|---|---|---|");
    for name in PROGRAMS {
        let (source, compiled) = (sources.join(name), folder.path().join(name));
        crate::run(Command::new("gcc").arg("-O2").arg(source.with_extension("c")).arg("-o").arg(&compiled).arg("-lm"))?;
        let (mut c, mut ours) = (f64::MAX, f64::MAX);
        // In turn, so that a busy spell of the machine slows both.
        for _ in 0..ROUNDS {
            let (c_time, expected) = time(&mut Command::new(&compiled))?;
            let (own_time, found) = time(Command::new(autolive).arg("run").arg(source.with_extension("at")))?;
            ensure!(found == expected, "{name} gives another checksum than C");
            (c, ours) = (c.min(c_time), ours.min(own_time));
        }
        println!("| {name} | {:.0} ms | {:.0} ms | {:.2} |", c * 1000.0, ours * 1000.0, ours / c);
        product *= ours / c;
    }
    println!("| geometric mean | | | {:.2} |", product.powf(1.0 / PROGRAMS.len() as f64));
    Ok(())
}
