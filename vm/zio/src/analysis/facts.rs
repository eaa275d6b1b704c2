//! What analysis reports. A `node` is a form id of the analysed form; generated code has the id of the macro call,
//! with `is_written` false.

use smol_str::SmolStr;

use super::Origin;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Analysis {
    pub definitions: Vec<Definition>,
    pub uses: Vec<Use>,
    pub locals: Vec<Local>,
    pub directives: Vec<Directive>,
    pub problems: Vec<Problem>,
    /// Whether it defines a function with a hint on its name or on a parameter.
    pub has_hints: bool,
    /// A hash of the expanded code, with no ids.
    pub expanded: u128,
}

/// A global that the form defines, itself or through a macro.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Definition {
    pub name: SmolStr,
    pub node: u32,
    pub is_written: bool,
    pub kind: DefinitionKind,
    pub params: Option<Params>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    Value,
    Function,
    Macro,
    Class,
    Generic,
    Method,
    Accessor,
    Module,
    Package,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Params {
    pub names: Vec<SmolStr>,
    pub rest: Option<SmolStr>,
}

/// A reference to a global or a builtin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use {
    pub name: SmolStr,
    pub node: u32,
    pub is_written: bool,
    /// Where to resolve it: a hygienic template's free name gives the macro's origin.
    pub from: Origin,
    /// How many there are, if it is called.
    pub arguments: Option<u32>,
    pub is_write: bool,
    pub is_macro: bool,
    /// It is a free symbol in a macro's template, so it need not be bound.
    pub is_quoted: bool,
    /// It need not be bound: without the global, a `set!` or a local `def` makes a binding for it.
    pub is_optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Local {
    pub name: SmolStr,
    pub node: u32,
    pub is_written: bool,
    pub is_parameter: bool,
    /// The form inside which it is visible.
    pub scope: u32,
    /// The node of each use, and whether it is a write.
    pub uses: Vec<(u32, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Directive {
    Require {
        module: SmolStr,
        node: u32,
        alias: Option<(SmolStr, u32)>,
        refer: Option<Vec<(SmolStr, u32)>>,
    },
    Export(Vec<(SmolStr, u32)>),
    Load {
        path: Option<String>,
        node: u32,
    },
    InPackage(SmolStr),
    /// Each import is a package and a name in it.
    Package {
        name: SmolStr,
        uses: Vec<SmolStr>,
        exports: Vec<SmolStr>,
        imports: Vec<(SmolStr, SmolStr)>,
    },
    /// The form calls `eval`, so it may define anything.
    Eval,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub node: u32,
    pub kind: ProblemKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    BadForm,
    /// A call of a local function or a macro with the wrong count.
    Arguments,
    /// A macro failed, made a denied call, wrote to a global, or ran out of fuel or memory.
    Expansion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Builtin {
    pub name: &'static str,
    pub kind: BuiltinKind,
    pub signature: &'static str,
    pub doc: &'static str,
    pub min: usize,
    pub max: Option<usize>,
    /// Whether it reaches outside the program, or other threads.
    pub has_effects: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BuiltinKind {
    Function,
    Macro,
    SpecialForm,
    Class,
    Value,
}
