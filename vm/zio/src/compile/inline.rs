//! Arithmetic and comparisons as single instructions.
//!
//! Any builtin may be redefined, and existing callers must notice. So each inlined call also gets a detour, placed
//! after the function's code, that calls the global; redefining the name patches the instruction to jump there. Until
//! then the possibility costs nothing.

use super::{Compiler, Destination, Detour, Instruction, Jump, Register};
use crate::code::{Datum, Home};
use crate::expand::{Expr, Kind, Place, Target};
use crate::heap::Gc;
use crate::value::Value;
use crate::vm::Global;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Inline {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Increment,
    Decrement,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    Not,
    IsNil,
    IsZero,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(Register),
    Small(i32),
}

pub(super) struct PendingDetour {
    inline: Inline,
    global: Gc<Global>,
    operands: Vec<Operand>,
    /// The instructions that it replaces.
    at: usize,
    resume: Jump,
    site: u32,
    free: Register,
    outcome: Outcome,
}

#[derive(Clone, Copy)]
enum Outcome {
    Value(Destination),
    Branch(bool, Jump),
}

/// A call that can be inlined, and the global to call otherwise. Builtins' own code has none.
struct Site<'a> {
    inline: Inline,
    global: Option<Gc<Global>>,
    arguments: &'a [Expr],
}

impl Inline {
    pub(crate) fn named(name: &str) -> Option<Inline> {
        Some(match name {
            "+" => Inline::Add,
            "-" => Inline::Subtract,
            "*" => Inline::Multiply,
            "/" => Inline::Divide,
            "mod" => Inline::Modulo,
            "inc" => Inline::Increment,
            "dec" => Inline::Decrement,
            "<" => Inline::Less,
            ">" => Inline::Greater,
            "<=" => Inline::AtMost,
            ">=" => Inline::AtLeast,
            "=" => Inline::Equal,
            "not=" => Inline::Unequal,
            "not" => Inline::Not,
            "nil?" => Inline::IsNil,
            "zero?" => Inline::IsZero,
            _ => return None,
        })
    }

    pub(crate) fn bit(self) -> u32 {
        1 << self as u32
    }

    fn is_test(self) -> bool {
        self as u32 >= Inline::Less as u32
    }

    fn takes(self, count: usize) -> bool {
        match self {
            Inline::Add | Inline::Subtract | Inline::Multiply | Inline::Divide => count >= 2,
            Inline::Increment | Inline::Decrement | Inline::Not | Inline::IsNil | Inline::IsZero => count == 1,
            _ => count == 2,
        }
    }
}

