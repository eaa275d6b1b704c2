//! A value from a snapshot, as a program would write it, as JSON, and as Zio data.

use anyhow::Result;
use autolive_ir::shape::{CONTENT, Field, Kind, LIST_DATA, LIST_LEN, LIST_SIZE, Number, Role, SECOND_WORD, Type};
use autolive_zio::Value as Data;
use serde::Serialize;
use serde_json::Value;

use super::Place;
use super::data::of_number;
use super::snapshot::{At, Reader};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Reading {
    pub text: String,
    pub value: Value,
    /// `None` if a part has been left out.
    #[serde(skip)]
    pub data: Option<Data>,
}

/// Beyond these, the rest is left out.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Of one object.
    bytes: u32,
    elements: u32,
    objects: u32,
}

impl Limits {
    /// A watch stays quick on a slow probe.
    pub(crate) const WATCH: Limits = Limits { bytes: 1024, elements: 64, objects: 48 };
    pub(crate) const WHOLE: Limits = Limits { bytes: 4 << 20, elements: 1 << 20, objects: 20_000 };
}

/// Only a value that holds itself, or a long chain, is nested deeper.
const DEEPEST: u32 = 200;

pub(crate) fn show(place: &Place, reader: &mut Reader, most: Limits) -> Result<Reading> {
    let root = reader.root(place.address, place.ty.size.min(most.bytes))?;
    Shower { reader, most, objects: 0, depth: 0 }.show(root, place.ty)
}

struct Shower<'a, 'b> {
    reader: &'a mut Reader<'b>,
    most: Limits,
    objects: u32,
    depth: u32,
}

fn rest() -> Reading {
    plain("…", Value::Null, None)
}

fn plain(text: impl ToString, value: impl Into<Value>, data: impl Into<Option<Data>>) -> Reading {
    Reading { text: text.to_string(), value: value.into(), data: data.into() }
}

fn keyword(name: &str) -> Data {
    Data::Keyword(name.into())
}

fn joined<'a>(parts: impl IntoIterator<Item = &'a Reading>) -> String {
    Vec::from_iter(parts.into_iter().map(|part| &*part.text)).join(", ")
}

fn sequence(parts: Vec<Reading>) -> Reading {
    let text = format!("[{}]", joined(&parts));
    let (values, data): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.value, part.data)).unzip();
    plain(text, values, data.into_iter().collect::<Option<_>>().map(Data::Vector))
}

/// Each entry has its key for JSON and for Zio.
fn mapping(text: String, entries: impl Iterator<Item = (String, Option<Data>, Reading)>) -> Reading {
    let (values, data): (serde_json::Map<_, _>, Vec<_>) =
        entries.map(|(name, key, it)| ((name, it.value), key.zip(it.data))).unzip();
    plain(text, values, data.into_iter().collect::<Option<_>>().map(Data::Map))
}

fn number(number: Number, bits: u64) -> Reading {
    match (number, of_number(number, bits)) {
        (Number::Int { signed: true, .. }, data @ Data::Int(value)) => plain(value, value, data),
        (_, data @ Data::Float(value)) => plain(value, value, data),
        (_, data) => plain(bits, bits, data),
    }
}

impl Shower<'_, '_> {
    fn object(&mut self, pointer: At, size: u32) -> Result<Option<At>> {
        self.objects += 1;
        if self.objects > self.most.objects {
            Ok(None)
        } else {
            self.reader.follow(pointer, 0, size.min(self.most.bytes))
        }
    }

    fn show(&mut self, at: Option<At>, ty: Type) -> Result<Reading> {
        let Some(at) = at.filter(|_| self.depth < DEEPEST) else { return Ok(rest()) };
        self.depth += 1;
        let bits = |size| self.reader.bits(at, size);
        let found = match ty.kind() {
            Kind::Bool => bits(1).map(|bits| plain(bits != 0, bits != 0, Data::Bool(bits != 0))),
            Kind::Char => bits(4)
                .and_then(|bits| char::from_u32(bits as u32))
                .map(|c| plain(format!("{c:?}"), c.to_string(), Data::Char(c))),
            &Kind::Number(own) => bits(own.size()).map(|bits| number(own, bits)),
            Kind::Text => self.text(at)?,
            &Kind::Array { element, len } => Some(sequence(self.elements(at, ty.part(element), len, Self::whole)?)),
            Kind::List { .. } => self.list(at, ty, Self::whole)?.map(sequence),
            Kind::Record { fields, .. } => {
                Some(self.fields(at, ty, if ty.name.starts_with(['(', '{']) { "" } else { &ty.name }, fields)?)
            }
            Kind::Choice { tag, variants } => {
                match bits(tag.size()).and_then(|stored| super::variant(variants, *tag, stored)) {
                    Some(variant) if ty.name.starts_with('?') => Some(match variant.fields.first() {
                        Some(content) => self.show(Some(at.plus(content.offset)), ty.part(content.shape))?,
                        None => plain("None", Value::Null, Data::Nil),
                    }),
                    Some(variant) if variant.fields.is_empty() => {
                        Some(plain(&variant.name, &*variant.name, keyword(&variant.name)))
                    }
                    Some(variant) => {
                        let content = self.fields(at, ty, &variant.name, &variant.fields)?;
                        Some(mapping(
                            content.text.clone(),
                            [(variant.name.to_string(), Some(keyword(&variant.name)), content)].into_iter(),
                        ))
                    }
                    None => None,
                }
            }
            Kind::Object(object) => match (self.object(at, object.size)?, &object.role, object.fields.first()) {
                (Some(start), Role::Map(_), _) => self.entries(start, ty)?.map(|entries| {
                    let text = entries.iter().map(|[key, value]| format!("{}: {}", key.text, value.text));
                    let text = format!("{{{}}}", Vec::from_iter(text).join(", "));
                    let entry = |[key, value]: [Reading; 2]| {
                        (key.value.as_str().map_or(key.text, str::to_owned), key.data, value)
                    };
                    mapping(text, entries.into_iter().map(entry))
                }),
                (Some(start), Role::Set, Some(map)) => {
                    let (pointer, map) = (start.plus(map.offset), ty.part(map.shape));
                    let entries =
                        self.object(pointer, CONTENT + 12)?.map(|start| self.entries(start, map)).transpose()?;
                    entries.flatten().map(|entries| sequence(entries.into_iter().map(|[key, _]| key).collect()))
                }
                (Some(start), _, Some(only)) => Some(self.show(Some(start.plus(only.offset)), ty.part(only.shape))?),
                _ => None,
            },
            Kind::Closure | Kind::Boxed => Some(plain(format!("<{}>", ty.name), Value::Null, Data::Nil)),
        };
        self.depth -= 1;
        Ok(found.unwrap_or_else(rest))
    }

