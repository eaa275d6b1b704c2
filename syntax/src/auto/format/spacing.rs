//! Which neighbours on a line have a space between them.

use crate::auto::Kind::{self, *};

/// A token, with the kind of node that it stands in.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub kind: Kind,
    pub parent: Kind,
}

impl Piece {
    pub(super) fn is_opener(self) -> bool {
        matches!(self.kind, LParen | LBracket | LBrace)
    }

    pub(super) fn is_closer(self) -> bool {
        matches!(self.kind, RParen | RBracket | RBrace)
    }

    /// Whether no expression can go on past it.
    pub(super) fn is_separator(self) -> bool {
        self.is_opener() || matches!(self.kind, Comma | Semi)
    }
}

pub(super) fn is_spaced(left: Piece, right: Piece) -> bool {
    match ((left.kind, left.parent), (right.kind, right.parent)) {
        ((LBrace, _), (RBrace, _)) => false,

        ((LParen | LBracket | Hash | Dot, _), _) | (_, (RParen | RBracket | Comma | Semi, _)) => false,
        ((Comma | Semi, _), _) | (_, (Colon, Ternary)) => true,

        ((DotDot | DotDotEq, _), _) | (_, (DotDot | DotDotEq | Colon, _)) => false,
        ((_, Prefix | OptionType) | (Minus, Variant | Attr) | (RBracket, ArrayType), _) => false,
        ((Bang, ResultType), (_, parent)) => !parent.is_type(),
        ((Eq, NamedTypeArg), _) | (_, (Eq, NamedTypeArg)) => false,
        ((Lt, TypeArgs | Generics), _) | (_, (Lt | Gt, TypeArgs | Generics)) => false,
        (_, (Dot, parent)) => parent == SelfField,
        (_, (LParen, Args | Cast | Attr | Generics) | (LBracket, Index)) => false,
        ((Ident | FnKw, _) | (Gt, Generics), (LParen, Params)) => false,
        ((FnKw, _) | (Ident, Variant), (LParen, TupleType)) => false,
        ((_, PathPattern), (LParen, TuplePattern)) => false,
        _ => true,
    }
}
