//! The language server under haste, extremes and long use.

use serde_json::{Value, json};

use crate::clients::Client;
use crate::support::{has_qemu, repository};

const REQUESTS: [&str; 21] = [
    "completion",
    "hover",
    "signatureHelp",
    "inlayHint",
    "definition",
    "typeDefinition",
    "implementation",
    "references",
    "documentHighlight",
    "prepareCallHierarchy",
    "documentSymbol",
    "foldingRange",
    "selectionRange",
    "semanticTokens/full",
    "semanticTokens/range",
    "codeAction",
    "codeLens",
    "formatting",
    "diagnostic",
    "prepareRename",
    "rename",
];

/// A rename may be refused, and nothing else may fail.
fn ask_everything(client: &mut Client, line: usize, character: usize) {
    let ids = REQUESTS.map(|what| client.begin(&format!("textDocument/{what}"), client.at("main.at", line, character)));
    for (id, what) in ids.into_iter().zip(REQUESTS) {
        let error = &client.reply(id)["error"];
        assert!(error.is_null() || error["code"] == -32803, "{what}: {error}");
    }
}

fn replacing(line: usize, columns: std::ops::Range<usize>, text: &str) -> Value {
    let [start, end] = [columns.start, columns.end].map(|character| json!({ "line": line, "character": character }));
    json!({ "range": { "start": start, "end": end }, "text": text })
}

#[test]
fn every_request_is_answered_while_typing_and_at_stale_positions() {
    let text = std::fs::read_to_string(repository().join("fixtures/oven/src/oven.at")).unwrap();
    let mut client = Client::editor(&[("main.at", "\nfn main() { print(Oven {}.air) }\n")], json!({}));
    for (line, content) in text.split_inclusive('\n').enumerate().skip(2).map(|(line, content)| (line - 2, content)) {
        for (column, key) in content.chars().enumerate() {
            client.change("main.at", replacing(line, column..column, &key.to_string()));
            ask_everything(&mut client, line, column + 1);
        }
    }
    ask_everything(&mut client, 9999, 9999);
    client.open("main.at", "let again = 1");
    ask_everything(&mut client, 4, u32::MAX as usize / 2);
    assert!(client.ask("hover", "main.at", 0, 5).to_string().contains("let again int"));
}

#[test]
fn piped_changes_and_requests_get_the_answers_of_a_serial_run() {
    let run = |is_serial: bool| {
        let mut client = Client::editor(&[("main.at", "let a = 1\nlet b = a + 2\nprint(a, b)\n")], json!({}));
        let (mut random, mut ids, mut answers) = (fastrand::Rng::with_seed(5), Vec::new(), Vec::new());
        for _ in 0..1000 {
            let (line, column) = (random.usize(0..4), random.usize(0..16));
            let text = ["a", "b ", "é", "", "", " + 1", "let c = ", "(", ")"][random.usize(0..9)];
            client.change("main.at", replacing(line, column..column + random.usize(0..4), text));
            match random.usize(0..6) {
                0 => client.notify("textDocument/didSave", json!({ "textDocument": { "uri": client.uri("main.at") } })),
                1 => {}
                kind => {
                    let what = ["hover", "documentHighlight", "semanticTokens/full", "completion"][kind - 2];
                    ids.push(client.begin(&format!("textDocument/{what}"), client.at("main.at", line, column)))
                }
            }
            answers.extend(ids.pop_if(|_| is_serial).map(|id| client.reply(id)));
        }
        answers.extend(ids.into_iter().map(|id| client.reply(id)));
        (answers, client.ask("selectionRange", "main.at", 0, 0))
    };
    assert!(run(true) == run(false));
}

#[test]
fn an_editor_that_leaves_the_servers_requests_unanswered_is_still_served() {
    let workspace =
        json!({ "inlayHint": { "refreshSupport": true }, "didChangeWatchedFiles": { "dynamicRegistration": true } });
    let mut client =
        Client::editor(&[("main.at", "var n = 0\nloop { n += 1; sleep_ms(1) }\n")], json!({ "workspace": workspace }));
    client.command("start", &[]);
    client.notify("workspace/didChangeConfiguration", json!({ "settings": null }));
    client.wait_for(|message| message["method"] == "workspace/inlayHint/refresh");
    let ids = Vec::from_iter((0..200).map(|_| client.begin("textDocument/hover", client.at("main.at", 0, 4))));
    assert!(ids.into_iter().all(|id| client.reply(id)["result"].to_string().contains("var n int")));
    assert_eq!(
        client.grant("client/registerCapability")["registrations"][0]["registerOptions"]["watchers"][0]["globPattern"],
        "**/*.{at,zio}"
    );
}

#[test]
fn extreme_nesting_is_a_diagnostic() {
    let (just_allowed, sum) = (format!("{}1{}", "(".repeat(900), ")".repeat(900)), ["1"; 100_000].join(" + "));
    for (value, expected) in [("(".repeat(100_000), json!("E003")), (sum, json!("E003")), (just_allowed, Value::Null)] {
        let mut client = Client::editor(&[("main.at", &format!("print({value})\n"))], json!({}));
        assert_eq!(client.diagnostics("main.at", |_| true)[0]["code"], expected);
        ask_everything(&mut client, 0, 906);
    }
}

/// Each constant runs until its fuel is gone, so checking them all would outlast the test's patience.
fn endless_check() -> String {
    let constants = (0..20_000).map(|index| format!("const C{index} = spin({index})\n"));
    String::from_iter(
        ["fn spin(n int) int { var sum = n; loop { sum += 1; if sum == -1 { sum = 0 } } }\n".to_owned()]
            .into_iter()
            .chain(constants),
    )
}

