//! `zio.datalog` against a naive evaluator, and the work that it does on a large database.

use std::collections::BTreeMap;
use std::sync::Arc;

use autolive_zio::{BufferHost, Context};
use fastrand::Rng;

/// Variables are `?0` to `?3`. All constants, attributes too, are small numbers, so that any two columns can join.
#[derive(Clone, Copy)]
enum Term {
    Variable(u8),
    Constant(u8),
    Blank,
}

enum Clause {
    Pattern(Vec<Term>),
    Call(usize, Vec<Term>),
    Less(Term, Term),
    Not(Box<Clause>),
}

/// The query is one too.
struct Rule {
    name: usize,
    head: Vec<Term>,
    body: Vec<Clause>,
}

type Row = Vec<u8>;
type Bindings = BTreeMap<u8, u8>;

/// The rules are `r0` to `r3`, two to a stratum, and each takes two terms.
const RULES: usize = 4;
const VALUES: u8 = 4;

fn stratum(name: usize) -> usize {
    name / 2
}

fn any_term(random: &mut Rng) -> Term {
    match random.u8(..10) {
        0 => Term::Blank,
        1 => Term::Constant(random.u8(..VALUES)),
        _ => Term::Variable(random.u8(..4)),
    }
}

fn bound_term(random: &mut Rng, bound: &[Term]) -> Term {
    let constant = Term::Constant(random.u8(..VALUES));
    random.choice(bound).copied().filter(|_| random.u8(..6) > 0).unwrap_or(constant)
}

/// It may call the first `callable` rules.
fn goal(random: &mut Rng, callable: usize, mut term: impl FnMut(&mut Rng) -> Term) -> Clause {
    if callable > 0 && random.bool() {
        return Clause::Call(random.usize(..callable), vec![term(random), term(random)]);
    }
    let attribute = if random.u8(..5) == 0 { term(random) } else { Term::Constant(random.u8(..2)) };
    Clause::Pattern(vec![term(random), attribute, term(random)])
}

fn rule(random: &mut Rng, name: usize, callable: usize, negatable: usize) -> Rule {
    let (mut body, mut bound) = (Vec::new(), Vec::new());
    for _ in 0..random.usize(1..5) {
        body.push(match random.u8(..7) {
            0 if !bound.is_empty() => Clause::Less(bound_term(random, &bound), bound_term(random, &bound)),
            1 | 2 if !bound.is_empty() => {
                let term =
                    |random: &mut Rng| if random.u8(..5) == 0 { Term::Blank } else { bound_term(random, &bound) };
                Clause::Not(goal(random, negatable, term).into())
            }
            _ => goal(random, callable, |random| {
                let term = any_term(random);
                bound.extend(matches!(term, Term::Variable(_)).then_some(term));
                term
            }),
        });
    }
    Rule { name, head: vec![bound_term(random, &bound), bound_term(random, &bound)], body }
}

fn spaced(words: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(words).join(" ")
}

fn terms_text(terms: &[Term]) -> String {
    spaced(terms.iter().map(|term| match term {
        Term::Variable(number) => format!("?{number}"),
        Term::Constant(value) => value.to_string(),
        Term::Blank => "_".into(),
    }))
}

fn clause_text(clause: &Clause) -> String {
    match clause {
        Clause::Pattern(terms) => format!("[{}]", terms_text(terms)),
        Clause::Call(name, terms) => format!("(r{name} {})", terms_text(terms)),
        Clause::Less(a, b) => format!("[(< {})]", terms_text(&[*a, *b])),
        Clause::Not(clause) => format!("(not {})", clause_text(clause)),
    }
}

fn rule_text(Rule { name, head, body }: &Rule) -> String {
    format!("[(r{name} {}) {}]", terms_text(head), spaced(body.iter().map(clause_text)))
}

fn rows_text(rows: &[Row]) -> String {
    format!("{rows:?}").replace(',', "")
}

/// Nested loops over everything, and every rule again until nothing changes.
#[derive(Default)]
struct Naive {
    facts: Vec<Row>,
    derived: [Vec<Row>; RULES],
}

fn value(term: Term, bindings: &Bindings) -> u8 {
    match term {
        Term::Variable(number) => bindings[&number],
        Term::Constant(value) => value,
        Term::Blank => unreachable!("only a goal has blanks"),
    }
}

fn unify(terms: &[Term], row: &Row, mut bindings: Bindings) -> Option<Bindings> {
    let fits = terms.iter().zip(row).all(|(term, &value)| match *term {
        Term::Variable(number) => *bindings.entry(number).or_insert(value) == value,
        Term::Constant(constant) => constant == value,
        Term::Blank => true,
    });
    fits.then_some(bindings)
}

fn add(rows: &mut Vec<Row>, row: Row) -> bool {
    (!rows.contains(&row)).then(|| rows.push(row)).is_some()
}

impl Naive {
    fn matches(&self, clause: &Clause, bindings: Bindings) -> Vec<Bindings> {
        let among = |rows: &[Row], terms| rows.iter().filter_map(|row| unify(terms, row, bindings.clone())).collect();
        let only_if = |holds: bool| Vec::from_iter(holds.then(|| bindings.clone()));
        match clause {
            Clause::Pattern(terms) => among(&self.facts, terms),
            Clause::Call(name, terms) => among(&self.derived[*name], terms),
            Clause::Less(a, b) => only_if(value(*a, &bindings) < value(*b, &bindings)),
            Clause::Not(clause) => only_if(self.matches(clause, bindings.clone()).is_empty()),
        }
    }

