//! The simulator: the loader on a thread of the host, with a buffer for its memory.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use autolive_jit::Jit;
use autolive_vm::control::{Control, capability};
use autolive_vm::loader::{Loader, Platform, Unwound};
use autolive_vm::memory::{Buffer, Memory};
use autolive_vm::service::Service;
use rustc_hash::FxHashMap;

use super::Link;
use crate::lock;
use crate::simulation::Simulation;

const MEMORY: u32 = 1 << 30;
/// Nothing lies at the null address.
const CONTROL: u32 = 4096;
pub(crate) const MAX_SLOTS: u32 = 1 << 20;

/// Where the table of a simulated timer lies, before the control block.
const TABLE: u32 = 1024;
const INTERRUPT_STACK: u32 = 512;

pub struct Sim(Arc<Shared>);

struct Shared {
    buffer: Buffer,
    jit: OnceLock<Arc<Jit>>,
    simulation: Mutex<Option<Arc<Simulation>>>,
    to_host: Signal,
    to_loader: Signal,
    is_over: AtomicBool,
}

#[derive(Default)]
struct Signal {
    raised: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Signal {
    /// Costs next to nothing while the last one has not been taken, so a program can print in a tight loop.
    fn raise(&self) {
        if !self.raised.swap(true, Ordering::AcqRel) {
            drop(self.lock.lock());
            self.changed.notify_one();
        }
    }

    fn wait(&self, timeout: Duration) {
        let guard = lock(&self.lock);
        drop(self.changed.wait_timeout_while(guard, timeout, |()| !self.raised.swap(false, Ordering::AcqRel)));
    }
}

impl Shared {
    fn memory(&self) -> Memory {
        // SAFETY: every user of the view, the JIT's code included, runs on a thread that holds this `Shared`.
        unsafe { self.buffer.view() }
    }

    fn word(&self, address: u32) -> &AtomicU32 {
        // SAFETY: the pointer is aligned and inside the buffer, and lasts as long as `self`.
        unsafe { AtomicU32::from_ptr(self.memory().pointer(address & !3).cast()) }
    }
}

impl Sim {
    /// `timer` names an interrupt export for the simulated firmware to call. It is called wherever a real interrupt
    /// could first be taken: whenever the loader unmasks interrupts, or waits.
    pub fn start(timer: Option<&str>) -> Result<Sim> {
        let shared = Arc::new(Shared {
            buffer: Buffer::new(MEMORY).context("the system has no room for the simulator's memory")?,
            jit: OnceLock::new(),
            simulation: Mutex::default(),
            to_host: Signal::default(),
            to_loader: Signal::default(),
            is_over: AtomicBool::new(false),
        });
        let (started, registers, is_masked) = (Instant::now().into(), Default::default(), Default::default());
        let host = Host { shared: shared.clone(), started, registers, has_timer: timer.is_some(), is_masked };
        // SAFETY: the address is aligned, and nothing else is put there.
        let loader = unsafe { Loader::new(shared.memory(), CONTROL, host) };
        loader.boot(|Control { identity, settings, .. }| {
            identity.capabilities.set(capability::BUILT | capability::NATIVE);
            identity.ram_end.set(MEMORY);
            settings.clock_khz.set(1_000_000);
            if let Some(name) = timer {
                loader.memory.store(TABLE, TABLE + 8);
                loader.memory.write(TABLE + 8, format!("interrupt;{name:.256};;").as_bytes());
                identity.functions[0].set(TABLE);
                identity.functions[1].set(1);
            }
        });
        // It is never joined: a program that cannot be stopped must not keep the tool from ending.
        std::thread::Builder::new().name("sim".into()).stack_size(autolive_jit::STACK + (8 << 20)).spawn(
            move || {
                while !loader.platform.shared.is_over.load(Ordering::Acquire) {
                    if !loader.step() {
                        Host::idle(&loader, u64::MAX);
                    }
                }
            },
        )?;
        Ok(Sim(shared))
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Release);
        self.0.to_loader.raise();
    }
}

impl Link for Sim {
    fn control_address(&self) -> u32 {
        CONTROL
    }

    fn read(&mut self, address: u32, words: &mut [u32]) -> Result<()> {
        words
            .iter_mut()
            .zip((address..).step_by(4))
            .for_each(|(word, address)| *word = self.0.word(address).load(Ordering::Acquire));
        Ok(())
    }

    fn write(&mut self, address: u32, words: &[u32]) -> Result<()> {
        words
            .iter()
            .zip((address..).step_by(4))
            .for_each(|(&word, address)| self.0.word(address).store(word, Ordering::Release));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.0.to_loader.raise();
        Ok(())
    }

