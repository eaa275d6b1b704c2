//! Takes samples, in seconds.

use std::io::{Seek, Write};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::table::{Row, Target};

/// Takes one sample, and checks the answer.
pub(super) type Sampler<'a> = Box<dyn FnMut() -> Result<f64> + 'a>;

/// A process that has succeeded.
pub(super) struct Finished {
    pub seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

pub(super) fn time(command: &mut Command) -> Result<Finished> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let seconds = start.elapsed().as_secs_f64();
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.success(), "{command:?} failed:\n{stdout:.2000}{stderr:.2000}");
    Ok(Finished { seconds, stdout, stderr })
}

pub(super) fn time_with_input(command: &mut Command, input: &str) -> Result<Finished> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    time(command.stdin(file))
}

pub(super) fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub(super) fn median_of(rounds: usize, sample: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median(std::iter::repeat_with(sample).take(rounds).collect::<Result<_>>()?))
}

/// Gives the medians. The two take turns, so that a busy spell of the machine slows both.
pub(super) fn compare(
    label: impl ToString,
    rounds: usize,
    mut reference: Option<Sampler>,
    mut ours: Sampler,
    target: Option<Target>,
) -> Result<Row> {
    let (label, mut references) = (label.to_string(), Vec::new());
    let round = || {
        references.extend(reference.as_mut().map(|sample| sample()).transpose()?);
        ours()
    };
    let figure = median_of(rounds, round).with_context(|| format!("cannot measure {label}"))?;
    Ok(Row::new(label, reference.map(|_| median(references)), figure, target))
}

/// The output that all versions of a program must give, which is that of the first to run.
#[derive(Default)]
pub(super) struct Answer(std::cell::OnceCell<String>);

impl Answer {
    pub(super) fn check(&self, output: &str) -> Result<()> {
        let expected = self.0.get_or_init(|| output.to_owned());
        ensure!(!output.is_empty() && output == expected, "one run prints {expected:?}, and another {output:?}");
        Ok(())
    }

    pub(super) fn sampler(&self, mut command: Command) -> Sampler<'_> {
        Box::new(move || {
            let finished = time(&mut command)?;
            self.check(&finished.stdout).map(|()| finished.seconds)
        })
    }
}
