//! Each feature at a usual size and at ten times that. None may grow faster than its job.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::bench::editor::{Editor, Query};
use crate::bench::project::{Language, Project, Shape};
use crate::bench::table::{Table, Target, Unit, grouped};
use crate::bench::timing::{Sampler, compare, time, time_with_input};
use crate::bench::{Bench, fixtures, folder};
use crate::drivers::live::{Events, Watcher};

const ROUNDS: usize = 5;

/// Prepares a job of that size.
type Job = for<'a> fn(&'a Bench, usize) -> Result<Sampler<'a>>;

/// Each with what its size counts, and its usual size.
const JOBS: [(&str, &str, usize, Job); 11] = [
    ("rename", "lines", 10_000, |bench, lines| asking(bench, Shape::Layers(lines), Query::Rename)),
    ("workspace symbols", "lines", 10_000, |bench, lines| asking(bench, Shape::Layers(lines), Query::WorkspaceSymbols)),
    ("semantic tokens", "lines in one file", 2000, |bench, lines| {
        asking(bench, Shape::OneFile(lines), Query::SemanticTokens)
    }),
    ("`fmt`", "lines", 10_000, |bench, lines| formatting(bench, Shape::Layers(lines))),
    ("`fmt`", "lines in one file", 2000, |bench, lines| formatting(bench, Shape::OneFile(lines))),
    ("migration", "structs in a list", 100_000, migrating),
    ("`watch`", "variables", 20, watching),
    ("`repl`", "definitions", 1000, defining),
    ("Datalog", "facts", 10_000, querying),
    ("`test`", "tests in Auto", 100, testing_auto),
    ("`test`", "tests in Zio", 100, testing_zio),
];

pub(super) fn measure(bench: &Bench) -> Result<Vec<Table>> {
    let row = |(feature, counted, size, job): (&str, &str, usize, Job)| {
        let size = bench.size(size);
        let label = format!("{feature}, {} {counted}", grouped(size));
        compare(label, ROUNDS, Some(job(bench, size)?), job(bench, size * 10)?, Some(Target::LINEAR))
    };
    let rows = JOBS.into_iter().map(row).collect::<Result<_>>()?;
    Ok(vec![Table::new("Growth", ["Work", "At that size", "At ten times that"], Unit::Seconds, rows)])
}

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn asking(bench: &Bench, shape: Shape, query: Query) -> Result<Sampler<'_>> {
    let mut editor = Editor::on_auto(bench, shape)?;
    Ok(Box::new(move || editor.sample(query)))
}

/// It must bring back the indentation of every file.
fn formatting(bench: &Bench, shape: Shape) -> Result<Sampler<'_>> {
    let project = Project::generate(Language::Auto, shape)?;
    Ok(Box::new(move || {
        for (file, text) in &project.files {
            fs::write(project.root().join(file), text.replace("    ", ""))?;
        }
        let seconds = time(bench.autolive(["fmt"]).arg(project.root()))?.seconds;
        for (file, text) in &project.files {
            ensure!(fs::read_to_string(project.root().join(file))? == *text, "{file} is laid out wrongly");
        }
        Ok(seconds)
    }))
}

/// Each save widens or narrows a field, and has the program add up that field again.
fn migrating(bench: &Bench, length: usize) -> Result<Sampler<'_>> {
    let program = move |revision: usize| {
        let level = ["int", "i64"][revision % 2];
        format!(
            "type Sample {{ id int, level {level} }}
var samples List<Sample> = []
var shown = -1
for i in 0..{length} {{ samples.push(Sample {{ id: i, level: i % 7 }}) }}
loop {{
    if shown != {revision} {{
        var sum i64 = 0
        for sample in samples {{ sum += sample.level }}
        print({revision}, sum)
        shown = {revision}
    }}
    sleep_ms(1)
}}
"
        )
    };
    let (folder, mut revision) = (folder([("main.at", program(0))])?, 0);
    let (mut watcher, sum) =
        (Watcher::start(bench.autolive([]), folder.path(), "sim")?, (0..length).map(|i| i % 7).sum::<usize>());
    watcher.await_output()?;
    Ok(Box::new(move || {
        revision += 1;
        let start = Instant::now();
        fs::write(folder.path().join("main.at"), program(revision))?;
        let ((end, patch), output) = (watcher.await_event("patched")?, watcher.await_output()?);
        ensure!(patch["migrated"] != json!([]), "nothing is migrated by {patch}");
        ensure!(output == format!("{revision} {sum}"), "the list adds up to {output:?}");
        Ok((end - start).as_secs_f64())
    }))
}

