//! Traps, rollback, and loops that do not end.

use autolive_live::{EngineChoice, Happening, Options};

use crate::rig::{Rig, targets};
use crate::support::{has_qemu, options};

const PROGRAM: &str = "var hoard List<str>
fn deep(n int) int { deep(n + 1) + 1 }
fn work(count int) int {
    0
}
#[on_fault] fn make_safe() { print(\"safe\") }
fn main() {
    var count = 0
    loop {
        count += 1
        print(count, work(count))
        sleep_ms(1)
    }
}
";

fn with_body(body: &str) -> String {
    PROGRAM.replace("\n    0\n", &format!("\n    {body}\n"))
}

fn count(line: &str) -> u32 {
    line.split(' ').next().unwrap().parse().unwrap_or_else(|_| panic!("`{line}` has no count"))
}

fn started(options: &Options) -> Rig {
    let mut options = options.clone();
    options.sizes.heap = Some(8192);
    let mut rig = Rig::new(&options);
    rig.start(PROGRAM);
    rig.reaches("3 0");
    rig
}

#[test]
fn every_kind_of_trap_is_placed_and_rolled_back() {
    for options in targets() {
        let mut rig = started(&options);
        let bus_fault = ("mmio_read32(0x3000_0000).as(int)", "bus fault at address 0x30000000", 4);
        let cases = [
            ("1 / (count - count)", "division by zero", 4),
            ("assert(count < 0, \"no\" + count.sign().str()); 1", "assertion failed: no1", 4),
            ("deep(count)", "stack overflow", 2),
            ("loop { hoard.push(\"x\".repeat(99)) }", "out of memory", 4),
        ];
        for (body, message, line) in
            cases.into_iter().chain((options.board != autolive_live::Board::Sim).then_some(bus_fault))
        {
            let (before, generation) = (count(&rig.fresh_line()), rig.session.generation());
            rig.apply(&with_body(&body.replace(".sign()", ".min(1)")));
            assert_eq!(rig.trap(), (message.into(), line));
            rig.sees(&Happening::RolledBack(generation));
            let after = rig.fresh_line();
            assert!(count(&after) > before && after.ends_with(" 0"), "{after}");
        }
        assert_eq!(rig.save(PROGRAM), autolive_live::Patch::Unchanged);
        rig.apply(&with_body("7"));
        assert!(rig.fresh_line().ends_with(" 7"));
    }
}

#[test]
fn a_rollback_keeps_what_the_patch_has_stored_and_gives_back_what_it_removed() {
    for options in targets() {
        let mut rig = Rig::new(&options);
        let rest = "var hook fn() str = () => \"old\"\nfn main() { loop { work(); sleep_ms(1) } }\n";
        rig.start(&format!("var gone = 1\nfn work() {{ gone = 5; print(hook(), gone) }}\n{rest}"));
        rig.reaches("old 5");
        rig.apply(&format!(
            "var new = 2\nfn work() {{ let n = new; hook = () => f\"new $n $new\"; assert(false) }}\n{rest}"
        ));
        rig.sees(&Happening::RolledBack(1));
        rig.settled_usage();
        rig.apply(&format!("var gone = 1\nfn work() {{ print(hook(), gone, \"again\") }}\n{rest}"));
        rig.reaches("new 2 2 5 again");
    }
}

#[test]
fn a_rollback_gives_a_name_back_to_the_variable_that_had_it() {
    let text = |declaration: &str, body: &str| {
        format!("{declaration}\nfn main() {{ loop {{ {body}; print(n); sleep_ms(1) }} }}")
    };
    let mut rig = Rig::on("sim", &text("var n = 0", "n = 5"));
    rig.reaches("5");
    rig.apply(&text("var n = 0.5", "assert(n > 1)"));
    rig.sees(&Happening::RolledBack(1));
    assert_eq!(
        (rig.read("n"), rig.apply(&text("var n i64 = 0", "n += 0")), rig.fresh_line()),
        ("5".into(), "main.n".into(), "5".into())
    );
}

#[test]
fn a_variable_stays_for_as_long_as_a_stored_closure_uses_it() {
    let rest = "var hook fn() int = () => 0\nfn main() { loop { work(); print(hook()); sleep_ms(1) } }";
    let with_log = format!("var log = [7]\nfn work() {{ log.push(1); log.pop(); hook = () => log[0] }}\n{rest}");
    let (without, mut rig) = (format!("fn work() {{}}\n{rest}"), Rig::on("sim", &with_log));
    rig.reaches("7");
    rig.apply(&without);
    rig.apply(&with_log.replace("log.pop();", "assert(log.len() < 0);"));
    rig.sees(&Happening::RolledBack(2));
    rig.save(&without);
    assert_eq!(rig.fresh_line(), "7");
}

#[test]
fn the_save_that_fixes_a_trap_in_the_set_up_starts_the_program() {
    let text = "#[on_fault] fn blink() { loop { print(\"safe\"); sleep_ms(50) } }\nvar n = 1 / millis().min(0)\nfn main() { loop { print(n); sleep_ms(5) } }";
    let mut client = crate::clients::Client::live(&[("main.at", text)], "sim");
    assert_eq!((client.outcome()["event"].clone(), client.output()), ("started".into(), "safe".into()));
    client.edit("main.at", "1 / millis().min(0)", "2");
    assert_eq!(client.outcome()["event"], "started");
}

