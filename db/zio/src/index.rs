//! Zio's part of the index of definitions and references, and what an editor can say of a name.

use autolive_base::{Db, File, Occurrence, Outline, Role, Span, SymbolKind, TextRange, TextSize, touches};
use autolive_zio::analysis::{self, Builtin, BuiltinKind, Definition, DefinitionKind, Directive};
use rustc_hash::FxHashSet;

use crate::Name;
use crate::decl::{Decl, Scope, declarations};
use crate::modules::{Module, find_module};
use crate::names::{Definer, Depth, Meaning, Resolver, qualified, resolve};

/// The innermost, if the offset is in a `module`.
pub fn declaration_at(db: &dyn Db, file: File, offset: TextSize) -> Option<Decl<'_>> {
    let all = declarations(db, file);
    let before = &all[..all.partition_point(|decl| decl.range(db).start() <= offset)];
    let module = before.iter().rfind(|decl| decl.is_module(db));
    before.last().into_iter().chain(module).copied().find(|decl| decl.range(db).contains_inclusive(offset))
}

fn symbol_kind(kind: DefinitionKind) -> SymbolKind {
    match kind {
        DefinitionKind::Value => SymbolKind::Global,
        DefinitionKind::Function | DefinitionKind::Generic | DefinitionKind::Accessor => SymbolKind::Function,
        DefinitionKind::Method => SymbolKind::Method,
        DefinitionKind::Macro => SymbolKind::Macro,
        DefinitionKind::Class => SymbolKind::Struct,
        DefinitionKind::Module | DefinitionKind::Package => SymbolKind::Module,
    }
}

fn builtin_kind(builtin: &Builtin) -> SymbolKind {
    match builtin.kind {
        BuiltinKind::Function => SymbolKind::Function,
        BuiltinKind::Macro | BuiltinKind::SpecialForm => SymbolKind::Macro,
        BuiltinKind::Class => SymbolKind::Type,
        BuiltinKind::Value => SymbolKind::Constant,
    }
}

/// The first definition of the name. Later ones, and its methods, go with that.
fn first_definition<'db>(db: &'db dyn Db, meaning: &Meaning<'db>) -> Option<(Decl<'db>, &'db Definition)> {
    let Meaning::Defined(name, definers) = meaning else { return None };
    let &Definer { decl, kind } = definers.iter().find(|it| it.binds())?;
    Some((decl, decl.interface(db).definitions.iter().find(|it| it.name == *name && it.kind == kind)?))
}

fn module_span(db: &dyn Db, module: &Module) -> Span {
    let header = declarations(db, module.file).iter().find(|decl| decl.is_module(db) && *decl.name(db) == module.inner);
    header.map_or(Span { file: module.file, range: TextRange::default() }, |header| header.span(db, 2))
}

struct Indexer<'db> {
    db: &'db dyn Db,
    decl: Decl<'db>,
    found: Vec<Occurrence>,
}

/// The names that touch any of the ranges, which are in order. So are the results.
pub fn occurrences(db: &dyn Db, file: File, wanted: &[TextRange]) -> Vec<Occurrence> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for &decl in declarations(db, file).iter().filter(|decl| touches(wanted, decl.range(db))) {
        let mut indexer = Indexer { db, decl, found };
        indexer.index();
        found = indexer.found;
    }
    found.retain(|it| touches(wanted, it.range) && seen.insert((it.range, it.definition)));
    found.sort_by_key(|it| it.range.start());
    found
}

impl<'db> Indexer<'db> {
    /// The end of the form's text, if that is the name.
    fn range(&self, node: u32, name: &str) -> Option<TextRange> {
        let Span { file, range } = self.decl.span(self.db, node);
        let is_named = file.text(self.db)[range].trim_start_matches(':') == name;
        is_named.then(|| TextRange::new(range.end() - TextSize::of(name), range.end()))
    }

    fn add(&mut self, range: Option<TextRange>, role: Role, kind: SymbolKind, definition: Option<Span>) {
        self.found.extend(range.map(|range| Occurrence { range, role, kind, definition }));
    }

    fn add_meaning(&mut self, range: Option<TextRange>, role: Role, meaning: &Meaning<'db>) {
        if let Some((decl, definition)) = first_definition(self.db, meaning) {
            self.add(range, role, symbol_kind(definition.kind), Some(decl.span(self.db, definition.node)));
        } else if let Meaning::Alias(module) = meaning {
            self.add(range, role, SymbolKind::Module, Some(module_span(self.db, module)));
        }
    }

