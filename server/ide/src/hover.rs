//! What there is to say of the name at a cursor.

use autolive_auto::index::{Storage, constant_text, notes_at, storage};
use autolive_auto::{DeclKind, Entity, Note, Ty, module_name};
use autolive_base::{Db, Effort, Role, SymbolKind, TextRange};
use autolive_syntax::auto::{Kind, Node};

use crate::Cursor;
use crate::cursor::written_type;
use crate::describe::Declared;

/// Of a type's fields or variants.
const MOST_PARTS: usize = 12;

#[derive(Debug, PartialEq)]
pub struct Hover {
    pub range: TextRange,
    /// The module or the type that it belongs to.
    pub owner: Option<String>,
    /// In Auto.
    pub declaration: String,
    pub layout: Option<String>,
    pub docs: String,
}

pub fn hover(db: &dyn Db, cursor: Cursor) -> Option<Hover> {
    if cursor.file.is_zio(db) {
        return crate::zio::assistance::hover(db, cursor);
    }
    let notes = notes_at(db, cursor.file, &cursor.range(), Effort::Thorough);
    let names = notes.iter().filter_map(|&(range, note)| match note {
        Note::Name(role, entity) => Some((range, *role, entity)),
        _ => None,
    });
    // In a generic, a use of it may tell the type that its own text does not.
    let rank = |&(_, role, entity): &(_, Role, &Entity)| (role != Role::Defines, entity.type_in(db).is_none());
    let Some((range, _, entity)) = names.min_by_key(rank) else { return literal(db, cursor, &notes) };
    let declared = Declared::new(db, entity);
    let has_layout = !entity.kind.is_callable() && !matches!(entity.kind, SymbolKind::Variant | SymbolKind::Constant);
    Some(Hover {
        range,
        owner: owner(db, entity),
        declaration: declaration(db, entity, &declared),
        layout: has_layout.then(|| storage(db, entity)).flatten().map(layout),
        docs: declared.docs(),
    })
}

fn literal(db: &dyn Db, cursor: Cursor, notes: &[(TextRange, &Note)]) -> Option<Hover> {
    let (path, token) = autolive_auto::parse(db, cursor.file).root().token_at(cursor.offset)?;
    let range = Some(token.range).filter(|_| path.last().is_some_and(|node| node.kind() == Kind::Literal))?;
    let own = || notes.iter().filter(|(own, _)| *own == range);
    let ty = own().find_map(|(_, note)| if let Note::Type(ty) = note { Some(*ty) } else { None })?;
    let declaration = match autolive_syntax::auto::literal::integer(token.text) {
        Ok((value, _)) if token.kind == Kind::Int => format!("{value} // {value:#X}, {value:#b}"),
        // Only its context gives a number a type.
        _ if matches!(ty, Ty::Fraction | Ty::Error) => return None,
        _ => ty.display(db),
    };
    Some(Hover { range, owner: None, declaration, layout: None, docs: String::new() })
}

fn owner(db: &dyn Db, entity: &Entity) -> Option<String> {
    let decl = entity.place?.decl;
    let owner = match entity.kind {
        SymbolKind::Field | SymbolKind::Variant => decl,
        SymbolKind::Local | SymbolKind::Parameter | SymbolKind::Generic => return None,
        _ => entity.decl()?.parent(db)?,
    };
    match (owner.is_builtin(db), owner.kind(db)) {
        (true, DeclKind::Module) => None,
        (true, _) => Some(owner.name(db).to_string()),
        (false, _) => Some(owner.qualified_name(db)),
    }
}

fn declaration(db: &dyn Db, entity: &Entity, declared: &Declared) -> String {
    match (entity.kind, declared.node) {
        (SymbolKind::Module, _) => format!("use {}", entity.place.map_or("", |at| module_name(db, at.decl.file(db)))),
        (SymbolKind::Function | SymbolKind::Method, Some(node)) => {
            let inferred = declared.type_text().filter(|ty| written_type(node).is_none() && ty != "void");
            declared.header() + &inferred.map(|ty| format!(" {ty}")).unwrap_or_default()
        }
        (SymbolKind::Struct | SymbolKind::Enum | SymbolKind::Spec, Some(node)) => with_parts(declared, node),
        (SymbolKind::Variant, Some(node)) => match constant_text(db, entity) {
            Some(number) => format!("{} = {number}", entity.name),
            None => declared.excerpt(node.range()),
        },
        (SymbolKind::Constant, _) => {
            let value = constant_text(db, entity).or_else(|| declared.value());
            declared.variable() + &value.map(|value| format!(" = {value}")).unwrap_or_default()
        }
        (SymbolKind::Global | SymbolKind::Local | SymbolKind::Parameter | SymbolKind::Field, _) => declared.variable(),
        (SymbolKind::Type, None) => declared.type_text().unwrap_or_else(|| declared.header()),
        _ => declared.header(),
    }
}

fn with_parts(declared: &Declared, node: Node) -> String {
    let is_shown = |part: &Node| match part.kind() {
        Kind::Field | Kind::Delegate | Kind::Variant | Kind::AssocType => true,
        kind => kind == Kind::Function && node.kind() == Kind::Spec,
    };
    let mut parts = node.nodes().filter(is_shown).filter(|_| !declared.is_opaque());
    let line = |part: Node| declared.excerpt(if part.kind() == Kind::Variant { part.range() } else { part.header() });
    let mut lines: Vec<_> = parts.by_ref().take(MOST_PARTS).map(line).collect();
    lines.extend(parts.next().map(|_| "…".to_owned()));
    if lines.is_empty() {
        declared.header()
    } else {
        format!("{} {{\n    {}\n}}", declared.header(), lines.join("\n    "))
    }
}

fn layout(Storage { size, align, offset, padding, is_pointer }: Storage) -> String {
    let facts = [
        Some(format!("{size} byte{}", if size == 1 { "" } else { "s" })),
        Some(format!("aligned to {align}")),
        offset.map(|offset| format!("at offset {offset}")),
        (padding > 0).then(|| format!("with {padding} of padding")),
        is_pointer.then(|| "and its content lies apart".to_owned()),
    ];
    Vec::from_iter(facts.into_iter().flatten()).join(", ")
}
