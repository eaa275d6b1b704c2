//! Changing the types of state under a running program.
//!
//! A case is a program and the edits of one save. Its first round makes state that no initialiser could, and each round
//! prints it. The result is compared with the same program started afresh, so that no block is left over or freed twice.

use autolive_live::Patch;

use crate::rig::{Rig, targets};

struct Case {
    /// Declarations, then `---`, what the first round does, `---`, and what each round prints.
    program: &'static str,
    edits: &'static [(&'static str, &'static str)],
    /// The line that is printed afterwards, or the reason for the refusal.
    then: Result<&'static str, &'static str>,
}

const fn keeps(program: &'static str, edits: &'static [(&'static str, &'static str)], line: &'static str) -> Case {
    Case { program, edits, then: Ok(line) }
}

const fn refuses(program: &'static str, edits: &'static [(&'static str, &'static str)], why: &'static str) -> Case {
    Case { program, edits, then: Err(why) }
}

fn source(program: &str, edits: &[(&str, &str)]) -> String {
    let edit = |text: String, (from, to): &(&str, &str)| {
        assert!(text.contains(from), "there is no `{from}` in\n{text}");
        text.replace(from, to)
    };
    let program = edits.iter().fold(program.to_owned(), edit);
    let [declarations, first, shown] = program.split("---").collect::<Vec<_>>()[..] else { panic!("{program}") };
    format!(
        "{declarations}\nvar is_first = true\nfn prepare() {{\n{first}\n}}\nfn main() {{\n loop {{\n  if is_first {{ prepare() }}\n  \
         is_first = false\n  print({shown})\n  sleep_ms(1)\n }}\n}}\n"
    )
}

fn check(cases: &[Case]) {
    for options in targets() {
        let mut rig = Rig::new(&options);
        for Case { program, edits, then } in cases {
            rig.start(&source(program, &[]));
            let (before, heap) = (rig.fresh_line(), rig.session.usage().unwrap().heap.used);
            match (rig.save(&source(program, edits)), then) {
                (Patch::Applied { migrated, .. }, Ok(line)) if !migrated.is_empty() => {
                    assert_eq!(rig.fresh_line(), *line, "{program}");
                    // With every variable gone, the heap is empty if all counts were right.
                    rig.apply("fn main() { loop { print(heap_blocks()); sleep_ms(1) } }");
                    let left = rig.fresh_line();
                    assert_eq!(left == "0", !program.contains("cycle"), "{left} blocks are left by {program}");
                }
                (Patch::Refused(why), Err(expected)) => {
                    assert_eq!(why, format!("{expected}; restart to apply it"));
                    assert_eq!((rig.fresh_line(), rig.session.usage().unwrap().heap.used), (before, heap), "{program}");
                }
                (other, _) => panic!("{other:?} for {program}"),
            }
        }
    }
}

const MOTOR: &str = "type Motor { id byte, speed int, name str }\nvar motor Motor --- motor.id = 7; motor.speed = -300; motor.name = \"m\" + 1.str() --- motor";

#[test]
fn fields_are_matched_by_name() {
    check(&[
        keeps(
            MOTOR,
            &[("id byte, speed int, name str", "name str, speed int, id byte")],
            "Motor { name: \"m1\", speed: -300, id: 7 }",
        ),
        keeps(
            MOTOR,
            &[("id byte,", "gain float = 1.5, id byte, tags List<str>, unit str = \"r\" + \"pm\".upper(), note str,")],
            "Motor { gain: 1.5, id: 7, tags: [], unit: \"rPM\", note: \"\", speed: -300, name: \"m1\" }",
        ),
        keeps(MOTOR, &[(", name str", ""), ("; motor.name = \"m\" + 1.str()", "")], "Motor { id: 7, speed: -300 }"),
        keeps(MOTOR, &[("id byte, speed int", "id i64, speed double")], "Motor { id: 7, speed: -300, name: \"m1\" }"),
        refuses(
            MOTOR,
            &[("speed int", "speed str"), ("= -300", "= \"\"")],
            "`main.motor` cannot keep its value: in the field `speed` of `Motor`, `int` cannot become `str`",
        ),
        refuses(
            MOTOR,
            &[("name str", "name str, limit int = 1 / millis().min(0).as(int)")],
            "`main.motor` cannot keep its value at /project/main.at:1: division by zero",
        ),
        keeps(
            "type P { x int, y int }\nconst START = P { x: 1, y: 2 }\nvar p = START --- p.x = 10 --- p",
            &[("{ x int, y int }", "{ y int, z int = 3, x int }")],
            "P { y: 2, z: 3, x: 10 }",
        ),
    ]);
}

