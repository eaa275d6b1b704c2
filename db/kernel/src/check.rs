//! Holds one function to the subset, and finds the type of each expression.

use std::sync::Arc;

use autolive_zio::analysis::builtin;
use autolive_zio::defn::{Binding, Body, Expr, Meaning, Node};

use crate::issue::{Flaw, IssueCode};
use crate::operator::Operator;
use crate::{Declared, Type, deep};

/// It holds no positions.
#[derive(Debug, PartialEq, Eq)]
pub struct Checked<F> {
    pub body: Arc<Body>,
    /// For each of the body's globals.
    pub meanings: Vec<Meaning<F>>,
    pub declared: Declared,
    pub flaws: Vec<Flaw>,
    pub calls: Vec<Call<F>>,
    /// By node.
    pub(crate) types: Vec<Found>,
}

// SAFETY: it owns all that it holds, which is plain data and `F`s.
unsafe impl<F: salsa::SalsaValue> salsa::SalsaValue for Checked<F> {}

#[derive(Debug, PartialEq, Eq)]
pub struct Call<F> {
    pub callee: F,
    pub node: Node,
    pub is_tail: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Value(Type),
    /// It gives no value here, as `recur` does not.
    Never,
    /// It has an issue, and causes no more.
    Failed,
}

/// `declared` tells of the functions that it calls.
pub fn check<F: Clone>(
    body: &Arc<Body>,
    meanings: Vec<Meaning<F>>,
    declared: &dyn Fn(&F) -> Option<Declared>,
) -> Checked<F> {
    let (own, types) = (Declared::of(body), vec![Found::Failed; body.exprs.len()]);
    let found = Checked { body: body.clone(), meanings, declared: own, flaws: Vec::new(), calls: Vec::new(), types };
    let mut this = Checker { body, declared, found, restart: body.params.iter().chain(&body.rest).collect() };
    for param in &body.params {
        this.found.types[param.node] = this.hinted(param, false);
    }
    if let Some(rest) = &body.rest {
        this.flaw(IssueCode::Arity, rest.node, format!("`& {}` takes any number of arguments", rest.name));
    }
    let (result, value) = (this.hinted(&body.result, true), this.expr(body.value, true));
    this.expect(body.value, value, result, || format!("the result of `{}`", body.result.name));
    this.found
}

struct Checker<'a, F> {
    body: &'a Body,
    declared: &'a dyn Fn(&F) -> Option<Declared>,
    found: Checked<F>,
    /// What `recur` binds here.
    restart: Vec<&'a Binding>,
}

impl<'a, F: Clone> Checker<'a, F> {
    fn flaw(&mut self, code: IssueCode, node: Node, message: impl Into<String>) -> Found {
        self.found.flaws.push(Flaw { code, node, message: message.into() });
        Found::Failed
    }

    fn hinted(&mut self, binding: &Binding, is_result: bool) -> Found {
        Type::of(binding, is_result).map_or_else(|flaw| self.flaw(flaw.code, flaw.node, flaw.message), Found::Value)
    }

    fn expect(&mut self, node: Node, found: Found, wanted: Found, what: impl FnOnce() -> String) {
        if let (Found::Value(found), Found::Value(wanted)) = (found, wanted)
            && found != wanted
        {
            let message = format!("{} is {}, but this is {}", what(), wanted.hint(), found.hint());
            self.flaw(IssueCode::UnsupportedType, node, message);
        }
    }

    /// `is_tail` means that its value is the function's.
    fn expr(&mut self, node: Node, is_tail: bool) -> Found {
        let found = deep(|| self.kind(node, is_tail));
        self.found.types[node] = found;
        found
    }

    fn operands(&mut self, nodes: &[Node]) -> Vec<Found> {
        nodes.iter().map(|&node| self.expr(node, false)).collect()
    }

