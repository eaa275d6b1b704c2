//! The host's side of the control block.

use std::mem::offset_of;

use anyhow::{Result, bail};
use autolive_vm::control::{self, Control, Identity, MAX_FRAMES, Outcome, Report, Request, Status};

use crate::Link;
use crate::layout::Layout;

pub(crate) struct Device<'a> {
    pub link: &'a mut dyn Link,
    pub identity: Identity<u32>,
    /// A reset makes the firmware forget a clock that the host has measured.
    clock_khz: u32,
    sequence: u8,
    output: std::ops::Range<u32>,
    output_read: u32,
}

/// The address of a field of the control block.
macro_rules! field {
    ($device:expr, $($field:tt)+) => { $device.link.control_address() + offset_of!(Control, $($field)+) as u32 };
}

impl<'a> Device<'a> {
    pub(crate) fn new(link: &'a mut dyn Link) -> Result<Device<'a>> {
        let mut device =
            Device { link, identity: Identity::default(), clock_khz: 0, sequence: 0, output: 0..0, output_read: 0 };
        let [version, capabilities, ram_end] = device.read(field!(device, identity))?;
        if version != control::VERSION {
            bail!(
                "the firmware speaks version {version} of the protocol, and this program version {}",
                control::VERSION
            );
        }
        device.identity = Identity { version, capabilities, ram_end };
        [device.clock_khz] = device.read(field!(device, settings.clock_khz))?;
        // An earlier host may have left its own number there.
        device.sequence = (device.read::<1>(field!(device, request))?[0] >> 24) as u8;
        Ok(device)
    }

    fn read<const N: usize>(&mut self, address: u32) -> Result<[u32; N]> {
        let mut words = [0; N];
        self.link.read(address, &mut words).map(|()| words)
    }

    fn set(&mut self, address: u32, value: u32) -> Result<()> {
        self.link.write(address, &[value])?;
        self.link.flush()
    }

    /// `None` while the target is starting, or sleeps so deeply that it reads as zeros.
    pub(crate) fn status(&mut self) -> Result<Option<Status<u32>>> {
        let [magic, reply, state, generation, settled, output_written, output_dropped] =
            self.read(field!(self, status))?;
        Ok((magic == control::MAGIC).then_some(Status {
            magic,
            reply,
            state,
            generation,
            settled,
            output_written,
            output_dropped,
        }))
    }

    /// Only while no program runs.
    pub(crate) fn configure(&mut self, layout: &Layout, interpreted: bool, patience: u32) -> Result<()> {
        let settings = [
            layout.slots,
            layout.output.start,
            layout.output.len() as u32,
            patience,
            layout.stack_bottom,
            interpreted.into(),
            self.clock_khz,
        ];
        self.link.write(field!(self, settings), &settings)?;
        self.link.write(field!(self, status.output_written), &[0, 0])?;
        (self.output, self.output_read) = (layout.output.clone(), 0);
        self.set(field!(self, output_read), 0)
    }

    pub(crate) fn set_patience(&mut self, milliseconds: u32) -> Result<()> {
        self.set(field!(self, settings.patience), milliseconds)
    }

    pub(crate) fn set_attention(&mut self, wanted: bool) -> Result<()> {
        self.set(field!(self, attention), wanted.into())
    }

    pub(crate) fn send(&mut self, request: Request) -> Result<()> {
        self.sequence = self.sequence.checked_add(1).unwrap_or(1);
        self.set(field!(self, request), request.encode(self.sequence))
    }

    /// The answer to the last request, if it has come.
    pub(crate) fn reply(&mut self) -> Result<Option<Outcome>> {
        let [reply] = self.read(field!(self, status.reply))?;
        Ok(Outcome::from_word(reply & 0xFF).filter(|_| reply >> 24 == u32::from(self.sequence)))
    }

    /// Whether a reset has wiped the last request out.
    pub(crate) fn has_lost_request(&mut self) -> Result<bool> {
        Ok(self.read::<1>(field!(self, request))?[0] >> 24 != u32::from(self.sequence))
    }

    /// The output that has not been taken yet, up to the count in a status.
    pub(crate) fn take_output(&mut self, written: u32) -> Result<Vec<u8>> {
        let (size, mut bytes) = (self.output.len() as u32, Vec::new());
        if written == self.output_read || written.wrapping_sub(self.output_read) > size {
            return Ok(bytes);
        }
        while self.output_read != written {
            let start = self.output_read % size;
            let len = written.wrapping_sub(self.output_read).min(size - start);
            let mut words = vec![0; (start % 4 + len).div_ceil(4) as usize];
            self.link.read(self.output.start + (start & !3), &mut words)?;
            bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()).skip(start as usize % 4).take(len as usize));
            self.output_read = self.output_read.wrapping_add(len);
        }
        self.set(field!(self, output_read), written)?;
        Ok(bytes)
    }

    pub(crate) fn report(&mut self) -> Result<Report<u32>> {
        let words: [u32; 4 + 2 * MAX_FRAMES] = self.read(field!(self, report))?;
        let frames = std::array::from_fn(|index| [words[4 + 2 * index], words[5 + 2 * index]]);
        Ok(Report { cause: words[0], details: [words[1], words[2]], frame_count: words[3], frames })
    }

    /// How long the program has run for, by the target's clock, with its waits left out.
    pub(crate) fn busy_nanoseconds(&mut self) -> Result<u64> {
        let [low, high] = self.read(field!(self, ticks))?;
        Ok((u128::from(autolive_vm::service::join(low, high)) * 1_000_000 / u128::from(self.clock_khz.max(1))) as u64)
    }
}
