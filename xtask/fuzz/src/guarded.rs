//! A program's memory, between margins that nothing may write.

use autolive_vm::memory::Memory;

pub(crate) const SIZE: u32 = 1 << 15;
/// In words of 8 bytes.
const MARGIN: usize = 1 << 10;

/// The work must not keep the memory.
pub(crate) fn with_memory<T>(work: impl FnOnce(Memory) -> T) -> T {
    let inside = (SIZE as usize + Memory::SLACK) / 8;
    let mut words = vec![0u64; MARGIN + inside + MARGIN];
    // SAFETY: the words are zeroed, aligned and enough, and are not touched again until the work has ended.
    let result = work(unsafe { Memory::buffer(words.as_mut_ptr().add(MARGIN).cast(), SIZE) });
    let untouched = [0; MARGIN];
    assert!(words[..MARGIN] == untouched && words[MARGIN + inside..] == untouched, "a write has left the memory");
    result
}
