//! Namespaces, and the globals in them.
//!
//! Code points straight at a `Global` of its own namespace. One that the namespace does not define itself remembers
//! what the name resolved to, until some definition or import could change that.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::{Fault, Outcome, Vm};
use crate::Error;
use crate::builtins::{self, Builtin};
use crate::code::Home;
use crate::compile::{Inline, Instruction};
use crate::heap::{Copier, Extent, Gc, Marker, Object, Trace};
use crate::source::SourceFile;
use crate::value::{Extern, Function, Value};
use crate::zos::Class;

#[derive(Clone)]
pub(crate) struct Namespace {
    pub(crate) id: u64,
    pub(crate) name: SmolStr,
    pub(crate) role: Role,
    /// The global scope that a module or a package belongs to.
    root: Option<Gc<Namespace>>,
    pub(crate) table: RefCell<Table>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Holds the builtins that have been used.
    Core,
    Root,
    /// The root of a `sandbox-eval`.
    Sandbox,
    Module,
    /// A module that ships with the tool.
    Library,
    Package,
    /// Holds the definitions of one top-level form, in analysis.
    Origin,
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub(crate) globals: FxHashMap<SmolStr, Gc<Global>>,
    pub(crate) exports: Vec<SmolStr>,
    /// Where each imported name comes from.
    pub(crate) imports: FxHashMap<SmolStr, Gc<Namespace>>,
    pub(crate) aliases: FxHashMap<SmolStr, Gc<Namespace>>,
    pub(crate) uses: Vec<Gc<Namespace>>,
    /// Only a root has these three.
    pub(crate) modules: FxHashMap<SmolStr, Gc<Namespace>>,
    pub(crate) packages: FxHashMap<SmolStr, Gc<Namespace>>,
    pub(crate) classes: FxHashMap<SmolStr, Gc<Class>>,
}

#[derive(Clone)]
pub(crate) struct Global {
    /// Its own value, or the builtin that it resolved to, or `Unbound`.
    value: Cell<Value>,
    /// The global of another namespace that it resolved to.
    target: Cell<Option<Gc<Global>>>,
    is_own: Cell<bool>,
    id: u64,
    pub(crate) name: SmolStr,
    pub(crate) namespace: Gc<Namespace>,
    /// Where its definition is written.
    pub(crate) source: RefCell<Option<(Arc<SourceFile>, u32)>>,
}

pub(crate) enum Meaning {
    /// One that has a value of its own.
    Global(Gc<Global>),
    Builtin(&'static Builtin),
    Attached(Value),
    /// The map of a module's exports.
    Alias(Gc<Namespace>),
}

crate::heap::trace_fields!(Table: globals, imports, aliases, uses, modules, packages, classes);

impl Trace for Namespace {
    fn mark(&self, marker: &mut Marker) {
        self.root.mark(marker);
        self.table.mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        if copier.extent == Extent::Message {
            let table = self.table.get_mut();
            *table = Table { imports: std::mem::take(&mut table.imports), ..Table::default() };
        }
        self.root.relink(copier);
        self.table.relink(copier);
    }
}

impl Trace for Global {
    fn mark(&self, marker: &mut Marker) {
        self.value.mark(marker);
        self.target.mark(marker);
        self.namespace.mark(marker);
    }

    fn relink(&mut self, copier: &mut Copier) {
        // A message leaves the tables of namespaces behind, so it has to carry what they led to.
        match (copier.extent, self.known_value()) {
            (Extent::Message, Some(value)) => (self.value, self.is_own) = (value.into(), true.into()),
            _ => self.forget(),
        }
        self.target.set(None);
        self.value.relink(copier);
        self.namespace.relink(copier);
    }
}

impl Object for Namespace {
    fn identity(&self) -> Option<u64> {
        Some(self.id)
    }
}

impl Object for Global {
    fn identity(&self) -> Option<u64> {
        Some(self.id)
    }
}

impl Global {
    #[inline(always)]
    pub(crate) fn known_value(&self) -> Option<Value> {
        self.value.get().bound().or_else(|| {
            std::hint::cold_path();
            self.target.get()?.value.get().bound()
        })
    }

    #[inline]
    pub(super) fn try_assign(&self, value: Value) -> bool {
        self.is_own.get().then(|| self.value.set(value)).is_some()
    }

    fn forget(&self) {
        self.target.set(None);
        if !self.is_own.get() {
            self.value.set(Value::Unbound);
        }
    }
}

impl Namespace {
    pub(super) const CORE: u64 = 0;

    pub(super) fn new(id: u64, name: &str, role: Role, root: Option<Gc<Namespace>>) -> Namespace {
        Namespace { id, name: name.into(), role, root, table: RefCell::default() }
    }

    pub(crate) fn home(&self) -> Home {
        if self.role == Role::Core { Home::Core } else { Home::User(self.id) }
    }

    pub(super) fn is_module(&self) -> bool {
        matches!(self.role, Role::Module | Role::Library)
    }

