//! Asking the language about itself.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::{Builtin, native, scoped};
use crate::analysis::{BuiltinKind, Params};
use crate::heap::Gc;
use crate::value::Value;
use crate::vm::{Fault, Meaning, Namespace, Outcome, Vm};

pub(super) static TABLE: &[Builtin] = &[
    scoped("(help name)", "Prints the signature and the doc comment of a name.", |vm, from, a| {
        let Description { signature, doc, .. } = describe(vm, from, a[0].name()?)?;
        vm.output(from, |host| host.println(&[signature].into_iter().chain(doc).collect::<Vec<_>>().join("\n")))
    }),
    scoped("(describe-symbol name)", "A map of :name :kind :params :rest :doc and :source.", |vm, from, a| {
        describe(vm, from, a[0].name()?).map(|description| description.into_map(vm))
    }),
    scoped("(apropos text)", "A map whose :items describe the names that contain the text.", |vm, from, a| {
        let text = a[0].name()?;
        let names = vm.visible_names(from).into_iter().filter(|name| name.contains(text.as_str()));
        let items: Vec<_> = names.filter_map(|name| Some(describe(vm, from, &name).ok()?.into_map(vm))).collect();
        let items = vm.heap.vector(items);
        Ok(vm.heap.record([("query", a[0]), ("items", items)]))
    }),
    scoped("(module-exports module)", "A map whose :exports are the names that a module exports.", |vm, from, a| {
        let name = a[0].name()?;
        let module = vm.module(from, name).ok_or_else(|| Fault::error(format!("module not found: {name}")))?;
        let fields =
            [("module", vm.heap.string(name.clone())), ("exports", strings(vm, &module.table.borrow().exports))];
        Ok(vm.heap.record(fields))
    }),
    native("(language-capabilities)", "A map of the version, and of the builtin names by kind.", |vm, _| {
        let kinds = [
            ("special-forms", BuiltinKind::SpecialForm),
            ("macros", BuiltinKind::Macro),
            ("functions", BuiltinKind::Function),
            ("classes", BuiltinKind::Class),
        ];
        let mut fields =
            vec![("language", vm.heap.string("zio")), ("version", vm.heap.string(env!("CARGO_PKG_VERSION")))];
        for (key, kind) in kinds {
            let names: Vec<_> = super::public().filter(|it| it.kind() == kind).map(|it| it.name.into()).collect();
            fields.push((key, strings(vm, &names)));
        }
        Ok(vm.heap.record(fields))
    }),
];

struct Description {
    name: SmolStr,
    kind: &'static str,
    signature: String,
    params: Option<Params>,
    doc: Option<String>,
    source: Option<String>,
}

fn strings(vm: &mut Vm, names: &[SmolStr]) -> Value {
    let items: Vec<_> = names.iter().map(|name| vm.heap.string(name.clone())).collect();
    vm.heap.vector(items)
}

fn describe(vm: &Vm, from: Gc<Namespace>, name: &SmolStr) -> Outcome<Description> {
    let (value, source) = match vm.meaning(from, name)? {
        Some(Meaning::Builtin(builtin)) => return Ok(of_builtin(builtin)),
        Some(Meaning::Global(global)) => (global.known_value(), global.source.borrow().clone()),
        Some(Meaning::Attached(_)) if let Some(builtin) = super::find_attached(name) => return Ok(of_builtin(builtin)),
        Some(Meaning::Attached(value)) => (Some(value), None),
        Some(Meaning::Alias(_)) => (None, None),
        None => return Err(Fault::named("symbol-not-found", format!("symbol not found: {name}"))),
    };
    let (kind, params, doc) = match value.unwrap_or(Value::Nil) {
        value if value.native_name().is_some() => ("native", None, None),
        Value::Closure(it) => ("function", Some(it.function.about.params.clone()), it.function.about.doc.clone()),
        Value::Macro(it) => ("macro", it.definition.params.clone(), it.definition.doc.clone()),
        Value::Generic(it) => ("generic", Some(it.params.borrow().clone()), None),
        Value::Class(_) => ("class", None, None),
        _ => ("value", None, None),
    };
    let with_name = |mut params: Params| {
        params.names.insert(0, name.clone());
        params.printed()
    };
    Ok(Description {
        name: name.clone(),
        kind,
        signature: params.clone().map_or_else(|| name.to_string(), with_name),
        params,
        doc: doc.map(String::from).or_else(|| source.as_ref().and_then(|(file, at)| file.doc_comment(*at))),
        source: source.map(|(file, at)| file.location(at).to_string()),
    })
}

fn of_builtin(builtin: &Builtin) -> Description {
    let kind = match builtin.kind() {
        BuiltinKind::Function => "native",
        BuiltinKind::Macro => "macro",
        BuiltinKind::SpecialForm => "special-form",
        BuiltinKind::Class => "class",
        BuiltinKind::Value => "value",
    };
    let (name, signature, params) = (builtin.name.into(), builtin.signature.into(), Some(builtin.params()));
    Description { name, kind, signature, params, doc: Some(builtin.doc.into()), source: None }
}

impl Description {
    fn into_map(self, vm: &mut Vm) -> Value {
        let params = self.params.as_ref().map_or(Value::Nil, |params| strings(vm, &params.names));
        let rest = self.params.and_then(|params| params.rest).map(String::from);
        let texts = [Some(self.name.into()), Some(self.kind.into()), rest, self.doc, self.source];
        let [name, kind, rest, doc, source] = texts.map(|text| text.map_or(Value::Nil, |text| vm.heap.string(text)));
        vm.heap.record([
            ("name", name),
            ("kind", kind),
            ("params", params),
            ("rest", rest),
            ("doc", doc),
            ("source", source),
        ])
    }
}

impl Vm {
    /// The names that mean something to code in the namespace, without a prefix.
    pub(crate) fn visible_names(&self, from: Gc<Namespace>) -> BTreeSet<SmolStr> {
        let mut names: BTreeSet<_> = super::public().map(|builtin| SmolStr::new_static(builtin.name)).collect();
        names.extend(self.world.attached.keys().cloned());
        for scope in from.scopes() {
            let table = scope.table.borrow();
            let own =
                table.globals.keys().filter(|name| scope.own(name).is_some() && !crate::code::is_unwritable(name));
            names.extend(own.chain(table.imports.keys()).chain(table.aliases.keys()).cloned());
            names.extend(table.uses.iter().flat_map(|package| package.table.borrow().exports.clone()));
        }
        self.heap.work(names.len());
        names
    }
}
