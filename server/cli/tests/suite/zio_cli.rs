//! `autolive run`, `test`, `fmt` and `repl`, on Zio.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use expect_test::{Expect, expect};

use crate::clients::Client;
use crate::commands::run_in;
use crate::support::{autolive, has};
use crate::terminal::Terminal;

#[track_caller]
fn check(files: &[(&str, &str)], commands: &[&str], expected: Expect) {
    let folder = Client::folder(files);
    let transcript = commands.iter().map(|command| format!("$ {command}\n{}", run_in(folder.path(), command)));
    expected.assert_eq(&transcript.collect::<String>());
}

/// Both streams go to one file, which keeps their order.
#[track_caller]
fn check_repl(arguments: &[&str], input: &str, expected: Expect) {
    let folder = Client::folder(&[("input", input), ("pump.zio", "(def rate 3)\n(print \"loaded\")\n(car nil)")]);
    let path = |name| folder.path().join(name);
    let (output, mut command) = (File::create(path("output")).unwrap(), autolive());
    command.arg("repl").args(arguments).current_dir(&folder).stdin(File::open(path("input")).unwrap());
    let status = command.stdout(output.try_clone().unwrap()).stderr(output).status().unwrap();
    expected.assert_eq(&format!("{}status {}\n", fs::read_to_string(path("output")).unwrap(), status.code().unwrap()));
}

