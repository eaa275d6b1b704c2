//! `autolive run` and `autolive test`

use std::io::Write;

use anstream::eprintln;
use anyhow::{Result, bail};
use autolive_ide::{Project, Report};
use autolive_image::Build;
use autolive_live::{Board, Ending, Options, Purpose, Session};

use crate::terminal::{self, GREEN, RED};

fn build_for(options: &Options) -> Build {
    if options.board == Board::Sim { Build::Fast } else { Build::Small }
}

/// The program's result, or `None` once its trap has been shown.
fn conclude(ending: Ending) -> Option<String> {
    match ending {
        Ending::Finished(result) => return Some(result),
        Ending::Trapped(trap) => terminal::show_event(&trap.into()),
    }
    None
}

pub(crate) fn run(project: &Project, options: &Options, print_result: bool) -> Result<bool> {
    if options.counts_instructions && !matches!(options.board, Board::Qemu(_)) {
        bail!("only QEMU counts instructions; add `--board qemu:netduinoplus2`");
    }
    let image = match autolive_image::image(&project.db, build_for(options)) {
        Ok(image) => image,
        Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(&project.db, &diagnostics))),
    };
    terminal::show_reports(&project.check());
    let (mut session, mut stdout) = (Session::new(options.connect(Purpose::Run)?, options)?, std::io::stdout().lock());
    let ending = session.run(&image.into(), |bytes| Ok(stdout.write_all(bytes).and_then(|()| stdout.flush())?))?;
    let Some(result) = conclude(ending) else { return Ok(false) };
    if print_result {
        std::eprintln!("=> {result}");
    }
    if options.counts_instructions {
        eprintln!("instructions: {}", session.instructions()?);
    }
    Ok(true)
}

/// Each test starts from fresh state, and its output is shown only if it fails.
pub(crate) fn test(project: &Project, options: &Options, filter: &str) -> Result<bool> {
    let mut tests = match autolive_image::test_images(&project.db, build_for(options)) {
        Ok(tests) => tests,
        Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(&project.db, &diagnostics))),
    };
    tests.retain(|(name, _)| name.contains(filter));
    let count = tests.len();
    let (mut session, mut failed) = (Session::new(options.connect(Purpose::Run)?, options)?, 0);
    for (name, image) in tests {
        let mut output = Vec::new();
        let ending = session.run(&image.into(), |bytes| Ok(output.write_all(bytes)?))?;
        if matches!(ending, Ending::Finished(_)) {
            terminal::status(GREEN, "ok", &name);
        } else {
            failed += 1;
            terminal::status(RED, "failed", &name);
            std::io::stdout().write_all(&output)?;
            conclude(ending);
        }
    }
    terminal::status(
        if failed == 0 { GREEN } else { RED },
        "tested",
        &format!("{} passed, {failed} failed", count - failed),
    );
    Ok(failed == 0)
}
