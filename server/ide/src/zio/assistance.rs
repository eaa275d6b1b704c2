//! Hover, completion, signatures, hints and fixes in Zio.

use std::collections::HashSet;
use std::path::PathBuf;

use autolive_base::{Db, Effort, File, Role, Span, SymbolKind, TextRange, TextSize};
use autolive_syntax::Edit;
use autolive_syntax::zio::{Kind, Node};
use autolive_zio_db::index::{Summary, exports, in_scope, summary};
use autolive_zio_db::{declarations, libraries, module_name, parse};

use crate::Cursor;
use crate::completion::{Completion, Completions, MOST_ITEMS};
use crate::cursor::{Typing, walk};
use crate::hints::{Hint, HintKind};
use crate::hover::Hover;
use crate::language::occurrences;
use crate::lenses::Runnable;
use crate::matching::Query;
use crate::signature_help::SignatureHelp;

fn typing(db: &dyn Db, cursor: Cursor) -> Typing<'_, Kind> {
    cursor.typing_in(db, parse(db, cursor.file).root())
}

fn head(list: Node<'_>) -> Option<autolive_syntax::zio::Token<'_>> {
    list.nodes().next().filter(|_| list.kind() == Kind::List)?.token(Kind::Symbol)
}

fn is_local(kind: SymbolKind) -> bool {
    matches!(kind, SymbolKind::Local | SymbolKind::Parameter)
}

pub(crate) fn hover(db: &dyn Db, cursor: Cursor) -> Option<Hover> {
    let (word, text) = (typing(db, cursor), cursor.file.text(db));
    let found = cursor.occurrences(db).into_iter().next();
    let range = found.map_or(word.word, |found| found.range);
    let plain = |declaration| Hover { range, owner: None, declaration, layout: None, docs: String::new() };
    match found.map(|found| found.kind) {
        Some(SymbolKind::Parameter) => return Some(plain(format!("{} ; a parameter", &text[range]))),
        Some(SymbolKind::Local) => return Some(plain(format!("{} ; a local", &text[range]))),
        Some(SymbolKind::Module) => return Some(plain(format!("{} ; a module", &text[range]))),
        _ => {}
    }
    // A name in a list of imports means what it does in that module.
    let at_definition =
        found.and_then(|found| found.definition).and_then(|it| summary(db, it.file, it.range.start(), &text[range]));
    let name = autolive_zio_db::parse(db, cursor.file)
        .root()
        .token_at(range.start())
        .filter(|(_, it)| it.kind == Kind::Symbol)?
        .1
        .text;
    let own = at_definition
        .or_else(|| summary(db, cursor.file, range.start(), name))
        .filter(|it| found.is_some() || it.is_special)?;
    Some(Hover { owner: own.module, docs: own.docs, ..plain(own.signature) })
}

/// The ranges of the parameters in a signature. `&` goes with the name after it.
fn parameters(signature: &str) -> Vec<TextRange> {
    let parsed = autolive_syntax::zio::parse(signature);
    let mut ranges = Vec::<TextRange>::new();
    for part in parsed.root().nodes().take(1).flat_map(Node::nodes).skip(1).map(Node::range) {
        match ranges.last_mut() {
            Some(last) if signature[*last] == *"&" || signature[part] == *"..." => *last = last.cover(part),
            _ => ranges.push(part),
        }
    }
    ranges
}

fn is_variadic(parameter: &str) -> bool {
    parameter.starts_with('&') || parameter.ends_with("...")
}

fn callee(db: &dyn Db, file: File, list: Node) -> Option<Summary> {
    let head = head(list)?;
    let is_hidden = occurrences(db, file, &[head.range], Effort::Quick).iter().any(|found| is_local(found.kind));
    summary(db, file, head.range.start(), head.text).filter(|callee| !is_hidden && callee.signature.starts_with('('))
}

pub(crate) fn signature_help(db: &dyn Db, cursor: Cursor) -> Option<SignatureHelp> {
    let is_past_head = |list: &Node| head(*list).is_some_and(|head| head.range.end() < cursor.offset);
    let list = typing(db, cursor).path.into_iter().rfind(is_past_head)?;
    let Summary { signature: label, docs, .. } = callee(db, cursor.file, list)?;
    let (parameters, index) =
        (parameters(&label), list.nodes().skip(1).filter(|it| it.range().end() < cursor.offset).count());
    let rest = parameters.iter().position(|&parameter| is_variadic(&label[parameter])).filter(|&rest| rest <= index);
    Some(SignatureHelp { active: rest.or((index < parameters.len()).then_some(index)), label, parameters, docs })
}

/// The names of the parameters, in calls of the program's own functions.
pub(crate) fn hints(db: &dyn Db, file: File, range: TextRange) -> Vec<Hint> {
    let called = occurrences(db, file, &[range], Effort::Quick).into_iter();
    let called =
        called.filter(|it| it.kind == SymbolKind::Function && it.role == Role::Reads && it.definition.is_some());
    let (called, mut hints) = (HashSet::<TextSize>::from_iter(called.map(|found| found.range.end())), Vec::new());
    walk(parse(db, file).root(), range, &mut |list, parent| {
        // In a threading macro, the first argument is out of sight.
        let is_threaded = head(parent).is_some_and(|head| head.text == "->");
        let Some(head) = head(list).filter(|head| called.contains(&head.range.end()) && !is_threaded) else { return };
        let Some(Summary { signature, .. }) = summary(db, file, head.range.start(), head.text) else { return };
        let names: Vec<_> =
            parameters(&signature).into_iter().map(|it| &signature[it]).take_while(|it| !is_variadic(it)).collect();
        for (name, argument) in names.iter().zip(list.nodes().skip(1)).filter(|_| names.len() > 1) {
            let hint = Hint { offset: argument.range().start(), kind: HintKind::Parameter, text: format!("{name}:") };
            hints.extend(
                Some(hint)
                    .filter(|hint| !file.text(db)[argument.range()].ends_with(name) && range.contains(hint.offset)),
            );
        }
    });
    hints.sort_by_key(|hint| hint.offset);
    hints
}

/// The files that could be required, each with its name as a module.
fn modules<'db>(db: &'db dyn Db, from: File, strays: &[PathBuf]) -> Vec<(File, &'db str)> {
    let entry = db.project().entry(db);
    let is_near = |path: &&PathBuf| {
        autolive_base::is_zio(path) && entry.path(db).parent().is_some_and(|root| path.starts_with(root))
    };
    let mut seen = HashSet::from([from, entry]);
    let files =
        autolive_image::files(db).iter().copied().chain(strays.iter().filter(is_near).map(|path| db.file(path)));
    let named = files.chain(libraries(db)).filter(|&file| seen.insert(file)).map(|file| (file, module_name(db, file)));
    named.filter(|(_, name)| crate::language::is_name(name, true)).collect()
}

