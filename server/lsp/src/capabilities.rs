//! What the editor can do, and what the server offers in return.

use serde_json::{Value, json};
use tower_lsp_server::ls_types::{InitializeParams, ServerCapabilities};

use crate::commands::COMMANDS;
use crate::requests::tokens::{TOKEN_MODIFIERS, TOKEN_TYPES};

#[derive(Clone, Copy, Default)]
pub(crate) struct Abilities {
    pub utf8: bool,
    pub snippets: bool,
    pub markdown: bool,
    pub nested_symbols: bool,
    pub pulls_diagnostics: bool,
    pub progress: bool,
    pub watches_files: bool,
    /// In the order of `Refresh`.
    pub refreshes: [bool; 4],
}

impl Abilities {
    pub(crate) fn of(params: &InitializeParams) -> Abilities {
        let all = json!(params.capabilities);
        // It pulls for an open file only after an edit of that file, and so would miss a trap.
        let is_neovim = params.client_info.as_ref().is_some_and(|client| client.name == "Neovim");
        let has = |pointer: &str| all.pointer(pointer) == Some(&Value::Bool(true));
        let lists = |pointer, item: &str| {
            all.pointer(pointer).and_then(Value::as_array).is_some_and(|it| it.contains(&item.into()))
        };
        let refreshes = |kind: &str| has(&format!("/workspace/{kind}/refreshSupport"));
        Abilities {
            utf8: lists("/general/positionEncodings", "utf-8"),
            snippets: has("/textDocument/completion/completionItem/snippetSupport"),
            markdown: lists("/textDocument/hover/contentFormat", "markdown"),
            nested_symbols: has("/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport"),
            pulls_diagnostics: all.pointer("/textDocument/diagnostic").is_some() && !is_neovim,
            progress: has("/window/workDoneProgress"),
            watches_files: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
            refreshes: ["diagnostics", "inlayHint", "codeLens", "semanticTokens"].map(refreshes),
        }
    }

    pub(crate) fn offer(self) -> serde_json::Result<ServerCapabilities> {
        let diagnostics =
            json!({ "identifier": "autolive", "interFileDependencies": true, "workspaceDiagnostics": true });
        serde_json::from_value(json!({
            "positionEncoding": if self.utf8 { "utf-8" } else { "utf-16" },
            "textDocumentSync": { "openClose": true, "change": 2, "save": true },
            "diagnosticProvider": self.pulls_diagnostics.then_some(diagnostics),
            "completionProvider": { "triggerCharacters": ["."] },
            "hoverProvider": true,
            "signatureHelpProvider": { "triggerCharacters": ["(", ","], "retriggerCharacters": [":", ")"] },
            "definitionProvider": true,
            "typeDefinitionProvider": true,
            "implementationProvider": true,
            "referencesProvider": true,
            "documentHighlightProvider": true,
            "renameProvider": { "prepareProvider": true },
            "documentSymbolProvider": true,
            "workspaceSymbolProvider": true,
            "callHierarchyProvider": true,
            "semanticTokensProvider": {
                "legend": { "tokenTypes": TOKEN_TYPES, "tokenModifiers": TOKEN_MODIFIERS },
                "full": true,
                "range": true,
            },
            "inlayHintProvider": true,
            "foldingRangeProvider": true,
            "selectionRangeProvider": true,
            "codeActionProvider": { "codeActionKinds": ["quickfix"] },
            "codeLensProvider": {},
            "documentFormattingProvider": true,
            "documentOnTypeFormattingProvider": { "firstTriggerCharacter": "\n" },
            "executeCommandProvider": { "commands": COMMANDS },
            "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
        }))
    }
}
