//! Text to tokens. Every byte lands in exactly one token.
//!
//! `>` and `?` are never joined to a following `>`, `=` or `?` here, since types end and begin with them.

use super::{Kind, literal};

#[derive(Debug, Clone, Copy)]
pub(super) struct Lexeme {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    pub error: Option<&'static str>,
}

pub(super) fn lex(text: &str) -> Vec<Lexeme> {
    let mut lexer = Lexer { text, at: 0, start: 0, out: Vec::with_capacity(text.len() / 3), formats: Vec::new() };
    while lexer.at < text.len() {
        match lexer.formats.last() {
            Some(&Format { quote, braces: 0, .. }) => lexer.format_piece(quote),
            _ => lexer.token(),
        }
    }
    if let Some(open) = lexer.formats.first() {
        lexer.out[open.opener].error = Some(UNCLOSED_STRING);
    }
    lexer.out
}

const UNCLOSED_STRING: &str = "this string is never closed";

struct Lexer<'a> {
    text: &'a str,
    start: usize,
    at: usize,
    out: Vec<Lexeme>,
    /// The interpolated strings that are open, outermost first.
    formats: Vec<Format>,
}

struct Format {
    opener: usize,
    quote: Quote,
    /// How many braces deep we are inside a `${...}` of this string.
    braces: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Quote {
    Single,
    Triple,
    Backtick,
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | '\u{feff}')
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Eats `mark` if a character that passes `test` follows it.
    fn eat_before(&mut self, mark: &str, test: impl Fn(char) -> bool) -> bool {
        self.rest().strip_prefix(mark).is_some_and(|after| after.starts_with(test)) && self.eat(mark)
    }

    fn eat_while(&mut self, test: impl Fn(char) -> bool) {
        self.at += self.rest().find(|c| !test(c)).unwrap_or(self.rest().len());
    }

    fn bump(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    fn lexed(&self) -> &'a str {
        &self.text[self.start..self.at]
    }

    fn push(&mut self, kind: Kind, error: Option<&'static str>) {
        self.out.push(Lexeme { kind, start: self.start as u32, end: self.at as u32, error });
        self.start = self.at;
    }

    fn token(&mut self) {
        let Some(first) = self.bump() else { return };
        match first {
            _ if is_space(first) => {
                self.eat_while(is_space);
                self.push(Kind::Whitespace, None);
            }
            '/' if self.eat("/") => {
                self.eat_while(|c| c != '\n' && c != '\r');
                self.push(Kind::Comment, None);
            }
            '/' if self.eat("*") => self.until("*/", Kind::Comment, "this comment is never closed"),
            'c' if self.eat("\"") => self.until("\"", Kind::String, UNCLOSED_STRING),
            'f' if self.eat("\"") => {
                let quote = self.quote();
                self.open_format(quote);
            }
            '`' => self.open_format(Quote::Backtick),
            '"' => {
                let quote = self.quote();
                self.string_text(quote, false);
                let closed = self.close(quote);
                self.push(Kind::String, (!closed).then_some(UNCLOSED_STRING));
            }
            '\'' => self.character(),
            '0'..='9' => self.number(),
            _ if starts_name(first) => {
                self.eat_while(continues_name);
                while self.eat_before("-", starts_name) {
                    self.eat_while(continues_name);
                }
                self.push(Kind::of_word(self.lexed()), None);
            }
            _ => {
                let kind = self.punctuation(first);
                self.push(kind, (kind == Kind::Unknown).then_some("this character has no meaning here"));
            }
        }
    }

    fn punctuation(&mut self, first: char) -> Kind {
        let (alone, longer): (Kind, &[Kind]) = match first {
            '(' => (Kind::LParen, &[]),
            ')' => (Kind::RParen, &[]),
            '[' => (Kind::LBracket, &[]),
            ']' => (Kind::RBracket, &[]),
            '{' | '}' => {
                if let Some(format) = self.formats.last_mut() {
                    format.braces = if first == '{' { format.braces + 1 } else { format.braces - 1 };
                }
                return if first == '{' { Kind::LBrace } else { Kind::RBrace };
            }
            ',' => (Kind::Comma, &[]),
            ';' => (Kind::Semi, &[]),
            ':' => (Kind::Colon, &[]),
            '?' => (Kind::Question, &[]),
            '>' => (Kind::Gt, &[]),
            '~' => (Kind::Tilde, &[]),
            '.' => (Kind::Dot, &[Kind::DotDotEq, Kind::DotDot]),
            '+' => (Kind::Plus, &[Kind::PlusEq]),
            '-' => (Kind::Minus, &[Kind::MinusEq, Kind::Arrow]),
            '*' => (Kind::Star, &[Kind::StarEq]),
            '/' => (Kind::Slash, &[Kind::SlashEq]),
            '%' => (Kind::Percent, &[Kind::PercentEq]),
            '^' => (Kind::Caret, &[Kind::CaretEq]),
            '!' => (Kind::Bang, &[Kind::NotEq]),
            '&' => (Kind::Amp, &[Kind::AmpEq, Kind::AndAnd]),
            '|' => (Kind::Pipe, &[Kind::PipeEq, Kind::OrOr]),
            '=' => (Kind::Eq, &[Kind::EqEq, Kind::FatArrow]),
            '<' => (Kind::Lt, &[Kind::ShlEq, Kind::Shl, Kind::LtEq]),
            '#' => (Kind::Hash, &[Kind::HashIf, Kind::HashFor, Kind::HashIs]),
            _ => (Kind::Unknown, &[]),
        };
        longer.iter().copied().find(|kind| kind.spelling().is_some_and(|text| self.eat(&text[1..]))).unwrap_or(alone)
    }

