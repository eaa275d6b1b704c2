//! Runs a folder of test programs through the command line.
//!
//! A case is `NAME.at`, `NAME/main.at` or `NAME.zio`. Beside it, `NAME.out` is its output, `NAME.result` its result,
//! and `NAME.error` means that it must be rejected or trap.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Mutex;

use anyhow::{Result, bail};
use autolive_syntax::{Edit, zio};

const ENGINES: [(&str, &[&str]); 4] = [
    ("interp", &["--engine", "interp"]),
    ("native", &["--engine", "native"]),
    ("thumb", &["--board", "qemu:netduinoplus2"]),
    ("microbit", &["--board", "qemu:microbit"]),
];

/// Cases whose expected output the language's definition rules out, with the output that it requires.
const EXCEPTIONS: [(&str, &str, &str); 3] = [
    ("programs/a2ts_methods_003_ext.at", "Distance: 25\n", "it expects `print(a, b)` to print only `b`"),
    ("semantics/017_loop_continue.at", "1\n3\n5\n", "it expects `continue` to do nothing"),
    ("semantics/026_result_basic.at", "3\ndivision by zero\n", "it expects the text of an `Err` to print as -1"),
];

struct Case {
    program: PathBuf,
    /// The path of its expectations, without their extension.
    stem: PathBuf,
}

#[derive(PartialEq)]
enum Verdict {
    Passed,
    /// It gives what the definition requires, which is not what the case expects.
    Excepted,
    TooLarge,
    Failed(String),
}

impl Case {
    fn expected(&self, extension: &str) -> Option<String> {
        [self.stem.with_added_extension(extension), self.program.with_extension(extension)]
            .iter()
            .find_map(|path| fs::read_to_string(path).ok())
    }

    fn judge(&self, Output { status, stdout, stderr }: Output, is_small: bool) -> Verdict {
        let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
        let has_result = |result: &String| format!("\n{stderr}").ends_with(&format!("\n=> {result}\n"));
        let fits = status.code() == Some(self.expected("error").is_some().into())
            && self.expected("out").is_none_or(|expected| expected == stdout)
            && self.expected("result").as_ref().is_none_or(has_result);
        match () {
            () if fits => Verdict::Passed,
            () if status.success()
                && EXCEPTIONS.iter().any(|(name, required, _)| self.program.ends_with(name) && stdout == *required) =>
            {
                Verdict::Excepted
            }
            () if is_small
                && ["does not fit", "trap: out of memory", "trap: stack overflow"]
                    .iter()
                    .any(|lack| stderr.contains(lack)) =>
            {
                Verdict::TooLarge
            }
            () => Verdict::Failed(format!("{status}\n{stdout}{stderr}")),
        }
    }
}

fn find(folder: &Path, cases: &mut Vec<Case>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let case = Case {
            program: if path.is_dir() { path.join("main.at") } else { path.clone() },
            stem: path.with_extension(""),
        };
        let is_case = case.program.extension().is_some_and(|extension| extension == "at" || extension == "zio")
            && case.program.exists();
        if is_case && ["out", "result", "error"].iter().any(|extension| case.expected(extension).is_some()) {
            cases.push(case);
        } else if path.is_dir() {
            find(&path, cases)?;
        }
    }
    Ok(())
}

/// Formatting a copy of the case's files must change no syntax or interface hash, and doing it again must change nothing.
fn formats(autolive: &Path, case: &Case) -> Result<Verdict> {
    let copy = tempfile::tempdir()?;
    let program = copy.path().join("main.at");
    match case.program.parent().filter(|_| case.stem.is_dir()) {
        Some(folder) => copy_folder(folder, copy.path())?,
        None => fs::write(&program, fs::read(&case.program)?)?,
    }
    let run = |arguments: &[&str], path: &Path| Command::new(autolive).args(arguments).arg(path).output();
    let hashes = || -> Result<Vec<String>> {
        let table = String::from_utf8(run(&["dump", "hashes"], &program)?.stdout)?;
        Ok(table.lines().filter_map(|row| Some(row.split_once(' ')?.1.to_owned())).collect())
    };
    let (before, first) = (hashes()?, run(&["fmt"], copy.path())?);
    Ok(match () {
        () if !first.status.success() && case.expected("error").is_none() => {
            Verdict::Failed(String::from_utf8(first.stderr)?)
        }
        () if before.is_empty() || hashes()? != before => Verdict::Failed("its hashes change".into()),
        () if !run(&["fmt", "--check"], copy.path())?.stdout.is_empty() => Verdict::Failed("it changes again".into()),
        () => Verdict::Passed,
    })
}

