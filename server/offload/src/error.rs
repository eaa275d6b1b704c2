//! The classes of failure.

use std::fmt;

use autolive_zio::Location;

use crate::Report;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The only one after which the caller may use the dynamic evaluator instead.
    Eligibility(Report),
    /// These three are faults of the compiler, or of the system that it runs on.
    Lowering(String),
    Build(String),
    Validation(String),
    /// The call does not fit the signature. Nothing has run.
    Boundary(String),
    /// The callbacks do not fit the program's imports.
    Instantiate(String),
    /// The kernel has started, so running it again in any way would repeat its effects.
    Runtime(Trap),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trap {
    /// `CALX_RUNTIME_TRAP` or `CALX_HOST_IMPORT`.
    pub code: &'static str,
    /// The kind of error that the dynamic evaluator raises in its place.
    pub kind: &'static str,
    pub message: String,
    pub location: Option<Location>,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Eligibility(report) => report.fmt(f),
            Error::Lowering(function) => write!(f, "{function} is eligible, but could not be lowered"),
            Error::Build(why) => write!(f, "cannot build the kernel: {why}"),
            Error::Validation(why) => write!(f, "CALX_VALIDATION: {why}"),
            Error::Boundary(why) | Error::Instantiate(why) => f.write_str(why),
            Error::Runtime(Trap { code, message, location, .. }) => {
                write!(f, "{code}: {message}")?;
                location.iter().try_for_each(|location| write!(f, " at {location}"))
            }
        }
    }
}

impl std::error::Error for Error {}
