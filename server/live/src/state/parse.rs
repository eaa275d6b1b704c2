//! From the text of a value, in the form that a watch shows, to constant data of a given type.

use std::sync::Arc;

use autolive_ir::image::Id;
use autolive_ir::shape::{CONTENT, Field, Kind, LIST_CAPACITY, LIST_DATA, LIST_LEN, LIST_SIZE, Number, Role, Type};
use autolive_ir::{Literal, Symbol};

/// Far deeper than anyone types.
pub(super) const DEEPEST: u32 = 64;

type Data = Literal<Id>;
type Parsed<T = ()> = Result<T, String>;

pub(crate) fn parse(text: &str, ty: Type) -> Parsed<Data> {
    let (mut parser, mut data) = (Parser { rest: text, depth: 0 }, blank(ty.size));
    parser.value(&mut data, 0, ty)?;
    if parser.rest.trim().is_empty() { Ok(data) } else { Err(parser.expected("the end")) }
}

fn blank(size: u32) -> Data {
    Literal::plain(vec![0; size as usize])
}

fn put(data: &mut Data, at: u32, bits: u64, len: u32) {
    data.bytes[at as usize..][..len as usize].copy_from_slice(&bits.to_le_bytes()[..len as usize]);
}

fn link(data: &mut Data, at: u32, object: Data) {
    data.links.push((at, Symbol::Literal(Arc::new(object))));
}

fn list(len: u32, elements: Data) -> Data {
    let mut object = blank(LIST_SIZE);
    [LIST_LEN, LIST_CAPACITY].into_iter().for_each(|at| put(&mut object, at, len.into(), 4));
    link(&mut object, LIST_DATA, elements);
    object
}

