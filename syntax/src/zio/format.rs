//! The formatter. It changes only white space, and leaves line breaks where the author put them.

use rowan::{TextRange, TextSize};

use super::indent::{Macros, Style, lead};
use super::{Element, Kind, Node, Token, lower, parse};
use crate::{BOM, Edit, ErrorKind, SyntaxError, line_ends};

/// The edits that lay the text out, in order. A text with a syntax error gets none.
pub fn format(text: &str) -> Result<Vec<Edit>, SyntaxError> {
    let before = parse(text);
    if let Some(error) = before.errors.first() {
        return Err(error.clone());
    }
    let mut layout = Layout {
        text,
        macros: Macros::of(before.root()),
        edits: Vec::new(),
        previous: None,
        at: if text.starts_with(BOM) { TextSize::of(BOM) } else { 0.into() },
        line: 0,
        column: 0,
    };
    layout.node(before.root(), Style::Call, 0);
    layout.finish();
    if layout.edits.is_empty() {
        return Ok(layout.edits);
    }
    // A `#\` before a carriage return would run together with a line feed after it.
    let after = parse(&Edit::apply(text, &layout.edits));
    let mut others = after.root().nodes();
    match before.root().nodes().find(|form| others.next().is_none_or(|other| lower(other).0 != lower(*form).0)) {
        None => Ok(layout.edits),
        Some(form) => Err(SyntaxError {
            kind: ErrorKind::Unsupported,
            range: form.range(),
            message: "formatting would change the meaning of this; write line ends in it as `#\\newline`".into(),
        }),
    }
}

struct Layout<'a> {
    text: &'a str,
    macros: Macros<'a>,
    edits: Vec<Edit>,
    previous: Option<Token<'a>>,
    /// The end of all that is laid out.
    at: TextSize,
    /// Changes at every line break.
    line: usize,
    /// That of `at` in the new text, in characters.
    column: usize,
}

impl<'a> Layout<'a> {
    /// Lays out a node, which gets the indentation if it starts a line. Gives the line and column of its start.
    fn node(&mut self, node: Node<'a>, place: Style, indent: usize) -> (usize, usize) {
        let (style, lead) = (self.macros.style(node, place), lead(node));
        let (mut start, mut inside, mut argument, mut index) = (None, None, None, 0);
        for element in node.elements() {
            let own = start.map_or(indent, |(_, column)| column);
            let indent = inside.map_or(own, |inside| style.column(inside, argument));
            match element {
                Element::Node(child) => {
                    let (line, column) = self.node(child, Style::of_place(lead, index, place), indent);
                    if index == 1 && start.is_some_and(|(first, _)| first == line) {
                        argument = Some(column);
                    }
                    index += 1;
                }
                Element::Token(token) if token.kind.is_trivia() => self.trivia(token, indent),
                Element::Token(token) => {
                    start.get_or_insert(self.place(token, own));
                    if token.kind.is_opener() {
                        inside = Some(self.column);
                    }
                }
            }
        }
        start.unwrap_or_default()
    }

    /// Commas are white space to the reader, but the author wants them.
    fn trivia(&mut self, token: Token<'a>, indent: usize) {
        let part = |at: usize, text: &'a str| {
            let range = TextRange::at(token.range.start() + TextSize::new(at as u32), TextSize::of(text));
            Token { text, range, ..token }
        };
        if token.kind == Kind::Comment {
            self.place(part(0, token.text.trim_end()), indent);
            return;
        }
        for (at, text) in token.text.match_indices(',') {
            self.place(part(at, text), indent);
        }
    }

    /// Lays out the gap before a token, and gives the token's line and column.
    fn place(&mut self, token: Token<'a>, indent: usize) -> (usize, usize) {
        let gap = TextRange::new(self.at, token.range.start());
        let old = &self.text[gap];
        let most_line_ends = match self.previous {
            // On the first line, a doc comment would become the file's header.
            None => usize::from(token.text.starts_with(";;")),
            Some(previous) if previous.kind.is_opener() || token.kind.is_closer() => 1,
            Some(_) => 2,
        };
        let mut new: String = line_ends(old).take(most_line_ends).collect();
        match self.previous {
            _ if !new.is_empty() => new.extend(std::iter::repeat_n(' ', indent)),
            // Spaces before a comment are kept, since they may line it up with others.
            Some(_) if token.kind == Kind::Comment && !old.is_empty() => new.push_str(old),
            Some(previous) if is_spaced(previous, token) => new.push(' '),
            _ => {}
        }
        self.advance(&new);
        self.replace(gap, new);
        let position = (self.line, self.column);
        self.advance(token.text);
        (self.at, self.previous) = (token.range.end(), Some(token));
        position
    }

    fn advance(&mut self, text: &str) {
        match text.rsplit_once(['\r', '\n']) {
            Some((_, last)) => (self.line, self.column) = (self.line + 1, last.chars().count()),
            None => self.column += text.chars().count(),
        }
    }

    fn replace(&mut self, range: TextRange, text: String) {
        if self.text[range] != text {
            self.edits.push(Edit { range, text });
        }
    }

    /// A text that holds anything ends with one line end.
    fn finish(&mut self) {
        let rest = TextRange::new(self.at, TextSize::of(self.text));
        let mut ends = line_ends(&self.text[rest]).chain(line_ends(self.text));
        self.replace(rest, self.previous.map_or("", |_| ends.next().unwrap_or("\n")).into());
    }
}

fn is_spaced(left: Token, right: Token) -> bool {
    match (left.kind, right.kind) {
        (_, Kind::Comment) => true,
        (_, Kind::Whitespace) => false,
        (Kind::Mark, _) => left.text == "~" && right.text.starts_with('@'),
        (left, right) => !left.is_opener() && !right.is_closer(),
    }
}
