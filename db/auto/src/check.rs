//! The type checker. It makes one instance's body into a typed tree, and resolves the types in interfaces.
//!
//! Generics are checked for each set of arguments. When a pass needs a type that only later statements give, it goes
//! on as if that were an error, and the body is checked again with what the pass learnt.

mod calls;
mod closures;
mod comptime;
mod control;
mod convert;
mod coverage;
mod exprs;
mod finish;
mod infer;
mod interfaces;
mod literals;
mod loops;
mod notes;
mod operators;
mod paths;
mod patterns;
mod places;
mod types;

use autolive_base::{Code, Db, Diagnostic};
use rustc_hash::FxHashMap;

pub(crate) use interfaces::{conformance, definition, signature, target};
pub(crate) use notes::{bounded_instance, notes_on};

use crate::body::{Body, Capture, Id, Local, LocalId, Node, Op, Role, Routine};
use crate::decl::{Decl, DeclKind, Place};
use crate::entity::Note;
use crate::hir::{self, ExprKind, Item, Mode, Name, NodeId, Receiver, TypeKind};
use crate::items::{self, Inferred};
use crate::layout::Property;
use crate::prelude::{Known, known};
use crate::settle;
use crate::ty::{Instance, Ty};
use infer::{Hints, Var};

struct Checker<'db> {
    db: &'db dyn Db,
    known: &'db Known<'db>,
    instance: Instance<'db>,
    /// Whose syntax is being read. It is the instance's own, but for a global's initialiser within top-level code.
    decl: Decl<'db>,
    /// Whether this is the prelude.
    internal: bool,
    body: Body<'db>,
    bindings: Vec<Binding<'db>>,
    scope: Vec<(Name, usize)>,
    frames: Vec<Frame<'db>>,
    /// The depth of the frame that owns each local.
    homes: Vec<usize>,
    moved: Vec<(Subject<'db>, NodeId)>,
    gaps: types::Gaps,
    in_associated_type: bool,
    vars: Vec<Var<'db>>,
    hints: Hints<'db>,
    /// The variables that were needed before they were known.
    stuck: Vec<u32>,
    requirements: Vec<(Ty<'db>, Property, NodeId)>,
    /// Set while top-level code is checked only to learn the types of these.
    open_globals: Option<FxHashMap<Decl<'db>, Ty<'db>>>,
    /// Set while it is checked for an editor's sake.
    notes: Option<Vec<(NodeId, Note<'db>)>>,
}

/// What the context does with an expression.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Want<'db> {
    Discard,
    /// Takes any type. A literal stays open to what comes next.
    Any,
    Type(Ty<'db>),
    /// The same for a function's result, where a plain value may stand for `Ok`.
    Result(Ty<'db>),
    /// Takes the value if there is one: an inferred result.
    Maybe,
    /// Reports it as the program's result.
    Outcome,
}

struct Binding<'db> {
    name: Name,
    at: NodeId,
    meaning: Meaning<'db>,
    assignable: bool,
    used: bool,
    /// Whether it is a bracket literal that could as well be a list.
    may_grow: bool,
}

#[derive(Clone)]
enum Meaning<'db> {
    /// A local, or the part of one that a pattern has named.
    Local(LocalId, Vec<Step<'db>>),
    Global(Decl<'db>),
    Constant(Op<'db>, Ty<'db>),
}

#[derive(Clone, Copy)]
struct Step<'db> {
    variant: Option<usize>,
    field: usize,
    ty: Ty<'db>,
}

/// A variable that can be used up.
#[derive(Clone, Copy, PartialEq)]
enum Subject<'db> {
    Binding(usize),
    Global(Decl<'db>),
}

/// The function or a closure in it.
struct Frame<'db> {
    /// `None` while it is being inferred.
    result: Option<Ty<'db>>,
    /// The `return`s, and then only those whose values wait for the result type.
    returns: Vec<Id>,
    has_bare_return: bool,
    can_return: bool,
    /// Whether `.?` traps rather than returns.
    may_trap: bool,
    /// Whether each enclosing loop has a `break`.
    loops: Vec<bool>,
    capture: Capture,
    captures: Vec<LocalId>,
    /// The error types that `.?` passes on, and that must agree with the result's in the end.
    propagated: Vec<(Ty<'db>, Ty<'db>, NodeId)>,
}

#[salsa::tracked(cycle_initial = |_, _, _, _| Body::default(), cycle_fn = settle)]
pub(crate) fn body<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Body<'db> {
    let decl = instance.decl(db);
    // As a method is when another type inherits it.
    if !instance.args(db).is_empty() && !decl.is_builtin(db) && instance != items::own_instance(db, decl) {
        crate::seal::expose(db, decl);
    }
    let (checker, _) = infer::solve(db, instance, |checker| match decl.kind(db) {
        DeclKind::Function => checker.function(),
        DeclKind::Module => checker.top_level(),
        _ => checker.initialiser(),
    });
    checker.finish()
}

