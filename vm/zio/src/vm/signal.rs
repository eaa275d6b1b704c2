//! Conditions: making them, and searching the dynamic stack for what takes them.

use std::cell::RefCell;

use smol_str::SmolStr;

use super::unwind::{Action, Entry, Unwind};
use super::{Fault, Frame, Namespace, Outcome, Vm};
use crate::analysis::Params;
use crate::compile::Instruction;
use crate::heap::Gc;
use crate::source::SourceFile;
use crate::value::{Condition, Function, List, Value};
use crate::{Call, Error};

const MAX_TRACE: usize = 16;

enum Taker {
    Handler {
        function: Value,
        index: usize,
        position: usize,
    },
    Unwind(Unwind),
    /// The barrier at which the search ended.
    Nobody(usize),
}

/// A restart that is on offer.
pub(crate) struct Offer<'a> {
    pub(crate) name: &'a SmolStr,
    pub(crate) params: &'a Params,
    index: usize,
    clause: usize,
}

impl Condition {
    /// How well a `catch` or a handler for this kind fits.
    fn rank(&self, kind: &str) -> Option<u8> {
        const APART: [&str; 4] = ["symbol-not-found", "type-error", "wrong-arg-count", "division-by-zero"];
        match kind {
            "any" => Some(0),
            "error" if self.is_error && (self.is_custom || !APART.contains(&&*self.name)) => Some(1),
            _ => (kind == self.name).then_some(2),
        }
    }
}

