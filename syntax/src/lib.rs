//! Lossless, error-tolerant syntax trees. This crate knows neither salsa nor files.

pub mod auto;

pub use rowan::{GreenNode, TextRange, TextSize};

/// A mistake in the source text. Parsing always goes on past it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    pub range: TextRange,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Malformed,
    /// Valid in other implementations of the language, but outside what this one covers.
    Unsupported,
    /// Nested past [`MAX_DEPTH`].
    TooDeep,
}

/// How deep a tree may be, counting each link of an operator chain. Everything that walks a tree recurses.
pub const MAX_DEPTH: u32 = 2000;