#[test]
fn numbers_convert_if_nothing_is_lost() {
    const N: &str = "var n int --- n = 100 --- n";
    check(&[
        keeps(N, &[("n int", "n i8")], "100"),
        keeps(N, &[("n int", "n u64")], "100"),
        keeps(N, &[("n int", "n float")], "100"),
        keeps("var n i8 --- n = -5 --- n", &[("n i8", "n i64")], "-5"),
        keeps("var n uint --- n = 4000000000 --- n", &[("n uint", "n i64")], "4000000000"),
        keeps("var n float --- n = 3 --- n", &[("n float", "n i16")], "3"),
        keeps("var n double --- n = 0.25 --- n", &[("n double", "n float")], "0.25"),
        refuses(
            "var n int --- n = 300 --- n",
            &[("n int", "n byte"), ("300", "0")],
            "`main.n` cannot keep its value: it holds a number that no `byte` can",
        ),
        refuses(
            "var n int --- n = -1 --- n",
            &[("n int", "n uint"), ("-1", "0")],
            "`main.n` cannot keep its value: it holds a number that no `uint` can",
        ),
        refuses(
            "var n int --- n = -1 --- n",
            &[("n int", "n u64"), ("-1", "0")],
            "`main.n` cannot keep its value: it holds a number that no `u64` can",
        ),
        refuses(
            "var n int --- n = 16777217 --- n",
            &[("n int", "n float")],
            "`main.n` cannot keep its value: it holds a number that no `float` can",
        ),
        refuses(
            "var n int --- n = 2147483647 --- n",
            &[("n int", "n float")],
            "`main.n` cannot keep its value: it holds a number that no `float` can",
        ),
        refuses(
            "var n float --- n = 0.5 --- n",
            &[("n float", "n int"), ("0.5", "0")],
            "`main.n` cannot keep its value: it holds a number that no `int` can",
        ),
        refuses(
            "var n double --- n = 0.1 --- n",
            &[("n double", "n float")],
            "`main.n` cannot keep its value: it holds a number that no `float` can",
        ),
    ]);
}

#[test]
fn variants_are_matched_by_name() {
    const JOBS: &str = "enum Job { Idle, Move int, Say str }\nvar jobs List<Job> --- jobs.push(Job.Say(\"a\".upper())); jobs.push(Job.Move(4)) --- jobs";
    check(&[
        keeps(
            "enum Mode { Off, On }\nvar mode = Mode.Off --- mode = Mode.On --- mode == Mode.On",
            &[("Off, On", "On, Eco, Off")],
            "true",
        ),
        keeps(JOBS, &[("Idle, Move int, Say str", "Say str, Wait, Move i64")], "[Job.Say(\"A\"), Job.Move(4)]"),
        refuses(
            JOBS,
            &[("Move int, ", ""), ("; jobs.push(Job.Move(4))", "")],
            "`main.jobs` cannot keep its value: it holds `Job.Move`, which is gone",
        ),
        keeps("var best ?i16 --- best = Some(-2) --- best", &[("?i16", "?double")], "-2"),
    ]);
}

#[test]
fn collections_are_migrated_element_by_element() {
    const ROWS: &str =
        "type Row { a int, s str }\nvar rows [2]Row --- rows[0].a = 1; rows[1].s = \"x\".upper() --- rows";
    check(&[
        keeps(
            ROWS,
            &[("a int, s str", "s str, b int = 9, a i64")],
            "[Row { s: \"\", b: 9, a: 1 }, Row { s: \"X\", b: 9, a: 0 }]",
        ),
        keeps(ROWS, &[("[2]", "[3]")], "[Row { a: 1, s: \"\" }, Row { a: 0, s: \"X\" }, Row { a: 0, s: \"\" }]"),
        keeps(ROWS, &[("[2]", "[1]"), ("rows[1]", "rows[0]")], "[Row { a: 1, s: \"\" }]"),
        keeps("var log = [1, 2] --- log[0] = 5 --- log", &[("log[0] = 5", "log.push(0)")], "[5, 2]"),
        keeps(
            "type V { n int }\nvar m Map<i8, List<V>> --- for k in 0..20 { m.insert((k - 9).as(i8), [V(k)]) }; m.remove(-9); m.remove(1) --- m.len(), m[-8], m.contains(1), m.keys()[0]",
            &[("n int", "lit bool = true, n int"), ("V(k)", "V(true, k)"), ("Map<i8", "Map<i64")],
            "18 [V { lit: true, n: 1 }] false -8",
        ),
        keeps(
            "var s HashSet<int> --- s.insert(-1); s.insert(2) --- s.contains(-1), s",
            &[("<int>", "<i64>")],
            "true [-1, 2]",
        ),
        keeps(
            "type In { n int }\ntype Out { pair (In, str), grid [2][2]In }\nvar o Out --- o.pair.0.n = 1; o.grid[1][0].n = 2 --- o.pair, o.grid[1][0]",
            &[("{ n int }", "{ k byte = 3, n int }")],
            "(In { k: 3, n: 1 }, \"\") In { k: 3, n: 2 }",
        ),
        keeps(
            "type T { n int }\nconst ALL = [T { n: 1 }, T { n: 2 }]\nvar some []T --- some = ALL[1..] --- some",
            &[("{ n int }", "{ n int, m int = 4 }")],
            "[T { n: 2, m: 4 }]",
        ),
    ]);
}

