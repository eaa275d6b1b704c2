//! All that the server says unasked. Each kind has a lane of its own, so a flood of output holds up no diagnostic.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use serde_json::Value;
use tokio::sync::Notify;
use tokio::sync::mpsc::{self as channel, Receiver, Sender, UnboundedReceiver, UnboundedSender};
use tower_lsp_server::Client;
use tower_lsp_server::ls_types::notification::{Notification, Progress};
use tower_lsp_server::ls_types::*;

pub(crate) enum Outgoing {
    Diagnostics(Uri, Vec<Diagnostic>, Option<i32>),
    Message(MessageType, String),
    Question(String, mpsc::Sender<bool>),
    Register(Registration),
}

/// What the editor should ask for again.
#[derive(Clone, Copy)]
pub(crate) enum Refresh {
    Diagnostics,
    Hints,
    Lenses,
    Tokens,
}

#[derive(Clone, Copy)]
pub(crate) enum Topic {
    Event,
    Session,
    Job,
}

#[derive(Clone)]
pub(crate) struct Outbox {
    messages: UnboundedSender<Outgoing>,
    progress: UnboundedSender<(&'static str, WorkDoneProgress)>,
    news: Sender<(Topic, Value)>,
    refreshes: Arc<[Notify; 4]>,
}

pub(crate) struct Speaker {
    messages: UnboundedReceiver<Outgoing>,
    progress: UnboundedReceiver<(&'static str, WorkDoneProgress)>,
    news: Receiver<(Topic, Value)>,
    refreshes: Arc<[Notify; 4]>,
}

impl Outbox {
    pub(crate) fn new() -> (Outbox, Speaker) {
        let (messages, progress, news) =
            (channel::unbounded_channel(), channel::unbounded_channel(), channel::channel(1024));
        let refreshes = Arc::<[Notify; 4]>::default();
        let outbox = Outbox { messages: messages.0, progress: progress.0, news: news.0, refreshes: refreshes.clone() };
        (outbox, Speaker { messages: messages.1, progress: progress.1, news: news.1, refreshes })
    }

    pub(crate) fn send(&self, message: Outgoing) {
        _ = self.messages.send(message);
    }

    pub(crate) fn show(&self, kind: MessageType, text: impl Into<String>) {
        self.send(Outgoing::Message(kind, text.into()));
    }

    /// It waits while the editor is behind, so the worker must not call it.
    pub(crate) fn announce(&self, topic: Topic, news: Value) {
        _ = self.news.blocking_send((topic, news));
    }

    pub(crate) fn refresh(&self, what: Refresh) {
        self.refreshes[what as usize].notify_one();
    }

    pub(crate) fn begin(&self, token: &'static str, title: &str) {
        let begin = WorkDoneProgressBegin { title: title.to_owned(), ..Default::default() };
        _ = self.progress.send((token, WorkDoneProgress::Begin(begin)));
    }

    pub(crate) fn report(&self, token: &'static str, message: String) {
        let report = WorkDoneProgressReport { message: Some(message), ..Default::default() };
        _ = self.progress.send((token, WorkDoneProgress::Report(report)));
    }

    pub(crate) fn end(&self, token: &'static str) {
        _ = self.progress.send((token, WorkDoneProgress::End(Default::default())));
    }
}

/// Keeps a program that prints without pause from swamping the editor.
pub(crate) struct Throttle {
    allowance: f64,
    last: Instant,
    dropped: u64,
}

impl Throttle {
    const BURST: f64 = 10_000.0;
    const LINES_A_SECOND: f64 = 2_000.0;

    pub(crate) fn new() -> Throttle {
        Throttle { allowance: Throttle::BURST, last: Instant::now(), dropped: 0 }
    }

