//! The code that brings the state up to date inside a commit, and the code that undoes that if it traps.

use autolive_ir::image::Id;
use autolive_ir::shape::Type;
use autolive_ir::{Address, Builder, Fragment, Symbol};
use autolive_vm::ops::{self, Binary};
use autolive_vm::service::Service;

use super::{Code, Migration, copy, finished};

pub(crate) const ROUTINE: &str = "(state update)";
pub(crate) const UNDO: &str = "(state undo)";

/// The words of the working space. The first is zero until the old values are safe, and then one more than the number
/// of steps that are done.
pub(crate) const PROGRESS: u32 = 0;
pub(super) const NOTES: u32 = 4;
pub(super) const UNFILLED: u32 = 8;
pub(crate) const SCRATCH_SIZE: u32 = 12;

/// One place that gets a new value.
pub(crate) struct Step<'a> {
    pub name: &'a str,
    pub address: u32,
    pub ty: Type<'a>,
    pub source: Source<'a>,
    /// Where the value that the place holds is kept meanwhile, if it holds one.
    pub backup: Option<Backup>,
}

#[derive(Clone, Copy)]
pub(crate) struct Backup {
    pub address: u32,
    /// Not if the value has been let go of before.
    pub holds_counts: bool,
}

pub(crate) enum Source<'a> {
    Initialiser(&'a Id),
    /// The value at the address.
    Old(u32, Type<'a>),
    /// Constant data of the place's own type.
    Literal(Symbol<Id>),
}

/// A value that is let go of once all has gone well.
pub(crate) struct Release<'a> {
    pub address: u32,
    pub ty: Type<'a>,
}

fn at(code: &mut Code, address: u32) -> Address {
    Address::data(code.word(address))
}

fn clear(code: &mut Code, address: u32, len: u32) {
    let args = vec![code.word(address), code.word(len)];
    code.service(Service::Clear, args);
}

fn release(code: &mut Code, address: u32, ty: Type) {
    if let Some(counting) = &ty.counting {
        let place = code.word(address);
        code.call(counting.release.clone(), vec![place], None);
    }
}

pub(crate) fn root(code: &mut Code) {
    let done = code.word(1);
    code.returns(Some(ops::Type::I32));
    code.ret(Some(done));
}

impl<'a> Migration<'a> {
    /// Gives the routine and its undoing. `has_frames` is the address of the word that tells whether any is live.
    pub(crate) fn routine(
        &mut self,
        steps: &[Step<'a>],
        releases: &[Release],
        has_frames: u32,
    ) -> Result<[Fragment<Id>; 2], String> {
        let mut routine = Builder::new(Id::new(ROUTINE, Default::default()));
        let code = &mut routine;
        let (flag, progress) = (at(code, has_frames), at(code, self.scratch + PROGRESS));
        let has_frames = code.load_word(flag);
        let advance = |code: &mut Code, count: usize| {
            let count = code.word(count as u32);
            code.store_word(progress, count);
        };
        for step in steps {
            if let Some(backup) = step.backup {
                let (to, from) = (at(code, backup.address), at(code, step.address));
                copy(code, to, from, step.ty.size);
            }
            // An initialiser may call code that reads the old value.
            if step.backup.is_none() || !matches!(step.source, Source::Initialiser(_)) {
                clear(code, step.address, step.ty.size);
            }
        }
        advance(code, 1);
        for (position, step) in steps.iter().enumerate() {
            self.step = position;
            let to = (at(code, step.address), step.ty);
            let from = match &step.source {
                Source::Initialiser(initialiser) => {
                    let finished = code.call((*initialiser).clone(), Vec::new(), Some(ops::Type::I32));
                    finished.inspect(|&finished| code.check(finished, "its initialiser returns from `main`"));
                    None
                }
                &Source::Old(address, ty) => Some((at(code, address), ty)),
                Source::Literal(literal) => Some((Address::data(code.symbol(literal.clone())), step.ty)),
            };
            if let Some(from) = from {
                self.convert(code, to, from).map_err(|why| format!("`{}` cannot keep its value: {why}", step.name))?;
                self.fill_objects(code)?;
            }
            advance(code, position + 2);
        }
        self.forget_objects(code)?;
        // A live frame may have borrowed an old value, which is then left to it.
        let (is_quiet, end) = (code.with(Binary::Eq, has_frames, 0), code.block());
        code.unless(is_quiet, end);
        for step in steps {
            step.backup.filter(|backup| backup.holds_counts).inspect(|backup| release(code, backup.address, step.ty));
        }
        for &Release { address, ty } in releases {
            release(code, address, ty);
            clear(code, address, ty.size);
        }
        code.fall_into(end);
        root(code);
        Ok([finished(routine), self.undo(steps)?])
    }

    fn undo(&mut self, steps: &[Step]) -> Result<Fragment<Id>, String> {
        let mut undo = Builder::new(Id::new(UNDO, Default::default()));
        let code = &mut undo;
        let (progress, end) = (at(code, self.scratch + PROGRESS), code.block());
        let progress = code.load_word(progress);
        code.unless(progress, end);
        self.forget_objects(code)?;
        for (position, step) in steps.iter().enumerate() {
            // What an initialiser has half built is in no state to be released.
            let (is_done, next) = (code.with(Binary::GeU, progress, position as u64 + 2), code.block());
            if matches!(step.source, Source::Initialiser(_)) {
                code.unless(is_done, next);
            }
            release(code, step.address, step.ty);
            code.fall_into(next);
            match step.backup {
                Some(backup) => {
                    let (to, from) = (at(code, step.address), at(code, backup.address));
                    copy(code, to, from, step.ty.size);
                }
                None => clear(code, step.address, step.ty.size),
            }
        }
        code.fall_into(end);
        root(code);
        Ok(finished(undo))
    }
}
