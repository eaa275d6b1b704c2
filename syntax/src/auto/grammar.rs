//! The grammar of Auto: statements here, and the lists that every other rule is built from.

mod declarations;
mod expressions;
mod patterns;
mod types;

use rowan::Checkpoint;

use super::Kind::{self, *};
use super::parser::Parser;
use expressions::{expr, head};

pub(super) fn file(p: &mut Parser) {
    sequence(p, |_| false, statement);
}

/// Items split by line ends, `;` or `,`.
fn sequence(p: &mut Parser, ends: impl Fn(&Parser) -> bool, item: impl Fn(&mut Parser)) {
    let outer = (p.indent, std::mem::replace(&mut p.in_head, false));
    loop {
        while p.eat(Semi) || p.eat(Comma) {}
        if p.at(Eof) || ends(p) {
            break;
        }
        p.recovered();
        p.indent = p.line_indent();
        let before = p.position();
        item(p);
        if p.position() == before || !(matches!(p.on_line(0), Eof | Semi | Comma) || ends(p)) {
            p.expected("the end of the statement");
            p.skip_statement();
        }
    }
    (p.indent, p.in_head) = outer;
}

/// `{ item; item }`, opened on the current line.
fn braces(p: &mut Parser, item: impl Fn(&mut Parser)) {
    if p.on_line(0) != LBrace {
        p.expected(if p.at(LBrace) { "`{` on this line" } else { "`{`" });
        while !matches!(p.on_line(0), Eof | LBrace | RBrace | Semi) {
            p.skip_while(|_| false);
        }
    }
    if p.at(LBrace) {
        brace_contents(p, item);
    }
}

fn brace_contents(p: &mut Parser, item: impl Fn(&mut Parser)) {
    p.bump();
    sequence(p, |p| p.at(RBrace) || p.at_implied_close(), item);
    p.expect(RBrace);
}

/// Items split by commas or line ends, between the current bracket and `close`.
fn list(p: &mut Parser, close: Kind, item: impl Fn(&mut Parser)) {
    let end = p.closer(0).map(|ahead| p.position() + ahead);
    let ends = |p: &Parser| match end {
        Some(end) => p.position() >= end,
        None => matches!(p.on_line(0), Eof | LBrace | RBrace | RParen | RBracket),
    };
    let outer = (p.indent, std::mem::replace(&mut p.in_head, false));
    p.bump();
    while !ends(p) {
        p.indent = p.line_indent();
        let before = p.position();
        item(p);
        if p.position() == before || !(matches!(p.on_line(0), Eof | Comma) || ends(p)) {
            p.expected(&format!("`,` or `{}`", close.spelling().unwrap_or_default()));
            p.skip_while(|p| !ends(p) && !matches!(p.on_line(0), Eof | Comma));
        }
        while p.eat(Comma) {}
    }
    p.expect(close);
    (p.indent, p.in_head) = outer;
}

fn block(p: &mut Parser) {
    p.node(Block, |p| braces(p, statement));
}

fn statement(p: &mut Parser) {
    let start = declarations::prefix(p);
    if declarations::declaration(p, start) {
        return;
    }
    match p.current() {
        LetKw | VarKw | ConstKw | SharedKw => binding(p, start, expr),
        LoopKw | ForKw | WhileKw | HashFor => p.node(Loop, repetition),
        BreakKw => p.node(Break, Parser::bump),
        ContinueKw => p.node(Continue, Parser::bump),
        ReturnKw => p.node(Return, |p| {
            p.bump();
            if !matches!(p.on_line(0), Eof | Semi | Comma | RBrace) {
                expr(p);
            }
        }),
        TaskKw => skip_unsupported(p, "tasks are"),
        YieldKw => skip_unsupported(p, "generators and futures are"),
        TryKw | CatchKw => skip_unsupported(p, "`try` and `catch` are"),
        MutKw => {
            p.error("a variable that can be assigned is declared with `var`");
            p.skip_statement();
        }
        _ => expr(p),
    }
}

fn skip_unsupported(p: &mut Parser, what: &str) {
    p.unsupported(what);
    p.skip_statement();
}

fn binding(p: &mut Parser, start: Checkpoint, value: fn(&mut Parser)) {
    p.node_at(start, Binding, |p| {
        let keyword = p.current();
        p.bump();
        _ = keyword == SharedKw && (p.eat(VarKw) || p.eat(LetKw));
        if p.at(LParen) && matches!(keyword, LetKw | VarKw) {
            p.node(Names, |p| list(p, RParen, name));
            if p.expect(Eq) {
                value(p);
            }
            return;
        }
        name(p);
        if p.on_line(0) == Colon {
            p.error("the type follows the name with no `:`");
            p.bump();
        }
        types::optional(p);
        if p.eat_on_line(Eq) {
            value(p);
        }
    });
}

fn name(p: &mut Parser) {
    if p.on_line(0) != Ident && p.on_line(0).is_word() {
        p.error(&format!("`{}` is a reserved word, and cannot be a name", p.text()));
        p.bump_as(Ident, 1);
    } else {
        p.expect(Ident);
    }
}

fn repetition(p: &mut Parser) {
    let keyword = p.current();
    p.bump();
    let names_in = match p.current() {
        Ident => p.nth(1) == InKw || (p.nth(1), p.nth(2), p.nth(3)) == (Comma, Ident, InKw),
        LParen => p.closer(0).is_some_and(|close| p.nth(close + 1) == InKw),
        _ => false,
    };
    match keyword {
        ForKw | HashFor if names_in => {
            p.node(Names, |p| match p.current() {
                LParen => list(p, RParen, name),
                _ => {
                    name(p);
                    if p.eat(Comma) {
                        name(p);
                    }
                }
            });
            p.expect(InKw);
            head(p);
        }
        HashFor => p.expected("`NAME in`"),
        ForKw if matches!(p.current(), LetKw | VarKw) => {
            let start = p.mark();
            binding(p, start, head);
            p.expect(Semi);
            head(p);
        }
        LoopKw => {}
        ForKw if p.at(LBrace) => {}
        _ => head(p),
    }
    block(p);
}
