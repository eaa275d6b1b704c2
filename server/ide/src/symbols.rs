//! The declarations of a file or of a program, and the meaning of each name for colouring.

use autolive_base::{Db, Effort, File, Occurrence, Outline, Role, Span, SymbolKind, TextRange};

use crate::language::{module_name, occurrences, outline};
use crate::matching::Query;

pub fn in_file(db: &dyn Db, file: File) -> &[Outline] {
    outline(db, file)
}

#[derive(Debug)]
pub struct Match {
    /// Lower is better.
    pub rank: u8,
    pub name: String,
    pub kind: SymbolKind,
    pub container: String,
    pub place: Span,
}

/// The best of those whose names have the letters of the query, in order.
pub fn matching(db: &dyn Db, files: &[File], query: &str, most: usize) -> Vec<Match> {
    let (query, mut found) = (Query::new(query), Vec::new());
    let mut work: Vec<_> = files.iter().rev().map(|&file| (file, None, outline(db, file))).collect();
    while let Some((file, owner, items)) = work.pop() {
        for item in items {
            let rank = query.rank(&item.name).filter(|_| item.kind != SymbolKind::Extension);
            found.extend(rank.map(|rank| (rank, file, owner, item)));
            work.extend((!item.children.is_empty()).then_some((file, Some(&item.name), &item.children[..])));
        }
    }
    found.sort_by_key(|&(rank, ..)| rank);
    let described = found.into_iter().take(most).map(|(rank, file, owner, item)| Match {
        rank,
        name: item.name.clone(),
        kind: item.kind,
        container: owner.map_or_else(|| module_name(db, file), String::as_str).to_owned(),
        place: Span { file, range: item.name_range },
    });
    described.collect()
}

/// One for each name in the range, in order. `self` is left to the editor's own grammar, which has it as a keyword.
pub fn names(db: &dyn Db, file: File, range: TextRange) -> Vec<Occurrence> {
    let mut found = occurrences(db, file, &[range], Effort::Quick);
    found.retain(|found| file.is_zio(db) || &file.text(db)[found.range] != "self");
    found.dedup_by(|later, first| {
        let is_same = later.range == first.range;
        if is_same && later.role == Role::Defines {
            *first = *later;
        }
        is_same
    });
    found
}