/// Which branch of a `#if` or `#is` is kept, if that can be worked out.
#[salsa::tracked(returns(copy), cycle_initial = |_, _, _, _| Some(u32::MAX), cycle_fn = settle)]
pub(crate) fn kept_branch<'db>(db: &'db dyn Db, guard: Decl<'db>) -> Option<u32> {
    let choice = guard.hir(db).body.as_ref()?;
    infer::solve(db, Instance::of(db, guard, &[]), |checker| checker.in_frame(None, |checker| checker.choose(choice)).0)
        .1
}

/// What a function is taken to give while its own body is still being checked.
pub(crate) fn provisional_result<'db>(db: &'db dyn Db, instance: Instance<'db>) -> Inferred<'db> {
    let mut checker = Checker::new(db, instance, Hints::default());
    let written = instance.decl(db).shape(db).function().and_then(|function| function.result.as_ref());
    let ty = written.map_or(Ty::Void, |written| checker.result_annotation(written));
    Inferred { ty: checker.closed(ty), cycle: vec![instance], has_runaway_type: false }
}

/// Also tells whether a part of the type had to be guessed.
pub(crate) fn value_type<'db>(db: &'db dyn Db, value: Instance<'db>) -> (Ty<'db>, bool) {
    let (mut checker, ty) = infer::solve(db, value, |checker| checker.in_frame(None, Checker::declared_value).0);
    let open = checker.hints.guessed || checker.resolved(ty).is_open(db);
    (checker.closed(ty), open)
}

pub(crate) fn open_globals<'db>(db: &'db dyn Db, root: Decl<'db>) -> FxHashMap<Decl<'db>, Ty<'db>> {
    let (mut checker, ()) = infer::solve(db, Instance::of(db, root, &[]), |checker| {
        checker.open_globals = Some(FxHashMap::default());
        checker.top_level();
    });
    checker.open_globals.take().into_iter().flatten().map(|(global, ty)| (global, checker.closed(ty))).collect()
}

