//! The loader inside other firmware, and what it costs there.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use autolive_live::boards::{firmware, qemu};
use autolive_live::{Board, EngineChoice, Happening, Options};

use crate::clients::Client;
use crate::rig::Rig;
use crate::support::{autolive, has, has_qemu, options, repository};

const BOARD: &str = "qemu:netduinoplus2";

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

#[track_caller]
fn run(command: &mut Command) {
    let done = command.output().unwrap();
    assert!(
        done.status.success(),
        "{}{}",
        String::from_utf8_lossy(&done.stdout),
        String::from_utf8_lossy(&done.stderr)
    );
}

fn with_firmware(path: PathBuf) -> Options {
    Options { firmware: Some(path), ..options(BOARD, EngineChoice::Native) }
}

/// Builds an example's Makefile on a `main.c`.
fn make(folder: &Path, out: &str) -> PathBuf {
    let tool = format!("AUTOLIVE={}", env!("CARGO_BIN_EXE_autolive"));
    run(Command::new("make")
        .args(["--always-make", &tool])
        .arg(format!("OUT={}", scratch(out).display()))
        .current_dir(folder));
    scratch(out).join("beacon.elf")
}

fn can_build_c() -> bool {
    has_qemu() && has("arm-none-eabi-gcc") && has("make")
}

pub(crate) fn c_example() -> Option<Options> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    can_build_c()
        .then(|| with_firmware(BUILT.get_or_init(|| make(&repository().join("fixtures/firmware/c"), "beacon")).clone()))
}

fn live_example(name: &str, elf: &Path) -> Client {
    let program =
        std::fs::read_to_string(repository().join("fixtures/firmware").join(name).join("program/main.at")).unwrap();
    Client::live(&[("main.at", &program), ("pac.at", &format!("firmware: {elf:?}"))], BOARD)
}

#[test]
fn the_rust_example_runs_and_is_patched() {
    if !has_qemu() {
        return;
    }
    let (target, mut cargo) = (firmware::RUST_TARGETS[0], Command::new("cargo"));
    cargo
        .current_dir(repository().join("fixtures/firmware/rust"))
        .env("CARGO_ENCODED_RUSTFLAGS", firmware::rust_flags(target).unwrap().concat());
    run(cargo.args(["build", "--quiet", "--locked", "--release", "--target-dir"]).arg(scratch("dimmer")));
    let mut client = live_example("rust", &scratch("dimmer").join(target).join("release/dimmer"));
    let ticks = |line: String| line.rsplit(' ').next().unwrap().parse::<i32>().unwrap();
    while ticks(client.output()) < 100 {}
    client.edit("main.at", "ticks += 1", "ticks += 1_000_000");
    while ticks(client.output()) < 1_000_000 {}
    client.edit("main.at", "ticks % STEPS", "mmio_read32(0x3000_0000).as(int)");
    assert_eq!(client.event(&["trap"])["trace"], serde_json::json!(["main.on_tick at main.at:14:13"]));
    client.event(&["rolled_back"]);
}

#[test]
fn the_c_example_runs_is_patched_and_is_flashed() {
    let Some(Options { firmware: Some(elf), .. }) = c_example() else { return };
    let mut client = live_example("c", &elf);
    assert!(client.output().ends_with("flashes by second 1"));
    client.edit("main.at", "flashes by", "blinks by");
    while !client.output().contains("blinks") {}
    let folder = client.into_folder();
    run(autolive().args(["flash", "--board", BOARD]).current_dir(&folder));
    let mut client = Client::in_folder(folder, &["live", "--format", "json", "--board", BOARD]);
    assert_eq!([client.outcome()["event"].clone(), client.outcome()["event"].clone()], ["started", "unchanged"]);
    assert!(client.output().contains("blinks"));
}

