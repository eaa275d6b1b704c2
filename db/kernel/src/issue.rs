//! Why a function is not a kernel.

use std::fmt;

use autolive_zio::defn::Node;

use crate::Edition;

/// They sort in this order, and keep their names for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IssueCode {
    DynamicType,
    NilValue,
    UnsupportedType,
    UnsupportedForm,
    IndirectCall,
    Arity,
    NonBoolCondition,
    RecurNotTail,
    HostCapability,
    CallClosure,
    AbiEdition,
}

/// An issue as its own function knows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Flaw {
    pub code: IssueCode,
    pub node: Node,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue<F> {
    pub code: IssueCode,
    pub definition: String,
    /// Child indices from the `defn`.
    pub source: Option<Vec<usize>>,
    /// From the entry.
    pub calls: Vec<String>,
    pub message: String,
    pub function: F,
    pub node: Node,
}

/// All that keeps an entry from being a kernel, in order. It prints as the stable summary.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report<F> {
    pub edition: Edition,
    pub entry: String,
    pub issues: Vec<Issue<F>>,
}

impl<F> Issue<F> {
    /// One that has no place inside the entry.
    pub(crate) fn of_entry(entry: &str, function: F, code: IssueCode, message: String) -> Issue<F> {
        Issue { code, definition: entry.into(), source: None, calls: vec![entry.into()], message, function, node: 0 }
    }
}

impl<F> Report<F> {
    /// In a few words.
    pub fn first_reason(&self) -> String {
        let place = |issue: &Issue<F>| match issue.definition == self.entry {
            true => issue.message.clone(),
            false => format!("in `{}`, {}", issue.definition, issue.message),
        };
        self.issues.first().map(place).unwrap_or_default()
    }
}

impl fmt::Display for IssueCode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self {
            IssueCode::DynamicType => "DYNAMIC_TYPE",
            IssueCode::NilValue => "NIL_VALUE",
            IssueCode::UnsupportedType => "UNSUPPORTED_TYPE",
            IssueCode::UnsupportedForm => "UNSUPPORTED_FORM",
            IssueCode::IndirectCall => "INDIRECT_CALL",
            IssueCode::Arity => "ARITY",
            IssueCode::NonBoolCondition => "NON_BOOL_CONDITION",
            IssueCode::RecurNotTail => "RECUR_NOT_TAIL",
            IssueCode::HostCapability => "HOST_CAPABILITY",
            IssueCode::CallClosure => "CALL_CLOSURE",
            IssueCode::AbiEdition => "ABI_EDITION",
        };
        write!(f, "CALX_SUBSET_{name}")
    }
}

impl<F> fmt::Display for Report<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "abi {}\nentry {}", self.edition, self.entry)?;
        for Issue { code, definition, source, calls, message, .. } in &self.issues {
            let dotted = |path: &Vec<usize>| Vec::from_iter(path.iter().map(usize::to_string)).join(".");
            let (source, calls) = (source.as_ref().map_or("-".to_owned(), dotted), calls.join(" -> "));
            write!(
                f,
                "\nissue {code} {definition} source={source} call={calls} message={}",
                message.replace('\n', " ")
            )?;
        }
        Ok(())
    }
}
