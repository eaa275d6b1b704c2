//! The embedding API. A new context can evaluate, and do what its host allows; loading files is added by a loader.

mod data;
mod error;
mod host;
mod loader;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::data::{Opaque, Value};
pub use self::error::{Call, Error, Location};
pub use self::host::{BufferHost, IoHost, RealHost};
pub use self::loader::{FileLoader, ModuleLoader};
use crate::Context;
use crate::builtins::{self, Builtin};
use crate::heap::{Gc, Marker, Trace};
use crate::source::SourceFile;
use crate::value::{Condition, Extern, Value as Inner};
use crate::vm::{Family, Fault, Namespace, Outcome};

/// A restart that is on offer to the debugger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Restart {
    pub name: String,
    pub params: Vec<String>,
}

/// The index of a restart, and its arguments.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub restart: usize,
    pub arguments: Vec<Value>,
}

/// Forms of a file to run again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reload {
    pub path: PathBuf,
    pub text: String,
    /// Byte ranges of forms at the top level, or directly inside a `do` or a `module` there.
    pub forms: Vec<Range<usize>>,
}

/// Reaches a context from any thread.
#[derive(Clone)]
pub struct Handle(Arc<Family>);

type Debugger = Box<dyn FnMut(&mut Context, &Error, &[Restart]) -> Option<Choice>>;

/// The part of a VM that serves the embedder.
pub(crate) struct Embedding {
    /// Where `eval` defines, which `in-package` changes.
    prompt: Gc<Namespace>,
    lent: FxHashMap<usize, (Opaque, Inner)>,
    pub(crate) debugger: Option<Debugger>,
    /// An interrupt or the like that ended a call by the embedder, and must go on when that returns to Zio.
    pub(crate) suspended: Option<Fault>,
}

impl Handle {
    /// Stops what all threads of the context are running or waiting for, or else the next thing that it runs. Nothing
    /// can catch this, but cleanups run.
    pub fn interrupt(&self) {
        self.0.interrupt();
    }

    /// Has the main thread run the forms at its next safe point, in order, each in the scope that it had. If one fails,
    /// the globals defined so far are put back. A file that has not been loaded is skipped.
    ///
    /// `done` gets the names of the replaced functions whose old code is still running. It is dropped if the context
    /// ends first.
    pub fn reload(&self, reloads: Vec<Reload>, done: impl FnOnce(Result<Vec<String>, Error>) + Send + 'static) {
        self.0.post(reloads, Box::new(done));
    }
}

impl Context {
    pub fn new(host: Arc<dyn IoHost>) -> Context {
        Context::start(Family::new(host))
    }

    /// Allows `require` and `load` to read files.
    pub fn set_loader(&mut self, loader: impl ModuleLoader + 'static) {
        self.world.loader = Some(Arc::new(loader));
    }

    /// Reads the file through the host, runs it, and echoes its last value unless that is `nil`.
    pub fn run_file(&mut self, path: &Path) -> Result<(), Error> {
        let text = self.family.host.read_file(path);
        self.run_source(path, &text.map_err(|error| Error::io(&format!("read {}", path.display()), &error))?)
    }

    /// The same for text that has been read already.
    pub fn run_source(&mut self, path: &Path, text: &str) -> Result<(), Error> {
        self.protected(|vm| {
            let value = vm.run_script(path, text)?;
            if !matches!(value, Inner::Nil) {
                let text = vm.printed(value)?;
                vm.output(vm.world.user, |host| host.println(&text))?;
            }
            Ok(())
        })
    }

    /// Runs the text of a file, and gives its last value in printed form instead of echoing it.
    pub fn eval_source(&mut self, path: &Path, text: &str) -> Result<String, Error> {
        self.protected(|vm| vm.run_script(path, text).and_then(|value| vm.printed(value)))
    }

    /// The value of the last form.
    pub fn eval(&mut self, text: &str) -> Result<Value, Error> {
        self.protected(|vm| vm.run_input(text).and_then(|value| vm.copy_out(value)))
    }

    /// The same in printed form.
    pub fn eval_printed(&mut self, text: &str) -> Result<String, Error> {
        self.protected(|vm| vm.run_input(text).and_then(|value| vm.printed(value)))
    }

    pub fn call(&mut self, function: &Value, arguments: &[Value]) -> Result<Value, Error> {
        self.protected(|vm| {
            let (function, arguments) = (vm.copy_in(function)?, vm.copy_all_in(arguments)?);
            vm.apply(function, &arguments).and_then(|value| vm.copy_out(value))
        })
    }

