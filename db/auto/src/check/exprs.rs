//! Expressions and statements in general. The larger kinds have files of their own.

use autolive_base::Code;
use autolive_syntax::auto::Kind;
use autolive_syntax::auto::literal::Suffix;

use super::{Checker, Meaning, Subject, Want};
use crate::body::{Capture, Id, Op, Role};
use crate::constant::Constant;
use crate::entity::Note;
use crate::hir::{self, Expr, ExprKind, Ident, NodeId};
use crate::items;
use crate::layout::Property;
use crate::ty::{Head, Instance, Int, Ty};

/// `#for` can make a small source into any amount of code.
const MAX_NODES: usize = 2_000_000;

impl<'db> Checker<'db> {
    pub(super) fn typed(&mut self, expr: &'db Expr, ty: Ty<'db>) -> Id {
        let id = self.expr(expr, Want::Type(ty));
        if self.body[id].ty == Ty::Never { self.coerce(id, ty) } else { id }
    }

    /// With no context.
    pub(super) fn value(&mut self, expr: &'db Expr) -> Id {
        let id = self.expr(expr, Want::Any);
        self.settle(id);
        id
    }

    pub(super) fn expr(&mut self, expr: &'db Expr, want: Want<'db>) -> Id {
        let at = expr.id;
        if self.body.nodes.len() > MAX_NODES {
            return self.fail(Code::Limit, NodeId::NAME, "this is too large: it comes to over two million operations");
        }
        let id = match &expr.kind {
            // These pass the context on to their parts.
            ExprKind::Block(statements) if statements.is_empty() && self.wants_map(want) => self.record(&[], want, at),
            ExprKind::Block(statements) => return self.scoped(|this| this.statements(statements, at, want, Op::Block)),
            ExprKind::If(hir) if hir.comptime => return self.kept(expr, want),
            ExprKind::Is(hir) if hir.comptime => return self.kept(expr, want),
            ExprKind::If(hir) => return self.conditional(hir, want, at),
            ExprKind::Is(hir) => return self.is(hir, want, at),

            ExprKind::Missing => self.poison(at),
            ExprKind::Int(value, suffix) => self.integer((*value).into(), *suffix, at),
            ExprKind::Float(single, double, suffix) => {
                let ty = match suffix {
                    Suffix::Float => Ty::Float,
                    Suffix::Double => Ty::Double,
                    _ => Ty::Fraction,
                };
                self.node(Op::Float(*single, *double), ty, at)
            }
            ExprKind::Bool(value) => self.node(Op::Int((*value).into()), Ty::Bool, at),
            ExprKind::Char(value) => self.node(Op::Int(u32::from(*value).into()), Ty::Char, at),
            ExprKind::Str(text) => self.text(text, at),
            ExprKind::Format(parts) => {
                let parts = parts.iter().map(|part| self.displayed(part)).collect();
                self.node(Op::Format(parts), Ty::Str, at)
            }
            ExprKind::Name(_) | ExprKind::Member(..) | ExprKind::Instantiate(..) => {
                self.note_expected(want, at);
                let path = self.path(expr);
                self.path_value(path, want, at)
            }
            ExprKind::Tuple(parts) => self.tuple(parts, want, at),
            ExprKind::Array(elements) => self.array(elements, want, at),
            ExprKind::Record(pairs) => self.record(pairs, want, at),
            ExprKind::Closure(closure) => self.closure(closure, want, Capture::Share, at),
            ExprKind::Prefix(operator, operand) => self.prefix(*operator, operand, at),
            ExprKind::Binary(operator, operands) => self.binary(*operator, operands, at),
            ExprKind::Range { start: Some(start), end: Some(end), inclusive } => {
                self.range(start, end, *inclusive, want, at)
            }
            ExprKind::Range { .. } => self.fail(Code::Misplaced, at, "a range needs both bounds, except as an index"),
            ExprKind::Assign(operator, operands) => self.assign(*operator, operands, at),
            ExprKind::Call(callee, args) => self.call(callee, args, want, at),
            ExprKind::Construct(path, args) => self.struct_literal(path, args, want, at),
            ExprKind::Index(operands) => {
                let target = self.value(&operands[0]);
                self.index(target, &operands[1], at)
            }
            ExprKind::Try(subject) => self.propagate(subject, at),
            ExprKind::Cast { value, ty, through_text } => {
                let (value, ty) = (self.expr(value, Want::Any), self.ty(ty));
                self.cast(value, ty, *through_text, at)
            }
            ExprKind::Comptime(inner) => {
                let value =
                    if let Want::Type(_) | Want::Result(_) = want { self.expr(inner, want) } else { self.value(inner) };
                self.fold(value)
            }
            ExprKind::Let(binding) => self.let_binding(binding, at),
            ExprKind::Unpack { tuple, index, count } => self.unpack(tuple, *index, *count, at),
            ExprKind::Initialise(member) => self.initialise(*member, at),
            ExprKind::Loop { test, body } => self.repetition(test.as_deref(), body, at),
            ExprKind::For(hir) => self.scoped(|this| this.for_loop(hir, at)),
            ExprKind::Break => self.leave_loop(Op::Break, at),
            ExprKind::Continue => self.leave_loop(Op::Continue, at),
            ExprKind::Return(value) => self.leave_routine(value.as_deref(), at),
        };
        self.note(at, |this| Note::Type(this.body[id].ty));
        self.deliver(id, want)
    }

