//! The editor's features, on the programs in `fixtures/editor`.
//!
//! A fixture is `main.at` or `main.zio`, and then other files, each after a comment `file: NAME`. `‸` marks a cursor. The feature is
//! asked at each mark, or else for the whole file, and the answers must be those in the `.txt` beside the fixture.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use autolive_base::{Content, Db, File, Outline, Span, TextRange, TextSize, lines};
use autolive_ide::hints::HintKind;
use autolive_ide::navigation::Caller;
use autolive_ide::*;
use expect_test::expect_file;

use crate::support::{MAIN, ZIO_MAIN, deep, files, repository};

struct Fixture {
    project: Project,
    strays: Vec<PathBuf>,
    main: File,
    marks: Vec<TextSize>,
}

/// Gives its answer as text.
type Feature = fn(&mut Fixture, Cursor) -> String;

impl Fixture {
    fn new(name: &str) -> Fixture {
        let source = std::fs::read_to_string(repository().join("fixtures/editor").join(name)).unwrap();
        let entry = if is_zio(name.as_ref()) { ZIO_MAIN } else { MAIN };
        let before = |(at, _)| TextSize::of(&source[..at].replace('‸', ""));
        let (files, marks) = (files(entry, &source.replace('‸', "")), source.match_indices('‸').map(before).collect());
        let strays = files.iter().map(|(path, _)| path.clone()).collect();
        let project = Project::new(Arc::new(files), entry.as_ref());
        Fixture { main: project.file(project.entry()), project, strays, marks }
    }

    fn db(&self) -> &dyn Db {
        &self.project.db
    }

    fn whole(&self) -> TextRange {
        TextRange::up_to(TextSize::of(self.main.text(self.db())))
    }

    /// Its line, with brackets around it.
    fn show(&self, Span { file, range }: Span) -> String {
        let (text, path) = (file.text(self.db()), file.path(self.db()));
        let (before, after) = (
            text[..range.start().into()].rsplit('\n').next().unwrap(),
            text[range.end().into()..].split('\n').next().unwrap(),
        );
        let line = if file.is_builtin(self.db()) { 0 } else { lines(self.db(), file).line_col(range.start()).line + 1 };
        let inside =
            if range.is_empty() { "‸".to_owned() } else { format!("«{}»", text[range].replace('\n', "⏎")) };
        format!("{}:{line}: {}{inside}{after}\n", path.file_name().unwrap().display(), before.trim_start())
    }

    fn show_all(&self, spans: Vec<Span>) -> String {
        spans.into_iter().map(|span| self.show(span)).collect()
    }

    /// The lines that the edits leave in place of the old.
    fn show_edits(&self, file: File, edits: &[Edit]) -> String {
        let (old, name) = (file.text(self.db()), file.path(self.db()).file_name().unwrap().display());
        let new = Edit::apply(old, edits);
        let changed = new.lines().zip(1..).filter(|(line, _)| !old.lines().any(|old| old == *line));
        changed.map(|(line, number)| format!("{name}:{number}: {line}\n")).collect()
    }

    fn show_calls(&self, title: &str, calls: Vec<(Caller, Vec<TextRange>)>) -> String {
        let call = |(caller, ranges): (Caller, Vec<_>)| {
            format!("{title} {:?} {}, {} times\n", caller.kind, caller.name, ranges.len())
        };
        calls.into_iter().map(call).collect()
    }
}

fn hover(fixture: &mut Fixture, cursor: Cursor) -> String {
    let Some(hover::Hover { owner, declaration, layout, docs, .. }) = hover::hover(fixture.db(), cursor) else {
        return String::new();
    };
    let parts = [owner.map(|owner| format!("in {owner}")), Some(declaration), Some(docs), layout];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).map(|part| part + "\n").collect()
}

fn definition(fixture: &mut Fixture, cursor: Cursor) -> String {
    fixture.show_all(navigation::definitions(fixture.db(), cursor))
}

fn type_definition(fixture: &mut Fixture, cursor: Cursor) -> String {
    fixture.show_all(navigation::type_definitions(fixture.db(), cursor))
}

fn implementations(fixture: &mut Fixture, cursor: Cursor) -> String {
    Target::at(fixture.db(), cursor)
        .map(|it| fixture.show_all(navigation::implementations(fixture.db(), &it)))
        .unwrap_or_default()
}

fn references(fixture: &mut Fixture, cursor: Cursor) -> String {
    Target::at(fixture.db(), cursor)
        .map(|it| fixture.show_all(navigation::references(fixture.db(), &it, true)))
        .unwrap_or_default()
}

fn highlights(fixture: &mut Fixture, cursor: Cursor) -> String {
    let found = navigation::highlights(fixture.db(), cursor).into_iter();
    found
        .map(|found| format!("{:?} {}", found.role, fixture.show(Span { file: cursor.file, range: found.range })))
        .collect()
}

