//! A borrowed cursor over a green tree. Unlike rowan's own nodes it allocates nothing, and has no way up.

use std::fmt;
use std::marker::PhantomData;

use rowan::{GreenNode, GreenNodeData, NodeOrToken, TextRange, TextSize};

/// The kinds of one language's tokens and nodes.
pub trait TreeKind: Copy + Eq + fmt::Debug + 'static {
    /// Of nodes that hold skipped text.
    const ERROR: Self;

    fn from_raw(raw: rowan::SyntaxKind) -> Self;

    fn is_trivia(self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Node<'a, K> {
    green: &'a GreenNodeData,
    start: TextSize,
    language: PhantomData<K>,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a, K> {
    pub kind: K,
    pub text: &'a str,
    pub range: TextRange,
}

pub type Element<'a, K> = NodeOrToken<Node<'a, K>, Token<'a, K>>;

impl<'a, K: TreeKind> Node<'a, K> {
    /// Ranges below this node count from its start.
    pub fn root(green: &'a GreenNode) -> Node<'a, K> {
        Node::at(green, 0.into())
    }

    pub fn at(green: &'a GreenNode, start: TextSize) -> Node<'a, K> {
        Node { green, start, language: PhantomData }
    }

    pub fn kind(self) -> K {
        K::from_raw(self.green.kind())
    }

    pub fn range(self) -> TextRange {
        TextRange::at(self.start, self.green.text_len())
    }

    pub fn green(self) -> GreenNode {
        self.green.to_owned()
    }

    /// The children, trivia included.
    pub fn elements(self) -> impl Iterator<Item = Element<'a, K>> + Clone {
        self.green.children().scan(self.start, |next, child| {
            let range = TextRange::at(*next, child.text_len());
            *next = range.end();
            Some(match child {
                NodeOrToken::Node(green) => Element::Node(Node { green, start: range.start(), language: PhantomData }),
                NodeOrToken::Token(token) => {
                    Element::Token(Token { kind: K::from_raw(token.kind()), text: token.text(), range })
                }
            })
        })
    }

    /// The child nodes, without those that hold errors.
    pub fn nodes(self) -> impl Iterator<Item = Node<'a, K>> + Clone {
        self.elements().filter_map(Element::into_node).filter(|node| node.kind() != K::ERROR)
    }

    /// The child tokens, without trivia.
    pub fn tokens(self) -> impl Iterator<Item = Token<'a, K>> + Clone {
        self.elements().filter_map(Element::into_token).filter(|token| !token.kind.is_trivia())
    }

    pub fn node(self, kind: K) -> Option<Node<'a, K>> {
        self.nodes().find(|node| node.kind() == kind)
    }

    pub fn token(self, kind: K) -> Option<Token<'a, K>> {
        self.tokens().find(|token| token.kind == kind)
    }

    pub fn has(self, kind: K) -> bool {
        self.token(kind).is_some()
    }

    /// This node, and those below it that hold the whole range, with the innermost last.
    pub fn path_to(self, range: TextRange) -> Vec<Node<'a, K>> {
        let holds = |child: &Self| child.range().contains_range(range) && !child.range().is_empty();
        let inner = |node: &Node<'a, K>| node.elements().filter_map(Element::into_node).find(holds);
        std::iter::successors(Some(self), inner).collect()
    }

    /// The token that holds the byte at the offset, after the nodes around it.
    pub fn token_at(self, offset: TextSize) -> Option<(Vec<Node<'a, K>>, Token<'a, K>)> {
        let path = self.path_to(TextRange::at(offset, 1.into()));
        let token = path.last()?.elements().filter_map(Element::into_token).find(|token| token.range.contains(offset));
        token.map(|token| (path, token))
    }

    pub fn contains_error(self) -> bool {
        self.kind() == K::ERROR || self.elements().filter_map(Element::into_node).any(Node::contains_error)
    }

    fn outline(self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        writeln!(f, "{:depth$}{:?}@{:?}", "", self.kind(), self.range())?;
        self.elements().try_for_each(|element| match element {
            Element::Node(node) => node.outline(f, depth + 2),
            Element::Token(token) => writeln!(f, "{:depth$}  {:?}@{:?} {:?}", "", token.kind, token.range, token.text),
        })
    }
}

impl<K: TreeKind> fmt::Debug for Node<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outline(f, 0)
    }
}

/// A green tree whose comparison stops at the parts that it shares with the other. Rowan's own goes through them all.
#[derive(Debug, Clone)]
pub struct Tree(GreenNode);

impl From<GreenNode> for Tree {
    fn from(green: GreenNode) -> Tree {
        Tree(green)
    }
}

impl std::ops::Deref for Tree {
    type Target = GreenNode;

    fn deref(&self) -> &GreenNode {
        &self.0
    }
}

impl PartialEq for Tree {
    fn eq(&self, other: &Tree) -> bool {
        is_same(&self.0, &other.0)
    }
}

impl Eq for Tree {}

fn is_same(a: &GreenNodeData, b: &GreenNodeData) -> bool {
    let is_same_child = |pair| match pair {
        (NodeOrToken::Node(a), NodeOrToken::Node(b)) => is_same(a, b),
        (a, b) => a == b,
    };
    let is_alike = || (a.kind(), a.text_len(), a.children().len()) == (b.kind(), b.text_len(), b.children().len());
    std::ptr::eq(a, b) || is_alike() && a.children().zip(b.children()).all(is_same_child)
}
