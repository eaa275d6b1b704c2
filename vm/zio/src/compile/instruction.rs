//! The instructions of the register machine.

use std::cell::Cell;

use smol_str::SmolStr;

use super::Inline;
use crate::analysis::Params;
use crate::heap::{Copier, Gc, Marker, Object, Trace, trace_fields};
use crate::value::{Function, Value};
use crate::vm::Global;

/// The offset in bytes from the start of the frame. Register 0 holds the running closure, and the arguments follow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Register(pub(crate) u32);

/// A label while compiling, and then the bytes from the next instruction.
#[derive(Clone, Copy)]
pub(crate) struct Jump(pub(crate) i32);

#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Instruction {
    Move {
        to: Register,
        from: Register,
    },
    Int {
        to: Register,
        value: i64,
    },
    Constant {
        to: Register,
        value: Gc<Cell<Value>>,
    },
    Global {
        to: Register,
        global: Gc<Global>,
    },
    IsBound {
        to: Register,
        global: Gc<Global>,
    },
    Assign {
        from: Register,
        global: Gc<Global>,
    },
    Define {
        from: Register,
        global: Gc<Global>,
    },
    Capture {
        to: Register,
        index: u32,
    },
    /// A capture that is a cell, read in one step.
    CaptureCell {
        to: Register,
        index: u32,
    },
    SetCaptureCell {
        from: Register,
        index: u32,
    },
    /// Puts the value of the register into a new cell, and the cell into the register.
    MakeCell {
        register: Register,
    },
    GetCell {
        to: Register,
        cell: Register,
    },
    SetCell {
        from: Register,
        cell: Register,
    },
    Closure {
        to: Register,
        function: Gc<Function>,
    },

    Add {
        to: Register,
        a: Register,
        b: Register,
    },
    Subtract {
        to: Register,
        a: Register,
        b: Register,
    },
    Multiply {
        to: Register,
        a: Register,
        b: Register,
    },
    Divide {
        to: Register,
        a: Register,
        b: Register,
    },
    Modulo {
        to: Register,
        a: Register,
        b: Register,
    },
    AddInt {
        to: Register,
        a: Register,
        b: i32,
    },
    MultiplyInt {
        to: Register,
        a: Register,
        b: i32,
    },
    /// In these two `b` is positive.
    DivideInt {
        to: Register,
        a: Register,
        b: i32,
    },
    ModuloInt {
        to: Register,
        a: Register,
        b: i32,
    },

    Jump {
        jump: Jump,
    },
    /// These jump when the outcome of their test is `when`.
    Test {
        when: bool,
        a: Register,
        jump: Jump,
    },
    Bound {
        when: bool,
        a: Register,
        jump: Jump,
    },
    Nil {
        when: bool,
        a: Register,
        jump: Jump,
    },
    Less {
        when: bool,
        a: Register,
        b: Register,
        jump: Jump,
    },
    Equal {
        when: bool,
        a: Register,
        b: Register,
        jump: Jump,
    },
    LessInt {
        when: bool,
        a: Register,
        b: i32,
        jump: Jump,
    },
    GreaterInt {
        when: bool,
        a: Register,
        b: i32,
        jump: Jump,
    },
    EqualInt {
        when: bool,
        a: Register,
        b: i32,
        jump: Jump,
    },
    /// A back edge, and so a safe point. It makes the last move of a `recur` too.
    Loop {
        to: Register,
        from: Register,
        jump: Jump,
    },

    /// The arguments follow the function, and the result replaces it.
    Call {
        function: Register,
        count: u32,
    },
    /// A `Return` follows, for callees that do not take over the frame.
    TailCall {
        function: Register,
        count: u32,
    },
    Return {
        from: Register,
    },
    /// Returns to Rust.
    Halt,

    /// These four push an entry on the dynamic stack. After this one comes a `Jump` for each clause, and the values for
    /// a clause arrive in the registers from `first` on.
    Guard {
        first: Register,
        clauses: Gc<Clauses>,
    },
    Protect {
        jump: Jump,
    },
    Handlers {
        from: Register,
    },
    Fuel {
        from: Register,
    },
    /// Pops the entry. That of a `Protect` stays until its cleanup has run.
    Leave,
    EndCleanup,
}

/// The `catch` clauses of a `try`, or the restarts of a `restart-case`.
#[derive(Clone)]
pub(crate) struct Clauses {
    pub(crate) are_restarts: bool,
    pub(crate) clauses: Vec<(SmolStr, Params)>,
}

trace_fields!(Clauses:);
impl Object for Clauses {}

/// Where a closure gets a captured variable from, in the frame that makes it.
#[derive(Clone, Copy)]
pub(crate) enum Capture {
    Register(Register),
    Capture(u32),
}

/// If the builtin is redefined, the instruction `at` becomes a jump to code that calls the global instead.
pub(crate) struct Detour {
    pub(crate) inline: Inline,
    pub(crate) at: usize,
    pub(crate) jump: Jump,
}

impl Register {
    pub(crate) const BYTES: u32 = size_of::<Value>() as u32;

    pub(crate) fn index(self) -> usize {
        (self.0 / Register::BYTES) as usize
    }

    pub(super) fn plus(self, count: usize) -> Register {
        Register(self.0 + count as u32 * Register::BYTES)
    }
}

impl Jump {
    pub(super) fn between(from: usize, to: usize) -> Jump {
        Jump((to as i32 - from as i32 - 1) * size_of::<Instruction>() as i32)
    }
}

impl Instruction {
    pub(super) fn jump_mut(&mut self) -> Option<&mut Jump> {
        use Instruction::*;
        match self {
            Jump { jump } | Test { jump, .. } | Bound { jump, .. } | Nil { jump, .. } | Loop { jump, .. } => Some(jump),
            Less { jump, .. } | Equal { jump, .. } | Protect { jump } => Some(jump),
            LessInt { jump, .. } | GreaterInt { jump, .. } | EqualInt { jump, .. } => Some(jump),
            _ => None,
        }
    }
}

macro_rules! visit_pointer {
    ($instruction:expr, $method:ident, $visitor:expr) => {{
        use Instruction::*;
        match $instruction {
            Constant { value, .. } => value.$method($visitor),
            Global { global, .. } | IsBound { global, .. } | Assign { global, .. } | Define { global, .. } => {
                global.$method($visitor)
            }
            Closure { function, .. } => function.$method($visitor),
            Guard { clauses, .. } => clauses.$method($visitor),
            _ => {}
        }
    }};
}

impl Trace for Instruction {
    fn mark(&self, marker: &mut Marker) {
        visit_pointer!(self, mark, marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        visit_pointer!(self, relink, copier);
    }
}

const _: () = assert!(size_of::<Instruction>() == 16 && size_of::<Value>() == 16);
