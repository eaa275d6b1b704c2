//! The last step of checking a body: every type is closed, and what had to wait for that is judged.

use autolive_base::Code;
use rustc_hash::FxHashSet;

use super::infer::{Hints, map_args};
use super::{Checker, Subject};
use crate::body::{Body, Id, Op};
use crate::decl::DeclKind;
use crate::fitted;
use crate::hir::NodeId;
use crate::layout::{Flaw, MAX_SIZE, Property};
use crate::methods::{forwarders, specs};
use crate::ty::{Instance, Ty};

impl<'db> Checker<'db> {
    fn closed_instance(&mut self, instance: Instance<'db>) -> Instance<'db> {
        map_args(self.db, instance, |arg| self.closed(arg))
    }

    pub(super) fn close_node(&mut self, id: Id) {
        self.settle(id);
        self.body[id].ty = self.closed(self.body[id].ty);
        match self.body[id].op {
            Op::Call(open, _) | Op::Function(open) => {
                let closed = self.closed_instance(open);
                if let Op::Call(instance, _) | Op::Function(instance) = &mut self.body[id].op {
                    *instance = closed;
                }
            }
            Op::Let(local, _) | Op::Local(local) => self.body[local].ty = self.closed(self.body[local].ty),
            Op::Closure(routine) if routine < self.body.routines.len() => self.close_routine(routine),
            _ => {}
        }
    }

    fn close_routine(&mut self, routine: usize) {
        self.body.routines[routine].result = self.closed(self.body.routines[routine].result);
        for param in self.body.routines[routine].params.clone() {
            self.body[param].ty = self.closed(self.body[param].ty);
        }
    }

    pub(super) fn finish(mut self) -> Body<'db> {
        let db = self.db;
        // From the back, so that arithmetic on literals is settled as a whole.
        (0..self.body.nodes.len() as u32).rev().for_each(|id| self.close_node(Id(id)));
        (0..self.body.routines.len()).for_each(|routine| self.close_routine(routine));
        self.check_requirements();
        self.check_sizes();
        self.warn_of_unused();

        let mut uses = std::mem::take(&mut self.body.findings.uses);
        uses.iter_mut().for_each(|(instance, _)| *instance = self.closed_instance(*instance));
        for node in &self.body.nodes {
            if let Op::ToSpec(value) = node.op {
                uses.extend(
                    forwarders(db, node.ty, self.body[value].ty).into_iter().map(|forwarder| (forwarder, node.at)),
                );
            }
        }
        let mut seen = FxHashSet::default();
        uses.retain(|&(instance, at)| seen.insert((instance, at.0)) && self.meets_bounds(instance, at));
        let mut seen = FxHashSet::default();
        let runs = |instance: &Instance<'db>| {
            matches!(instance.decl(db).kind(db), DeclKind::Function | DeclKind::Default | DeclKind::Global)
        };
        self.body.behaviour.reaches = uses
            .iter()
            .map(|&(instance, _)| instance)
            .filter(|instance| runs(instance) && seen.insert(*instance))
            .collect();
        self.body.findings.uses = uses;

