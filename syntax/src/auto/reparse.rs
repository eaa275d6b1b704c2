//! After an edit inside one declaration, only that is parsed again. The rest of the tree is shared with the old one.

use rowan::{TextRange, TextSize};

use super::lexer::{Lexeme, lex};
use super::{Kind, Parse, parse};
use crate::SyntaxError;

/// Gives just what `parse(new)` would.
pub fn reparse(old: &Parse, old_text: &str, new: &str) -> Parse {
    within_declaration(old, old_text, new).unwrap_or_else(|| parse(new))
}

fn shared_len(old: &[u8], new: &[u8], from_end: bool) -> usize {
    const STRIDE: usize = 256;
    let is_same = |(a, b): &(&[u8], &[u8])| a == b;
    let most = old.len().min(new.len());
    let strides = match from_end {
        true => old.rchunks_exact(STRIDE).zip(new.rchunks_exact(STRIDE)).take_while(is_same).count(),
        false => old.chunks_exact(STRIDE).zip(new.chunks_exact(STRIDE)).take_while(is_same).count(),
    };
    let differs =
        |&at: &usize| if from_end { old[old.len() - 1 - at] != new[new.len() - 1 - at] } else { old[at] != new[at] };
    (strides * STRIDE..most).find(differs).unwrap_or(most)
}

fn within_declaration(old: &Parse, old_text: &str, new: &str) -> Option<Parse> {
    let same_start = shared_len(old_text.as_bytes(), new.as_bytes(), false);
    let same_end = shared_len(&old_text.as_bytes()[same_start..], &new.as_bytes()[same_start..], true);
    let edited = TextRange::new((same_start as u32).into(), ((old_text.len() - same_end) as u32).into());
    let (index, element) = old.root().elements().enumerate().find(|(_, element)| {
        element.as_node().is_some_and(|node| node.range().contains_range(edited) && edited.end() < node.range().end())
    })?;
    let node = element.into_node()?;
    let (range, start) = (node.range(), usize::from(node.range().start()));

    // What comes before may look at its first words, and a mistake elsewhere may reach into it.
    let is_apart = matches!(node.kind(), Kind::Function | Kind::Struct | Kind::Enum | Kind::Spec | Kind::Ext)
        && node.header().end() < edited.start()
        && (start == 0 || old_text[..start].ends_with('\n'))
        && old_text[range.end().into()..].starts_with('\n')
        && old.errors.iter().all(|error| range.start() < error.range.start() && error.range.end() < range.end());
    let text = new.get(start..new.len() - (old_text.len() - usize::from(range.end()))).filter(|_| is_apart)?;
    if !is_sealed(&old_text[range]) || !is_sealed(text) {
        return None;
    }
    let own = parse(text);
    let is_whole = own
        .errors
        .iter()
        .all(|error| error.kind != crate::ErrorKind::TooDeep && error.range.end() < TextSize::of(text));
    let replacement = own.root().nodes().next().filter(|new| is_whole && new.range().len() == TextSize::of(text))?;
    let errors = own.errors.iter().map(|error| SyntaxError { range: error.range + range.start(), ..error.clone() });
    Some(Parse { tree: old.tree.replace_child(index, replacement.green().into()), errors: errors.collect() })
}

/// Whether it ends with the brace that closes its first, and no string or comment runs on from it.
fn is_sealed(text: &str) -> bool {
    let (lexemes, mut depth) = (lex(text), 0);
    let is_inside = |lexeme: &&Lexeme| {
        depth +=
            i32::from(matches!(lexeme.kind, Kind::LBrace | Kind::HoleStart)) - i32::from(lexeme.kind == Kind::RBrace);
        lexeme.error.is_none() && (depth > 0 || lexeme.kind != Kind::RBrace)
    };
    let count = lexemes.iter().take_while(is_inside).count();
    count + 1 == lexemes.len() && lexemes[count].kind == Kind::RBrace && depth == 0
}
