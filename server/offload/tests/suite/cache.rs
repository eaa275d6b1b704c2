use std::sync::Arc;

use autolive_offload::{Cache, Error, Import, Imports, Request, Stats, Type};
use autolive_zio::Value;

use crate::load;

const SOURCE: &str = "(defmacro twice [x] `(* 2 ~x))
(defn ^Float sense [] 0.0)
(defn ^Float z-leaf [^Float x] (/ (sense) x))
(defn ^Float middle [^Float x] (twice (z-leaf x)))
(defn ^Float entry [^Float x] (+ 1 (middle x)))
(defn ^Float a [] 1.0) (defn ^Float b [] 2.0) (defn ^Float c [] 3.0) (defn ^Float d [] 4.0) (defn bad [] 5.0)";

fn sensing(export: &str, reading: f64) -> Imports {
    Imports::from([("user/sense".into(), Import::value(export, &[], Type::F64, move |_| Ok(Value::Float(reading))))])
}

fn how<'a>(cache: &mut Cache, text: &str, request: impl Into<Request<'a>>, imports: &Imports) -> String {
    let prepared = cache.prepare(&load(text), request, imports);
    assert_eq!(prepared.skipped.len(), if prepared.miss.is_none() { 4 } else { 0 });
    prepared.miss.map_or("hit".into(), |miss| miss.to_string())
}

/// For the entries that have those letters as their names.
fn sequence(cache: &mut Cache, names: &str) -> String {
    Vec::from_iter(names.chars().map(|name| how(cache, SOURCE, &*format!("user/{name}"), &Imports::new()))).join(" ")
}

#[test]
fn an_edit_is_a_miss_for_the_first_reason_that_applies() {
    let cases: [(&[(&str, &str)], &str); 15] = [
        (&[], "hit"),
        (&[("[] 1.0", "[] 7.0"), ("(defn bad", "(defn worse")], "hit"),
        (&[("(defmacro", ";; Moved.\n\n(defmacro"), ("(+ 1 (middle x))", "(->> (middle   x) (+ 1))")], "hit"),
        (&[("sense [] 0.0", "sense [] (println 1) 9.0")], "hit"),
        (&[("(+ 1 ", "(+ 1.0 ")], "entry-changed"),
        (&[("(defn bad", "(defn ^Float + [^Integer a ^Float b] b) (defn bad")], "entry-changed"),
        (&[("(sense) x", "(sense) x 2")], "callee-changed"),
        (&[("(* 2 ~x)", "(* 3 ~x)")], "callee-changed"),
        (&[("(defn ^Float z-leaf [^Float x] (/ (sense) x))", "")], "dependency-missing"),
        (&[("(defn ^Float sense [] 0.0)", "")], "dependency-missing"),
        (&[("z-leaf [^Float x]", "z-leaf [^Integer x]")], "schema-changed"),
        (&[("(defn bad", "(def middle 1) (defn bad")], "schema-changed"),
        (&[("^Float sense", "^Integer sense")], "schema-changed"),
        (&[("z-leaf [^Float x]", "z-leaf [x]"), ("(+ 1 ", "(+ 2 ")], "entry-changed"),
        (&[("^Float sense", "^Integer sense"), ("(sense) x", "(sense) x 2")], "callee-changed"),
    ];
    for (edits, expected) in cases {
        let (mut cache, imports) = (Cache::new(4), sensing("sense", 1.0));
        assert_eq!(how(&mut cache, SOURCE, "user/entry", &imports), "empty");
        let edited = edits.iter().fold(SOURCE.to_owned(), |text, (from, to)| text.replacen(from, to, 1));
        assert_eq!(how(&mut cache, &edited, "user/entry", &imports), expected, "{edits:?}");
        assert_eq!((cache.stats().entries, cache.stats().evictions), (1, 0));
    }
}

