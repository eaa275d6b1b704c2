//! `autolive run`

use std::io::Write;

use anstream::eprintln;
use anyhow::{Result, bail};
use autolive_ide::{Project, Report};
use autolive_image::Build;
use autolive_live::{Board, Ending, Options, Purpose, Session};

use crate::terminal;

pub(crate) fn build_for(options: &Options) -> Build {
    if options.board == Board::Sim { Build::Fast } else { Build::Small }
}

/// The program's result, or `None` once its trap has been shown.
pub(crate) fn conclude(ending: Ending) -> Option<String> {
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
    let image = autolive_image::image(&project.db, build_for(options));
    let (image, simulation) = match image.and_then(|image| Ok((image, project.simulation(&options.board)?))) {
        Ok(built) => built,
        Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(&project.db, &diagnostics))),
    };
    terminal::show_reports(&project.check());
    let (mut session, mut stdout) = (Session::new(options.connect(Purpose::Run)?, options)?, std::io::stdout().lock());
    session.simulate_with(simulation);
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
