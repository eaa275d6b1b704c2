//! Between the program's values and Zio's.

use autolive_ir::shape::{Field, Kind, Number, Role, Type};
use autolive_zio::Value;

use super::parse::{DEEPEST, bits};
use crate::interface::number;

/// A `u64` keeps its bits.
pub(crate) fn of_number(number: Number, bits: u64) -> Value {
    match number {
        Number::Int { bits: width, signed: true } => Value::Int((bits << (64 - width)) as i64 >> (64 - width)),
        Number::Int { bits: width, .. } => Value::Int((bits & u64::MAX >> (64 - width)) as i64),
        // By way of its text, so that 0.1 does not gain digits.
        Number::Float => Value::Float(f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN)),
        Number::Double => Value::Float(f64::from_bits(bits)),
    }
}

/// These two take a type that can cross to firmware, as Auto spells it.
pub(crate) fn from_bits(ty: &str, bits: u64) -> Value {
    match number(ty) {
        Some(_) if ty == "bool" => Value::Bool(bits as u8 != 0),
        Some(number) => of_number(number, bits),
        None => Value::Nil,
    }
}

/// Anything will do for `void`.
pub(crate) fn to_bits(ty: &str, value: &Value) -> Result<u64, String> {
    let found = match (number(ty), value) {
        _ if ty == "void" => Some(0),
        (_, &Value::Bool(truth)) if ty == "bool" => Some(truth.into()),
        (Some(number), _) if ty != "bool" => number_text(number, value).and_then(|text| bits(&text, number)),
        _ => None,
    };
    found.ok_or_else(|| format!("must be of the type `{ty}`, and is {}", describe(value)))
}

fn number_text(number: Number, value: &Value) -> Option<String> {
    match (number, value) {
        (Number::Int { bits: 64, signed: false }, &Value::Int(whole)) => Some((whole as u64).to_string()),
        (_, Value::Int(whole)) => Some(whole.to_string()),
        (Number::Float | Number::Double, Value::Float(float)) => Some(format!("{float:?}")),
        _ => None,
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(whole) => whole.to_string(),
        Value::Float(float) => format!("{float:?}"),
        Value::Keyword(name) => format!(":{name}"),
        Value::Char(_) => "a character".into(),
        Value::Str(_) => "a string".into(),
        Value::Symbol(_) => "a symbol".into(),
        Value::List(_) | Value::Vector(_) | Value::F64Buffer(_) => "a sequence".into(),
        Value::Map(_) => "a map".into(),
        Value::Opaque(opaque) => format!("a value of the type {}", opaque.type_name()),
    }
}

/// As `parse` reads it, which then finds what is missing or out of range.
pub(crate) fn to_text(value: &Value, ty: Type, depth: u32) -> Result<String, String> {
    let inner = |value, ty| to_text(value, ty, depth + 1);
    let quoted = |text: &str, quote: char| {
        format!("{quote}{}{quote}", text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}")))
    };
    let listed = |parts: Result<Vec<String>, String>, [open, close]: [char; 2]| {
        Ok(format!("{open}{}{close}", parts?.join(", ")))
    };
    let items = if let Value::List(items) | Value::Vector(items) = value { Some(items) } else { None };
    let named = |fields: &[Field], content: &Value| match content {
        Value::Map(entries) => {
            let entry = |(key, value): &(Value, Value)| {
                let field = fields.iter().find(|field| matches!(key, Value::Keyword(name) if **name == *field.name));
                let field = field.ok_or_else(|| format!("`{}` has no field {}", ty.name, describe(key)))?;
                Ok(format!("{}: {}", field.name, to_text(value, ty.part(field.shape), depth + 1)?))
            };
            listed(entries.iter().map(entry).collect(), ['{', '}'])
        }
        Value::List(items) | Value::Vector(items) if items.len() == fields.len() => {
            let parts = items.iter().zip(fields).map(|(item, field)| to_text(item, ty.part(field.shape), depth + 1));
            listed(parts.collect(), ['(', ')'])
        }
        _ => Err(format!("expected the {} fields of `{}`, and found {}", fields.len(), ty.name, describe(content))),
    };
    match (ty.kind(), value) {
        _ if depth > DEEPEST => Err(format!("the value is nested more than {DEEPEST} deep")),
        (Kind::Bool, Value::Bool(truth)) => Ok(truth.to_string()),
        (Kind::Char, Value::Char(character)) => Ok(quoted(&character.to_string(), '\'')),
        (Kind::Text, Value::Str(text)) => Ok(quoted(text, '"')),
        (&Kind::Number(number), _) if let Some(text) = number_text(number, value) => Ok(text),
        (&Kind::Array { element, .. } | &Kind::List { element, .. }, _) if let Some(items) = items => {
            listed(items.iter().map(|item| inner(item, ty.part(element))).collect(), ['[', ']'])
        }
        (Kind::Record { fields, .. }, _) => named(fields, value),
        (Kind::Choice { .. }, Value::Nil) if ty.name.starts_with('?') => Ok("None".into()),
        (Kind::Choice { variants, .. }, _) if let (true, [.., some]) = (ty.name.starts_with('?'), &variants[..]) => {
            Ok(format!("Some{}", named(&some.fields, &Value::Vector(vec![value.clone()]))?))
        }
        (Kind::Choice { variants, .. }, Value::Keyword(name)) if variants.iter().any(|it| *it.name == **name) => {
            Ok(name.clone())
        }
        (Kind::Choice { variants, .. }, Value::Map(entries))
            if let [(Value::Keyword(name), content)] = &entries[..]
                && let Some(variant) = variants.iter().find(|it| *it.name == **name) =>
        {
            Ok(format!("{name}{}", named(&variant.fields, content)?))
        }
        (Kind::Object(_), Value::Map(entries)) if let Some((_, entry, [key, value])) = ty.entries() => {
            let pair = |(a, b): &(_, _)| {
                Ok(format!(
                    "{}: {}",
                    to_text(a, entry.part(key.shape), depth + 1)?,
                    to_text(b, entry.part(value.shape), depth + 1)?
                ))
            };
            listed(entries.iter().map(pair).collect(), ['{', '}'])
        }
        (Kind::Object(object), _)
            if let (Role::Set, Some(map), Some(items)) = (&object.role, object.fields.first(), items)
                && let Some((_, entry, [key, _])) = ty.part(map.shape).entries() =>
        {
            listed(items.iter().map(|item| inner(item, entry.part(key.shape))).collect(), ['[', ']'])
        }
        (Kind::Object(object), _) if let (Role::Wrapper, [only]) = (&object.role, &object.fields[..]) => {
            inner(value, ty.part(only.shape))
        }
        _ => Err(format!("expected a value of the type `{}`, and found {}", ty.name, describe(value))),
    }
}
