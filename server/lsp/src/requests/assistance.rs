//! What is shown while reading and typing.

use autolive_base::{SymbolKind as Kind, TextRange};
use autolive_ide::completion::{Completion, completions};
use autolive_ide::hints::{Hint, HintKind, hints};
use tower_lsp_server::ls_types::*;

use super::{at, markup};
use crate::documents::path_of;
use crate::worker::Worker;

/// In characters. The tooltip has the rest.
const LONGEST_HINT: usize = 60;

fn documentation(docs: String) -> Option<Documentation> {
    (!docs.is_empty()).then_some(Documentation::String(docs))
}

fn completion_kind(kind: Kind) -> CompletionItemKind {
    match kind {
        Kind::Module => CompletionItemKind::MODULE,
        Kind::Function | Kind::Macro => CompletionItemKind::FUNCTION,
        Kind::Method => CompletionItemKind::METHOD,
        Kind::Struct | Kind::Extension | Kind::Type => CompletionItemKind::STRUCT,
        Kind::Enum => CompletionItemKind::ENUM,
        Kind::Spec => CompletionItemKind::INTERFACE,
        Kind::Generic => CompletionItemKind::TYPE_PARAMETER,
        Kind::Constant => CompletionItemKind::CONSTANT,
        Kind::Global | Kind::Local | Kind::Parameter => CompletionItemKind::VARIABLE,
        Kind::Field => CompletionItemKind::FIELD,
        Kind::Variant => CompletionItemKind::ENUM_MEMBER,
    }
}

pub(crate) fn completion(worker: &mut Worker, params: CompletionParams) -> Option<CompletionList> {
    let entry = worker.workspace.home(&path_of(&params.text_document_position.text_document.uri)?);
    let strays = worker.workspace.strays(&entry);
    let (view, cursor) = at(worker, &params.text_document_position)?;
    let found = completions(view.db, cursor, &strays);
    let range = view.range(cursor.file, TextRange::new(found.range.start(), cursor.offset));
    let item = |(position, Completion { label, kind, detail, docs, snippet, import }): (usize, Completion)| {
        let (snippet, (module, edit)) = (snippet.filter(|_| view.abilities.snippets), import.unzip());
        CompletionItem {
            kind: Some(kind.map_or(CompletionItemKind::KEYWORD, completion_kind)),
            detail: Some(detail).filter(|detail| !detail.is_empty()),
            documentation: documentation(docs),
            sort_text: Some(format!("{position:04}")),
            insert_text_format: snippet.is_some().then_some(InsertTextFormat::SNIPPET),
            text_edit: Some(TextEdit::new(range, snippet.unwrap_or_else(|| label.clone())).into()),
            additional_text_edits: edit.map(|edit| vec![view.edit(cursor.file, edit)]),
            label_details: module.map(|it| CompletionItemLabelDetails { detail: None, description: Some(it) }),
            label,
            ..Default::default()
        }
    };
    Some(CompletionList {
        is_incomplete: found.is_partial,
        items: found.items.into_iter().enumerate().map(item).collect(),
    })
}

pub(crate) fn hover(worker: &mut Worker, params: HoverParams) -> Option<Hover> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    let found = autolive_ide::hover::hover(view.db, cursor)?;
    let kind = if view.abilities.markdown { MarkupKind::Markdown } else { MarkupKind::PlainText };
    let range = Some(view.range(cursor.file, found.range));
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind, value: markup::hover(found, view.abilities.markdown) }),
        range,
    })
}

pub(crate) fn signature_help(worker: &mut Worker, params: SignatureHelpParams) -> Option<SignatureHelp> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    let found = autolive_ide::signature_help::signature_help(view.db, cursor)?;
    let parameter = |range: &TextRange| {
        let offsets = [range.start(), range.end()].map(|offset| view.width(&found.label[..offset.into()]));
        ParameterInformation { label: ParameterLabel::LabelOffsets(offsets), documentation: None }
    };
    let active_parameter = Some(found.active.unwrap_or(found.parameters.len()) as u32);
    let parameters = Some(found.parameters.iter().map(parameter).collect());
    let signature = SignatureInformation {
        label: found.label,
        documentation: documentation(found.docs),
        parameters,
        active_parameter,
    };
    Some(SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter })
}

/// `kind` is `None` for what comes from a board.
fn hint(position: Position, text: String, kind: Option<InlayHintKind>, tooltip: Option<String>) -> InlayHint {
    let cut = text.char_indices().nth(LONGEST_HINT).map(|(end, _)| format!("{}…", &text[..end]));
    let (tooltip, leads) = (tooltip.or(cut.as_ref().map(|_| text.clone())), kind == Some(InlayHintKind::PARAMETER));
    InlayHint {
        position,
        label: cut.unwrap_or(text).into(),
        kind,
        text_edits: None,
        tooltip: tooltip.map(Into::into),
        padding_left: Some(!leads),
        padding_right: Some(leads),
        data: None,
    }
}

pub(crate) fn inlay_hints(worker: &mut Worker, params: InlayHintParams) -> Option<Vec<InlayHint>> {
    let (wanted, path) = (worker.settings.hints, path_of(&params.text_document.uri)?);
    let changes = worker.changes(&path);
    let (view, file) = worker.source(&params.text_document.uri)?;
    let (range, mut found, mut variables) = (view.text_range(file, params.range), Vec::new(), Vec::new());
    for Hint { offset, kind, text } in hints(view.db, file, range) {
        let position = view.position(file, offset);
        match kind {
            HintKind::Type if wanted.types => found.push(hint(position, text, Some(InlayHintKind::TYPE), None)),
            HintKind::Parameter if wanted.parameters => {
                found.push(hint(position, text, Some(InlayHintKind::PARAMETER), None))
            }
            HintKind::Variable if wanted.values => variables.push((position, text)),
            HintKind::Type | HintKind::Parameter | HintKind::Variable => {}
        }
    }
    let marks = changes.iter().filter(|header| range.contains_inclusive(header.end())).map(|header| {
        let end = crate::session::end_of_line(file.text(view.db), header.end());
        hint(
            view.position(file, end),
            "● not on the board".into(),
            None,
            Some("The board runs other code than this.".into()),
        )
    });
    found.extend(marks);
    let values = worker.values(&path, variables.iter().map(|(_, name)| name));
    let shown = variables.iter().zip(values).filter_map(|((position, _), value)| Some((*position, value?)));
    found.extend(shown.map(|(position, value)| hint(position, format!("→ {value}"), None, None)));
    Some(found)
}
