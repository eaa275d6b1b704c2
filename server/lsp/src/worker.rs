//! The thread that owns the databases.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use autolive_base::{Db, Diagnostic as Problem, File, Files};
use autolive_ide::{Disk, Project, Watcher};
use serde_json::Value;
use tokio::sync::{mpsc::UnboundedSender, oneshot};
use tower_lsp_server::ls_types::*;

use crate::documents::{Document, Documents, Encoding, path_of};
use crate::session::Session;

pub(crate) enum Incoming {
    Initialise { root: Option<Uri>, is_utf8: bool },
    Open(TextDocumentItem),
    Change(DidChangeTextDocumentParams),
    Save(Uri, Instant),
    Close(Uri),
    ChangedOnDisk(Vec<PathBuf>, Instant),
    Fixes(Uri, Range, oneshot::Sender<CodeActionResponse>),
    Format(Uri, oneshot::Sender<Option<Vec<TextEdit>>>),
    Command(String, Vec<Value>, oneshot::Sender<anyhow::Result<()>>),
    Exit,
}

pub(crate) enum Outgoing {
    Diagnostics(Uri, Vec<Diagnostic>, Option<i32>),
    Event(Value),
    Message(MessageType, String),
    Question(String, Sender<bool>),
}

/// Saves that come within this time of each other make one patch.
const TOGETHER: Duration = Duration::from_millis(2);

pub(crate) struct Worker {
    pub outbox: UnboundedSender<Outgoing>,
    pub root: Option<PathBuf>,
    encoding: Encoding,
    pub documents: Arc<Documents>,
    /// By entry file.
    pub projects: HashMap<PathBuf, Project>,
    /// The project of each open document.
    pub homes: HashMap<PathBuf, PathBuf>,
    pub session: Option<Session>,
    watcher: Option<Watcher>,
    /// The documents whose diagnostics the editor waits for, and the projects whose others may have changed too.
    edited: BTreeSet<PathBuf>,
    stale: BTreeSet<PathBuf>,
    /// The files of those projects that are still to be checked, the next last. They go one at a time, so that the
    /// next keystroke waits for one file and not for a project.
    sweep: Vec<(PathBuf, File)>,
    /// For each project, the files that show diagnostics.
    shown: HashMap<PathBuf, HashMap<PathBuf, Vec<Diagnostic>>>,
}

impl Worker {
    pub(crate) fn new(queue: Sender<Incoming>, outbox: UnboundedSender<Outgoing>) -> Worker {
        let watcher = Watcher::new(move |paths, time| _ = queue.send(Incoming::ChangedOnDisk(paths, time)));
        let watcher = watcher
            .inspect_err(|error| _ = outbox.send(Outgoing::Message(MessageType::WARNING, format!("{error:#}"))))
            .ok();
        let (documents, projects, homes, edited, stale, sweep, shown) = Default::default();
        Worker {
            outbox,
            root: None,
            encoding: Encoding::default(),
            documents,
            projects,
            homes,
            session: None,
            watcher,
            edited,
            stale,
            sweep,
            shown,
        }
    }

    /// Messages come first, then the edited documents, then a patch, and the rest of the project last.
    pub(crate) fn run(mut self, inbox: &Receiver<Incoming>) {
        loop {
            let is_saving = self.session.as_ref().is_some_and(Session::has_save);
            let message = match () {
                () if !self.edited.is_empty() => inbox.try_recv().ok(),
                () if is_saving => inbox.recv_timeout(TOGETHER).ok(),
                () if !self.stale.is_empty() || !self.sweep.is_empty() => inbox.try_recv().ok(),
                () => Some(inbox.recv().unwrap_or(Incoming::Exit)),
            };
            if matches!(message, Some(Incoming::Exit)) {
                return;
            }
            let step = std::panic::AssertUnwindSafe(|| match message {
                Some(message) => self.handle(message),
                None if let Some(path) = self.edited.pop_first() => self.publish_document(&path),
                None if is_saving => self.patch(),
                None if let Some(entry) = self.stale.pop_first() => self.start_sweep(&entry),
                None => self.sweep_one(),
            });
            if std::panic::catch_unwind(step).is_err() {
                _ = self.outbox.send(Outgoing::Message(
                    MessageType::ERROR,
                    "autolive met a fault of its own; its log has the details".into(),
                ));
            }
        }
    }

