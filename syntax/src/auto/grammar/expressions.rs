//! Expressions, by precedence climbing.

use rowan::Checkpoint;

use super::Kind::{self, *};
use super::patterns::pattern;
use super::{Parser, block, brace_contents, braces, declarations, list, statement, types};

pub(super) fn expr(p: &mut Parser) {
    binary(p, ASSIGNMENT);
}

/// The expression between a keyword and its body.
pub(super) fn head(p: &mut Parser) {
    let outer = std::mem::replace(&mut p.in_head, true);
    expr(p);
    p.in_head = outer;
}

const ASSIGNMENT: u8 = 1;

fn precedence(operator: Kind) -> Option<u8> {
    Some(match operator {
        Question | Eq | PlusEq | MinusEq | StarEq | SlashEq | PercentEq | AmpEq | PipeEq | CaretEq | ShlEq | ShrEq => {
            ASSIGNMENT
        }
        OrOr | Coalesce => 2,
        AndAnd => 3,
        EqEq | NotEq => 4,
        Lt | LtEq | Gt | GtEq => 5,
        DotDot | DotDotEq => 6,
        Pipe => 7,
        Caret => 8,
        Amp => 9,
        Shl | Shr => 10,
        Plus | Minus => 11,
        Star | Slash | Percent => 12,
        _ => return None,
    })
}

/// The operator that starts here, and how many tokens spell it.
fn operator(p: &Parser) -> (Kind, usize) {
    match (p.on_line(0), p.touching(1)) {
        (Gt, Gt) if p.touching(2) == Eq => (ShrEq, 3),
        (Gt, Gt) => (Shr, 2),
        (Gt, Eq) => (GtEq, 2),
        (Question, Question) => (Coalesce, 2),
        (single, _) => (single, 1),
    }
}

fn binary(p: &mut Parser, weakest: u8) {
    p.chain(|p, start| {
        unary(p);
        loop {
            let (operator, width) = operator(p);
            let Some(level) = precedence(operator).filter(|&level| level >= weakest) else { break };
            p.link(start, if operator == Question { Ternary } else { Binary }, |p| {
                p.bump_as(operator, width);
                match operator {
                    Question => {
                        expr(p);
                        if p.expect(Colon) {
                            expr(p);
                        }
                    }
                    DotDot if p.at(RBracket) => {}
                    _ => binary(p, if level == ASSIGNMENT { level } else { level + 1 }),
                }
            });
        }
    });
}

fn unary(p: &mut Parser) {
    if matches!(p.current(), Minus | Plus | Bang) {
        return p.node(Prefix, |p| {
            p.bump();
            unary(p);
        });
    }
    p.chain(|p, start| {
        let mut is_path = p.at(Ident);
        if primary(p) {
            while let Some(kind) = postfix(p, start, is_path) {
                is_path &= matches!(kind, Member | Instantiate);
            }
        }
    });
}

fn postfix(p: &mut Parser, start: Checkpoint, is_path: bool) -> Option<Kind> {
    let continues_chain = p.at(Dot) && p.line_indent() > p.indent;
    let (kind, contents): (Kind, fn(&mut Parser)) = match if continues_chain { Dot } else { p.on_line(0) } {
        LParen => (Call, |p| p.node(Args, |p| list(p, RParen, argument))),
        LBracket => (Index, |p| list(p, RBracket, index)),
        Dot if p.nth(1) == Question => (Try, |p| (0..2).for_each(|_| p.bump())),
        Dot => {
            p.bump();
            if matches!(p.text(), "as" | "to") && p.on_line(1) == LParen {
                (Cast, conversion)
            } else {
                (Member, member)
            }
        }
        AsKw => (Cast, |p| {
            p.bump();
            types::after_as(p);
        }),
        Lt if is_path && opens_type_arguments(p) => (Instantiate, types::arguments),
        LBrace if is_path && !p.in_head => (StructLiteral, |p| list(p, RBrace, pair)),
        _ => return None,
    };
    p.link(start, kind, contents);
    Some(kind)
}

fn opens_type_arguments(p: &Parser) -> bool {
    types::arguments_end(p, 0).is_some_and(|ahead| matches!(p.on_line(ahead), LParen | Dot | LBrace))
}

fn member(p: &mut Parser) {
    match p.on_line(0) {
        Int => p.bump(),
        Ident if p.text() == "await" => {
            p.unsupported("generators and futures are");
            p.bump();
        }
        word if word.is_word() => p.bump_as(Ident, 1),
        _ => p.expected("the name of a member"),
    }
}

/// `as(T)` or `to(T)`
fn conversion(p: &mut Parser) {
    p.bump();
    p.bump();
    types::required(p);
    p.expect(RParen);
}

