//! The host's side of the control block.

use std::mem::offset_of;

use anyhow::{Result, bail};
use autolive_vm::control::{self, Control, Identity, MAX_FRAMES, Outcome, Report, Request, Status};

use crate::Link;
use crate::interface::Function;

pub(crate) struct Device {
    pub link: Box<dyn Link>,
    pub identity: Identity<u32>,
    /// A reset makes the firmware forget a clock that the host has measured.
    pub clock_khz: u32,
    /// The last request, as it was meant.
    sent: u32,
    /// The sequence numbers in the last status. A damaged request can have left any there.
    taken: [u8; 2],
    pub output: std::ops::Range<u32>,
    output_read: u32,
}

/// The address of a field of the control block.
macro_rules! field {
    ($device:expr, $($field:tt)+) => { $device.link.control_address() + offset_of!(Control, $($field)+) as u32 };
}

/// Far more than any firmware has, and few enough to read at once.
const MOST_FUNCTIONS: u32 = 1024;
const LONGEST_DECLARATION: usize = 1024;

impl Device {
    pub(crate) fn new(link: Box<dyn Link>) -> Result<Device> {
        let (identity, output) = Default::default();
        let mut device = Device { link, identity, clock_khz: 0, sent: 0, taken: [0; 2], output, output_read: 0 };
        let [version, capabilities, ram_end, store_start, store_end, interface, table, count] =
            device.read(field!(device, identity))?;
        if version != control::VERSION {
            bail!(
                "the firmware speaks version {version} of the protocol, and this program version {}",
                control::VERSION
            );
        }
        let (store, functions) = ([store_start, store_end], [table, count]);
        device.identity = Identity { version, capabilities, ram_end, store, interface, functions };
        [device.clock_khz] = device.read(field!(device, settings.clock_khz))?;
        device.status()?;
        Ok(device)
    }

    pub(crate) fn read<const N: usize>(&mut self, address: u32) -> Result<[u32; N]> {
        let mut words = [0; N];
        self.link.read(address, &mut words).map(|()| words)
    }

    pub(crate) fn read_bytes(&mut self, address: u32, len: u32) -> Result<Vec<u8>> {
        let mut words = vec![0; (address % 4 + len).div_ceil(4) as usize];
        self.link.read(address & !3, &mut words)?;
        Ok(words.iter().flat_map(|word| word.to_le_bytes()).skip(address as usize % 4).take(len as usize).collect())
    }

    fn set(&mut self, address: u32, value: u32) -> Result<()> {
        self.link.write(address, &[value])?;
        self.link.flush()
    }

    /// How many bytes of the loader's RAM, or of its store, lie from the address on.
    pub(crate) fn room(&self, address: u32) -> u32 {
        let Identity { ram_end, store, .. } = self.identity;
        let ranges = [self.link.control_address()..ram_end, store[0]..store[1]];
        ranges.into_iter().find(|range| range.contains(&address)).map_or(0, |range| range.end - address)
    }

    pub(crate) fn cells_address(&self) -> u32 {
        field!(self, cells)
    }

    /// The start of the control block, which must be the same for a stored program to run.
    pub(crate) fn stored_identity(&self) -> [u32; 6] {
        let Identity { version, capabilities, ram_end, store, interface, .. } = self.identity;
        [version, capabilities, ram_end, store[0], store[1], interface]
    }

    /// After a reset, which may have come of flashing it by other means.
    pub(crate) fn ensure_same_firmware(&mut self) -> Result<()> {
        if self.read(field!(self, identity))? != self.stored_identity() {
            bail!("the board has other firmware now; start again");
        }
        Ok(())
    }

    pub(crate) fn set_nonce(&mut self, nonce: u32) -> Result<()> {
        self.set(field!(self, status.nonce), nonce)
    }

    pub(crate) fn functions(&mut self) -> Result<Vec<Function>> {
        let [table, count] = self.identity.functions;
        let declaration = |position: u32| {
            let ([start], mut text) = (self.read(table.wrapping_add(position * 8))?, Vec::new());
            while !text.contains(&0) && text.len() < LONGEST_DECLARATION {
                text.extend(self.read_bytes(start.wrapping_add(text.len() as u32), 32)?);
            }
            Function::parse(&String::from_utf8_lossy(text.split(|&byte| byte == 0).next().unwrap_or_default()))
        };
        (0..count.min(MOST_FUNCTIONS)).map(declaration).collect()
    }

