//! What can be folded, and how a selection grows.

use autolive_base::{Db, File, TextRange};
use autolive_syntax::{Element, Node};

use crate::Cursor;
use crate::cursor::line_before;
use crate::language::{Classified, Part};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FoldKind {
    /// The range ends on the last line of the content, so a closing bracket stays in sight.
    Brackets,
    Comment,
    Imports,
}

/// Those that span lines, in order.
pub fn folds(db: &dyn Db, file: File) -> Vec<(TextRange, FoldKind)> {
    let (text, mut found) = (file.text(db), Vec::new());
    match file.is_zio(db) {
        true => gather(text, autolive_zio_db::parse(db, file).root(), &mut found),
        false => gather(text, autolive_auto::parse(db, file).root(), &mut found),
    }
    found.retain(|&(range, _)| text[range].contains('\n'));
    found.sort_by_key(|(range, _)| range.start());
    found
}

fn gather<K: Classified>(text: &str, node: Node<K>, found: &mut Vec<(TextRange, FoldKind)>) {
    let (mut opener, mut run) = (None, None::<(TextRange, FoldKind)>);
    for element in node.elements() {
        let (kind, range) = match element {
            Element::Node(child) => (child.kind().part(), child.range()),
            Element::Token(token) => (token.kind.part(), token.range),
        };
        element.into_node().inspect(|&child| gather(text, child, found));
        let starts_line = || line_before(text, range.start()).trim_start().is_empty();
        let own = match kind {
            Part::Space if text[range].matches('\n').count() < 2 => continue,
            Part::Comment if text[range].contains('\n') || starts_line() => Some(FoldKind::Comment),
            Part::Import => Some(FoldKind::Imports),
            _ => None,
        };
        run = match run {
            Some((earlier, kind)) if Some(kind) == own => Some((earlier.cover(range), kind)),
            ended => {
                found.extend(ended);
                own.map(|kind| (range, kind))
            }
        };
        match kind {
            Part::Opener => opener = Some(range.start()),
            Part::Closer if let Some(start) = opener.take() => {
                let content = text[TextRange::new(start, range.start())].trim_end();
                found.push((TextRange::at(start, (content.len() as u32).into()), FoldKind::Brackets));
            }
            _ => {}
        }
    }
    found.extend(run);
}

/// From the token at the cursor to the whole file, each larger than the last.
pub fn selections(db: &dyn Db, cursor: Cursor) -> Vec<TextRange> {
    match cursor.file.is_zio(db) {
        true => enclosing(autolive_zio_db::parse(db, cursor.file).root(), cursor),
        false => enclosing(autolive_auto::parse(db, cursor.file).root(), cursor),
    }
}

fn enclosing<K: Classified>(root: Node<K>, cursor: Cursor) -> Vec<TextRange> {
    let sides = [Some(cursor.offset), cursor.offset.checked_sub(1.into())].into_iter().flatten();
    let best = sides
        .filter_map(|at| root.token_at(at))
        .min_by_key(|(_, token)| (token.kind.part() != Part::Word, token.kind.part() == Part::Space));
    let (path, token) = best.map_or((vec![root], None), |(path, token)| (path, Some(token)));
    let token = token.filter(|token| token.kind.part() != Part::Space).map(|token| token.range);
    let mut ranges: Vec<_> = token.into_iter().chain(path.iter().rev().map(|node| node.range())).collect();
    ranges.dedup();
    ranges
}
