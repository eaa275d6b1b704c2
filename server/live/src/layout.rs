//! How a target's RAM is shared out: after the control block come the slots, the output ring, the hot zone, the heap
//! and the stack.

use std::ops::Range;

use anyhow::{Result, bail};
use autolive_ir::image::Image;
use autolive_vm::control::{slot, slot_offset};
use serde::{Deserialize, Serialize};

/// In bytes. What is not given is chosen to suit the RAM.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    pub hot_zone: Option<u32>,
    pub heap: Option<u32>,
    pub stack: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// What was asked for.
    pub sizes: Sizes,
    pub control: u32,
    pub slots: u32,
    /// The slots below this are the loader's and the exports'.
    pub reserved_slots: u32,
    pub output: Range<u32>,
    pub zone: Range<u32>,
    has_mailbox: bool,
    pub heap: Range<u32>,
    pub stack_bottom: u32,
}

/// The firmware takes most of this for itself.
const LEAST_STACK: u32 = 4096;

/// What a target has to share out.
#[derive(Clone)]
pub(crate) struct Room {
    pub ram: Range<u32>,
    pub has_own_stack: bool,
    /// How many imports and exports its firmware has.
    pub functions: u32,
}

impl Layout {
    /// `fixed_size` is how much of the hot zone a program that will never be patched takes.
    pub(crate) fn new(room: Room, image: &Image, sizes: Sizes, fixed_size: Option<u32>) -> Result<Layout> {
        let (ram, reserved_slots) = (room.ram, slot::RESERVED + room.functions);
        let (total, needed) = (ram.len() as u32, image.pieces.len() as u32 + reserved_slots);
        let slots = if fixed_size.is_some() {
            needed
        } else {
            (needed + needed / 2 + (total / 256).clamp(48, 65_536)).min(crate::boards::MAX_SLOTS)
        };
        let output_start = (ram.start + slot_offset(slots)).next_multiple_of(8);
        let output = output_start..output_start + (1 << (total / 64).clamp(128, 1 << 16).ilog2());
        let stack = sizes
            .stack
            .unwrap_or(total / if total > 1 << 28 { 16 } else { 6 })
            .max(LEAST_STACK + total.min(1 << 14) / 32)
            .next_multiple_of(8)
            * u32::from(!room.has_own_stack);
        let left = u64::from(ram.end.saturating_sub(output.end).saturating_sub(stack));
        let wanted_heap = sizes.heap.filter(|_| image.uses_heap).map(u64::from);
        let zone = match (fixed_size.or(sizes.hot_zone), wanted_heap) {
            (Some(zone), _) => u64::from(zone).next_multiple_of(8),
            (None, Some(heap)) => left.saturating_sub(heap) & !7,
            (None, None) => (left * if total > 1 << 28 { 4 } else { 7 } / 10) & !7,
        };
        let heap = wanted_heap.unwrap_or(if image.uses_heap { left.saturating_sub(zone) } else { 0 }) & !7;
        if zone + heap > left || zone == 0 {
            bail!(
                "the program does not fit: it needs {zone} bytes for code and variables, {heap} of heap and {stack} of stack, and the target has {total} in all"
            );
        }
        let zone = output.end..output.end + zone as u32;
        let heap = zone.end..zone.end + heap as u32;
        // The stack takes what the others leave, up to a size that a runaway recursion fills quickly.
        let stack_bottom = heap.end.max(ram.end.saturating_sub(stack.max(1 << 26)));
        let has_mailbox = fixed_size.is_none();
        Ok(Layout { sizes, control: ram.start, slots, reserved_slots, output, zone, has_mailbox, heap, stack_bottom })
    }

    /// The start of a live program's hot zone. It is kept for small records, so that those fit however full the rest is.
    pub(crate) fn mailbox(&self) -> Range<u32> {
        self.zone.start..self.zone.end.min(self.zone.start + if self.has_mailbox { 128 } else { 0 })
    }
}
