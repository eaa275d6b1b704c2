//! Closures and spec values. Each is an object whose content starts with a word that leads to code: a slot for a
//! closure, and a table of slots for a spec value.

use std::sync::Arc;

use autolive_base::{Db, Hash};
use autolive_ir::{Address, Literal, Symbol};
use autolive_vm::bytecode::Value;
use autolive_vm::ops::{Binary, Type};

use super::{Held, Lowerer, Storage};
use crate::behaviour::{Mutation, behaviour, modes, mutation};
use crate::body::{Body, Capture, LocalId, Role};
use crate::check::body;
use crate::hir::{Mode, Name};
use crate::items::{result_type, signature};
use crate::layout::CONTENT;
use crate::methods::{dynamic_methods, forwarders};
use crate::ty::{Head, Instance, Ty};
use crate::unit::{Build, Glue, Part, Unit};

/// A table has the code that clones the value, then these, and then the spec's methods.
const TABLE_GLUE: [Glue; 2] = [Glue::ShowBoxed { to_console: true }, Glue::ShowBoxed { to_console: false }];
/// Where the value lies in the object of a spec value.
pub(super) const BOXED: u32 = CONTENT + 4;

/// A kept local is reached as a global is, and need not be captured, unless some closure wants a copy of it.
fn is_static(body: &Body, local: LocalId) -> bool {
    body.routines.iter().all(|routine| routine.capture != Capture::Copy || !routine.captures.contains(&local))
}

/// A local that is both written and shared with a closure lives in a cell.
fn needs_cell(body: &Body, local: LocalId) -> bool {
    body[local].written && body[local].escapes
}

pub(crate) fn kept_slot_type<'db>(db: &'db dyn Db, body: &Body<'db>, local: LocalId) -> Ty<'db> {
    let is_boxed = needs_cell(body, local) && !is_static(body, local);
    if is_boxed { Ty::named(db, crate::prelude::known(db).cell, &[body[local].ty]) } else { body[local].ty }
}

pub(crate) fn closure_interface<'db>(db: &'db dyn Db, instance: Instance<'db>, index: usize) -> Hash {
    let body = body(db, instance);
    let Some(routine) = body.routines.get(index) else { return Hash::default() };
    let this = Lowerer::new(db, Unit::new(db, Part::Closure(instance, index)), Build::Live, Some(instance), body);
    let captures: Vec<_> = this
        .captures(index)
        .into_iter()
        .map(|local| (&body[local].name, this.slot_type(local).fingerprint(db)))
        .collect();
    let types = routine.params.iter().map(|&param| body[param].ty).chain([routine.result]);
    Hash::of(&(routine.capture, captures, Vec::from_iter(types.map(|ty| ty.fingerprint(db)))))
}

/// The parameters, the result and the captures of a closure that can be kept.
pub(crate) fn stored_closure<'db>(db: &'db dyn Db, instance: Instance<'db>, index: usize) -> Option<Stored<'db>> {
    let body = body(db, instance);
    let routine = body.routines.get(index).filter(|routine| routine.capture != Capture::Borrow)?;
    let this = Lowerer::new(db, Unit::new(db, Part::Closure(instance, index)), Build::Live, Some(instance), body);
    let captures = this.captures(index).into_iter().map(|local| (body[local].name.clone(), this.slot_type(local)));
    Some((routine.params.iter().map(|&param| body[param].ty).collect(), routine.result, captures.collect()))
}

type Stored<'db> = (Vec<Ty<'db>>, Ty<'db>, Vec<(Name, Ty<'db>)>);

pub(crate) fn table<'db>(db: &'db dyn Db, ty: Ty<'db>, spec: Ty<'db>) -> Symbol<Unit<'db>> {
    let methods = forwarders(db, spec, ty).into_iter().map(Part::Function);
    let parts = [Part::Boxed(ty, spec)].into_iter().chain(TABLE_GLUE.map(|glue| Part::Glue(glue, ty))).chain(methods);
    let links: Vec<_> = (0..).step_by(4).zip(parts.map(|part| Symbol::Code(Unit::new(db, part)))).collect();
    Symbol::Literal(Arc::new(Literal { bytes: vec![0; links.len() * 4], links }))
}

