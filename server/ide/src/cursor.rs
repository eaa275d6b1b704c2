//! A place in a file, and the syntax around it.

use autolive_auto::parse;
use autolive_base::{Db, Effort, File, Occurrence, TextRange, TextSize};
use autolive_syntax::auto::Kind;
use autolive_syntax::{Element, Node, Token, TreeKind};

use crate::language::{Classified, Part, occurrences};

#[derive(Debug, Clone, Copy)]
pub struct Cursor {
    pub file: File,
    pub offset: TextSize,
}

/// What is being typed.
pub(crate) struct Typing<'db, K = Kind> {
    /// The word that the cursor is in or just after. If there is none, it is empty.
    pub word: TextRange,
    /// The last token before the word, trivia aside.
    pub previous: Option<Token<'db, K>>,
    /// The nodes that the word is a part of, or would be, with the innermost last.
    pub path: Vec<Node<'db, K>>,
    /// Whether the word is the first on its line.
    pub starts_line: bool,
    /// Whether this is a comment or a text.
    pub is_prose: bool,
}

impl Cursor {
    pub(crate) fn range(self) -> [TextRange; 1] {
        [TextRange::empty(self.offset)]
    }

    /// The meanings of the name that it touches.
    pub(crate) fn occurrences(self, db: &dyn Db) -> Vec<Occurrence> {
        occurrences(db, self.file, &self.range(), Effort::Thorough)
    }

    pub(crate) fn typing(self, db: &dyn Db) -> Typing<'_> {
        self.typing_in(db, parse(db, self.file).root())
    }

    pub(crate) fn typing_in<'db, K: Classified>(self, db: &dyn Db, root: Node<'db, K>) -> Typing<'db, K> {
        let before = |offset: TextSize| root.token_at(offset.checked_sub(1.into())?);
        let last = before(self.offset);
        let is_prose = last.as_ref().is_some_and(|(_, token)| match token.kind.part() {
            Part::Comment => self.offset < token.range.end() || !token.text.ends_with("*/"),
            part => part == Part::Literal,
        });
        let word = last.filter(|(_, token)| token.kind.part() == Part::Word);
        let range = word.as_ref().map_or(TextRange::empty(self.offset), |(_, token)| token.range);
        let mut earlier = std::iter::successors(before(range.start()), |(_, token)| before(token.range.start()));
        let (mut path, previous) = earlier.find(|(_, token)| !token.kind.is_trivia()).unzip();
        if let Some(path) = &mut path {
            let open = path.iter().rposition(|&node| node.range().end() > self.offset || is_unfinished(node));
            path.truncate(open.unwrap_or(0) + 1);
        }
        let gap =
            TextRange::new(previous.map_or(0.into(), |token| token.range.end().min(range.start())), range.start());
        let starts_line = previous.is_none() || self.file.text(db)[gap].contains('\n');
        let path = word.map(|(path, _)| path).or(path).unwrap_or_else(|| vec![root]);
        Typing { word: range, previous, path, starts_line, is_prose }
    }
}

/// Whether the parser wanted more at its end.
fn is_unfinished<K: Classified>(node: Node<K>) -> bool {
    let has = |part| node.tokens().any(|token| token.kind.part() == part);
    match node.elements().last() {
        _ if has(Part::Opener) && !has(Part::Closer) => true,
        Some(Element::Node(last)) if last.kind() == K::ERROR => last.range().is_empty(),
        Some(Element::Node(last)) => is_unfinished(last),
        _ => false,
    }
}

/// Visits the nodes that touch the range, each with its parent.
pub(crate) fn walk<'a, K: TreeKind>(
    parent: Node<'a, K>,
    range: TextRange,
    visit: &mut impl FnMut(Node<'a, K>, Node<'a, K>),
) {
    for node in parent.nodes().filter(|node| node.range().intersect(range).is_some()) {
        visit(node, parent);
        walk(node, range, visit);
    }
}

pub(crate) fn written_type(node: Node<'_, Kind>) -> Option<Node<'_, Kind>> {
    node.nodes().find(|child| child.kind().is_type())
}

/// The text of the offset's line, as far as the offset.
pub(crate) fn line_before(text: &str, offset: TextSize) -> &str {
    text[..offset.into()].rsplit('\n').next().unwrap_or_default()
}

pub(crate) fn indentation(text: &str, offset: TextSize) -> &str {
    let line = &text[usize::from(offset) - line_before(text, offset).len()..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
