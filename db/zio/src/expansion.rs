//! Expands one declaration in the sandbox. All that a macro reads comes through a query, so salsa knows who depends on it.

use std::sync::Arc;

use autolive_base::{Db, File, TextSize};
use autolive_kernel::Defn;
use autolive_syntax::zio::FormKind;
use autolive_zio::analysis::{self, Analysis, Definition, DefinitionKind, Directive, Origin, Source, World};
use rustc_hash::FxHashMap;
use salsa::plumbing::{AsId, FromId};

use crate::Name;
use crate::decl::{Decl, declarations};
use crate::names::{Definer, Depth, Meaning, resolve};

/// What a declaration adds to its scope.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    pub definitions: Vec<Definition>,
    pub directives: Vec<Directive>,
    /// The globals that it assigns.
    pub assigned: Vec<Name>,
    pub has_hints: bool,
}

#[salsa::tracked]
impl<'db> Decl<'db> {
    #[salsa::tracked]
    pub(crate) fn analysis(self, db: &'db dyn Db) -> Analysis {
        db.stop_if_interrupted();
        match self.is_module(db) {
            true => self.header(db),
            false => analysis::analyse(self.form(db), self.origin(), &Surroundings { db, asker: self }),
        }
    }

    #[salsa::tracked]
    pub(crate) fn interface(self, db: &'db dyn Db) -> Interface {
        Interface::of(self.analysis(db))
    }

    /// It expands the form again, so that only those who ask for kernels keep the result.
    #[salsa::tracked(returns(deref))]
    pub(crate) fn defns(self, db: &'db dyn Db) -> Vec<(Name, Arc<Defn>)> {
        let all = analysis::defns(self.form(db), self.origin(), &Surroundings { db, asker: self });
        all.into_iter().map(|(name, defn)| (name, Arc::new(defn))).collect()
    }

    /// As `interface`, from its own text alone. The commonest forms are not even analysed.
    #[salsa::tracked]
    pub(crate) fn written_interface(self, db: &'db dyn Db) -> Interface {
        let kind = match self.head(db).as_str() {
            "def" | "defn" => DefinitionKind::Value,
            "defmacro" => DefinitionKind::Macro,
            _ if self.is_module(db) => return Interface::of(&self.header(db)),
            _ if self.is_plain(db) => return Interface::of(&analysis::analyse(self.form(db), self.origin(), &Nothing)),
            _ => return Interface::default(),
        };
        let definition = Definition { name: self.name(db).clone(), node: 0, is_written: true, kind, params: None };
        Interface { definitions: vec![definition], ..Interface::default() }
    }

    /// The nearest declaration above it that is not plain, and so may define anything.
    #[salsa::tracked(returns(copy))]
    fn previous_maker(self, db: &'db dyn Db) -> Option<Decl<'db>> {
        order(db, self.file(db)).get(&self)?.1
    }

    /// There are seldom any, so this seldom changes.
    #[salsa::tracked(returns(deref))]
    fn macros_made_above(self, db: &'db dyn Db) -> Vec<(String, Decl<'db>)> {
        let Some(maker) = self.previous_maker(db) else { return Vec::new() };
        let own = maker.interface(db).definitions.iter().filter(|made| made.kind == DefinitionKind::Macro);
        maker.macros_made_above(db).iter().cloned().chain(own.map(|made| (made.name.to_string(), maker))).collect()
    }
}

impl Interface {
    fn of(analysis: &Analysis) -> Interface {
        let assigned = analysis.uses.iter().filter(|used| used.is_write).map(|used| used.name.clone()).collect();
        Interface {
            definitions: analysis.definitions.clone(),
            directives: analysis.directives.clone(),
            assigned,
            has_hints: analysis.has_hints,
        }
    }
}

impl<'db> Decl<'db> {
    fn origin(self) -> Origin {
        Origin(self.as_id().as_bits())
    }

    pub(crate) fn of(origin: Origin) -> Decl<'db> {
        Decl::from_id(salsa::Id::from_bits(origin.0))
    }

    fn header(self, db: &'db dyn Db) -> Analysis {
        let parts = if let FormKind::List(parts) = &self.form(db).kind { &parts[..] } else { &[] };
        let listed = match parts.get(3).map(|list| &list.kind) {
            Some(FormKind::Vector(names) | FormKind::List(names)) => &names[..],
            _ => &[],
        };
        let exports = listed.iter().filter_map(|form| match &form.kind {
            FormKind::Symbol { name, .. } | FormKind::Keyword(name) => Some((name.clone(), form.id)),
            _ => None,
        });
        Analysis { directives: vec![Directive::Export(exports.collect())], ..Analysis::default() }
    }

