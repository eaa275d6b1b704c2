//! Plays a user who edits `probe` in a generated project, and checks what the language server answers.

use std::collections::HashSet;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use super::project::{FIRST_REVISION, Language, Project, Shape};
use crate::drivers::lsp::{Client, uri};

/// Between keystrokes. It lets the server finish what it does after answering, which would slow the next one measured.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Query {
    Diagnostics,
    Hover,
    Definition,
    Completion,
    References,
    Rename,
    SemanticTokens,
    WorkspaceSymbols,
}

impl Query {
    pub(super) fn name(self) -> &'static str {
        match self {
            Query::Diagnostics => "diagnostics",
            Query::Hover => "hover",
            Query::Definition => "definition",
            Query::Completion => "completion",
            Query::References => "references",
            Query::Rename => "rename",
            Query::SemanticTokens => "semantic tokens",
            Query::WorkspaceSymbols => "workspace symbols",
        }
    }
}

#[derive(Clone, Copy)]
struct Position {
    line: usize,
    character: usize,
}

impl Position {
    /// Just after the last `prefix` in the text.
    fn after(text: &str, prefix: &str) -> Result<Position> {
        let before = &text[..text.rfind(prefix).with_context(|| format!("`{prefix}` is missing"))? + prefix.len()];
        let character = before.bytes().rev().take_while(|&byte| byte != b'\n').count();
        Ok(Position { line: before.matches('\n').count(), character })
    }

    fn json(self) -> Value {
        json!({ "line": self.line, "character": self.character })
    }

    /// A change that types over as much text as it has.
    fn overwrite(self, text: &str) -> Value {
        let end = Position { character: self.character + text.len(), ..self };
        json!({ "range": { "start": self.json(), "end": end.json() }, "text": text })
    }
}

/// Places in `probe`.
struct Cursors {
    member: Position,
    callee: Position,
    argument: Position,
    revision: Position,
}

pub(super) struct Editor {
    pub client: Client,
    pub project: Project,
    /// Each edit makes a new one, so that the server never sees the same text twice.
    pub revision: usize,
    /// The URI and the line of each call of the hub, and of its declaration.
    pub mentions: Vec<(String, usize)>,
    cursors: Cursors,
    has_error: bool,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().or(value["items"].as_array()).map_or(&[], Vec::as_slice)
}

fn line_of(item: &Value) -> usize {
    item["range"]["start"]["line"].as_u64().map_or(usize::MAX, |line| line as usize)
}

fn error_lines(report: &Value) -> Vec<usize> {
    list(report).iter().filter(|diagnostic| diagnostic["severity"] == 1).map(line_of).collect()
}

impl Editor {
    /// Waits until every file has been checked.
    pub(super) fn with_autolive(bench: &Bench, project: Project) -> Result<Editor> {
        let mut editor = Editor::open(&mut bench.autolive(["lsp"]), project, "auto")?;
        editor.check_workspace()?;
        Ok(editor)
    }

    pub(super) fn on_auto(bench: &Bench, shape: Shape) -> Result<Editor> {
        Editor::with_autolive(bench, Project::generate(Language::Auto, shape)?)
    }

    pub(super) fn open(server: &mut Command, project: Project, language_id: &str) -> Result<Editor> {
        let (mut client, text) = (Client::start(server, project.root())?, project.probe_text());
        let cursors = Cursors {
            member: Position::after(text, "(own.")?,
            callee: Position::after(text, &format!("acc = {}", &project.hub[..2]))?,
            argument: Position::after(text, &format!("{}(", project.hub))?,
            revision: Position::after(text, "+ 100 * ")?,
        };
        let document =
            json!({ "uri": uri(&project.probe_path()), "languageId": language_id, "version": 0, "text": text });
        client.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
        let mentions = project.hub_mentions().into_iter().map(|(file, line)| (uri(&project.root().join(file)), line));
        let mentions = mentions.collect();
        Ok(Editor { client, project, revision: FIRST_REVISION, mentions, cursors, has_error: false })
    }

    pub(super) fn check_workspace(&mut self) -> Result<()> {
        self.edit(false)?;
        let (_, reports) = self.client.request("workspace/diagnostic", json!({ "previousResultIds": [] }))?;
        let errors = list(&reports).iter().find(|report| !error_lines(report).is_empty());
        ensure!(errors.is_none(), "the generated program has errors: {}", json!(errors));
        Ok(())
    }

