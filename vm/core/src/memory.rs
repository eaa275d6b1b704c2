//! The flat 32-bit memory that programs see.
//!
//! On a board it is the address space. On a host it is a buffer whose size is a power of two, and every address
//! is masked to fit, so no program can reach outside it.

/// A view of the memory. The host's thread and the program's share it, as a probe and a core share a board's RAM.
#[derive(Debug, Clone, Copy)]
pub struct Memory {
    base: *mut u8,
    mask: u32,
}

// SAFETY: the view hands out no references. Its users keep to separate ranges, which they pass to each other
// through the atomics of the control block.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// The bytes that a buffer needs past its masked size: the interpreter's largest frame, then a stretch that
    /// nothing writes, whose zeros stop any stray code that runs off the end.
    pub const SLACK: usize = (1 << 18) + 4096;

    /// # Safety
    /// `base` is aligned to 8, and valid for `size + SLACK` zeroed bytes for as long as the view or a copy is used.
    pub unsafe fn buffer(base: *mut u8, size: u32) -> Memory {
        assert!(size.is_power_of_two() && size >= 1024);
        Memory { base, mask: size - 1 }
    }

    /// # Safety
    /// Only for firmware, whose programs are trusted with the whole chip.
    #[cfg(target_os = "none")]
    pub const unsafe fn address_space() -> Memory {
        Memory { base: core::ptr::null_mut(), mask: u32::MAX }
    }

    pub fn mask(self) -> u32 {
        self.mask
    }

    /// Valid for at least [`Self::SLACK`] bytes.
    #[inline(always)]
    pub fn pointer(self, address: u32) -> *mut u8 {
        if cfg!(target_os = "none") {
            core::ptr::with_exposed_provenance_mut(address as usize)
        } else {
            self.base.wrapping_add((address & self.mask) as usize)
        }
    }

    #[inline(always)]
    pub fn address(self, pointer: *const u8) -> u32 {
        pointer.addr().wrapping_sub(self.base.addr()) as u32
    }

    /// Whether the pointer is one that [`Self::pointer`] could give.
    #[inline(always)]
    pub(crate) fn holds(self, pointer: *const u8) -> bool {
        cfg!(target_os = "none") || pointer.addr().wrapping_sub(self.base.addr()) <= self.mask as usize
    }

    /// The part of `len` bytes at `address` that lies inside.
    fn span(self, address: u32, len: u32) -> (*mut u8, usize) {
        (self.pointer(address), len.min((!address & self.mask).saturating_add(1)) as usize)
    }

    #[inline(always)]
    pub fn load<T: Plain>(self, address: u32) -> T {
        let pointer = self.pointer(address).cast::<T>();
        // SAFETY: in bounds by masking, and any bits are a `T`. Layouts align all data, which a Cortex-M0 needs.
        unsafe { if cfg!(target_os = "none") { pointer.read_volatile() } else { pointer.read_unaligned() } }
    }

    #[inline(always)]
    pub fn store<T: Plain>(self, address: u32, value: T) {
        let pointer = self.pointer(address).cast::<T>();
        // SAFETY: as for `load`.
        unsafe { if cfg!(target_os = "none") { pointer.write_volatile(value) } else { pointer.write_unaligned(value) } }
    }

    /// A board's data is aligned only to 4. A host makes one access, so that a load can be forwarded from a store.
    #[inline(always)]
    pub(crate) fn load_long(self, address: u32) -> u64 {
        if cfg!(target_os = "none") {
            let [low, high] = self.load(address);
            return crate::service::join(low, high);
        }
        // SAFETY: as for `load`.
        unsafe { self.pointer(address).cast::<u64>().read_unaligned() }
    }

    #[inline(always)]
    pub(crate) fn store_long(self, address: u32, bits: u64) {
        if cfg!(target_os = "none") {
            return self.store(address, [bits as u32, (bits >> 32) as u32]);
        }
        // SAFETY: as for `load`.
        unsafe { self.pointer(address).cast::<u64>().write_unaligned(bits) }
    }

    /// Lends bytes to `read`, which must not write to this memory's same range.
    pub fn with_bytes<R>(self, address: u32, len: u32, read: impl FnOnce(&[u8]) -> R) -> R {
        let (start, len) = self.span(address, len);
        // SAFETY: the span is in bounds, and only its owner, who is calling, writes to it.
        read(if len == 0 { &[] } else { unsafe { core::slice::from_raw_parts(start, len) } })
    }

    pub fn write(self, address: u32, bytes: &[u8]) {
        if cfg!(target_os = "none") {
            return self.copy(address, bytes.as_ptr().expose_provenance() as u32, bytes.len() as u32);
        }
        let (start, len) = self.span(address, bytes.len() as u32);
        // SAFETY: the span is in bounds and no longer than `bytes`.
        unsafe { core::ptr::copy(bytes.as_ptr(), start, len) }
    }

    /// The ranges may overlap.
    pub fn copy(self, to: u32, from: u32, len: u32) {
        if cfg!(target_os = "none") {
            return self.copy_in_little_code(to, from, len);
        }
        let ((to, to_len), (from, from_len)) = (self.span(to, len), self.span(from, len));
        // SAFETY: both spans are in bounds.
        unsafe { core::ptr::copy(from, to, to_len.min(from_len)) }
    }

    /// Rust's own `memmove` and `memcpy` would be a fifth of the smallest firmware.
    #[inline(never)]
    fn copy_in_little_code(self, to: u32, from: u32, len: u32) {
        let whole_words = if (to | from) & 3 == 0 { len & !3 } else { 0 };
        let copy_word = |at: u32| self.store(to + at, self.load::<u32>(from + at));
        let copy_byte = |at: u32| self.store(to + at, self.load::<u8>(from + at));
        if to.wrapping_sub(from) < len {
            (whole_words..len).rev().for_each(copy_byte);
            (0..whole_words / 4).rev().for_each(|word| copy_word(word * 4));
        } else {
            (0..whole_words / 4).for_each(|word| copy_word(word * 4));
            (whole_words..len).for_each(copy_byte);
        }
    }

    pub fn clear(self, address: u32, len: u32) {
        let (start, len) = self.span(address, len);
        // SAFETY: the span is in bounds.
        unsafe { start.write_bytes(0, len) }
    }
}

/// Small types for which any bits are valid.
pub trait Plain: Copy + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! plain {
    ($($ty:ty),*) => { $(impl sealed::Sealed for $ty {} impl Plain for $ty {})* };
}
plain!(u8, i8, u16, i16, u32, [u32; 2]);

/// Owns the bytes behind a host's [`Memory`]. They come straight from the system, so those never touched cost nothing.
#[cfg(feature = "host")]
pub struct Buffer {
    memory: Memory,
    _pages: memmap2::MmapMut,
}

#[cfg(feature = "host")]
impl Buffer {
    pub fn new(size: u32) -> Option<Buffer> {
        let mut pages =
            memmap2::MmapOptions::new().len(size as usize + Memory::SLACK).no_reserve_swap().map_anon().ok()?;
        // SAFETY: the pages are zeroed, aligned and long enough, and are never touched again until they are dropped.
        Some(Buffer { memory: unsafe { Memory::buffer(pages.as_mut_ptr(), size) }, _pages: pages })
    }

    /// # Safety
    /// The view must not be used once the buffer is dropped.
    pub unsafe fn view(&self) -> Memory {
        self.memory
    }
}