    fn handle(&mut self, message: Incoming) {
        match message {
            Incoming::Initialise { root, is_utf8 } => {
                (self.root, self.encoding) = (root.as_ref().and_then(path_of), Encoding { is_utf8 })
            }
            Incoming::Open(TextDocumentItem { uri, version, text, .. }) => {
                let Some(path) = path_of(&uri) else { return };
                let is_dirty = autolive_base::Content::text(&text) != Disk.read(&path);
                self.documents.all().insert(path.clone(), Document { uri, version, text, is_dirty });
                self.reload(std::slice::from_ref(&path));
                let home = self.home_of(&path);
                self.stale.insert(home.clone());
                self.homes.insert(path.clone(), home);
                self.edited.insert(path);
            }
            Incoming::Change(DidChangeTextDocumentParams { text_document, content_changes }) => {
                let Some(path) = path_of(&text_document.uri) else { return };
                if let Some(document) = self.documents.all().get_mut(&path) {
                    content_changes.into_iter().for_each(|change| self.encoding.apply(&mut document.text, change));
                    (document.version, document.is_dirty) = (text_document.version, true);
                }
                self.reload(std::slice::from_ref(&path));
                self.edited.insert(path);
            }
            Incoming::Save(uri, time) => {
                let Some(path) = path_of(&uri) else { return };
                self.documents.all().get_mut(&path).into_iter().for_each(|document| document.is_dirty = false);
                self.note_save(&[path], time, true);
            }
            Incoming::Close(uri) => {
                let Some(path) = path_of(&uri) else { return };
                self.documents.all().remove(&path);
                self.reload(std::slice::from_ref(&path));
                self.stale.extend(self.homes.remove(&path));
            }
            Incoming::ChangedOnDisk(paths, time) => {
                for path in &paths {
                    let differs = self.documents.read(path) != Disk.read(path);
                    self.documents.all().get_mut(path).into_iter().for_each(|document| document.is_dirty = differs);
                }
                self.reload(&paths);
                self.note_save(&paths, time, false);
            }
            Incoming::Fixes(uri, range, reply) => _ = reply.send(self.fixes(&uri, range).unwrap_or_default()),
            Incoming::Format(uri, reply) => _ = reply.send(self.format(&uri)),
            Incoming::Command(name, arguments, reply) => _ = reply.send(self.command(&name, &arguments)),
            Incoming::Exit => {}
        }
    }

    fn reload(&mut self, paths: &[PathBuf]) {
        self.stale.extend(
            self.projects.iter_mut().filter_map(|(entry, project)| project.reload(paths).then(|| entry.clone())),
        );
    }

    pub(crate) fn project(&mut self, entry: &Path) -> &mut Project {
        self.projects.entry(entry.to_owned()).or_insert_with(|| Project::new(self.documents.clone(), entry))
    }

    /// The entry of the program that the file is part of: one that is open, or the nearest `main.at`, or else itself.
    fn home_of(&mut self, path: &Path) -> PathBuf {
        let includes = |project: &Project| {
            let db = &project.db;
            path.ends_with(autolive_image::MANIFEST) && db.known_file(path).is_some()
                || autolive_image::files(db).iter().any(|file| file.path(db) == path)
        };
        let open = self.projects.iter().filter(|(_, project)| includes(project)).map(|(entry, _)| entry).min().cloned();
        open.unwrap_or_else(|| {
            let nearest = path.ancestors().skip(1).take(8).find_map(Project::entry_in);
            let found = nearest.filter(|entry| entry == path || includes(self.project(entry)));
            self.stale.extend(self.projects.keys().cloned());
            let entry = found.unwrap_or_else(|| path.to_owned());
            self.project(&entry);
            entry
        })
    }

