//! The index of definitions and references, in terms that no one language owns.

use line_index::TextRange;

use crate::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    Module,
    Function,
    Method,
    Macro,
    Struct,
    Enum,
    Spec,
    Extension,
    /// An alias, or a type that needs no declaration.
    Type,
    Generic,
    Constant,
    Global,
    Local,
    Parameter,
    Field,
    Variant,
}

impl SymbolKind {
    pub fn is_callable(self) -> bool {
        matches!(self, SymbolKind::Function | SymbolKind::Method | SymbolKind::Macro)
    }

    pub fn is_type(self) -> bool {
        use SymbolKind::*;
        matches!(self, Struct | Enum | Spec | Type | Generic)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Defines,
    Reads,
    Writes,
    /// A type names what it implements or extends, or a method's name stands for the one that it implements.
    Implements,
}

/// One meaning of a name in the text. A name can have several, as in a generic that is used with two types.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Occurrence {
    pub range: TextRange,
    pub role: Role,
    pub kind: SymbolKind,
    /// The name where it is defined, which is what identifies it. The part of a tuple has none, and nor has `int`.
    pub definition: Option<Span>,
}

/// How hard to look for what a name means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only as far as its own declaration tells.
    Quick,
    /// In a generic, also with the arguments that the program gives it.
    Thorough,
}

/// A declaration, to judge by syntax alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outline {
    pub name: String,
    pub kind: SymbolKind,
    pub range: TextRange,
    pub name_range: TextRange,
    /// What follows the name, such as the parameters.
    pub detail: TextRange,
    pub children: Vec<Outline>,
}

/// Whether the range touches any of the wanted ones, which are in order.
pub fn touches(wanted: &[TextRange], range: TextRange) -> bool {
    let next = wanted.partition_point(|wanted| wanted.end() < range.start());
    wanted.get(next).is_some_and(|wanted| wanted.start() <= range.end())
}