fn argument(p: &mut Parser) {
    if p.at(Ident) && p.nth(1) == Colon { p.node(NamedArg, labelled) } else { expr(p) }
}

fn labelled(p: &mut Parser) {
    p.bump();
    if p.expect(Colon) {
        expr(p);
    }
}

fn index(p: &mut Parser) {
    if !matches!(p.current(), DotDot | DotDotEq) {
        return expr(p);
    }
    p.node(Binary, |p| {
        p.bump();
        if !p.at(RBracket) {
            expr(p);
        }
    });
}

fn is_key(kind: Kind) -> bool {
    matches!(kind, Ident | String | Int | TrueKw | FalseKw)
}

fn pair(p: &mut Parser) {
    if is_key(p.current()) { p.node(Pair, labelled) } else { p.expected("`name: value`") }
}

fn primary(p: &mut Parser) -> bool {
    let closure_at = |ahead| match p.nth(ahead) {
        Ident => p.on_line(ahead + 1) == FatArrow,
        LParen => p.closer(ahead).is_some_and(|close| p.on_line(close + 1) == FatArrow),
        _ => false,
    };
    match p.current() {
        _ if closure_at(0) => p.node(Closure, closure),
        Ident if p.text() == "move" && closure_at(1) => p.node(Closure, |p| {
            p.bump_as(MoveKw, 1);
            closure(p);
        }),
        FnKw if p.nth(1) == LParen => p.node(Closure, |p| {
            p.bump();
            declarations::signature(p);
            block(p);
        }),
        Int | Float | Char | String | TrueKw | FalseKw => p.node(Literal, Parser::bump),
        Ident | SomeKw | NoneKw | NilKw | NullKw | OkKw | ErrKw => p.node(NameRef, Parser::bump),
        FormatStart => p.node(Format, format),
        Dot => p.node(SelfField, |p| {
            p.bump();
            member(p);
        }),
        LParen => p.node(Paren, |p| list(p, RParen, expr)),
        LBracket => p.node(Array, |p| list(p, RBracket, expr)),
        LBrace if is_key(p.nth(1)) && p.nth(2) == Colon => p.node(Record, |p| list(p, RBrace, pair)),
        LBrace => p.node(Block, |p| brace_contents(p, statement)),
        IfKw | HashIf => p.node(If, conditional),
        IsKw | HashIs => p.node(Is, |p| {
            p.bump();
            head(p);
            braces(p, |p| p.node(Arm, arm));
        }),
        Hash if p.touching(1) == LBrace => p.node(Comptime, |p| {
            p.bump();
            block(p);
        }),
        other => {
            if p.on_line(0) == Eof && p.indent == p.line_indent() && precedence(other).is_some() {
                p.error("a line cannot start with this operator; put it at the end of the line above");
            } else if p.on_line(0) == Eof && matches!(other, RParen | RBracket | RBrace) && p.indent == p.line_indent()
            {
                p.error(&format!("unexpected `{}`", p.text()));
            } else {
                p.expected("an expression");
            }
            return false;
        }
    }
    true
}

fn closure(p: &mut Parser) {
    if p.at(LParen) {
        declarations::parameters(p)
    } else {
        p.node(Params, |p| p.node(Param, Parser::bump))
    }
    p.expect(FatArrow);
    expr(p);
}

fn format(p: &mut Parser) {
    p.bump();
    while !p.at(Eof) && !p.eat(FormatEnd) {
        match p.current() {
            Dollar => p.node(Hole, |p| {
                p.bump();
                p.chain(|p, start| {
                    p.node(NameRef, Parser::bump);
                    while p.at(Dot) {
                        p.link(start, Member, |p| (0..2).for_each(|_| p.bump()));
                    }
                });
            }),
            HoleStart => p.node(Hole, |p| {
                if p.nth(1) == RBrace {
                    p.error("`${}` needs an expression");
                }
                list(p, RBrace, |p| {
                    expr(p);
                    if !p.at(RBrace) {
                        p.expected("`}`");
                    }
                });
            }),
            _ => p.bump(),
        }
    }
}

fn conditional(p: &mut Parser) {
    p.bump();
    if p.eat(LetKw) {
        pattern(p);
        p.expect(Eq);
    }
    head(p);
    block(p);
    if p.at(ElseKw) && p.nth(1) != Arrow {
        p.bump();
        if matches!(p.current(), IfKw | HashIf) { p.node(If, conditional) } else { block(p) }
    }
}

fn arm(p: &mut Parser) {
    if !p.eat(ElseKw) {
        if !p.at(IfKw) {
            pattern(p);
            while p.eat_on_line(Pipe) {
                pattern(p);
            }
        }
        if p.at(IfKw) {
            p.node(Guard, |p| {
                p.bump();
                expr(p);
            });
        }
    }
    if p.expect(Arrow) {
        statement(p);
    }
}
