//! Encodes Thumb-2 instructions, as chapter A7 of the Armv7-M Architecture Reference Manual defines them.
//!
//! Outside an IT block any instruction may change the flags, since the short forms do. Each encoding is written
//! beside its text, which tests compare with a disassembler's.

use std::fmt::{self, Display, Formatter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reg(pub u8);

pub const CONTROL: Reg = Reg(9);
pub const STACK_LIMIT: Reg = Reg(10);
/// Never allocated, so that any one step may use it.
pub const SCRATCH: Reg = Reg(12);
pub const SP: Reg = Reg(13);
pub const LR: Reg = Reg(14);
pub const PC: Reg = Reg(15);

/// A single-precision register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Single(pub u8);

macro_rules! spelled {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal $text:literal),* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant = $code),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];
        }

        impl Display for $name {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $($name::$variant => $text),* })
            }
        }
    )*};
}

spelled! {
    Cond { Eq = 0 "eq", Ne = 1 "ne", Hs = 2 "cs", Lo = 3 "cc", Mi = 4 "mi", Pl = 5 "pl", Vs = 6 "vs", Vc = 7 "vc", Hi = 8 "hi", Ls = 9 "ls", Ge = 10 "ge", Lt = 11 "lt", Gt = 12 "gt", Le = 13 "le" }
    Alu { And = 0 "and", Bic = 1 "bic", Orr = 2 "orr", Orn = 3 "orn", Eor = 4 "eor", Add = 8 "add", Adc = 10 "adc", Sbc = 11 "sbc", Sub = 13 "sub", Rsb = 14 "rsb" }
    Shift { Lsl = 0 "lsl", Lsr = 1 "lsr", Asr = 2 "asr", Ror = 3 "ror" }
    /// The value is the first halfword of the form with a register offset, shifted down by 4.
    Transfer { Strb = 0xF80 "strb", Ldrb = 0xF81 "ldrb", Strh = 0xF82 "strh", Ldrh = 0xF83 "ldrh", Str = 0xF84 "str", Ldr = 0xF85 "ldr", Ldrsb = 0xF91 "ldrsb", Ldrsh = 0xF93 "ldrsh" }
    Bits { Sxth = 0 "sxth", Sxtb = 1 "sxtb", Uxth = 2 "uxth", Uxtb = 3 "uxtb", Clz = 4 "clz", Rbit = 5 "rbit" }
    FloatBinary { Mul = 0x2000 "vmul", Add = 0x3000 "vadd", Sub = 0x3004 "vsub", Div = 0x8000 "vdiv" }
    FloatUnary { Move = 0x0004 "vmov.f32", Abs = 0x000C "vabs.f32", Neg = 0x0104 "vneg.f32", Sqrt = 0x010C "vsqrt.f32", Compare = 0x0404 "vcmp.f32", FromUnsigned = 0x0804 "vcvt.f32.u32", FromSigned = 0x080C "vcvt.f32.s32", ToUnsigned = 0x0C0C "vcvt.u32.f32", ToSigned = 0x0D0C "vcvt.s32.f32" }
}

impl std::ops::Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        Cond::ALL[self as usize ^ 1]
    }
}

/// The flexible second operand. A constant must be one that [`modified_immediate`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Imm(u32),
    /// The count is below 32, and only `Lsl` may have 0.
    Shifted(Reg, Shift, u8),
}

/// One or more bits of a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub start: u32,
    pub width: u32,
    pub signed: bool,
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Shifted(reg, Shift::Lsl, 0)
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            SP => write!(f, "sp"),
            LR => write!(f, "lr"),
            PC => write!(f, "pc"),
            Reg(number) => write!(f, "r{number}"),
        }
    }
}

impl Display for Single {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "s{}", self.0)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Operand::Imm(value) => write!(f, "#{value}"),
            Operand::Shifted(reg, _, 0) => write!(f, "{reg}"),
            Operand::Shifted(reg, shift, count) => write!(f, "{reg}, {shift} #{count}"),
        }
    }
}

