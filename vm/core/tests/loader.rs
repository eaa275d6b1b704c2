//! The order of the loader's steps, which no emulator would show to be wrong, and the bounds of its interpreter.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use autolive_vm::control::{MAGIC, Outcome, Request, VERSION, slot};
use autolive_vm::loader::{Loader, Platform, Unwound};
use autolive_vm::memory::{Buffer, Memory};
use autolive_vm::record::{self, Draft};

const CONTROL: u32 = 1024;
const RECORD: u32 = 4096;
const CODE: u32 = 8192;
const STORE: Range<u32> = 1 << 15..1 << 16;
/// Code at this address traps.
const BAD: u32 = CODE + 4;

#[derive(Default)]
struct Witness {
    steps: RefCell<Vec<String>>,
    is_masked: Cell<bool>,
}

impl Witness {
    fn note(&self, step: String) {
        let mut steps = self.steps.borrow_mut();
        if steps.last() != Some(&step) {
            steps.push(step);
        }
    }
}

impl Platform for Witness {
    fn call(loader: &Loader<Witness>, address: u32) -> Result<u32, Unwound> {
        loader.platform.note(format!("run {}", address.saturating_sub(CODE)));
        if address == BAD { Err(Unwound) } else { Ok(1) }
    }

    fn clean_cache(&self, staged: Range<u32>) {
        if staged.contains(&CODE) {
            self.note("clean".into());
        }
    }

    fn synchronise_code(&self) {
        self.note("barriers".into());
    }

    fn bind(&self, _: u32, _: u32) {
        self.note(if self.is_masked.get() { "swap" } else { "swap with interrupts on" }.into());
    }

    fn mask_interrupts(loader: &Loader<Witness>) -> bool {
        loader.platform.is_masked.replace(true)
    }

    fn unmask_interrupts(loader: &Loader<Witness>) {
        loader.platform.is_masked.set(false);
    }

    fn import(_: &Loader<Witness>, _: u32, _: u32) {}
    fn restart(_: &Loader<Witness>) {}
    fn idle(_: &Loader<Witness>, _: u64) {}

    fn ticks(&self) -> u64 {
        0
    }

    fn micros(&self) -> u64 {
        0
    }

    fn read_device(&self, _: u32, _: u32) -> Result<u32, Unwound> {
        Err(Unwound)
    }

    fn write_device(&self, _: u32, _: u32, _: u32) -> Result<(), Unwound> {
        Err(Unwound)
    }
}

fn record(base: u32, flags: u32, writes: &[(u32, u32)]) -> Vec<u32> {
    Draft { base, generation: base + 1, flags, ranges: vec![(CODE, &[0; 4])], writes, ..Draft::default() }.encode()
}

fn put(loader: &Loader<Witness>, address: u32, words: &[u32]) {
    words.iter().zip((address..).step_by(4)).for_each(|(&word, address)| loader.memory.store(address, word));
}

/// Boots a stored program, and runs its set-up.
fn booted(buffer: &Buffer) -> Loader<Witness> {
    // SAFETY: the caller keeps the buffer for as long as the loader, and nothing else is put at the address.
    let loader = unsafe { Loader::new(buffer.view(), CONTROL, Witness::default()) };
    put(&loader, STORE.start, &[MAGIC, VERSION, STORE.start + 12]);
    put(&loader, STORE.start + 12, &record(0, record::STARTS, &[(slot::ENTRY, CODE + 8), (slot::STEP, CODE + 12)]));
    loader.boot(|control| {
        control.identity.ram_end.set(STORE.start);
        control.identity.store.iter().zip([STORE.start, STORE.end]).for_each(|(word, address)| word.set(address));
        control.settings.slots.set(slot::RESERVED);
    });
    loader.step();
    loader
}

fn offer(loader: &Loader<Witness>, words: &[u32]) -> Option<Outcome> {
    let status = &loader.control().status;
    put(loader, RECORD, words);
    status.request.set(Request::Commit(RECORD - CONTROL).encode((status.reply.get() >> 24) as u8 % 200 + 1));
    loader.step();
    Outcome::from_word(status.reply.get() & 0xFF)
}

#[test]
fn every_way_to_new_code_cleans_the_cache_and_runs_barriers_first() {
    let buffer = Buffer::new(STORE.end).unwrap();
    let loader = booted(&buffer);
    let steps = || loader.platform.steps.take().join(", ");
    assert_eq!(steps(), "clean, barriers, swap, run 8");

    offer(&loader, &record(1, 0, &[(slot::STEP, CODE + 16)]));
    assert_eq!(steps(), "clean, barriers, swap, run 16");

    let failing = [(slot::ROUTINE, BAD), (slot::UNDO, CODE + 20), (slot::STEP, CODE + 24)];
    assert_eq!(offer(&loader, &record(2, record::HAS_ROUTINE, &failing)), Some(Outcome::RoutineTrapped));
    assert_eq!(steps(), "clean, barriers, swap, run 4, run 20, swap, run 16");

    offer(&loader, &record(2, record::REVERSIBLE, &[(slot::STEP, BAD)]));
    loader.step();
    assert_eq!(steps(), "clean, barriers, swap, run 4, barriers, swap, run 16");
}

#[test]
fn no_record_with_a_wrong_bit_is_committed() {
    let buffer = Buffer::new(STORE.end).unwrap();
    let (loader, sound) = (booted(&buffer), record(1, 0, &[(slot::STEP, CODE + 16)]));
    for bit in 0..sound.len() * 32 {
        let mut words = sound.clone();
        words[bit / 32] ^= 1 << (bit % 32);
        assert_eq!(offer(&loader, &words), Some(Outcome::Corrupt), "bit {bit}");
    }
    assert_eq!(
        [offer(&loader, &record(7, 0, &[])), offer(&loader, &sound)],
        [Some(Outcome::Stale), Some(Outcome::Done)]
    );
}

/// Tries every number that a form can have, with operands that reach as far as they can, at both ends of the memory.
#[test]
fn corrupt_code_stays_inside_the_memory() {
    const SIZE: u32 = 1 << 16;
    const MARGIN: usize = 1 << 16;
    let inside = (SIZE as usize + Memory::SLACK) / 8;
    let mut words = vec![0u64; MARGIN + inside + MARGIN];
    // SAFETY: the words are zeroed, aligned and enough, and are not touched again until the loader's last use.
    let memory = unsafe { Memory::buffer(words.as_mut_ptr().add(MARGIN).cast(), SIZE) };
    // SAFETY: the address is aligned. The code may write there, but any bits are a control block.
    let loader = unsafe { Loader::new(memory, CONTROL, Witness::default()) };
    for form in 0..2048 {
        for (entry, operand) in [(CODE, 0x7FFF), (CODE, 0x8001), (SIZE - 128, 0xFFF1u16)] {
            memory.clear(0, SIZE);
            // A frame of no size, and then the instruction.
            let units = [0, 0, form].into_iter().chain([operand; 32]);
            memory.write(entry, &Vec::from_iter(units.flat_map(u16::to_le_bytes)));
            _ = loader.interpret_in(entry, SIZE - 16..SIZE);
        }
    }
    let unwritten_end = MARGIN + inside - 256;
    assert!(words[..MARGIN].iter().chain(&words[unwritten_end..]).all(|&word| word == 0));
}
