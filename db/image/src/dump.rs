//! What the database knows, as text.

use std::fmt::Write;

use autolive_auto::{Decl, declarations, modules, parse};
use autolive_base::Db;
use autolive_ir::Symbol;
use autolive_ir::image::{Code, Id, Image};

/// The entry file's tree, and whether it has a syntax error.
pub fn syntax(db: &dyn Db) -> (String, bool) {
    let parse = parse(db, db.project().entry(db));
    (format!("{:?}", parse.root()), !parse.errors.is_empty())
}

fn all<'db>(db: &'db dyn Db) -> impl Iterator<Item = Decl<'db>> {
    modules(db).iter().flat_map(|&file| declarations(db, file)).copied()
}

pub fn hashes(db: &dyn Db) -> String {
    let mut text = format!("{:16} {:16} {:16} declaration\n", "text", "syntax", "interface");
    for decl in all(db) {
        let [source, syntax, interface] = [decl.source(db).digest(), decl.hir(db).digest(), decl.interface_hash(db)];
        _ = writeln!(text, "{source:?} {syntax:?} {interface:?} {}", decl.qualified_name(db));
    }
    text
}

pub fn dependencies(db: &dyn Db) -> String {
    let mut text = String::new();
    for decl in all(db) {
        _ = writeln!(text, "{}", decl.qualified_name(db));
        let users = crate::reverse_dependencies(db).get(&decl).map_or(&[][..], Vec::as_slice);
        for (relation, others) in [("uses", autolive_auto::dependencies(db, decl)), ("used by", users)] {
            let names: Vec<_> = others.iter().map(|other| other.qualified_name(db)).collect();
            text.extend((!names.is_empty()).then(|| format!("    {relation} {}\n", names.join(", "))));
        }
    }
    text
}

/// Each piece under its name and symbols, as `listing` shows it.
pub fn pieces(image: &Image, mut listing: impl FnMut(&Code) -> String) -> String {
    let mut text = String::new();
    for code in image.pieces.iter().map(|piece| &piece.code) {
        _ = writeln!(text, "{}:", code.id.name);
        code.symbols
            .iter()
            .enumerate()
            .for_each(|(index, symbol)| _ = writeln!(text, "@{index} = {}", describe(symbol)));
        _ = writeln!(text, "{}", listing(code));
    }
    text
}

fn describe(symbol: &Symbol<Id>) -> String {
    match symbol {
        Symbol::Code(id) => id.name.to_string(),
        Symbol::Variable(id) => format!("&{}", id.name),
        Symbol::Literal(literal) => {
            let links = literal.links.iter().map(|(offset, link)| format!(", at {offset}: {}", describe(link)));
            format!("(\"{}\"{})", literal.bytes.escape_ascii(), links.collect::<String>())
        }
        Symbol::HeapStart => "the start of the heap".to_owned(),
        Symbol::HeapEnd => "the end of the heap".to_owned(),
    }
}

/// The bodies that were checked, given the queries that have run in this revision.
pub fn checked_bodies(db: &dyn Db, queries: &[salsa::DatabaseKeyIndex]) -> Vec<String> {
    let bodies = queries.iter().filter(|query| db.ingredient_debug_name(query.ingredient_index()) == "body");
    let instances =
        bodies.map(|query| <autolive_auto::Instance as salsa::plumbing::FromId>::from_id(query.key_index()));
    let own = instances.filter(|instance| !instance.decl(db).is_builtin(db));
    let names: std::collections::BTreeSet<_> = own.map(|instance| instance.qualified_name(db)).collect();
    names.into_iter().collect()
}
