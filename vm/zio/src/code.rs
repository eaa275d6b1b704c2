//! Code as the expander sees it. It is plain data, apart from any heap, and each part knows where it came from.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use autolive_syntax::zio::{Form, FormKind};
use smol_str::SmolStr;

use crate::deep;
use crate::expand::ScopeId;

#[derive(Clone)]
pub(crate) struct Code(Arc<Node>);

pub(crate) struct Node {
    pub(crate) site: Site,
    pub(crate) datum: Datum,
    pub(crate) depth: u32,
    /// The number of nodes, with a shared one counted each time.
    pub(crate) size: u32,
}

#[derive(Clone, Hash)]
pub(crate) enum Datum {
    Nil,
    Bool(bool),
    Int(i64),
    Float(u64),
    Str(SmolStr),
    Char(char),
    Keyword(SmolStr),
    Symbol(Ident),
    Group(Shape, Vec<Code>),
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    List,
    Vector,
    /// Keys and values in turn.
    Map,
}

/// An offset into the file when running, and a form id in analysis. It never takes part in a hash.
#[derive(Clone, Copy, Default)]
pub(crate) struct Site {
    pub(crate) at: u32,
    pub(crate) is_written: bool,
}

/// The globals that some code sees.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    /// Only the builtins, internal ones included.
    Core,
    /// A namespace when running, and an origin in analysis.
    User(u64),
}

/// A symbol, with a mark for each hygienic expansion that introduced it, the latest last.
#[derive(Clone)]
pub(crate) struct Ident {
    pub(crate) name: SmolStr,
    pub(crate) hint: Option<SmolStr>,
    pub(crate) marks: Vec<Arc<Mark>>,
}

/// One expansion of a hygienic macro, known by its address, and the place where that macro was defined.
pub(crate) struct Mark {
    pub(crate) home: Home,
    pub(crate) scope: Option<ScopeId>,
    /// The globals that the expansion defined under names of its own, each with the hidden name that it got.
    pub(crate) hidden: std::sync::Mutex<Vec<(SmolStr, Home, SmolStr)>>,
}

impl Code {
    pub(crate) const MAX_DEPTH: u32 = 4000;
    pub(crate) const MAX_SIZE: u32 = 2_000_000;

    pub(crate) fn new(site: Site, datum: Datum) -> Code {
        let (depth, size) = match &datum {
            Datum::Group(_, items) => items
                .iter()
                .fold((1, 1u32), |(depth, size), item| (depth.max(item.depth + 1), size.saturating_add(item.size))),
            _ => (0, 1),
        };
        Code(Arc::new(Node { site, datum, depth, size }))
    }

    pub(crate) fn list(site: Site, items: Vec<Code>) -> Code {
        Code::new(site, Datum::Group(Shape::List, items))
    }

    pub(crate) fn symbol(site: Site, name: &str) -> Code {
        Code::new(site, Datum::Symbol(Ident::plain(name.into())))
    }

    pub(crate) fn from_form(form: &Form, position: &dyn Fn(u32) -> u32) -> Code {
        let group = |shape, items: &[Form]| {
            Datum::Group(shape, deep(|| items.iter().map(|item| Code::from_form(item, position)).collect()))
        };
        let datum = match &form.kind {
            FormKind::Nil => Datum::Nil,
            FormKind::Bool(value) => Datum::Bool(*value),
            FormKind::Int(value) => Datum::Int(*value),
            FormKind::Float(bits) => Datum::Float(*bits),
            FormKind::Str(text) => Datum::Str(text.clone()),
            FormKind::Char(value) => Datum::Char(*value),
            FormKind::Keyword(name) => Datum::Keyword(name.clone()),
            FormKind::Symbol { name, hint } => {
                Datum::Symbol(Ident { hint: hint.clone(), ..Ident::plain(name.clone()) })
            }
            FormKind::List(items) => group(Shape::List, items),
            FormKind::Vector(items) => group(Shape::Vector, items),
            FormKind::Map(items) => group(Shape::Map, items),
            FormKind::Error => Datum::Error,
        };
        Code::new(Site { at: position(form.id), is_written: true }, datum)
    }

    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn ident(&self) -> Option<&Ident> {
        if let Datum::Symbol(ident) = &self.datum { Some(ident) } else { None }
    }

