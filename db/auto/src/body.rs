//! A checked body: a typed tree in which all that is implicit has been spelled out.

use autolive_base::Diagnostic;
use autolive_syntax::auto::Kind;

use crate::constant::Constant;
use crate::decl::{Decl, Place};
use crate::hir::{Mode, Name, NodeId};
use crate::ty::{Instance, Ty};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LocalId(pub u32);

#[derive(Debug, Clone, Default, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Body<'db> {
    pub nodes: Vec<Node<'db>>,
    pub locals: Vec<Local<'db>>,
    /// The body's own code, and then its closures. It is empty only while a cycle is being solved.
    pub routines: Vec<Routine<'db>>,
    /// Whether it rests on something that has an error, here or elsewhere.
    pub broken: bool,
    /// Whether a type has outgrown the limit, here or in a generic whose result it has needed.
    pub has_runaway_type: bool,
    pub findings: Findings<'db>,
    pub behaviour: Behaviour<'db>,
    /// What cannot be judged until the bodies of callees are known.
    pub obligations: Vec<Obligation<'db>>,
    /// The instances whose unfinished results the result was inferred from.
    pub cycle: Vec<Instance<'db>>,
}

/// What checking any declaration finds, besides its answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Findings<'db> {
    pub diagnostics: Vec<Diagnostic<Place<'db>>>,
    /// Every declaration that is named or called, and where.
    pub uses: Vec<(Instance<'db>, NodeId)>,
    /// The `use` statements that supplied a name, each with that name.
    pub imports: Vec<(usize, Name)>,
    /// What gave no answer when one was needed. Unless it depends on this declaration, it has its own diagnostic.
    pub blockers: Vec<(Instance<'db>, NodeId)>,
}

/// What a body does by itself, leaving its callees out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub(crate) struct Behaviour<'db> {
    pub touches_self: bool,
    pub writes_self: bool,
    /// The methods that it calls on `self`, or on a part of it.
    pub self_calls: Vec<Instance<'db>>,
    /// Whether it writes a global or the object behind a handle, or calls code that is not known.
    pub writes_shared: bool,
    /// The methods that it calls on a global, or on something behind a handle.
    pub shared_calls: Vec<Instance<'db>>,
    /// The functions, defaults and globals that it uses.
    pub reaches: Vec<Instance<'db>>,
    /// The globals that it uses up.
    pub moves: Vec<Decl<'db>>,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Obligation<'db> {
    pub method: Instance<'db>,
    pub must_not: Demand,
    pub otherwise: Diagnostic<Place<'db>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    Mutate,
    TouchSelf,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Routine<'db> {
    pub params: Vec<LocalId>,
    pub result: Ty<'db>,
    pub code: Id,
    pub captures: Vec<LocalId>,
    pub capture: Capture,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Capture {
    Share,
    Copy,
    /// The closure goes straight to a built-in function, which does not keep it. It needs no heap.
    Borrow,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Local<'db> {
    pub name: Name,
    pub ty: Ty<'db>,
    pub at: NodeId,
    pub role: Role,
    /// Whether any part of it may be written after it is bound.
    pub written: bool,
    /// Whether a closure may reach it while other code runs.
    pub captured: bool,
    /// Whether such a closure may outlive it.
    pub escapes: bool,
    pub reads: u32,
    pub initialiser: Option<Id>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Let,
    Var,
    Param(Mode),
    /// `self` in a method whose body decides whether it mutates.
    Receiver,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Node<'db> {
    pub op: Op<'db>,
    pub ty: Ty<'db>,
    pub at: NodeId,
}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub(crate) enum Op<'db> {
    Error,
    Zero,
    /// Cleared memory that stands in for a receiver which is never touched.
    Unset,
    /// Also a `bool`, a `char`, or a float that was written as an integer.
    Int(i128),
    /// The bits at both widths.
    Float(u32, u64),
    Constant(Constant),

    Local(LocalId),
    Global(Decl<'db>),
    Field(Id, usize),
    /// A field of the variant that the value is known to be.
    Payload(Id, usize, usize),
    Element(Id, Id),
    /// The value under a key of a map.
    Lookup(Id, Id),
    /// The memory at an address. Only the prelude has this.
    Raw(Id),
    /// The same for the word at an offset in the header of a heap object.
    Header(Id, u32),

    /// A struct, tuple, record or array from its parts, which are given in the order that they are evaluated.
    Build(Vec<(usize, Id)>),
    Variant(usize, Vec<(usize, Id)>),
    IsVariant(Id, usize),
    Length(Id),
    /// From one scalar type to another.
    Convert(Id),
    ToSlice(Id),
    ToSpec(Id),
    Unary(Kind, Id),
    Binary(Kind, Id, Id),
    Format(Vec<Id>),
    Print(Vec<Id>),
    /// Stops the program with the parts as its message.
    Trap(Vec<Id>),
    /// Tells the host of a call to an import.
    Log(Vec<Id>),
    /// Reports the program's result.
    Outcome(Id),

    /// Each argument with the position of its parameter, in the order that they are evaluated.
    Call(Instance<'db>, Vec<(usize, Id)>),
    CallValue(Id, Vec<Id>),
    Function(Instance<'db>),
    /// Indexes the routines.
    Closure(usize),

    Let(LocalId, Id),
    Initialise(Decl<'db>),
    /// With the operator of a compound assignment.
    Assign(Option<Kind>, Id, Id),
    /// The last statement gives the value, unless the block is void.
    Block(Vec<Id>),
    /// As a block whose locals live on in the one around it.
    Sequence(Vec<Id>),
    /// The first branch whose test holds is run. One with no test always is.
    Branches(Vec<(Option<Id>, Id)>),
    Loop {
        test: Option<Id>,
        body: Id,
        step: Option<Id>,
    },
    Break,
    Continue,
    Return(Id),
}

impl<'db> std::ops::Index<Id> for Body<'db> {
    type Output = Node<'db>;

    fn index(&self, id: Id) -> &Node<'db> {
        &self.nodes[id.0 as usize]
    }
}

impl std::ops::IndexMut<Id> for Body<'_> {
    fn index_mut(&mut self, id: Id) -> &mut Self::Output {
        &mut self.nodes[id.0 as usize]
    }
}

impl<'db> std::ops::Index<LocalId> for Body<'db> {
    type Output = Local<'db>;

    fn index(&self, id: LocalId) -> &Local<'db> {
        &self.locals[id.0 as usize]
    }
}

impl std::ops::IndexMut<LocalId> for Body<'_> {
    fn index_mut(&mut self, id: LocalId) -> &mut Self::Output {
        &mut self.locals[id.0 as usize]
    }
}

impl<'db> Body<'db> {
    /// Visits a node and all below it, the code of closures included.
    pub(crate) fn walk(&self, id: Id, visit: &mut impl FnMut(Id)) {
        visit(id);
        match &self[id].op {
            Op::Closure(routine) => self.walk(self.routines[*routine].code, visit),
            op => op.each_child(|child| self.walk(child, visit)),
        }
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.broken || self.routines.is_empty() || self.findings.diagnostics.iter().any(Diagnostic::is_error)
    }
}

impl Op<'_> {
    pub(crate) fn each_child(&self, mut visit: impl FnMut(Id)) {
        use Op::*;
        match self {
            Error | Zero | Unset | Int(_) | Float(..) | Constant(_) | Local(_) | Global(_) | Function(_)
            | Closure(_) | Initialise(_) | Break | Continue => {}
            Field(a, _)
            | Payload(a, ..)
            | Raw(a)
            | Header(a, _)
            | IsVariant(a, _)
            | Length(a)
            | Convert(a)
            | ToSlice(a)
            | ToSpec(a)
            | Unary(_, a)
            | Outcome(a)
            | Let(_, a)
            | Return(a) => visit(*a),
            Element(a, b) | Lookup(a, b) | Binary(_, a, b) | Assign(_, a, b) => [*a, *b].into_iter().for_each(visit),
            Build(parts) | Variant(_, parts) | Call(_, parts) => parts.iter().for_each(|(_, part)| visit(*part)),
            Format(parts) | Print(parts) | Log(parts) | Trap(parts) | Block(parts) | Sequence(parts) => {
                parts.iter().copied().for_each(visit)
            }
            CallValue(callee, args) => [callee].into_iter().chain(args).copied().for_each(visit),
            Branches(branches) => {
                branches.iter().flat_map(|&(test, body)| test.into_iter().chain([body])).for_each(visit)
            }
            Loop { test, body, step } => [*test, Some(*body), *step].into_iter().flatten().for_each(visit),
        }
    }

    /// The value that this is a part of, if it names a part.
    pub(crate) fn whole(&self) -> Option<Id> {
        match *self {
            Op::Field(whole, _) | Op::Payload(whole, ..) | Op::Element(whole, _) | Op::Lookup(whole, _) => Some(whole),
            _ => None,
        }
    }
}
