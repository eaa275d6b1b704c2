//! From a target's report to lines of source.

use autolive_ir::image::{Location, Source};
use autolive_vm::bytecode::Mark;
use autolive_vm::control::{Cause, MAX_FRAMES, Report};

use crate::engine::Engine;
use crate::ledger::{Ledger, Resident};
use crate::migration::routine::ROUTINE;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trap {
    pub message: String,
    /// The calls that the program's authors wrote, innermost first.
    pub trace: Vec<Source>,
    /// Whether there were more than the target could report.
    pub is_cut_short: bool,
}

pub(crate) struct Frame<'a> {
    pub address: u32,
    pub code: &'a Resident,
    mark: Mark,
}

impl Ledger {
    fn frame_at(&self, position: u32) -> Option<Frame<'_>> {
        let (&address, _) =
            self.blocks.range(..=position).next_back().filter(|(start, block)| position - **start < block.len)?;
        let code = self.code(address)?;
        let mark = *code.marks[..code.marks.partition_point(|mark| address + mark.offset <= position)].last()?;
        Some(Frame { address, code, mark })
    }

    /// Innermost first, and whether they go all the way out.
    pub(crate) fn frames(&self, engine: &Engine, report: &Report<u32>) -> (Vec<Frame<'_>>, bool) {
        let reported = &report.frames[..MAX_FRAMES.min(report.frame_count as usize)];
        let frames: Vec<_> = match engine {
            Engine::Thumb(_) => self.sift(reported),
            Engine::Interpreter(_) | Engine::Host(_) => {
                reported.iter().map_while(|&[position, _]| self.frame_at(position)).collect()
            }
        };
        let is_whole = frames.last().is_some_and(|outermost| outermost.code.is_root);
        (frames, is_whole)
    }

    /// Picks the true return addresses from the candidates, by the size of each frame. Each is the address after a call.
    fn sift(&self, candidates: &[[u32; 2]]) -> Vec<Frame<'_>> {
        let before = |[after, _]: [u32; 2]| self.frame_at((after & !1).wrapping_sub(2));
        let (mut frames, mut base) = (Vec::new(), 0);
        let mut next = candidates.first().copied().and_then(before);
        while let Some(frame) = next.take() {
            if let Some(unwind) = frame.mark.unwind.filter(|_| !frame.code.is_root && frames.len() < MAX_FRAMES) {
                let position = unwind.return_address.map_or(u32::MAX, |offset| base + offset);
                next = candidates.iter().skip(1).copied().find(|[_, own]| *own == position).and_then(before);
                base += unwind.frame_size;
            }
            frames.push(frame);
        }
        frames
    }

    /// `written` is the message that the program printed before it trapped, if any. Also tells whether it was in a
    /// commit's routine.
    pub(crate) fn trap(&self, engine: &Engine, report: &Report<u32>, written: &str) -> (Trap, bool) {
        let (frames, is_whole) = self.frames(engine, report);
        let locations: Vec<&Location> = frames.iter().flat_map(Frame::locations).collect();
        let message = match (Cause::from_word(report.cause), locations.first()) {
            (Some(Cause::Site), Some(innermost)) => innermost.reason.message(written, report.details),
            (Some(Cause::StackOverflow), _) => "stack overflow".to_owned(),
            (Some(Cause::Runaway), _) => "an interrupt export does not return".to_owned(),
            (Some(Cause::HardwareFault), _) => hardware_fault(report.details),
            _ => "the program's code is damaged".to_owned(),
        };
        let trace = locations.into_iter().filter_map(|location| location.source.clone()).collect();
        let outermost = frames.iter().find(|frame| frame.code.is_root);
        (Trap { message, trace, is_cut_short: !is_whole }, outermost.is_none_or(|root| *root.code.id.name == *ROUTINE))
    }
}

impl<'a> Frame<'a> {
    /// The site, and then the calls that it was inlined through.
    fn locations(&self) -> impl Iterator<Item = &'a Location> + use<'a> {
        let all = &self.code.locations;
        std::iter::successors(all.get(self.mark.site.index()), |location| all.get(location.caller?.index()))
    }
}

/// A status of zero comes from the interpreter, which knows the address itself.
fn hardware_fault([status, address]: [u32; 2]) -> String {
    const ADDRESS_IS_VALID: u32 = 1 << 15;
    match status {
        _ if status == 0 || status & ADDRESS_IS_VALID != 0 => format!("bus fault at address {address:#010x}"),
        _ => format!("hardware fault, with status {status:#010x}"),
    }
}

impl Trap {
    /// Such as ` at pid.at:3`, if that is known.
    pub(crate) fn place(&self) -> String {
        self.trace.first().map(|source| format!(" at {}:{}", source.file.display(), source.line)).unwrap_or_default()
    }
}
