use autolive_syntax::auto::{Element, Kind, Node, parse};
use autolive_syntax::{ErrorKind, MAX_DEPTH};
use expect_test::{Expect, expect};

fn shape(node: Node) -> String {
    let parts = node.elements().filter_map(|element| match element {
        Element::Node(node) if matches!(node.kind(), Kind::Literal | Kind::NameRef) => Some(node.green().to_string()),
        Element::Node(node) => Some(format!("{:?}({})", node.kind(), shape(node))),
        Element::Token(token) => (!token.kind.is_trivia()).then(|| token.text.to_owned()),
    });
    parts.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(text: &str, expected: Expect) {
    let parse = parse(text);
    assert_eq!(parse.tree.to_string(), text);
    let statements = parse.root().nodes().map(|node| format!("{:?}({})\n", node.kind(), shape(node)));
    let errors = parse.errors.iter().map(|error| format!("{:?}: {}\n", error.range, error.message));
    expected.assert_eq(&statements.chain(errors).collect::<String>());
}

#[test]
fn operators_bind_as_specified() {
    check(
        "a = b || c && d == e < f .. g | h ^ i & j << k + l * -m.n\nx ?? y ? 1 : 2\na >>= b >> 1",
        expect![[r#"
        Binary(a = Binary(b || Binary(c && Binary(d == Binary(e < Binary(f .. Binary(g | Binary(h ^ Binary(i & Binary(j << Binary(k + Binary(l * Prefix(- Member(m . n))))))))))))))
        Ternary(Binary(x ?? y) ? 1 : 2)
        Binary(a >>= Binary(b >> 1))
    "#]],
    );
}

#[test]
fn a_hyphen_between_letters_is_part_of_a_name() {
    check(
        "duty-cycle\nduty-1\nduty - cycle\npair.0.1\n7.str()",
        expect![[r#"
        NameRef(duty-cycle)
        Binary(duty - 1)
        Binary(duty - cycle)
        Member(Member(pair . 0) . 1)
        Call(Member(7 . str) Args(( )))
    "#]],
    );
}

#[test]
fn indentation_tells_a_chain_from_a_field_of_self() {
    check(
        "xs\n    .len()\n.count = 1\nf\n(1)",
        expect![[r#"
        Call(Member(xs . len) Args(( )))
        Binary(SelfField(. count) = 1)
        NameRef(f)
        Paren(( 1 ))
    "#]],
    );
}

#[test]
fn angle_brackets_and_braces_depend_on_what_follows() {
    check(
        "f<int>(1)\na < b\nif p { q }\nP { x: 1 }\n{ x: 1 }\n{ x }",
        expect![[r#"
        Call(Instantiate(f TypeArgs(< PathType(int) >)) Args(( 1 )))
        Binary(a < b)
        If(if p Block({ q }))
        StructLiteral(P { Pair(x : 1) })
        Record({ Pair(x : 1) })
        Block({ x })
    "#]],
    );
}

#[test]
fn holes_nest() {
    check(
        r#"f"$a.b. ${g("}")} {{$""#,
        expect![[r#"
        Format(f" Hole($ Member(a . b)) .  Hole(${ Call(g Args(( "}" ))) })  {{$ ")
    "#]],
    );
}

#[test]
fn one_mistake_is_one_error_and_spares_its_neighbours() {
    check(
        "fn a() {\n    let = 1\n    g(1 2)\nfn b() int { 1 }\ntask T { }",
        expect![[r#"
        Function(fn a Params(( )) Block({ Binding(let Error() = 1) Call(g Args(( 1 Error() Error(2) ))) Error()))
        Function(fn b Params(( )) PathType(int) Block({ 1 }))
        17..18: expected a name, found `=`
        29..30: expected `,` or `)`, found `2`
        49..53: tasks are not supported
    "#]],
    );
}

#[test]
fn nesting_past_the_limit_is_one_error() {
    let deep = 50 * MAX_DEPTH as usize;
    for text in ["(".repeat(deep), "1+".repeat(deep) + "1", "{".repeat(deep), "f\"${".repeat(deep), "-".repeat(deep)] {
        let parser = std::thread::Builder::new().stack_size(64 << 20).spawn(move || {
            let parse = parse(&text);
            assert!(parse.tree.to_string() == text);
            parse.errors.iter().filter(|error| error.kind == ErrorKind::TooDeep).count()
        });
        assert_eq!(parser.unwrap().join().unwrap(), 1);
    }
}

#[test]
fn any_text_prints_back() {
    let pieces: Vec<_> =
        "fn type enum is if else for in let use pub #if #[ ( ) [ ] { } < > , . : -> => = ? ! \" f\" ` \
        ${ $ ' \\ /* // a b 1 2.5 é 🦀 \n \r \t"
            .split(' ')
            .chain([" ", " ", "\n"])
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let text: String = (0..random.usize(..40)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let parse = parse(&text);
        assert_eq!(parse.tree.to_string(), text);
        assert!(parse.errors.iter().all(|error| text.get(std::ops::Range::<usize>::from(error.range)).is_some()));
    }
}

#[test]
fn parsing_again_after_an_edit_equals_parsing_afresh() {
    let read =
        |name: &str| std::fs::read_to_string(format!("{}/../fixtures/{name}.at", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let pieces = [
        "", "", "x", " ", "\n", "é", "(", ")", "{", "}", "[", "]", "\"", "f\"${", "`", "/*", "//", ".", "<", "\nfn ",
        "'", "#[",
    ];
    let (mut random, mut shared) = (fastrand::Rng::with_seed(3), 0);
    for original in ["pid/src/pid", "pid/src/main", "bench/nbody", "bench/churn", "editor/definition"].map(read) {
        let original = original.replace('‸', "");
        let (mut text, mut tree) = (original.clone(), parse(&original));
        for _ in 0..500 {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            let edited = [&text[..start], random.choice(pieces).unwrap(), &text[end..]].concat();
            let new = if random.u8(..3) == 0 { original.clone() } else { edited };
            let (again, afresh) = (autolive_syntax::auto::reparse(&tree, &text, &new), parse(&new));
            assert!(again.tree == afresh.tree && again.errors == afresh.errors, "from\n{text}\nto\n{new}");
            let first = |tree: &autolive_syntax::GreenNode| {
                tree.children().find_map(|it| it.into_node()).map(std::ptr::from_ref)
            };
            shared += usize::from(first(&again.tree) == first(&tree.tree));
            (text, tree) = (new, again);
        }
    }
    assert!(shared > 300, "only {shared} edits kept the rest of the tree");
}