struct Parser<'a> {
    rest: &'a str,
    depth: u32,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", String::from_iter(rest.chars().take(20))),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the next name or number if `accept` makes something of it.
    fn word<T>(&mut self, accept: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let rest = self.rest.trim_start();
        let (word, rest) =
            rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_.+-".contains(c)).unwrap_or(rest.len()));
        accept(word).inspect(|_| self.rest = rest)
    }

    /// Gives how many items there were.
    fn items(&mut self, close: &str, mut item: impl FnMut(&mut Self, u32) -> Parsed) -> Parsed<u32> {
        let mut count = 0;
        while !self.eat(close) {
            item(self, count)?;
            count += 1;
            if !self.eat(",") {
                return self.expect(close).map(|()| count);
            }
        }
        Ok(count)
    }

    fn quoted(&mut self, quote: char) -> Parsed<String> {
        self.expect(&quote.to_string())?;
        let (mut text, mut chars) = (String::new(), self.rest.chars());
        loop {
            text.push(match chars.next().ok_or(format!("the closing {quote} is missing"))? {
                '\\' => match chars.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('r') => '\r',
                    Some('0') => '\0',
                    Some(escaped @ ('\\' | '"' | '\'')) => escaped,
                    _ => return Err("the escapes are \\n, \\t, \\r, \\0, \\\\ and those of quotes".into()),
                },
                end if end == quote => break,
                other => other,
            });
        }
        self.rest = chars.as_str();
        Ok(text)
    }

    fn value(&mut self, data: &mut Data, at: u32, ty: Type) -> Parsed {
        self.depth += 1;
        let wanted = self.expected(&format!("a value of the type `{}`", ty.name));
        match ty.kind() {
            _ if self.depth > DEEPEST => return Err(format!("the value is nested more than {DEEPEST} deep")),
            Kind::Bool => put(data, at, self.word(|word| word.parse::<bool>().ok()).ok_or(wanted)?.into(), 1),
            Kind::Char => put(data, at, self.quoted('\'')?.parse::<char>().map_err(|_| wanted)?.into(), 4),
            &Kind::Number(number) => put(data, at, self.word(|word| bits(word, number)).ok_or(wanted)?, number.size()),
            Kind::Text => {
                let text = self.quoted('"')?;
                let header = [0, text.len() as u32].map(u32::to_le_bytes);
                link(data, at, Literal::plain([header.as_flattened(), text.as_bytes()].concat()));
            }
            &Kind::Array { element, len } => {
                let (element, wrong_count) = (ty.part(element), format!("a `{}` has {len} elements", ty.name));
                self.expect("[")?;
                let item = |this: &mut Self, index| match index < len {
                    true => this.value(data, at + index * element.size, element),
                    false => Err(wrong_count.clone()),
                };
                if self.items("]", item)? != len {
                    return Err(wrong_count);
                }
            }
            &Kind::List { element, .. } => {
                self.expect("[")?;
                let element = ty.part(element);
                link(data, at, self.list("]", element.size, |this, data, at| this.value(data, at, element))?);
            }
            Kind::Record { fields, .. } => {
                self.word(|word| ty.name.split('<').next().filter(|&name| name == word));
                self.fields(data, at, ty, fields)?;
            }
            Kind::Choice { tag, variants } => {
                let named =
                    self.word(|word| variants.iter().find(|variant| word.rsplit('.').next() == Some(&variant.name)));
                let bare = variants.last().filter(|_| ty.name.starts_with('?'));
                let variant = named.or(bare).ok_or(wanted)?;
                put(data, at, variant.bits, tag.size());
                match (named, &variant.fields[..]) {
                    (_, []) => {}
                    (None, [content]) => self.value(data, at + content.offset, ty.part(content.shape))?,
                    (_, fields) => self.fields(data, at, ty, fields)?,
                }
            }
            Kind::Object(object) => {
                let mut content = blank(object.size);
                match (&object.role, object.fields.first()) {
                    (Role::Map(_), _) => content = self.map(ty, true)?,
                    (Role::Set, Some(map)) => link(&mut content, map.offset, self.map(ty.part(map.shape), false)?),
                    (_, only) => only
                        .into_iter()
                        .try_for_each(|only| self.value(&mut content, only.offset, ty.part(only.shape)))?,
                }
                link(data, at, content);
            }
            Kind::Closure | Kind::Boxed => return Err(format!("a `{}` cannot be written as text", ty.name)),
        }
        self.depth -= 1;
        Ok(())
    }

    fn list(
        &mut self,
        close: &str,
        size: u32,
        mut item: impl FnMut(&mut Self, &mut Data, u32) -> Parsed,
    ) -> Parsed<Data> {
        let mut elements = blank(0);
        let len = self.items(close, |this, index| {
            elements.bytes.resize(((index + 1) * size) as usize, 0);
            item(this, &mut elements, index * size)
        })?;
        Ok(list(len, elements))
    }

    /// A set is a map with no values.
    fn map(&mut self, ty: Type, has_values: bool) -> Parsed<Data> {
        let (Some((entries, entry, [key, value])), Kind::Object(object)) = (ty.entries(), ty.kind()) else {
            return Err(self.expected("a map"));
        };
        let (mut map, mut keys) = (blank(object.size), rustc_hash::FxHashSet::default());
        self.expect(if has_values { "{" } else { "[" })?;
        let list_of_entries = self.list(if has_values { "}" } else { "]" }, entry.size, |this, data, at| {
            let (start, mut alone) = (this.rest, blank(ty.part(key.shape).size));
            this.value(&mut alone, 0, ty.part(key.shape))?;
            this.rest = start;
            if !keys.insert(alone) {
                return Err(this.expected("a key that has not been given yet"));
            }
            // Any hash but zero, which marks a removed entry. The program works out the true one.
            put(data, at, 1, 4);
            this.value(data, at + key.offset, ty.part(key.shape))?;
            if has_values {
                this.expect(":").and_then(|()| this.value(data, at + value.offset, ty.part(value.shape)))
            } else {
                Ok(())
            }
        })?;
        put(&mut map, CONTENT, keys.len() as u64, 4);
        link(&mut map, entries.offset, list_of_entries);
        object.fields.last().inspect(|index| link(&mut map, index.offset, list(0, blank(0))));
        Ok(map)
    }

    /// In brackets and in order, or in braces and by name.
    fn fields(&mut self, data: &mut Data, at: u32, ty: Type, fields: &[Field]) -> Parsed {
        let (is_named, mut missing) = (self.eat("{"), Vec::from_iter(fields));
        if !is_named {
            self.expect("(")?;
        }
        self.items(if is_named { "}" } else { ")" }, |this, _| {
            let position = match is_named {
                true => {
                    this.word(|word| missing.iter().position(|field| *field.name == *word)).filter(|_| this.eat(":"))
                }
                false => (!missing.is_empty()).then_some(0),
            };
            let field = missing.remove(position.ok_or_else(|| this.expected(&format!("a field of `{}`", ty.name)))?);
            this.value(data, at + field.offset, ty.part(field.shape))
        })?;
        missing.first().map_or(Ok(()), |field| Err(format!("the field `{}` is missing", field.name)))
    }
}

pub(super) fn bits(word: &str, number: Number) -> Option<u64> {
    let word = word.replace('_', "");
    match number {
        Number::Float => word.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Number::Double => word.parse().ok().map(f64::to_bits),
        Number::Int { bits, signed } => {
            let (sign, digits) = word.strip_prefix('-').map_or((1, &*word), |digits| (-1, digits));
            let prefixed =
                [("0x", 16), ("0b", 2), ("0o", 8)].into_iter().find(|(prefix, _)| digits.starts_with(prefix));
            let (digits, radix) = prefixed.map_or((digits, 10), |(_, radix)| (&digits[2..], radix));
            let (value, span) = (i128::from(u64::from_str_radix(digits, radix).ok()?) * sign, 1i128 << bits);
            (if signed { -span / 2..span / 2 } else { 0..span }).contains(&value).then_some(value as u64)
        }
    }
}
