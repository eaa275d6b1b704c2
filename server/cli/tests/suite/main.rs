//! The tests that use the whole product. They are one program, since each would take seconds to link.

mod boards;
mod clients;
mod commands;
mod differential;
mod editor;
mod editor_board;
mod editor_stress;
mod editor_workspace;
mod endurance;
mod features;
mod firmware;
mod flashing;
mod formatting;
mod generator;
mod incremental;
mod language;
mod links;
mod migration;
mod recovery;
mod reload;
mod renaming;
mod rig;
mod support;
mod terminal;
mod watching;