    fn add_global(&mut self, scope: Scope<'db>, (name, node): (&Name, u32), role: Role) {
        let (db, Some(mut range)) = (self.db, self.range(node, name)) else { return };
        let meaning = resolve(db, scope, name.clone(), Depth::Expanded);
        match (meaning, qualified(name)) {
            (Meaning::Free, _) if let Some(builtin) = analysis::builtin(name) => {
                // The editor's own grammar has the special forms, as keywords.
                let is_shown = builtin.kind != BuiltinKind::SpecialForm;
                self.add(Some(range).filter(|_| is_shown), role, builtin_kind(&builtin), None)
            }
            (Meaning::Defined(own, _), Some((owner, _))) if own != name => {
                let module =
                    Resolver { db, scope, depth: Depth::Expanded }.owner(&owner.into()).map(|it| module_span(db, &it));
                self.add(
                    Some(TextRange::at(range.start(), TextSize::of(owner))),
                    Role::Reads,
                    SymbolKind::Module,
                    module,
                );
                range = TextRange::new(range.end() - TextSize::of(own.as_str()), range.end());
            }
            _ => {}
        }
        self.add_meaning(Some(range), role, meaning);
    }

    fn index(&mut self) {
        let (db, decl) = (self.db, self.decl);
        let (analysis, scope) = (decl.analysis(db), decl.scope(db));
        for definition in analysis.definitions.iter().filter(|definition| definition.is_written) {
            let role = if definition.kind == DefinitionKind::Method { Role::Implements } else { Role::Defines };
            self.add_global(scope, (&definition.name, definition.node), role);
        }
        for local in analysis.locals.iter().filter(|local| local.is_written) {
            let kind = if local.is_parameter { SymbolKind::Parameter } else { SymbolKind::Local };
            let uses =
                local.uses.iter().map(|&(node, is_write)| (node, if is_write { Role::Writes } else { Role::Reads }));
            for (node, role) in [(local.node, Role::Defines)].into_iter().chain(uses) {
                self.add(self.range(node, &local.name), role, kind, Some(decl.span(db, local.node)));
            }
        }
        for used in analysis.uses.iter().filter(|used| used.is_written) {
            let role = match used.is_write {
                true => Role::Writes,
                false if self.names_a_superclass(used.node) => Role::Implements,
                false => Role::Reads,
            };
            self.add_global(Decl::of(used.from).scope(db), (&used.name, used.node), role);
        }
        analysis.directives.iter().for_each(|directive| self.add_directive(directive));
    }

    fn names_a_superclass(&self, node: u32) -> bool {
        let autolive_syntax::zio::FormKind::List(parts) = &self.decl.form(self.db).kind else { return false };
        self.decl.head(self.db) == "defclass"
            && matches!(&parts[..], [_, _, supers, slots, ..] if (supers.id..slots.id).contains(&node))
    }

    fn add_directive(&mut self, directive: &Directive) {
        let (db, scope) = (self.db, self.decl.scope(self.db));
        match directive {
            Directive::Require { module: name, node, alias, refer }
                if let Some(module) = find_module(db, scope.file(db), name) =>
            {
                for (name, node) in [(name, *node)].into_iter().chain(alias.iter().map(|(alias, node)| (alias, *node)))
                {
                    self.add(self.range(node, name), Role::Reads, SymbolKind::Module, Some(module_span(db, &module)));
                }
                for (name, node) in refer.iter().flatten() {
                    let meaning = Resolver { db, scope, depth: Depth::Expanded }.exported(&module, name);
                    meaning.inspect(|meaning| self.add_meaning(self.range(*node, name), Role::Reads, meaning));
                }
            }
            Directive::Export(names) => {
                names.iter().for_each(|(name, node)| self.add_global(scope, (name, *node), Role::Reads))
            }
            _ => {}
        }
    }
}

#[salsa::tracked(returns(deref))]
pub fn file_outline(db: &dyn Db, file: File) -> Vec<Outline> {
    let mut found = Vec::<Outline>::new();
    for &decl in declarations(db, file) {
        let item = |name: &Name, kind, node| {
            let (range, name_range) = (decl.range(db), decl.span(db, node).range);
            let rest = &file.text(db)[TextRange::new(name_range.end().min(range.end()), range.end())];
            let params = rest
                .split_inclusive(']')
                .next()
                .filter(|params| params.trim_start().starts_with('[') && kind != SymbolKind::Global);
            let detail = TextRange::at(name_range.end(), TextSize::of(params.unwrap_or_default()));
            Outline { name: name.to_string(), kind, range, name_range, detail, children: Vec::new() }
        };
        let own = decl.interface(db).definitions.iter().map(|it| item(&it.name, symbol_kind(it.kind), it.node));
        let own = own.chain(decl.is_module(db).then(|| item(decl.name(db), SymbolKind::Module, 2)));
        match found
            .last_mut()
            .filter(|last| last.kind == SymbolKind::Module && last.range.contains_range(decl.range(db)))
        {
            Some(module) => module.children.extend(own),
            None => found.extend(own),
        }
    }
    found
}

