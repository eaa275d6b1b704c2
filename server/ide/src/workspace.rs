//! All the programs that an editor has to do with, and which of them answers for each file.
//!
//! Each program has a database of its own. Only those that were used last keep it, so a folder of a thousand scripts
//! costs little more than one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use autolive_base::{BUILTIN, Database, Db, Files, Interrupt, MANIFEST};

use crate::{Project, Target};

/// Besides those that have an open file, or are running.
const MOST_IDLE: usize = 4;
const MOST_STRAYS: usize = 1000;

#[derive(Default)]
struct Program {
    project: Option<Project>,
    /// Its modules and their manifests.
    members: Vec<PathBuf>,
    /// Whether `members` has been brought up to date since the last change.
    is_listed: bool,
    /// While it has no database: every path that it had asked for.
    asked: HashSet<PathBuf>,
    last_used: u64,
}

pub struct Workspace {
    source: Arc<dyn Files>,
    interrupt: Interrupt,
    /// By entry file.
    programs: BTreeMap<PathBuf, Program>,
    homes: HashMap<PathBuf, PathBuf>,
    /// The files in the editor's folders, and those that it has open.
    found: BTreeSet<PathBuf>,
    open: BTreeSet<PathBuf>,
    running: Option<PathBuf>,
    /// Those of the program that was last asked about.
    strays: Option<(PathBuf, Vec<PathBuf>)>,
    /// Whether `homes` must be worked out again.
    is_unsettled: bool,
    /// The programs whose diagnostics may have changed.
    pub stale: BTreeSet<PathBuf>,
    clock: u64,
    has_losses: bool,
}

fn is_main(entry: &Path) -> bool {
    entry.ends_with("main.at") || entry.ends_with(autolive_zio_db::MAIN)
}

impl Workspace {
    pub fn new(source: Arc<dyn Files>, interrupt: Interrupt) -> Workspace {
        let (programs, homes, found, open, stale) = Default::default();
        Workspace {
            source,
            interrupt,
            programs,
            homes,
            found,
            open,
            running: None,
            strays: None,
            is_unsettled: false,
            stale,
            clock: 0,
            has_losses: false,
        }
    }

    pub fn edit_found(&mut self, edit: impl FnOnce(&mut BTreeSet<PathBuf>)) {
        edit(&mut self.found);
        self.is_unsettled = true;
    }

    /// At or below the path.
    pub fn has_found(&self, path: &Path) -> bool {
        self.found.range(path.to_owned()..).next().is_some_and(|first| first.starts_with(path))
    }

    pub fn set_open(&mut self, path: &Path, is_open: bool) {
        _ = if is_open && !path.starts_with(BUILTIN) {
            self.open.insert(path.to_owned())
        } else {
            self.open.remove(path)
        };
        self.stale.extend(self.homes.get(path).cloned());
        self.is_unsettled |= !self.found.contains(path);
    }

    /// A running program answers for all of its files.
    pub fn set_running(&mut self, entry: Option<PathBuf>) {
        (self.running, self.is_unsettled) = (entry, true);
    }

    /// Reads again what is at or below the paths.
    pub fn reload(&mut self, paths: &[PathBuf]) {
        for (entry, program) in &mut self.programs {
            let has_changed = match &mut program.project {
                Some(project) => project.reload(paths),
                None => paths.iter().any(|path| program.asked.contains(path)),
            };
            program.is_listed &= !has_changed;
            self.stale.extend(has_changed.then(|| entry.clone()));
        }
    }

    /// After a query has unwound.
    pub fn recover(&mut self) {
        self.programs.values_mut().flat_map(|program| &mut program.project).for_each(|project| project.db.recover());
    }

    pub fn project(&mut self, entry: &Path) -> &mut Project {
        if !self.programs.contains_key(entry) {
            self.stale.insert(entry.to_owned());
            self.is_unsettled = true;
        }
        self.clock += 1;
        if self.programs.get(entry).is_none_or(|program| program.project.is_none()) {
            self.shed_databases();
        }
        let program = self.programs.entry(entry.to_owned()).or_default();
        program.last_used = self.clock;
        program.project.get_or_insert_with(|| {
            let mut project = Project::new(self.source.clone(), entry);
            project.db.interrupt = self.interrupt.clone();
            project
        })
    }

