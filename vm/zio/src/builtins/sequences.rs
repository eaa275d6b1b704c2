//! Lists and vectors.

use super::{Builtin, is, maps, native};
use crate::value::{List, Map, Value};
use crate::vm::{Fault, Outcome, Vm};

const MAX_RANGE: usize = 10_000_000;

pub(super) static TABLE: &[Builtin] = &[
    native("(list x...)", "A list of the arguments.", |vm, all| Ok(vm.heap.list(all))),
    native("(vector x...)", "A vector of the arguments.", |vm, all| Ok(vm.heap.vector(all.iter().copied()))),
    native("(list? x)", "Whether x is a list.", is!(Value::List(_))),
    native("(vector? x)", "Whether x is a vector.", is!(Value::Vector(_))),
    native("(cons x list)", "The list with x in front.", |vm, a| Ok(Value::List(vm.heap.cons(a[0], list(a[1])?)))),
    native("(car list)", "The first element of a list that is not empty.", |_, a| match a[0] {
        Value::List(list) => list.0.map(|pair| pair.first).ok_or_else(|| Fault::error("car of an empty list")),
        other => Err(Fault::expected("list", other)),
    }),
    native("(cdr list)", "All but the first element, or nil if nothing remains.", |_, a| {
        Ok(list(a[0])?.0.map_or(Value::Nil, |pair| pair.rest.or_nil()))
    }),
    native("(vector-conj v x)", "The vector with x at the end.", |vm, a| match a[0] {
        Value::Vector(_) | Value::Nil => append(vm, a[0], &a[1..]),
        other => Err(Fault::expected("vector", other)),
    }),
    native("(range [start] end [step])", "A vector of the Integers from start up to, but without, end.", range),
    native("(count coll)", "The number of elements, or of characters.", |vm, a| count(vm, a[0]).map(Value::from)),
    native("(empty? coll)", "Whether it has no elements.", |vm, a| Ok((count(vm, a[0])? == 0).into())),
    native("(first s)", "The first element, or nil.", |vm, a| Ok(element(vm, a[0], 0)?.unwrap_or(Value::Nil))),
    native("(second s)", "The second element, or nil.", |vm, a| Ok(element(vm, a[0], 1)?.unwrap_or(Value::Nil))),
    native("(last s)", "The last element, or nil.", |vm, a| {
        Ok(element(vm, a[0], length(a[0])? as i64 - 1)?.unwrap_or(Value::Nil))
    }),
    native("(nth s i)", "An element. Past the end it is nil for a list, and an error for a vector.", |vm, a| {
        match (element(vm, a[0], a[1].int()?)?, a[0]) {
            (None, Value::Vector(vector)) => Err(Fault::out_of_bounds(a[1].int()?, vector.len())),
            (found, _) => Ok(found.unwrap_or(Value::Nil)),
        }
    }),
    native("(rest s)", "All but the first element: cdr for a list, and a vector for a vector.", |vm, a| {
        skip(vm, a[0], 1)
    }),
    native("(drop n s)", "rest, n times.", |vm, a| skip(vm, a[1], clamped(a[0], usize::MAX)?)),
    native("(take n s)", "A list of the first n elements, or nil if there are none.", |vm, a| {
        let taken: Vec<_> = a[1].items()?.take(clamped(a[0], usize::MAX)?).collect();
        Ok(if taken.is_empty() { Value::Nil } else { vm.heap.list(&taken) })
    }),
    native("(slice s from to)", "A part, of the same kind. The bounds are clamped.", |vm, a| {
        let to = clamped(a[2], length(a[0])?)?;
        let from = clamped(a[1], to)?;
        if let Value::Vector(vector) = a[0] {
            return Ok(vector.slice(&mut vm.heap, from, to));
        }
        vm.heap.work(from / 4);
        Ok(vm.heap.list(&a[0].items()?.take(to).skip(from).collect::<Vec<_>>()))
    }),
    native("(conj coll x...)", "Adds at the end of a sequence, or [k v] pairs to a map.", |vm, a| {
        append(vm, a[0], &a[1..])
    }),
    native("(into to from)", "Appends to a vector, puts in front of a list, or adds pairs to a map.", |vm, a| {
        let added = match a[1] {
            Value::Map(map) => map.iter().map(|(key, value)| vm.heap.vector([key, value])).collect(),
            other => gather(vm, &[other])?,
        };
        match a[0] {
            Value::List(list) => Ok(vm.heap.reverse_onto(added.into_iter().rev(), list)),
            other => append(vm, other, &added),
        }
    }),
    native("(concat s...)", "A list of the elements of all the sequences.", |vm, all| {
        gather(vm, all).map(|items| vm.heap.list(&items))
    }),
    native("(reverse s)", "A list of the elements, last first.", |vm, a| {
        Ok(vm.heap.reverse_onto(a[0].items()?, List(None)))
    }),
    native("(unique s)", "A vector of the first occurrences.", |vm, a| {
        let mut seen = Map::EMPTY;
        a[0].items()?.for_each(|item| seen.insert(&mut vm.heap, item, Value::True));
        vm.heap.work(length(a[0])?);
        Ok(vm.heap.vector(seen.iter().map(|(item, _)| item).collect::<Vec<_>>()))
    }),
    native("(%concat-vector s...)", "", |vm, all| gather(vm, all).map(|items| vm.heap.vector(items))),
    native("(%reverse-onto s list)", "", |vm, a| Ok(vm.heap.reverse_onto(a[0].items()?, list(a[1])?))),
    native("(%elements s)", "", |vm, a| match a[0] {
        Value::Vector(_) => Ok(a[0]),
        other => Ok(vm.heap.vector(other.items()?)),
    }),
];

