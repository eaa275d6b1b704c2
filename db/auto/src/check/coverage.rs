//! Finds a value that no arm of an `is` fits, by Maranget's method of splitting a matrix of patterns on its first
//! column.

use autolive_base::Db;

use crate::decl::DeclKind;
use crate::ty::{Head, Ty};

/// What a pattern is known to fit.
#[derive(Debug)]
pub(super) enum Cover {
    Any,
    /// Too few values to count: a string or a float.
    Some,
    Range(i128, i128),
    /// A variant, or a struct as variant 0, with the fields that are tested.
    Parts(usize, Vec<(usize, Cover)>),
}

/// The problem is exponential at worst. Past this much work, the arms are taken to leave something out.
const FUEL: usize = 20_000_000;

/// An example, as it would be written in a pattern.
pub(super) fn uncovered<'db>(db: &'db dyn Db, ty: Ty<'db>, arms: &[Cover]) -> Option<String> {
    let mut search = Search { db, fuel: FUEL };
    search.missing(vec![ty], arms.iter().map(|arm| vec![arm]).collect())?.pop()
}

/// A pattern for each variant that the arms do not cover whole.
pub(super) fn uncovered_variants<'db>(db: &'db dyn Db, ty: Ty<'db>, arms: &[Cover]) -> Vec<String> {
    let (mut search, rows) = (Search { db, fuel: FUEL }, Vec::from_iter(arms.iter().map(|arm| vec![arm])));
    let whole =
        |variant| search.variant(ty, variant, &[], &rows).and_then(|_| search.variant(ty, variant, &[], &[])?.pop());
    (0..ty.variants(db).len()).filter_map(whole).collect()
}

struct Search<'db> {
    db: &'db dyn Db,
    fuel: usize,
}

/// Rows, types and examples all keep their first column last.
type Row<'a> = Vec<&'a Cover>;

impl<'db> Search<'db> {
    fn missing(&mut self, mut types: Vec<Ty<'db>>, rows: Vec<Row>) -> Option<Vec<String>> {
        self.fuel = self.fuel.saturating_sub(rows.len() * types.len());
        if rows.iter().any(|row| row.iter().all(|cover| matches!(cover, Cover::Any))) {
            return None;
        }
        if rows.is_empty() && types.len() != 1 || self.fuel == 0 {
            return Some(vec!["_".to_owned(); types.len()]);
        }
        let (db, ty) = (self.db, types.pop()?);
        let firsts = || rows.iter().filter_map(|row| row.last().copied());
        let is_split = rows.is_empty() || firsts().any(|cover| !matches!(cover, Cover::Any | Cover::Some));
        let is_product = ty.head(db) == Some(&Head::Tuple) || ty.is_kind(db, DeclKind::Struct);
        if is_split && ty.is_kind(db, DeclKind::Enum) || is_split && is_product && !rows.is_empty() {
            return (0..if is_product { 1 } else { ty.variants(db).len() })
                .find_map(|variant| self.variant(ty, variant, &types, &rows));
        }
        let Some(storage) = ty.storage(db).filter(|_| is_split) else {
            let mut example = self.missing(types, keep(&rows, |cover| matches!(cover, Cover::Any)))?;
            example.push("_".to_owned());
            return Some(example);
        };
        let (low, high) = match ty {
            Ty::Bool => (0, 1),
            Ty::Char => (0, u32::from(char::MAX).into()),
            _ => storage.range().into_inner(),
        };
        // Between two neighbouring edges every value fits the same rows.
        let edges = firsts()
            .flat_map(|cover| if let Cover::Range(start, end) = *cover { vec![start, end + 1] } else { Vec::new() });
        let mut starts: Vec<_> = edges.chain([low, 0]).filter(|edge| (low..=high).contains(edge)).collect();
        starts.sort_by_key(|&start| (start < 0, start.abs()));
        starts.dedup();
        starts.into_iter().find_map(|value| {
            let fits = |cover: &Cover| {
                matches!(cover, Cover::Any)
                    || matches!(*cover, Cover::Range(start, end) if (start..=end).contains(&value))
            };
            let mut example = self.missing(types.clone(), keep(&rows, fits))?;
            example.push(match ty {
                Ty::Bool => (value == 1).to_string(),
                Ty::Int(_) if value != low || low == 0 => value.to_string(),
                _ => "_".to_owned(),
            });
            Some(example)
        })
    }

    fn variant<'a>(&mut self, ty: Ty<'db>, variant: usize, rest: &[Ty<'db>], rows: &[Row<'a>]) -> Option<Vec<String>> {
        let definition = ty.variants(self.db).get(variant);
        let fields = definition.map_or(ty.fields(self.db), |definition| &definition.fields);
        let specialise = |row: &Row<'a>| {
            let (first, rest) = row.split_last()?;
            let tested = match *first {
                Cover::Parts(own, tested) if *own == variant => &tested[..],
                Cover::Range(number, _) if definition.is_some_and(|definition| definition.number == *number) => &[],
                Cover::Any => &[],
                _ => return None,
            };
            let part = |field| tested.iter().find(|(own, _)| *own == field).map_or(&Cover::Any, |(_, cover)| cover);
            Some(rest.iter().copied().chain((0..fields.len()).rev().map(part)).collect::<Vec<_>>())
        };
        let rows: Vec<_> = rows.iter().filter_map(specialise).collect();
        let types: Vec<_> = rest.iter().copied().chain(fields.iter().rev().map(|field| field.ty)).collect();
        let mut example = if rows.is_empty() { vec!["_".to_owned(); types.len()] } else { self.missing(types, rows)? };
        let parts: Vec<_> = example.drain(rest.len()..).rev().collect();
        let owner = ty.decl(self.db).filter(|decl| !decl.is_builtin(self.db)).map(|decl| decl.name(self.db).as_str());
        let name = Vec::from_iter(owner.into_iter().chain(definition.map(|definition| &*definition.name))).join(".");
        example.push(if parts.is_empty() { name } else { format!("{name}({})", parts.join(", ")) });
        Some(example)
    }
}

/// The rows whose first pattern passes, without it.
fn keep<'a>(rows: &[Row<'a>], passes: impl Fn(&Cover) -> bool) -> Vec<Row<'a>> {
    rows.iter()
        .filter_map(|row| row.split_last())
        .filter(|(first, _)| passes(first))
        .map(|(_, rest)| rest.to_vec())
        .collect()
}
