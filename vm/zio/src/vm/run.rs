//! The interpreter's loop. It does the common cases itself, and hands the rest to methods of the VM.

use std::cell::Cell;

use smallvec::SmallVec;

use super::unwind::Entry;
use super::{Frame, Outcome, Vm};
use crate::builtins::numbers;
use crate::compile::{Capture, Instruction, Jump, Register};
use crate::heap::Gc;
use crate::value::{Closure, Function, Value};

/// The registers of the running frame.
///
/// A frame is entered only when the stack has room for all its registers, the compiler names no others, and this
/// pointer is made afresh after anything that could move the stack.
#[derive(Clone, Copy)]
struct Registers(*mut Value);

impl Registers {
    #[inline(always)]
    fn from(self, register: Register) -> Registers {
        Registers(self.0.wrapping_byte_add(register.0 as usize))
    }

    #[inline(always)]
    fn get(self, register: Register) -> Value {
        // SAFETY: see the type.
        unsafe { *self.from(register).0 }
    }

    #[inline(always)]
    fn set(self, register: Register, value: Value) {
        // SAFETY: see the type.
        unsafe { *self.from(register).0 = value }
    }

    #[inline(always)]
    fn copy(self, to: Register, from: Register) {
        // SAFETY: see the type.
        self.set(to, Value::load(unsafe { &*self.from(from).0 }));
    }

    /// Valid until the stack is next changed.
    #[inline(always)]
    fn arguments<'a>(self, count: u32) -> &'a [Value] {
        // SAFETY: this is the function of a call, and the compiler reserved `count` registers after it.
        unsafe { std::slice::from_raw_parts(self.0.add(1), count as usize) }
    }

    #[inline(always)]
    fn capture(self, index: u32) -> Value {
        if let Value::Closure(closure) = self.get(Register(0)) { closure.captures[index as usize] } else { Value::Nil }
    }
}

#[inline(always)]
fn get_cell(cell: Value) -> Value {
    if let Value::Cell(cell) = cell { Cell::get(&cell) } else { Value::Nil }
}

#[inline(always)]
fn set_cell(cell: Value, value: Value) {
    if let Value::Cell(cell) = cell {
        cell.set(value);
    }
}

impl Function {
    #[inline(always)]
    pub(super) fn entry(&self) -> *const Instruction {
        self.code.as_ptr().cast()
    }
}

