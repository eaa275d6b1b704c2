//! Bytecode to the host's own machine code, through Cranelift.
//!
//! The loader deals in addresses within the program's memory, so each function has a stand-in there, with one byte
//! for each of its sites. Slots and reports hold those addresses, as they would hold code's on a board.

mod runtime;
mod translate;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use autolive_vm::bytecode::{Compiled, Mark, Site, Verified};
use autolive_vm::interp::Environment;
use autolive_vm::loader::Unwound;
use autolive_vm::memory::Memory;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, ir};
use memmap2::{Mmap, MmapMut};
use runtime::Shared;

/// The bytes of the host's stack that are enough for any program which does not run away.
pub const STACK: usize = 64 << 20;

/// In instructions. The time that good register allocation takes grows faster than the function does.
const VERY_LARGE: usize = 8000;

pub struct Jit {
    isa: OwnedTargetIsa,
    /// For very large functions.
    quick_isa: OwnedTargetIsa,
    /// Generated code holds its address.
    shared: Box<Shared>,
    /// Calls generated code as a C function would be called.
    trampoline: Mmap,
    poller: Mmap,
    functions: Mutex<Functions>,
}

#[derive(Default)]
struct Functions {
    /// By stand-in. Functions that were compiled together share a mapping, which goes with the last of them.
    code: HashMap<u32, (usize, Arc<Mmap>)>,
    /// By the start of the code: its end, and its stand-in.
    owners: BTreeMap<usize, (usize, u32)>,
}

pub struct Job<'a> {
    pub function: &'a Verified,
    /// The address or slot of each symbol.
    pub links: &'a [u32],
    pub stand_in: u32,
}

/// What takes a function's place in the program's memory.
pub fn stand_in(sites: usize) -> Compiled {
    let marks = (0..sites as u32).map(|site| Mark { offset: site, site: Site(site), unwind: None });
    Compiled { code: vec![0; sites], marks: marks.collect(), needs: 0 }
}

impl Jit {
    /// `attention` is the address of the word that loops poll.
    pub fn new(memory: Memory, slots: u32, attention: u32) -> Result<Jit, String> {
        let (isa, quick_isa) = (host_isa("speed", "backtracking")?, host_isa("none", "single_pass")?);
        let shared = Box::new(Shared::new(memory, slots, attention));
        let load = |function| Ok::<_, String>(map(&[compile(&isa, &mut Context::new(), function)?])?.0);
        let (trampoline, poller) =
            (load(translate::trampoline(&*isa, memory))?, load(translate::poller(&*isa, &shared))?);
        Ok(Jit { trampoline, poller, isa, quick_isa, shared, functions: Mutex::default() })
    }

    fn functions(&self) -> MutexGuard<'_, Functions> {
        self.functions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Compiles the functions, on all cores if there are many.
    pub fn install(&self, jobs: &[Job]) -> Result<(), String> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut context = Context::new();
            let claimed =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < jobs.len());
            let compile_job = |index: usize| {
                let isa = if jobs[index].function.insts().count() > VERY_LARGE { &self.quick_isa } else { &self.isa };
                let function = translate::function(&**isa, &self.shared, self.poller.as_ptr(), &jobs[index]);
                Ok((index, compile(isa, &mut context, function)?))
            };
            claimed.map(compile_job).collect::<Result<Vec<_>, String>>()
        };
        let threads = if jobs.len() < 4 { 1 } else { std::thread::available_parallelism().map_or(1, usize::from) };
        let batches = std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let own = work();
            let joined = helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
            joined.chain([own]).collect::<Result<Vec<_>, String>>()
        })?;
        let (indices, code): (Vec<_>, Vec<_>) = batches.into_iter().flatten().unzip();
        let (mapping, offsets) = map(&code)?;
        let (mapping, mut functions) = (Arc::new(mapping), self.functions());
        for ((index, code), offset) in indices.into_iter().zip(code).zip(offsets) {
            let (start, stand_in) = (mapping.as_ptr().addr() + offset, jobs[index].stand_in);
            functions.code.insert(stand_in, (start, mapping.clone()));
            functions.owners.insert(start, (start + code.len(), stand_in));
        }
        Ok(())
    }

    /// Frees the function's code.
    ///
    /// # Safety
    /// No frame of it is live, and no slot that can still be called is bound to it.
    pub unsafe fn retire(&self, stand_in: u32) {
        let mut functions = self.functions();
        if let Some((start, _)) = functions.code.remove(&stand_in) {
            functions.owners.remove(&start);
        }
    }

    pub fn bind(&self, slot: u32, stand_in: u32) {
        let start = self.functions().code.get(&stand_in).map_or(0, |(start, _)| *start);
        self.shared.table.get(slot as usize).inspect(|entry| entry.store(start, Ordering::Release));
    }

    /// Runs a function that takes nothing and gives an `I32`, on up to `depth` bytes of the host's stack. A service may
    /// call this again.
    ///
    /// # Safety
    /// No other thread is running it, and this one has that stack and more for the services. Every slot that the code
    /// calls is bound to a function of the type that the caller expects.
    pub unsafe fn run(
        &self,
        world: &dyn Environment,
        stand_in: u32,
        stack: std::ops::Range<u32>,
        depth: usize,
    ) -> Result<u32, Unwound> {
        let start = self.functions().code.get(&stand_in).ok_or(Unwound)?.0;
        let owner = |address: usize| {
            let functions = self.functions();
            functions
                .owners
                .range(..=address)
                .next_back()
                .filter(|(_, (end, _))| address <= *end)
                .map(|(_, (_, stand_in))| *stand_in)
        };
        // SAFETY: the mapping holds the code of `translate::trampoline`, which has this signature.
        let trampoline: extern "C" fn(usize) -> u64 = unsafe { std::mem::transmute(self.trampoline.as_ptr()) };
        let packed = self.shared.enter(world, &owner, stack, depth, || trampoline(start));
        if packed >> 32 == 0 { Ok(packed as u32) } else { Err(Unwound) }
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
fn map(pieces: &[Vec<u8>]) -> Result<(Mmap, Vec<usize>), String> {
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