    /// Whether it has run by the time that the other is expanded. One in another file is taken to have.
    pub(crate) fn precedes(self, db: &'db dyn Db, other: Decl<'db>) -> bool {
        self.file(db) != other.file(db) || is_above(db, self, other)
    }
}

/// The position of each declaration, and the last above it that is not plain.
#[salsa::tracked]
fn order<'db>(db: &'db dyn Db, file: File) -> FxHashMap<Decl<'db>, (usize, Option<Decl<'db>>)> {
    let mut maker = None;
    let place = |(position, &decl): (usize, &Decl<'db>)| {
        let previous = if decl.is_plain(db) { maker } else { maker.replace(decl) };
        (decl, (position, previous))
    };
    declarations(db, file).iter().enumerate().map(place).collect()
}

/// Keeps a new declaration from disturbing the users of every macro.
#[salsa::tracked(returns(copy))]
fn is_above<'db>(db: &'db dyn Db, upper: Decl<'db>, lower: Decl<'db>) -> bool {
    let position = |decl| order(db, upper.file(db)).get(&decl).map(|&(position, _)| position);
    position(upper) < position(lower)
}

struct Surroundings<'db> {
    db: &'db dyn Db,
    /// The declaration that is being expanded.
    asker: Decl<'db>,
}

impl<'db> Surroundings<'db> {
    fn source(&self, decl: Decl<'db>, name: &str) -> Source<'db> {
        Source { origin: decl.origin(), form: decl.form(self.db), name: name.into() }
    }

    /// The last of the written definitions that has run, and whether that is a macro. It looks at their order only if
    /// `matters` says so of one.
    fn written(
        &self,
        from: Origin,
        name: &str,
        matters: fn(DefinitionKind) -> bool,
    ) -> Option<(Source<'db>, DefinitionKind)> {
        let db = self.db;
        let Meaning::Defined(name, definers) = resolve(db, Decl::of(from).scope(db), name.into(), Depth::Written)
        else {
            return None;
        };
        let definers = Some(definers).filter(|definers| definers.iter().any(|it| matters(it.kind)))?;
        let &Definer { decl, kind } = definers.iter().rfind(|it| it.binds() && it.decl.precedes(db, self.asker))?;
        Some((self.source(decl, name), kind))
    }
}

impl<'db> World<'db> for Surroundings<'db> {
    fn global(&self, from: Origin, name: &str) -> Option<Source<'db>> {
        let db = self.db;
        let mut makers = std::iter::successors(self.asker.previous_maker(db), |maker| maker.previous_maker(db));
        let made = || makers.find(|maker| maker.interface(db).definitions.iter().any(|made| made.name == name));
        let written = self.written(from, name, |_| true).map(|(source, _)| source);
        written.or_else(|| analysis::builtin(name).is_none().then(made)?.map(|maker| self.source(maker, name)))
    }

    fn macro_named(&self, from: Origin, name: &str) -> Option<Source<'db>> {
        let is_macro = |kind| kind == DefinitionKind::Macro;
        let written = self.written(from, name, is_macro).filter(|&(_, kind)| is_macro(kind)).map(|(source, _)| source);
        let made = || self.asker.macros_made_above(self.db).iter().rfind(|(own, _)| own == name);
        written.or_else(|| made().map(|&(_, maker)| self.source(maker, name)))
    }

    fn poll(&self) {
        self.db.stop_if_interrupted();
    }
}

struct Nothing;

impl<'a> World<'a> for Nothing {
    fn global(&self, _: Origin, _: &str) -> Option<Source<'a>> {
        None
    }

    fn macro_named(&self, _: Origin, _: &str) -> Option<Source<'a>> {
        None
    }

    fn poll(&self) {}
}

/// The innermost macro call around the offset, fully expanded, or why it cannot be.
pub fn expand(db: &dyn Db, file: File, offset: TextSize) -> Option<Result<String, String>> {
    let asker = crate::index::declaration_at(db, file, offset).filter(|decl| !decl.is_module(db))?;
    analysis::expand(asker.form(db), asker.origin(), asker.node_at(db, offset)?, &Surroundings { db, asker })
}
