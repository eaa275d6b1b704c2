//! What is measured. Each module gives the tables of some sections.

mod cold;
mod editing;
mod growth;
mod learning;
mod programs;
mod saving;
mod thumb;

use anyhow::Result;

use super::Bench;
use super::table::Table;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Section {
    /// Diagnostics and queries after an edit, beside `ty server`
    Edit,
    /// The same in a large project and in a long file
    Scale,
    /// The language server's memory
    Memory,
    /// A cold check, beside `ty check`
    Check,
    /// From a save to running code, beside `gcc -O0`
    Save,
    /// A cold run, beside `gcc -O0`
    Run,
    /// Cranelift's code, beside `gcc -O2`
    Native,
    /// Code for a Cortex-M4, beside `arm-none-eabi-gcc -O2`
    Thumb,
    /// The interpreter, beside Lua
    Interp,
    /// Dynamic Zio, beside Lua
    Zio,
    /// Zio's kernels, beside `gcc -O2`
    Kernels,
    /// The cache of kernels, which needs a release build of its own
    Cache,
    /// Other features, at a usual size and at ten times that
    Growth,
    /// Learning functions from samples
    Learning,
}

impl Section {
    pub(super) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(super) fn measure(self, bench: &Bench) -> Result<Vec<Table>> {
        match self {
            Section::Edit => editing::beside_ty(bench),
            Section::Scale => editing::at_scale(bench),
            Section::Memory => editing::memory(bench),
            Section::Check => cold::check(bench),
            Section::Save => saving::measure(bench),
            Section::Run => cold::run(bench),
            Section::Native => programs::native(bench),
            Section::Thumb => thumb::measure(bench),
            Section::Interp => programs::interpreted(bench),
            Section::Zio => programs::zio(bench),
            Section::Kernels => programs::kernels(bench),
            Section::Cache => programs::cache(),
            Section::Growth => growth::measure(bench),
            Section::Learning => learning::measure(bench),
        }
    }
}
