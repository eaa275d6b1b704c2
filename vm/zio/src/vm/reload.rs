//! Running some forms of a file again, in a program that keeps running.

use std::ops::Range;
use std::sync::Arc;

use smol_str::SmolStr;

use super::eval::File;
use super::{Fault, Global, Namespace, Outcome, Vm};
use crate::code::Code;
use crate::expand::{Failure, ModuleForm, Unit};
use crate::heap::Gc;
use crate::source::SourceFile;
use crate::value::Value;
use crate::{Reload, deep};

/// The forms that were asked for, each with its namespace.
#[derive(Default)]
struct Selection {
    forms: Vec<(Code, Gc<Namespace>)>,
    /// The exports in the heads of modules that run again as a whole.
    exports: Vec<(Gc<Namespace>, SmolStr)>,
}

/// The globals that a reload has defined so far, each with the value that it had, or `Unbound`.
pub(super) type Journal = Vec<(Gc<Global>, Value)>;

/// A file that is still running, and the definitions that reloads have brought since it was read.
pub(super) struct Unfinished {
    pub(super) file: Arc<SourceFile>,
    pub(super) newer: Vec<Newer>,
}

#[derive(Clone)]
pub(super) struct Newer {
    code: Code,
    file: File,
    namespace: u64,
}

/// The head and the name of a form such as `(defn f ...)`.
fn label(code: &Code) -> Option<[&SmolStr; 2]> {
    let [head, name, ..] = code.as_list()? else { return None };
    Some([&head.ident()?.name, &name.ident()?.name]).filter(|[head, _]| head.starts_with("def"))
}

impl Vm {
    /// What to run for a form of a file, if reloads have overtaken it. Its old text would undo them.
    pub(super) fn newer_forms(&self, form: &Code, namespace: Gc<Namespace>, file: &File) -> Vec<(Code, File)> {
        let is_this = |it: &&Unfinished| file.as_ref().is_some_and(|file| Arc::ptr_eq(file, &it.file));
        let newer = self.unfinished.iter().rfind(is_this).into_iter().flat_map(|it| &it.newer);
        let namesakes = newer.filter(|it| it.namespace == namespace.id && label(&it.code) == label(form));
        namesakes.map(|it| (it.code.clone(), it.file.clone())).collect()
    }

    pub(super) fn has_reload(&self) -> bool {
        self.is_main && self.journal.is_none() && self.family.has_posts()
    }

    pub(super) fn serve_reloads(&mut self) -> Outcome<()> {
        while self.has_reload()
            && let Some((reloads, done)) = self.family.take_post()
        {
            self.journal = Some(Vec::new());
            let debugger = self.embedding.debugger.take();
            let result = self.unmetered(|vm| vm.attempt(|vm| vm.run_again(&reloads)));
            (self.journal, self.embedding.debugger) = (None, debugger);
            match result {
                Ok(result) => done(result.map_err(|condition| condition.error.borrow().clone())),
                Err(fault) => {
                    done(Err(fault.unstoppable_error()));
                    return Err(fault);
                }
            }
        }
        Ok(())
    }

