//! From saving an edit of one function until the new code runs.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bench::Bench;
use crate::bench::editor::Editor;
use crate::bench::gcc::Build;
use crate::bench::peers::QEMU;
use crate::bench::project::{FIRST_REVISION, Language, Project, Shape, revision_in};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::timing::{Sampler, compare, time};
use crate::drivers::live::{Events, Watcher};

const ROUNDS: usize = 15;
/// Keeps a save apart from the work that follows the one before.
const PAUSE: Duration = Duration::from_millis(50);

/// It runs all its code once, and then prints the result of `probe` whenever the revision is new.
fn looping_project(shape: Shape) -> Result<Project> {
    let project = Project::generate(Language::Auto, shape)?;
    let main = format!(
        "use all: all_run
use {}: probe

fn main() {{
    let checksum = all_run(1)
    var shown = 0
    loop {{
        let result = probe(1, 2)
        if result / 100 != shown / 100 {{ print(checksum, result) }}
        shown = result
        sleep_ms(1)
    }}
}}
",
        project.probe_module
    );
    fs::write(project.root().join("main.at"), main)?;
    Ok(project)
}

fn expect_revision(output: &str, revision: usize) -> Result<()> {
    ensure!(revision_in(output) == Some(revision), "revision {revision} prints {output:?}");
    Ok(())
}

/// Gives the seconds until the target has confirmed the patch, and checks that the new code runs.
fn await_patch(events: &mut impl Events, start: Instant, revision: usize) -> Result<f64> {
    let (end, _) = events.await_event("patched")?;
    expect_revision(&events.await_output()?, revision)?;
    std::thread::sleep(PAUSE);
    Ok((end - start).as_secs_f64())
}

/// With `changes_calls`, every other save adds a call to the function, and the next takes it away.
fn by_watcher(bench: &Bench, shape: Shape, board: &str, changes_calls: bool) -> Result<Sampler<'static>> {
    let (project, mut revision) = (looping_project(shape)?, FIRST_REVISION);
    let mut watcher = Watcher::start(bench.autolive([]), project.root(), board)?;
    expect_revision(&watcher.await_output()?, revision)?;
    Ok(Box::new(move || {
        revision += 1;
        let call = if changes_calls && revision % 2 == 1 { "sleep_ms(0)\n" } else { "" };
        let text = project.probe_text_at(revision).replace("let own Probed", &format!("{call}let own Probed"));
        let start = Instant::now();
        fs::write(project.probe_path(), text)?;
        await_patch(&mut watcher, start, revision)
    }))
}

/// The save follows the edit at once, so the server has no time to prepare.
fn by_editor(bench: &Bench, shape: Shape, board: &str) -> Result<Sampler<'static>> {
    let mut editor = Editor::with_autolive(bench, looping_project(shape)?)?;
    let start = json!({ "command": "autolive.start", "arguments": [{ "board": board }] });
    editor.client.request("workspace/executeCommand", start)?;
    expect_revision(&editor.client.await_output()?, FIRST_REVISION)?;
    Ok(Box::new(move || {
        let text = editor.project.probe_text_at(editor.revision + 1);
        let start = editor.edit(false)?;
        fs::write(editor.project.probe_path(), text)?;
        editor.client.notify("textDocument/didSave", json!({ "textDocument": editor.document() }))?;
        await_patch(&mut editor.client, start, editor.revision)
    }))
}

/// Starting the program again, or flashing it, is not counted.
fn by_gcc(build: &Build) -> Sampler<'_> {
    let mut revision = FIRST_REVISION;
    Box::new(move || {
        revision += 1;
        fs::write(build.project.probe_path(), build.project.probe_text_at(revision))?;
        let seconds = build.rebuild_probe()?;
        expect_revision(&time(&mut build.program())?.stdout, revision).map(|()| seconds)
    })
}

pub(super) fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let small_boards = Vec::from_iter(std::iter::once("sim").chain(QEMU.installed().map(|_| "qemu:netduinoplus2")));
    let large = bench.usual_shapes().map(|shape| (shape, vec!["sim"], Some(Target::TimesFaster(20.0))));
    let mut rows = Vec::new();
    for (shape, boards, target) in large.into_iter().chain([(Shape::OneFile(200), small_boards, None)]) {
        let build = Build::generate(shape)?;
        build.as_ref().map(Build::build_all).transpose()?;
        for board in boards {
            let mut row = |way, ours| {
                let label = format!("{shape}, on `{board}`, by {way}");
                compare(label, ROUNDS, build.as_ref().map(by_gcc), ours, target).map(|row| rows.push(row))
            };
            row("the watcher", by_watcher(bench, shape, board, false)?)?;
            row("LSP", by_editor(bench, shape, board)?)?;
            if target.is_some() {
                row("the watcher, with a new call", by_watcher(bench, shape, board, true)?)?;
            }
        }
    }
    let headings = ["Project", "`gcc -O0` on one file, and the link", "`autolive`"];
    Ok(vec![Table::new("From a save to running code", headings, Unit::Seconds, rows)])
}
