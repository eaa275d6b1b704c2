//! Cranelift's settings, and executable memory for what it makes.

use autolive_vm::memory::Memory;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, ir};
use memmap2::{Mmap, MmapMut};

use crate::runtime::Shared;
use crate::{Job, translate};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Quick,
    Thorough,
}

pub(crate) struct Compiler {
    /// By effort.
    isas: [OwnedTargetIsa; 2],
    /// Generated code holds its address.
    pub shared: Box<Shared>,
    /// Calls generated code as a C function would be called.
    pub trampoline: Mmap,
    poller: Mmap,
}

impl Compiler {
    pub(crate) fn new(memory: Memory, slots: u32, attention: u32) -> Result<Compiler, String> {
        let (quick, isa) = (host_isa("none", "single_pass")?, host_isa("speed", "backtracking")?);
        let shared = Box::new(Shared::new(memory, slots, attention));
        let load = |function| Ok::<_, String>(map(&[compile(&isa, &mut Context::new(), function)?])?.0);
        let (trampoline, poller) =
            (load(translate::trampoline(&*isa, memory))?, load(translate::poller(&*isa, &shared))?);
        Ok(Compiler { isas: [quick, isa], shared, trampoline, poller })
    }

    pub(crate) fn compile(&self, context: &mut Context, job: &Job, effort: Effort) -> Result<Vec<u8>, String> {
        let isa = &self.isas[effort as usize];
        compile(isa, context, translate::function(&**isa, &self.shared, self.poller.as_ptr(), job))
    }
}

fn host_isa(optimisation: &str, allocator: &str) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    let verify = if cfg!(debug_assertions) { "true" } else { "false" };
    let options = [
        ("opt_level", optimisation),
        ("regalloc_algorithm", allocator),
        ("enable_pinned_reg", "true"),
        ("preserve_frame_pointers", "true"),
        ("enable_verifier", verify),
        ("unwind_info", "false"),
    ];
    options.iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(|error| error.to_string())?;
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}

fn compile(isa: &OwnedTargetIsa, context: &mut Context, function: ir::Function) -> Result<Vec<u8>, String> {
    context.clear();
    context.func = function;
    let compiled = context.compile(&**isa, &mut Default::default()).map_err(|error| format!("{:?}", error.inner))?;
    assert!(compiled.buffer.relocs().is_empty(), "all that generated code calls, it calls by address");
    Ok(compiled.code_buffer().to_vec())
}

/// Gives executable memory that holds each piece of code, and the offset of each.
pub(crate) fn map(pieces: &[Vec<u8>]) -> Result<(Mmap, Vec<usize>), String> {
    let mut end = 0;
    let advance = |code: &Vec<u8>| {
        let next = (end + code.len() + 1).next_multiple_of(32);
        std::mem::replace(&mut end, next)
    };
    let offsets: Vec<_> = pieces.iter().map(advance).collect();
    let mut mapping = MmapMut::map_anon(end.max(1)).map_err(|error| error.to_string())?;
    pieces.iter().zip(&offsets).for_each(|(code, &offset)| mapping[offset..][..code.len()].copy_from_slice(code));
    Ok((mapping.make_exec().map_err(|error| format!("cannot make memory executable: {error}"))?, offsets))
}
