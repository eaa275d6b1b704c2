//! The database and its inputs. One database holds one project.

use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use autolive_syntax::auto::heading::Heading;
use autolive_syntax::auto::{self, Parse};
use line_index::LineIndex;
use rustc_hash::{FxHashMap, FxHashSet};
use salsa::{Durability, Setter};

#[salsa::db]
pub trait Db: salsa::Database {
    /// The file at a normalised path, which need not exist. It is read when first asked for.
    fn file(&self, path: &Path) -> File;
    /// A file that is part of the tool, and never changes.
    fn builtin(&self, name: &str, text: &str) -> File;
    fn project(&self) -> Project;
    /// Another handle, for another thread. A change waits until all of them are dropped.
    fn fork(&self) -> Database;
    /// Unwinds if the result is no longer wanted. Whoever catches that must call [`Database::recover`].
    fn stop_if_interrupted(&self);
    /// The functions whose bodies others have ever looked into. No result depends on it: it only rules out a short cut.
    fn exposed(&self) -> MutexGuard<'_, FxHashSet<salsa::Id>>;
}

/// Lets another thread stop the work on a database. Salsa's own token has no effect inside a query that can form a
/// cycle, and most long ones can.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn set(&self, is_raised: bool) {
        self.0.store(is_raised, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Where text comes from: the disk, or memory in a test.
pub trait Files: Send + Sync + std::panic::RefUnwindSafe {
    fn read(&self, path: &Path) -> Content;

    fn library_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

#[salsa::input(debug)]
pub struct File {
    pub path: PathBuf,
    pub content: Content,
    /// The content as it was when its heading last changed. What follows from headings alone reads this, which is
    /// durable, so that most edits do not have it confirmed for every file.
    settled: Content,
    /// Whether it is part of the tool.
    #[returns(copy)]
    pub is_builtin: bool,
    /// No result depends on it: it only lets the next parse share the parts that are the same.
    last_parse: Mutex<Option<(Arc<str>, Parse)>>,
}

#[salsa::input(singleton)]
pub struct Project {
    #[returns(copy)]
    pub entry: File,
    /// Where Zio looks for a module that is not beside the entry.
    pub library_folders: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Missing,
    Unreadable(String),
    Text(Arc<str>),
}

impl Content {
    /// Drops a byte-order mark and makes every line end a line feed, so that no query need know of either.
    pub fn text(raw: &str) -> Content {
        let text = raw.strip_prefix('\u{FEFF}').unwrap_or(raw);
        Content::Text(if text.contains('\r') {
            text.replace("\r\n", "\n").replace('\r', "\n").into()
        } else {
            text.into()
        })
    }

    fn as_str(&self) -> &str {
        if let Content::Text(text) = self { text } else { "" }
    }
}

#[salsa::tracked]
impl File {
    /// Unlike the content, this stays the same while the file is edited.
    #[salsa::tracked(returns(copy))]
    pub fn exists(self, db: &dyn Db) -> bool {
        *self.settled(db) != Content::Missing
    }

    /// It is empty for a Zio file.
    #[salsa::tracked]
    pub fn heading(self, db: &dyn Db) -> Heading {
        self.heading_of(db, self.settled(db))
    }
}

/// The name of the file that describes a package.
pub const MANIFEST: &str = "pac.at";

/// The folder that built-in files seem to be in.
pub const BUILTIN: &str = "<builtin>";

/// Resolves `.` and `..` by their spelling, so that one file has one path.
pub fn join_paths(folder: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in folder.join(relative).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            Component::CurDir => {}
            other => path.push(other),
        }
    }
    path
}

/// Any other file is taken to be in Auto.
pub fn is_zio(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zio"))
}

impl File {
    pub fn is_zio(self, db: &dyn Db) -> bool {
        is_zio(self.path(db))
    }

    pub fn text(self, db: &dyn Db) -> &str {
        self.content(db).as_str()
    }

    /// Parses a version of the file as Auto.
    pub fn parse(self, db: &dyn Db, content: &Content) -> Parse {
        let Content::Text(text) = content else { return auto::parse("") };
        let mut last = self.last_parse(db).lock().unwrap_or_else(PoisonError::into_inner);
        let parse = match last.take() {
            Some((old_text, old)) if old_text == *text => old,
            Some((old_text, old)) => auto::reparse(&old, &old_text, text),
            None => auto::parse(text),
        };
        last.insert((text.clone(), parse)).1.clone()
    }

    fn heading_of(self, db: &dyn Db, content: &Content) -> Heading {
        if self.is_zio(db) { Heading::default() } else { Heading::of(self.parse(db, content).root(), content.as_str()) }
    }
}

