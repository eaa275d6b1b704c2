//! From an eligible function to bytecode.
//!
//! The bytecode has no tail calls. So the functions that form a cycle of those are lowered together, and jump to each
//! other; any other tail call adds a frame only once.

mod numbers;

use std::sync::Arc;

use autolive_ir::{Address, Builder, Draft, Key};
use autolive_vm::bytecode::{BlockId, Value, Width};
use autolive_vm::ops::{self, Binary};
use autolive_zio::defn::{Binding, Expr, Node};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::numbers::Trap;
use crate::check::Found;
use crate::operator::Operator;
use crate::{Checked, Meaning, Program, Type, deep};

/// How the code around a kernel names its parts.
pub trait Linker<F> {
    type Code: Key;

    /// The function's own code.
    fn code(&self, function: &F) -> Self::Code;
    /// What a call of it runs: the host's code for an import, and otherwise its own.
    fn callee(&self, function: &F) -> Self::Code;
    /// Whether code that runs long must notice a request to stop.
    fn polls(&self) -> bool;
}

/// The function is not eligible after all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mismatch;

enum Stop {
    /// Control has gone elsewhere.
    Left,
    Mismatch,
}

/// `None` is the value of `Unit`.
type Lowered = Result<Option<Value>, Stop>;

/// A place to jump to, with the variables that are bound there.
#[derive(Clone)]
struct Landing {
    block: BlockId,
    variables: Vec<Address>,
}

struct Lowerer<'a, P: Program, L: Linker<P::Function>> {
    program: &'a P,
    linker: &'a L,
    code: Builder<L::Code>,
    /// Those that are lowered together: the position and the start of each.
    group: FxHashMap<P::Function, (u32, Landing)>,
    /// Goes on to the member whose position is in the variable. One way in keeps the cycle a proper loop.
    dispatch: (BlockId, Address),
    function: P::Function,
    checked: Arc<Checked<P::Function>>,
    locals: FxHashMap<Node, Value>,
    restart: Landing,
    has_called: bool,
}

pub fn lower<P: Program, L: Linker<P::Function>>(
    program: &P,
    linker: &L,
    function: &P::Function,
) -> Result<Draft<L::Code>, Mismatch> {
    let members = tail_cycle(program, function).ok_or(Mismatch)?;
    let (mut code, checked) = (Builder::new(linker.code(function)), members[0].1.clone());
    let signature = checked.declared.signature().ok_or(Mismatch)?;
    code.returns(signature.result.register());
    let arguments: Vec<_> = signature.params.iter().filter_map(|ty| ty.register()).map(|ty| code.param(ty)).collect();
    let mut group = FxHashMap::default();
    for (position, (member, checked)) in members.iter().enumerate() {
        let variables = checked.body.params.iter().map(|_| code.area(8)).collect();
        group.insert(member.clone(), (position as u32, Landing { block: code.block(), variables }));
    }
    let (dispatch, restart) = ((code.block(), code.area(4)), group[function].1.clone());
    let (function, locals) = (function.clone(), FxHashMap::default());
    let mut this =
        Lowerer { program, linker, code, group, dispatch, function, checked, locals, restart, has_called: false };

    this.enter_member(&members[0].0, &arguments);
    this.code.enter(dispatch.0);
    let wanted = this.code.load_word(dispatch.1);
    for (member, _) in &members[1..] {
        let ((position, landing), next) = (&this.group[member], this.code.block());
        let is_wanted = this.code.with(Binary::Eq, wanted, (*position).into());
        this.code.branch(is_wanted, landing.block, next);
        this.code.enter(next);
    }
    this.code.jump(this.restart.block);
    for (member, checked) in members {
        (this.code.owner, this.restart) = (linker.code(&member), this.group[&member].1.clone());
        (this.function, this.checked, this.has_called) = (member, checked.clone(), false);
        match this.land(checked.body.params.iter()).and_then(|()| this.expr(checked.body.value, true)) {
            Ok(value) => this.code.ret(value),
            Err(Stop::Left) => {}
            Err(Stop::Mismatch) => return Err(Mismatch),
        }
    }
    Ok(this.code.finish())
}

type Members<F> = Vec<(F, Arc<Checked<F>>)>;

