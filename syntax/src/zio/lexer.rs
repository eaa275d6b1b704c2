//! Splits text into tokens, every byte into one.

use rowan::{TextRange, TextSize};

use super::{Kind, Token, literal};
use crate::BOM;

pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let tokens = split(text, |_| false);
    if !tokens.last().is_some_and(is_open_string) {
        return tokens;
    }
    // One missing quote turns all later strings inside out. Stop the damage at the next top-level form.
    split(text, |rest| rest.strip_prefix(['\n', '\r']).is_some_and(|line| line.starts_with('(')))
}

pub(super) fn is_open_string(token: &Token) -> bool {
    token.kind == Kind::Unknown && token.text.starts_with('"')
}

/// Whether a symbol, keyword or number stops before this character.
pub fn ends_token(c: char) -> bool {
    is_space(c) || matches!(c, '(' | ')' | '[' | ']' | '{' | '}' | '\'' | '"' | ';' | '#')
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == BOM
}

fn split(text: &str, cuts_string: fn(&str) -> bool) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (kind, len) = if first == '"' { string(rest, cuts_string) } else { token(first, rest) };
        let range = TextRange::at(TextSize::new(at as u32), TextSize::new(len as u32));
        tokens.push(Token { kind, text: &rest[..len], range });
        at += len;
    }
    tokens
}

fn token(first: char, text: &str) -> (Kind, usize) {
    let until = |from: usize, ends: fn(char) -> bool| text[from..].find(ends).map_or(text.len(), |len| from + len);
    let mut later = text.chars().skip(1);
    match (first, later.next()) {
        _ if is_space(first) => (Kind::Whitespace, until(0, |c| !is_space(c))),
        (';', _) => (Kind::Comment, until(0, |c| matches!(c, '\n' | '\r'))),
        ('(', _) => (Kind::LParen, 1),
        (')', _) => (Kind::RParen, 1),
        ('[', _) => (Kind::LBracket, 1),
        (']', _) => (Kind::RBracket, 1),
        ('{', _) => (Kind::LBrace, 1),
        ('}', _) => (Kind::RBrace, 1),
        ('~', Some('@')) => (Kind::Mark, 2),
        ('\'' | '`' | '~', _) => (Kind::Mark, 1),
        ('#', Some('(')) => (Kind::HashParen, 2),
        ('#', Some('{')) => (Kind::HashBrace, 2),
        ('#', Some('\\')) => {
            let len = match later.next() {
                Some('\r') if later.next() == Some('\n') => 4,
                Some(c) if ends_token(c) => 2 + c.len_utf8(),
                _ => until(2, ends_token),
            };
            (if literal::character(&text[..len]).is_some() { Kind::Char } else { Kind::Unknown }, len)
        }
        ('#', _) => (Kind::Unknown, until(1, ends_token)),
        (':', _) => (Kind::Keyword, until(1, ends_token)),
        ('^', Some(c)) if c.is_uppercase() => (Kind::Hint, until(1, ends_token)),
        _ => match &text[..until(0, ends_token)] {
            word @ ("nil" | "true" | "false") => (Kind::Constant, word.len()),
            word if word.parse::<f64>().is_ok() => (Kind::Number, word.len()),
            word => (Kind::Symbol, word.len()),
        },
    }
}

fn string(text: &str, is_cut: fn(&str) -> bool) -> (Kind, usize) {
    let mut is_escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        match c {
            '"' if !is_escaped => return (Kind::String, at + 1),
            _ if is_cut(&text[at..]) => return (Kind::Unknown, at),
            _ => is_escaped = c == '\\' && !is_escaped,
        }
    }
    (Kind::Unknown, text.len())
}