    /// The global that it defines itself.
    pub(crate) fn own(&self, name: &str) -> Option<Gc<Global>> {
        self.table.borrow().globals.get(name).copied().filter(|global| global.is_own.get())
    }

    fn own_or_imported(&self, name: &str) -> Option<Gc<Global>> {
        const MAX_HOPS: usize = 64;
        let source = |from: &Namespace| from.table.borrow().imports.get(name).copied();
        let sources = std::iter::successors(source(self), |from| source(from));
        self.own(name).or_else(|| sources.take(MAX_HOPS).find_map(|from| from.own(name)))
    }

    pub(super) fn exports(&self, name: &str) -> bool {
        self.table.borrow().exports.iter().any(|export| export == name)
    }

    fn exported(&self, name: &str) -> Option<Gc<Global>> {
        self.own_or_imported(name).filter(|_| self.exports(name))
    }

    /// What the name means by this namespace's own table.
    fn look_up(&self, name: &str) -> Outcome<Option<Meaning>> {
        if let Some(global) = self.own_or_imported(name) {
            return Ok(Some(Meaning::Global(global)));
        }
        let table = self.table.borrow();
        let mut offered = table.uses.iter().filter_map(|package| package.exported(name));
        let first = offered.next();
        if let Some((a, b)) = first.zip(offered.find(|other| Some(*other) != first)) {
            let (a, b) = (&a.namespace.name, &b.namespace.name);
            return Err(Fault::error(format!("ambiguous name: {name} is exported by both {a} and {b}")));
        }
        Ok(table.aliases.get(name).copied().map(Meaning::Alias).or(first.map(Meaning::Global)))
    }
}

impl Gc<Namespace> {
    pub(crate) fn root(self) -> Gc<Namespace> {
        self.root.unwrap_or(self)
    }

    pub(crate) fn is_sandboxed(self) -> bool {
        self.root().role == Role::Sandbox
    }

    /// This, and the global scope if this is a module inside it.
    pub(crate) fn scopes(self) -> impl Iterator<Item = Gc<Namespace>> {
        [self].into_iter().chain(self.root.filter(|_| self.is_module()))
    }

    /// The scopes in which to look for the name. A library must not notice that the program has redefined a builtin,
    /// unless that is one to be attached, for which the program may supply its own.
    fn scopes_for(self, name: &str) -> impl Iterator<Item = Gc<Namespace>> {
        let is_fixed =
            self.role == Role::Library && builtins::find(name).is_some() && builtins::find_attached(name).is_none();
        self.scopes().filter(move |&scope| scope.role != Role::Core && (scope == self || !is_fixed))
    }
}

impl Value {
    pub(crate) fn namespace(self) -> Outcome<Gc<Namespace>> {
        if let Value::Namespace(namespace) = self { Ok(namespace) } else { Err(Fault::expected("namespace", self)) }
    }
}

impl Vm {
    pub(crate) fn new_namespace(&mut self, name: &str, role: Role, root: Option<Gc<Namespace>>) -> Gc<Namespace> {
        let namespace = self.heap.add(Namespace::new(self.family.fresh(), name, role, root));
        self.world.namespaces.insert(namespace.id, namespace);
        namespace
    }

    pub(crate) fn namespace(&mut self, home: Home) -> Option<Gc<Namespace>> {
        match (home, &mut self.sandbox) {
            (Home::Core, _) => Some(self.world.core),
            (Home::User(id), None) => self.world.namespaces.get(&id).copied(),
            (Home::User(id), Some(sandbox)) => Some(
                *sandbox
                    .namespaces
                    .entry(id)
                    .or_insert_with(|| self.heap.add(Namespace::new(id, "", Role::Origin, None))),
            ),
        }
    }

    pub(crate) fn global(&mut self, namespace: Gc<Namespace>, name: &SmolStr) -> Gc<Global> {
        *namespace.table.borrow_mut().globals.entry(name.clone()).or_insert_with(|| {
            self.heap.add(Global {
                value: Cell::new(Value::Unbound),
                target: Cell::new(None),
                is_own: Cell::new(false),
                id: self.family.fresh(),
                name: name.clone(),
                namespace,
                source: RefCell::new(None),
            })
        })
    }

    /// The value of a builtin, which may be an internal one.
    pub(crate) fn builtin(&mut self, name: &'static str) -> Outcome {
        let global = self.global(self.world.core, &SmolStr::new_static(name));
        global.known_value().map_or_else(|| self.resolve(global), Ok)
    }

