//! Types, and declarations together with their type arguments.

use std::fmt::Write;

use autolive_base::Db;

use crate::decl::{Decl, DeclKind};
use crate::hir::Name;
use crate::prelude::known;

/// How deep a type may nest. It is what ends a generic function that calls itself with ever larger types.
pub(crate) const MAX_DEPTH: u8 = 32;
/// How many parts a type may have when it is written out, since sharing can make that exponential.
const MAX_PARTS: u32 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Ty<'db> {
    /// Something was reported already, or this is a generic that is being checked without arguments. It fits anything.
    Error,
    /// Of what never ends, such as `return`.
    Never,
    Void,
    Bool,
    Char,
    Str,
    Int(Int),
    Float,
    Double,
    /// An integer literal that has not met its context yet.
    Number,
    /// The same for a floating literal.
    Fraction,
    /// Not inferred yet.
    Var(u32),
    /// The argument of a constant parameter, or the length of an array.
    Const(u32),
    Compound(Compound<'db>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Int {
    pub bits: u8,
    pub signed: bool,
}

#[salsa::interned(debug)]
pub struct Compound<'db> {
    pub head: Head<'db>,
    #[returns(deref)]
    pub args: Vec<Ty<'db>>,
    #[returns(copy)]
    summary: Summary,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Head<'db> {
    /// A struct, an enum or a spec.
    Named(Decl<'db>),
    /// The element and the length.
    Array,
    Slice,
    Tuple,
    Record(Vec<Name>),
    /// The parameters, and last the result.
    Function,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Summary {
    open: bool,
    has_error: bool,
    depth: u8,
    parts: u32,
}

/// A declaration with a type for each of its generics. A method's first is `Self`, and then come its owner's, its
/// own, and one for each gap in the types of its parameters.
#[salsa::interned(debug)]
pub struct Instance<'db> {
    #[returns(copy)]
    pub decl: Decl<'db>,
    #[returns(deref)]
    pub args: Vec<Ty<'db>>,
    /// For a method of a spec: stands for the code that calls whatever `Self` has under that name.
    #[returns(copy)]
    pub forwards: bool,
}

impl Int {
    pub(crate) fn range(self) -> std::ops::RangeInclusive<i128> {
        let span = 1i128 << self.bits;
        if self.signed { -span / 2..=span / 2 - 1 } else { 0..=span - 1 }
    }

    pub(crate) fn holds(self, other: Int) -> bool {
        self.range().contains(other.range().start()) && self.range().contains(other.range().end())
    }

    /// Reads the low bits as a value of this type.
    pub(crate) fn wrap(self, bits: u64) -> i128 {
        let shift = 128 - self.bits;
        if self.signed { i128::from(bits) << shift >> shift } else { (u128::from(bits) << shift >> shift) as i128 }
    }
}

const fn int<'db>(bits: u8, signed: bool) -> Ty<'db> {
    Ty::Int(Int { bits, signed })
}

/// The first name of each type is the one that messages use.
pub(crate) const fn primitives<'db>() -> [(&'static str, Ty<'db>); 22] {
    [
        ("int", Ty::INT),
        ("uint", Ty::UINT),
        ("byte", Ty::BYTE),
        ("i8", int(8, true)),
        ("i16", int(16, true)),
        ("u16", int(16, false)),
        ("i64", Ty::I64),
        ("u64", Ty::U64),
        ("float", Ty::Float),
        ("double", Ty::Double),
        ("bool", Ty::Bool),
        ("char", Ty::Char),
        ("void", Ty::Void),
        ("str", Ty::Str),
        ("i32", Ty::INT),
        ("u32", Ty::UINT),
        ("usize", Ty::UINT),
        ("u8", Ty::BYTE),
        ("f32", Ty::Float),
        ("f64", Ty::Double),
        ("String", Ty::Str),
        ("Str", Ty::Str),
    ]
}

