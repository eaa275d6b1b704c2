//! Quick fixes for diagnostics.

use std::path::PathBuf;

use autolive_auto::index::{declarations_at, missing_methods, notes_at};
use autolive_auto::{Callee, DeclKind, Note, parse};
use autolive_base::{Code, Db, Diagnostic, Effort, File, Span, TextRange};
use autolive_syntax::Edit;
use autolive_syntax::auto::{Kind, Node};

use crate::cursor::indentation;
use crate::describe::{Declared, signature};
use crate::imports;

/// A body that stops the program, so that code which is still to be written cannot pass for right. A loop fits any type.
fn unwritten(gives_value: bool) -> &'static str {
    if gives_value { "loop { assert(false, \"not written yet\") }" } else { "assert(false, \"not written yet\")" }
}

#[derive(Debug)]
pub struct QuickFix<'db> {
    pub title: String,
    pub diagnostic: &'db Diagnostic,
    pub file: File,
    pub edit: Edit,
}

/// For the diagnostics that touch the range. `strays` are files outside the program from which a name might be imported.
pub fn fixes<'db>(db: &'db dyn Db, file: File, range: TextRange, strays: &[PathBuf]) -> Vec<QuickFix<'db>> {
    let mut found = Vec::new();
    for diagnostic in
        autolive_image::diagnostics(db, file).iter().filter(|it| it.place.range.intersect(range).is_some())
    {
        let (place, declared) = (diagnostic.place, diagnostic.labels.first().map(|label| label.place));
        let mut add = |file, (title, edit)| found.push(QuickFix { title, diagnostic, file, edit });
        match (diagnostic.code, declared) {
            (Code::UnknownName | Code::PerhapsUnbound, _) if file.is_zio(db) => {
                crate::zio::assistance::import_fixes(db, place, strays).into_iter().for_each(|fix| add(file, fix))
            }
            (Code::UnknownName, _) => import(db, place, strays).into_iter().for_each(|fix| add(file, fix)),
            (Code::Uncovered | Code::VariantsLeftOut, _) => {
                arms(db, place, unwritten(diagnostic.code == Code::Uncovered))
                    .into_iter()
                    .for_each(|fix| add(file, fix))
            }
            (Code::Spec, _) => methods(db, place).into_iter().for_each(|fix| add(file, fix)),
            (Code::ReadOnly | Code::Private, Some(declared)) if !declared.file.is_builtin(db) => {
                mark(db, diagnostic.code, declared).into_iter().for_each(|fix| add(declared.file, fix))
            }
            _ => {}
        }
        if let Some(fix) = &diagnostic.fix {
            let edit = Edit { range: fix.place.range, text: fix.replacement.clone() };
            let title =
                if edit.text.is_empty() { "Remove it".to_owned() } else { format!("Change it to `{}`", edit.text) };
            add(fix.place.file, (title, if edit.text.is_empty() { with_its_line(file.text(db), edit) } else { edit }));
        }
    }
    found
}

fn with_its_line(text: &str, Edit { range, text: nothing }: Edit) -> Edit {
    let is_alone =
        crate::cursor::line_before(text, range.start()).is_empty() && text[range.end().into()..].starts_with('\n');
    Edit {
        range: TextRange::at(range.start(), range.len() + autolive_base::TextSize::from(u32::from(is_alone))),
        text: nothing,
    }
}

fn path(db: &dyn Db, Span { file, range }: Span) -> Vec<Node<'_>> {
    parse(db, file).root().path_to(range)
}

fn import(db: &dyn Db, Span { file, range }: Span, strays: &[PathBuf]) -> Vec<(String, Edit)> {
    let text = file.text(db);
    if text[..range.start().into()].ends_with('.') {
        return Vec::new();
    }
    let name = &text[range];
    let is_wanted = |own: &str| own == name;
    let names = imports::candidates(db, file, strays, &is_wanted)
        .map(|(_, path)| (format!("Import `{name}` from `{path}`"), imports::import(db, file, path, Some(name))));
    let modules = imports::modules(db, file, strays)
        .filter(|(_, path)| path.rsplit('.').next() == Some(name) && text[range.end().into()..].starts_with('.'))
        .map(|(_, path)| (format!("Import the module `{path}`"), imports::import(db, file, path, None)));
    names.chain(modules).collect()
}