    pub(super) fn document(&self) -> Value {
        json!({ "uri": uri(&self.project.probe_path()) })
    }

    /// The error is a struct in the place of an integer. Gives the time at which the edit was sent.
    pub(super) fn edit(&mut self, has_error: bool) -> Result<Instant> {
        self.revision += 1;
        let mut changes = vec![self.cursors.revision.overwrite(&self.revision.to_string())];
        if std::mem::replace(&mut self.has_error, has_error) != has_error {
            changes.push(self.cursors.argument.overwrite(if has_error { "own" } else { "acc" }));
        }
        let mut document = self.document();
        document["version"] = self.revision.into();
        self.client.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }))
    }

    pub(super) fn sample(&mut self, query: Query) -> Result<f64> {
        std::thread::sleep(PAUSE);
        self.edit_and_ask(query)
    }

    /// Gives the seconds from the edit to the answer. For diagnostics, the edits make an error and mend it in turn.
    pub(super) fn edit_and_ask(&mut self, query: Query) -> Result<f64> {
        let (method, params) = self.question(query);
        let start = self.edit(query == Query::Diagnostics && !self.has_error)?;
        let (end, answer) = self.client.request(method, params)?;
        ensure!(self.is_right(query, &answer), "`{method}` gets a wrong answer: {:.2000}", answer.to_string());
        Ok((end - start).as_secs_f64())
    }

    fn question(&self, query: Query) -> (&'static str, Value) {
        let (callee, member) = (self.cursors.callee.json(), self.cursors.member.json());
        let (method, mut params) = match query {
            Query::Diagnostics => ("textDocument/diagnostic", json!({})),
            Query::Hover => ("textDocument/hover", json!({ "position": callee })),
            Query::Definition => ("textDocument/definition", json!({ "position": callee })),
            Query::Completion => ("textDocument/completion", json!({ "position": member })),
            Query::References => {
                ("textDocument/references", json!({ "position": callee, "context": { "includeDeclaration": true } }))
            }
            Query::Rename => ("textDocument/rename", json!({ "position": callee, "newName": "renamed" })),
            Query::SemanticTokens => ("textDocument/semanticTokens/full", json!({})),
            Query::WorkspaceSymbols => return ("workspace/symbol", json!({ "query": self.project.hub })),
        };
        params["textDocument"] = self.document();
        (method, params)
    }

    fn is_right(&self, query: Query, answer: &Value) -> bool {
        let is_at = |location: &Value, (file, line): &(String, usize)| {
            line_of(location) == *line && location["uri"] == file.as_str()
        };
        // A function is declared before it is called.
        let hub_uri = uri(&self.project.root().join(&self.project.hub_file));
        let declaration = self.mentions.iter().find(|(file, _)| *file == hub_uri);
        let is_declaration = |location: &Value| declaration.is_some_and(|declaration| is_at(location, declaration));
        match query {
            Query::Diagnostics => {
                let lines = error_lines(answer);
                lines.is_empty() != self.has_error && lines.iter().all(|&line| line == self.cursors.argument.line)
            }
            Query::Hover => answer["contents"].to_string().contains(&self.project.hub),
            Query::Definition => is_declaration(answer) || list(answer).iter().any(is_declaration),
            Query::Completion => list(answer).iter().any(|item| item["label"] == "weight"),
            Query::References => {
                let found = list(answer).iter().filter_map(|it| Some((it["uri"].as_str()?, line_of(it))));
                let found = HashSet::<_>::from_iter(found);
                self.mentions.iter().all(|(file, line)| found.contains(&(file, *line)))
            }
            Query::Rename => (self.mentions.iter())
                .all(|(file, line)| list(&answer["changes"][file]).iter().any(|edit| line_of(edit) == *line)),
            // Each token is five numbers, of which the first counts the lines since the token before.
            Query::SemanticTokens => {
                let lines = list(&answer["data"]).iter().step_by(5).filter_map(Value::as_u64);
                lines.sum::<u64>() as usize == self.cursors.revision.line
            }
            Query::WorkspaceSymbols => list(answer).iter().any(|symbol| is_declaration(&symbol["location"])),
        }
    }
}