const TICKING: &str = "#[import] fn set_led(is_lit bool)
var ticks = 0
#[interrupt] fn on_tick() {
    ticks += 1
}
#[export] fn on_second(seconds uint) {}
#[on_fault] fn make_safe() { print(\"safe\") }
fn main() { loop { let before = ticks; while ticks == before {}; set_led(true); print(\"tick\"); sleep_ms(1) } }
";

#[test]
fn the_interface_is_checked_before_any_code_is_sent() {
    let Some(options) = c_example() else { return };
    let mut rig = Rig::new(&options);
    rig.start(TICKING);
    rig.reaches("tick");
    let cases = [
        ("set_led", "set_lamp", "the firmware does not supply the import `set_lamp`"),
        (
            "is_lit bool)",
            "is_lit bool) int",
            "the program has `fn set_led(bool) int`, but the firmware has `fn set_led(bool)`",
        ),
        (
            "seconds uint",
            "seconds int",
            "the program has `fn on_second(int)`, but the firmware has `fn on_second(uint)`",
        ),
        ("#[export] ", "", "the firmware calls `on_second`, which the program does not export"),
        (
            "#[interrupt]",
            "#[export]",
            "the firmware calls `on_tick` from an interrupt, so it must be marked `#[interrupt]`",
        ),
    ];
    let sent = rig.session.traffic().unwrap().bytes_written();
    for (from, to, why) in cases {
        assert_eq!(rig.refusal(&TICKING.replace(from, to)), why);
    }
    assert_eq!(rig.session.traffic().unwrap().bytes_written(), sent);
}

#[test]
fn a_trap_or_an_endless_loop_in_an_interrupt_is_recovered_from() {
    let Some(options) = c_example() else { return };
    let mut rig = Rig::new(&options);
    rig.start(TICKING);
    rig.reaches("tick");
    rig.edit("ticks += 1", "ticks += 1 / (ticks - ticks)");
    assert_eq!(rig.trap(), ("division by zero".into(), 4));
    rig.sees(&Happening::RolledBack(1));
    assert_eq!(rig.fresh_line(), "tick");

    rig.apply(&TICKING.replace("ticks += 1", "print(\"caught\"); loop {}"));
    rig.reaches("caught");
    rig.apply(&TICKING.replace("\"tick\"", "\"tock\""));
    assert_eq!(rig.trap(), ("an interrupt export does not return".into(), 4));
    rig.reaches("tock");

    let mut rig = Rig::new(&Options { rolls_back: false, ..options });
    rig.start(&TICKING.replace("ticks += 1", "ticks += 1 + 0 / (9 - ticks)"));
    rig.reaches("safe");
    assert_eq!((rig.trap().1, rig.read("ticks")), (4, "9".into()));
    rig.apply(TICKING);
    assert_eq!(rig.line(), "tick");
}

/// The loop of `TICKING` would never end if its load were hoisted.
#[test]
fn a_build_that_is_not_live_sees_what_an_interrupt_changes() {
    let Some(options) = c_example() else { return };
    let text = TICKING.replace("sleep_ms(1)", "if ticks > 5 { return }");
    let image =
        crate::support::deep(|| crate::support::image(&crate::support::database(&text), autolive_image::Build::Small));
    assert!(crate::support::transcript(&mut Rig::new(&options).session, &image).starts_with("tick\n"));
}

#[test]
fn every_type_crosses_in_both_directions_on_both_engines() {
    if !can_build_c() {
        return;
    }
    let (example, folder) = (repository().join("fixtures/firmware/c"), tempfile::tempdir().unwrap());
    let functions = "#define FUNCTIONS(IMPORT, EXPORT, INTERRUPT) \\
        IMPORT(double, sum, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, float, double) \\
        IMPORT(int64_t, negate, int64_t) IMPORT(uint8_t, last, autolive_text) IMPORT(float, half, void) \\
        IMPORT(bool, nested, void) EXPORT(float, scale, bool, float, uint64_t, int8_t) EXPORT(void, on_second, uint32_t) \\
        EXPORT(void, report, float) INTERRUPT(int32_t, count, int16_t)
        AUTOLIVE_DECLARE(FUNCTIONS)
        double sum(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, float g, double h) {
            return (double)a + b + c + d + e + f + g + h;
        }
        int64_t negate(int64_t value) { return -value; }
        uint8_t last(autolive_text text) { return (uint8_t)text.bytes[text.length - 1]; }
        float half(void) { return 0.5f; }
        bool nested(void) { return on_second(0); }
        static int32_t counted;
        static void on_tick(void) { count(-2, &counted); }
        static void ask(void) { float result; if (counted < -5 && scale(true, 1.5f, 1ull << 40, -3, &result)) report(result); }
        ";
    let main = std::fs::read_to_string(example.join("main.c")).unwrap();
    let [start, end] = ["#define FUNCTIONS", "AUTOLIVE_DEFINE"].map(|mark| main.find(mark).unwrap());
    let main = format!("{}{functions}{}", &main[..start], &main[end..])
        .replace("if (!autolive_poll())", "ask(); if (!autolive_poll())");
    std::fs::write(folder.path().join("main.c"), main).unwrap();
    std::fs::copy(example.join("link.ld"), folder.path().join("link.ld")).unwrap();
    let makefile = std::fs::read_to_string(example.join("Makefile")).unwrap();
    std::fs::write(
        folder.path().join("Makefile"),
        makefile.replace("--hard-float", "--hard-float --features interpreter,float-text"),
    )
    .unwrap();
    let elf = make(folder.path(), "crossing");

    let program = "#[import] fn sum(a i8, b byte, c i16, d u16, e int, f uint, g float, h double) double
        #[import] fn negate(value i64) i64
        #[import] fn last(text str) byte
        #[import] fn half() float
        #[import] fn nested() bool
        var total = 0
        #[interrupt] fn count(step i16) int { total += step; total }
        #[export] fn scale(on bool, x float, big u64, small i8) float { on ? x * (big >> 38).as(float) + small : 0 }
        #[export] fn report(x float) { print(x) }
        #[export] fn on_second(seconds uint) {}
        fn main() { print(sum(-1, 255, -300, 60000, -70000, 4000000000, 0.5, 0.25), negate(1.as(i64) << 40), last(\"ab\".upper()), half(), nested()) }";
    for engine in [EngineChoice::Native, EngineChoice::Interpreter] {
        let mut rig = Rig::new(&Options { engine, ..with_firmware(elf.clone()) });
        rig.start(program);
        assert_eq!([rig.line(), rig.line()], ["3999989954.75 -1099511627776 66 0.5 false", "3"]);
        let why = rig.refusal(&program.replace("print(x)", "print(x.sin())"));
        assert_eq!(why, "`main.report` calls a function of libm, and the firmware lacks the feature `maths`");
    }
}

/// Run it with `--nocapture` for the figures.
#[test]
fn the_smallest_firmware_is_small_and_patches() {
    if !has_qemu() {
        return;
    }
    let cases: [(_, &[&str], _); 3] =
        [("netduinoplus2", &[], 12), ("netduinoplus2", &["interpreter"], 40), ("microbit", &["interpreter"], 40)];
    for (name, features, most_kilobytes) in cases {
        let machine = qemu::MACHINES.iter().find(|machine| machine.name == name).unwrap();
        let mut chip = machine.chip().unwrap();
        chip.ram.end = chip.ram.start + (16 << 10);
        let built = firmware::stock(&chip, features, &()).unwrap();
        let mut rig = Rig::new(&Options { board: Board::Qemu(machine), ..with_firmware(built.path) });
        rig.start("var n = 0\nloop { n += 1; print(n > 1, 1); sleep_ms(1) }");
        rig.reaches("true 1");
        rig.edit("1, 1", "1, 2");
        rig.reaches("true 2");
        let (flash, ram) = (
            built.segments.iter().map(|(_, bytes)| bytes.len()).sum::<usize>(),
            built.control - chip.ram.start + rig.session.overhead(),
        );
        println!("{name} with {features:?}: {flash} bytes of flash, and {ram} of RAM");
        assert!(flash <= most_kilobytes * 1000 && ram <= 1000);
    }
}

/// The program times its own rounds, by a clock that counts instructions. Run it with `--nocapture` for the figures.
#[test]
fn a_commit_pauses_the_program_for_at_most_2000_instructions() {
    const PER_MICROSECOND: u32 = 125;
    let program = |functions: usize, terms: usize, salt: usize| {
        let body = (0..terms).fold("x".to_owned(), |sum, term| format!("({sum} * x ^ {})", (salt + term) * 0x101));
        let all = String::from_iter((0..functions).map(|n| format!("fn f{n}(x int) int {{ {body} }}\n")));
        let calls = String::from_iter((0..functions).map(|n| format!("f{n}(1); ")));
        format!(
            "{all}var gaps = (999.as(u64), 0.as(u64))\nvar last u64\nfn unused() {{ {calls} }}\nfn main() {{ loop {{
                let gap = micros() - last
                if last != 0 {{ gaps = (gaps.0.min(gap), gaps.1.max(gap)) }}
                last += gap
                if last == 1 {{ unused() }}
            }} }}"
        )
    };
    for (board, functions, terms) in
        [(BOARD, 1, 16), (BOARD, 4, 200), (BOARD, 90, 4), ("qemu:microbit", 1, 8), ("qemu:microbit", 30, 1)]
    {
        if !has_qemu() {
            return;
        }
        let mut rig = Rig::new(&Options { counts_instructions: true, ..options(board, EngineChoice::Native) });
        rig.start(&program(functions, terms, 1));
        let sizes = (2..7).map(|salt| match rig.save(&program(functions, terms, salt)) {
            autolive_live::Patch::Applied { bytes, .. } => bytes,
            other => panic!("{other:?}"),
        });
        let bytes = sizes.max().unwrap();
        rig.settled_usage();
        let [shortest, longest] =
            ["gaps.0", "gaps.1"].map(|name| rig.read(name).parse::<u32>().unwrap() * PER_MICROSECOND);
        println!("{board}, {functions} functions, {bytes} bytes: a pause of {} instructions", longest - shortest);
        assert!((PER_MICROSECOND..=2000).contains(&(longest - shortest)));
    }
}
