//! Values that are built from parts: tuples, arrays, records, ranges, structs and variants.

use autolive_base::Code;

use super::calls::Slot;
use super::paths::Path;
use super::{Checker, Want};
use crate::body::{Id, Op};
use crate::decl::DeclKind;
use crate::entity::Callee;
use crate::hir::{Arg, Expr, ExprKind, Ident, Mode, NodeId};
use crate::ty::{Head, Ty};

impl<'db> Checker<'db> {
    /// The type that a literal should aim for. Any `Some` or `Ok` around it comes later.
    pub(super) fn expected(&mut self, want: Want<'db>) -> Option<Ty<'db>> {
        let (Want::Type(ty) | Want::Result(ty)) = want else { return None };
        let mut ty = self.resolved(ty);
        if let (Want::Result(_), Some(args)) = (want, ty.args_of(self.db, self.known.result)) {
            ty = args[0];
        }
        while let Some(args) = ty.args_of(self.db, self.known.option) {
            ty = args[0];
        }
        Some(ty)
    }

    pub(super) fn wants_map(&mut self, want: Want<'db>) -> bool {
        self.expected(want).is_some_and(|ty| ty.decl(self.db) == Some(self.known.map))
    }

    fn part(&mut self, part: &'db Expr, expected: Option<Ty<'db>>) -> (Id, Ty<'db>) {
        let id = match expected {
            Some(ty) => self.typed(part, ty),
            None => self.value(part),
        };
        (id, expected.unwrap_or(self.body[id].ty))
    }

    fn build(&mut self, head: Head<'db>, parts: Vec<&'db Expr>, want: Want<'db>, at: NodeId) -> Id {
        let db = self.db;
        let expected = self.expected(want).filter(|ty| ty.head(db) == Some(&head) && ty.args(db).len() == parts.len());
        let part = |(index, part)| self.part(part, expected.map(|ty| ty.args(db)[index]));
        let (ids, types): (Vec<_>, Vec<_>) = parts.into_iter().enumerate().map(part).unzip();
        let ty = self.limited(Ty::new(db, head, types), at);
        self.node(Op::Build(ids.into_iter().enumerate().collect()), ty, at)
    }

    pub(super) fn tuple(&mut self, parts: &'db [Expr], want: Want<'db>, at: NodeId) -> Id {
        if parts.is_empty() { self.void(at) } else { self.build(Head::Tuple, parts.iter().collect(), want, at) }
    }

    pub(super) fn record(&mut self, pairs: &'db [(Expr, Expr)], want: Want<'db>, at: NodeId) -> Id {
        if let Some(map) = self.expected(want).filter(|_| self.wants_map(want)) {
            let empty = self.zero(map, at);
            let (keep, local) = self.temporary(empty);
            let mut statements = vec![keep];
            for (key, value) in pairs {
                let key = if let ExprKind::Name(name) = &key.kind {
                    self.text(name, key.id)
                } else {
                    self.expr(key, Want::Any)
                };
                let args = vec![self.coerce(key, map.args(self.db)[0]), self.typed(value, map.args(self.db)[1])];
                let receiver = self.read(local, at);
                statements.push(self.call_method(receiver, "insert", args, at));
            }
            statements.push(self.read(local, at));
            return self.node(Op::Block(statements), map, at);
        }
        let key = |(key, _): &(Expr, Expr)| Ident {
            id: key.id,
            text: match &key.kind {
                ExprKind::Name(text) | ExprKind::Str(text) => text.clone(),
                ExprKind::Int(value, _) => value.to_string().into(),
                ExprKind::Bool(value) => value.to_string().into(),
                _ => "".into(),
            },
        };
        let keys: Vec<_> = pairs.iter().map(key).collect();
        self.check_distinct(keys.iter(), "key");
        self.build(
            Head::Record(keys.into_iter().map(|key| key.text).collect()),
            pairs.iter().map(|(_, value)| value).collect(),
            want,
            at,
        )
    }

    pub(super) fn list_literal(&mut self, literal: &'db Expr) -> Id {
        let list = self.fresh(literal.id).list(self.db);
        self.typed(literal, list)
    }

    pub(super) fn array(&mut self, elements: &'db [Expr], want: Want<'db>, at: NodeId) -> Id {
        let condition = |element: &'db Expr| match &element.kind {
            ExprKind::If(hir) if hir.otherwise.is_none() && !hir.comptime => (Some(&hir.test), &hir.then),
            _ => (None, element),
        };
        self.sequence(elements.iter().map(condition).collect(), want, at)
    }