/// The new name follows `// to` on the line, if it matters.
fn rename(fixture: &mut Fixture, cursor: Cursor) -> String {
    let rest = cursor.file.text(fixture.db())[cursor.offset.into()..].lines().next().unwrap_or_default();
    let new = rest.split_once("// to ").or(rest.split_once("; to ")).map_or("NEW", |(_, name)| name).to_owned();
    match rename::prepare(fixture.db(), cursor)
        .and_then(|(_, target)| rename::rename(&mut fixture.project, &target, &new))
    {
        Ok(files) => files.iter().map(|(file, edits)| fixture.show_edits(*file, edits)).collect(),
        Err(refusal) => format!("refused: {refusal}\n"),
    }
}

fn completion(fixture: &mut Fixture, cursor: Cursor) -> String {
    let item = |item: completion::Completion| {
        let kind = item.kind.map_or("Keyword".to_owned(), |kind| format!("{kind:?}"));
        let import = item.import.map(|(_, edit)| format!("  with {}", fixture.show_edits(cursor.file, &[edit]).trim()));
        let snippet = item.snippet.map(|snippet| format!("  as {snippet:?}")).unwrap_or_default();
        format!("{kind} {}  {} {}{snippet}{}", item.label, item.detail, item.docs, import.unwrap_or_default())
            .trim_end()
            .to_owned()
            + "\n"
    };
    completion::completions(fixture.db(), cursor, &fixture.strays).items.into_iter().take(9).map(item).collect()
}

fn signature_help(fixture: &mut Fixture, cursor: Cursor) -> String {
    let Some(mut help) = signature_help::signature_help(fixture.db(), cursor) else { return String::new() };
    if let Some(range) = help.active.map(|active| help.parameters[active]) {
        help.label = Edit::apply(&help.label, &[Edit { range, text: format!("«{}»", &help.label[range]) }]);
    }
    format!("{} {}", help.label, help.docs).trim_end().to_owned() + "\n"
}

fn hints(fixture: &mut Fixture, _: Cursor) -> String {
    let edit = |hint: hints::Hint| {
        let text = format!("«{}{}»", if hint.kind == HintKind::Variable { "value of " } else { "" }, hint.text);
        Edit { range: TextRange::empty(hint.offset), text }
    };
    let edits: Vec<_> = hints::hints(fixture.db(), fixture.main, fixture.whole()).into_iter().map(edit).collect();
    Edit::apply(fixture.main.text(fixture.db()), &edits)
}

/// Each fix must do away with its diagnostic.
fn fixes(fixture: &mut Fixture, cursor: Cursor) -> String {
    let found = fixes::fixes(fixture.db(), cursor.file, TextRange::empty(cursor.offset), &fixture.strays).into_iter();
    let found: Vec<_> = found.map(|fix| (fix.title, fix.diagnostic.message.clone(), fix.file, fix.edit)).collect();
    let mut text = String::new();
    for (title, message, file, edit) in found {
        let edits = [edit];
        let texts = vec![(file, Content::text(&Edit::apply(file.text(fixture.db()), &edits)))];
        let count = |project: &mut Project| {
            project.check().iter().filter(|it| it.message == message || it.code == "E001").count()
        };
        let helps = count(&mut fixture.project) > fixture.project.with_texts(texts, count);
        write!(
            text,
            "{title}{}\n{}",
            if helps { "" } else { ", which does not help" },
            fixture.show_edits(file, &edits)
        )
        .unwrap();
    }
    text
}

fn symbols(fixture: &mut Fixture, _: Cursor) -> String {
    fn tree(text: &str, items: &[Outline], depth: usize) -> String {
        let line = |it: &Outline| {
            format!(
                "{:depth$}{:?} {}{}\n{}",
                "",
                it.kind,
                it.name,
                &text[it.detail],
                tree(text, &it.children, depth + 2)
            )
        };
        items.iter().map(line).collect()
    }
    let db = fixture.db();
    let found = symbols::matching(db, autolive_image::files(db), "pow", 10).into_iter();
    let found = String::from_iter(found.map(|found| format!("`pow` finds {} in {}\n", found.name, found.container)));
    tree(fixture.main.text(db), symbols::in_file(db, fixture.main), 0) + &found
}

fn calls(fixture: &mut Fixture, cursor: Cursor) -> String {
    let db = fixture.db();
    let both = |function: Caller| {
        let name = Span { file: function.whole.file, range: function.name_range };
        let target = Target::at(db, Cursor { file: name.file, offset: name.range.start() });
        let incoming = target.map(|target| navigation::incoming_calls(db, &target)).unwrap_or_default();
        fixture.show_calls("from", incoming) + &fixture.show_calls("to", navigation::outgoing_calls(db, name))
    };
    navigation::functions_at(db, cursor).into_iter().map(both).collect()
}

