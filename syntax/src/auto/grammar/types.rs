//! Types and type arguments.

use super::expressions::expr;
use super::{Kind::*, Parser, list};

/// Real type arguments are far shorter. The bound keeps `a < b, c < d, ...` linear.
const MAX_ARGUMENT_TOKENS: usize = 200;

/// A type, if one starts on this line.
pub(super) fn optional(p: &mut Parser) {
    if matches!(p.on_line(0), Ident | Question | Bang | LBracket | LParen | FnKw | Tilde | Star | Amp) {
        required(p);
    }
}

pub(super) fn required(p: &mut Parser) {
    match p.current() {
        Ident => path(p, |p| p.on_line(0) == Lt),
        Question => p.node(OptionType, |p| {
            p.bump();
            required(p);
        }),
        Bang => p.node(ResultType, |p| {
            p.bump();
            optional(p);
        }),
        LBracket => p.node(ArrayType, |p| {
            p.bump();
            if !p.at(RBracket) {
                expr(p);
            }
            p.expect(RBracket);
            required(p);
        }),
        LParen => tuple(p),
        FnKw => p.node(FnType, |p| {
            p.bump();
            if p.at(LParen) {
                tuple(p)
            } else {
                p.expected("`(`")
            }
            optional(p);
        }),
        Tilde | Star | Amp => p.node(Error, |p| {
            p.unsupported(if p.at(Tilde) { "generators and futures are" } else { "pointers are" });
            p.bump();
            optional(p);
        }),
        _ => p.expected("a type"),
    }
}

/// The type after `as`, where a `<` may be a comparison.
pub(super) fn after_as(p: &mut Parser) {
    if p.at(Ident) { path(p, |p| p.on_line(0) == Lt && arguments_end(p, 0).is_some()) } else { required(p) }
}

fn path(p: &mut Parser, has_arguments: fn(&Parser) -> bool) {
    p.node(PathType, |p| {
        p.bump();
        while p.on_line(0) == Dot && p.nth(1) == Ident {
            p.bump();
            p.bump();
        }
        if has_arguments(p) {
            arguments(p);
        }
    });
}

fn tuple(p: &mut Parser) {
    p.node(TupleType, |p| list(p, RParen, required));
}

pub(super) fn arguments(p: &mut Parser) {
    p.node(TypeArgs, |p| {
        angled(p, |p| match p.current() {
            Int => p.node(Literal, Parser::bump),
            Ident if p.nth(1) == Eq => p.node(NamedTypeArg, |p| {
                p.bump();
                p.bump();
                required(p);
            }),
            _ => required(p),
        })
    });
}

/// `<item, item>`
pub(super) fn angled(p: &mut Parser, item: fn(&mut Parser)) {
    p.bump();
    item(p);
    while p.eat(Comma) {
        item(p);
    }
    p.expect(Gt);
}

/// If the `<` at `ahead` could open type arguments, how far ahead the token after them is.
pub(super) fn arguments_end(p: &Parser, mut ahead: usize) -> Option<usize> {
    let mut depth = 0;
    for _ in 0..MAX_ARGUMENT_TOKENS {
        match p.nth(ahead) {
            Lt => depth += 1,
            Gt if depth == 1 => return Some(ahead + 1),
            Gt => depth -= 1,
            LParen | LBracket => ahead = p.closer(ahead)?,
            Ident | Int | Dot | Comma | Question | Bang | FnKw | Eq => {}
            _ => return None,
        }
        if p.on_line(ahead + 1) == Eof && p.nth(ahead) != Comma {
            return None;
        }
        ahead += 1;
    }
    None
}
