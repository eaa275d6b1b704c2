//! Going from place to place.

use std::collections::HashSet;

use autolive_base::{Role, Span, TextRange};
use autolive_ide::navigation::{self, Caller};
use autolive_ide::{Cursor, Target};
use tower_lsp_server::ls_types::*;

use super::{at, symbol_kind};
use crate::documents::path_of;
use crate::view::View;
use crate::worker::Worker;

fn locations(view: View, spans: Vec<Span>) -> Vec<Location> {
    spans.into_iter().filter_map(|span| view.location(span)).collect()
}

pub(crate) fn definition(worker: &mut Worker, params: GotoDefinitionParams) -> Option<Vec<Location>> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    Some(locations(view, navigation::definitions(view.db, cursor)))
}

pub(crate) fn type_definition(worker: &mut Worker, params: GotoDefinitionParams) -> Option<Vec<Location>> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    Some(locations(view, navigation::type_definitions(view.db, cursor)))
}

/// Asks each program that could use the name at the position. `place` tells an answer that another has given already.
fn everywhere<T>(
    worker: &mut Worker,
    params: &TextDocumentPositionParams,
    ask: impl Fn(View, &Target) -> Vec<T>,
    place: fn(&T) -> (&Uri, Range),
) -> Option<Vec<T>> {
    let (view, cursor) = at(worker, params)?;
    let target = Target::at(view.db, cursor)?;
    let entries = worker.users(&path_of(&params.text_document.uri)?, &target);
    let mut found: Vec<_> = entries.iter().flat_map(|entry| ask(worker.view(entry), &target)).collect();
    let mut seen = HashSet::new();
    found.retain(|answer| entries.len() == 1 || seen.insert((place(answer).0.as_str().to_owned(), place(answer).1)));
    Some(found)
}

pub(crate) fn references(worker: &mut Worker, params: ReferenceParams) -> Option<Vec<Location>> {
    let ask = |view: View, target: &Target| {
        locations(view, navigation::references(view.db, target, params.context.include_declaration))
    };
    everywhere(worker, &params.text_document_position, ask, |found| (&found.uri, found.range))
}

pub(crate) fn implementations(worker: &mut Worker, params: GotoDefinitionParams) -> Option<Vec<Location>> {
    let ask = |view: View, target: &Target| locations(view, navigation::implementations(view.db, target));
    everywhere(worker, &params.text_document_position_params, ask, |found| (&found.uri, found.range))
}

pub(crate) fn highlights(worker: &mut Worker, params: DocumentHighlightParams) -> Option<Vec<DocumentHighlight>> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    let found = navigation::highlights(view.db, cursor).into_iter().map(|found| DocumentHighlight {
        range: view.range(cursor.file, found.range),
        kind: Some(match found.role {
            Role::Reads => DocumentHighlightKind::READ,
            Role::Writes => DocumentHighlightKind::WRITE,
            Role::Defines | Role::Implements => DocumentHighlightKind::TEXT,
        }),
    });
    Some(found.collect())
}

fn item(view: View, Caller { name, kind, whole, name_range }: Caller) -> Option<CallHierarchyItem> {
    let Location { uri, range } = view.location(whole)?;
    let selection_range = view.range(whole.file, name_range);
    Some(CallHierarchyItem {
        name,
        kind: symbol_kind(kind),
        tags: None,
        detail: None,
        uri,
        range,
        selection_range,
        data: None,
    })
}

fn position_of(item: CallHierarchyItem) -> TextDocumentPositionParams {
    TextDocumentPositionParams::new(TextDocumentIdentifier::new(item.uri), item.selection_range.start)
}

pub(crate) fn functions(worker: &mut Worker, params: CallHierarchyPrepareParams) -> Option<Vec<CallHierarchyItem>> {
    let (view, cursor) = at(worker, &params.text_document_position_params)?;
    let found: Vec<_> = navigation::functions_at(view.db, cursor).into_iter().filter_map(|it| item(view, it)).collect();
    Some(found).filter(|found| !found.is_empty())
}

pub(crate) fn incoming_calls(
    worker: &mut Worker,
    params: CallHierarchyIncomingCallsParams,
) -> Option<Vec<CallHierarchyIncomingCall>> {
    let ask = |view: View, target: &Target| {
        let call = |(caller, ranges): (Caller, Vec<TextRange>)| {
            let from_ranges = ranges.into_iter().map(|range| view.range(caller.whole.file, range)).collect();
            Some(CallHierarchyIncomingCall { from: item(view, caller)?, from_ranges })
        };
        navigation::incoming_calls(view.db, target).into_iter().filter_map(call).collect()
    };
    Some(params.item)
        .filter(|item| item.kind != SymbolKind::MODULE)
        .and_then(|item| everywhere(worker, &position_of(item), ask, |call| (&call.from.uri, call.from.range)))
}

pub(crate) fn outgoing_calls(
    worker: &mut Worker,
    params: CallHierarchyOutgoingCallsParams,
) -> Option<Vec<CallHierarchyOutgoingCall>> {
    let name = params.item.selection_range;
    let (view, Cursor { file, .. }) = at(worker, &position_of(params.item))?;
    let call = |(callee, ranges): (Caller, Vec<TextRange>)| {
        let from_ranges = ranges.into_iter().map(|range| view.range(file, range)).collect();
        Some(CallHierarchyOutgoingCall { to: item(view, callee)?, from_ranges })
    };
    Some(
        navigation::outgoing_calls(view.db, Span { file, range: view.text_range(file, name) })
            .into_iter()
            .filter_map(call)
            .collect(),
    )
}

impl Worker {
    /// The programs that could use the target, once all are known.
    pub(super) fn users(&mut self, from: &std::path::Path, target: &Target) -> Vec<std::path::PathBuf> {
        self.end_searches(|_| true);
        self.workspace.users(from, target)
    }
}
