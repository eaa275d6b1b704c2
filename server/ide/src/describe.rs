//! An entity as text: its declaration in one line, and its documentation.

use autolive_auto::{Callee, Entity, source_text};
use autolive_base::{Db, SymbolKind, TextRange};
use autolive_syntax::auto::{Kind, Node};

use crate::cursor::{line_before, written_type};

/// An entity with the node that declares it.
pub(crate) struct Declared<'a, 'db> {
    db: &'db dyn Db,
    entity: &'a Entity<'db>,
    text: &'db str,
    pub node: Option<Node<'db>>,
}

impl<'a, 'db> Declared<'a, 'db> {
    pub(crate) fn new(db: &'db dyn Db, entity: &'a Entity<'db>) -> Self {
        let place = entity.place.filter(|_| entity.kind != SymbolKind::Module);
        let path = place.map(|place| place.syntax(db)).unwrap_or_default();
        let node = path.into_iter().rfind(|node| node.kind() != Kind::Names);
        Declared { db, entity, text: place.map_or("", |place| source_text(db, place.decl.file(db))), node }
    }

    /// Whether it is one of the library's handles, whose fields no program can see.
    pub(crate) fn is_opaque(&self) -> bool {
        self.entity.type_in(self.db).is_some_and(|ty| ty.is_handle(self.db))
    }

    /// On one line.
    pub(crate) fn excerpt(&self, range: TextRange) -> String {
        let lines = self.text[range].lines().map(|line| line.split_once(" //").map_or(line, |(code, _)| code).trim());
        let joined = Vec::from_iter(lines).join(" ");
        if self.text[range].contains('\n') {
            joined.replace("( ", "(").replace(", )", ")").replace(" )", ")")
        } else {
            self.text[range].to_owned()
        }
    }

    pub(crate) fn header(&self) -> String {
        self.node.map_or_else(|| self.entity.name.to_string(), |node| self.excerpt(node.header()))
    }

    /// As inferred, unless that leaves out something which is written.
    pub(crate) fn type_text(&self) -> Option<String> {
        let written = self.node.filter(|node| node.kind() != Kind::Loop).and_then(written_type);
        let inferred = self.entity.type_in(self.db);
        match written {
            Some(written) if inferred.is_none_or(|ty| ty.has_error(self.db)) => Some(self.excerpt(written.range())),
            _ => inferred.map(|ty| ty.display(self.db)),
        }
    }

    /// What follows the `=`, if it is short.
    pub(crate) fn value(&self) -> Option<String> {
        let equals = self.node?.token(Kind::Eq)?.range.end();
        let value = self.node?.nodes().find(|child| child.range().start() >= equals)?.range();
        (value.len() <= 120.into()).then(|| self.excerpt(value))
    }

    /// Such as `mut speed int = 0` or `let limit float`.
    pub(crate) fn variable(&self) -> String {
        use Kind::*;
        let is_mark = |kind| matches!(kind, PubKw | LetKw | VarKw | ConstKw | SharedKw | MutKw | MoveKw);
        let marks =
            self.node.into_iter().flat_map(Node::tokens).filter(|token| is_mark(token.kind)).map(|token| token.text);
        let name =
            Some(&*self.entity.name).filter(|name| self.node.is_some() || !name.is_empty() && !name.starts_with('_'));
        let default = self.value().filter(|_| matches!(self.entity.kind, SymbolKind::Parameter | SymbolKind::Field));
        let words =
            marks.chain(name).map(str::to_owned).chain(self.type_text()).chain(default.map(|it| format!("= {it}")));
        Vec::from_iter(words).join(" ")
    }

    /// The `///` comments above it.
    pub(crate) fn docs(&self) -> String {
        let Some(start) = self.node.map(|node| node.range().start()) else { return String::new() };
        if !line_before(self.text, start).trim().is_empty() {
            return String::new();
        }
        let above =
            self.text[..start.into()].rsplit('\n').skip(1).map_while(|line| line.trim_start().strip_prefix("///"));
        let mut lines: Vec<_> = above.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        lines.reverse();
        lines.join("\n")
    }
}

/// A signature with the types of one call, and the range of each parameter in it.
pub(crate) fn signature(db: &dyn Db, callee: Callee) -> (String, Vec<TextRange>) {
    let entity = callee.entity(db);
    let name = entity.as_ref().map_or("", |entity| &entity.name);
    let mut text = match callee {
        Callee::Function(_) => format!("fn {name}("),
        Callee::Constructor(..) => format!("{name}("),
        Callee::Value(_) => "fn(".to_owned(),
    };
    let mut ranges = Vec::new();
    for parameter in callee.parameters(db) {
        text.push_str(if ranges.is_empty() { "" } else { ", " });
        let own = Declared::new(db, &parameter).variable();
        ranges.push(TextRange::at((text.len() as u32).into(), (own.len() as u32).into()));
        text.push_str(&own);
    }
    text.push(')');
    let written =
        || entity.as_ref().filter(|it| it.kind.is_callable()).and_then(|it| Declared::new(db, it).type_text());
    let result = callee.result(db).filter(|ty| !ty.has_error(db)).map(|ty| ty.display(db)).or_else(written);
    text.extend(result.filter(|result| result != "void").map(|result| format!(" {result}")));
    (text, ranges)
}
