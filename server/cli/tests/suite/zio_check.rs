//! What is known of a Zio program without running it, and how little is done again after an edit.

use std::path::Path;
use std::sync::{Arc, Mutex};

use autolive_base::{Content, Database, Db};
use autolive_ide::Report;
use serde_json::json;

use crate::clients::Client;
use crate::support::{ZIO_MAIN, deep, files, repository};

fn database(text: &str) -> Database {
    Database::new(Arc::new(files(ZIO_MAIN, text)), Path::new(ZIO_MAIN))
}

fn reports(db: &Database) -> Vec<Report> {
    Report::all(db, &autolive_image::check(db))
}

fn samples() -> Vec<String> {
    let [fixture, manual] =
        ["fixtures/check.zio", "docs/errors.md"].map(|name| std::fs::read_to_string(repository().join(name)).unwrap());
    let blocks = manual.split("```zio\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
    fixture.split("\n; --- ").skip(1).map(|program| format!("; {program}")).chain(blocks).collect()
}

#[test]
fn diagnostics_are_those_marked() {
    let mut failures = String::new();
    for text in samples() {
        let expected = Vec::from_iter(
            (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once(";~ ")?.1))),
        );
        let found = deep(|| reports(&database(&text)));
        if Vec::from_iter(found.iter().map(|report| (report.place.line, report.code))) != expected {
            let shown =
                found.iter().map(|report| format!("  {}: {} {}\n", report.place.line, report.code, report.message));
            failures +=
                &format!("{}\n  expected {expected:?}\n{}", text.lines().next().unwrap(), String::from_iter(shown));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn after_random_edits_all_answers_equal_a_fresh_database() {
    let edits = std::env::var("AUTOLIVE_EDITS").map_or(25, |count| count.parse().unwrap());
    let answers =
        |db: &Database| (reports(db), autolive_image::dump::hashes(db), autolive_image::dump::dependencies(db));
    deep(|| {
        let mut random = fastrand::Rng::with_seed(11);
        for sample in samples() {
            let (mut db, mut all) = (database(&sample), files(ZIO_MAIN, &sample));
            let originals = all.clone();
            for _ in 0..edits {
                let index = random.usize(..all.len());
                all[index].1 = crate::incremental::mutate(
                    &mut random,
                    &originals[index].1,
                    &format!("{}\n", all[index].1.trim_end()),
                );
                db.set_content(db.file(&all[index].0), Content::text(&all[index].1));
                assert_eq!(
                    answers(&db),
                    answers(&Database::new(Arc::new(all.clone()), Path::new(ZIO_MAIN))),
                    "{all:?}"
                );
            }
        }
    });
}

#[test]
fn an_edit_expands_again_only_what_has_read_it() {
    let mut text = "\
(defn helper [n] (* n 2))
(defmacro doubled [n] (helper n))
(defmacro other [n] n)
(defn uses-doubled [] (doubled 4))
(defn uses-other [] (other 4))
(defn plain [] (helper (uses-doubled)))
(println (plain))
"
    .to_owned();
    let log = Arc::new(Mutex::new(Vec::new()));
    let queries = log.clone();
    let mut db = Database::observed(Arc::new(files(ZIO_MAIN, &text)), Path::new(ZIO_MAIN), move |query| {
        queries.lock().unwrap().push(query)
    });
    let edits = [
        ("(println", "; A comment.\n\n(println", ""),
        ("(doubled 4)", "(doubled   4)", ""),
        ("(helper (uses", "(inc (uses", "main/plain"),
        ("[n] (helper n)", "[n] (helper (dec n))", "main/doubled main/uses-doubled"),
        ("(* n 2)", "(* n 3)", "main/helper main/uses-doubled"),
        ("(defmacro other", "(defn fresh [] 1)\n(defmacro other", "main/fresh"),
        ("(defn plain", "(defmacro inc [n] n)\n(defn plain", "main/inc main/plain"),
    ];
    assert_eq!(reports(&db), []);
    for (old, new, expanded) in edits {
        log.lock().unwrap().clear();
        text = text.replacen(old, new, 1);
        db.set_content(db.file(Path::new(ZIO_MAIN)), Content::text(&text));
        assert_eq!(reports(&db), []);
        let queries = log.lock().unwrap().clone();
        assert_eq!(autolive_image::dump::checked_bodies(&db, &queries).join(" "), expanded, "after {new}");
    }
}

#[test]
fn a_hostile_macro_gives_a_diagnostic_touches_nothing_and_leaves_the_server_responsive() {
    let bodies = [
        "(loop [] (recur))",
        "(let [] (defn deeper [n] (+ 1 (deeper n))) (deeper 0))",
        "(loop [text \"x\"] (recur (str text text)))",
        "(loop [all []] (recur (conj all (range 1000000))))",
        "(loop [form 1 n 0] (if (< n 200) (recur (list 'do form form) (inc n)) form))",
        "(bytes 100000000000)",
        "'(hostile)",
        "(spit \"touched\" \"x\")",
        "(slurp \"main.zio\")",
        "(read-line)",
        "(try (llm-complete \"hello\") (catch any 1))",
        "(load \"main.zio\")",
        "(deref (spawn (fn [] 1)))",
        "(recv! (chan))",
        "(recv! (chan) 1000000 nil)",
        "(set! counter 1)",
    ];
    let mut client = Client::editor(&[("main.zio", "")], json!({}));
    for body in bodies {
        let text =
            format!("(def counter 0)\n(defmacro hostile [] (println \"unheard\") {body})\n(defn f [] (hostile))\n");
        let version = client.change("main.zio", json!({ "text": text }));
        let found = client.diagnostics("main.zio", |params| params["version"] == version);
        assert_eq!(
            (&found[0]["code"], &found[0]["range"]["start"]["line"], &found[1]),
            (&json!("E031"), &json!(2), &json!(null)),
            "{body}: {found}"
        );
        assert!(client.ask("hover", "main.zio", 0, 6).to_string().contains("counter"));
    }
    assert_eq!(std::fs::read_dir(client.folder.path()).unwrap().count(), 1);
}

#[test]
fn an_edit_cuts_short_the_expansion_of_endless_macros() {
    let calls = String::from_iter((0..20_000).map(|index| format!("(defn f{index} [] (spin))\n")));
    let mut client = Client::editor(&[("first.zio", "1\n")], json!({}));
    client.open("main.zio", &format!("(defmacro spin [] (loop [] (recur)))\n{calls}"));
    client.open("first.zio", "2\n");
    client.diagnostics("first.zio", |_| true);
    let version = client.change("main.zio", json!({ "text": "(".repeat(100_000) }));
    let found = client.diagnostics("main.zio", |params| params["version"] == version);
    assert!(found.as_array().unwrap().iter().any(|diagnostic| diagnostic["code"] == "E003"), "{found}");
}

#[test]
fn a_form_is_evaluated_after_the_definitions_above_it_and_nothing_else() {
    let text =
        "(def base 20)\n(spit \"touched\" \"x\")\n(do (println \"hi\") (def more 1) (+ base more))\n(/ base 0)\n";
    let mut client = Client::editor(&[("main.zio", text)], json!({}));
    let mut evaluate = |line, column| {
        client.request(
            "workspace/executeCommand",
            json!({ "command": "autolive.evaluate", "arguments": [client.at("main.zio", line, column)] }),
        )
    };
    assert_eq!(evaluate(2, 6), json!({ "output": "hi\n", "value": "nil" }));
    assert_eq!(evaluate(2, 35), json!({ "output": "", "value": "21" }));
    assert_eq!(evaluate(3, 1), json!({ "output": "", "error": "division by zero at line 4, col 1" }));
    assert_eq!(evaluate(4, 0), json!(null));
    assert!(!client.path("touched").exists());
}
