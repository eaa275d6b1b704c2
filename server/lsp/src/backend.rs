//! Each method of the protocol, and the work that it queues.

use std::time::Instant;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp_server::ls_types::request::*;
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer};

use crate::capabilities::Abilities;
use crate::queue::Queue;
use crate::requests::{actions, assistance, navigation, structure, tokens};

pub(crate) struct Backend {
    pub queue: Queue,
    pub client: Client,
}

/// The protocol's code for a sound request that cannot be met.
const REQUEST_FAILED: i64 = -32803;

fn refusal(error: anyhow::Error) -> Error {
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message: format!("{error:#}").into(), data: None }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|_| Error::internal_error())
}

fn uris(folders: Vec<WorkspaceFolder>) -> Vec<Uri> {
    folders.into_iter().map(|folder| folder.uri).collect()
}

/// Methods that only ask: each with its parameters, its result, and the function that answers it.
macro_rules! questions {
    ($($method:ident($params:ty) -> $result:ty = $answer:path;)*) => {$(
        async fn $method(&self, params: $params) -> Result<Option<$result>> {
            self.queue.ask(|worker| $answer(worker, params).map(Into::into)).await
        }
    )*};
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let abilities = Abilities::of(&params);
        #[expect(deprecated, reason = "some clients give only the root")]
        let folders = params.workspace_folders.map_or_else(|| Vec::from_iter(params.root_uri), uris);
        self.queue.tell(move |worker| {
            worker.configure(&params.initialization_options.unwrap_or_default());
            worker.abilities = abilities;
            worker.folders.initial = folders;
        });
        let server_info = Some(ServerInfo { name: "autolive".into(), version: Some(env!("CARGO_PKG_VERSION").into()) });
        let capabilities = abilities.offer().map_err(|_| Error::internal_error())?;
        Ok(InitializeResult { capabilities, server_info, ..Default::default() })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.queue.tell(|worker| {
            let folders = std::mem::take(&mut worker.folders.initial);
            worker.change_folders(&folders, &[]);
            worker.ask_for_file_events();
        });
    }

    async fn shutdown(&self) -> Result<()> {
        let stop = |worker: &mut crate::Worker, reply: tokio::sync::oneshot::Sender<()>| {
            worker.stop();
            worker.retirement.then(move || _ = reply.send(()));
        };
        self.queue.order(stop).await
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.queue.urge(|worker| worker.open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.queue.urge(|worker| worker.change(params));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        let time = Instant::now();
        self.queue.urge(move |worker| worker.save(&params.text_document.uri, time));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.queue.urge(move |worker| worker.close(&params.text_document.uri));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.queue.tell(move |worker| worker.changed_files(&params.changes));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.queue.tell(|worker| worker.change_folders(&uris(params.event.added), &uris(params.event.removed)));
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        let (client, queue) = (self.client.clone(), self.queue.clone());
        if !params.settings.is_null() {
            return queue.tell(move |worker| worker.configure(&params.settings["autolive"]));
        }
        // Some editors only say that there has been a change.
        tokio::spawn(async move {
            let section = ConfigurationItem { scope_uri: None, section: Some("autolive".into()) };
            let settings = client.configuration(vec![section]).await.unwrap_or_default();
            queue.tell(move |worker| settings.iter().for_each(|settings| worker.configure(settings)));
        });
    }

    async fn diagnostic(&self, params: DocumentDiagnosticParams) -> Result<DocumentDiagnosticReportResult> {
        typed(self.queue.ask(move |worker| worker.pull_document(&params)).await?)
    }

    async fn workspace_diagnostic(&self, params: WorkspaceDiagnosticParams) -> Result<WorkspaceDiagnosticReportResult> {
        typed(self.queue.order(|worker, reply| worker.pull_workspace(params, reply)).await?)
    }

    async fn prepare_rename(&self, params: TextDocumentPositionParams) -> Result<Option<PrepareRenameResponse>> {
        self.queue.ask(|worker| actions::prepare_rename(worker, params)).await?.map(Some).map_err(refusal)
    }

    async fn rename(&self, params: RenameParams) -> Result<Option<WorkspaceEdit>> {
        self.queue.ask(|worker| actions::rename(worker, params)).await?.map(Some).map_err(refusal)
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let result = self.queue.order(move |worker, reply| worker.command(&params.command, &params.arguments, reply));
        result.await?.map(Some).map_err(|error| Error::invalid_params(format!("{error:#}")))
    }

    questions! {
        completion(CompletionParams) -> CompletionResponse = assistance::completion;
        hover(HoverParams) -> Hover = assistance::hover;
        signature_help(SignatureHelpParams) -> SignatureHelp = assistance::signature_help;
        inlay_hint(InlayHintParams) -> Vec<InlayHint> = assistance::inlay_hints;
        goto_definition(GotoDefinitionParams) -> GotoDefinitionResponse = navigation::definition;
        goto_type_definition(GotoTypeDefinitionParams) -> GotoTypeDefinitionResponse = navigation::type_definition;
        goto_implementation(GotoImplementationParams) -> GotoImplementationResponse = navigation::implementations;
        references(ReferenceParams) -> Vec<Location> = navigation::references;
        document_highlight(DocumentHighlightParams) -> Vec<DocumentHighlight> = navigation::highlights;
        prepare_call_hierarchy(CallHierarchyPrepareParams) -> Vec<CallHierarchyItem> = navigation::functions;
        incoming_calls(CallHierarchyIncomingCallsParams) -> Vec<CallHierarchyIncomingCall> = navigation::incoming_calls;
        outgoing_calls(CallHierarchyOutgoingCallsParams) -> Vec<CallHierarchyOutgoingCall> = navigation::outgoing_calls;
        document_symbol(DocumentSymbolParams) -> DocumentSymbolResponse = structure::document_symbols;
        symbol(WorkspaceSymbolParams) -> WorkspaceSymbolResponse = structure::workspace_symbols;
        folding_range(FoldingRangeParams) -> Vec<FoldingRange> = structure::folds;
        selection_range(SelectionRangeParams) -> Vec<SelectionRange> = structure::selections;
        semantic_tokens_full(SemanticTokensParams) -> SemanticTokensResult = tokens::in_file;
        semantic_tokens_range(SemanticTokensRangeParams) -> SemanticTokensRangeResult = tokens::in_range;
        code_action(CodeActionParams) -> CodeActionResponse = actions::quick_fixes;
        code_lens(CodeLensParams) -> Vec<CodeLens> = actions::lenses;
        formatting(DocumentFormattingParams) -> Vec<TextEdit> = actions::formatting;
        on_type_formatting(DocumentOnTypeFormattingParams) -> Vec<TextEdit> = actions::indentation;
    }
}
