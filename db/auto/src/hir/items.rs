//! Lowers one declaration, and finds the declarations directly inside it.

use std::ops::Range;
use std::sync::Arc;

use autolive_base::{Db, Hashed, TextRange};
use autolive_syntax::auto::{Kind, Node, Token, heading, literal};

use rustc_hash::{FxHashMap, FxHashSet};

use super::*;
use crate::decl::{Decl, DeclKind, Lowered, Member, source_text};
use crate::fitted;

pub(super) struct Lowerer<'db> {
    db: &'db dyn Db,
    decl: Decl<'db>,
    ranges: Vec<TextRange>,
    members: Vec<Member<'db>>,
    member_ranges: Vec<TextRange>,
    ordinals: FxHashMap<(DeclKind, Name), u32>,
    /// The `#if`s around this point: each with its declaration once one is needed, and the branch that we are in.
    pub(super) guards: Vec<(Node<'db>, Option<Decl<'db>>, u32)>,
    /// Whether a binding here is a global.
    pub(super) at_top_level: bool,
    pub(super) has_return_value: bool,
    /// Whether the file has a `shared` variable. Few do, and the rest need no search for them.
    pub(super) has_shared: bool,
    pub(super) grown: Vec<Name>,
    pub(super) bound: FxHashSet<Name>,
    /// The members whose block has not ended yet.
    unplaced: Vec<MemberIndex>,
}

pub(crate) fn lower<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Lowered<'db> {
    let node = Node::root(decl.source(db));
    let mut lowerer = Lowerer {
        db,
        decl,
        ranges: Vec::with_capacity(64),
        members: Vec::new(),
        member_ranges: Vec::new(),
        ordinals: FxHashMap::default(),
        guards: Vec::new(),
        at_top_level: decl.kind(db) == DeclKind::Module,
        has_return_value: false,
        has_shared: false,
        grown: Vec::new(),
        bound: FxHashSet::default(),
        unplaced: Vec::new(),
    };
    let names = node.node(Kind::Names).unwrap_or(node).tokens();
    let name = names.filter(|token| token.kind == Kind::Ident).find(|token| token.text == decl.name(db));
    let whole = if decl.kind(db) == DeclKind::Module { TextRange::default() } else { node.range() };
    lowerer.id(name.map_or(whole, |token| token.range));

    let attributes = node.nodes().filter(|child| child.kind() == Kind::Attr && decl.kind(db) != DeclKind::Default);
    let lists = attributes.clone().chain([node]).filter_map(|holder| holder.node(Kind::Generics));
    let mut generics: Vec<_> = lists.flat_map(Node::nodes).map(|generic| lowerer.generic(generic)).collect();
    let (item, body) = lowerer.item(node, &mut generics);
    let shape = Shape {
        public: node.has(Kind::PubKw),
        attributes: attributes.filter_map(|attribute| Some(attribute.token(Kind::Ident)?.text.into())).collect(),
        generics,
        item,
    };
    let Lowerer { ranges, members, member_ranges, mut grown, bound, .. } = lowerer;
    grown.retain(|name| !bound.contains(name));
    let hir = Hir {
        shape: Arc::new(Hashed::new(shape)),
        body,
        broken: decl.kind(db) != DeclKind::Module && node.contains_error(),
        grown,
    };
    Lowered { hir: Arc::new(Hashed::new(hir)), members, ranges: fitted(ranges), member_ranges }
}

impl<'db> Lowerer<'db> {
    pub(super) fn id(&mut self, range: TextRange) -> NodeId {
        self.ranges.push(range);
        NodeId(self.ranges.len() as u32 - 1)
    }

    pub(super) fn ident(&mut self, token: Token) -> Ident {
        Ident { id: self.id(token.range), text: token.text.into() }
    }

