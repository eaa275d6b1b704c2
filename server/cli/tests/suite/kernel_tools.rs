//! Kernels through the command line, the editor and a live session.

use std::sync::Arc;

use autolive_offload::Imports;
use autolive_zio::{BufferHost, Context};
use expect_test::{expect, expect_file};
use serde_json::{Value, json};

use crate::clients::Client;
use crate::commands::run_in;
use crate::support::{ZIO_MAIN, deep, files, has_qemu, repository};

const FILTERS: &str = "(defmacro mix [a b] `(+ ~a ~b))

;; Adds them.
(defn ^Float low-pass [^Float old ^Float new] (mix old (scaled new)))
(defn ^Float scaled [^Float x] (* x 2))
(defn ^Float unused [^Float x] x)
";

const MAIN: &str = "use filters: low_pass

var rounds = 0
loop {
    rounds += 1
    print(low_pass(1, 10), rounds > 1)
    sleep_ms(2)
}
";

#[test]
fn each_code_has_its_summary_and_a_run_gives_the_same() {
    let text = std::fs::read_to_string(repository().join("fixtures/kernels/reports.zio")).unwrap();
    let db = autolive_base::Database::new(Arc::new(files(ZIO_MAIN, &text)), ZIO_MAIN.as_ref());
    // A run refuses these two as it reads them.
    let unrunnable = ["counts", "not-last"];
    let runnable = text.replace("(recur))", "1.0)").replace("(+ 1 (recur n))", "n");
    let mut context = Context::new(Arc::new(BufferHost::default()));
    context.eval_source(ZIO_MAIN.as_ref(), &runnable).unwrap();
    let names =
        text.lines().filter_map(|line| line.strip_prefix("(defn ")?.split(' ').find(|word| !word.starts_with('^')));
    let asked = names.chain(["limit", "area", "absent"]).map(|name| (name, None));
    let editions =
        ["zio-calx-kernel/1", "zio-calx-kernel/2", "zio-calx-kernel/9"].map(|edition| ("with-buffer", Some(edition)));
    let mut summaries = Vec::new();
    for (name, edition) in asked.chain(editions) {
        let own = db.clone();
        let (summary, is_eligible) = deep(move || autolive_image::kernels::summary(&own, name, edition));
        let request = autolive_offload::Request { entry: &format!("user/{name}"), edition };
        let running = autolive_offload::analyse(&context, request, &Imports::new());
        assert_eq!(running.is_ok(), is_eligible || name == "not-last");
        if !unrunnable.contains(&name) {
            assert_eq!(running.map_or_else(|report| report.to_string(), |graph| graph.to_string()), summary);
        }
        summaries.push(summary + "\n");
    }
    expect_file![repository().join("fixtures/kernels/reports.txt")].assert_eq(&summaries.join("\n"));
}

