//! After an edit inside one declaration, only that is parsed again. The rest of the tree is shared with the old one.

use rowan::TextSize;

use super::lexer::{Lexeme, lex};
use super::{Kind, Parse, parse};
use crate::{Change, SyntaxError};

/// Gives just what `parse(new)` would.
pub fn reparse(old: &Parse, old_text: &str, new: &str) -> Parse {
    within_declaration(old, old_text, new).unwrap_or_else(|| parse(new))
}

fn within_declaration(old: &Parse, old_text: &str, new: &str) -> Option<Parse> {
    let edited = Change::between(old_text, new).old;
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
