//! The meaning of every arithmetic operation.
//!
//! Constant folding, the interpreter and the helpers of native code all call these functions, so they cannot
//! disagree. Values travel as bits, zero-extended to 64. Every operation is total.

use crate::control::capability;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    I32,
    I64,
    F32,
    F64,
}

/// An operation on one operand. A conversion is named for its result, and `U` reads or makes an unsigned integer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unary {
    Extend8,
    Extend16,
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Sin,
    Cos,
    Tan,
    Exp,
    Ln,
    ToI32,
    ToI32U,
    ToI64,
    ToI64U,
    ToF32,
    ToF32U,
    ToF64,
    ToF64U,
}

/// An operation on two operands of one type. Shifts take their count modulo the width. Integer division by zero
/// gives zero, and its remainder is the dividend, as on Arm; front ends check first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Pow,
    Atan2,
    DivU,
    RemU,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
    Ror,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    LtU,
    LeU,
    GtU,
    GeU,
}

impl Type {
    pub const ALL: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

    pub const fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub const fn words(self) -> u32 {
        if matches!(self, Type::I64 | Type::F64) { 2 } else { 1 }
    }

    pub const fn bits(self) -> u32 {
        self.words() * 32
    }

    /// All bits set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

impl Unary {
    #[rustfmt::skip]
    pub const ALL: [Unary; 24] = {
        use Unary::*;
        [
            Extend8, Extend16, LeadingZeros, TrailingZeros, CountOnes, Neg, Abs, Sqrt, Floor, Ceil, Round, Sin, Cos,
            Tan, Exp, Ln, ToI32, ToI32U, ToI64, ToI64U, ToF32, ToF32U, ToF64, ToF64U,
        ]
    };

    /// The type of the result, if the operation applies to `operand`.
    pub const fn result(self, operand: Type) -> Option<Type> {
        use {Type::*, Unary::*};
        match (self, operand) {
            (Extend8 | Extend16, I32) | (LeadingZeros | TrailingZeros | CountOnes, I32 | I64) => Some(operand),
            (Neg | Abs | Sqrt | Floor | Ceil | Round | Sin | Cos | Tan | Exp | Ln, F32 | F64) => Some(operand),
            (ToI32, I64) | (ToI32 | ToI32U, F32 | F64) => Some(I32),
            (ToI64 | ToI64U, I32 | F32 | F64) => Some(I64),
            (ToF32, F64) | (ToF32 | ToF32U, I32 | I64) => Some(F32),
            (ToF64, F32) | (ToF64 | ToF64U, I32 | I64) => Some(F64),
            _ => None,
        }
    }
}

impl Binary {
    #[rustfmt::skip]
    pub const ALL: [Binary; 26] = {
        use Binary::*;
        [
            Add, Sub, Mul, Div, Rem, Pow, Atan2, DivU, RemU, And, Or, Xor, Shl, Shr, Sar, Ror, Eq, Ne, Lt, Le, Gt, Ge,
            LtU, LeU, GtU, GeU,
        ]
    };

    pub const fn is_comparison(self) -> bool {
        self as u8 >= Binary::Eq as u8
    }

    /// The type of the result, if the operation applies to `operands`.
    pub const fn result(self, operands: Type) -> Option<Type> {
        use Binary::*;
        let applies = match self {
            Add | Sub | Mul | Div | Rem | Eq | Ne | Lt | Le | Gt | Ge => true,
            Pow | Atan2 => operands.is_float(),
            _ => !operands.is_float(),
        };
        match applies {
            true if self.is_comparison() => Some(Type::I32),
            true => Some(operands),
            false => None,
        }
    }

    /// The operation that gives the same result with its operands exchanged.
    pub const fn swapped(self) -> Option<Binary> {
        use Binary::*;
        Some(match self {
            Add | Mul | And | Or | Xor | Eq | Ne => self,
            Lt => Gt,
            Gt => Lt,
            Le => Ge,
            Ge => Le,
            LtU => GtU,
            GtU => LtU,
            LeU => GeU,
            GeU => LeU,
            _ => return None,
        })
    }