#[test]
fn the_command_prints_the_summary_and_tells_by_its_status() {
    let modules = "(module geo (defn ^Float half [^Float x] (/ x 2)))\n(require :filters)\n(defn ^Float f [^Float x] (unknown x))";
    let folder = Client::folder(&[("filters.zio", FILTERS), ("more.zio", modules), ("broken.zio", "(defn f [")]);
    let commands = [
        "filters.zio low-pass",
        "more.zio geo/half",
        "more.zio filters/scaled",
        "more.zio f",
        "broken.zio f",
        "none.zio f",
    ];
    let transcript =
        commands.map(|command| format!("$ {command}\n{}", run_in(folder.path(), &format!("kernel {command}"))));
    expect![[r#"
        $ filters.zio low-pass
        out: abi zio-calx-kernel/1
        out: entry user/low-pass
        out: function user/low-pass (F64,F64)->F64
        out:   call user/scaled
        out: function user/scaled (F64)->F64
        status 0
        $ more.zio geo/half
        out: abi zio-calx-kernel/1
        out: entry geo/half
        out: function geo/half (F64)->F64
        status 0
        $ more.zio filters/scaled
        out: abi zio-calx-kernel/1
        out: entry filters/scaled
        out: function filters/scaled (F64)->F64
        status 0
        $ more.zio f
        out: abi zio-calx-kernel/1
        out: entry user/f
        out: issue CALX_SUBSET_HOST_CAPABILITY user/f source=3 call=user/f message=`unknown` is not a function that the program defines
        status 1
        $ broken.zio f
        error[E001]: this `(` has no closing `)`
         --> broken.zio:1:1
          |
        1 | (defn f [
          | ^

        error[E001]: this `[` has no closing `]`
         --> broken.zio:1:9
          |
        1 | (defn f [
          |         ^

        status 1
        $ none.zio f
        error: cannot open none.zio: No such file or directory (os error 2)
        status 2
    "#]].assert_eq(&transcript.concat());
}

#[test]
fn auto_checks_its_calls_of_kernels() {
    let kernels = "(export pick low-pass chatty loose sensed)
(defn ^F64Buffer pick [^Boolean first ^F64Buffer a ^F64Buffer b] (if first a b))
(defn ^Float low-pass [^Float x] (/ 1.0 x))
(defn ^Float hidden [^Float x] x)
(defn ^Float chatty [^Float x] (inner x))
(defn ^Float inner [^Float x] (println x) x)
(defn loose [x] x)
(defn ^Float sensed [] (sense 1))
(defn ^Float sense [^Integer channel] 0.0)
";
    let sound = "use k: pick, low_pass\nconst HALF = low_pass(2)\nfn chosen() []double { let own [2]double = [2.0, 3.0]; pick(false, [1.0], own) }\nlet f = low_pass\nprint(chosen(), HALF, f(4))\nlow_pass(0)\n";
    let wrong = "use k\n#[host]\nfn sense(channel double) double { channel }\n#[host]\nfn odd(x int) {}\nprint(low_pass(\"1\"), low_pass(), hidden(1), chatty(1), loose(1), sensed())\n";
    let folder = Client::folder(&[("k.zio", kernels), ("sound.at", sound), ("wrong.at", wrong)]);
    let run = run_in(folder.path(), "run sound.at");
    let run = Vec::from_iter(
        run.lines().filter(|line| line.starts_with("out:") || line.contains("trap") || line.contains(" at ")),
    );
    let reports = deep(|| autolive_ide::Project::open(&folder.path().join("wrong.at")).unwrap().check());
    let reports =
        reports.iter().map(|it| format!("{} {}:{} {}\n", it.code, it.place.line, it.place.column, it.message));
    expect![[r#"
        out: [2, 3] 0.5 0.25
        trap: division by zero
            k.low-pass at k.zio:3:34
            sound.(top level) at sound.at:6:1
        W008 5:14 `chatty` reaches `inner`, which is not a kernel
        W008 6:31 `println` has effects, and is not a host import
        W008 8:24 the host supplies `k/sense` as (F64)->F64, which its hints do not say
        E029 5:4 `odd` is called by kernels, so its types must be written as `i64`, `double` or `bool`, or for a parameter `[]double`
        E011 6:16 expected `double`, found `str`
        E014 6:22 `low_pass` takes 1 argument: `x` is missing
        W006 6:34 `hidden` is not exported from `k`
        E032 6:45 `chatty` is not a kernel: in `k/inner`, `println` has effects, and is not a host import
        E032 6:56 `loose` is not a kernel: the result of `loose` has no type hint
        E032 6:66 `sensed` is not a kernel: the host supplies `k/sense` as (F64)->F64, which its hints do not say
    "#]].assert_eq(&format!("{}\n{}", run.join("\n"), String::from_iter(reports)));
}

#[test]
fn saving_a_kernel_or_its_macro_patches_only_what_has_changed() {
    for board in ["sim"].into_iter().chain(has_qemu().then_some("qemu:netduinoplus2")) {
        let mut client = Client::live(&[("main.at", MAIN), ("filters.zio", FILTERS)], board);
        client.outcome();
        while client.output() != "21 true" {}
        let mut edit = |from, to, line: Option<&str>| {
            client.edit("filters.zio", from, to);
            let outcome = client.outcome();
            for seen in
                std::iter::repeat_with(|| client.output()).take_while(|seen| line.is_some_and(|line| line != seen))
            {
                assert!(seen.ends_with("true"), "the state was lost");
            }
            [&outcome["fragments"], &outcome["stopped_at"], &outcome["event"]]
                .into_iter()
                .find(|it| !it.is_null())
                .unwrap()
                .clone()
        };
        assert_eq!(edit("(* x 2)", "(* x 3)", Some("31 true")), json!(["filters.scaled"]));
        assert_eq!(edit("(+ ~a ~b)", "(- ~a ~b)", Some("-29 true")), json!(["filters.low-pass"]));
        assert_eq!(edit(";; Adds them.", ";; Subtracts\n;; them.", None), "syntax");
        assert_eq!(edit("x] x)", "x] (+ x 1))", None), "code");
        assert_eq!(edit("(* x 3)", "(abs x)", Some("-29 true")), "rejected");
        assert_eq!(edit("(abs x)", "(/ x 0)", None), json!(["filters.scaled"]));
    }
}

#[test]
fn a_trap_in_a_kernel_names_its_line_and_is_rolled_back() {
    let mut client = Client::live(&[("main.at", MAIN), ("filters.zio", FILTERS)], "sim");
    while client.output() != "21 true" {}
    client.edit("filters.zio", "(* x 2)", "\n  (/ x 0)");
    let trap = client.event(&["trap"]);
    assert_eq!((&trap["message"], &trap["line"]), (&json!("division by zero"), &json!(6)));
    assert!(trap["file"].as_str().unwrap().ends_with("filters.zio"));
    client.event(&["rolled_back"]);
    assert_eq!(client.output(), "21 true");
}

#[test]
fn the_editor_goes_between_the_languages() {
    let mut client = Client::editor(&[("main.at", MAIN), ("filters.zio", FILTERS)], json!({}));
    let start = |location: &Value| {
        let (file, start) =
            (location["uri"].as_str().unwrap().rsplit('/').next().unwrap(), &location["range"]["start"]);
        format!("{file}:{}:{}", start["line"], start["character"])
    };
    assert_eq!(start(&client.ask("definition", "main.at", 5, 12)[0]), "filters.zio:3:13");
    assert_eq!(start(&client.ask("definition", "main.at", 0, 6)[0]), "filters.zio:0:0");
    let hover = client.ask("hover", "main.at", 5, 12).to_string();
    assert!(hover.contains("fn low_pass(old double, new double) double") && hover.contains("Adds them."), "{hover}");
    for (file, line, character) in [("main.at", 5, 12), ("filters.zio", 3, 15)] {
        let mut found =
            Vec::from_iter(client.ask("references", file, line, character).as_array().unwrap().iter().map(start));
        found.sort();
        assert_eq!(found, ["filters.zio:3:13", "main.at:0:13", "main.at:5:10"]);
        let mut rename = |new: &str| {
            let mut params = client.at(file, line, character);
            params["newName"] = new.into();
            let id = client.begin("textDocument/rename", params);
            let reply = client.reply(id);
            let texts = |name| {
                Vec::from_iter(
                    reply["result"]["changes"][client.uri(name)]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|edit| &edit["newText"]),
                )
            };
            json!([texts("filters.zio"), texts("main.at"), reply["error"]["message"]])
        };
        assert_eq!(rename("smooth-out"), json!([["smooth-out"], ["smooth_out", "smooth_out"], null]));
        assert_eq!(rename("ok?")[2], "`low-pass` is used in Auto, where `ok?` cannot be a name");
    }
}

#[test]
fn a_function_that_stands_for_one_in_zio_is_renamed_with_it() {
    let main =
        "use filters: twice\n#[host]\nfn read_adc() double { 1 }\n#[import]\nfn set_pin(on bool)\nset_pin(twice() > 1)";
    let filters = "(defn ^Float read-adc [] 0.0)\n(defn ^Float twice [] (* 2 (read-adc)))";
    let files = [("main.at", main), ("filters.zio", filters), ("sim.zio", "(defn set-pin [on] nil)")];
    let mut client = Client::editor(&files, json!({}));
    for (file, line, character, counts) in [
        ("main.at", 2, 4, [1, 2, 0]),
        ("filters.zio", 0, 15, [1, 2, 0]),
        ("main.at", 5, 1, [2, 0, 1]),
        ("sim.zio", 0, 7, [2, 0, 1]),
    ] {
        let mut params = client.at(file, line, character);
        params["newName"] = "other".into();
        let changes = client.request("textDocument/rename", params)["changes"].take();
        assert_eq!(files.map(|(name, _)| changes[client.uri(name)].as_array().map_or(0, Vec::len)), counts, "{file}");
    }
}

#[test]
fn the_editor_shows_what_is_eligible_and_underlines_why_not() {
    let mut client = Client::editor(&[("main.at", MAIN), ("filters.zio", FILTERS)], json!({}));
    let lenses = |client: &mut Client| {
        let found =
            client.request("textDocument/codeLens", json!({ "textDocument": { "uri": client.uri("filters.zio") } }));
        Vec::from_iter(
            found.as_array().unwrap().iter().map(|lens| lens["command"]["title"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(lenses(&mut client), ["Kernel (F64,F64)->F64", "Kernel (F64)->F64", "Kernel (F64)->F64"]);
    client.change("filters.zio", json!({ "text": FILTERS.replace("(* x 2)", "(* x (abs 2))") }));
    assert_eq!(lenses(&mut client), ["Not a kernel", "Not a kernel", "Kernel (F64)->F64"]);
    let mut shown = String::new();
    for file in ["filters.zio", "main.at"] {
        for it in client.diagnostics(file, |all| all["diagnostics"] != json!([])).as_array().unwrap() {
            let (range, message) = (&it["range"], it["message"].as_str().unwrap().lines().next().unwrap());
            shown += &format!(
                "{file}:{}:{}-{} {message}\n",
                range["start"]["line"], range["start"]["character"], range["end"]["character"]
            );
        }
    }
    expect![[r#"
        filters.zio:3:13-21 `low-pass` reaches `scaled`, which is not a kernel
        filters.zio:4:36-43 `abs` is not among the builtins of kernels
        main.at:5:10-25 `low_pass` is not a kernel: in `filters/scaled`, `abs` is not among the builtins of kernels
    "#]]
    .assert_eq(&shown);
}
