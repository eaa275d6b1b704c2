//! A top-level `defn` after expansion, as plain data. It is what kernels are made from, whether it was found by
//! analysis or in a running context.

mod flatten;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

pub(crate) use self::flatten::all_in;
use crate::Location;
use crate::analysis::Origin;
use crate::code::Code;
use crate::source::SourceFile;

/// Indexes [`Body::exprs`].
pub type Node = usize;

pub struct Defn {
    pub body: Arc<Body>,
    /// For each of the body's globals, where to look it up. `None` for what can only be a builtin.
    pub homes: Vec<Option<Origin>>,
    /// By node: a form id in analysis, and an offset when running.
    pub sites: Vec<u32>,
    form: Code,
    file: Option<Arc<SourceFile>>,
}

/// All that the function does. It holds no comments and no positions.
#[derive(Debug, PartialEq, Eq)]
pub struct Body {
    /// The name of the function, and the hint for its result.
    pub result: Binding,
    pub params: Vec<Binding>,
    pub rest: Option<Binding>,
    /// The first stands for the whole `defn`.
    pub exprs: Vec<Expr>,
    pub value: Node,
    pub globals: Vec<SmolStr>,
}

/// Its node identifies it.
#[derive(Debug, PartialEq, Eq)]
pub struct Binding {
    pub name: SmolStr,
    pub hint: Option<SmolStr>,
    pub node: Node,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Expr {
    /// Only a place: the `defn`, or a name that is being bound. Also a variable that is not bound by `let` or `loop`.
    Other,
    Nil,
    Bool(bool),
    Int(i64),
    /// The bits of an `f64`.
    Float(u64),
    /// With the node of its binding.
    Local(Node),
    /// Indexes [`Body::globals`].
    Global(usize),
    /// The bindings are made in order.
    Let(Vec<(Binding, Node)>, Node),
    /// All the values are found before any is bound.
    Loop(Vec<(Binding, Node)>, Node),
    Recur(Vec<Node>),
    Do(Vec<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    /// Tests with their arms, and the `else` arm.
    Cond(Vec<(Node, Node)>, Option<Node>),
    Call(Node, Vec<Node>),
    Lambda,
    /// What it is, such as "a string", and its operands where those are plain expressions.
    Dynamic(&'static str, Vec<Node>),
    MisplacedRecur,
    /// Each with what the expander said.
    WrongCount(String),
    Malformed(String),
}

impl Body {
    pub fn has_hints(&self) -> bool {
        self.params.iter().chain([&self.result]).any(|binding| binding.hint.is_some())
    }
}

impl Defn {
    /// `None` in analysis, and for code that was not read from a file.
    pub fn location(&self, node: Node) -> Option<Location> {
        Some(self.file.as_ref()?.location(*self.sites.get(node)?))
    }

    /// For each node, the child indices that lead to it from the `defn`. Code that a macro made has those of the call.
    pub fn paths(&self, nodes: &[Node]) -> Vec<Option<Vec<usize>>> {
        let mut found: FxHashMap<_, _> = nodes.iter().map(|&node| (self.sites[node], None)).collect();
        let (mut path, mut open) = (Vec::new(), vec![self.form.children().iter().enumerate()]);
        while let Some(children) = open.last_mut() {
            let Some((index, child)) = children.next() else {
                open.pop();
                path.pop();
                continue;
            };
            path.push(index);
            found.entry(child.site.at).and_modify(|known| _ = known.get_or_insert_with(|| path.clone()));
            open.push(child.children().iter().enumerate());
        }
        nodes.iter().map(|&node| found[&self.sites[node]].clone()).collect()
    }
}

impl PartialEq for Defn {
    fn eq(&self, other: &Defn) -> bool {
        (&self.body, &self.homes, &self.sites) == (&other.body, &other.homes, &other.sites)
            && self.form.equals(&other.form)
    }
}

impl Eq for Defn {}

/// What a global name means to a kernel. `F` is how its finder names a `defn`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Meaning<F> {
    Defn(F),
    Builtin(&'static str),
    /// Any other global of the program's.
    Value,
    /// It is not defined, or only the host can say what it does.
    Unknown,
}
