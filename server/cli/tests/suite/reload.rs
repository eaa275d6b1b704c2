//! Saving files under a running program.

use std::fs;

use serde_json::{Value, json};

use crate::clients::Client;
use crate::support::{has_qemu, repository};

const MAIN: &str = r#"use pid: step, GAIN

fn label() int { 1 }
fn limit() int { GAIN * 100 }

fn main() {
    var count = 0
    loop {
        count += 1
        print(count, step(3), label(), limit())
        sleep_ms(5)
    }
}
"#;

const PID: &str = "pub const GAIN = 2

pub fn step(error int) int { scale(error) + bias() }
fn scale(x int) int { x * GAIN }
fn bias() int { 1 }
";

/// A program whose every line of output starts with a count.
struct Counter {
    client: Client,
    count: u32,
    traffic: String,
}

impl Counter {
    fn new(mut client: Client) -> Counter {
        let started = client.outcome();
        assert_eq!(started["event"], "started", "{started}");
        Counter { traffic: client.work().1, client, count: 0 }
    }

    /// Reads on until a line ends so, and sees that no count is skipped or repeated on the way.
    fn reaches(&mut self, rest: &str) {
        for _ in 0..5000 {
            let line = self.client.output();
            let (count, found) = line.split_once(' ').unwrap();
            self.count += 1;
            assert_eq!(count, self.count.to_string());
            if found == rest {
                return;
            }
        }
        panic!("no line ends with `{rest}`");
    }

    /// Gives the event, and the bodies that were checked. Only a patch may write to the target, and nothing may halt it.
    fn edit(&mut self, file: &str, from: &str, to: &str) -> (Value, String) {
        self.client.edit(file, from, to);
        let (event, (checked, traffic)) = (self.client.outcome(), self.client.work());
        if traffic != "none" {
            assert!(traffic.ends_with(" 0 halts"), "{traffic}");
            let written = |traffic: &str| traffic.split(' ').next().unwrap().parse::<u64>().unwrap();
            assert_eq!(written(&traffic) - written(&self.traffic), event["bytes"].as_u64().unwrap_or(0), "{event}");
        }
        self.traffic = traffic;
        (event, checked)
    }

    #[track_caller]
    fn patches(&mut self, (file, from, to): (&str, &str, &str), checked: &str, sent: &[&str], shows: &str) {
        let (event, found) = self.edit(file, from, to);
        let mut fragments: Vec<_> = event["fragments"]
            .as_array()
            .unwrap_or_else(|| panic!("{event}"))
            .iter()
            .map(|name| name.as_str().unwrap())
            .collect();
        fragments.sort_unstable();
        assert_eq!((found.as_str(), &fragments[..]), (checked, sent));
        self.reaches(shows);
    }
}

fn only_what_changed_is_checked_and_sent(start: fn(&[(&str, &str)], &str) -> Client, board: &str) {
    let mut program = Counter::new(start(&[("main.at", MAIN), ("pid.at", PID)], board));
    program.reaches("7 1 200");

    let comment = program.edit("pid.at", "fn bias() int { 1 }", "// Small.\nfn bias() int {\n    1 // one\n}");
    assert_eq!(comment, (json!({ "event": "unchanged", "stopped_at": "syntax" }), String::new()));
    let same_code = program.edit("main.at", "int { 1 }", "int { 3 - 2 }");
    assert_eq!(same_code, (json!({ "event": "unchanged", "stopped_at": "code" }), "main.label".into()));

    program.patches(("pid.at", "1 // one", "10"), "pid.bias", &["pid.bias"], "16 1 200");
    let signature = ("pid.at", "fn scale(x int) int { x * GAIN }", "fn scale(x i64) int { x.as(int) * GAIN + 1 }");
    program.patches(signature, "pid.scale pid.step", &["pid.scale", "pid.step"], "17 1 200");
    let constant = ("pid.at", "GAIN = 2", "GAIN = 3");
    program.patches(constant, "main.limit pid.GAIN pid.scale", &["main.limit", "pid.scale"], "20 1 300");
    program.patches(("main.at", "step(3)", "step(4)"), "main.main", &["main.loop"], "23 1 300");

    let (broken, _) = program.edit("main.at", "step(4)", "step(5, oops");
    assert_eq!((&broken["event"], &broken["diagnostics"][0]["line"]), (&json!("rejected"), &json!(10)), "{broken}");
    assert_eq!(program.edit("main.at", "oops", "oops").0["event"], "rejected");
    program.reaches("23 1 300");
    assert_eq!(program.edit("main.at", "step(5, oops", "step(5)").0["fragments"], json!(["main.loop"]));
    program.reaches("26 1 300");
}

