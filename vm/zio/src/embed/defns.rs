//! The context as a snapshot to make kernels from: its `defn`s, by qualified names such as `user/f` or `geo.shapes/area`.

use std::sync::Arc;

use smol_str::{SmolStr, format_smolstr};

use super::Value;
use crate::defn::{Defn, Meaning};
use crate::heap::Gc;
use crate::value::{Defined, Value as Inner};
use crate::vm::{self, Namespace};
use crate::{Context, builtins};

impl Context {
    /// What the qualified name stands for now.
    pub fn find_defn(&self, name: &str) -> Meaning<Arc<Defn>> {
        let global = name.split_once('/').and_then(|(owner, own)| self.namespace_named(owner)?.own(own));
        let Some(global) = global else { return Meaning::Unknown };
        match global.known_value().and_then(defn_of) {
            Some((owner, own, defn)) if (owner, &own) == (global.namespace.id, &global.name) => Meaning::Defn(defn),
            _ => Meaning::Value,
        }
    }

    /// What each global that the `defn` names means now. Any that the program defines comes as `Defn`, with its name.
    pub fn meanings(&self, defn: &Defn) -> Vec<Meaning<SmolStr>> {
        let meaning = |(home, name): (&Option<crate::analysis::Origin>, &SmolStr)| {
            let namespace = home.map_or(Some(self.world.core), |home| self.world.namespaces.get(&home.0).copied());
            match namespace.and_then(|namespace| self.meaning(namespace, name).ok()?) {
                Some(vm::Meaning::Global(global)) if global.namespace == self.world.core => {
                    builtins::find(name).map_or(Meaning::Unknown, |builtin| Meaning::Builtin(builtin.name))
                }
                Some(vm::Meaning::Global(global)) => {
                    self.qualified_name(global.namespace, &global.name).map_or(Meaning::Value, Meaning::Defn)
                }
                Some(vm::Meaning::Builtin(builtin)) => Meaning::Builtin(builtin.name),
                Some(vm::Meaning::Alias(_)) => Meaning::Value,
                Some(vm::Meaning::Attached(_)) | None => Meaning::Unknown,
            }
        };
        defn.homes.iter().zip(&defn.body.globals).map(meaning).collect()
    }

    /// The qualified name of a function, while it is what its top-level `defn` has defined.
    pub fn name_of_defn(&mut self, function: &Value) -> Option<SmolStr> {
        let (owner, own, defn) = defn_of(self.copy_in(function).ok()?)?;
        let name = self.qualified_name(*self.world.namespaces.get(&owner)?, &own)?;
        matches!(self.find_defn(&name), Meaning::Defn(current) if Arc::ptr_eq(&current, &defn)).then_some(name)
    }

    fn namespace_named(&self, name: &str) -> Option<Gc<Namespace>> {
        self.module(self.world.user, name).or_else(|| self.package(self.world.user, name).ok())
    }

    /// `None` if that would mean something else, as it can in a sandbox.
    fn qualified_name(&self, namespace: Gc<Namespace>, name: &str) -> Option<SmolStr> {
        let owner = if namespace == self.world.user { "user" } else { &namespace.name };
        (self.namespace_named(owner) == Some(namespace)).then(|| format_smolstr!("{owner}/{name}"))
    }
}

fn defn_of(value: Inner) -> Option<Defined> {
    if let Inner::Closure(closure) = value { closure.function.about.defn.clone() } else { None }
}
