//! Whatever is offered as a commit record, the loader neither panics nor leaves its memory.

use autolive_vm::control::{Request, slot};
use autolive_vm::loader::{Loader, Platform, Unwound};
use autolive_vm::record::{Draft, Move};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use crate::guarded::{SIZE, with_memory};

const CONTROL: u32 = 1024;
const RECORD: u32 = 4096;

/// Its code at odd addresses traps.
struct Bare;

impl Platform for Bare {
    fn call(_: &Loader<Bare>, address: u32) -> std::result::Result<u32, Unwound> {
        if address % 2 == 1 { Err(Unwound) } else { Ok(address & 2) }
    }

    fn mask_interrupts(_: &Loader<Bare>) -> bool {
        false
    }

    fn synchronise_code(&self) {}
    fn unmask_interrupts(_: &Loader<Bare>) {}
    fn import(_: &Loader<Bare>, _: u32, _: u32) {}
    fn restart(_: &Loader<Bare>) {}
    fn idle(_: &Loader<Bare>, _: u64) {}

    fn ticks(&self) -> u64 {
        0
    }

    fn micros(&self) -> u64 {
        0
    }

    fn read_device(&self, _: u32, _: u32) -> std::result::Result<u32, Unwound> {
        Err(Unwound)
    }

    fn write_device(&self, _: u32, _: u32, _: u32) -> std::result::Result<(), Unwound> {
        Err(Unwound)
    }
}

/// A record with a right checksum, since chance would never find one, and then with some of its words replaced.
fn record(input: &mut Unstructured, base: u32) -> Result<Vec<u32>> {
    let writes: Vec<(u8, u32)> = input.arbitrary()?;
    let moves: Vec<([u16; 2], u32, u8)> = input.arbitrary()?;
    let moves = moves.into_iter().map(|([to, pointer], offset, len)| Move {
        to: RECORD * 2 + u32::from(to) % RECORD,
        pointer: pointer.into(),
        offset,
        len: len.into(),
    });
    let draft = Draft {
        base,
        generation: base.wrapping_add(input.int_in_range(0..=1)?),
        flags: input.arbitrary::<u8>()?.into(),
        ranges: vec![(RECORD * 4, &[0; 4])],
        writes: &Vec::from_iter(writes.into_iter().take(64).map(|(slot, code)| (slot.into(), code))),
        moves: &Vec::from_iter(moves.take(64)),
        ..Draft::default()
    };
    let mut words = draft.encode();
    for (at, word) in input.arbitrary::<Vec<(u8, u32)>>()? {
        let at = usize::from(at) % words.len();
        words[at] = word;
    }
    Ok(words)
}

pub(crate) fn offer(input: &[u8]) -> Result<()> {
    let mut input = Unstructured::new(input);
    with_memory(|memory| {
        // SAFETY: the address is aligned, and any bits are a control block.
        let loader = unsafe { Loader::new(memory, CONTROL, Bare) };
        loader.boot(|control| {
            control.identity.ram_end.set(SIZE);
            control.settings.slots.set(slot::RESERVED + 64);
        });
        for sequence in 1..5 {
            let status = &loader.control().status;
            let words = record(&mut input, status.generation.get())?;
            words.into_iter().zip((RECORD..).step_by(4)).for_each(|(word, address)| memory.store(address, word));
            status.request.set(Request::Commit(RECORD - CONTROL).encode(sequence));
            (0..3).for_each(|_| _ = loader.step());
        }
        Ok(())
    })
}
