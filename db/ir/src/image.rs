//! The image: all that a program needs in order to run, as plain data that outlives any revision of the database.

use std::path::Path;
use std::sync::Arc;

use autolive_base::Hash;
use autolive_vm::bytecode::{Site, Verified};

use serde::{Deserialize, Serialize};

use crate::fragment::{Reason, Symbol};
use crate::shape::Schema;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// Runs first, and tells whether to go on to the main loop.
    pub entry: Id,
    /// One round of the main loop, which tells whether to go on.
    pub step: Option<Id>,
    /// Runs after a trap.
    pub fault: Id,
    /// The functions that the firmware should supply. Their pieces only tell of each call.
    pub imports: Vec<Foreign>,
    pub exports: Vec<Foreign>,
    pub pieces: Vec<Piece>,
    /// Code that only a change of state may call for, such as the defaults of fields.
    pub spares: Vec<Piece>,
    /// The code that takes a size and gives a block, and the code that takes both.
    pub allocator: [Id; 2],
    /// In the order that they are initialised.
    pub variables: Vec<Arc<Variable>>,
    pub uses_heap: bool,
    /// Covers the statements that run only once, at the start.
    pub setup: Hash,
}

impl Image {
    /// The pieces that may differ from those of an earlier image, if nothing else that bears on the state does.
    pub fn revisions(&self, old: &Image) -> Option<Vec<Piece>> {
        let keeps_variables = self.variables.len() == old.variables.len()
            && self.variables.iter().zip(&old.variables).all(|(new, old)| Arc::ptr_eq(new, old));
        let differs = |(new, old): &(&Piece, &Piece)| {
            !Arc::ptr_eq(&new.code, &old.code) || !Arc::ptr_eq(&new.locations, &old.locations)
        };
        let revision = |(new, old): (&Piece, &Piece)| {
            (new.code.id == old.code.id && new.code.holder == old.code.holder).then(|| new.clone())
        };
        (keeps_variables && self.pieces.len() == old.pieces.len())
            .then(|| self.pieces.iter().zip(&old.pieces).filter(differs).map(revision).collect())?
    }
}

/// Names code or a variable, together with its interface. Code with one id can stand in for other code with that id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, PartialEq, Eq, salsa::SalsaValue)]
pub struct Code {
    pub id: Id,
    /// Of the bytecode and the symbols.
    pub hash: Hash,
    pub bytecode: Arc<Verified>,
    pub symbols: Vec<Symbol<Id>>,
    /// Whether a program's author wrote it, rather than the compiler or a library of its own.
    pub is_authored: bool,
    pub holder: Option<Holder>,
}

/// Describes the closures or the spec values that lead to a piece of code.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// The fingerprint of their type.
    pub of: Hash,
    /// The first word of their content.
    pub mark: Symbol<Id>,
    /// Without one they are constant, and hold only the mark.
    pub object: Option<Schema>,
}

/// A function that the firmware supplies or calls, with its types as they are written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Foreign {
    pub name: Arc<str>,
    pub id: Id,
    pub params: Vec<String>,
    pub result: String,
    pub is_interrupt: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// `None` in code that no author wrote.
    pub source: Option<Source>,
    pub reason: Reason,
    /// The call through which this was inlined.
    pub caller: Option<Site>,
}

/// Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub function: Arc<str>,
    pub file: Arc<Path>,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, PartialEq, Eq, salsa::SalsaValue, Serialize, Deserialize)]
pub struct Variable {
    /// Its interface is its type's layout.
    pub id: Id,
    pub schema: Schema,
    /// A variable with none starts as zeros.
    pub initialiser: Option<Initialiser>,
    /// Whether it is the runtime's own, and must outlive the code that uses it.
    pub is_lasting: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Initialiser {
    pub code: Id,
    /// Changes when it is edited.
    pub written: Hash,
    /// Of the constants in it that have a layout, and so change with it too.
    pub constants: Hash,
}

impl Variable {
    pub fn size(&self) -> u32 {
        self.schema.root().size
    }

    /// The code that lets go of what a value holds, given its address.
    pub fn releaser(&self) -> Option<&Id> {
        self.schema.root().shape().counting.as_ref().map(|counting| &counting.release)
    }
}
