//! The language server's protocol.
//!
//! Handlers may overtake each other at any `await`, so each only puts its work on one queue, before its first.
//! One thread owns the databases and drains that queue. It never waits for the editor or for a board.

mod backend;
mod capabilities;
mod commands;
mod diagnostics;
mod documents;
mod folders;
mod forms;
mod jobs;
mod library;
mod outbox;
mod queue;
mod requests;
mod session;
mod settings;
mod view;
mod worker;

use backend::Backend;
use outbox::Outbox;
use queue::Queue;
use tower_lsp_server::{LspService, Server};
use worker::Worker;

/// Serves one client on the standard streams, until it leaves.
pub fn serve() -> std::io::Result<()> {
    let ((queue, inbox), (outbox, speaker)) = (Queue::new(), Outbox::new());
    let own = queue.clone();
    let worker = autolive_base::deep_thread().spawn(move || Worker::new(own, outbox).run(&inbox))?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    runtime.block_on(async {
        let (service, socket) = LspService::new(|client| {
            speaker.start(&client);
            Backend { queue: queue.clone(), client }
        });
        Server::new(tokio::io::stdin(), tokio::io::stdout(), socket).concurrency_level(1024).serve(service).await;
    });
    // A read of the standard input may still be waiting.
    runtime.shutdown_background();
    queue.close();
    _ = worker.join();
    Ok(())
}
