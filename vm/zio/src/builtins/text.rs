//! Strings, names, characters and byte buffers; and the questions about a value's type.

use std::cell::Cell;

use super::{Builtin, is, native};
use crate::code::unwritable;
use crate::heap::Heap;
use crate::value::{Buffer, Style, Value};
use crate::vm::{Fault, Outcome, Vm};

pub(super) static TABLE: &[Builtin] = &[
    native("(type x)", "A keyword for the type of x.", |vm, a| Ok(vm.heap.keyword(a[0].type_name()))),
    native("(nil? x)", "Whether x is nil.", is!(Value::Nil)),
    native("(some? x)", "Whether x is not nil.", |_, a| Ok((!matches!(a[0], Value::Nil)).into())),
    native("(boolean? x)", "Whether x is true or false.", is!(Value::True | Value::False)),
    native("(string? x)", "Whether x is a string.", is!(Value::Str(_))),
    native("(char? x)", "Whether x is a character.", is!(Value::Char(_))),
    native("(symbol? x)", "Whether x is a symbol.", is!(Value::Symbol(_))),
    native("(keyword? x)", "Whether x is a keyword.", is!(Value::Keyword(_))),
    native("(keyword x)", "The keyword of that name.", |vm, a| Ok(vm.heap.keyword(a[0].name()?.clone()))),
    native("(symbol x)", "The symbol of that name.", |vm, a| Ok(vm.heap.symbol(a[0].name()?.clone()))),
    native("(name x)", "The name of a symbol or a keyword.", |vm, a| Ok(vm.heap.string(a[0].name()?.clone()))),
    native("(gensym [prefix])", "A new symbol, which cannot be written in source.", |vm, a| {
        let prefix = a.first().map_or(Ok("g"), |prefix| prefix.name().map(|name| name.as_str()))?;
        Ok(vm.heap.symbol(unwritable(prefix, vm.family.fresh_name())))
    }),
    native("(char->integer c)", "The Unicode scalar value.", |_, a| Ok((a[0].char()? as usize).into())),
    native("(integer->char i)", "The character with that scalar value.", |_, a| {
        let scalar = a[0].int()?;
        let character = u32::try_from(scalar).ok().and_then(char::from_u32);
        character.map(Value::from).ok_or_else(|| Fault::error(format!("{scalar} is not a Unicode scalar value")))
    }),
    native("(char=? a b)", "Whether two characters are the same.", |_, a| Ok((a[0].char()? == a[1].char()?).into())),
    native("(str x...)", "The arguments as text, joined.", |vm, all| join(vm, all, "", Style::Display)),
    native("(pr-str x...)", "One line of text that reads back.", |vm, all| join(vm, all, " ", Style::Readable)),
    native("(str-join separator x...)", "The other arguments as text, joined by the separator.", |vm, a| {
        join(vm, &a[1..], a[0].str()?, Style::Display)
    }),
    native("(str-split separator s)", "A vector of the parts, the empty ones included.", |vm, a| {
        let parts = scanned(vm, a[1])?.split(scanned(vm, a[0])?);
        vm.check_length(parts.clone().count() * 4)?;
        let parts: Vec<_> = parts.map(|part| vm.heap.string(part)).collect();
        Ok(vm.heap.vector(parts))
    }),
    native("(str-trim s)", "Without the whitespace at either end.", |vm, a| {
        Ok(vm.heap.string(scanned(vm, a[0])?.trim()))
    }),
    native("(str-contains? s part)", "Whether the part occurs in s.", |vm, a| {
        Ok(scanned(vm, a[0])?.contains(scanned(vm, a[1])?).into())
    }),
    native("(str-starts-with? s part)", "Whether s starts with the part.", |vm, a| {
        Ok(a[0].str()?.starts_with(scanned(vm, a[1])?).into())
    }),
    native("(str-ends-with? s part)", "Whether s ends with the part.", |vm, a| {
        Ok(a[0].str()?.ends_with(scanned(vm, a[1])?).into())
    }),
    native("(subs s start [end])", "The characters from start up to, but without, end.", subs),
    native("(bytes source)", "A mutable buffer: of so many zeros, of a string, or of a sequence.", bytes),
    native("(buffer-length b)", "The number of bytes.", |_, a| Ok(buffer(&a[0])?.len().into())),
    native("(buffer-get b i)", "A byte.", |_, a| Ok(Value::Int(byte(&a[0], a[1])?.get().into()))),
    native("(buffer-set! b i n)", "Stores the low 8 bits of n.", |vm, a| {
        vm.check_mutable(a[0])?;
        byte(&a[0], a[1])?.set(a[2].int()? as u8);
        Ok(Value::Nil)
    }),
];

fn join(vm: &mut Vm, values: &[Value], separator: &str, style: Style) -> Outcome {
    vm.joined(values, separator, style).map(|text| vm.heap.string(text))
}

/// A string that is about to be read through.
pub(super) fn scanned<'a>(vm: &Vm, value: Value) -> Outcome<&'a str> {
    let text = value.str()?;
    vm.heap.work(text.len() / Heap::BYTES_PER_STEP);
    Ok(text)
}

fn subs(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let text = scanned(vm, arguments[0])?;
    let offset = |index: Value| {
        let (index, mut starts) = (index.int()?, text.char_indices().map(|(at, _)| at).chain([text.len()]));
        let found = usize::try_from(index).ok().and_then(|index| starts.nth(index));
        found.ok_or_else(|| Fault::out_of_bounds(index, text.chars().count()))
    };
    let part = text.get(offset(arguments[1])?..arguments.get(2).map_or(Ok(text.len()), |&end| offset(end))?);
    Ok(vm.heap.string(part.ok_or_else(|| Fault::error("index out of bounds: the end is before the start"))?))
}

fn bytes(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let bytes = match arguments[0] {
        Value::Int(size) => {
            let size = usize::try_from(size).map_err(|_| Fault::error("the size of a buffer must be non-negative"))?;
            vm.check_length(size / size_of::<Value>())?;
            vec![Cell::new(0); size]
        }
        Value::Str(text) => text.bytes().map(Cell::new).collect(),
        other => {
            vm.heap.work(other.items()?.len() / 4);
            other.items()?.map(|item| Ok(Cell::new(item.int()? as u8))).collect::<Outcome<_>>()?
        }
    };
    let buffer = Value::Buffer(vm.heap.add(Buffer { bytes }));
    Ok(vm.note_mutable(buffer))
}

fn buffer(value: &Value) -> Outcome<&[Cell<u8>]> {
    if let Value::Buffer(buffer) = value { Ok(&buffer.bytes) } else { Err(Fault::expected("buffer", *value)) }
}

fn byte(value: &Value, index: Value) -> Outcome<&Cell<u8>> {
    let (bytes, index) = (buffer(value)?, index.int()?);
    usize::try_from(index)
        .ok()
        .and_then(|index| bytes.get(index))
        .ok_or_else(|| Fault::out_of_bounds(index, bytes.len()))
}