    pub(crate) fn is_symbol(&self, name: &str) -> bool {
        self.ident().is_some_and(|ident| ident.name == name)
    }

    pub(crate) fn keyword(&self) -> Option<&str> {
        if let Datum::Keyword(name) = &self.datum { Some(name) } else { None }
    }

    /// The name of a symbol or a keyword.
    pub(crate) fn name(&self) -> Option<&SmolStr> {
        match &self.datum {
            Datum::Symbol(Ident { name, .. }) | Datum::Keyword(name) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn as_list(&self) -> Option<&[Code]> {
        if let Datum::Group(Shape::List, items) = &self.datum { Some(items) } else { None }
    }

    /// The items of a list or a vector. `nil` has none.
    pub(crate) fn sequence(&self) -> Option<&[Code]> {
        match &self.datum {
            Datum::Group(Shape::List | Shape::Vector, items) => Some(items),
            Datum::Nil => Some(&[]),
            _ => None,
        }
    }

    pub(crate) fn children(&self) -> &[Code] {
        if let Datum::Group(_, items) = &self.datum { items } else { &[] }
    }

    /// The operands, if this is a list that starts with the symbol.
    pub(crate) fn operands_of(&self, head: &str) -> Option<&[Code]> {
        self.as_list()?.split_first().filter(|(first, _)| first.is_symbol(head)).map(|(_, rest)| rest)
    }

    /// This and all its parts, in preorder.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = &Code> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|code| pending.extend(code.children().iter().rev())))
    }

    /// Equality as data.
    pub(crate) fn equals(&self, other: &Code) -> bool {
        self.size == other.size
            && self.descendants().zip(other.descendants()).all(|(a, b)| match (&a.datum, &b.datum) {
                (Datum::Nil, Datum::Nil) => true,
                (Datum::Bool(a), Datum::Bool(b)) => a == b,
                (Datum::Int(a), Datum::Int(b)) => a == b,
                (Datum::Float(a), Datum::Float(b)) => a == b,
                (Datum::Char(a), Datum::Char(b)) => a == b,
                (Datum::Str(a), Datum::Str(b)) | (Datum::Keyword(a), Datum::Keyword(b)) => a == b,
                (Datum::Symbol(a), Datum::Symbol(b)) => a.name == b.name,
                (Datum::Group(a, left), Datum::Group(b, right)) => a == b && left.len() == right.len(),
                _ => false,
            })
    }
}

impl Deref for Code {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Datum::Group(_, items) = &mut self.datum {
            deep(|| items.clear());
        }
    }
}

impl Hash for Code {
    fn hash<H: Hasher>(&self, state: &mut H) {
        deep(|| self.datum.hash(state));
    }
}

impl Hash for Site {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Hash for Ident {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.hint).hash(state);
    }
}

impl Site {
    pub(crate) fn generated(self) -> Site {
        Site { at: self.at, is_written: false }
    }
}

impl Ident {
    pub(crate) fn plain(name: SmolStr) -> Ident {
        Ident { name, hint: None, marks: Vec::new() }
    }

    pub(crate) fn marked(&self, mark: &Arc<Mark>) -> Ident {
        let mut ident = self.clone();
        ident.marks.push(mark.clone());
        ident
    }

    pub(crate) fn has_marks(&self, marks: &[Arc<Mark>]) -> bool {
        self.marks.len() == marks.len() && self.marks.iter().zip(marks).all(|(a, b)| Arc::ptr_eq(a, b))
    }

    /// Whether binding one would capture the other.
    pub(crate) fn is_same(&self, other: &Ident) -> bool {
        self.name == other.name && self.has_marks(&other.marks)
    }
}

impl Mark {
    pub(crate) fn new(home: Home, scope: Option<ScopeId>) -> Arc<Mark> {
        Arc::new(Mark { home, scope, hidden: Default::default() })
    }
}

/// A name that cannot be written, since a `#` ends a token.
pub(crate) fn unwritable(prefix: &str, number: u64) -> SmolStr {
    smol_str::format_smolstr!("{prefix}#{number}")
}

pub(crate) fn is_unwritable(name: &str) -> bool {
    name.contains('#')
}
