//! Lowers statements and expressions.

use autolive_syntax::auto::{Element, Kind, Node, literal};

use super::items::{Lowerer, identifiers, tuple_name};
use super::*;
use crate::decl::DeclKind;
use crate::fitted;

impl<'db> Lowerer<'db> {
    pub(super) fn statements(&mut self, block: Node<'db>) -> Vec<Expr> {
        let mut statements = Vec::new();
        block.nodes().for_each(|node| self.statement(node, &mut statements));
        fitted(statements)
    }

    fn statement(&mut self, node: Node<'db>, out: &mut Vec<Expr>) {
        if self.at_top_level && self.has_shared && !(node.has(Kind::HashIf) || node.has(Kind::HashIs)) {
            node.nodes().for_each(|inner| self.hoist_shared(inner, out));
        }
        match node.kind() {
            Kind::Attr => {}
            Kind::Binding if node.has(Kind::SharedKw) && !self.at_top_level => {}
            Kind::Binding => self.bind(node, out),
            _ if self.declare(node) => {}
            _ => out.push(self.expr(node)),
        }
    }

    /// A `shared` variable anywhere is a global, declared just before the top-level statement that holds it.
    fn hoist_shared(&mut self, node: Node<'db>, out: &mut Vec<Expr>) {
        if node.kind() == Kind::Binding && node.has(Kind::SharedKw) {
            self.bind(node, out)
        } else {
            node.nodes().for_each(|inner| self.hoist_shared(inner, out))
        }
    }

    fn bind(&mut self, node: Node<'db>, out: &mut Vec<Expr>) {
        let unpacked: Option<Vec<&str>> = node.node(Kind::Names).map(|names| identifiers(names).collect());
        let name = unpacked.as_deref().map_or_else(|| identifiers(node).next().unwrap_or("").into(), tuple_name);
        let keyword = [Kind::ConstKw, Kind::LetKw].into_iter().find(|&word| node.has(word)).unwrap_or(Kind::VarKw);
        if keyword == Kind::ConstKw {
            // A local constant is a member too, so that the functions and types declared beside it can use it.
            self.add_member(DeclKind::Const, name.clone(), node);
        }
        if self.at_top_level {
            let parts = unpacked.iter().flatten().map(|&part| Name::from(part));
            for name in [name].into_iter().chain(parts).filter(|_| keyword != Kind::ConstKw) {
                let id = self.id(node.range());
                out.push(Expr { id, kind: ExprKind::Initialise(self.add_member(DeclKind::Global, name, node)) });
            }
            return;
        }
        let id = self.id(node.range());
        let whole = Ident { id: self.name(node).id, text: name.clone() };
        let (ty, value) = (self.optional_type(node), self.initialiser(node));
        self.bound.insert(name.clone());
        out.push(Expr { id, kind: ExprKind::Let(Box::new(Let { keyword, name: whole, ty, value })) });
        let parts = node.node(Kind::Names).map(|names| self.names(names)).unwrap_or_default();
        let count = parts.len();
        for (index, part) in parts.into_iter().enumerate() {
            let value = Some(Expr { id, kind: ExprKind::Unpack { tuple: name.clone(), index, count } });
            out.push(Expr { id, kind: ExprKind::Let(Box::new(Let { keyword, name: part, ty: None, value })) });
        }
    }

    /// A child that the parser may have found missing.
    pub(super) fn operand(&mut self, node: Option<Node<'db>>, parent: Node) -> Expr {
        match node {
            Some(node) => self.expr(node),
            None => Expr { id: self.id(parent.range()), kind: ExprKind::Missing },
        }
    }

    fn boxed(&mut self, node: Option<Node<'db>>, parent: Node) -> Box<Expr> {
        Box::new(self.operand(node, parent))
    }

    pub(super) fn name_expr(&self, name: Ident) -> Expr {
        let text = if matches!(&*name.text, "nil" | "null") { "None".into() } else { name.text };
        Expr { id: name.id, kind: ExprKind::Name(text) }
    }

