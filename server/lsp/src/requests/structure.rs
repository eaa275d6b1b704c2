//! Symbols, folds and selections.

use autolive_base::{Db, File, Outline};
use autolive_ide::structure::{self, FoldKind};
use autolive_ide::symbols;
use tower_lsp_server::ls_types::*;

use super::symbol_kind;
use crate::view::View;
use crate::worker::Worker;

const MOST_SYMBOLS: usize = 256;

#[expect(deprecated, reason = "the field must be given")]
fn nested(view: View, file: File, item: &Outline) -> DocumentSymbol {
    let detail = Vec::from_iter(file.text(view.db)[item.detail].split_whitespace()).join(" ");
    DocumentSymbol {
        name: item.name.clone(),
        detail: Some(detail).filter(|detail| !detail.is_empty()),
        kind: symbol_kind(item.kind),
        tags: None,
        deprecated: None,
        range: view.range(file, item.range),
        selection_range: view.range(file, item.name_range),
        children: Some(item.children.iter().map(|child| nested(view, file, child)).collect()),
    }
}

#[expect(deprecated, reason = "the field must be given")]
fn flat(view: View, found: symbols::Match) -> Option<SymbolInformation> {
    let (kind, location) = (symbol_kind(found.kind), view.location(found.place)?);
    Some(SymbolInformation {
        name: found.name,
        kind,
        tags: None,
        deprecated: None,
        location,
        container_name: Some(found.container),
    })
}

pub(crate) fn document_symbols(worker: &mut Worker, params: DocumentSymbolParams) -> Option<DocumentSymbolResponse> {
    let (view, file) = worker.source(&params.text_document.uri)?;
    Some(match view.abilities.nested_symbols {
        true => Vec::from_iter(symbols::in_file(view.db, file).iter().map(|item| nested(view, file, item))).into(),
        false => Vec::from_iter(
            symbols::matching(view.db, &[file], "", usize::MAX).into_iter().filter_map(|it| flat(view, it)),
        )
        .into(),
    })
}

pub(crate) fn workspace_symbols(worker: &mut Worker, params: WorkspaceSymbolParams) -> Option<WorkspaceSymbolResponse> {
    worker.end_searches(|_| true);
    worker.workspace.survey();
    let mut found = Vec::new();
    for entry in worker.workspace.entries() {
        let paths =
            worker.workspace.files_of(&entry).into_iter().rev().filter(|path| !path.ends_with(autolive_base::MANIFEST));
        let view = worker.view(&entry);
        let files: Vec<_> = paths.map(|path| view.db.file(&path)).collect();
        let own = symbols::matching(view.db, &files, &params.query, MOST_SYMBOLS);
        found.extend(own.into_iter().filter_map(|own| Some((own.rank, flat(view, own)?))));
    }
    found.sort_by_key(|(rank, _)| *rank);
    Some(WorkspaceSymbolResponse::Flat(found.into_iter().take(MOST_SYMBOLS).map(|(_, symbol)| symbol).collect()))
}

pub(crate) fn folds(worker: &mut Worker, params: FoldingRangeParams) -> Option<Vec<FoldingRange>> {
    let (view, file) = worker.source(&params.text_document.uri)?;
    let fold = |(range, kind)| {
        let (Range { start, end }, kind) = match kind {
            FoldKind::Brackets => (view.range(file, range), None),
            FoldKind::Comment => (view.range(file, range), Some(FoldingRangeKind::Comment)),
            FoldKind::Imports => (view.range(file, range), Some(FoldingRangeKind::Imports)),
        };
        FoldingRange { start_line: start.line, end_line: end.line, kind, ..Default::default() }
    };
    Some(structure::folds(view.db, file).into_iter().map(fold).collect())
}

pub(crate) fn selections(worker: &mut Worker, params: SelectionRangeParams) -> Option<Vec<SelectionRange>> {
    // The answer nests once for each, and readers of JSON limit that.
    const MOST_STEPS: usize = 100;
    let (view, file) = worker.source(&params.text_document.uri)?;
    let chain = |position| {
        let ranges = structure::selections(view.db, view.cursor(file, position)).into_iter().take(MOST_STEPS);
        ranges.rfold(None, |parent, range| {
            Some(SelectionRange { range: view.range(file, range), parent: parent.map(Box::new) })
        })
    };
    params.positions.into_iter().map(chain).collect()
}
