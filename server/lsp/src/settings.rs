//! The user's settings.

use serde::Deserialize;
use serde_json::Value;
use tower_lsp_server::ls_types::MessageType;

use crate::outbox::Refresh;
use crate::worker::Worker;

#[derive(Deserialize, PartialEq)]
#[serde(default)]
pub(crate) struct Settings {
    /// For a command that names none. It comes before that of `pac.at`.
    pub board: Option<String>,
    pub lenses: bool,
    pub hints: Hints,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(default)]
pub(crate) struct Hints {
    pub types: bool,
    pub parameters: bool,
    pub values: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { board: None, lenses: true, hints: Hints::default() }
    }
}

impl Default for Hints {
    fn default() -> Hints {
        Hints { types: true, parameters: true, values: true }
    }
}

impl Worker {
    pub(crate) fn configure(&mut self, settings: &Value) {
        match Option::<Settings>::deserialize(settings) {
            Ok(Some(settings)) if settings != self.settings => {
                self.settings = settings;
                [Refresh::Hints, Refresh::Lenses].into_iter().for_each(|what| self.refresh(what));
            }
            Ok(_) => {}
            Err(error) => self.outbox.show(MessageType::WARNING, format!("autolive keeps its old settings: {error}")),
        }
    }
}
