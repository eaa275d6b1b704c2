//! The syntax of Zio.

mod brackets;
mod form;
mod format;
mod indent;
mod kind;
mod lexer;
mod literal;
mod parser;

pub use form::{Form, FormKind, lower, write_quoted};
pub use format::format;
pub use indent::indentation;
pub use kind::Kind;
pub use lexer::ends_token;

use crate::{GreenNode, SyntaxError};

pub type Node<'a> = crate::Node<'a, Kind>;
pub type Token<'a> = crate::Token<'a, Kind>;
pub type Element<'a> = crate::Element<'a, Kind>;

#[derive(Debug, Clone)]
pub struct Parse {
    /// Prints back exactly the text that was parsed.
    pub tree: GreenNode,
    /// In the order of the text.
    pub errors: Vec<SyntaxError>,
    /// Whether the text stops in the middle of a form and has no other fault, so that more text could put it right.
    pub is_unfinished: bool,
}

pub fn parse(text: &str) -> Parse {
    parser::parse(text)
}

impl Parse {
    /// Its [`nodes`](Node::nodes) are the top-level forms.
    pub fn root(&self) -> Node<'_> {
        Node::root(&self.tree)
    }
}
