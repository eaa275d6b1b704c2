//! Tells what the command line does not about a program on a Cortex-M4. `cargo xtask bench` runs it.
//!
//! The program's output comes first. Then come the instructions that its live build takes, and the bytes of code in
//! its release build: those of its own functions, and those of all.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use autolive_ide::Project;
use autolive_image::{Build, Code, Symbol};
use autolive_live::{Ending, EngineChoice, Options, Purpose, Session};
use autolive_thumb::Target;

/// Each symbol stands at its own number, as a slot or as that many words past the control block.
fn bytes(code: &Code) -> Result<usize> {
    let link = |(index, symbol): (u32, &_)| if matches!(symbol, Symbol::Code(_)) { index } else { index * 4 };
    let links = Vec::from_iter((0..).zip(&code.symbols).map(link));
    let compiled = autolive_thumb::compile(&code.bytecode, &links, Target { has_fpu: true, control: 0 });
    Ok(compiled.map_err(|_| anyhow!("`{}` is too large", code.id.name))?.code.len())
}

fn main() -> Result<()> {
    let project = Project::open(&PathBuf::from(std::env::args_os().nth(1).context("name a program")?))?;
    let image = |build| autolive_image::image(&project.db, build).map_err(|_| anyhow!("the program has errors"));

    let options = project.options(Some("qemu:netduinoplus2"), EngineChoice::Native)?;
    let options = Options { counts_instructions: true, ..options };
    let mut session = Session::new(options.connect(Purpose::Run)?, &options)?;
    let ending = session.run(&image(Build::Live)?.into(), |output| Ok(std::io::stdout().write_all(output)?))?;
    if let Ending::Trapped(trap) = ending {
        bail!("{trap:?}");
    }

    let (release, mut own, mut all) = (image(Build::Small)?, 0, 0);
    for code in release.pieces.iter().map(|piece| &piece.code) {
        let size = bytes(code)?;
        all += size;
        // `main` may be inlined into the entry.
        if code.is_authored || code.id == release.entry {
            own += size;
        }
    }
    println!("{} {own} {all}", session.instructions()?);
    Ok(())
}