#[test]
fn with_no_way_back_the_handler_runs_and_the_program_waits() {
    for options in targets() {
        let migrated = |text: String| {
            text.replace("var count = 0", "var count i64 = 0").replace("work(count))", "work(count.as(int)))")
        };
        let policies = [
            (Options { rolls_back: false, ..options.clone() }, std::convert::identity as fn(String) -> String),
            (options, migrated),
        ];
        for (options, retyped) in policies {
            let mut rig = started(&options);
            rig.apply(&retyped(with_body("1 / (count - count)")));
            assert_eq!(rig.trap(), ("division by zero".into(), 4));
            rig.sees(&Happening::Stopped);
            rig.reaches("safe");
            let stopped_at: u32 = rig.read("count").parse().unwrap();
            // The code before this one has trapped, so it is not gone back to.
            rig.apply(&retyped(with_body("2 / (count - count)")));
            rig.sees(&Happening::Stopped);
            assert_eq!(rig.line(), "safe");
            rig.apply(&retyped(with_body("3")));
            assert_eq!(rig.line(), format!("{} 3", stopped_at + 2));
            assert!(!rig.happenings.iter().any(|one| matches!(one, Happening::RolledBack(_))));
        }
    }
}

#[test]
fn a_patch_ends_a_handler_that_does_not_return() {
    for options in targets() {
        let mut rig = Rig::new(&Options { rolls_back: false, ..options });
        rig.start(&with_body("1 / (3 - count)").replace("print(\"safe\")", "print(\"safe\"); loop { sleep_ms(1) }"));
        rig.reaches("safe");
        rig.edit("1 / (3 - count)", "9");
        assert_eq!(rig.line(), "4 9");
    }
}

fn native_targets() -> impl Iterator<Item = Options> {
    ["sim"]
        .into_iter()
        .chain(has_qemu().then_some("qemu:netduinoplus2"))
        .map(|board| options(board, EngineChoice::Native))
}

#[test]
fn the_next_save_ends_a_runaway_round() {
    let recursion = "fn many(n int) int { n < 2 ? n : many(n - 1) + many(n - 2) }; many(90)";
    for options in native_targets() {
        let mut rig = started(&options);
        let widened =
            PROGRAM.replace("List<str>", "List<int>").replace("hoard List<int>", "hoard List<str>\nvar wide i64");
        for (body, fix) in [("loop {}", with_body("5")), (recursion, widened)] {
            let before = count(&rig.fresh_line());
            // Two reads can also agree within one sleep, so the round first shows that it has begun.
            let hoard = rig.read("hoard");
            rig.apply(&with_body(&format!("hoard.push(\"caught\"); {body}")));
            rig.until(|rig| (rig.read("hoard") != hoard).then_some(()));
            rig.until(|rig| (rig.read("count") == rig.read("count")).then_some(()));
            rig.apply(&fix);
            assert!(rig.notice().ends_with("was caught in a loop, so its round was cut short"));
            assert!(count(&rig.fresh_line()) > before);
        }
    }
}

#[test]
fn a_migration_ends_a_runaway_round_too() {
    for options in native_targets() {
        let mut rig = Rig::new(&options);
        rig.start("var n = 0\nfn main() { loop { n += 1; print(n); while n == 2 {}; sleep_ms(1) } }");
        rig.reaches("2");
        assert_eq!(rig.edit("var n = 0", "var n i64 = 0"), "main.n");
        assert_eq!(
            (rig.notice(), rig.line()),
            ("a round of the main loop did not end, and was cut short".into(), "3".into())
        );
    }
}

#[test]
fn a_loop_that_waits_for_the_world_is_left_alone() {
    let mut rig = Rig::on(
        "sim",
        "fn tag() int { 1 }\nfn wait() { while mmio_read32(64) == 0 && tag() < 3 {} }\nfn main() { loop { print(\"round\"); wait(); print(\"over\") } }",
    );
    assert_eq!(rig.line(), "round");
    rig.edit("{ 1 }", "{ 2 }");
    // Long enough for the session to have looked at the stack.
    let start = std::time::Instant::now();
    rig.until(|_| (start.elapsed().as_secs() >= 2).then_some(()));
    rig.edit("{ 2 }", "{ 3 }");
    assert_eq!((rig.line(), rig.happenings.pop_front()), ("over".into(), None));
}

#[test]
fn a_script_that_is_stuck_starts_again_when_it_is_fixed() {
    let mut client =
        crate::clients::Client::live(&[("main.at", "var i = 0\nprint(\"go\")\nwhile i < 3 {}\nprint(i)\n")], "sim");
    assert_eq!(client.output(), "go");
    client.edit("main.at", "{}", "{ i += 1 }");
    assert_eq!([client.output(), client.output()], ["go", "3"]);
}

#[test]
fn an_initialiser_that_does_not_end_gives_way_to_the_next_save() {
    for options in native_targets() {
        let mut rig = started(&options);
        rig.offer(&format!("fn never() int {{ print(\"stuck\"); loop {{}} }}\nvar late = never()\n{PROGRAM}"));
        rig.reaches("stuck");
        rig.apply(&format!("var late = 4\n{}", with_body("late")));
        assert!(rig.fresh_line().ends_with(" 4"));
    }
}
