//! Runs the targets in `xtask/fuzz` under libFuzzer, side by side.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{cargo, products, root, run};

pub(crate) const TARGETS: [&str; 6] = ["auto", "zio", "formatter", "checker", "verifier", "record"];
const COVERAGE: [&str; 4] = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"];

/// The cases in the fixtures, each in a file of its own.
fn sow(corpus: &Path) -> Result<()> {
    let files = walkdir::WalkDir::new(root().join("fixtures")).into_iter().flatten().map(|entry| entry.into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|it| it == "at" || it == "zio"));
    for (file, text) in sources.flat_map(fs::read_to_string).enumerate() {
        for (case, text) in text.split("// --- ").flat_map(|text| text.split("; --- ")).enumerate() {
            let code = text.split_once('\n').filter(|_| case > 0).map_or(text, |(_, code)| code);
            fs::write(corpus.join(format!("{file}-{case}")), code)?;
        }
    }
    Ok(())
}

/// The corpus, the log and the findings of each target stay in `target/fuzz`.
pub(crate) fn fuzz(targets: &[String], seconds: u32) -> Result<()> {
    let flags = String::from_iter(COVERAGE.map(|option| format!(" -Cllvm-args=-sanitizer-coverage-{option}")));
    let (folder, host) = (products("fuzz"), crate::setup::rustc(&["--print", "host-tuple"])?);
    let mut build = cargo();
    build.args(["build", "--quiet", "--package", "autolive-fuzz", "--config", "profile.dev.opt-level=1"]);
    // With a target named, build scripts do not get the flags.
    build.args(["--target", &host, "--target-dir"]).arg(&folder);
    run(build.env("RUSTFLAGS", format!("-Cpasses=sancov-module{flags}")))?;

    let mut running = Vec::new();
    for target in targets {
        let (corpus, log) = (folder.join(target), folder.join(format!("{target}.log")));
        fs::create_dir_all(&corpus)?;
        sow(&corpus)?;
        let mut fuzzer = Command::new(folder.join(&host).join("debug/autolive-fuzz"));
        fuzzer.env("AUTOLIVE_FUZZ", target).current_dir(&folder).arg(corpus).stderr(File::create(&log)?);
        fuzzer.args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={target}-")]);
        running.push((target, log, fuzzer.args(["-max_len=2048", "-timeout=60", "-rss_limit_mb=4096"]).spawn()?));
    }
    let mut has_findings = false;
    for (target, log, mut fuzzer) in running {
        has_findings |= !fuzzer.wait()?.success();
        let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let outcome = text.lines().rfind(|line| line.starts_with("Done ") || line.contains("Test unit written"));
        println!("{target}: {}", outcome.unwrap_or("it has failed"));
    }
    ensure!(!has_findings, "see the logs in {}", folder.display());
    Ok(())
}