    /// `None` while the target is starting, or sleeps so deeply that it reads as zeros.
    pub(crate) fn status(&mut self) -> Result<Option<Status<u32>>> {
        #[rustfmt::skip]
        let [
            magic, reply, state, generation, settled, latest, traps, rests, output_written, output_dropped, request,
            output_read, traps_seen, nonce,
        ] = self.read(field!(self, status))?;
        #[rustfmt::skip]
        let status = Status {
            magic, reply, state, generation, settled, latest, traps, rests, output_written, output_dropped, request,
            output_read, traps_seen, nonce,
        };
        if magic == control::MAGIC {
            self.taken = [reply, request].map(|word| (word >> 24) as u8);
        }
        Ok((magic == control::MAGIC).then_some(status))
    }

    pub(crate) fn set_patience(&mut self, milliseconds: u32) -> Result<()> {
        self.set(field!(self, settings.patience), milliseconds)
    }

    pub(crate) fn ask_for_attention(&mut self) -> Result<()> {
        self.set(field!(self, attention), 1)
    }

    pub(crate) fn set_traps_seen(&mut self, count: u32) -> Result<()> {
        self.set(field!(self, status.traps_seen), count)
    }

    pub(crate) fn send(&mut self, request: Request) -> Result<()> {
        let last = (self.sent >> 24) as u8;
        let mut unused =
            (1..=u8::MAX).map(|step| last.wrapping_add(step)).filter(|next| *next != 0 && !self.taken.contains(next));
        self.sent = request.encode(unused.next().unwrap_or(1));
        self.set(field!(self, status.request), self.sent)
    }

    /// The answer to the last request, if it has come.
    pub(crate) fn reply(&mut self) -> Result<Option<Outcome>> {
        let [reply] = self.read(field!(self, status.reply))?;
        Ok(Outcome::from_word(reply & 0xFF).filter(|_| reply & !0xFF == Request::echo(self.sent)))
    }

    /// Whether the last request was dropped or damaged on its way, or wiped out by a reset.
    pub(crate) fn has_lost_request(&self, status: &Status<u32>) -> bool {
        status.request != self.sent
    }

    /// From now on, takes the output that comes after this count.
    pub(crate) fn skip_output(&mut self, count: u32) -> Result<()> {
        self.output_read = count;
        self.set(field!(self, status.output_read), count)
    }

    /// The output that has not been taken yet, up to the count in a status.
    pub(crate) fn take_output(&mut self, status: &Status<u32>) -> Result<Vec<u8>> {
        let (size, written, mut bytes) = (self.output.len() as u32, status.output_written, Vec::new());
        let mut at = if written.wrapping_sub(self.output_read) > size { written } else { self.output_read };
        while at != written {
            let len = written.wrapping_sub(at).min(size - at % size);
            bytes.extend(self.read_bytes(self.output.start + at % size, len)?);
            at = at.wrapping_add(len);
        }
        self.output_read = written;
        // Should this fail, the text is in hand all the same, and the next status shows that it must be done again.
        if status.output_read != written {
            _ = self.skip_output(written);
        }
        Ok(bytes)
    }

    pub(crate) fn report(&mut self) -> Result<Report<u32>> {
        let words: [u32; 4 + 2 * MAX_FRAMES] = self.read(field!(self, report))?;
        let frames = std::array::from_fn(|index| [words[4 + 2 * index], words[5 + 2 * index]]);
        Ok(Report { cause: words[0], details: [words[1], words[2]], frame_count: words[3], frames, is_open: 0 })
    }

    /// The most bytes that frames have taken, and how many the loader has painted. It looks for the edge of the paint
    /// by halving, so a frame with a large part that was never written can hide those beyond it.
    pub(crate) fn stack_used(&mut self) -> Result<Option<(u32, u32)>> {
        const SAMPLE: u32 = 48;
        let [origin, end] = self.read(field!(self, painted))?;
        let (mut used, mut clean) = (0, origin.abs_diff(end) / SAMPLE);
        while used < clean {
            let middle = (used + clean) / 2;
            let address = if origin < end { origin + middle * SAMPLE } else { origin - (middle + 1) * SAMPLE };
            let sample: [u32; SAMPLE as usize / 4] = self.read(address & !3)?;
            if sample.iter().all(|&word| word == control::PAINT) { clean = middle } else { used = middle + 1 }
        }
        Ok((origin != end).then_some((used * SAMPLE, origin.abs_diff(end))))
    }

    /// How long the program has run for, by the target's clock, with its waits left out.
    pub(crate) fn busy_nanoseconds(&mut self) -> Result<u64> {
        let [low, high] = self.read(field!(self, ticks))?;
        Ok((u128::from(autolive_vm::service::join(low, high)) * 1_000_000 / u128::from(self.clock_khz.max(1))) as u64)
    }
}
