//! The formatter. It changes only white space, and leaves line breaks where the author put them.

mod spacing;

use rowan::{TextRange, TextSize};

use super::Kind::{self, *};
use super::{Element, Node, parse};
use crate::{BOM, Edit, ErrorKind, SyntaxError, line_ends};
use spacing::{Piece, is_spaced};

const INDENT: &str = "    ";

/// The edits that lay the text out, in order. A text with a syntax error gets none.
pub fn format(text: &str) -> Result<Vec<Edit>, SyntaxError> {
    let before = parse(text);
    if let Some(error) = before.errors.first() {
        return Err(error.clone());
    }
    let start = TextSize::new(if text.starts_with(BOM) { BOM.len_utf8() as u32 } else { 0 });
    let mut layout = Layout { text, start, at: start, ..Layout::default() };
    layout.node(before.root(), 0, 0);
    layout.finish();
    // Indentation has meaning before a dot, and inside an interpolated string it cannot be put right.
    let after = (!layout.edits.is_empty()).then(|| parse(&Edit::apply(text, &layout.edits)));
    match after.and_then(|after| first_difference(before.root(), after.root())) {
        None => Ok(layout.edits),
        Some(range) => Err(SyntaxError {
            kind: ErrorKind::Unsupported,
            range,
            message: "formatting would change the meaning of this; write it on one line, or in brackets".into(),
        }),
    }
}

fn first_difference(before: Node, after: Node) -> Option<TextRange> {
    let is_significant = |element: &Element| element.as_token().is_none_or(|token| !token.kind.is_trivia());
    let mut others = after.elements().filter(is_significant);
    let inner = before.elements().filter(is_significant).find_map(|element| match (element, others.next()) {
        (Element::Node(node), Some(Element::Node(other))) if node.kind() == other.kind() => {
            first_difference(node, other)
        }
        (Element::Token(token), Some(Element::Token(other))) if token.text == other.text => None,
        (Element::Node(node), _) => Some(node.range()),
        (Element::Token(token), _) => Some(token.range),
    });
    inner.or(others.next().map(|_| before.range()))
}

/// Indentation is counted in levels.
#[derive(Default)]
struct Layout<'a> {
    text: &'a str,
    start: TextSize,
    edits: Vec<Edit>,
    /// The end of all that is laid out.
    at: TextSize,
    previous: Option<Piece>,
    /// Those since the previous token.
    comments: Vec<TextRange>,
    /// The indentation of the current line.
    line: usize,
}