fn list(value: Value) -> Outcome<List> {
    match value {
        Value::List(list) => Ok(list),
        Value::Nil => Ok(List(None)),
        _ => Err(Fault::expected("list", value)),
    }
}

pub(super) fn length(sequence: Value) -> Outcome<usize> {
    if let Value::Vector(vector) = sequence { Ok(vector.len()) } else { Ok(sequence.items()?.len()) }
}

fn count(vm: &Vm, collection: Value) -> Outcome<usize> {
    match collection {
        Value::Map(map) => Ok(map.len()),
        Value::Str(text) => {
            vm.heap.work(text.len() / 256);
            Ok(text.chars().count())
        }
        _ => length(collection).map_err(|_| Fault::expected("collection or string", collection)),
    }
}

pub(super) fn element(vm: &Vm, sequence: Value, index: i64) -> Outcome<Option<Value>> {
    let index = usize::try_from(index).unwrap_or(usize::MAX);
    if let Value::Vector(vector) = sequence {
        return Ok(vector.get(index));
    }
    let mut items = sequence.items()?;
    Ok((index < items.len()).then(|| vm.heap.work(index / 4)).and_then(|()| items.nth(index)))
}

fn clamped(index: Value, max: usize) -> Outcome<usize> {
    Ok(usize::try_from(index.int()?).unwrap_or(0).min(max))
}

fn skip(vm: &mut Vm, sequence: Value, count: usize) -> Outcome {
    let total = length(sequence)?;
    Ok(match sequence {
        _ if count == 0 => sequence,
        Value::Vector(vector) => vector.slice(&mut vm.heap, count.min(total), total),
        _ => {
            vm.heap.work(count.min(total) / 4);
            List(list(sequence)?.pairs().nth(count)).or_nil()
        }
    })
}

/// The elements of all the sequences.
pub(super) fn gather(vm: &mut Vm, sequences: &[Value]) -> Outcome<Vec<Value>> {
    let total =
        sequences.iter().try_fold(0usize, |total, &sequence| length(sequence).map(|n| total.saturating_add(n)))?;
    vm.check_length(total)?;
    let mut all = Vec::with_capacity(total);
    sequences.iter().try_for_each(|sequence| sequence.items().map(|items| all.extend(items)))?;
    Ok(all)
}

fn append(vm: &mut Vm, collection: Value, more: &[Value]) -> Outcome {
    match collection {
        Value::Nil => Ok(vm.heap.vector(more.iter().copied())),
        Value::Vector(vector) => {
            vm.check_size((vector.len() + more.len()) * size_of::<Value>())?;
            Ok(vector.appended(&mut vm.heap, more.iter().copied()))
        }
        Value::List(_) => Ok(vm.heap.list(&collection.items()?.chain(more.iter().copied()).collect::<Vec<_>>())),
        Value::Map(map) => {
            let entries = more.iter().map(|&pair| maps::entry(pair)).collect::<Outcome<Vec<_>>>()?;
            Ok(Map::clone(&map).with(&mut vm.heap, entries))
        }
        _ => Err(Fault::expected("list, vector or map", collection)),
    }
}

fn range(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let (start, end) = match arguments {
        [start, end, ..] => (start.int()?, end.int()?),
        _ => (0, arguments[0].int()?),
    };
    let step = arguments.get(2).map_or(Ok(1), |step| step.int())?;
    if step == 0 {
        return Err(Fault::error("the step of a range cannot be zero"));
    }
    let count = if (end > start) == (step > 0) { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    if count > MAX_RANGE as u64 {
        return Err(Fault::error(format!("range is too long: {count} elements, and the limit is {MAX_RANGE}")));
    }
    vm.check_length(count as usize)?;
    Ok(vm.heap.vector((0..count as usize).map(|index| Value::Int(start.wrapping_add(step.wrapping_mul(index as i64))))))
}
