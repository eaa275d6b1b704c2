//! What the suites share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use autolive_base::Database;
use autolive_image::{Build, Image};
use autolive_live::boards::{firmware, qemu};
use autolive_live::{Ending, EngineChoice, Options, Purpose, Session};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// It cannot reach the model that whoever runs the tests may have set up.
pub(crate) fn autolive() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_autolive"));
    let is_about_models = |name: &str| name.starts_with("AUTOLIVE_MODEL") || name == "AUTOLIVE_EMBEDDER";
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_about_models)) {
        command.env_remove(name);
    }
    command
}

/// Tells whether a test can run. One that cannot is named, and in CI it fails.
fn available(what: &str, is_there: bool) -> bool {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(is_there || std::env::var_os("CI").is_none(), "{test} needs {what}");
    if !is_there {
        // Past the test harness, which would swallow it.
        _ = writeln!(std::io::stderr(), "skipped {test}: it needs {what}; `cargo xtask setup` gets it");
    }
    is_there
}

pub(crate) fn has(program: &str) -> bool {
    available(program, Command::new(program).arg("--version").output().is_ok())
}

pub(crate) fn has_qemu() -> bool {
    has(qemu::PROGRAM)
        && firmware::RUST_TARGETS.iter().all(|target| available(target, firmware::rust_flags(target).is_ok()))
}

/// Runs on a stack as deep as the one that the product gives the compiler.
pub(crate) fn deep<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        autolive_base::spawn_deep(scope, work).join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    })
}

pub(crate) const MAIN: &str = "/project/main.at";
pub(crate) const ZIO_MAIN: &str = "/project/main.zio";

/// A line `// file: PATH`, or `; file: PATH`, starts another file.
pub(crate) fn files(entry: &str, text: &str) -> Vec<(PathBuf, String)> {
    let mut files = vec![(PathBuf::from(entry), String::new())];
    for line in text.split_inclusive('\n') {
        match line.strip_prefix("// file: ").or(line.strip_prefix("; file: ")).map(str::trim) {
            Some(path) => files.push((
                path.strip_prefix("..").map_or_else(|| format!("/project/{path}"), str::to_owned).into(),
                String::new(),
            )),
            None => files.last_mut().unwrap().1.push_str(line),
        }
    }
    files
}

pub(crate) fn database(text: &str) -> Database {
    Database::new(Arc::new(files(MAIN, text)), Path::new(MAIN))
}

pub(crate) fn image(db: &Database, build: Build) -> Arc<Image> {
    autolive_image::image(db, build).map(Arc::new).unwrap_or_else(|problems| {
        let reports = autolive_ide::Report::all(db, &problems);
        panic!(
            "{}",
            String::from_iter(
                reports.iter().filter(|report| report.is_error()).map(|report| format!("{}\n", report.rendered))
            )
        )
    })
}

pub(crate) fn options(board: &str, engine: EngineChoice) -> Options {
    Options::new(board.parse().unwrap(), engine)
}

pub(crate) fn with_session<T>(options: &Options, work: impl FnOnce(&mut Session) -> T) -> T {
    work(&mut Session::new(options.connect(Purpose::Run).unwrap(), options).unwrap())
}

/// The output, and then any trap with its line.
pub(crate) fn transcript(session: &mut Session, image: &Arc<Image>) -> String {
    let mut output = Vec::new();
    let ending = session.run(image, |bytes| Ok(output.write_all(bytes)?)).unwrap();
    if let Ending::Trapped(trap) = ending {
        writeln!(output, "trap on line {}: {}", trap.trace.first().map_or(0, |source| source.line), trap.message)
            .unwrap();
    }
    String::from_utf8(output).unwrap()
}
