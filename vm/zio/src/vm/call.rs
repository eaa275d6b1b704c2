//! Calls in full generality, and calls from Rust.

use smallvec::SmallVec;

use super::{Fault, Frame, Outcome, Vm};
use crate::builtins::{Body, Builtin};
use crate::compile::{Instruction, Register};
use crate::deep;
use crate::heap::Gc;
use crate::value::{ExternBody, Function, Value};

/// Past either, the stack stops growing. A frame takes about five slots.
const MAX_FRAMES: usize = 1_000_000;
const MAX_SLOTS: usize = 32 << 20;
/// The slots that the handlers of a `stack-overflow` get.
pub(super) const HEADROOM: usize = 16 << 10;
const MAX_NESTING: usize = 2000;

impl Vm {
    /// Calls a function and runs it to its end. The arguments stay alive meanwhile.
    pub(crate) fn apply(&mut self, function: Value, arguments: &[Value]) -> Outcome {
        const HALT: &Instruction = &Instruction::Halt;
        self.nested(|vm| {
            let (base, depth, floor, outer) = (vm.top(), vm.frames.len(), vm.dynamic.len(), vm.arguments_end);
            vm.spread(base, &[Value::Nil, function])?;
            vm.spread(base + 2, arguments)?;
            vm.frames.push(Frame { ip: HALT, base: base * Register::BYTES as usize });
            let mut step = vm.call_slot(base + 1, arguments.len(), false);
            let result = loop {
                match step.and_then(|()| vm.execute()) {
                    Ok(value) => break Ok(value),
                    Err(fault) => match vm.recover(fault, floor) {
                        Ok(()) => step = Ok(()),
                        Err(fault) => break Err(fault),
                    },
                }
            };
            vm.frames.truncate(depth);
            vm.arguments_end = outer;
            result
        })
    }

    /// Goes around each recursion through Rust that runs Zio code.
    pub(crate) fn nested<T>(&mut self, body: impl FnOnce(&mut Vm) -> Outcome<T>) -> Outcome<T> {
        if self.nesting >= MAX_NESTING {
            return Err(Fault::stack_overflow());
        }
        self.nesting += 1;
        let result = deep(|| body(self));
        self.nesting -= 1;
        result
    }

    /// For a native function to return: has the VM make this call in its place, on no Rust stack.
    pub(crate) fn call_instead(&mut self, function: Value, arguments: impl IntoIterator<Item = Value>) -> Outcome {
        self.next_call.clear();
        self.next_call.push(function);
        self.next_call.extend(arguments);
        Ok(Value::Unbound)
    }

    /// Pushes a call above the top frame.
    pub(super) fn push_call(&mut self, function: Value, arguments: &[Value]) -> Outcome<()> {
        let slot = self.top();
        self.spread(slot, &[function])?;
        self.spread(slot + 1, arguments)?;
        self.call_slot(slot, arguments.len(), false)
    }

    #[inline(never)]
    pub(super) fn call_register(&mut self, function: Register, count: u32, is_tail: bool) -> Outcome<()> {
        let base = self.frames.last().map_or(0, |frame| frame.index());
        self.call_slot(base + function.index(), count as usize, is_tail)
    }

    /// Calls the function in the slot with the arguments after it. Either its result replaces it, or it gets a frame.
    #[inline(always)]
    fn call_slot(&mut self, slot: usize, mut count: usize, is_tail: bool) -> Outcome<()> {
        loop {
            self.arguments_end = slot + 1 + count;
            let callee = self.stack[slot];
            if let Value::Closure(closure) = callee {
                return self.enter_function(closure.function, slot, count, is_tail);
            }
            // A copy, since the callee may move the stack.
            let result = match self.stack[slot + 1..self.arguments_end] {
                [ref a] => self.call_native(callee, &[Value::load(a)]),
                [ref a, ref b] => self.call_native(callee, &[Value::load(a), Value::load(b)]),
                ref all => self.call_native(callee, &SmallVec::<[Value; 6]>::from_slice(all)),
            }?;
            if let Some(result) = result.bound() {
                self.stack[slot] = result;
                return Ok(());
            }
            let call = std::mem::take(&mut self.next_call);
            self.spread(slot, &call)?;
            (count, self.next_call) = (call.len() - 1, call);
            self.spend(1 + count / 4)?;
        }
    }

    /// Calls anything but a closure.
    #[inline]
    fn call_native(&mut self, callee: Value, arguments: &[Value]) -> Outcome {
        match callee {
            Value::Native(builtin @ Builtin { body: Body::Native(function), .. }) => {
                Fault::check_count(builtin.limits(), arguments.len())?;
                function(self, arguments)
            }
            _ => self.call_unusual(callee, arguments),
        }
    }

    #[inline(never)]
    fn call_unusual(&mut self, callee: Value, arguments: &[Value]) -> Outcome {
        match callee {
            Value::Extern(function) => match function.body.clone() {
                ExternBody::Scoped(builtin, function, namespace) => {
                    Fault::check_count(builtin.limits(), arguments.len())?;
                    function(self, namespace, arguments)
                }
                ExternBody::Shared(function) => function(self, arguments),
            },
            Value::Generic(generic) => {
                let method = self.effective_method(generic, arguments)?;
                self.call_instead(method, arguments.iter().copied())
            }
            Value::Keyword(_) => {
                Fault::check_count((1, Some(2)), arguments.len())?;
                let found = match arguments[0] {
                    Value::Map(map) => map.get(&self.heap, callee),
                    Value::Nil => None,
                    other => return Err(Fault::expected("map", other)),
                };
                Ok(found.or(arguments.get(1).copied()).unwrap_or(Value::Nil))
            }
            _ => Err(Fault::error(format!("not a function: {}", self.brief(callee)?))),
        }
    }

    #[inline(never)]
    fn enter_function(&mut self, function: Gc<Function>, slot: usize, count: usize, is_tail: bool) -> Outcome<()> {
        let params = &function.about.params;
        Fault::check_count(function.builtin.map_or(params.limits(), Builtin::limits), count)?;
        self.make_room(slot + Register(function.frame_bytes).index())?;
        let mut end = slot + 1 + params.names.len();
        if params.rest.is_some() {
            self.stack[end] = self.heap.list(&self.stack[end..slot + 1 + count]);
            end += 1;
        }
        // A builtin leaves its caller's frame in place, so that a failure inside it can point at the call.
        let base = match self.frames.pop_if(|_| is_tail && function.builtin.is_none()) {
            Some(caller) => {
                self.stack.copy_within(slot..end, caller.index());
                caller.index()
            }
            None => slot,
        };
        self.arguments_end = 0;
        self.frames.push(Frame { ip: function.entry(), base: base * Register::BYTES as usize });
        Ok(())
    }

    fn spread(&mut self, slot: usize, values: &[Value]) -> Outcome<()> {
        self.make_room(slot + values.len())?;
        self.stack[slot..slot + values.len()].copy_from_slice(values);
        Ok(())
    }

    fn make_room(&mut self, end: usize) -> Outcome<()> {
        let length = self.stack.len();
        if end <= length {
            return Ok(());
        }
        if self.frames.len() > MAX_FRAMES || end > MAX_SLOTS {
            if length < MAX_SLOTS + 4 * HEADROOM && !self.is_handling_overflow() {
                self.stack.resize(length + HEADROOM, Value::Nil);
            }
            return Err(Fault::stack_overflow());
        }
        if end > HEADROOM {
            self.spend((end - length + HEADROOM) / 2)?;
        }
        self.stack.resize(end + length.clamp(64, HEADROOM), Value::Nil);
        Ok(())
    }
}