    /// Each element comes with its condition, if it has one.
    pub(super) fn sequence(
        &mut self,
        elements: Vec<(Option<&'db Expr>, &'db Expr)>,
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let db = self.db;
        let expected = self.expected(want).filter(|ty| ty.element(db).is_some());
        let mut element = expected.and_then(|ty| ty.element(db)).filter(|element| !matches!(element, Ty::Var(_)));
        let row_len = |(_, row): &(_, &Expr)| if let ExprKind::Array(row) = &row.kind { Some(row.len()) } else { None };
        let mut lens = elements.iter().filter_map(row_len);
        if element.is_none() && lens.next().is_some_and(|first| lens.any(|len| len != first)) {
            element = Some(self.fresh(at).list(db));
        }
        let (mut tests, mut values) = (Vec::new(), Vec::<Id>::new());
        for &(test, value) in &elements {
            tests.push(test.map(|test| self.typed(test, Ty::Bool)));
            let takes_shape = matches!(
                value.kind,
                ExprKind::Array(_) | ExprKind::Record(_) | ExprKind::Tuple(_) | ExprKind::Closure(_)
            );
            let like_first =
                values.first().filter(|_| takes_shape).map(|&first| self.body[first].ty).filter(|ty| !ty.is_literal());
            values.push(self.expr(value, element.or(like_first).map_or(Want::Any, Want::Type)));
        }
        let element = match element {
            Some(element) => element,
            None if values.is_empty() => self.fresh(at),
            None => self.unite(&mut values),
        };
        expected.and_then(|ty| ty.element(db)).inspect(|&expected| _ = self.unify(expected, element));
        if tests.iter().any(Option::is_some) {
            let empty = self.zero(element.list(db), at);
            let (keep, list) = self.temporary(empty);
            let mut statements = vec![keep];
            for (test, value) in tests.into_iter().zip(values) {
                let receiver = self.read(list, at);
                let push = self.call_method(receiver, "push", vec![value], at);
                statements.push(self.node(Op::Branches(vec![(test, push)]), Ty::Void, at));
            }
            statements.push(self.read(list, at));
            return self.node(Op::Block(statements), element.list(db), at);
        }
        let is_list = expected.map_or(values.is_empty(), |ty| ty.is_handle(db));
        if is_list && values.is_empty() {
            return self.zero(element.list(db), at);
        }
        let ty = self.limited(Ty::new(db, Head::Array, vec![element, Ty::Const(values.len() as u32)]), at);
        let array = self.node(Op::Build(values.into_iter().enumerate().collect()), ty, at);
        if is_list { self.call_method(array, "to_list", Vec::new(), at) } else { array }
    }

    /// The bounds, and their type.
    pub(super) fn bounds(&mut self, start: &'db Expr, end: &'db Expr, expected: Option<Ty<'db>>) -> ([Id; 2], Ty<'db>) {
        let mut bounds = [start, end].map(|bound| self.expr(bound, expected.map_or(Want::Any, Want::Type)));
        let united = self.unite(&mut bounds);
        match self.needed(united) {
            ty @ (Ty::Int(_) | Ty::Error) => (bounds, ty),
            ty => (
                bounds,
                self.bad_type(
                    Code::Mismatch,
                    start.id,
                    format!("a range is over integers, not `{}`", ty.display(self.db)),
                ),
            ),
        }
    }

