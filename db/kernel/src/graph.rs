//! Eligibility: all that an entry can reach must be in the subset.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rustc_hash::FxHashSet;

use crate::issue::{Flaw, Issue, IssueCode, Report};
use crate::{Checked, Edition, Program, Signature};

/// An eligible entry and all that it reaches, by name. It prints as the stable summary.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graph<F> {
    pub edition: Edition,
    pub entry: String,
    pub functions: BTreeMap<String, Member<F>>,
    pub imports: BTreeMap<String, (F, Signature)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member<F> {
    pub function: F,
    pub signature: Signature,
    pub calls: BTreeSet<String>,
    pub imports: BTreeSet<String>,
}

/// What is wrong inside one function, its use of imports included.
pub fn own_flaws<P: Program>(program: &P, checked: &Checked<P::Function>) -> Vec<Flaw> {
    let mismatches = checked.calls.iter().filter_map(|call| {
        let (supplied, written) = (program.import(&call.callee)?, program.declared(&call.callee)?.signature());
        let message =
            format!("the host supplies `{}` as {supplied}, which its hints do not say", program.name(&call.callee));
        (written != Some(supplied)).then_some(Flaw { code: IssueCode::HostCapability, node: call.node, message })
    });
    checked.flaws.iter().cloned().chain(mismatches).collect()
}

/// The report for an entry that does not exist.
pub fn missing<F>(entry: &str, function: F) -> Report<F> {
    let issue = Issue::of_entry(entry, function, IssueCode::UnsupportedForm, "there is no such definition".into());
    Report { edition: Edition::Scalars, entry: entry.into(), issues: vec![issue] }
}

/// `requested` is the name of the newest edition that the caller can take.
pub fn analyse<P: Program>(
    program: &P,
    entry: &P::Function,

    requested: Option<&str>,
) -> Result<Graph<P::Function>, Report<P::Function>> {
    let name = program.name(entry).to_owned();
    let (functions, imports) = Default::default();
    let graph = Graph { edition: Edition::Scalars, entry: name.clone(), functions, imports };
    let mut walk = Walk { program, graph, issues: Vec::new(), path: Vec::new() };
    let (mut seen, mut pending) = (FxHashSet::default(), vec![(entry.clone(), 0)]);
    while let Some((function, depth)) = pending.pop() {
        if seen.insert(function.clone()) {
            walk.path.truncate(depth);
            pending.extend(walk.visit(function).into_iter().rev().map(|callee| (callee, depth + 1)));
        }
    }

    let Walk { graph, mut issues, .. } = walk;
    let mut whole = Vec::new();
    if program.declared(entry).is_none() {
        whole.push((IssueCode::IndirectCall, "it is not a top-level `defn`".to_owned()));
    }
    if issues.iter().any(|issue| issue.function != *entry) {
        whole.push((IssueCode::CallClosure, "it reaches a function that is not eligible".to_owned()));
    }
    match requested.map(|name| Edition::parse(name).ok_or(name)) {
        Some(Err(unknown)) => whole.push((IssueCode::AbiEdition, format!("there is no edition {unknown}"))),
        Some(Ok(edition)) if edition < graph.edition => {
            whole.push((IssueCode::AbiEdition, format!("{edition} has no F64Buffer")))
        }
        _ => {}
    }
    issues.extend(whole.into_iter().map(|(code, message)| Issue::of_entry(&name, entry.clone(), code, message)));
    if issues.is_empty() {
        return Ok(graph);
    }
    issues.sort_by(|a, b| order(a).cmp(&order(b)));
    issues.dedup_by(|a, b| order(a) == order(b));
    Err(Report { edition: graph.edition, entry: name, issues })
}

fn order<F>(issue: &Issue<F>) -> impl Ord {
    (issue.code, &issue.definition, &issue.source, &issue.calls, &issue.message)
}

struct Walk<'a, P: Program> {
    program: &'a P,
    graph: Graph<P::Function>,
    issues: Vec<Issue<P::Function>>,
    /// From the entry to the function in hand.
    path: Vec<String>,
}

impl<P: Program> Walk<'_, P> {
    /// Gives its callees, in the order of their names.
    fn visit(&mut self, function: P::Function) -> Vec<P::Function> {
        let (program, name) = (self.program, self.program.name(&function).to_owned());
        let Some(checked) = program.checked(&function) else { return Vec::new() };
        self.path.push(name.clone());
        self.graph.edition = self.graph.edition.max(checked.declared.edition());
        let (mut callees, mut imports) = (BTreeMap::new(), BTreeSet::new());
        for callee in checked.calls.iter().map(|call| &call.callee) {
            let own = program.name(callee).to_owned();
            let Some(signature) = program.import(callee) else {
                callees.insert(own, callee.clone());
                continue;
            };
            self.graph.edition =
                program.declared(callee).map_or(Edition::Scalars, |it| it.edition()).max(self.graph.edition);
            self.graph.imports.insert(own.clone(), (callee.clone(), signature));
            imports.insert(own);
        }
        let flaws = own_flaws(program, &checked);
        if !flaws.is_empty() {
            let nodes: Vec<_> = flaws.iter().map(|flaw| flaw.node).collect();
            let sources = program.defn(&function).map(|defn| defn.paths(&nodes)).unwrap_or_default();
            self.issues.extend(flaws.into_iter().zip(sources).map(|(Flaw { code, node, message }, source)| {
                let (definition, calls, function) = (name.clone(), self.path.clone(), function.clone());
                Issue { code, definition, source, calls, message, function, node }
            }));
        } else if let Some(signature) = checked.declared.signature() {
            let calls = callees.keys().cloned().collect();
            self.graph.functions.insert(name, Member { function, signature, calls, imports });
        }
        callees.into_values().collect()
    }
}

impl<F> Graph<F> {
    pub fn signature(&self) -> &Signature {
        &self.functions[&self.entry].signature
    }
}

impl<F> fmt::Display for Graph<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "abi {}\nentry {}", self.edition, self.entry)?;
        for (name, Member { signature, calls, imports, .. }) in &self.functions {
            write!(f, "\nfunction {name} {signature}")?;
            calls.iter().try_for_each(|name| write!(f, "\n  call {name}"))?;
            imports.iter().try_for_each(|name| write!(f, "\n  import {name}"))?;
        }
        Ok(())
    }
}
