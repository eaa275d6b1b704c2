//! The output ring. The loader writes it, and the host reads it.

use super::{Loader, Platform};
use crate::control::{Control, Request};

/// Interrupts are masked for this many bytes at most.
const CHUNK: u32 = if cfg!(target_os = "none") { 64 } else { 1 << 16 };

impl<P: Platform> Loader<P> {
    pub(super) fn print(&self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            // An interrupt export may print too.
            let (now, later) = bytes.split_at_checked(self.masked(|| self.put(bytes))).unwrap_or_default();
            if now.ends_with(b"\n") {
                self.platform.announce();
            }
            if now.is_empty() && !self.wait_for_reader() {
                return self.control().status.output_dropped.add(bytes.len() as u32);
            }
            bytes = later;
        }
    }

    /// Gives how many bytes there was room for.
    fn put(&self, bytes: &[u8]) -> usize {
        let Control { status, settings, .. } = self.control();
        let at = status.output_written.get() & settings.output_size.get().wrapping_sub(1);
        let room = self.output_room().min(settings.output_size.get().wrapping_sub(at)).min(CHUNK);
        let fitting = bytes.get(..room as usize).unwrap_or(bytes);
        self.memory.write(settings.output_start.get().wrapping_add(at), fitting);
        status.output_written.add(fitting.len() as u32);
        fitting.len()
    }

    fn output_room(&self) -> u32 {
        let Control { status, settings, .. } = self.control();
        settings.output_size.get().saturating_sub(status.output_written.get().wrapping_sub(status.output_read.get()))
    }

    /// Tells whether there is room now. Patience that runs out stays out until the host renews it, so a host that
    /// has gone away costs one wait.
    fn wait_for_reader(&self) -> bool {
        let patience = &self.control().settings.patience;
        let (start, is_masked) = (self.platform.micros(), P::mask_interrupts(self));
        self.restore_interrupts(is_masked);
        // The firmware's clock may stand still while interrupts are masked.
        if is_masked && patience.get() != u32::MAX {
            return false;
        }
        self.platform.announce();
        while self.output_room() == 0 && !self.is_in_interrupt() && !matches!(self.pending(), Some((Request::Stop, _)))
        {
            if patience.get() != u32::MAX && self.platform.micros() - start >= u64::from(patience.get()) * 1000 {
                patience.set(0);
                break;
            }
            self.idle(1000);
        }
        self.output_room() != 0
    }
}
