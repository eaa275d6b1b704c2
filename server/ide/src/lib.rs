//! What the command line and the language server share: projects on disk, and their results as plain data.

pub mod format;
mod project;
mod report;
mod watch;

use project::is_auto;
pub use project::{Disk, Project, normalise};
pub use report::{Place, Report};
pub use watch::Watcher;