impl<'db> Lowerer<'_, 'db> {
    fn is_static(&self, local: LocalId) -> bool {
        self.kept.contains_key(&local) && is_static(self.body, local)
    }

    pub(super) fn is_boxed(&self, local: LocalId) -> bool {
        needs_cell(self.body, local) && !self.is_static(local)
    }

    pub(super) fn slot_type(&self, local: LocalId) -> Ty<'db> {
        if self.is_boxed(local) { self.cell(self.body[local].ty) } else { self.body[local].ty }
    }

    fn captures(&self, routine: usize) -> Vec<LocalId> {
        self.body.routines[routine].captures.iter().copied().filter(|&local| !self.is_static(local)).collect()
    }

    /// The content of the closure's object.
    fn environment(&self, routine: usize) -> Ty<'db> {
        let is_lent = self.body.routines[routine].capture == Capture::Borrow;
        let captured =
            self.captures(routine).into_iter().map(|local| if is_lent { Ty::UINT } else { self.slot_type(local) });
        Ty::new(self.db, Head::Tuple, [Ty::UINT].into_iter().chain(captured).collect())
    }

    /// One that captures nothing, and so can be constant.
    pub(super) fn plain_closure(&mut self, code: Part<'db>) -> Value {
        let links = vec![(CONTENT, Symbol::Code(self.unit(code)))];
        self.code.symbol(Symbol::Literal(Arc::new(Literal { bytes: vec![0; CONTENT as usize + 4], links })))
    }

    pub(super) fn closure(&mut self, routine: usize) -> Value {
        let (captures, capture) = (self.captures(routine), self.body.routines[routine].capture);
        let Some(code) = self.instance.map(|instance| Part::Closure(instance, routine)) else {
            return self.code.word(0);
        };
        if captures.is_empty() {
            return self.plain_closure(code);
        }
        let environment = self.environment(routine);
        let object = if capture == Capture::Borrow {
            let (object, immortal) = (self.code.area(CONTENT + environment.size(self.db)).base, self.code.word(0));
            self.code.store_word(Address::header(object, 0), immortal);
            object
        } else {
            self.new_object(self.cell(environment))
        };
        let (content, slot) = (Address::data(object).plus(CONTENT), self.code.symbol(Symbol::Code(self.unit(code))));
        self.code.store_word(content, slot);
        for (local, &offset) in captures.into_iter().zip(&environment.layout(self.db).offsets[0][1..]) {
            let (from, to, ty) = (self.storage(local).slot, content.plus(offset), self.body[local].ty);
            match capture {
                Capture::Borrow => {
                    let address = self.code.pointer(from);
                    self.code.store_word(to, address);
                }
                Capture::Copy if self.is_boxed(local) => {
                    let (cell, from) = (self.new_object(self.cell(ty)), self.local(local));
                    self.copy(Held::Memory(from), Address::data(cell).plus(CONTENT), ty);
                    self.code.store_word(to, cell);
                }
                Capture::Copy | Capture::Share => self.copy(Held::Memory(from), to, self.slot_type(local)),
            }
        }
        object
    }

    pub(super) fn closure_code(&mut self, index: usize) {
        let (routine, environment) = (&self.body.routines[index], self.environment(index));
        self.begin(routine.result);
        let content = Address::data(self.code.param(Type::I32)).plus(CONTENT);
        for &param in &routine.params {
            let ty = self.body[param].ty;
            let mut held = self.param(ty, Mode::View);
            let mode = if self.body[param].role == Role::Param(Mode::Move) { Mode::Move } else { Mode::View };
            if mode == Mode::Move {
                let place = self.in_memory(held, ty);
                held = self.copy_out(place, ty);
            }
            self.bind_param(param, mode, held);
        }
        for (local, &offset) in self.captures(index).into_iter().zip(&environment.layout(self.db).offsets[0][1..]) {
            let is_lent = routine.capture == Capture::Borrow;
            let slot =
                if is_lent { Address::data(self.code.load_word(content.plus(offset))) } else { content.plus(offset) };
            let is_aliased = is_lent
                && (self.kept.contains_key(&local)
                    || matches!(self.body[local].role, Role::Receiver | Role::Param(Mode::Mut)));
            self.locals.insert(
                local,
                Storage { slot, shared: true, frozen: !self.body[local].written && !is_aliased, owner: None },
            );
        }
        self.leave(routine.code);
    }

    pub(super) fn adapter(&mut self, function: Instance<'db>) {
        self.begin(result_type(self.db, function));
        self.code.param(Type::I32);
        let params =
            signature(self.db, function).params.iter().map(|param| (self.param(param.ty, Mode::View), param.ty));
        let mut args = Vec::new();
        for ((mut held, ty), mode) in params.collect::<Vec<_>>().into_iter().zip(modes(self.db, function)) {
            if mode == Mode::Move {
                let place = self.in_memory(held, ty);
                held = self.copy_out(place, ty);
            }
            args.extend(self.pass(held, ty));
        }
        let result = self.invoke(function, args);
        self.give(result);
    }

    pub(super) fn box_type(&self, ty: Ty<'db>) -> Ty<'db> {
        self.cell(Ty::new(self.db, Head::Tuple, vec![Ty::UINT, ty]))
    }

    fn table(&mut self, ty: Ty<'db>, spec: Ty<'db>) -> Value {
        self.code.symbol(table(self.db, ty, spec))
    }

    /// Takes an owned value.
    pub(super) fn box_as_spec(&mut self, value: Held, ty: Ty<'db>, spec: Ty<'db>) -> Value {
        let table = self.table(ty, spec);
        self.new_box(table, value, ty)
    }

    pub(super) fn new_box(&mut self, table: Value, value: Held, ty: Ty<'db>) -> Value {
        let object = self.new_object(self.box_type(ty));
        self.code.store_word(Address::data(object).plus(CONTENT), table);
        self.put(value, Address::data(object).plus(BOXED), ty);
        object
    }

    /// The content of a spec value that was made from a `ty`. A callee may have put another kind in its place.
    pub(super) fn unbox_same(&mut self, slot: Address, ty: Ty<'db>, spec: Ty<'db>) -> Address {
        let object = Address::data(self.code.load_word(slot));
        let (found, expected) = (self.code.load_word(object.plus(CONTENT)), self.table(ty, spec));
        let same = self.code.binary(Binary::Eq, found, expected);
        self.code
            .check(same, &format!("the callee put something that is no `{}` in this argument", ty.display(self.db)));
        object.plus(BOXED)
    }

    pub(super) fn table_entry(&mut self, object: Value, index: usize) -> Value {
        let table = self.code.load_word(Address::data(object).plus(CONTENT));
        self.code.load_word(Address::data(table).plus(index as u32 * 4))
    }

    pub(super) fn boxed_glue(&mut self, object: Value, glue: Glue) -> Value {
        self.table_entry(object, 1 + TABLE_GLUE.iter().position(|&entry| entry == glue).unwrap_or(0))
    }

    /// The slot of the method for the value that the receiver holds.
    pub(super) fn dispatch(&mut self, method: Instance<'db>, receiver: Held) -> Value {
        let index = dynamic_methods(self.db, method.args(self.db)[0]).iter().position(|&entry| entry == method);
        let object = self.word_of(receiver);
        self.table_entry(object, 1 + TABLE_GLUE.len() + index.unwrap_or(0))
    }

    /// Takes a forwarder's first parameter, which is the address of a spec value, and gives that of its content.
    pub(super) fn unbox_receiver(&mut self, forwarder: Instance<'db>) -> Address {
        let (db, slot) = (self.db, Address::data(self.code.param(Type::I32)));
        let (ty, own) = (forwarder.args(db)[0], behaviour(db, forwarder));
        if own.writes_self || own.self_calls.iter().any(|&method| mutation(db, method) != Mutation::No) {
            // Copies of a spec value share one object until one of them is changed.
            let (object, unique) = (self.code.load_word(slot), self.code.block());
            let count = self.code.load_word(Address::header(object, 0));
            let is_shared = self.code.with(Binary::Ne, count, 1);
            self.code.unless(is_shared, unique);
            let table = self.code.load_word(Address::data(object).plus(CONTENT));
            let copy = self.copy_out(Address::data(object).plus(BOXED), ty);
            let copy = self.new_box(table, copy, ty);
            self.replace(slot, Held::Scalar(copy), self.box_type(ty));
            self.code.fall_into(unique);
        }
        // The method may assign to the variable that it was called on.
        let object = self.copy_out(slot, self.box_type(ty));
        self.keep(object, self.box_type(ty));
        Address::data(self.word_of(object)).plus(BOXED)
    }
}
