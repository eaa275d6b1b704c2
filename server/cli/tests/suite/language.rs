//! The programs in `fixtures/language`, and the samples in the manual.
//!
//! Comments say what each must do: `// => TEXT` is a line of output, `// trap: TEXT` a trap on that line, and
//! `//~ CODE` a diagnostic there. In a fixture, `// --- NAME` starts the next program.

use std::fs;

use autolive_base::Code;
use autolive_ide::Report;
use autolive_image::Build;
use autolive_live::EngineChoice;

use crate::support::{self, MAIN, database, deep, image, options, repository, transcript, with_session};

pub(crate) struct Sample {
    pub name: String,
    pub text: String,
}

fn code_blocks(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split("```auto\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

pub(crate) fn samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for folder in ["fixtures/language", "docs"] {
        for path in fs::read_dir(repository().join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file())
        {
            let (file, text) = (path.file_name().unwrap().display(), fs::read_to_string(&path).unwrap());
            let programs = text.split("// --- ").skip(1).map(|program| program.split_once('\n').unwrap());
            let blocks = code_blocks(&text).map(|block| (block.lines().next().unwrap(), block));
            samples.extend(
                programs
                    .chain(blocks)
                    .map(|(name, text)| Sample { name: format!("{file}: {name}"), text: text.to_owned() }),
            );
        }
    }
    samples
}

/// Those that show their output, since the others may never end, and all in the folder that `AUTOLIVE_SAMPLES` names.
pub(crate) fn finite_samples() -> impl Iterator<Item = Sample> {
    let more = std::env::var_os("AUTOLIVE_SAMPLES").into_iter();
    let more = more.flat_map(|folder| Vec::from_iter(autolive_ide::sources(folder.as_ref()))).flatten();
    let more = more.map(|path| Sample { name: path.display().to_string(), text: fs::read_to_string(path).unwrap() });
    samples().into_iter().filter(|sample| sample.text.contains("// => ")).chain(more)
}

impl Sample {
    /// The line and the text of each comment with the marker.
    fn comments<'a>(&'a self, marker: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
        (1..).zip(self.text.lines()).filter_map(move |(number, line)| Some((number, line.split_once(marker)?.1)))
    }

    fn expected_transcript(&self) -> String {
        let trap = self.comments("// trap: ").map(|(line, message)| format!("trap on line {line}: {message}\n"));
        self.comments("// => ").map(|(_, line)| format!("{line}\n")).chain(trap).collect()
    }
}

#[test]
fn diagnostics_are_those_marked() {
    let mut failures = String::new();
    for sample in samples() {
        let db = database(&sample.text);
        let reports = deep(move || Report::all(&db, &autolive_image::check(&db)));
        let expected: Vec<_> =
            sample.comments("//~ ").flat_map(|(line, codes)| codes.split(' ').map(move |code| (line, code))).collect();
        let has_warnings = expected.iter().any(|(_, code)| code.starts_with('W'));
        let relevant = || reports.iter().filter(|report| has_warnings || report.is_error());
        let found: Vec<_> = relevant()
            .map(|report| (if report.place.file == MAIN { report.place.line } else { 0 }, report.code))
            .collect();
        if found != expected {
            let extra = relevant().filter(|report| !expected.contains(&(report.place.line, report.code)));
            failures += &format!(
                "{}\n  expected {expected:?}\n     found {found:?}\n{}\n",
                sample.name,
                String::from_iter(extra.map(|report| format!("{}\n", report.rendered)))
            );
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn every_code_is_explained_with_an_example() {
    // These two are about files that a sample cannot show.
    for code in Code::ALL.iter().filter(|code| !matches!(code, Code::Unreadable | Code::Manifest)) {
        assert!(["//~", ";~"].iter().any(|mark| code.explanation().contains(&format!("{mark} {code}\n"))), "{code}");
    }
    assert!(Code::ALL.iter().all(|code| code.explanation().lines().count() > 1));
}

fn run_all(board: &str, engine: EngineChoice, builds: &[Build]) {
    let failures = deep(|| {
        with_session(&options(board, engine), |session| {
            let mut failures = String::new();
            for sample in samples().iter().filter(|sample| !sample.expected_transcript().is_empty()) {
                let (db, expected) = (database(&sample.text), sample.expected_transcript());
                for &build in builds {
                    let found = transcript(session, &image(&db, build));
                    if found != expected {
                        failures +=
                            &format!("{} ({build:?})\n--- expected\n{expected}--- found\n{found}\n", sample.name);
                        break;
                    }
                }
            }
            failures
        })
    });
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn samples_run_on_the_interpreter() {
    run_all("sim", EngineChoice::Interpreter, &[Build::Plain, Build::Live, Build::Fast]);
}

#[test]
fn samples_run_as_host_code() {
    run_all("sim", EngineChoice::Native, &[Build::Fast]);
}

#[test]
fn samples_run_as_thumb_with_an_fpu() {
    if support::has_qemu() {
        run_all("qemu:netduinoplus2", EngineChoice::Native, &[Build::Small, Build::Live]);
    }
}

#[test]
fn samples_run_on_the_interpreter_of_a_board() {
    if support::has_qemu() {
        run_all("qemu:mps2-an386", EngineChoice::Interpreter, &[Build::Small]);
    }
}
