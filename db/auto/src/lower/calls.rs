//! Calls, and how each argument is passed.
//!
//! An argument is lent, with no copy, wherever the callee provably cannot change or free it. Otherwise it is copied,
//! and a `mut` one is copied back.

use autolive_ir::Address;
use autolive_vm::bytecode::Value;
use autolive_vm::ops::Binary;

use super::places::{Exposure, Prepared};
use super::{Held, LIST_CAPACITY, LIST_DATA, LIST_LEN, Lowerer};
use crate::behaviour::{calls_back, is_quiet, modes};
use crate::body::{Id, Op};
use crate::hir::Mode;
use crate::layout::CONTENT;
use crate::methods::is_dispatched;
use crate::ty::{Head, Instance, Ty};
use crate::unit::Part;

/// Copying a value of this size is cheaper than depending on what the callee does.
pub(super) const CHEAP: u32 = 32;
/// The capacities that mark a slice whose elements are someone else's.
const LENT: i32 = -1;
const LENT_FOR_WRITING: i32 = -2;

/// An argument that has been evaluated as far as can be before the others are.
enum Pending {
    Ready(Held),
    Owned(Held, Option<usize>),
    /// With the node that names the place, under any conversion.
    Lent(Prepared, Id),
    CopiedBack(Prepared, Id),
}

/// What happens to a `mut` argument after the call.
struct WriteBack {
    prepared: Prepared,
    place: Id,
    arg: Id,
    slot: Address,
    /// The pointer that the slot held before, if nothing need be done while it still does.
    unchanged: Option<Value>,
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn call(
        &mut self,
        callee: Instance<'db>,
        args: &[(usize, Id)],
        result: Ty<'db>,
        hint: Option<Address>,
    ) -> Held {
        let (db, decl, at) = (self.db, callee.decl(self.db), self.code.node);
        let (modes, is_builtin) = (modes(db, callee), decl.is_builtin(db));
        // Whatever a built-in function changes, it keeps its own arguments alive.
        let quiet = |size: u32| if is_builtin { !calls_back(db, callee) } else { size > CHEAP && is_quiet(db, callee) };
        let (passed, write_backs) = self.arguments(args, &modes, &quiet);
        self.code.node = at;
        let held = if is_builtin && decl.shape(db).has_attribute("intrinsic") {
            self.intrinsic(callee, &passed, result)
        } else {
            let mut in_order: Vec<_> = args.iter().collect();
            in_order.sort_by_key(|(position, _)| *position);
            let values = in_order.iter().filter_map(|&&(position, arg)| match (modes[position], passed[position]) {
                (Mode::Mut, Held::Memory(place)) => self.pass_address(place, self.body[arg].ty),
                (_, held) => self.pass(held, self.body[arg].ty),
            });
            let values: Vec<_> = values.collect();
            let slot = (!args.is_empty() && is_dispatched(db, callee)).then(|| self.dispatch(callee, passed[0]));
            let unit = self.unit(Part::Function(callee));
            self.call_with(result, hint, values, |this, args, ty| match slot {
                Some(slot) => this.code.call_slot(slot, args, ty),
                None => this.code.call(unit, args, ty),
            })
        };
        write_backs.into_iter().for_each(|write_back| self.write_back(write_back));
        held
    }

    pub(super) fn call_value(&mut self, callee: Id, args: &[Id], result: Ty<'db>, hint: Option<Address>) -> Held {
        let (at, all) = (self.code.node, Vec::from_iter([callee].iter().chain(args).copied().enumerate()));
        let (passed, _) = self.arguments(&all, &vec![Mode::View; all.len()], &|_| false);
        self.code.node = at;
        let closure = self.word_of(passed[0]);
        let values =
            passed.iter().zip(&all).filter_map(|(&held, &(_, arg))| self.pass(held, self.body[arg].ty)).collect();
        let slot = self.code.load_word(Address::data(closure).plus(CONTENT));
        self.call_with(result, hint, values, |this, args, ty| this.code.call_slot(slot, args, ty))
    }

