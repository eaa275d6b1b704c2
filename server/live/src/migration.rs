//! Writes the bytecode that builds new state from old, given only the shapes of both.
//!
//! The old state is never changed, apart from marks that are taken off again. The new state starts cleared and can be
//! released at every step, so a migration that traps leaves nothing behind.

mod holders;
mod numbers;
mod objects;
pub(crate) mod routine;

use std::collections::BTreeSet;

use autolive_base::Hash;
use autolive_ir::image::Id;
use autolive_ir::shape::{Field, Fill, Kind, Type, Variant};
use autolive_ir::{Address, Builder, Fragment, Reason};
use autolive_vm::bytecode::Value;
use autolive_vm::ops::{self, Binary};
use autolive_vm::service::Service;
use holders::Stored;
pub(crate) use holders::fates;
use rustc_hash::{FxHashMap, FxHashSet};

type Code = Builder<Id>;

/// An error says why no value of the one type can become one of the other.
type Written = Result<(), String>;

/// What a function is for, with the old type and the new.
type Subject<'a> = (&'static str, Option<Type<'a>>, Option<Type<'a>>);

pub(crate) struct Migration<'a> {
    /// Tells this migration's functions from any other's.
    salt: Hash,
    allocator: &'a [Id; 2],
    /// The address of the routine's working space.
    pub scratch: u32,
    /// The old types whose objects are built anew, or may be. Whatever reaches one is converted too, since it may
    /// share an object with something that is.
    pub touched: FxHashSet<Hash>,
    /// What becomes of the closures and spec values that do not simply stay.
    pub stored: Vec<Stored<'a>>,
    /// Whether the source is constant data, whose maps have no index yet.
    pub is_from_literal: bool,
    written: FxHashMap<Hash, Id>,
    pub functions: Vec<Fragment<Id>>,
    /// What the new types have no place for.
    pub losses: BTreeSet<String>,
    /// The defaults that are called, each with the first step that does.
    pub defaults: Vec<(usize, Id)>,
    step: usize,
    has_objects: bool,
    has_finishers: bool,
}

