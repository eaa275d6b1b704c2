//! Why a back end gave no answer.

use std::fmt;
use std::path::Path;

use crate::{Completer, Embedder, Embedding, Options};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Timeout,
    /// The server's status was not a success.
    Http,
    /// What it sent was not an answer.
    Protocol,
    Transport,
    Config,
    ReplayMiss,
    Io,
}

impl FailureKind {
    const ALL: [Self; 7] =
        [Self::Timeout, Self::Http, Self::Protocol, Self::Transport, Self::Config, Self::ReplayMiss, Self::Io];

    fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Http => "http",
            Self::Protocol => "protocol",
            Self::Transport => "transport",
            Self::Config => "config",
            Self::ReplayMiss => "replay-miss",
            Self::Io => "io",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Failure {
        Failure { kind: self, detail: detail.into() }
    }
}

impl Failure {
    pub(crate) fn io(action: &str, path: &Path, error: &std::io::Error) -> Failure {
        FailureKind::Io.because(format!("cannot {action} {}: {error}", path.display()))
    }

    /// The inverse of `to_string`.
    pub(crate) fn parse(text: &str) -> Option<Failure> {
        let (name, detail) = text.split_once(": ")?;
        FailureKind::ALL.into_iter().find(|kind| kind.name() == name).map(|kind| kind.because(detail))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.detail)
    }
}

impl std::error::Error for Failure {}

/// A back end that could not be set up fails each call, and so troubles no program that makes none.
impl<T: Completer> Completer for Result<T, Failure> {
    fn complete(&self, prompt: &str, options: &Options) -> Result<String, Failure> {
        self.as_ref().map_err(Failure::clone)?.complete(prompt, options)
    }
}

impl<T: Embedder> Embedder for Result<T, Failure> {
    fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>, Failure> {
        self.as_ref().map_err(Failure::clone)?.embed(texts)
    }
}