#[salsa::tracked]
pub fn lines(db: &dyn Db, file: File) -> LineIndex {
    LineIndex::new(file.text(db))
}

#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    source: Arc<dyn Files>,
    files: Arc<Mutex<FxHashMap<PathBuf, File>>>,
    exposed: Arc<Mutex<FxHashSet<salsa::Id>>>,
    /// How often a file has changed.
    changes: usize,
    pub interrupt: Interrupt,
}

impl Database {
    pub fn new(source: Arc<dyn Files>, entry: &Path) -> Database {
        Database::with_storage(salsa::Storage::default(), source, entry)
    }

    /// As `new`, and `observe` hears of each query as it starts to run.
    pub fn observed(
        source: Arc<dyn Files>,
        entry: &Path,
        observe: impl Fn(salsa::DatabaseKeyIndex) + Send + Sync + 'static,
    ) -> Database {
        let callback = move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                observe(database_key);
            }
        };
        Database::with_storage(salsa::Storage::new(Some(Box::new(callback))), source, entry)
    }

    fn with_storage(storage: salsa::Storage<Self>, source: Arc<dyn Files>, entry: &Path) -> Database {
        let (files, exposed, interrupt) = Default::default();
        let db = Database { storage, source, files, exposed, changes: 0, interrupt };
        _ = Project::builder(db.file(entry), db.source.library_folders()).durability(Durability::HIGH).new(&db);
        db
    }

    fn table(&self) -> MutexGuard<'_, FxHashMap<PathBuf, File>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every file that a query has asked for, missing ones included.
    pub fn known_files(&self) -> Vec<File> {
        self.table().iter().filter(|(path, _)| !path.starts_with(BUILTIN)).map(|(_, file)| *file).collect()
    }

    pub fn known_file(&self, path: &Path) -> Option<File> {
        self.table().get(path).copied()
    }

    /// Tells whether that changed anything. A file keeps its durability: salsa takes a drop in it for a change to
    /// everything derived from the file.
    pub fn set_content(&mut self, file: File, content: Content) -> bool {
        if *file.content(self) == content {
            return false;
        }
        // First, since this stops the work of other threads.
        file.set_content(self).to(content.clone());
        if file.exists(self) == (content == Content::Missing) || *file.heading(self) != file.heading_of(self, &content)
        {
            file.set_settled(self).to(content);
        }
        self.changes += 1;
        true
    }

    /// A query that has unwound inside a cycle stays failed until the next revision.
    pub fn recover(&mut self) {
        salsa::Database::synthetic_write(self, Durability::LOW);
    }

    pub fn changes(&self) -> usize {
        self.changes
    }

    /// How many values and results it holds. It takes time in proportion to that.
    pub fn entries(&mut self) -> usize {
        let usage = <dyn salsa::Database>::memory_usage(self);
        usage.structs.iter().chain(usage.queries.values()).map(|ingredient| ingredient.count()).sum()
    }

    pub fn source(&self) -> Arc<dyn Files> {
        self.source.clone()
    }

    /// Reads the file again, and tells whether it had changed.
    pub fn reload(&mut self, file: File) -> bool {
        let content = self.source.read(file.path(self));
        self.set_content(file, content)
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn file(&self, path: &Path) -> File {
        self.known_file(path).unwrap_or_else(|| {
            let content = self.source.read(path);
            *self.table().entry(path.to_owned()).or_insert_with(|| {
                File::builder(path.to_owned(), content.clone(), content, false, Mutex::default())
                    .durability(Durability::HIGH)
                    .content_durability(if path.ends_with(MANIFEST) { Durability::MEDIUM } else { Durability::LOW })
                    .settled_durability(Durability::MEDIUM)
                    .new(self)
            })
        })
    }

    fn builtin(&self, name: &str, text: &str) -> File {
        *self.table().entry(Path::new(BUILTIN).join(name)).or_insert_with_key(|path| {
            let content = Content::text(text);
            File::builder(path.clone(), content.clone(), content, true, Mutex::default())
                .durability(Durability::HIGH)
                .new(self)
        })
    }

    fn project(&self) -> Project {
        Project::get(self)
    }

    fn fork(&self) -> Database {
        self.clone()
    }

    fn exposed(&self) -> MutexGuard<'_, FxHashSet<salsa::Id>> {
        self.exposed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stop_if_interrupted(&self) {
        if self.interrupt.is_raised() {
            std::panic::resume_unwind(Box::new(salsa::Cancelled::PendingWrite));
        }
    }
}

/// Files in memory, by path.
impl Files for Vec<(PathBuf, String)> {
    fn read(&self, path: &Path) -> Content {
        self.iter().find(|(name, _)| name == path).map_or(Content::Missing, |(_, text)| Content::text(text))
    }
}
