//! Objects on the heap. Each old one gets an empty counterpart and a note, and is filled in later from a list of those
//! notes, so a long chain needs no stack. A marked object leads to its note, so sharing and cycles are kept.

use autolive_ir::image::Id;
use autolive_ir::shape::{CONTENT, Fill, Kind, LIST_CAPACITY, LIST_DATA, LIST_LEN, LIST_SIZE, Role, SECOND_WORD, Type};
use autolive_ir::{Address, Symbol};
use autolive_vm::bytecode::Value;
use autolive_vm::ops::{self, Binary};
use autolive_vm::service::Service;

use super::routine::{NOTES, UNFILLED};
use super::{Code, Migration, Written, fill, mismatch, repeat};

/// The words of a note.
mod note {
    pub(super) const NEXT: u32 = 0;
    pub(super) const NEXT_UNFILLED: u32 = 4;
    pub(super) const OLD: u32 = 8;
    pub(super) const NEW: u32 = 12;
    /// The two words of the old object that its mark took the place of.
    pub(super) const SAVED: u32 = 16;
    /// The slot of the code that fills the new object, given both.
    pub(super) const FILLER: u32 = 24;
    /// The slot of the code that takes the new object once all are filled, or zero.
    pub(super) const FINISHER: u32 = 28;
    pub(super) const SIZE: u32 = 32;
}

/// In place of the count of an object whose second word is its note.
const MARKED: u64 = u32::MAX as u64;

/// What it means that two values lead to one old object.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    /// They are slices that become lists, which must not change together.
    Never,
    /// They are values, and only save memory by it.
    Thrift,
    Identity,
}

struct Counterpart<'a> {
    filler: Id,
    finisher: Option<&'a Id>,
    size: u32,
    destroy: &'a Id,
    sharing: Sharing,
}

fn element_at(code: &mut Code, first: Value, index: Value, element: Type) -> Address {
    let offset = code.with(Binary::Mul, index, element.size.into());
    Address::data(code.binary(Binary::Add, first, offset))
}

fn field(code: &mut Code, object: Value, offset: u32) -> Value {
    code.load_word(Address::data(object).plus(offset))
}

fn set_field(code: &mut Code, object: Value, offset: u32, value: Value) {
    code.store_word(Address::data(object).plus(offset), value);
}

impl<'a> Migration<'a> {
    fn allocate(&self, code: &mut Code, size: Value) -> Value {
        let block = code.call(self.allocator[0].clone(), vec![size], Some(ops::Type::I32)).unwrap_or(size);
        code.service(Service::Clear, vec![block, size]);
        block
    }

    fn new_object(&self, code: &mut Code, size: Value, destroy: Value) -> Value {
        let (object, one) = (self.allocate(code, size), code.word(1));
        set_field(code, object, 0, one);
        set_field(code, object, SECOND_WORD, destroy);
        object
    }

    fn forward(&mut self, code: &mut Code, old: Value, counterpart: Counterpart) -> Result<Value, String> {
        self.has_objects = true;
        self.has_finishers |= counterpart.finisher.is_some();
        let function =
            self.function(("forward", None, None), |this, code, [old, filler, finisher, size, destroy, sharing]| {
                let (count, fresh) = (field(code, old, 0), code.block());
                let is_marked = code.with(Binary::Eq, count, MARKED);
                let may_share = code.with(Binary::Ne, sharing, Sharing::Never as u64);
                let is_known = code.binary(Binary::And, is_marked, may_share);
                code.unless(is_known, fresh);
                let known = field(code, old, SECOND_WORD);
                let earlier = field(code, known, note::FILLER);
                let (is_same, may_differ) =
                    (code.binary(Binary::Eq, earlier, filler), code.with(Binary::Eq, sharing, Sharing::Thrift as u64));
                let is_allowed = code.binary(Binary::Or, is_same, may_differ);
                code.check(is_allowed, "it shares an object with a value whose type has not changed in the same way");
                code.unless(is_same, fresh);
                let new = field(code, known, note::NEW);
                let holders = field(code, new, 0);
                let holders = code.with(Binary::Add, holders, 1);
                set_field(code, new, 0, holders);
                code.ret(Some(new));

                code.enter(fresh);
                let (note_size, scratch) = (code.word(note::SIZE), code.word(this.scratch));
                let (note, second) = (this.allocate(code, note_size), field(code, old, SECOND_WORD));
                let notes = field(code, scratch, NOTES);
                set_field(code, scratch, NOTES, note);
                for (offset, word) in
                    [(note::NEXT, notes), (note::OLD, old), (note::SAVED, count), (note::SAVED + 4, second)]
                {
                    set_field(code, note, offset, word);
                }
                let (new, unfilled) = (this.new_object(code, size, destroy), field(code, scratch, UNFILLED));
                set_field(code, scratch, UNFILLED, note);
                for (offset, word) in [
                    (note::NEXT_UNFILLED, unfilled),
                    (note::NEW, new),
                    (note::FILLER, filler),
                    (note::FINISHER, finisher),
                ] {
                    set_field(code, note, offset, word);
                }
                // A constant may lie in flash.
                let (is_unmarked_heap, end) = (code.with(Binary::Gt, count, 0), code.block());
                let marks = code.binary(Binary::And, is_unmarked_heap, may_share);
                code.unless(marks, end);
                let mark = code.word(MARKED as u32);
                set_field(code, old, 0, mark);
                set_field(code, old, SECOND_WORD, note);
                code.fall_into(end);
                Ok(Some(new))
            })?;
        let finisher = match counterpart.finisher {
            Some(finisher) => code.symbol(Symbol::Code(finisher.clone())),
            None => code.word(0),
        };
        let [filler, destroy] =
            [counterpart.filler, counterpart.destroy.clone()].map(|id| code.symbol(Symbol::Code(id)));
        let args =
            vec![old, filler, finisher, code.word(counterpart.size), destroy, code.word(counterpart.sharing as u32)];
        Ok(code.call(function, args, Some(ops::Type::I32)).unwrap_or(old))
    }