    pub(super) fn integer(&mut self, value: i128, suffix: Suffix, at: NodeId) -> Id {
        let id = self.node(Op::Int(value), Ty::Number, at);
        match suffix {
            Suffix::Uint => self.fix(id, Ty::UINT),
            Suffix::Byte => self.fix(id, Ty::BYTE),
            Suffix::I8 => self.fix(id, Ty::Int(Int { bits: 8, signed: true })),
            Suffix::None | Suffix::Float | Suffix::Double => {}
        }
        id
    }

    pub(super) fn text(&mut self, text: &str, at: NodeId) -> Id {
        self.node(Op::Constant(Constant::Text(text.into())), Ty::Str, at)
    }

    pub(super) fn displayed(&mut self, expr: &'db Expr) -> Id {
        let id = self.value(expr);
        self.require(self.body[id].ty, Property::Display, expr.id);
        id
    }

    pub(super) fn statements(
        &mut self,
        statements: &'db [Expr],
        at: NodeId,
        want: Want<'db>,
        make: fn(Vec<Id>) -> Op<'db>,
    ) -> Id {
        let mut ids = Vec::with_capacity(statements.len());
        let (mut ending, mut warned) = (None, false);
        for (index, statement) in statements.iter().enumerate() {
            if let Some(ending) = ending.filter(|_| !std::mem::replace(&mut warned, true)) {
                self.report(Code::Unreachable, statement.id, "this can never run")
                    .label(ending, "nothing gets past this");
            }
            let is_value = index + 1 == statements.len() && ending.is_none() && !is_void_statement(statement);
            let id = self.expr(statement, if is_value { want } else { Want::Discard });
            ids.push(id);
            if self.body[id].ty == Ty::Never {
                ending = ending.or(Some(self.place(statement.id)));
            } else if is_value {
                let ty = if matches!(want, Want::Discard | Want::Outcome) { Ty::Void } else { self.body[id].ty };
                return self.node(make(ids), ty, at);
            }
        }
        if ending.is_some() {
            return self.node(make(ids), Ty::Never, at);
        }
        let value = self.no_value(want, statements.last().map_or(at, |last| last.id), "this ends without a value");
        ids.push(value);
        self.node(make(ids), self.body[value].ty, at)
    }

    pub(super) fn accepts_void(&mut self, want: Want<'db>) -> bool {
        match want {
            Want::Discard | Want::Maybe | Want::Outcome => true,
            Want::Any => false,
            Want::Type(ty) => matches!(self.shallow(ty), Ty::Void | Ty::Error),
            Want::Result(ty) => {
                let ty = self.resolved(ty);
                matches!(ty.args_of(self.db, self.known.result).map_or(ty, |args| args[0]), Ty::Void | Ty::Error)
            }
        }
    }

    /// For a path through the code that gives nothing.
    pub(super) fn no_value(&mut self, want: Want<'db>, at: NodeId, problem: &str) -> Id {
        match want {
            Want::Type(ty) | Want::Result(ty)
                if !self.accepts_void(want) && !matches!(self.shallow(ty), Ty::Var(_)) =>
            {
                let message = format!("{problem}, but `{}` is expected", self.show(ty));
                self.fail(Code::MissingValue, at, message)
            }
            _ => {
                let void = self.void(at);
                self.deliver(void, want)
            }
        }
    }