/// What there is to say of a name.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub name: Name,
    pub kind: SymbolKind,
    /// Where it is defined, if the program defines it.
    pub module: Option<String>,
    /// As in a call, such as `(area w h)`. Of what is not called, only the name.
    pub signature: String,
    pub docs: String,
    pub is_special: bool,
}

impl Summary {
    fn of_builtin(builtin: Builtin) -> Summary {
        let (kind, is_special) = (builtin_kind(&builtin), builtin.kind == BuiltinKind::SpecialForm);
        Summary {
            name: builtin.name.into(),
            kind,
            module: None,
            signature: builtin.signature.into(),
            docs: builtin.doc.into(),
            is_special,
        }
    }
}

fn scope_at(db: &dyn Db, file: File, offset: TextSize) -> Scope<'_> {
    let last = || {
        declarations(db, file)
            .iter()
            .rfind(|decl| decl.range(db).start() <= offset)
            .map(|decl| decl.scope(db).package(db))
    };
    let outside =
        || Scope::new(db, file, Name::default(), last().cloned().unwrap_or(crate::decl::DEFAULT_PACKAGE.into()));
    declaration_at(db, file, offset).map_or_else(outside, |decl| decl.scope(db))
}

fn global<'db>(db: &'db dyn Db, scope: Scope<'db>, name: &str) -> Option<Summary> {
    let Some((decl, definition)) = first_definition(db, resolve(db, scope, name.into(), Depth::Expanded)) else {
        return analysis::builtin(name).map(Summary::of_builtin);
    };
    let signature = definition.params.as_ref().map_or_else(
        || name.to_owned(),
        |params| {
            let words = params.names.iter().map(Name::as_str).chain(params.rest.iter().flat_map(|rest| ["&", rest]));
            format!("({})", Vec::from_iter([name].into_iter().chain(words)).join(" "))
        },
    );
    let module = Some(decl.scope(db).module(db).as_str())
        .filter(|inner| !inner.is_empty())
        .unwrap_or(crate::module_name(db, decl.file(db)));
    let docs = docs(db, decl);
    Some(Summary {
        name: name.into(),
        kind: symbol_kind(definition.kind),
        module: Some(module.to_owned()),
        signature,
        docs,
        is_special: false,
    })
}

pub(crate) fn docs(db: &dyn Db, decl: Decl) -> String {
    use autolive_syntax::zio::FormKind;
    match &decl.form(db).kind {
        FormKind::List(parts)
            if let ([_, _, text, _, ..], "defn") = (&parts[..], decl.head(db).as_str())
                && let FormKind::Str(text) = &text.kind =>
        {
            text.to_string()
        }
        _ => analysis::doc_comment(decl.file(db).text(db), decl.range(db).start().into()).unwrap_or_default(),
    }
}

/// Of a global name, as written at the offset.
pub fn summary(db: &dyn Db, file: File, offset: TextSize, name: &str) -> Option<Summary> {
    global(db, scope_at(db, file, offset), name)
}

/// The wanted names that could be written at the offset, with the nearest first. `start` is in the form that is being typed.
pub fn in_scope(
    db: &dyn Db,
    file: File,
    [start, offset]: [TextSize; 2],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Summary> {
    let (scope, mut found) = (scope_at(db, file, start), Vec::new());
    if let Some(decl) = declaration_at(db, file, start) {
        let is_visible = |local: &&analysis::Local| {
            local.is_written
                && decl.span(db, local.node).range.end() < offset
                && decl.span(db, local.scope).range.contains(start)
        };
        found.extend(decl.analysis(db).locals.iter().rev().filter(is_visible).filter(|it| is_wanted(&it.name)).map(
            |local| {
                let kind = if local.is_parameter { SymbolKind::Parameter } else { SymbolKind::Local };
                Summary {
                    name: local.name.clone(),
                    kind,
                    module: None,
                    signature: String::new(),
                    docs: String::new(),
                    is_special: false,
                }
            },
        ));
    }
    let candidates = Resolver { db, scope, depth: Depth::Expanded }.candidates();
    found
        .extend(candidates.iter().filter(|name| is_wanted(name)).take(1000).filter_map(|name| global(db, scope, name)));
    found.extend(analysis::builtins().filter(|builtin| is_wanted(builtin.name)).map(Summary::of_builtin));
    found
}

/// What a file exports as a module.
pub fn exports(db: &dyn Db, file: File) -> Vec<Name> {
    let resolver = Resolver { db, scope: scope_at(db, file, 0.into()), depth: Depth::Expanded };
    resolver.exports(&Module { file, inner: Name::default() }).cloned().collect()
}
