//! A Zio program as something to run: whole, for a live session, or one form of it.

use autolive_base::{Content, Db, File};
use autolive_live::script::{FormRole, Script, ScriptFile, TopForm};
use autolive_syntax::Edit;
use autolive_zio_db::{Decl, declarations, index};

use crate::Cursor;

/// The one that starts in the file.
pub(crate) fn script(db: &dyn Db, start: File) -> Script {
    let form = |decl: &Decl| TopForm {
        name: decl.qualified_name(db),
        hash: decl.code_hash(db),
        range: decl.range(db).into(),
        role: match decl.head(db).as_str() {
            _ if decl.is_module(db) => {
                FormRole::Module { name: decl.name(db).to_string(), exports: decl.exports(db).join(" ") }
            }
            "defmethod" => FormRole::Method,
            _ if decl.is_variable(db) => FormRole::Variable,
            _ if decl.is_definition(db) => FormRole::Definition,
            _ => FormRole::Action,
        },
    };
    let file = |&file: &File| match file.content(db) {
        Content::Text(text) => Some(ScriptFile {
            path: file.path(db).clone(),
            text: text.clone(),
            forms: declarations(db, file).iter().map(form).collect(),
        }),
        Content::Missing | Content::Unreadable(_) => None,
    };
    Script {
        files: autolive_zio_db::files(db, start).iter().filter_map(file).collect(),
        root: db.project().entry(db).path(db).clone(),
    }
}

/// A program that evaluates the top-level form at the cursor, after only the definitions above it. What is left out
/// becomes blank, so that all else keeps its place.
pub fn isolate(db: &dyn Db, Cursor { file, offset }: Cursor) -> Option<Script> {
    let own = index::declaration_at(db, file, offset)?.range(db);
    let end = autolive_zio_db::parse(db, file).root().path_to(own).get(1)?.range().end();
    let (text, mut blanks) = (&file.text(db)[..end.into()], Vec::<Edit>::new());
    for (decl, range) in declarations(db, file).iter().map(|decl| (decl, decl.range(db))) {
        let is_needed = own.contains_range(range) || range.start() < own.start() && decl.is_definition(db);
        if !is_needed && range.end() <= end && blanks.last().is_none_or(|last| last.range.end() <= range.start()) {
            blanks.push(Edit { range, text: text[range].replace(|character| character != '\n', " ") });
        }
    }
    let mut files = script(db, Some(db.project().entry(db)).filter(|entry| entry.is_zio(db)).unwrap_or(file)).files;
    files.retain(|other| other.path != *file.path(db));
    files.push(ScriptFile { path: file.path(db).clone(), text: Edit::apply(text, &blanks).into(), forms: Vec::new() });
    Some(Script { files, root: db.project().entry(db).path(db).clone() })
}
