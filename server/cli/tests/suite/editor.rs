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
    client.close("util.at");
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

#[test]
fn hover_and_rename_are_exact_at_every_column() {
    let (first, second) = ("let größe = 1", "print(\"£中🦀\", größe + größe)");
    for (encoding, width) in [("utf-16", char::len_utf16 as fn(char) -> usize), ("utf-8", char::len_utf8)] {
        let width = |text: &str| text.chars().map(width).sum::<usize>();
        for (mark, ends) in [("", ["\n", "\n"]), ("", ["\r\n", "\r"]), ("\u{feff}", ["\r", "\r\n"])] {
            let (lines, capabilities) = (
                [mark.to_owned() + first, second.to_owned()],
                json!({ "general": { "positionEncodings": [encoding] } }),
            );
            let text = format!("{}{}{}{}", lines[0], ends[0], lines[1], ends[1]);
            let mut client = Client::editor(&[("main.at", &text)], capabilities);
            let columns = |line: usize| {
                Vec::from_iter(
                    lines[line].match_indices("größe").map(|(at, name)| (line, width(&lines[line][..at]), width(name))),
                )
            };
            let names = [columns(0), columns(1)].concat();
            let range = |&(line, start, len): &(usize, usize, usize)| json!({ "start": at(line as u32, start as u32), "end": at(line as u32, (start + len) as u32) });
            let edits = Vec::from_iter(names.iter().map(|name| json!({ "range": range(name), "newText": "other" })));
            for (line, column) in (0..2).flat_map(|line| (0..=width(&lines[line])).map(move |column| (line, column))) {
                let hover = client.ask("hover", "main.at", line, column);
                match names.iter().find(|&&(own, start, len)| own == line && (start..=start + len).contains(&column)) {
                    Some(name) => {
                        assert_eq!(hover["range"], range(name));
                        assert_eq!(
                            client.ask("rename", "main.at", line, column)["changes"][client.uri("main.at")],
                            json!(edits)
                        );
                    }
                    None => assert!(!hover.to_string().contains("größe"), "{line}:{column} gives {hover}"),
                }
            }
        }
    }
}

#[test]
fn a_byte_order_mark_on_disk_moves_nothing_and_bad_bytes_name_their_file() {
    let mut client = Client::in_workspace(&[("main.at", "\u{feff}print(sped)\n")], json!({}));
    let from_disk = client.diagnostics("main.at", |_| true);
    client.open("main.at", "print(sped)\n");
    assert_eq!((&from_disk[0]["range"]["start"], &from_disk), (&at(0, 6), &client.diagnostics("main.at", |_| true)));
    std::fs::write(client.path("latin.at"), b"// caf\xe9\n").unwrap();
    client.change("main.at", json!({ "text": "use latin\n" }));
    assert!(client.diagnostics("latin.at", |_| true)[0]["message"].as_str().unwrap().contains("latin.at"));
}

#[test]
fn an_import_keeps_the_line_ends_of_its_file() {
    let files = [("main.at", "print(half(4))\r\n"), ("util.at", "pub fn half(n int) int { n / 2 }\n")];
    let mut client = Client::editor(&files, json!({}));
    let fix = &client.ask("codeAction", "main.at", 0, 8)[0]["edit"]["changes"][client.uri("main.at")][0];
    let item = &client.ask("completion", "main.at", 0, 10)["items"][0];
    assert_eq!((&fix["newText"], fix), (&json!("use util: half\r\n\r\n"), &item["additionalTextEdits"][0]));
    assert_eq!(item["textEdit"]["newText"], "half");
}

#[test]
fn a_hover_shows_markup_in_comments_and_strings_as_text() {
    let text = "/// <img src=x> [a](command:x) *b* `c<d>`\nconst NOTE = \"```\"\n";
    let mut client =
        Client::editor(&[("main.at", text)], json!({ "textDocument": { "hover": { "contentFormat": ["markdown"] } } }));
    expect_test::expect![[r#"
        ```auto
        main
        ```

        ````auto
        const NOTE str = "```"
        ````

        \<img src=x\> \[a\](command:x) \*b\* `c<d>`"#]]
    .assert_eq(client.ask("hover", "main.at", 1, 7)["contents"]["value"].as_str().unwrap());
}

#[test]
fn the_library_opens_as_a_file_that_can_be_navigated_and_has_no_errors() {
    let mut client = Client::editor(&[("main.at", "sleep_ms(1)\n")], json!({}));
    let found = client.ask("definition", "main.at", 0, 1)[0].clone();
    let path = found["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
    let (text, line) =
        (std::fs::read_to_string(path).unwrap(), found["range"]["start"]["line"].as_u64().unwrap() as usize);
    let column = text.lines().nth(line).unwrap().find("sleep_us(").unwrap();
    client.open(path, &text);
    let next = client.ask("definition", path, line, column)[0]["range"]["start"]["line"].as_u64().unwrap();
    assert!(text.lines().nth(next as usize).unwrap().starts_with("pub fn sleep_us("));
    assert_eq!(client.diagnostics(path, |_| true), json!([]));
}

#[test]
fn tokens_hints_and_lenses_follow_the_legend_and_the_settings() {
    let mut client = Client::editor(&[("main.at", "const A = 1\nfn main() { print(A) }\n")], json!({}));
    // Each has its line and column as steps from the last, its length, its type and its modifiers.
    let tokens = [[0, 6, 1, 8, 0b101], [1, 3, 4, 1, 0b1], [0, 9, 5, 1, 0b10000], [0, 6, 1, 8, 0b100]];
    assert_eq!(client.ask("semanticTokens/full", "main.at", 0, 0)["data"], json!(tokens.concat()));
    assert_eq!(client.ask("inlayHint", "main.at", 9, 0)[0]["label"], "int");
    assert_eq!(client.ask("codeLens", "main.at", 0, 0)[0]["command"]["command"], "autolive.start");
    let settings = json!({ "autolive": { "lenses": false, "hints": { "types": false } } });
    client.notify("workspace/didChangeConfiguration", json!({ "settings": settings }));
    assert_eq!(
        (client.ask("inlayHint", "main.at", 9, 0), client.ask("codeLens", "main.at", 0, 0)),
        (json!([]), Value::Null)
    );
}
