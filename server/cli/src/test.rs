//! `autolive test`

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use autolive_ide::{Project, Report};
use autolive_live::{Ending, Options, Purpose, Session};

use crate::run::{build_for, conclude};
use crate::terminal::{self, GREEN, RED};
use crate::zio::{self, Script, Setting};

/// The folder of an Auto project whose Zio files test it from outside.
const SCRIPTS: &str = "tests";

#[derive(Default)]
pub(crate) struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    pub(crate) fn count(&mut self, name: &str, has_passed: bool) {
        let (count, colour, verdict) =
            if has_passed { (&mut self.passed, GREEN, "ok") } else { (&mut self.failed, RED, "failed") };
        *count += 1;
        terminal::status(colour, verdict, name);
    }
}

pub(crate) fn test(path: &Path, setting: &Setting, filter: &str) -> Result<bool> {
    let mut tally = Tally::default();
    if let Some(script) = Script::at(path)? {
        zio::test(&script, setting, "", filter, &mut tally)?;
    } else {
        let (project, folder) = (crate::checked(path)?, path.join(SCRIPTS));
        let mut scripts =
            if folder.is_dir() { autolive_ide::sources(&folder).collect::<Result<_>>()? } else { Vec::new() };
        scripts.retain(|path| autolive_ide::is_zio(path));
        scripts.is_empty().then(|| setting.libraries.refuse()).transpose()?;
        if !test_functions(&project, &setting.target.clone().options(&project)?, filter, &mut tally)? {
            return Ok(false);
        }
        for script in scripts {
            let prefix = format!("{}/", script.file_stem().unwrap_or_default().display());
            zio::test(&Script::read(script)?, setting, &prefix, filter, &mut tally)?;
        }
    }
    let Tally { passed, failed } = tally;
    terminal::status(if failed == 0 { GREEN } else { RED }, "tested", &format!("{passed} passed, {failed} failed"));
    Ok(failed == 0)
}

/// Each starts from fresh state, and its output is shown only if it fails. Tells whether the program could be built.
fn test_functions(project: &Project, options: &Options, filter: &str, tally: &mut Tally) -> Result<bool> {
    let tests = autolive_image::test_images(&project.db, build_for(options));
    let (mut tests, simulation) = match tests.and_then(|tests| Ok((tests, project.simulation(&options.board)?))) {
        Ok(built) => built,
        Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(&project.db, &diagnostics))),
    };
    tests.retain(|(name, _)| name.contains(filter));
    if tests.is_empty() {
        return Ok(true);
    }
    let mut session = Session::new(options.connect(Purpose::Run)?, options)?;
    session.simulate_with(simulation);
    for (name, image) in tests {
        let mut output = Vec::new();
        let ending = session.run(&image.into(), |bytes| Ok(output.write_all(bytes)?))?;
        tally.count(&name, matches!(ending, Ending::Finished(_)));
        if let Ending::Trapped(_) = ending {
            std::io::stdout().write_all(&output)?;
            conclude(ending);
        }
    }
    Ok(true)
}
