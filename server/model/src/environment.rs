//! The back ends that the user has chosen. Only the environment can choose, so a project's files never do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{Completer, Embedder, Failure, FailureKind, HashEmbedder, HttpModel, Models, Recorder, Replay};
use crate::{Scripted, Server};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// In seconds: a day.
const LONGEST_TIMEOUT: f64 = 86_400.0;

impl Models {
    /// A mistake in the variables is reported by the first call that it affects.
    pub fn from_environment() -> Models {
        if let Some(path) = path("AUTOLIVE_MODEL_REPLAY") {
            let replay = Arc::new(Replay::open(&path));
            return Models { completer: Some(replay.clone()), embedder: Some(replay), recorder: None };
        }
        let recorder = path("AUTOLIVE_MODEL_RECORD").map(|path| Arc::new(Recorder::new(path)));
        Models { completer: completer(), embedder: embedder(), recorder }
    }
}

fn completer() -> Option<Arc<dyn Completer>> {
    Some(match path("AUTOLIVE_MODEL_SCRIPT") {
        Some(path) => Arc::new(Scripted::open(&path)),
        None => Arc::new(http_model(text("AUTOLIVE_MODEL")?)),
    })
}

fn embedder() -> Option<Arc<dyn Embedder>> {
    let name = text("AUTOLIVE_EMBEDDER")?;
    Some(if name == "hash" { Arc::new(HashEmbedder) } else { Arc::new(http_model(name)) })
}

fn http_model(name: String) -> Result<HttpModel, Failure> {
    let url = text("AUTOLIVE_MODEL_URL").ok_or_else(|| FailureKind::Config.because("AUTOLIVE_MODEL_URL is not set"))?;
    let seconds = |text: String| {
        let seconds = text.parse().ok().filter(|&seconds| 0.0 < seconds && seconds <= LONGEST_TIMEOUT);
        let why = format!("AUTOLIVE_MODEL_TIMEOUT must be a positive number of seconds, at most {LONGEST_TIMEOUT}");
        seconds.map(Duration::from_secs_f64).ok_or(FailureKind::Config.because(why))
    };
    let timeout = text("AUTOLIVE_MODEL_TIMEOUT").map_or(Ok(DEFAULT_TIMEOUT), seconds)?;
    HttpModel::new(Server { url, key: text("AUTOLIVE_MODEL_KEY"), timeout }, name)
}

/// An empty variable counts as unset.
fn path(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn text(variable: &str) -> Option<String> {
    Some(std::env::var_os(variable)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}
