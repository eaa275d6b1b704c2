//! A Zio program that runs on the host, and whose definitions are swapped as it runs. The difference between the
//! script that it has confirmed and a new one is the patch.

pub(crate) mod driver;
pub(crate) mod host;
mod run;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_zio::Reload;

pub use run::Run;

use crate::Forecast;

#[derive(Debug)]
pub struct Script {
    /// Each comes before those that require it, so the entry is last.
    pub files: Vec<ScriptFile>,
    /// The file beside which modules are looked for.
    pub root: PathBuf,
}

#[derive(Debug)]
pub struct ScriptFile {
    pub path: PathBuf,
    pub text: Arc<str>,
    pub forms: Vec<TopForm>,
}

#[derive(Debug)]
pub struct TopForm {
    /// It stays the same while the form is edited. After a `#` it has its position among namesakes.
    pub name: String,
    /// Of the code that it expands to.
    pub hash: Hash,
    pub range: Range<usize>,
    pub role: FormRole,
}

#[derive(Debug, PartialEq, Eq)]
pub enum FormRole {
    /// Of a function, a macro, a class or an import. Running it again loses nothing.
    Definition,
    Method,
    Variable,
    /// The forms in it follow.
    Module {
        name: String,
        exports: String,
    },
    /// It only does something, which must not be done twice.
    Action,
}

#[derive(Default)]
pub(crate) struct Swap {
    pub reloads: Vec<Reload>,
    /// Of their forms.
    bytes: usize,
    pub fragments: Vec<String>,
    pub reinitialised: Vec<String>,
    /// Nothing can take a method out of a generic function.
    leftovers: Vec<String>,
    pub edits_setup: bool,
}

fn stem(name: &str) -> &str {
    name.split('#').next().unwrap_or(name)
}

impl Script {
    fn file(&self, path: &std::path::Path) -> Option<&ScriptFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// A file that is new is left to the `require` that names it.
    pub(crate) fn swap_to(&self, new: &Script) -> Swap {
        let mut swap = Swap::default();
        new.files.iter().filter_map(|new| Some((self.file(&new.path)?, new))).for_each(|(old, new)| swap.add(old, new));
        swap
    }
}

impl Swap {
    fn add(&mut self, old: &ScriptFile, new: &ScriptFile) {
        let mut unmatched: HashMap<_, _> = old.forms.iter().map(|form| (&*form.name, form)).collect();
        let (mut forms, mut replaced) = (Vec::<Range<usize>>::new(), HashSet::new());
        for form in &new.forms {
            let earlier = unmatched.remove(&*form.name);
            // A later definition of the name has to win again.
            let is_changed =
                earlier.is_none_or(|earlier| earlier.hash != form.hash) || replaced.contains(stem(&form.name));
            match &form.role {
                _ if !is_changed || forms.last().is_some_and(|module| module.contains(&form.range.start)) => continue,
                FormRole::Action => self.edits_setup = true,
                // Only its list of exports is its own, and running all of it again would reset its variables.
                FormRole::Module { name, exports } if earlier.is_some() => {
                    let (start, export) = (format!("(module {name} "), format!("(export {exports})"));
                    let forms = vec![Range { start: start.len(), end: start.len() + export.len() }];
                    self.reloads.push(Reload { path: new.path.clone(), text: format!("{start}{export})"), forms });
                    self.fragments.push(form.name.clone());
                }
                role => {
                    replaced.extend((*role != FormRole::Method).then(|| stem(&form.name)));
                    self.reinitialised
                        .extend((*role == FormRole::Variable && earlier.is_some()).then(|| form.name.clone()));
                    self.fragments.push(form.name.clone());
                    self.bytes += form.range.len();
                    forms.push(form.range.clone());
                }
            }
        }
        for gone in old.forms.iter().filter(|form| unmatched.contains_key(&*form.name)) {
            self.edits_setup |= gone.role == FormRole::Action;
            self.leftovers.extend((gone.role == FormRole::Method).then(|| stem(&gone.name).to_owned()));
        }
        self.reloads.extend((!forms.is_empty()).then(|| Reload {
            path: new.path.clone(),
            text: new.text.to_string(),
            forms,
        }));
    }

    /// What the user should know of it.
    pub(crate) fn notices(&self) -> Vec<String> {
        let restarted = self.reinitialised.iter().map(|name| format!("`{name}` starts again from its new value"));
        let unrun =
            self.edits_setup.then(|| "top-level code that is no definition was edited; restart to run it again".into());
        let left = self.leftovers.iter().map(|name| format!("the removed method `{name}` stays until a restart"));
        restarted.chain(unrun).chain(left).collect()
    }

    fn forecast(self) -> Forecast {
        let Swap { mut fragments, reinitialised, edits_setup, .. } = self;
        fragments.retain(|name| !reinitialised.contains(name));
        Forecast::Patch { fragments, migrated: Vec::new(), reinitialised, losses: Vec::new(), edits_setup }
    }
}
