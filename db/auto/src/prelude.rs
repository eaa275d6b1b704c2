//! The part of the language that is written in Auto. Programs see only what it marks `pub`.

use autolive_base::{Db, File};

use crate::decl::{Decl, module};
use crate::hir::Name;

const PRELUDE: &str = concat!(
    include_str!("prelude/core.at"),
    include_str!("prelude/heap.at"),
    include_str!("prelude/numbers.at"),
    include_str!("prelude/text.at"),
    include_str!("prelude/sequences.at"),
    include_str!("prelude/maps.at"),
);

/// The declarations that the compiler itself refers to.
#[derive(PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Known<'db> {
    pub file: File,
    pub option: Decl<'db>,
    pub result: Decl<'db>,
    pub range: Decl<'db>,
    pub list: Decl<'db>,
    pub map: Decl<'db>,
    pub set: Decl<'db>,
    pub builder: Decl<'db>,
    /// A value on the heap: a shared variable, the captures of a closure, or the content of a spec value.
    pub cell: Decl<'db>,
    pub console: Decl<'db>,
    /// Specs whose default methods belong to every type of their kind.
    pub value: Decl<'db>,
    pub number: Decl<'db>,
    pub integer: Decl<'db>,
    pub real: Decl<'db>,
    pub sequence: Decl<'db>,
}

/// The variants of `Option` and `Result`, by position.
pub(crate) const NONE: usize = 0;
pub(crate) const SOME: usize = 1;
pub(crate) const OK: usize = 0;
pub(crate) const ERR: usize = 1;

#[salsa::tracked(returns(copy))]
pub(crate) fn file(db: &dyn Db) -> File {
    db.builtin("auto.at", PRELUDE)
}

#[salsa::tracked]
pub(crate) fn known(db: &dyn Db) -> Known<'_> {
    Known {
        file: file(db),
        option: item(db, "Option"),
        result: item(db, "Result"),
        range: item(db, "Range"),
        list: item(db, "List"),
        map: item(db, "Map"),
        set: item(db, "HashSet"),
        builder: item(db, "StringBuilder"),
        cell: item(db, "Cell"),
        console: item(db, "Console"),
        value: item(db, "Value"),
        number: item(db, "Number"),
        integer: item(db, "Integer"),
        real: item(db, "Real"),
        sequence: item(db, "Sequence"),
    }
}

pub(crate) fn item<'db>(db: &'db dyn Db, name: &str) -> Decl<'db> {
    let root = module(db, file(db));
    root.members(db)[crate::names::table(db, root)[name][0]].decl
}

/// The files that are part of the tool.
pub fn library(db: &dyn Db) -> [File; 2] {
    [file(db), db.builtin("auto.str.at", include_str!("prelude/str_module.at"))]
}

pub(crate) fn builtin_module(db: &dyn Db, path: &[Name]) -> Option<File> {
    match path {
        [root, name] if root == "auto" => match &**name {
            "str" => Some(library(db)[1]),
            "io" | "list" | "hashmap" | "hashset" | "result" => Some(file(db)),
            _ => None,
        },
        _ => None,
    }
}