    fn wait(&mut self, duration: Duration) {
        self.0.to_host.wait(duration);
    }

    fn reconnect(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn flash(&mut self, _: u32, _: &[u8]) -> Result<()> {
        Err(anyhow!("the simulator has no flash"))
    }

    fn round_trips(&self) -> u64 {
        0
    }

    fn simulate(&mut self, simulation: Option<Arc<Simulation>>) {
        *lock(&self.0.simulation) = simulation;
    }

    fn jit(&mut self) -> Result<Option<Arc<Jit>>> {
        if self.0.jit.get().is_none() {
            let jit = Jit::new(self.0.memory(), MAX_SLOTS, CONTROL + offset_of!(Control, attention) as u32);
            _ = self.0.jit.set(Arc::new(
                jit.map_err(|why| anyhow!("cannot make native code here: {why}; use `--engine interp`"))?,
            ));
        }
        Ok(self.0.jit.get().cloned())
    }
}

struct Host {
    shared: Arc<Shared>,
    started: std::cell::Cell<Instant>,
    /// Hardware registers, by byte. They hold what was last written.
    registers: std::cell::RefCell<FxHashMap<u32, u8>>,
    has_timer: bool,
    is_masked: std::cell::Cell<bool>,
}

impl Host {
    fn take_interrupt(loader: &Loader<Host>) {
        if loader.platform.has_timer && !loader.platform.is_masked.get() && !loader.is_in_interrupt() {
            loader.call_interrupt(0, 0);
        }
    }
}

impl Platform for Host {
    fn call(loader: &Loader<Host>, address: u32) -> Result<u32, Unwound> {
        let settings = &loader.control().settings;
        match loader.platform.shared.jit.get().filter(|_| settings.interpreted.get() == 0) {
            // SAFETY: only the simulator's thread calls this, and it has the stack. The linker gives each slot code
            // of one interface, and binds all that new code calls in the same commit.
            Some(jit) => unsafe { jit.run(loader, address, settings.stack_bottom.get()..MEMORY, autolive_jit::STACK) },
            // The frames that an interrupt breaks into may end anywhere.
            None if loader.is_in_interrupt() => loader.interpret_in(address, MEMORY - INTERRUPT_STACK..MEMORY),
            None => loader.interpret(address, MEMORY - INTERRUPT_STACK),
        }
    }

    /// What the simulation prints goes the way of the program's output, and so keeps its place in that.
    fn import(loader: &Loader<Host>, position: u32, cells: u32) {
        let Some(simulation) = lock(&loader.platform.shared.simulation).clone() else { return };
        simulation.call(position, loader.memory, cells);
        for byte in simulation.take_output() {
            _ = loader.service(Service::PrintByte, [byte.into(), 0, 0, 0], &|| {});
        }
    }

    fn synchronise_code(&self) {}

    fn bind(&self, slot: u32, address: u32) {
        self.shared.jit.get().inspect(|jit| jit.bind(slot, address));
    }

    /// Nothing here counts instructions, and reading the host's clock would slow each round of a main loop.
    fn ticks(&self) -> u64 {
        0
    }

    fn micros(&self) -> u64 {
        self.started.get().elapsed().as_micros() as u64
    }

    fn restart(loader: &Loader<Host>) {
        loader.platform.started.set(Instant::now());
        loader.platform.registers.borrow_mut().clear();
        let settings = &loader.control().settings;
        if settings.interpreted.get() != 0 {
            loader.paint(settings.stack_bottom.get(), MEMORY);
        }
    }

    fn idle(loader: &Loader<Host>, micros: u64) {
        let longest = if loader.platform.has_timer { 1000 } else { 1_000_000 };
        loader.platform.shared.to_loader.wait(Duration::from_micros(micros.min(longest)));
        Host::take_interrupt(loader);
    }

    fn announce(&self) {
        self.shared.to_host.raise();
    }

    fn mask_interrupts(loader: &Loader<Host>) -> bool {
        loader.platform.is_masked.replace(true)
    }

    fn unmask_interrupts(loader: &Loader<Host>) {
        loader.platform.is_masked.set(false);
        Host::take_interrupt(loader);
    }

    fn read_device(&self, address: u32, bytes: u32) -> Result<u32, Unwound> {
        let byte = |offset| self.registers.borrow().get(&address.wrapping_add(offset)).copied().unwrap_or(0);
        Ok((0..bytes).rfold(0, |value, offset| value << 8 | u32::from(byte(offset))))
    }

    fn write_device(&self, address: u32, bytes: u32, value: u32) -> Result<(), Unwound> {
        self.registers
            .borrow_mut()
            .extend((0..bytes).map(|offset| address.wrapping_add(offset)).zip(value.to_le_bytes()));
        Ok(())
    }
}