#[test]
fn the_key_has_the_edition_and_the_declarations_of_imports() {
    let (mut cache, imports) = (Cache::new(8), sensing("sense", 1.0));
    let second = Request { entry: "user/entry", edition: Some("zio-calx-kernel/2") };
    assert_eq!(how(&mut cache, SOURCE, "user/entry", &imports), "empty");
    assert_eq!(how(&mut cache, SOURCE, "user/entry", &sensing("other", 1.0)), "import-contract-changed");
    assert_eq!(how(&mut cache, SOURCE, second, &Imports::new()), "abi-changed");
    assert_eq!(how(&mut cache, SOURCE, second, &Imports::new()), "hit");
    assert_eq!(how(&mut cache, SOURCE, "user/entry", &imports), "hit");
}

#[test]
fn a_hit_has_the_current_callbacks_and_positions() {
    let (mut cache, token) = (Cache::new(1), Arc::new(()));
    let held = token.clone();
    let first = Import::value("sense", &[], Type::F64, move |_| Ok(Value::Float(Arc::strong_count(&held) as f64)));
    let kernel =
        cache.prepare(&load(SOURCE), "user/entry", &Imports::from([("user/sense".into(), first)])).kernel.unwrap();
    assert_eq!(kernel.run(&[Value::Float(1.0)]), Ok(Value::Float(5.0)));
    drop(kernel);
    assert_eq!(Arc::strong_count(&token), 1, "the cache holds a callback");

    let hit = cache.prepare(&load(&format!("\n\n{SOURCE}")), "user/entry", &sensing("sense", 10.0));
    let kernel = hit.kernel.unwrap();
    assert_eq!((hit.miss, kernel.run(&[Value::Float(1.0)])), (None, Ok(Value::Float(21.0))));
    assert_eq!(
        kernel.run(&[Value::Float(0.0)]).unwrap_err().to_string(),
        "CALX_RUNTIME_TRAP: division by zero at k.zio:5:32"
    );
}

#[test]
fn the_least_recent_is_evicted_and_the_ledger_is_as_small() {
    let mut cache = Cache::new(2);
    assert_eq!(sequence(&mut cache, "abaca"), "empty empty hit empty hit");
    assert_eq!(sequence(&mut cache, "b"), "evicted");
    assert_eq!((cache.stats().evictions, cache.stats().ledger), (2, 1), "an insertion leaves the ledger");
    let mut cache = Cache::new(1);
    assert_eq!(sequence(&mut cache, "abcac"), "empty empty empty empty evicted");
}

#[test]
fn with_no_capacity_it_always_misses() {
    let mut cache = Cache::new(0);
    assert_eq!(sequence(&mut cache, "aa"), "empty empty");
    assert_eq!((cache.stats().entries, cache.stats().ledger, cache.stats().evictions), (0, 0, 0));
}

#[test]
fn a_failure_counts_as_a_miss_and_is_not_kept() {
    let mut cache = Cache::new(1);
    sequence(&mut cache, "a");
    for _ in 0..2 {
        assert!(matches!(cache.prepare(&load(SOURCE), "user/bad", &Imports::new()).kernel, Err(Error::Eligibility(_))));
    }
    assert_eq!((sequence(&mut cache, "a"), cache.stats().misses), ("hit".into(), 3));
}

#[test]
fn clearing_keeps_the_counters() {
    let mut cache = Cache::new(2);
    sequence(&mut cache, "abca");
    how(&mut cache, SOURCE, "user/entry", &Imports::new());
    let before = cache.stats();
    assert_eq!(
        (before.hits, before.misses, before.evictions, before.entries, before.ledger, before.functions),
        (0, 5, 3, 2, 2, 5)
    );
    assert_eq!(format!("{:?}", before.misses_by_reason), "{Empty: 4, Evicted: 1}");
    assert!(before.instructions_before > 0 && before.instructions_after > 0 && before.estimated_bytes > 0);
    cache.clear();
    let Stats { hits, misses, misses_by_reason, evictions, .. } = before;
    assert_eq!(cache.stats(), Stats { hits, misses, misses_by_reason, evictions, clears: 1, ..Stats::default() });
    assert_eq!(sequence(&mut cache, "b"), "empty");
}
