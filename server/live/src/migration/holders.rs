//! Closures and spec values. Their type does not say what they hold, so each is told by its mark when it is met.

use std::sync::Arc;

use autolive_ir::image::{Code as Linkable, Holder, Id};
use autolive_ir::shape::{CONTENT, Kind, Schema, Type};
use autolive_ir::{Address, Literal, Symbol};
use autolive_vm::ops::Binary;
use rustc_hash::FxHashMap;

use super::{Code, Migration, Written, keep, refuse};

/// The stored values that have one mark, and cannot simply stay as they are.
#[derive(Clone)]
pub(crate) struct Stored<'a> {
    pub id: &'a Id,
    pub holder: &'a Holder,
    mark: u32,
    /// What they become, where the place that holds them has its type.
    heir: Option<&'a Holder>,
    /// Whether their old code would meet data that it does not know.
    would_break: bool,
}

fn captures(holder: &Holder) -> Vec<&Arc<str>> {
    let fields = holder.object.iter().flat_map(|object| match object.root().kind() {
        Kind::Object(object) => &object.fields[..],
        _ => &[],
    });
    let mut names: Vec<_> = fields.map(|field| &field.name).collect();
    names.sort();
    names
}

/// Decides for each old holder, and leaves out those that can stay as they are. `current` is the new program's code
/// by name, and `uses_moved` tells whether old code reaches a variable that has a new place.
pub(crate) fn fates<'a>(
    migration: &Migration<'a>,
    holders: &[(&'a Id, &'a Holder, u32)],
    current: &FxHashMap<&str, &'a Linkable>,
    uses_moved: impl Fn(&Id) -> bool,
) -> Vec<Stored<'a>> {
    let fate = |&(id, holder, mark): &(&'a Id, &'a Holder, u32)| {
        let object = holder.object.as_ref().map(Schema::root);
        let is_touched = object.is_some_and(|object| migration.needs_work(object, object));
        let namesake = current.get(&*id.name).copied();
        if !is_touched && namesake.is_some_and(|code| code.id == *id) {
            return None;
        }
        let heir = namesake.and_then(|code| code.holder.as_ref()).filter(|heir| {
            let objects = object.zip(heir.object.as_ref().map(Schema::root));
            captures(holder) == captures(heir) && objects.is_none_or(|(old, new)| migration.can_convert(old, new))
        });
        let would_break = is_touched || uses_moved(id);
        (would_break || heir.is_some()).then_some(Stored { id, holder, mark, heir, would_break })
    };
    holders.iter().filter_map(fate).collect()
}

impl Stored<'_> {
    /// Whether a place of their old type, if that type has not changed, must be looked at.
    pub(crate) fn matters(&self) -> bool {
        self.would_break || self.heir.is_some_and(|heir| heir.of == self.holder.of)
    }
}

impl<'a> Migration<'a> {
    pub(super) fn convert_holder(
        &mut self,
        code: &mut Code,
        (to, new): (Address, Type<'a>),
        (from, old): (Address, Type<'a>),
    ) -> Written {
        let (object, end) = (code.load_word(from), code.block());
        let found = code.load_word(Address::data(object).plus(CONTENT));
        let own = |stored: &&Stored| stored.holder.of == old.fingerprint;
        for Stored { id, holder, mark, heir, would_break } in Vec::from_iter(self.stored.iter().filter(own).cloned()) {
            let (next, is_it) = (code.block(), code.with(Binary::Eq, found, mark.into()));
            code.unless(is_it, next);
            match heir {
                Some(heir) if heir.of == new.fingerprint => {
                    let converted = match holder.object.as_ref().zip(heir.object.as_ref()) {
                        Some((old, new)) => {
                            self.convert_object(code, object, (old.root(), new.root()), Some(&heir.mark))?
                        }
                        None => {
                            let links = vec![(CONTENT, heir.mark.clone())];
                            code.symbol(Symbol::Literal(Arc::new(Literal {
                                bytes: vec![0; CONTENT as usize + 4],
                                links,
                            })))
                        }
                    };
                    code.store_word(to, converted);
                    code.jump(end);
                }
                _ if old.fingerprint == new.fingerprint && !would_break => code.jump(next),
                _ => refuse(code, format!("it holds `{}`, whose old code does not fit the new state", id.name)),
            }
            code.enter(next);
        }
        if old.fingerprint == new.fingerprint {
            keep(code, to, from, new);
        } else {
            refuse(code, format!("it holds a `{}` that has no counterpart among the `{}`", old.name, new.name));
        }
        code.fall_into(end);
        Ok(())
    }
}
