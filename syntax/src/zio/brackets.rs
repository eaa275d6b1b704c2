//! What the parser needs to know about the text ahead, to tell which bracket is at fault when they do not pair up.

use super::{Kind, Token};

/// One for each token.
#[derive(Clone, Copy, Default)]
pub(super) struct Outlook {
    /// An opener whose closer is there, with all brackets between them in pairs.
    pub(super) is_sound: bool,
    /// An opener in the first column.
    pub(super) looks_top_level: bool,
    /// Closers less openers, from this token to the next that looks top-level.
    pub(super) spare_closers: i32,
}

pub(super) fn survey(tokens: &[Token]) -> Vec<Outlook> {
    let mut outlooks = vec![Outlook::default(); tokens.len()];
    let mut open: Vec<(usize, Kind)> = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if let Some((_, closer)) = token.kind.opens() {
            open.push((index, closer));
            let starts_line = |before: &Token| before.kind.is_trivia() && before.text.ends_with(['\n', '\r']);
            outlooks[index].looks_top_level = tokens[..index].last().is_some_and(starts_line);
        } else if token.kind.is_closer() {
            match open.pop() {
                Some((opener, closer)) if closer == token.kind => outlooks[opener].is_sound = true,
                _ => open.clear(),
            }
        }
    }
    let mut spare = 0;
    for (token, outlook) in tokens.iter().zip(&mut outlooks).rev() {
        spare += i32::from(token.kind.is_closer()) - i32::from(token.kind.is_opener());
        outlook.spare_closers = spare;
        if outlook.looks_top_level {
            spare = 0;
        }
    }
    outlooks
}
