//! The syntax of Auto.

mod format;
mod grammar;
pub mod heading;
mod kind;
mod lexer;
pub mod literal;
mod node;
mod parser;
mod reparse;

pub use format::format;
pub use kind::Kind;
pub use node::{Element, Node, Token};
pub use reparse::reparse;

use crate::{GreenNode, SyntaxError};

#[derive(Debug, Clone)]
pub struct Parse {
    /// Prints back exactly the text that was parsed.
    pub tree: GreenNode,
    pub errors: Vec<SyntaxError>,
}

pub fn parse(text: &str) -> Parse {
    let mut parser = parser::Parser::new(text);
    grammar::file(&mut parser);
    parser.finish()
}

impl Parse {
    pub fn root(&self) -> Node<'_> {
        Node::root(&self.tree)
    }
}

/// Whether a program could define something with that name.
pub fn is_name(text: &str) -> bool {
    let declaration = parse(&format!("let {text} = 0"));
    let written = declaration.root().nodes().next().and_then(|binding| binding.token(Kind::Ident));
    declaration.errors.is_empty()
        && written.is_some_and(|written| written.text == text)
        && !matches!(text, "self" | "Self" | "_")
}
