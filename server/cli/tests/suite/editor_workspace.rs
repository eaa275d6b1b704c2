//! The language server across files, programs and folders.

use serde_json::{Value, json};

use crate::clients::Client;

fn has_code(code: &'static str) -> impl Fn(&Value) -> bool {
    move |params| params["diagnostics"][0]["code"] == code
}

fn is_clear(params: &Value) -> bool {
    params["diagnostics"] == json!([])
}

const TWO_PROGRAMS: [(&str, &str); 4] = [
    ("main.at", "use util\nprint(half(4))\n"),
    ("tool.at", "use util: half\nprint(half(8))\n"),
    ("util.at", "pub fn half(n int) int { n / 2 }\n"),
    ("other/main.at", "fn half() {}\nhalf()\n"),
];

#[test]
fn closed_files_of_every_program_get_diagnostics() {
    let mut client = Client::in_workspace(&TWO_PROGRAMS, json!({}));
    client.open("util.at", "pub fn half() int { 1 }\n");
    for name in ["main.at", "tool.at"] {
        client.diagnostics(name, has_code("E014"));
    }
    client.close("util.at");
    for name in ["main.at", "tool.at"] {
        client.diagnostics(name, is_clear);
    }
}

#[test]
fn references_rename_and_symbols_reach_every_program_that_has_the_file() {
    let mut client = Client::in_workspace(&TWO_PROGRAMS, json!({}));
    client.open("main.at", TWO_PROGRAMS[0].1);
    assert_eq!(client.ask("references", "main.at", 1, 7).as_array().unwrap().len(), 4);
    let changes = client.ask("rename", "main.at", 1, 7)["changes"].clone();
    let counts = TWO_PROGRAMS.map(|(name, _)| changes[client.uri(name)].as_array().map_or(0, Vec::len));
    assert_eq!(counts, [1, 2, 1, 0]);
    let symbols = client.request("workspace/symbol", json!({ "query": "hlf" }));
    let uris =
        Vec::from_iter(symbols.as_array().unwrap().iter().map(|symbol| symbol["location"]["uri"].as_str().unwrap()));
    assert_eq!(uris, [client.uri("util.at"), client.uri("other/main.at")]);

    let item = client.ask("prepareCallHierarchy", "main.at", 1, 7)[0].clone();
    let callers = client.request("callHierarchy/incomingCalls", json!({ "item": item }));
    assert_eq!(
        [&callers[0]["from"]["name"], &callers[1]["from"]["name"], &callers[2]],
        [&json!("main"), &json!("tool"), &Value::Null]
    );
    let callees = client.request("callHierarchy/outgoingCalls", json!({ "item": callers[0]["from"] }));
    assert_eq!([&callees[0]["to"]["name"], &callees[1]["to"]], [&json!("print"), &item]);
}

#[test]
fn files_and_folders_that_come_and_go_take_their_diagnostics_with_them() {
    let mut client = Client::in_workspace(&[("main.at", "use late\n")], json!({}));
    client.diagnostics("main.at", has_code("E005"));
    let tell = |client: &mut Client, name, kind| {
        client.notify(
            "workspace/didChangeWatchedFiles",
            json!({ "changes": [{ "uri": client.uri(name), "type": kind }] }),
        )
    };
    for name in ["late.at", "stray.at"] {
        std::fs::write(client.path(name), "print(missing)\n").unwrap();
        tell(&mut client, name, 1);
        client.diagnostics(name, has_code("E006"));
    }
    client.diagnostics("main.at", is_clear);
    std::fs::remove_file(client.path("stray.at")).unwrap();
    tell(&mut client, "stray.at", 3);
    client.diagnostics("stray.at", is_clear);

    let second = Client::folder(&[("main.at", "print(1 + true)\n")]);
    let (folder, main) = (
        json!([{ "uri": client.uri(second.path().to_str().unwrap()), "name": "second" }]),
        second.path().join("main.at"),
    );
    client.notify("workspace/didChangeWorkspaceFolders", json!({ "event": { "added": folder, "removed": [] } }));
    client.diagnostics(main.to_str().unwrap(), has_code("E013"));
    client.notify("workspace/didChangeWorkspaceFolders", json!({ "event": { "added": [], "removed": folder } }));
    client.diagnostics(main.to_str().unwrap(), is_clear);
}

#[test]
fn a_lone_file_is_served_until_it_is_closed() {
    let mut client = Client::in_folder(Client::folder(&[]), &["lsp"]);
    client.request("initialize", json!({ "capabilities": {} }));
    client.notify("initialized", json!({}));
    client.open("never saved.at", "let speed = 1\nprint(sped)\n");
    client.diagnostics("never saved.at", has_code("E006"));
    assert_eq!(client.ask("completion", "never saved.at", 1, 9)["items"][0]["label"], "speed");
    client.close("never saved.at");
    client.diagnostics("never saved.at", is_clear);
}

#[test]
fn an_editor_that_pulls_is_told_when_to_pull_again() {
    let capabilities =
        json!({ "textDocument": { "diagnostic": {} }, "workspace": { "diagnostics": { "refreshSupport": true } } });
    let mut client = Client::editor(&TWO_PROGRAMS[..3], capabilities);
    client.close("tool.at");
    let first = client.ask("diagnostic", "main.at", 0, 0);
    let again = json!({ "textDocument": { "uri": client.uri("main.at") }, "previousResultId": first["resultId"] });
    assert_eq!(
        (&first["items"], &client.request("textDocument/diagnostic", again.clone())["kind"]),
        (&json!([]), &json!("unchanged"))
    );

    client.change("util.at", json!({ "text": "pub fn half() int { 1 }\n" }));
    client.grant("workspace/diagnostic/refresh");
    assert_eq!(client.request("textDocument/diagnostic", again)["items"][0]["code"], "E014");
    // Closed files are pushed, until the editor shows that it pulls those too.
    client.diagnostics("tool.at", has_code("E014"));
    let all = client.request("workspace/diagnostic", json!({ "previousResultIds": [] }));
    client.diagnostics("tool.at", is_clear);
    let found = all["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["uri"].as_str().unwrap().to_owned(), it["items"][0]["code"].clone()));
    assert_eq!(Vec::from_iter(found), ["main.at", "tool.at"].map(|name| (client.uri(name), json!("E014"))));
}

#[test]
fn the_first_check_of_a_large_program_shows_its_progress() {
    let names = Vec::from_iter((0..40).map(|index| format!("m{index}.at")));
    let main = String::from_iter((0..40).map(|index| format!("use m{index}\n")));
    let files =
        Vec::from_iter(names.iter().map(|name| (name.as_str(), "print(1)\n")).chain([("main.at", main.as_str())]));
    let mut client = Client::in_workspace(&files, json!({ "window": { "workDoneProgress": true } }));
    let token = client.grant("window/workDoneProgress/create")["token"].clone();
    for kind in ["begin", "report", "end"] {
        client.wait_for(|message| message["params"]["token"] == token && message["params"]["value"]["kind"] == kind);
    }
}
