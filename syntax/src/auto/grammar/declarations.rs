//! Functions, types, specs, `ext` and `use`.

use rowan::Checkpoint;

use super::expressions::expr;
use super::{Kind::*, Parser, binding, block, braces, list, name, skip_unsupported, types};

/// Attributes and `pub`. They belong to the declaration that follows, which starts at the result.
pub(super) fn prefix(p: &mut Parser) -> Checkpoint {
    let start = p.mark();
    while p.at(Hash) && p.touching(1) == LBracket {
        p.node(Attr, attribute);
    }
    p.eat(PubKw);
    start
}

fn attribute(p: &mut Parser) {
    p.bump();
    let Some(end) = p.closer(0).map(|ahead| p.position() + ahead) else {
        p.error("this attribute has no closing `]`");
        return p.skip_statement();
    };
    p.bump();
    if p.text() == "with" && p.nth(1) == LParen {
        p.bump();
        p.node(Generics, |p| list(p, RParen, generic));
    }
    while p.position() <= end {
        p.bump();
    }
}

/// Parses a declaration other than a binding, if one starts here.
pub(super) fn declaration(p: &mut Parser, start: Checkpoint) -> bool {
    let named = p.on_line(1) == Ident;
    match (p.current(), p.text()) {
        (FnKw | UseKw, _) if p.touching(1) == Dot => skip_unsupported(p, "foreign interfaces are"),
        (FnKw, _) if p.nth(1) != LParen => p.node_at(start, Function, function),
        (UseKw, _) => p.node_at(start, Use, import),
        (Ident, "alias") if named => p.node_at(start, Alias, alias),
        (Ident, "type") if named && is_alias(p) => p.node_at(start, Alias, alias),
        (Ident, "type") if named => p.node_at(start, Struct, structure),
        (Ident, "enum" | "tag") if named => p.node_at(start, Enum, enumeration),
        (Ident, "spec") if named => p.node_at(start, Spec, spec),
        (Ident, "ext" | "impl") if named => p.node_at(start, Ext, extension),
        (Ident, "union" | "widget" | "hold") if named => skip_unsupported(p, &format!("`{}` is", p.text())),
        _ => return false,
    }
    true
}

fn is_alias(p: &Parser) -> bool {
    let after_generics = if p.nth(2) == Lt { types::arguments_end(p, 2) } else { Some(2) };
    after_generics.is_some_and(|ahead| p.nth(ahead) == Eq)
}

fn opening(p: &mut Parser) {
    p.bump_as(DeclKw, 1);
    name(p);
    generics(p);
}

fn import(p: &mut Parser) {
    p.bump();
    loop {
        name(p);
        if !p.eat_on_line(Dot) {
            break;
        }
    }
    if p.eat_on_line(Colon) && !p.eat(Star) {
        p.node(UseNames, |p| {
            name(p);
            while p.on_line(0) == Comma && p.nth(1) == Ident {
                p.bump();
                p.bump();
            }
        });
    }
}

fn function(p: &mut Parser) {
    _ = p.eat(StaticKw) || p.eat(MutKw);
    p.expect(FnKw);
    // After a dot any word names a member, so a method may be called `loop` or `view`.
    if p.on_line(0).is_word() {
        p.bump_as(Ident, 1)
    } else {
        p.expected("a name")
    }
    generics(p);
    signature(p);
    if !matches!(p.on_line(0), Eof | Semi | Comma | RBrace) {
        block(p);
    }
}

pub(super) fn signature(p: &mut Parser) {
    parameters(p);
    if matches!(p.on_line(0), Arrow | Colon) {
        p.error(&format!("the result type follows the parameters with no `{}`", p.text()));
        p.bump();
    }
    types::optional(p);
}

pub(super) fn parameters(p: &mut Parser) {
    p.node(Params, |p| if p.at(LParen) { list(p, RParen, parameter) } else { p.expected("`(`") });
}

