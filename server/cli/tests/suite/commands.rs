//! The command line: streams, exit statuses, and bad input.

use std::fs;
use std::path::Path;

use expect_test::{Expect, expect};

use crate::support::{autolive, repository};

pub(crate) fn run_in(folder: &Path, arguments: &str) -> String {
    let output = autolive().args(arguments.split(' ')).current_dir(folder).env("RUST_BACKTRACE", "0").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let marked = stdout.lines().map(|line| format!("out: {line}\n")).collect::<String>();
    format!("{marked}{stderr}status {}\n", output.status.code().unwrap())
        .replace(folder.canonicalize().unwrap().to_str().unwrap(), "...")
}

fn run(program: impl AsRef<[u8]>, arguments: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.at"), program).unwrap();
    run_in(folder.path(), arguments)
}

#[track_caller]
fn check(program: impl AsRef<[u8]>, arguments: &str, expected: Expect) {
    expected.assert_eq(&run(program, arguments));
}

const MISTAKES: &str =
    "type Motor { speed int }\nfn stop(motor Motor) {\n\tmotor.speed = 0\n}\nprint(\"é\", Motor(1).sped)\n";

#[test]
fn check_shows_excerpts_labels_and_help() {
    check(
        MISTAKES,
        "check",
        expect![[r#"
        error[E016]: `motor` is a view parameter, and cannot be written
         --> main.at:3:2
          |
        2 | fn stop(motor Motor) {
          |         ----- it is declared here
        3 |     motor.speed = 0
          |     ^^^^^^^^^^^
          |
          = help: write `mut` before it to change the caller's value, or `move` to own it

        error[E009]: `Motor` has no field `sped`
         --> main.at:5:21
          |
        5 | print("é", Motor(1).sped)
          |                     ^^^^
          |
          = help: did you mean `speed`?

        checked: 2 errors, 0 warnings
        status 1
    "#]],
    );
    check(
        MISTAKES,
        "check --format json",
        expect![[r#"
        out: {"severity":"error","code":"E016","message":"`motor` is a view parameter, and cannot be written","file":".../main.at","line":3,"column":2,"end_line":3,"end_column":13,"labels":[{"message":"it is declared here","file":".../main.at","line":2,"column":9,"end_line":2,"end_column":14}],"help":"write `mut` before it to change the caller's value, or `move` to own it","fix":null}
        out: {"severity":"error","code":"E009","message":"`Motor` has no field `sped`","file":".../main.at","line":5,"column":21,"end_line":5,"end_column":25,"labels":[],"help":"did you mean `speed`?","fix":{"replacement":"speed","file":".../main.at","line":5,"column":21,"end_line":5,"end_column":25}}
        status 1
    "#]],
    );
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    for saved in [MISTAKES.replace('\n', "\r\n"), MISTAKES.replace('\n', "\r"), format!("\u{FEFF}{MISTAKES}")] {
        assert_eq!(run(saved, "check"), run(MISTAKES, "check"));
    }
    check(
        b"print(\"\xE9\")",
        "check",
        expect![[r#"
            error[E004]: cannot read .../main.at: line 1 is not UTF-8
             --> main.at:1:1
              |
            1 |
              | ^

            checked: 1 error, 0 warnings
            status 1
        "#]],
    );
}

#[test]
fn a_trap_shows_its_calls() {
    let program =
        "fn inner(n int) int { 10 / n }\nfn outer() { print([0].map(n => inner(n))) }\nprint(\"before\")\nouter()\n";
    check(
        program,
        "run",
        expect![[r#"
        out: before
        trap: division by zero
            main.inner at main.at:1:23
            main.outer.(closure 1) at main.at:2:33
            main.outer at main.at:2:20
            main.(top level) at main.at:4:1
        status 1
    "#]],
    );
    assert_eq!(run(program, "run --engine interp"), run(program, "run"));
}

#[test]
fn results_have_their_own_form() {
    let results = ["12u", "10u8", "'k'", "if true { \"a\" } else { 1 }", "fn main() { (1.5, [2]) }", "let x = 1"]
        .map(|program| run(program, "run --print-result"));
    expect![[r#"
        => 12u
        status 0
        => 0x0A
        status 0
        => 'k'
        status 0
        => a
        status 0
        => (1.5, [2])
        status 0
        => 
        status 0
    "#]]
    .assert_eq(&results.concat());
}

#[test]
fn the_tool_says_when_it_cannot_do_its_job() {
    let failures = ["run absent.at", "run --board qemu:pdp11", "run --count-instructions", "explain E999"]
        .map(|arguments| run("", arguments));
    expect![[r#"
        error: cannot open absent.at: No such file or directory (os error 2)
        status 2
        error: QEMU's machines are qemu:netduinoplus2, qemu:mps2-an386, qemu:mps2-an385, qemu:microbit
        status 2
        error: only QEMU counts instructions; add `--board qemu:netduinoplus2`
        status 2
        error: there is no code `E999`; codes look like E011 or W001
        status 2
    "#]]
    .assert_eq(&failures.concat());
}

#[test]
fn a_new_project_is_sound_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let steps =
        ["new \"odd\\name", "check \"odd\\name", "new \"odd\\name"].map(|arguments| run_in(folder.path(), arguments));
    expect![[r#"
        created: "odd\name; in that folder, run `autolive live`
        status 0
        checked: 0 errors, 0 warnings
        status 0
        error: "odd\name is not empty
        status 2
    "#]]
    .assert_eq(&steps.concat());
}

#[test]
fn tests_run_from_fresh_state() {
    let program = "var runs = 0\n#[test] fn first() { runs += 1 }\n#[test] fn second() { print(\"why\"); assert_eq(runs, 1) }\n#[test] fn third() ! { Err(\"no\") }\nloop {}\n";
    check(
        program,
        "test",
        expect![[r#"
        out: why
        ok: main.first
        failed: main.second
        trap: assertion failed: 0 is not 1
            main.second at main.at:3:37
        failed: main.third
        trap: the test gave an error: no
        tested: 1 passed, 2 failed
        status 1
    "#]],
    );
    assert!(run_in(&repository().join("fixtures/pid"), "test").ends_with("1 passed, 0 failed\nstatus 0\n"));
}

#[test]
fn dumps_show_each_stage() {
    let program = "const GAIN = 3\nfn scale(x int) int { x * GAIN + 1 }\nloop { scale(2) }\n";
    check(
        program,
        "dump deps",
        expect![[r#"
        out: main
        out:     uses main.scale
        out: main.GAIN
        out:     used by main.scale
        out: main.scale
        out:     uses main.GAIN
        out:     used by main
        status 0
    "#]],
    );
    check(
        program,
        "dump thumb",
        expect![[r#"
            out: (entry):
            out: @0 = main.(set-up)
            out:      0  push {r4, lr}
            out:      2  cmp sp, r10
            out:      4  bcc 0xe
            out:      6  ldr lr, [r9, #544]
            out:      a  blx lr
            out:      c  pop {r4, pc}
            out:      e  mov r12, pc
            out:     10  ldr pc, [r9, #384]
            out: 
            out: (on fault):
            out:      0  movs r0, #0
            out:      2  bx lr
            out: 
            out: main.loop:
            out: @0 = main.scale
            out:      0  push {r4, lr}
            out:      2  cmp sp, r10
            out:      4  bcc 0x12
            out:      6  movs r0, #2
            out:      8  ldr lr, [r9, #544]
            out:      c  blx lr
            out:      e  movs r0, #1
            out:     10  pop {r4, pc}
            out:     12  mov r12, pc
            out:     14  ldr pc, [r9, #384]
            out: 
            out: main.(set-up):
            out:      0  movs r0, #1
            out:      2  bx lr
            out: 
            out: main.scale:
            out:      0  add r2, r0, r0, lsl #1
            out:      4  adds r0, r2, #1
            out:      6  bx lr
            status 0
        "#]],
    );
    assert!(run(program, "dump ir").len() > run(program, "dump bytecode").len());
    assert!(run("fn (", "dump syntax").ends_with("status 1\n"));

    // Which of the text, syntax and interface hashes of `scale` an edit changes.
    let hashes = |program: &str| {
        Vec::from_iter(
            run(program, "dump hashes")
                .lines()
                .find(|line| line.ends_with("scale"))
                .unwrap()
                .split(' ')
                .skip(1)
                .take(3)
                .map(str::to_owned),
        )
    };
    let changed = |from, to| {
        Vec::from_iter(
            hashes(program).iter().zip(hashes(&program.replace(from, to))).map(|(before, after)| *before != after),
        )
    };
    assert_eq!(changed("+ 1", "+  1"), [true, false, false]);
    assert_eq!(changed("+ 1", "+ 2"), [true, true, false]);
    assert_eq!(changed(") int", ") i64"), [true, true, true]);
}

#[test]
fn a_program_with_no_heap_types_links_no_allocator() {
    use autolive_image::Build;
    let links_allocator = |program: &str| {
        let image = crate::support::deep(|| crate::support::image(&crate::support::database(program), Build::Small));
        assert_eq!(image.uses_heap, image.variables.iter().any(|variable| variable.id.name.starts_with("auto.")));
        image.uses_heap
    };
    let plain = "type Led { name str, levels [3]byte }\nfn sum(xs []byte) int { xs.reduce(0, (a, b) => a + b) }\nvar led = Led(\"red\", [3, 1, 2])\nled.levels.sort()\nled.name = \"green\"\ncritical(() => print(f\"$led: ${sum(led.levels)}\", Some(1.5)))\n";
    assert!(!links_allocator(plain));
    assert!(links_allocator(&format!("{plain}led.name += \"ish\"\n")));
}

#[test]
fn absurd_nesting_is_refused_and_deep_nesting_runs() {
    for program in [
        "(".repeat(100_000),
        format!("print(1{})", " + 1".repeat(100_000)),
        "{".repeat(100_000),
        format!("let x {}int", "?".repeat(100_000)),
    ] {
        let output = run(program, "check --format json");
        assert!(output.contains("E003") && output.ends_with("status 1\n"), "{}", &output[..output.len().min(500)]);
    }
    assert_eq!(run(format!("var x = 1\nprint(x{})", " + x".repeat(1500)), "run"), "out: 1501\nstatus 0\n");
}

#[test]
fn the_simulator_logs_imports_and_a_board_refuses_them() {
    let program =
        "#[import] fn set_pwm(channel int, duty float)\n#[import] fn adc() u16\nset_pwm(1, 0.5)\nprint(adc())\n";
    check(
        program,
        "run",
        expect![[r#"
        out: 0
        nothing supplies `set_pwm` here, so its calls are logged and give zero values
        nothing supplies `adc` here, so its calls are logged and give zero values
        called set_pwm(1, 0.5)
        called adc()
        status 0
    "#]],
    );
    if crate::support::has_qemu() {
        assert!(
            run(program, "run --board qemu:microbit").ends_with("does not supply the import `set_pwm`\nstatus 2\n")
        );
    }
}

#[test]
fn a_missing_rust_target_is_named_with_the_command_that_adds_it() {
    // This stands in for a rustc that has no targets but its own.
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.at"), "").unwrap();
    fs::copy(
        env!("CARGO_BIN_EXE_autolive"),
        folder.path().join("rustc").with_extension(std::env::consts::EXE_EXTENSION),
    )
    .unwrap();
    let mut command = autolive();
    command
        .args(["run", "--board", "qemu:microbit"])
        .current_dir(folder.path())
        .env("PATH", folder.path())
        .env("AUTOLIVE_CACHE", folder.path());
    let message = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(message.contains("run `rustup target add thumbv6m-none-eabi`"), "{message}");
}

#[test]
fn check_can_watch() {
    let mut checker = crate::clients::Client::checker(&[("main.at", "use util\nprint(half())\n"), ("util.at", "")]);
    assert_eq!(checker.wait_for(|_| true)["code"], "E006");
    checker.save("util.at", "pub fn half(n int) int { n / 2 }\n");
    assert_eq!(checker.wait_for(|_| true)["code"], "E014");
}

#[cfg(unix)]
#[test]
fn a_file_that_cannot_be_read_is_named() {
    let cases = [("main.at", "pac.at"), ("main.at", "main.at"), ("main.at", "part.at"), ("main.zio", "part.zio")];
    let mut shown = String::new();
    for ((entry, bad), is_loop) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let folder = tempfile::tempdir().unwrap();
        let [entry_path, part, bad] = [entry, &entry.replace("main", "part"), bad].map(|it| folder.path().join(it));
        fs::write(entry_path, if entry == "main.at" { "use part\nprint(1)" } else { "(require :part)" }).unwrap();
        fs::write(part, "").unwrap();
        fs::write(&bad, b"\n\xFF").unwrap();
        if is_loop {
            fs::remove_file(&bad).and_then(|()| std::os::unix::fs::symlink(&bad, &bad)).unwrap();
        }
        let transcript = run_in(folder.path(), "run");
        assert!(transcript.ends_with("status 1\n"), "{transcript}");
        shown += &format!("{}\n", transcript.lines().next().unwrap());
    }
    expect![[r#"
        error[E004]: cannot read .../pac.at: line 2 is not UTF-8
        error[E004]: cannot read .../pac.at: Too many levels of symbolic links (os error 40)
        error[E004]: cannot read .../main.at: line 2 is not UTF-8
        error[E004]: cannot read .../main.at: Too many levels of symbolic links (os error 40)
        error[E004]: cannot read .../part.at: line 2 is not UTF-8
        error[E004]: cannot read .../part.at: Too many levels of symbolic links (os error 40)
        Error: cannot load module part: stream did not contain valid UTF-8 at line 1, col 1
        Error: cannot load module part: Too many levels of symbolic links (os error 40) at line 1, col 1
    "#]]
    .assert_eq(&shown);
}

#[test]
fn a_generic_that_multiplies_is_refused() {
    let refusal = run("fn grow<T>(x T) {\n    grow((x, 1))\n    grow((1, x))\n}\ngrow(1)", "check");
    assert!(refusal.starts_with("error[E003]: `grow` cannot be used with these types"), "{refusal}");
}

#[test]
fn an_at_sign_in_zio_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.zio"), "(def room (atom 1))\n(println @room)").unwrap();
    assert!(run_in(folder.path(), "check").contains("help: Zio has no `@`; write `(deref room)`"));
}
