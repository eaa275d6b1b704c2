//! Variables and their parts.
//!
//! A place is found in two steps. Its indices are evaluated first, and may run any code. Its address is worked out
//! last, with nothing between that and its use that could move or free what it points into.

use autolive_ir::{Address, Reason, Symbol};
use autolive_vm::bytecode::{Region, Value};
use autolive_vm::ops::Binary;

use super::calls::CHEAP;
use super::{Cleanup, Held, LIST_DATA, LIST_LEN, Lowerer, Storage};
use crate::behaviour::{is_quiet, modes};
use crate::body::{Id, LocalId, Op};
use crate::decl::Decl;
use crate::hir::{Item, Mode};
use crate::layout::CONTENT;
use crate::ty::{Head, Instance, Ty};
use crate::unit::{Build, Part, Variable};

pub(super) struct Prepared {
    root: Address,
    /// From the root outward, each with its index or key.
    steps: Vec<(Id, Option<Value>)>,
}

/// What can change a place, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exposure {
    Frozen,
    /// Only statements of this function that name it.
    Private,
    Shared,
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn variable(&mut self, variable: Variable<'db>) -> Address {
        Address::data(self.code.symbol(Symbol::Variable(self.unit(Part::Variable(variable)))))
    }

    pub(super) fn storage(&mut self, local: LocalId) -> Storage {
        self.locals.get(&local).copied().unwrap_or_else(|| {
            let slot = match self.kept.get(&local) {
                Some(variable) => self.variable(variable.clone()),
                // Its binding can never be reached, and so neither can this.
                None => self.code.area(self.body[local].ty.size(self.db).max(4)),
            };
            Storage { slot, shared: true, frozen: false, owner: None }
        })
    }

    pub(super) fn local(&mut self, local: LocalId) -> Address {
        let slot = self.storage(local).slot;
        if self.is_boxed(local) { Address::data(self.code.load_word(slot)).plus(CONTENT) } else { slot }
    }

    pub(super) fn bind_param(&mut self, local: LocalId, mode: Mode, held: Held) {
        let (ty, info) = (self.body[local].ty, &self.body[local]);
        let mut slot = self.in_memory(held, ty);
        let mut owner = if mode == Mode::Move { self.defer_release(slot, ty) } else { None };
        if self.is_boxed(local) {
            let (caller, cell) = (slot, self.new_object(self.cell(ty)));
            let content = Address::data(cell).plus(CONTENT);
            self.copy(held, content, ty);
            (slot, owner) = (self.in_memory(Held::Scalar(cell), Ty::UINT), None);
            self.defer_release(slot, self.cell(ty));
            self.cleanups.extend((mode == Mode::Mut).then_some(Cleanup::WriteBack { from: content, to: caller, ty }));
        }
        let frozen = mode == Mode::View || mode == Mode::Move && !info.written;
        self.locals.insert(
            local,
            Storage { slot, shared: mode == Mode::Mut || info.captured, frozen, owner: owner.map(|owner| (owner, 0)) },
        );
    }

    pub(super) fn bind(&mut self, local: LocalId, value: Id) {
        let (db, info) = (self.db, &self.body[local]);
        let is_costly = info.ty.is_counted(db) || info.ty.scalar(db).is_none();
        let mut storage =
            Storage { slot: self.code.area(0), shared: info.captured, frozen: !info.written, owner: None };
        if is_costly
            && !info.written
            && self.body[value].ty == info.ty
            && self.exposure(value) == Some(Exposure::Frozen)
        {
            // Neither can change, so one can stand for the other.
            storage.slot = self.scoped(|this| this.address(value));
        } else {
            let ty = self.slot_type(local);
            storage.slot = self.code.area(ty.size(db));
            self.fill_slot(local, value, storage.slot);
            storage.owner =
                self.defer_release(storage.slot, ty).filter(|_| ty == info.ty).map(|owner| (owner, self.depth));
        }
        self.locals.insert(local, storage);
    }

    /// The array that a `for` goes over is a copy, which could be most of a small board's stack. It is left where it
    /// lies if nothing in `scope` can change it. Tells whether the statement was that binding.
    pub(super) fn bind_in_place(&mut self, statement: Id, scope: &[Id]) -> bool {
        let (db, body) = (self.db, self.body);
        let Op::Let(local, array) = body[statement].op else { return false };
        let is_large = body[local].ty.array_len(db).is_some() && body[local].ty.size(db) > CHEAP;
        let Some(exposure) = self
            .exposure(array)
            .filter(|_| is_large && body[local].name.is_empty() && !body[local].written && !body[local].captured)
        else {
            return false;
        };
        let (mut written, mut is_undisturbed) = (Vec::new(), true);
        for &part in scope {
            body.walk(part, &mut |id| match &body[id].op {
                Op::Assign(_, place, _) => written.push(*place),
                Op::CallValue(..) => is_undisturbed &= exposure != Exposure::Shared,
                Op::Call(callee, args) => {
                    is_undisturbed &= exposure != Exposure::Shared || is_quiet(db, *callee);
                    written.extend(
                        args.iter()
                            .filter(|(position, _)| modes(db, *callee)[*position] == Mode::Mut)
                            .map(|&(_, arg)| self.unconverted(arg)),
                    );
                }
                _ => {}
            });
        }
        // A local that is not bound yet belongs to the scope, and cannot be a part of the array.
        let is_new = |place: Id| {
            matches!(body[self.root(place)].op, Op::Local(own) if !self.locals.contains_key(&own) && !self.kept.contains_key(&own))
                && !self.is_behind_handle(place)
        };
        if !is_undisturbed || written.into_iter().any(|place| !is_new(place) && self.may_clash(array, place)) {
            return false;
        }
        let slot = self.address(array);
        self.locals.insert(local, Storage { slot, shared: false, frozen: true, owner: None });
        true
    }

    pub(super) fn fill_slot(&mut self, local: LocalId, value: Id, slot: Address) {
        let ty = self.body[local].ty;
        if !self.is_boxed(local) {
            return self.scoped(|this| this.store(value, slot));
        }
        let value = self.scoped(|this| this.owned(value));
        let cell = self.new_object(self.cell(ty));
        self.put(value, Address::data(cell).plus(CONTENT), ty);
        self.code.store_word(slot, cell);
    }

    pub(super) fn root(&self, id: Id) -> Id {
        self.body[id].op.whole().map_or(id, |whole| self.root(whole))
    }

    /// Whether the place lies in an object on the heap that others may hold too.
    pub(super) fn is_behind_handle(&self, id: Id) -> bool {
        self.body[id]
            .op
            .whole()
            .is_some_and(|whole| self.body[whole].ty.is_handle(self.db) || self.is_behind_handle(whole))
    }

    /// `None` unless it is a part of a variable or a constant.
    pub(super) fn exposure(&self, id: Id) -> Option<Exposure> {
        let own = match self.body[self.root(id)].op {
            Op::Constant(_) => Exposure::Frozen,
            Op::Local(local) => match self.locals.get(&local) {
                Some(Storage { frozen: true, .. }) => Exposure::Frozen,
                Some(Storage { shared: false, .. }) => Exposure::Private,
                _ => Exposure::Shared,
            },
            Op::Global(_) if self.build == Build::Comptime => return None,
            Op::Global(_) | Op::Raw(_) | Op::Header(..) => Exposure::Shared,
            _ => return self.is_behind_handle(id).then_some(Exposure::Shared),
        };
        Some(if self.is_behind_handle(id) { Exposure::Shared } else { own })
    }

    /// For reading.
    pub(super) fn address(&mut self, id: Id) -> Address {
        let prepared = self.prepare(id);
        self.resolve(&prepared, false)
    }

    /// What is no place is evaluated into a temporary.
    pub(super) fn prepare(&mut self, id: Id) -> Prepared {
        let node = &self.body[id];
        if let Some(whole) = node.op.whole() {
            let mut prepared = self.prepare(whole);
            let index = match node.op {
                Op::Element(_, index) | Op::Lookup(_, index) => {
                    let held = self.snapshot(index);
                    self.pass(held, self.body[index].ty)
                }
                _ => None,
            };
            prepared.steps.push((id, index));
            return prepared;
        }
        let root = match &node.op {
            Op::Local(local) => self.local(*local),
            Op::Global(global) => self.global(*global, id),
            Op::Raw(address) => Address::data(self.scalar(*address)),
            Op::Header(object, offset) => Address::header(self.scalar(*object), *offset),
            Op::Constant(constant) => {
                let held = self.constant(constant, node.ty);
                self.in_memory(held, node.ty)
            }
            _ => {
                let held = self.owned(id);
                self.keep(held, node.ty).0
            }
        };
        Prepared { root, steps: Vec::new() }
    }

    /// Holds an owned value until the scope ends.
    pub(super) fn keep(&mut self, held: Held, ty: Ty<'db>) -> (Address, Option<usize>) {
        let place = self.in_memory(held, ty);
        (place, self.defer_release(place, ty))
    }

    fn global(&mut self, global: Decl<'db>, id: Id) -> Address {
        let (db, ty) = (self.db, self.body[id].ty);
        self.code.node = self.body[id].at.0;
        if self.build == Build::Comptime && !global.is_builtin(db) {
            if matches!(global.shape(db).item, Item::Value { mutable: true, .. }) {
                self.code.trap(Reason::Stated(format!("it uses the variable `{}`", global.name(db)).into()));
                return self.code.area(ty.size(db));
            }
            let value = self.invoke(Instance::of(db, global, &[]), Vec::new());
            return self.keep(value, ty).0;
        }
        if self.build != Build::Comptime && crate::program::is_early(db, global) {
            let flag = self.variable(Variable::Pending(global));
            let pending = self.hold(flag, Ty::Bool);
            let pending = self.word_of(pending);
            let ready = self.code.with(Binary::Eq, pending, 0);
            self.code.check(ready, &format!("`{}` is used before its initialiser has run", global.name(db)));
        }
        let place = self.variable(Variable::Global(global));
        let is_volatile = self.build != Build::Comptime && crate::program::is_volatile(db, global);
        if is_volatile { Address { region: Region::Volatile, ..place } } else { place }
    }

    pub(super) fn resolve(&mut self, prepared: &Prepared, writing: bool) -> Address {
        let (db, body, mut place) = (self.db, self.body, prepared.root);
        let whole_type = |id: Id| body[id].op.whole().map_or(Ty::Void, |whole| body[whole].ty);
        let last_handle = prepared.steps.iter().rposition(|&(id, _)| whole_type(id).is_handle(db));
        for (position, &(id, index)) in prepared.steps.iter().enumerate() {
            let whole = whole_type(id);
            self.code.node = body[id].at.0;
            place = match (&body[id].op, index) {
                (&Op::Field(_, field), _) => self.field_of(Held::Memory(place), whole, field),
                (&Op::Payload(_, variant, field), _) => place.plus(whole.layout(db).offsets[variant][field]),
                (Op::Lookup(..), Some(key)) => {
                    let map = self.code.load_word(place);
                    let address = self.library_method(whole, "address_of", &[], vec![map, key]);
                    Address::data(self.word_of(address))
                }
                (_, Some(index)) => {
                    // A slice shares its elements with its copies until one of them is written.
                    if writing && whole.head(db) == Some(&Head::Slice) && last_handle < Some(position) {
                        let slice = self.code.pointer(place);
                        self.library("own_slice", whole.args(db), vec![slice]);
                    }
                    let (first, len) = self.elements(Held::Memory(place), whole);
                    let index = self.code.index(index, len);
                    self.element_at(first, index, body[id].ty)
                }
                _ => place,
            };
        }
        place
    }

    /// Where the elements of an array, a slice or a list start, and how many there are.
    pub(super) fn elements(&mut self, sequence: Held, ty: Ty<'db>) -> (Address, Value) {
        if let Some(len) = ty.array_len(self.db) {
            return (self.in_memory(sequence, ty), self.code.word(len));
        }
        let object = self.word_of(sequence);
        let len = self.code.load_word(Address::header(object, LIST_LEN));
        (Address::data(self.code.load_word(Address::header(object, LIST_DATA))), len)
    }

    /// Borrows the value. It is good until other code runs.
    pub(super) fn borrow(&mut self, id: Id) -> Held {
        let ty = self.body[id].ty;
        if ty.scalar(self.db).is_some() && !ty.is_counted(self.db) {
            return Held::Scalar(self.scalar(id));
        }
        let place = self.address(id);
        self.hold(place, ty)
    }

    /// Borrows the value so that it stays good, whatever runs, until the scope ends.
    pub(super) fn snapshot(&mut self, id: Id) -> Held {
        let ty = self.body[id].ty;
        if self.exposure(id).is_none_or(|exposure| exposure == Exposure::Frozen) {
            return self.borrow(id);
        }
        let held = self.owned(id);
        if ty.is_counted(self.db) {
            self.keep(held, ty);
        }
        held
    }

    /// Borrows each, in order, so that all are good once the last has been evaluated.
    pub(super) fn borrow_all(&mut self, ids: &[Id]) -> Vec<Held> {
        let last_active = ids.iter().rposition(|&id| !self.is_inert(id));
        ids.iter()
            .enumerate()
            .map(|(position, &id)| if Some(position) < last_active { self.snapshot(id) } else { self.borrow(id) })
            .collect()
    }

    /// Whether evaluating it changes no variable and no object.
    pub(super) fn is_inert(&mut self, id: Id) -> bool {
        if let Some(&known) = self.inert.get(&id) {
            return known;
        }
        let op = &self.body[id].op;
        let mut inert = match op {
            Op::Assign(..) | Op::CallValue(..) | Op::Initialise(_) => false,
            Op::Call(callee, _) => {
                callee.decl(self.db).is_builtin(self.db)
                    && is_quiet(self.db, *callee)
                    && !modes(self.db, *callee).contains(&Mode::Mut)
            }
            _ => true,
        };
        op.each_child(|child| inert = inert && self.is_inert(child));
        self.inert.insert(id, inert);
        inert
    }
}
