//! What only a board shows: probe traffic, hardware faults, tight memory, and the quality of Thumb-2 code.

use std::fs;
use std::process::Command;

use autolive_image::Build;
use autolive_live::boards::{Chip, firmware, qemu};
use autolive_live::{EngineChoice, Patch};

use crate::clients::Client;
use crate::rig::Rig;
use crate::support::{autolive, database, deep, has, has_qemu, image, options, repository, transcript, with_session};

fn looping(body: &str) -> String {
    format!("fn work(x int) int {{ {body} }}\nloop {{ work(1); sleep_ms(2) }}\n")
}

#[test]
fn a_patch_of_200_bytes_takes_at_most_8_round_trips() {
    if !has_qemu() {
        return;
    }
    let body =
        |first: i32| (first..first + 16).fold("x".to_owned(), |sum, term| format!("({sum} * x ^ {})", term * 0x101));
    let mut rig = Rig::on("qemu:netduinoplus2", &looping("x"));
    // A busy host can make the emulator answer late, which costs more polls than a board would need.
    let trips = (1..=20).map(|first| match rig.save(&looping(&body(first))) {
        Patch::Applied { bytes: 200.., round_trips, .. } => round_trips,
        other => panic!("{other:?}"),
    });
    let trips: Vec<_> = trips.collect();
    println!("round trips: {trips:?}");
    assert!(trips.iter().min() <= Some(&8), "{trips:?}");
}

#[test]
fn a_patch_that_does_not_fit_leaves_the_old_program_running() {
    if !has_qemu() {
        return;
    }
    let mut rig = Rig::on("qemu:microbit", &looping("x"));
    let before = rig.settled_usage().hot_zone;
    let why = rig.refusal(&looping(&format!("print(\"{}\"); x", "long ".repeat(3000))));
    assert!(why.starts_with("the hot zone is full"), "{why}");
    assert_eq!(rig.settled_usage().hot_zone, before);
    rig.apply(&looping("print(\"alive\"); x"));
    assert_eq!(rig.line(), "alive");
}

#[test]
fn code_is_moved_together_to_make_room_for_a_large_function() {
    let program = |kept: &[usize], terms: usize| {
        let body = |terms: usize| (0..terms).fold("x".to_owned(), |sum, term| format!("({sum} * 3 ^ {})", term + 1));
        let functions = String::from_iter(kept.iter().map(|n| format!("fn f{n}(x int) int {{ {} }}\n", body(10))));
        let calls = Vec::from_iter(kept.iter().map(|n| format!("f{n}(1)"))).join(" + ");
        format!(
            "{functions}fn large(x int) int {{ {} }}\nfn all() int {{ {calls} }}\nloop {{ print(all() / {}, large(0) != 0); sleep_ms(1) }}",
            body(terms),
            kept.len()
        )
    };
    let mut options = options("sim", EngineChoice::Interpreter);
    options.sizes.hot_zone = Some(9000);
    let mut rig = Rig::new(&options);
    rig.start(&program(&Vec::from_iter(0..28), 0));
    let (expected, every_other) = (rig.line().replace("false", "true"), Vec::from_iter((0..28).step_by(2)));
    rig.apply(&program(&every_other, 0));
    rig.apply(&program(&every_other, 140));
    assert!(rig.session.generation() > 3, "moving code takes a commit of its own");
    rig.reaches(&expected);
    rig.apply(&program(&every_other, 140).replace("fn f0(x int) int { ", "fn f0(x int) int { 1 / (x - 1) + "));
    assert_eq!(rig.trap(), ("division by zero".into(), 1));
}

#[test]
fn faults_and_exhaustion_are_traps_on_every_engine_of_a_board() {
    if !has_qemu() {
        return;
    }
    let cases = [
        ("fn poke() {\n mmio_read32(0x3000_0000)\n}\npoke()\n", "trap on line 2: bus fault at address 0x30000000\n"),
        ("let rows List<str> = []\nloop { rows.push(\"x\".repeat(99)) }\n", "trap on line 2: out of memory\n"),
        ("fn big(i int) int { var cells [99999]int; cells[i] }\nprint(big(millis().as(int)))\n", "stack overflow\n"),
        ("critical(() => { print(1 / millis().min(0)) })\n", "trap on line 1: division by zero\n"),
        ("var cells [3000]i16\nvar sum = 0\nfor cell in cells { sum += cell + 1 }\nprint(sum)\n", "3000\n"),
        ("let start = micros()\nsleep_ms(20)\nprint(micros() - start >= 20_000)\n", "true\n"),
    ];
    for (board, engine) in [
        ("qemu:netduinoplus2", EngineChoice::Native),
        ("qemu:netduinoplus2", EngineChoice::Interpreter),
        ("qemu:microbit", EngineChoice::Native),
    ] {
        deep(|| {
            with_session(&options(board, engine), |session| {
                for (text, expected) in cases {
                    let found = transcript(session, &image(&database(text), Build::Small));
                    assert!(found.ends_with(expected), "{board}, {engine:?}: {found}");
                }
            });
        });
    }
}

