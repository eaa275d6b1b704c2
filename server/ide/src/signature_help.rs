//! The signature of the call that a cursor is in.

use autolive_auto::index::notes_at;
use autolive_auto::{Callee, Note};
use autolive_base::{Db, Effort, File, TextRange};
use autolive_syntax::auto::{Kind, Node};

use crate::Cursor;
use crate::describe::{Declared, signature};

#[derive(Debug, PartialEq)]
pub struct SignatureHelp {
    pub label: String,
    /// Within the label.
    pub parameters: Vec<TextRange>,
    /// `None` if the argument fits no parameter.
    pub active: Option<usize>,
    pub docs: String,
}

/// What a `Call` or a `StructLiteral` calls.
pub(crate) fn callee<'db>(db: &'db dyn Db, file: File, call: Node) -> Option<Callee<'db>> {
    let notes = notes_at(db, file, &[TextRange::empty(call.range().end())], Effort::Quick);
    notes.into_iter().find_map(|(range, note)| match note {
        Note::Call(callee) if range == call.range() => Some(*callee),
        _ => None,
    })
}

/// The name of an argument that has one.
pub(crate) fn label(argument: Node<'_>) -> Option<&str> {
    argument.token(Kind::Ident).filter(|_| matches!(argument.kind(), Kind::NamedArg | Kind::Pair)).map(|name| name.text)
}

pub fn signature_help(db: &dyn Db, cursor: Cursor) -> Option<SignatureHelp> {
    if cursor.file.is_zio(db) {
        return crate::zio::assistance::signature_help(db, cursor);
    }
    let path = cursor.typing(db).path;
    let holds_cursor = |node: &Node| match node.kind() {
        Kind::StructLiteral => node.token(Kind::LBrace).is_some_and(|brace| brace.range.end() <= cursor.offset),
        kind => matches!(kind, Kind::Args | Kind::Block),
    };
    // In the body of a closure, the call around it is no longer of interest.
    let position = path.iter().rposition(holds_cursor).filter(|&position| path[position].kind() != Kind::Block)?;
    let list = path[position];
    let callee = callee(db, cursor.file, if list.kind() == Kind::Args { path[position - 1] } else { list })?;
    let parameters = callee.parameters(db);

    let arguments: Vec<_> = list.nodes().skip(usize::from(list.kind() != Kind::Args)).collect();
    let ends = |argument: &Node| {
        let gap = TextRange::new(argument.range().end().min(cursor.offset), cursor.offset);
        cursor.file.text(db)[gap].trim_start_matches([' ', '\t']).starts_with([',', '\n'])
    };
    let index = arguments.iter().take_while(|argument| ends(argument)).count();
    let is_given = |name: &str| arguments.iter().any(|&argument| label(argument) == Some(name));
    let active = match arguments.get(index).and_then(|&argument| label(argument)) {
        Some(name) => parameters.iter().position(|parameter| parameter.name == name),
        None => {
            let positional = arguments[..index].iter().take_while(|&&argument| label(argument).is_none()).count();
            (positional..parameters.len()).find(|&position| !is_given(&parameters[position].name))
        }
    };
    let docs = callee.entity(db).map(|entity| Declared::new(db, &entity).docs()).unwrap_or_default();
    let (label, parameters) = signature(db, callee);
    Some(SignatureHelp { label, parameters, active, docs })
}
