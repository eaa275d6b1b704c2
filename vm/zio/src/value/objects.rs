//! The simple kinds of heap object.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::Value;
use crate::analysis::Params;
use crate::builtins::{Builtin, ScopedFn};
use crate::code::Ident;
use crate::compile::{Capture, Detour, Instruction};
use crate::defn::Defn;
use crate::expand::Macro;
use crate::heap::{Copier, Gc, Marker, Object, Trace, trace_fields};
use crate::source::SourceFile;
use crate::vm::{Namespace, Outcome, Vm};
use crate::{Error, F64Buffer};

/// Compiled code.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) code: Vec<Cell<Instruction>>,
    /// The count of arguments with which it can be entered at once. No count, if it collects a rest.
    pub(crate) arity: u32,
    /// The bytes of stack that its registers take.
    pub(crate) frame_bytes: u32,
    pub(crate) captures: Vec<Capture>,
    /// The builtin that this is the body of.
    pub(crate) builtin: Option<&'static Builtin>,
    pub(crate) about: Arc<About>,
}

/// What is not needed to run a function.
pub(crate) struct About {
    /// `None` for top-level code.
    pub(crate) name: Option<SmolStr>,
    pub(crate) params: Params,
    pub(crate) doc: Option<SmolStr>,
    pub(crate) file: Option<Arc<SourceFile>>,
    /// The offset in the file for each instruction.
    pub(crate) sites: Vec<u32>,
    pub(crate) detours: Vec<Detour>,
    pub(crate) defn: Option<Defined>,
}

/// A top-level `defn`, after the namespace and the name of the global that it defines.
pub(crate) type Defined = (u64, SmolStr, Arc<Defn>);

#[derive(Clone)]
pub(crate) struct Closure {
    pub(crate) function: Gc<Function>,
    /// Values; or cells, for variables that change.
    pub(crate) captures: SmallVec<[Value; 2]>,
}

/// A native function that carries something with it.
#[derive(Clone)]
pub(crate) struct Extern {
    pub(crate) name: SmolStr,
    pub(crate) body: ExternBody,
}

type SharedFn = dyn Fn(&mut Vm, &[Value]) -> Outcome + Send + Sync;

#[derive(Clone)]
pub(crate) enum ExternBody {
    /// A builtin with the globals and the rights of the code that named it, whoever calls it.
    Scoped(&'static Builtin, ScopedFn, Gc<Namespace>),
    /// It holds no `Gc`, since it is `Send`.
    Shared(Arc<SharedFn>),
}

#[derive(Clone)]
pub(crate) struct MacroObject {
    pub(crate) definition: Arc<Macro>,
}

#[derive(Clone)]
pub(crate) struct Buffer {
    pub(crate) bytes: Vec<Cell<u8>>,
}

#[derive(Clone)]
pub(crate) struct Condition {
    pub(crate) name: SmolStr,
    /// A list.
    pub(crate) arguments: Value,
    /// What is reported if nothing handles it.
    pub(crate) error: RefCell<Error>,
    pub(crate) is_error: bool,
    /// The program named it.
    pub(crate) is_custom: bool,
}

trace_fields!(Ident:);
trace_fields!(Function: code);
trace_fields!(Closure: function, captures);
trace_fields!(MacroObject:);
trace_fields!(Buffer:);
trace_fields!(F64Buffer:);
trace_fields!(Condition: arguments);

impl Trace for Extern {
    fn mark(&self, marker: &mut Marker) {
        if let ExternBody::Scoped(.., namespace) = &self.body {
            namespace.mark(marker);
        }
    }

    fn relink(&mut self, copier: &mut Copier) {
        if let ExternBody::Scoped(.., namespace) = &mut self.body {
            namespace.relink(copier);
        }
    }
}

impl Extern {
    pub(crate) fn shared(name: &str, body: impl Fn(&mut Vm, &[Value]) -> Outcome + Send + Sync + 'static) -> Extern {
        Extern { name: name.into(), body: ExternBody::Shared(Arc::new(body)) }
    }
}

impl Object for Cell<Value> {}
impl Object for Extern {}

/// Implements `Object` with a weight.
macro_rules! weigh {
    ($($type:ty: $this:ident => $weight:expr;)*) => {$(
        impl Object for $type {
            #[inline]
            fn weight(&self) -> usize {
                let $this = self;
                $weight
            }
        }
    )*};
}

weigh! {
    SmolStr: text => if text.is_heap_allocated() { text.len() } else { 0 };
    Ident: ident => ident.name.weight();
    Buffer: buffer => buffer.bytes.len();
    F64Buffer: buffer => size_of_val(&buffer[..]);
    Closure: closure => if closure.captures.spilled() { size_of_val(&closure.captures[..]) } else { 0 };
    Function: function => size_of::<About>() + 2 * size_of_val(&function.code[..]);
    Condition: condition => condition.error.try_borrow().map_or(0, |error| error.message.len() + 128 * error.trace.len());
    MacroObject: _definition => 1024;
}
