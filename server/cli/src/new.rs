//! `autolive new`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use autolive_live::Board;

use crate::terminal::{self, GREEN};

const MAIN: &str = r#"// Start this with `autolive live`. Then change the message or the delay, and save.
// The count goes on from where it was.

const DELAY_MS = 500

fn message(count int) str {
    f"tick $count"
}

fn main() {
    var count = 0
    loop {
        count += 1
        print(message(count))
        sleep_ms(DELAY_MS)
    }
}
"#;

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub(crate) fn new(folder: &Path, board: Option<&str>) -> Result<()> {
    let board = board.map_or(Ok(Board::Sim), str::parse)?;
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        bail!("{} is not empty", folder.display());
    }
    let name = std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    fs::create_dir_all(folder.join("src")).with_context(|| format!("cannot create {}", folder.display()))?;
    fs::write(
        folder.join("pac.at"),
        format!("name: {}\nsrc: [\"src\"]\nboard: {}\n", quoted(&name), quoted(&board.to_string())),
    )?;
    fs::write(folder.join("src/main.at"), MAIN)?;
    terminal::status(GREEN, "created", &format!("{}; in that folder, run `autolive live`", folder.display()));
    Ok(())
}