/// The twelve bits that stand for the value, if it has any (A5.3.2).
pub fn modified_immediate(value: u32) -> Option<u32> {
    let (low, second) = (value & 0xFF, value >> 8 & 0xFF);
    let patterns = [
        (low, low),
        (low * 0x1_0001, 0x100 | low),
        (second * 0x100_0100, 0x200 | second),
        (low * 0x101_0101, 0x300 | low),
    ];
    patterns.into_iter().find(|&(pattern, _)| pattern == value).map(|(_, code)| code).or_else(|| {
        let rotation = value.leading_zeros() + 8;
        (value.rotate_left(rotation) <= 0xFF).then(|| rotation << 7 | value.rotate_left(rotation) & 0x7F)
    })
}

/// Spreads twelve bits over the fields `i`, `imm3` and `imm8`.
fn spread(bits: u32) -> u32 {
    (bits >> 11 & 1) << 26 | (bits >> 8 & 7) << 12 | bits & 0xFF
}

impl Reg {
    fn at(self, position: u32) -> u32 {
        u32::from(self.0) << position
    }

    pub fn is_low(self) -> bool {
        self.0 < 8
    }
}

impl Single {
    /// As a four-bit field and one more bit.
    fn at(self, field: u32, bit: u32) -> u32 {
        u32::from(self.0 >> 1) << field | u32::from(self.0 & 1) << bit
    }
}

#[derive(Default)]
pub struct Assembler {
    pub code: Vec<u8>,
    /// Kept only if it starts as `Some`.
    pub listing: Option<Vec<(u32, String)>>,
    /// Those of the open IT block, last first.
    conditions: Vec<Cond>,
}

macro_rules! put {
    ($this:ident, $bits:expr, $($text:tt)*) => { $this.put($bits, format_args!($($text)*)) };
}

impl Assembler {
    pub fn new(lists: bool) -> Assembler {
        Assembler { listing: lists.then(Vec::new), ..Assembler::default() }
    }

    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    /// A wide instruction has its first halfword on top.
    fn put(&mut self, bits: u32, text: fmt::Arguments) {
        let (offset, condition) = (self.offset(), self.conditions.pop());
        if let Some(listing) = &mut self.listing {
            let mut text = text.to_string();
            condition.inspect(|condition| {
                text.insert_str(text.find([' ', '.']).unwrap_or(text.len()), &condition.to_string())
            });
            listing.push((offset, text));
        }
        self.code.extend(
            [(bits >> 16) as u16, bits as u16][usize::from(bits <= 0xFFFF)..]
                .iter()
                .flat_map(|half| half.to_le_bytes()),
        );
    }

