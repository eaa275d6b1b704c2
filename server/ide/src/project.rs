//! A project: one entry file, and the database of all that it reaches.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use autolive_base::{Content, Database, Db, Diagnostic, File, Files, Hash, MANIFEST, is_zio};
use autolive_image::Basis;
use autolive_live::script::Script;
use autolive_live::{Board, EngineChoice, Live, Options, Program, Sizes, Stage, Update};
use walkdir::{DirEntry, WalkDir};

use crate::{Report, Save, Watcher};

/// Well above any program, and low enough to refuse a stray disk image at once.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Disk;

impl Disk {
    /// As it is stored.
    pub fn text(path: &Path) -> std::io::Result<String> {
        std::fs::metadata(path).and_then(|metadata| match metadata.len() {
            _ if !metadata.is_file() => Err(ErrorKind::NotFound.into()),
            0..=MAX_FILE_BYTES => String::from_utf8(std::fs::read(path)?).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                std::io::Error::other(format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()))
            }),
            _ => Err(std::io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))),
        })
    }
}

impl Files for Disk {
    fn read(&self, path: &Path) -> Content {
        match Disk::text(path) {
            Ok(text) => Content::text(&text),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                Content::Missing
            }
            Err(error) => Content::Unreadable(error.to_string()),
        }
    }

    fn library_folders(&self) -> Vec<PathBuf> {
        let listed = std::env::var_os("ZIO_PATH").unwrap_or_default();
        std::env::split_paths(&listed)
            .chain([".".into()])
            .filter_map(|folder| dunce::canonicalize(folder).ok())
            .collect()
    }
}

pub fn is_source(path: &Path) -> bool {
    is_zio(path) || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("at"))
}

/// The file itself, or the source files below a folder. Hidden folders, links, and those of Cargo and npm are passed over.
pub fn sources(path: &Path) -> impl Iterator<Item = Result<PathBuf>> {
    let is_own = |entry: &DirEntry| {
        let is_foreign = entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.file_name() == "node_modules"
            || entry.file_name() == "target" && entry.path().with_file_name("Cargo.toml").exists();
        entry.depth() == 0 || !is_foreign && !entry.path_is_symlink()
    };
    let is_wanted = |entry: &DirEntry| !entry.path().is_dir() && (entry.depth() == 0 || is_source(entry.path()));
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_own);
    entries.filter(move |entry| entry.as_ref().map_or(true, is_wanted)).map(|entry| {
        entry.map(DirEntry::into_path).map_err(|error| {
            let context = format!("cannot open {}", error.path().unwrap_or(path).display());
            anyhow!(error.io_error().map_or_else(|| error.to_string(), ToString::to_string)).context(context)
        })
    })
}

/// Gives each file one path, however its folder was reached. The file need not exist.
pub fn normalise(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = absolute
        .parent()
        .zip(absolute.file_name())
        .and_then(|(folder, name)| Some(dunce::canonicalize(folder).ok()?.join(name)));
    resolved.unwrap_or(absolute)
}

/// The texts of a program's files at one moment.
pub type Texts = Vec<(PathBuf, Arc<str>)>;

pub struct Project {
    pub db: Database,
    /// Whether all its files have been checked once.
    pub is_warm: bool,
    /// The queries that have run, if those are being logged.
    queries: Arc<Mutex<Vec<salsa::DatabaseKeyIndex>>>,
    /// The texts of the last save.
    saved: Vec<(File, Content)>,
    /// The text and the syntax hash of each file, as of the last sound save.
    syntax: HashMap<File, (Content, Hash)>,
    basis: Option<Basis>,
    /// The count of changes at which to weigh the database next, and what it weighed the first time.
    weighing: (usize, Option<usize>),
}

/// In changes. A large database is weighed less often.
const WEIGHING_INTERVAL: usize = 50;
/// In entries: a few megabytes.
const SLACK: usize = 10_000;

impl Project {
    /// The path is a file, or a folder with a `main.at` in its source folder.
    pub fn open(path: &Path) -> Result<Project> {
        let entry = match std::fs::metadata(path).with_context(|| format!("cannot open {}", path.display()))? {
            metadata if metadata.is_dir() => {
                let found = Project::entry_in(&dunce::canonicalize(path)?);
                found.with_context(|| {
                    format!("{} has no main.at; name a file, or make a project with `autolive new`", path.display())
                })?
            }
            _ if is_source(path) => normalise(path),
            _ => bail!("{} is not a program: its name should end in .at or .zio", path.display()),
        };
        Ok(Project::new(Arc::new(Disk), &entry))
    }

