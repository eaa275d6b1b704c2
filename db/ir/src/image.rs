//! The image: all that a program needs in order to run, as plain data that outlives any revision of the database.

use std::path::Path;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_vm::bytecode::{Site, Verified};

use crate::fragment::{Reason, Symbol};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// Runs first, and tells whether to go on to the main loop.
    pub entry: Id,
    /// One round of the main loop, which tells whether to go on.
    pub step: Option<Id>,
    /// Runs after a trap.
    pub fault: Id,
    /// The functions that the firmware should supply. Their pieces only tell of each call.
    pub imports: Vec<Arc<str>>,
    pub pieces: Vec<Piece>,
    /// In the order that they are initialised.
    pub variables: Vec<Arc<Variable>>,
    pub uses_heap: bool,
    /// Covers the statements that run only once, at the start.
    pub setup: Hash,
}

/// Names code or a variable, together with its interface. Code with one id can stand in for other code with that id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Id {
    /// Of the name and the interface.
    hash: Hash,
    pub name: Arc<str>,
}

impl Id {
    pub fn new(name: &str, interface: Hash) -> Id {
        Id { hash: Hash::of(&(name, interface)), name: name.into() }
    }
}

impl std::hash::Hash for Id {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Piece {
    pub code: Arc<Code>,
    /// By site. They change when text moves, while the code does not.
    pub locations: Arc<[Location]>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    pub id: Id,
    /// Of the bytecode and the symbols.
    pub hash: Hash,
    pub bytecode: Arc<Verified>,
    pub symbols: Vec<Symbol<Id>>,
    /// Whether a program's author wrote it, rather than the compiler or a library of its own.
    pub is_authored: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// `None` in code that no author wrote.
    pub source: Option<Source>,
    pub reason: Reason,
    /// The call through which this was inlined.
    pub caller: Option<Site>,
}

/// Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub function: Arc<str>,
    pub file: Arc<Path>,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, PartialEq, Eq, salsa::SalsaValue)]
pub struct Variable {
    /// Its interface is its type's layout.
    pub id: Id,
    pub type_name: String,
    pub size: u32,
    /// The code that gives it its first value, and a hash that changes when that should run again. A variable with
    /// none starts as zeros.
    pub initialiser: Option<(Id, Hash)>,
    /// The code that lets go of what a value holds, given its address.
    pub releaser: Option<Id>,
}
