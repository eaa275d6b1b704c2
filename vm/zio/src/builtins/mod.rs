//! The table of builtins. It is static, and an entry becomes a value only when a program first uses it, so a new
//! context costs nothing for them.
//!
//! Those that call functions are written in Zio, so that their calls are ordinary frames. Names that start with `%`
//! are for such code alone.

mod attached;
mod code;
mod conditions;
mod definitions;
mod doubles;
mod functions;
mod help;
mod io;
mod json;
mod maps;
pub(crate) mod numbers;
mod objects;
mod sequences;
mod text;
mod threads;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(crate) use self::objects::class_name;
use crate::Error;
use crate::analysis::{BuiltinKind, Params};
use crate::code::{Home, Site};
use crate::expand::{self, Expand, Rewrite};
use crate::heap::Gc;
use crate::source::read_builtin;
use crate::value::{Extern, ExternBody, MacroObject, Value};
use crate::vm::{Namespace, Outcome, Vm};
use crate::zos::BuiltinClass;

pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    /// `[x]` is optional and `x...` is any number. The name and the limits are read from it.
    pub(crate) signature: &'static str,
    pub(crate) doc: &'static str,
    min: usize,
    max: Option<usize>,
    pub(crate) body: Body,
}

pub(crate) type NativeFn = fn(&mut Vm, &[Value]) -> Outcome;
/// Also gets the namespace of the code that named it.
pub(crate) type ScopedFn = fn(&mut Vm, Gc<Namespace>, &[Value]) -> Outcome;

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Native(NativeFn),
    Scoped(ScopedFn),
    /// The source of a function; and of a generic function's standard behaviour.
    Zio(&'static str),
    Generic(&'static str),
    /// A function that the embedder registers under this name. Until then, a call is denied.
    Attached,
    Class(BuiltinClass),
    /// A special form whose name cannot be shadowed, and one whose name can.
    Reserved(Expand),
    Special(Expand),
    /// A macro in Rust, and the operands of a `syntax-rules`.
    Rewrite(Rewrite),
    Rules(&'static str),
}

macro_rules! constructors {
    ($($name:ident: $variant:ident($type:ty);)*) => {$(
        pub(crate) const fn $name(signature: &'static str, doc: &'static str, body: $type) -> Builtin {
            Builtin::new(signature, doc, Body::$variant(body))
        }
    )*};
}

constructors! {
    native: Native(NativeFn);
    scoped: Scoped(ScopedFn);
    zio: Zio(&'static str);
    generic: Generic(&'static str);
    class: Class(BuiltinClass);
    reserved: Reserved(Expand);
    special: Special(Expand);
    rewrite: Rewrite(Rewrite);
    rules: Rules(&'static str);
}

const fn attached(signature: &'static str, doc: &'static str) -> Builtin {
    Builtin::new(signature, doc, Body::Attached)
}

fn all() -> impl Iterator<Item = &'static Builtin> {
    let tables = [
        numbers::TABLE,
        doubles::TABLE,
        sequences::TABLE,
        functions::TABLE,
        maps::TABLE,
        text::TABLE,
        io::TABLE,
        json::TABLE,
        code::TABLE,
        help::TABLE,
        conditions::TABLE,
        objects::TABLE,
        objects::CLASSES,
        definitions::TABLE,
        threads::TABLE,
        attached::TABLE,
    ];
    tables.into_iter().chain(expand::TABLES).flatten()
}

pub(crate) fn public() -> impl Iterator<Item = &'static Builtin> {
    all().filter(|builtin| !builtin.is_internal())
}

pub(crate) fn find(name: &str) -> Option<&'static Builtin> {
    static INDEX: LazyLock<FxHashMap<&str, &Builtin>> =
        LazyLock::new(|| all().map(|builtin| (builtin.name, builtin)).collect());
    INDEX.get(name).copied()
}

/// The entry that declares a function for the embedder to attach.
pub(crate) fn find_attached(name: &str) -> Option<&'static Builtin> {
    find(name).filter(|builtin| matches!(builtin.body, Body::Attached))
}

impl Builtin {
    const fn new(signature: &'static str, doc: &'static str, body: Body) -> Builtin {
        let bytes = signature.as_bytes();
        let (mut name, mut min, mut max) = (signature, 0, Some(0));
        let (mut at, mut start, mut depth) = (1, 1, 0);
        while bytes[0] == b'(' && at < bytes.len() {
            match bytes[at] {
                b' ' | b')' if depth == 0 => {
                    if start == 1 {
                        name = signature.split_at(at).0.split_at(1).1;
                    } else if bytes[at - 1] == b'.' {
                        max = None;
                    } else {
                        min += (bytes[start] != b'[') as usize;
                        if let Some(count) = &mut max {
                            *count += 1;
                        }
                    }
                    start = at + 1;
                }
                b'(' | b'[' => depth += 1,
                b')' | b']' => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        Builtin { name, signature, doc, min, max, body }
    }

    #[inline]
    pub(crate) fn limits(&self) -> (usize, Option<usize>) {
        (self.min, self.max)
    }

    pub(crate) fn accepts(&self, count: usize) -> bool {
        (self.min..=self.max.unwrap_or(usize::MAX)).contains(&count)
    }

    pub(crate) fn is_internal(&self) -> bool {
        self.name.starts_with('%')
    }

    /// Whether it reaches outside the program, or other threads.
    pub(crate) fn has_effects(&self) -> bool {
        [io::TABLE, threads::TABLE, attached::TABLE]
            .iter()
            .any(|table| table.as_ptr_range().contains(&(self as *const _)))
    }

    pub(crate) fn is_visible_from(&self, home: Home) -> bool {
        home == Home::Core || !self.is_internal()
    }

    pub(crate) fn kind(&self) -> BuiltinKind {
        match self.body {
            Body::Native(_) | Body::Scoped(_) | Body::Zio(_) | Body::Generic(_) | Body::Attached => {
                BuiltinKind::Function
            }
            Body::Class(_) => BuiltinKind::Class,
            Body::Reserved(_) | Body::Special(_) => BuiltinKind::SpecialForm,
            Body::Rewrite(_) | Body::Rules(_) => BuiltinKind::Macro,
        }
    }

    /// What the name means outside head position.
    pub(crate) fn as_value(&'static self) -> Option<&'static Builtin> {
        match self.kind() {
            BuiltinKind::SpecialForm => functions::CONNECTIVES.iter().find(|function| function.name == self.name),
            _ => Some(self),
        }
    }

    pub(crate) fn is_syntax(&self) -> bool {
        matches!(self.kind(), BuiltinKind::SpecialForm | BuiltinKind::Macro)
    }

    /// The words of the signature after the name.
    fn params(&self) -> Params {
        let inside = self.signature.strip_suffix(')').unwrap_or_default();
        let (rest, names): (Vec<_>, _) = inside.split(' ').skip(1).partition(|word| word.ends_with("..."));
        let rest = rest.first().map(|word| word.trim_end_matches('.').into());
        Params { names: names.into_iter().map(Into::into).collect(), rest }
    }
}

impl Vm {
    /// The value of the builtin for code in the namespace. The core namespace keeps those that all code shares.
    pub(crate) fn instantiate(&mut self, builtin: &'static Builtin, namespace: Gc<Namespace>) -> Outcome {
        Ok(match builtin.body {
            Body::Native(_) => Value::Native(builtin),
            Body::Scoped(function) => {
                let body = ExternBody::Scoped(builtin, function, namespace);
                Value::Extern(self.heap.add(Extern { name: builtin.name.into(), body }))
            }
            Body::Class(which) => Value::Class(self.builtin_class(which)),
            _ if namespace != self.world.core => self.builtin(builtin.name)?,
            Body::Attached => {
                let denial = format!("capability-denied: {} is not available here", builtin.name);
                let deny = move |vm: &mut Vm, _: &[Value]| Err(vm.refuse(Error::new(&denial)));
                Value::Extern(self.heap.add(Extern::shared(builtin.name, deny)))
            }
            Body::Zio(source) => self.compile_builtin(builtin, source)?,
            Body::Generic(source) => {
                let fallback = self.compile_builtin(builtin, source)?;
                Value::Generic(self.new_generic(builtin.name.into(), builtin.params(), Some(fallback)))
            }
            Body::Reserved(_) | Body::Special(_) | Body::Rewrite(_) | Body::Rules(_) => {
                let definition = expand::builtin_macro(builtin.name);
                definition.map_or(Value::Nil, |definition| Value::Macro(self.heap.add(MacroObject { definition })))
            }
        })
    }

    fn compile_builtin(&mut self, builtin: &'static Builtin, source: &str) -> Outcome {
        self.unmetered(|vm| {
            let (code, core) = (read_builtin(source), vm.world.core);
            let unit = vm.expanding(core, &None, Site::default(), |expander| Ok(expander.unit(&code)))?;
            vm.run_unit(&unit, core, Some(builtin))
        })
    }
}

/// A predicate that matches its argument against a pattern.
macro_rules! is {
    ($pattern:pat) => {
        |_, arguments| Ok(matches!(arguments[0], $pattern).into())
    };
}
use is;
