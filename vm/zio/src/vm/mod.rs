//! The machine that runs one thread of a program.
//!
//! Zio calls never use the Rust stack: frames and registers are in vectors here. Rust re-enters the interpreter only
//! for `eval`, loading, macros, `print-object`, the first use of a builtin or a method, and the embedder's calls.

mod budget;
mod call;
mod channels;
mod eval;
mod fault;
mod globals;
mod modules;
mod reload;
mod run;
mod signal;
mod threads;
mod unwind;

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use self::budget::Budget;
pub(crate) use self::channels::{Channel, Future};
pub(crate) use self::eval::Running;
pub(crate) use self::fault::{Fault, Outcome};
pub(crate) use self::globals::{Global, Meaning, Namespace, Role};
pub(crate) use self::threads::{Family, Patience};
use self::unwind::Entry;
use crate::analysis::Sandbox;
use crate::compile::{Instruction, Register};
use crate::embed::Embedding;
use crate::expand::Macro;
use crate::heap::{Gc, Heap, Marker, Trace, trace_fields};
use crate::value::{Function, Value};
use crate::{ModuleLoader, zos};

/// All the state of a program: a process can hold many. It is not `Send`, so make it on the thread that runs it, and
/// reach it from others through its [`Handle`](crate::Handle).
pub struct Vm {
    pub(crate) heap: Heap,
    /// Every value in it is valid, even above the top: a collection clears that part.
    stack: Vec<Value>,
    /// While the interpreter runs, the callers; while anything else does, the running frame too.
    frames: Vec<Frame>,
    /// The end of the arguments of the latest slow call, which `apply` can push past the caller's frame.
    arguments_end: usize,
    /// The function and arguments that a native function wants called in its place.
    next_call: Vec<Value>,
    dynamic: Vec<Entry>,
    /// What Rust code holds while Zio code runs.
    pins: Vec<Value>,
    /// How often Rust has re-entered the interpreter.
    nesting: usize,
    budget: Budget,
    pub(crate) world: World,
    /// The globals that remember what they resolved to.
    resolved: Vec<Gc<Global>>,
    /// Where each file or `eval` that is running sends its definitions, the innermost last.
    places: Vec<Gc<Namespace>>,
    /// The modules whose files are running.
    loading: Vec<Gc<Namespace>>,
    /// The compiled bodies of macros, by address.
    transformers: FxHashMap<usize, (Arc<Macro>, Value)>,
    pub(crate) family: Arc<Family>,
    is_main: bool,
    interrupts_seen: u64,
    /// The files that are running, the innermost last.
    unfinished: Vec<reload::Unfinished>,
    /// Present during a reload.
    journal: Option<reload::Journal>,
    pub(crate) embedding: Embedding,
    /// Present when this runs macros for analysis.
    pub(crate) sandbox: Option<Sandbox>,
}

/// What a new thread starts with a copy of.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) core: Gc<Namespace>,
    pub(crate) user: Gc<Namespace>,
    pub(crate) namespaces: FxHashMap<u64, Gc<Namespace>>,
    /// What the embedder has added to the builtins.
    pub(crate) attached: FxHashMap<SmolStr, Value>,
    /// The namespace in which each file began to run.
    files: FxHashMap<PathBuf, Gc<Namespace>>,
    pub(crate) objects: zos::State,
    /// A bit for each inlined builtin whose name the program has bound.
    redefined: u32,
    pub(crate) loader: Option<Arc<dyn ModuleLoader>>,
    pub(crate) script: Option<PathBuf>,
}

trace_fields!(World: core, user, namespaces, attached, files, objects);

#[derive(Clone, Copy)]
struct Frame {
    /// The next instruction. The closure in register 0 keeps it alive.
    ip: *const Instruction,
    /// Bytes from the start of the stack.
    base: usize,
}

impl Frame {
    fn index(self) -> usize {
        self.base / Register::BYTES as usize
    }
}