impl<'db> Checker<'db> {
    fn new(db: &'db dyn Db, instance: Instance<'db>, hints: Hints<'db>) -> Checker<'db> {
        let (decl, known) = (instance.decl(db), known(db));
        Checker {
            db,
            known,
            instance,
            decl,
            internal: decl.file(db) == known.file,
            body: Body::default(),
            bindings: Vec::new(),
            scope: Vec::new(),
            frames: Vec::new(),
            homes: Vec::new(),
            moved: Vec::new(),
            gaps: types::Gaps::Infer,
            in_associated_type: false,
            vars: Vec::new(),
            hints,
            stuck: Vec::new(),
            requirements: Vec::new(),
            open_globals: None,
            notes: None,
        }
    }

    fn function(&mut self) {
        let (db, instance) = (self.db, self.instance);
        let (hir, signature) = (self.decl.hir(db), items::signature(db, instance));
        let Some(function) = hir.shape.function() else { return };
        let receiver = crate::behaviour::receiver(db, instance);
        let result = match (signature.result, &function.result) {
            _ if instance.forwards(db) => Some(self.forwarded_result()),
            (None, Some(written)) => Some(self.result_annotation(written)),
            (declared, _) => declared,
        };
        self.routine(result, Capture::Share, |this| {
            this.frame().may_trap = this.decl.name(db) == "main" && !this.decl.is_method(db);
            let names =
                receiver.map(|_| NodeId::NAME).into_iter().chain(function.params.iter().map(|param| param.name.id));
            let params = signature.params.iter().zip(names).enumerate().map(|(position, (param, at))| {
                let role = match receiver.filter(|_| position == 0) {
                    Some(_) if instance.forwards(db) => Role::Param(Mode::Mut),
                    Some(Receiver::Unmarked) => Role::Receiver,
                    Some(Receiver::Marked(mode)) => Role::Param(mode),
                    None => Role::Param(param.mode),
                };
                this.declare(&param.name, at, param.ty, role)
            });
            let params: Vec<_> = params.collect();
            let code = match &hir.body {
                _ if instance.forwards(db) => this.forward(&params),
                Some(code) => this.routine_code(code),
                None if hir.shape.has_attribute("import") => {
                    this.unsupplied_import(&params, result.unwrap_or(Ty::Void))
                }
                None => {
                    let reached =
                        this.decl.kernel(db).and_then(|kernel| crate::kernels::eligibility(db, kernel).as_ref().ok());
                    reached
                        .into_iter()
                        .flatten()
                        .for_each(|&host| this.note_use(items::own_instance(db, host), NodeId::NAME));
                    this.node(Op::Block(Vec::new()), Ty::Never, NodeId::NAME)
                }
            };
            (params, code)
        });
    }

    /// What an import does where nothing supplies it: it tells of the call, and gives the zero value.
    fn unsupplied_import(&mut self, params: &[LocalId], result: Ty<'db>) -> Id {
        let at = NodeId::NAME;
        let mut parts = vec![self.text(&format!("{}(", self.decl.name(self.db)), at)];
        for (position, &param) in params.iter().enumerate() {
            parts.extend([self.text(if position == 0 { "" } else { ", " }, at), self.read(param, at)]);
        }
        parts.push(self.text(")", at));
        self.body.behaviour.writes_shared = true;
        let statements = vec![self.node(Op::Log(parts), Ty::Void, at), self.zero(result, at)];
        self.node(Op::Block(statements), result, at)
    }

    /// `!T` leaves its error type to the body.
    fn result_annotation(&mut self, written: &'db hir::TypeRef) -> Ty<'db> {
        let reported = self.body.findings.diagnostics.len();
        let ty = match &written.kind {
            TypeKind::Result(content) => {
                let content = content.as_ref().map_or(Ty::Void, |content| self.ty(content));
                Ty::named(self.db, self.known.result, &[content, self.fresh_or(written.id, Ty::Str)])
            }
            _ => self.ty(written),
        };
        if self.frames.is_empty() {
            // The signature has reported these.
            self.body.findings.diagnostics.truncate(reported);
        }
        ty
    }

    fn top_level(&mut self) {
        let Some(hir::Expr { id, kind: ExprKind::Block(statements) }) = &self.decl.hir(self.db).body else { return };
        self.routine(Some(Ty::Void), Capture::Share, |this| {
            (this.frame().can_return, this.frame().may_trap) = (false, true);
            (Vec::new(), this.statements(statements, *id, Want::Outcome, Op::Block))
        });
    }

    /// The body of a global, a constant or a default.
    fn initialiser(&mut self) {
        let (db, instance) = (self.db, self.instance);
        let hir = self.decl.hir(db);
        let ty = match self.decl.kind(db) {
            DeclKind::Default => interfaces::default_type(db, instance),
            _ => Some(items::value_type(db, instance)),
        };
        self.routine(ty, Capture::Share, |this| {
            (this.frame().can_return, this.frame().may_trap) = (false, true);
            match &hir.shape.item {
                Item::Value { ty: Some(written), .. } => _ = this.ty(written),
                Item::Rename(_) => _ = this.global(this.decl, NodeId::NAME),
                _ => {}
            }
            let code = match (&hir.body, ty) {
                (Some(value), Some(ty)) if !ty.has_error(db) => this.typed(value, ty),
                (Some(value), _) => this.value(value),
                (None, _) => this.missing_initialiser(&hir.shape.item, ty.unwrap_or(Ty::Error)),
            };
            (Vec::new(), code)
        });
    }

    fn missing_initialiser(&mut self, item: &Item, ty: Ty<'db>) -> Id {
        match item {
            Item::Value { .. } if self.decl.kind(self.db) == DeclKind::Const => {
                self.fail(Code::MissingValue, NodeId::NAME, "a constant needs a value")
            }
            _ => self.zero(ty, NodeId::NAME),
        }
    }

    /// The type that the current global's or constant's own declaration gives it, which may be open.
    fn declared_value(&mut self) -> Ty<'db> {
        let Item::Value { ty, .. } = &self.decl.shape(self.db).item else { return Ty::Void };
        let written = ty.as_ref().map(|written| self.ty(written));
        if let Some(ty) = written.filter(|ty| !ty.is_open(self.db)) {
            return ty;
        }
        self.frame().may_trap = true;
        let Some(value) = &self.decl.hir(self.db).body else {
            return written.unwrap_or_else(|| self.fresh(NodeId::NAME));
        };
        let grows = || self.decl.kind(self.db) == DeclKind::Global && items::is_grown(self.db, self.decl);
        let value = match written {
            Some(ty) => self.typed(value, ty),
            None if matches!(value.kind, ExprKind::Array(_)) && grows() => self.list_literal(value),
            None => self.value(value),
        };
        written.unwrap_or(self.body[value].ty)
    }

    fn in_frame<T>(&mut self, result: Option<Ty<'db>>, inside: impl FnOnce(&mut Self) -> T) -> (T, Frame<'db>) {
        let new = |result| Frame {
            result,
            returns: Vec::new(),
            has_bare_return: false,
            can_return: true,
            may_trap: false,
            loops: Vec::new(),
            capture: Capture::Share,
            captures: Vec::new(),
            propagated: Vec::new(),
        };
        self.frames.push(new(result));
        let value = self.scoped(inside);
        (value, self.frames.pop().unwrap_or_else(|| new(result)))
    }

    /// Checks the function or a closure, and gives its index. `inside` gives the parameters and the code.
    fn routine(
        &mut self,
        result: Option<Ty<'db>>,
        capture: Capture,
        inside: impl FnOnce(&mut Self) -> (Vec<LocalId>, Id),
    ) -> usize {
        let index = self.body.routines.len();
        self.body.routines.push(Routine {
            params: Vec::new(),
            result: Ty::Error,
            code: Id(0),
            captures: Vec::new(),
            capture,
        });
        let ((params, code), frame) = self.in_frame(result, |this| {
            this.frame().capture = capture;
            inside(this)
        });
        let (code, result) = self.settle_result(code, &frame, index == 0);
        self.body.routines[index] = Routine { params, result, code, captures: frame.captures, capture };
        index
    }

    fn frame(&mut self) -> &mut Frame<'db> {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.len();
        let value = inside(self);
        self.scope.truncate(outer);
        value
    }