#[test]
fn a_run_echoes_its_last_value_unless_that_is_nil() {
    check(
        &[("main.zio", "\u{feff}(println 1)\r\n[\"two\" 3.0]"), ("quiet.zio", "(println 1)"), ("empty.zio", "")],
        &["run", "run main.zio --print-result", "run quiet.zio --print-result", "run empty.zio"],
        expect![[r#"
            $ run
            out: 1
            out: ["two" 3]
            status 0
            $ run main.zio --print-result
            out: 1
            out: ["two" 3]
            => ["two" 3]
            status 0
            $ run quiet.zio --print-result
            out: 1
            => nil
            status 0
            $ run empty.zio
            status 0
        "#]],
    );
}

#[test]
fn a_folder_with_both_entries_is_an_auto_program() {
    check(
        &[("main.zio", ":zio"), ("main.at", "print(\"auto\")")],
        &["run", "run --lib-dir ."],
        expect![[r#"
        $ run
        out: auto
        status 0
        $ run --lib-dir .
        error: --lib-dir is for Zio programs, and this one is in Auto
        status 2
    "#]],
    );
}

#[test]
fn an_error_names_the_failing_form_its_file_and_the_calls() {
    let files = [
        ("calls.zio", "(require :maths)\n(println \"before\")\n(defn report [] (list \"é\" (mean [])))\n(report)"),
        ("maths.zio", "(export mean)\n(defn mean [xs]\n  (inc (/ (reduce + 0 xs) (count xs))))"),
        ("builtin.zio", "\n  (reduce + 0 [1 :two])"),
        ("unbound.zio", "(list \"é\" missing)"),
        ("syntax.zio", "(println \"never\")\n(defn f [x]\n  (inc x)\n(f 1)"),
    ];
    check(
        &files,
        &["run calls.zio", "run builtin.zio", "run unbound.zio", "run syntax.zio"],
        expect![[r#"
        $ run calls.zio
        out: before
        Error: division by zero at line 3, col 8
          in mean at .../maths.zio:3:8
          in report at calls.zio:3:27
        status 1
        $ run builtin.zio
        Error: type error: expected number, got keyword at line 2, col 3
          in the top level at builtin.zio:2:3
        status 1
        $ run unbound.zio
        Error: symbol not found: missing at line 1, col 11
          in the top level at unbound.zio:1:11
        status 1
        $ run syntax.zio
        Error: parse error: this `(` has no closing `)` at line 2, col 1
          at syntax.zio:2:1
        status 1
    "#]],
    );
}

#[test]
fn what_cannot_be_done_is_explained() {
    check(
        &[("main.zio", "1"), ("main.txt", "1")],
        &["run none.zio", "run --lib-dir none", "repl main.txt"],
        expect![[r#"
            $ run none.zio
            error: cannot open none.zio: No such file or directory (os error 2)
            status 2
            $ run --lib-dir none
            error: none is not a folder, so it cannot be a --lib-dir
            status 2
            $ repl main.txt
            error: .../main.txt is not a program: its name should end in .at or .zio
            status 2
        "#]],
    );
}

#[test]
fn modules_are_found_in_the_order_of_their_roots() {
    let roots = ["option", "script", "variable", "."];
    let modules = roots.map(|root| (format!("{root}/place.zio"), format!("(println \"{root}\")")));
    let mut files = Vec::from_iter(modules.iter().map(|(path, text)| (path.as_str(), text.as_str())));
    files.push(("script/main.zio", "(require :place)"));
    let folder = Client::folder(&files);
    for (root, (path, _)) in roots.into_iter().zip(&modules) {
        let mut command = autolive();
        command.args(["run", "script", "--lib-dir", "option"]).env("ZIO_PATH", "variable").current_dir(&folder);
        assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap().trim(), root);
        fs::remove_file(folder.path().join(path)).unwrap();
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_whatever_it_catches() {
    let folder = Client::folder(&[("main.zio", "(dotimes [i 1000000] (try (println i) (catch any nil)))")]);
    let mut command = autolive();
    let mut child =
        command.arg("run").current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "0");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(2), Vec::new()));
}

#[test]
fn each_test_starts_afresh_and_only_a_failure_shows_its_output() {
    let tests = r#"(println "set up")
(def runs 0)
(defn count-run [] (set! runs (inc runs)) (assert (= runs 1)))
(defn test-first [] (println "hidden") (count-run))
(defn test-second [] (count-run))
(defn test-fails [] (print "shown") (assert (= runs 5) "too few runs"))
(defn test-helper [x] (error "not a test"))
(def test-data [1 2])"#;
    check(
        &[("main.zio", tests), ("broken.zio", "(println 1)\n(defn test-a [])\n(error \"early\")")],
        &["test", "test main.zio --filter second", "test broken.zio"],
        expect![[r#"
            $ test
            out: shown
            failed: test-fails
            Error: assertion failed: too few runs at line 6, col 37
              in test-fails at .../main.zio:6:37
            ok: test-first
            ok: test-second
            tested: 2 passed, 1 failed
            status 1
            $ test main.zio --filter second
            ok: test-second
            tested: 1 passed, 0 failed
            status 0
            $ test broken.zio
            out: 1
            failed: broken.zio
            Error: early at line 3, col 1
              in the top level at broken.zio:3:1
            tested: 0 passed, 1 failed
            status 1
        "#]],
    );
}

#[test]
fn fmt_finds_zio_files() {
    check(
        &[("a.zio", "(println\n1  2 )"), ("b.zio", "(println 1")],
        &["fmt --check a.zio", "fmt", "fmt --check a.zio", "run a.zio"],
        expect![[r#"
            $ fmt --check a.zio
            out: a.zio
            status 1
            $ fmt
            out: ./a.zio
            error: ./b.zio:1:1: this `(` has no closing `)`
            status 1
            $ fmt --check a.zio
            status 0
            $ run a.zio
            out: 1 2
            status 0
        "#]],
    );
}

#[test]
fn piped_entries_span_lines_and_outlive_errors() {
    let input =
        "(defn f [x]\n\n(* x 2))\n; a comment\n\n(f 4) (f 5)\n(print \"open\")\n(read-line)\ndata\n)\n(f nil)\n(f";
    check_repl(
        &[],
        input,
        expect![[r##"
        #<function (x)>
        10
        open
        nil
        "data"
        Error: parse error: unexpected `)`, which closes nothing at line 1, col 1
          at <input>:1:1
        Error: type error: expected number, got nil at line 3, col 1
          in f at <input>:3:1
        Error: parse error: this `(` has no closing `)` at line 1, col 1
          at <input>:1:1
        status 1
    "##]],
    );
    check_repl(
        &[],
        "(+ 1 2)",
        expect![[r#"
        3
        status 0
    "#]],
    );
    check_repl(
        &["pump.zio"],
        "rate",
        expect![[r#"
        loaded
        Error: type error: expected list, got nil at line 3, col 1
          in the top level at pump.zio:3:1
        3
        status 1
    "#]],
    );
}

const RATIO: &str = "(defn ratio [a b] (restart-case (/ a b) (use-value (v) v) (skip () :skipped)))";

#[test]
fn an_unhandled_error_offers_its_restarts() {
    let input = "[(ratio 1 0) (ratio 2 0)]\n7\n1\n1 missing\n1 (+ 1\n2)\n2\n(ratio 3 0)\n0\n(ratio 4 0)\n:moved-on\n";
    check_repl(
        &[],
        &format!("{RATIO}\n{input}"),
        expect![[r#"
        #<function (a b)>
        Error: division by zero at line 1, col 33
          in ratio at <input>:1:33
          in the top level at <input>:1:2
        Type the number of a restart, and then its arguments:
          0  abort
          1  use-value v
          2  skip
        Error: there is no restart 7
        Error: wrong number of arguments for `use-value v`
        Error: symbol not found: missing at line 1, col 1
          in the top level at <input>:1:1
          in ratio at <input>:1:33
          in the top level at <input>:1:2
        Error: division by zero at line 1, col 33
          in ratio at <input>:1:33
          in the top level at <input>:1:14
        Type the number of a restart, and then its arguments:
          0  abort
          1  use-value v
          2  skip
        [3 :skipped]
        Error: division by zero at line 1, col 33
          in ratio at <input>:1:33
        Type the number of a restart, and then its arguments:
          0  abort
          1  use-value v
          2  skip
        Error: division by zero at line 1, col 33
          in ratio at <input>:1:33
        Type the number of a restart, and then its arguments:
          0  abort
          1  use-value v
          2  skip
        :moved-on
        status 1
    "#]],
    );
}

#[test]
fn on_a_terminal_the_repl_edits_completes_interrupts_and_remembers() {
    if !has("tmux") {
        return;
    }
    let terminal = Terminal(Client::folder(&[("main.zio", RATIO)]));
    // Ctrl-C reaches the shell too.
    let script = "trap : INT; export AUTOLIVE_CACHE=cache; \"$0\" repl main.zio; echo \"ended with $?\"; \"$0\" repl";
    terminal.tmux(&["new", "-d", "-x", "100", "-y", "60", "sh", "-c", script, env!("CARGO_BIN_EXE_autolive")]);
    let answers = |keys: &[&str], last_lines: &[&str]| {
        terminal.tmux(&[&["send-keys"], keys].concat());
        terminal.shows(|lines| lines.ends_with(last_lines))
    };
    terminal.shows(|lines| lines.last() == Some(&"zio>"));

    answers(&["(rati", "Tab", " 12", "Enter", "4)", "Enter"], &["zio> (ratio 12", "            4)", "3", "zio>"]);
    answers(&["(ratio 1 0)", "Enter"], &["  0  abort", "  1  use-value v", "  2  skip", "use>"]);
    answers(&["1 (* 6 7)", "Enter"], &["42", "zio>"]);

    answers(&["(loop [] (never", "C-c"], &["zio> (loop [] (never", "zio>"]);
    answers(
        &["(do (println :spinning) (loop [] (try (recv! (chan) 9 0) (catch any 0)) (recur)))", "Enter"],
        &[":spinning"],
    );
    answers(&["C-c"], &["Interrupted.", "zio>"]);
    answers(&["(ratio 10 2)", "Enter"], &["5", "zio>"]);

    terminal.tmux(&["send-keys", "C-d"]);
    terminal.shows(|lines| lines.contains(&"ended with 0") && lines.last() == Some(&"zio>"));
    answers(&["Up"], &["zio> (ratio 10 2)"]);
}
