//! Builds the tree, with a stack of its own in place of recursion. Layout counts only where brackets do not pair up:
//! then an opener in the first column starts a new top-level form, so a half-typed form spoils no other.

use rowan::{GreenNode, GreenToken, NodeOrToken, TextRange};

use super::brackets::{Outlook, survey};
use super::lexer::{self, is_open_string};
use super::{Kind, Parse, Token};
use crate::{ErrorKind, MAX_DEPTH, SyntaxError};

pub(super) fn parse(text: &str) -> Parse {
    let tokens = lexer::tokens(text);
    let mut parser = Parser { tokens: &tokens, outlooks: survey(&tokens), ..Parser::default() };
    while parser.at < tokens.len() {
        parser.step();
    }
    parser.abandon_all();
    parser.errors.sort_by_key(|error| error.range.start());
    let is_unfinished = !parser.errors.is_empty() && parser.errors.len() == parser.missing_ends;
    Parse { tree: GreenNode::new(Kind::File.raw(), parser.children), errors: parser.errors, is_unfinished }
}

#[derive(Default)]
struct Parser<'a> {
    tokens: &'a [Token<'a>],
    outlooks: Vec<Outlook>,
    at: usize,
    open: Vec<Open>,
    /// How many of `open` are brackets.
    brackets: i32,
    /// Those of the file, then those of each open node.
    children: Vec<NodeOrToken<GreenNode, GreenToken>>,
    errors: Vec<SyntaxError>,
    /// How many of the errors more text could put right.
    missing_ends: usize,
}

/// A node that has begun.
struct Open {
    kind: Kind,
    /// None after a quote mark.
    closer: Option<Kind>,
    first_token: usize,
    first_child: usize,
    forms: usize,
}

