//! The control block: the words in a target's RAM through which the host and the loader talk.
//!
//! The slot table follows the block, and the host lays out the RAM after that.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::native;

pub const MAGIC: u32 = u32::from_le_bytes(*b"ALIV");
/// Covers this layout, commit records, the interpreter's code and the native calling convention.
pub const VERSION: u32 = 1;

#[repr(transparent)]
#[derive(Default)]
pub struct Word(AtomicU32);

impl Word {
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn set(&self, value: u32) {
        self.0.store(value, Ordering::Release);
    }

    pub(crate) fn add(&self, amount: u32) {
        self.set(self.get().wrapping_add(amount));
    }
}

/// Its parts are generic so that the host can copy them out as plain numbers.
#[repr(C)]
pub struct Control {
    pub identity: Identity<Word>,
    pub status: Status<Word>,
    pub settings: Settings<Word>,
    /// The host's latest [`Request`].
    pub request: Word,
    /// Set by the host to have the request served at the next loop back edge or sleep, whatever it changes.
    pub attention: Word,
    /// How many bytes of output the host has taken.
    pub output_read: Word,
    pub report: Report<Word>,
    /// The clock ticks that the program has run for, low word first. Waiting for the host is left out.
    pub ticks: [Word; 2],
    /// Where the interpreter's frames end while it waits in a service, or zero.
    pub(crate) frames_end: Word,
    /// Where native code finds the firmware's routines, by [`native::Entry::index`].
    pub entries: [Word; native::Entry::COUNT],
}

const _: () = assert!(size_of::<Control>() <= 768);

/// Written once, at boot.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Identity<W> {
    pub version: W,
    /// [`INTERPRETER`], [`NATIVE`] and [`FPU`].
    pub capabilities: W,
    /// The end of the RAM that the host may lay out. The stack starts there.
    pub ram_end: W,
}

pub const INTERPRETER: u32 = 1;
pub const NATIVE: u32 = 2;
pub const FPU: u32 = 4;

/// All that the host polls, side by side so that one read fetches it.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Status<W> {
    /// [`MAGIC`], written last at boot. Some sleeping cores read as zeros, which this tells from real values.
    pub magic: W,
    /// The sequence number of the last request served, in the top byte, and its [`Outcome`].
    pub reply: W,
    /// A [`State`].
    pub state: W,
    /// Counts commits. Zero after a reset.
    pub generation: W,
    /// The generation at the last moment when no frame was live. Code replaced by then can be reclaimed.
    pub settled: W,
    pub output_written: W,
    pub output_dropped: W,
}

/// Written by the host while no program runs.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Settings<W> {
    pub slots: W,
    /// The output ring, whose size is a power of two.
    pub output_start: W,
    pub output_size: W,
    /// How long `print` waits on a full ring before it drops text, in milliseconds. `u32::MAX` is for ever.
    pub patience: W,
    pub stack_bottom: W,
    /// Whether the program uses the interpreter.
    pub interpreted: W,
    /// The core clock. The firmware fills in what it knows.
    pub clock_khz: W,
}

/// Why and where the program last trapped or was inspected.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Report<W> {
    /// A [`Cause`].
    pub cause: W,
    pub details: [W; 2],
    pub frame_count: W,
    /// Return addresses, innermost first, each with its position on the stack in words. Thumb-2 keeps no frame
    /// pointer, so there they are only candidates, which the host sifts by the frame sizes it knows.
    pub frames: [[W; 2]; MAX_FRAMES],
}

pub const MAX_FRAMES: usize = 20;

impl Report<Word> {
    pub fn begin(&self, cause: Cause, details: [u32; 2]) {
        self.cause.set(cause as u32);
        self.details[0].set(details[0]);
        self.details[1].set(details[1]);
        self.frame_count.set(0);
    }

    /// Tells whether there was room.
    pub fn push_frame(&self, address: u32, position: u32) -> bool {
        let Some(frame) = self.frames.get(self.frame_count.get() as usize) else { return false };
        frame[0].set(address);
        frame[1].set(position);
        self.frame_count.add(1);
        true
    }
}

macro_rules! wire_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant = $value,)* }

        impl $name {
            pub fn from_word(word: u32) -> Option<$name> {
                match word {
                    $($value => Some($name::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

wire_enum! {
    State {
        Empty = 1,
        /// In the code before the main loop, which is all of a program that has none.
        SettingUp = 2,
        Looping = 3,
        Ended = 4,
        Trapped = 5,
        /// Trapped in the main loop. The next commit takes the loop up again, with the state as it is.
        Paused = 6,
/// Trapped, and still in the code that makes things safe.
Faulting = 7,
    }
}

wire_enum! {
    Outcome {
        Done = 1,
        /// The record or the staged bytes failed the checksum.
        Corrupt = 2,
        /// The record was planned against another generation.
        Stale = 3,
        /// The record's routine trapped, and the commit was undone.
        RoutineTrapped = 4,
    }
}

wire_enum! {
    Cause {
        /// The site of the innermost frame says why.
        Site = 1,
        StackOverflow = 2,
        /// The first detail is the fault status register, and the second the address.
        HardwareFault = 3,
        InvalidCode = 4,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Ends the program and forgets it.
    Stop,
    /// Fills in the report with the live frames.
    Inspect,
    /// Commits the record that lies this many bytes after the control block.
    Commit(u32),
}

impl Request {
    /// One word, so that the loader never sees half a request. `sequence` is never zero.
    pub fn encode(self, sequence: u8) -> u32 {
        u32::from(sequence) << 24
            | match self {
                Request::Stop => 0,
                Request::Inspect => 1,
                Request::Commit(offset) => offset / 4,
            }
    }

    pub(crate) fn decode(word: u32) -> Request {
        match word & 0xFF_FFFF {
            0 => Request::Stop,
            1 => Request::Inspect,
            words => Request::Commit(words * 4),
        }
    }
}

/// The slots that the loader itself calls. All take no arguments and return an `I32`.
pub mod slot {
    /// Runs the program's set-up, and tells whether to go on to the main loop.
    pub const ENTRY: u32 = 0;
    /// Runs the main loop once, and tells whether to go on.
    pub const STEP: u32 = 1;
    /// Brings the state up to date inside a commit.
    pub const ROUTINE: u32 = 2;
    /// Puts the state back if that trapped.
    pub const UNDO: u32 = 3;
    /// Runs after a trap.
    pub const FAULT: u32 = 4;
    pub const RESERVED: u32 = 5;
}

/// How far a slot lies after the start of the control block.
pub const fn slot_offset(slot: u32) -> u32 {
    (size_of::<Control>() as u32).wrapping_add(slot.wrapping_mul(4))
}