impl Vm {
    /// Runs the top frame until a `Halt`. On a fault, the frame that failed is left on top.
    pub(super) fn execute(&mut self) -> Outcome {
        'resume: loop {
            let stack = self.stack.as_mut_ptr_range();
            let Frame { mut ip, base } = self.frames.pop().expect("a frame to run");
            let mut registers = Registers(stack.start.wrapping_byte_add(base));

            macro_rules! suspend {
                () => {
                    self.frames.push(Frame { ip, base: registers.0.addr() - stack.start.addr() })
                };
            }
            // For what may run other code, or change the stacks.
            macro_rules! slowly {
                ($step:expr) => {{
                    std::hint::cold_path();
                    suspend!();
                    $step?;
                    continue 'resume;
                }};
            }
            macro_rules! or_fail {
                ($outcome:expr) => {
                    match $outcome {
                        Ok(value) => value,
                        Err(fault) => {
                            suspend!();
                            return Err(fault);
                        }
                    }
                };
            }
            macro_rules! tick {
                () => {
                    self.heap.work(1);
                    if self.heap.ticks.get() < 0 {
                        slowly!(self.pause_and_repeat())
                    }
                };
            }
            macro_rules! jump_if {
                ($condition:expr, $jump:expr) => {
                    if $condition {
                        let Jump(offset) = $jump;
                        ip = ip.wrapping_byte_offset(offset as isize);
                        // A branch can be predicted, where a conditional move would make the next fetch wait.
                        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
                    }
                };
            }
            macro_rules! arithmetic {
                ($to:expr, $a:expr, $b:expr, $operation:path) => {{
                    let result = or_fail!($operation(registers.get($a), $b));
                    registers.set($to, result)
                }};
            }
            // The function of the closure in the register, if it can be entered as it is with its frame at `$frame`.
            macro_rules! ready {
                ($callee:expr, $count:expr, $frame:expr) => {
                    match $callee.get(Register(0)) {
                        Value::Closure(closure) => Some(closure.function),
                        Value::Generic(generic) => {
                            let method = generic.cached(self, $callee.arguments($count));
                            method
                                .inspect(|&method| $callee.set(Register(0), Value::Closure(method)))
                                .map(|m| m.function)
                        }
                        _ => None,
                    }
                    .filter(|function| {
                        function.arity == $count && $frame.from(Register(function.frame_bytes)).0 <= stack.end
                    })
                };
            }

            loop {
                // SAFETY: `ip` is inside the code of the closure in register 0, which keeps that alive: the compiler
                // ends every path and places every label. Code is patched only while this loop is suspended.
                let instruction = unsafe { &*ip };
                ip = ip.wrapping_add(1);
                let int = |value: i32| Value::Int(value.into());
                match *instruction {
                    Instruction::Move { to, from } => registers.copy(to, from),
                    Instruction::Int { to, value } => registers.set(to, Value::Int(value)),
                    Instruction::Constant { to, value } => registers.set(to, Cell::get(&value)),
                    Instruction::Global { to, global } => match global.known_value() {
                        Some(value) => registers.set(to, value),
                        None => slowly!(self.resolve(global).map(|value| self.set_register(to, value))),
                    },
                    Instruction::IsBound { to, global } => match global.known_value() {
                        Some(_) => registers.set(to, Value::True),
                        None => slowly!(self.is_bound(global).map(|is_bound| self.set_register(to, is_bound.into()))),
                    },
                    Instruction::Assign { from, global } => {
                        let value = registers.get(from);
                        if self.sandbox.is_some() || !global.try_assign(value) {
                            slowly!(self.assign(global, value))
                        }
                    }
                    Instruction::Define { from, global } => {
                        let value = registers.get(from);
                        slowly!(self.define_here(global, value))
                    }
                    Instruction::Capture { to, index } => registers.set(to, registers.capture(index)),
                    Instruction::CaptureCell { to, index } => registers.set(to, get_cell(registers.capture(index))),
                    Instruction::SetCaptureCell { from, index } => {
                        set_cell(registers.capture(index), registers.get(from))
                    }
                    Instruction::MakeCell { register } => {
                        registers.set(register, self.make_cell(registers.get(register)))
                    }
                    Instruction::GetCell { to, cell } => registers.set(to, get_cell(registers.get(cell))),
                    Instruction::SetCell { from, cell } => set_cell(registers.get(cell), registers.get(from)),
                    Instruction::Closure { to, function } => registers.set(to, self.make_closure(function, registers)),

                    Instruction::Add { to, a, b } => arithmetic!(to, a, registers.get(b), numbers::add),
                    Instruction::Subtract { to, a, b } => arithmetic!(to, a, registers.get(b), numbers::subtract),
                    Instruction::Multiply { to, a, b } => arithmetic!(to, a, registers.get(b), numbers::multiply),
                    Instruction::Divide { to, a, b } => arithmetic!(to, a, registers.get(b), numbers::divide),
                    Instruction::Modulo { to, a, b } => arithmetic!(to, a, registers.get(b), numbers::modulo),
                    Instruction::AddInt { to, a, b } => arithmetic!(to, a, int(b), numbers::add),
                    Instruction::MultiplyInt { to, a, b } => arithmetic!(to, a, int(b), numbers::multiply),
                    Instruction::DivideInt { to, a, b } => arithmetic!(to, a, int(b), numbers::divide),
                    Instruction::ModuloInt { to, a, b } => arithmetic!(to, a, int(b), numbers::modulo),

                    Instruction::Jump { jump } => jump_if!(true, jump),
                    Instruction::Test { when, a, jump } => jump_if!(registers.get(a).is_true() == when, jump),
                    Instruction::Bound { when, a, jump } => jump_if!(registers.get(a).bound().is_some() == when, jump),
                    Instruction::Nil { when, a, jump } => {
                        jump_if!(matches!(registers.get(a), Value::Nil) == when, jump)
                    }
                    Instruction::Less { when, a, b, jump } => {
                        jump_if!(or_fail!(numbers::less(registers.get(a), registers.get(b))) == when, jump)
                    }
                    Instruction::Equal { when, a, b, jump } => {
                        jump_if!(self.heap.equal(registers.get(a), registers.get(b)) == when, jump)
                    }
                    Instruction::LessInt { when, a, b, jump } => {
                        jump_if!(or_fail!(numbers::less(registers.get(a), int(b))) == when, jump)
                    }
                    Instruction::GreaterInt { when, a, b, jump } => {
                        jump_if!(or_fail!(numbers::less(int(b), registers.get(a))) == when, jump)
                    }
                    Instruction::EqualInt { when, a, b, jump } => {
                        jump_if!(matches!(registers.get(a), Value::Int(a) if a == i64::from(b)) == when, jump)
                    }
                    Instruction::Loop { to, from, jump } => {
                        tick!();
                        registers.copy(to, from);
                        jump_if!(true, jump);
                        // Most loops start by comparing Integers, and doing that here saves a dispatch.
                        // SAFETY: as above.
                        let (when, a, b, jump) = match unsafe { *ip } {
                            Instruction::LessInt { when, a, b, jump } => (when, registers.get(a), int(b), jump),
                            Instruction::Less { when, a, b, jump } => (when, registers.get(a), registers.get(b), jump),
                            _ => continue,
                        };
                        if let (Value::Int(a), Value::Int(b)) = (a, b) {
                            ip = ip.wrapping_add(1);
                            jump_if!((a < b) == when, jump);
                        }
                    }

                    Instruction::Call { function, count } => {
                        tick!();
                        let callee = registers.from(function);
                        let ready = ready!(callee, count, callee);
                        suspend!();
                        let Some(ready) = ready else {
                            self.call_register(function, count, false)?;
                            continue 'resume;
                        };
                        (ip, registers) = (ready.entry(), callee);
                    }
                    Instruction::TailCall { function, count } => {
                        tick!();
                        let callee = registers.from(function);
                        let Some(ready) = ready!(callee, count, registers).filter(|ready| ready.builtin.is_none())
                        else {
                            suspend!();
                            self.call_register(function, count, true)?;
                            continue 'resume;
                        };
                        for offset in (0..count + 1).map(|index| index * Register::BYTES) {
                            registers.copy(Register(offset), Register(function.0 + offset));
                        }
                        ip = ready.entry();
                    }
                    Instruction::Return { from } => {
                        registers.copy(Register(0), from);
                        let caller = self.frames.pop().expect("the lowest frame halts");
                        (ip, registers) = (caller.ip, Registers(stack.start.wrapping_byte_add(caller.base)));
                    }
                    Instruction::Halt => return Ok(registers.get(Register(Register::BYTES))),

                    Instruction::Guard { first, clauses } => {
                        let landing = self.landing(ip, registers.0.addr() - stack.start.addr());
                        self.enter(Entry::Guard { landing, first, clauses });
                        ip = ip.wrapping_add(clauses.clauses.len());
                    }
                    Instruction::Protect { jump: Jump(offset) } => {
                        let cleanup = ip.wrapping_byte_offset(offset as isize);
                        self.enter(Entry::Protect(self.landing(cleanup, registers.0.addr() - stack.start.addr())));
                    }
                    Instruction::Handlers { from } => self.enter(Entry::Handlers(registers.get(from))),
                    Instruction::Fuel { from } => or_fail!(self.enter_fuel(registers.get(from))),
                    Instruction::Leave => self.leave(),
                    Instruction::EndCleanup => or_fail!(self.end_cleanup()),
                }
            }
        }
    }

    fn set_register(&mut self, register: Register, value: Value) {
        let base = self.frames.last().map_or(0, |frame| frame.index());
        self.stack[base + register.index()] = value;
    }

    /// Passes a safe point, and then has the instruction that came to it run again.
    fn pause_and_repeat(&mut self) -> Outcome<()> {
        self.safe_point()?;
        self.heap.ticks.update(|ticks| ticks + 1);
        if let Some(frame) = self.frames.last_mut() {
            frame.ip = frame.ip.wrapping_sub(1);
        }
        Ok(())
    }

    #[inline(never)]
    fn make_cell(&mut self, value: Value) -> Value {
        self.heap.cell(value)
    }

    #[inline(never)]
    fn make_closure(&mut self, function: Gc<Function>, registers: Registers) -> Value {
        let mut captures = SmallVec::with_capacity(function.captures.len());
        for &capture in &function.captures {
            captures.push(match capture {
                Capture::Register(register) => registers.get(register),
                Capture::Capture(index) => registers.capture(index),
            });
        }
        Value::Closure(self.heap.add(Closure { function, captures }))
    }
}