    /// The comparison that holds exactly when this one fails. NaN leaves an ordering of floats without one.
    pub const fn negated(self, operands: Type) -> Option<Binary> {
        use Binary::*;
        Some(match self {
            Eq => Ne,
            Ne => Eq,
            _ if operands.is_float() => return None,
            Lt => Ge,
            Ge => Lt,
            Le => Gt,
            Gt => Le,
            LtU => GeU,
            GeU => LtU,
            LeU => GtU,
            GtU => LeU,
            _ => return None,
        })
    }
}

/// The conversions, which Rust's `as` defines exactly as we want them.
macro_rules! convert {
    ($op:expr, $signed:expr, $unsigned:expr) => {
        match $op {
            Unary::ToI32 => u64::from($signed as i32 as u32),
            Unary::ToI32U => u64::from($unsigned as u32),
            Unary::ToI64 => $signed as i64 as u64,
            Unary::ToI64U => $unsigned as u64,
            _ if !cfg!(feature = "soft-float") => 0,
            Unary::ToF32 => ($signed as f32).to_bits().into(),
            Unary::ToF32U => ($unsigned as f32).to_bits().into(),
            Unary::ToF64 => ($signed as f64).to_bits(),
            Unary::ToF64U => ($unsigned as f64).to_bits(),
            _ => 0,
        }
    };
}

#[inline(always)]
pub fn unary(op: Unary, operand: Type, bits: u64) -> u64 {
    macro_rules! integer {
        ($signed:ty, $unsigned:ty) => {{
            let a = bits as $unsigned;
            match op {
                Unary::Extend8 => (a as i8 as $unsigned).into(),
                Unary::Extend16 => (a as i16 as $unsigned).into(),
                Unary::LeadingZeros => a.leading_zeros().into(),
                Unary::TrailingZeros => a.trailing_zeros().into(),
                Unary::CountOnes => a.count_ones().into(),
                _ => convert!(op, a as $signed, a),
            }
        }};
    }
    macro_rules! float {
        ($float:ty) => {{
            let a = <$float>::from_bits(bits as _);
            let result = match op {
                Unary::Neg => -a,
                Unary::Abs => a.abs(),
                _ if !cfg!(feature = "maths") => return convert!(op, a, a),
                Unary::Sqrt => libm::Libm::<$float>::sqrt(a),
                Unary::Floor => libm::Libm::<$float>::floor(a),
                Unary::Ceil => libm::Libm::<$float>::ceil(a),
                Unary::Round => libm::Libm::<$float>::round(a),
                Unary::Sin => libm::Libm::<$float>::sin(a),
                Unary::Cos => libm::Libm::<$float>::cos(a),
                Unary::Tan => libm::Libm::<$float>::tan(a),
                Unary::Exp => libm::Libm::<$float>::exp(a),
                Unary::Ln => libm::Libm::<$float>::log(a),
                _ => return convert!(op, a, a),
            };
            result.to_bits().into()
        }};
    }
    match operand {
        Type::I32 => integer!(i32, u32),
        Type::I64 => integer!(i64, u64),
        _ if !cfg!(feature = "soft-float") => 0,
        Type::F32 => float!(f32),
        Type::F64 => float!(f64),
    }
}

macro_rules! compare {
    ($op:expr, $a:expr, $b:expr) => {
        u64::from(match $op {
            Binary::Eq => $a == $b,
            Binary::Ne => $a != $b,
            Binary::Lt | Binary::LtU => $a < $b,
            Binary::Le | Binary::LeU => $a <= $b,
            Binary::Gt | Binary::GtU => $a > $b,
            _ => $a >= $b,
        })
    };
}

#[inline(always)]
pub fn binary(op: Binary, operands: Type, left: u64, right: u64) -> u64 {
    macro_rules! integer {
        ($signed:ty, $unsigned:ty) => {{
            let (a, b) = (left as $unsigned, right as $unsigned);
            let (sa, sb) = (a as $signed, b as $signed);
            let result = match op {
                Binary::Add => a.wrapping_add(b),
                Binary::Sub => a.wrapping_sub(b),
                Binary::Mul => a.wrapping_mul(b),
                Binary::Div | Binary::DivU if b == 0 => 0,
                Binary::Rem | Binary::RemU if b == 0 => a,
                Binary::Div => sa.wrapping_div(sb) as $unsigned,
                Binary::Rem => sa.wrapping_rem(sb) as $unsigned,
                Binary::DivU => a / b,
                Binary::RemU => a % b,
                Binary::And => a & b,
                Binary::Or => a | b,
                Binary::Xor => a ^ b,
                Binary::Shl => a.wrapping_shl(right as u32),
                Binary::Shr => a.wrapping_shr(right as u32),
                Binary::Sar => sa.wrapping_shr(right as u32) as $unsigned,
                Binary::Ror => a.rotate_right(right as u32),
                Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge => return compare!(op, sa, sb),
                _ => return compare!(op, a, b),
            };
            result.into()
        }};
    }
    macro_rules! float {
        ($float:ty) => {{
            let (a, b) = (<$float>::from_bits(left as _), <$float>::from_bits(right as _));
            let result = match op {
                Binary::Add => a + b,
                Binary::Sub => a - b,
                Binary::Mul => a * b,
                Binary::Div => a / b,
                _ if !cfg!(feature = "maths") => return compare!(op, a, b),
                Binary::Rem => libm::Libm::<$float>::fmod(a, b),
                Binary::Pow => libm::Libm::<$float>::pow(a, b),
                Binary::Atan2 => libm::Libm::<$float>::atan2(a, b),
                _ => return compare!(op, a, b),
            };
            result.to_bits().into()
        }};
    }
    match operands {
        Type::I32 => integer!(i32, u32),
        Type::I64 => integer!(i64, u64),
        _ if !cfg!(feature = "soft-float") => 0,
        Type::F32 => float!(f32),
        Type::F64 => float!(f64),
    }
}

/// An operation together with the type of its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Unary(Unary, Type),
    Binary(Binary, Type),
}

