//! Forms as data. They hold no trivia and no positions, so they stay equal when only the layout changes.

use rowan::TextRange;
use smol_str::SmolStr;

use super::{Kind, Node, literal};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Form {
    /// Counts in preorder from the form that was lowered, and indexes its ranges.
    pub id: u32,
    pub kind: FormKind,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum FormKind {
    Nil,
    Bool(bool),
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    Str(SmolStr),
    Char(char),
    /// Without its colon.
    Keyword(SmolStr),
    /// The hint is without its `^`.
    Symbol {
        name: SmolStr,
        hint: Option<SmolStr>,
    },
    List(Vec<Form>),
    Vector(Vec<Form>),
    /// Keys and values in turn. A missing value is an `Error`.
    Map(Vec<Form>),
    /// Stands for what a syntax error was reported about.
    Error,
}

/// The form, and the range of each part by its id. That of a hinted symbol is the name's; that of the head which a
/// quote mark or `#{` stands for is the mark's.
pub fn lower(node: Node) -> (Form, Vec<TextRange>) {
    let mut ranges = Ranges(Vec::new());
    (ranges.form(node), ranges.0)
}

struct Ranges(Vec<TextRange>);

impl Ranges {
    fn add(&mut self, range: TextRange, kind: FormKind) -> Form {
        self.0.push(range);
        Form { id: self.0.len() as u32 - 1, kind }
    }

    /// The only function that recurses, so its frame is kept small.
    fn form(&mut self, node: Node) -> Form {
        let collect = match node.kind() {
            Kind::List | Kind::Set | Kind::Quoted => FormKind::List,
            Kind::Vector => FormKind::Vector,
            Kind::Map => FormKind::Map,
            _ => return self.atom(node),
        };
        let id = self.add(node.range(), FormKind::Nil).id;
        let mut items = Vec::from_iter(self.implied_head(node));
        for child in node.nodes() {
            items.push(self.form(child));
        }
        if matches!(node.kind(), Kind::Map | Kind::Quoted) && items.len() % 2 == 1 {
            items.push(self.add(TextRange::empty(node.range().end()), FormKind::Error));
        }
        Form { id, kind: collect(items) }
    }

    fn implied_head(&mut self, node: Node) -> Option<Form> {
        let first = node.tokens().next()?;
        let name = match first.text {
            "#{" => "set",
            "'" => "quote",
            "`" => "quasiquote",
            "~" => "unquote",
            "~@" => "unquote-splicing",
            _ => return None,
        };
        Some(self.add(first.range, FormKind::Symbol { name: SmolStr::new_static(name), hint: None }))
    }

    fn atom(&mut self, node: Node) -> Form {
        let Some(token) = node.tokens().last() else { return self.add(node.range(), FormKind::Error) };
        let kind = match token.kind {
            Kind::Constant if token.text == "nil" => FormKind::Nil,
            Kind::Constant => FormKind::Bool(token.text == "true"),
            Kind::Number => literal::number(token.text),
            Kind::String => FormKind::Str(literal::string(token.text)),
            Kind::Char => literal::character(token.text).map_or(FormKind::Error, FormKind::Char),
            Kind::Keyword => FormKind::Keyword(token.text[1..].into()),
            Kind::Symbol => FormKind::Symbol {
                name: token.text.into(),
                hint: node.token(Kind::Hint).map(|hint| hint.text[1..].into()),
            },
            _ => FormKind::Error,
        };
        self.add(token.range, kind)
    }
}

/// Writes a string so that it reads back, on one line.
pub fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        match character {
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '\r' => out.push_str("\\r"),
            '\\' | '"' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    out.push('"');
}