    fn convert(&self, db: &dyn Db, problem: &Problem) -> Diagnostic {
        let related = problem.labels.iter().filter_map(|label| {
            let location =
                Location::new(self.documents.uri(label.place.file.path(db))?, self.encoding.range(db, label.place));
            Some(DiagnosticRelatedInformation { location, message: label.message.clone() })
        });
        Diagnostic {
            range: self.encoding.range(db, problem.place),
            severity: Some(if problem.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            code: Some(NumberOrString::String(problem.code.to_string())),
            source: Some("autolive".into()),
            message: problem
                .help
                .as_ref()
                .map_or_else(|| problem.message.clone(), |help| format!("{}\nhelp: {help}", problem.message)),
            related_information: Some(related.collect()),
            ..Default::default()
        }
    }

    /// Sends them if they have changed, or if the editor waits for them.
    fn publish(&mut self, entry: &Path, file: File, problems: bool, is_awaited: bool) {
        let Some(db) = self.projects.get(entry).map(|project| &project.db) else { return };
        let problems = if problems { autolive_image::diagnostics(db, file) } else { &[] };
        let diagnostics: Vec<_> = problems.iter().map(|problem| self.convert(db, problem)).collect();
        let shown = self.shown.entry(entry.to_owned()).or_default();
        if is_awaited || shown.remove(file.path(db)).unwrap_or_default() != diagnostics {
            let version = self.documents.all().get(file.path(db)).map(|document| document.version);
            self.documents
                .uri(file.path(db))
                .map(|uri| self.outbox.send(Outgoing::Diagnostics(uri, diagnostics.clone(), version)));
        }
        shown.insert(file.path(db).clone(), diagnostics);
    }

    fn publish_document(&mut self, path: &Path) {
        let Some(entry) = self.homes.get(path).cloned() else { return };
        let file = self.project(&entry).db.file(path);
        self.publish(&entry, file, true, true);
        self.project(&entry).log_checks();
    }

    fn sweep_one(&mut self) {
        let Some((entry, file)) = self.sweep.pop() else { return };
        self.publish(&entry, file, true, false);
        if self.sweep.last().is_none_or(|(next, _)| *next != entry) {
            self.watch(&entry);
        }
        // No file of the old database may be left in the sweep.
        if self.sweep.is_empty() && self.projects.get_mut(&entry).is_some_and(Project::renew_if_overgrown) {
            self.stale.insert(entry);
        }
    }

    /// Open files go first.
    fn start_sweep(&mut self, entry: &Path) {
        self.sweep.retain(|(own, _)| own != entry);
        let Some(db) = self.projects.get(entry).map(|project| &project.db) else { return };
        let open: Vec<_> =
            self.homes.iter().filter(|(_, home)| *home == entry).map(|(path, _)| db.file(path)).collect();
        let is_wanted = !open.is_empty() || self.session.as_ref().is_some_and(|session| session.entry == entry);
        let mut files: Vec<_> =
            if is_wanted { autolive_image::files(db).iter().copied().chain(open).collect() } else { Vec::new() };
        // A file that is open elsewhere gets its diagnostics from there.
        files.retain(|file| self.homes.get(file.path(db)).is_none_or(|home| home == entry));
        let shown = self
            .shown
            .get(entry)
            .into_iter()
            .flatten()
            .filter(|(path, shown)| !shown.is_empty() && !files.contains(&db.file(path)));
        for file in Vec::from_iter(shown.map(|(path, _)| db.file(path))) {
            self.publish(entry, file, false, false);
        }
        self.sweep.extend(files.into_iter().map(|file| (entry.to_owned(), file)));
        if !is_wanted {
            self.projects.remove(entry);
            self.shown.remove(entry);
        }
    }

    pub(crate) fn watch(&mut self, entry: &Path) {
        let Some((watcher, project)) = self.watcher.as_mut().zip(self.projects.get(entry)) else { return };
        project.log_checks();
        match watcher.follow(&project.db) {
            Ok(folders) => self.reload(&folders),
            Err(error) => _ = self.outbox.send(Outgoing::Message(MessageType::WARNING, format!("{error:#}"))),
        }
    }

    /// A syntax error gives no edits and no message, since it is already underlined.
    fn format(&self, uri: &Uri) -> Option<Vec<TextEdit>> {
        let (path, documents) = (path_of(uri)?, self.documents.all());
        let text = &documents.get(&path)?.text;
        Some(self.encoding.edits(text, autolive_ide::format::edits(&path, text).ok()?))
    }

    fn fixes(&self, uri: &Uri, within: Range) -> Option<CodeActionResponse> {
        let path = path_of(uri)?;
        let db = &self.projects.get(self.homes.get(&path)?)?.db;
        let action = |problem: &Problem| {
            let (fix, diagnostic) = (problem.fix.as_ref()?, self.convert(db, problem));
            let edit = TextEdit::new(self.encoding.range(db, fix.place), fix.replacement.clone());
            (diagnostic.range.start <= within.end && within.start <= diagnostic.range.end).then(|| {
                CodeActionOrCommand::CodeAction(CodeAction {
                    title: if fix.replacement.is_empty() {
                        "Remove it".to_owned()
                    } else {
                        format!("Change it to `{}`", fix.replacement)
                    },
                    kind: Some(CodeActionKind::QUICKFIX),
                    diagnostics: Some(vec![diagnostic]),
                    edit: Some(WorkspaceEdit::new(HashMap::from([(uri.clone(), vec![edit])]))),
                    ..Default::default()
                })
            })
        };
        Some(autolive_image::diagnostics(db, db.file(&path)).iter().filter_map(action).collect())
    }
}