    /// Gives the new object. `mark` is for what a closure or a spec value holds.
    pub(super) fn convert_object(
        &mut self,
        code: &mut Code,
        object: Value,
        (old, new): (Type<'a>, Type<'a>),
        mark: Option<&Symbol<Id>>,
    ) -> Result<Value, String> {
        let (Kind::Object(before), Kind::Object(after)) = (old.kind(), new.kind()) else {
            return Err(mismatch(old, new));
        };
        self.touched.extend(mark.is_none().then_some(old.fingerprint));
        // Two closures can capture the same types under other names.
        let names =
            |object: &autolive_ir::shape::Object| Vec::from_iter(object.fields.iter().map(|field| field.name.clone()));
        let salt = autolive_base::Hash::of(&(names(before), names(after), mark));
        let filler = self.salted_function(("fill", Some(old), Some(new)), salt, |this, code, [to, from]| {
            mark.inspect(|&mark| {
                let mark = code.symbol(mark.clone());
                set_field(code, to, CONTENT, mark);
            });
            let (to, from) = (Address::data(to), Address::data(from));
            this.convert_fields(code, &old.name, (to, new, &after.fields), (from, old, &before.fields))?;
            Ok(None)
        })?;
        let key = |map: Type<'a>| map.entries().map(|(_, entry, [key, _])| entry.part(key.shape).fingerprint);
        let finisher = match &after.role {
            Role::Map(rehash) if self.is_from_literal || key(old) != key(new) => Some(rehash),
            _ => None,
        };
        let (size, destroy) = (after.size, &after.destroy);
        self.forward(code, object, Counterpart { filler, finisher, size, destroy, sharing: Sharing::Identity })
    }

