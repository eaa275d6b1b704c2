//! A model server on the loopback interface, which gives the responses that a test has listed.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

pub(crate) enum Response {
    /// The status, further lines of the head, and the body.
    Whole(u16, &'static str, String),
    /// Sends this much, and then waits for the client to give up.
    Stalled(&'static str),
    EndlessBody,
    HangUp,
}

pub(crate) struct Request {
    /// In lower case.
    pub head: String,
    pub body: Value,
}

pub(crate) struct ModelServer {
    pub url: String,
    pub requests: Receiver<Request>,
}

impl Response {
    pub(crate) fn json(body: Value) -> Response {
        Response::Whole(200, "", body.to_string())
    }

    pub(crate) fn completion(text: &str) -> Response {
        Response::json(json!({ "choices": [{ "message": { "role": "assistant", "content": text } }] }))
    }

    /// It lets the client try again at once.
    pub(crate) fn error(status: u16, message: &str) -> Response {
        Response::Whole(status, "Retry-After: 0\r\n", json!({ "error": { "message": message } }).to_string())
    }

    fn send(self, mut stream: TcpStream) -> std::io::Result<()> {
        match self {
            Response::Whole(status, head, body) => {
                let length = body.len();
                write!(
                    stream,
                    "HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: {length}\r\n{head}\r\n{body}"
                )
            }
            Response::Stalled(start) => {
                stream.write_all(start.as_bytes())?;
                stream.read_to_end(&mut Vec::new()).map(drop)
            }
            Response::EndlessBody => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
                std::io::copy(&mut std::io::repeat(b' '), &mut stream).map(drop)
            }
            Response::HangUp => Ok(()),
        }
    }
}

impl ModelServer {
    /// After the responses it hangs up on each request. It keeps its port, so that nothing else can be reached there.
    pub(crate) fn start(responses: Vec<Response>) -> ModelServer {
        let (listener, (log, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}/v1/", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let responses = responses.into_iter().chain(std::iter::repeat_with(|| Response::HangUp));
            for (stream, response) in listener.incoming().flatten().zip(responses) {
                _ = log.send(read_request(&stream));
                _ = response.send(stream);
            }
        });
        ModelServer { url, requests }
    }

    /// Since the last time that this was asked.
    pub(crate) fn request_count(&self) -> usize {
        self.requests.try_iter().count()
    }
}

/// What is not a POST, such as the start of TLS, is an empty request.
fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let is_post = reader.fill_buf().is_ok_and(|bytes| bytes.starts_with(b"P"));
    let lines = std::iter::from_fn(|| is_post.then(|| (&mut reader).lines().next()?.ok())?);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    Request { body: serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default(), head }
}
