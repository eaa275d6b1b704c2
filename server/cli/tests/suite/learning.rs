//! Learning with a model, at a terminal, and on the tasks in `fixtures/bench/learn`. The rest is in `fixtures/zio`.

use std::fs;

use expect_test::{Expect, expect};

use crate::clients::Client;
use crate::support::{autolive, has, repository};
use crate::terminal::Terminal;

/// Runs a program that may require the modules of the measurements.
#[track_caller]
fn check(program: &str, expected: Expect) {
    let folder = Client::folder(&[("main.zio", program)]);
    let tasks = repository().join("fixtures/bench/learn");
    let output = autolive().arg("run").current_dir(&folder).env("ZIO_PATH", tasks).output().unwrap();
    expected.assert_eq(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap());
}

#[test]
fn a_recorded_search_replays_exactly_and_a_miss_fails_at_once() {
    let program = "(require :zio.learn) (require :zio.proposer)
        (defn counted [task history] (println :asking) ((make-llm-proposer) task history))
        (def proposer (make-hybrid-proposer counted (make-gp-proposer {:population 3})))
        (learn [[1 2] [2 5] [3 10]] {:ops '[+ *] :constants [1] :beam-width 2 :proposer proposer})";
    let script = r#""```lisp\n(* x x)\n(spit \"touched\" \"x\")\n```" "" "(+ x\n(+ (* x x) 1)""#;
    let folder = Client::folder(&[("main.zio", program), ("script", script)]);
    let run = |variables: &[(&str, &str)]| {
        let output = autolive().arg("run").current_dir(&folder).envs(variables.iter().copied()).output().unwrap();
        [output.stdout, output.stderr].map(|stream| String::from_utf8(stream).unwrap())
    };
    let recorded = run(&[("AUTOLIVE_MODEL_SCRIPT", "script"), ("AUTOLIVE_MODEL_RECORD", "tape")]);
    expect![[r#"
        :asking
        :asking
        {:expr (+ 1 (* x x)) :loss 0 :evals 18 :history [{:generation 0 :candidates ["(* x x)" "x"] :scores [0.16666666666666666 0.6111111111111112]} {:generation 1 :candidates ["(+ 1 (* x x))" "(+ x (* x x))"] :scores [0 0.16666666666666666]}] :stopped :solved}
    "#]].assert_eq(&recorded.concat());
    assert!(!folder.path().join("touched").exists());
    assert_eq!(run(&[("AUTOLIVE_MODEL_REPLAY", "tape")]), recorded);

    fs::write(folder.path().join("main.zio"), program.replace("[3 10]", "[3 11]")).unwrap();
    let [output, error] = run(&[("AUTOLIVE_MODEL_REPLAY", "tape")]);
    assert!(output == ":asking\n" && error.starts_with("Error: llm-complete: replay-miss"), "{output}{error}");
}

#[test]
fn distilled_macros_save_evaluations_and_nodes() {
    check(
        "(require :families)
         (def family (nth families 0))
         (println (totals family nil []))
         (println (totals family nil (distilled-operators family 0)))",
        expect![[r#"
            {:solved 4 :evals 119680 :nodes 28}
            {:solved 8 :evals 9600 :nodes 24}
        "#]],
    );
}

#[test]
fn calibration_comes_within_twice_the_noise_of_each_true_curve() {
    check(
        "(require :sensors)
         (doseq [curve (keys curves)]
           (let [results (map (fn [top seed] (trial curve top seed {:tolerance noise})) [1 4095] [21 22])]
             (println curve (map (fn [result] [(:stopped result) (< (:deviation result) (* 2 noise))]) results))))",
        expect![[r#"
            :quadratic ([:solved true] [:solved true])
            :cubic ([:solved true] [:solved true])
            :saturating ([:solved true] [:solved true])
            :divider ([:solved true] [:solved true])
        "#]],
    );
}

#[test]
fn a_long_search_shows_progress_only_on_a_terminal_and_leaves_no_trace() {
    if !has("tmux") {
        return;
    }
    // The proposer waits in its first generation to outlast the delay, and later until the test has seen the line.
    let program = "(require :zio.learn)
        (defn slow [task history]
          (if (empty? history)
            (recv! (chan) 1100 nil)
            (loop [] (when-not (file-exists? \"seen\") (recv! (chan) 10 nil) (recur))))
          [\"x\"])
        (:stopped (learn [[1 2]] {:ops [] :constants [] :max-generations 2 :proposer slow}))";
    let terminal = Terminal(Client::folder(&[("main.zio", program)]));
    let script = "\"$0\" run; \"$0\" run 2> errors; echo ended; read line";
    terminal.tmux(&["new", "-d", "-x", "100", "-y", "20", "sh", "-c", script, env!("CARGO_BIN_EXE_autolive")]);
    terminal.shows(|lines| lines == ["learn: generation 1, proposing, 1 evaluations, best loss 1"]);
    fs::write(terminal.0.path().join("seen"), "").unwrap();
    terminal.shows(|lines| lines == [":max-generations", ":max-generations", "ended"]);
    assert_eq!(fs::read_to_string(terminal.0.path().join("errors")).unwrap(), "");
}