/// The function, and then those that it reaches by tail calls and that reach it so in turn.
fn tail_cycle<P: Program>(program: &P, start: &P::Function) -> Option<Members<P::Function>> {
    let (mut reached, mut callers) =
        (vec![(start.clone(), program.checked(start)?)], FxHashMap::<_, Vec<_>>::default());
    let mut next = 0;
    while let Some((caller, checked)) = reached.get(next).cloned() {
        for call in checked.calls.iter().filter(|call| call.is_tail && program.import(&call.callee).is_none()) {
            let known = callers.entry(call.callee.clone()).or_default();
            if known.is_empty() && call.callee != *start {
                reached.push((call.callee.clone(), program.checked(&call.callee)?));
            }
            known.push(caller.clone());
        }
        next += 1;
    }
    let (mut cycle, mut pending) = (FxHashSet::from_iter([start]), vec![start]);
    while let Some(callee) = pending.pop() {
        pending.extend(callers.get(callee).into_iter().flatten().filter(|&caller| cycle.insert(caller)));
    }
    reached.retain(|(function, _)| cycle.contains(function));
    reached.iter().all(|(_, checked)| checked.flaws.is_empty()).then_some(reached)
}

impl<P: Program, L: Linker<P::Function>> Lowerer<'_, P, L> {
    fn type_of(&self, node: Node) -> Result<Type, Stop> {
        if let Found::Value(ty) = self.checked.types[node] { Ok(ty) } else { Err(Stop::Mismatch) }
    }

    fn poll(&mut self) {
        if self.linker.polls() {
            self.code.poll();
        }
    }

    fn assign(&mut self, variables: &[Address], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| self.code.store(variable, Width::Full, value));
    }

    fn enter_member(&mut self, member: &P::Function, arguments: &[Value]) {
        let (position, landing) = self.group[member].clone();
        self.assign(&landing.variables, arguments);
        let position = self.code.word(position);
        self.code.store_word(self.dispatch.1, position);
        self.code.jump(self.dispatch.0);
    }

    /// Goes on at the place that `recur` jumps to.
    fn land<'b>(&mut self, bindings: impl Iterator<Item = &'b Binding>) -> Result<(), Stop> {
        self.code.enter(self.restart.block);
        for (binding, variable) in bindings.zip(self.restart.variables.clone()) {
            let ty = self.type_of(binding.node)?.register().ok_or(Stop::Mismatch)?;
            self.locals.insert(binding.node, self.code.load(variable, ty, Width::Full));
        }
        Ok(())
    }

    fn repeat(&mut self, landing: &Landing, values: &[Value]) -> Lowered {
        self.assign(&landing.variables, values);
        self.poll();
        self.code.jump(landing.block);
        Err(Stop::Left)
    }

    fn value(&mut self, node: Node) -> Result<Value, Stop> {
        self.expr(node, false)?.ok_or(Stop::Mismatch)
    }

    /// Afterwards new sites belong to `owner`.
    fn values(&mut self, nodes: impl Iterator<Item = Node>, owner: Node) -> Result<Vec<Value>, Stop> {
        let values = nodes.map(|node| self.value(node)).collect();
        self.code.node = owner as u32;
        values
    }

    fn expr(&mut self, node: Node, is_tail: bool) -> Lowered {
        deep(|| self.kind(node, is_tail))
    }

    fn kind(&mut self, node: Node, is_tail: bool) -> Lowered {
        let checked = self.checked.clone();
        Ok(Some(match &checked.body.exprs[node] {
            Expr::Nil => return Ok(None),
            &Expr::Bool(value) => self.code.word(value.into()),
            &Expr::Int(value) => self.code.constant(ops::Type::I64, value as u64),
            &Expr::Float(bits) => self.code.constant(ops::Type::F64, bits),
            Expr::Local(binding) => *self.locals.get(binding).ok_or(Stop::Mismatch)?,
            Expr::Let(bindings, inside) => {
                for (binding, value) in bindings {
                    let value = self.value(*value)?;
                    self.locals.insert(binding.node, value);
                }
                return self.expr(*inside, is_tail);
            }
            Expr::Loop(bindings, inside) => {
                let values = self.values(bindings.iter().map(|&(_, value)| value), node)?;
                let own =
                    Landing { block: self.code.block(), variables: values.iter().map(|_| self.code.area(8)).collect() };
                self.assign(&own.variables, &values);
                self.code.jump(own.block);
                let outer = std::mem::replace(&mut self.restart, own);
                let result = self.land(bindings.iter().map(|(binding, _)| binding));
                let result = result.and_then(|()| self.expr(*inside, is_tail));
                self.restart = outer;
                return result;
            }
            Expr::Recur(values) => {
                let values = self.values(values.iter().copied(), node)?;
                return self.repeat(&self.restart.clone(), &values);
            }
            Expr::Do(forms) => {
                let (&last, earlier) = forms.split_last().ok_or(Stop::Mismatch)?;
                earlier.iter().try_for_each(|&form| self.expr(form, false).map(drop))?;
                return self.expr(last, is_tail);
            }
            Expr::And(operands) => return self.connective(operands, false, is_tail),
            Expr::Or(operands) => return self.connective(operands, true, is_tail),
            Expr::Cond(clauses, Some(otherwise)) => {
                let mut join = Join::new(&mut self.code);
                let last = clauses.iter().try_for_each(|&(test, arm)| {
                    let (test, next) = (self.value(test)?, self.code.block());
                    self.code.unless(test, next);
                    let value = self.expr(arm, is_tail);
                    join.arrive(&mut self.code, value)?;
                    self.code.enter(next);
                    Ok(())
                });
                let last = last.and_then(|()| self.expr(*otherwise, is_tail));
                return join.finish(&mut self.code, last);
            }
            Expr::Call(head, arguments) => return self.call(node, *head, arguments, is_tail),
            _ => return Err(Stop::Mismatch),
        }))
    }

    /// `decisive` is the truth that ends the evaluation early.
    fn connective(&mut self, operands: &[Node], decisive: bool, is_tail: bool) -> Lowered {
        let Some((&last, earlier)) = operands.split_last() else { return Ok(Some(self.code.word((!decisive).into()))) };
        let mut join = Join::new(&mut self.code);
        let rest = earlier.iter().try_for_each(|&operand| {
            let (test, decided, next) = (self.value(operand)?, self.code.block(), self.code.block());
            if decisive {
                self.code.branch(test, decided, next)
            } else {
                self.code.branch(test, next, decided)
            }
            self.code.enter(decided);
            let value = self.code.word(decisive.into());
            join.arrive(&mut self.code, Ok(Some(value)))?;
            self.code.enter(next);
            Ok(())
        });
        let last = rest.and_then(|()| self.expr(last, is_tail));
        join.finish(&mut self.code, last)
    }

    fn call(&mut self, node: Node, head: Node, arguments: &[Node], is_tail: bool) -> Lowered {
        let (checked, values) = (self.checked.clone(), self.values(arguments.iter().copied(), node)?);
        let Expr::Global(index) = checked.body.exprs[head] else { return Err(Stop::Mismatch) };
        match &checked.meanings[index] {
            Meaning::Builtin(name) if let Some(operator) = Operator::named(name) => {
                let operand = |(&node, value): (&Node, Value)| {
                    let literal = if let Expr::Int(whole) = checked.body.exprs[node] { Some(whole) } else { None };
                    Ok(numbers::Operand { value, ty: self.type_of(node)?, literal })
                };
                let operands = arguments.iter().zip(values).map(operand).collect::<Result<Vec<_>, _>>()?;
                numbers::apply(&mut self.code, operator, &operands).map(Some).ok_or(Stop::Mismatch)
            }
            Meaning::Defn(callee)
                if is_tail && self.program.import(callee).is_none() && self.group.contains_key(callee) =>
            {
                if *callee == self.function {
                    return self.repeat(&self.group[callee].1.clone(), &values);
                }
                self.poll();
                self.enter_member(callee, &values);
                Err(Stop::Left)
            }
            Meaning::Defn(callee) => {
                // Without a loop, only a function that makes several calls can run for long on a stack of bounded depth.
                if std::mem::replace(&mut self.has_called, true) {
                    self.poll();
                }
                Ok(self.code.call(self.linker.callee(callee), values, self.type_of(node)?.register()))
            }
            _ => Err(Stop::Mismatch),
        }
    }
}

/// Where the arms of a choice meet.
struct Join {
    block: BlockId,
    variable: Address,
    /// Once an arm has arrived, with its type.
    arrived: Option<Option<ops::Type>>,
}

impl Join {
    fn new<K: Key>(code: &mut Builder<K>) -> Join {
        Join { block: code.block(), variable: code.area(8), arrived: None }
    }

    fn arrive<K: Key>(&mut self, code: &mut Builder<K>, arm: Lowered) -> Result<(), Stop> {
        match arm {
            Ok(value) => {
                value.inspect(|&value| code.store(self.variable, Width::Full, value));
                self.arrived = Some(value.map(|value| code.type_of(value)));
                code.jump(self.block);
                Ok(())
            }
            Err(Stop::Left) => Ok(()),
            Err(Stop::Mismatch) => Err(Stop::Mismatch),
        }
    }

    fn finish<K: Key>(mut self, code: &mut Builder<K>, last: Lowered) -> Lowered {
        self.arrive(code, last)?;
        let ty = self.arrived.ok_or(Stop::Left)?;
        code.enter(self.block);
        Ok(ty.map(|ty| code.load(self.variable, ty, Width::Full)))
    }
}