/// Formatting must keep the forms, and doing it again must change nothing.
fn formats_zio(case: &Case) -> Result<Verdict> {
    let text = fs::read_to_string(&case.program)?;
    let forms = |text: &str| Vec::from_iter(zio::parse(text).root().nodes().map(|node| zio::lower(node).0));
    Ok(match zio::format(&text).map(|edits| Edit::apply(&text, &edits)) {
        Err(_) if case.expected("error").is_some() && !zio::parse(&text).errors.is_empty() => Verdict::Passed,
        Err(error) => Verdict::Failed(error.message),
        Ok(new) if forms(&new) != forms(&text) => Verdict::Failed("its forms change".into()),
        Ok(new) if zio::format(&new) != Ok(Vec::new()) => Verdict::Failed("it changes again".into()),
        Ok(_) => Verdict::Passed,
    })
}

/// The copies can be written, whatever the originals allow.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let path = entry?.into_path();
        let copy = to.join(path.strip_prefix(from)?);
        if path.is_dir() { fs::create_dir_all(copy)? } else { fs::write(copy, fs::read(path)?)? }
    }
    Ok(())
}

/// Gives the verdicts in order, on all cores.
fn judge_all(cases: &[Case], judge: impl Fn(&Case) -> Result<Verdict> + Sync) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::from_iter(cases.iter().map(|_| Ok(Verdict::Passed)));
    let queue = Mutex::new(cases.iter().zip(&mut verdicts));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(|(case, verdict)| *verdict = judge(case))
            });
        }
    });
    verdicts.into_iter().collect()
}

/// Tells whether none failed.
fn summarise(name: &str, cases: &[Case], verdicts: &[Verdict]) -> bool {
    for (case, verdict) in cases.iter().zip(verdicts) {
        if let Verdict::Failed(output) = verdict {
            println!("--- {name}: {}: {output}", case.program.display());
        }
    }
    let [passed, excepted, large] = [Verdict::Passed, Verdict::Excepted, Verdict::TooLarge]
        .map(|wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count());
    let others =
        [(excepted, "contradict the definition"), (large, "do not fit")].into_iter().filter(|(count, _)| *count > 0);
    println!(
        "{name}: {passed} of {} pass{}",
        cases.len(),
        String::from_iter(others.map(|(count, why)| format!("; {count} {why}")))
    );
    passed + excepted + large == cases.len()
}

pub(crate) fn run(autolive: &Path, folder: &Path, engines: &[String]) -> Result<()> {
    let mut cases = Vec::new();
    find(folder, &mut cases)?;
    cases.sort_by(|a, b| a.program.cmp(&b.program));
    if cases.is_empty() {
        bail!("there are no cases in {}", folder.display());
    }
    let (zio, auto): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| case.program.extension().is_some_and(|extension| extension == "zio"));
    let is_auto_sound = auto.is_empty() || run_auto(autolive, &auto, engines)?;
    let is_zio_sound = zio.is_empty() || run_zio(&std::path::absolute(autolive)?, &zio)?;
    if !(is_auto_sound && is_zio_sound) {
        bail!("some cases fail");
    }
    Ok(())
}

/// Each runs in its own folder, with no input.
fn run_zio(autolive: &Path, cases: &[Case]) -> Result<bool> {
    let runs = |case: &Case| {
        let mut command = Command::new(autolive);
        command.args(["run", "--print-result"]).args(case.program.file_name());
        Ok(case.judge(command.current_dir(case.program.with_file_name(".")).output()?, false))
    };
    let is_formatted = summarise("zio format", cases, &judge_all(cases, formats_zio)?);
    Ok(summarise("zio", cases, &judge_all(cases, runs)?) && is_formatted)
}

fn run_auto(autolive: &Path, cases: &[Case], engines: &[String]) -> Result<bool> {
    // A case that must be rejected may be rejected for its syntax.
    let parses = |case: &Case| {
        let output = Command::new(autolive).args(["dump", "syntax"]).arg(&case.program).output()?;
        let is_fine = output.status.success() || output.status.code() == Some(1) && case.expected("error").is_some();
        Ok(if is_fine { Verdict::Passed } else { Verdict::Failed(String::from_utf8_lossy(&output.stderr).into()) })
    };
    let mut is_sound = summarise("syntax", cases, &judge_all(cases, parses)?);
    is_sound &= summarise("format", cases, &judge_all(cases, |case| formats(autolive, case))?);

    for (name, arguments) in
        ENGINES.into_iter().filter(|(name, _)| engines.is_empty() || engines.iter().any(|engine| engine == name))
    {
        let runs = |case: &Case| {
            let output =
                Command::new(autolive).args(["run", "--print-result"]).args(arguments).arg(&case.program).output()?;
            Ok(case.judge(output, name == "microbit"))
        };
        is_sound &= summarise(name, cases, &judge_all(cases, runs)?);
    }
    for (name, _, why) in
        EXCEPTIONS.into_iter().filter(|(name, ..)| cases.iter().any(|case| case.program.ends_with(name)))
    {
        println!("{name} is an exception: {why}");
    }
    Ok(is_sound)
}
