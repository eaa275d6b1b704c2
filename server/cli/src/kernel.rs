//! `autolive kernel`

use anyhow::{Result, ensure};
use autolive_base::Code;
use autolive_ide::Project;

use crate::terminal;

pub(crate) fn kernel(project: &Project, name: &str, edition: Option<&str>) -> Result<bool> {
    ensure!(autolive_ide::is_zio(project.entry()), "kernels are written in Zio; name a .zio file");
    // Without the whole text, any summary would be a guess.
    let mut unreadable = project.check();
    unreadable
        .retain(|report| [Code::Syntax, Code::Unreadable, Code::Limit].iter().any(|code| code.as_str() == report.code));
    if !unreadable.is_empty() {
        return Ok(terminal::show_reports(&unreadable));
    }
    let (summary, is_eligible) = autolive_image::kernels::summary(&project.db, name, edition);
    terminal::print(&summary).map(|()| is_eligible)
}
