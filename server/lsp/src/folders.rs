//! The editor's folders, and the search of them for programs.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use serde_json::json;
use tower_lsp_server::ls_types::{FileEvent, MessageType, Registration, Uri};

use crate::documents::path_of;
use crate::outbox::Outgoing;
use crate::worker::Worker;

/// In one folder. Files beyond these are still served when they are opened or imported.
const MOST_FILES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Folders {
    pub paths: Vec<PathBuf>,
    /// They wait until the editor is ready to hear of what is in them.
    pub initial: Vec<Uri>,
    /// On threads of their own, since a folder may be a whole disk.
    searches: Vec<JoinHandle<Vec<PathBuf>>>,
}

impl Folders {
    fn hold(&self, path: &Path) -> bool {
        self.paths.iter().any(|folder| path.starts_with(folder))
    }

    pub(crate) fn are_searched(&self) -> bool {
        self.searches.is_empty()
    }
}

fn folder_of(uri: &Uri) -> Option<PathBuf> {
    let path = uri.to_file_path()?;
    Some(dunce::canonicalize(&path).unwrap_or_else(|_| path.into_owned()))
}

impl Worker {
    pub(crate) fn change_folders(&mut self, added: &[Uri], removed: &[Uri]) {
        let removed: Vec<_> = removed.iter().filter_map(folder_of).collect();
        self.folders.paths.retain(|folder| !removed.contains(folder));
        self.workspace.edit_found(|found| found.retain(|path| self.folders.hold(path)));
        for folder in added.iter().filter_map(folder_of) {
            self.folders.paths.push(folder.clone());
            self.search(folder);
        }
    }

    fn search(&mut self, folder: PathBuf) {
        let (queue, outbox) = (self.queue.clone(), self.outbox.clone());
        let search = std::thread::spawn(move || {
            let found: Vec<_> = autolive_ide::sources(&folder).flatten().take(MOST_FILES).collect();
            if found.len() == MOST_FILES {
                let text =
                    format!("only the first {MOST_FILES} source files in {} are checked unasked", folder.display());
                outbox.show(MessageType::WARNING, text);
            }
            let own = std::thread::current().id();
            queue.tell(move |worker| worker.end_searches(|search| search.thread().id() == own));
            found
        });
        self.folders.searches.push(search);
    }

    /// Waits for them, if it must.
    pub(crate) fn end_searches(&mut self, is_meant: impl Fn(&JoinHandle<Vec<PathBuf>>) -> bool) {
        for search in Vec::from_iter(self.folders.searches.extract_if(.., |search| is_meant(search))) {
            let paths = search.join().unwrap_or_default().into_iter().filter(|path| self.folders.hold(path));
            self.workspace.edit_found(|found| found.extend(paths));
        }
    }

    pub(crate) fn ask_for_file_events(&self) {
        let (method, created_or_deleted) = ("workspace/didChangeWatchedFiles", 5);
        // A folder that comes or goes takes its files with it, with no event for them.
        let watchers =
            json!([{ "globPattern": "**/*.{at,zio}" }, { "globPattern": "**/*", "kind": created_or_deleted }]);
        let register_options = Some(json!({ "watchers": watchers }));
        if self.abilities.watches_files {
            self.outbox.send(Outgoing::Register(Registration {
                id: method.into(),
                method: method.into(),
                register_options,
            }));
        }
    }

    /// These can come in the middle of a save, so patches are left to the server's own watcher.
    pub(crate) fn changed_files(&mut self, events: &[FileEvent]) {
        let paths: Vec<_> = events.iter().filter_map(|event| path_of(&event.uri)).collect();
        let paths = Vec::from_iter(paths.into_iter().filter(|path| self.note_presence(path)));
        if !paths.is_empty() {
            self.reload(&paths);
        }
    }

    /// Notes that a file or a folder has come or gone. Tells whether any program could care.
    pub(crate) fn note_presence(&mut self, path: &Path) -> bool {
        let is_hidden = |folder: &PathBuf| {
            let mut below = path.strip_prefix(folder).ok().map(Path::iter).into_iter().flatten();
            below.any(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || name == "target")
        };
        let is_searched = self.folders.hold(path) && !self.folders.paths.iter().any(is_hidden);
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() && is_searched => self.search(path.to_owned()),
            Ok(found)
                if found.is_file()
                    && is_searched
                    && autolive_ide::is_source(path)
                    && !self.workspace.has_found(path) =>
            {
                self.workspace.edit_found(|found| _ = found.insert(path.to_owned()))
            }
            Err(_) if self.workspace.has_found(path) => {
                self.workspace.edit_found(|found| found.retain(|own| !own.starts_with(path)))
            }
            _ => return autolive_ide::is_source(path),
        }
        true
    }
}