    /// Gives the names of the functions that were replaced, but whose old code still has a frame.
    fn run_again(&mut self, reloads: &[Reload]) -> Outcome<Vec<String>> {
        let (mut namespaces, mut selection, mut overtaken) = (Vec::new(), Selection::default(), Vec::new());
        // Each form runs before the next is expanded, as in a file: a macro may call a function that has just changed.
        let result: Outcome<()> = reloads.iter().try_for_each(|reload| {
            let Some(mut namespace) = self.namespace_of_file(&reload.path) else { return Ok(()) };
            let source = SourceFile::new(&reload.path, &reload.text);
            let (forms, file) = (source.read()?, Some(source));
            self.select(&forms, &reload.forms, Ok(&mut namespace), &mut selection)?;
            for (code, namespace) in std::mem::take(&mut selection.forms) {
                namespaces.push(namespace);
                let unit = self.expand_again(&code, namespace, &file)?;
                self.places.push(namespace);
                let ran = self.run_unit(&unit, namespace, None);
                self.places.pop();
                ran?;
                // Of several definitions of one name there is no telling which this is. Methods are all run again.
                let namesakes = forms.iter().flat_map(Code::descendants).filter(|other| label(other) == label(&code));
                if label(&code).is_some_and(|[head, _]| head == "defmethod" || namesakes.count() == 1) {
                    overtaken.push((&reload.path, Newer { code, file: file.clone(), namespace: namespace.id }));
                }
            }
            Ok(())
        });
        // What a module that was loaded on the way has defined stays, since that module does.
        let mut journal = self.journal.replace(Vec::new()).unwrap_or_default();
        journal.retain(|(global, _)| namespaces.contains(&global.namespace));
        if let Err(fault) = result {
            journal.into_iter().rev().for_each(|(global, value)| self.restore(global, value));
            return Err(fault);
        }
        selection.exports.iter().for_each(|(module, name)| self.export(*module, [name]));
        for (path, newer) in overtaken {
            let Some(index) = self.unfinished.iter().rposition(|it| self.is_same_file(&it.file.path, path)) else {
                continue;
            };
            let known = &mut self.unfinished[index].newer;
            if newer.code.operands_of("defmethod").is_none() {
                known.retain(|old| old.namespace != newer.namespace || label(&old.code) != label(&newer.code));
            }
            known.push(newer);
        }
        let is_running = |old: &Value| matches!(old, Value::Closure(old) if self.frames.iter().any(|&it| self.function_of(it) == Some(old.function)));
        Ok(journal.iter().filter(|(_, old)| is_running(old)).map(|(global, _)| global.name.to_string()).collect())
    }

    fn expand_again(&mut self, code: &Code, namespace: Gc<Namespace>, file: &File) -> Outcome<Unit> {
        self.expanding(namespace, file, code.site, |expander| {
            let unit = expander.unit(code);
            let failure = expander.notes.failures.first();
            failure.map_or(Ok(unit), |(site, failure, _)| Err(Failure { site: Some(*site), ..failure.clone() }))
        })
    }

    /// Finds the forms that start in the ranges, following the file through `do`, `module` and `in-package`. The scope
    /// is an error inside a module that the program has not run.
    fn select(
        &mut self,
        forms: &[Code],
        ranges: &[Range<usize>],
        mut scope: Result<&mut Gc<Namespace>, &str>,
        selection: &mut Selection,
    ) -> Outcome<()> {
        const ALL: &[Range<usize>] = std::slice::from_ref(&(0..usize::MAX));
        for form in forms {
            let is_selected = ranges.iter().any(|range| range.contains(&(form.site.at as usize)));
            let inner_ranges = if is_selected { ALL } else { ranges };
            let current = scope.as_deref().copied().map_err(|module| *module);
            let module = ModuleForm::of(form).ok().flatten();
            let mut running = module.as_ref().and_then(|module| self.module(current.ok()?, module.name));
            if let Some(inner) = form.operands_of("do") {
                deep(|| self.select(inner, inner_ranges, scope.as_deref_mut().map_err(|module| *module), selection))?;
            } else if let Some(module) = module.filter(|_| running.is_some() || !is_selected) {
                selection.exports.extend(module.exports.iter().filter_map(|(name, _)| Some((running?, name.clone()))));
                deep(|| self.select(module.body, inner_ranges, running.as_mut().ok_or(module.name), selection))?;
            } else if let (Some([name]), Ok(scope)) = (form.operands_of("in-package"), &mut scope) {
                **scope = name.name().map_or(**scope, |name| self.declare_package(**scope, name));
            } else if is_selected {
                let namespace = current.map_err(|module| Fault::error(format!("module {module} has not run")))?;
                selection.forms.push((form.clone(), namespace));
            }
        }
        Ok(())
    }
}
