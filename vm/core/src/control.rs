//! The control block: the words in a target's RAM through which the host and the loader talk.
//!
//! The slot table follows the block, and the host lays out the RAM after that.

use core::sync::atomic::{AtomicU32, Ordering};

use crate::native;

pub const MAGIC: u32 = u32::from_le_bytes(*b"ALIV");
/// Covers this layout, records, stored programs, the interpreter's code and the native calling convention.
pub const VERSION: u32 = 2;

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

    pub(crate) fn is_set(&self) -> bool {
        self.get() != 0
    }

    /// Not atomic: no word has two writers at once.
    pub(crate) fn take(&self) -> u32 {
        let value = self.get();
        self.set(0);
        value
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
    /// While it is set, loop back edges are safe points too. The loader clears it once nothing is pending.
    pub attention: Word,
    /// The address of the arguments of the export that is being entered.
    pub cells: Word,
    /// The part of the stack that was filled with [`PAINT`]: where frames start, and the end that they grow toward.
    pub painted: [Word; 2],
    pub report: Report<Word>,
    /// The clock ticks that the program has run for, low word first. Waiting for the host is left out.
    pub ticks: [Word; 2],
    pub(crate) own: Private,
    /// Where native code finds the firmware's routines, by [`native::Entry::index`].
    pub entries: [Word; native::Entry::COUNT],
}

const _: () = assert!(size_of::<Control>() <= 640);

pub const PAINT: u32 = 0xA11F_EC0D;

/// Written once, at boot. A stored program runs only where all but `functions` are as they were when it was linked.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Identity<W> {
    pub version: W,
    /// The bits of [`capability`].
    pub capabilities: W,
    /// The end of the RAM that the host may lay out.
    pub ram_end: W,
    /// The flash that may hold a program.
    pub store: [W; 2],
    /// A checksum of the declarations of the firmware's imports and exports.
    pub interface: W,
    /// Their table and its length. Each entry is the address of a declaration, and that of an import's code.
    pub functions: [W; 2],
}

pub mod capability {
    pub const INTERPRETER: u32 = 1;
    pub const NATIVE: u32 = 2;
    pub const FPU: u32 = 4;
    /// Native code runs on a stack that the firmware keeps apart from the loader's RAM.
    pub const OWN_STACK: u32 = 8;
    pub const MATHS: u32 = 16;
    pub const FLOAT_TEXT: u32 = 32;
    pub const FLOAT_PARSE: u32 = 64;
    /// Arithmetic on doubles, and on floats where there is no FPU.
    pub const SOFT_FLOAT: u32 = 128;
    /// The interpreter also runs the fused dialect. Only a loader that is part of the host has it.
    pub const FUSED: u32 = 256;

    /// What this crate's features provide.
    pub const BUILT: u32 = (cfg!(feature = "interpreter") as u32 * INTERPRETER)
        | (cfg!(feature = "soft-float") as u32 * SOFT_FLOAT)
        | (cfg!(feature = "host") as u32 * FUSED)
        | (cfg!(feature = "maths") as u32 * MATHS)
        | (cfg!(feature = "float-text") as u32 * FLOAT_TEXT)
        | (cfg!(feature = "float-parse") as u32 * FLOAT_PARSE);
}

/// All that the host polls, side by side so that one read fetches it. A word that explains another comes after it,
/// and is written before it.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Status<W> {
    /// [`MAGIC`], written last at boot. Some sleeping cores read as zeros, which this tells from real values.
    pub magic: W,
    /// The [`Request::echo`] of the last request served, and its [`Outcome`] in the low byte.
    pub reply: W,
    /// A [`State`].
    pub state: W,
    /// The generation that runs, or zero. A rollback sets it back.
    pub generation: W,
    /// Equal to that once no frame of another generation is live.
    pub settled: W,
    /// Twice the generation of the last record that was tried, plus one if it was committed.
    pub latest: W,
    /// Counts the traps that were put in the report. None is while the host has yet to see the last.
    pub traps: W,
    /// Counts sleeps and rounds, so it stands still in a loop that never lets go.
    pub rests: W,
    pub output_written: W,
    pub output_dropped: W,
    /// The host writes this and the words after it. This is its latest [`Request`].
    pub request: W,
    pub output_read: W,
    pub traps_seen: W,
    /// Names the session that the program belongs to. A reset clears it.
    pub nonce: W,
}

