//! The values of literal tokens. A line end in one is `\n`, however the file was saved.

use smol_str::SmolStr;

use super::FormKind;

pub(super) fn number(token: &str) -> FormKind {
    let float = |value: f64| FormKind::Float(if value.is_nan() { f64::NAN } else { value }.to_bits());
    token.parse().map(FormKind::Int).or_else(|_| token.parse().map(float)).unwrap_or(FormKind::Error)
}

pub(super) fn character(token: &str) -> Option<char> {
    match token.strip_prefix("#\\")? {
        "space" => Some(' '),
        "newline" | "\r\n" => Some('\n'),
        "tab" => Some('\t'),
        one => one.parse().ok(),
    }
}

pub(super) fn string(token: &str) -> SmolStr {
    let inside = &token[1..token.len() - 1];
    if !inside.contains(['\\', '\r']) {
        return inside.into();
    }
    let (mut value, mut chars) = (String::with_capacity(inside.len()), inside.chars().peekable());
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => match chars.next_if(|c| matches!(c, 'n' | 't' | 'r' | '\\' | '"')) {
                Some('n') => '\n',
                Some('t') => '\t',
                Some('r') => '\r',
                other => other.unwrap_or('\\'),
            },
            '\r' => chars.next_if_eq(&'\n').unwrap_or('\n'),
            _ => c,
        });
    }
    value.into()
}
