//! The running program's state, as the host sees it: by the shapes of its variables.

pub(crate) mod census;
pub(crate) mod data;
pub(crate) mod parse;
pub(crate) mod show;
pub(crate) mod snapshot;

use autolive_ir::shape::{Kind, Type, Variant};

use crate::ledger::{Ledger, Life};

/// A variable or a part of one, such as `gains.p` or `samples[3]`.
pub(crate) struct Place<'a> {
    pub name: String,
    pub address: u32,
    pub ty: Type<'a>,
}

fn is_named(name: &str, ending: &str) -> bool {
    name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn some_names(places: &[Place]) -> String {
    const MOST: usize = 12;
    let names = places.iter().take(MOST).map(|place| place.name.rsplit('.').next().unwrap_or_default());
    let names = Vec::from_iter(names.chain((places.len() > MOST).then_some("…")));
    if names.is_empty() { String::new() } else { format!("; it has {}", names.join(", ")) }
}

impl Ledger {
    /// The variables that the program's authors wrote, among those whose names are wanted.
    pub(crate) fn places(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Place<'_>> {
        let current = self.variables.values().filter(|placed| placed.life == Life::Current);
        let own = current.filter(|placed| placed.variable.initialiser.is_some() && is_wanted(&placed.variable.id.name));
        let mut places = Vec::from_iter(own.map(|placed| Place {
            name: placed.variable.id.name.to_string(),
            address: placed.address,
            ty: placed.variable.schema.root(),
        }));
        places.sort_by(|a, b| a.name.cmp(&b.name));
        places
    }

    /// A variable goes by its qualified name, or by any ending of that which no other has.
    pub(crate) fn place(&self, path: &str) -> Result<Place<'_>, String> {
        let ends = path.match_indices(['.', '[']).map(|(at, _)| at).chain([path.len()]);
        let mut found = ends.rev().map(|end| (end, self.places(|name| is_named(name, &path[..end]))));
        let (end, mut places) = found.find(|(_, places)| !places.is_empty()).ok_or_else(|| {
            format!("the running program has no variable `{path}`{}", some_names(&self.places(|_| true)))
        })?;
        if places.iter().any(|place| place.name == path[..end]) {
            places.retain(|place| place.name == path[..end]);
        }
        if places.len() > 1 {
            let names = Vec::from_iter(places.iter().map(|place| format!("`{}`", place.name)));
            return Err(format!("`{}` could be {}", &path[..end], names.join(" or ")));
        }
        let parts = path[end..].split(['.', '[']).skip(1);
        parts.into_iter().try_fold(places.remove(0), |place, part| place.part(part))
    }
}

impl<'a> Place<'a> {
    /// By a field's name, or by an index and its closing bracket.
    fn part(self, part: &str) -> Result<Place<'a>, String> {
        let Place { name, address, ty } = self;
        match (ty.kind(), part.strip_suffix(']')) {
            (Kind::Record { fields, .. }, None)
                if let Some(field) = fields.iter().find(|field| *field.name == *part) =>
            {
                Ok(Place { name: format!("{name}.{part}"), address: address + field.offset, ty: ty.part(field.shape) })
            }
            (&Kind::Array { element, len }, Some(index)) => {
                let index = index.trim().parse().ok().filter(|&index: &u32| index < len);
                let (index, ty) = (index.ok_or_else(|| format!("`{name}` has {len} elements"))?, ty.part(element));
                Ok(Place { name: format!("{name}[{index}]"), address: address + index * ty.size, ty })
            }
            (Kind::List { .. } | Kind::Object(_), _) => {
                Err(format!("`{name}` lies on the heap, so it can only be named whole"))
            }
            _ => Err(format!("`{name}` has the type `{}`, which has no `{}`", ty.name, part.trim_end_matches(']'))),
        }
    }
}

/// The variant that a stored tag stands for.
fn variant(variants: &[Variant], tag: autolive_ir::shape::Number, stored: u64) -> Option<&Variant> {
    variants.iter().find(|variant| variant.bits & u64::MAX >> (64 - tag.size() * 8) == stored)
}