#[test]
fn a_migration_leaves_alone_what_it_shares_with_the_old_state() {
    check(&[
        refuses(
            "var m Map<int, int>\nvar n int --- for k in 0..5 { m.insert(k, k) }; m.remove(0); n = 300 --- m.contains(4), m",
            &[("Map<int", "Map<i64"), ("n int", "n byte"), ("300", "0")],
            "`main.n` cannot keep its value: it holds a number that no `byte` can",
        ),
        keeps(
            "var a Map<str, int>\nvar b Map<str, int> --- b.insert(\"x\", 1); b.insert(\"y\", 2); b.remove(\"x\") --- a, b",
            &[("a Map<str, int>", "a Map<str, i64>")],
            "{} {\"y\": 2}",
        ),
        keeps(
            "type S { a []int, b []int }\nvar s S --- s.a = [1, millis().min(0).as(int)].to_array(); s.b = s.a --- s",
            &[("a []int", "a []i64"), ("s.a = [1, millis().min(0).as(int)].to_array(); s.b = s.a", "")],
            "S { a: [1, 0], b: [1, 0] }",
        ),
    ]);
}

#[test]
fn a_default_reads_only_what_has_been_migrated() {
    const EDITS: &[(&str, &str)] = &[("{ n int }", "{ n int, limit int = c.k }"), ("{ k int }", "{ pad int, k int }")];
    check(&[
        keeps("type T { n int }\ntype C { k int }\nvar c C\nvar t T --- c.k = 9 --- t", EDITS, "T { n: 0, limit: 9 }"),
        refuses(
            "type T { n int }\ntype C { k int }\nvar t T\nvar c C --- c.k = 9 --- t",
            EDITS,
            "`main.t` cannot keep its value: the default of a new field reads `main.c`, which has no value yet",
        ),
    ]);
}

#[test]
fn sharing_is_kept() {
    const SHARED: &str = "type T { n int }\nvar a List<T>\nvar b List<T>\nfn bump() int { a[0].n += 1; b[0].n - a[0].n } --- a.push(T { n: 1 }); b = a --- bump()";
    check(&[
        keeps(SHARED, &[("{ n int }", "{ pad i64, n int }")], "0"),
        refuses(
            "var a List<int>\nvar b List<int> --- a.push(1); b = a --- a, b",
            &[("a List<int>", "a List<i64>"), ("; b = a", "")],
            "`main.b` cannot keep its value: it shares an object with a value whose type has not changed in the same way",
        ),
        keeps(
            "type Node { n int, next List<Node> }\nvar cycle List<Node> --- cycle.push(Node { n: 6, next: cycle }) --- cycle[0].next[0].next[0].n",
            &[("n int,", "w float = 0.5, n i64,")],
            "6",
        ),
        // Far deeper than a board's stack could recurse.
        keeps(
            "type Link { n int, next List<Link> }\nvar head List<Link>\nfn total() int { var sum = 0; var at = head; while at.len() > 0 { sum += at[0].n; at = at[0].next }; sum } \
             --- for i in 0..150 { var list List<Link>; list.reserve(1); list.push(Link { n: i, next: head }); head = list } --- total()",
            &[("n int,", "odd bool, n int,")],
            "11175",
        ),
    ]);
}

