//! Modules, packages and files.

use std::path::Path;
use std::sync::Arc;

use smol_str::SmolStr;

use super::eval::File;
use super::reload::Unfinished;
use super::{Fault, Namespace, Outcome, Role, Vm};
use crate::code::Code;
use crate::expand::ModuleForm;
use crate::heap::Gc;
use crate::source::SourceFile;
use crate::value::Value;
use crate::{Error, IoHost, Library, ModuleLoader};

impl Vm {
    /// The host, if code in the namespace may use it for `action`.
    pub(crate) fn host(&self, namespace: Gc<Namespace>, action: &str) -> Outcome<Arc<dyn IoHost>> {
        let place = match namespace.root().role {
            _ if self.sandbox.is_some() => "while expanding macros for analysis",
            Role::Sandbox => "in a sandbox",
            _ => return Ok(self.family.host.clone()),
        };
        Err(self.refuse(Error::new(format!("capability-denied: cannot {action} {place}"))))
    }

    /// The root of the innermost `sandbox-eval` that is running.
    pub(crate) fn running_sandbox(&self) -> Option<Gc<Namespace>> {
        self.places.iter().map(|place| place.root()).rfind(|root| root.role == Role::Sandbox)
    }

    fn loader(&self, action: &str) -> Outcome<Arc<dyn ModuleLoader>> {
        let loader = self.world.loader.clone();
        loader.ok_or_else(|| Fault::error(format!("capability-denied: cannot {action}: this context loads no files")))
    }

    /// Reads all of a file's text, and then runs it.
    pub(crate) fn run_text(&mut self, path: &Path, text: &str, namespace: Gc<Namespace>) -> Outcome {
        let file = SourceFile::new(path, text);
        let forms = file.read()?;
        self.world.files.insert(path.into(), namespace);
        self.unfinished.push(Unfinished { file: file.clone(), newer: Vec::new() });
        let (result, _) = self.run_forms(&forms, namespace, &Some(file));
        self.unfinished.pop();
        result
    }

    pub(crate) fn load(&mut self, from: Gc<Namespace>, path: &Path) -> Outcome {
        let action = format!("load {}", path.display());
        let host = self.host(from, &action)?;
        self.loader(&action)?;
        let beside = self.world.script.as_deref().and_then(Path::parent).map(|folder| folder.join(path));
        let path = beside.filter(|beside| host.file_exists(beside).unwrap_or(false)).unwrap_or_else(|| path.into());
        let text = host.read_file(&path).map_err(|error| Error::io(&action, &error))?;
        self.run_text(&path, &text, from.root())
    }

    pub(super) fn is_same_file(&self, a: &Path, b: &Path) -> bool {
        let canonical = |path| self.family.host.canonicalize_path(path).ok();
        a == b || canonical(a).is_some_and(|a| Some(a) == canonical(b))
    }

    /// The namespace in which the file began, however its path is spelt.
    pub(super) fn namespace_of_file(&self, path: &Path) -> Option<Gc<Namespace>> {
        let files = &self.world.files;
        files.get(path).or_else(|| Some(files.iter().find(|(known, _)| self.is_same_file(known, path))?.1)).copied()
    }

    /// A module that has been loaded, or whose file is running.
    pub(crate) fn module(&self, from: Gc<Namespace>, name: &str) -> Option<Gc<Namespace>> {
        let loading = self.loading.iter().find(|module| module.name == name && module.root() == from.root());
        loading.copied().or_else(|| from.root().table.borrow().modules.get(name).copied())
    }

    /// Running a module again keeps its namespace, so that those who imported from it follow.
    pub(super) fn run_module(&mut self, code: &Code, from: Gc<Namespace>, file: &File) -> Outcome {
        let Ok(Some(form)) = ModuleForm::of(code) else { return Ok(Value::Nil) };
        let known = self.module(from, form.name);
        let module = known.unwrap_or_else(|| self.new_namespace(form.name, Role::Module, Some(from.root())));
        if !self.loading.contains(&module) {
            module.table.borrow_mut().exports.clear();
        }
        self.export(module, form.exports.iter().map(|(name, _)| name));
        let value = self.pinned(&[Value::Namespace(module)], |vm| vm.run_forms(form.body, module, file).0)?;
        let location = file.as_ref().map(|file| file.location(code.site.at));
        self.finish_module(module).map_err(|error| Error { location, ..error })?;
        Ok(value)
    }

