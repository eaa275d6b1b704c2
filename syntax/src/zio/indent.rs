//! How far the lines inside a form are indented.

use std::collections::HashSet;

use rowan::{TextRange, TextSize};

use super::{Kind, Node, parse};
use crate::BOM;

/// Besides those whose names start with `def` or `with-`, and the file's own macros.
const BODY_FORMS: &str = "case catch doseq dotimes er-macro-transformer call-with-implicit-renaming extend-type fn \
    handler-bind if if-let let let* loop module restart-case syntax-rules try unwind-protect when when-let when-not";

/// The column for a line after this text, whose forms need not be closed. There is none inside a string.
pub fn indentation(before: &str) -> Option<usize> {
    let text = format!("{before}x");
    let parse = parse(&text);
    let path = parse.root().path_to(TextRange::at(TextSize::of(before), 1.into()));
    let [.., form, last] = path[..] else { return None };
    let column = |offset: TextSize| {
        let line = text[..offset.into()].rsplit(['\r', '\n']).next().unwrap_or_default();
        line.trim_start_matches(BOM).chars().count()
    };
    if last.has(Kind::Unknown) {
        return None;
    }
    let Some(opener) = form.tokens().find(|token| token.kind.is_opener()) else {
        return Some(column(form.range().start()));
    };
    let place = path[..path.len() - 1].windows(2).fold(Style::Call, |outer, pair| {
        let index = pair[0].nodes().take_while(|node| node.range() != pair[1].range()).count();
        Style::of_place(lead(pair[0]), index, outer)
    });
    let is_beside = |start: &TextSize| !text[TextRange::new(opener.range.start(), *start)].contains(['\r', '\n']);
    let argument = form.nodes().nth(1).map(|node| node.range().start()).filter(is_beside);
    Some(Macros::of(parse.root()).style(form, place).column(column(opener.range.end()), argument.map(column)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Under the first element.
    Data,
    /// Under the first argument if that is beside the head, and otherwise by two.
    Call,
    /// Under the first argument if that is beside the head, and otherwise under the head.
    Clause,
    /// By two.
    Body,
}

impl Style {
    /// From the columns of the opener's end, and of the first argument if it is on the same line.
    pub(super) fn column(self, inside: usize, argument: Option<usize>) -> usize {
        match self {
            Style::Data => inside,
            Style::Call => argument.unwrap_or(inside + 1),
            Style::Clause => argument.unwrap_or(inside),
            Style::Body => inside + 1,
        }
    }

    /// What the form's place says about it. `lead` is the parent's, and `outer` is what the parent's place says.
    pub(super) fn of_place(lead: Option<&str>, index: usize, outer: Style) -> Style {
        match (lead, index) {
            (Some("'"), _) => Style::Data,
            (Some("`" | "~" | "~@"), _) => Style::Call,
            (Some("let" | "let*" | "loop" | "fn"), 1) | (Some("defn" | "defmethod"), 2) => Style::Clause,
            (Some("cond"), _) | (Some("case"), 2..) => Style::Clause,
            (Some("restart-case" | "extend-type"), 2..) => Style::Body,
            _ if outer == Style::Data => Style::Data,
            _ => Style::Call,
        }
    }
}

/// The names of the macros that a file defines.
pub(super) struct Macros<'a>(HashSet<&'a str>);

impl<'a> Macros<'a> {
    pub(super) fn of(file: Node<'a>) -> Macros<'a> {
        let (mut names, mut forms) = (HashSet::new(), Vec::from_iter(file.nodes()));
        while let Some(form) = forms.pop() {
            match head(form) {
                Some("defmacro") => names.extend(form.nodes().nth(1).and_then(symbol)),
                Some("do" | "module") => forms.extend(form.nodes()),
                _ => {}
            }
        }
        Macros(names)
    }

    pub(super) fn style(&self, form: Node, of_place: Style) -> Style {
        let is_keyword = |first: Node| first.kind() == Kind::Atom && first.has(Kind::Keyword);
        match head(form) {
            Some(name) if self.has_body(name) => Style::Body,
            Some(_) => of_place,
            None if form.kind() == Kind::List && form.nodes().next().is_some_and(is_keyword) => of_place,
            None => Style::Data,
        }
    }

    fn has_body(&self, name: &str) -> bool {
        name.starts_with("def") && !name.starts_with("default")
            || name.starts_with("with-")
            || BODY_FORMS.split(' ').any(|form| form == name)
            || self.0.contains(name)
    }
}

/// The quote mark or the symbol that a form starts with.
pub(super) fn lead<'a>(form: Node<'a>) -> Option<&'a str> {
    if form.kind() == Kind::Quoted { form.token(Kind::Mark).map(|mark| mark.text) } else { head(form) }
}

fn head<'a>(form: Node<'a>) -> Option<&'a str> {
    form.nodes().next().filter(|_| form.kind() == Kind::List).and_then(symbol)
}

fn symbol<'a>(form: Node<'a>) -> Option<&'a str> {
    (form.kind() == Kind::Atom).then(|| form.token(Kind::Symbol))?.map(|token| token.text)
}
