//! Zio as the console of a running program, and as the world around one on the simulator.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use expect_test::expect;
use serde_json::json;

use crate::clients::Client;
use crate::commands::run_in;
use crate::support::{autolive, has_qemu, repository};

const PROGRAM: &str = r#"
type Gains { p float = 0.1, taps [3]i16 }
enum Mode { Idle, Ramp { rate double }, Pair(int, bool) }
var gains = Gains {}
var mode = Mode.Idle
var name ?str = None
var table Map<int, char>
var seen HashSet<str>
var history List<u64>
var rounds = 0

#[export]
fn add(a i8, b double, doubles bool) double { print("adding"); (a + b) * (doubles ? 2 : 1) }
#[export]
fn fill(count int) { for i in 0..count { history.push(i.as(u64)) } }
#[export]
fn divide(by int) int { 6 / by }

loop {
    rounds += 1
    assert(gains.p < 100, "too much gain")
    sleep_ms(1)
}
"#;

const SCRIPT: &str = r#"
(require :zio.board)
(def board (connect))
(defmacro show [& forms] `(doseq [f [~@(map (fn [form] `(fn [] ~form)) forms)]]
  (println (try (pr-str (f)) (catch any (first (str-split " at line" *error*)))))))
(defn echo [name value] (write-global! board name value) (read-global board name))
(show (globals board)
      (read-global board 'gains)
      (echo 'gains {:taps [1 -2 3] :p 2})
      (echo "gains.taps[1]" 7)
      (echo 'mode {:Ramp {:rate -inf}})
      (echo 'mode {:Pair [1 true]})
      (echo 'mode :Idle)
      (echo 'name "\"a\\b\n é")
      (echo 'name nil)
      (echo 'table {3 #\' 1 #\x})
      (echo 'seen ["a" "b"])
      (echo 'history [-1])
      (call board 'fill 300)
      (count (read-global board 'history))
      (call board 'add -1 0.25 true)
      (wait-output board "add")
      (let [rows (sample board '[rounds gains.p] 3 10)] [(count rows) (>= (first (last rows)) 20) (last (last rows))])
      (echo 'gains {:p 1})
      (echo 'gains {:q 1})
      (echo "gains.taps[0]" 70000)
      (echo 'rounds 1.5)
      (echo 'mode :Busy)
      (read-global board 'absent)
      (call board 'add 200 1 true)
      (call board 'add 1)
      (call board 'absent)
      (str-ends-with? (first (str-split " at line" (try (call board 'divide 0) (catch board-error *error*)))) "division by zero")
      (call board 'divide 2)
      (wait-output board "never" 10)
      (wait-patch board 10)
      (do (write-global! board 'gains.p 500) (try (wait-output board "never") (catch board-trap :trapped)))
      (do (restart! board) (read-global board 'gains.p))
      (disconnect! board)
      (globals board)
      (globals 1)
      (connect {:path "missing"})
      (connect {:colour 1})
      (sandbox-eval '(board-request :connect {}) {} 1000))
"#;

#[test]
fn a_script_reads_writes_and_calls_on_every_target() {
    let folder = Client::folder(&[("main.at", PROGRAM), ("drive.zio", SCRIPT)]);
    let on = |target: &str| {
        run_in(folder.path(), &format!("run drive.zio {target}"))
            .replace("err: Building the firmware for STM32F405RGTx (once)\n", "")
    };
    let simulated = on("--board sim");
    expect![[r#"
        out: ["main.gains" "main.history" "main.mode" "main.name" "main.rounds" "main.seen" "main.table"]
        out: {:p 0.1 :taps [0 0 0]}
        out: {:p 2.0 :taps [1 -2 3]}
        out: 7
        out: {:Ramp {:rate -inf}}
        out: {:Pair [1 true]}
        out: :Idle
        out: "\"a\\b\n é"
        out: nil
        out: {3 #\' 1 #\x}
        out: ["a" "b"]
        out: [-1]
        out: nil
        out: 301
        out: -1.5
        out: "adding"
        out: [3 true 2.0]
        out: the field `taps` is missing
        out: `Gains` has no field :q
        out: expected a value of the type `i16` at `70000`
        out: expected a value of the type `int`, and found 1.5
        out: expected a value of the type `Mode`, and found :Busy
        out: the running program has no variable `absent`; it has gains, history, mode, name, rounds, seen, table
        out: argument 1 of `add` must be of the type `i8`, and is 200
        out: wrong argument count for `add`: expected 3, got 1
        out: the program has no `#[export]` function `absent`
        out: true
        out: 3
        out: no line of output has held "never"
        out: nothing has been saved
        out: :trapped
        out: 0.1
        out: nil
        out: the board has been disconnected
        out: type error: expected a board, as connect gives it
        out: cannot open .../missing: No such file or directory (os error 2)
        out: the options are :path, :board, :engine and :probe, which are strings, and :speed, in kHz
        out: capability-denied: board-request is not available in a sandbox
        status 0
    "#]]
    .assert_eq(&simulated);
    assert_eq!(on("--engine interp"), simulated);
    if has_qemu() {
        assert_eq!(on("--board qemu:netduinoplus2"), simulated);
    }
}

#[test]
fn a_script_tunes_the_controller_and_an_edited_kernel_takes_effect_with_the_state_kept() {
    let names = ["pac.at", "src/main.at", "src/oven.at", "src/control.zio", "tests/response.zio"];
    let mut texts = names.map(|name| fs::read_to_string(repository().join("fixtures/oven").join(name)).unwrap());
    texts[4] += r#"
(defn test-an-edited-kernel-closes-the-gap []
  (let [board (connect)]
    (assert (= [(:board board) (:engine board)] ["qemu:netduinoplus2" "native"]))
    (write-global! board 'gain 0.1)
    (assert (< 75 (air-after board 1200) 77))
    (let [ticks (read-global board 'ticks)]
      (spit "src/control.zio" (apply str-join "(+ 0.4 (* gain shortfall))" (str-split "(* gain shortfall)" (slurp "src/control.zio"))))
      (assert (= (:fragments (wait-patch board)) ["control.heater-power"]))
      (assert (and (> (read-global board 'oven.air) 75) (>= (read-global board 'ticks) ticks))))
    (assert (= (read-global board 'gain) 0.1))
    (assert (< 79.9 (air-after board 1200) 80.1))))
"#;
    if has_qemu() {
        let folder = Client::folder(&Vec::from_iter(names.into_iter().zip(texts.iter().map(String::as_str))));
        // The last changes the kernel.
        for filter in ["door", "closer", "edited"] {
            let said = run_in(folder.path(), &format!("test --filter {filter}"));
            assert!(said.ends_with("1 passed, 0 failed\nstatus 0\n"), "{said}");
        }
    }
}

#[test]
fn the_sensor_is_calibrated_while_it_runs() {
    let names = ["pac.at", "calibrate.zio", "src/main.at", "src/correction.zio"];
    let texts = names.map(|name| fs::read_to_string(repository().join("fixtures/sensor").join(name)).unwrap());
    for board in ["sim"].into_iter().chain(has_qemu().then_some("qemu:netduinoplus2")) {
        let folder = Client::folder(&Vec::from_iter(names.into_iter().zip(texts.iter().map(String::as_str))));
        let said = run_in(folder.path(), &format!("run calibrate.zio --board {board}"));
        assert!(said.contains("out: patched: [\"correction.correct\"]\n") && said.ends_with("status 0\n"), "{said}");
    }
}

#[test]
fn a_test_fails_if_the_program_traps_or_cannot_start() {
    let tests = "(require :zio.board)\n(defn test-trap [] (let [b (connect)] (write-global! b 'gains.p 500) (sample b '[rounds] 500 10)))\n(defn test-start [] (connect {:path \"bad.at\"}))\n";
    let folder = Client::folder(&[("main.at", PROGRAM), ("tests/all.zio", tests), ("tests/bad.at", "print(x)")]);
    let said = run_in(folder.path(), "test");
    assert!(
        said.contains("too much gain")
            && said.contains("cannot find `x`")
            && said.ends_with("0 passed, 2 failed\nstatus 1\n"),
        "{said}"
    );
}

#[test]
fn the_prompt_has_the_board() {
    let folder = Client::folder(&[("main.at", PROGRAM)]);
    let mut command = autolive();
    command.args(["repl", "--board", "sim"]).current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"(call board 'divide 3)\n(read-global board 'mode)\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8(output.stdout).unwrap()), (Some(0), "2\n:Idle\n"));
}

const CLIENT: &str = "#[import]\nfn read_level(tank int) float\n#[import]\nfn note(text str, is_urgent bool)\n";
const TANK: &str = "(def reads 0)\n(defn read-level [tank] (set! reads (inc reads)) (if (> reads 2) (* tank 0.5) 0))\n(defn note [text urgent] (println text urgent))\n";

#[test]
fn a_simulation_supplies_the_imports_of_a_run_and_of_each_test() {
    let main = format!(
        "{CLIENT}#[import]\nfn other() int\n#[test]\nfn one() {{ assert_eq(read_level(1) + read_level(1), 0) }}\n#[test]\nfn two() {{ one() }}\nprint(read_level(1), read_level(1), read_level(3))\nnote(\"é\", true)\nprint(other())\n"
    );
    let broken = [
        ("(* tank 0.5)", "(/ tank 0)"),
        ("(* tank 0.5)", ":half"),
        ("[tank]", "[tank extra]"),
        ("(def reads 0)", "(def reads (error \"no start\"))"),
        ("(inc reads)", "(inc unknown)"),
    ];
    let mut transcript = String::new();
    for (command, (from, to)) in [("run", ("", "")), ("run --engine interp", ("", "")), ("test", ("", ""))]
        .into_iter()
        .chain(broken.map(|edit| ("run", edit)))
    {
        let folder = Client::folder(&[("main.at", &main), ("sim.zio", &TANK.replace(from, to))]);
        let said = run_in(folder.path(), command);
        transcript += &format!(
            "$ {command} {to}\n{}",
            String::from_iter(
                said.split_inclusive('\n')
                    .filter(|line| !line.contains(['|', '`']) || line.contains("error") || line.contains("trap"))
            )
        );
    }
    expect![[r#"
        $ run 
        out: 0 0 1.5
        out: é true
        out: 0
        called other()
        status 0
        $ run --engine interp 
        out: 0 0 1.5
        out: é true
        out: 0
        called other()
        status 0
        $ test 
        ok: main.one
        ok: main.two
        tested: 2 passed, 0 failed
        status 0
        $ run (/ tank 0)
        trap: division by zero
            read-level at sim.zio:2:66
            main.(top level) at main.at:11:37
        status 1
        $ run :half
        trap: the result of `read_level` in the simulation must be of the type `float`, and is :half
            main.(top level) at main.at:11:37
        status 1
        $ run [tank extra]
        error: the count of parameters of `read-level` is 2 in the simulation, and 1 in the program
        status 2
        $ run (def reads (error "no start"))
        error: the simulation has failed at .../sim.zio:1:12: no start
        status 2
        $ run (inc unknown)
        error[E006]: cannot find `unknown`
         --> sim.zio:2:42

        status 1
    "#]]
    .assert_eq(&transcript);
}

#[test]
fn a_simulation_reloads_with_its_state_and_takes_up_a_program_that_it_has_stopped() {
    let main =
        format!("{CLIENT}var rounds = 0\nloop {{ rounds += 1; print(read_level(2), rounds > 3); sleep_ms(2) }}\n");
    for start in [Client::live, Client::live_in_editor] {
        let mut client = start(&[("main.at", &main), ("sim.zio", TANK)], "sim");
        client.outcome();
        while client.output() != "1 true" {}
        client.edit("sim.zio", "0.5", "2");
        assert_eq!(client.outcome()["fragments"], json!(["sim/read-level"]));
        for line in std::iter::repeat_with(|| client.output()).take_while(|line| line != "4 true") {
            assert_eq!(line, "1 true", "the simulation has lost its state");
        }
        client.edit("sim.zio", "(* tank 2)", "(* tank");
        assert_eq!(client.outcome()["event"], "rejected");
        client.edit("sim.zio", "(* tank", "(/ tank 0)");
        let trap = client.event(&["trap"]);
        assert_eq!((&trap["message"], &trap["line"]), (&json!("division by zero"), &json!(2)));
        assert!(trap["file"].as_str().unwrap().ends_with("sim.zio"));
        client.edit("sim.zio", "(/ tank 0)", "7");
        while client.output() != "7 true" {}
    }
}

#[test]
fn the_thermostat_passes_its_own_tests() {
    let transcript = run_in(&repository().join("fixtures/thermostat"), "test");
    assert!(transcript.ends_with("tested: 4 passed, 0 failed\nstatus 0\n"), "{transcript}");
}