fn parameter(p: &mut Parser) {
    p.node(Param, |p| {
        if matches!(p.text(), "move" | "take") && p.on_line(1) == Ident {
            p.bump_as(MoveKw, 1);
        } else {
            _ = p.eat(ViewKw) || p.eat(MutKw);
        }
        name(p);
        p.eat_on_line(Colon);
        types::optional(p);
        default_value(p);
    });
}

fn default_value(p: &mut Parser) {
    if p.eat_on_line(Eq) {
        expr(p);
    }
}

fn generics(p: &mut Parser) {
    if p.on_line(0) == Lt {
        p.node(Generics, |p| types::angled(p, generic));
    }
}

fn generic(p: &mut Parser) {
    p.node(Generic, |p| {
        name(p);
        if p.text() == "has" || p.at(AsKw) || p.at(Colon) { bounds(p, Plus) } else { types::optional(p) }
    });
}

/// A keyword and the specs or types that follow it.
fn bounds(p: &mut Parser, separator: super::Kind) {
    p.node(Bounds, |p| {
        p.bump_as(if p.at(Ident) { HasKw } else { p.current() }, 1);
        types::required(p);
        while p.eat_on_line(separator) {
            types::required(p);
        }
    });
}

fn alias(p: &mut Parser) {
    opening(p);
    if p.expect(Eq) {
        types::required(p);
    }
}

fn structure(p: &mut Parser) {
    opening(p);
    while matches!(p.on_line(0), IsKw | AsKw) || p.text() == "has" {
        bounds(p, Comma);
    }
    braces(p, member);
}

fn extension(p: &mut Parser) {
    p.bump_as(DeclKw, 1);
    types::required(p);
    if matches!(p.on_line(0), ForKw | AsKw) || p.text() == "has" {
        bounds(p, Comma);
    }
    braces(p, member);
}

fn at_method(p: &Parser) -> bool {
    matches!(p.current(), FnKw | StaticKw | MutKw)
}

fn member(p: &mut Parser) {
    let start = prefix(p);
    match p.current() {
        _ if at_method(p) => p.node_at(start, Function, function),
        ConstKw => binding(p, start, expr),
        Ident if p.text() == "has" && p.on_line(1) == Ident && p.on_line(2) == Ident => {
            p.node_at(start, Delegate, |p| {
                p.bump_as(HasKw, 1);
                name(p);
                types::required(p);
                if p.expect(ForKw) {
                    types::required(p);
                }
            })
        }
        Ident => p.node_at(start, Field, field),
        _ => p.error("expected a field, a method or a constant"),
    }
}

fn field(p: &mut Parser) {
    name(p);
    p.eat_on_line(Colon);
    if p.on_line(0) == Eof {
        p.expected("the type of this field")
    } else {
        types::required(p)
    }
    default_value(p);
}

fn enumeration(p: &mut Parser) {
    opening(p);
    types::optional(p);
    braces(p, |p| {
        let start = prefix(p);
        match p.current() {
            _ if at_method(p) => p.node_at(start, Function, function),
            Ident | SomeKw | NoneKw | OkKw | ErrKw => p.node_at(start, Variant, variant),
            _ => p.error("expected a variant or a method"),
        }
    });
}

fn variant(p: &mut Parser) {
    p.bump_as(Ident, 1);
    if p.eat_on_line(Eq) {
        p.eat(Minus);
        if !p.eat(Int) {
            p.expected("an integer");
        }
    } else if p.on_line(0) == LBrace {
        p.node(Fields, |p| braces(p, |p| p.node(Field, field)));
    } else {
        types::optional(p);
    }
}

fn spec(p: &mut Parser) {
    opening(p);
    if p.on_line(0) == Colon {
        bounds(p, Plus);
    }
    braces(p, |p| {
        let start = prefix(p);
        match p.text() {
            _ if at_method(p) => p.node_at(start, Function, function),
            "type" => p.node_at(start, AssocType, |p| {
                p.bump_as(DeclKw, 1);
                name(p);
            }),
            _ => p.error("expected a method or an associated type"),
        }
    });
}