    fn whole(&mut self, at: Option<At>, ty: Type) -> Result<Option<Reading>> {
        self.show(at, ty).map(Some)
    }

    fn text(&mut self, pointer: At) -> Result<Option<Reading>> {
        let Some(len) = self.object(pointer, CONTENT)?.and_then(|header| self.reader.word(header.plus(SECOND_WORD)))
        else {
            return Ok(None);
        };
        let shown = len.min(self.most.bytes / 4);
        let start = self.reader.follow_growing(pointer, 0, CONTENT + shown, 4)?;
        Ok(start.and_then(|start| self.reader.bytes(start.plus(CONTENT), shown)).map(|bytes| {
            let text = String::from_utf8_lossy(bytes);
            plain(
                format!("{text:?}{}", if shown < len { "…" } else { "" }),
                &*text,
                (shown == len).then(|| Data::Str(text.to_string())),
            )
        }))
    }

    /// `show` is given no position for the elements that are left out.
    fn elements<T>(
        &mut self,
        first: At,
        element: Type,
        len: u32,
        show: impl Fn(&mut Self, Option<At>, Type) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let shown = len.min(self.most.elements).min((self.most.bytes / element.size.max(1)).max(1));
        let positions =
            (0..shown).map(|index| Some(first.plus(index * element.size))).chain((shown < len).then_some(None));
        positions.filter_map(|at| show(self, at, element).transpose()).collect()
    }

    fn list<T>(
        &mut self,
        pointer: At,
        ty: Type,
        show: impl Fn(&mut Self, Option<At>, Type) -> Result<Option<T>>,
    ) -> Result<Option<Vec<T>>> {
        let (Some(list), &Kind::List { element, .. }) = (self.object(pointer, LIST_SIZE)?, ty.kind()) else {
            return Ok(None);
        };
        let (element, len) = (ty.part(element), self.reader.word(list.plus(LIST_LEN)).unwrap_or(0));
        let bytes = len.min(self.most.elements).saturating_mul(element.size).min(self.most.bytes);
        let first = self.reader.follow_growing(list.plus(LIST_DATA), 0, bytes, element.size)?;
        first.map(|first| self.elements(first, element, len, show)).transpose()
    }

    fn entries(&mut self, object: At, map: Type) -> Result<Option<Vec<[Reading; 2]>>> {
        let Some((list, _, parts)) = map.entries() else { return Ok(None) };
        self.list(object.plus(list.offset), map.part(list.shape), |this, at, entry| {
            if at.is_some_and(|at| this.reader.word(at) == Some(0)) {
                return Ok(None);
            }
            let [key, value] = parts.map(|part| this.show(at.map(|at| at.plus(part.offset)), entry.part(part.shape)));
            Ok(Some([key?, value?]))
        })
    }

    fn fields(&mut self, at: At, ty: Type, name: &str, fields: &[Field]) -> Result<Reading> {
        let parts = fields.iter().map(|field| self.show(Some(at.plus(field.offset)), ty.part(field.shape)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        if fields.first().is_none_or(|first| matches!(&*first.name, "0" | "_0")) {
            return Ok(Reading { text: format!("{name}({})", joined(&parts)), ..sequence(parts) });
        }
        let text =
            Vec::from_iter(fields.iter().zip(&parts).map(|(field, part)| format!("{}: {}", field.name, part.text)));
        let text = format!("{name} {{ {} }}", text.join(", ")).trim_start().to_owned();
        Ok(mapping(
            text,
            fields.iter().zip(parts).map(|(field, part)| (field.name.to_string(), Some(keyword(&field.name)), part)),
        ))
    }
}