    /// Adds to the builtins: all modules and packages see the name, but a sandbox does not get the value.
    pub fn define(&mut self, name: &str, value: &Value) -> Result<(), Error> {
        self.protected(|vm| vm.copy_in(value).map(|value| vm.attach(name, value)))
    }

    /// Adds a native function in the same way. A thread that the program spawns calls it with a context of its own.
    /// If the table of builtins declares the name, calls are held to the signature there.
    pub fn register(
        &mut self,
        name: &str,
        function: impl Fn(&mut Context, &[Value]) -> Result<Value, Error> + Send + Sync + 'static,
    ) {
        let limits = builtins::find_attached(name).map_or((0, None), Builtin::limits);
        let function = self.heap.add(Extern::shared(name, move |vm, arguments| {
            Fault::check_count(limits, arguments.len())?;
            let arguments = arguments.iter().map(|&argument| vm.copy_out(argument)).collect::<Outcome<Vec<_>>>()?;
            let result = vm.lend(|context| function(context, &arguments))??;
            vm.copy_in(&result)
        }));
        self.attach(name, Inner::Extern(function));
    }

    /// Fails after an interrupt. A native function that waits should call this now and then, and return the error.
    pub fn poll(&mut self) -> Result<(), Error> {
        self.protected(Context::check_interrupt)
    }

    /// Sorted, builtins and special forms included.
    pub fn global_names(&self) -> Vec<String> {
        self.visible_names(self.embedding.prompt).into_iter().map(String::from).collect()
    }

    /// Sets what is called for an unhandled error, before anything unwinds. It may evaluate in the context.
    pub fn set_debugger(&mut self, debugger: impl FnMut(&mut Context, &Error, &[Restart]) -> Option<Choice> + 'static) {
        self.embedding.debugger = Some(Box::new(debugger));
    }

    pub fn handle(&self) -> Handle {
        Handle(self.family.clone())
    }

    /// Collects garbage, and counts the objects that are left.
    pub fn live_objects(&mut self) -> usize {
        self.collect();
        self.allocated_objects()
    }

    /// The objects on the heap, those that await collection included.
    pub fn allocated_objects(&self) -> usize {
        self.heap.object_count()
    }

    fn run_script(&mut self, path: &Path, text: &str) -> Outcome {
        self.world.script = Some(path.into());
        self.run_text(path, text, self.world.user)
    }

    fn run_input(&mut self, text: &str) -> Outcome {
        let file = SourceFile::new(Path::new("<input>"), text);
        let (result, prompt) = self.run_forms(&file.read()?, self.embedding.prompt, &Some(file));
        self.embedding.prompt = prompt;
        // An interrupt that came too late to be noticed must not end the next input instead.
        self.check_interrupt().and(result)
    }

    fn attach(&mut self, name: &str, value: Inner) {
        self.world.attached.insert(name.into(), value);
        self.name_changed(name);
    }

    /// Hands the context to the embedder in the middle of a run.
    fn lend<T>(&mut self, callback: impl FnOnce(&mut Context) -> T) -> Outcome<T> {
        let core = self.world.core;
        let result = callback(self);
        // The Rust frames below this hold pointers into the heap.
        assert!(self.world.core == core && self.is_running(), "a running context must not be replaced");
        self.embedding.suspended.take().map_or(Ok(result), Err)
    }

    /// Fails with the unwinding to a restart, if the debugger picks one.
    pub(crate) fn debug(&mut self, condition: Gc<Condition>) -> Outcome<()> {
        let Some(mut debugger) = self.embedding.debugger.take() else { return Ok(()) };
        let restarts: Vec<_> = (self.restarts())
            .map(|offer| Restart {
                name: offer.name.to_string(),
                params: offer.params.words().map(String::from).collect(),
            })
            .collect();
        let error = condition.error.borrow().clone();
        let choice = self.lend(|context| debugger(context, &error, &restarts));
        self.embedding.debugger.get_or_insert(debugger);
        let Some(Choice { restart, arguments }) = choice? else { return Ok(()) };
        let arguments = self.copy_all_in(&arguments)?;
        Err(self.invoke_restart(restart, &arguments))
    }
}

impl Embedding {
    pub(crate) fn new(prompt: Gc<Namespace>) -> Embedding {
        Embedding { prompt, lent: FxHashMap::default(), debugger: None, suspended: None }
    }

    /// Marks what the embedder still holds, and forgets the rest.
    pub(crate) fn mark(&mut self, marker: &mut Marker) {
        self.lent.retain(|_, (opaque, _)| Arc::strong_count(&opaque.0) > 1);
        self.lent.values().for_each(|(_, value)| value.mark(marker));
        self.prompt.mark(marker);
    }
}
