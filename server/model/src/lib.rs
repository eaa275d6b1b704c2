//! Zio's `llm-complete` and `embed`, and the back ends that answer them. It knows neither the database nor boards.
//!
//! Nothing reaches the network unless the user has named a server, and then only when a running program calls.

mod arguments;
mod environment;
mod failure;
mod hashing;
mod http;
mod models;
mod recording;
mod replay;
mod scripted;

pub use failure::{Failure, FailureKind};
pub use hashing::HashEmbedder;
pub use http::{HttpModel, Server};
pub use models::Models;
pub use recording::Recorder;
pub use replay::Replay;
pub use scripted::Scripted;

pub type Embedding = Vec<f64>;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Options {
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub stops: Vec<String>,
}

pub trait Completer: Send + Sync {
    fn complete(&self, prompt: &str, options: &Options) -> Result<String, Failure>;
}

pub trait Embedder: Send + Sync {
    /// One for each text.
    fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>, Failure>;
}
