//! Keeps the editor's diagnostics up to date, by pushing them or by telling it to pull.
//!
//! An edited document goes first. The rest are swept a file at a time, open ones first, so that the next request waits
//! for one file and not for a project.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use autolive_base::{BUILTIN, Code, Diagnostic as Problem, Hash, in_parallel};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tower_lsp_server::ls_types::*;

use crate::documents::path_of;
use crate::outbox::{Outgoing, Refresh};
use crate::view::View;
use crate::worker::Worker;

/// Files that have never been checked go on all cores, this many at a time.
const COLD_BATCH: usize = 16;
const PROGRESS: &str = "check";

#[derive(Default)]
pub(crate) struct Diagnostics {
    /// The documents for which the editor waits.
    pub awaited: BTreeSet<PathBuf>,
    /// The program that is being swept, and the files that are left, with the next last.
    sweep: Option<(PathBuf, Vec<PathBuf>)>,
    /// What the editor has been told, or will learn at its next pull. Files with none are left out.
    known: HashMap<PathBuf, Vec<Diagnostic>>,
    /// Whether it pulls those of closed files too.
    pulls_workspace: bool,
    /// Answered once the sweep is done.
    pulls: Vec<(WorkspaceDiagnosticParams, oneshot::Sender<Value>)>,
    /// The files that have changed since the last sweep ended.
    changed: HashSet<PathBuf>,
    shows_progress: bool,
    /// A survey that has met a fault is not tried again until something changes.
    is_stuck: bool,
}

impl Diagnostics {
    pub(crate) fn note_change(&mut self, paths: &[PathBuf]) {
        self.changed.extend(paths.iter().cloned());
        self.is_stuck = false;
    }
}

impl View<'_> {
    pub(crate) fn diagnostic(self, problem: &Problem) -> Diagnostic {
        let related = problem.labels.iter().filter_map(|label| {
            Some(DiagnosticRelatedInformation { location: self.location(label.place)?, message: label.message.clone() })
        });
        let is_needless = matches!(problem.code, Code::UnusedName | Code::UnusedImport | Code::Unreachable);
        Diagnostic {
            range: self.range(problem.place.file, problem.place.range),
            severity: Some(if problem.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
            code: Some(NumberOrString::String(problem.code.to_string())),
            source: Some("autolive".into()),
            message: problem.message.clone()
                + &problem.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default(),
            related_information: Some(related.collect()),
            tags: is_needless.then(|| vec![DiagnosticTag::UNNECESSARY]),
            ..Default::default()
        }
    }
}

fn report(diagnostics: &[Diagnostic], previous: Option<&str>) -> Value {
    let items = json!(diagnostics);
    let id = format!("{:?}", Hash::of(&items.to_string()));
    if previous == Some(&id) {
        json!({ "kind": "unchanged", "resultId": id })
    } else {
        json!({ "kind": "full", "resultId": id, "items": items })
    }
}

impl Worker {
    fn diagnose(&mut self, path: &Path) -> Vec<Diagnostic> {
        if path.starts_with(BUILTIN) {
            return Vec::new();
        }
        let trap =
            self.session.as_ref().and_then(|session| session.board.trap.clone()).filter(|trap| trap.path == path);
        let (view, file) = self.file_at(path);
        let problems = autolive_image::diagnostics(view.db, file).iter().map(|problem| view.diagnostic(problem));
        problems.chain(trap.and_then(|trap| trap.diagnostic(view, file))).collect()
    }

    fn is_pulled(&self, path: &Path) -> bool {
        self.abilities.pulls_diagnostics
            && (self.diagnostics.pulls_workspace || self.documents.all().contains_key(path))
    }

    fn push(&self, path: &Path, diagnostics: Vec<Diagnostic>) {
        let version = self.documents.all().get(path).map(|document| document.version);
        self.documents
            .uri(path)
            .into_iter()
            .for_each(|uri| self.outbox.send(Outgoing::Diagnostics(uri, diagnostics.clone(), version)));
    }

    /// Tells whether they have changed.
    fn remember(&mut self, path: &Path, diagnostics: &[Diagnostic]) -> bool {
        let known = &mut self.diagnostics.known;
        let old = if diagnostics.is_empty() {
            known.remove(path)
        } else {
            known.insert(path.to_owned(), diagnostics.to_vec())
        };
        old.unwrap_or_default() != diagnostics
    }

    fn update(&mut self, path: &Path, diagnostics: Vec<Diagnostic>) {
        match self.remember(path, &diagnostics) {
            true if self.is_pulled(path) => self.refresh(Refresh::Diagnostics),
            true => self.push(path, diagnostics),
            false => {}
        }
    }

    /// Before a document is opened or closed. An editor keeps what it pulls apart from what is pushed.
    pub(crate) fn hand_over(&mut self, path: &Path) {
        if self.abilities.pulls_diagnostics && self.diagnostics.known.remove(path).is_some() && !self.is_pulled(path) {
            self.push(path, Vec::new());
        }
    }

    pub(crate) fn await_diagnostics(&mut self, path: PathBuf) {
        self.diagnostics.awaited.extend((!self.abilities.pulls_diagnostics).then_some(path));
    }

    pub(crate) fn publish_awaited(&mut self, path: &Path) {
        let diagnostics = self.diagnose(path);
        self.remember(path, &diagnostics);
        self.push(path, diagnostics);
        self.diagnostics.awaited.remove(path);
        let entry = self.workspace.home(path);
        self.workspace.project(&entry).log_checks();
    }