    fn finish_module(&mut self, module: Gc<Namespace>) -> Result<(), Error> {
        let name = &module.name;
        if let Some(ghost) = module.table.borrow().exports.iter().find(|export| module.own(export).is_none()) {
            return Err(Error::new(format!("module {name} exports {ghost}, which it does not define")));
        }
        module.root().table.borrow_mut().modules.insert(name.clone(), module);
        self.name_changed(name);
        Ok(())
    }

    pub(crate) fn export<'a>(&mut self, module: Gc<Namespace>, names: impl IntoIterator<Item = &'a SmolStr>) {
        for name in names.into_iter().filter(|name| module.is_module() && !module.exports(name)) {
            module.table.borrow_mut().exports.push(name.clone());
        }
    }

    pub(crate) fn load_module(&mut self, from: Gc<Namespace>, name: &str) -> Outcome<Gc<Namespace>> {
        if let Some(module) = self.module(from, name) {
            let Some(start) = self.loading.iter().position(|&loading| loading == module) else { return Ok(module) };
            let chain: Vec<_> = self.loading[start..].iter().map(|module| &*module.name).chain([name]).collect();
            return Err(Fault::error(format!("circular require: the modules form a cycle, {}", chain.join(" -> "))));
        }
        let action = format!("load module {name}");
        let host = self.host(from, &action)?;
        let (role, found) = match Library::find(name) {
            Some(library) => (Role::Library, Some((library.path(), library.text.to_owned()))),
            None => (Role::Module, self.loader(&action)?.find(&*host, name)?),
        };
        let (path, text) = found.ok_or_else(|| Fault::error(format!("module not found: {name}")))?;
        let module = self.new_namespace(name, role, Some(from.root()));
        self.loading.push(module);
        let result = self.run_text(&path, &text, module);
        self.loading.pop();
        let result = result.and_then(|_| Ok(self.finish_module(module)?));
        if result.is_err() {
            from.root().table.borrow_mut().modules.remove(name);
        }
        result.map(|()| module)
    }

    /// Binds the names, or else all the exports, in `into`.
    pub(crate) fn import(
        &mut self,
        into: Gc<Namespace>,
        from: Gc<Namespace>,
        names: Option<Vec<SmolStr>>,
    ) -> Outcome<()> {
        let names = names.unwrap_or_else(|| from.table.borrow().exports.clone());
        if let Some(name) = names.iter().find(|name| !from.exports(name)) {
            return Err(Fault::error(format!("{} does not export {name}", from.name)));
        }
        for name in names.into_iter().filter(|_| into != from) {
            self.release(into, &name);
            into.table.borrow_mut().imports.insert(name, from);
        }
        Ok(())
    }

    pub(crate) fn alias(&mut self, into: Gc<Namespace>, module: Gc<Namespace>, alias: &SmolStr) {
        self.release(into, alias);
        into.table.borrow_mut().aliases.insert(alias.clone(), module);
    }

    pub(super) fn export_map(&mut self, module: Gc<Namespace>) -> Value {
        let table = module.table.borrow();
        self.heap.record(table.exports.iter().filter_map(|name| Some((&**name, module.own(name)?.known_value()?))))
    }

    /// `:user` is the global scope.
    pub(crate) fn package(&self, from: Gc<Namespace>, name: &str) -> Outcome<Gc<Namespace>> {
        let known =
            if name == "user" { Some(from.root()) } else { from.root().table.borrow().packages.get(name).copied() };
        known.ok_or_else(|| Fault::error(format!("package not found: {name}")))
    }

    /// A package may use one that is defined later, so this makes an empty one for a new name.
    pub(crate) fn declare_package(&mut self, from: Gc<Namespace>, name: &SmolStr) -> Gc<Namespace> {
        self.package(from, name).unwrap_or_else(|_| {
            let package = self.new_namespace(name, Role::Package, Some(from.root()));
            from.root().table.borrow_mut().packages.insert(name.clone(), package);
            package
        })
    }

    pub(crate) fn enter_package(&mut self, package: Gc<Namespace>) {
        if let Some(place) = self.places.last_mut().filter(|place| place.root() == package.root()) {
            *place = package;
        }
    }
}