/// Written by the record that starts a program.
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
    /// The rate of the firmware's ticks. The host measures it if the firmware does not know it.
    pub clock_khz: W,
}

/// The loader's own state.
#[repr(C)]
pub(crate) struct Private {
    /// Where the interpreter's frames end while it waits in a service, or zero.
    pub frames_end: Word,
    /// Whether the loader has been entered in thread mode.
    pub is_entered: Word,
    /// Whether the state is fit for exports to use.
    pub is_open: Word,
    /// How many interrupt exports are running.
    pub interrupts: Word,
    /// The safe points that the latest of them has passed while the host was waiting.
    pub spins: Word,
    /// Set by a trap in one of those, for thread mode to deal with.
    pub has_fault: Word,
    /// Set by a safe point that unwinds the program at the host's wish.
    pub is_leaving: Word,
    /// The request whose routine is running, or zero.
    pub busy: Word,
    /// The record that a rollback would undo, or zero.
    pub undo: Word,
    /// The state that a paused program goes back to.
    pub resume: Word,
    pub check: crate::record::Check,
}

/// Why and where the program trapped or was inspected.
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
    /// Whether frames are being added.
    pub is_open: W,
}

pub const MAX_FRAMES: usize = 20;

impl Report<Word> {
    pub fn begin(&self, cause: Cause, details: [u32; 2]) {
        self.cause.set(cause as u32);
        self.details[0].set(details[0]);
        self.details[1].set(details[1]);
        self.frame_count.set(0);
        self.is_open.set(1);
    }

    /// Tells whether there was room.
    pub fn push_frame(&self, address: u32, position: u32) -> bool {
        let frame = self.frames.get(self.frame_count.get() as usize).filter(|_| self.is_open.is_set());
        let Some(frame) = frame else { return false };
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
        /// Its own code has returned. Its exports can still be called.
        Ended = 4,
        /// Trapped while it was being set up.
        Trapped = 5,
        /// Trapped later. The next commit takes it up again, with the state as it is.
        Paused = 6,
        /// Trapped, and still in the code that makes things safe.
        Faulting = 7,
        /// The same, while it was being set up.
        Aborting = 8,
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
        /// An interrupt export that does not return keeps the loader from serving the host.
        Runaway = 5,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Ends the program and forgets it.
    Stop,
    /// Takes the place of a request that has not been served, and ends any routine that has started for it.
    Withdraw,
    /// Fills in the report with the live frames.
    Inspect,
    /// Gives up the rollback, so that the host can reuse its memory.
    Disarm,
    /// Commits the record that lies this many bytes after the control block.
    Commit(u32),
}

/// Far from each other and from any offset, so that a few wrong bits do not make one request into another.
const STOP: u32 = 0xFF_A5C3;
const WITHDRAW: u32 = 0xFF_3C5A;
const INSPECT: u32 = 0xFF_C30F;
const DISARM: u32 = 0xFF_5AF0;

impl Request {
    /// The farthest that a record can lie from the control block.
    pub const REACH: u32 = 0xFF_0000 * 4;

    /// One word, so that the loader never sees half a request. `sequence` is never zero.
    pub fn encode(self, sequence: u8) -> u32 {
        u32::from(sequence) << 24
            | match self {
                Request::Stop => STOP,
                Request::Withdraw => WITHDRAW,
                Request::Inspect => INSPECT,
                Request::Disarm => DISARM,
                Request::Commit(offset) => offset / 4,
            }
    }

    /// The sequence number, and enough of the rest that the answer to a damaged request does not pass for this one's.
    pub fn echo(word: u32) -> u32 {
        word & 0xFF00_0000 | (word << 8 ^ word) & 0x00FF_FF00
    }

    pub(crate) fn decode(word: u32) -> Request {
        match word & 0xFF_FFFF {
            STOP => Request::Stop,
            WITHDRAW => Request::Withdraw,
            INSPECT => Request::Inspect,
            DISARM => Request::Disarm,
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
    /// From here on there is one for each of the firmware's functions, which an export fills.
    pub const RESERVED: u32 = 5;
}

/// How far a slot lies after the start of the control block.
pub const fn slot_offset(slot: u32) -> u32 {
    (size_of::<Control>() as u32).wrapping_add(slot.wrapping_mul(4))
}
