//! Finds the literals and the slots that the state holds.

use anyhow::Result;
use autolive_ir::Symbol;
use autolive_ir::shape::{CONTENT, Field, Kind, LIST_DATA, LIST_LEN, LIST_SIZE, SECOND_WORD, Schema, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::snapshot::{At, Reader};
use crate::ledger::{Ledger, Life, Reference};

pub(crate) fn census(ledger: &Ledger, reader: &mut Reader) -> Result<FxHashSet<Reference>> {
    let holders = ledger.holders().map(|(.., holder, mark)| ((matches!(holder.mark, Symbol::Code(_)), mark), holder));
    let holders: FxHashMap<_, _> = holders.collect();
    let (mut held, mut seen, mut work) = (FxHashSet::default(), FxHashSet::default(), Vec::<(At, Type)>::new());
    let mut variables = Vec::from_iter(ledger.variables.values().filter(|placed| placed.life != Life::Dead));
    variables.sort_by_key(|placed| placed.address);
    for placed in variables.into_iter().filter(|placed| placed.variable.releaser().is_some()) {
        let ty = placed.variable.schema.root();
        work.extend(reader.root(placed.address, ty.size)?.map(|at| (at, ty)));
    }
    while let Some((at, ty)) = work.pop() {
        let (mut start, mut fields, mut elements): (_, &[Field], _) = ((at, ty), &[], None);
        match ty.kind() {
            _ if ty.counting.is_none() => {}
            Kind::Record { fields: own, .. } => fields = own,
            &Kind::Array { element, len } => elements = Some((at, ty.part(element), len)),
            Kind::Choice { tag, variants } => {
                let variant = reader.bits(at, tag.size()).and_then(|stored| super::variant(variants, *tag, stored));
                fields = variant.map_or(&[], |variant| &variant.fields);
            }
            kind => {
                let pointer = reader.word(at).unwrap_or(0);
                if !ledger.layout.heap.contains(&pointer) {
                    held.extend(ledger.blocks.contains_key(&pointer).then_some(Reference::Block(pointer)));
                    continue;
                }
                if *kind == Kind::Text || !seen.insert(pointer) {
                    continue;
                }
                let size = match kind {
                    Kind::List { .. } => LIST_SIZE,
                    Kind::Object(object) => object.size,
                    _ => CONTENT + 4,
                };
                let Some(object) = reader.follow(at, 0, size)? else { continue };
                held.extend(reader.word(object.plus(SECOND_WORD)).map(Reference::Slot));
                match kind {
                    &Kind::List { element, .. } if ty.part(element).counting.is_some() => {
                        let (element, len) = (ty.part(element), reader.word(object.plus(LIST_LEN)).unwrap_or(0));
                        let first = reader.follow_growing(
                            object.plus(LIST_DATA),
                            0,
                            len.saturating_mul(element.size),
                            element.size,
                        )?;
                        elements = first.map(|first| (first, element, len));
                    }
                    Kind::Object(own) => (start, fields) = ((object, ty), &own.fields),
                    Kind::Closure | Kind::Boxed => {
                        let (is_closure, mark) =
                            (*kind == Kind::Closure, reader.word(object.plus(CONTENT)).unwrap_or(0));
                        held.insert(if is_closure { Reference::Slot(mark) } else { Reference::Block(mark) });
                        let content = holders
                            .get(&(is_closure, mark))
                            .and_then(|holder| holder.object.as_ref())
                            .map(Schema::root);
                        if let Some(content) = content
                            && let Kind::Object(own) = content.kind()
                            && let Some(object) = reader.follow(at, 0, own.size)?
                        {
                            (start, fields) = ((object, content), &own.fields);
                        }
                    }
                    _ => {}
                }
            }
        }
        work.extend(fields.iter().map(|field| (start.0.plus(field.offset), start.1.part(field.shape))));
        if let Some((first, element, len)) = elements.filter(|(_, element, _)| element.size > 0) {
            work.extend((0..len).map(|index| (first.plus(index * element.size), element)));
        }
    }
    Ok(held)
}
