//! Lays out expanded code for reading.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::code::{Code, Datum, Ident, Shape, unwritable};
use crate::deep;
use crate::expand::Variable;
use crate::heap::Heap;
use crate::value::{Style, write_atom};

const WIDTH: usize = 80;
/// Deeper code is indented no further, or the text would grow with the square of the depth.
const MAX_INDENT: usize = 120;

/// A variable that a template binds gets a number, if its name also stands for something else in the code.
pub(super) fn layout(code: &Code, variables: &[Variable]) -> String {
    let mut symbols = FxHashMap::<_, Vec<_>>::default();
    code.descendants().filter_map(Code::ident).for_each(|ident| symbols.entry(&ident.name).or_default().push(ident));
    symbols.retain(|_, namesakes| namesakes.iter().any(|other| !other.is_same(namesakes[0])));
    let (mut numbers, mut counts) = (FxHashMap::default(), FxHashMap::default());
    for ident in variables.iter().map(|variable| &variable.ident).filter(|ident| symbols.contains_key(&ident.name)) {
        if let Some(key) = key(ident) {
            numbers
                .entry(key)
                .or_insert_with(|| *counts.entry(&ident.name).and_modify(|count| *count += 1).or_insert(1));
        }
    }
    let mut printer = Printer { out: String::new(), heap: Heap::default(), numbers };
    printer.write(code, Some(0));
    printer.out
}

/// The name of an identifier that a template introduced, and the address of that expansion.
fn key(ident: &Ident) -> Option<(SmolStr, usize)> {
    Some((ident.name.clone(), Arc::as_ptr(ident.marks.last()?).addr()))
}

struct Printer {
    out: String,
    heap: Heap,
    numbers: FxHashMap<(SmolStr, usize), u64>,
}

impl Printer {
    /// With no `indent`, it stays on one line.
    fn write(&mut self, code: &Code, indent: Option<usize>) {
        let Datum::Group(shape, items) = &code.datum else {
            if let Some(hint) = code.ident().and_then(|ident| ident.hint.as_ref()) {
                self.out.extend(["^", hint, " "]);
            }
            return match code.ident().and_then(key).and_then(|key| self.numbers.get_key_value(&key)) {
                Some(((name, _), &number)) => self.out.push_str(&unwritable(name, number)),
                None => write_atom(&mut self.out, self.heap.value_of(code, None), Style::Readable),
            };
        };
        let start = self.out.len();
        if let Some(indent) = indent.filter(|_| (code.size as usize) < WIDTH) {
            self.write(code, None);
            if indent + self.out.len() - start <= WIDTH {
                return;
            }
            self.out.truncate(start);
        }
        // The items that share the first line, those on each later one, and how far those are indented.
        let (brackets, first, each, step) = match (shape, items.first().and_then(Code::ident).map(|head| &*head.name)) {
            (Shape::List, Some("defn" | "defmacro" | "defmethod")) => (['(', ')'], 3, 1, 2),
            (Shape::List, Some("do" | "cond" | "try")) => (['(', ')'], 1, 1, 2),
            (Shape::List, Some(_)) => (['(', ')'], 2, 1, 2),
            (Shape::List, None) => (['(', ')'], 1, 1, 1),
            (Shape::Vector, _) => (['[', ']'], 2, 2, 1),
            (Shape::Map, _) => (['{', '}'], 2, 2, 1),
        };
        self.out.push(brackets[0]);
        for (index, item) in items.iter().enumerate() {
            match indent {
                Some(indent) if index >= first && (index - first) % each == 0 => {
                    self.out.push('\n');
                    self.out.extend(std::iter::repeat_n(' ', (indent + step).min(MAX_INDENT)));
                }
                _ if index > 0 => self.out.push(' '),
                _ => {}
            }
            let column =
                indent.map(|_| self.out.bytes().rev().take(MAX_INDENT).take_while(|&byte| byte != b'\n').count());
            deep(|| self.write(item, column));
        }
        self.out.push(brackets[1]);
    }
}
