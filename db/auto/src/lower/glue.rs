//! The code that a type gets from its structure: counting, zero values, equality and deep copies.

use autolive_ir::Address;
use autolive_vm::bytecode::Value;
use autolive_vm::ops::{Binary, Type};

use super::closures::BOXED;
use super::{Held, Lowerer};
use crate::decl::DeclKind;
use crate::hir::Mode;
use crate::layout::{CONTENT, Property};
use crate::prelude::known;
use crate::ty::{Head, Instance, Ty};
use crate::unit::{Glue, Part};

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn glue(&mut self, glue: Glue, ty: Ty<'db>) {
        match glue {
            Glue::Retain | Glue::Release => {
                let place = self.address_param(ty);
                let visit = if glue == Glue::Retain { Self::retain } else { Self::release };
                if ty.is_pointer(self.db) {
                    visit(self, place, ty);
                } else {
                    let db = self.db;
                    self.each_part(place, ty, |part| part.is_counted(db), &|this, part, ty| {
                        let place = part(this, place);
                        visit(this, place, ty);
                    });
                }
            }
            Glue::Destroy => self.destroy(ty),
            Glue::Zero => {
                let place = self.address_param(ty);
                self.zero_parts(place, ty);
            }
            Glue::Equal => return self.equal_parts(ty),
            Glue::Clone => return self.clone_parts(ty),
            Glue::Show { to_console, quoted } => {
                let sink = (!to_console).then(|| self.address_param(Ty::Str));
                let value = self.param(ty, Mode::View);
                self.show_parts(sink, value, ty, quoted);
            }
            Glue::ShowBoxed { to_console } => {
                let sink = (!to_console).then(|| self.address_param(Ty::Str));
                let place = Address::data(self.code.param(Type::I32)).plus(BOXED);
                let value = self.hold(place, ty);
                self.show(sink, value, ty, false);
            }
        }
        self.code.ret(None);
    }

    pub(super) fn clone_boxed(&mut self, ty: Ty<'db>) {
        self.begin(Ty::UINT);
        let object = Address::data(self.code.param(Type::I32));
        let (table, value) = (self.code.load_word(object.plus(CONTENT)), self.hold(object.plus(BOXED), ty));
        let copy = self.clone_deeply(value, ty);
        let copy = self.new_box(table, copy, ty);
        self.give(Held::Scalar(copy));
    }

    /// The value is stored only once it is whole, so a trap leaves the place cleared.
    pub(super) fn fill_with(&mut self, default: Instance<'db>) {
        let place = Address::data(self.code.param(Type::I32));
        let value = self.invoke(default, Vec::new());
        self.put(value, place, crate::items::result_type(self.db, default));
        self.code.ret(None);
    }

    /// Runs `visit` in the branch for each variant that `wanted` picks.
    pub(super) fn each_variant(
        &mut self,
        value: Held,
        ty: Ty<'db>,
        wanted: impl Fn(usize) -> bool,
        visit: &dyn Fn(&mut Self, usize),
    ) {
        let end = self.code.block();
        for variant in (0..ty.variants(self.db).len()).filter(|&variant| wanted(variant)) {
            let (next, is_it) = (self.code.block(), self.is_variant(value, ty, variant));
            self.code.unless(is_it, next);
            visit(self, variant);
            self.code.jump(end);
            self.code.enter(next);
        }
        self.code.fall_into(end);
    }

    /// Visits the wanted parts of the value at `place`. `visit` is told how to find that part of any such value.
    fn each_part(
        &mut self,
        place: Address,
        ty: Ty<'db>,
        wanted: impl Fn(Ty<'db>) -> bool,
        visit: &PartVisitor<'_, 'db, Self>,
    ) {
        let db = self.db;
        let fields = |this: &mut Self, variant: usize, fields: &[crate::items::Field<'db>]| {
            let parts = fields.iter().zip(&ty.layout(db).offsets[variant]).filter(|(field, _)| wanted(field.ty));
            parts.for_each(|(field, &offset)| visit(this, &|_, whole| whole.plus(offset), field.ty));
        };
        match ty.array_len(db).zip(ty.element(db)) {
            Some((0, _)) => {}
            Some((len, element)) => {
                let (counter, top, end) = (self.code.area(4), self.code.block(), self.code.block());
                let zero = self.code.word(0);
                self.code.store_word(counter, zero);
                self.code.fall_into(top);
                let index = self.code.load_word(counter);
                visit(self, &|this, whole| this.element_at(whole, index, element), element);
                let next = self.code.with(Binary::Add, index, 1);
                self.code.store_word(counter, next);
                let more = self.code.with(Binary::Lt, next, len.into());
                self.code.branch(more, top, end);
                self.code.enter(end);
            }
            None if ty.is_kind(db, DeclKind::Enum) => {
                let variants = ty.variants(db);
                let has_wanted = |variant: usize| variants[variant].fields.iter().any(|field| wanted(field.ty));
                self.each_variant(Held::Memory(place), ty, has_wanted, &|this, variant| {
                    fields(this, variant, &variants[variant].fields)
                });
            }
            None => fields(self, 0, ty.fields(db)),
        }
    }

    fn destroy(&mut self, ty: Ty<'db>) {
        let (db, object) = (self.db, self.code.param(Type::I32));
        if ty.decl(db) == Some(known(db).list) {
            self.library_method(ty, "drop", &[], vec![object]);
        }
        for (index, field) in ty.fields(db).iter().enumerate() {
            let place = self.field_of(Held::Scalar(object), ty, index);
            self.release(place, field.ty);
        }
        let size = self.code.word(CONTENT + ty.layout(db).size);
        self.library("free", &[], vec![object, size]);
    }

    fn zero_parts(&mut self, place: Address, ty: Ty<'db>) {
        let db = self.db;
        if ty == Ty::Str || ty.head(db) == Some(&Head::Slice) {
            return self.zero(place, ty);
        }
        if ty.is_handle(db) {
            let object = self.new_object(ty);
            for (index, field) in ty.fields(db).iter().enumerate() {
                let place = self.field_of(Held::Scalar(object), ty, index);
                self.zero(place, field.ty);
            }
            return self.code.store_word(place, object);
        }
        if !ty.variants(db).is_empty() {
            self.set_variant(place, ty, 0);
        }
        let zero = |this: &mut Self, part: &Locate<Self>, ty: Ty<'db>| {
            let place = part(this, place);
            this.zero(place, ty);
        };
        self.each_part(place, ty, |part| part.lacks(db, Property::Zero).is_none(), &zero);
    }

    pub(super) fn equal(&mut self, left: Held, right: Held, ty: Ty<'db>) -> Value {
        let db = self.db;
        let args: Vec<_> = [left, right].into_iter().filter_map(|held| self.pass(held, ty)).collect();
        let equal = match args[..] {
            [left, right] if ty.scalar(db).is_some() && !ty.is_pointer(db) => {
                return self.code.binary(Binary::Eq, left, right);
            }
            [] => return self.code.word(1),
            _ if ty.is_pointer(db) => self.library_method(ty, "equals", &[], args),
            _ => self.call_with(Ty::Bool, None, args, |this, args, result| {
                this.code.call(this.unit(Part::Glue(Glue::Equal, ty)), args, result)
            }),
        };
        self.word_of(equal)
    }

    fn equal_parts(&mut self, ty: Ty<'db>) {
        self.begin(Ty::Bool);
        let ([left, right], differs) = ([(); 2].map(|()| self.address_param(ty)), self.code.block());
        if ty.is_kind(self.db, DeclKind::Enum) {
            let [left, right] = [left, right].map(|place| self.tag_of(Held::Memory(place), ty));
            let same = self.code.binary(Binary::Eq, left, right);
            self.code.unless(same, differs);
        }
        self.each_part(left, ty, |_| true, &|this, part, ty| {
            let [left, right] = [left, right].map(|whole| Held::Memory(part(this, whole)));
            let same = this.equal(left, right, ty);
            this.code.unless(same, differs);
        });
        for answer in [1, 0] {
            let answer = self.code.word(answer);
            self.code.ret(Some(answer));
            self.code.enter(differs);
        }
    }

    /// Gives an owned value that shares no object with the first, other than closures.
    pub(super) fn clone_deeply(&mut self, value: Held, ty: Ty<'db>) -> Held {
        let db = self.db;
        if ty.lacks(db, Property::Flat).is_none() {
            let place = self.in_memory(value, ty);
            return self.copy_out(place, ty);
        }
        let args = Vec::from_iter(self.pass(value, ty));
        if ty.is_kind(db, DeclKind::Spec) {
            let slot = self.table_entry(args[0], 0);
            return self.call_with(ty, None, args, |this, args, result| this.code.call_slot(slot, args, result));
        }
        match ty.head(db) {
            Some(Head::Slice) => self.library_method(ty, "cloned_elements", &[], args),
            _ if ty.is_handle(db) => self.library_method(ty, "cloned", &[], args),
            _ => self.call_with(ty, None, args, |this, args, result| {
                this.code.call(this.unit(Part::Glue(Glue::Clone, ty)), args, result)
            }),
        }
    }

    fn clone_parts(&mut self, ty: Ty<'db>) {
        let db = self.db;
        let [copy, original] = [(); 2].map(|()| self.address_param(ty));
        self.put(Held::Memory(original), copy, ty);
        self.each_part(original, ty, |part| part.is_counted(db), &|this, part, ty| {
            let [from, to] = [original, copy].map(|whole| part(this, whole));
            let value = this.hold(from, ty);
            let value = this.clone_deeply(value, ty);
            this.put(value, to, ty);
        });
        self.code.ret(None);
    }
}

/// From the address of a value to that of one of its parts.
type Locate<'f, L> = dyn Fn(&mut L, Address) -> Address + 'f;
type PartVisitor<'f, 'db, L> = dyn Fn(&mut L, &Locate<L>, Ty<'db>) + 'f;