    fn let_binding(&mut self, binding: &'db hir::Let, at: NodeId) -> Id {
        let Ident { id: name_at, text: name } = &binding.name;
        if let Some(value) = binding.value.as_ref().filter(|value| value.renamed().is_some()) {
            return self.rename(&binding.name, value);
        }
        let written = binding.ty.as_ref().map(|ty| self.ty(ty));
        let is_literal = written.is_none() && matches!(binding.value, Some(Expr { kind: ExprKind::Array(_), .. }));
        let mut value = match (&binding.value, written) {
            (Some(value), Some(ty)) => self.typed(value, ty),
            (Some(value), None) if is_literal && self.hints.grown.contains(&name_at.0) => self.list_literal(value),
            (Some(value), None) => self.value(value),
            (None, _) if binding.keyword == Kind::ConstKw => {
                self.fail(Code::MissingValue, *name_at, "a constant needs a value")
            }
            (None, _) => {
                let ty = written.unwrap_or_else(|| self.fresh(*name_at));
                self.zero(ty, *name_at)
            }
        };
        let ty = self.limited(written.unwrap_or(self.body[value].ty), at);
        if binding.keyword == Kind::ConstKw {
            value = self.fold(value);
            // A function declared beside it may use it too.
            self.bind(name, *name_at, Meaning::Constant(self.body[value].op.clone(), ty)).used = true;
            return self.void(at);
        }
        let local =
            self.declare(name, *name_at, ty, if binding.keyword == Kind::LetKw { Role::Let } else { Role::Var });
        self.body[local].initialiser = Some(value);
        self.bindings.last_mut().into_iter().for_each(|binding| binding.may_grow = is_literal);
        self.node(Op::Let(local, value), if self.body[value].ty == Ty::Never { Ty::Never } else { Ty::Void }, at)
    }

    /// `let name = original.mut`
    fn rename(&mut self, name: &Ident, value: &'db Expr) -> Id {
        let ExprKind::Member(original, _) = &value.kind else { return self.poison(value.id) };
        let place = self.value(original);
        self.write(place, "cannot be given a second name with `.mut`");
        let (meaning, assignable) = match self.subject(original) {
            Some(Subject::Binding(index)) => (self.bindings[index].meaning.clone(), self.bindings[index].assignable),
            Some(Subject::Global(global)) => (Meaning::Global(global), self.is_assignable(global)),
            None => (Meaning::Constant(Op::Error, Ty::Error), true),
        };
        self.bind(&name.text, name.id, meaning).assignable = assignable;
        self.void(value.id)
    }

    fn unpack(&mut self, tuple: &hir::Name, index: usize, count: usize, at: NodeId) -> Id {
        let path = self.name(&Ident { id: at, text: tuple.clone() }, false);
        let whole = self.path_value(path, Want::Any, at);
        let ty = self.needed_type(whole);
        match ty.args(self.db) {
            parts if ty.head(self.db) == Some(&Head::Tuple) && parts.len() == count => {
                self.node(Op::Field(whole, index), parts[index], at)
            }
            _ if ty == Ty::Error || index > 0 => self.poison(at),
            _ => self.fail(Code::Mismatch, at, format!("expected a tuple of {count}, found `{}`", ty.display(self.db))),
        }
    }

    fn initialise(&mut self, member: hir::MemberIndex, at: NodeId) -> Id {
        let db = self.db;
        let global = self.decl.members(db)[member].decl;
        let instance = Instance::of(db, global, &[]);
        let probing = self.open_globals.is_some() && items::own_value_type(db, instance).1;
        let root = std::mem::replace(&mut self.decl, global);
        if probing {
            let ty = self.declared_value();
            self.open_globals.iter_mut().for_each(|globals| _ = globals.insert(global, ty));
        } else if self.open_globals.is_some() {
            global.hir(db).body.iter().for_each(|value| _ = self.typed(value, items::own_value_type(db, instance).0));
        }
        self.decl = root;
        if self.open_globals.is_none() {
            self.follow_moves(instance, at);
        }
        self.node(Op::Initialise(global), Ty::Void, at)
    }
}

fn is_void_statement(statement: &Expr) -> bool {
    matches!(
        statement.kind,
        ExprKind::Let(_) | ExprKind::Initialise(_) | ExprKind::Assign(..) | ExprKind::Loop { .. } | ExprKind::For(_)
    )
}