impl Compiler<'_> {
    fn inline_site<'e>(&mut self, expr: &'e Expr) -> Option<Site<'e>> {
        let Kind::Call(function, arguments) = &expr.kind else { return None };
        let Kind::Read(reference) = function.kind else { return None };
        let Target { candidates, last: Place::Global(home, name), .. } = self.resolved(reference) else { return None };
        let inline = Inline::named(name).filter(|inline| candidates.is_empty() && inline.takes(arguments.len()))?;
        if *home == Home::Core {
            return Some(Site { inline, global: None, arguments });
        }
        self.vm.may_inline(inline).then(|| Site { inline, global: Some(self.global(*home, name)), arguments })
    }

    fn operands(&mut self, arguments: &[Expr]) -> Vec<Operand> {
        let is_inert = |expr: &Expr| matches!(expr.kind, Kind::Constant(_) | Kind::Read(_));
        let last_active = arguments.iter().rposition(|argument| !is_inert(argument)).unwrap_or(0);
        let operand = |(index, argument): (usize, &Expr)| {
            if let Kind::Constant(code) = &argument.kind
                && let Datum::Int(value) = code.datum
                && let Ok(value) = i32::try_from(value)
            {
                return Operand::Small(value);
            }
            let may_change = self.variable_of(argument).is_some_and(|id| self.unit.variables[id.0].is_assigned);
            Operand::Register(if may_change && index < last_active {
                self.push(argument)
            } else {
                self.operand(argument)
            })
        };
        arguments.iter().enumerate().map(operand).collect()
    }

    fn register(&mut self, operand: Operand) -> Register {
        match operand {
            Operand::Register(register) => register,
            Operand::Small(value) => {
                let to = self.reserve(1);
                self.emit(Instruction::Int { to, value: value.into() });
                to
            }
        }
    }

    /// Evaluates the operands, has `emit` write the instructions, and records the detour around them.
    fn inlined(&mut self, site: Site, outcome: Outcome, emit: impl FnOnce(&mut Self, &[Operand])) {
        let operands = self.operands(site.arguments);
        let (at, free, resume) = (self.code.instructions.len(), self.code.free, self.label());
        emit(self, &operands);
        self.place(resume);
        if let Some(global) = site.global {
            let (inline, site) = (site.inline, self.code.site);
            self.code.detours.push(PendingDetour { inline, global, operands, at, resume, site, free, outcome });
        }
    }

    /// These three say whether the call could be inlined, and emit nothing if not.
    pub(super) fn inline_value(&mut self, expr: &Expr, destination: Destination) -> bool {
        let Some(site) = self.inline_site(expr).filter(|site| site.inline.is_test()) else {
            return self.inline_arithmetic(expr, destination);
        };
        let inline = site.inline;
        self.inlined(site, Outcome::Value(destination), |this, operands| {
            let (fails, end) = (this.label(), this.label());
            this.test(inline, operands, false, fails);
            this.constant(Value::True, destination);
            this.join(destination, end);
            this.place(fails);
            this.constant(Value::False, destination);
            this.place(end);
        });
        true
    }

    pub(super) fn inline_branch(&mut self, expr: &Expr, when: bool, jump: Jump) -> bool {
        let Some(site) = self.inline_site(expr).filter(|site| site.inline.is_test()) else { return false };
        let inline = site.inline;
        self.inlined(site, Outcome::Branch(when, jump), |this, operands| this.test(inline, operands, when, jump));
        true
    }

    pub(super) fn inline_arithmetic(&mut self, expr: &Expr, destination: Destination) -> bool {
        let Some(site) = self.inline_site(expr).filter(|site| !site.inline.is_test()) else { return false };
        let inline = site.inline;
        self.inlined(site, Outcome::Value(destination), |this, operands| {
            let (mut result, rest) =
                (operands[0], if operands.len() == 1 { &[Operand::Small(1)] } else { &operands[1..] });
            let (partial, last) = (this.reserve(1), this.target(destination));
            for (index, &operand) in rest.iter().enumerate() {
                let to = if index + 1 == rest.len() { last } else { partial };
                this.arithmetic(inline, to, result, operand);
                result = Operand::Register(to);
            }
            this.deliver(last, destination);
        });
        true
    }

    fn arithmetic(&mut self, inline: Inline, to: Register, a: Operand, b: Operand) {
        let commutes = matches!((inline, a), (Inline::Add | Inline::Multiply, Operand::Small(_)));
        let (a, b) = if commutes { (self.register(b), a) } else { (self.register(a), b) };
        let instruction = match (inline, b) {
            (Inline::Add | Inline::Increment, Operand::Small(b)) => Instruction::AddInt { to, a, b },
            (Inline::Subtract | Inline::Decrement, Operand::Small(b @ 1..)) => Instruction::AddInt { to, a, b: -b },
            (Inline::Multiply, Operand::Small(b)) => Instruction::MultiplyInt { to, a, b },
            (Inline::Divide, Operand::Small(b @ 1..)) => Instruction::DivideInt { to, a, b },
            (Inline::Modulo, Operand::Small(b @ 1..)) => Instruction::ModuloInt { to, a, b },
            (Inline::Add, _) => Instruction::Add { to, a, b: self.register(b) },
            (Inline::Subtract, _) => Instruction::Subtract { to, a, b: self.register(b) },
            (Inline::Multiply, _) => Instruction::Multiply { to, a, b: self.register(b) },
            (Inline::Divide, _) => Instruction::Divide { to, a, b: self.register(b) },
            _ => Instruction::Modulo { to, a, b: self.register(b) },
        };
        self.emit(instruction);
    }

    /// Only finite numbers can be ordered, so `<=` is the negation of `>`.
    fn test(&mut self, inline: Inline, operands: &[Operand], when: bool, jump: Jump) {
        let when = when != matches!(inline, Inline::AtMost | Inline::AtLeast | Inline::Unequal | Inline::Not);
        let (a, b) = (self.register(operands[0]), operands.get(1).copied().unwrap_or(Operand::Small(0)));
        let instruction = match (inline, b) {
            (Inline::Not, _) => Instruction::Test { when, a, jump },
            (Inline::IsNil, _) => Instruction::Nil { when, a, jump },
            (Inline::Less | Inline::AtLeast, Operand::Small(b)) => Instruction::LessInt { when, a, b, jump },
            (Inline::Greater | Inline::AtMost, Operand::Small(b)) => Instruction::GreaterInt { when, a, b, jump },
            (_, Operand::Small(b)) => Instruction::EqualInt { when, a, b, jump },
            (Inline::Less | Inline::AtLeast, Operand::Register(b)) => Instruction::Less { when, a, b, jump },
            (Inline::Greater | Inline::AtMost, Operand::Register(b)) => Instruction::Less { when, a: b, b: a, jump },
            (_, Operand::Register(b)) => Instruction::Equal { when, a, b, jump },
        };
        self.emit(instruction);
    }

    pub(super) fn emit_detours(&mut self) -> Vec<Detour> {
        let pending = std::mem::take(&mut self.code.detours);
        let emit = |detour: PendingDetour| {
            let jump = Jump::between(detour.at, self.code.instructions.len());
            (self.code.free, self.code.site) = (detour.free, detour.site);
            let function = self.reserve(1);
            self.emit(Instruction::Global { to: function, global: detour.global });
            for &operand in &detour.operands {
                let from = self.register(operand);
                if matches!(operand, Operand::Register(_)) {
                    let to = self.reserve(1);
                    self.emit(Instruction::Move { to, from });
                }
            }
            match detour.outcome {
                Outcome::Value(destination) => self.call(function, detour.operands.len(), destination),
                Outcome::Branch(when, jump) => {
                    self.call(function, detour.operands.len(), Destination::Discard);
                    self.emit(Instruction::Test { when, a: function, jump });
                }
            }
            self.emit(Instruction::Jump { jump: detour.resume });
            Detour { inline: detour.inline, at: detour.at, jump }
        };
        pending.into_iter().map(emit).collect()
    }
}
