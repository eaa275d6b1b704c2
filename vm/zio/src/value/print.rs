//! The printed form, and the pretty layout.

use std::fmt::Write;

use autolive_syntax::zio::write_quoted;

use super::Value;
use crate::deep;
use crate::vm::{Outcome, Vm};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// A string that is not inside a collection is written bare.
    Display,
    Printed,
    /// One line that reads back.
    Readable,
    Pretty,
}

/// The elements of a collection, each with its key if that is a map.
type Rows = Box<dyn Iterator<Item = (Option<Value>, Value)>>;

impl Vm {
    /// The values must be reachable, since this may call `print-object`.
    pub(crate) fn joined(&mut self, values: &[Value], separator: &str, style: Style) -> Outcome<String> {
        let mut out = String::new();
        for (index, &value) in values.iter().enumerate() {
            let start = out.len();
            if index > 0 {
                out.push_str(separator);
            }
            match value {
                Value::Str(text) if style == Style::Display => out.push_str(&text),
                _ => self.write(&mut out, value, style, 0)?,
            }
            self.lengthen(start, out.len())?;
        }
        Ok(out)
    }

    pub(crate) fn printed(&mut self, value: Value) -> Outcome<String> {
        self.pinned(&[value], |vm| vm.joined(&[value], "", Style::Printed))
    }

    /// The start of the printed form, for a message.
    pub(crate) fn brief(&mut self, value: Value) -> Outcome<String> {
        const MAX_CHARS: usize = 200;
        let mut text = self.printed(value)?;
        if let Some((end, _)) = text.char_indices().nth(MAX_CHARS) {
            text.replace_range(end.., "...");
        }
        Ok(text)
    }

    fn lengthen(&mut self, from: usize, to: usize) -> Outcome<()> {
        self.check_size(to)?;
        self.spend((to - from) / 16)
    }

    fn write(&mut self, out: &mut String, value: Value, style: Style, indent: usize) -> Outcome<()> {
        let is_atom = |item| !matches!(item, Value::List(_) | Value::Vector(_) | Value::Map(_));
        let (brackets, fits, mut rows): (_, _, Rows) = match value {
            Value::Map(map) => {
                (['{', '}'], map.len() <= 3, Box::new(map.get_ref().iter().map(|(key, value)| (Some(key), value))))
            }
            Value::List(_) | Value::Vector(_) => {
                let brackets = if matches!(value, Value::List(_)) { ['(', ')'] } else { ['[', ']'] };
                let fits = value.items()?.len() <= 5 && value.items()?.all(is_atom);
                (brackets, fits, Box::new(value.items()?.map(|item| (None, item))))
            }
            _ => {
                let start = out.len();
                match self.custom_text(value)? {
                    Some(text) => out.push_str(&text),
                    None => write_atom(out, value, style),
                }
                return self.lengthen(start, out.len());
            }
        };
        let is_broken = style == Style::Pretty && !fits;
        let inner = if is_broken { indent + 2 } else { indent };
        let new_line =
            |out: &mut String, indent| out.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', indent)));
        out.push(brackets[0]);
        let start = out.len();
        deep(|| {
            rows.try_for_each(|(key, item)| {
                if is_broken {
                    new_line(out, inner);
                } else if out.len() > start {
                    out.push(' ');
                }
                self.check_size(out.len())?;
                self.spend(2 + inner / 8)?;
                if let Some(key) = key {
                    self.write(out, key, style, inner)?;
                    out.push(' ');
                }
                self.write(out, item, style, inner)
            })
        })?;
        if is_broken {
            new_line(out, indent);
        }
        out.push(brackets[1]);
        Ok(())
    }
}

/// Writes anything but a collection.
pub(crate) fn write_atom(out: &mut String, value: Value, style: Style) {
    if let Some(name) = value.native_name() {
        return out.extend(["#<native ", name, ">"]);
    }
    let is_readable = style == Style::Readable;
    // Writing to a string cannot fail.
    _ = match value {
        Value::True | Value::False => write!(out, "{}", value.is_true()),
        Value::Int(value) => write!(out, "{value}"),
        Value::Float(bits) => {
            let value = f64::from_bits(bits);
            write!(out, "{value}{}", if is_readable && value.fract() == 0.0 { ".0" } else { "" })
        }
        Value::Char(_) => match value.char().unwrap_or_default() {
            ' ' if is_readable => write!(out, "#\\space"),
            '\n' if is_readable => write!(out, "#\\newline"),
            '\t' if is_readable => write!(out, "#\\tab"),
            other => write!(out, "#\\{other}"),
        },
        Value::Str(text) => return write_quoted(out, &text),
        Value::Keyword(name) => write!(out, ":{}", *name),
        Value::Symbol(ident) => write!(out, "{}", ident.name),
        Value::Closure(closure) => write!(out, "#<function {}>", closure.function.about.params.printed()),
        Value::Macro(object) => {
            write!(
                out,
                "#<macro {} {}>",
                object.definition.name,
                object.definition.params.clone().unwrap_or_default().printed()
            )
        }
        Value::Buffer(buffer) => write!(out, "#<buffer len={}>", buffer.bytes.len()),
        Value::Cell(_) => write!(out, "#<atom>"),
        Value::Condition(condition) => write!(out, "#<condition {}>", condition.name),
        Value::Instance(instance) => write!(out, "#<{}>", instance.class.name),
        Value::Class(class) => write!(out, "#<{}>", class.name),
        Value::Generic(_) => write!(out, "#<GenericFunction>"),
        Value::Nil => write!(out, "nil"),
        _ => write!(out, "#<{}>", value.type_name()),
    };
}
