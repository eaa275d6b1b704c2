use std::cell::RefCell;

use autolive_syntax::zio::{self, Form, FormKind};
use autolive_zio::analysis::{self, Analysis, Origin, ProblemKind, Source, World};

/// One file, in which a form defines the name that comes second in it.
struct File {
    forms: Vec<Form>,
    globals_read: RefCell<Vec<String>>,
}

fn word(form: &Form, index: usize) -> Option<&str> {
    let FormKind::List(items) = &form.kind else { return None };
    if let FormKind::Symbol { name, .. } = &items.get(index)?.kind { Some(name) } else { None }
}

impl File {
    fn new(text: &str) -> File {
        File {
            forms: zio::parse(text).root().nodes().map(|node| zio::lower(node).0).collect(),
            globals_read: RefCell::default(),
        }
    }

    fn find(&self, head: &str, name: &str) -> Option<Source<'_>> {
        let defines = |form| word(form, 0).is_some_and(|word| word.starts_with(head)) && word(form, 1) == Some(name);
        let index = self.forms.iter().position(defines)?;
        Some(Source { origin: Origin(index as u64), form: &self.forms[index], name: name.into() })
    }

    fn last(&self) -> (&Form, Origin) {
        (self.forms.last().unwrap(), Origin(self.forms.len() as u64 - 1))
    }

    fn analyse(&self) -> Analysis {
        analysis::analyse(self.last().0, self.last().1, &self)
    }
}

impl<'a> World<'a> for &'a File {
    fn global(&self, _: Origin, name: &str) -> Option<Source<'a>> {
        self.globals_read.borrow_mut().push(name.into());
        self.find("def", name)
    }

    fn macro_named(&self, from: Origin, name: &str) -> Option<Source<'a>> {
        self.find("defmacro", name).filter(|source| source.origin.0 < from.0)
    }

    fn poll(&self) {}
}

#[test]
fn a_form_without_macros_reads_no_other_form() {
    let file = File::new("(defn f [a & more] (let [g (fn [x] x)] (when a (g 1 2) (if) (other a))))");
    let analysis = file.analyse();
    assert!(file.globals_read.borrow().is_empty());
    assert_eq!(analysis.definitions[0].params.as_ref().unwrap().rest.as_deref(), Some("more"));
    let uses: Vec<_> = analysis.uses.iter().map(|it| (&*it.name, it.arguments, it.is_macro)).collect();
    assert_eq!(uses, [("when", Some(4), true), ("other", Some(1), false)]);
    let locals: Vec<_> = analysis.locals.iter().map(|it| (&*it.name, it.uses.len())).collect();
    assert_eq!(locals, [("a", 2), ("more", 0), ("x", 1), ("g", 1)]);
    let problems: Vec<_> = analysis.problems.iter().map(|it| it.kind).collect();
    assert_eq!(problems, [ProblemKind::Arguments, ProblemKind::BadForm]);
}

#[test]
fn a_macro_reads_only_what_it_needs() {
    let file = File::new(
        "(def unused (slurp \"x\")) (def prefix \"get-\") (defn getter [n] (println n) (symbol (str prefix n)))
         (defmacro defget [n e] `(defn ~(getter n) [] (when true ~e)))
         (defget size limit)",
    );
    let analysis = file.analyse();
    assert_eq!(analysis.problems, []);
    assert_eq!((&*analysis.definitions[0].name, analysis.definitions[0].is_written), ("get-size", false));
    assert!(analysis.uses.iter().any(|it| it.name == "limit" && it.is_written && it.node == 3));
    assert_eq!(*file.globals_read.borrow(), ["getter", "println", "symbol", "str", "prefix"]);
    let expanded = analysis::expand(file.last().0, file.last().1, 3, &&file);
    assert_eq!(expanded, Some(Ok("(defn get-size [] (if true (do limit)))".into())));
}

#[test]
fn a_template_means_what_it_meant_at_the_macro() {
    let analysis = File::new("(defmacro m (syntax-rules () ((_ x) (helper x)))) (fn [helper] (m helper))").analyse();
    assert!(analysis.uses.iter().any(|it| it.name == "helper" && it.from == Origin(0) && !it.is_written));
    assert_eq!(analysis.locals[0].uses.len(), 1);
}

#[test]
fn an_expansion_tells_apart_the_names_that_clash() {
    let file = File::new("(defmacro either (syntax-rules () ((_ a b) (let [t a] (if t t b))))) (either false t)");
    let expanded = analysis::expand(file.last().0, file.last().1, 0, &&file);
    assert_eq!(expanded, Some(Ok("(let [t#1 false] (if t#1 t#1 t))".into())));
}

#[test]
fn the_hash_follows_the_expanded_code() {
    let hash = |step| {
        File::new(&format!("(defmacro m [] (let [t (gensym)] `(let [~t {step}] ~t))) (def x (m))")).analyse().expanded
    };
    assert_eq!(hash("1"), hash("~(- 2 1)"));
    assert_ne!(hash("1"), hash("2"));
}

#[test]
fn a_macro_that_misbehaves_is_a_problem() {
    let bodies = [
        ("(loop [] (recur))", "fuel"),
        ("(loop [] (try (recur-forever) (catch any nil)) (recur))", "fuel"),
        ("((fn f [] (inc (f))))", "fuel"),
        ("(loop [m {} i 0] (recur (put m i i) (inc i)))", "fuel"),
        ("(loop [s \"x\"] (recur (str s s)))", "out of"),
        ("(loop [s [1]] (recur (concat s s)))", "out of"),
        ("(range 9999999)", "memory"),
        ("(bytes 999999999999)", "memory"),
        ("(str (reduce (fn [x _] [x x]) 1 (range 99)))", "out of"),
        ("(reduce (fn [x _] [x x]) 1 (range 99))", "too large"),
        ("'[(m) (m)]", "macro error"),
        ("(try (slurp \"x\") (catch any 1))", "capability-denied"),
        ("(spawn (fn [] 1))", "capability-denied"),
        ("(recv! (chan) 100000 nil)", "capability-denied"),
        ("(set! count 1)", "write"),
        ("(eval '(def x 1))", "write"),
        ("(swap! state inc)", "write"),
    ];
    for (body, message) in bodies {
        let analysis = File::new(&format!("(def state (atom 0)) (defmacro m [] {body}) (list before (m))")).analyse();
        let [problem] = &analysis.problems[..] else { panic!("{body}: {:?}", analysis.problems) };
        assert!(problem.kind == ProblemKind::Expansion && problem.message.contains(message), "{body}: {problem:?}");
        assert!(analysis.uses.iter().any(|it| it.name == "before"));
    }
}

#[test]
fn every_builtin_is_documented_and_survives_any_arguments() {
    let samples = ["nil", "-1", "\"s\"", "[1 2]", "{:a 1}", "'(x)", "inc"];
    let (mut context, _) = crate::context();
    for builtin in analysis::builtins() {
        assert!(!builtin.doc.is_empty() && analysis::builtin(builtin.name) == Some(builtin), "{}", builtin.name);
        for count in 0..=3 {
            for choice in 0..samples.len().pow(count) {
                let arguments: Vec<_> =
                    (0..count).map(|at| samples[choice / samples.len().pow(at) % samples.len()]).collect();
                let call = format!("(with-fuel 9999 ({} {}))", builtin.name, arguments.join(" "));
                let message = crate::outcome(&mut context, &format!("(let [] {call})"));
                assert!(!message.contains("not found: %"), "{call}: {message}");
            }
        }
    }
}
