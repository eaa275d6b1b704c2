use autolive_syntax::zio::{Form, FormKind, lower, parse};
use autolive_syntax::{ErrorKind, MAX_DEPTH};
use expect_test::{Expect, expect};

fn show(form: &Form) -> String {
    let all = |forms: &[Form]| forms.iter().map(show).collect::<Vec<_>>().join(" ");
    match &form.kind {
        FormKind::List(items) => format!("({})", all(items)),
        FormKind::Vector(items) => format!("[{}]", all(items)),
        FormKind::Map(items) => format!("{{{}}}", all(items)),
        FormKind::Symbol { name, hint: None } => name.to_string(),
        FormKind::Symbol { name, hint: Some(hint) } => format!("{name}<{hint}>"),
        FormKind::Float(bits) => format!("Float({:?})", f64::from_bits(*bits)),
        other => format!("{other:?}"),
    }
}

#[track_caller]
fn check(text: &str, expected: Expect) {
    let parse = parse(text);
    assert_eq!(parse.tree.to_string(), text);
    let forms = parse.root().nodes().map(|node| show(&lower(node).0) + "\n");
    let errors = parse.errors.iter().map(|error| format!("{:?}: {}\n", error.range, error.message));
    expected.assert_eq(&forms.chain(errors).collect::<String>());
}

#[test]
fn atoms() {
    check(
        r#"[nil true 7 -7 +7 9223372036854775808 1. .25 1e3 -inf NaN] [0x10 3/4 - ... a~b ^ ^low é :a/b ::c]
           ["a\n\t\r\\\"\z" #\z #\) #\, #\space #\é#\#] [a,b a'b a"b"c ^Int n]"#,
        expect![[r#"
            [Nil Bool(true) Int(7) Int(-7) Int(7) Float(9.223372036854776e18) Float(1.0) Float(0.25) Float(1000.0) Float(-inf) Float(NaN)]
            [0x10 3/4 - ... a~b ^ ^low é Keyword("a/b") Keyword(":c")]
            [Str("a\n\t\r\\\"\\z") Char('z') Char(')') Char(',') Char(' ') Char('é') Char('#')]
            [a b a (quote b) a Str("b") c n<Int>]
        "#]],
    );
}

#[test]
fn marks_and_sets_become_lists() {
    check(
        "'a `(b ~c ~@d) #(1) #{x} {k ' ; why\n v}",
        expect![[r#"
        (quote a)
        (quasiquote (b (unquote c) (unquote-splicing d)))
        [Int(1)]
        (set x)
        {k (quote v)}
    "#]],
    );
}

#[test]
fn line_ends_and_byte_order_marks_do_not_matter() {
    let forms = |text: &str| parse(text).root().nodes().map(|node| lower(node).0).collect::<Vec<_>>();
    let text = "; note\n(a \"b\nc\"\n(d)\n";
    for end in ["\r\n", "\r"] {
        assert_eq!(forms(&format!("\u{feff}{}", text.replace('\n', end))), forms(text));
    }
}

#[test]
fn ids_count_in_preorder_and_index_the_ranges() {
    let text = "a (f ^Int n '[x])";
    let (form, ranges) = lower(parse(text).root().nodes().nth(1).unwrap());
    let parts: Vec<_> = ranges.iter().map(|range| &text[*range]).collect();
    assert_eq!(parts, ["(f ^Int n '[x])", "f", "n", "'[x]", "'", "[x]", "x"]);
    let FormKind::List(items) = form.kind else { panic!() };
    assert_eq!(items.iter().map(|item| item.id).collect::<Vec<_>>(), [1, 2, 3]);
}

#[test]
fn every_error_is_reported() {
    check(
        "{a} #\\bell #x ) (') (^Int 1) \"open",
        expect![[r#"
        {a Error}
        Error
        Error
        ((quote Error))
        (Error Int(1))
        Error
        0..3: this map has a key without a value
        4..10: unknown character `#\bell`; the names are `space`, `newline` and `tab`
        11..13: `#` can only start `#(`, `#{` or a character such as `#\a`
        14..15: unexpected `)`, which closes nothing
        17..18: expected a form after the quote mark '
        21..25: expected a name after the type hint `^Int`
        29..30: this string has no closing `"`
    "#]],
    );
}

#[test]
fn a_wrong_closer_is_one_error() {
    check(
        "(let [x (f 1] x)\n(let [x 1) x)\n(let [x (f))] x)\n(a]",
        expect![[r#"
        (let [x (f Int(1))] x)
        (let [x Int(1)] x)
        (let [x (f)] x)
        (a)
        8..9: this `(` has no closing `)`
        26..27: expected `]` to close `[`, found `)`
        42..43: unexpected `)`, which closes nothing
        50..51: expected `)` to close `(`, found `]`
    "#]],
    );
}

#[test]
fn a_half_typed_form_spoils_no_other() {
    check(
        "(defn a [] (f\n;; Of b.\n(defn b [] 1)\n(do\n(nested))",
        expect![[r#"
        (defn a [] (f))
        (defn b [] Int(1))
        (do (nested))
        0..1: this `(` has no closing `)`
        11..12: this `(` has no closing `)`
    "#]],
    );
    check(
        "(f \"a)\n(g \"b\")",
        expect![[r#"
        (f Error)
        (g Str("b"))
        3..4: this string has no closing `"`
    "#]],
    );
    let text = "(f x ; note\n(g)";
    assert_eq!(&text[parse(text).root().nodes().next().unwrap().range()], "(f x");
}

#[test]
fn text_is_unfinished_when_more_could_complete_it() {
    for text in ["(a [b", "(a\n(b)", "\"a", "(a \"b\n(c", "'", "(^Int", "{a"] {
        assert!(parse(text).is_unfinished, "{text}");
    }
    for text in ["", "(a)", "(a))", "(a ] (", "(#x", "(')"] {
        assert!(!parse(text).is_unfinished, "{text}");
    }
}

#[test]
fn depth_is_limited_without_using_up_the_stack() {
    for (opener, closer) in [("(", ")"), ("'", ""), ("[\n", "]"), ("'(", ")")] {
        let deep = 50 * MAX_DEPTH as usize;
        let parse = parse(&format!("{}x{} y", opener.repeat(deep), closer.repeat(deep)));
        assert_eq!(parse.errors.iter().map(|error| error.kind).collect::<Vec<_>>(), [ErrorKind::TooDeep]);
        assert_eq!(parse.root().nodes().map(lower).count(), 2);
    }
    assert_eq!(parse(&("(".repeat(MAX_DEPTH as usize) + &")".repeat(MAX_DEPTH as usize))).errors, []);
}

#[test]
fn any_text_prints_back_and_lowers() {
    let pieces: Vec<_> = "(|)|[|]|{|}|#(|#{|#|#\\|\\|\"|'|~@|^T|a|1|:|;| |,|\n|\r|é|\u{feff}".split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let parse = parse(&text);
        assert_eq!(parse.tree.to_string(), text);
        let has_hole = parse.root().nodes().any(|node| show(&lower(node).0).contains("Error"));
        assert!(!parse.errors.is_empty() || !has_hole && !parse.root().contains_error(), "{text:?}");
    }
}