    pub fn entry_in(folder: &Path) -> Option<PathBuf> {
        let db = Database::new(Arc::new(Disk), &folder.join(MANIFEST));
        let folders =
            autolive_image::source_folders(&db, db.project().entry(&db)).iter().map(PathBuf::as_path).chain([folder]);
        folders
            .map(|folder| folder.join("main.at"))
            .chain([folder.join(autolive_zio_db::MAIN)])
            .find(|entry| entry.is_file() || entry.is_symlink())
    }

    pub fn new(files: Arc<dyn Files>, entry: &Path) -> Project {
        let queries = Arc::<Mutex<Vec<_>>>::default();
        let log = queries.clone();
        let db = match autolive_live::is_logging() {
            true => Database::observed(files, entry, move |query| {
                log.lock().into_iter().for_each(|mut log| log.push(query))
            }),
            false => Database::new(files, entry),
        };
        let (saved, syntax, basis) = Default::default();
        Project { db, is_warm: false, queries, saved, syntax, basis, weighing: (WEIGHING_INTERVAL, None) }
    }

    /// Salsa never frees what it interns for the prelude's sake, such as the code of a list of a type that is long gone.
    /// Once that has grown the database by half, this starts a new one with the same texts, and tells so. Files from
    /// before are of no use then. It is for when nothing else is to be done.
    pub fn renew_if_overgrown(&mut self) -> bool {
        if self.db.changes() < self.weighing.0 {
            return false;
        }
        let entries = self.db.entries();
        let first = *self.weighing.1.get_or_insert(entries);
        self.weighing.0 = self.db.changes() + WEIGHING_INTERVAL.max(entries / 2000);
        if entries < first + first / 2 + SLACK {
            return false;
        }
        let mut new = Project::new(self.db.source(), self.entry());
        for (file, content) in self.texts() {
            new.db.set_content(new.db.file(file.path(&self.db)), content);
        }
        let renewed = |file: &File| new.db.file(file.path(&self.db));
        new.saved = self.saved.iter().map(|(file, content)| (renewed(file), content.clone())).collect();
        new.syntax = self.syntax.iter().map(|(file, known)| (renewed(file), known.clone())).collect();
        new.db.interrupt = self.db.interrupt.clone();
        *self = new;
        true
    }

    /// Does the work that the next `build` would otherwise have to.
    pub fn warm_up(&mut self) {
        autolive_image::warm_up(&self.db);
        _ = self.program(&Board::Sim);
        self.log_checks();
    }

    /// A path in the libraries' folder means one of their files.
    pub fn file(&self, path: &Path) -> File {
        path.starts_with(autolive_base::BUILTIN)
            .then(|| (autolive_auto::library(&self.db), autolive_zio_db::libraries(&self.db)));
        self.db.file(path)
    }