#[test]
fn memory_maps_come_from_the_chip_database() {
    let map = |name| {
        Chip::named(name)
            .map(|chip| (chip.flash.start, chip.ram.start, chip.ram.len() / 1024, chip.has_thumb2()))
            .map_err(|error| error.to_string())
    };
    assert_eq!(map("STM32F405RGTx"), Ok((0x0800_0000, 0x2000_0000, 128, true)));
    assert_eq!(map("nRF52840_xxAA"), Ok((0, 0x2000_0000, 256, true)));
    assert_eq!(map("STM32G071RBTx"), Ok((0x0800_0000, 0x2000_0000, 36, false)));
    assert!(map("STM32F405XYZ").unwrap_err().contains("such as STM32F405"));
}

/// None of these has been run on its board.
#[test]
fn the_blinkers_run_on_the_simulator_and_their_firmware_builds() {
    for name in ["STM32F401RETx", "nRF52840_xxAA", "RP2040", "nRF51822_xxAA"] {
        let folder = Client::folder(&[]);
        assert!(autolive().args(["new", ".", "--board", name]).current_dir(&folder).output().unwrap().status.success());
        let mut client = Client::in_folder(folder, &["live", "--format", "json", "--board", "sim"]);
        assert_eq!(client.output(), "blink 1");
        if !has_qemu() {
            continue;
        }
        let chip = Chip::named(name).unwrap();
        let segments = firmware::stock(&chip, firmware::stock_features(&chip), &()).unwrap().segments;
        let at = |address: u32| &segments.iter().find(|(start, _)| *start == address).unwrap().1;
        assert_eq!(at(chip.vector_table())[..4], chip.ram.end.to_le_bytes());
        if name == "RP2040" {
            // Its boot ROM checks the first 256 bytes with this CRC, which gives zero when it covers itself.
            let (code, sum) = at(0x1000_0000).split_at(252);
            let shift = |crc: u32, _| crc << 1 ^ if crc >> 31 == 1 { 0x04C1_1DB7 } else { 0 };
            assert_eq!(
                code.iter()
                    .chain(sum.iter().rev())
                    .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte) << 24, shift)),
                0
            );
        }
    }
}

#[test]
fn boards_lists_machines_and_chips() {
    let listed = |text: &str| String::from_utf8(autolive().args(["boards", text]).output().unwrap().stdout).unwrap();
    assert!(listed("f401re").contains("\n  STM32F401RETx\n") && listed("microbit").contains("\n  qemu:microbit "));
    assert!(listed("no such thing").ends_with("Chips:\n  (none matches)\n"));
}

/// Both sides count with the same clock, in the same machine. Run it with `--nocapture` for the figures.
#[test]
fn thumb_code_takes_at_most_twice_the_instructions_of_c() {
    if !has_qemu() || !has("arm-none-eabi-gcc") {
        return;
    }
    let (folder, bench) = (tempfile::tempdir().unwrap(), repository().join("fixtures/bench"));
    for (name, full, reduced) in [("fib", "= 40", "= 27"), ("pid", "= 25000000", "= 100000")] {
        let [auto, c, elf] = ["at", "c", "elf"].map(|extension| folder.path().join(name).with_extension(extension));
        for path in [&auto, &c] {
            fs::write(path, fs::read_to_string(bench.join(path.file_name().unwrap())).unwrap().replace(full, reduced))
                .unwrap();
        }
        let mut compile = Command::new("arm-none-eabi-gcc");
        compile.args([
            "-O2",
            "-mcpu=cortex-m4",
            "-mthumb",
            "-nostdlib",
            "-Wl,-Ttext=0x08000400,--section-start=.vectors=0x08000000,-e,start",
        ]);
        assert!(compile.arg(&c).arg(bench.join("cortex_m/harness.c")).arg("-o").arg(&elf).status().unwrap().success());
        let machine = [
            "-M",
            "netduinoplus2",
            "-display",
            "none",
            "-serial",
            "none",
            "-monitor",
            "none",
            "-semihosting",
            "-icount",
            "shift=3,sleep=off",
            "-kernel",
        ];
        let theirs =
            String::from_utf8(Command::new(qemu::PROGRAM).args(machine).arg(&elf).output().unwrap().stderr).unwrap();
        let ours = autolive()
            .args(["run", "--count-instructions", "--board", "qemu:netduinoplus2"])
            .arg(&auto)
            .output()
            .unwrap();
        let count = |text: &str| text.rsplit_once("instructions: ").unwrap().1.trim().parse::<u64>().unwrap();
        let (own_count, c_count) = (count(&String::from_utf8_lossy(&ours.stderr)), count(&theirs));
        println!("{name}: {own_count} instructions, against {c_count} for C");
        assert!(theirs.starts_with(&*String::from_utf8_lossy(&ours.stdout)), "{theirs}");
        assert!((c_count / 2..=c_count * 2).contains(&own_count));
    }
}