impl<'db> Ty<'db> {
    pub const INT: Ty<'db> = int(32, true);
    pub const UINT: Ty<'db> = int(32, false);
    pub const BYTE: Ty<'db> = int(8, false);
    pub const I64: Ty<'db> = int(64, true);
    pub const U64: Ty<'db> = int(64, false);

    pub(crate) fn new(db: &'db dyn Db, head: Head<'db>, args: Vec<Ty<'db>>) -> Ty<'db> {
        let summary = args.iter().map(|arg| arg.summary(db)).fold(Summary::default(), |sum, arg| Summary {
            open: sum.open | arg.open,
            has_error: sum.has_error | arg.has_error,
            depth: sum.depth.max(arg.depth.saturating_add(1)),
            parts: sum.parts.saturating_add(arg.parts).saturating_add(1),
        });
        Ty::Compound(Compound::new(db, head, args, summary))
    }

    pub(crate) fn named(db: &'db dyn Db, decl: Decl<'db>, args: &[Ty<'db>]) -> Ty<'db> {
        Ty::new(db, Head::Named(decl), args.to_vec())
    }

    pub(crate) fn option(self, db: &'db dyn Db) -> Ty<'db> {
        Ty::named(db, known(db).option, &[self])
    }

    pub(crate) fn list(self, db: &'db dyn Db) -> Ty<'db> {
        Ty::named(db, known(db).list, &[self])
    }

    fn summary(self, db: &'db dyn Db) -> Summary {
        match self {
            Ty::Compound(compound) => compound.summary(db),
            _ => Summary { open: matches!(self, Ty::Var(_)), has_error: self == Ty::Error, ..Summary::default() },
        }
    }

    pub(crate) fn is_open(self, db: &'db dyn Db) -> bool {
        self.summary(db).open
    }

    pub fn has_error(self, db: &'db dyn Db) -> bool {
        self.summary(db).has_error
    }

    pub(crate) fn is_too_large(self, db: &'db dyn Db) -> bool {
        self.summary(db).depth > MAX_DEPTH || self.summary(db).parts > MAX_PARTS
    }

    pub(crate) fn is_literal(self) -> bool {
        matches!(self, Ty::Number | Ty::Fraction)
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Ty::Int(_) | Ty::Number)
    }

    pub(crate) fn is_real(self) -> bool {
        matches!(self, Ty::Float | Ty::Double | Ty::Fraction)
    }

    pub(crate) fn is_numeric(self) -> bool {
        self.is_integer() || self.is_real()
    }

    pub fn head(self, db: &'db dyn Db) -> Option<&'db Head<'db>> {
        if let Ty::Compound(compound) = self { Some(compound.head(db)) } else { None }
    }

    pub fn args(self, db: &'db dyn Db) -> &'db [Ty<'db>] {
        if let Ty::Compound(compound) = self { compound.args(db) } else { &[] }
    }

    pub fn decl(self, db: &'db dyn Db) -> Option<Decl<'db>> {
        if let Some(&Head::Named(decl)) = self.head(db) { Some(decl) } else { None }
    }

    pub(crate) fn is_kind(self, db: &'db dyn Db, kind: DeclKind) -> bool {
        self.decl(db).is_some_and(|decl| decl.kind(db) == kind)
    }

    /// The arguments, if this is an instance of `decl`.
    pub(crate) fn args_of(self, db: &'db dyn Db, decl: Decl<'db>) -> Option<&'db [Ty<'db>]> {
        (self.decl(db) == Some(decl)).then(|| self.args(db))
    }

    /// Whether it is a list, a map, a set or a builder.
    pub fn is_handle(self, db: &'db dyn Db) -> bool {
        let known = known(db);
        self.decl(db).is_some_and(|decl| [known.list, known.map, known.set, known.builder, known.cell].contains(&decl))
    }

    /// The element of an array, a slice or a list.
    pub(crate) fn element(self, db: &'db dyn Db) -> Option<Ty<'db>> {
        match self.head(db)? {
            Head::Array | Head::Slice => Some(self.args(db)[0]),
            _ => Some(self.args_of(db, known(db).list)?[0]),
        }
    }

    pub(crate) fn array_len(self, db: &'db dyn Db) -> Option<u32> {
        if let (Some(Head::Array), &[_, Ty::Const(len)]) = (self.head(db), self.args(db)) { Some(len) } else { None }
    }

    /// Replaces each type that is not inferred yet.
    pub(crate) fn map_vars(self, db: &'db dyn Db, replace: &mut impl FnMut(u32) -> Ty<'db>) -> Ty<'db> {
        match self {
            Ty::Var(var) => replace(var),
            Ty::Compound(compound) if self.is_open(db) && !self.is_too_large(db) => Ty::new(
                db,
                compound.head(db).clone(),
                compound.args(db).iter().map(|arg| arg.map_vars(db, replace)).collect(),
            ),
            _ => self,
        }
    }

    /// As a program would write it.
    pub fn display(self, db: &'db dyn Db) -> String {
        self.spell(db, &|decl| decl.name(db).to_string())
    }

    /// As `display`, with the names that tell namesakes in different modules apart.
    pub(crate) fn qualified(self, db: &'db dyn Db) -> String {
        self.spell(db, &|decl| if decl.is_builtin(db) { decl.name(db).to_string() } else { decl.qualified_name(db) })
    }

    fn spell(self, db: &'db dyn Db, name: &dyn Fn(Decl<'db>) -> String) -> String {
        let Some(head) = self.head(db).filter(|_| !self.is_too_large(db)) else {
            return match self {
                Ty::Const(value) => value.to_string(),
                Ty::Number => "int".to_owned(),
                Ty::Fraction => "float".to_owned(),
                Ty::Never => "void".to_owned(),
                _ => primitives().iter().find(|(_, ty)| *ty == self).map_or("_", |(name, _)| name).to_owned(),
            };
        };
        let args: Vec<String> = self.args(db).iter().map(|arg| arg.spell(db, name)).collect();
        match (head, &args[..]) {
            (Head::Named(decl), [content]) if *decl == known(db).option => format!("?{content}"),
            (Head::Named(decl), []) => name(*decl),
            (Head::Named(decl), _) => format!("{}<{}>", name(*decl), args.join(", ")),
            (Head::Array, [element, len]) => format!("[{len}]{element}"),
            (Head::Function, [params @ .., result]) if result == "void" => format!("fn({})", params.join(", ")),
            (Head::Function, [params @ .., result]) => format!("fn({}) {result}", params.join(", ")),
            (Head::Record(keys), _) => {
                let mut text = String::new();
                keys.iter()
                    .zip(&args)
                    .for_each(|(key, ty)| _ = write!(text, "{}{key}: {ty}", if text.is_empty() { "" } else { ", " }));
                format!("{{{text}}}")
            }
            (Head::Slice, _) => format!("[]{}", args.concat()),
            _ => format!("({})", args.join(", ")),
        }
    }
}

impl<'db> Instance<'db> {
    pub(crate) fn of(db: &'db dyn Db, decl: Decl<'db>, args: &[Ty<'db>]) -> Instance<'db> {
        Instance::new(db, decl, args, false)
    }

    pub(crate) fn has_error(self, db: &'db dyn Db) -> bool {
        self.args(db).iter().any(|arg| arg.has_error(db))
    }

    /// Such as `filters.median<int>`. A plain method's `Self` goes without saying.
    pub fn qualified_name(self, db: &'db dyn Db) -> String {
        let name = self.decl(db).qualified_name(db);
        if self == crate::items::own_instance(db, self.decl(db)) {
            return name;
        }
        let args: Vec<_> = self.args(db).iter().map(|arg| arg.qualified(db)).collect();
        format!("{name}<{}>{}", args.join(", "), if self.forwards(db) { ".forward" } else { "" })
    }
}