impl Vm {
    /// The file and the offset at which a frame is. `None` in builtins and in code from `eval`.
    pub(super) fn position<'a>(&self, frame: Frame) -> Option<(Gc<Function>, &'a std::sync::Arc<SourceFile>, u32)> {
        let function = self.function_of(frame)?;
        let about = &function.get_ref().about;
        let next = (frame.ip.addr() - function.entry().addr()) / size_of::<Instruction>();
        Some((function, about.file.as_ref()?, about.sites[next.saturating_sub(1)]))
    }

    /// Gives the error the present position, unless it has one.
    pub(super) fn locate(&self, mut error: Error) -> Error {
        let positions = self.frames.iter().rev().take(1000).filter_map(|&frame| self.position(frame));
        let calls = positions.map(|(function, file, at)| Call {
            function: function.about.name.as_ref().map(SmolStr::to_string),
            location: file.location(at),
        });
        if error.trace.is_empty() {
            error.trace = calls.take(MAX_TRACE).collect();
        }
        error.location = error.location.or_else(|| Some(error.trace.first()?.location.clone()));
        error
    }

    pub(crate) fn condition(&mut self, error: Error) -> Gc<Condition> {
        self.make_condition(error, Value::List(List(None)), true, false)
    }

    pub(crate) fn make_condition(
        &mut self,
        error: Error,
        arguments: Value,
        is_error: bool,
        is_custom: bool,
    ) -> Gc<Condition> {
        let (name, error) = (error.kind.clone(), RefCell::new(self.locate(error)));
        self.heap.work(2 * error.borrow().trace.len());
        self.heap.add(Condition { name, arguments, error, is_error, is_custom })
    }

    /// Looks from the handler `position` of the entry below `end`, outward.
    fn search(&self, condition: Gc<Condition>, mut end: usize, mut position: usize, sees_handlers: bool) -> Taker {
        while let Some(index) = end.checked_sub(1) {
            self.heap.work(usize::from(index % 8 == 7));
            let (start, unwind) =
                (std::mem::take(&mut position), |action| Taker::Unwind(Unwind { target: index, action }));
            end = index;
            match &self.dynamic[index] {
                Entry::Barrier => return Taker::Nobody(index),
                Entry::Handling { index, .. } => end = *index,
                Entry::Handlers(Value::Vector(table)) if sees_handlers => {
                    let fits = |at: &usize| table.get(*at).and_then(|kind| condition.rank(kind.name().ok()?)).is_some();
                    if let Some(at) = (start..table.len()).step_by(2).find(fits) {
                        return Taker::Handler {
                            function: table.get(at + 1).unwrap_or(Value::Nil),
                            index,
                            position: at + 2,
                        };
                    }
                }
                Entry::Guard { clauses, .. } if condition.is_error && !clauses.are_restarts => {
                    let ranks = clauses.clauses.iter().map(|(kind, _)| condition.rank(kind)).enumerate();
                    if let Some((clause, Some(_))) = ranks.rev().max_by_key(|&(_, rank)| rank) {
                        return unwind(Action::Catch(clause, condition));
                    }
                }
                Entry::Cleaning(Some(_)) if condition.is_error => return unwind(Action::Escape(condition)),
                _ => {}
            }
        }
        Taker::Nobody(0)
    }

    /// Gives the next handler to call, if the condition does not unwind.
    fn offer(&mut self, condition: Gc<Condition>, taker: Taker) -> Outcome<Option<Value>> {
        match taker {
            Taker::Handler { function, index, position } => {
                self.dynamic.push(Entry::Handling { condition, index, position });
                Ok(Some(function))
            }
            Taker::Unwind(unwind) => Err(unwind.into()),
            Taker::Nobody(_) if !condition.is_error => Ok(None),
            Taker::Nobody(target) => {
                if target == 0 {
                    self.pinned(&[Value::Condition(condition)], |vm| vm.debug(condition))?;
                }
                Err(Unwind { target, action: Action::Escape(condition) }.into())
            }
        }
    }

    /// The builtin that calls the handlers, with the first of them; or `None` if there is none.
    fn first_handler(&mut self, condition: Gc<Condition>) -> Outcome<Option<[Value; 2]>> {
        let taker = self.search(condition, self.dynamic.len(), 0, true);
        if !matches!(taker, Taker::Handler { .. }) {
            return self.offer(condition, taker).map(|_| None);
        }
        match self.pinned(&[Value::Condition(condition)], |vm| vm.builtin("%call-handlers")) {
            Ok(caller) => Ok(self.offer(condition, taker)?.map(|handler| [caller, handler])),
            Err(fault) if matches!(*fault.0, super::fault::Cause::Unwind(_)) => Err(fault),
            // There is no room to run anything.
            Err(_) => self.offer(condition, self.search(condition, self.dynamic.len(), 0, false)).map(|_| None),
        }
    }

    /// Pushes a frame that calls the handlers of an error, or fails with the unwinding.
    pub(super) fn raise(&mut self, condition: Gc<Condition>) -> Outcome<()> {
        let Some([caller, handler]) = self.first_handler(condition)? else { return Ok(()) };
        self.push_call(caller, &[handler, Value::Condition(condition)])
    }

    /// The body of `signal-condition!`.
    pub(crate) fn signal(&mut self, condition: Gc<Condition>) -> Outcome {
        let Some([caller, handler]) = self.first_handler(condition)? else { return Ok(Value::Nil) };
        self.call_instead(caller, [handler, Value::Condition(condition)])
    }

    /// The handler that was running has declined. Gives the next, or `nil`.
    pub(crate) fn next_handler(&mut self) -> Outcome {
        let Some(Entry::Handling { condition, index, position }) = self.dynamic.pop() else { return Ok(Value::Nil) };
        Ok(self.offer(condition, self.search(condition, index + 1, position, true))?.unwrap_or(Value::Nil))
    }

    pub(super) fn is_handling_overflow(&self) -> bool {
        let is_overflow =
            |entry: &Entry| matches!(entry, Entry::Handling { condition, .. } if condition.name == "stack-overflow");
        self.dynamic.iter().rev().any(is_overflow)
    }

    /// Innermost first.
    pub(crate) fn restarts(&self) -> impl Iterator<Item = Offer<'_>> {
        let visible = self.dynamic.iter().enumerate().rev().take_while(|(_, entry)| !matches!(entry, Entry::Barrier));
        visible.flat_map(|(index, entry)| {
            self.heap.work(usize::from(index % 8 == 7));
            let clauses = match entry {
                Entry::Guard { clauses, .. } if clauses.are_restarts => &clauses.clauses[..],
                _ => &[],
            };
            clauses.iter().enumerate().map(move |(clause, (name, params))| Offer { name, params, index, clause })
        })
    }

    /// Those that code in the namespace may invoke. One from outside a sandbox would run with the program's rights.
    pub(crate) fn restarts_for(&self, from: Gc<Namespace>) -> impl Iterator<Item = Offer<'_>> {
        let start = || self.dynamic.iter().rposition(|entry| matches!(entry, Entry::Sandbox));
        let start = from.is_sandboxed().then(start).flatten().unwrap_or(0);
        self.restarts().take_while(move |offer| offer.index >= start)
    }

    /// The fault that unwinds to the restart with this place among `restarts`.
    pub(crate) fn invoke_restart(&mut self, place: usize, arguments: &[Value]) -> Fault {
        let Some(Offer { params, index, clause, .. }) = self.restarts().nth(place) else {
            return Fault::error("no such restart");
        };
        if let Err(fault) = Fault::check_count(params.limits(), arguments.len()) {
            return fault;
        }
        let (has_rest, (named, rest)) = (params.rest.is_some(), arguments.split_at(params.names.len()));
        let values = named.iter().copied().chain(has_rest.then(|| self.heap.list(rest))).collect();
        Unwind { target: index, action: Action::Restart(clause, values) }.into()
    }
}
