//! A database that has been edited must answer as a fresh one does, and do no more work than the edit needs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use autolive_base::{Content, Database, Db};
use autolive_ide::Report;
use autolive_image::{Build, Image};
use fastrand::Rng;

use crate::support::{MAIN, database, deep, image, repository};

fn answers(db: &Database) -> (Vec<Report>, Option<Image>) {
    (Report::all(db, &autolive_image::check(db)), autolive_image::image(db, Build::Live).ok())
}

fn set(db: &mut Database, text: &str) {
    db.set_content(db.file(Path::new(MAIN)), Content::text(text));
}

/// Most edits break the program, so one in three goes back to the start, and changes only digits.
pub(crate) fn mutate(random: &mut Rng, original: &str, text: &str) -> String {
    let mut tokens: Vec<&str> =
        if random.u8(..3) == 0 { original } else { text }.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let [a, b] = [(); 2].map(|()| random.usize(..tokens.len()));
    match random.u8(..8) {
        0 => _ = tokens.remove(a),
        1 => tokens[a] = tokens[b],
        2 => tokens.insert(
            a,
            random.choice(["\n", "// note\n", "{", "}", "(", "\"", "fn ", "mut ", "#if ", "é", "\t"]).unwrap(),
        ),
        3 | 4 => {
            let mut lines: Vec<_> = text.lines().collect();
            let [from, to] = [a, b].map(|position| position % lines.len());
            if a % 2 == 0 {
                lines.swap(from, to)
            } else {
                lines.insert(to, lines[from])
            }
            return lines.join("\n");
        }
        _ => return original.replacen(char::from(b'0' + a as u8 % 10), &(b % 10).to_string(), b % 7),
    }
    tokens.concat()
}

/// `AUTOLIVE_EDITS` sets how many edits each program gets.
#[test]
fn after_random_edits_all_answers_equal_a_fresh_database() {
    let edits = std::env::var("AUTOLIVE_EDITS").map_or(5, |count| count.parse().unwrap());
    let fixtures = ["types", "values", "compile_time", "errors"]
        .map(|name| std::fs::read_to_string(repository().join(format!("fixtures/language/{name}.at"))).unwrap());
    let programs = fixtures
        .iter()
        .flat_map(|text| text.split("// --- ").skip(1))
        .filter(|program| !program.contains("// file: ") && !program.contains("endless"));
    deep(|| {
        let (mut random, mut images) = (Rng::with_seed(7), 0);
        for original in programs.map(|program| format!("// {program}")) {
            let (mut db, mut text) = (database(&original), original.clone());
            answers(&db);
            for _ in 0..edits {
                let before = text.clone();
                text = mutate(&mut random, &original, &text);
                set(&mut db, &text);
                let compared = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    [answers(&db), answers(&database(&text))]
                }));
                let [edited, fresh] = compared.unwrap_or_else(|_| panic!("a panic on:\n{text}"));
                let shown = |reports: &[Report]| {
                    String::from_iter(reports.iter().map(|report| format!("{}\n", report.rendered)))
                };
                assert!(
                    edited == fresh,
                    "{before}\n--- became\n{text}\n--- edited\n{}--- fresh\n{}",
                    shown(&edited.0),
                    shown(&fresh.0)
                );
                assert!(fresh.1.is_some() || fresh.0.iter().any(Report::is_error), "sound, yet not built:\n{text}");
                images += usize::from(fresh.1.is_some());
            }
        }
        assert!(images > edits * 5, "too few of the edited programs were sound to compare their code");
    });
}

#[track_caller]
fn rechecks(before: &str, from: &str, to: &str, expected: &[&str]) {
    let checked = deep(|| {
        let queries = Arc::new(Mutex::new(Vec::new()));
        let (log, files) = (queries.clone(), vec![(PathBuf::from(MAIN), before.to_owned())]);
        let mut db = Database::observed(Arc::new(files), Path::new(MAIN), move |query| log.lock().unwrap().push(query));
        image(&db, Build::Live);
        set(&mut db, &before.replace(from, to));
        queries.lock().unwrap().clear();
        image(&db, Build::Live);
        autolive_image::dump::checked_bodies(&db, &queries.lock().unwrap().clone())
    });
    assert_eq!(checked, expected);
}

