//! A borrowed cursor over a green tree. Unlike rowan's own nodes it allocates nothing, and has no way up.

use std::fmt;

use rowan::{GreenNode, GreenNodeData, NodeOrToken, TextRange, TextSize};

use super::Kind;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    green: &'a GreenNodeData,
    start: TextSize,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub range: TextRange,
}

pub type Element<'a> = NodeOrToken<Node<'a>, Token<'a>>;

impl<'a> Node<'a> {
    /// Ranges below this node count from its start.
    pub fn root(green: &'a GreenNode) -> Node<'a> {
        Node::at(green, 0.into())
    }

    pub fn at(green: &'a GreenNode, start: TextSize) -> Node<'a> {
        Node { green, start }
    }

    pub fn kind(self) -> Kind {
        Kind::from_raw(self.green.kind())
    }

    pub fn range(self) -> TextRange {
        TextRange::at(self.start, self.green.text_len())
    }

    pub fn green(self) -> GreenNode {
        self.green.to_owned()
    }

    /// The children, trivia included.
    pub fn elements(self) -> impl Iterator<Item = Element<'a>> + Clone {
        self.green.children().scan(self.start, |next, child| {
            let range = TextRange::at(*next, child.text_len());
            *next = range.end();
            Some(match child {
                NodeOrToken::Node(green) => Element::Node(Node { green, start: range.start() }),
                NodeOrToken::Token(token) => {
                    Element::Token(Token { kind: Kind::from_raw(token.kind()), text: token.text(), range })
                }
            })
        })
    }

    /// The child nodes, without those that hold errors.
    pub fn nodes(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.elements().filter_map(Element::into_node).filter(|node| node.kind() != Kind::Error)
    }

    /// The child tokens, without trivia.
    pub fn tokens(self) -> impl Iterator<Item = Token<'a>> + Clone {
        self.elements().filter_map(Element::into_token).filter(|token| !token.kind.is_trivia())
    }

    pub fn node(self, kind: Kind) -> Option<Node<'a>> {
        self.nodes().find(|node| node.kind() == kind)
    }

    pub fn token(self, kind: Kind) -> Option<Token<'a>> {
        self.tokens().find(|token| token.kind == kind)
    }

    pub fn has(self, kind: Kind) -> bool {
        self.token(kind).is_some()
    }

    /// This node, and those below it that hold the whole range, with the innermost last.
    pub fn path_to(self, range: TextRange) -> Vec<Node<'a>> {
        let holds = |child: &Node| child.range().contains_range(range) && !child.range().is_empty();
        let inner = |node: &Node<'a>| node.elements().filter_map(Element::into_node).find(holds);
        std::iter::successors(Some(self), inner).collect()
    }

    /// The token that holds the byte at the offset, after the nodes around it.
    pub fn token_at(self, offset: TextSize) -> Option<(Vec<Node<'a>>, Token<'a>)> {
        let path = self.path_to(TextRange::at(offset, 1.into()));
        let token = path.last()?.elements().filter_map(Element::into_token).find(|token| token.range.contains(offset));
        token.map(|token| (path, token))
    }

    /// Of a declaration: what stands between its attributes and its body or its value.
    pub fn header(self) -> TextRange {
        let kind =
            |element: &Element| element.as_node().map(|node| node.kind()).or(element.as_token().map(|it| it.kind));
        let is_body = |kind| {
            matches!(kind, Kind::Block | Kind::LBrace | Kind::Fields) || kind == Kind::Eq && self.kind() != Kind::Alias
        };
        let parts = self.elements().take_while(|element| !kind(element).is_some_and(is_body));
        let parts = parts.filter(|element| kind(element).is_some_and(|kind| !kind.is_trivia() && kind != Kind::Attr));
        let ranges = parts
            .filter_map(|element| element.as_node().map(|node| node.range()).or(element.as_token().map(|it| it.range)));
        ranges.reduce(TextRange::cover).unwrap_or(TextRange::empty(self.start))
    }

    pub fn contains_error(self) -> bool {
        self.kind() == Kind::Error || self.elements().filter_map(Element::into_node).any(Node::contains_error)
    }

    fn outline(self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        writeln!(f, "{:depth$}{:?}@{:?}", "", self.kind(), self.range())?;
        self.elements().try_for_each(|element| match element {
            Element::Node(node) => node.outline(f, depth + 2),
            Element::Token(token) => writeln!(f, "{:depth$}  {:?}@{:?} {:?}", "", token.kind, token.range, token.text),
        })
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outline(f, 0)
    }
}