/// After the file's last `require` that is above the offset, or else above its first form and that form's comment.
fn require(db: &dyn Db, file: File, offset: TextSize, module: &str, name: &str) -> Edit {
    let (line, all) = (format!("(require :{module} :refer [{name}])"), declarations(db, file));
    let is_last = |decl: &&autolive_zio_db::Decl| decl.head(db) == "require" && decl.range(db).end() <= offset;
    match all.iter().filter(|decl| decl.scope(db).module(db).is_empty()).rfind(is_last) {
        Some(last) => Edit { range: TextRange::empty(last.range(db).end()), text: format!("\n{line}") },
        None => Edit {
            range: TextRange::empty(crate::imports::after_heading(parse(db, file).root())),
            text: format!("{line}\n\n"),
        },
    }
}

fn importable<'db>(
    db: &'db dyn Db,
    from: File,
    strays: &[PathBuf],
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<(Summary, &'db str)> {
    let own = |(file, module): (File, &'db str)| {
        let names = exports(db, file).into_iter().filter(|name| is_wanted(name));
        names.filter_map(move |name| Some((summary(db, file, 0.into(), &name)?, module)))
    };
    modules(db, from, strays).into_iter().flat_map(own).collect()
}

pub(crate) fn import_fixes(db: &dyn Db, Span { file, range }: Span, strays: &[PathBuf]) -> Vec<(String, Edit)> {
    let name = &file.text(db)[range];
    let fix =
        |(_, module)| (format!("Import `{name}` from `{module}`"), require(db, file, range.start(), module, name));
    importable(db, file, strays, |own| own == name).into_iter().map(fix).collect()
}

