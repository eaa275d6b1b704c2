//! Projects on disk, and all that an editor asks of them. A feature takes a file and an offset, and gives plain data.

pub mod completion;
mod cursor;
mod describe;
pub mod drift;
pub mod fixes;
pub mod format;
pub mod hints;
pub mod hover;
mod imports;
mod language;
pub mod lenses;
mod matching;
pub mod navigation;
mod project;
pub mod rename;
mod report;
mod search;
pub mod signature_help;
pub mod structure;
pub mod symbols;
mod watch;
mod workspace;
pub mod zio;

pub use autolive_base::is_zio;
pub use autolive_syntax::Edit;
pub use cursor::Cursor;
pub use project::{Disk, Project, Texts, is_source, normalise, sources};
pub use report::{Place, Report};
pub use search::Target;
pub use watch::{Save, Watcher};
pub use workspace::Workspace;
