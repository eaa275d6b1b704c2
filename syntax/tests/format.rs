use autolive_syntax::Edit;
use autolive_syntax::auto::{format, parse};
use expect_test::{Expect, expect};

#[track_caller]
fn formatted(text: &str) -> String {
    let result = Edit::apply(text, &format(text).unwrap_or_else(|error| panic!("{error:?} in {text:?}")));
    assert_eq!(format(&result), Ok(Vec::new()), "{text:?} became {result:?}");
    result
}

#[track_caller]
fn check(text: &str, expected: Expect) {
    expected.assert_eq(&formatted(text));
}

const DECLARATIONS: &str = "use  a . b :c ,d
#[ export ( interrupt ) ]
  pub fn f < T:A+B >( a  int,mut b [ 4 ] ? int , c fn ( int )( int,T ) = g ) ! List < int >{ }
fn g ( ) ! {  }
type P<T> as S < Item = int >{x int=1;y T}
enum E{A=- 1,B ( int,int ),C{x int},D float}
";

const EXPRESSIONS: &str = "let ( a,b )=( - x [ 1 .. ] . y ( n :1 ) .? , ! c?d:e )
xs . map ( ( v )=>v*2 ) . as ( int )>>=f < int > ( [ 1,2 ] , P{x:1} , {k:. z} ) ?? 0
is e{E . B ( 1 ..= 3,_ )|E.C{x:y}if y>0->f\"${ a+b }  $c\";else->fn ( ){}}
for i in 0 .. n{print ( a- b,duty-cycle,#{1} )}
";

const LINES: &str = "


fn f(
a int,
      b int
  ) int {

if a > 0 &&
b > 0 {
let total = [
1,
].map(x => {
x
})
  .filter(
keep
)



.count = total +
1
}
      else { g(1, h(
2
)) }
is a {
1 ->
2
}

}";

const COMMENTS: &str = "  // first  
fn f() {// opens

        /// own line
  a(/* in */1)     // lined up

/* two
      lines */ b
// last
} /* after */
  // the end";

#[test]
fn spaces_follow_what_a_token_is_for() {
    check(
        DECLARATIONS,
        expect![[r#"
        use a.b: c, d
        #[export(interrupt)]
        pub fn f<T: A + B>(a int, mut b [4]?int, c fn(int) (int, T) = g) !List<int> {}
        fn g() ! {}
        type P<T> as S<Item=int> { x int = 1; y T }
        enum E { A = -1, B(int, int), C { x int }, D float }
    "#]],
    );
    check(
        EXPRESSIONS,
        expect![[r#"
        let (a, b) = (-x[1..].y(n: 1).?, !c ? d : e)
        xs.map((v) => v * 2).as(int) >>= f<int>([1, 2], P { x: 1 }, { k: .z }) ?? 0
        is e { E.B(1..=3, _) | E.C { x: y } if y > 0 -> f"${ a+b }  $c"; else -> fn() {} }
        for i in 0..n { print(a - b, duty-cycle, #{ 1 }) }
    "#]],
    );
}

#[test]
fn lines_stay_and_are_indented() {
    check(
        LINES,
        expect![[r#"
        fn f(
            a int,
            b int
        ) int {
            if a > 0 &&
                b > 0 {
                let total = [
                    1,
                ].map(x => {
                    x
                })
                    .filter(
                        keep
                    )

                .count = total +
                    1
            }
            else { g(1, h(
                2
            )) }
            is a {
                1 ->
                    2
            }
        }
    "#]],
    );
}

#[test]
fn a_field_of_self_does_not_become_part_of_a_chain() {
    check(
        "fn f() { a\n.b = 1\nc }",
        expect![[r#"
        fn f() { a
        .b = 1
            c }
    "#]],
    );
}

#[test]
fn comments_stay_where_they_are() {
    check(
        COMMENTS,
        expect![[r#"
        // first
        fn f() { // opens

            /// own line
            a(/* in */1)     // lined up

            /* two
                  lines */ b
            // last
        } /* after */
        // the end
    "#]],
    );
}

#[test]
fn line_ends_and_a_byte_order_mark_are_kept() {
    for text in [DECLARATIONS, LINES, COMMENTS, "// only\n", "\n \n", ""] {
        for end in ["\r\n", "\r"] {
            let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', end));
            assert_eq!(formatted(&saved(text)), saved(&formatted(text)));
        }
    }
    assert_eq!(formatted("a \r\n b\n\tc\r d"), "a\r\nb\nc\rd\r\n");
}

#[test]
fn what_cannot_be_kept_is_refused() {
    let refusal = |text| format(text).map_err(|error| format!("{:?}: {}", error.range, error.message)).unwrap_err();
    expect!["11..11: expected `)`"].assert_eq(&refusal("let a  = (1"));
    expect!["6..12: formatting would change the meaning of this; write it on one line, or in brackets"]
        .assert_eq(&refusal("{\nf\"${a\n  .b}\"\n}"));
}

#[test]
fn any_white_space_that_parses_is_laid_out_with_nothing_else_changed() {
    let (mut random, mut parsed) = (fastrand::Rng::with_seed(1), 0);
    let gaps = ["", "  ", "\t", "\n", "\n\n\n      ", " // c\n", "/* c */", "\r\n "];
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    for sample in [DECLARATIONS, EXPRESSIONS, LINES, COMMENTS].into_iter().cycle().take(4000) {
        let gap = |random: &mut fastrand::Rng| if random.u8(..30) == 0 { random.choice(gaps).unwrap() } else { " " };
        let text = String::from_iter(sample.split(' ').flat_map(|word| [word, gap(&mut random)]));
        if parse(&text).errors.is_empty() {
            assert_eq!(visible(&formatted(&text)), visible(&text));
            parsed += 1;
        }
    }
    assert!(parsed > 2000, "{parsed}");
}
