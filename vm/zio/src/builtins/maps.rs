//! Maps, and lookup in any collection.

use super::{Builtin, is, native, sequences, zio};
use crate::value::{Map, Value};
use crate::vm::{Fault, Outcome, Vm};

pub(super) static TABLE: &[Builtin] = &[
    native("(%map x...)", "", |vm, all| Ok(vm.heap.map(all))),
    native("(map? x)", "Whether x is a map.", is!(Value::Map(_))),
    native("(set x...)", "A map from each argument to true.", |vm, all| {
        Ok(Map::EMPTY.with(&mut vm.heap, all.iter().map(|&member| (member, Value::True))))
    }),
    native("(get coll key [default])", "Looks up a key or an index. A miss with no default is an error.", |vm, a| {
        find(vm, a[0], a[1])?.or(a.get(2).copied()).ok_or_else(|| miss(vm, a[0], a[1]))
    }),
    native("(get-in coll keys [default])", "get, for each key in turn.", |vm, a| {
        let mut found = a[0];
        for key in a[1].items()? {
            vm.heap.work(1);
            match find(vm, found, key)? {
                Some(inner) => found = inner,
                None => return a.get(2).copied().ok_or_else(|| miss(vm, found, key)),
            }
        }
        Ok(found)
    }),
    native("(put coll key value)", "The map with the entry, or the vector with the index replaced.", |vm, a| {
        put(vm, a[0], a[1], a[2])
    }),
    native("(assoc coll key-and-value...)", "put, for each key and value.", |vm, a| match a[1..].as_chunks() {
        (pairs, []) => pairs.iter().try_fold(a[0], |collection, &[key, value]| put(vm, collection, key, value)),
        _ => Err(Fault::error("assoc needs an even number of keys and values")),
    }),
    native("(assoc-in coll keys value)", "put, at the end of a path. Missing levels become maps.", |vm, a| {
        let (mut levels, mut inner) = (Vec::new(), a[0]);
        for key in a[1].items()? {
            levels.push((inner, key));
            inner = find(vm, inner, key)?.unwrap_or(Value::Nil);
        }
        levels.into_iter().rev().try_fold(a[2], |value, (collection, key)| put(vm, collection, key, value))
    }),
    native("(dissoc m key...)", "The map without the keys.", |vm, a| {
        let mut map = map(&a[0])?.clone();
        a[1..].iter().for_each(|&key| map.remove(&mut vm.heap, key));
        Ok(map.finish(&mut vm.heap))
    }),
    native("(keys m)", "A vector of the keys, oldest first.", |vm, a| column(vm, a[0], |(key, _)| key)),
    native("(vals m)", "A vector of the values, oldest first.", |vm, a| column(vm, a[0], |(_, value)| value)),
    zio(
        "(reduce-kv f init m)",
        "Folds (f result key value) over the entries.",
        "(fn [f init m] (reduce (fn [result key] (f result key (get m key))) init (keys m)))",
    ),
    zio(
        "(update coll key f x...)",
        "Puts f of the key's value, or of nil, and the other arguments.",
        "(fn [coll key f & more] (put coll key (apply f (get coll key nil) more)))",
    ),
];

fn map(value: &Value) -> Outcome<&Map> {
    match value {
        Value::Map(map) => Ok(map),
        Value::Nil => {
            const EMPTY: &Map = &Map::EMPTY;
            Ok(EMPTY)
        }
        _ => Err(Fault::expected("map", *value)),
    }
}

fn column(vm: &mut Vm, value: Value, part: fn((Value, Value)) -> Value) -> Outcome {
    Ok(vm.heap.vector(map(&value)?.iter().map(part).collect::<Vec<_>>()))
}

/// The parts of a `[key value]`.
pub(super) fn entry(pair: Value) -> Outcome<(Value, Value)> {
    let mut items = pair.items().ok().filter(|items| items.len() == 2).into_iter().flatten();
    items.next().zip(items.next()).ok_or_else(|| Fault::expected("a [key value] pair", pair))
}

fn find(vm: &Vm, collection: Value, key: Value) -> Outcome<Option<Value>> {
    match collection {
        Value::Map(map) => Ok(map.get(&vm.heap, key)),
        Value::Nil => Ok(None),
        Value::List(_) | Value::Vector(_) => sequences::element(vm, collection, key.int()?),
        _ => Err(Fault::expected("list, vector or map", collection)),
    }
}

fn miss(vm: &mut Vm, collection: Value, key: Value) -> Fault {
    match (sequences::length(collection), key) {
        (Ok(length), Value::Int(index)) => Fault::out_of_bounds(index, length),
        _ => vm.brief(key).map_or_else(|fault| fault, |key| Fault::error(format!("key not found in map: {key}"))),
    }
}

fn put(vm: &mut Vm, collection: Value, key: Value, value: Value) -> Outcome {
    let Value::Vector(vector) = collection else {
        return Ok(map(&collection)?.clone().with(&mut vm.heap, [(key, value)]));
    };
    let index = usize::try_from(key.int()?).ok().filter(|&index| index < vector.len());
    index.map(|index| vector.replaced(&mut vm.heap, index, value)).ok_or_else(|| miss(vm, collection, key))
}
