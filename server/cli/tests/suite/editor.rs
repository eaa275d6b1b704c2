//! The language server's diagnostics and manners.

use serde_json::{Value, json};

use crate::clients::Client;

fn at(line: u32, character: u32) -> Value {
    json!({ "line": line, "character": character })
}

fn after_change(client: &mut Client, change: Value) -> Value {
    let version = client.change("main.at", change);
    client.diagnostics("main.at", |params| params["version"] == version)
}

#[test]
fn positions_follow_the_agreed_encoding_and_any_line_end() {
    for (encodings, column) in [(json!(["utf-16"]), 14), (json!(["utf-8"]), 19)] {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("let speed = 1{end}print(\"£中🦀\", sped){end}");
            let mut client =
                Client::editor(&[("main.at", &text)], json!({ "general": { "positionEncodings": encodings } }));
            let found = client.diagnostics("main.at", |_| true);
            let range = json!({ "start": at(1, column), "end": at(1, column + 4) });
            assert_eq!((&found[0]["code"], &found[0]["range"]), (&json!("E006"), &range));

            let document = json!({ "uri": client.uri("main.at") });
            let fixes = client.request(
                "textDocument/codeAction",
                json!({ "textDocument": document, "range": range, "context": { "diagnostics": [] } }),
            );
            let edit = &fixes[0]["edit"]["changes"][client.uri("main.at")][0];
            assert_eq!(
                after_change(&mut client, json!({ "range": edit["range"], "text": edit["newText"] })),
                json!([])
            );
        }
    }
}

#[test]
fn typing_a_program_key_by_key_ends_where_a_fresh_start_does() {
    let text = std::fs::read_to_string(crate::support::repository().join("fixtures/pid/src/pid.at")).unwrap()
        + "print(Pid {}.stop())\n";
    let mut client = Client::editor(&[("main.at", "")], json!({}));
    let beyond = json!({ "start": at(9999, 9999), "end": at(9999, 9999) });
    text.chars().for_each(|key| _ = client.change("main.at", json!({ "range": beyond, "text": key })));
    let typed = after_change(&mut client, json!({ "range": beyond, "text": "" }));
    assert_eq!(typed[0]["code"], "E009");
    assert_eq!(typed, Client::editor(&[("main.at", &text)], json!({})).diagnostics("main.at", |_| true));
}

#[test]
fn a_change_in_one_file_shows_and_clears_in_another() {
    let mut client = Client::editor(
        &[("main.at", "use util\nprint(half(4))\n"), ("util.at", "pub fn half(n int) int { n / 2 }\n")],
        json!({}),
    );
    assert_eq!(client.diagnostics("main.at", |_| true), json!([]));
    client.change("util.at", json!({ "text": "pub fn half() int { 1 }\n" }));
    assert_eq!(client.diagnostics("main.at", |params| params["diagnostics"] != json!([]))[0]["code"], "E014");
    client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri("util.at") } }));
    assert_eq!(client.diagnostics("main.at", |_| true), json!([]));
}

#[test]
fn the_server_ends_when_asked_or_when_its_input_closes() {
    let files = [("main.at", "loop { print(1); sleep_ms(5) }\n")];
    let mut asked = Client::live_in_editor(&files, "sim");
    asked.output();
    asked.request("shutdown", Value::Null);
    asked.notify("exit", Value::Null);
    assert!(asked.ends_well(false));
    let mut dropped = Client::live_in_editor(&files, "sim");
    dropped.output();
    assert!(dropped.ends_well(true));
}
