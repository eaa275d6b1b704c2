//! Declarations: the unit of everything that is derived.
//!
//! An edit reaches a declaration only if its text changes, and goes on from there only if its syntax hash does.
//! Offsets stay in side tables that no check reads.

use std::ops::Range;
use std::sync::Arc;

use autolive_base::{Db, File, Hashed, Span, TextRange, TextSize};
use autolive_syntax::{SyntaxError, Tree, auto};

use crate::hir::{self, Hir, Name, NodeId, Shape};
use crate::kernels;

/// Known by its file, parent, kind, name, and position among namesakes.
#[salsa::tracked(debug)]
pub struct Decl<'db> {
    #[returns(copy)]
    pub file: File,
    #[returns(copy)]
    pub parent: Option<Decl<'db>>,
    #[returns(copy)]
    pub kind: DeclKind,
    pub name: Name,
    #[returns(copy)]
    pub ordinal: u32,
    #[tracked]
    pub source: Tree,
    /// From the start of the parent.
    #[tracked]
    #[returns(copy)]
    offset: TextSize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeclKind {
    /// A whole file, whose body is its top-level code.
    Module,
    Function,
    Struct,
    Enum,
    Spec,
    Ext,
    Alias,
    Const,
    Global,
    /// The default of a field or a parameter.
    Default,
    /// The condition of a `#if` or `#is` that holds declarations.
    Guard,
}

/// A declaration as its parent sees it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Member<'db> {
    pub decl: Decl<'db>,
    /// The parent's first node after it.
    pub at: NodeId,
    /// The parent's nodes that can see it, if not all can.
    pub block: Option<Range<u32>>,
    /// It exists only while each of these keeps the given branch.
    pub guards: Vec<(Decl<'db>, u32)>,
}

/// A place in the source that stays the same when text elsewhere moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Place<'db> {
    pub decl: Decl<'db>,
    pub node: NodeId,
}

#[derive(PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Lowered<'db> {
    pub hir: Arc<Hashed<Hir>>,
    pub members: Vec<Member<'db>>,
    /// By node, from the start of the declaration.
    pub ranges: Vec<TextRange>,
    pub member_ranges: Vec<TextRange>,
}

/// What [`parse`] reads. For a Zio file, that is the declarations of its functions.
pub fn source_text(db: &dyn Db, file: File) -> &str {
    if file.is_zio(db) { kernels::declarations_text(db, file) } else { file.text(db) }
}

#[salsa::tracked(no_eq)]
pub fn parse(db: &dyn Db, file: File) -> auto::Parse {
    db.stop_if_interrupted();
    if file.is_zio(db) { auto::parse(source_text(db, file)) } else { file.parse(db, file.content(db)) }
}

#[salsa::tracked]
pub(crate) fn syntax_errors(db: &dyn Db, file: File) -> Vec<SyntaxError> {
    parse(db, file).errors.clone()
}

#[salsa::tracked(returns(copy))]
pub fn module(db: &dyn Db, file: File) -> Decl<'_> {
    let source = parse(db, file).tree.clone().into();
    Decl::new(db, file, None, DeclKind::Module, Name::default(), 0, source, 0.into())
}

#[salsa::tracked(no_eq)]
fn lowered<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Lowered<'db> {
    hir::lower(db, decl)
}

#[salsa::tracked]
impl<'db> Decl<'db> {
    #[salsa::tracked(returns(deref))]
    pub fn hir(self, db: &'db dyn Db) -> Arc<Hashed<Hir>> {
        lowered(db, self).hir.clone()
    }

    #[salsa::tracked(returns(deref))]
    pub fn shape(self, db: &'db dyn Db) -> Arc<Hashed<Shape>> {
        self.hir(db).shape.clone()
    }

    #[salsa::tracked(returns(deref))]
    pub fn members(self, db: &'db dyn Db) -> Vec<Member<'db>> {
        lowered(db, self).members.clone()
    }
}

impl<'db> Decl<'db> {
    /// Whether it is a function or a constant of a type, an `ext` or a spec.
    pub fn is_method(self, db: &'db dyn Db) -> bool {
        use DeclKind::*;
        matches!(self.kind(db), Function | Const)
            && self.parent(db).is_some_and(|parent| matches!(parent.kind(db), Struct | Enum | Spec | Ext))
    }

    pub fn is_builtin(self, db: &'db dyn Db) -> bool {
        self.file(db).is_builtin(db)
    }

    /// This declaration, and then those around it.
    pub fn ancestors(self, db: &'db dyn Db) -> impl Iterator<Item = Decl<'db>> {
        std::iter::successors(Some(self), |decl| decl.parent(db))
    }

    pub(crate) fn ranges(self, db: &'db dyn Db) -> &'db [TextRange] {
        &lowered(db, self).ranges
    }

    pub(crate) fn member_ranges(self, db: &'db dyn Db) -> &'db [TextRange] {
        &lowered(db, self).member_ranges
    }

    pub fn at(self, node: NodeId) -> Place<'db> {
        Place { decl: self, node }
    }

    /// Where its name is.
    pub fn place(self) -> Place<'db> {
        self.at(NodeId::NAME)
    }

    /// Such as `pid.Controller.step`. It is the same in every run, and differs between declarations.
    pub fn qualified_name(self, db: &'db dyn Db) -> String {
        let Some(parent) = self.parent(db) else { return crate::imports::module_name(db, self.file(db)).clone() };
        let (parent, name) = (parent.qualified_name(db), self.name(db));
        match (self.kind(db), self.ordinal(db)) {
            (DeclKind::Default, _) => format!("{parent}.{name}.default"),
            (DeclKind::Ext, _) | (_, 0) => format!("{parent}.{name}"),
            (_, ordinal) => format!("{parent}.{name}#{ordinal}"),
        }
    }
}

impl<'db> Place<'db> {
    fn in_decl(self, db: &dyn Db) -> (TextRange, TextSize) {
        let start = self.decl.ancestors(db).map(|decl| decl.offset(db)).sum();
        (self.decl.ranges(db).get(self.node.0 as usize).copied().unwrap_or_default(), start)
    }

    pub fn span(self, db: &'db dyn Db) -> Span {
        if self.decl.file(db).is_zio(db) {
            return kernels::span(db, self);
        }
        let (range, start) = self.in_decl(db);
        Span { file: self.decl.file(db), range: range + start }
    }

    /// The nodes of its declaration that lie around it, with the innermost last, and with their ranges in the file.
    pub fn syntax(self, db: &'db dyn Db) -> Vec<auto::Node<'db>> {
        let (range, start) = self.in_decl(db);
        auto::Node::at(self.decl.source(db), start).path_to(range + start)
    }
}
