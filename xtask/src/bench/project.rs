//! Generates one program in Auto, C or Python. It prints a checksum, and then the result of `probe`.
//!
//! `probe` is the last function of the last module, and the one that is edited. It calls the *hub*, which is the
//! function with the most callers, and its result divided by 100 is its *revision*.

mod shapes;
mod writer;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::table::grouped;
use writer::Writer;

const LINES_PER_LAYER: usize = 400;
/// As the templates have it. Later ones have as many digits, so that no edit moves any text.
pub(super) const FIRST_REVISION: usize = 10000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Auto,
    C,
    Python,
}

impl Language {
    fn file_name(self, module: &str) -> String {
        let extension = match self {
            Language::Auto => "at",
            Language::C => "c",
            Language::Python => "py",
        };
        format!("{module}.{extension}")
    }
}

/// Each has about that many lines in Auto.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Layers(usize),
    Chain(usize),
    OneFile(usize),
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Shape::Layers(lines) => write!(f, "{} lines in layers", grouped(lines)),
            Shape::Chain(lines) => write!(f, "{} lines in a chain", grouped(lines)),
            Shape::OneFile(lines) => write!(f, "{} lines in one file", grouped(lines)),
        }
    }
}

pub(super) struct Project {
    pub language: Language,
    /// The texts as they were generated, by file name.
    pub files: BTreeMap<String, String>,
    pub hub: String,
    pub hub_file: String,
    pub probe_module: String,
    folder: TempDir,
}

impl Project {
    pub(super) fn generate(language: Language, shape: Shape) -> Result<Project> {
        let mut writer = Writer::new(language);
        let shapes::Outline { modules, hub } = match shape {
            Shape::Layers(lines) => shapes::layers(&mut writer, lines, lines.div_ceil(LINES_PER_LAYER)),
            Shape::OneFile(lines) => shapes::layers(&mut writer, lines, 1),
            Shape::Chain(lines) => shapes::chain(&mut writer, lines),
        };
        let last = &modules[modules.len() - 1];
        writer.import(&modules[hub.module], &hub.name);
        writer.write("probe", last, &[("callee", &hub.name)]);
        writer.end_module(last);

        writer.write("runner", "all", &[]);
        for module in &modules {
            writer.import(module, "$module$_run");
            writer.write("run module", module, &[]);
        }
        writer.write("end", "all", &[]);
        writer.end_module("all");

        writer.import("all", "all_run");
        writer.import(last, "probe");
        writer.write("main", "all", &[]);
        writer.end_module("main");

        let folder = super::folder(&writer.files)?;
        let hub_file = language.file_name(&modules[hub.module]);
        Ok(Project { language, files: writer.files, hub: hub.name, hub_file, probe_module: last.clone(), folder })
    }

    pub(super) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn probe_path(&self) -> PathBuf {
        self.root().join(self.language.file_name(&self.probe_module))
    }

    pub(super) fn probe_text(&self) -> &str {
        &self.files[&self.language.file_name(&self.probe_module)]
    }

    pub(super) fn probe_text_at(&self, revision: usize) -> String {
        self.probe_text().replace(&format!("100 * {FIRST_REVISION}"), &format!("100 * {revision}"))
    }

    /// The file and the line, from 0, of each call of the hub and of its declaration.
    pub(super) fn hub_mentions(&self) -> Vec<(&str, usize)> {
        let (mention, mut found) = (format!(" {}(", self.hub), Vec::new());
        for (file, text) in self.files.iter().filter(|(_, text)| text.contains(&mention)) {
            let lines = text.lines().enumerate().filter(|(_, line)| line.contains(&mention));
            found.extend(lines.map(|(number, _)| (file.as_str(), number)));
        }
        found
    }
}

/// Reads it from what the program has printed.
pub(super) fn revision_in(output: &str) -> Option<usize> {
    Some(output.split_whitespace().last()?.parse::<usize>().ok()? / 100)
}