#[test]
fn live_patches_the_simulator() {
    only_what_changed_is_checked_and_sent(Client::live, "sim");
}

#[test]
fn an_editor_patches_the_simulator() {
    only_what_changed_is_checked_and_sent(Client::live_in_editor, "sim");
}

#[test]
fn live_patches_native_code_in_qemu() {
    if has_qemu() {
        only_what_changed_is_checked_and_sent(Client::live, "qemu:netduinoplus2");
    }
}

#[test]
fn an_editor_patches_native_code_in_qemu() {
    if has_qemu() {
        only_what_changed_is_checked_and_sent(Client::live_in_editor, "qemu:netduinoplus2");
    }
}

#[test]
fn live_patches_the_interpreter_in_qemu() {
    if has_qemu() {
        only_what_changed_is_checked_and_sent(Client::live, "qemu:microbit");
    }
}

fn on_each_kind_of_board(scenario: fn(&str)) {
    scenario("sim");
    if has_qemu() {
        scenario("qemu:netduinoplus2");
    }
}

#[test]
fn state_is_kept_unless_its_initialiser_changes() {
    on_each_kind_of_board(|board| {
        let text = "type Gains { p int }\nvar log = [\"a\".upper()]\nvar gains = Gains(1)\nvar count = 0\nloop {\n count += 1\n print(count, log, gains.p, heap_blocks())\n sleep_ms(5)\n}\n";
        let mut program = Counter::new(Client::live(&[("main.at", text)], board));
        program.reaches("[\"A\"] 1 1");
        program.edit("main.at", "var log = [\"a\"", "var extra = 7\nvar log = [\"b\"");
        program.reaches("[\"B\"] 1 1");
        assert_eq!(program.client.event(&["notice"])["message"], "`main.log` starts again from its new initialiser");
        program.edit("main.at", "gains.p,", "gains.p + extra,");
        program.reaches("[\"B\"] 8 1");

        assert_eq!(program.edit("main.at", "{ p int }", "{ p int, i int }").0["migrated"], json!(["main.gains"]));
        program.client.edit("main.at", "Gains(1)", "Gains(1 / (extra - 7))");
        let refused = program.client.outcome();
        assert!(refused["reason"].as_str().unwrap().contains("main.at:4: division by zero"), "{refused}");
        program.client.edit("main.at", "1 / (extra - 7)", "2");
        assert_eq!(program.client.outcome()["event"], "patched");
        program.reaches("[\"B\"] 9 1");

        program.client.command("restart", &[]);
        assert_eq!(program.client.outcome()["event"], "started");
        while !program.client.output().starts_with("1 ") {}
    });
}

#[test]
fn globals_can_be_added_reordered_and_renamed() {
    on_each_kind_of_board(|board| {
        let text = "var count = 0\nvar a = 0\nvar b = 0\nloop {\n count += 1\n if count == 1 { a = 10; b = 20 }\n print(count, a, b)\n sleep_ms(5)\n}\n";
        let mut program = Counter::new(Client::live(&[("main.at", text)], board));
        program.reaches("10 20");
        program.edit(
            "main.at",
            "var count = 0\nvar a = 0\nvar b = 0",
            "var b = 0\nvar c = 3\nvar a = 0\nvar count = 0",
        );
        program.edit("main.at", "a, b)", "a, b, c)");
        program.reaches("10 20 3");
        let renamed =
            program.client.text("main.at").replace("var b", "var d").replace("b =", "d =").replace("a, b", "a, d");
        program.client.save("main.at", &renamed);
        program.reaches("10 0 3");
    });
}

