//! Top-level forms as declarations. As in Auto, an edit goes on past one only if its text, and then its syntax, differs.

use std::sync::Arc;

use autolive_base::{Db, File, Hash, Hashed, Span, TextRange, TextSize};
use autolive_syntax::Tree;
use autolive_syntax::zio::{self, Form, FormKind, Kind, Node};
use autolive_zio::analysis::{DefinitionKind, Directive};
use rustc_hash::FxHashMap;

use crate::Name;

/// The forms that may be run again in a live program. Any other only does something.
const DEFINERS: [&str; 7] = ["def", "defn", "defmacro", "defclass", "defgeneric", "defmethod", "defstruct"];
const DIRECTIVES: [&str; 5] = ["require", "export", "load", "defpackage", "in-package"];
pub(crate) const DEFAULT_PACKAGE: &str = "user";

/// Where top-level names are defined and looked up.
#[salsa::interned(debug)]
pub struct Scope<'db> {
    #[returns(copy)]
    pub file: File,
    /// Of the `(module ...)` around it, or else empty.
    pub module: Name,
    pub package: Name,
}

/// The forms in a top-level `do` or `module` are declarations too, and the `module` stands only for its own header.
#[salsa::tracked(debug)]
pub struct Decl<'db> {
    #[returns(copy)]
    pub scope: Scope<'db>,
    /// Its first two elements, where they are names.
    pub head: Name,
    pub name: Name,
    #[returns(copy)]
    pub ordinal: u32,
    #[tracked]
    pub source: Tree,
    #[tracked]
    #[returns(copy)]
    offset: TextSize,
    /// Whether it has a syntax error.
    #[tracked]
    #[returns(copy)]
    pub(crate) is_broken: bool,
}

#[salsa::tracked(no_eq)]
pub fn parse(db: &dyn Db, file: File) -> zio::Parse {
    db.stop_if_interrupted();
    zio::parse(file.text(db))
}

/// In the order of the text.
#[salsa::tracked(returns(deref))]
pub fn declarations<'db>(db: &'db dyn Db, file: File) -> Vec<Decl<'db>> {
    let mut finder =
        Finder { db, file, package: DEFAULT_PACKAGE.into(), ordinals: FxHashMap::default(), found: Vec::new() };
    parse(db, file).root().nodes().for_each(|node| finder.visit(node, ""));
    finder.found
}

struct Finder<'db> {
    db: &'db dyn Db,
    file: File,
    package: Name,
    ordinals: FxHashMap<(Scope<'db>, Name, Name), u32>,
    found: Vec<Decl<'db>>,
}

impl Finder<'_> {
    fn visit(&mut self, node: Node, module: &str) {
        let mut parts = node.nodes().filter(|_| node.kind() == Kind::List);
        let head = parts.next().and_then(|head| head.token(Kind::Symbol)).map_or("", |head| head.text);
        if head == "do" {
            return parts.for_each(|part| self.visit(part, module));
        }
        let name = parts.next().and_then(|name| name.token(Kind::Symbol).or(name.token(Kind::Keyword)));
        let name = name.map_or("", |name| name.text.trim_start_matches(':'));
        let is_module = head == "module" && !name.is_empty();
        let scope =
            Scope::new(self.db, self.file, Name::from(if is_module { name } else { module }), self.package.clone());
        let ordinal =
            *self.ordinals.entry((scope, head.into(), name.into())).and_modify(|count| *count += 1).or_default();
        let (source, offset) = (node.green().into(), node.range().start());
        let errors = &parse(self.db, self.file).errors;
        let next = errors.get(errors.partition_point(|error| error.range.start() < offset));
        let is_broken = !is_module && next.is_some_and(|error| node.range().contains(error.range.start()));
        self.found.push(Decl::new(self.db, scope, head.into(), name.into(), ordinal, source, offset, is_broken));
        if is_module {
            parts.skip(header_len(node) - 2).for_each(|part| self.visit(part, name));
        } else if head == "in-package" {
            self.package = name.into();
        }
    }
}

/// How many elements of a `module` come before its body.
fn header_len(module: Node) -> usize {
    let third = module.nodes().nth(2).and_then(|third| third.token(Kind::Keyword));
    if third.is_some_and(|keyword| keyword.text == ":export") { 4 } else { 2 }
}

#[derive(PartialEq, Eq)]
struct Lowered {
    form: Arc<Hashed<Form>>,
    /// By id, from the start of the declaration.
    ranges: Vec<TextRange>,
}