    /// Gives them by position. `quiet` tells whether the callee leaves shared state alone, given what is at stake.
    fn arguments(
        &mut self,
        args: &[(usize, Id)],
        modes: &[Mode],
        quiet: &dyn Fn(u32) -> bool,
    ) -> (Vec<Held>, Vec<WriteBack>) {
        let written: Vec<_> = args
            .iter()
            .filter(|(position, _)| modes[*position] == Mode::Mut)
            .map(|&(_, arg)| self.unconverted(arg))
            .collect();
        let last_active = args.iter().rposition(|&(_, arg)| !self.is_inert(arg));
        let mut pending = Vec::with_capacity(args.len());
        for (index, &(position, arg)) in args.iter().enumerate() {
            pending.push(match modes[position] {
                Mode::Move => {
                    let (held, ty) = (self.owned(arg), self.body[arg].ty);
                    Pending::Owned(held, ty.is_counted(self.db).then(|| self.keep(held, ty).1).flatten())
                }
                Mode::View => self.view_argument(arg, Some(index) >= last_active, &written, quiet),
                Mode::Mut => self.mut_argument(arg, &written, quiet),
            });
        }
        let (mut passed, mut write_backs) = (vec![Held::Memory(self.code.area(0)); args.len()], Vec::new());
        for (&(position, arg), pending) in args.iter().zip(pending) {
            let is_mut = modes[position] == Mode::Mut;
            passed[position] = match pending {
                Pending::Ready(held) => held,
                Pending::Owned(held, cleanup) => {
                    self.cancel(cleanup);
                    held
                }
                Pending::Lent(prepared, place) if place == arg => {
                    let address = self.resolve(&prepared, is_mut);
                    if is_mut { Held::Memory(address) } else { self.hold(address, self.body[arg].ty) }
                }
                Pending::Lent(prepared, place) => {
                    let address = self.resolve(&prepared, is_mut);
                    let slice = self.lend_as_slice(
                        Held::Memory(address),
                        self.body[place].ty,
                        if is_mut { LENT_FOR_WRITING } else { LENT },
                    );
                    if !is_mut {
                        passed[position] = Held::Scalar(slice);
                        continue;
                    }
                    let (slot, _) = self.keep(Held::Scalar(slice), self.body[arg].ty);
                    write_backs.push(WriteBack { prepared, place, arg, slot, unchanged: Some(slice) });
                    Held::Memory(slot)
                }
                Pending::CopiedBack(prepared, place) => {
                    let (address, ty) = (self.resolve(&prepared, false), self.body[place].ty);
                    let copy = match self.body[arg].op {
                        Op::ToSlice(_) => self.copy_to_slice(Held::Memory(address), ty),
                        _ => self.copy_out(address, ty),
                    };
                    let copy = if let Op::ToSpec(_) = self.body[arg].op {
                        Held::Scalar(self.box_as_spec(copy, ty, self.body[arg].ty))
                    } else {
                        copy
                    };
                    let (slot, _) = self.keep(copy, self.body[arg].ty);
                    // A spec value is never changed in place while the original still holds it too.
                    let unchanged =
                        (place == arg && ty.is_kind(self.db, crate::DeclKind::Spec)).then(|| self.word_of(copy));
                    write_backs.push(WriteBack { prepared, place, arg, slot, unchanged });
                    Held::Memory(slot)
                }
            };
        }
        (passed, write_backs)
    }

    pub(super) fn unconverted(&self, arg: Id) -> Id {
        if let Op::ToSlice(inner) | Op::ToSpec(inner) = self.body[arg].op { inner } else { arg }
    }

    /// Whether writing one place could change or free the other.
    pub(super) fn may_clash(&self, a: Id, b: Id) -> bool {
        let roots = [a, b].map(|id| &self.body[self.root(id)].op);
        let is_apart = |id| self.exposure(id) != Some(Exposure::Shared);
        let is_global = |id: Id| matches!(self.body[self.root(id)].op, Op::Global(_)) && !self.is_behind_handle(id);
        roots[0] == roots[1] || !(is_apart(a) || is_apart(b) || is_global(a) && is_global(b))
    }

