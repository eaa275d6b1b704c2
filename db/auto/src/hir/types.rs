//! Lowers types and patterns.

use autolive_syntax::auto::{Kind, Node, literal};

use super::items::Lowerer;
use super::*;

impl<'db> Lowerer<'db> {
    /// The first type among the node's children.
    pub(super) fn optional_type(&mut self, parent: Node<'db>) -> Option<TypeRef> {
        parent.nodes().find(|child| child.kind().is_type()).map(|ty| self.ty(ty))
    }

    pub(super) fn required_type(&mut self, parent: Node<'db>) -> TypeRef {
        self.optional_type(parent).unwrap_or_else(|| TypeRef { id: self.id(parent.range()), kind: TypeKind::Missing })
    }

    pub(super) fn ty(&mut self, node: Node<'db>) -> TypeRef {
        let id = self.id(node.range());
        let kind = match node.kind() {
            Kind::PathType => TypeKind::Path(self.names(node), self.type_args(node)),
            Kind::OptionType => TypeKind::Option(Box::new(self.required_type(node))),
            Kind::ResultType => TypeKind::Result(self.optional_type(node).map(Box::new)),
            Kind::ArrayType => {
                let len = node.nodes().find(|child| !child.kind().is_type()).map(|len| Box::new(self.expr(len)));
                TypeKind::Array(len, Box::new(self.required_type(node)))
            }
            Kind::TupleType => TypeKind::Tuple(node.nodes().map(|part| self.ty(part)).collect()),
            Kind::FnType => {
                let mut parts = node.nodes();
                let params = parts.next().into_iter().flat_map(Node::nodes).map(|param| self.ty(param)).collect();
                TypeKind::Function(params, parts.next().map(|result| Box::new(self.ty(result))))
            }
            _ => match node.token(Kind::Int).map(|token| literal::integer(token.text)) {
                Some(Ok((number, _))) => TypeKind::Number(number),
                _ => TypeKind::Missing,
            },
        };
        TypeRef { id, kind }
    }

    pub(super) fn type_args(&mut self, parent: Node<'db>) -> Vec<TypeArg> {
        let arg = |node: Node<'db>| match node.kind() {
            Kind::NamedTypeArg => TypeArg { name: Some(self.name(node)), ty: self.required_type(node) },
            _ => TypeArg { name: None, ty: self.ty(node) },
        };
        parent.node(Kind::TypeArgs).into_iter().flat_map(Node::nodes).map(arg).collect()
    }

    pub(super) fn pattern(&mut self, node: Node<'db>) -> Pattern {
        let id = self.id(node.range());
        let mut parts = node.nodes();
        let kind = match node.kind() {
            _ if node.contains_error() && node.kind() == Kind::ConstPattern => PatternKind::Missing,
            Kind::ConstPattern => match (self.operand(parts.next(), node), parts.next()) {
                (start, Some(end)) => {
                    PatternKind::Range { start, end: self.expr(end), inclusive: node.has(Kind::DotDotEq) }
                }
                (value, None) => PatternKind::Equal(value),
            },
            Kind::TuplePattern if let (Some(only), None) = (parts.next(), parts.next()) => return self.pattern(only),
            Kind::TuplePattern => PatternKind::Tuple(node.nodes().map(|part| self.pattern(part)).collect()),
            _ => {
                let mut path = None;
                for token in node.tokens().filter(|token| token.kind != Kind::Dot) {
                    let name = self.ident(token);
                    path = Some(match path {
                        None => self.name_expr(name),
                        Some(owner) => Expr { id, kind: ExprKind::Member(Box::new(owner), name) },
                    });
                }
                let fields = parts.next().map(|list| list.nodes().map(|field| self.field_pattern(field)).collect());
                path.map_or(PatternKind::Missing, |path| PatternKind::Path(path, fields))
            }
        };
        Pattern { id, kind }
    }

    fn field_pattern(&mut self, node: Node<'db>) -> (Option<Ident>, Pattern) {
        if node.kind() != Kind::FieldPattern {
            return (None, self.pattern(node));
        }
        let name = self.name(node);
        let pattern = match node.nodes().next() {
            Some(inner) => self.pattern(inner),
            None => Pattern { id: name.id, kind: PatternKind::Path(self.name_expr(name.clone()), None) },
        };
        (Some(name), pattern)
    }
}
