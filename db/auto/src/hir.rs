//! One declaration's syntax with no trivia and no positions, and without the declarations inside it.
//!
//! The hash of this is the declaration's syntax hash: an edit that leaves it alone re-checks nothing.

mod code;
mod items;
mod types;

use std::sync::Arc;

use autolive_base::Hashed;
use autolive_syntax::auto::Kind;
use autolive_syntax::auto::literal::Suffix;
pub(crate) use items::lower;

pub(crate) type Name = smol_str::SmolStr;

/// Indexes the declaration's table of ranges. Ids follow the order of the source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, salsa::SalsaValue)]
pub struct NodeId(pub u32);

/// Ids follow from the structure, and leaving them out gives a statement the same hash wherever it moves.
impl std::hash::Hash for NodeId {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl NodeId {
    /// The declaration's own name.
    pub const NAME: NodeId = NodeId(0);
}

#[derive(Debug, Clone, Hash)]
pub struct Ident {
    pub id: NodeId,
    pub text: Name,
}

#[derive(Debug, Hash)]
pub struct Hir {
    pub shape: Arc<Hashed<Shape>>,
    /// A function's block, an initialiser, or a file's top-level code.
    pub body: Option<Expr>,
    /// Whether the declaration has a syntax error. A file's top-level code is checked even so.
    pub broken: bool,
    /// The names from outside on which a method is called that only a list has.
    pub grown: Vec<Name>,
}

/// All that other declarations may know of this one without checking its body.
#[derive(Debug, Hash)]
pub struct Shape {
    pub public: bool,
    pub attributes: Vec<Name>,
    pub generics: Vec<Generic>,
    pub item: Item,
}

#[derive(Debug, Hash)]
pub enum Item {
    Module(Vec<Use>),
    Function(Function),
    Struct {
        bounds: Vec<TypeRef>,
        fields: Vec<Field>,
    },
    Enum {
        base: Option<TypeRef>,
        variants: Vec<Variant>,
    },
    /// Its associated types are the last of its generics.
    Spec {
        supers: Vec<TypeRef>,
        associated: usize,
    },
    Ext {
        target: TypeRef,
        bounds: Vec<TypeRef>,
    },
    Alias(TypeRef),
    /// A constant, a global, a default or the condition of a `#if`.
    Value {
        ty: Option<TypeRef>,
        mutable: bool,
    },
    /// `let m = x.mut` at the top level: a second name for a global.
    Rename(Ident),
}

#[derive(Debug, Hash)]
pub struct Use {
    pub id: NodeId,
    pub public: bool,
    /// Inside a `#if`, where the module need not exist.
    pub conditional: bool,
    pub path: Vec<Name>,
    /// `None` brings in everything.
    pub names: Option<Vec<Ident>>,
}

#[derive(Debug, Hash)]
pub struct Generic {
    pub name: Ident,
    pub bounds: Vec<TypeRef>,
    /// The type of a constant parameter.
    pub constant: Option<TypeRef>,
}

#[derive(Debug, Hash)]
pub struct Function {
    /// `None` for a free or static function.
    pub receiver: Option<Receiver>,
    pub params: Vec<Param>,
    pub result: Option<TypeRef>,
    pub has_body: bool,
    /// Whether the body might give a value, to judge by its syntax alone.
    pub may_yield: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Receiver {
    /// The body decides whether it mutates.
    Unmarked,
    Marked(Mode),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    View,
    Mut,
    Move,
}

#[derive(Debug, Hash)]
pub struct Param {
    pub name: Ident,
    pub mode: Mode,
    pub ty: Option<TypeRef>,
    pub default: Option<MemberIndex>,
}

/// Indexes the members of the declaration.
pub(crate) type MemberIndex = usize;

#[derive(Debug, Hash)]
pub struct Field {
    pub name: Ident,
    pub ty: TypeRef,
    pub default: Option<MemberIndex>,
    /// The spec that the type implements by forwarding to this field.
    pub delegate: Option<TypeRef>,
}

#[derive(Debug, Hash)]
pub struct Variant {
    pub name: Ident,
    pub number: Option<i128>,
    pub fields: Vec<Field>,
    pub named: bool,
}

#[derive(Debug, Hash)]
pub struct TypeRef {
    pub id: NodeId,
    pub kind: TypeKind,
}

#[derive(Debug, Hash)]
pub enum TypeKind {
    Missing,
    Path(Vec<Ident>, Vec<TypeArg>),
    Option(Box<TypeRef>),
    Result(Option<Box<TypeRef>>),
    Array(Option<Box<Expr>>, Box<TypeRef>),
    Tuple(Vec<TypeRef>),
    Function(Vec<TypeRef>, Option<Box<TypeRef>>),
    /// Only as a type argument.
    Number(u64),
}

#[derive(Debug, Hash)]
pub struct TypeArg {
    pub name: Option<Ident>,
    pub ty: TypeRef,
}

/// Statements are expressions too.
#[derive(Debug, Hash)]
pub struct Expr {
    pub id: NodeId,
    pub kind: ExprKind,
}

#[derive(Debug, Hash)]
pub enum ExprKind {
    Missing,
    Int(u64, Suffix),
    /// The bits at both widths.
    Float(u32, u64, Suffix),
    Bool(bool),
    Char(char),
    Str(Name),
    Format(Vec<Expr>),
    Name(Name),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    /// Each key is a name or a literal.
    Record(Vec<(Expr, Expr)>),
    Closure(Box<Closure>),
    Prefix(Kind, Box<Expr>),
    Binary(Kind, Box<[Expr; 2]>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    /// With the operator of a compound assignment.
    Assign(Option<Kind>, Box<[Expr; 2]>),
    Call(Box<Expr>, Vec<Arg>),
    Construct(Box<Expr>, Vec<Arg>),
    Index(Box<[Expr; 2]>),
    Member(Box<Expr>, Ident),
    Instantiate(Box<Expr>, Vec<TypeArg>),
    Try(Box<Expr>),
    Cast {
        value: Box<Expr>,
        ty: Box<TypeRef>,
        through_text: bool,
    },
    Comptime(Box<Expr>),
    Block(Vec<Expr>),
    If(Box<If>),
    Is(Box<Is>),
    Let(Box<Let>),
    /// One part of the tuple that `let (a, b)` keeps under a name of its own.
    Unpack {
        tuple: Name,
        index: usize,
        count: usize,
    },
    /// Where a global's initialiser runs.
    Initialise(MemberIndex),
    Loop {
        test: Option<Box<Expr>>,
        body: Box<Expr>,
    },
    For(Box<For>),
    Break,
    Continue,
    Return(Option<Box<Expr>>),
}

#[derive(Debug, Hash)]
pub struct Arg {
    pub name: Option<Ident>,
    pub value: Expr,
}

#[derive(Debug, Hash)]
pub struct Closure {
    pub moves: bool,
    pub params: Vec<Param>,
    pub result: Option<TypeRef>,
    pub body: Expr,
}

#[derive(Debug, Hash)]
pub struct If {
    pub comptime: bool,
    pub test: Expr,
    pub then: Expr,
    pub otherwise: Option<Expr>,
}

#[derive(Debug, Hash)]
pub struct Is {
    pub comptime: bool,
    /// Written as `if let`, which is meant to leave cases out.
    pub partial: bool,
    pub subject: Expr,
    pub arms: Vec<Arm>,
}

#[derive(Debug, Hash)]
pub struct Arm {
    /// None fits anything.
    pub patterns: Vec<Pattern>,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Debug, Hash)]
pub struct Let {
    /// `LetKw`, `VarKw` or `ConstKw`.
    pub keyword: Kind,
    pub name: Ident,
    pub ty: Option<TypeRef>,
    pub value: Option<Expr>,
}

#[derive(Debug, Hash)]
pub struct For {
    pub comptime: bool,
    pub names: Vec<Ident>,
    /// The names are in brackets.
    pub unpacks: bool,
    pub source: Expr,
    pub body: Expr,
}

#[derive(Debug, Hash)]
pub struct Pattern {
    pub id: NodeId,
    pub kind: PatternKind,
}

#[derive(Debug, Hash)]
pub enum PatternKind {
    Missing,
    Equal(Expr),
    Range {
        start: Expr,
        end: Expr,
        inclusive: bool,
    },
    Tuple(Vec<Pattern>),
    /// A name, a constant, a variant or a struct, with the patterns for its fields.
    Path(Expr, Option<Vec<(Option<Ident>, Pattern)>>),
}

impl Expr {
    /// The `x` of `x.mut`.
    pub fn renamed(&self) -> Option<Ident> {
        let ExprKind::Member(owner, mark) = &self.kind else { return None };
        let (ExprKind::Name(name), "mut") = (&owner.kind, &*mark.text) else { return None };
        Some(Ident { id: owner.id, text: name.clone() })
    }
}

impl Shape {
    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute == name)
    }

    pub fn function(&self) -> Option<&Function> {
        if let Item::Function(function) = &self.item { Some(function) } else { None }
    }

    /// The specs and parents that a type or an `ext` names.
    pub fn bounds(&self) -> &[TypeRef] {
        match &self.item {
            Item::Struct { bounds, .. } | Item::Ext { bounds, .. } | Item::Spec { supers: bounds, .. } => bounds,
            _ => &[],
        }
    }
}

/// Only a list has these methods, so calling one on a variable makes its bracket literal a list.
pub(crate) fn is_list_method(name: &str) -> bool {
    matches!(name, "push" | "pop" | "insert" | "remove" | "clear" | "reserve" | "capacity" | "drop")
}