impl Arithmetic {
    #[inline(always)]
    pub fn apply(self, left: u64, right: u64) -> u64 {
        match self {
            Arithmetic::Unary(op, operand) => unary(op, operand, left),
            Arithmetic::Binary(op, operands) => binary(op, operands, left, right),
        }
    }

    /// The [capability] that firmware must have in order to work it out, if any.
    pub const fn needs(self) -> u32 {
        use {Binary::*, Unary::*};
        match self {
            Arithmetic::Unary(ToF32 | ToF32U | ToF64 | ToF64U, _) => capability::SOFT_FLOAT,
            _ if !self.operand().is_float() => 0,
            Arithmetic::Unary(Sqrt | Floor | Ceil | Round | Sin | Cos | Tan | Exp | Ln, _)
            | Arithmetic::Binary(Rem | Pow | Atan2, _) => capability::MATHS,
            _ => capability::SOFT_FLOAT,
        }
    }

    pub const fn operand(self) -> Type {
        let (Arithmetic::Unary(_, operand) | Arithmetic::Binary(_, operand)) = self;
        operand
    }

    pub const fn result(self) -> Option<Type> {
        match self {
            Arithmetic::Unary(op, operand) => op.result(operand),
            Arithmetic::Binary(op, operands) => op.result(operands),
        }
    }

    /// A small number that [`Self::from_code`] turns back into this.
    pub const fn code(self) -> u16 {
        let op = match self {
            Arithmetic::Unary(op, _) => op as u16,
            Arithmetic::Binary(op, _) => Unary::ALL.len() as u16 + op as u16,
        };
        op * 4 + self.operand() as u16
    }

    pub const fn from_code(code: u16) -> Option<Arithmetic> {
        let (op, operand) = (code as usize / 4, Type::ALL[code as usize % 4]);
        if op < Unary::ALL.len() {
            Some(Arithmetic::Unary(Unary::ALL[op], operand))
        } else if op < Unary::ALL.len() + Binary::ALL.len() {
            Some(Arithmetic::Binary(Binary::ALL[op - Unary::ALL.len()], operand))
        } else {
            None
        }
    }
}

/// Applies the operation with the given [code](Arithmetic::code): the one out-of-line copy of all arithmetic.
#[inline(never)]
pub extern "C" fn evaluate(left: u64, right: u64, code: u32) -> u64 {
    Arithmetic::from_code(code as u16).map_or(0, |op| op.apply(left, right))
}
