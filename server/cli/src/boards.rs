//! `autolive boards`, `autolive flash` and `autolive loader`

use std::path::Path;

use anyhow::{Result, bail};
use autolive_ide::{Project, Report};
use autolive_image::Build;
use autolive_live::boards::{self, Chip, firmware};
use autolive_live::{Board, Options, Purpose, Session};

use crate::terminal::{self, GREEN, Terminal};

pub(crate) fn list(text: Option<&str>) -> Result<()> {
    let chips = text.map(boards::chips).unwrap_or_default().into_iter().map(|name| (name, String::new()));
    let sections = [
        ("Probes, for --probe", boards::probes(), "none is attached"),
        ("Boards that need no probe", boards::built_in(text), "none matches"),
        (
            "Chips",
            chips.collect(),
            if text.is_some() { "none matches" } else { "give a part of a name, as in `autolive boards stm32f401`" },
        ),
    ];
    let mut lines = Vec::new();
    for (title, rows, otherwise) in sections {
        lines.push(format!("{title}:"));
        lines.extend(rows.iter().map(|(name, detail)| format!("  {name:20} {detail}").trim_end().to_owned()));
        lines.extend(rows.is_empty().then(|| format!("  ({otherwise})")));
    }
    terminal::print(&lines.join("\n"))
}

fn connect(options: &Options) -> Result<Session> {
    Session::new(options.connect(Purpose::Flash)?, options)
}

pub(crate) fn flash(project: &Project, options: &Options, is_release: bool) -> Result<bool> {
    let image = match autolive_image::image(&project.db, if is_release { Build::Small } else { Build::Live }) {
        Ok(image) => image,
        Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(&project.db, &diagnostics))),
    };
    terminal::show_reports(&project.check());
    let bytes = connect(options)?.flash(&image.into(), !is_release)?;
    let next = if is_release { "it cannot be patched" } else { "`autolive live` patches it" };
    terminal::status(
        GREEN,
        "flashed",
        &format!("{bytes} bytes; {} now starts the program by itself, and {next}", options.board),
    );
    Ok(true)
}

pub(crate) fn erase(options: &Options) -> Result<()> {
    connect(options)?.erase()?;
    terminal::status(GREEN, "erased", &format!("{} has no stored program now", options.board));
    Ok(())
}

pub(crate) fn loader(folder: &Path, board: &str, hard_float: bool, features: &[String]) -> Result<()> {
    let chip = match board.parse()? {
        Board::Sim => bail!("the simulator has no firmware; name a chip with `--board`"),
        Board::Qemu(machine) => machine.chip()?,
        Board::Chip(name) => Chip::named(&name)?,
    };
    let features = Vec::from_iter(features.iter().map(String::as_str).filter(|&feature| feature != "none"));
    firmware::export(folder, &chip, hard_float, &features, &Terminal::default())?;
    let what = "autolive.h and libautolive.a for C, and the crate firmware/loader for Rust";
    terminal::status(GREEN, "wrote", &format!("{what}, in {}", folder.display()));
    Ok(())
}
