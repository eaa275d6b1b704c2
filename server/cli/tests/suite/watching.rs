//! Reading and setting variables while the program runs.

use serde_json::json;

use crate::clients::Client;
use crate::rig::{Rig, targets};

const DECLARATIONS: &str = "type Gains { p float, on bool, name str }
enum Job { Idle, Move int, Pair(byte, char) }
var gains Gains
var jobs List<Job>
var best ?i16
var grid [2][2]i8
var pair (u64, double)
var by_name Map<str, List<int>>
var seen HashSet<int>
var window []u16
var hook fn() int = () => 1
var many [5000]int
";

#[test]
fn what_is_set_is_what_the_program_and_a_watch_see() {
    let cases = [
        ("gains", "Gains { p: 0.1, on: true, name: \"é\\n\" }", "gains.p == 0.1 && gains.on && gains.name == \"é\\n\""),
        ("gains.on", "false", "!gains.on && gains.p == 0.1"),
        ("jobs", "[Move(-4), Idle, Pair(255, '中')]", "jobs == [Job.Move(-4), Job.Idle, Job.Pair(255, '中')]"),
        ("best", "-7", "best.or(0) == -7"),
        ("best", "None", "best.is_none()"),
        ("grid", "[[1, -2], [3, 4]]", "grid[0][1] == -2"),
        ("grid[1][0]", "-128", "grid[1] == [-128, 4]"),
        ("pair", "(18446744073709551615, -2.5)", "pair.0 + 1 == 0 && pair.1 == -2.5"),
        ("by_name", "{\"b\": [1, 2], \"a\": []}", "by_name.contains(\"a\") && by_name[\"b\"][1] == 2"),
        ("seen", "[9, -3]", "seen.contains(-3) && seen.len() == 2"),
        ("window", "[65535]", "window.len() == 1 && window[0] == 65535"),
    ];
    let tests = String::from_iter(
        cases.iter().enumerate().map(|(at, (.., test))| format!("if asked == {at} {{ print({at}, {test}) }}\n")),
    );
    for options in targets() {
        let mut rig = Rig::new(&options);
        rig.start(&format!("{DECLARATIONS}var asked = -1\nfn main() {{ loop {{\n{tests}asked = -1\nsleep_ms(1) }} }}"));
        rig.settled_usage();
        rig.until(|rig| (rig.read("asked") == "-1").then_some(()));
        for (at, (name, value, _)) in cases.into_iter().enumerate() {
            assert_eq!((rig.session.set(name, value).unwrap(), rig.read(name)), (Ok(()), value.into()));
            rig.session.set("asked", &at.to_string()).unwrap().unwrap();
            assert_eq!(rig.line(), format!("{at} true"));
        }
        assert_eq!(
            (rig.read("hook"), rig.read("many").ends_with("0, 0, …]"), rig.read("many[4999]")),
            ("<fn() int>".into(), true, "0".into())
        );
        // What was set belongs to the program, which can change it and free it.
        rig.edit(
            "asked = -1\nsleep",
            "jobs.push(Job.Idle); jobs.pop(); by_name.insert(\"c\", [3]); window[0] = 1\nsleep",
        );
        rig.until(|rig| (rig.read("by_name") == "{\"b\": [1, 2], \"a\": [], \"c\": [3]}").then_some(()));
        rig.apply("fn main() { loop { print(heap_blocks()); sleep_ms(1) } }");
        assert_eq!((rig.fresh_line(), rig.session.traffic().map_or(0, |traffic| traffic.halts())), ("0".into(), 0));
    }
}

