//! Every form of every instruction, with random operands, must disassemble to the text that the assembler meant.

use std::io::Write;
use std::process::Command;

use autolive_thumb::assembler::*;
use fastrand::Rng;

const OBJDUMP: &str = "arm-none-eabi-objdump";

struct Operands(Rng);

impl Operands {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.0.usize(..options.len())]
    }

    /// Mostly low ones, and often the same, since those select the short forms.
    fn reg(&mut self) -> Reg {
        Reg(self.pick(&[0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 14]))
    }

    fn single(&mut self) -> Single {
        Single(self.0.u8(..16))
    }

    fn word(&mut self) -> u32 {
        let byte = self.0.u32(..256);
        let shaped = [
            byte % 8,
            byte,
            byte << self.0.u32(..25),
            byte * 0x1_0001,
            byte * 0x100_0100,
            byte * 0x101_0101,
            !byte,
            self.0.u32(..4096),
            self.0.u32(..),
        ];
        self.pick(&shaped)
    }

    fn operand(&mut self) -> Operand {
        match (self.0.u8(..3), self.word()) {
            (0, value) if modified_immediate(value).is_some() => Operand::Imm(value),
            (1, _) => Operand::Shifted(self.reg(), self.pick(Shift::ALL), self.0.u8(1..32)),
            _ => self.reg().into(),
        }
    }
}

fn emit_one(asm: &mut Assembler, r: &mut Operands) {
    let (flag, sum) = (r.0.bool(), r.pick(&[Alu::Add, Alu::Sub]));
    match r.0.u8(..24) {
        0 | 1 => asm.alu(r.pick(Alu::ALL), r.reg(), r.reg(), r.operand()),
        2 => asm.alu(sum, r.reg(), r.reg(), Operand::Imm(r.0.u32(..4096) >> r.0.u32(..10))),
        3 => {
            asm.alu(sum, if flag { SP } else { r.reg() }, SP, Operand::Imm(r.0.u32(..1024) << 2 >> (r.0.u32(..2) * 2)))
        }
        4 => asm.alu_setting_flags(r.pick(Alu::ALL), r.reg(), r.reg(), r.operand()),
        5 => asm.compare(r.pick(&[Alu::Sub, Alu::Add, Alu::And]), r.reg(), r.operand()),
        6 => asm.mov(r.reg(), if flag { PC } else { Reg(r.pick(&[0, 3, 7, 11, 14])) }),
        7 => asm.constant(r.reg(), r.word()),
        8 if flag => asm.shift(r.pick(Shift::ALL), r.reg(), r.reg(), r.0.u8(1..32)),
        8 => asm.shift_by(r.pick(Shift::ALL), r.reg(), r.reg(), r.reg()),
        9 if flag => asm.bits(r.pick(Bits::ALL), r.reg(), r.reg()),
        9 => {
            let start = r.0.u32(..32);
            asm.extract(r.reg(), r.reg(), Field { start, width: r.0.u32(1..=32 - start), signed: r.0.bool() });
        }
        10 if flag => asm.multiply(r.reg(), r.reg(), r.reg()),
        10 => asm.multiply_long(Reg(9), r.reg(), r.reg(), r.reg()),
        11 => asm.accumulate(flag, r.reg(), r.reg(), r.reg(), r.reg()),
        12 => asm.divide(flag, r.reg(), r.reg(), r.reg()),
        13 => asm.transfer(
            r.pick(Transfer::ALL),
            r.reg(),
            if flag { SP } else { r.reg() },
            r.0.u32(..4096) >> r.0.u32(..12),
        ),
        14 => asm.transfer_indexed(r.pick(Transfer::ALL), r.reg(), r.reg(), r.reg(), r.0.u8(..4)),
        15 => asm.push_or_pop(flag, r.0.u16(..) & r.pick(&[0xFF, 0x9FF]) | if flag { 0x8010 } else { 0x4010 }),
        16 if flag => asm.call(r.reg()),
        16 => asm.return_to_link(),
        17 if r.0.u8(..4) == 0 => {
            assert!(asm.branch_on_zero(flag, Reg(r.0.u8(..8)), asm.offset() + 4 + r.0.u32(..64) * 2))
        }
        17 => {
            let (condition, wide) = (flag.then(|| r.pick(Cond::ALL)), r.0.bool());
            let reach = [[1 << 10, 1 << 23], [1 << 7, 1 << 19]][usize::from(flag)][usize::from(wide)];
            let target = asm.offset().saturating_add_signed(r.0.i32(-reach..reach) * 2 + 4);
            assert!(asm.branch(condition, target, wide));
        }
        18 => asm.float_binary(r.pick(FloatBinary::ALL), r.single(), r.single(), r.single()),
        19 => asm.float_unary(r.pick(FloatUnary::ALL), r.single(), r.single()),
        20 if flag => asm.core_to_float(r.single(), r.reg()),
        20 => asm.float_to_core(r.reg(), r.single()),
        21 => asm.float_transfer(flag, r.single(), r.reg(), r.0.u32(..256) * 4),
        22 if r.0.bool() => asm.push_or_pop_floats(flag),
        22 => asm.take_float_flags(),
        _ => {
            let first = r.pick(Cond::ALL);
            asm.it(first, Some(if flag { first } else { !first }));
            asm.alu(sum, r.reg(), r.reg(), r.operand());
            if r.0.bool() {
                asm.constant(r.reg(), 1)
            } else {
                asm.float_unary(FloatUnary::Move, r.single(), r.single())
            }
        }
    }
}

#[test]
fn encodings_match_the_disassembler() {
    let (mut asm, mut operands) = (Assembler::new(true), Operands(Rng::with_seed(3)));
    (0..40_000).for_each(|_| emit_one(&mut asm, &mut operands));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&asm.code).unwrap();
    let Ok(output) = Command::new(OBJDUMP)
        .args(["-Dz", "-b", "binary", "-m", "armv7e-m", "-M", "force-thumb,reg-names-std"])
        .arg(file.path())
        .output()
    else {
        assert!(std::env::var_os("CI").is_none(), "this test needs {OBJDUMP}");
        _ = writeln!(std::io::stderr(), "skipped encodings_match_the_disassembler: it needs {OBJDUMP}");
        return;
    };
    let text = String::from_utf8(output.stdout).unwrap();
    let theirs: Vec<_> =
        text.lines().map(|line| Vec::from_iter(line.split('\t'))).filter(|columns| columns.len() > 2).collect();
    let ours = asm.listing.unwrap();
    assert_eq!(ours.len(), theirs.len());
    for ((offset, meant), columns) in ours.iter().zip(theirs) {
        let found =
            format!("{} {}", columns[2].trim_end_matches(".w").trim_end_matches(".n"), columns.get(3).unwrap_or(&""));
        assert_eq!(
            (format!("{offset:x}:"), meant.as_str()),
            (columns[0].trim().to_owned(), found.trim()),
            "{}",
            columns[1]
        );
    }
}