/// Whether the word is being made up: the name of a definition, a parameter, or the left of a binding.
fn is_new_name(path: &[Node], word: TextRange, before: &str) -> bool {
    let mut around = path.iter().rev().filter(|node| node.range().start() < word.start());
    let (Some(&parent), outer) = (around.next(), around.next()) else { return false };
    let owner = outer.filter(|outer| outer.node(Kind::Vector).is_some_and(|first| first.range() == parent.range()));
    match owner.and_then(|&owner| head(owner)).map(|head| head.text) {
        Some("fn" | "defn" | "defmacro" | "defgeneric") => true,
        Some("let" | "let*" | "loop") => parent.nodes().filter(|it| it.range().end() <= word.start()).count() % 2 == 0,
        _ => matches!(before, "def" | "defn" | "defmacro" | "defclass" | "defgeneric" | "defstruct"),
    }
}

pub(crate) fn completions(db: &dyn Db, cursor: Cursor, strays: &[PathBuf]) -> Completions {
    let (Typing { word, path, previous, is_prose, .. }, file) = (typing(db, cursor), cursor.file);
    let typed = &file.text(db)[TextRange::new(word.start(), cursor.offset)];
    let (query, mut done) = (Query::new(typed), Completions { range: word, items: Vec::new(), is_partial: true });
    let before = previous.map_or("", |token| token.text);
    if before == "require" {
        let labels = modules(db, file, strays)
            .into_iter()
            .map(|(_, name)| format!(":{name}"))
            .filter(|it| query.rank(it).is_some());
        done.items.extend(labels.map(|label| Completion {
            label,
            kind: Some(SymbolKind::Module),
            ..Completion::default()
        }));
        return done;
    }
    if is_prose || typed.starts_with(':') || is_new_name(&path, word, before) {
        return done;
    }
    let item = |Summary { name, kind, signature, docs, is_special, .. }| Completion {
        detail: if signature == name { String::new() } else { signature },
        label: name.to_string(),
        kind: (!is_special).then_some(kind),
        docs,
        ..Completion::default()
    };
    let start = if word.is_empty() { previous.map_or(cursor.offset, |it| it.range.start()) } else { word.start() };
    let mut found = in_scope(db, file, [if path.len() > 1 { start } else { cursor.offset }, word.start()], &|name| {
        query.rank(name).is_some()
    });
    let mut seen = HashSet::new();
    found
        .retain(|it| (before == "(" || !it.is_special && it.kind != SymbolKind::Macro) && seen.insert(it.name.clone()));
    found.sort_by_cached_key(|it| query.rank(&it.name));
    done.items.extend(found.into_iter().take(MOST_ITEMS).map(item));
    let is_foreign = |name: &str| typed.len() > 1 && query.starts(name) && !seen.contains(name);
    for (own, module) in importable(db, file, strays, is_foreign) {
        let import = Some((format!("require :{module}"), require(db, file, word.start(), module, &own.name)));
        done.items.push(Completion { import, ..item(own) });
    }
    done
}

/// The program starts at its first form that does more than define something.
pub(crate) fn runnables(db: &dyn Db, file: File) -> Vec<(TextRange, Runnable)> {
    let all = declarations(db, file)
        .iter()
        .filter(|decl| decl.scope(db).module(db).is_empty() && file == db.project().entry(db));
    let program = all.clone().find(|decl| !decl.is_definition(db)).map(|decl| (decl, Runnable::Program));
    let tests = all.filter(|decl| decl.head(db) == "defn" && decl.name(db).starts_with("test-"));
    let found = program.into_iter().chain(tests.map(|test| (test, Runnable::Test(test.name(db).to_string()))));
    found.map(|(decl, runnable)| (TextRange::empty(decl.range(db).start()), runnable)).collect()
}