#[test]
fn a_wrong_name_or_value_is_explained_and_changes_nothing() {
    let mut rig = Rig::on("sim", &format!("{DECLARATIONS}fn main() {{ var best = 1; loop {{ sleep_ms(best) }} }}"));
    rig.until(|rig| (rig.read("main.main.best") == "1").then_some(()));
    let cases = [
        (
            "gain",
            "1",
            "the running program has no variable `gain`; it has best, by_name, gains, grid, hook, jobs, best, many, pair, seen, window",
        ),
        ("best", "1", "`best` could be `main.best` or `main.main.best`"),
        ("gains.q", "1", "`main.gains` has the type `Gains`, which has no `q`"),
        ("grid[2]", "1", "`main.grid` has 2 elements"),
        ("jobs[0]", "Idle", "`main.jobs` lies on the heap, so it can only be named whole"),
        ("grid[0][0]", "128", "expected a value of the type `i8` at `128`"),
        ("grid[0]", "[1, 2, 3]", "a `[2]i8` has 2 elements"),
        ("gains", "{ p: 1, on: true }", "the field `name` is missing"),
        ("gains.name", "\"open", "the closing \" is missing"),
        ("gains.p", "1 2", "expected the end at `2`"),
        ("seen", "[1, 1]", "expected a key that has not been given yet at `1]`"),
        ("hook", "f", "a `fn() int` cannot be written as text"),
    ];
    for (name, value, why) in cases {
        assert_eq!(rig.session.set(name, value).unwrap(), Err(why.into()));
    }
    assert_eq!([rig.read("gains"), rig.read("grid")], ["Gains { p: 0, on: false, name: \"\" }", "[[0, 0], [0, 0]]"]);
}

/// The program never sleeps, and changes every part of the value in each round.
#[test]
fn a_value_is_read_as_it_was_at_one_moment() {
    let program =
        "type All { first int, text str, rest List<int>, last int }\nvar all All\nvar apart = 0\nfn main() { loop {
        let n = all.first + 1
        all.first = n; all.text = n.str(); all.rest = [n, n]; all.last = n; apart = n
    } }";
    for options in targets() {
        let (mut rig, mut moments) = (Rig::new(&options), std::collections::BTreeSet::new());
        rig.start(program);
        rig.until(|rig| (rig.read("apart").parse::<i32>().is_ok_and(|n| n > 0)).then_some(()));
        while moments.len() < 30 {
            let readings = rig.session.read(&["all", "apart"]).unwrap().unwrap();
            let n = &readings[1].value;
            assert_eq!(readings[0].value, json!({ "first": n, "text": n.to_string(), "rest": [n, n], "last": n }));
            moments.insert(n.as_i64());
        }
        assert_eq!(rig.session.traffic().map_or(0, |traffic| traffic.halts()), 0);
    }
}

#[test]
fn the_commands_of_live_and_of_an_editor_watch_and_set() {
    let program =
        [("main.at", "type P { gain float }\nvar p P\nvar log List<int>\nloop { print(p.gain); sleep_ms(5) }\n")];
    for mut client in [Client::live(&program, "sim"), Client::live_in_editor(&program, "sim")] {
        assert_eq!(client.output(), "0");
        client.command("watch", &["p"]);
        assert_eq!(
            client.event(&["value"]),
            json!({ "event": "value", "name": "main.p", "text": "P { gain: 0 }", "value": { "gain": 0.0 } })
        );
        client.command("set", &["p.gain", "2.5"]);
        assert_eq!(client.event(&["value"])["value"], json!({ "gain": 2.5 }));
        while client.output() != "2.5" {}
        client.edit("main.at", "{ gain float }", "{ limit int = 3, gain float }");
        assert_eq!(client.event(&["value"])["text"], "P { limit: 3, gain: 2.5 }");
        client.command("unwatch", &["p"]);
        assert_eq!(client.event(&["unwatched"])["name"], "main.p");

        client.edit("main.at", "p.gain)", "p.gain, 1 / log.len())");
        assert_eq!(
            (&client.event(&["trap"])["line"], client.event(&["rolled_back"])),
            (&json!(4), json!({ "event": "rolled_back", "generation": 2 }))
        );
        client.command("status", &[]);
        let status = client.event(&["status"]);
        assert_eq!((&status["differs_from_source"], &status["heap"]["used"]), (&json!(true), &json!(24)), "{status}");
    }
}