impl Layout<'_> {
    /// Lays out the children of a node whose first token is placed. `item` is the indentation of the line on which
    /// the statement or element that holds it starts, and `owner` that of the line on which its parent starts.
    fn node(&mut self, node: Node, mut item: usize, owner: usize) {
        let (own, parent) = (self.line, node.kind());
        // For each open bracket: the indentation of its closer, and the `item` outside it.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut follows_attribute = false;
        for element in node.elements() {
            let (first, range) = self.first_piece(element, parent);
            let is_closer = element.as_token().is_some() && first.is_closer();
            let inside = open.last().map(|(closer, _)| closer + 1).or((parent == File).then_some(0));
            let indent = match (first.kind, inside) {
                (Whitespace, _) => continue,
                (Comment, _) => {
                    self.comments.push(range);
                    continue;
                }
                (_, Some(inside)) if is_closer => inside - 1,
                // Any deeper, and it would continue the item before it.
                (Dot, Some(inside)) if self.previous.is_some_and(|previous| !previous.is_separator()) => {
                    inside.min(item)
                }
                (_, Some(inside)) => inside,
                (ElseKw, None) => own,
                (_, None) if follows_attribute => own,
                (_, None) => item + 1,
            };
            if range.start() >= self.at {
                self.place(first, range, indent);
            }
            if inside.is_some() {
                item = self.line;
            }
            follows_attribute = element.as_node().is_some_and(|child| child.kind() == Attr);
            match element {
                Element::Node(child) if child.kind() != Format => self.node(child, item, own),
                _ if is_closer => item = open.pop().map_or(item, |(_, outer)| outer),
                // A body lines up with its keyword, however many lines the head takes.
                _ if first.kind == LBrace && parent == Block => open.push((owner.min(self.line), item)),
                _ if first.kind == LBrace && !matches!(parent, StructLiteral | Record) => open.push((own, item)),
                _ if first.is_opener() => open.push((self.line, item)),
                _ => {}
            }
        }
    }

    /// An interpolated string counts as one token. So does a node whose start is placed, or chains would be quadratic.
    fn first_piece(&self, element: Element, parent: Kind) -> (Piece, TextRange) {
        match element {
            Element::Token(token) => (Piece { kind: token.kind, parent }, token.range),
            Element::Node(node) => match node.elements().next() {
                Some(first) if node.kind() != Format && node.range().start() >= self.at => {
                    self.first_piece(first, node.kind())
                }
                _ => (Piece { kind: node.kind(), parent }, node.range()),
            },
        }
    }

    /// Lays out the gap before a token, which gets the indentation if it starts a line.
    fn place(&mut self, piece: Piece, range: TextRange, indent: usize) {
        let has_comments = !self.comments.is_empty();
        let after_opener = self.previous.is_some_and(Piece::is_opener);
        self.place_comments(indent + usize::from(piece.is_closer()), after_opener);
        let space = match self.previous {
            _ if has_comments => None,
            previous => Some(previous.is_some_and(|previous| is_spaced(previous, piece))),
        };
        let is_tight = piece.is_closer() || after_opener && !has_comments;
        self.gap(range.start(), if is_tight { 1 } else { 2 }, indent, space);
        (self.at, self.previous) = (range.end(), Some(piece));
    }

    fn place_comments(&mut self, indent: usize, after_opener: bool) {
        for (index, range) in std::mem::take(&mut self.comments).into_iter().enumerate() {
            let comment = self.text[range].trim_end_matches([' ', '\t']);
            // Spaces before a comment are kept, since they may line it up with others.
            let space = (range.start() == self.at && comment.starts_with("//")).then_some(true);
            let old_indent = self.text[TextRange::new(self.at, range.start())].rsplit_once(['\r', '\n']);
            self.gap(range.start(), if after_opener && index == 0 { 1 } else { 2 }, indent, space);
            if let Some((_, old_indent)) = old_indent {
                self.shift_lines(range, old_indent);
            }

            self.at = range.start() + TextSize::of(comment);
        }
    }

    /// The later lines of a comment move with its first.
    fn shift_lines(&mut self, comment: TextRange, old_indent: &str) {
        let mut start = comment.start();
        for line in self.text[comment].split_inclusive(['\r', '\n']) {
            if start > comment.start() && line.starts_with(old_indent) && !line.trim().is_empty() {
                self.replace(TextRange::at(start, TextSize::of(old_indent)), INDENT.repeat(self.line));
            }
            start += TextSize::of(line);
        }
    }

    /// Replaces the white space up to `end`. With no line end in it, it becomes one space or none, if that is given.
    fn gap(&mut self, end: TextSize, most_line_ends: usize, indent: usize, space: Option<bool>) {
        let range = TextRange::new(self.at, end);
        let mut new: std::string::String = line_ends(&self.text[range]).take(most_line_ends).collect();
        match space {
            _ if self.at == self.start => new.clear(),
            _ if !new.is_empty() => {
                new.extend(std::iter::repeat_n(INDENT, indent));
                self.line = indent;
            }
            Some(space) => new.extend(space.then_some(' ')),
            None => return,
        }
        self.replace(range, new);
    }

    fn replace(&mut self, range: TextRange, text: std::string::String) {
        if self.text[range] != text {
            self.edits.push(Edit { range, text });
        }
    }

    /// A text that holds anything ends with one line end.
    fn finish(&mut self) {
        self.place_comments(0, false);
        let range = TextRange::new(self.at, TextSize::of(self.text));
        let end = line_ends(&self.text[range]).chain(line_ends(self.text)).next().unwrap_or("\n");
        self.replace(range, if self.at == self.start { "" } else { end }.into());
    }
}