    /// What a short form adds to its name.
    fn short_suffix(&self) -> &'static str {
        if self.conditions.is_empty() { "s" } else { "" }
    }

    /// Makes the next one or two instructions conditional.
    pub fn it(&mut self, first: Cond, second: Option<Cond>) {
        let mask = second.map_or(8, |second| (second as u32 & 1) << 3 | 4);
        put!(
            self,
            0xBF00 | (first as u32) << 4 | mask,
            "it{} {first}",
            second.map_or("", |second| if second == first { "t" } else { "e" })
        );
        self.conditions = second.into_iter().chain([first]).collect();
    }

    fn data_processing(op: u32, sets_flags: bool, d: Reg, n: Reg, operand: Operand) -> u32 {
        let rest = match operand {
            Operand::Imm(value) => {
                0xF000_0000 | spread(modified_immediate(value).expect("only encodable constants are selected"))
            }
            Operand::Shifted(m, shift, count) => {
                0xEA00_0000 | u32::from(count >> 2) << 12 | u32::from(count & 3) << 6 | (shift as u32) << 4 | m.at(0)
            }
        };
        op << 21 | u32::from(sets_flags) << 20 | n.at(16) | d.at(8) | rest
    }

    pub fn alu(&mut self, op: Alu, d: Reg, n: Reg, operand: Operand) {
        let (s, low, subtracts) = (self.short_suffix(), d.is_low() && n.is_low(), u32::from(op == Alu::Sub));
        let logic =
            [(Alu::And, 0), (Alu::Eor, 1), (Alu::Orr, 12), (Alu::Bic, 14)].into_iter().find(|(own, _)| *own == op);
        match (op, operand, logic) {
            (Alu::Add | Alu::Sub, Operand::Imm(value @ 0..8), _) if low => {
                put!(self, 0x1C00 | subtracts << 9 | value << 6 | n.at(3) | d.at(0), "{op}{s} {d}, {n}, #{value}");
            }
            (Alu::Add | Alu::Sub, Operand::Imm(value @ 0..256), _) if low && d == n => {
                put!(self, 0x3000 | subtracts << 11 | d.at(8) | value, "{op}{s} {d}, #{value}");
            }
            (Alu::Add | Alu::Sub, Operand::Imm(value @ 0..512), _) if d == SP && n == SP && value.is_multiple_of(4) => {
                put!(self, 0xB000 | subtracts << 7 | (value / 4), "{op} sp, #{value}");
            }
            (Alu::Add, Operand::Imm(value @ 0..1024), _) if d.is_low() && n == SP && value.is_multiple_of(4) => {
                put!(self, 0xA800 | d.at(8) | (value / 4), "add {d}, sp, #{value}");
            }
            (Alu::Add | Alu::Sub, Operand::Imm(value @ 0..4096), _) if modified_immediate(value).is_none() => {
                put!(
                    self,
                    0xF200_0000 | (subtracts * 0xA0_0000) | n.at(16) | d.at(8) | spread(value),
                    "{op}w {d}, {n}, #{value}"
                );
            }
            (Alu::Add | Alu::Sub, Operand::Shifted(m, _, 0), _) if low && m.is_low() => {
                put!(self, 0x1800 | subtracts << 9 | m.at(6) | n.at(3) | d.at(0), "{op}{s} {d}, {n}, {m}");
            }
            (_, Operand::Shifted(m, _, 0), Some((_, code))) if low && d == n && m.is_low() => {
                put!(self, 0x4000 | code << 6 | m.at(3) | d.at(0), "{op}{s} {d}, {m}");
            }
            (Alu::Add, Operand::Shifted(m, _, 0), _) if d == n && d != SP => {
                put!(self, 0x4400 | (d.at(4) & 0x80) | m.at(3) | d.at(0) & 7, "add {d}, {m}");
            }
            (Alu::Add | Alu::And | Alu::Eor | Alu::Orr, Operand::Shifted(m, _, 0), _)
                if d == m && d != n && n != SP =>
            {
                self.alu(op, d, d, n.into());
            }
            _ => put!(self, Self::data_processing(op as u32, false, d, n, operand), "{op} {d}, {n}, {operand}"),
        }
    }

    pub fn alu_setting_flags(&mut self, op: Alu, d: Reg, n: Reg, operand: Operand) {
        put!(self, Self::data_processing(op as u32, true, d, n, operand), "{op}s {d}, {n}, {operand}");
    }

    /// `op` is `Sub` for `cmp`, `Add` for `cmn`, or `And` for `tst`.
    pub fn compare(&mut self, op: Alu, n: Reg, operand: Operand) {
        match (op, operand) {
            (Alu::Sub, Operand::Imm(value @ 0..256)) if n.is_low() => {
                put!(self, 0x2800 | n.at(8) | value, "cmp {n}, #{value}")
            }
            (Alu::Sub, Operand::Shifted(m, _, 0)) if n.is_low() && m.is_low() => {
                put!(self, 0x4280 | m.at(3) | n.at(0), "cmp {n}, {m}")
            }
            (Alu::Sub, Operand::Shifted(m, _, 0)) => {
                put!(self, 0x4500 | (n.at(4) & 0x80) | m.at(3) | n.at(0) & 7, "cmp {n}, {m}")
            }
            _ => {
                let name = if op == Alu::Sub {
                    "cmp"
                } else if op == Alu::Add {
                    "cmn"
                } else {
                    "tst"
                };
                put!(self, Self::data_processing(op as u32, true, PC, n, operand), "{name} {n}, {operand}");
            }
        }
    }

    /// Leaves the flags alone.
    pub fn mov(&mut self, d: Reg, m: Reg) {
        put!(self, 0x4600 | (d.at(4) & 0x80) | m.at(3) | d.at(0) & 7, "mov {d}, {m}");
    }

    /// One instruction, or two for a value that needs them.
    pub fn constant(&mut self, d: Reg, value: u32) {
        let (s, half) = (self.short_suffix(), |half: u32| (half >> 12) << 16 | spread(half & 0xFFF) | d.at(8));
        if value < 256 && d.is_low() {
            put!(self, 0x2000 | d.at(8) | value, "mov{s} {d}, #{value}");
        } else if modified_immediate(value).is_some() {
            put!(self, Self::data_processing(Alu::Orr as u32, false, d, PC, Operand::Imm(value)), "mov {d}, #{value}");
        } else if modified_immediate(!value).is_some() {
            put!(
                self,
                Self::data_processing(Alu::Orn as u32, false, d, PC, Operand::Imm(!value)),
                "mvn {d}, #{}",
                !value
            );
        } else {
            put!(self, 0xF240_0000 | half(value & 0xFFFF), "movw {d}, #{}", value & 0xFFFF);
            if value > 0xFFFF {
                put!(self, 0xF2C0_0000 | half(value >> 16), "movt {d}, #{}", value >> 16);
            }
        }
    }

    /// The count is from 1 to 31.
    pub fn shift(&mut self, shift: Shift, d: Reg, m: Reg, count: u8) {
        let (s, operand) = (self.short_suffix(), Operand::Shifted(m, shift, count));
        if d.is_low() && m.is_low() && shift != Shift::Ror {
            put!(
                self,
                (shift as u32) << 11 | u32::from(count) << 6 | m.at(3) | d.at(0),
                "{shift}{s} {d}, {m}, #{count}"
            );
        } else {
            put!(self, Self::data_processing(Alu::Orr as u32, false, d, PC, operand), "mov {d}, {operand}");
        }
    }

    pub fn shift_by(&mut self, shift: Shift, d: Reg, n: Reg, m: Reg) {
        put!(self, 0xFA00_F000 | (shift as u32) << 21 | n.at(16) | d.at(8) | m.at(0), "{shift} {d}, {n}, {m}");
    }

    pub fn bits(&mut self, op: Bits, d: Reg, m: Reg) {
        let wide = [0xFA0F_F080, 0xFA4F_F080, 0xFA1F_F080, 0xFA5F_F080, 0xFAB0_F080 | m.at(16), 0xFA90_F0A0 | m.at(16)]
            [op as usize];
        let is_short = d.is_low() && m.is_low() && (op as u32) < 4;
        put!(
            self,
            if is_short { 0xB200 | (op as u32) << 6 | m.at(3) | d.at(0) } else { wide | d.at(8) | m.at(0) },
            "{op} {d}, {m}"
        );
    }

    pub fn extract(&mut self, d: Reg, n: Reg, Field { start, width, signed }: Field) {
        let bits = 0xF340_0000 | u32::from(!signed) << 23 | (start >> 2) << 12 | (start & 3) << 6 | (width - 1);
        put!(self, bits | n.at(16) | d.at(8), "{}bfx {d}, {n}, #{start}, #{width}", if signed { 's' } else { 'u' });
    }

    pub fn multiply(&mut self, d: Reg, n: Reg, m: Reg) {
        put!(self, 0xFB00_F000 | n.at(16) | d.at(8) | m.at(0), "mul {d}, {n}, {m}");
    }

    /// `a` plus or minus the product.
    pub fn accumulate(&mut self, subtracts: bool, d: Reg, n: Reg, m: Reg, a: Reg) {
        let bits = 0xFB00_0000 | n.at(16) | a.at(12) | d.at(8) | u32::from(subtracts) << 4 | m.at(0);
        put!(self, bits, "{} {d}, {n}, {m}, {a}", if subtracts { "mls" } else { "mla" });
    }

    pub fn multiply_long(&mut self, low: Reg, high: Reg, n: Reg, m: Reg) {
        put!(self, 0xFBA0_0000 | n.at(16) | low.at(12) | high.at(8) | m.at(0), "umull {low}, {high}, {n}, {m}");
    }

    pub fn divide(&mut self, signed: bool, d: Reg, n: Reg, m: Reg) {
        let bits = 0xFB90_F0F0 | u32::from(!signed) << 21 | n.at(16) | d.at(8) | m.at(0);
        put!(self, bits, "{}div {d}, {n}, {m}", if signed { 's' } else { 'u' });
    }

    /// The offset is below 4096.
    pub fn transfer(&mut self, op: Transfer, t: Reg, n: Reg, offset: u32) {
        let (size, loads) = (op as u32 >> 1 & 3, op as u32 & 1);
        let (scaled, is_short) =
            (offset >> size, t.is_low() && (op as u32) < 0xF90 && offset.is_multiple_of(1 << size));
        let bits = match [0x7000, 0x8000, 0x6000][size as usize] {
            short if is_short && n.is_low() && scaled < 32 => short | loads << 11 | scaled << 6 | n.at(3) | t.at(0),
            _ if is_short && n == SP && size == 2 && scaled < 256 => 0x9000 | loads << 11 | t.at(8) | scaled,
            _ => (op as u32 | 8) << 20 | n.at(16) | t.at(12) | offset,
        };
        if bits > 0xFFFF && offset == 0 {
            put!(self, bits, "{op} {t}, [{n}]")
        } else {
            put!(self, bits, "{op} {t}, [{n}, #{offset}]")
        }
    }

    /// The scale is a shift of at most 3.
    pub fn transfer_indexed(&mut self, op: Transfer, t: Reg, n: Reg, m: Reg, scale: u8) {
        use Transfer::*;
        let short = [Str, Strh, Strb, Ldrsb, Ldr, Ldrh, Ldrb, Ldrsh].into_iter().zip(0..).find(|&(own, _)| own == op);
        let bits = match short.filter(|_| scale == 0 && [t, n, m].into_iter().all(Reg::is_low)) {
            Some((_, code)) => 0x5000 | code << 9 | m.at(6) | n.at(3) | t.at(0),
            None => (op as u32) << 20 | n.at(16) | t.at(12) | u32::from(scale) << 4 | m.at(0),
        };
        put!(self, bits, "{op} {t}, [{n}, {}]", Operand::Shifted(m, Shift::Lsl, scale));
    }

    /// There must be at least two registers unless all are low, `lr` or `pc`.
    pub fn push_or_pop(&mut self, pops: bool, set: u16) {
        let names = fmt::from_fn(|f| {
            let mut members = (0..16).filter(|number| set >> number & 1 == 1).map(Reg).enumerate();
            members.try_for_each(|(index, reg)| write!(f, "{}{reg}", if index == 0 { "" } else { ", " }))
        });
        let (set, extra) = (u32::from(set), if pops { 0x8000 } else { 0x4000 });
        match (pops, set & !extra < 0x100) {
            (false, true) => put!(self, 0xB400 | set >> 6 & 0x100 | set & 0xFF, "push {{{names}}}"),
            (true, true) => put!(self, 0xBC00 | set >> 7 & 0x100 | set & 0xFF, "pop {{{names}}}"),
            (false, false) => put!(self, 0xE92D_0000 | set, "stmdb sp!, {{{names}}}"),
            (true, false) => put!(self, 0xE8BD_0000 | set, "ldmia sp!, {{{names}}}"),
        }
    }

    pub fn call(&mut self, m: Reg) {
        put!(self, 0x4780 | m.at(3), "blx {m}");
    }

    pub fn return_to_link(&mut self) {
        put!(self, 0x4770, "bx lr");
    }

    /// Tells whether the target was in range. The instruction has its size either way.
    pub fn branch(&mut self, condition: Option<Cond>, target: u32, wide: bool) -> bool {
        let distance = (i64::from(target) - i64::from(self.offset()) - 4) >> 1;
        let (bits, sign) = (distance as u32, u32::from(distance < 0));
        let (encoding, width) = match (condition, wide) {
            (Some(condition), false) => (0xD000 | (condition as u32) << 8 | bits & 0xFF, 8),
            (None, false) => (0xE000 | bits & 0x7FF, 11),
            (Some(condition), true) => (
                0xF000_8000
                    | (condition as u32) << 22
                    | (bits >> 11 & 0x3F) << 16
                    | (bits >> 17 & 1) << 13
                    | (bits >> 18 & 1) << 11,
                20,
            ),
            (None, true) => (
                0xF000_9000
                    | (bits >> 11 & 0x3FF) << 16
                    | ((!bits >> 22 ^ sign) & 1) << 13
                    | ((!bits >> 21 ^ sign) & 1) << 11,
                24,
            ),
        };
        let encoding = if wide { encoding | sign << 26 | bits & 0x7FF } else { encoding };
        put!(
            self,
            encoding,
            "b{} {target:#x}",
            fmt::from_fn(|f| condition.map_or(Ok(()), |condition| condition.fmt(f)))
        );
        (-1 << (width - 1)..1 << (width - 1)).contains(&distance)
    }

    /// Branches a short way forward on whether a low register is zero. Otherwise as `branch`.
    pub fn branch_on_zero(&mut self, if_zero: bool, n: Reg, target: u32) -> bool {
        let distance = target.wrapping_sub(self.offset() + 4) >> 1;
        let bits = 0xB100 | u32::from(!if_zero) << 11 | (distance >> 5 & 1) << 9 | (distance & 31) << 3 | n.at(0);
        put!(self, bits, "cb{}z {n}, {target:#x}", if if_zero { "" } else { "n" });
        distance < 64
    }

    pub fn float_binary(&mut self, op: FloatBinary, d: Single, n: Single, m: Single) {
        let code = (op as u32 & 0xFF00) << 8 | (op as u32 & 0xFF) << 4;
        put!(self, 0xEE00_0A00 | code | n.at(16, 7) | d.at(12, 22) | m.at(0, 5), "{op}.f32 {d}, {n}, {m}");
    }

    pub fn float_unary(&mut self, op: FloatUnary, d: Single, m: Single) {
        let code = (op as u32 & 0xFF00) << 8 | (op as u32 & 0xFF) << 4;
        put!(self, 0xEEB0_0A00 | code | d.at(12, 22) | m.at(0, 5), "{op} {d}, {m}");
    }

    /// Makes the flags those of the last comparison of floats.
    pub fn take_float_flags(&mut self) {
        put!(self, 0xEEF1_FA10, "vmrs APSR_nzcv, fpscr");
    }

    pub fn core_to_float(&mut self, n: Single, t: Reg) {
        put!(self, 0xEE00_0A10 | n.at(16, 7) | t.at(12), "vmov {n}, {t}");
    }

    pub fn float_to_core(&mut self, t: Reg, n: Single) {
        put!(self, 0xEE10_0A10 | n.at(16, 7) | t.at(12), "vmov {t}, {n}");
    }

    /// The offset is a multiple of 4 below 1024.
    pub fn float_transfer(&mut self, loads: bool, d: Single, n: Reg, offset: u32) {
        let (bits, name) = (
            0xED80_0A00 | u32::from(loads) << 20 | n.at(16) | d.at(12, 22) | (offset / 4),
            if loads { "vldr" } else { "vstr" },
        );
        if offset == 0 {
            put!(self, bits, "{name} {d}, [{n}]")
        } else {
            put!(self, bits, "{name} {d}, [{n}, #{offset}]")
        }
    }

    /// `s0` to `s15`.
    pub fn push_or_pop_floats(&mut self, pops: bool) {
        if pops { put!(self, 0xECBD_0A10, "vpop {{s0-s15}}") } else { put!(self, 0xED2D_0A10, "vpush {{s0-s15}}") }
    }
}
