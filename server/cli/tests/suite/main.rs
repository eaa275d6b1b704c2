//! The tests that use the whole product. They are one program, since each would take seconds to link.

mod boards;
mod clients;
mod commands;
mod differential;
mod editor;
mod generator;
mod incremental;
mod language;
mod reload;
mod support;