    fn new_local(&mut self, name: &str, at: NodeId, ty: Ty<'db>, role: Role) -> LocalId {
        let local = Local {
            name: name.into(),
            ty,
            at,
            role,
            written: false,
            captured: false,
            escapes: false,
            reads: 0,
            initialiser: None,
        };
        self.body.locals.push(local);
        self.homes.push(self.frames.len());
        LocalId(self.body.locals.len() as u32 - 1)
    }

    fn declare(&mut self, name: &Name, at: NodeId, ty: Ty<'db>, role: Role) -> LocalId {
        let local = self.new_local(name, at, ty, role);
        let binding = self.bind(name, at, Meaning::Local(local, Vec::new()));
        binding.assignable = role != Role::Let;
        binding.used = !matches!(role, Role::Let | Role::Var);
        local
    }

    fn bind(&mut self, name: &Name, at: NodeId, meaning: Meaning<'db>) -> &mut Binding<'db> {
        self.scope.push((name.clone(), self.bindings.len()));
        let index = self.bindings.len();
        self.bindings.push(Binding {
            name: name.clone(),
            at,
            meaning,
            assignable: false,
            used: false,
            may_grow: false,
        });
        self.note_binding(autolive_base::Role::Defines, at, index);
        &mut self.bindings[index]
    }

    fn binding(&self, name: &str) -> Option<usize> {
        self.scope.iter().rfind(|(bound, _)| bound == name).map(|&(_, binding)| binding)
    }

    /// Keeps a value under no name. The statement must come before any read of it.
    fn temporary(&mut self, value: Id) -> (Id, LocalId) {
        let Node { ty, at, .. } = self.body[value];
        let local = self.new_local("", at, ty, Role::Let);
        self.body[local].initialiser = Some(value);
        (self.node(Op::Let(local, value), Ty::Void, at), local)
    }

    fn node(&mut self, op: Op<'db>, ty: Ty<'db>, at: NodeId) -> Id {
        self.body.nodes.push(Node { op, ty, at });
        Id(self.body.nodes.len() as u32 - 1)
    }

    fn void(&mut self, at: NodeId) -> Id {
        self.node(Op::Block(Vec::new()), Ty::Void, at)
    }

    /// Stands for something that has been reported, or that a later pass will know.
    fn poison(&mut self, at: NodeId) -> Id {
        self.node(Op::Error, Ty::Error, at)
    }

    fn place(&self, at: NodeId) -> Place<'db> {
        self.decl.at(at)
    }

    fn report(&mut self, code: Code, at: NodeId, message: impl Into<String>) -> &mut Diagnostic<Place<'db>> {
        let diagnostic = Diagnostic::new(code, self.place(at), message);
        self.body.findings.diagnostics.push_mut(diagnostic)
    }

    fn fail(&mut self, code: Code, at: NodeId, message: impl Into<String>) -> Id {
        self.report(code, at, message);
        self.poison(at)
    }

    /// Reports a name that is not there, with the one that was likely meant.
    fn unknown<'a>(
        &mut self,
        code: Code,
        name: &hir::Ident,
        message: String,
        candidates: impl IntoIterator<Item = &'a str>,
    ) {
        let (meant, place) = (autolive_base::closest(&name.text, candidates), self.place(name.id));
        let diagnostic = self.report(code, name.id, message);
        if let Some(meant) = meant {
            diagnostic.help(format!("did you mean `{meant}`?")).fix(place, meant);
        } else if name.text.contains('-') {
            diagnostic.help("a hyphen between letters is part of a name; to subtract, put spaces around it");
        }
    }

    fn show(&mut self, ty: Ty<'db>) -> String {
        self.resolved(ty).display(self.db)
    }

    fn note_use(&mut self, instance: Instance<'db>, at: NodeId) {
        self.body.findings.uses.push((instance, at));
    }
}