    pub(crate) fn meaning(&self, namespace: Gc<Namespace>, name: &str) -> Outcome<Option<Meaning>> {
        for scope in namespace.scopes_for(name) {
            if let Some(meaning) = scope.look_up(name)? {
                return Ok(Some(meaning));
            }
        }
        let builtin = |name| builtins::find(name).filter(|builtin| builtin.is_visible_from(namespace.home()));
        let attached = self.world.attached.get(name).filter(|_| namespace.role != Role::Core);
        let qualified = || {
            let (prefix, name) = name.split_once('/')?;
            let aliased = namespace.scopes().find_map(|scope| scope.table.borrow().aliases.get(prefix).copied());
            let root = namespace.root();
            let table = root.table.borrow();
            let owners = aliased.iter().chain(table.modules.get(prefix)).chain(table.packages.get(prefix));
            let global = owners.into_iter().find_map(|owner| owner.exported(name)).map(Meaning::Global);
            global.or_else(|| builtin(name).filter(|_| prefix == "core").map(Meaning::Builtin))
        };
        Ok(attached.copied().map(Meaning::Attached).or(builtin(name).map(Meaning::Builtin)).or_else(qualified))
    }

    fn meaning_of(&mut self, global: Gc<Global>) -> Outcome<Option<Meaning>> {
        match self.link(global.namespace, &global.name, false)? {
            Some(target) => Ok(Some(Meaning::Global(target))),
            None => self.meaning(global.namespace, &global.name),
        }
    }

    /// The value of a global that does not know it.
    #[inline(never)]
    pub(crate) fn resolve(&mut self, global: Gc<Global>) -> Outcome {
        let (name, namespace) = (&global.name, global.namespace);
        let value = match self.meaning_of(global)? {
            Some(Meaning::Global(target)) => {
                global.target.set(Some(target));
                self.resolved.push(global);
                return Ok(target.value.get());
            }
            Some(Meaning::Alias(module)) => return Ok(self.export_map(module)),
            Some(Meaning::Attached(_)) if namespace.is_sandboxed() => {
                let error = Error::new(format!("capability-denied: {name} is not available in a sandbox"));
                Value::Extern(self.heap.add(Extern::shared(name, move |_, _| Err(error.clone().into()))))
            }
            Some(Meaning::Attached(value)) => value,
            Some(Meaning::Builtin(builtin)) if let Some(builtin) = builtin.as_value() => {
                self.instantiate(builtin, namespace)?
            }
            _ => return Err(Fault::named("symbol-not-found", format!("symbol not found: {name}"))),
        };
        if !global.is_own.get() {
            global.value.set(value);
            global.is_own.set(namespace.role == Role::Core);
            self.resolved.push(global);
        }
        Ok(value)
    }

    pub(super) fn is_bound(&mut self, global: Gc<Global>) -> Outcome<bool> {
        Ok(self.meaning_of(global)?.is_some())
    }

    /// What `set!` does.
    pub(super) fn assign(&mut self, global: Gc<Global>, value: Value) -> Outcome<()> {
        if self.sandbox.is_some() {
            return Err(self.refuse_write(&global.name));
        }
        if global.target.get().is_some_and(|target| target.try_assign(value)) {
            return Ok(());
        }
        match self.meaning_of(global)? {
            Some(Meaning::Global(target)) => {
                target.value.set(value);
                self.resolve(global).map(drop)
            }
            _ => self.define_here(global, value),
        }
    }

    /// What `def` does. The top frame is at the definition.
    pub(crate) fn define_here(&mut self, global: Gc<Global>, value: Value) -> Outcome<()> {
        if self.sandbox.as_ref().is_some_and(|sandbox| !sandbox.is_defining(&global.namespace)) {
            return Err(self.refuse_write(&global.name));
        }
        let position = self.frames.last().and_then(|&frame| self.position(frame));
        global.source.replace(position.map(|(_, file, at)| (file.clone(), at)));
        if let Some(journal) = &mut self.journal {
            journal.push((global, if global.is_own.get() { global.value.get() } else { Value::Unbound }));
        }
        if !global.is_own.replace(true) {
            self.name_changed(&global.name);
        }
        global.value.set(value);
        Ok(())
    }

    /// Undoes a definition.
    pub(super) fn restore(&mut self, global: Gc<Global>, value: Value) {
        global.value.set(value);
        global.is_own.set(value.bound().is_some());
        self.name_changed(&global.name);
    }

    /// Makes way for an import.
    pub(super) fn release(&mut self, namespace: Gc<Namespace>, name: &SmolStr) {
        if let Some(global) = namespace.own(name) {
            global.is_own.set(false);
            global.forget();
        }
        let mut table = namespace.table.borrow_mut();
        table.imports.remove(name);
        table.aliases.remove(name);
        drop(table);
        self.name_changed(name);
    }

    /// The name may now mean something else, in any namespace.
    pub(crate) fn name_changed(&mut self, name: &str) {
        self.resolved.drain(..).for_each(|global| global.forget());
        let Some(inline) = Inline::named(name).filter(|&inline| self.may_inline(inline)) else { return };
        self.world.redefined |= inline.bit();
        for function in self.heap.objects::<Function>() {
            for detour in function.about.detours.iter().filter(|detour| detour.inline == inline) {
                function.code[detour.at].set(Instruction::Jump { jump: detour.jump });
            }
        }
    }

    /// Analysis learns of definitions only as it reads them, which is too late.
    pub(crate) fn may_inline(&self, inline: Inline) -> bool {
        self.world.redefined & inline.bit() == 0 && self.sandbox.is_none()
    }
}