        let mut behaviour = std::mem::take(&mut self.body.behaviour);
        for calls in [&mut behaviour.self_calls, &mut behaviour.shared_calls] {
            let mut seen = FxHashSet::default();
            *calls = calls
                .iter()
                .map(|&call| self.closed_instance(call))
                .filter(|call| !call.has_error(db) && seen.insert(*call))
                .collect();
        }
        behaviour.moves = self
            .moved
            .iter()
            .filter_map(|moved| if let Subject::Global(global) = moved.0 { Some(global) } else { None })
            .collect();
        self.body.behaviour = behaviour;
        for index in 0..self.body.obligations.len() {
            self.body.obligations[index].method = self.closed_instance(self.body.obligations[index].method);
        }
        if !self.body.cycle.is_empty() {
            self.body.cycle.push(self.instance);
            self.body.cycle.sort_unstable_by_key(salsa::plumbing::AsId::as_id);
            self.body.cycle.dedup();
        }
        self.body.broken |= self.decl.hir(db).broken;
        self.body.broken |= self.body.nodes.iter().any(|node| node.op == Op::Error || node.ty.has_error(db));
        let Body { nodes, locals, routines, .. } = self.body;
        Body { nodes: fitted(nodes), locals: fitted(locals), routines: fitted(routines), ..self.body }
    }

    fn check_requirements(&mut self) {
        for (ty, property, at) in std::mem::take(&mut self.requirements) {
            let ty = self.closed(ty);
            let Some(part) = ty.lacks(self.db, property) else { continue };
            let (code, lack) = match property {
                Property::Display => (Code::NoDisplay, "has no display form"),
                Property::Equality => (Code::Operator, "cannot be compared"),
                _ => (Code::NoZeroValue, "has no zero value, so it must be given one"),
            };
            let within = if part == ty { String::new() } else { format!(", within `{}`,", ty.display(self.db)) };
            self.report(code, at, format!("`{}`{within} {lack}", part.display(self.db)));
        }
    }

    fn check_sizes(&mut self) {
        let mut seen = FxHashSet::default();
        let mut compounds =
            self.body.nodes.iter().filter(|node| matches!(node.ty, Ty::Compound(_)) && seen.insert(node.ty));
        match compounds.find_map(|node| Some((node.ty.flaw(self.db)?, node.ty, node.at))) {
            Some((Flaw::TooLarge, ty, at)) => {
                self.report(
                    Code::Limit,
                    at,
                    format!("`{}` is too large: a value may take {} MiB", ty.display(self.db), MAX_SIZE >> 20),
                );
            }
            Some((Flaw::Infinite, ..)) => self.body.broken = true,
            None => {}
        }
    }

    fn warn_of_unused(&mut self) {
        // The copies that `#for` or an arm's alternatives make of a binding count as one.
        let used: FxHashSet<_> =
            self.bindings.iter().filter(|binding| binding.used).map(|binding| binding.at.0).collect();
        for binding in std::mem::take(&mut self.bindings) {
            if !used.contains(&binding.at.0) && !binding.name.starts_with(['_', '(']) && !binding.name.is_empty() {
                let (name, place) = (&binding.name, self.place(binding.at));
                let diagnostic = self.report(Code::UnusedName, binding.at, format!("`{name}` is never used"));
                diagnostic.help(format!("if that is meant, call it `_{name}`")).fix(place, format!("_{name}"));
            }
        }
    }

    /// Reports if not.
    fn meets_bounds(&mut self, instance: Instance<'db>, at: NodeId) -> bool {
        let (db, decl) = (self.db, instance.decl(self.db));
        if instance.args(db).is_empty() || instance.has_error(db) {
            return true;
        }
        if let (true, Some(key)) =
            ([self.known.map, self.known.set].contains(&decl) && !self.internal, instance.args(db).first())
            && !matches!(key, Ty::Int(_) | Ty::Char | Ty::Bool | Ty::Str)
        {
            self.report(
                Code::Mismatch,
                at,
                format!("keys are integers, chars, bools or strings, not `{}`", key.display(db)),
            );
            return false;
        }
        let mut inside = Checker::new(db, instance, Hints::default());
        for generic in &decl.shape(db).generics {
            for bound in &generic.bounds {
                let (Some(arg), spec) = (inside.generic(&generic.name.text), inside.ty(bound)) else { continue };
                let meets = match spec.decl(db) {
                    Some(decl) if decl.is_builtin(db) => {
                        decl.name(db) != "Eq" || arg.lacks(db, Property::Equality).is_none()
                    }
                    _ => {
                        !spec.is_kind(db, DeclKind::Spec)
                            || specs(db, arg).into_iter().any(|own| inside.could_unify(own, spec))
                    }
                };
                if !meets {
                    let message = format!("`{}` does not implement `{}`", arg.display(db), spec.display(db));
                    self.report(Code::Spec, at, message)
                        .label(decl.at(bound.id), format!("`{}` requires that here", decl.name(db)));
                    return false;
                }
            }
        }
        true
    }
}
