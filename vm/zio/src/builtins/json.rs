//! JSON.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Builtin, native, text};
use crate::heap::Heap;
use crate::value::Value;
use crate::vm::{Fault, Outcome, Vm};

/// What `serde_json` reads.
const MAX_DEPTH: usize = 127;

pub(super) static TABLE: &[Builtin] = &[
    native("(json-parse s)", "The value of a JSON text. Objects become maps with strings as keys.", |vm, a| {
        let text = text::scanned(vm, a[0])?;
        vm.check_length(text.len() * 2)?;
        let json = serde_json::from_str(text).map_err(|error| Fault::error(format!("parse error in JSON: {error}")))?;
        Ok(value_of(&mut vm.heap, json))
    }),
    native("(json-stringify x)", "Compact JSON, with sorted keys.", |vm, a| {
        let text = Writer { vm, bytes: 0 }.json(a[0], 0, false)?.to_string();
        Ok(vm.heap.string(text))
    }),
];

fn value_of(heap: &mut Heap, json: Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => value.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Value::Int),
        Json::String(text) => heap.string(text),
        Json::Array(items) => {
            let items: Vec<_> = items.into_iter().map(|item| value_of(heap, item)).collect();
            heap.vector(items)
        }
        Json::Object(fields) => match (fields.len(), fields.get("$keyword"), fields.get("$symbol")) {
            (1, Some(Json::String(name)), _) => heap.keyword(name),
            (1, _, Some(Json::String(name))) => heap.symbol(name),
            _ => {
                let flat: Vec<_> =
                    fields.into_iter().flat_map(|(key, value)| [heap.string(key), value_of(heap, value)]).collect();
                heap.map(&flat)
            }
        },
    }
}

struct Writer<'a> {
    vm: &'a mut Vm,
    /// Roughly the size of the tree so far.
    bytes: usize,
}

impl Writer<'_> {
    fn json(&mut self, value: Value, depth: usize, is_field: bool) -> Outcome<Json> {
        let bytes = 2 * size_of::<Json>() + value.name().map_or(0, |text| text.len());
        self.bytes += bytes;
        self.vm.check_size(self.bytes)?;
        self.vm.spend(bytes / 16)?;
        let refuse = |what: &str| Fault::error(format!("cannot write {what} as JSON"));
        Ok(match value {
            _ if depth > MAX_DEPTH => return Err(refuse("data nested so deep")),
            Value::Nil => Json::Null,
            Value::True | Value::False => value.is_true().into(),
            Value::Int(value) => value.into(),
            Value::Float(_) => {
                serde_json::Number::from_f64(value.float()?).ok_or_else(|| refuse("a non-finite number"))?.into()
            }
            Value::Char(_) => value.char()?.to_string().into(),
            Value::Keyword(_) | Value::Symbol(_) if is_field => {
                Json::from_iter([(format!("${}", value.type_name()), value.name()?.as_str())])
            }
            Value::Str(_) | Value::Keyword(_) | Value::Symbol(_) => value.name()?.as_str().into(),
            Value::List(_) | Value::Vector(_) => {
                Json::Array(value.items()?.map(|item| self.json(item, depth + 1, false)).collect::<Outcome<_>>()?)
            }
            Value::Map(map) => {
                let mut fields = BTreeMap::new();
                for (key, field) in map.iter() {
                    let (Value::Str(name) | Value::Keyword(name)) = key else {
                        return Err(Fault::expected("string or keyword as a JSON key", key));
                    };
                    self.json(key, depth, false)?;
                    if name.starts_with('$')
                        || fields.insert(name.to_string(), self.json(field, depth + 1, true)?).is_some()
                    {
                        return Err(refuse(&format!("the reserved or duplicate key {}", *name)));
                    }
                }
                Json::from_iter(fields)
            }
            _ => return Err(refuse(&format!("a value of type {}", value.type_name()))),
        })
    }
}
