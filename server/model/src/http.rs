//! A client for servers that speak OpenAI's interface.
//!
//! The key goes into one header, to the one server that was named. Whatever comes back is cleared of it, so that it
//! cannot reach an error or a recording even if the server repeats it.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::http::{StatusCode, Uri, header};
use ureq::{Agent, Proxy};

use crate::{Completer, Embedder, Embedding, Failure, FailureKind, Options};

const MAX_BODY_BYTES: u64 = 32 << 20;
/// Before each retry, unless the server asks for another.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A shorter key is a dummy for a local server, and could be a part of any honest answer.
const SHORTEST_SECRET: usize = 8;

/// It is not `Debug`, because of the key.
pub struct Server {
    /// What comes before `/chat/completions` and `/embeddings`.
    pub url: String,
    pub key: Option<String>,
    /// For a whole call, its retries included.
    pub timeout: Duration,
}

pub struct HttpModel {
    server: Server,
    name: String,
    agent: Agent,
}

struct Response {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

impl HttpModel {
    /// This makes no connection.
    pub fn new(server: Server, name: String) -> Result<HttpModel, Failure> {
        // A URL may hold a password, so these do not show it.
        let refuse = |why| Err(FailureKind::Config.because(why));
        let url = server.url.parse::<Uri>().unwrap_or_default();
        let (Some(scheme @ ("http" | "https")), Some(authority), None) =
            (url.scheme_str(), url.authority(), url.query())
        else {
            return refuse("the server's URL must start with http:// or https://, and have no query");
        };
        if authority.as_str().contains('@') {
            return refuse("the server's URL must not hold a user or a password");
        }
        let host = authority.host().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if server.key.is_some() && scheme == "http" && !is_local {
            return refuse("a key is sent only over https, or to this machine");
        }
        if server.key.iter().flat_map(|key| key.bytes()).any(|byte| !byte.is_ascii_graphic()) {
            return refuse("the key must be ASCII, with no spaces");
        }
        let config = Agent::config_builder()
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .max_redirects(0)
            .http_status_as_error(false);
        Ok(HttpModel { server, name, agent: config.build().into() })
    }

    fn call<T: DeserializeOwned>(&self, path: &str, request: &Value) -> Result<T, Failure> {
        let start = Instant::now();
        let time_left = || self.server.timeout.saturating_sub(start.elapsed());
        let mut pauses = PAUSES.into_iter();
        loop {
            let outcome = self.post(path, request, time_left());
            match pauses.next().and_then(|usual| pause_to_retry(&outcome, usual)) {
                Some(pause) if pause < time_left() => std::thread::sleep(pause),
                _ => return outcome.and_then(Response::json).map_err(|failure| self.presentable(failure)),
            }
        }
    }

    fn post(&self, path: &str, request: &Value, timeout: Duration) -> Result<Response, Failure> {
        let mut post = self.agent.post(format!("{}/{path}", self.server.url.trim_end_matches('/')));
        if let Some(key) = &self.server.key {
            post = post.header(header::AUTHORIZATION, format!("Bearer {key}"));
        }
        let post = post.content_type("application/json").config().timeout_global(Some(timeout)).build();
        let mut response = post.send(request.to_string()).map_err(failure)?;
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.body_mut().with_config().limit(MAX_BODY_BYTES).read_to_vec().map_err(failure)?;
        Ok(Response { status: response.status(), retry_after: seconds.map(Duration::from_secs), body })
    }

    fn without_key(&self, text: String) -> String {
        match &self.server.key {
            Some(key) if key.len() >= SHORTEST_SECRET => text.replace(key, "[key]"),
            _ => text,
        }
    }

    /// One short line. It is cut only after the key is gone, or a part of that could stay.
    fn presentable(&self, Failure { kind, detail }: Failure) -> Failure {
        kind.because(format!("{:.300}", self.without_key(detail).replace(char::is_control, " ")))
    }
}

/// `None` if asking again is of no use.
fn pause_to_retry(outcome: &Result<Response, Failure>, usual: Duration) -> Option<Duration> {
    match outcome {
        Ok(Response { status, retry_after, .. }) => {
            (*status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()).then(|| retry_after.unwrap_or(usual))
        }
        Err(failure) => (failure.kind == FailureKind::Transport).then_some(usual),
    }
}

fn failure(error: ureq::Error) -> Failure {
    match error {
        ureq::Error::Timeout(_) => FailureKind::Timeout.because("the server did not answer in time"),
        ureq::Error::BodyExceedsLimit(limit) => {
            FailureKind::Protocol.because(format!("the answer is larger than {} MiB", limit >> 20))
        }
        ureq::Error::Protocol(error) => FailureKind::Protocol.because(error.to_string()),
        ureq::Error::Io(error) => FailureKind::Transport.because(error.to_string()),
        other => FailureKind::Transport.because(other.to_string()),
    }
}

impl Response {
    fn json<T: DeserializeOwned>(self) -> Result<T, Failure> {
        if self.status.is_success() {
            // Serde's own message would quote the server's text, escaped, where the key might not be recognised.
            let unexpected = |_| FailureKind::Protocol.because("the answer is not the JSON that was expected");
            return serde_json::from_slice(&self.body).map_err(unexpected);
        }
        // A server that refuses a key may quote a part of it.
        let is_about_key = matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let message = body["error"]["message"].as_str().or(body["error"].as_str()).filter(|_| !is_about_key);
        let status = self.status;
        Err(FailureKind::Http.because(message.map_or(status.to_string(), |message| format!("{status}: {message}"))))
    }
}

impl Completer for HttpModel {
    fn complete(&self, prompt: &str, options: &Options) -> Result<String, Failure> {
        let mut request = json!({ "model": self.name, "messages": [{ "role": "user", "content": prompt }] });
        let given = [
            options.temperature.map(|value| ("temperature", json!(value))),
            options.max_tokens.map(|count| ("max_tokens", json!(count))),
            (!options.stops.is_empty()).then(|| ("stop", json!(options.stops))),
        ];
        given.into_iter().flatten().for_each(|(key, value)| request[key] = value);
        let answer: Value = self.call("chat/completions", &request)?;
        let text = answer["choices"][0]["message"]["content"].as_str();
        let text = text.ok_or_else(|| FailureKind::Protocol.because("the answer holds no text"))?;
        Ok(self.without_key(text.to_owned()))
    }
}

impl Embedder for HttpModel {
    fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            index: usize,
            embedding: Embedding,
        }
        let Answer { mut data } = self.call("embeddings", &json!({ "model": self.name, "input": texts }))?;
        data.sort_by_key(|item| item.index);
        let fits = |item: &Item| !item.embedding.is_empty() && item.embedding.len() == data[0].embedding.len();
        if data.len() != texts.len() || !data.iter().all(fits) {
            return Err(FailureKind::Protocol.because("the answer is not one vector for each text, all of one length"));
        }
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