const PROGRAM: &str = "type Counter {
    n int
    fn bump() { .n += 1 }
    fn get() int { .n }
}
fn inferred() { 1 + 2 }
fn fallible() !int { Err(\"no\") }
fn caller() { print(inferred()) }
fn other_caller() { print(fallible()) }
fn main() {
    var counter = Counter(0)
    counter.bump()
    caller()
    other_caller()
}
";

#[test]
fn a_body_whose_inferred_signature_stays_rechecks_no_caller() {
    rechecks(PROGRAM, "1 + 2", "3 * 4", &["main.inferred"]);
    rechecks(PROGRAM, "\"no\"", "\"never\"", &["main.fallible"]);
    rechecks(PROGRAM, ".n += 1", ".n += 2", &["main.Counter.bump"]);
}

#[test]
fn a_new_inferred_signature_rechecks_its_callers_and_no_further() {
    rechecks(PROGRAM, "1 + 2", "1.5", &["main.caller", "main.inferred"]);
    rechecks(PROGRAM, "\"no\"", "7", &["main.fallible", "main.other_caller"]);
}

#[test]
fn moving_or_adding_declarations_rechecks_no_other() {
    rechecks(PROGRAM, "fn caller()", "\n\n// Moved down.\nfn caller()", &[]);
    rechecks(PROGRAM, "fn caller()", "fn added() {}\nfn caller()", &["main.added"]);
}

#[test]
fn a_cycle_across_files_gives_the_same_diagnostics_whichever_is_asked_first_and_clears_when_cut() {
    let cycles = [
        ("pub const A = B + 1", "pub const B = A", "pub const A = 1"),
        ("pub type A { b B }", "pub type B { a A }", "pub type A {}"),
        ("pub alias A = B", "pub alias B = A", "pub alias A = int"),
        ("pub type A is B {}", "pub type B is A {}", "pub type A {}"),
        ("pub let A = B", "pub let B = A", "pub let A = 1"),
    ];
    for (first, second, cut) in cycles {
        deep(|| {
            let text = format!("use other\n{first}\n// file: other.at\nuse main\n{second}\n");
            let (mut db, reversed) = (database(&text), database(&text));
            autolive_image::diagnostics(&db, db.file(Path::new(MAIN)));
            let reports = answers(&db).0;
            assert!(!reports.is_empty() && reports.iter().all(|report| report.code == "E023"), "{first}");
            assert_eq!(reports, answers(&reversed).0);
            set(&mut db, &format!("{cut}\nuse other\n"));
            assert!(answers(&db).1.is_some(), "{cut}");
        });
    }
}

#[test]
fn edits_that_each_coin_a_type_leave_the_database_level() {
    deep(|| {
        let text = |n: usize| format!("type T{n} {{ n int }}\nvar all Map<int, List<T{n}>>\nloop {{ print(all) }}\n");
        let (main, mut sizes) = (Path::new(MAIN), Vec::new());
        let mut project = autolive_ide::Project::new(database("").source(), main);
        for n in 0..260 {
            project.db.set_content(project.db.file(main), Content::text(&text(n)));
            assert!(project.has_changed());
            assert!(matches!(
                project.build(&autolive_live::Board::Sim, std::time::Instant::now()),
                autolive_live::Update::Built { .. }
            ));
            let was_renewed = project.renew_if_overgrown();
            assert!(!project.has_changed());
            sizes.push((was_renewed, project.db.entries()));
        }
        let renewal = sizes.iter().position(|(was_renewed, _)| *was_renewed).unwrap();
        assert!(sizes[renewal].1 * 2 < sizes[renewal - 1].1 && sizes[renewal].1 <= sizes[0].1 * 2, "{sizes:?}");
    });
}