    fn kind(&mut self, node: Node, is_tail: bool) -> Found {
        use IssueCode::*;
        let body = self.body;
        match &body.exprs[node] {
            Expr::Other => Found::Failed,
            Expr::Bool(_) => Found::Value(Type::Bool),
            Expr::Int(_) => Found::Value(Type::I64),
            Expr::Float(_) => Found::Value(Type::F64),
            Expr::Nil if is_tail && self.found.declared.result == Some(Type::Void) => Found::Value(Type::Void),
            Expr::Nil => self.flaw(NilValue, node, "nil can only be the result of a ^Unit function"),
            &Expr::Local(binding) => self.found.types[binding],
            &Expr::Global(index) => {
                self.flaw(IndirectCall, node, format!("the global `{}` is used as a value", body.globals[index]))
            }
            Expr::Let(bindings, inside) => {
                bindings.iter().for_each(|(binding, value)| self.bind(binding, *value));
                self.expr(*inside, is_tail)
            }
            Expr::Loop(bindings, inside) => {
                bindings.iter().for_each(|(binding, value)| self.bind(binding, *value));
                let outer = std::mem::replace(&mut self.restart, bindings.iter().map(|(binding, _)| binding).collect());
                let found = self.expr(*inside, is_tail);
                self.restart = outer;
                found
            }
            Expr::Recur(values) => {
                for (binding, &value) in self.restart.clone().into_iter().zip(values) {
                    let found = self.expr(value, false);
                    self.expect(value, found, self.found.types[binding.node], || format!("`{}`", binding.name));
                }
                Found::Never
            }
            Expr::Do(forms) => match forms.split_last() {
                Some((&last, earlier)) => {
                    self.operands(earlier);
                    self.expr(last, is_tail)
                }
                None => self.flaw(NilValue, node, "an empty body gives nil"),
            },
            Expr::Or(operands) if operands.is_empty() => self.flaw(NilValue, node, "`or` with no operands gives nil"),
            Expr::And(operands) | Expr::Or(operands) => {
                let is_last = |index| index + 1 == operands.len();
                let tests =
                    operands.iter().enumerate().map(|(index, &test)| self.test(test, is_tail && is_last(index)));
                match Vec::from_iter(tests)[..] {
                    ref tests if tests.contains(&Found::Failed) => Found::Failed,
                    _ => Found::Value(Type::Bool),
                }
            }
            Expr::Cond(clauses, otherwise) => self.cond(node, clauses, *otherwise, is_tail),
            Expr::Call(head, arguments) => self.call(node, *head, arguments, is_tail),
            Expr::Lambda => self.flaw(IndirectCall, node, "a kernel cannot make a function"),
            Expr::Dynamic(what, operands) => {
                self.operands(operands);
                self.flaw(UnsupportedForm, node, format!("{what} cannot be in a kernel"))
            }
            Expr::MisplacedRecur => {
                self.flaw(RecurNotTail, node, "`recur` is not the last step of its loop or function")
            }
            Expr::WrongCount(message) => self.flaw(Arity, node, message),
            Expr::Malformed(message) => self.flaw(UnsupportedForm, node, message),
        }
    }

    fn bind(&mut self, binding: &Binding, value: Node) {
        let found = self.expr(value, false);
        self.found.types[binding.node] = match found {
            _ if binding.hint.is_some() => {
                let hinted = self.hinted(binding, false);
                self.expect(value, found, hinted, || format!("`{}`", binding.name));
                hinted
            }
            Found::Value(Type::Void) => self.flaw(
                IssueCode::UnsupportedType,
                value,
                format!("this is Unit, so `{}` has no value", binding.name),
            ),
            _ => found,
        };
    }

    fn test(&mut self, node: Node, is_tail: bool) -> Found {
        match self.expr(node, is_tail) {
            Found::Value(ty) if ty != Type::Bool => self.not_boolean(node, ty),
            found => found,
        }
    }

    fn not_boolean(&mut self, node: Node, ty: Type) -> Found {
        self.flaw(IssueCode::NonBoolCondition, node, format!("a condition must be Boolean, but this is {}", ty.hint()))
    }

    fn cond(&mut self, node: Node, clauses: &[(Node, Node)], otherwise: Option<Node>, is_tail: bool) -> Found {
        clauses.iter().for_each(|&(test, _)| _ = self.test(test, false));
        let arms = clauses.iter().map(|&(_, arm)| arm).chain(otherwise);
        let arms: Vec<_> = arms.map(|arm| self.expr(arm, is_tail)).collect();
        let mut types = arms.iter().filter_map(|arm| if let Found::Value(ty) = arm { Some(*ty) } else { None });
        let first = types.next();
        let mut found = first.map_or(Found::Never, Found::Value);
        if let Some((first, other)) = first.zip(types.find(|&other| Some(other) != first)) {
            let message = format!("one arm is {}, and another is {}", first.hint(), other.hint());
            found = self.flaw(IssueCode::UnsupportedType, node, message);
        }
        match otherwise {
            None => self.flaw(IssueCode::NilValue, node, "with no else arm, this can give nil"),
            Some(_) if arms.contains(&Found::Failed) => Found::Failed,
            Some(_) => found,
        }
    }

