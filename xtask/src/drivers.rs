//! Drives `autolive live` and language servers from outside.

mod dialogue;
pub(crate) mod live;
pub(crate) mod lsp;