    /// The first name in the node, which is empty if there is none.
    pub(super) fn name(&mut self, node: Node) -> Ident {
        match node.token(Kind::Ident) {
            Some(token) => self.ident(token),
            None => Ident { id: self.id(node.range()), text: Name::default() },
        }
    }

    fn create(&mut self, kind: DeclKind, name: Name, node: Node) -> Decl<'db> {
        let ordinal = *self.ordinals.entry((kind, name.clone())).and_modify(|count| *count += 1).or_default();
        let (file, source) = (self.decl.file(self.db), node.green().into());
        Decl::new(self.db, file, Some(self.decl), kind, name, ordinal, source, node.range().start())
    }

    pub(super) fn add_member(&mut self, kind: DeclKind, name: Name, node: Node) -> MemberIndex {
        let mut guards = Vec::new();
        for index in 0..self.guards.len() {
            let (guard_node, known, branch) = self.guards[index];
            let guard = known.unwrap_or_else(|| self.create(DeclKind::Guard, "#if".into(), guard_node));
            self.guards[index].1 = Some(guard);
            guards.push((guard, branch));
        }
        let decl = self.create(kind, name, node);
        self.unplaced.push(self.members.len());
        self.member_ranges.push(node.range());
        self.members.push(Member { decl, at: NodeId(self.ranges.len() as u32), block: None, guards });
        self.members.len() - 1
    }

    /// Adds the node as a member, if it is a declaration other than a binding.
    pub(super) fn declare(&mut self, node: Node) -> bool {
        let kind = match node.kind() {
            Kind::Function => DeclKind::Function,
            Kind::Struct => DeclKind::Struct,
            Kind::Enum => DeclKind::Enum,
            Kind::Spec => DeclKind::Spec,
            Kind::Alias => DeclKind::Alias,
            Kind::Ext => DeclKind::Ext,
            other => return other == Kind::Use,
        };
        let name = match kind {
            DeclKind::Ext => node.nodes().find(|child| child.kind().is_type()).and_then(|ty| ty.token(Kind::Ident)),
            _ => node.token(Kind::Ident),
        };
        self.add_member(kind, name.map_or("", |token| token.text).into(), node);
        true
    }

    /// Runs `inside`, and confines the members that it finds to what it lowers.
    pub(super) fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (start, first) = (self.ranges.len() as u32, self.unplaced.len());
        let outer = std::mem::replace(&mut self.at_top_level, false);
        let result = inside(self);
        self.at_top_level = outer;
        // The id after the last belongs to the block, so that a member at its very end is inside it too.
        let block: Range<u32> = start..self.ranges.len() as u32 + 1;
        if self.unplaced.len() > first {
            self.id(TextRange::default());
        }
        self.unplaced.drain(first..).for_each(|index| self.members[index].block = Some(block.clone()));
        result
    }

    fn item(&mut self, node: Node<'db>, generics: &mut Vec<Generic>) -> (Item, Option<Expr>) {
        let kind = self.decl.kind(self.db);
        let item = match kind {
            DeclKind::Module => {
                let text = source_text(self.db, self.decl.file(self.db));
                self.has_shared = heading::has_shared_binding(node, text);
                let uses = heading::uses(node, text).map(|found| self.import(found)).collect();
                let id = self.id(TextRange::default());
                return (Item::Module(uses), Some(Expr { id, kind: ExprKind::Block(self.statements(node)) }));
            }
            DeclKind::Function => return self.function(node),
            DeclKind::Const | DeclKind::Global => return self.binding(node),
            DeclKind::Default => return (Item::Value { ty: None, mutable: false }, Some(self.expr(node))),
            DeclKind::Guard => return (Item::Value { ty: None, mutable: false }, Some(self.guard(node))),
            DeclKind::Struct => Item::Struct { bounds: self.bounds(node), fields: self.fields(node, "") },
            DeclKind::Enum => Item::Enum {
                base: self.optional_type(node),
                variants: node.nodes().filter(|n| n.kind() == Kind::Variant).map(|n| self.variant(n)).collect(),
            },
            DeclKind::Spec => {
                let declared = generics.len();
                let associated = node.nodes().filter(|child| child.kind() == Kind::AssocType);
                generics.extend(associated.map(|child| self.generic(child)));
                Item::Spec { supers: self.bounds(node), associated: generics.len() - declared }
            }
            DeclKind::Ext => Item::Ext { target: self.required_type(node), bounds: self.bounds(node) },
            DeclKind::Alias => Item::Alias(self.required_type(node)),
        };
        for child in node.nodes() {
            if !self.declare(child) && child.kind() == Kind::Binding {
                self.add_member(DeclKind::Const, child.token(Kind::Ident).map_or("", |name| name.text).into(), child);
            }
        }
        (item, None)
    }

    fn import(&mut self, heading::Use { node, path, is_conditional }: heading::Use) -> Use {
        let id = self.id(path[0].range.cover(path[path.len() - 1].range));
        self.id(node.range());
        let names = node.node(Kind::UseNames).map(|names| self.names(names));
        let path = path.iter().map(|token| token.text.into()).collect();
        Use { id, public: node.has(Kind::PubKw), conditional: is_conditional, path, names }
    }

    pub(super) fn names(&mut self, node: Node) -> Vec<Ident> {
        fitted(node.tokens().filter(|token| token.kind == Kind::Ident).map(|token| self.ident(token)).collect())
    }

    fn generic(&mut self, node: Node<'db>) -> Generic {
        Generic { name: self.name(node), bounds: self.bounds(node), constant: self.optional_type(node) }
    }

    fn bounds(&mut self, node: Node<'db>) -> Vec<TypeRef> {
        let lists = node.nodes().filter(|child| child.kind() == Kind::Bounds);
        lists.flat_map(Node::nodes).map(|ty| self.ty(ty)).collect()
    }

    fn default(&mut self, node: Node, name: Name) -> Option<MemberIndex> {
        Some(self.add_member(DeclKind::Default, name, value_of(node)?))
    }

    fn fields(&mut self, node: Node<'db>, prefix: &str) -> Vec<Field> {
        let field = |node: Node<'db>| {
            let name = self.name(node);
            let ty = self.required_type(node);
            let delegate = node.nodes().filter(|child| child.kind().is_type()).nth(1).map(|spec| self.ty(spec));
            Field { default: self.default(node, format!("{prefix}{}", name.text).into()), name, ty, delegate }
        };
        node.nodes().filter(|child| matches!(child.kind(), Kind::Field | Kind::Delegate)).map(field).collect()
    }

    fn variant(&mut self, node: Node<'db>) -> Variant {
        let name = self.name(node);
        let magnitude = node.token(Kind::Int).and_then(|token| literal::integer(token.text).ok());
        let number = magnitude.map(|(value, _)| i128::from(value) * if node.has(Kind::Minus) { -1 } else { 1 });
        if let Some(fields) = node.node(Kind::Fields) {
            return Variant { fields: self.fields(fields, &format!("{}.", name.text)), name, number, named: true };
        }
        let types = match node.nodes().find(|child| child.kind().is_type()) {
            Some(tuple) if tuple.kind() == Kind::TupleType => tuple.nodes().collect(),
            single => Vec::from_iter(single),
        };
        let field = |(position, ty): (usize, Node<'db>)| {
            let ty = self.ty(ty);
            Field { name: Ident { id: ty.id, text: format!("_{position}").into() }, ty, default: None, delegate: None }
        };
        Variant { name, number, fields: types.into_iter().enumerate().map(field).collect(), named: false }
    }

    /// A closure's defaults are left out: nothing could call it with fewer arguments.
    pub(super) fn params(&mut self, node: Node<'db>) -> Vec<Param> {
        let param = |param: Node<'db>| {
            let name = self.name(param);
            self.bound.insert(name.text.clone());
            let modes = [(Kind::MutKw, Mode::Mut), (Kind::MoveKw, Mode::Move)];
            let mode = modes.into_iter().find(|(word, _)| param.has(*word)).map_or(Mode::View, |(_, mode)| mode);
            let ty = self.optional_type(param);
            let default = if node.kind() == Kind::Function { self.default(param, name.text.clone()) } else { None };
            Param { name, mode, ty, default }
        };
        node.node(Kind::Params).into_iter().flat_map(Node::nodes).map(param).collect()
    }

    fn function(&mut self, node: Node<'db>) -> (Item, Option<Expr>) {
        let mut params = self.params(node);
        let mut receiver = None;
        if self.decl.is_method(self.db) && !node.has(Kind::StaticKw) {
            let written = params.first().is_some_and(|first| first.name.text == "self").then(|| params.remove(0).mode);
            let first = node.node(Kind::Params).and_then(|params| params.nodes().next());
            receiver = Some(match written {
                _ if node.has(Kind::MutKw) => Receiver::Marked(Mode::Mut),
                Some(mode) if mode != Mode::View || first.is_some_and(|p| p.has(Kind::ViewKw)) => {
                    Receiver::Marked(mode)
                }
                _ => Receiver::Unmarked,
            });
        }
        let result = self.optional_type(node);
        let body = node
            .node(Kind::Block)
            .map(|block| Expr { id: self.id(block.range()), kind: ExprKind::Block(self.statements(block)) });
        let may_yield = result.is_none() && (self.has_return_value || body.as_ref().is_some_and(may_yield));
        (Item::Function(Function { receiver, params, result, has_body: body.is_some(), may_yield }), body)
    }

    fn binding(&mut self, node: Node<'db>) -> (Item, Option<Expr>) {
        let mutable = node.has(Kind::VarKw) || node.has(Kind::SharedKw);
        let names: Vec<_> = node.node(Kind::Names).into_iter().flat_map(identifiers).collect();
        if let Some(index) = names.iter().position(|name| name == self.decl.name(self.db)) {
            let kind = ExprKind::Unpack { tuple: tuple_name(&names), index, count: names.len() };
            return (Item::Value { ty: None, mutable }, Some(Expr { id: NodeId::NAME, kind }));
        }
        let (ty, value) = (self.optional_type(node), self.initialiser(node));
        match value.as_ref().and_then(Expr::renamed) {
            Some(original) => (Item::Rename(original), None),
            None => (Item::Value { ty, mutable }, value),
        }
    }

    pub(super) fn initialiser(&mut self, binding: Node<'db>) -> Option<Expr> {
        (binding.has(Kind::Eq) || binding.contains_error()).then(|| self.operand(value_of(binding), binding))
    }
}

/// The expression after the `=` of a binding, a field or a parameter.
fn value_of(node: Node<'_>) -> Option<Node<'_>> {
    let equals = node.token(Kind::Eq)?.range.end();
    node.nodes().find(|child| child.range().start() >= equals)
}

pub(super) fn identifiers(node: Node<'_>) -> impl Iterator<Item = &str> {
    node.tokens().filter(|token| token.kind == Kind::Ident).map(|token| token.text)
}

/// No program can spell this name.
pub(super) fn tuple_name(names: &[&str]) -> Name {
    format!("({})", names.join(", ")).into()
}

fn may_yield(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Block(statements) => statements.last().is_some_and(may_yield),
        ExprKind::If(branch) if !branch.comptime => {
            branch.otherwise.as_ref().is_some_and(|other| may_yield(&branch.then) || may_yield(other))
        }
        ExprKind::Is(is) => is.arms.iter().any(|arm| may_yield(&arm.body)),
        ExprKind::Assign(..) | ExprKind::Let(_) | ExprKind::Loop { .. } | ExprKind::For(_) | ExprKind::Return(_) => {
            false
        }
        _ => true,
    }
}
