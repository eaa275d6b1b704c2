//! What the database knows, as text.

use std::fmt::Write;

use autolive_auto::{Decl, declarations, parse};
use autolive_base::{Db, Hash};
use autolive_ir::Symbol;
use autolive_ir::image::{Code, Id, Image};
use rustc_hash::FxHashMap;

/// The entry file's tree, and whether it has a syntax error.
pub fn syntax(db: &dyn Db) -> (String, bool) {
    let entry = db.project().entry(db);
    if entry.is_zio(db) {
        let parse = autolive_zio_db::parse(db, entry);
        return (format!("{:?}", parse.root()), !parse.errors.is_empty());
    }
    let parse = parse(db, entry);
    (format!("{:?}", parse.root()), !parse.errors.is_empty())
}

fn in_auto<'db>(db: &'db dyn Db) -> impl Iterator<Item = Decl<'db>> {
    crate::files(db).iter().filter(|file| !file.is_zio(db)).flat_map(|&file| declarations(db, file)).copied()
}

fn in_zio<'db>(db: &'db dyn Db) -> impl Iterator<Item = autolive_zio_db::Decl<'db>> {
    crate::files(db)
        .iter()
        .filter(|file| file.is_zio(db))
        .flat_map(|&file| autolive_zio_db::declarations(db, file))
        .copied()
}

pub fn hashes(db: &dyn Db) -> String {
    let auto = in_auto(db)
        .map(|it| ([Hash::of(&**it.source(db)), it.hir(db).digest(), it.interface_hash(db)], it.qualified_name(db)));
    let zio = in_zio(db)
        .map(|it| ([Hash::of(&**it.source(db)), it.form(db).digest(), it.interface_hash(db)], it.qualified_name(db)));
    let mut text = format!("{:16} {:16} {:16} declaration\n", "text", "syntax", "interface");
    for ([source, syntax, interface], name) in auto.chain(zio) {
        _ = writeln!(text, "{source:?} {syntax:?} {interface:?} {name}");
    }
    text
}

pub fn dependencies(db: &dyn Db) -> String {
    let auto = in_auto(db).map(|it| {
        (
            it.qualified_name(db),
            Vec::from_iter(autolive_auto::dependencies(db, it).iter().map(|used| used.qualified_name(db))),
        )
    });
    let zio = in_zio(db).map(|it| {
        (
            it.qualified_name(db),
            Vec::from_iter(autolive_zio_db::dependencies(db, it).iter().map(|used| used.qualified_name(db))),
        )
    });
    let (all, mut users, mut text) =
        (Vec::from_iter(auto.chain(zio)), FxHashMap::<_, Vec<_>>::default(), String::new());
    for (user, used) in &all {
        used.iter().for_each(|used| users.entry(used).or_default().push(user.clone()));
    }
    for (name, used) in &all {
        _ = writeln!(text, "{name}");
        for (relation, names) in [("uses", used), ("used by", &users.remove(name).unwrap_or_default())] {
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

/// The bodies that were checked and the forms that were expanded, given the queries that have run in this revision.
pub fn checked_bodies(db: &dyn Db, queries: &[salsa::DatabaseKeyIndex]) -> Vec<String> {
    let bodies = queries.iter().filter(|query| db.ingredient_debug_name(query.ingredient_index()) == "body");
    let instances =
        bodies.map(|query| <autolive_auto::Instance as salsa::plumbing::FromId>::from_id(query.key_index()));
    let own = instances.filter(|instance| !instance.decl(db).is_builtin(db));
    let expansions =
        queries.iter().filter(|query| db.ingredient_debug_name(query.ingredient_index()).contains("analysis"));
    let forms = expansions.map(|query| <autolive_zio_db::Decl as salsa::plumbing::FromId>::from_id(query.key_index()));
    let names: std::collections::BTreeSet<_> =
        own.map(|it| it.qualified_name(db)).chain(forms.map(|it| it.qualified_name(db))).collect();
    names.into_iter().collect()
}