    pub(super) fn range(
        &mut self,
        start: &'db Expr,
        end: &'db Expr,
        inclusive: bool,
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let expected = self.expected(want).and_then(|ty| ty.args_of(self.db, self.known.range)).map(|args| args[0]);
        let ([start, end], ty) = self.bounds(start, end, expected.filter(|ty| ty.is_integer()));
        let inclusive = self.node(Op::Int(inclusive.into()), Ty::Bool, at);
        self.node(
            Op::Build(vec![(0, start), (1, end), (2, inclusive)]),
            Ty::named(self.db, self.known.range, &[ty]),
            at,
        )
    }

    pub(super) fn struct_literal(&mut self, path: &'db Expr, args: &'db [Arg], want: Want<'db>, at: NodeId) -> Id {
        let (ty, variant) = match self.path(path) {
            Path::TypeName(decl) => (self.declared_type(decl, &[], path.id), None),
            Path::Type(ty) => (ty, None),
            Path::Variant(ty, variant) => (ty, Some(variant)),
            path @ (Path::Static(..) | Path::Value(_)) => {
                let value = self.path_value(path, Want::Any, at);
                let is_reported = self.body[value].ty == Ty::Error;
                (
                    if is_reported {
                        Ty::Error
                    } else {
                        self.bad_type(Code::WrongKind, at, "expected a struct or a variant")
                    },
                    None,
                )
            }
            _ => (self.bad_type(Code::WrongKind, path.id, "expected a struct or a variant"), None),
        };
        self.construct(ty, variant, args, want, at)
    }

    pub(super) fn construct(
        &mut self,
        ty: Ty<'db>,
        variant: Option<usize>,
        args: &'db [Arg],
        want: Want<'db>,
        at: NodeId,
    ) -> Id {
        let db = self.db;
        self.aim(ty, want);
        let ty = self.needed(ty);
        let (name, fields) = match variant {
            Some(variant) => (ty.variants(db)[variant].name.to_string(), &ty.variants(db)[variant].fields[..]),
            None if ty.is_kind(db, DeclKind::Struct) => {
                (ty.decl(db).map_or("", |decl| decl.name(db)).to_owned(), self.visible_fields(ty))
            }
            None => {
                if ty != Ty::Error {
                    self.report(Code::WrongKind, at, format!("`{}` is not a struct", ty.display(db)));
                }
                return self.skip_args(args, at);
            }
        };
        // The fields of a struct that is a whole payload can be given directly.
        if let (Some(variant), [only], Some(Arg { name: Some(first), .. })) = (variant, fields, args.first())
            && only.name != first.text
            && only.ty.is_kind(db, DeclKind::Struct)
        {
            let payload = self.construct(only.ty, None, args, Want::Any, at);
            return self.node(Op::Variant(variant, vec![(0, payload)]), ty, at);
        }
        if ty.is_handle(db) && !self.internal && args.is_empty() {
            return self.zero(ty, at);
        }
        let optional = variant.is_none_or(|variant| ty.variants(db)[variant].named);
        let slots = fields.iter().map(|field| Slot {
            name: &field.name,
            ty: field.ty,
            mode: Mode::View,
            default: field.default,
            optional,
        });
        let declared = ty.decl(db).filter(|decl| !decl.is_builtin(db));
        self.note_call(Callee::Constructor(ty, variant), args, at);
        let parts = self.arguments(&name, declared, &slots.collect::<Vec<_>>(), args, &|_| false, at);
        let ty = self.limited(self.resolved(ty), at);
        self.node(
            match variant {
                Some(variant) => Op::Variant(variant, parts),
                None => Op::Build(parts),
            },
            ty,
            at,
        )
    }

    /// Lets the context fill in the open parts of a type that is about to be built.
    pub(super) fn aim(&mut self, ty: Ty<'db>, want: Want<'db>) {
        if let (Want::Type(direct) | Want::Result(direct), Ty::Compound(_)) = (want, self.shallow(ty))
            && ty.is_open(self.db)
        {
            let mut aims = [direct]
                .into_iter()
                .chain(self.expected(want))
                .filter(|&aim| self.shallow(aim) != Ty::Error)
                .collect::<Vec<_>>()
                .into_iter();
            aims.any(|aim| self.unify(ty, aim));
        }
    }
}