    pub(super) fn expr(&mut self, node: Node<'db>) -> Expr {
        let mut parts = node.nodes();
        match node.kind() {
            Kind::NameRef if let Some(token) = node.tokens().next() => {
                let name = self.ident(token);
                return self.name_expr(name);
            }
            Kind::Paren if let (Some(only), None) = (parts.next(), parts.next()) => return self.expr(only),
            _ => {}
        }
        let id = self.id(node.range());
        let mut parts = node.nodes();
        let kind = match node.kind() {
            Kind::Literal => {
                node.tokens().next().and_then(|token| literal(token.kind, token.text)).unwrap_or(ExprKind::Missing)
            }
            Kind::Format => self.format(node),
            Kind::SelfField => self.member(Expr { id, kind: ExprKind::Name("self".into()) }, node),
            Kind::Member => {
                let owner = self.operand(parts.next(), node);
                self.member(owner, node)
            }
            Kind::Paren => ExprKind::Tuple(parts.map(|part| self.expr(part)).collect()),
            Kind::Array => ExprKind::Array(parts.map(|part| self.expr(part)).collect()),
            Kind::Record => {
                ExprKind::Record(parts.map(|pair| (self.key(pair), self.operand(pair.nodes().next(), pair))).collect())
            }
            Kind::Block => ExprKind::Block(self.scoped(|this| this.statements(node))),
            Kind::Closure => {
                let (params, result) = (self.params(node), self.optional_type(node));
                let body = parts.find(|part| part.kind() != Kind::Params && !part.kind().is_type());
                let body = self.scoped(|this| this.operand(body, node));
                ExprKind::Closure(Box::new(Closure { moves: node.has(Kind::MoveKw), params, result, body }))
            }
            Kind::If => self.conditional(node),
            Kind::Is => self.is(node, |this, arm, body| this.branch(body, arm)),
            Kind::Ternary => {
                let [test, then, otherwise] = [(); 3].map(|()| self.operand(parts.next(), node));
                ExprKind::If(Box::new(If { comptime: false, test, then, otherwise: Some(otherwise) }))
            }
            Kind::Comptime => ExprKind::Comptime(self.boxed(parts.next(), node)),
            Kind::Prefix => ExprKind::Prefix(
                node.tokens().next().map_or(Kind::Plus, |token| token.kind),
                self.boxed(parts.next(), node),
            ),
            Kind::Binary => self.binary(node),
            Kind::Call => {
                let callee = self.boxed(parts.next(), node);
                ExprKind::Call(callee, fitted(parts.flat_map(Node::nodes).map(|arg| self.arg(arg)).collect()))
            }
            Kind::StructLiteral => {
                ExprKind::Construct(self.boxed(parts.next(), node), fitted(parts.map(|arg| self.arg(arg)).collect()))
            }
            Kind::Index if node.nodes().count() == 2 => {
                ExprKind::Index(Box::new([(); 2].map(|()| self.operand(parts.next(), node))))
            }
            // The checker reports the wrong count of indices.
            Kind::Index => {
                let target = self.operand(parts.next(), node);
                ExprKind::Index(Box::new([
                    target,
                    Expr { id, kind: ExprKind::Tuple(parts.map(|part| self.expr(part)).collect()) },
                ]))
            }
            Kind::Try => ExprKind::Try(self.boxed(parts.next(), node)),
            Kind::Cast => ExprKind::Cast {
                value: self.boxed(parts.next(), node),
                ty: Box::new(self.required_type(node)),
                through_text: node.has(Kind::Ident),
            },
            Kind::Instantiate => ExprKind::Instantiate(self.boxed(parts.next(), node), self.type_args(node)),
            Kind::Loop => self.scoped(|this| this.repetition(node)),
            Kind::Break => ExprKind::Break,
            Kind::Continue => ExprKind::Continue,
            Kind::Return => {
                let value = parts.next().map(|value| Box::new(self.expr(value)));
                self.has_return_value |= value.is_some();
                ExprKind::Return(value)
            }
            _ => ExprKind::Missing,
        };
        Expr { id, kind }
    }

    fn member(&mut self, owner: Expr, node: Node) -> ExprKind {
        let Some(token) = node.tokens().find(|token| token.kind != Kind::Dot) else {
            // The name is about to be typed, and an editor wants to know what it could be.
            let id = self.id(autolive_base::TextRange::empty(node.range().end()));
            return ExprKind::Member(Box::new(owner), Ident { id, text: Name::default() });
        };
        if let (ExprKind::Name(name), true) = (&owner.kind, is_list_method(token.text)) {
            self.grown.push(name.clone());
        }
        ExprKind::Member(Box::new(owner), self.ident(token))
    }

