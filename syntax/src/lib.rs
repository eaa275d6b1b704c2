//! Lossless, error-tolerant syntax trees. This crate knows neither salsa nor files.

pub mod auto;
mod change;
mod node;
pub mod zio;

pub use change::Change;
pub use node::{Element, Node, Token, Tree, TreeKind};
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

/// New text for a range of the old.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub range: TextRange,
    pub text: String,
}

impl Edit {
    /// The edits are in order, and do not overlap.
    pub fn apply(text: &str, edits: &[Edit]) -> String {
        let (mut result, mut at) = (String::with_capacity(text.len()), 0);
        for edit in edits {
            result.extend([&text[at..edit.range.start().into()], &edit.text]);
            at = edit.range.end().into();
        }
        result + &text[at..]
    }
}

/// How deep a tree may be, counting each link of an operator chain. Everything that walks a tree recurses.
pub const MAX_DEPTH: u32 = 2000;

const BOM: char = '\u{feff}';

fn line_ends(text: &str) -> impl Iterator<Item = &str> {
    let is_first_byte = |&(at, found): &(usize, &str)| found == "\r" || !text[..at].ends_with('\r');
    let whole = |(at, found)| if text[at..].starts_with("\r\n") { "\r\n" } else { found };
    text.match_indices(['\r', '\n']).filter(is_first_byte).map(whole)
}