    fn shed_databases(&mut self) {
        let busy: HashSet<_> = self.open.iter().filter_map(|path| self.homes.get(path)).chain(&self.running).collect();
        let is_idle = |(entry, program): &(&PathBuf, &mut Program)| program.project.is_some() && !busy.contains(entry);
        let mut idle: Vec<_> = self.programs.iter_mut().filter(is_idle).map(|(_, program)| program).collect();
        // The largest would take the longest to check again.
        idle.sort_by_key(|program| Reverse((program.members.len().max(1).ilog10(), program.last_used)));
        for program in idle.into_iter().skip(MOST_IDLE) {
            let db = program.project.take().map(|project| project.db);
            program.asked =
                db.iter().flat_map(|db| db.known_files().into_iter().map(|file| file.path(db).clone())).collect();
        }
    }

    /// The entry of the program that answers for the file. It looks no further than it must.
    pub fn home(&mut self, path: &Path) -> PathBuf {
        if let Some(home) = self.homes.get(path) {
            return home.clone();
        }
        if path.starts_with(BUILTIN) {
            let latest = self.programs.iter().max_by_key(|(_, program)| program.last_used);
            return latest.map_or_else(|| Path::new(BUILTIN).join("main.at"), |(entry, _)| entry.clone());
        }
        let home = self.nearest_program_with(path).unwrap_or_else(|| path.to_owned());
        self.project(&home);
        self.homes.insert(path.to_owned(), home.clone());
        self.is_unsettled = true;
        home
    }

    /// As far as it is known.
    pub fn known_home(&self, path: &Path) -> Option<&PathBuf> {
        self.homes.get(path)
    }

    fn nearest_program_with(&mut self, path: &Path) -> Option<PathBuf> {
        let folders = path.ancestors().skip(1).take(8);
        let script = |folder: &Path| Some(folder.join(autolive_zio_db::MAIN)).filter(|entry| entry.is_file());
        let entries = [
            folders.clone().filter(|_| autolive_base::is_zio(path)).find_map(script),
            folders.clone().find_map(Project::entry_in),
        ];
        entries
            .into_iter()
            .flatten()
            .find(|entry| entry == path || self.members(entry).iter().any(|member| member == path))
    }

    fn members(&mut self, entry: &Path) -> &[PathBuf] {
        if self.programs.get(entry).is_none_or(|program| !program.is_listed) {
            let is_new = self.programs.get(entry).is_none_or(|program| program.members.is_empty());
            self.project(entry);
            let program = self.programs.entry(entry.to_owned()).or_default();
            if let Some(Project { db, .. }) = &program.project {
                is_new.then(|| autolive_image::load(db));
                let members = autolive_image::sources(db).into_iter().map(|file| file.path(db));
                if !members.clone().map(|path| path.as_os_str()).eq(program.members.iter().map(|path| path.as_os_str()))
                {
                    (program.members, self.is_unsettled) = (members.cloned().collect(), true);
                }
            }
            program.is_listed = true;
        }
        &self.programs[entry].members
    }

    pub fn is_surveyed(&self) -> bool {
        !self.is_unsettled && self.programs.values().all(|program| program.is_listed)
    }

    /// Gives every file a home, and drops the programs that are no file's home.
    pub fn survey(&mut self) {
        let unlisted = self.programs.iter().filter(|(_, program)| !program.is_listed).map(|(entry, _)| entry.clone());
        Vec::from_iter(unlisted).iter().for_each(|entry| _ = self.members(entry));
        if !self.is_unsettled {
            return;
        }
        let wanted: BTreeSet<_> = self.found.union(&self.open).chain(&self.running).cloned().collect();
        let count = self.programs.len();
        self.programs.retain(|entry, _| wanted.contains(entry) || is_main(entry) && entry.is_file());
        self.has_losses |= self.programs.len() < count;
        let entries =
            wanted.iter().filter(|path| is_main(path)).chain(&self.running.clone()).cloned().collect::<Vec<_>>();
        entries.iter().for_each(|entry| _ = self.members(entry));
        self.adopt_orphans(&wanted);

        let mut homes = HashMap::<&PathBuf, &PathBuf>::new();
        let rank = |path: &Path, entry: &PathBuf| {
            let shared = entry.iter().zip(path).take_while(|(a, b)| a == b).count();
            let nearness = is_main(entry).then_some(shared);
            (self.running.as_ref() == Some(entry), nearness, self.programs[entry].members.len(), Reverse(entry.clone()))
        };
        for (entry, program) in
            self.programs.iter().filter(|(_, it)| it.members.iter().any(|path| wanted.contains(path)))
        {
            for path in &program.members {
                let home = homes.entry(path).or_insert(entry);
                if *home != entry && rank(path, entry) > rank(path, home) {
                    *home = entry;
                }
            }
        }
        let homes: HashMap<_, _> = homes.into_iter().map(|(path, home)| (path.clone(), home.clone())).collect();
        self.stale.extend(
            homes.iter().filter(|&(path, home)| self.homes.get(path) != Some(home)).map(|(_, home)| home.clone()),
        );
        let used: HashSet<_> = homes.values().collect();
        self.has_losses |= used.len() < self.programs.len();
        self.programs.retain(|entry, _| used.contains(entry));
        self.stale.retain(|entry| used.contains(entry));
        (self.homes, self.strays, self.is_unsettled) = (homes, None, false);
    }

