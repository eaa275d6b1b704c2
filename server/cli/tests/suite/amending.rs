//! An image that is amended must equal one that is gathered afresh.

use std::path::Path;

use autolive_base::{Content, Database, Db};
use autolive_image::{Basis, Build};
use fastrand::Rng;

use crate::incremental::mutate;
use crate::language::finite_samples;
use crate::support::{MAIN, database, deep};

/// Tells whether the edit could be taken by amending.
fn amends(db: &mut Database, basis: &mut Basis, text: &str) -> bool {
    db.set_content(db.file(Path::new(MAIN)), Content::text(text));
    let amended = basis.amend(db);
    match (&amended, Basis::new(db)) {
        (Some(amended), fresh) => assert!(fresh.is_ok_and(|fresh| fresh.image() == *amended), "{text}"),
        (None, Ok(fresh)) => *basis = fresh,
        (None, Err(_)) => {}
    }
    amended.is_some()
}

const PROGRAM: &str = "var level = 0
const SIZE = sized()
fn sized() int { 11 }
fn plain(x int) int {
    assert(x > 12)
    x / 13
}
fn inferred() { 14 }
fn lent(values [2]int) int { level + values[0] * 15 }
fn either<T>(x T) T { if level > 16 { x } else { x } }
fn mapped() int { [1, 2].map(x => x / 17)[0] }
fn reached() { level = 18 }
#[interrupt]
fn tick() { reached() }
type Base {
    n int
    fn inherited() int { .n / 19 }
}
type Child is Base {
    fn own() int { .n / 20 }
}
fn main() {
    var child = Child { n: 21 }
    var rounds = 0
    sleep_ms(22)
    loop {
        rounds += 23
        print(SIZE, plain(1), inferred(), lent([1, 2]), either(1), mapped(), child.own(), child.inherited())
    }
}
";

#[test]
fn only_an_edit_that_no_other_declaration_can_observe_is_amended() {
    let edits = [
        ("x / 13", "x / 3 + SIZE", true),
        ("x > 12)", "x > 12)\n\n    assert(x < 99)", true),
        ("const SIZE", "// Moves the rest.\n\nconst SIZE", true),
        ("{ 14 }", "{ 4 }", true),
        ("x / 17", "x / 7", true),
        (".n / 20", ".n / 2", true),
        ("{ 11 }", "{ 1 }", false),
        ("x / 13", "x / lent([1, 2])", false),
        ("x / 13", "x / true", false),
        ("{ 14 }", "{ 1.4 }", false),
        ("level + values", "level += 1; values", false),
        ("> 16", "> 6", false),
        ("= 18", "= 8", false),
        (".n / 19", ".n / 9", false),
        (".n / 20", ".n += 1; .n", false),
        ("n: 21", "n: 1", false),
        ("plain(1)", "plain(child.n)", true),
        ("sleep_ms(22)", "sleep_ms(2)", false),
        ("rounds += 23", "rounds += 2.5", false),
    ];
    deep(|| {
        for (from, to, expected) in edits {
            let mut db = database(PROGRAM);
            let mut basis = Basis::new(&db).unwrap();
            assert_eq!(amends(&mut db, &mut basis, &PROGRAM.replace(from, to)), expected, "{to}");
        }
    });
}

/// `AUTOLIVE_EDITS` sets how many edits each program gets.
#[test]
fn random_edits_of_every_sample_are_amended_rightly_or_not_at_all() {
    let edits = std::env::var("AUTOLIVE_EDITS").map_or(2, |count| count.parse().unwrap());
    let programs = finite_samples().map(|sample| sample.text);
    deep(|| {
        let (mut random, mut amended) = (Rng::with_seed(3), 0);
        for whole in programs.chain(std::iter::repeat_n(PROGRAM.to_owned(), 10)).filter(|text| text.contains("fn ")) {
            let mut db = database(&whole);
            if autolive_image::image(&db, Build::Live).is_err() {
                continue;
            }
            let (original, mut basis) = (db.file(Path::new(MAIN)).text(&db).to_owned(), Basis::new(&db).unwrap());
            let digits = Vec::from_iter(original.match_indices(|it: char| it.is_ascii_digit()).map(|(at, _)| at));
            for _ in 0..edits {
                let text = match random.choice(&digits).filter(|_| random.bool()) {
                    Some(&at) => format!("{}{}{}", &original[..at], random.u8(1..20), &original[at + 1..]),
                    None => mutate(&mut random, &original, &original),
                };
                let there_and_back = [&text, &original].into_iter().filter(|_| text != original);
                amended += there_and_back.filter(|text| amends(&mut db, &mut basis, text)).count();
            }
        }
        println!("{amended} edits were amended");
        assert!(amended > edits * 3, "only {amended} edits were amended");
    });
}