fn tokens(fixture: &mut Fixture, _: Cursor) -> String {
    let names = symbols::names(fixture.db(), fixture.main, fixture.whole()).into_iter();
    let edits: Vec<_> =
        names.map(|it| Edit { range: TextRange::empty(it.range.end()), text: format!("«{:?}»", it.kind) }).collect();
    Edit::apply(fixture.main.text(fixture.db()), &edits)
}

fn folds(fixture: &mut Fixture, Cursor { file, .. }: Cursor) -> String {
    let found = structure::folds(fixture.db(), file).into_iter();
    found.map(|(range, kind)| format!("{kind:?} {}", fixture.show(Span { file, range }))).collect()
}

fn selections(fixture: &mut Fixture, cursor: Cursor) -> String {
    let text = cursor.file.text(fixture.db());
    structure::selections(fixture.db(), cursor).into_iter().map(|range| format!("{:?}\n", &text[range])).collect()
}

fn lenses(fixture: &mut Fixture, Cursor { file, .. }: Cursor) -> String {
    let found = lenses::runnables(fixture.db(), file).into_iter();
    found.map(|(range, runnable)| format!("{runnable:?} {}", fixture.show(Span { file, range }))).collect()
}

fn expansion(fixture: &mut Fixture, Cursor { file, offset }: Cursor) -> String {
    let found = file.is_zio(fixture.db()).then(|| zio::expand(fixture.db(), file, offset)).flatten();
    found.map(|text| text.unwrap_or_else(|why| format!("refused: {why}")) + "\n").unwrap_or_default()
}

fn isolation(fixture: &mut Fixture, cursor: Cursor) -> String {
    let script = cursor.file.is_zio(fixture.db()).then(|| zio::isolate(fixture.db(), cursor)).flatten();
    script.and_then(|mut script| script.files.pop()).map(|file| file.text.to_string()).unwrap_or_default()
}

fn check_answers(name: &str, feature: Feature) {
    let mut fixture = Fixture::new(name);
    let (file, mut answers) = (fixture.main, String::new());
    for offset in fixture.marks.clone() {
        answers += &fixture.show(Span { file, range: TextRange::empty(offset) });
        feature(&mut fixture, Cursor { file, offset })
            .lines()
            .for_each(|line| answers += &(format!("    {line}").trim_end().to_owned() + "\n"));
    }
    if fixture.marks.is_empty() {
        answers = feature(&mut fixture, Cursor { file, offset: 0.into() });
    }
    expect_file![repository().join("fixtures/editor").join(name).with_extension("txt")].assert_eq(&answers);
}

/// Asks for everything after each key. In the end, the answers must be those of a database that has seen no typing.
fn type_in(name: &str) {
    let (mut typed, mut fresh) = (Fixture::new(name), Fixture::new(name));
    let (file, text) = (typed.main, typed.main.text(typed.db()).to_owned());
    let ask_all = |fixture: &mut Fixture, offset| {
        let cursor = Cursor { file: fixture.main, offset };
        (fixture.project.check(), Vec::from_iter(FEATURES.iter().map(|feature| feature(fixture, cursor))))
    };
    for (at, key) in text.char_indices() {
        let so_far = &text[..at + key.len_utf8()];
        typed.project.db.set_content(file, Content::text(so_far));
        ask_all(&mut typed, TextSize::of(so_far));
    }
    for offset in typed.marks.clone().into_iter().take(3).chain([0.into()]) {
        assert_eq!(ask_all(&mut typed, offset), ask_all(&mut fresh, offset));
    }
}

/// The features of Auto, and then those of Zio. Each has a fixture of its name.
macro_rules! fixtures {
    ($($auto:ident)*; $($zio:ident)*) => {
        const FEATURES: &[Feature] = &[$($auto,)* expansion, isolation];
        fixtures!(auto "" ".at" $($auto)*);
        fixtures!(lisp "zio/" ".zio" $($zio)*);
    };
    ($language:ident $folder:literal $extension:literal $($feature:ident)*) => {
        mod $language {$(
            mod $feature {
                use crate::features::*;

                const NAME: &str = concat!($folder, stringify!($feature), $extension);

                #[test]
                fn gives_the_answers() {
                    deep(|| check_answers(NAME, $feature));
                }

                #[test]
                fn can_be_typed() {
                    deep(|| type_in(NAME));
                }
            }
        )*}
    };
}

use completion as imports;

fixtures! {
    hover definition type_definition implementations references highlights rename completion imports signature_help hints
    fixes symbols calls tokens folds selections lenses;
    hover definition implementations rename completion signature_help hints fixes symbols calls tokens folds lenses
    expansion isolation
}
