//! What changes the text, or offers to run something.

use std::collections::HashMap;

use anyhow::{Context, Result};
use autolive_base::TextRange;
use autolive_ide::fixes::{QuickFix, fixes};
use autolive_ide::lenses::{Runnable, runnables};
use autolive_ide::rename;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::*;

use super::at;
use crate::documents::{Encoding, path_of};
use crate::worker::Worker;

const NO_SOURCE: &str = "this is not a source file";

pub(crate) fn prepare_rename(worker: &mut Worker, params: TextDocumentPositionParams) -> Result<PrepareRenameResponse> {
    let (view, cursor) = at(worker, &params).context(NO_SOURCE)?;
    Ok(PrepareRenameResponse::Range(view.range(cursor.file, rename::prepare(view.db, cursor)?.0)))
}

pub(crate) fn rename(worker: &mut Worker, params: RenameParams) -> Result<WorkspaceEdit> {
    let (view, cursor) = at(worker, &params.text_document_position).context(NO_SOURCE)?;
    let (from, (_, target)) = (cursor.file.path(view.db).clone(), rename::prepare(view.db, cursor)?);
    let mut changes = HashMap::<Uri, Vec<TextEdit>>::new();
    for entry in worker.users(&from, &target) {
        let renamed = rename::rename(worker.workspace.project(&entry), &target, &params.new_name)?;
        let view = worker.view(&entry);
        for (file, edits) in renamed {
            let uri = view.uri(file).with_context(|| format!("{} has no URI", file.path(view.db).display()))?;
            changes.entry(uri).or_default().extend(edits.into_iter().map(|edit| view.edit(file, edit)));
        }
    }
    for edits in changes.values_mut() {
        edits.sort_by_key(|edit| edit.range.start);
        edits.dedup();
    }
    Ok(WorkspaceEdit::new(changes))
}

pub(crate) fn quick_fixes(worker: &mut Worker, params: CodeActionParams) -> Option<CodeActionResponse> {
    let wants_fixes = |kinds: Vec<CodeActionKind>| kinds.iter().any(|kind| "quickfix".starts_with(kind.as_str()));
    let path = path_of(&params.text_document.uri).filter(|_| params.context.only.is_none_or(wants_fixes))?;
    let entry = worker.workspace.home(&path);
    let strays = worker.workspace.strays(&entry);
    let (view, file) = worker.source(&params.text_document.uri).filter(|(view, file)| !file.is_builtin(view.db))?;
    let action = |QuickFix { title, diagnostic, file, edit }| {
        let action = CodeAction {
            title,
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![view.diagnostic(diagnostic)]),
            edit: Some(WorkspaceEdit::new(HashMap::from([(view.uri(file)?, vec![view.edit(file, edit)])]))),
            ..Default::default()
        };
        Some(action.into())
    };
    Some(fixes(view.db, file, view.text_range(file, params.range), &strays).into_iter().filter_map(action).collect())
}

/// A syntax error gives no edits and no message, since it is already underlined.
pub(crate) fn formatting(worker: &mut Worker, params: DocumentFormattingParams) -> Option<Vec<TextEdit>> {
    let (path, documents) = (path_of(&params.text_document.uri)?, worker.documents.all());
    let text = &documents.get(&path)?.text;
    Some(Encoding { is_utf8: worker.abilities.utf8 }.edits(text, autolive_ide::format::edits(&path, text).ok()?))
}

pub(crate) fn indentation(worker: &mut Worker, params: DocumentOnTypeFormattingParams) -> Option<Vec<TextEdit>> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position;
    let (path, documents, encoding) =
        (path_of(&text_document.uri)?, worker.documents.all(), Encoding { is_utf8: worker.abilities.utf8 });
    let text = &documents.get(&path)?.text;
    let edit = autolive_ide::format::indent_line(&path, text, (encoding.offset(text, position) as u32).into())?;
    Some(encoding.edits(text, vec![edit]))
}

pub(crate) fn lenses(worker: &mut Worker, params: CodeLensParams) -> Option<Vec<CodeLens>> {
    let (uri, path) =
        (&params.text_document.uri, path_of(&params.text_document.uri).filter(|_| worker.settings.lenses)?);
    let (board, forecasts) = (worker.board_of(&path), worker.forecasts(&path));
    let (view, file) = worker.source(uri)?;
    let mut found = Vec::new();
    // With no command, it only informs.
    let mut add = |range: TextRange, title: &str, command: &str, argument: Option<Value>| {
        let command = if command.is_empty() { String::new() } else { format!("autolive.{command}") };
        let command = Some(Command::new(title.to_owned(), command, argument.map(|argument| vec![argument])));
        found.push(CodeLens { range: view.range(file, TextRange::empty(range.start())), command, data: None });
    };
    for (range, runnable) in runnables(view.db, file) {
        match (runnable, &board) {
            (Runnable::Test(name), _) => add(range, "Run test", "test", Some(json!({ "path": uri, "filter": name }))),
            (Runnable::Program, None) => {
                add(range, "Go live", "start", Some(json!({ "path": uri })));
                add(range, "Run", "run", Some(json!({ "path": uri })));
            }
            (Runnable::Program, Some(board)) => {
                add(range, &format!("Live on {board}"), "status", None);
                add(range, "Restart", "restart", None);
                add(range, "Stop", "stop", None);
            }
        }
    }
    autolive_ide::lenses::kernels(view.db, file)
        .into_iter()
        .chain(forecasts)
        .for_each(|(range, text)| add(range, &text, "", None));
    Some(found)
}