    fn call(&mut self, node: Node, head: Node, arguments: &[Node], is_tail: bool) -> Found {
        let types = self.operands(arguments);
        let Expr::Global(index) = self.body.exprs[head] else {
            return match self.expr(head, false) {
                Found::Failed if !matches!(self.body.exprs[head], Expr::Local(_)) => Found::Failed,
                _ => self.flaw(IssueCode::IndirectCall, node, "a kernel can call only a top-level function, by name"),
            };
        };
        let name = &self.body.globals[index];
        let (code, problem) = match self.found.meanings[index].clone() {
            Meaning::Defn(callee) if let Some(declared) = (self.declared)(&callee) => {
                self.found.calls.push(Call { callee, node, is_tail });
                let limits = (declared.params.len(), (!declared.has_rest).then_some(declared.params.len()));
                if !self.has_count(node, name, limits, arguments.len()) {
                    return Found::Failed;
                }
                for (position, &wanted) in declared.params.iter().enumerate() {
                    let what = || format!("parameter {} of `{name}`", position + 1);
                    self.expect(arguments[position], types[position], wanted.map_or(Found::Failed, Found::Value), what);
                }
                return declared.result.map_or(Found::Failed, Found::Value);
            }
            Meaning::Builtin(own) if let Some(builtin) = builtin(own) => match Operator::named(own) {
                Some(_) if !self.has_count(node, name, (builtin.min, builtin.max), arguments.len()) => {
                    return Found::Failed;
                }
                Some(operator) => return self.operate(operator, name, arguments, &types),
                None if builtin.has_effects => (IssueCode::HostCapability, "has effects, and is not a host import"),
                None => (IssueCode::UnsupportedForm, "is not among the builtins of kernels"),
            },
            Meaning::Builtin(_) => (IssueCode::UnsupportedForm, "is not among the builtins of kernels"),
            Meaning::Defn(_) | Meaning::Value => (IssueCode::IndirectCall, "is not a top-level `defn`"),
            Meaning::Unknown => (IssueCode::HostCapability, "is not a function that the program defines"),
        };
        self.flaw(code, node, format!("`{name}` {problem}"))
    }

    fn has_count(&mut self, node: Node, name: &str, (least, most): (usize, Option<usize>), given: usize) -> bool {
        let fits = least <= given && most.is_none_or(|most| given <= most);
        if !fits {
            let (bound, plural) = (if most.is_none() { "at least " } else { "" }, if least == 1 { "" } else { "s" });
            self.flaw(IssueCode::Arity, node, format!("`{name}` takes {bound}{least} argument{plural}, not {given}"));
        }
        fits
    }

    fn operate(&mut self, operator: Operator, name: &str, nodes: &[Node], found: &[Found]) -> Found {
        let (mut types, mut failure) = (Vec::new(), None);
        for (position, (&node, &found)) in nodes.iter().zip(found).enumerate() {
            let taken = operator.takes(position);
            let stop = match found {
                Found::Value(ty) if taken.contains(&ty) => {
                    types.push(ty);
                    continue;
                }
                Found::Value(ty) if operator == Operator::Not => self.not_boolean(node, ty),
                Found::Value(Type::F64) if (operator, position) == (Operator::Element, 1) => {
                    self.flaw(IssueCode::UnsupportedForm, node, "a Float index must go through `f64->index`")
                }
                Found::Value(ty) => {
                    let taken = Vec::from_iter(taken.iter().map(|ty| ty.hint())).join(" or ");
                    self.flaw(IssueCode::UnsupportedType, node, format!("`{name}` takes {taken}, not {}", ty.hint()))
                }
                Found::Never | Found::Failed => found,
            };
            failure = failure.filter(|&known| known == Found::Failed).or(Some(stop));
        }
        failure.unwrap_or_else(|| Found::Value(operator.gives(&types)))
    }
}
