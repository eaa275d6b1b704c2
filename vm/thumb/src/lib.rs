//! Bytecode to Thumb-2, for Cortex-M3 and up. `autolive_vm::native` has the calling convention.
//!
//! Instructions are selected over virtual registers, given real ones by regalloc2, and then encoded.

pub mod assembler;
mod emit;
mod machine;
mod refine;
mod select;

use autolive_vm::bytecode::{Compiled, TooLarge, Verified};

#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub has_fpu: bool,
    /// The address of the control block. What lies soon after it is reached through `r9`.
    pub control: u32,
}

/// `links` holds the address or slot of each symbol.
pub fn compile(function: &Verified, links: &[u32], target: Target) -> Result<Compiled, TooLarge> {
    Ok(translate(function, links, target, false)?.0)
}

/// As `compile`, with the offset and the text of each instruction.
pub fn listing(function: &Verified, links: &[u32], target: Target) -> Result<(Compiled, Vec<(u32, String)>), TooLarge> {
    translate(function, links, target, true)
}

fn translate(
    function: &Verified,
    links: &[u32],
    target: Target,
    lists: bool,
) -> Result<(Compiled, Vec<(u32, String)>), TooLarge> {
    let code = select::select(function, links, target)?;
    let (registers, options) = (
        machine::registers(),
        regalloc2::RegallocOptions { validate_ssa: cfg!(debug_assertions), ..Default::default() },
    );
    let mut allocation = regalloc2::run(&code, &registers, &options)
        .unwrap_or_else(|error| panic!("register allocation failed: {error}"));
    if cfg!(debug_assertions) {
        let mut checker = regalloc2::checker::Checker::new(&code, &registers);
        checker.prepare(&allocation);
        checker.run().unwrap_or_else(|errors| panic!("register allocation is wrong: {errors:?}"));
    }
    machine::favour_low_registers(&mut allocation);
    emit::emit(&code, &allocation, lists)
}