    pub(super) fn convert_sequence(
        &mut self,
        code: &mut Code,
        (to, new): (Address, Type<'a>),
        (from, old): (Address, Type<'a>),
    ) -> Written {
        match (old.kind(), new.kind()) {
            (&Kind::List { is_value: was_value, .. }, Kind::List { is_value, destroy, .. }) => {
                self.touched.insert(old.fingerprint);
                let filler = self.function(("fill", Some(old), Some(new)), |this, code, [list, earlier]| {
                    let [first, len, capacity] =
                        [LIST_DATA, LIST_LEN, LIST_CAPACITY].map(|at| field(code, earlier, at));
                    this.fill_list(code, (list, new), (first, old), len, capacity).map(|()| None)
                })?;
                let sharing = match (was_value, is_value) {
                    (true, false) => Sharing::Never,
                    (false, false) => Sharing::Identity,
                    (_, true) => Sharing::Thrift,
                };
                let object = code.load_word(from);
                let list = self.forward(
                    code,
                    object,
                    Counterpart { filler, finisher: None, size: LIST_SIZE, destroy, sharing },
                )?;
                code.store_word(to, list);
                Ok(())
            }
            (&Kind::Array { len, .. }, Kind::List { destroy, .. }) => {
                let (size, destroy) = (code.word(LIST_SIZE), code.symbol(Symbol::Code(destroy.clone())));
                let (list, first, len) = (self.new_object(code, size, destroy), code.pointer(from), code.word(len));
                code.store_word(to, list);
                self.fill_list(code, (list, new), (first, old), len, len)
            }
            (Kind::List { .. }, &Kind::Array { len, .. }) => {
                let (list, target) = (code.load_word(from), code.pointer(to));
                let (first, found) = (field(code, list, LIST_DATA), field(code, list, LIST_LEN));
                let fits = code.with(Binary::Eq, found, len.into());
                code.check(fits, &format!("it holds a `{}` that does not have {len} elements", old.name));
                self.convert_elements(code, (target, new), (first, old), found)
            }
            (&Kind::Array { len: before, .. }, &Kind::Array { len, element }) => {
                let (target, first, common) = (code.pointer(to), code.pointer(from), code.word(before.min(len)));
                self.convert_elements(code, (target, new), (first, old), common)?;
                self.losses
                    .extend((before > len).then(|| format!("all but the first {len} elements of a `{}`", old.name)));
                let (element, end) = (new.part(element), code.word(len));
                if before >= len || element.zero == Fill::Zeros {
                    return Ok(());
                }
                repeat(code, common, end, |code, index| {
                    let place = element_at(code, target, index, element);
                    fill(code, place, element, None)
                })
            }
            _ => Err(mismatch(old, new)),
        }
    }

    /// The types are those of the sequences.
    fn convert_elements(
        &mut self,
        code: &mut Code,
        (to, new): (Value, Type<'a>),
        (from, old): (Value, Type<'a>),
        len: Value,
    ) -> Written {
        let ([before, after], zero) = ([old, new].map(element_of), code.word(0));
        if !self.needs_work(before, after) && after.counting.is_none() {
            let bytes = code.with(Binary::Mul, len, after.size.into());
            code.service(Service::Copy, vec![to, from, bytes]);
            return Ok(());
        }
        repeat(code, zero, len, |code, index| {
            let (to, from) = (element_at(code, to, index, after), element_at(code, from, index, before));
            self.convert(code, (to, after), (from, before))
        })
    }

    fn fill_list(
        &mut self,
        code: &mut Code,
        (list, new): (Value, Type<'a>),
        from: (Value, Type<'a>),
        len: Value,
        capacity: Value,
    ) -> Written {
        let (size, end) = (element_of(new).size, code.block());
        if let Some(most) = (1u32 << 30).checked_div(size) {
            let fits = code.with(Binary::LeU, capacity, most.into());
            code.check(fits, "out of memory");
            code.unless(capacity, end);
            let bytes = code.with(Binary::Mul, capacity, size.into());
            let data = self.allocate(code, bytes);
            set_field(code, list, LIST_DATA, data);
        }
        code.fall_into(end);
        set_field(code, list, LIST_CAPACITY, capacity);
        set_field(code, list, LIST_LEN, len);
        let data = field(code, list, LIST_DATA);
        self.convert_elements(code, (data, new), from, len)
    }

    /// Fills every object that has a note, and those that doing so leads to.
    pub(super) fn fill_objects(&mut self, code: &mut Code) -> Written {
        if !self.has_objects {
            return Ok(());
        }
        let function = self.function(("fill objects", None, None), |this, code, []| {
            this.take_each_note(code, UNFILLED, note::NEXT_UNFILLED, |code, note| {
                let [filler, new, old] = [note::FILLER, note::NEW, note::OLD].map(|at| field(code, note, at));
                code.call_slot(filler, vec![new, old], None);
            });
            Ok(None)
        })?;
        code.call(function, Vec::new(), None);
        if !self.has_finishers {
            return Ok(());
        }
        let function = self.function(("finish objects", None, None), |this, code, []| {
            let (cursor, top, end, scratch) = (code.area(4), code.block(), code.block(), code.word(this.scratch));
            let first = field(code, scratch, NOTES);
            code.store_word(cursor, first);
            code.fall_into(top);
            let note = code.load_word(cursor);
            code.unless(note, end);
            let [next, finisher, new] = [note::NEXT, note::FINISHER, note::NEW].map(|at| field(code, note, at));
            code.store_word(cursor, next);
            code.unless(finisher, top);
            let zero = code.word(0);
            set_field(code, note, note::FINISHER, zero);
            code.call_slot(finisher, vec![new], None);
            code.jump(top);
            code.enter(end);
            Ok(None)
        })?;
        code.call(function, Vec::new(), None);
        Ok(())
    }

    /// Takes the marks off the old objects, and frees the notes.
    pub(super) fn forget_objects(&mut self, code: &mut Code) -> Written {
        if !self.has_objects {
            return Ok(());
        }
        let function = self.function(("forget objects", None, None), |this, code, []| {
            this.take_each_note(code, NOTES, note::NEXT, |code, note| {
                let (old, unmarked) = (field(code, note, note::OLD), code.block());
                let (count, second) = (field(code, old, 0), field(code, old, SECOND_WORD));
                let (is_marked, is_own) = (code.with(Binary::Eq, count, MARKED), code.binary(Binary::Eq, second, note));
                let has_mark = code.binary(Binary::And, is_marked, is_own);
                code.unless(has_mark, unmarked);
                for offset in [0, SECOND_WORD] {
                    let word = field(code, note, note::SAVED + offset);
                    set_field(code, old, offset, word);
                }
                code.fall_into(unmarked);
                let size = code.word(note::SIZE);
                code.call(this.allocator[1].clone(), vec![note, size], None);
            });
            Ok(None)
        })?;
        code.call(function, Vec::new(), None);
        Ok(())
    }

    fn take_each_note(&self, code: &mut Code, list: u32, link: u32, visit: impl FnOnce(&mut Code, Value)) {
        let (top, end, scratch) = (code.block(), code.block(), code.word(self.scratch));
        code.fall_into(top);
        let note = field(code, scratch, list);
        code.unless(note, end);
        let next = field(code, note, link);
        set_field(code, scratch, list, next);
        visit(code, note);
        code.jump(top);
        code.enter(end);
    }
}

fn element_of(sequence: Type) -> Type {
    match sequence.kind() {
        Kind::Array { element, .. } | Kind::List { element, .. } => sequence.part(*element),
        _ => sequence,
    }
}
