//! Moving, copying and releasing values of any type.

use autolive_ir::{Address, Symbol};
use autolive_vm::bytecode::{Value, Width};
use autolive_vm::ops::{Binary, Type};
use autolive_vm::service::Service;

use super::{Held, Lowerer};
use crate::constant::{slice_object, text_object};
use crate::layout::{CONTENT, Property, SECOND_WORD, Scalar};
use crate::methods::method;
use crate::ty::{Head, Instance, Ty};
use crate::unit::{Glue, Part};

/// Up to this size a value is moved piece by piece, which lets the optimiser keep the pieces in registers.
const SMALL: u32 = 64;
const MAX_PIECES: usize = 16;

impl<'db> Lowerer<'_, 'db> {
    /// Borrows the value at an address.
    pub(super) fn hold(&mut self, place: Address, ty: Ty<'db>) -> Held {
        match ty.scalar(self.db) {
            Some(scalar) => Held::Scalar(self.code.load(place, scalar.ty, scalar.width)),
            None => Held::Memory(place),
        }
    }

    /// What a callee is given for it, if anything.
    pub(super) fn pass(&mut self, held: Held, ty: Ty<'db>) -> Option<Value> {
        match (held, ty.scalar(self.db)) {
            (Held::Scalar(value), _) => Some(value),
            (Held::Memory(place), Some(scalar)) => Some(self.code.load(place, scalar.ty, scalar.width)),
            (Held::Memory(place), None) => self.pass_address(place, ty),
        }
    }

    pub(super) fn pass_address(&mut self, place: Address, ty: Ty<'db>) -> Option<Value> {
        (ty.size(self.db) > 0).then(|| self.code.pointer(place))
    }

    pub(super) fn word_of(&mut self, held: Held) -> Value {
        match held {
            Held::Scalar(value) => value,
            Held::Memory(place) => self.code.load_word(place),
        }
    }

    pub(super) fn in_memory(&mut self, held: Held, ty: Ty<'db>) -> Address {
        match held {
            Held::Memory(place) => place,
            Held::Scalar(_) => {
                let place = self.code.area(ty.size(self.db));
                self.put(held, place, ty);
                place
            }
        }
    }

    /// Moves the bits, and changes no count.
    pub(super) fn put(&mut self, held: Held, to: Address, ty: Ty<'db>) {
        match held {
            Held::Scalar(value) => {
                self.code.store(to, ty.scalar(self.db).map_or(Width::Full, |scalar| scalar.width), value)
            }
            Held::Memory(from) if from == to => {}
            Held::Memory(from) => match self.pieces(ty) {
                Some(pieces) => pieces.into_iter().for_each(|(offset, piece)| {
                    let value = self.code.load(from.plus(offset), piece.ty, piece.width);
                    self.code.store(to.plus(offset), piece.width, value);
                }),
                None => {
                    let args = vec![self.code.pointer(to), self.code.pointer(from), self.code.word(ty.size(self.db))];
                    self.code.service(Service::Copy, args);
                }
            },
        }
    }

    pub(super) fn clear(&mut self, place: Address, ty: Ty<'db>) {
        let Some(pieces) = self.pieces(ty) else {
            let args = vec![self.code.pointer(place), self.code.word(ty.size(self.db))];
            self.code.service(Service::Clear, args);
            return;
        };
        for (offset, piece) in pieces {
            let zero = self.code.constant(piece.ty, 0);
            self.code.store(place.plus(offset), piece.width, zero);
        }
    }

    fn pieces(&self, ty: Ty<'db>) -> Option<Vec<(u32, Scalar)>> {
        let mut pieces = Vec::new();
        (ty.size(self.db) <= SMALL).then(|| self.add_pieces(ty, 0, &mut pieces))?;
        (pieces.len() <= MAX_PIECES).then_some(pieces)
    }

    fn add_pieces(&self, ty: Ty<'db>, start: u32, pieces: &mut Vec<(u32, Scalar)>) {
        let db = self.db;
        if let Some(scalar) = ty.scalar(db) {
            return pieces.push((start, scalar));
        }
        let (size, layout) = (ty.size(db), ty.layout(db));
        if size == 0 {
            return;
        }
        if let Some((len, element)) = ty.array_len(db).zip(ty.element(db)) {
            return (0..len).for_each(|index| self.add_pieces(element, start + index * element.size(db), pieces));
        }
        let mut fields = (ty.fields(db), &layout.offsets[0]);
        if let Some(tag) = ty.definition(db).and_then(|definition| definition.tag) {
            pieces.push((start, Scalar::of(tag)));
            let mut payloads =
                ty.variants(db).iter().zip(&layout.offsets).filter(|(variant, _)| !variant.fields.is_empty());
            let (Some((only, offsets)), None) = (payloads.next(), payloads.next()) else {
                let unit = Scalar::of(crate::ty::Int { bits: layout.align as u8 * 8, signed: false });
                let first = u32::from(tag.bits / 8).next_multiple_of(layout.align);
                return pieces
                    .extend((first..size).step_by(layout.align as usize).map(|offset| (start + offset, unit)));
            };
            fields = (&only.fields, offsets);
        }
        fields.0.iter().zip(fields.1).for_each(|(field, offset)| self.add_pieces(field.ty, start + offset, pieces));
    }

    /// Gives an owned copy of a pointer.
    pub(super) fn share(&mut self, pointer: Value, ty: Ty<'db>) -> Value {
        if ty.head(self.db) == Some(&Head::Slice) {
            return self.library_value("share_slice", ty.args(self.db), vec![pointer]);
        }
        self.library("retain", &[], vec![pointer]);
        pointer
    }

    /// Turns a bitwise copy into an owned one.
    pub(super) fn retain(&mut self, place: Address, ty: Ty<'db>) {
        if ty.is_pointer(self.db) {
            let pointer = self.code.load_word(place);
            let shared = self.share(pointer, ty);
            if shared != pointer {
                self.code.store_word(place, shared);
            }
        } else if ty.is_counted(self.db) {
            self.glue_at(Glue::Retain, place, ty);
        }
    }

    pub(super) fn release(&mut self, place: Address, ty: Ty<'db>) {
        if ty.is_pointer(self.db) {
            let pointer = self.code.load_word(place);
            self.library(if ty == Ty::Str { "release_text" } else { "release" }, &[], vec![pointer]);
        } else if ty.is_counted(self.db) {
            self.glue_at(Glue::Release, place, ty);
        }
    }

    fn glue_at(&mut self, glue: Glue, place: Address, ty: Ty<'db>) {
        let pointer = self.code.pointer(place);
        self.code.call(self.unit(Part::Glue(glue, ty)), vec![pointer], None);
    }

    pub(super) fn copy(&mut self, from: Held, to: Address, ty: Ty<'db>) {
        self.put(from, to, ty);
        self.retain(to, ty);
    }

    /// An owned copy.
    pub(super) fn copy_out(&mut self, from: Address, ty: Ty<'db>) -> Held {
        match self.hold(from, ty) {
            Held::Scalar(pointer) if ty.is_counted(self.db) => Held::Scalar(self.share(pointer, ty)),
            Held::Scalar(value) => Held::Scalar(value),
            held => {
                let place = self.code.area(ty.size(self.db));
                self.copy(held, place, ty);
                Held::Memory(place)
            }
        }
    }

    /// Stores an owned value, and only then lets go of the old one, so that a trap on the way leaves nothing dangling.
    pub(super) fn replace(&mut self, place: Address, value: Held, ty: Ty<'db>) {
        let old = ty.is_counted(self.db).then(|| self.code.area(ty.size(self.db)));
        old.inspect(|&old| self.put(Held::Memory(place), old, ty));
        self.put(value, place, ty);
        old.inspect(|&old| self.release(old, ty));
    }

    pub(super) fn zero(&mut self, place: Address, ty: Ty<'db>) {
        let db = self.db;
        let object = match ty.head(db) {
            _ if ty == Ty::Str => text_object(&[]),
            Some(Head::Slice) => slice_object(0, autolive_ir::Literal::plain(Vec::new())),
            _ if ty.lacks(db, Property::ZeroBits).is_none() => return self.clear(place, ty),
            _ => return self.glue_at(Glue::Zero, place, ty),
        };
        let object = self.code.symbol(object);
        self.code.store_word(place, object);
    }

    /// A new object of a handle type, with a count of one and fields that hold nothing yet.
    pub(super) fn new_object(&mut self, ty: Ty<'db>) -> Value {
        let size = self.code.word(CONTENT + ty.layout(self.db).size);
        let destroy = self.code.symbol(Symbol::Code(self.unit(Part::Glue(Glue::Destroy, ty))));
        let object = self.library_value("new_object", &[], vec![size]);
        self.code.store_word(Address::header(object, SECOND_WORD), destroy);
        object
    }

    pub(super) fn cell(&self, content: Ty<'db>) -> Ty<'db> {
        Ty::named(self.db, crate::prelude::known(self.db).cell, &[content])
    }

    /// The address of a field of a struct at `whole`, or of the object that it points to.
    pub(super) fn field_of(&mut self, whole: Held, ty: Ty<'db>, field: usize) -> Address {
        let (db, offset) = (self.db, ty.layout(self.db).offsets[0][field]);
        if !ty.is_handle(db) {
            return self.in_memory(whole, ty).plus(offset);
        }
        let object = self.word_of(whole);
        let is_bookkeeping =
            ty.fields(db)[field].ty.is_integer() && ty.decl(db) != Some(crate::prelude::known(db).cell);
        if is_bookkeeping {
            Address::header(object, CONTENT + offset)
        } else {
            Address::data(object).plus(CONTENT + offset)
        }
    }

    pub(super) fn element_at(&mut self, first: Address, index: Value, element: Ty<'db>) -> Address {
        let offset = self.code.with(Binary::Mul, index, element.size(self.db).into());
        Address { base: self.code.binary(Binary::Add, first.base, offset), ..first }
    }

    /// Calls a function with what it takes, its result's address left out.
    pub(super) fn invoke(&mut self, function: Instance<'db>, args: Vec<Value>) -> Held {
        let (result, unit) = (crate::items::result_type(self.db, function), self.unit(Part::Function(function)));
        self.call_with(result, None, args, |this, args, ty| this.code.call(unit, args, ty))
    }

    pub(super) fn call_with(
        &mut self,
        result: Ty<'db>,
        place: Option<Address>,
        mut args: Vec<Value>,
        call: impl FnOnce(&mut Self, Vec<Value>, Option<Type>) -> Option<Value>,
    ) -> Held {
        if let Some(scalar) = result.scalar(self.db) {
            return Held::Scalar(call(self, args, Some(scalar.ty)).unwrap_or_else(|| self.code.constant(scalar.ty, 0)));
        }
        let place = place.unwrap_or_else(|| self.code.area(result.size(self.db)));
        args.splice(0..0, self.pass_address(place, result));
        call(self, args, None);
        Held::Memory(place)
    }

    pub(super) fn library(&mut self, name: &str, type_args: &[Ty<'db>], args: Vec<Value>) -> Held {
        self.invoke(Instance::of(self.db, crate::prelude::item(self.db, name), type_args), args)
    }

    pub(super) fn library_value(&mut self, name: &str, type_args: &[Ty<'db>], args: Vec<Value>) -> Value {
        let result = self.library(name, type_args, args);
        self.word_of(result)
    }

    /// One of the prelude's methods, with its own type arguments.
    pub(super) fn library_method(&mut self, ty: Ty<'db>, name: &str, type_args: &[Ty<'db>], args: Vec<Value>) -> Held {
        let found =
            method(self.db, ty, name.into(), true).as_ref().unwrap_or_else(|| panic!("the prelude has no `{name}`"));
        self.invoke(Instance::of(self.db, found.decl, &[&found.args, type_args].concat()), args)
    }
}
