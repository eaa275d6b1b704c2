//! The answers to requests: each puts a feature of `autolive_ide` into the protocol's terms.

pub(crate) mod actions;
pub(crate) mod assistance;
mod markup;
pub(crate) mod navigation;
pub(crate) mod structure;
pub(crate) mod tokens;

use autolive_base::SymbolKind as Kind;
use autolive_ide::Cursor;
use tower_lsp_server::ls_types::{SymbolKind, TextDocumentPositionParams};

use crate::view::View;
use crate::worker::Worker;

pub(crate) fn at<'a>(worker: &'a mut Worker, params: &TextDocumentPositionParams) -> Option<(View<'a>, Cursor)> {
    let (view, file) = worker.source(&params.text_document.uri)?;
    Some((view, view.cursor(file, params.position)))
}

fn symbol_kind(kind: Kind) -> SymbolKind {
    match kind {
        Kind::Module => SymbolKind::MODULE,
        Kind::Function | Kind::Macro => SymbolKind::FUNCTION,
        Kind::Method => SymbolKind::METHOD,
        Kind::Struct => SymbolKind::STRUCT,
        Kind::Enum => SymbolKind::ENUM,
        Kind::Spec => SymbolKind::INTERFACE,
        Kind::Extension => SymbolKind::OBJECT,
        Kind::Type | Kind::Generic => SymbolKind::TYPE_PARAMETER,
        Kind::Constant => SymbolKind::CONSTANT,
        Kind::Global | Kind::Local | Kind::Parameter => SymbolKind::VARIABLE,
        Kind::Field => SymbolKind::FIELD,
        Kind::Variant => SymbolKind::ENUM_MEMBER,
    }
}
