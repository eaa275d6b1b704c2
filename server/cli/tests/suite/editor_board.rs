//! The running program, as the language server shows it.

use serde_json::{Value, json};

use crate::clients::Client;

const PROGRAM: &str = "\
type Gain { p int }
var gain = Gain { p: 2 }
fn scale(n int) int { n * gain.p }
fn main() {
    var rounds = 0
    loop {
        rounds += scale(1)
        sleep_ms(2)
    }
}
";

fn started() -> Client {
    let refreshes = json!({ "inlayHint": { "refreshSupport": true }, "codeLens": { "refreshSupport": true } });
    let mut client = Client::editor(&[("main.at", PROGRAM)], json!({ "workspace": refreshes }));
    client.command("start", &[]);
    client.outcome();
    client
}

/// Asks as an editor does: now, and again whenever the server says so. `text` is a pointer to what each item shows.
fn until(client: &mut Client, what: &str, text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    loop {
        let line =
            |item: &Value| item.pointer("/position/line").or(item.pointer("/range/start/line")).unwrap().to_string();
        let items = client.ask(what, "main.at", 99, 0).as_array().unwrap().clone();
        let shown = String::from_iter(
            items.iter().map(|item| format!("{}: {}\n", line(item), item.pointer(text).unwrap().as_str().unwrap())),
        );
        if is_wanted(&shown) {
            return shown;
        }
        println!("{shown}");
        client.grant(&format!("workspace/{what}/refresh"));
    }
}

fn hints(client: &mut Client, is_wanted: impl Fn(&str) -> bool) -> String {
    until(client, "inlayHint", "/label", is_wanted)
}

fn lenses(client: &mut Client, is_wanted: impl Fn(&str) -> bool) -> String {
    until(client, "codeLens", "/command/title", is_wanted)
}

#[test]
fn values_show_as_hints_that_refresh_and_end_with_the_session() {
    let mut client = started();
    let first = hints(&mut client, |shown| shown.contains("1: → Gain { p: 2 }") && shown.contains("4: → "));
    hints(&mut client, |shown| shown.contains("4: → ") && shown != first);
    client.command("set", &["gain.p", "7"]);
    hints(&mut client, |shown| shown.contains("1: → Gain { p: 7 }"));
    let variables = client.request("workspace/executeCommand", json!({ "command": "autolive.variables" }));
    assert_eq!(variables, json!(["main.gain", "main.main.rounds"]));
    client.command("stop", &[]);
    assert_eq!(hints(&mut client, |_| true), "4: int\n");
}

#[test]
fn an_edit_is_marked_and_forecast_until_the_board_has_it() {
    let mut client = started();
    let edits = [
        ("n * gain.p", "n * gain.p + 1", "2: Saving patches main.scale\n"),
        ("{ p int }", "{ p int, i int }", "0: Saving migrates main.gain"),
        ("p: 2", "p: 3", "1: Saving resets main.gain\n"),
        ("var rounds = 0", "var rounds = 0; print(1)", "3: Needs a restart: this set-up code has run already\n"),
        ("    loop {", "    if true {", "3: Needs a restart: the main loop that is running is gone\n"),
        ("scale(1)", "scale()", "3: Saving leaves the old code running until the errors are fixed\n"),
    ];
    for (old, new, forecast) in edits {
        client
            .change("main.at", json!({ "text": format!("{}// A comment is no change.\n", PROGRAM.replace(old, new)) }));
        lenses(&mut client, |shown| shown.contains(forecast));
        let marked = hints(&mut client, |_| true);
        assert_eq!(
            Vec::from_iter(marked.lines().filter(|line| line.contains('●'))),
            [format!("{}: ● not on the board", &forecast[..1])]
        );
    }
    client.edit("main.at", "{ p int }", "{ p int, i int }");
    assert_eq!(client.outcome()["migrated"], json!(["main.gain"]));
    assert_eq!(lenses(&mut client, |shown| !shown.contains("Saving")), "3: Live on sim\n3: Restart\n3: Stop\n");
    assert!(!hints(&mut client, |_| true).contains('●'));
}

#[test]
fn a_trap_stays_on_its_line_until_other_code_runs() {
    let mut client = started();
    let is_trap = |params: &Value| params["diagnostics"][0]["code"] == "trap";
    client.edit("main.at", "n * gain.p", "n / (gain.p - 2)");
    client.event(&["rolled_back"]);
    let trap = &client.diagnostics("main.at", is_trap)[0];
    assert!(
        trap["range"]["start"]["line"] == 2 && trap["message"].as_str().unwrap().contains("division by zero"),
        "{trap}"
    );
    // The board has gone back, so the saved text is not what it runs.
    assert!(hints(&mut client, |_| true).contains("2: ●"));

    let version = client.change("main.at", json!({ "text": format!("\n\n{}", client.text("main.at")) }));
    assert_eq!(client.diagnostics("main.at", |params| params["version"] == version)[0]["range"]["start"]["line"], 4);
    let version = client.change("main.at", json!({ "text": client.text("main.at") }));
    client.diagnostics("main.at", |params| params["version"] == version && is_trap(params));
    client.edit("main.at", "p: 2", "p: 3");
    client.diagnostics("main.at", |params| params["version"].as_i64() > Some(version.into()) && !is_trap(params));
}

#[test]
fn lenses_run_the_program_and_its_tests() {
    let text = "print(\"hello\")\n#[test]\nfn fails() { assert_eq(1, 2) }\n";
    let mut client = Client::editor(&[("main.at", text)], json!({}));
    let lenses = client.ask("codeLens", "main.at", 0, 0);
    for (lens, line, state) in [(1, "hello", "passed"), (2, "1 is not 2", "failed")] {
        client.request("workspace/executeCommand", lenses[lens]["command"].clone());
        client.wait_for(|message| message["params"]["text"].as_str().is_some_and(|text| text.contains(line)));
        client.wait_for(|message| message["method"] == "autolive/job" && message["params"]["state"] == state);
    }
    client.save("main.at", "loop { print(1); sleep_ms(5) }\n");
    client.command("run", &[]);
    client.wait_for(|message| message["params"]["text"] == "1");
    client.command("stop", &[]);
    client.wait_for(|message| message["method"] == "autolive/job" && message["params"]["state"] == "stopped");
}

#[test]
fn a_flood_of_output_is_thinned_and_can_be_patched_away() {
    let mut client = Client::live_in_editor(&[("main.at", "loop { print(1) }\n")], "sim");
    client
        .wait_for(|message| message["params"]["message"].as_str().is_some_and(|text| text.ends_with("were left out")));
    client.edit("main.at", "print(1)", "print(2); sleep_ms(5)");
    client.wait_for(|message| message["params"]["text"] == "2");
}

#[test]
fn each_of_many_quick_saves_gets_one_answer() {
    let mut client = started();
    for round in 0..300 {
        client.save(
            "main.at",
            &PROGRAM.replace(
                "n * gain.p",
                &format!("n * gain.p + {}", if round % 3 == 2 { "x".into() } else { (round + 1).to_string() }),
            ),
        );
        assert_eq!(client.outcome()["event"], if round % 3 == 2 { "rejected" } else { "patched" }, "in round {round}");
    }
}