#[test]
fn the_main_loop_is_edited_and_a_loop_with_no_calls_is_patched_in_and_out() {
    on_each_kind_of_board(|board| {
        let text = "fn main() {\n var count = 0\n loop {\n count += 1\n print(count, 0)\n sleep_ms(5)\n }\n}\n";
        let mut program = Counter::new(Client::live(&[("main.at", text)], board));
        for version in 1..=3 {
            program.edit("main.at", &format!("count, {})", version - 1), &format!("count, {version})"));
            program.reaches(&version.to_string());
        }
        program.edit("main.at", "3)\n", "4)\n while true {}\n");
        program.reaches("4");
        program.client.edit("main.at", "4)\n while true {}\n", "5)\n");
        program.reaches("5");
        assert_eq!(
            program.client.event(&["notice"])["message"],
            "`main.loop` was caught in a loop, so its round was cut short"
        );
    });
}

#[test]
fn stored_closures_and_generic_instances_are_patched() {
    on_each_kind_of_board(|board| {
        let text = "fn twice(x) { x + x }\nfn main() {\n var count = 0\n let actions = [() => count * 0 + 1]\n loop {\n count += 1\n print(count, twice(2), twice(\"a\"), actions[0]())\n sleep_ms(5)\n }\n}\n";
        let mut program = Counter::new(Client::live(&[("main.at", text)], board));
        program.reaches("4 aa 1");
        let (event, _) = program.edit("main.at", "x + x", "x + x + x");
        assert_eq!(event["fragments"], json!(["main.twice<int>", "main.twice<str>"]));
        program.reaches("6 aaa 1");
        program.edit("main.at", "* 0 + 1", "* 0 + 5");
        program.reaches("6 aaa 5");
    });
}

#[test]
fn a_trap_names_its_line_after_text_has_moved_and_the_loop_goes_on_once_fixed() {
    on_each_kind_of_board(|board| {
        let text = "fn part(n int) int {\n [1, 2][n]\n}\nfn main() {\n var count = 0\n loop {\n count += 1\n print(count, \"at\")\n sleep_ms(5 + part(0))\n }\n}\n";
        let mut program = Counter::new(Client::live(&[("main.at", text)], board));
        assert_eq!(program.edit("main.at", "fn part", "\n\n\nfn part").0["event"], "unchanged");
        program.edit("main.at", "part(0)", "part(2)");
        let trap = program.client.event(&["trap"]);
        assert_eq!((&trap["message"], &trap["line"]), (&json!("index 2 is out of range for length 2"), &json!(5)));
        assert_eq!(trap["trace"], json!(["main.part at main.at:5:2", "main.loop at main.at:12:15"]));
        program.edit("main.at", "\"at\")\n sleep_ms(5 + part(2))", "\"again\")\n sleep_ms(5)");
        program.reaches("again");
    });
}

#[test]
fn a_busy_loop_is_patched_and_the_user_hears_of_code_that_never_returns() {
    on_each_kind_of_board(|board| {
        let text = "fn is_done() bool { millis() > 999_999 }\nfn wait() {\n while !is_done() {}\n print(\"old\")\n}\nfn main() {\n print(\"waiting\")\n wait()\n}\n";
        let mut client = Client::live(&[("main.at", text)], board);
        assert_eq!((client.outcome()["event"].clone(), client.output()), (json!("started"), "waiting".into()));
        client.edit("main.at", "old", "new");
        assert_eq!(client.outcome()["fragments"], json!(["main.wait"]));
        assert!(client.event(&["notice"])["message"].as_str().unwrap().starts_with("`main.wait` has not returned"));
        client.edit("main.at", "> 999_999", ">= 0");
        assert_eq!((client.outcome()["event"].clone(), client.output()), (json!("patched"), "old".into()));
        assert!(client.event(&["notice"])["message"].as_str().unwrap().starts_with("the program has ended"));
        client.edit("main.at", "waiting", "afresh");
        assert_eq!([client.output(), client.output()], ["afresh", "new"]);
    });
}