    /// Makes programs for the files that are in none, starting with those that no other such file imports.
    fn adopt_orphans(&mut self, wanted: &BTreeSet<PathBuf>) {
        let mut housed: HashSet<_> = self.programs.values().flat_map(|program| &program.members).cloned().collect();
        let mut orphans: Vec<_> = wanted.iter().filter(|path| !housed.contains(*path)).collect();
        let Some(first) = orphans.first() else { return };
        let mut db = Database::new(self.source.clone(), first);
        db.interrupt = self.interrupt.clone();
        let imported = orphans.iter().flat_map(|path| autolive_image::imported_files(&db, db.file(path)));
        let imported: HashSet<_> = imported.map(|file| file.path(&db)).collect();
        orphans.sort_by_key(|path| (path.ends_with(MANIFEST), imported.contains(path)));
        for path in orphans {
            if !housed.contains(path) {
                let entry = self.nearest_program_with(path).unwrap_or_else(|| path.clone());
                housed.extend(self.members(&entry).iter().cloned());
            }
        }
    }

    pub fn entries(&self) -> Vec<PathBuf> {
        self.programs.keys().cloned().collect()
    }

    /// The files that a program answers for, with the open ones last.
    pub fn files_of(&self, entry: &Path) -> Vec<PathBuf> {
        let members = self.programs.get(entry).into_iter().flat_map(|program| program.members.iter().rev());
        let own =
            members.filter(|path| self.homes.get(*path).is_some_and(|home| home.as_os_str() == entry.as_os_str()));
        let (closed, open): (Vec<_>, Vec<_>) = own.cloned().partition(|path| !self.open.contains(path));
        [closed, open].concat()
    }

    /// Whether any program depends on what is at the path.
    pub fn depends_on(&self, path: &Path) -> bool {
        let knows = |project: &Project| project.db.known_file(path).is_some();
        self.programs.values().any(|program| program.project.as_ref().map_or(program.asked.contains(path), knows))
    }

    /// The entries of the programs that could use it. For a name of the library, that is only the file's own.
    pub fn users(&mut self, from: &Path, target: &Target) -> Vec<PathBuf> {
        self.survey();
        let has_it = |program: &Program| {
            target
                .definitions
                .iter()
                .any(|(path, _)| program.members.iter().any(|own| own.as_os_str() == path.as_os_str()))
        };
        let home = self.home(from);
        let others = self.programs.iter().filter(|&(entry, program)| *entry != home && has_it(program));
        [home.clone()].into_iter().chain(others.map(|(entry, _)| entry.clone())).collect()
    }

    /// The files that are not the program's own, and that it might import.
    pub fn strays(&mut self, entry: &Path) -> Vec<PathBuf> {
        let known = self.strays.take().filter(|(own, _)| own == entry && !self.is_unsettled);
        let found = known.unwrap_or_else(|| (entry.to_owned(), self.find_strays(entry)));
        self.strays.insert(found).1.clone()
    }

    fn find_strays(&self, entry: &Path) -> Vec<PathBuf> {
        let package = entry.ancestors().nth(2).unwrap_or(Path::new(""));
        let near = [&self.found, &self.open]
            .map(|paths| paths.range(package.to_owned()..).take_while(|path| path.starts_with(package)));
        let is_stray = |path: &&PathBuf| self.homes.get(*path).is_none_or(|home| home.as_os_str() != entry.as_os_str());
        let strays = near.into_iter().flatten().filter(is_stray);
        strays.filter(|path| !path.ends_with(MANIFEST) && !is_main(path)).take(MOST_STRAYS).cloned().collect()
    }

    /// Tells whether a program has been dropped since the last call.
    pub fn take_losses(&mut self) -> bool {
        std::mem::take(&mut self.has_losses)
    }
}
