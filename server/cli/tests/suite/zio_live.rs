//! `live` on a Zio program, from the command line and from an editor.

use serde_json::json;

use crate::clients::Client;

const MAIN: &str = "\
(require :words :refer [word])
(def ticks 0)
(def step 1)
(defclass tally nil ((sum :initform 0)))
(def kept (make-instance tally))
(defmacro tagged [e] `(str \"a:\" ~e))
(defgeneric show [x])
(defmethod show (x) (str x))
(defn tick []
  (set! ticks (+ ticks step))
  (set-slot-value! kept :sum ticks)
  (println (tagged (word)) (show ticks)))
(defn run [] (loop [] (tick) (recv! (chan) 5 nil) (recur)))
(run)
";

const FILES: [(&str, &str); 2] =
    [("main.zio", MAIN), ("words.zio", "(export word)\n(def mark \"!\")\n(defn word [] (str \"one\" mark))\n")];

/// Gives the count in the first line that starts so.
fn count_in(client: &mut Client, start: &str) -> i64 {
    let line = std::iter::repeat_with(|| client.output()).find(|line| line.starts_with(start)).unwrap();
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

fn notice(client: &mut Client, part: &str) {
    client.wait_for(|message| message.to_string().contains(part));
}

fn swaps_definitions_and_keeps_state(mut client: Client) {
    assert_eq!(client.outcome()["board"], "host");
    let mut count = count_in(&mut client, "a:one! ");
    let edits = [
        ("words.zio", "\"one\"", "\"two\"", json!(["words/word"]), "a:two! "),
        ("main.zio", "\"a:\"", "\"b:\"", json!(["main/tagged", "main/tick"]), "b:two! "),
        ("words.zio", "\"!\"", "\"?\"", json!(["words/mark"]), "b:two? "),
        ("main.zio", "(str x))", "(str \"n \" x))", json!(["main/(defmethod show)"]), "b:two? n "),
        ("main.zio", "0)))\n", "0) (unit :initform \"mm\")))\n", json!(["main/tally"]), "b:two? n "),
        ("main.zio", "(word))", "(slot-value kept :unit))", json!(["main/tick"]), "b:mm n "),
    ];
    for (file, old, new, fragments, line) in edits {
        client.edit(file, old, new);
        assert_eq!(client.outcome()["fragments"], fragments);
        let next = count_in(&mut client, line);
        assert!(next > count);
        count = next;
    }

    client.edit("main.zio", "(def ticks 0)", "; A comment.\n(def ticks  0)");
    assert_eq!(client.outcome()["stopped_at"], "syntax");
    client.edit("main.zio", "(show ticks)", "(show)");
    assert_eq!(client.outcome()["diagnostics"][0]["code"], "E014");
    client.save(
        "main.zio",
        &client.text("main.zio").replace("(show)", "\"no\"").replace("(run)\n", "(def late (/ 1 0))\n(run)\n"),
    );
    assert!(client.outcome()["reason"].as_str().unwrap().starts_with("division by zero at "));
    let before = count_in(&mut client, "b:mm n ");
    while count_in(&mut client, "b:mm n ") < before + 50 {}

    client.save("main.zio", &MAIN.replace("(chan) 5", "(chan) 6").replace("(run)\n", "(do (run) nil)\n"));
    assert_eq!(client.outcome()["event"], "patched");
    notice(&mut client, "the call of `run` that is under way goes on with its old code");
    notice(&mut client, "restart to run it again");
    assert!(count_in(&mut client, "a:two? ") > count);
    client.command("restart", &[]);
    assert_eq!(client.outcome()["event"], "started");
    while count_in(&mut client, "a:two? ") != 1 {}
}

#[test]
fn live_swaps_definitions_and_keeps_state() {
    swaps_definitions_and_keeps_state(Client::live(&FILES, "sim"));
}

#[test]
fn an_editor_swaps_definitions_and_keeps_state() {
    swaps_definitions_and_keeps_state(Client::live_in_editor(&FILES, "sim"));
}

#[test]
fn an_error_is_a_trap_and_the_next_save_starts_afresh() {
    let mut client = Client::live(&[("main.zio", "(defn half [n]\n  (/ n 0))\n(half 8)\n")], "sim");
    let trap = client.event(&["trap"]);
    assert_eq!((&trap["message"], &trap["line"]), (&json!("division by zero"), &json!(2)));
    notice(&mut client, "the next save starts it again");
    client.edit("main.zio", "n 0", "n 2");
    assert_eq!(client.output(), "4");
}

#[test]
fn a_busy_loop_takes_a_swap_and_stops_on_request() {
    let text = "(defn done? [] false)\n(println \"begun\")\n(loop [] (when-not (done?) (recur)))\n(println \"freed\")\n(loop [] (recur))\n";
    let mut client = Client::live(&[("main.zio", text)], "sim");
    assert_eq!(client.output(), "begun");
    client.edit("main.zio", "false", "true");
    assert_eq!(client.output(), "freed");
    client.command("quit", &[]);
    assert!(client.ends_well(false));
}

#[test]
fn new_exports_and_modules_reach_those_that_import_them() {
    let main = "(require :words)\n(module :inner :export [a] (def a 1) (def b 2))\n(require :inner)\n(defn tick [] (println a))\n(loop [] (tick) (recv! (chan) 5 nil) (recur))\n";
    let mut client = Client::live(&[("main.zio", main), ("words.zio", "(export)\n(def c 3)\n")], "sim");
    client.outcome();
    let edits = [
        ("main.zio", "[a]", "[a b]", "1"),
        ("words.zio", "(export)", "(export c)", "1"),
        ("main.zio", "(println a)", "(println a b c)", "1 2 3"),
        (
            "main.zio",
            "(defn tick [] (println a",
            "(module :new :export [d] (def d 4))\n(defn tick [] (println new/d",
            "4 2 3",
        ),
    ];
    for (file, old, new, line) in edits {
        client.edit(file, old, new);
        assert_eq!(client.outcome()["event"], "patched");
        while client.output() != line {}
    }
}

#[test]
fn a_macro_is_expanded_with_the_functions_and_imports_of_the_same_save() {
    let main = "(defn helper [] 1)\n(defmacro m [] (helper))\n(defn tick [] (println (m)))\n(loop [] (tick) (recv! (chan) 5 nil) (recur))\n";
    let mut client =
        Client::live(&[("main.zio", main), ("more.zio", "(export quoted)\n(defmacro quoted [e] `'~e)\n")], "sim");
    client.outcome();
    client.edit("main.zio", "[] 1)", "[] 2)");
    assert_eq!(client.outcome()["fragments"], json!(["main/helper", "main/tick"]));
    while client.output() != "2" {}
    client.edit("main.zio", "(defn tick [] (println (m)))", "(require :more)\n(defn tick [] (println (quoted (m))))");
    while client.output() != "(m)" {}
}
