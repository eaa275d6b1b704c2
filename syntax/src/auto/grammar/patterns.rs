//! The patterns of `is` and `if let`.

use super::{Kind::*, Parser, list, name};

pub(super) fn pattern(p: &mut Parser) {
    match p.current() {
        InKw | Minus | Int | Float | Char | String | TrueKw | FalseKw => p.node(ConstPattern, |p| {
            p.eat(InKw);
            constant(p);
            if p.eat_on_line(DotDot) || p.eat_on_line(DotDotEq) {
                constant(p);
            }
        }),
        LParen => tuple(p),
        _ if at_variant_name(p) => p.node(PathPattern, path),
        _ => p.expected("a pattern"),
    }
}

fn at_variant_name(p: &Parser) -> bool {
    matches!(p.current(), Ident | SomeKw | NoneKw | NilKw | NullKw | OkKw | ErrKw)
}

fn constant(p: &mut Parser) {
    match p.current() {
        Minus => p.node(Prefix, |p| {
            p.bump();
            constant(p);
        }),
        Int | Float | Char | String | TrueKw | FalseKw => p.node(Literal, Parser::bump),
        _ => p.expected("a literal"),
    }
}

fn tuple(p: &mut Parser) {
    p.node(TuplePattern, |p| list(p, RParen, pattern));
}

fn path(p: &mut Parser) {
    p.bump();
    while p.eat_on_line(Dot) {
        if at_variant_name(p) { p.bump_as(Ident, 1) } else { p.expected("a variant") }
    }
    match p.on_line(0) {
        LParen => tuple(p),
        LBrace => p.node(Fields, |p| {
            list(p, RBrace, |p| {
                p.node(FieldPattern, |p| {
                    name(p);
                    if p.eat(Colon) {
                        pattern(p);
                    }
                })
            })
        }),
        _ => {}
    }
}