    /// Whether to pass a line on. Once it has dropped one, it waits until it can pass many.
    pub(crate) fn admits(&mut self) -> bool {
        let elapsed = std::mem::replace(&mut self.last, Instant::now()).elapsed().as_secs_f64();
        self.allowance = (self.allowance + elapsed * Throttle::LINES_A_SECOND).min(Throttle::BURST);
        let admits = self.allowance >= if self.dropped == 0 { 1.0 } else { Throttle::LINES_A_SECOND / 4.0 };
        if admits {
            self.allowance -= 1.0
        } else {
            self.dropped += 1
        }
        admits
    }

    /// Tells of the lines that were dropped since the last call.
    pub(crate) fn excuse(&mut self) -> Option<String> {
        let dropped = std::mem::take(&mut self.dropped);
        (dropped > 0).then(|| format!("{dropped} lines came too fast, and were left out"))
    }
}

struct News<const TOPIC: usize>;

impl<const TOPIC: usize> Notification for News<TOPIC> {
    type Params = Value;
    const METHOD: &'static str = ["autolive/event", "autolive/session", "autolive/job"][TOPIC];
}

impl Speaker {
    pub(crate) fn start(self, client: &Client) {
        tokio::spawn(pass_messages(client.clone(), self.messages));
        tokio::spawn(pass_progress(client.clone(), self.progress));
        tokio::spawn(pass_news(client.clone(), self.news));
        for what in [Refresh::Diagnostics, Refresh::Hints, Refresh::Lenses, Refresh::Tokens] {
            tokio::spawn(pass_refreshes(client.clone(), self.refreshes.clone(), what));
        }
    }
}

async fn pass_messages(client: Client, mut messages: UnboundedReceiver<Outgoing>) {
    while let Some(message) = messages.recv().await {
        let client = client.clone();
        match message {
            Outgoing::Diagnostics(uri, diagnostics, version) => {
                client.publish_diagnostics(uri, diagnostics, version).await
            }
            Outgoing::Message(kind, text) => client.show_message(kind, text).await,
            Outgoing::Register(registration) => {
                tokio::spawn(async move { client.register_capability(vec![registration]).await });
            }
            Outgoing::Question(text, answer) => {
                let actions = ["Yes", "No"]
                    .map(|title| MessageActionItem { title: title.into(), properties: Default::default() });
                tokio::spawn(async move {
                    let chosen = client.show_message_request(MessageType::WARNING, text, Some(actions.into())).await;
                    _ = answer.send(chosen.ok().flatten().is_some_and(|chosen| chosen.title == "Yes"));
                });
            }
        }
    }
}

async fn pass_progress(client: Client, mut steps: UnboundedReceiver<(&'static str, WorkDoneProgress)>) {
    let (mut count, mut tokens) = (0, std::collections::HashMap::new());
    while let Some((name, step)) = steps.recv().await {
        if let WorkDoneProgress::Begin(_) = step {
            count += 1;
            let token = ProgressToken::String(format!("autolive/{name}/{count}"));
            tokens.insert(name, client.create_work_done_progress(token.clone()).await.ok().map(|()| token));
        }
        if let Some(token) = tokens.get(name).cloned().flatten() {
            client
                .send_notification::<Progress>(ProgressParams { token, value: ProgressParamsValue::WorkDone(step) })
                .await;
        }
    }
}

async fn pass_news(client: Client, mut news: Receiver<(Topic, Value)>) {
    while let Some((topic, params)) = news.recv().await {
        match topic {
            Topic::Event => client.send_notification::<News<0>>(params).await,
            Topic::Session => client.send_notification::<News<1>>(params).await,
            Topic::Job => client.send_notification::<News<2>>(params).await,
        }
    }
}

/// One at a time, so a slow editor is asked less often.
async fn pass_refreshes(client: Client, wanted: Arc<[Notify; 4]>, what: Refresh) {
    loop {
        wanted[what as usize].notified().await;
        _ = match what {
            Refresh::Diagnostics => client.workspace_diagnostic_refresh().await,
            Refresh::Hints => client.inlay_hint_refresh().await,
            Refresh::Lenses => client.code_lens_refresh().await,
            Refresh::Tokens => client.semantic_tokens_refresh().await,
        };
    }
}
