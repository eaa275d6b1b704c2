//! The features that are Zio's own, or that differ from Auto's. The rest come from the shared index.

pub(crate) mod assistance;
pub(crate) mod script;

pub use autolive_zio_db::expand;
pub use script::isolate;
