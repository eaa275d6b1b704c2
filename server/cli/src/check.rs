//! `autolive check`

use std::sync::mpsc;

use anyhow::Result;
use autolive_ide::{Project, Report, Watcher};

use crate::Format;
use crate::terminal::{self, GREEN, RED};

pub(crate) fn check(mut project: Project, watch: bool, format: Format) -> Result<bool> {
    if !watch {
        return show(&terminal::keep(project).check(), format);
    }
    let (sender, saves) = mpsc::channel();
    let mut watcher = Watcher::new(move |save| _ = sender.send(save))?;
    loop {
        let reports = project.check();
        if !project.reload(&watcher.follow(&project.db)?) {
            show(&reports, format)?;
            project.renew_if_overgrown();
            while !project.reload(&saves.recv()?.paths()) {}
        }
    }
}

fn show(reports: &[Report], format: Format) -> Result<bool> {
    let errors = reports.iter().filter(|report| report.is_error()).count();
    if format == Format::Json {
        reports.iter().try_for_each(|report| terminal::print(&serde_json::to_string(report)?))?;
    } else {
        terminal::show_reports(reports);
        let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        terminal::status(
            if errors == 0 { GREEN } else { RED },
            "checked",
            &format!("{}, {}", count(errors, "error"), count(reports.len() - errors, "warning")),
        );
    }
    Ok(errors == 0)
}