/// Adds the word that a declaration lacks.
fn mark(db: &dyn Db, code: Code, declared: Span) -> Option<(String, Edit)> {
    let node = path(db, declared).into_iter().rfind(|node| node.kind() != Kind::Names)?;
    let (name, start) = (&declared.file.text(db)[declared.range], TextRange::empty(node.header().start()));
    let (word, range, text) = match (code, node.kind()) {
        (Code::Private, _) => ("pub", start, "pub "),
        (_, Kind::Binding) => ("var", node.token(Kind::LetKw)?.range, "var"),
        (_, Kind::Param) => node.token(Kind::ViewKw).map_or(("mut", start, "mut "), |view| ("mut", view.range, "mut")),
        _ => return None,
    };
    Some((format!("Declare `{name}` with `{word}`"), Edit { range, text: text.to_owned() }))
}

/// Puts the lines last between a node's braces.
fn append(text: &str, node: Node, lines: &[String], gap: &str) -> Option<Edit> {
    let (open, close) = (node.token(Kind::LBrace)?.range, node.token(Kind::RBrace)?.range);
    let content = text[TextRange::new(open.end(), close.start())].trim_end();
    let outer = indentation(text, open.start());
    let first = node.nodes().find(|child| child.range().start() > open.start()).filter(|_| content.contains('\n'));
    let inner =
        first.map_or_else(|| format!("{outer}    "), |first| indentation(text, first.range().start()).to_owned());
    let indented = lines.iter().map(|line| format!("\n{inner}{}", line.replace('\n', &format!("\n{inner}"))));
    let added = format!("{}{}\n{outer}", if content.is_empty() { "" } else { gap }, Vec::from_iter(indented).join(gap));
    Some(Edit { range: TextRange::new(open.end() + autolive_base::TextSize::of(content), close.start()), text: added })
}

fn arms(db: &dyn Db, subject: Span, body: &str) -> Option<(String, Edit)> {
    let text = subject.file.text(db);
    let is = path(db, subject).into_iter().rfind(|node| node.kind() == Kind::Is && node.range() != subject.range)?;
    let notes = notes_at(db, subject.file, &[subject.range], Effort::Quick);
    let patterns = notes.into_iter().find_map(|(range, note)| match note {
        Note::Uncovered(patterns) if range == subject.range => Some(patterns),
        _ => None,
    })?;
    // The enum may need the name of its module in front, as in the arms that there are.
    let written =
        is.nodes().filter_map(|arm| arm.node(Kind::PathPattern)).map(imports::path_of).find(|path| path.len() > 2);
    let module = written.map(|path| path[..path.len() - 2].join(".") + ".").unwrap_or_default();
    let mut arms: Vec<_> = patterns.iter().map(|pattern| format!("{module}{pattern} -> {body}")).collect();
    let title = if arms.is_empty() { "Add an `else` arm" } else { "Add the missing arms" };
    arms.extend(arms.is_empty().then(|| format!("else -> {body}")));
    Some((title.to_owned(), append(text, is, &arms, "")?))
}

fn methods(db: &dyn Db, bound: Span) -> Option<(String, Edit)> {
    let (owner, _) = declarations_at(db, bound.file, &[bound.range]).pop()?;
    let node =
        Some(owner).filter(|owner| matches!(owner.kind(db), DeclKind::Struct | DeclKind::Ext))?.place().syntax(db)[0];
    let written = |method: Callee| {
        let required = method.entity(db)?;
        let marks = Declared::new(db, &required)
            .node?
            .tokens()
            .filter(|token| matches!(token.kind, Kind::StaticKw | Kind::MutKw));
        let marks = String::from_iter(marks.map(|token| format!("{} ", token.text)));
        Some(format!("{marks}{} {{\n    {}\n}}", signature(db, method).0, unwritten(method.result(db).is_some())))
    };
    let methods: Vec<_> = missing_methods(db, owner).into_iter().filter_map(written).collect();
    let edit = append(bound.file.text(db), node, &methods, "\n").filter(|_| !methods.is_empty())?;
    Some(("Add the missing methods".to_owned(), edit))
}
