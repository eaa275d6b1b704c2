//! The cursor that the grammar drives: lookahead, tree building, error recovery and the depth limit.

use rowan::{Checkpoint, GreenNodeBuilder, TextRange};

use super::lexer::{Lexeme, lex};
use super::{Kind, Parse};
use crate::{ErrorKind, MAX_DEPTH, SyntaxError};

/// A token that is not trivia.
struct Significant {
    kind: Kind,
    lexeme: u32,
    starts_line: bool,
    /// The indentation of the line that it is on.
    indent: u32,
    /// For an opening bracket, the index of the token that closes it.
    closer: Option<u32>,
}

pub(super) struct Parser<'a> {
    text: &'a str,
    lexemes: Vec<Lexeme>,
    tokens: Vec<Significant>,
    at: usize,
    emitted: usize,
    builder: GreenNodeBuilder<'static>,
    errors: Vec<SyntaxError>,
    /// Set by an error until the next statement, so that one mistake is reported once.
    recovering: bool,
    lacks_brace: bool,
    depth: u32,
    /// The depth of the deepest node in the chain being parsed. Wrapping the chain pushes that node down.
    deepest: u32,
    gave_up: bool,
    /// The indentation of the first line of the current statement or list element.
    pub indent: u32,
    /// Whether a `{` after a name opens a body rather than a struct literal.
    pub in_head: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Parser<'a> {
        let lexemes = lex(text);
        let mut tokens = significant(text, &lexemes);
        let lacks_brace = match_brackets(&mut tokens);
        let mut builder = GreenNodeBuilder::new();
        builder.start_node(Kind::File.raw());
        Parser {
            text,
            lexemes,
            tokens,
            at: 0,
            emitted: 0,
            builder,
            errors: Vec::new(),
            recovering: false,
            lacks_brace,
            depth: 0,
            deepest: 0,
            gave_up: false,
            indent: 0,
            in_head: false,
        }
    }

    pub(super) fn finish(mut self) -> Parse {
        self.emit_until(self.lexemes.len());
        self.builder.finish_node();
        self.errors.sort_by_key(|error| error.range.start());
        Parse { tree: self.builder.finish(), errors: self.errors }
    }

    fn token(&self, ahead: usize) -> Option<&Significant> {
        self.tokens.get(self.at + ahead)
    }

    fn lexeme(&self, ahead: usize) -> Option<&Lexeme> {
        self.token(ahead).map(|token| &self.lexemes[token.lexeme as usize])
    }

    pub(super) fn nth(&self, ahead: usize) -> Kind {
        self.token(ahead).map_or(Kind::Eof, |token| token.kind)
    }

    pub(super) fn current(&self) -> Kind {
        self.nth(0)
    }

    pub(super) fn at(&self, kind: Kind) -> bool {
        self.current() == kind
    }

    /// The kind of a token that continues the line, or `Eof` at a line end.
    pub(super) fn on_line(&self, ahead: usize) -> Kind {
        self.token(ahead).filter(|token| !token.starts_line).map_or(Kind::Eof, |token| token.kind)
    }

    pub(super) fn text(&self) -> &'a str {
        self.lexeme(0).map_or("", |lexeme| &self.text[lexeme.start as usize..lexeme.end as usize])
    }

    pub(super) fn line_indent(&self) -> u32 {
        self.token(0).map_or(0, |token| token.indent)
    }

    /// The kind of a token that touches the one before it.
    pub(super) fn touching(&self, ahead: usize) -> Kind {
        match (self.token(ahead - 1), self.token(ahead)) {
            (Some(left), Some(right)) if left.lexeme + 1 == right.lexeme => right.kind,
            _ => Kind::Eof,
        }
    }

    /// How far ahead the bracket at `ahead` is closed.
    pub(super) fn closer(&self, ahead: usize) -> Option<usize> {
        Some(self.token(ahead)?.closer? as usize - self.at)
    }

    pub(super) fn position(&self) -> usize {
        self.at
    }

    /// In a file that lacks a `}`, a declaration in the first column is taken to close whatever is open.
    pub(super) fn at_implied_close(&self) -> bool {
        let opens_declaration = || match self.current() {
            Kind::FnKw | Kind::PubKw | Kind::ConstKw | Kind::UseKw | Kind::Hash => true,
            _ => matches!(self.text(), "type" | "enum" | "spec" | "ext"),
        };
        self.lacks_brace && self.on_line(0) == Kind::Eof && self.line_indent() == 0 && opens_declaration()
    }

    fn emit_until(&mut self, end: usize) {
        while self.emitted < end {
            let Lexeme { kind, start, end, .. } = self.lexemes[self.emitted];
            self.builder.token(kind.raw(), &self.text[start as usize..end as usize]);
            self.report_lexeme(self.emitted);
            self.emitted += 1;
        }
    }

    fn report_lexeme(&mut self, index: usize) {
        if let Lexeme { error: Some(message), start, end, .. } = self.lexemes[index] {
            self.report(ErrorKind::Malformed, TextRange::new(start.into(), end.into()), message.to_owned());
        }
    }

    /// Emits leading trivia, so that it stays outside the node that starts here.
    pub(super) fn mark(&mut self) -> Checkpoint {
        if let Some(token) = self.token(0) {
            self.emit_until(token.lexeme as usize);
        }
        self.builder.checkpoint()
    }

    pub(super) fn bump(&mut self) {
        self.bump_as(self.current(), 1);
    }

    /// Emits the next `count` tokens as one of the given kind.
    pub(super) fn bump_as(&mut self, kind: Kind, count: usize) {
        self.mark();
        let (Some(first), Some(last)) = (self.lexeme(0), self.lexeme(count - 1)) else { return };
        self.builder.token(kind.raw(), &self.text[first.start as usize..last.end as usize]);
        self.report_lexeme(self.emitted);
        self.emitted += count;
        self.at += count;
    }

    pub(super) fn eat(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.bump();
        }
        found
    }

    pub(super) fn eat_on_line(&mut self, kind: Kind) -> bool {
        self.on_line(0) == kind && self.eat(kind)
    }

    pub(super) fn expect(&mut self, kind: Kind) -> bool {
        let found = self.eat(kind);
        if !found {
            self.expected(&kind.spelling().map_or("a name".to_owned(), |text| format!("`{text}`")));
        }
        found
    }

    pub(super) fn node(&mut self, kind: Kind, contents: impl FnOnce(&mut Self)) {
        let start = self.mark();
        self.node_at(start, kind, contents);
    }

    /// A node that holds all that was parsed since `start`, and then `contents`.
    pub(super) fn node_at(&mut self, start: Checkpoint, kind: Kind, contents: impl FnOnce(&mut Self)) {
        self.builder.start_node_at(start, kind.raw());
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        if self.deepest > MAX_DEPTH {
            self.give_up();
        } else {
            contents(self);
        }
        self.depth -= 1;
        self.builder.finish_node();
    }

    /// Parses something that may be wrapped again and again with [`Self::link`].
    pub(super) fn chain(&mut self, parse: impl FnOnce(&mut Self, Checkpoint)) {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let start = self.mark();
        parse(self, start);
        self.deepest = self.deepest.max(outer);
    }

    pub(super) fn link(&mut self, start: Checkpoint, kind: Kind, contents: impl FnOnce(&mut Self)) {
        self.deepest += 1;
        self.node_at(start, kind, contents);
    }

    fn give_up(&mut self) {
        self.recovering = false;
        let message = format!("code is nested or chained more than {MAX_DEPTH} deep here; split it up with `let`");
        self.report(ErrorKind::TooDeep, self.range(), message);
        self.gave_up = true;
        self.skip_while(|_| true);
    }

    fn range(&self) -> TextRange {
        let end = TextRange::empty((self.text.len() as u32).into());
        self.lexeme(0).map_or(end, |lexeme| TextRange::new(lexeme.start.into(), lexeme.end.into()))
    }

    fn report(&mut self, kind: ErrorKind, range: TextRange, message: String) {
        if !std::mem::replace(&mut self.recovering, true) && !self.gave_up {
            self.errors.push(SyntaxError { kind, range, message });
        }
        self.builder.start_node(Kind::Error.raw());
        self.builder.finish_node();
    }

    /// Reports a mistake at the current token.
    pub(super) fn error(&mut self, message: &str) {
        let message = self.lexeme(0).and_then(|lexeme| lexeme.error).unwrap_or(message);
        self.report(ErrorKind::Malformed, self.range(), message.to_owned());
    }

    pub(super) fn unsupported(&mut self, what: &str) {
        self.report(ErrorKind::Unsupported, self.range(), format!("{what} not supported"));
    }

    pub(super) fn expected(&mut self, what: &str) {
        if self.on_line(0) != Kind::Eof || self.at == 0 {
            let found: String = self.text().chars().take_while(|&c| c != '\n').take(24).collect();
            return self.error(&format!("expected {what}, found `{found}`"));
        }
        let end = self.lexemes[self.tokens[self.at - 1].lexeme as usize].end;
        self.report(ErrorKind::Malformed, TextRange::empty(end.into()), format!("expected {what}"));
    }

    /// A new statement begins, so the next error is a new mistake.
    pub(super) fn recovered(&mut self) {
        self.recovering = false;
    }

    /// Skips at least one token, and whole brackets at a time.
    pub(super) fn skip_while(&mut self, go_on: impl Fn(&Self) -> bool) {
        self.mark();
        self.builder.start_node(Kind::Error.raw());
        loop {
            (0..=self.closer(0).unwrap_or(0)).for_each(|_| self.bump());
            if self.at(Kind::Eof) || !go_on(self) {
                break;
            }
        }
        self.builder.finish_node();
    }

    pub(super) fn skip_statement(&mut self) {
        self.skip_while(|p| !matches!(p.on_line(0), Kind::Eof | Kind::Semi | Kind::RBrace));
    }
}

