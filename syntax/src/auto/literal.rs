//! The values of literal tokens.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Suffix {
    None,
    Uint,
    Byte,
    I8,
    Float,
    Double,
}

pub fn integer(text: &str) -> Result<(u64, Suffix), &'static str> {
    let suffixes = [("u8", Suffix::Byte), ("i8", Suffix::I8), ("u", Suffix::Uint)];
    let (text, suffix) = split_suffix(text, &suffixes);
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (text, 10),
    };
    match u64::from_str_radix(&digits.replace('_', ""), radix) {
        Ok(value) => Ok((value, suffix)),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => {
            Err("this number needs more than 64 bits")
        }
        Err(_) => Err("malformed number: the suffixes are `u`, `u8`, `i8`, `f` and `d`"),
    }
}

/// The value at both widths, since rounding twice could differ from rounding once.
pub fn float(text: &str) -> Result<(f32, f64, Suffix), &'static str> {
    let (text, suffix) = split_suffix(text, &[("f", Suffix::Float), ("d", Suffix::Double)]);
    let digits = text.replace('_', "");
    match (digits.parse(), digits.parse()) {
        (Ok(single), Ok(double)) => Ok((single, double, suffix)),
        _ => Err("malformed number: the suffixes of a fraction are `f` and `d`"),
    }
}

fn split_suffix<'a>(text: &'a str, suffixes: &[(&str, Suffix)]) -> (&'a str, Suffix) {
    let found = suffixes.iter().find_map(|&(spelling, suffix)| Some((text.strip_suffix(spelling)?, suffix)));
    found.unwrap_or((text, Suffix::None))
}

pub fn character(text: &str) -> Result<char, &'static str> {
    let inner = text[1..].strip_suffix('\'').ok_or("this character has no closing `'`")?;
    let mut chars = inner.chars();
    match (chars.next(), chars.next(), chars.next()) {
        (Some('\\'), Some(letter), None) => escape(letter, '\'').ok_or("the escapes are \\n \\t \\r \\0 \\\\ and \\'"),
        (Some(only), None, _) if only != '\\' => Ok(only),
        _ => Err("single quotes hold exactly one character; text goes in double quotes"),
    }
}

/// The content of a whole string token.
pub fn string(text: &str) -> String {
    let between =
        |open: &str, close: &str| text.strip_prefix(open).map(|rest| rest.strip_suffix(close).unwrap_or(rest));
    match between("c\"", "\"") {
        Some(raw) => raw.to_owned(),
        None => unescape(between("\"\"\"", "\"\"\"").or(between("\"", "\"")).unwrap_or(text), true, false),
    }
}

/// The content of a text piece of an interpolated string that was opened by `opener`.
pub fn format_text(opener: &str, text: &str) -> String {
    unescape(text, opener != "`", true)
}

fn unescape(text: &str, escapes: bool, interpolated: bool) -> String {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(next) = chars.next() {
        match (next, chars.peek().copied()) {
            ('\\', Some(letter)) if escapes => {
                chars.next();
                match escape(letter, '"').or((interpolated && letter == '$').then_some('$')) {
                    Some(meant) => out.push(meant),
                    None => out.extend(['\\', letter]),
                }
            }
            ('{', Some('{')) | ('}', Some('}')) if interpolated => out.extend(chars.next()),
            _ => out.push(next),
        }
    }
    out
}

fn escape(letter: char, quote: char) -> Option<char> {
    match letter {
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        '0' => Some('\0'),
        _ => (letter == '\\' || letter == quote).then_some(letter),
    }
}
