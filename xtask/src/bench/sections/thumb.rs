//! The programs in `fixtures/bench` on an emulated Cortex-M4. Both sides count with the same clock, which QEMU ties to
//! the instructions run, so one run is enough and the load of the machine does not matter.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::bench::fixtures::{self, PROGRAMS};
use crate::bench::peers::{ARM_GCC, QEMU};
use crate::bench::table::{Row, Table, Target, Unit};
use crate::bench::timing::{Answer, time};
use crate::bench::{Bench, example};

const COMPILING: &str = "-O2 -mcpu=cortex-m4 -mthumb";
/// QEMU loads the data straight into RAM, so nothing need run before the harness.
const LINKING: &str = "-nostartfiles --specs=nano.specs --specs=nosys.specs -lm \
    -Wl,--gc-sections,-Ttext=0x08000400,-Tdata=0x20000000,--section-start=.vectors=0x08000000,-e,start,-u,vectors";
const EMULATING: &str = "-M netduinoplus2 -display none -serial none -monitor none -nic none -semihosting -icount shift=3,sleep=off -kernel";

struct Cost {
    instructions: f64,
    /// C has only the one build.
    live_instructions: f64,
    own_bytes: f64,
    all_bytes: f64,
}

/// Splits text that ends with a count of instructions.
fn counted(text: &str) -> Result<(&str, f64)> {
    let (output, count) = text.rsplit_once("instructions: ").with_context(|| format!("no count is in {text:?}"))?;
    Ok((output, count.trim().parse()?))
}

/// An object file has `main` in a section of its own.
fn text_bytes(file: &Path) -> Result<f64> {
    let sections = time(Command::new("arm-none-eabi-size").arg("-A").arg(file))?.stdout;
    let sizes = sections.lines().filter(|line| line.starts_with(".text")).map(|line| line.split_whitespace().nth(1));
    sizes.map(|size| Ok(size.context("a section has no size")?.parse::<f64>()?)).sum()
}

fn cost_in_c(source: &Path, answer: &Answer) -> Result<Cost> {
    let gcc = |inputs: &[&Path], flags: &str, extension| {
        let (flags, output) = (COMPILING.split(' ').chain(flags.split(' ')), source.with_extension(extension));
        time(ARM_GCC.command().args(inputs).args(flags).arg("-o").arg(&output)).map(|_| output)
    };
    let object = gcc(&[&source.with_extension("c")], "-c", "o")?;
    let harness = gcc(&[&fixtures::path("cortex_m/harness.c")], "-c", "harness.o")?;
    let elf = gcc(&[&object, &harness], LINKING, "elf")?;
    let printed = time(QEMU.command().args(EMULATING.split(' ')).arg(&elf))?.stderr;
    let (output, instructions) = counted(&printed)?;
    answer.check(output)?;
    // Starting and printing are left out, since ours are the loader's work.
    let (own_bytes, all_bytes) = (text_bytes(&object)?, text_bytes(&elf)? - text_bytes(&harness)?);
    Ok(Cost { instructions, live_instructions: instructions, own_bytes, all_bytes })
}

fn cost_in_auto(bench: &Bench, source: &Path, answer: &Answer) -> Result<Cost> {
    let run = time(bench.autolive(["run", "--count-instructions", "--board", "qemu:netduinoplus2"]).arg(source))?;
    answer.check(&run.stdout)?;
    // What it gives does not depend on its profile.
    let printed = time(example("autolive", "thumb_cost", "dev")?.arg(source))?.stdout;
    let (output, figures) = printed.split_at(printed.trim_end().rfind('\n').map_or(0, |end| end + 1));
    answer.check(output)?;
    let figures = figures.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
    let [live_instructions, own_bytes, all_bytes] = figures.try_into().ok().context("a figure is missing")?;
    Ok(Cost { instructions: counted(&run.stderr)?.1, live_instructions, own_bytes, all_bytes })
}

/// Without QEMU there are no tables.
pub(super) fn measure(bench: &Bench) -> Result<Vec<Table>> {
    if QEMU.installed().is_none() {
        return Ok(Vec::new());
    }
    let (folder, mut costs) = (tempfile::tempdir()?, Vec::new());
    for program in PROGRAMS {
        let (source, answer) = (program.copy(folder.path(), program.on_board)?, Answer::default());
        let theirs = ARM_GCC.installed().map(|_| cost_in_c(&source, &answer)).transpose();
        let both = theirs.and_then(|theirs| Ok((program.name, theirs, cost_in_auto(bench, &source, &answer)?)));
        costs.push(both.with_context(|| format!("cannot measure {}", program.name))?);
    }
    let table = |title, most, figure: fn(&Cost) -> f64| {
        let target = Some(Target::AtMost(most));
        let rows = costs.iter().map(|(name, c, auto)| Row::new(name, c.as_ref().map(figure), figure(auto), target));
        let headings = ["Program", "`arm-none-eabi-gcc -O2`", "`autolive`"];
        Table::new(title, headings, Unit::Count, rows.collect()).with_geometric_mean(target)
    };
    Ok(vec![
        table("Instructions on a Cortex-M4, for `run` and release", 1.5, |cost| cost.instructions),
        table("Instructions on a Cortex-M4, for a live build", 2.0, |cost| cost.live_instructions),
        table("Bytes of Thumb-2 code, in the program's own functions", 1.5, |cost| cost.own_bytes),
        table("Bytes of Thumb-2 code, with the libraries that it links", 1.5, |cost| cost.all_bytes),
    ])
}
