//! The embedding API.
#![allow(unused_variables, missing_docs)]

mod error;
mod host;
mod loader;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::error::{Call, Error, Location};
pub use self::host::{BufferHost, IoHost, RealHost};
pub use self::loader::{FileLoader, ModuleLoader};

/// A copy of a Zio value.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Char(char),
    Str(String),
    Keyword(String),
    Symbol(String),
    List(Vec<Value>),
    Vector(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Opaque(Opaque),
}
/// A function, an instance or the like, kept alive in its context.
#[derive(Debug, Clone, PartialEq)]
pub struct Opaque;
pub struct Restart {
    pub name: String,
    pub params: Vec<String>,
}
/// The index of a restart, and its arguments.
pub struct Choice {
    pub restart: usize,
    pub arguments: Vec<Value>,
}
pub struct Reload {
    pub path: PathBuf,
    pub text: String,
    /** Byte ranges. */
    pub forms: Vec<Range<usize>>,
}
#[derive(Clone)]
pub struct Handle;
impl Handle {
    pub fn interrupt(&self) {}
    pub fn reload(&self, reload: Reload, done: impl FnOnce(Result<(), Error>) + Send + 'static) {}
}
/// Not `Send`: make it on the thread that runs it.
pub struct Context(std::marker::PhantomData<*const ()>);
impl Context {
    pub fn new(host: Arc<dyn IoHost>) -> Context {
        Context(std::marker::PhantomData)
    }
    /// Allows `require` and `load` to read files.
    pub fn set_loader(&mut self, loader: impl ModuleLoader + 'static) {}
    /// Reads the file through the host, runs it, and echoes its last value unless that is `nil`.
    pub fn run_file(&mut self, path: &Path) -> Result<(), Error> {
        todo!()
    }
    /// The same for text that has been read already.
    pub fn run_source(&mut self, path: &Path, text: &str) -> Result<(), Error> {
        todo!()
    }
    pub fn eval(&mut self, text: &str) -> Result<Value, Error> {
        todo!()
    }
    /// The last value in printed form.
    pub fn eval_printed(&mut self, text: &str) -> Result<String, Error> {
        todo!()
    }
    pub fn call(&mut self, function: &Value, arguments: &[Value]) -> Result<Value, Error> {
        todo!()
    }
    pub fn define(&mut self, name: &str, value: &Value) -> Result<(), Error> {
        todo!()
    }
    pub fn register(
        &mut self,
        name: &str,
        function: impl Fn(&mut Context, &[Value]) -> Result<Value, Error> + Send + Sync + 'static,
    ) {
    }
    /// Sorted, builtins and special forms included.
    pub fn global_names(&self) -> Vec<String> {
        todo!()
    }
    /// Called for an unhandled error before anything unwinds. It may evaluate in the context.
    pub fn set_debugger(&mut self, debugger: impl FnMut(&mut Context, &Error, &[Restart]) -> Option<Choice> + 'static) {
    }
    pub fn handle(&self) -> Handle {
        Handle
    }
    /// Serves reloads until it is interrupted.
    pub fn serve(&mut self) {}
}