impl Vm {
    pub(crate) fn start(family: Arc<Family>) -> Vm {
        let mut heap = Heap::default();
        let core = heap.add(Namespace::new(Namespace::CORE, "core", Role::Core, None));
        let user = heap.add(Namespace::new(family.fresh(), "user", Role::Root, None));
        let world = World {
            core,
            user,
            namespaces: FxHashMap::from_iter([(user.id, user)]),
            attached: FxHashMap::default(),
            files: FxHashMap::default(),
            objects: zos::State::default(),
            redefined: 0,
            loader: None,
            script: None,
        };
        Vm::with_world(family, heap, world, true)
    }

    fn with_world(family: Arc<Family>, mut heap: Heap, world: World, is_main: bool) -> Vm {
        heap.expect(world.core);
        heap.ticks.set(0);
        Vm {
            heap,
            stack: Vec::new(),
            frames: Vec::new(),
            arguments_end: 0,
            next_call: Vec::new(),
            dynamic: Vec::new(),
            pins: Vec::new(),
            nesting: 0,
            budget: Budget::default(),
            embedding: Embedding::new(world.user),
            world,
            resolved: Vec::new(),
            places: Vec::new(),
            loading: Vec::new(),
            transformers: FxHashMap::default(),
            interrupts_seen: 0,
            family,
            is_main,
            unfinished: Vec::new(),
            journal: None,
            sandbox: None,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.dynamic.is_empty()
    }

    /// Keeps the values alive while `body` runs.
    pub(crate) fn pinned<T>(&mut self, values: &[Value], body: impl FnOnce(&mut Vm) -> T) -> T {
        let outer = self.pins.len();
        self.pins.extend(values);
        let result = body(self);
        self.pins.truncate(outer);
        result
    }

    /// `None` for the frame that returns to Rust.
    fn function_of(&self, frame: Frame) -> Option<Gc<Function>> {
        if let Value::Closure(closure) = self.stack[frame.index()] { Some(closure.function) } else { None }
    }

    fn end_of(&self, frame: Frame) -> usize {
        frame.index() + self.function_of(frame).map_or(2, |function| Register(function.frame_bytes).index())
    }

    /// The first slot of the stack that is free.
    fn top(&self) -> usize {
        self.frames.last().map_or(0, |&frame| self.end_of(frame).max(self.arguments_end))
    }

    pub(crate) fn collect(&mut self) {
        let end =
            self.frames.iter().map(|&frame| self.end_of(frame)).fold(self.top(), usize::max).min(self.stack.len());
        self.stack.truncate(end + call::HEADROOM);
        self.stack[end..].fill(Value::Nil);
        self.stack.shrink_to(2 * self.stack.len());
        self.frames.shrink_to(2 * self.frames.len() + call::HEADROOM);
        // A body keeps its namespace alive, and so its own macro. Those that can be compiled again unnoticed are let go.
        self.transformers.retain(|_, (it, _)| it.params.is_none() && Arc::strong_count(it) > 1);
        // These two are weak, so that the globals of a finished sandbox are freed.
        let mut namespaces = std::mem::take(&mut self.world.namespaces);
        let mut resolved = std::mem::take(&mut self.resolved);
        let prune = || {
            namespaces.retain(|_, namespace| namespace.is_marked());
            resolved.retain(|global| global.is_marked());
        };
        let roots = |marker: &mut Marker| {
            marker.chunk(&self.stack[..end]);
            self.transformers.values().for_each(|(_, function)| function.mark(marker));
            self.dynamic.iter().for_each(|entry| entry.mark(marker));
            self.embedding.mark(marker);
            let others: [&dyn Trace; 6] =
                [&self.journal, &self.pins, &self.world, &self.places, &self.loading, &self.sandbox];
            others.iter().for_each(|roots| roots.mark(marker));
        };
        self.heap.collect(roots, prune);
        (self.world.namespaces, self.resolved) = (namespaces, resolved);
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if self.is_main {
            self.family.close();
        }
    }
}