/// From asking for all the variables until each has shown its value.
fn watching(bench: &Bench, count: usize) -> Result<Sampler<'_>> {
    let variables = each(count, |i| format!("var level{i} = {i}\n"));
    let uses = each(count, |i| format!("print(level{i})\n"));
    let folder = folder([("main.at", format!("{variables}{uses}loop {{ sleep_ms(1) }}\n"))])?;
    Ok(Box::new(move || {
        let mut watcher = Watcher::start(bench.autolive([]), folder.path(), "sim")?;
        (0..count).try_for_each(|_| watcher.await_output().map(drop))?;
        let start = watcher.0.send(&each(count, |i| format!("watch level{i}\n")))?;
        let (mut is_shown, mut taken) = (vec![false; count], Duration::ZERO);
        while is_shown.contains(&false) {
            let (arrival, event) = watcher.await_event("value")?;
            let is_named = event["name"].as_str().is_some_and(|name| name.ends_with(&format!("l{}", event["value"])));
            ensure!(is_named, "a variable has a wrong value: {event}");
            is_shown[serde_json::from_value::<usize>(event["value"].clone())?] = true;
            taken = arrival - start;
        }
        Ok(taken.as_secs_f64())
    }))
}

/// Each function is defined, and then called.
fn defining(bench: &Bench, count: usize) -> Result<Sampler<'_>> {
    let input = each(count, |i| format!("(defn add-{i} [x] (+ x {i}))\n(add-{i} 1)\n"));
    Ok(Box::new(move || {
        let finished = time_with_input(&mut bench.autolive(["repl"]), &input)?;
        let results = finished.stdout.lines().filter_map(|line| line.parse::<usize>().ok());
        ensure!(results.eq(1..=count), "the results are wrong: {:.2000}", finished.stdout);
        Ok(finished.seconds)
    }))
}

fn querying(bench: &Bench, facts: usize) -> Result<Sampler<'_>> {
    let parts = facts / 2;
    let drawn: usize = (10..=parts).filter(|part| part / 10 % 100 < 50).map(|part| part % 100).sum();
    Ok(Box::new(move || {
        let finished =
            time_with_input(bench.autolive(["run"]).arg(fixtures::path("datalog.zio")), &format!("{parts}\n"))?;
        ensure!(finished.stdout == format!("{drawn}\n"), "the query gives {:?}, not {drawn}", finished.stdout);
        Ok(finished.seconds)
    }))
}

fn testing_auto(bench: &Bench, count: usize) -> Result<Sampler<'_>> {
    let test =
        |i| format!("fn add{i}(x int) int {{ x + {i} }}\n#[test]\nfn adds{i}() {{ assert_eq(add{i}(0), {i}) }}\n");
    testing(bench, "main.at", each(count, test), count)
}

fn testing_zio(bench: &Bench, count: usize) -> Result<Sampler<'_>> {
    let test = |i| format!("(defn add-{i} [x] (+ x {i}))\n(defn test-{i} [] (assert (= (add-{i} 0) {i})))\n");
    testing(bench, "main.zio", each(count, test), count)
}

fn testing<'a>(bench: &'a Bench, file: &str, program: String, count: usize) -> Result<Sampler<'a>> {
    let folder = folder([(file, program)])?;
    Ok(Box::new(move || {
        let finished = time(bench.autolive(["test"]).arg(folder.path()))?;
        ensure!(finished.stderr.contains(&format!(" {count} passed, 0 failed")), "not all {count} tests have run");
        Ok(finished.seconds)
    }))
}