#[test]
fn an_edit_cuts_a_long_check_short() {
    let mut client = Client::editor(&[("first.at", "print(1)\n")], json!({}));
    client.open("main.at", &endless_check());
    client.open("first.at", "print(2)\n");
    // The long one is next in turn.
    client.diagnostics("first.at", |_| true);
    let version = client.change("main.at", json!({ "text": "print(sped)\n" }));
    assert_eq!(client.diagnostics("main.at", |params| params["version"] == version)[0]["code"], "E006");
}

#[test]
fn a_cancelled_request_gets_one_reply_and_frees_the_server() {
    let mut client = Client::editor(&[("main.at", "let a = 1\n")], json!({ "textDocument": { "diagnostic": {} } }));
    client.change("main.at", json!({ "text": endless_check() }));
    let quick = client.begin("textDocument/foldingRange", client.at("main.at", 0, 0));
    let slow = client.begin("textDocument/diagnostic", client.at("main.at", 0, 0));
    client.reply(quick);
    client.notify("$/cancelRequest", json!({ "id": slow }));
    assert_eq!(client.reply(slow)["error"]["code"], -32800);
    client.change("main.at", json!({ "text": "const A = 1 + 1\nprint(A)\n" }));
    assert!(client.ask("hover", "main.at", 0, 6).to_string().contains("A int = 2"));
}

#[test]
#[cfg(target_os = "linux")]
fn typing_goes_on_while_the_board_has_stalled() {
    if !has_qemu() {
        return;
    }
    let mut client = Client::live_in_editor(&[("main.at", "loop { print(1); sleep_ms(5) }\n")], "qemu:netduinoplus2");
    client.output();
    let tasks = std::fs::read_dir(format!("/proc/{}/task", client.process())).unwrap();
    let qemu = String::from_iter(tasks.flat_map(|task| std::fs::read_to_string(task.unwrap().path().join("children"))));
    let signal = |name| {
        assert!(
            std::process::Command::new("sh").args(["-c", &format!("kill -{name} {qemu}")]).status().unwrap().success()
        )
    };
    signal("STOP");
    client.edit("main.at", "print(1)", "print(2)");
    client.command("stop", &[]);
    let version = client.change("main.at", json!({ "text": "let answer = 42\n" }));
    assert_eq!(client.diagnostics("main.at", |params| params["version"] == version), json!([]));
    // Only a session that still waits for the board has kept it from being killed.
    signal("CONT");
    client.wait_for(|message| message["params"]["state"] == "stopped");
}

#[test]
fn a_cycle_gives_the_same_diagnostics_whichever_file_comes_first() {
    let cycles = [
        ["pub type A { b B }", "pub type B { a A }"],
        ["pub alias A = B", "pub alias B = A"],
        ["pub const A int = B", "pub const B int = A"],
        ["pub fn A() { B() }\npub var C = D", "pub fn B() { A() }\npub var D = C"],
    ];
    for [a, b] in cycles {
        let (a, b) = (format!("use b\n{a}\n"), format!("use a\n{b}\n"));
        let files = [("main.at", "use a\nuse b\n"), ("a.at", &a), ("b.at", &b)];
        let errors = |client: &mut Client, name| {
            let items = client.ask("diagnostic", name, 0, 0)["items"].as_array().unwrap().clone();
            Vec::from_iter(
                items.into_iter().filter(|it| it["severity"] == 1).map(|it| (it["code"].clone(), it["range"].clone())),
            )
        };
        let [mut forward, mut backward] =
            [(); 2].map(|()| Client::editor(&files, json!({ "textDocument": { "diagnostic": {} } })));
        let (first, mut second) =
            (["a.at", "b.at"].map(|it| errors(&mut forward, it)), ["b.at", "a.at"].map(|it| errors(&mut backward, it)));
        second.reverse();
        assert!(
            first == second && first.iter().all(|errors| errors.len() == 1 && errors[0].0 == "E023"),
            "{a}: {first:?} {second:?}"
        );
        let cut = b
            .replace("A()", "")
            .replace("a A", "")
            .replace("= C", "= 1")
            .replace("int = A", "= 1")
            .replace("= A", "= int");
        forward.change("b.at", json!({ "text": cut }));
        assert_eq!(["a.at", "b.at"].map(|it| errors(&mut forward, it)), [[], []], "{cut}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn memory_levels_off_over_new_names_and_passing_files() {
    let edits: usize = std::env::var("AUTOLIVE_EDITS").map_or(1200, |count| count.parse().unwrap());
    let mut client = Client::editor(&[("main.at", "")], json!({}));
    let (elsewhere, mut sizes) = (Client::folder(&[]), Vec::new());
    for round in 0..4 {
        for edit in round * edits / 4..(round + 1) * edits / 4 {
            let text = format!("type T{edit} {{ f{edit} int }}\nlet v{edit} = List<T{edit}>()\nprint(v{edit}.len())\n");
            let version = client.change("main.at", json!({ "text": text }));
            client.ask("completion", "main.at", 2, 7);
            client.diagnostics("main.at", |params| params["version"] == version);
        }
        for file in 0..edits / 80 {
            let path = elsewhere.path().join(format!("f{round}_{file}.at"));
            client.open(path.to_str().unwrap(), "print([1, 2].map(n => n * 2))\n");
            client.diagnostics(path.to_str().unwrap(), |_| true);
            client.close(path.to_str().unwrap());
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", client.process())).unwrap();
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse::<u32>().ok());
        sizes.push(resident.unwrap() / 1024);
    }
    println!("MiB after each quarter: {sizes:?}");
    assert!(sizes[3] <= sizes[1] + sizes[1] / 4 + 4, "{sizes:?}");
}
