//! Drives the real binary as its users do: `autolive live` by saving files, and `autolive lsp` as an editor.

use std::collections::VecDeque;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::autolive;

/// Only there to fail a test that would hang. It covers building the firmware on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Client {
    child: Child,
    pub folder: TempDir,
    messages: Receiver<Value>,
    /// Those that came while another was awaited.
    passed_over: VecDeque<Value>,
    log: Receiver<String>,
    is_editor: bool,
    next_number: i32,
}

fn stream<T: Send + 'static>(mut next: impl FnMut() -> Option<T> + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || while next().is_some_and(|item| sender.send(item).is_ok()) {});
    receiver
}

fn read_message(reader: &mut impl BufRead) -> Option<Value> {
    let headers: Vec<_> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let len = headers.iter().find_map(|header| header.strip_prefix("Content-Length: "))?.parse().ok()?;
    serde_json::from_reader(reader.take(len)).ok()
}

impl Client {
    pub(crate) fn folder(files: &[(&str, &str)]) -> TempDir {
        let folder = tempfile::Builder::new().prefix("auto live é").tempdir().unwrap();
        for (path, text) in files.iter().map(|(name, text)| (folder.path().join(name), text)) {
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text)).unwrap();
        }
        folder
    }

    pub(crate) fn into_folder(mut self) -> TempDir {
        std::mem::replace(&mut self.folder, Client::folder(&[]))
    }

    fn spawn(files: &[(&str, &str)], arguments: &[&str]) -> Client {
        Client::in_folder(Client::folder(files), arguments)
    }

    pub(crate) fn in_folder(folder: TempDir, arguments: &[&str]) -> Client {
        Client::of_command(autolive(), folder, arguments)
    }

    pub(crate) fn of_command(mut command: Command, folder: TempDir, arguments: &[&str]) -> Client {
        command.args(arguments).current_dir(folder.path()).env("AUTOLIVE_LOG", "1");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut stderr) =
            (BufReader::new(child.stdout.take().unwrap()), BufReader::new(child.stderr.take().unwrap()).lines());
        let is_editor = arguments[0] == "lsp";
        let messages = stream(move || {
            if is_editor {
                read_message(&mut stdout)
            } else {
                serde_json::from_str(&(&mut stdout).lines().next()?.ok()?).ok()
            }
        });
        let log = stream(move || stderr.next()?.ok().inspect(|line| println!("{line}")));
        Client { child, folder, messages, passed_over: VecDeque::new(), log, is_editor, next_number: 1 }
    }

    pub(crate) fn live(files: &[(&str, &str)], board: &str) -> Client {
        Client::spawn(files, &["live", "--format", "json", "--board", board])
    }

    pub(crate) fn checker(files: &[(&str, &str)]) -> Client {
        Client::spawn(files, &["check", "--watch", "--format", "json"])
    }

    /// With all the files open.
    pub(crate) fn editor(files: &[(&str, &str)], capabilities: Value) -> Client {
        let mut client = Client::in_workspace(files, capabilities);
        files.iter().for_each(|(name, text)| client.open(name, text));
        client
    }

    /// With none of them open.
    pub(crate) fn in_workspace(files: &[(&str, &str)], capabilities: Value) -> Client {
        let mut client = Client::spawn(files, &["lsp"]);
        client.request("initialize", json!({ "rootUri": client.uri(""), "capabilities": capabilities }));
        client.notify("initialized", json!({}));
        client
    }

    pub(crate) fn open(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri(name), "languageId": "auto", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub(crate) fn close(&mut self, name: &str) {
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.uri(name) } }));
    }

    pub(crate) fn process(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn live_in_editor(files: &[(&str, &str)], board: &str) -> Client {
        let mut client = Client::editor(files, json!({}));
        client.request(
            "workspace/executeCommand",
            json!({ "command": "autolive.start", "arguments": [{ "board": board }] }),
        );
        client
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn uri(&self, name: &str) -> String {
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/.".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        format!("file://{}", String::from_iter(self.path(name).to_str().unwrap().bytes().map(escape)))
    }

    pub(crate) fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        message.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        self.type_in(&format!("Content-Length: {}\r\n\r\n{message}", message.to_string().len()));
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// Gives its id.
    pub(crate) fn begin(&mut self, method: &str, params: Value) -> i32 {
        self.next_number += 1;
        self.send(json!({ "id": self.next_number, "method": method, "params": params }));
        self.next_number
    }

    pub(crate) fn reply(&mut self, id: i32) -> Value {
        self.wait_for(|message| message["id"] == id && message["method"].is_null())
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        let reply = self.reply(id);
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].clone()
    }

    /// Parameters that suit every request on a document. A range runs from its start to the position.
    pub(crate) fn at(&self, name: &str, line: usize, character: usize) -> Value {
        let position = json!({ "line": line, "character": character });
        json!({
            "textDocument": { "uri": self.uri(name) },
            "position": position,
            "positions": [position],
            "range": { "start": { "line": 0, "character": 0 }, "end": position },
            "context": { "includeDeclaration": true, "diagnostics": [], "triggerKind": 1, "isRetrigger": false },
            "options": { "tabSize": 4, "insertSpaces": true },
            "newName": "other",
        })
    }

    pub(crate) fn ask(&mut self, what: &str, name: &str, line: usize, character: usize) -> Value {
        self.request(&format!("textDocument/{what}"), self.at(name, line, character))
    }

    /// Waits for a request from the server, and answers it with `null`.
    pub(crate) fn grant(&mut self, method: &str) -> Value {
        let request = self.wait_for(|message| message["method"] == method);
        let reply = json!({ "jsonrpc": "2.0", "id": request["id"], "result": null }).to_string();
        self.type_in(&format!("Content-Length: {}\r\n\r\n{reply}", reply.len()));
        request["params"].clone()
    }

    pub(crate) fn wait_for(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(position) = self.passed_over.iter().position(&is_wanted) {
            return self.passed_over.remove(position).unwrap();
        }
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let message =
                self.messages.recv_timeout(deadline - std::time::Instant::now()).expect("the awaited message comes");
            if is_wanted(&message) {
                return message;
            }
            self.passed_over.push_back(message);
        }
    }

    /// Gives the document's new version.
    pub(crate) fn change(&mut self, name: &str, change: Value) -> i32 {
        self.next_number += 1;
        let document = json!({ "uri": self.uri(name), "version": self.next_number });
        self.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": [change] }));
        self.next_number
    }

    pub(crate) fn diagnostics(&mut self, name: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let uri = self.uri(name);
        let is_it = |message: &Value| {
            message["method"] == "textDocument/publishDiagnostics"
                && message["params"]["uri"] == uri
                && is_wanted(&message["params"])
        };
        self.wait_for(is_it)["params"]["diagnostics"].clone()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn save(&mut self, name: &str, text: &str) {
        if self.is_editor {
            self.change(name, json!({ "text": text }));
        }
        fs::write(self.path(name), text).unwrap();
        if self.is_editor {
            self.notify("textDocument/didSave", json!({ "textDocument": { "uri": self.uri(name) } }));
        }
    }

    pub(crate) fn edit(&mut self, name: &str, from: &str, to: &str) {
        let text = self.text(name);
        assert!(text.contains(from), "{name} has no `{from}`");
        self.save(name, &text.replace(from, to));
    }

    pub(crate) fn command(&mut self, name: &str, arguments: &[&str]) {
        if self.is_editor {
            self.request(
                "workspace/executeCommand",
                json!({ "command": format!("autolive.{name}"), "arguments": arguments }),
            );
        } else {
            self.type_in(&format!("{name} {}\n", arguments.join(" ")));
        }
    }

    /// The next event of one of these kinds.
    pub(crate) fn event(&mut self, kinds: &[&str]) -> Value {
        let is_editor = self.is_editor;
        let inside = move |message: &Value| if is_editor { message["params"].clone() } else { message.clone() };
        let mut event = inside(&self.wait_for(|message| kinds.iter().any(|kind| inside(message)["event"] == *kind)));
        assert_eq!(event.as_object_mut().unwrap().remove("summary").is_some(), is_editor);
        event
    }

    /// What the last save came to.
    pub(crate) fn outcome(&mut self) -> Value {
        self.event(&["started", "unchanged", "patched", "rejected"])
    }

    pub(crate) fn output(&mut self) -> String {
        self.event(&["output"])["text"].as_str().unwrap().to_owned()
    }

    /// The bodies that salsa has checked since the last call, and the probe's running totals. One save must have been
    /// made since then.
    pub(crate) fn work(&mut self) -> (String, String) {
        let mut checked = std::collections::BTreeSet::new();
        loop {
            let line = self.log.recv_timeout(PATIENCE).expect("the save is logged");
            checked.extend(
                line.strip_prefix("log: checked:").into_iter().flat_map(str::split_whitespace).map(str::to_owned),
            );
            if let Some(traffic) = line.strip_prefix("log: probe: ") {
                return (Vec::from_iter(checked).join(" "), traffic.to_owned());
            }
        }
    }

    /// Whether it ends by itself, and with success.
    pub(crate) fn ends_well(&mut self, closing_input: bool) -> bool {
        let input = self.child.stdin.take().filter(|_| !closing_input);
        let has_ended = std::iter::repeat_with(|| self.log.recv_timeout(PATIENCE)).find_map(Result::err)
            == Some(mpsc::RecvTimeoutError::Disconnected);
        drop(input);
        has_ended && self.child.wait().unwrap().success()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