#[test]
fn an_edit_to_set_up_code_is_reported() {
    let mut client = Client::live(&[("main.at", "fn main() {\n print(\"one\")\n loop { sleep_ms(5) }\n}\n")], "sim");
    client.output();
    client.edit("main.at", "one", "two");
    assert!(client.event(&["notice"])["message"].as_str().unwrap().starts_with("set-up code"));
}

#[test]
fn every_way_of_saving_makes_one_patch() {
    let mut program = Counter::new(Client::live(&[("main.at", MAIN), ("pid.at", PID)], "sim"));
    let (path, swap) = (program.client.path("pid.at"), program.client.path(".pid.at.swp"));
    for bias in 2..8 {
        let text = PID.replace("{ 1 }", &format!("{{ {bias} }}"));
        fs::write(&swap, &text).unwrap();
        match bias % 3 {
            0 => fs::rename(&swap, &path).unwrap(),
            1 => fs::rename(&path, &swap).and_then(|()| fs::write(&path, &text)).unwrap(),
            _ => fs::write(&path, "").and_then(|()| fs::write(&path, &text)).unwrap(),
        }
        assert_eq!(program.client.outcome()["fragments"], json!(["pid.bias"]));
        program.reaches(&format!("{} 1 200", 6 + bias));
    }
    let text = program.client.text("pid.at");
    program.client.save("pid.at", &format!("\u{FEFF}{}", text.replace('\n', "\r\n")));
    assert_eq!(program.client.outcome(), json!({ "event": "unchanged", "stopped_at": "text" }));
}

#[test]
fn a_missing_module_is_picked_up_when_it_appears() {
    let mut client = Client::live(&[("main.at", "use drivers.uart\nprint(uart.BAUD)\n")], "sim");
    assert_eq!(client.outcome()["diagnostics"][0]["code"], "E005");
    fs::create_dir(client.path("drivers")).unwrap();
    client.save("drivers/uart.at", "pub const BAUD = 9600\n");
    assert_eq!(client.output(), "9600");
}

#[test]
fn an_editor_patches_from_saved_text_only() {
    let mut program = Counter::new(Client::live_in_editor(&[("main.at", MAIN), ("pid.at", PID)], "sim"));
    program.client.change("main.at", json!({ "text": MAIN.replace("int { 1 }", "int { 99 }") }));
    assert_eq!(program.edit("pid.at", "{ 1 }", "{ 2 }").0["fragments"], json!(["pid.bias"]));
    program.reaches("8 1 200");
}

#[test]
fn the_examples_run_and_can_be_tuned() {
    let source = |path: &str| fs::read_to_string(repository().join("fixtures").join(path)).unwrap();
    let [main, pid, oven] = ["main.at", "pid.at", "sim.zio"].map(|name| source(&format!("pid/src/{name}")));
    let mut client = Client::live(&[("main.at", &main), ("pid.at", &pid), ("sim.zio", &oven)], "sim");
    assert_eq!(
        (client.outcome()["event"].clone(), client.output()),
        (json!("started"), "0 s: 20 C at 100% power".into())
    );
    client.edit("main.at", "TARGET = 80.0", "TARGET = 5.0");
    assert_eq!(client.outcome()["fragments"], json!(["main.loop"]));
    while !client.output().ends_with(" 0% power") {}
    if has_qemu() {
        let [main, gpio] = ["main", "gpio"].map(|name| source(&format!("blinker/src/{name}.at")));
        let mut client = Client::live(&[("main.at", &main), ("gpio.at", &gpio)], "qemu:netduinoplus2");
        assert_eq!([(); 3].map(|()| client.output()), ["# 0", ". 1", "# 2"]);
    }
}
