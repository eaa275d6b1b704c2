//! Times `autolive` beside each installed peer, checks every answer, and gives the tables of `docs/performance.md`.
//!
//! Every time is a median. It drives processes and links none of the product, so the other chores stay quick to build.

mod chart;
mod editor;
mod fixtures;
mod gcc;
mod page;
mod peers;
mod project;
mod sections;
mod table;
mod timing;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use tempfile::TempDir;

use project::Shape;
use sections::Section;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/images/speed.svg";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Only these
    sections: Vec<Section>,
    /// Measure this build, instead of making a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Put the tables into docs/performance.md, and after a run of all sections draw its chart
    #[arg(long)]
    write: bool,
    /// Divide the sizes of generated work by this, for a quick trial
    #[arg(long, value_name = "TIMES", default_value = "1", conflicts_with = "write")]
    shrink: NonZero<usize>,
}

struct Bench {
    binary: PathBuf,
    shrink: NonZero<usize>,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let is_whole = arguments.sections.is_empty();
    let sections = if is_whole { Section::value_variants() } else { &arguments.sections };
    let binary = arguments.binary.map_or_else(|| crate::autolive("release"), |path| Ok(fs::canonicalize(path)?))?;
    let bench = Bench { binary, shrink: arguments.shrink };
    let publish = |name: &str, text: &str| {
        println!("{text}");
        if arguments.write {
            let path = crate::root().join(PAGE);
            fs::write(&path, page::replace(&fs::read_to_string(&path)?, name, text)?)?;
        }
        anyhow::Ok(())
    };
    publish("machine", &peers::describe(bench.autolive([])))?;

    // One failure does not cost the figures of the other sections.
    let (mut tables, mut failed) = (Vec::new(), Vec::new());
    for section in sections {
        let (name, start) = (section.name(), Instant::now());
        let outcome = section.measure(&bench).and_then(|measured| {
            publish(&name, &String::from_iter(measured.iter().map(|table| format!("\n{table}"))))?;
            tables.extend(measured);
            Ok(())
        });
        match outcome {
            Ok(()) => eprintln!("`{name}` took {:.0?}", start.elapsed()),
            Err(error) => {
                eprintln!("`{name}` failed: {error:#}");
                failed.push(name);
            }
        }
    }
    ensure!(failed.is_empty(), "these sections failed: {}", failed.join(", "));
    if arguments.write && is_whole {
        fs::write(crate::root().join(CHART), chart::draw(&tables))?;
    }
    Ok(())
}

impl Bench {
    fn autolive<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments);
        command
    }

    fn size(&self, full: usize) -> usize {
        full.div_ceil(self.shrink.get())
    }

    /// The projects on which peers are met.
    fn usual_shapes(&self) -> [Shape; 2] {
        [Shape::Layers, Shape::Chain].map(|shape| shape(self.size(100_000)))
    }
}

/// Builds an example of this working copy, for a figure that the command line does not give. With `autolive` beside it,
/// the libraries have the features that they have there, and most need no second build.
fn example(package: &str, name: &str, profile: &str) -> Result<Command> {
    let packages = ["--package", "autolive", "--package", package];
    crate::run(crate::cargo().args(["build", "--quiet", "--example", name, "--profile", profile]).args(packages))?;
    Ok(Command::new(crate::products(profile).join("examples").join(name)))
}

/// A temporary folder with these names and texts in it. It is not hidden, since checkers may pass over those that are.
fn folder(files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>) -> Result<TempDir> {
    let folder = TempDir::with_prefix("bench")?;
    files.into_iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;
    Ok(folder)
}
