//! How a file's text has drifted from the text that a board runs.

use std::collections::HashSet;
use std::sync::Arc;

use autolive_base::{Db, File, Hash, TextRange, TextSize};
use autolive_syntax::auto::{Element, Kind, Node, parse};
use autolive_syntax::zio;

/// A file as the board runs it.
pub struct Baseline {
    text: Arc<str>,
    declarations: HashSet<Hash>,
}

impl Baseline {
    pub fn new(text: Arc<str>, is_zio: bool) -> Baseline {
        let all = if is_zio { forms(zio::parse(&text).root()) } else { declarations(parse(&text).root()) };
        Baseline { text, declarations: all.into_iter().map(|(hash, _)| hash).collect() }
    }

    /// The headers of the declarations and top-level statements that differ in more than comments and layout.
    pub fn changes(&self, db: &dyn Db, file: File) -> Vec<TextRange> {
        if *self.text == *file.text(db) {
            return Vec::new();
        }
        let all = match file.is_zio(db) {
            true => forms(autolive_zio_db::parse(db, file).root()),
            false => declarations(autolive_auto::parse(db, file).root()),
        };
        all.into_iter().filter(|(hash, _)| !self.declarations.contains(hash)).map(|(_, header)| header).collect()
    }
}

fn forms(parent: zio::Node) -> Vec<(Hash, TextRange)> {
    let own = |node: zio::Node| match node
        .nodes()
        .next()
        .and_then(|head| head.token(zio::Kind::Symbol))
        .map(|head| head.text)
    {
        Some("do" | "module") => forms(node),
        _ => vec![(Hash::of(&zio::lower(node).0), TextRange::empty(node.range().start()))],
    };
    parent.nodes().flat_map(own).collect()
}

fn declarations(root: Node) -> Vec<(Hash, TextRange)> {
    let mut found = Vec::new();
    for node in root.nodes().filter(|node| node.kind() != Kind::Use) {
        let has_methods = matches!(node.kind(), Kind::Struct | Kind::Enum | Kind::Spec | Kind::Ext);
        let mut own = Vec::new();
        tokens(node, has_methods, &mut own);
        found.push((Hash::of(&own), node.header()));
        for method in node.nodes().filter(|child| has_methods && child.kind() == Kind::Function) {
            let owner = node.nodes().find(|child| child.kind().is_type()).unwrap_or(node).token(Kind::Ident);
            let mut own = Vec::from_iter(owner.map(|name| name.text));
            tokens(method, false, &mut own);
            found.push((Hash::of(&own), method.header()));
        }
    }
    found
}

fn tokens<'a>(node: Node<'a>, skips_methods: bool, found: &mut Vec<&'a str>) {
    for element in node.elements() {
        match element {
            Element::Node(child) if skips_methods && child.kind() == Kind::Function => {}
            Element::Node(child) => tokens(child, false, found),
            Element::Token(token) => found.extend((!token.kind.is_trivia()).then_some(token.text)),
        }
    }
}

/// Where a line of the old text is now, without its indentation. Lines count from 0. `None` once it has been edited.
pub fn follow_line(old: &str, line: usize, new: &str) -> Option<TextRange> {
    let (old, lines) = (Vec::from_iter(old.lines().map(str::trim)), Vec::from_iter(new.split('\n')));
    let wanted = *old.get(line)?;
    // Among lines with the same text, it is the one that has kept the most of its neighbours.
    let kept = |at: usize| {
        let before = old[..line].iter().rev().zip(lines[..at].iter().rev());
        let after = old[line..].iter().zip(&lines[at..]);
        let is_same = |(old, new): &(&&str, &&str)| **old == new.trim();
        before.take(20).take_while(is_same).count() + after.take(20).take_while(is_same).count()
    };
    let namesakes = (0..lines.len()).filter(|&at| lines[at].trim() == wanted);
    let at = namesakes.max_by_key(|&at| (kept(at), std::cmp::Reverse(at.abs_diff(line))))?;
    let start =
        lines[..at].iter().map(|line| line.len() + 1).sum::<usize>() + lines[at].len() - lines[at].trim_start().len();
    Some(TextRange::at((start as u32).into(), TextSize::of(wanted)))
}
