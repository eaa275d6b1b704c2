//! Random programs must do the same on every engine, with and without optimisation, and leave the heap empty.
//!
//! `AUTOLIVE_PROGRAMS` sets how many are tried.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use autolive_image::Build;
use autolive_live::{EngineChoice, Session};

use crate::generator::program;
use crate::support::{self, database, deep, image, options, transcript, with_session};

fn seeds() -> Range<u64> {
    0..std::env::var("AUTOLIVE_PROGRAMS").map_or(12, |count| count.parse().unwrap())
}

/// The interpreter running code that was not optimised is the reference.
fn compare(board: &str, engine: EngineChoice, builds: &[Build]) {
    let check = |reference: &mut Session, other: &mut Session, text: &str| {
        let db = database(text);
        let expected = transcript(reference, &image(&db, Build::Plain));
        assert_eq!(expected.lines().last(), Some("0"), "it must end, with no heap in use");
        builds.iter().for_each(|&build| assert_eq!(transcript(other, &image(&db, build)), expected, "{build:?}"));
    };
    deep(|| {
        with_session(&options("sim", EngineChoice::Interpreter), |reference| {
            with_session(&options(board, engine), |other| {
                for (seed, text) in seeds().map(|seed| (seed, program(seed))) {
                    let outcome = catch_unwind(AssertUnwindSafe(|| check(reference, other, &text)));
                    assert!(outcome.is_ok(), "program {seed} fails:\n{text}");
                }
            });
        });
    });
}

#[test]
fn optimising_changes_nothing() {
    compare("sim", EngineChoice::Interpreter, &[Build::Fast, Build::Live]);
}

#[test]
fn cranelift_agrees() {
    compare("sim", EngineChoice::Native, &[Build::Plain, Build::Fast]);
}

/// The padding comes first, so the program starts with quick code, which is replaced while it runs.
#[test]
fn cranelift_agrees_in_a_large_program() {
    let steps = "x = x * x + 7 ^ x >> 3\n".repeat(300);
    let pads =
        (0..20).map(|n| format!("fn pad{n}(first int) int {{\nvar x = first + {n}\n{steps}x }}\nprint(pad{n}(1))\n"));
    let padding = String::from_iter(pads);
    let trap =
        "fn inner(n int) int { 7 / n }\nfn outer(n int) int {\nsleep_ms(1)\ninner(n) }\nfor n in -300..1 { outer(n) }";
    deep(|| {
        for text in seeds().step_by(12).map(program).chain([trap.to_owned()]) {
            let image = image(&database(&format!("{padding}{text}")), Build::Plain);
            let [native, interpreted] = [EngineChoice::Native, EngineChoice::Interpreter]
                .map(|engine| with_session(&options("sim", engine), |session| transcript(session, &image)));
            assert_eq!(native, interpreted);
        }
    });
}

#[test]
fn thumb_agrees() {
    if support::has_qemu() {
        compare("qemu:mps2-an386", EngineChoice::Native, &[Build::Plain, Build::Small]);
    }
}

#[test]
fn thumb_with_no_fpu_agrees() {
    if support::has_qemu() {
        compare("qemu:mps2-an385", EngineChoice::Native, &[Build::Live]);
    }
}
