//! What kind of thing belongs at a cursor, and which locals it can see.

use autolive_auto::index::{declarations_at, notes_at};
use autolive_auto::{Decl, DeclKind, Entity, Note, module};
use autolive_base::{Db, Effort, File, Role, SymbolKind, TextRange, TextSize};
use autolive_syntax::auto::Kind::{self, *};
use autolive_syntax::auto::Node;

use crate::cursor::{Typing, line_before};

pub(super) enum Context<'db> {
    /// Prose, or a name that is being made up.
    Nothing,
    Attribute,
    /// In a `use`, with the parts of the path that are there, and their dots.
    ModulePath(&'db str),
    ImportedName(Vec<&'db str>),
    Member {
        dot: TextRange,
        is_expression: bool,
    },
    TypeBody,
    Type,
    /// With its `is` or `if let`.
    Pattern(Node<'db>),
    /// In a struct literal.
    FieldName(Node<'db>),
    /// At the start of an argument, it has the call and its list.
    Expression {
        call: Option<(Node<'db>, Node<'db>)>,
        is_statement: bool,
    },
}

impl<'db> Context<'db> {
    pub(super) fn of(text: &'db str, typing: &Typing<'db>) -> Context<'db> {
        let Typing { word, previous, ref path, starts_line, is_prose } = *typing;
        let line = line_before(text, word.start()).trim_start();
        let before = previous.filter(|_| !starts_line).map_or(Eof, |token| token.kind);
        let around = |kinds: &[Kind]| path.iter().rfind(|node| kinds.contains(&node.kind())).copied();
        // The word's own nodes say less than those around it.
        let outer = path.iter().rposition(|node| node.range().start() < word.start()).unwrap_or(0);
        let (parent, innermost) = (path[outer], path[path.len() - 1].kind());
        let starts_item = matches!(before, Eof | LBrace | LParen | Comma | Semi);
        match (before, parent.kind()) {
            _ if is_prose => Context::Nothing,
            _ if line.ends_with("#[") => Context::Attribute,
            _ if let Some(rest) = line.trim_start_matches("pub ").strip_prefix("use ") => match rest.split_once(':') {
                Some((path, _)) => Context::ImportedName(path.split('.').map(str::trim).collect()),
                None => Context::ModulePath(rest.trim_start()),
            },
            (Dot, _) if let Some(dot) = previous => {
                Context::Member { dot: dot.range, is_expression: !innermost.is_type() && !innermost.is_pattern() }
            }
            (LetKw, If) => Context::Pattern(parent),
            (DeclKw, Ext) => Context::Type,
            (LetKw | VarKw | ConstKw | FnKw | DeclKw, _) => Context::Nothing,
            _ if innermost.is_type() || before == AsKw || before == HasKw => Context::Type,
            (Ident, Params) => Context::Type,
            (Ident, _) if is_declared_name(path[0], previous.map_or(word, |token| token.range)) => Context::Type,
            (_, Params | Param | Generics | Names) if before != Eq && innermost != NameRef => Context::Nothing,
            (_, Struct | Enum | Spec | Ext) if starts_item || before == PubKw => Context::TypeBody,
            (_, Is) if starts_item => Context::Pattern(parent),
            _ if (innermost.is_pattern() || before == Pipe && parent.kind() == Arm)
                && let Some(is) = around(&[Is, If]) =>
            {
                Context::Pattern(is)
            }
            (_, StructLiteral) if starts_item => Context::FieldName(parent),
            (_, kind) => Context::Expression {
                call: (kind == Args && starts_item).then(|| (path[outer - 1], parent)),
                is_statement: matches!(kind, File | Block) && (starts_item || matches!(before, PubKw | RBrace))
                    || before == Arrow,
            },
        }
    }
}

/// Whether a type may follow the token.
fn is_declared_name(root: Node, token: TextRange) -> bool {
    root.path_to(token).last().is_some_and(|node| matches!(node.kind(), Binding | Param | Field))
}

/// The declaration that is being typed in.
pub(super) fn scope<'db>(db: &'db dyn Db, file: File, typing: &Typing) -> Decl<'db> {
    let inside = typing.path.get(1..).and_then(<[Node]>::last).map(|node| node.range().start() + TextSize::from(1));
    let around = declarations_at(db, file, &Vec::from_iter(inside.map(TextRange::empty)));
    let mut around = around.into_iter().map(|(decl, _)| decl);
    around.rfind(|decl| decl.kind(db) != DeclKind::Const || decl.is_method(db)).unwrap_or_else(|| module(db, file))
}

/// With the latest first.
pub(super) fn locals<'db>(db: &'db dyn Db, file: File, typing: &Typing) -> Vec<Entity<'db>> {
    let (cursor, Some(statement)) = (typing.word.start(), typing.path.get(1)) else { return Vec::new() };
    let (scope, earlier) = (scope(db, file, typing), TextRange::new(statement.range().start().min(cursor), cursor));
    let is_visible = |range: TextRange| {
        let path = statement.path_to(range);
        let is_finished =
            |node: &Node| node.kind() != Binding || typing.path.iter().all(|open| open.range() != node.range());
        // What a branch of `#if` declares lives on after it.
        let is_transparent = |at: usize| path[at].has(HashIf) || at > 0 && path[at - 1].has(HashIf);
        let opens_scope = |&at: &usize| {
            matches!(path[at].kind(), Block | Function | Closure | Loop | Arm | If) && !is_transparent(at)
        };
        let own = (0..path.len()).rfind(opens_scope).filter(|&at| path[at..].iter().all(is_finished));
        own.is_some_and(|at| typing.path.iter().any(|open| open.range() == path[at].range()))
    };
    let local = |(range, note): (TextRange, &Note<'db>)| {
        let Note::Name(Role::Defines, entity) = note else { return None };
        let is_local = matches!(entity.kind, SymbolKind::Local | SymbolKind::Parameter | SymbolKind::Constant);
        let is_own = entity.place.is_some_and(|place| place.decl == scope);
        (is_local && is_own && range.end() < cursor && is_visible(range)).then(|| entity.clone())
    };
    notes_at(db, file, &[earlier], Effort::Quick).into_iter().rev().filter_map(local).collect()
}
