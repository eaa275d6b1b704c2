//! Renames all that each sample program declares. If the index misses a use, the program breaks or behaves otherwise.

use std::path::Path;

use autolive_base::{Content, Db, Role, TextRange, TextSize};
use autolive_ide::{Cursor, Edit, Project, rename, symbols};
use autolive_image::Build;
use autolive_live::EngineChoice;

use crate::language::{Sample, finite_samples};
use crate::support::{MAIN, database, deep, options, transcript, with_session};

const SUFFIX: &str = "_zq";

fn output(project: &Project) -> Option<String> {
    let image = autolive_image::image(&project.db, Build::Plain).ok()?.into();
    Some(
        with_session(&options("sim", EngineChoice::Interpreter), |session| transcript(session, &image))
            .replace(SUFFIX, ""),
    )
}

/// Gives how many names it has changed.
fn rename_all(project: &mut Project) -> anyhow::Result<usize> {
    let file = project.db.file(Path::new(MAIN));
    for count in 0..1000 {
        let (db, text) = (&project.db, file.text(&project.db));
        let mut names = symbols::names(db, file, TextRange::up_to(TextSize::of(text))).into_iter();
        let is_left = |name: &str| !name.ends_with(SUFFIX) && !matches!(name, "main" | "_");
        let Some(next) = names.find(|it| it.role == Role::Defines && is_left(&text[it.range])) else {
            return Ok(count);
        };
        let (_, target) = rename::prepare(db, Cursor { file, offset: next.range.start() })?;
        for (file, edits) in rename::rename(project, &target, &format!("{}{SUFFIX}", target.name))? {
            project.db.set_content(file, Content::text(&Edit::apply(file.text(&project.db), &edits)));
        }
    }
    anyhow::bail!("the names do not run out")
}

#[test]
fn a_program_does_the_same_with_every_name_changed() {
    let (mut failures, mut total) = (String::new(), 0);
    for Sample { name, text } in finite_samples() {
        deep(|| {
            let mut project = Project::new(database(&text).source(), Path::new(MAIN));
            let Some(before) = output(&project) else { return };
            match rename_all(&mut project) {
                Ok(count) if output(&project) == Some(before) => total += count,
                Ok(_) => failures += &format!("{name}: its output differs\n"),
                Err(refusal) => failures += &format!("{name}: {refusal}\n"),
            }
        });
    }
    println!("{total} names were changed");
    assert!(failures.is_empty() && total > 100, "{failures}");
}
