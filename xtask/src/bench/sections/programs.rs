//! The programs in `fixtures/bench` on the host, beside the same in C or Lua. Ours are timed from their source, so
//! compiling counts.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::bench::fixtures::{self, PROGRAMS};
use crate::bench::peers::{GCC, LUA};
use crate::bench::table::{Row, Table, Target, Unit};
use crate::bench::timing::{Answer, compare, time};
use crate::bench::{Bench, example};

const ZIO_PROGRAMS: [&str; 4] = ["fib", "loop", "closures", "generic"];
const KERNELS: [&str; 3] = ["range-sum", "fibonacci", "dot-product"];
const ROUNDS: usize = 5;

#[derive(Clone, Copy)]
enum Rival {
    C,
    Lua,
}

impl Rival {
    /// What runs its version of the source, if it is installed.
    fn command(self, source: &Path, scratch: &Path) -> Result<Option<Command>> {
        match self {
            Rival::C => {
                let (Some(gcc), compiled) = (GCC.installed(), scratch.join("program")) else { return Ok(None) };
                // Fused multiplications would round otherwise than ours.
                let flags = ["-O2", "-ffp-contract=off", "-lm", "-o"];
                time(gcc.command().arg(source.with_extension("c")).args(flags).arg(&compiled))?;
                Ok(Some(Command::new(compiled)))
            }
            Rival::Lua => Ok(LUA.installed().map(|lua| {
                let mut command = lua.command();
                command.arg(source.with_extension("lua"));
                command
            })),
        }
    }

    /// `each` is the target for every one of the programs.
    fn race(
        self,
        bench: &Bench,
        title: &str,
        flags: &[&str],
        sources: &[PathBuf],
        each: Option<Target>,
    ) -> Result<Table> {
        let scratch = tempfile::tempdir()?;
        let row = |source: &PathBuf| {
            let (answer, mut ours) = (Answer::default(), bench.autolive(["run"]));
            ours.args(flags).arg(source);
            let theirs = self.command(source, scratch.path())?.map(|command| answer.sampler(command));
            compare(source.file_stem().unwrap_or_default().display(), ROUNDS, theirs, answer.sampler(ours), each)
        };
        let theirs = match self {
            Rival::C => "`gcc -O2`",
            Rival::Lua => "`lua5.4`",
        };
        let ours = format!("`{}`", [&["autolive run"], flags].concat().join(" "));
        Ok(Table::new(
            title,
            ["Program", theirs, &ours],
            Unit::Seconds,
            sources.iter().map(row).collect::<Result<_>>()?,
        ))
    }
}

pub(super) fn native(bench: &Bench) -> Result<Vec<Table>> {
    let sources = PROGRAMS.map(|program| fixtures::path(&format!("{}.at", program.name)));
    let table = Rival::C.race(bench, "Native code on the host", &[], &sources, Some(Target::AtMost(3.0)))?;
    Ok(vec![table.with_geometric_mean(Some(Target::AtMost(1.5)))])
}

pub(super) fn interpreted(bench: &Bench) -> Result<Vec<Table>> {
    let folder = tempfile::tempdir()?;
    let sources = PROGRAMS.iter().map(|program| program.copy(folder.path(), &[("N", program.interpreted)]));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let table = Rival::Lua.race(bench, "The interpreter", &["--engine", "interp"], &sources, None)?;
    Ok(vec![table.with_geometric_mean(Some(Target::TimesFaster(2.0)))])
}

pub(super) fn zio(bench: &Bench) -> Result<Vec<Table>> {
    let (sources, target) = (ZIO_PROGRAMS.map(|name| fixtures::path(&format!("zio/{name}.zio"))), Target::AtMost(1.5));
    Ok(vec![Rival::Lua.race(bench, "Dynamic Zio", &[], &sources, Some(target))?.with_geometric_mean(Some(target))])
}

pub(super) fn kernels(bench: &Bench) -> Result<Vec<Table>> {
    let sources = KERNELS.map(|name| fixtures::path(&format!("kernels/{name}.zio")));
    Ok(vec![Rival::C.race(bench, "Kernels", &[], &sources, Some(Target::AtMost(2.0)))?])
}

pub(super) fn cache() -> Result<Vec<Table>> {
    let row = |line: &str| match *Vec::from_iter(line.split(' ')) {
        [name, compile, hit] => Some(Row::new(name, Some(hit.parse().ok()?), compile.parse().ok()?, None)),
        _ => None,
    };
    let output = time(&mut example("autolive-offload", "cache_timing", "release")?)?.stdout;
    let rows = output.lines().map(row).collect::<Option<_>>().with_context(|| format!("cannot read {output:?}"))?;
    Ok(vec![Table::new("The cache of kernels", ["Kernel", "A hit", "A compile"], Unit::Seconds, rows)])
}