impl<'a> Migration<'a> {
    pub(crate) fn new(generation: u32, allocator: &'a [Id; 2], scratch: u32) -> Migration<'a> {
        Migration {
            salt: Hash::of(&generation),
            allocator,
            scratch,
            touched: FxHashSet::default(),
            stored: Vec::new(),
            is_from_literal: false,
            written: FxHashMap::default(),
            functions: Vec::new(),
            losses: BTreeSet::new(),
            defaults: Vec::new(),
            step: 0,
            has_objects: false,
            has_finishers: false,
        }
    }

    pub(crate) fn needs_work(&self, old: Type, new: Type) -> bool {
        old.fingerprint != new.fingerprint
            || !self.touched.is_empty() && old.reaches(|part| self.touched.contains(&part.fingerprint))
    }

    /// Whether `convert` would succeed. It leaves no trace.
    fn can_convert(&self, old: Type<'a>, new: Type<'a>) -> bool {
        let mut trial = Migration::new(0, self.allocator, 0);
        let mut code = Builder::new(Id::new("", Hash::default()));
        let place = code.area(0);
        trial.convert(&mut code, (place, new), (place, old)).is_ok()
    }

    /// Writes a function once for each purpose and pair of types. It takes words, and gives one if its body does.
    fn function<const N: usize>(
        &mut self,
        subject: Subject,
        body: impl FnOnce(&mut Self, &mut Code, [Value; N]) -> Result<Option<Value>, String>,
    ) -> Result<Id, String> {
        self.salted_function(subject, Hash::default(), body)
    }

    fn salted_function<const N: usize>(
        &mut self,
        (purpose, old, new): Subject,
        salt: Hash,
        body: impl FnOnce(&mut Self, &mut Code, [Value; N]) -> Result<Option<Value>, String>,
    ) -> Result<Id, String> {
        let key = Hash::of(&(self.salt, salt, purpose, [old, new].map(|ty| ty.map(|ty| ty.fingerprint))));
        if let Some(id) = self.written.get(&key) {
            return Ok(id.clone());
        }
        let name = format!("({purpose}{})", new.map(|ty| format!(" {}", ty.name)).unwrap_or_default());
        let id = Id::new(&name, key);
        self.written.insert(key, id.clone());
        let mut code = Builder::new(id.clone());
        let params = [(); N].map(|()| code.param(ops::Type::I32));
        let result = body(self, &mut code, params)?;
        code.returns(result.map(|_| ops::Type::I32));
        code.ret(result);
        self.functions.push(finished(code));
        Ok(id)
    }

    /// Gives the cleared place its own value, made from the old one.
    fn convert(
        &mut self,
        code: &mut Code,
        (to, new): (Address, Type<'a>),
        (from, old): (Address, Type<'a>),
    ) -> Written {
        match (old.kind(), new.kind()) {
            _ if !self.needs_work(old, new) => keep(code, to, from, new),
            (&Kind::Number(before), &Kind::Number(after)) => {
                numbers::convert(code, (to, after), (from, before), &new.name)
            }
            _ => {
                let function = self.function(("migrate", Some(old), Some(new)), |this, code, [to, from]| {
                    let end = code.block();
                    if old.kind().may_be_cleared() {
                        let first = code.load_word(Address::data(from));
                        code.unless(first, end);
                    }
                    this.convert_parts(code, (Address::data(to), new), (Address::data(from), old))?;
                    code.fall_into(end);
                    Ok(None)
                })?;
                let args = vec![code.pointer(to), code.pointer(from)];
                code.call(function, args, None);
            }
        }
        Ok(())
    }

    fn convert_parts(&mut self, code: &mut Code, target: (Address, Type<'a>), source: (Address, Type<'a>)) -> Written {
        let ((to, new), (from, old)) = (target, source);
        match (old.kind(), new.kind()) {
            (Kind::Record { fields: before, .. }, Kind::Record { fields: after, .. }) => {
                let is_kin = |field: &Field| after.iter().any(|other| other.name == field.name);
                if old.name != new.name && !before.iter().any(is_kin) {
                    return Err(mismatch(old, new));
                }
                self.convert_fields(code, &old.name, (to, new, after), (from, old, before))
            }
            (Kind::Choice { .. }, Kind::Choice { .. }) => self.convert_variant(code, target, source),
            (Kind::Array { .. } | Kind::List { .. }, Kind::Array { .. } | Kind::List { .. }) => {
                self.convert_sequence(code, target, source)
            }
            (Kind::Object(before), Kind::Object(after))
                if std::mem::discriminant(&before.role) == std::mem::discriminant(&after.role) =>
            {
                let object = code.load_word(from);
                let object = self.convert_object(code, object, (old, new), None)?;
                code.store_word(to, object);
                Ok(())
            }
            (Kind::Closure, Kind::Closure) | (Kind::Boxed, Kind::Boxed) => self.convert_holder(code, target, source),
            _ => Err(mismatch(old, new)),
        }
    }

    fn convert_fields(
        &mut self,
        code: &mut Code,
        owner: &str,
        (to, new, after): (Address, Type<'a>, &[Field]),
        (from, old, before): (Address, Type<'a>, &[Field]),
    ) -> Written {
        for field in after {
            let (place, ty) = (to.plus(field.offset), new.part(field.shape));
            let within = |why: String| match old.kind() {
                Kind::Object(_) | Kind::Record { is_sparse: true, .. } => why,
                _ if why.starts_with("in the field") => why,
                _ => format!("in the field `{}` of `{owner}`, {why}", field.name),
            };
            match before.iter().find(|earlier| earlier.name == field.name) {
                Some(earlier) => self
                    .convert(code, (place, ty), (from.plus(earlier.offset), old.part(earlier.shape)))
                    .map_err(within)?,
                None => {
                    self.defaults.extend(field.default.clone().map(|default| (self.step, default)));
                    fill(code, place, ty, field.default.as_ref()).map_err(within)?
                }
            }
        }
        let dropped = before.iter().filter(|earlier| after.iter().all(|field| field.name != earlier.name));
        self.losses.extend(dropped.map(|field| format!("the field `{}` of `{owner}`", field.name)));
        Ok(())
    }

    fn convert_variant(
        &mut self,
        code: &mut Code,
        (to, new): (Address, Type<'a>),
        (from, old): (Address, Type<'a>),
    ) -> Written {
        let (Kind::Choice { tag: old_tag, variants: before }, Kind::Choice { tag, variants: after }) =
            (old.kind(), new.kind())
        else {
            return Err(mismatch(old, new));
        };
        let counterpart = |variant: &Variant| after.iter().find(|other| other.name == variant.name);
        if !before.iter().any(|variant| counterpart(variant).is_some()) {
            return Err(mismatch(old, new));
        }
        let (found, end) = (code.load(from, old_tag.access().0, old_tag.access().1), code.block());
        for variant in before {
            let (next, is_it) = (code.block(), code.with(Binary::Eq, found, variant.bits));
            code.unless(is_it, next);
            let name = format!("{}.{}", old.name, variant.name);
            match counterpart(variant) {
                Some(other) => {
                    // The tag comes first, so that the fields are released as this variant's.
                    let bits = code.constant(tag.access().0, other.bits);
                    code.store(to, tag.access().1, bits);
                    self.convert_fields(code, &name, (to, new, &other.fields), (from, old, &variant.fields))?;
                    code.jump(end);
                }
                None => refuse(code, format!("it holds `{name}`, which is gone")),
            }
            code.enter(next);
        }
        code.fall_into(end);
        Ok(())
    }
}

fn mismatch(old: Type, new: Type) -> String {
    format!("`{}` cannot become `{}`", old.name, new.name)
}

fn refuse(code: &mut Code, why: String) {
    code.trap(Reason::Stated(why.into()));
}

pub(crate) fn finished(code: Code) -> Fragment<Id> {
    let mut draft = code.finish();
    draft.optimise();
    draft.finish()
}

/// The counts go up first, so that a trap on the way leaves no copy that lacks its own.
fn keep(code: &mut Code, to: Address, from: Address, ty: Type) {
    if let Some(counting) = &ty.counting {
        let (place, end) = (code.pointer(from), code.block());
        if ty.kind().may_be_cleared() {
            let first = code.load_word(from);
            code.unless(first, end);
        }
        code.call(counting.retain.clone(), vec![place], None);
        code.fall_into(end);
    }
    match ty.kind() {
        _ if ty.size == 0 => {}
        Kind::Number(number) => {
            let value = code.load(from, number.access().0, number.access().1);
            code.store(to, number.access().1, value);
        }
        _ => copy(code, to, from, ty.size),
    }
}

fn copy(code: &mut Code, to: Address, from: Address, len: u32) {
    let args = vec![code.pointer(to), code.pointer(from), code.word(len)];
    code.service(Service::Copy, args);
}

fn fill(code: &mut Code, place: Address, ty: Type, default: Option<&Id>) -> Written {
    match (default, &ty.zero) {
        (Some(function), _) | (None, Fill::Code(function)) => {
            let place = code.pointer(place);
            code.call(function.clone(), vec![place], None);
        }
        (None, Fill::Zeros) => {}
        (None, Fill::Impossible) => return Err(format!("a new `{}` has no default", ty.name)),
    }
    Ok(())
}

/// Runs `body` with each index from `start` up to `end`.
fn repeat(code: &mut Code, start: Value, end: Value, body: impl FnOnce(&mut Code, Value) -> Written) -> Written {
    let (counter, top, done) = (code.area(4), code.block(), code.block());
    code.store_word(counter, start);
    code.fall_into(top);
    let index = code.load_word(counter);
    let has_more = code.binary(Binary::LtU, index, end);
    code.unless(has_more, done);
    body(code, index)?;
    let next = code.with(Binary::Add, index, 1);
    code.store_word(counter, next);
    code.jump(top);
    code.enter(done);
    Ok(())
}
