//! What could be typed at a cursor.

mod context;
mod words;

use std::collections::HashSet;
use std::path::PathBuf;

use autolive_auto::index::{exports, in_scope, members, notes_at};
use autolive_auto::{Callee, Entity, Note, Owner, Ty};
use autolive_base::{Db, Effort, File, SymbolKind, TextRange};
use autolive_syntax::Edit;
use autolive_syntax::auto::{Kind, Node};
use context::Context;

use crate::cursor::Typing;
use crate::describe::Declared;
use crate::matching::Query;
use crate::signature_help::{callee, label};
use crate::{Cursor, imports};

/// No one reads more. The editor asks again as more is typed.
pub(crate) const MOST_ITEMS: usize = 300;
const MOST_IMPORTS: usize = 40;

#[derive(Debug, Default)]
pub struct Completions {
    /// What an item replaces.
    pub range: TextRange,
    /// The best first.
    pub items: Vec<Completion>,
    /// Whether more typing could bring up others.
    pub is_partial: bool,
}

#[derive(Debug, Default)]
pub struct Completion {
    pub label: String,
    /// `None` for a keyword.
    pub kind: Option<SymbolKind>,
    pub detail: String,
    pub docs: String,
    /// With tab stops as in `${1:name}`, for editors that have them. Others insert the label.
    pub snippet: Option<String>,
    /// The import that it needs, in short and as an edit.
    pub import: Option<(String, Edit)>,
}

struct Completer<'a, 'db> {
    db: &'db dyn Db,
    file: File,
    typing: Typing<'db>,
    query: Query<'a>,
    strays: &'a [PathBuf],
    labels: HashSet<String>,
    done: Completions,
}

/// `strays` are files outside the program from which a name might be imported.
pub fn completions(db: &dyn Db, cursor: Cursor, strays: &[PathBuf]) -> Completions {
    if cursor.file.is_zio(db) {
        return crate::zio::assistance::completions(db, cursor, strays);
    }
    let (typing, text) = (cursor.typing(db), cursor.file.text(db));
    let (context, range) = (Context::of(text, &typing), typing.word);
    let query = Query::new(&text[TextRange::new(range.start(), cursor.offset)]);
    let done = Completions { range, ..Completions::default() };
    let mut completer = Completer { db, file: cursor.file, typing, query, strays, labels: HashSet::new(), done };
    completer.complete(context);
    completer.done
}

