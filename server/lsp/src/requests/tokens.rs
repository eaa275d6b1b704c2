//! Semantic tokens. They cover names alone, and an editor's own grammar colours the rest.

use autolive_base::{File, Role, SymbolKind as Kind, TextRange, TextSize};
use tower_lsp_server::ls_types::*;

use crate::view::View;
use crate::worker::Worker;

pub(crate) const TOKEN_TYPES: [&str; 13] = [
    "namespace",
    "function",
    "method",
    "struct",
    "enum",
    "interface",
    "type",
    "typeParameter",
    "variable",
    "parameter",
    "property",
    "enumMember",
    "macro",
];

pub(crate) const TOKEN_MODIFIERS: [&str; 5] = ["declaration", "modification", "readonly", "static", "defaultLibrary"];

fn token_type(kind: Kind) -> &'static str {
    match kind {
        Kind::Module => "namespace",
        Kind::Function => "function",
        Kind::Method => "method",
        Kind::Macro => "macro",
        Kind::Struct => "struct",
        Kind::Enum => "enum",
        Kind::Spec => "interface",
        Kind::Type | Kind::Extension => "type",
        Kind::Generic => "typeParameter",
        Kind::Constant | Kind::Global | Kind::Local => "variable",
        Kind::Parameter => "parameter",
        Kind::Field => "property",
        Kind::Variant => "enumMember",
    }
}

fn tokens(view: View, file: File, range: TextRange) -> SemanticTokens {
    let mut last = Position::default();
    let token = |name: autolive_base::Occurrence| {
        let Range { start, end } = view.range(file, name.range);
        let previous = std::mem::replace(&mut last, start);
        let is_builtin =
            name.definition.map_or(!matches!(name.kind, Kind::Field | Kind::Parameter | Kind::Module), |span| {
                span.file.is_builtin(view.db)
            });
        let modifiers = [
            name.role == Role::Defines,
            name.role == Role::Writes,
            name.kind == Kind::Constant,
            name.kind == Kind::Global,
            is_builtin,
        ];
        SemanticToken {
            delta_line: start.line - previous.line,
            delta_start: start.character - if start.line == previous.line { previous.character } else { 0 },
            length: end.character - start.character,
            token_type: TOKEN_TYPES.iter().take_while(|&&own| own != token_type(name.kind)).count() as u32,
            token_modifiers_bitset: modifiers.iter().rfold(0, |bits, &applies| bits << 1 | u32::from(applies)),
        }
    };
    SemanticTokens {
        result_id: None,
        data: autolive_ide::symbols::names(view.db, file, range).into_iter().map(token).collect(),
    }
}

pub(crate) fn in_file(worker: &mut Worker, params: SemanticTokensParams) -> Option<SemanticTokens> {
    let (view, file) = worker.source(&params.text_document.uri)?;
    Some(tokens(view, file, TextRange::up_to(TextSize::of(file.text(view.db)))))
}

pub(crate) fn in_range(worker: &mut Worker, params: SemanticTokensRangeParams) -> Option<SemanticTokens> {
    let (view, file) = worker.source(&params.text_document.uri)?;
    Some(tokens(view, file, view.text_range(file, params.range)))
}
