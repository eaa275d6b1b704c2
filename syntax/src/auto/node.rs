//! The cursor over Auto's trees.

use rowan::TextRange;

use super::Kind;

pub type Node<'a> = crate::Node<'a, Kind>;
pub type Token<'a> = crate::Token<'a, Kind>;
pub type Element<'a> = crate::Element<'a, Kind>;

impl crate::TreeKind for Kind {
    const ERROR: Kind = Kind::Error;

    fn from_raw(raw: rowan::SyntaxKind) -> Kind {
        Kind::from_raw(raw)
    }

    fn is_trivia(self) -> bool {
        self.is_trivia()
    }
}

impl Node<'_> {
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
        ranges.reduce(TextRange::cover).unwrap_or(TextRange::empty(self.range().start()))
    }
}
