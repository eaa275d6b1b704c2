//! How a step fails.

use super::unwind::Unwind;
use crate::Error;
use crate::heap::Gc;
use crate::value::{Condition, Value};

pub(crate) type Outcome<T = Value> = Result<T, Fault>;

/// No Zio code may run while Rust holds one, since the collector does not see into it.
pub(crate) struct Fault(pub(super) Box<Cause>);

pub(super) enum Cause {
    /// These two have not yet been offered to the handlers.
    Error(Error),
    Condition(Gc<Condition>),
    Unwind(Unwind),
}

impl From<Error> for Fault {
    #[cold]
    fn from(error: Error) -> Fault {
        Fault(Box::new(Cause::Error(error)))
    }
}

impl From<Gc<Condition>> for Fault {
    fn from(condition: Gc<Condition>) -> Fault {
        Fault(Box::new(Cause::Condition(condition)))
    }
}

impl From<Unwind> for Fault {
    fn from(unwind: Unwind) -> Fault {
        Fault(Box::new(Cause::Unwind(unwind)))
    }
}

impl Fault {
    #[cold]
    pub(crate) fn error(message: impl Into<String>) -> Fault {
        Error::new(message).into()
    }

    #[cold]
    pub(crate) fn named(kind: &str, message: impl Into<String>) -> Fault {
        Error::named(kind, message).into()
    }

    #[cold]
    pub(crate) fn expected(what: &str, found: Value) -> Fault {
        Error::wrong_type(what, found.type_name()).into()
    }

    #[cold]
    pub(crate) fn out_of_bounds(index: i64, length: usize) -> Fault {
        Fault::error(format!("index out of bounds: {index}, with a length of {length}"))
    }

    #[cold]
    pub(super) fn stack_overflow() -> Fault {
        Fault::named("stack-overflow", "stack overflow")
    }

    #[inline]
    pub(crate) fn check_count(limits: (usize, Option<usize>), count: usize) -> Outcome<()> {
        if count >= limits.0 && limits.1.is_none_or(|max| count <= max) {
            return Ok(());
        }
        Error::wrong_count(limits, count).map_or(Ok(()), |error| Err(error.into()))
    }
}