#[test]
fn closures_and_spec_values_follow_their_types() {
    const SHAPES: &str = "spec Shape { fn area() int }\ntype Square as Shape { side int\n fn area() int { .side * .side } }\ntype Dot as Shape { label str\n fn area() int { 0 } }\n\
                          var shapes List<Shape> --- shapes.push(Square { side: 3 }); shapes.push(Dot { label: \"d\".upper() }) --- shapes[0].area(), shapes";
    const HANDLERS: &str = "type T { n int }\nvar t T\nvar handlers List<fn() int>\nfn add(own T) { handlers.push(() => own.n + t.n) } --- t.n = 1; add(T { n: 20 }) --- handlers[0]()";
    check(&[
        keeps(
            SHAPES,
            &[("side int", "scale int = 2, side int"), (".side * .side", ".side * .side * .scale")],
            "18 [Square { scale: 2, side: 3 }, Dot { label: \"D\" }]",
        ),
        keeps(HANDLERS, &[("{ n int }", "{ k int = 300, n int }"), ("own.n +", "own.k + own.n +")], "321"),
        refuses(
            HANDLERS,
            &[("{ n int }", "{ k int, n int }"), ("handlers.push(() => own.n + t.n)", "")],
            "`main.handlers` cannot keep its value: it holds `main.add.(closure 1)`, whose old code does not fit the new state",
        ),
        keeps(
            "type T { n int }\nfn get(t T) int { t.n }\nvar readers List<fn(T) int> --- readers.push(get) --- readers[0](T { n: 4 })",
            &[("{ n int }", "{ k int, n int }")],
            "4",
        ),
    ]);
}

#[test]
fn a_migration_that_runs_out_of_memory_leaves_all_as_it_was() {
    for mut options in targets() {
        options.sizes.heap = Some(4096);
        let mut rig = Rig::new(&options);
        let program = "type T { n int }\nvar rows List<List<T>> --- for i in 0..12 { rows.push([T { n: i }]) } --- rows.len(), rows[11], heap_blocks()";
        rig.start(&source(program, &[]));
        let before = rig.fresh_line();
        let why = rig.refusal(&source(program, &[("{ n int }", "{ n int, pad [200]int }")]));
        assert_eq!(
            (&*why, rig.fresh_line()),
            ("`main.rows` cannot keep its value: out of memory; restart to apply it", before)
        );
        assert_eq!(rig.apply(&source(program, &[("{ n int }", "{ n i64 }")])), "main.rows");
    }
}

#[test]
fn the_locals_of_main_are_migrated_and_a_changed_initialiser_wins() {
    for options in targets() {
        let mut rig = Rig::new(&options);
        rig.start("type T { n int, old int }\nfn main() {\n var t = T { n: 0 }\n var u = T { n: 0 }\n loop {\n  t.n = 5.max(t.n); u.n = u.n.max(0) + (u.n == 0).as(int)\n  print(t, u)\n  sleep_ms(1)\n }\n}\n");
        rig.reaches("T { n: 5, old: 0 } T { n: 1, old: 0 }");
        let text = rig
            .edited("n int, old int", "k int = 2, n int")
            .replace("5.max", "0.max")
            .replace("u = T { n: 0 }", "u = T { n: 8 }");
        assert_eq!(rig.apply(&text), "main.main.t");
        rig.reaches("T { k: 2, n: 5 } T { k: 2, n: 8 }");
        assert_eq!(rig.notice(), "`main.main.u` starts again from its new initialiser");
        assert_eq!(rig.notice(), "the migration has dropped the field `old` of `T`");
    }
}

#[test]
fn a_value_on_the_stack_is_never_migrated_under_its_frame() {
    for options in targets() {
        let mut rig = Rig::new(&options);
        let text = "type T { a int, b int }\nvar t T\nfn slow(mut own T) { own.a += 1; sleep_ms(20); own.b += 1 }\nfn main() {\n loop { slow(t); print(t.a - t.b) }\n}\n";
        rig.start(text);
        for (from, to) in [("a int, b int", "b int, pad i64, a int"), ("b int, pad i64, a int", "a int, b int")] {
            assert_eq!(
                (rig.edit(from, to), [(); 3].map(|()| rig.line())),
                ("main.t".into(), ["0"; 3].map(String::from))
            );
        }
        rig.start(&text.replace("loop {", "while t.a >= 0 {"));
        let why = rig.refusal(&rig.edited("a int, b int", "b int, a int"));
        assert!(why.starts_with("`main.t` can be migrated only between two rounds of a main loop"), "{why}");
    }
}

#[test]
fn a_closure_that_a_failed_initialiser_has_stored_cannot_reach_its_variables() {
    for options in targets() {
        let mut rig = Rig::new(&options);
        let rest = "fn main() { loop { print(all.len()); sleep_ms(1); if runs { all[0]() } } }\n";
        rig.start(&format!("var all List<fn()>\nvar runs = false\n{rest}"));
        let added = "fn enrol() int { all.push(() => { log.push(1) }); 1 / (all.len() - 1) }\nvar log List<int>\nvar id = enrol()\n";
        let why = rig.refusal(&rig.edited("fn main", &format!("{added}fn main")));
        assert_eq!(why, "the new value of `main.id` traps at /project/main.at:3: division by zero");
        rig.reaches("1");
        rig.session.set("runs", "true").unwrap().unwrap();
        assert_eq!(rig.trap().0, "this function came with a patch that failed");
    }
}
