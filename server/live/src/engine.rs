//! Which engine a target runs, and how bytecode is made ready for it.

use std::sync::Arc;

use anyhow::Result;
use autolive_jit::Jit;
use autolive_vm::bytecode::{Compiled, TooLarge, Verified};
use autolive_vm::control::capability;
use autolive_vm::interp;

use crate::Link;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EngineChoice {
    /// Where the core has no Thumb-2, this is the interpreter too.
    #[default]
    Native,
    Interpreter,
}

#[derive(Clone)]
pub(crate) enum Engine {
    Interpreter(interp::Dialect),
    Thumb(autolive_thumb::Target),
    Host(Arc<Jit>),
}

impl Engine {
    pub(crate) fn choose(choice: EngineChoice, capabilities: u32, link: &mut dyn Link) -> Result<Engine> {
        if choice == EngineChoice::Interpreter || capabilities & capability::NATIVE == 0 {
            anyhow::ensure!(
                capabilities & capability::INTERPRETER != 0,
                "the firmware lacks the feature `interpreter`"
            );
            return Ok(Engine::Interpreter(interp::Dialect::of(capabilities)));
        }
        let thumb =
            autolive_thumb::Target { has_fpu: capabilities & capability::FPU != 0, control: link.control_address() };
        Ok(link.jit()?.map_or(Engine::Thumb(thumb), Engine::Host))
    }

    pub(crate) fn name(&self) -> &'static str {
        if matches!(self, Engine::Interpreter(_)) { "interp" } else { "native" }
    }

    pub(crate) fn compile(&self, function: &Verified, links: &[u32], sites: usize) -> Result<Compiled, TooLarge> {
        match self {
            Engine::Interpreter(dialect) => interp::assemble(function, links, *dialect),
            Engine::Thumb(target) => autolive_thumb::compile(function, links, *target),
            Engine::Host(_) => Ok(autolive_jit::stand_in(sites)),
        }
    }

    /// What a slot holds for code at the address.
    pub(crate) fn pointer(&self, address: u32) -> u32 {
        address | u32::from(matches!(self, Engine::Thumb(_)))
    }
}

impl std::str::FromStr for EngineChoice {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<EngineChoice> {
        match name {
            "native" => Ok(EngineChoice::Native),
            "interp" => Ok(EngineChoice::Interpreter),
            _ => anyhow::bail!("the engines are `native` and `interp`"),
        }
    }
}
