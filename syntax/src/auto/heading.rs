//! What a file adds to the program as a whole, which few edits change.

use std::collections::BTreeSet;

use memchr::memmem;
use rowan::TextSize;

use super::{Kind, Node, Token};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Heading {
    /// The path of each of the file's [`uses`].
    pub imports: Vec<Vec<String>>,
    pub has_extensions: bool,
    pub has_attributes: bool,
}

impl Heading {
    pub fn of(root: Node, text: &str) -> Heading {
        let has = |kind, words| !find(root, text, kind, words).is_empty();
        let path = |found: Use| found.path.iter().map(|name| name.text.to_owned()).collect();
        Heading {
            imports: uses(root, text).map(path).collect(),
            has_extensions: has(Kind::Ext, &["ext", "impl"]),
            has_attributes: has(Kind::Attr, &["#"]),
        }
    }
}

pub struct Use<'a> {
    pub node: Node<'a>,
    /// It is not empty.
    pub path: Vec<Token<'a>>,
    /// Whether it is inside a `#if`.
    pub is_conditional: bool,
}

/// Those that have no errors. One anywhere in a file counts for all of it.
pub fn uses<'a>(root: Node<'a>, text: &str) -> impl Iterator<Item = Use<'a>> {
    find(root, text, Kind::Use, &["use"]).into_iter().filter_map(|(node, is_conditional)| {
        let path: Vec<_> = node.tokens().filter(|token| token.kind == Kind::Ident).collect();
        (!path.is_empty() && !node.contains_error()).then_some(Use { node, path, is_conditional })
    })
}

pub fn has_shared_binding(root: Node, text: &str) -> bool {
    find(root, text, Kind::Binding, &["shared"]).iter().any(|(node, _)| node.has(Kind::SharedKw))
}

/// The nodes of a kind that hold one of the words, each with whether it is inside a `#if`. A search of the text spares
/// most of the tree.
fn find<'a>(root: Node<'a>, text: &str, kind: Kind, words: &[&str]) -> Vec<(Node<'a>, bool)> {
    let is_letter = |letter: char| letter.is_ascii_alphabetic();
    let hits = words.iter().flat_map(|word| {
        let is_whole = move |&at: &usize| {
            !word.starts_with(is_letter)
                || !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter)
        };
        memmem::find_iter(text.as_bytes(), word).filter(is_whole)
    });
    let hits: BTreeSet<_> = hits.map(|at| TextSize::new(at as u32)).collect();
    let (mut found, mut work) = (Vec::new(), Vec::from_iter(hits.first().map(|_| (root, false))));
    while let Some((node, is_conditional)) = work.pop() {
        found.extend((node.kind() == kind).then_some((node, is_conditional)));
        let is_conditional = is_conditional || node.kind() == Kind::If && node.has(Kind::HashIf);
        let holds_hit = |child: &Node| hits.range(child.range().start()..child.range().end()).next().is_some();
        let first = work.len();
        work.extend(node.nodes().filter(holds_hit).map(|child| (child, is_conditional)));
        work[first..].reverse();
    }
    found
}
