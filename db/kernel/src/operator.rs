//! The builtins that a kernel may call.

use autolive_vm::ops::Binary;

use crate::Type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    /// Folds from the left.
    Arithmetic(Binary),
    /// Holds for each two neighbours.
    Order(Binary),
    Equal,
    /// With one.
    Step(Binary),
    Mod,
    Sqrt,
    Float,
    Not,
    Element,
    Length,
    ToIndex,
}

const NUMBER: &[Type] = &[Type::I64, Type::F64];

impl Operator {
    pub(crate) fn named(builtin: &str) -> Option<Operator> {
        Some(match builtin {
            "+" => Operator::Arithmetic(Binary::Add),
            "-" => Operator::Arithmetic(Binary::Sub),
            "*" => Operator::Arithmetic(Binary::Mul),
            "/" => Operator::Arithmetic(Binary::Div),
            "<" => Operator::Order(Binary::Lt),
            "<=" => Operator::Order(Binary::Le),
            ">" => Operator::Order(Binary::Gt),
            ">=" => Operator::Order(Binary::Ge),
            "=" => Operator::Equal,
            "inc" => Operator::Step(Binary::Add),
            "dec" => Operator::Step(Binary::Sub),
            "mod" => Operator::Mod,
            "sqrt" => Operator::Sqrt,
            "float" => Operator::Float,
            "not" => Operator::Not,
            "f64-buffer-get" => Operator::Element,
            "f64-buffer-len" => Operator::Length,
            "f64->index" => Operator::ToIndex,
            _ => return None,
        })
    }

    /// The types that the operand at a position may have.
    pub(crate) fn takes(self, position: usize) -> &'static [Type] {
        match (self, position) {
            (Operator::Equal, _) => &[Type::I64, Type::F64, Type::Bool],
            (Operator::Element | Operator::Length, 0) => &[Type::F64Buffer],
            (Operator::Mod | Operator::Element, _) => &[Type::I64],
            (Operator::Not, _) => &[Type::Bool],
            (Operator::ToIndex, _) => &[Type::F64],
            _ => NUMBER,
        }
    }

    pub(crate) fn gives(self, operands: &[Type]) -> Type {
        match self {
            Operator::Arithmetic(Binary::Div) if operands.len() == 1 => Type::F64,
            Operator::Arithmetic(_) | Operator::Step(_) if operands.contains(&Type::F64) => Type::F64,
            Operator::Arithmetic(_) | Operator::Step(_) => Type::I64,
            Operator::Mod | Operator::Length | Operator::ToIndex => Type::I64,
            Operator::Sqrt | Operator::Float | Operator::Element => Type::F64,
            Operator::Order(_) | Operator::Equal | Operator::Not => Type::Bool,
        }
    }
}
