//! The runtime services that programs call.
//!
//! Arguments travel as up to four words, the low half of a 64-bit value first.

use core::fmt::{self, Write};

use crate::control::capability;
use crate::memory::Memory;
use crate::ops::Type::{self, F32, F64, I32, I64};

/// In place of an address, sends formatted text to the output.
pub const TO_OUTPUT: u32 = 0;
/// Never part of UTF-8. The output that follows it explains the trap that is about to happen.
pub const TRAP_MESSAGE: u8 = 0xFF;
/// Never part of UTF-8. The output that follows it is the program's result.
pub const RESULT: u8 = 0xFE;

/// Never part of UTF-8. The output that follows it tells of a call to an import that nothing supplies.
pub const IMPORT_CALL: u8 = 0xFD;
/// Never part of UTF-8. The output that follows it is the program's own again.
pub const PLAIN_OUTPUT: u8 = 0xFC;

/// Each argument of an import or an export has a cell of this many bytes. The result goes in the first.
pub const CELL: u32 = 8;

macro_rules! services {
    ($($(#[$doc:meta])* $name:ident($($param:ident),*) $(-> $result:ident)?;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Service { $($(#[$doc])* $name,)* }

        impl Service {
            pub const ALL: &[Service] = &[$(Service::$name,)*];

            pub const fn params(self) -> &'static [Type] {
                match self { $(Service::$name => &[$($param),*],)* }
            }

            pub const fn result(self) -> Option<Type> {
                match self { $(Service::$name => (&[$($result)?] as &[Type]).first().copied(),)* }
            }
        }
    };
}

services! {
    /// Serves the host's request. Loop back edges call it while the attention word is set.
    Poll();
    /// Waits until the given microsecond, serving the host meanwhile.
    Sleep(I64);
    Micros() -> I64;
    /// Masks interrupts, and returns what `Unmask` needs to restore them.
    Mask() -> I32;
    Unmask(I32);
    /// The globals have their values, so exports may be called from now on.
    Open();
    /// `(position in the firmware's table, address of the cells)`
    Import(I32, I32);
    /// `(address, length)`
    Print(I32, I32);
    PrintByte(I32);
    /// `(address, capacity, value)`, giving the length that the whole text needs.
    FormatInt(I32, I32, I64) -> I32;
    FormatUint(I32, I32, I64) -> I32;
    FormatFloat(I32, I32, F32) -> I32;
    FormatDouble(I32, I32, F64) -> I32;
    /// `(address, length)`, giving 0 unless the text is a decimal number.
    ParseFloat(I32, I32) -> F32;
    ParseDouble(I32, I32) -> F64;
    /// `(to, from, length)`; the ranges may overlap.
    Copy(I32, I32, I32);
    /// `(address, length)`
    Clear(I32, I32);
    /// `(left, right, length)`, giving -1, 0 or 1.
    Compare(I32, I32, I32) -> I32;
}

impl Service {
    /// The [capability] that a target must have for it, if any.
    pub const fn needs(self) -> u32 {
        match self {
            Service::FormatFloat | Service::FormatDouble => capability::FLOAT_TEXT,
            Service::ParseFloat | Service::ParseDouble => capability::FLOAT_PARSE,
            _ => 0,
        }
    }

    /// Whether a patch may commit during the call, so that any global may change and the program may be stopped.
    pub const fn is_safe_point(self) -> bool {
        matches!(self, Service::Poll | Service::Sleep)
    }
}

#[inline(always)]
pub const fn join(low: u32, high: u32) -> u64 {
    (high as u64) << 32 | low as u64
}

/// Runs a service that needs only memory and an output. The others are the loader's, and give `None`.
#[inline(always)]
pub fn compute(memory: Memory, service: Service, [a, b, c, d]: [u32; 4], output: &dyn Fn(&[u8])) -> Option<u64> {
    let mut text = Text { memory, address: a, capacity: b, len: 0, output };
    let formatted = match service {
        Service::Poll | Service::Sleep | Service::Micros | Service::Mask | Service::Unmask => return None,
        Service::Open | Service::Import => return None,
        Service::ParseFloat | Service::ParseDouble if !cfg!(feature = "float-parse") => return Some(0),
        Service::FormatFloat | Service::FormatDouble if !cfg!(feature = "float-text") => return Some(0),
        Service::ParseFloat => return Some(memory.with_bytes(a, b, parse::<f32>).to_bits().into()),
        Service::ParseDouble => return Some(memory.with_bytes(a, b, parse::<f64>).to_bits()),
        Service::Compare => {
            let order = memory.with_bytes(a, c, |left| memory.with_bytes(b, c, |right| left.cmp(right)));
            return Some((order as i32 as u32).into());
        }
        Service::FormatInt => text.integer((d as i32) < 0, (join(c, d) as i64).unsigned_abs()),
        Service::FormatUint => text.integer(false, join(c, d)),
        Service::FormatFloat => write!(text, "{}", f32::from_bits(c)),
        Service::FormatDouble => write!(text, "{}", f64::from_bits(join(c, d))),
        Service::Print | Service::PrintByte | Service::Copy | Service::Clear => {
            match service {
                Service::Print => memory.with_bytes(a, b, output),
                Service::PrintByte => output(&[a as u8]),
                Service::Copy => memory.copy(a, b, c),
                _ => memory.clear(a, b),
            }
            Ok(())
        }
    };
    Some(formatted.map_or(0, |()| text.len.into()))
}

fn parse<T: core::str::FromStr + Default>(bytes: &[u8]) -> T {
    let decimal = bytes.iter().any(u8::is_ascii_digit);
    core::str::from_utf8(bytes).ok().filter(|_| decimal).and_then(|text| text.parse().ok()).unwrap_or_default()
}

struct Text<'a> {
    memory: Memory,
    address: u32,
    capacity: u32,
    len: u32,
    output: &'a dyn Fn(&[u8]),
}

impl Text<'_> {
    fn put(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len() as u32;
        if self.address == TO_OUTPUT {
            (self.output)(bytes);
        } else if end <= self.capacity {
            self.memory.write(self.address.wrapping_add(self.len), bytes);
        }
        self.len = end;
    }

    /// By hand, since `core::fmt` divides in 64 bits throughout, which a Cortex-M does in software.
    fn integer(&mut self, negative: bool, mut magnitude: u64) -> fmt::Result {
        let mut digits = [b'-'; 21];
        let mut start = digits.len();
        loop {
            let (rest, digit) = match u32::try_from(magnitude) {
                Ok(small) => ((small / 10).into(), (small % 10) as u8),
                Err(_) => (magnitude / 10, (magnitude % 10) as u8),
            };
            start -= 1;
            (digits[start], magnitude) = (b'0' + digit, rest);
            if magnitude == 0 {
                self.put(&digits[start - usize::from(negative)..]);
                return Ok(());
            }
        }
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}
