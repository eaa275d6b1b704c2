//! Runs fragments at compile time, on the interpreter, with fuel.

use std::cell::{Cell, RefCell};

use autolive_vm::bytecode::Mark;
use autolive_vm::control::{Cause, Report, Word};
use autolive_vm::interp::{self, Environment};
use autolive_vm::loader::Unwound;
use autolive_vm::memory::{Buffer, Memory};
use autolive_vm::service::{self, Service, TRAP_MESSAGE};
use rustc_hash::FxHashMap;

use crate::fragment::{Fragment, Key, Symbol};

/// Calls and loop iterations. A second or so of work.
const FUEL: u32 = 50_000_000;
const MEMORY: u32 = 1 << 26;
const STACK: std::ops::Range<u32> = MEMORY / 4..MEMORY / 2;
const HEAP: std::ops::Range<u32> = MEMORY / 2..MEMORY;

pub trait Program<K> {
    /// Its loops must poll.
    fn fragment(&self, code: &K) -> &Fragment<K>;
    fn size(&self, variable: &K) -> u32;
    /// Called now and then. It may unwind.
    fn check_cancelled(&self);
}

/// Runs `root`, which takes nothing, and lets `read` make sense of its result. An error says what went wrong.
pub fn evaluate<K: Key, R>(
    program: &impl Program<K>,
    root: &Fragment<K>,
    read: impl FnOnce(Memory, u64) -> R,
) -> Result<R, String> {
    let buffer = Buffer::new(MEMORY).ok_or("the system has no memory to spare")?;
    let machine = Machine {
        // SAFETY: the machine and `read`'s borrow both end before the buffer does.
        memory: unsafe { buffer.view() },
        program,
        next: Cell::new(1024),
        slots: RefCell::default(),
        links: RefCell::default(),
        loaded: RefCell::default(),
        fuel: Cell::new(FUEL),
        written: RefCell::default(),
        refusal: Cell::new(None),
        report: Report::default(),
    };
    let entry = machine.load(root);
    match interp::run(machine.memory, &machine, entry, STACK) {
        Ok(bits) if machine.refusal.get().is_none() => Ok(read(machine.memory, bits)),
        _ => Err(machine.failure()),
    }
}

struct Machine<'a, K, P> {
    memory: Memory,
    program: &'a P,
    next: Cell<u32>,
    /// Code is loaded when first called, so that what never runs need not compile.
    slots: RefCell<Vec<(K, Option<u32>)>>,
    links: RefCell<FxHashMap<Symbol<K>, u32>>,
    loaded: RefCell<Vec<Loaded<'a, K>>>,
    fuel: Cell<u32>,
    written: RefCell<Vec<u8>>,
    refusal: Cell<Option<&'static str>>,
    report: Report<Word>,
}

struct Loaded<'a, K> {
    address: u32,
    marks: Vec<Mark>,
    fragment: &'a Fragment<K>,
}

impl<'a, K: Key, P: Program<K>> Machine<'a, K, P> {
    fn refuse<T>(&self, why: &'static str) -> Result<T, Unwound> {
        self.refusal.set(self.refusal.get().or(Some(why)));
        Err(Unwound)
    }

    fn allocate(&self, size: usize) -> u32 {
        let end = u64::from(self.next.get()) + (size as u64).next_multiple_of(4);
        if end > STACK.start.into() {
            _ = self.refuse::<()>("it needs too much memory");
            return 0;
        }
        self.next.replace(end as u32)
    }

    fn link(&self, symbol: &Symbol<K>) -> u32 {
        if let Some(&known) = self.links.borrow().get(symbol) {
            return known;
        }
        let value = match symbol {
            Symbol::Code(key) => {
                self.slots.borrow_mut().push((key.clone(), None));
                self.slots.borrow().len() as u32 - 1
            }
            Symbol::Variable(key) => self.allocate(self.program.size(key) as usize),
            Symbol::Literal(literal) => {
                let address = self.allocate(literal.bytes.len());
                self.memory.write(address, &literal.bytes);
                literal.links.iter().for_each(|(offset, link)| self.memory.store(address + offset, self.link(link)));
                address
            }
            Symbol::HeapStart => HEAP.start,
            Symbol::HeapEnd => HEAP.end,
        };
        self.links.borrow_mut().insert(symbol.clone(), value);
        value
    }

    fn load(&self, fragment: &'a Fragment<K>) -> u32 {
        let links: Vec<u32> = fragment.symbols.iter().map(|symbol| self.link(symbol)).collect();
        let Ok(compiled) = interp::assemble(&fragment.code, &links, interp::Dialect::Portable) else {
            return self.refuse("a function is too large").unwrap_or(0);
        };
        let address = self.allocate(compiled.code.len());
        self.memory.write(address, &compiled.code);
        self.loaded.borrow_mut().push(Loaded { address, marks: compiled.marks, fragment });
        address
    }

    fn failure(&self) -> String {
        if let Some(why) = self.refusal.get() {
            return why.to_owned();
        }
        if Cause::from_word(self.report.cause.get()) == Some(Cause::StackOverflow) {
            return "it runs out of stack".to_owned();
        }
        let (address, loaded) = (self.report.frames[0][0].get(), self.loaded.borrow());
        let origin = loaded.iter().rfind(|code| code.address <= address).and_then(|code| {
            let mark = code.marks.iter().rfind(|mark| code.address + mark.offset <= address)?;
            code.fragment.origins.get(mark.site.index())
        });
        let written = self.written.borrow();
        let written = String::from_utf8_lossy(written.get(1..).unwrap_or_default());
        let details = self.report.details.each_ref().map(Word::get);
        origin.map_or_else(|| "it traps".to_owned(), |origin| origin.reason.message(&written, details))
    }

    fn burn(&self) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(1));
        if self.fuel.get().is_multiple_of(1 << 16) {
            self.program.check_cancelled();
        }
        self.fuel.get() == 0 && self.refuse::<()>("it does not end within 50 million calls and iterations").is_err()
    }
}

impl<K: Key, P: Program<K>> Environment for Machine<'_, K, P> {
    fn code(&self, slot: u32) -> u32 {
        let key = match self.slots.borrow().get(slot as usize) {
            Some((_, Some(address))) => return *address,
            Some((key, None)) => key.clone(),
            None => return 0,
        };
        let address = self.load(self.program.fragment(&key));
        self.slots.borrow_mut()[slot as usize].1 = Some(address);
        address
    }

    fn service(&self, service: Service, args: [u32; 4], _: u32, _: &dyn Fn()) -> Result<u64, Unwound> {
        let result = match service {
            Service::Mask | Service::Unmask | Service::Open => Some(0),
            _ => service::compute(self.memory, service, args, &|bytes| self.written.borrow_mut().extend(bytes)),
        };
        match self.written.borrow().first() {
            None | Some(&TRAP_MESSAGE) => result.map_or_else(|| self.refuse("it uses the clock"), Ok),
            Some(_) => self.refuse("it prints"),
        }
    }

    fn wants_attention(&self) -> bool {
        self.burn()
    }

    fn out_of_fuel(&self) -> bool {
        self.burn()
    }

    fn read_device(&self, _: u32, _: u32) -> Result<u32, Unwound> {
        self.refuse("it reads a hardware register")
    }

    fn write_device(&self, _: u32, _: u32, _: u32) -> Result<(), Unwound> {
        self.refuse("it writes a hardware register")
    }

    fn report(&self) -> &Report<Word> {
        &self.report
    }
}