impl<'db> Completer<'_, 'db> {
    fn complete(&mut self, context: Context<'db>) {
        match context {
            Context::Nothing => {}
            Context::Attribute => self.add_words(words::ATTRIBUTES),
            Context::ModulePath(typed) => self.add_modules(typed),
            Context::ImportedName(path) => {
                let module = autolive_auto::resolve_import(self.db, self.file, &path);
                module
                    .into_iter()
                    .flat_map(|module| exports(self.db, module, &|_| true))
                    .for_each(|it| self.add(&it, false));
            }
            Context::Member { dot, is_expression } => {
                let (checked, is_expression) =
                    self.checked_owner(dot).map_or((None, false), |it| (Some(it), is_expression));
                let mut found =
                    checked.or_else(|| self.named_owner(dot)).map(|owner| members(self.db, owner)).unwrap_or_default();
                found.retain(|member| is_expression || !member.kind.is_callable());
                found.iter().for_each(|member| self.add(member, is_expression));
            }
            Context::TypeBody => self.add_words(words::MEMBERS),
            Context::Type => self.add_names(|kind| kind.is_type() || kind == SymbolKind::Module),
            Context::Pattern(is) => {
                let subject = is.nodes().find(|part| !part.kind().is_pattern()).map(Node::range);
                let ty = self
                    .expected()
                    .or_else(|| self.find(subject?, |note| if let Note::Type(ty) = *note { Some(ty) } else { None }));
                ty.into_iter().for_each(|ty| self.add_variants(ty));
                self.add_words(words::PATTERNS);
                self.add_names(|kind| {
                    matches!(kind, SymbolKind::Struct | SymbolKind::Enum | SymbolKind::Constant | SymbolKind::Module)
                });
            }
            Context::FieldName(literal) => self.add_labels(literal, literal),
            Context::Expression { call, is_statement } => {
                self.expected().into_iter().for_each(|ty| self.add_variants(ty));
                context::locals(self.db, self.file, &self.typing).iter().for_each(|local| self.add(local, true));
                call.into_iter().for_each(|(call, arguments)| self.add_labels(call, arguments));
                self.add_words(words::EXPRESSIONS);
                self.add_words(if is_statement { words::STATEMENTS } else { &[] });
                self.add_names(|_| true);
            }
        }
    }

    /// In the notes on exactly this range.
    fn find<T>(&self, range: TextRange, wanted: impl Fn(&Note<'db>) -> Option<T>) -> Option<T> {
        let notes = notes_at(self.db, self.file, &[range], Effort::Quick);
        notes.into_iter().filter(|&(own, _)| own == range).find_map(|(_, note)| wanted(note))
    }

    fn expected(&self) -> Option<Ty<'db>> {
        self.find(self.typing.word, |note| if let Note::Expected(ty) = *note { Some(ty) } else { None })
    }

    fn checked_owner(&self, dot: TextRange) -> Option<Owner<'db>> {
        let after = TextRange::new(dot.end(), self.typing.word.end());
        notes_at(self.db, self.file, &[after], Effort::Thorough).into_iter().find_map(|(_, note)| match *note {
            Note::Member(Owner::Value(Ty::Error) | Owner::Type(Ty::Error)) => None,
            Note::Member(owner) => Some(owner),
            _ => None,
        })
    }

    /// A type or a pattern that ends in a dot does not get as far as the checker.
    fn named_owner(&self, dot: TextRange) -> Option<Owner<'db>> {
        let db = self.db;
        let name = autolive_auto::parse(db, self.file).root().token_at(dot.start().checked_sub(1.into())?)?.1.text;
        let found = in_scope(db, context::scope(db, self.file, &self.typing), &|own| own == name).into_iter().next()?;
        match found.kind {
            SymbolKind::Module => Some(Owner::Module(found.place?.decl.file(db))),
            kind => found.type_in(db).filter(|_| kind.is_type()).map(Owner::Type),
        }
    }

    fn push(&mut self, item: impl FnOnce(&Self) -> Completion, label: &str) {
        if self.query.rank(label).is_some() && self.labels.insert(label.to_owned()) {
            let item = Completion { label: label.to_owned(), ..item(self) };
            self.done.items.push(item);
        }
        self.done.is_partial |= !self.typing.word.is_empty();
    }

    /// `may_call` tells whether a function should come with its arguments.
    fn add(&mut self, entity: &Entity<'db>, may_call: bool) {
        self.push(|this| this.item(entity, may_call), &entity.name);
    }

    fn item(&self, entity: &Entity<'db>, may_call: bool) -> Completion {
        let declared = Declared::new(self.db, entity);
        let detail = match entity.kind {
            SymbolKind::Variant => declared.node.map(|node| declared.excerpt(node.range())).unwrap_or_default(),
            SymbolKind::Module => String::new(),
            kind if kind.is_callable() || kind.is_type() => declared.header(),
            _ => declared.type_text().unwrap_or_default(),
        };
        let has_brackets = self.file.text(self.db)[self.typing.word.end().into()..].starts_with(['(', '<']);
        let params = declared.node.and_then(|node| node.node(Kind::Params)).filter(|_| may_call && !has_brackets);
        let snippet = params.filter(|_| entity.kind.is_callable()).map(|params| {
            let required =
                params.nodes().filter(|param| !param.has(Kind::Eq)).filter_map(|param| param.token(Kind::Ident));
            let names: Vec<_> = required.map(|name| name.text).filter(|&name| name != "self").collect();
            // `print` takes anything, and so declares nothing.
            let takes_any = names.is_empty()
                && declared
                    .node
                    .is_some_and(|node| node.node(Kind::Attr).is_some() && node.node(Kind::Block).is_none());
            format!("{}({})", entity.name, if takes_any { "$1".to_owned() } else { tab_stops(&names) })
        });
        Completion { kind: Some(entity.kind), detail, docs: declared.docs(), snippet, ..Completion::default() }
    }

    fn add_words(&mut self, words: &[(&str, &str)]) {
        for &(word, snippet) in words {
            let snippet = Some(snippet.to_owned()).filter(|snippet| !snippet.is_empty());
            self.push(|_| Completion { snippet, ..Completion::default() }, word);
        }
    }

    fn add_variants(&mut self, ty: Ty<'db>) {
        let (db, Some(decl)) = (self.db, ty.decl(self.db)) else { return };
        let variants = members(db, Owner::Type(ty)).into_iter().filter(|member| member.kind == SymbolKind::Variant);
        for (index, variant) in variants.enumerate() {
            let label = if decl.is_builtin(db) {
                variant.name.to_string()
            } else {
                format!("{}.{}", decl.name(db), variant.name)
            };
            let fields = Callee::Constructor(ty, Some(index)).parameters(db);
            let names: Vec<_> =
                fields.iter().map(|field| if field.place.is_some() { &field.name } else { "_" }).collect();
            let snippet = (!names.is_empty()).then(|| format!("{label}({})", tab_stops(&names)));
            self.push(|this| Completion { snippet, ..this.item(&variant, false) }, &label);
        }
    }

    /// The names of the arguments that are not given yet.
    fn add_labels(&mut self, call: Node, arguments: Node) {
        let (word, Some(callee)) = (self.typing.word, callee(self.db, self.file, call)) else { return };
        let others: Vec<_> = arguments.nodes().filter(|other| other.range().start() != word.start()).collect();
        let before =
            others.iter().filter(|other| other.range().end() <= word.start() && arguments.kind() == Kind::Args);
        let positional = before.take_while(|&&other| label(other).is_none()).count();
        let has_colon = self.file.text(self.db)[word.end().into()..].starts_with(':');
        for parameter in callee.parameters(self.db).iter().skip(positional).filter(|it| it.place.is_some()) {
            if others.iter().all(|&other| label(other) != Some(&parameter.name)) {
                let label = format!("{}{}", parameter.name, if has_colon { "" } else { ":" });
                let snippet = (!has_colon).then(|| format!("{label} $0"));
                self.push(|this| Completion { snippet, ..this.item(parameter, false) }, &label);
            }
        }
    }

    /// The next part of each path that starts as the typed one does.
    fn add_modules(&mut self, typed: &str) {
        let paths = imports::modules(self.db, self.file, self.strays).map(|(_, path)| path).chain(["auto.str"]);
        for next in paths.filter_map(|path| path.strip_prefix(typed)?.split('.').next()) {
            self.push(|_| Completion { kind: Some(SymbolKind::Module), ..Completion::default() }, next);
        }
    }

    /// Those in scope, and then those that an import would bring.
    fn add_names(&mut self, fits: fn(SymbolKind) -> bool) {
        let (db, file) = (self.db, self.file);
        let mut found = in_scope(db, context::scope(db, file, &self.typing), &|name| self.query.rank(name).is_some());
        found.retain(|entity| fits(entity.kind));
        found.sort_by_cached_key(|entity| self.query.rank(&entity.name));
        found.iter().take(MOST_ITEMS).for_each(|entity| self.add(entity, true));
        self.done.is_partial = true;
        if self.typing.word.len() < 2.into() {
            return;
        }
        let visible: HashSet<_> = found.iter().map(|entity| &*entity.name).collect();
        let is_wanted = |name: &str| self.query.starts(name) && !visible.contains(name) && !self.labels.contains(name);
        let foreign = imports::candidates(db, file, self.strays, &is_wanted).filter(|(entity, _)| fits(entity.kind));
        let item = |(entity, path): (Entity<'db>, &str)| Completion {
            label: entity.name.to_string(),
            import: Some((format!("use {path}"), imports::import(db, file, path, Some(&entity.name)))),
            ..self.item(&entity, true)
        };
        let items: Vec<_> = foreign.take(MOST_IMPORTS).map(item).collect();
        self.done.items.extend(items);
    }
}

fn tab_stops(names: &[&str]) -> String {
    Vec::from_iter(names.iter().zip(1..).map(|(name, stop)| format!("${{{stop}:{name}}}"))).join(", ")
}