impl Parser<'_> {
    fn step(&mut self) {
        let token = self.tokens[self.at];
        if self.outlooks[self.at].looks_top_level && self.is_in_broken_form() {
            self.abandon_all();
        }
        match (token.kind, token.kind.opens()) {
            (kind, _) if kind.is_trivia() => self.take(),
            (kind, _) if kind.is_closer() => self.close(token),
            (Kind::Mark, _) | (_, Some(_)) if self.open.len() >= MAX_DEPTH as usize => self.skip_too_deep(),
            (Kind::Mark, _) => self.begin(Kind::Quoted, None),
            (_, Some((kind, closer))) => self.begin(kind, Some(closer)),
            _ => self.atom(token),
        }
    }

    fn is_in_broken_form(&self) -> bool {
        let innermost = self.open.iter().rfind(|open| open.closer.is_some());
        innermost.is_some_and(|open| !self.outlooks[open.first_token].is_sound)
    }

    fn take(&mut self) {
        let token = self.tokens[self.at];
        self.children.push(GreenToken::new(token.kind.raw(), token.text).into());
        self.at += 1;
    }

    fn wrap(&mut self, kind: Kind, first_child: usize) {
        let node = GreenNode::new(kind.raw(), self.children.drain(first_child..));
        self.children.push(node.into());
    }

    fn error(&mut self, range: TextRange, message: impl Into<String>) {
        self.errors.push(SyntaxError { kind: ErrorKind::Malformed, range, message: message.into() });
    }

    fn begin(&mut self, kind: Kind, closer: Option<Kind>) {
        self.open.push(Open { kind, closer, first_token: self.at, first_child: self.children.len(), forms: 0 });
        self.brackets += i32::from(closer.is_some());
        self.take();
    }

    /// Makes a form of the last children, which completes the quote marks before it.
    fn end_form(&mut self, kind: Kind, first_child: usize) {
        self.wrap(kind, first_child);
        while let Some(quoted) = self.open.pop_if(|open| open.closer.is_none()) {
            self.wrap(quoted.kind, quoted.first_child);
        }
        if let Some(open) = self.open.last_mut() {
            open.forms += 1;
        }
    }

    fn end_innermost(&mut self) {
        if let Some(open) = self.open.pop() {
            self.brackets -= i32::from(open.closer.is_some());
            self.end_form(open.kind, open.first_child);
        }
    }

    fn atom(&mut self, token: Token) {
        let first_child = self.children.len();
        self.take();
        match token.kind {
            Kind::Hint => self.hinted_symbol(token),
            Kind::Unknown if is_open_string(&token) => {
                self.missing_ends += 1;
                self.error(TextRange::at(token.range.start(), 1.into()), "this string has no closing `\"`");
            }
            Kind::Unknown if token.text.starts_with("#\\") => self.error(
                token.range,
                format!("unknown character `{}`; the names are `space`, `newline` and `tab`", token.text),
            ),
            Kind::Unknown => self.error(token.range, "`#` can only start `#(`, `#{` or a character such as `#\\a`"),
            _ => {}
        }
        self.end_form(Kind::Atom, first_child);
    }

    fn hinted_symbol(&mut self, hint: Token) {
        match self.tokens[self.at..].iter().position(|token| !token.kind.is_trivia()) {
            Some(trivia) if self.tokens[self.at + trivia].kind == Kind::Symbol => {
                (0..=trivia).for_each(|_| self.take());
            }
            next => {
                self.missing_ends += usize::from(next.is_none());
                self.error(hint.range, format!("expected a name after the type hint `{}`", hint.text));
            }
        }
    }

    /// A closer of the wrong kind is one too many, one too early or a slip, as the count of those to come suggests.
    fn close(&mut self, token: Token) {
        let errors = self.errors.len();
        while let Some(open) = self.open.last() {
            let (opener, spare) = (self.tokens[open.first_token], self.outlooks[self.at].spare_closers);
            match open.closer {
                Some(closer) if closer == token.kind => {
                    if open.kind == Kind::Map && open.forms % 2 == 1 {
                        self.error(opener.range.cover(token.range), "this map has a key without a value");
                    }
                }
                Some(_) if spare > self.brackets => break,
                Some(closer) if spare == self.brackets || self.brackets == 1 => {
                    let (expected, opener, found) = (spelling(closer), opener.text, token.text);
                    self.error(token.range, format!("expected `{expected}` to close `{opener}`, found `{found}`"));
                }
                _ => {
                    self.before_trivia(Self::abandon_innermost);
                    continue;
                }
            }
            self.take();
            return self.end_innermost();
        }
        if self.errors.len() == errors {
            self.error(token.range, format!("unexpected `{}`, which closes nothing", token.text));
        }
        self.take();
        self.wrap(Kind::Error, self.children.len() - 1);
    }

    fn abandon_all(&mut self) {
        let errors = self.errors.len();
        self.before_trivia(|parser| {
            while !parser.open.is_empty() {
                parser.abandon_innermost();
            }
        });
        // The closers are probably there, inside the string.
        if self.tokens[..self.at].iter().rfind(|token| !token.kind.is_trivia()).is_some_and(is_open_string) {
            self.errors.truncate(errors);
        }
        self.missing_ends += self.errors.len() - errors;
    }

    fn trivia_behind(&self) -> usize {
        self.tokens[..self.at].iter().rev().take_while(|token| token.kind.is_trivia()).count()
    }

    /// A node without a closer ends with its last form: the comments after that belong to what follows.
    fn before_trivia(&mut self, end: fn(&mut Self)) {
        let count = self.trivia_behind();
        let trivia = self.children.split_off(self.children.len() - count);
        end(self);
        self.children.extend(trivia);
    }

    fn abandon_innermost(&mut self) {
        let Some(open) = self.open.last() else { return };
        let Token { text, range, .. } = self.tokens[open.first_token];
        match open.closer {
            Some(closer) => self.error(range, format!("this `{text}` has no closing `{}`", spelling(closer))),
            None => self.error(range, format!("expected a form after the quote mark {text}")),
        }
        self.end_innermost();
    }

    /// Takes one form, without giving it any structure.
    fn skip_too_deep(&mut self) {
        let (first_child, range, mut depth) = (self.children.len(), self.tokens[self.at].range, 0);
        while let Some(Token { kind, .. }) = self.tokens.get(self.at).filter(|it| depth > 0 || !it.kind.is_closer()) {
            depth += i32::from(kind.is_opener()) - i32::from(kind.is_closer());
            self.take();
            if depth == 0 && !kind.is_trivia() && !matches!(kind, Kind::Mark | Kind::Hint) {
                break;
            }
        }
        // Trivia at the end stays outside, as it does for any other form.
        let count = self.trivia_behind();
        self.children.truncate(self.children.len() - count);
        self.at -= count;
        self.wrap(Kind::Error, first_child);
        self.end_form(Kind::Atom, first_child);
        let message = format!("forms are nested more than {MAX_DEPTH} deep here");
        self.errors.push(SyntaxError { kind: ErrorKind::TooDeep, range, message });
    }
}

fn spelling(closer: Kind) -> char {
    match closer {
        Kind::RBracket => ']',
        Kind::RBrace => '}',
        _ => ')',
    }
}
