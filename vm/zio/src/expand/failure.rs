//! Why a form could not be expanded.

use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::Error;
use crate::analysis::ProblemKind;
use crate::code::{Code, Site};
use crate::source::SourceFile;

#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) kind: ProblemKind,
    /// It has a location only if it comes from the body of a macro.
    pub(crate) error: Arc<Error>,
    /// A more exact place than the form that was being expanded.
    pub(crate) site: Option<Site>,
}

impl Failure {
    pub(crate) const MISPLACED_RECUR: &str = "recur not in tail position";

    pub(crate) fn new(kind: ProblemKind, error: Error) -> Failure {
        Failure { kind, error: Arc::new(error), site: None }
    }

    pub(super) fn invalid(code: &Code, expected: &str) -> Failure {
        let failure = Failure::new(ProblemKind::BadForm, Error::new(format!("invalid form: expected {expected}")));
        Failure { site: Some(code.site), ..failure }
    }

    pub(crate) fn expansion(message: impl Display) -> Failure {
        Failure::new(ProblemKind::Expansion, Error::new(format!("macro error: {message}")))
    }

    pub(crate) fn check_count(limits: (usize, Option<usize>), count: usize) -> Result<(), Failure> {
        Error::wrong_count(limits, count).map_or(Ok(()), |error| Err(Failure::new(ProblemKind::Arguments, error)))
    }

    /// The error of the form at `site`.
    pub(crate) fn located(&self, site: Site, file: Option<&SourceFile>) -> Error {
        let (mut error, here) =
            (Error::clone(&self.error), file.map(|file| file.location(self.site.unwrap_or(site).at)));
        match error.location {
            Some(_) => error.trace.extend(here.map(|location| crate::Call { function: None, location })),
            None => error.location = here,
        }
        error
    }
}

impl Hash for Failure {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.error.message.hash(state);
    }
}