    fn until(&mut self, closer: &str, kind: Kind, unclosed: &'static str) {
        let found = self.rest().find(closer);
        self.at = found.map_or(self.text.len(), |offset| self.at + offset + closer.len());
        self.push(kind, found.is_none().then_some(unclosed));
    }

    fn character(&mut self) {
        while !self.rest().starts_with(['\n', '\r']) {
            match self.bump() {
                Some('\\') => _ = self.bump(),
                Some('\'') | None => break,
                Some(_) => {}
            }
        }
        self.push(Kind::Char, literal::character(self.lexed()).err());
    }

    fn number(&mut self) {
        let is_digit = |c: char| c.is_ascii_digit();
        if self.out.last().is_some_and(|last| last.kind == Kind::Dot) {
            self.eat_while(is_digit);
            return self.push(Kind::Int, literal::integer(self.lexed()).err());
        }
        let decimal = !(self.lexed() == "0" && self.rest().starts_with(['x', 'X', 'b', 'B']));
        self.eat_while(|c| is_digit(c) || c == '_');
        if decimal && self.eat_before(".", is_digit) {
            self.eat_while(|c| is_digit(c) || c == '_');
        }
        _ = decimal && ["e-", "e+", "E-", "E+"].iter().any(|mark| self.eat_before(mark, is_digit));
        self.eat_while(continues_name);
        let text = self.lexed();
        if decimal && text.contains(['.', 'e', 'E', 'f', 'd']) {
            self.push(Kind::Float, literal::float(text).err());
        } else {
            self.push(Kind::Int, literal::integer(text).err());
        }
    }

    /// Reads the rest of an opening `"`.
    fn quote(&mut self) -> Quote {
        if self.eat("\"\"") { Quote::Triple } else { Quote::Single }
    }

    fn open_format(&mut self, quote: Quote) {
        self.formats.push(Format { opener: self.out.len(), quote, braces: 0 });
        self.push(Kind::FormatStart, None);
    }

    fn at_close(&self, quote: Quote) -> bool {
        match quote {
            Quote::Single => self.rest().starts_with('"'),
            Quote::Triple => self.rest().starts_with("\"\"\"") && !self.rest().starts_with("\"\"\"\""),
            Quote::Backtick => self.rest().starts_with('`'),
        }
    }

    fn close(&mut self, quote: Quote) -> bool {
        let found = self.at_close(quote);
        if found {
            self.at += if quote == Quote::Triple { 3 } else { 1 };
        }
        found
    }

    fn string_text(&mut self, quote: Quote, interpolated: bool) {
        let at_hole =
            |rest: &str| rest.strip_prefix('$').is_some_and(|r| r.starts_with(|c| c == '{' || starts_name(c)));
        while !(self.at_close(quote) || interpolated && at_hole(self.rest())) {
            match self.bump() {
                Some('\\') if quote != Quote::Backtick => _ = self.bump(),
                Some(_) => {}
                None => break,
            }
        }
    }

    fn format_piece(&mut self, quote: Quote) {
        if self.close(quote) {
            self.formats.pop();
            self.push(Kind::FormatEnd, None);
        } else if self.eat("${") {
            if let Some(format) = self.formats.last_mut() {
                format.braces = 1;
            }
            self.push(Kind::HoleStart, None);
        } else if self.eat_before("$", starts_name) {
            self.push(Kind::Dollar, None);
            loop {
                self.eat_while(continues_name);
                self.push(Kind::Ident, None);
                if !self.eat_before(".", starts_name) {
                    break;
                }
                self.push(Kind::Dot, None);
            }
        } else {
            self.string_text(quote, true);
            self.push(Kind::FormatText, None);
        }
    }
}