    fn key(&mut self, pair: Node) -> Expr {
        let token = pair.tokens().next();
        let kind =
            token.map(|token| literal(token.kind, token.text).unwrap_or_else(|| ExprKind::Name(token.text.into())));
        Expr { id: self.id(token.map_or(pair.range(), |token| token.range)), kind: kind.unwrap_or(ExprKind::Missing) }
    }

    fn arg(&mut self, node: Node<'db>) -> Arg {
        match node.kind() {
            Kind::NamedArg | Kind::Pair => Arg {
                name: node.tokens().next().map(|name| self.ident(name)),
                value: self.operand(node.nodes().next(), node),
            },
            _ => Arg { name: None, value: self.expr(node) },
        }
    }

    fn format(&mut self, node: Node<'db>) -> ExprKind {
        let opener = node.token(Kind::FormatStart).map_or("", |token| token.text);
        let part = |element: Element<'db>| match element {
            Element::Token(token) if token.kind == Kind::FormatText => Some(Expr {
                id: self.id(token.range),
                kind: ExprKind::Str(literal::format_text(opener, token.text).into()),
            }),
            Element::Node(hole) if hole.kind() == Kind::Hole => Some(self.operand(hole.nodes().next(), hole)),
            _ => None,
        };
        ExprKind::Format(node.elements().filter_map(part).collect())
    }

    fn binary(&mut self, node: Node<'db>) -> ExprKind {
        use Kind::*;
        let Some(operator) = node.tokens().next() else { return ExprKind::Missing };
        let left = node.nodes().find(|part| part.range().end() <= operator.range.start());
        let right = node.nodes().find(|part| part.range().start() >= operator.range.end());
        if matches!(operator.kind, DotDot | DotDotEq) && !node.contains_error() {
            let [start, end] = [left, right].map(|bound| bound.map(|bound| Box::new(self.expr(bound))));
            return ExprKind::Range { start, end, inclusive: operator.kind == DotDotEq };
        }
        let operands = Box::new([left, right].map(|part| self.operand(part, node)));
        let compound = match operator.kind {
            Eq => return ExprKind::Assign(None, operands),
            DotDot | DotDotEq => return ExprKind::Missing,
            PlusEq => Plus,
            MinusEq => Minus,
            StarEq => Star,
            SlashEq => Slash,
            PercentEq => Percent,
            AmpEq => Amp,
            PipeEq => Pipe,
            CaretEq => Caret,
            ShlEq => Shl,
            ShrEq => Shr,
            other => return ExprKind::Binary(other, operands),
        };
        ExprKind::Assign(Some(compound), operands)
    }

    /// A statement on its own, as a block that opens no scope.
    fn branch(&mut self, node: Option<Node<'db>>, parent: Node) -> Expr {
        let Some(node) = node else { return self.operand(None, parent) };
        let (id, mut statements) = (self.id(node.range()), Vec::new());
        if node.kind() == Kind::Block {
            statements = self.statements(node)
        } else {
            self.statement(node, &mut statements)
        }
        Expr { id, kind: ExprKind::Block(statements) }
    }

    /// What a branch of `#if` or `#is` declares belongs to the enclosing scope, for as long as it is the one kept.
    fn choice(&mut self, comptime: bool, branch: u32, lower: impl FnOnce(&mut Self) -> Expr) -> Expr {
        match self.guards.last_mut() {
            Some(guard) if comptime => {
                guard.2 = branch;
                lower(self)
            }
            _ => self.scoped(lower),
        }
    }

    fn conditional(&mut self, node: Node<'db>) -> ExprKind {
        let comptime = node.has(Kind::HashIf);
        let pattern = node.nodes().find(|part| part.kind().is_pattern()).map(|pattern| self.pattern(pattern));
        let split = node.token(Kind::ElseKw).map_or(node.range().end(), |token| token.range.start());
        let mut head: Vec<_> =
            node.nodes().filter(|part| !part.kind().is_pattern() && part.range().end() <= split).collect();
        let (then, test) = (head.pop(), head.pop());
        let test = self.operand(test, node);
        self.guards.extend(comptime.then_some((node, None, 0)));
        let then = self.choice(comptime, 0, |this| this.branch(then, node));
        let otherwise = node.nodes().find(|part| part.range().start() > split);
        let otherwise = otherwise.map(|part| self.choice(comptime, 1, |this| this.branch(Some(part), node)));
        self.guards.truncate(self.guards.len() - usize::from(comptime));
        let Some(pattern) = pattern else { return ExprKind::If(Box::new(If { comptime, test, then, otherwise })) };
        let fits = Arm { patterns: vec![pattern], guard: None, body: then };
        let arms =
            [fits].into_iter().chain(otherwise.map(|body| Arm { patterns: Vec::new(), guard: None, body })).collect();
        ExprKind::Is(Box::new(Is { comptime, partial: true, subject: test, arms }))
    }

    fn is(&mut self, node: Node<'db>, body: fn(&mut Self, Node<'db>, Option<Node<'db>>) -> Expr) -> ExprKind {
        let comptime = node.has(Kind::HashIs);
        let subject = self.operand(node.nodes().find(|part| part.kind() != Kind::Arm), node);
        self.guards.extend(comptime.then_some((node, None, 0)));
        let arm = |(arm, index): (Node<'db>, u32)| Arm {
            patterns: arm
                .nodes()
                .filter(|part| part.kind().is_pattern())
                .map(|pattern| self.pattern(pattern))
                .collect(),
            guard: arm.node(Kind::Guard).map(|guard| self.operand(guard.nodes().next(), guard)),
            body: self.choice(comptime, index, |this| {
                body(
                    this,
                    arm,
                    arm.nodes()
                        .find(|part| !part.kind().is_pattern() && !matches!(part.kind(), Kind::Guard | Kind::Attr)),
                )
            }),
        };
        let arms = fitted(node.nodes().filter(|part| part.kind() == Kind::Arm).zip(0..).map(arm).collect());
        self.guards.truncate(self.guards.len() - usize::from(comptime));
        ExprKind::Is(Box::new(Is { comptime, partial: false, subject, arms }))
    }

    /// A `#if` or `#is` without its branches.
    pub(super) fn guard(&mut self, node: Node<'db>) -> Expr {
        let kind = match node.kind() {
            Kind::Is => self.is(node, |this, arm, _| this.operand(None, arm)),
            _ => {
                let (test, then) = (self.operand(node.nodes().next(), node), self.operand(None, node));
                ExprKind::If(Box::new(If { comptime: true, test, then, otherwise: None }))
            }
        };
        Expr { id: NodeId::NAME, kind }
    }

    fn repetition(&mut self, node: Node<'db>) -> ExprKind {
        let mut parts: Vec<_> =
            node.nodes().filter(|part| !matches!(part.kind(), Kind::Names | Kind::Binding)).collect();
        let (body, head) = (parts.pop(), parts.pop());
        if let Some(names) = node.node(Kind::Names) {
            let (comptime, unpacks) = (node.has(Kind::HashFor), names.has(Kind::LParen));
            let (names, source) = (self.names(names), self.operand(head, node));
            self.bound.extend(names.iter().map(|name| name.text.clone()));
            return ExprKind::For(Box::new(For { comptime, names, unpacks, source, body: self.operand(body, node) }));
        }
        let mut statements = Vec::new();
        node.node(Kind::Binding).inspect(|&binding| self.bind(binding, &mut statements));
        let test = head.map(|test| Box::new(self.expr(test))).filter(|test| !matches!(test.kind, ExprKind::Bool(true)));
        let kind = ExprKind::Loop { test, body: self.boxed(body, node) };
        if statements.is_empty() {
            return kind;
        }
        statements.push(Expr { id: self.id(node.range()), kind });
        ExprKind::Block(statements)
    }
}

/// A malformed literal was reported by the parser.
fn literal(kind: Kind, text: &str) -> Option<ExprKind> {
    Some(match kind {
        Kind::Int => literal::integer(text).map(|(value, suffix)| ExprKind::Int(value, suffix)).ok()?,
        Kind::Float => {
            let (single, double, suffix) = literal::float(text).ok()?;
            ExprKind::Float(single.to_bits(), double.to_bits(), suffix)
        }
        Kind::Char => ExprKind::Char(literal::character(text).ok()?),
        Kind::String => ExprKind::Str(literal::string(text).into()),
        Kind::TrueKw | Kind::FalseKw => ExprKind::Bool(kind == Kind::TrueKw),
        _ => return None,
    })
}
