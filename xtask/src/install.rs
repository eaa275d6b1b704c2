//! Installs the last commit in both ways, deletes its source, and uses each as a newcomer would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::drivers::live::{Events, Watcher};
use crate::drivers::lsp::{Client, uri};
use crate::{cargo, dist, products, root, run, setup};

/// Cargo names its own copies after it.
const CLONE: &str = "autolive-install-trial";

pub(crate) fn try_both_ways() -> Result<()> {
    let scratch = tempfile::TempDir::with_prefix("trial")?;
    let installed = install(scratch.path())?;
    run(Command::new("tar").current_dir(&scratch).arg("-xzf").arg(dist::pack(&installed, scratch.path())?))?;

    // No firmware may have been built yet.
    let cache = scratch.path().join("cache");
    fs::create_dir(&cache)?;
    #[cfg(unix)]
    std::os::unix::fs::symlink(setup::sysroot()?, cache.join("sysroot"))?;
    for (way, binary) in [("cargo", installed), ("archive", scratch.path().join(dist::name()).join("autolive"))] {
        let autolive = || {
            let mut command = Command::new(&binary);
            command.current_dir(&scratch).env("AUTOLIVE_CACHE", &cache);
            command
        };
        try_out(&autolive, &scratch.path().join(way)).with_context(|| format!("the install by {way} fails"))?;
        println!("the install by {way} works");
    }
    Ok(())
}

/// A debug build shares its libraries with the tests, and so takes a fraction of the time.
fn install(scratch: &Path) -> Result<PathBuf> {
    let clone = scratch.join(CLONE);
    run(Command::new("git").args(["clone", "--quiet"]).arg(root()).arg(&clone))?;
    // Cargo would take crates that were built from other sources for the clone's, and theirs for this working copy's
    // unless the profiles differed.
    run(cargo().args(["clean", "--quiet", "--workspace"]))?;
    let mut install = cargo();
    install.env("CARGO_INCREMENTAL", "0");
    install.args(["install", "--quiet", "--locked", "--debug", "--git", &uri(&clone), "autolive", "--root"]);
    run(install.arg(scratch).arg("--target-dir").arg(products("dev").join("..")))?;

    fs::remove_dir_all(clone)?;
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cargo")));
    let home = home.context("Cargo has no home")?;
    for entry in fs::read_dir(home.join("git/checkouts"))?.chain(fs::read_dir(home.join("git/db"))?).flatten() {
        if entry.file_name().to_string_lossy().starts_with(CLONE) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(scratch.join("bin/autolive"))
}

fn try_out(autolive: &dyn Fn() -> Command, project: &Path) -> Result<()> {
    run(autolive().arg("new").arg(project))?;
    let main = project.join("src/main.at");
    let text = fs::read_to_string(&main)?;
    for board in ["sim", "qemu:netduinoplus2"] {
        let mut watcher = Watcher::start(autolive(), project, board)?;
        ensure!(watcher.await_output()? == "tick 1", "it does not start on {board}");
        fs::write(&main, text.replace("tick $", "tock $"))?;
        watcher.await_event("patched")?;
        let line = std::iter::repeat_with(|| watcher.await_output()).take(3).last().context("no output")??;
        ensure!(line.starts_with("tock ") && line != "tock 1", "after a patch on {board} it prints {line:?}");
        drop(watcher);
        fs::write(&main, &text)?;
    }

    let script = project.join("script.zio");
    fs::write(&script, "(require :zio.vector)\n(norm [3 4])")?;
    let printed = String::from_utf8(autolive().arg("run").arg(script).output()?.stdout)?;
    ensure!(printed.trim() == "5", "a script that uses a library prints {printed:?}");

    let mut client = Client::start(autolive().arg("lsp"), project)?;
    let document = json!({ "uri": uri(&main), "languageId": "auto", "version": 0, "text": "print(unknown)" });
    client.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
    let (_, report) = client.request("textDocument/diagnostic", json!({ "textDocument": { "uri": uri(&main) } }))?;
    ensure!(report["items"][0]["message"] == "cannot find `unknown`", "the server reports {report}");
    Ok(())
}
