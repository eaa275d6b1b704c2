//! Whole processes on generated projects, with nothing cached.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::bench::gcc::Build;
use crate::bench::peers::TY;
use crate::bench::project::{Language, Project, Shape};
use crate::bench::table::{Table, Target, Unit};
use crate::bench::timing::{Answer, Sampler, compare};

/// The project gets one error, at its very end, which the checker must find.
fn checker(mut command: Command, language: Language, shape: Shape) -> Result<Sampler<'static>> {
    let project = Project::generate(language, shape)?;
    let (hub, text) = (&project.hub, project.probe_text());
    fs::write(project.probe_path(), text.replace(&format!("= {hub}(acc, 7)"), &format!("= {hub}(own, 7)")))?;
    Ok(Box::new(move || {
        let start = Instant::now();
        let output = command.current_dir(project.root()).output()?;
        let seconds = start.elapsed().as_secs_f64();
        let report = String::from_utf8([output.stdout, output.stderr].concat())?;
        let errors = report.lines().filter(|line| line.starts_with("error[")).count();
        ensure!(
            errors == 1 && report.contains(&format!("{}(own, 7)", project.hub)),
            "{command:?} does not report just the one error:\n{report:.2000}"
        );
        Ok(seconds)
    }))
}

pub(super) fn check(bench: &Bench) -> Result<Vec<Table>> {
    let ours = |shape| checker(bench.autolive(["check"]), Language::Auto, shape);
    let beside_ty = |shape| {
        let theirs = TY.installed().map(|ty| {
            let mut command = ty.command();
            command.arg("check");
            checker(command, Language::Python, shape)
        });
        compare(shape, 5, theirs.transpose()?, ours(shape)?, Some(Target::TimesFaster(2.0)))
    };
    let growth = |shape: fn(usize) -> Shape| {
        let [usual, large] = [100_000, 1_000_000].map(|lines| shape(bench.size(lines)));
        compare(large, 3, Some(ours(usual)?), ours(large)?, Some(Target::LINEAR))
    };
    let ratios = bench.usual_shapes().into_iter().map(beside_ty).collect::<Result<_>>()?;
    let growths = vec![growth(Shape::Layers)?, growth(Shape::Chain)?];
    Ok(vec![
        Table::new("A cold check", ["Project", "`ty check`", "`autolive check`"], Unit::Seconds, ratios),
        Table::new("The growth of a cold check", ["Project", "A tenth of it", "All"], Unit::Seconds, growths),
    ])
}

pub(super) fn run(bench: &Bench) -> Result<Vec<Table>> {
    let row = |shape| {
        let (project, answer) = (Project::generate(Language::Auto, shape)?, &Answer::default());
        let theirs = Build::generate(shape)?
            .map(|build| -> Sampler { Box::new(move || Ok(build.build_all()? + answer.sampler(build.program())()?)) });
        let mut ours = bench.autolive(["run"]);
        ours.arg(project.root());
        compare(shape, 3, theirs, answer.sampler(ours), Some(Target::TimesFaster(10.0)))
    };
    let rows = bench.usual_shapes().into_iter().map(row).collect::<Result<_>>()?;
    Ok(vec![Table::new("A cold run", ["Project", "`gcc -O0` on all cores", "`autolive run`"], Unit::Seconds, rows)])
}
