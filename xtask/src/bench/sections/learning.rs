//! The time that the enumerator takes on the tasks in `fixtures/bench/learn`.

use anyhow::{Result, bail};

use crate::bench::table::{Row, Table, Unit};
use crate::bench::timing::{median, time_with_input};
use crate::bench::{Bench, fixtures};

/// The proposers were developed with seeds below 100.
const SEEDS: std::ops::Range<u32> = 5000..5020;
const BEAM_WIDTHS: [u32; 2] = [16, 64];

pub(super) fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let mut rows = Vec::new();
    for (depth, width) in [2, 3].into_iter().flat_map(|depth| BEAM_WIDTHS.map(|width| (depth, width))) {
        let (mut times, mut solved) = (Vec::new(), 0);
        for seed in SEEDS {
            let mut command = bench.autolive(["run"]);
            command.arg(fixtures::path("learn/one_task.zio"));
            let finished = time_with_input(&mut command, &format!("depth-{depth} {seed} {width}\n"))?;
            match finished.stdout.split(' ').next() {
                Some("true") => solved += 1,
                Some("false") => {}
                _ => bail!("a search ends with {:?}", finished.stdout),
            }
            times.push(finished.seconds);
        }
        let label = format!("depth {depth}, with a beam of {width}: {solved} of {} solved", SEEDS.len());
        rows.push(Row::new(label, None, median(times), None));
    }
    Ok(vec![Table::new("Learning a function", ["Tasks", "", "The whole process"], Unit::Seconds, rows)])
}
