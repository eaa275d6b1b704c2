//! The language server's protocol.
//!
//! Handlers may overtake each other at any `await`, so each only puts its message on one queue, before its first.
//! One thread owns the databases and drains that queue.

mod documents;
mod session;
mod worker;

use std::sync::mpsc::{self, Sender};

use serde_json::Value;
use tokio::sync::{mpsc as channel, oneshot};
use tower_lsp_server::jsonrpc::{Error, Result};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, LanguageServer, LspService, Server};
use worker::{Incoming, Outgoing, Worker};

const COMMANDS: [&str; 8] = [
    "autolive.start",
    "autolive.stop",
    "autolive.restart",
    "autolive.flash",
    "autolive.status",
    "autolive.watch",
    "autolive.unwatch",
    "autolive.set",
];

/// Serves one client on the standard streams, until it leaves.
pub fn serve() -> std::io::Result<()> {
    let ((queue, inbox), (outbox, outgoing)) = (mpsc::channel(), channel::unbounded_channel());
    let own = queue.clone();
    let worker = autolive_base::deep_thread().spawn(move || Worker::new(own, outbox).run(&inbox))?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(async {
        let (service, socket) = LspService::new(|client| {
            tokio::spawn(speak(client, outgoing));
            Backend(queue.clone())
        });
        Server::new(tokio::io::stdin(), tokio::io::stdout(), socket).concurrency_level(1024).serve(service).await;
    });
    // A read of the standard input may still be waiting.
    runtime.shutdown_background();
    _ = queue.send(Incoming::Exit);
    _ = worker.join();
    Ok(())
}

enum LiveEvent {}

impl notification::Notification for LiveEvent {
    type Params = Value;
    const METHOD: &'static str = "autolive/event";
}

async fn speak(client: Client, mut outgoing: channel::UnboundedReceiver<Outgoing>) {
    while let Some(message) = outgoing.recv().await {
        match message {
            Outgoing::Diagnostics(uri, diagnostics, version) => {
                client.publish_diagnostics(uri, diagnostics, version).await
            }
            Outgoing::Event(event) => client.send_notification::<LiveEvent>(event).await,
            Outgoing::Message(kind, text) => client.show_message(kind, text).await,
            Outgoing::Question(text, answer) => {
                let (client, action) = (client.clone(), |title: &str| MessageActionItem {
                    title: title.into(),
                    properties: Default::default(),
                });
                tokio::spawn(async move {
                    let chosen = client
                        .show_message_request(MessageType::WARNING, text, Some(vec![action("Yes"), action("No")]))
                        .await;
                    _ = answer.send(chosen.ok().flatten().is_some_and(|chosen| chosen.title == "Yes"));
                });
            }
        }
    }
}

struct Backend(Sender<Incoming>);

impl Backend {
    fn tell(&self, message: Incoming) {
        _ = self.0.send(message);
    }

    async fn ask<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Incoming) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.tell(message(reply));
        answer.await.map_err(|_| Error::internal_error())
    }
}

impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let offered = params.capabilities.general.and_then(|general| general.position_encodings).unwrap_or_default();
        let is_utf8 = offered.contains(&PositionEncodingKind::UTF8);
        #[expect(deprecated, reason = "some clients give only the root")]
        let root =
            params.workspace_folders.and_then(|folders| Some(folders.into_iter().next()?.uri)).or(params.root_uri);
        self.tell(Incoming::Initialise { root, is_utf8 });
        let sync = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(TextDocumentSyncSaveOptions::Supported(true)),
            ..Default::default()
        };
        let capabilities = ServerCapabilities {
            position_encoding: Some(if is_utf8 { PositionEncodingKind::UTF8 } else { PositionEncodingKind::UTF16 }),
            text_document_sync: Some(sync.into()),
            code_action_provider: Some(true.into()),
            document_formatting_provider: Some(OneOf::Left(true)),
            execute_command_provider: Some(ExecuteCommandOptions {
                commands: COMMANDS.map(String::from).into(),
                ..Default::default()
            }),
            ..Default::default()
        };
        let server_info = Some(ServerInfo { name: "autolive".into(), version: Some(env!("CARGO_PKG_VERSION").into()) });
        Ok(InitializeResult { capabilities, server_info, ..Default::default() })
    }

    async fn shutdown(&self) -> Result<()> {
        self.ask(|reply| Incoming::Command("autolive.stop".into(), Vec::new(), reply)).await.map(|_| ())
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.tell(Incoming::Open(params.text_document));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.tell(Incoming::Change(params));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.tell(Incoming::Save(params.text_document.uri, std::time::Instant::now()));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.tell(Incoming::Close(params.text_document.uri));
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.ask(|reply| Incoming::Fixes(params.text_document.uri, params.range, reply)).await.map(Some)
    }

    async fn formatting(&self, params: DocumentFormattingParams) -> Result<Option<Vec<TextEdit>>> {
        self.ask(|reply| Incoming::Format(params.text_document.uri, reply)).await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let result = self.ask(|reply| Incoming::Command(params.command, params.arguments, reply)).await?;
        result.map(|()| None).map_err(|error| Error::invalid_params(format!("{error:#}")))
    }
}
