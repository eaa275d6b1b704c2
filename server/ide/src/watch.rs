//! Tells when a project's files have been saved.
//!
//! It watches folders, since editors save by renaming, and it waits for a save to be whole, since some truncate first.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use autolive_base::{Content, Database, Files};
use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::Disk;

/// Files that are saved within this time of each other are saved together.
const TOGETHER: Duration = Duration::from_millis(2);
/// How long a file may look half saved before it is taken as it is.
const UNFINISHED: Duration = Duration::from_millis(300);

/// Files that were saved together, as they were when each was whole.
pub struct Save {
    files: Vec<(PathBuf, Content)>,
    /// When the last was saved.
    pub time: Instant,
}

impl Save {
    /// Leaves out a file that has been touched since. It may be half written now, and another save will tell of it.
    pub fn files(&self) -> impl Iterator<Item = &(PathBuf, Content)> {
        self.files.iter().filter(|(path, content)| Disk.read(path) == *content)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.files().map(|(path, _)| path.clone()).collect()
    }
}

pub struct Watcher {
    inner: RecommendedWatcher,
    folders: HashSet<PathBuf>,
    /// The files that matter, and the missing folders on the way to some of them.
    paths: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Watcher {
    /// `saved` is called on another thread.
    pub fn new(saved: impl Fn(Save) + Send + 'static) -> Result<Watcher> {
        let ((sender, events), paths) = (mpsc::channel(), Arc::<Mutex<HashSet<PathBuf>>>::default());
        let wanted = paths.clone();
        let forward = move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            let is_open = match event.kind {
                EventKind::Access(AccessKind::Close(AccessMode::Write)) => false,
                EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)) => return,
                // Only Linux goes on to say when the writer has closed it.
                EventKind::Modify(ModifyKind::Data(_)) | EventKind::Create(CreateKind::File) => {
                    cfg!(target_os = "linux")
                }
                _ => false,
            };
            let wanted = wanted.lock().unwrap_or_else(PoisonError::into_inner);
            let paths = if event.need_rescan() {
                wanted.iter().collect()
            } else {
                Vec::from_iter(event.paths.iter().filter(|path| wanted.contains(*path)))
            };
            paths.into_iter().for_each(|path| _ = sender.send((path.clone(), is_open)));
        };
        let inner = notify::recommended_watcher(forward).context("cannot watch for changes")?;
        std::thread::spawn(move || std::iter::from_fn(|| next_save(&events)).for_each(saved));
        Ok(Watcher { inner, folders: HashSet::new(), paths })
    }

    /// Also watches the files that the database has come to know. Gives the new folders, where a save may have come first.
    pub fn follow(&mut self, db: &Database) -> Result<Vec<PathBuf>> {
        let mut added = Vec::new();
        for file in db.known_files() {
            let (path, mut paths) = (file.path(db), self.paths.lock().unwrap_or_else(PoisonError::into_inner));

            let is_watched = |folder: &Path| self.folders.contains(folder);
            if paths.contains(path) && path.parent().is_some_and(is_watched) {
                continue;
            }
            let folder = path.ancestors().skip(1).find(|folder| is_watched(folder) || folder.is_dir());
            paths.extend(path.ancestors().take_while(|&step| Some(step) != folder).map(Path::to_owned));
            drop(paths);
            let is_far_manifest = path.ends_with(autolive_base::MANIFEST) && !file.exists(db);
            if let Some(folder) = folder.filter(|&folder| !is_far_manifest && self.folders.insert(folder.to_owned())) {
                self.inner
                    .watch(folder, RecursiveMode::NonRecursive)
                    .with_context(|| format!("cannot watch {}", folder.display()))?;
                added.push(folder.to_owned());
            }
        }
        Ok(added)
    }

    /// Lets go of the files that no longer matter, and of the folders that hold no others.
    pub fn retain(&mut self, matters: impl Fn(&Path) -> bool) {
        let mut paths = self.paths.lock().unwrap_or_else(PoisonError::into_inner);
        paths.retain(|path| !crate::is_source(path) || matters(path));
        let needed: HashSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        let unneeded: Vec<_> = self.folders.extract_if(|folder| !needed.contains(folder.as_path())).collect();
        drop(paths);
        unneeded.iter().for_each(|folder| _ = self.inner.unwatch(folder));
    }
}

fn next_save(events: &Receiver<(PathBuf, bool)>) -> Option<Save> {
    // A file has no content here while it is open.
    let mut files = BTreeMap::new();
    let (mut event, start) = (events.recv().ok()?, Instant::now());
    loop {
        let ((path, is_open), time) = (event, Instant::now());
        let content = (!is_open).then(|| Disk.read(&path));
        files.insert(path, content);
        let is_unfinished = files.iter().any(|(path, content)| match content {
            None | Some(Content::Missing) => !path.is_dir(),
            Some(Content::Text(text)) => text.is_empty(),
            Some(Content::Unreadable(_)) => false,
        });
        // A file that is written without pause must not put a patch off for ever.
        match events.recv_timeout(if is_unfinished { UNFINISHED } else { TOGETHER }) {
            Ok(next) if start.elapsed() < UNFINISHED * 10 => event = next,
            late => {
                files.extend(late.ok().map(|(path, _)| (path, None)));
                let settle = |(path, content): (PathBuf, Option<Content>)| {
                    let content = content.unwrap_or_else(|| Disk.read(&path));
                    (path, content)
                };
                return Some(Save { files: files.into_iter().map(settle).collect(), time });
            }
        }
    }
}
