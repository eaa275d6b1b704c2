//! Bytecode to the host's own machine code, through Cranelift.
//!
//! The loader deals in addresses within the program's memory, so each function has a stand-in there, with one byte
//! for each of its sites. Slots and reports hold those addresses, as they would hold code's on a board.

mod compiler;
mod runtime;
mod store;
mod translate;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use autolive_vm::bytecode::{Compiled, Mark, Site, Verified};
use autolive_vm::interp::Environment;
use autolive_vm::loader::Unwound;
use autolive_vm::memory::Memory;
use compiler::{Compiler, Effort};
use cranelift_codegen::Context;
use store::Store;

/// The bytes of the host's stack that are enough for any program which does not run away.
pub const STACK: usize = 64 << 20;

/// In instructions. The time that good register allocation takes grows faster than the function does.
const VERY_LARGE: usize = 8000;
/// The instructions of one installation that get their best code at once: some tenths of a second's work.
const WORTH_WAITING_FOR: usize = 30_000;
/// The functions that share a mapping when they are compiled again.
const BATCH: usize = 32;

pub struct Jit {
    inner: Arc<Inner>,
    /// The threads that replace quick code.
    improvers: Mutex<Vec<JoinHandle<()>>>,
}

struct Inner {
    compiler: Compiler,
    store: Store,
    is_dropped: AtomicBool,
}

#[derive(Clone)]
pub struct Job {
    pub function: Arc<Verified>,
    /// The address or slot of each symbol.
    pub links: Vec<u32>,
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
        let (compiler, (store, is_dropped)) = (Compiler::new(memory, slots, attention)?, Default::default());
        Ok(Jit { inner: Arc::new(Inner { compiler, store, is_dropped }), improvers: Mutex::default() })
    }

    /// Compiles the functions, on all cores if there are many. In a large program only the first get their best code at
    /// once. The rest start with quick code, and a thread then replaces that for the calls to come.
    pub fn install(&self, jobs: Vec<Job>) -> Result<(), String> {
        let (mut total, mut is_provisional) = (0, Vec::new());
        let effort = |job: &Job| {
            let size = job.function.insts().count();
            total += if size > VERY_LARGE { 0 } else { size };
            is_provisional.push(size <= VERY_LARGE && total > WORTH_WAITING_FOR);
            if size > VERY_LARGE || total > WORTH_WAITING_FOR { Effort::Quick } else { Effort::Thorough }
        };
        let code = self.compile_all(&jobs, &Vec::from_iter(jobs.iter().map(effort)))?;
        let batch = self.inner.store.add(jobs.iter().map(|job| job.stand_in), &code)?;
        let provisional = Vec::from_iter(jobs.into_iter().zip(is_provisional).filter(|it| it.1).map(|it| it.0));
        if !provisional.is_empty() {
            let (inner, mut improvers) =
                (self.inner.clone(), self.improvers.lock().unwrap_or_else(PoisonError::into_inner));
            improvers.retain(|improver| !improver.is_finished());
            improvers.push(std::thread::spawn(move || _ = inner.improve(&provisional, batch)));
        }
        Ok(())
    }

    fn compile_all(&self, jobs: &[Job], efforts: &[Effort]) -> Result<Vec<Vec<u8>>, String> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut context = Context::new();
            let claimed =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < jobs.len());
            let compile =
                |index: usize| Ok((index, self.inner.compiler.compile(&mut context, &jobs[index], efforts[index])?));
            claimed.map(compile).collect::<Result<Vec<_>, String>>()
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
        let mut all = Vec::from_iter(batches.into_iter().flatten());
        all.sort_by_key(|&(index, _)| index);
        Ok(all.into_iter().map(|(_, code)| code).collect())
    }

    /// Frees the function's code.
    ///
    /// # Safety
    /// No frame of it is live, and no slot that can still be called is bound to it.
    pub unsafe fn retire(&self, stand_in: u32) {
        self.inner.store.remove(stand_in);
    }

    pub fn bind(&self, slot: u32, stand_in: u32) {
        self.inner.store.bind(&self.inner.compiler.shared.table, slot, stand_in);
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
        let Inner { compiler, store, .. } = &*self.inner;
        let (start, owner) = (store.start(stand_in).ok_or(Unwound)?, |address| store.owner(address));
        // SAFETY: the mapping holds the code of `translate::trampoline`, which has this signature.
        let trampoline: extern "C" fn(usize) -> u64 = unsafe { std::mem::transmute(compiler.trampoline.as_ptr()) };
        let packed = compiler.shared.enter(world, &owner, stack, depth, || trampoline(start));
        if packed >> 32 == 0 { Ok(packed as u32) } else { Err(Unwound) }
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        self.inner.is_dropped.store(true, Ordering::Relaxed);
        let improvers = self.improvers.get_mut().unwrap_or_else(PoisonError::into_inner);
        improvers.drain(..).for_each(|improver| _ = improver.join());
    }
}

impl Inner {
    /// Should it fail, the quick code runs on.
    fn improve(&self, jobs: &[Job], batch: store::Batch) -> Option<()> {
        let mut context = Context::new();
        for jobs in jobs.chunks(BATCH) {
            let wanted = Vec::from_iter(jobs.iter().filter(|job| self.store.has(job.stand_in, batch)));
            let compile = |job: &&Job| {
                let is_wanted = !self.is_dropped.load(Ordering::Relaxed);
                is_wanted.then(|| self.compiler.compile(&mut context, job, Effort::Thorough).ok())?
            };
            let code: Vec<_> = wanted.iter().map(compile).collect::<Option<_>>()?;
            let stand_ins = wanted.iter().map(|job| job.stand_in);
            self.store.replace(&self.compiler.shared.table, batch, stand_ins, &code).ok()?;
        }
        Some(())
    }
}
