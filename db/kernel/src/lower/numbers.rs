//! The operators, with the very results and failures that they have in the dynamic evaluator.

use autolive_ir::shape::{LIST_DATA, LIST_LEN};
use autolive_ir::{Address, Builder, Key};
use autolive_vm::bytecode::{Value, Width};
use autolive_vm::ops::Type::{F64, I64};
use autolive_vm::ops::{Binary, Unary};

use crate::Type;
use crate::operator::Operator;

/// The first Float above every Integer.
const BEYOND_INTEGERS: f64 = -(i64::MIN as f64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trap {
    DivisionByZero,
    NonFinite,
    Sqrt,
    NotAnIndex,
    OutOfBounds,
}

impl Trap {
    pub fn message(self) -> &'static str {
        match self {
            Trap::DivisionByZero => "division by zero",
            Trap::NonFinite => "cannot order a non-finite number",
            Trap::Sqrt => "sqrt needs a finite, non-negative number",
            Trap::NotAnIndex => "f64->index needs a whole, non-negative number below 2^63",
            Trap::OutOfBounds => "index out of bounds",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub value: Value,
    pub ty: Type,
    /// If it is written as an Integer.
    pub literal: Option<i64>,
}

/// `None` if the operands do not fit.
pub(super) fn apply<K: Key>(code: &mut Builder<K>, operator: Operator, operands: &[Operand]) -> Option<Value> {
    let mut this = Numbers(code);
    Some(match (operator, operands) {
        (Operator::Arithmetic(op), []) => this.integer((op == Binary::Mul).into()).value,
        (Operator::Arithmetic(Binary::Sub), &[a]) if a.ty == Type::F64 => this.0.unary(Unary::Neg, a.value),
        (Operator::Arithmetic(Binary::Sub), &[a]) => {
            let zero = this.integer(0);
            this.arithmetic(Binary::Sub, zero, a).value
        }
        (Operator::Arithmetic(Binary::Div), &[a]) => {
            if a.ty == Type::I64 {
                this.check_divisor(a.value);
            }
            let (one, a) = (this.0.constant(F64, 1f64.to_bits()), this.float(a));
            this.0.binary(Binary::Div, one, a)
        }
        (Operator::Arithmetic(op), [first, rest @ ..]) => {
            rest.iter().fold(*first, |so_far, &next| this.arithmetic(op, so_far, next)).value
        }
        (Operator::Step(op), &[a]) => {
            let one = this.integer(1);
            this.arithmetic(op, a, one).value
        }
        (Operator::Mod, &[a, b]) => this.arithmetic(Binary::Rem, a, b).value,
        (Operator::Order(op), _) => {
            operands.iter().filter(|it| it.ty == Type::F64).for_each(|it| this.check_finite(it.value));
            this.neighbours(operands, |this, a, b| this.order(op, a, b))
        }
        (Operator::Equal, _) => this.neighbours(operands, Numbers::equal),
        (Operator::Not, &[a]) => this.0.with(Binary::Eq, a.value, 0),
        (Operator::Float, &[a]) => this.float(a),
        (Operator::Sqrt, &[a]) => {
            let a = this.float(a);
            this.check_below(a, f64::INFINITY, Trap::Sqrt);
            this.0.unary(Unary::Sqrt, a)
        }
        (Operator::ToIndex, &[a]) => {
            this.check_below(a.value, BEYOND_INTEGERS, Trap::NotAnIndex);
            let whole = this.0.unary(Unary::ToI64, a.value);
            let back = this.0.unary(Unary::ToF64, whole);
            let is_whole = this.0.binary(Binary::Eq, back, a.value);
            this.0.check(is_whole, Trap::NotAnIndex.message());
            whole
        }
        (Operator::Length, &[buffer]) => this.length(buffer.value),
        (Operator::Element, &[buffer, index]) => this.element(buffer.value, index.value),
        _ => return None,
    })
}

struct Numbers<'a, K>(&'a mut Builder<K>);

impl<K: Key> Numbers<'_, K> {
    fn integer(&mut self, whole: i64) -> Operand {
        Operand { value: self.0.constant(I64, whole as u64), ty: Type::I64, literal: Some(whole) }
    }

    fn float(&mut self, a: Operand) -> Value {
        if a.ty == Type::I64 { self.0.unary(Unary::ToF64, a.value) } else { a.value }
    }

    fn check_divisor(&mut self, divisor: Value) {
        let is_usable = self.0.with(Binary::Ne, divisor, 0);
        self.0.check(is_usable, Trap::DivisionByZero.message());
    }

    fn check_finite(&mut self, a: Value) {
        let magnitude = self.0.unary(Unary::Abs, a);
        let is_finite = self.0.with(Binary::Lt, magnitude, f64::INFINITY.to_bits());
        self.0.check(is_finite, Trap::NonFinite.message());
    }

    /// That it is from zero up to the limit.
    fn check_below(&mut self, a: Value, limit: f64, trap: Trap) {
        for (op, bound) in [(Binary::Ge, 0.0), (Binary::Lt, limit)] {
            let holds = self.0.with(op, a, f64::to_bits(bound));
            self.0.check(holds, trap.message());
        }
    }

    fn arithmetic(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        let ty = if a.ty == b.ty { a.ty } else { Type::F64 };
        let (a, b) = if ty == Type::F64 { (self.float(a), self.float(b)) } else { (a.value, b.value) };
        if matches!(op, Binary::Div | Binary::Rem) {
            self.check_divisor(b);
        }
        Operand { value: self.0.binary(op, a, b), ty, literal: None }
    }

    fn neighbours(&mut self, operands: &[Operand], holds: impl Fn(&mut Self, Operand, Operand) -> Value) -> Value {
        let tests: Vec<_> = operands.windows(2).map(|pair| holds(self, pair[0], pair[1])).collect();
        tests.into_iter().reduce(|a, b| self.0.binary(Binary::And, a, b)).unwrap_or_else(|| self.0.word(1))
    }

    fn order(&mut self, op: Binary, a: Operand, b: Operand) -> Value {
        let (op, whole, float) = match (a.ty, b.ty) {
            (Type::I64, Type::F64) => (op, a, b.value),
            (Type::F64, Type::I64) => (op.swapped().unwrap_or(op), b, a.value),
            _ => return self.0.binary(op, a.value, b.value),
        };
        let rounded = self.float(whole);
        let roughly = self.0.binary(op, rounded, float);
        if whole.literal.is_some_and(|whole| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS) {
            return roughly;
        }
        // Rounding can make the Integer seem equal, but never puts it on the wrong side. The Float is then whole.
        let other = self.0.unary(Unary::ToI64, float);
        let (exactly, fits) =
            (self.0.binary(op, whole.value, other), self.0.with(Binary::Lt, float, BEYOND_INTEGERS.to_bits()));
        let if_beyond = self.0.word(matches!(op, Binary::Lt | Binary::Le).into());
        let (exactly, seems_equal) =
            (self.0.select(fits, exactly, if_beyond), self.0.binary(Binary::Eq, rounded, float));
        self.0.select(seems_equal, exactly, roughly)
    }

    fn equal(&mut self, a: Operand, b: Operand) -> Value {
        if a.ty != b.ty {
            return self.0.word(0);
        }
        if a.ty != Type::F64 {
            return self.0.binary(Binary::Eq, a.value, b.value);
        }
        let [(a_bits, a_is_nan), (b_bits, b_is_nan)] = [a.value, b.value].map(|float| {
            let cell = self.0.area(8);
            self.0.store(cell, Width::Full, float);
            (self.0.load(cell, I64, Width::Full), self.0.binary(Binary::Ne, float, float))
        });
        let (are_same, are_nan) =
            (self.0.binary(Binary::Eq, a_bits, b_bits), self.0.binary(Binary::And, a_is_nan, b_is_nan));
        self.0.binary(Binary::Or, are_same, are_nan)
    }

    fn length(&mut self, buffer: Value) -> Value {
        let length = self.0.load_word(Address::header(buffer, LIST_LEN));
        self.0.unary(Unary::ToI64U, length)
    }

    fn element(&mut self, buffer: Value, index: Value) -> Value {
        let length = self.length(buffer);
        let is_inside = self.0.binary(Binary::LtU, index, length);
        self.0.check(is_inside, Trap::OutOfBounds.message());
        let (data, index) = (self.0.load_word(Address::header(buffer, LIST_DATA)), self.0.unary(Unary::ToI32, index));
        let offset = self.0.with(Binary::Shl, index, 3);
        let address = self.0.binary(Binary::Add, data, offset);
        self.0.load(Address::data(address), F64, Width::Full)
    }
}
