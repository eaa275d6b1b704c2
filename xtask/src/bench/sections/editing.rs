//! The language server's speed and memory.

use anyhow::Result;

use crate::bench::Bench;
use crate::bench::editor::{Editor, Query};
use crate::bench::peers::{Peer, TY};
use crate::bench::project::{Language, Project, Shape};
use crate::bench::table::{Row, Table, Target, Unit, grouped};
use crate::bench::timing::{Sampler, compare, median_of};

const QUERIES: [Query; 5] = [Query::Diagnostics, Query::Hover, Query::Definition, Query::Completion, Query::References];
const ROUNDS: usize = 31;
const MOST_MEGABYTES: f64 = 200.0;

fn sampler(editor: &mut Editor, query: Query) -> Sampler<'_> {
    Box::new(move || editor.sample(query))
}

pub(super) fn beside_ty(bench: &Bench) -> Result<Vec<Table>> {
    let table = |shape| {
        let mut ours = Editor::on_auto(bench, shape)?;
        let open =
            |ty: Peer| Editor::open(ty.command().arg("server"), Project::generate(Language::Python, shape)?, "python");
        let mut theirs = TY.installed().map(open).transpose()?;
        let title = format!("Answers after an edit: {shape}");
        let row = |query: Query| {
            let label = match query {
                Query::References => format!("{} references", grouped(ours.mentions.len())),
                _ => query.name().to_owned(),
            };
            let target = Target::TimesFaster(if query == Query::Diagnostics { 3.0 } else { 2.0 });
            let theirs = theirs.as_mut().map(|editor| sampler(editor, query));
            compare(label, ROUNDS, theirs, sampler(&mut ours, query), Some(target))
        };
        let rows = QUERIES.into_iter().map(row).collect::<Result<_>>()?;
        Ok(Table::new(title, ["Answer", "`ty server`", "`autolive lsp`"], Unit::Seconds, rows))
    };
    bench.usual_shapes().into_iter().map(table).collect()
}

/// One server runs at a time, since what a large one does in the background would slow a small one.
pub(super) fn at_scale(bench: &Bench) -> Result<Vec<Table>> {
    let measure = |shape| {
        let mut editor = Editor::on_auto(bench, shape)?;
        let times = QUERIES.into_iter().map(|query| median_of(ROUNDS, || editor.sample(query)));
        anyhow::Ok((times.collect::<Result<Vec<_>>>()?, editor.mentions.len()))
    };
    let small = Shape::Layers(bench.size(10_000));
    let (small_times, small_count) = measure(small)?;
    let table = |shape| {
        let (times, count) = measure(shape)?;
        let row = |((query, &small_time), time): ((Query, _), _)| {
            let (label, most) = match query {
                Query::References => {
                    let growth = (count as f64 / small_count as f64).max(1.0);
                    (format!("{small_count} references, and {}", grouped(count)), (2.0 * growth).round())
                }
                _ => (query.name().to_owned(), 2.0),
            };
            Row::new(label, Some(small_time), time, Some(Target::AtMost(most)))
        };
        let rows = QUERIES.into_iter().zip(&small_times).zip(times).map(row).collect();
        let headings = ["Answer", &small.to_string(), &shape.to_string()];
        Ok(Table::new(format!("The growth of answers after an edit: {shape}"), headings, Unit::Seconds, rows))
    };
    let shapes = [Shape::Layers(bench.size(1_000_000)), Shape::OneFile(bench.size(20_000))];
    shapes.into_iter().map(table).collect()
}

pub(super) fn memory(bench: &Bench) -> Result<Vec<Table>> {
    let (edits, within_limit) = (bench.size(10_000), Some(Target::AtMost(1.0)));
    let table = |shape| {
        let mut editor = Editor::on_auto(bench, shape)?;
        let checked = crate::bench::peers::resident_megabytes(editor.client.server.id())?;
        let mut after = |edits| {
            QUERIES[..4].iter().cycle().take(edits).try_for_each(|&query| editor.edit_and_ask(query).map(drop))?;
            editor.check_workspace()?;
            crate::bench::peers::resident_megabytes(editor.client.server.id())
        };
        let (early, late) = (after(edits / 10)?, after(edits - edits / 10)?);
        let (few, all) = (grouped(edits / 10), grouped(edits));
        let rows = vec![
            Row::new("fully checked, against the limit", Some(MOST_MEGABYTES), checked, within_limit),
            Row::new(format!("after {all} edits, against the limit"), Some(MOST_MEGABYTES), late, within_limit),
            Row::new(format!("after {all} edits, against {few}"), Some(early), late, Some(Target::AtMost(1.1))),
        ];
        Ok(Table::new(format!("Memory: {shape}"), ["When", "Against", "Resident"], Unit::Megabytes, rows))
    };
    bench.usual_shapes().into_iter().map(table).collect()
}