#[salsa::tracked(no_eq)]
fn lowered<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Lowered {
    let node = Node::root(decl.source(db));
    let (mut form, ranges) = zio::lower(node);
    if let (FormKind::List(parts), true) = (&mut form.kind, decl.is_module(db)) {
        parts.truncate(header_len(node));
    }
    Lowered { form: Arc::new(Hashed::new(form)), ranges }
}

#[salsa::tracked]
impl<'db> Decl<'db> {
    /// Its digest is the syntax hash.
    #[salsa::tracked(returns(deref))]
    pub fn form(self, db: &'db dyn Db) -> Arc<Hashed<Form>> {
        lowered(db, self).form.clone()
    }
}

impl<'db> Decl<'db> {
    pub fn file(self, db: &dyn Db) -> File {
        self.scope(db).file(db)
    }

    pub fn is_module(self, db: &dyn Db) -> bool {
        self.head(db) == "module" && !self.name(db).is_empty()
    }

    /// Whether what it defines or imports can be told with no macro of the program's.
    pub(crate) fn is_plain(self, db: &dyn Db) -> bool {
        self.is_module(db) || DEFINERS.iter().chain(&DIRECTIVES).any(|head| head == self.head(db))
    }

    /// Whether it defines or imports something, and so may be run again.
    pub fn is_definition(self, db: &'db dyn Db) -> bool {
        self.is_plain(db) || !self.interface(db).definitions.is_empty()
    }

    /// Whether running it again would give a variable its first value again.
    pub fn is_variable(self, db: &'db dyn Db) -> bool {
        self.interface(db).definitions.iter().any(|it| it.kind == DefinitionKind::Value)
    }

    pub fn range(self, db: &dyn Db) -> TextRange {
        Node::at(self.source(db), self.offset(db)).range()
    }

    pub(crate) fn span(self, db: &dyn Db, node: u32) -> Span {
        let range = lowered(db, self).ranges.get(node as usize).copied().unwrap_or_default();
        Span { file: self.file(db), range: range + self.offset(db) }
    }

    /// The innermost form that touches the offset.
    pub(crate) fn node_at(self, db: &dyn Db, offset: TextSize) -> Option<u32> {
        let own = offset.checked_sub(self.offset(db))?;
        lowered(db, self).ranges.iter().rposition(|range| range.contains_inclusive(own)).map(|id| id as u32)
    }

    /// Such as `geo.shapes/area`, or `main/(println)#2`. It is the same in every run, and differs between declarations.
    pub fn qualified_name(self, db: &dyn Db) -> String {
        let (scope, head, name) = (self.scope(db), self.head(db), self.name(db));
        let module = if scope.module(db).is_empty() {
            crate::module_name(db, scope.file(db))
        } else {
            scope.module(db).as_str()
        };
        let package =
            if scope.package(db) == DEFAULT_PACKAGE { String::new() } else { format!("{}/", scope.package(db)) };
        let own = match head.as_str() {
            "defn" | "def" | "defmacro" | "defclass" | "defgeneric" | "defstruct" => name.to_string(),
            _ => format!("({})", format!("{head} {name}").trim()),
        };
        let ordinal = Some(self.ordinal(db)).filter(|&ordinal| ordinal > 0).map(|ordinal| format!("#{ordinal}"));
        format!("{module}/{package}{own}{}", ordinal.unwrap_or_default())
    }

    /// Covers what its users depend on: the names and parameters that it defines, or the whole of a macro.
    pub fn interface_hash(self, db: &'db dyn Db) -> Hash {
        let definitions = self.interface(db).definitions.iter().map(|it| {
            let params = it.params.as_ref().map(|params| (params.names.len(), params.rest.is_some()));
            (&it.name, params, (it.kind == DefinitionKind::Macro).then(|| self.form(db).digest()))
        });
        Hash::of(&Vec::from_iter(definitions))
    }

    /// Changes with the code that it expands to, and with the names that a `require` binds.
    pub fn code_hash(self, db: &'db dyn Db) -> Hash {
        let imported = (self.head(db) == "require").then(|| crate::names::offered(db, self));
        Hash::of(&(self.form(db).digest(), self.analysis(db).expanded, imported))
    }

    /// The names that it lists as exports.
    pub fn exports(self, db: &'db dyn Db) -> Vec<&'db str> {
        let lists = self
            .interface(db)
            .directives
            .iter()
            .filter_map(|it| if let Directive::Export(names) = it { Some(names) } else { None });
        lists.flatten().map(|(name, _)| name.as_str()).collect()
    }
}