fn significant(text: &str, lexemes: &[Lexeme]) -> Vec<Significant> {
    let mut tokens = Vec::with_capacity(lexemes.len());
    let (mut starts_line, mut indent) = (true, 0);
    for (index, lexeme) in lexemes.iter().enumerate() {
        if !lexeme.kind.is_trivia() {
            tokens.push(Significant { kind: lexeme.kind, lexeme: index as u32, starts_line, indent, closer: None });
            starts_line = false;
            continue;
        }
        let trivia = &text[lexeme.start as usize..lexeme.end as usize];
        if let Some(line) = trivia.rsplit_once(['\n', '\r']).map(|(_, line)| line).or((index == 0).then_some(trivia)) {
            starts_line = true;
            indent = line.trim_start_matches('\u{feff}').bytes().map(|b| if b == b'\t' { 4 } else { 1 }).sum();
        }
    }
    tokens
}

/// Fills in `closer`, and tells whether a brace is left open.
fn match_brackets(tokens: &mut [Significant]) -> bool {
    let mut open: Vec<(usize, Kind)> = Vec::new();
    for index in 0..tokens.len() {
        match tokens[index].kind {
            Kind::LParen => open.push((index, Kind::RParen)),
            Kind::LBracket => open.push((index, Kind::RBracket)),
            Kind::LBrace | Kind::HoleStart => open.push((index, Kind::RBrace)),
            Kind::FormatStart => open.push((index, Kind::FormatEnd)),
            closer @ (Kind::RParen | Kind::RBracket | Kind::RBrace | Kind::FormatEnd) => {
                while closer == Kind::RBrace && open.pop_if(|(_, wanted)| *wanted != closer).is_some() {}
                if let Some((opener, _)) = open.pop_if(|(_, wanted)| *wanted == closer) {
                    tokens[opener].closer = Some(index as u32);
                }
            }
            _ => {}
        }
    }
    open.iter().any(|&(_, wanted)| wanted == Kind::RBrace)
}