    /// Does the work with other texts in the files, and puts the old ones back however it ends.
    pub fn with_texts<T>(&mut self, texts: Vec<(File, Content)>, work: impl FnOnce(&mut Project) -> T) -> T {
        let old: Vec<_> = texts.iter().map(|&(file, _)| (file, file.content(&self.db).clone())).collect();
        texts.into_iter().for_each(|(file, content)| _ = self.db.set_content(file, content));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(self)));
        old.into_iter().for_each(|(file, content)| _ = self.db.set_content(file, content));
        result.unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    }

    pub fn entry(&self) -> &Path {
        self.db.project().entry(&self.db).path(&self.db)
    }

    /// Of the whole program.
    pub fn check(&self) -> Vec<Report> {
        Report::all(&self.db, &autolive_image::check(&self.db))
    }

    /// How to run it. What is not given comes from `pac.at`.
    pub fn options(&self, board: Option<&str>, engine: EngineChoice) -> Result<Options> {
        let is_script = autolive_image::is_script(&self.db);
        ensure!(
            !is_script || board.is_none_or(|board| board == "sim"),
            "a Zio program runs on the host, and takes no board"
        );
        let settings = autolive_image::settings(&self.db).filter(|_| !is_script).cloned().unwrap_or_default();
        let board = board.or(settings.board.as_deref()).map_or(Ok(Board::Sim), str::parse)?;
        let entry = self.entry().to_owned();
        let last_parts = || PathBuf::from_iter(entry.iter().skip(entry.iter().count().saturating_sub(2)));
        let name = settings.name.unwrap_or_else(|| last_parts().to_string_lossy().into_owned());
        Ok(Options {
            project: autolive_live::Project { name, entry },
            sizes: Sizes { hot_zone: settings.hot_zone, heap: settings.heap, stack: settings.stack },
            firmware: settings.firmware,
            rolls_back: !settings.stops_on_fault,
            ..Options::new(board, engine)
        })
    }

    /// Reads again the files that are at or below the paths, and tells whether any had changed.
    pub fn reload(&mut self, paths: &[PathBuf]) -> bool {
        let known: Option<Vec<_>> = paths.iter().map(|path| self.db.known_file(path)).collect();
        let mut files = known.unwrap_or_else(|| {
            let is_below = |file: &File| paths.iter().any(|path| file.path(&self.db).starts_with(path));
            self.db.known_files().into_iter().filter(is_below).collect()
        });
        files.retain(|file| !file.is_builtin(&self.db));
        files.into_iter().fold(false, |changed, file| self.db.reload(file) | changed)
    }

    fn texts(&self) -> Vec<(File, Content)> {
        self.db.known_files().into_iter().map(|file| (file, file.content(&self.db).clone())).collect()
    }

    /// Those of the last `build`.
    pub fn built_texts(&self) -> Texts {
        let text = |(file, content): &(File, Content)| match content {
            Content::Text(text) => Some((file.path(&self.db).clone(), text.clone())),
            Content::Missing | Content::Unreadable(_) => None,
        };
        self.saved.iter().filter_map(text).collect()
    }

    /// Whether any text differs from that of the last `build`.
    pub fn has_changed(&self) -> bool {
        self.saved.is_empty() || self.saved.iter().any(|(file, content)| file.content(&self.db) != content)
    }

    /// For a live session. It gives the diagnostics instead if any of them is an error.
    pub fn program(&mut self, board: &Board) -> Result<Program, Vec<Diagnostic>> {
        if autolive_image::is_script(&self.db) {
            return self.script(self.db.project().entry(&self.db)).map(Program::Script);
        }
        let amended = self.basis.as_mut().and_then(|basis| basis.amend(&self.db));
        let image = amended.map_or_else(|| Basis::new(&self.db).map(|new| self.basis.insert(new).image()), Ok)?;
        Ok(Program::Image(image, self.simulation(board)?))
    }

    /// The script that supplies the imports there, if any.
    pub fn simulation(&self, board: &Board) -> Result<Option<Arc<Script>>, Vec<Diagnostic>> {
        autolive_image::simulation(&self.db)
            .filter(|_| *board == Board::Sim)
            .map(|start| self.script(start))
            .transpose()
    }

    fn script(&self, start: File) -> Result<Arc<Script>, Vec<Diagnostic>> {
        let files = autolive_zio_db::files(&self.db, start).iter();
        let diagnostics = Vec::from_iter(files.flat_map(|&file| autolive_image::diagnostics(&self.db, file)).cloned());
        if diagnostics.iter().any(Diagnostic::is_error) {
            Err(diagnostics)
        } else {
            Ok(crate::zio::script::script(&self.db, start).into())
        }
    }

    /// Reads the files that were saved, and tells whether that is worth an answer.
    pub fn take(&mut self, save: &Save) -> bool {
        let paths = save.paths();
        self.reload(&paths);
        !paths.is_empty()
    }

    /// Sends the session what the texts come to, and has the watcher follow any files that are new to the program.
    pub fn build_for(
        &mut self,
        live: &Live<Report>,
        board: &Board,
        watcher: &mut Watcher,
        saved: Instant,
    ) -> Result<()> {
        live.send(self.build(board, saved));
        while self.reload(&watcher.follow(&self.db)?) {
            live.send(self.build(board, saved));
        }
        if self.renew_if_overgrown() {
            self.warm_up();
        }
        Ok(())
    }

    /// What a live session should make of the texts as they are now.
    pub fn build(&mut self, board: &Board, saved: Instant) -> Update<Report> {
        let update = match self.program(board) {
            Ok(program) => Update::Built { program, stage: self.stage(), saved },
            Err(diagnostics) => Update::Broken(Report::all(&self.db, &diagnostics)),
        };
        self.saved = self.texts();
        self.log_checks();
        update
    }

    /// How far the edits since the last sound save have gone.
    fn stage(&mut self) -> Stage {
        let (db, old) = (&self.db, std::mem::take(&mut self.syntax));
        let current = |&file: &File| match old.get(&file) {
            Some(known) if known.0 == *file.content(db) => (file, known.clone()),
            _ => (file, (file.content(db).clone(), autolive_image::syntax_hash(db, file))),
        };
        self.syntax = autolive_image::files(db).iter().map(current).collect();
        let is_same = |(file, (_, hash)): (&File, &(Content, Hash))| old.get(file).is_some_and(|old| old.1 == *hash);
        match () {
            () if !self.has_changed() => Stage::Text,
            () if old.len() == self.syntax.len() && self.syntax.iter().all(is_same) => Stage::Syntax,
            () => Stage::Code,
        }
    }

    /// Must be called before the database changes again.
    pub fn log_checks(&self) {
        let queries = self.queries.lock().map(|mut queries| std::mem::take(&mut *queries)).unwrap_or_default();
        autolive_live::log(|| {
            format!("checked: {}", autolive_image::dump::checked_bodies(&self.db, &queries).join(" "))
        });
    }
}
