//! The commands on the Zio form at a position.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use autolive_ide::{Cursor, zio};
use autolive_live::script::Run;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp_server::ls_types::TextDocumentPositionParams;

use crate::view::View;
use crate::worker::Worker;

/// An evaluation cannot be stopped from the editor, so it stops by itself.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_OUTPUT: usize = 1 << 20;

impl Worker {
    fn form_at(&mut self, arguments: &[Value]) -> Result<(View<'_>, Cursor)> {
        let params =
            TextDocumentPositionParams::deserialize(arguments.first().context("it takes a document and a position")?)?;
        crate::requests::at(self, &params)
            .filter(|(view, cursor)| cursor.file.is_zio(view.db))
            .context("this is not a Zio file")
    }

    pub(crate) fn expand_macro(&mut self, arguments: &[Value]) -> Result<Value> {
        let (view, cursor) = self.form_at(arguments)?;
        Ok(json!(zio::expand(view.db, cursor.file, cursor.offset).transpose().map_err(|why| anyhow!(why))?))
    }

    /// In a context of its own, from the text as the editor has it.
    pub(crate) fn evaluate(&mut self, arguments: &[Value], reply: oneshot::Sender<Result<Value>>) {
        let script = match self.form_at(arguments).map(|(view, cursor)| zio::isolate(view.db, cursor)) {
            Ok(Some(script)) => script,
            nothing => return drop(reply.send(nothing.map(|_| Value::Null))),
        };
        let evaluate = || {
            let (output, (end, ended)) = (Arc::new(Mutex::new(String::new())), mpsc::channel());
            let lines = output.clone();
            let keep = move |line: String| {
                let mut lines = lines.lock().unwrap_or_else(PoisonError::into_inner);
                if lines.len() < MOST_OUTPUT {
                    lines.extend([&line, "\n"]);
                }
            };
            let _run =
                Run::start(script.into(), std::sync::Arc::new(|_| {}), keep, move |result| _ = end.send(result))?;
            let (key, text) = match ended.recv_timeout(PATIENCE) {
                Ok(Ok(value)) => ("value", value),
                Ok(Err(error)) => ("error", error.headline()),
                Err(_) => ("error", format!("it was stopped after {} seconds", PATIENCE.as_secs())),
            };
            Ok(json!({ "output": *output.lock().unwrap_or_else(PoisonError::into_inner), key: text }))
        };
        std::thread::spawn(move || reply.send(evaluate()));
    }
}