    fn rows(&self, rule: &Rule) -> Vec<Row> {
        let step = |all: Vec<_>, clause| all.into_iter().flat_map(|bindings| self.matches(clause, bindings)).collect();
        let mut rows = Vec::new();
        for bindings in rule.body.iter().fold(vec![Bindings::new()], step) {
            add(&mut rows, rule.head.iter().map(|&term| value(term, &bindings)).collect());
        }
        rows
    }

    fn solve(&mut self, rules: &[Rule]) {
        for level in rules.chunk_by(|a, b| stratum(a.name) == stratum(b.name)) {
            let mut has_grown = true;
            while std::mem::take(&mut has_grown) {
                for rule in level {
                    self.rows(rule).into_iter().for_each(|row| has_grown |= add(&mut self.derived[rule.name], row));
                }
            }
        }
    }

    /// Makes a random change, and gives its text.
    fn change(&mut self, random: &mut Rng) -> String {
        let fact = vec![random.u8(..VALUES), random.u8(..2), random.u8(..VALUES)];
        let text = spaced(fact.iter().map(u8::to_string));
        if random.u8(..3) == 0 {
            self.facts.retain(|known| *known != fact);
            return format!("[{text} :db/retract]");
        }
        add(&mut self.facts, fact);
        format!("[{text}]")
    }
}

fn context() -> Context {
    let mut context = Context::new(Arc::new(BufferHost::default()));
    context.eval("(require :zio.datalog)").unwrap();
    context
}

#[test]
fn it_agrees_with_a_naive_evaluator_on_random_programs() {
    let programs = std::env::var("AUTOLIVE_PROGRAMS").map_or(400, |count| count.parse().unwrap());
    let (mut context, mut answered) = (context(), 0);
    for seed in 0..programs {
        let (random, mut naive) = (&mut Rng::with_seed(seed), Naive::default());
        let batches = spaced((0..3).map(|_| format!("[{}]", spaced((0..8).map(|_| naive.change(random))))));
        context.eval(&format!("(def db (reduce transact (create-db) [{batches}])) nil")).unwrap();
        let names = (0..RULES).flat_map(|name| [name; 3]);
        let rules = Vec::from_iter(names.map(|name| rule(random, name, 2 * stratum(name) + 2, 2 * stratum(name))));
        naive.solve(&rules);

        for callable in [0, RULES, RULES] {
            let query = rule(random, RULES, callable, callable);
            let text = format!(
                "(q [:find {} :where {} :rules [{}]] db)",
                terms_text(&query.head),
                spaced(query.body.iter().map(clause_text)),
                spaced(rules.iter().map(rule_text))
            );
            let mut expected = naive.rows(&query);
            // The order of a rule's rows is not defined.
            let text = match callable {
                0 => text,
                _ => {
                    expected.sort();
                    let rank = |row| format!("(+ (* {VALUES} (first {row})) (second {row}))");
                    format!("(sort (fn [a b] (< {} {})) {text})", rank("a"), rank("b"))
                }
            };
            assert_eq!(context.eval_printed(&text), Ok(rows_text(&expected)), "seed {seed}: {batches}\n{text}");
            answered += u64::from(expected.len() > 1);
        }
    }
    assert!(answered > programs, "too few of the queries find anything: {answered}");
}

#[test]
fn a_join_over_100_000_facts_does_work_in_proportion_to_its_result() {
    let mut context = context();
    // Team t has the members 10^t to 2 * 10^t - 1. The facts of all the others are only in the way.
    let setup = r#"
        (def teams {1 10, 2 100, 3 1000, 4 10000})
        (defn team [e] (or (some (fn [t] (when (<= (get teams t) e (dec (* 2 (get teams t)))) t)) (keys teams)) 0))
        (defn facts [e] [[e :team (team e)] [e :name (str "n" e)] [e :boss (/ e 2)] [e :next (inc e)]])
        (def db (transact (create-db) (apply concat (map facts (range 25000)))))
        (count (:datalog/datoms db))"#;
    assert_eq!(context.eval_printed(setup).unwrap(), "100000");
    let queries = [
        "[:find ?e ?name :in $ ?t :where [?e :team ?t] [?e :boss ?b] [?b :name ?name]]",
        "[:find ?e :in $ ?t :where [?b :team ?t] [?e :next ?b] (not [?e :name \"nobody\"]) [(> ?e 0)]]",
    ];
    for query in queries {
        for team in 1..=4 {
            let rows = 10_u64.pow(team);
            let text = format!("(with-fuel {} (count (q {query} db {team})))", 8000 + 150 * rows);
            assert_eq!(context.eval_printed(&text), Ok(rows.to_string()), "{text}");
        }
    }
}

#[test]
fn a_round_of_recursion_does_work_only_for_its_new_rows() {
    let mut context = context();
    // The recursive call is written last, after a pattern that shares nothing with it.
    let rules = "[[(seen 0)] [(seen ?c) [?b :next ?c] [?a :next ?b] (seen ?a)]]";
    for length in [200, 4000] {
        let text = format!(
            "(def db (transact (create-db) (map (fn [e] [e :next (inc e)]) (range {length}))))
             (with-fuel {} (q [:find (count ?e) :where (seen ?e) :rules {rules}] db))",
            1500 * length
        );
        assert_eq!(context.eval_printed(&text), Ok(format!("[[{}]]", length / 2 + 1)));
    }
}