    pub(crate) fn pull_document(&mut self, params: &DocumentDiagnosticParams) -> Value {
        let Some(path) = path_of(&params.text_document.uri) else { return report(&[], None) };
        let diagnostics = self.diagnose(&path);
        self.is_pulled(&path).then(|| self.remember(&path, &diagnostics));
        report(&diagnostics, params.previous_result_id.as_deref())
    }

    pub(crate) fn pull_workspace(&mut self, params: WorkspaceDiagnosticParams, reply: oneshot::Sender<Value>) {
        let pushed =
            self.diagnostics.known.keys().filter(|path| self.abilities.pulls_diagnostics && !self.is_pulled(path));
        pushed.for_each(|path| self.push(path, Vec::new()));
        self.diagnostics.pulls_workspace = true;
        self.diagnostics.pulls.push((params, reply));
    }

    fn workspace_report(&self, params: &WorkspaceDiagnosticParams) -> Value {
        let previous = params.previous_result_ids.iter().filter_map(|it| Some((path_of(&it.uri)?, it.value.as_str())));
        let (previous, known): (HashMap<_, _>, _) = (previous.collect(), &self.diagnostics.known);
        let item = |path: &PathBuf| {
            let mut item = report(known.get(path).map_or(&[], Vec::as_slice), previous.get(path).copied());
            item["version"] = json!(self.documents.all().get(path).map(|document| document.version));
            item["uri"] = json!(self.documents.uri(path)?);
            Some(item)
        };
        json!({ "items": Vec::from_iter(BTreeSet::from_iter(known.keys().chain(previous.keys())).into_iter().filter_map(item)) })
    }

    fn is_swept(&self) -> bool {
        self.diagnostics.is_stuck
            || self.diagnostics.sweep.is_none() && self.workspace.stale.is_empty() && self.workspace.is_surveyed()
    }

    pub(crate) fn has_sweeping(&self) -> bool {
        let Diagnostics { pulls, changed, shows_progress, .. } = &self.diagnostics;
        !self.is_swept() || *shows_progress || !changed.is_empty() || !pulls.is_empty() && self.folders.are_searched()
    }

    /// One short step of it.
    pub(crate) fn sweep(&mut self) {
        if self.is_swept() {
            return self.end_sweeping();
        }
        if !self.workspace.is_surveyed() {
            self.diagnostics.sweep.take().into_iter().for_each(|(entry, _)| _ = self.workspace.stale.insert(entry));
            self.workspace.survey();
            let homeless = self.diagnostics.known.keys().filter(|path| self.workspace.known_home(path).is_none());
            return Vec::from_iter(homeless.cloned()).iter().for_each(|path| self.update(path, Vec::new()));
        }
        match self.diagnostics.sweep.take() {
            Some((entry, _)) if self.workspace.stale.contains(&entry) => {}
            Some((entry, files)) if files.is_empty() => self.end_program(&entry),
            Some(sweep) => {
                self.diagnostics.sweep = Some(sweep);
                self.sweep_files()
            }
            None => {
                let open: Vec<_> =
                    self.documents.all().keys().filter_map(|path| self.workspace.known_home(path).cloned()).collect();
                let next = open.into_iter().find_map(|entry| self.workspace.stale.take(&entry));
                let next = next.or_else(|| self.workspace.stale.pop_first());
                self.diagnostics.sweep = next.map(|entry| (entry.clone(), self.workspace.files_of(&entry)));
            }
        }
    }

    fn sweep_files(&mut self) {
        let Some((entry, files)) = &self.diagnostics.sweep else { return };
        let project = self.workspace.project(entry);
        let is_cold = !project.is_warm;
        let (left, batch) = files.split_at(files.len().saturating_sub(if is_cold { COLD_BATCH } else { 1 }));
        if is_cold && self.abilities.progress && !left.is_empty() {
            if !std::mem::replace(&mut self.diagnostics.shows_progress, true) {
                self.outbox.begin(PROGRESS, "Checking");
            }
            self.outbox.report(PROGRESS, format!("{} files to go", files.len()));
        }
        if is_cold {
            let files: Vec<_> = batch.iter().map(|path| project.file(path)).collect();
            in_parallel(&project.db, &files, |db, &file| _ = autolive_image::diagnostics(db, file));
        }
        for path in batch.to_vec().iter().rev() {
            let diagnostics = self.diagnose(path);
            self.update(path, diagnostics);
            self.skip_in_sweep();
        }
    }

    pub(crate) fn skip_in_sweep(&mut self) {
        let skipped = self.diagnostics.sweep.as_mut().and_then(|(_, files)| files.pop());
        self.diagnostics.is_stuck = skipped.is_none();
    }

    fn end_program(&mut self, entry: &Path) {
        self.workspace.project(entry).is_warm = true;
        self.watch(entry);
        if self.workspace.project(entry).renew_if_overgrown() {
            self.workspace.stale.insert(entry.to_owned());
        }
    }

    fn end_sweeping(&mut self) {
        if std::mem::take(&mut self.diagnostics.shows_progress) {
            self.outbox.end(PROGRESS);
        }
        // An editor asks again by itself only for the document that has changed.
        let changed = std::mem::take(&mut self.diagnostics.changed);
        if self.documents.all().keys().any(|open| changed.iter().any(|path| path != open)) {
            [Refresh::Hints, Refresh::Tokens].into_iter().for_each(|what| self.refresh(what));
        }
        if self.workspace.take_losses() {
            self.watcher.iter_mut().for_each(|watcher| watcher.retain(|path| self.workspace.depends_on(path)));
        }
        if self.folders.are_searched() {
            for (params, reply) in std::mem::take(&mut self.diagnostics.pulls) {
                _ = reply.send(self.workspace_report(&params));
            }
        }
    }
}
