//! The client's side of the Language Server Protocol.

use std::collections::VecDeque;
use std::io::BufRead;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::dialogue::Dialogue;
use super::live::Events;

pub(crate) struct Client {
    pub server: Dialogue,
    requests: u64,
    events: VecDeque<(Instant, Value)>,
}

/// Enough for the folders that are made here.
pub(crate) fn uri(path: &Path) -> String {
    format!("file://{}", path.display())
}

fn read_message(stream: &mut dyn BufRead) -> Option<Vec<u8>> {
    let headers = stream.lines().map_while(|line| line.ok().filter(|line| !line.is_empty()));
    let length = headers.filter_map(|header| header.strip_prefix("Content-Length: ")?.parse().ok()).last()?;
    let mut message = vec![0; length];
    stream.read_exact(&mut message).ok().map(|()| message)
}

impl Client {
    /// It pulls diagnostics, so each report is known to be of the latest text.
    pub(crate) fn start(command: &mut Command, root: &Path) -> Result<Client> {
        let server = Dialogue::start(command.current_dir(root), read_message)?;
        let mut client = Client { server, requests: 0, events: VecDeque::new() };
        let params = json!({
            "rootUri": uri(root),
            "workspaceFolders": [{ "uri": uri(root), "name": "generated" }],
            "capabilities": { "textDocument": { "diagnostic": {}, "hover": {}, "completion": {} } },
        });
        client.request("initialize", params)?;
        client.notify("initialized", json!({}))?;
        Ok(client)
    }

    fn send(&mut self, mut message: Value) -> Result<Instant> {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        self.server.send(&format!("Content-Length: {}\r\n\r\n{body}", body.len()))
    }

    /// Gives the time at which it was sent.
    pub(crate) fn notify(&mut self, method: &str, params: Value) -> Result<Instant> {
        self.send(json!({ "method": method, "params": params }))
    }

    /// Gives the result, with the time of its arrival.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Result<(Instant, Value)> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }))?;
        loop {
            if let Some((arrival, mut response)) = self.receive()? {
                ensure!(response["error"].is_null(), "`{method}` fails: {}", response["error"]);
                return Ok((arrival, response["result"].take()));
            }
        }
    }

    /// Gives the next message if it is a response, and otherwise deals with it.
    fn receive(&mut self) -> Result<Option<(Instant, Value)>> {
        let (arrival, mut message) = self.server.receive()?;
        match (message["method"].as_str(), message.get("id")) {
            (None, _) => return Ok(Some((arrival, message))),
            (Some("autolive/event"), _) => self.events.push_back((arrival, message["params"].take())),
            (Some(_), Some(id)) => _ = self.send(json!({ "id": id, "result": null }))?,
            (Some(_), None) => {}
        }
        Ok(None)
    }
}

impl Events for Client {
    fn next_event(&mut self) -> Result<(Instant, Value)> {
        loop {
            match self.events.pop_front() {
                Some(event) => return Ok(event),
                None => _ = self.receive()?,
            }
        }
    }
}