    fn view_argument(&mut self, arg: Id, is_last_to_act: bool, written: &[Id], quiet: &dyn Fn(u32) -> bool) -> Pending {
        let db = self.db;
        let source = if let Op::ToSlice(sequence) = self.body[arg].op { sequence } else { arg };
        let ty = self.body[source].ty;
        if ty.scalar(db).is_some() && !ty.is_counted(db) {
            return Pending::Ready(self.borrow(arg));
        }
        let lends_elements = source != arg && ty.is_handle(db);
        let exposure = if lends_elements { Some(Exposure::Shared) } else { self.exposure(source) };
        let clashes = |this: &Self| {
            written.iter().any(|&other| this.may_clash(source, other) || lends_elements && this.is_behind_handle(other))
        };
        let is_safe = match exposure {
            None | Some(Exposure::Frozen) => true,
            _ if !is_last_to_act || clashes(self) => false,
            Some(Exposure::Private) => true,
            Some(Exposure::Shared) => quiet(if lends_elements { u32::MAX } else { ty.size(db) }),
        };
        if is_safe {
            return Pending::Lent(self.prepare(source), source);
        }
        let copied = if lends_elements { arg } else { source };
        let held = self.owned(copied);
        self.keep(held, self.body[copied].ty);
        Pending::Ready(if copied == arg { held } else { Held::Scalar(self.lend_as_slice(held, ty, LENT)) })
    }

    fn mut_argument(&mut self, arg: Id, written: &[Id], quiet: &dyn Fn(u32) -> bool) -> Pending {
        let (db, place) = (self.db, self.unconverted(arg));
        // A method that only might mutate can be called on what cannot be written, and then gets a copy.
        if self.exposure(place) == Some(Exposure::Frozen) {
            let held = self.owned(arg);
            return Pending::Ready(Held::Memory(self.keep(held, self.body[arg].ty).0));
        }
        let is_indirect = |id: Id| self.body[id].ty.is_handle(db) || self.body[id].ty.head(db) == Some(&Head::Slice);
        let mut wholes = std::iter::successors(self.body[place].op.whole(), |&whole| self.body[whole].op.whole());
        let in_heap = wholes.any(is_indirect) || place != arg && is_indirect(place);
        let could_be_freed =
            || written.iter().any(|&other| other != place && self.body[other].ty.is_counted(db)) || !quiet(u32::MAX);
        if matches!(self.body[arg].op, Op::ToSpec(_)) || in_heap && could_be_freed() {
            Pending::CopiedBack(self.prepare(place), place)
        } else {
            Pending::Lent(self.prepare(place), place)
        }
    }

    /// A slice whose object lies in this frame. Anyone who wants to keep it makes a real one.
    fn lend_as_slice(&mut self, sequence: Held, ty: Ty<'db>, capacity: i32) -> Value {
        let (first, len) = self.elements(sequence, ty);
        let object = self.code.area(LIST_DATA + 4).base;
        let words = [
            (0, self.code.word(0)),
            (LIST_LEN, len),
            (LIST_CAPACITY, self.code.word(capacity as u32)),
            (LIST_DATA, self.code.pointer(first)),
        ];
        words.into_iter().for_each(|(offset, word)| self.code.store_word(Address::header(object, offset), word));
        object
    }

    pub(super) fn copy_to_slice(&mut self, sequence: Held, ty: Ty<'db>) -> Held {
        let args = Vec::from_iter(self.pass(sequence, ty));
        self.library_method(ty, "to_array", &[], args)
    }

    fn write_back(&mut self, WriteBack { prepared, place, arg, slot, unchanged }: WriteBack) {
        let (ty, end) = (self.body[place].ty, self.code.block());
        if let Some(before) = unchanged {
            let after = self.code.load_word(slot);
            let changed = self.code.binary(Binary::Ne, before, after);
            self.code.unless(changed, end);
        }
        let address = self.resolve(&prepared, true);
        if let Op::ToSlice(_) = self.body[arg].op {
            let args = self.pass_address(address, ty).into_iter().chain([self.code.load_word(slot)]).collect();
            self.library("write_back", &[ty, self.body[arg].ty], args);
        } else {
            let from = if place == arg { slot } else { self.unbox_same(slot, ty, self.body[arg].ty) };
            let value = self.copy_out(from, ty);
            self.replace(address, value, ty);
        }
        self.code.fall_into(end);
    }
}
