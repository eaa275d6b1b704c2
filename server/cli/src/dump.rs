//! `autolive dump`

use anyhow::Result;
use autolive_ide::{Project, Report};
use autolive_image::{Build, dump};

use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum View {
    /// The syntax tree of the file
    Syntax,
    /// The text, syntax and interface hashes of each declaration
    Hashes,
    /// What each declaration uses, and what uses it
    Deps,
    /// The bytecode before it is optimised
    Ir,
    /// The bytecode of a live build
    Bytecode,
    /// The Thumb-2 code of a live build, for a core with an FPU, with made-up addresses
    Thumb,
}

pub(crate) fn dump(project: &Project, view: View) -> Result<bool> {
    let db = &project.db;
    let (text, is_sound) = match view {
        View::Syntax => {
            let (tree, has_errors) = dump::syntax(db);
            if has_errors {
                terminal::show_reports(&Report::all(
                    db,
                    autolive_image::diagnostics(db, autolive_base::Db::project(db).entry(db)),
                ));
            }
            (tree, !has_errors)
        }
        View::Hashes => (dump::hashes(db), true),
        View::Deps => (dump::dependencies(db), true),
        View::Ir | View::Bytecode | View::Thumb => {
            match autolive_image::image(db, if matches!(view, View::Ir) { Build::Plain } else { Build::Live }) {
                Err(diagnostics) => return Ok(terminal::show_reports(&Report::all(db, &diagnostics))),
                Ok(image) if matches!(view, View::Thumb) => (dump::pieces(&image, thumb), true),
                Ok(image) => (dump::pieces(&image, |code| code.bytecode.to_string()), true),
            }
        }
    };
    terminal::print(&text).map(|()| is_sound)
}

/// Each symbol stands at its own number: as a slot, or as that many words past a control block at zero.
fn thumb(code: &autolive_image::Code) -> String {
    let links = Vec::from_iter(
        (0..)
            .zip(&code.symbols)
            .map(|(index, symbol)| if matches!(symbol, autolive_image::Symbol::Code(_)) { index } else { index * 4 }),
    );
    match autolive_thumb::listing(&code.bytecode, &links, autolive_thumb::Target { has_fpu: true, control: 0 }) {
        Ok((_, listing)) => listing.iter().map(|(offset, text)| format!("{offset:6x}  {text}\n")).collect(),
        Err(_) => "too large\n".to_owned(),
    }
}
