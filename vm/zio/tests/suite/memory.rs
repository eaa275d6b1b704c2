use autolive_zio::Value;

use crate::{check, context};

#[track_caller]
fn stays_flat(rounds: usize, garbage: &str) {
    let (mut context, _) = context();
    context.register("objects", |context, _| Ok(Value::Int(context.allocated_objects() as i64)));
    context.eval(&format!("(defclass node nil (next)) (defn litter [] {garbage} nil) (litter)")).unwrap();
    let before = context.live_objects();
    let program =
        format!("(loop [i 0 peak 0] (if (< i {rounds}) (recur (inc i) (do (litter) (max peak (objects)))) peak))");
    let Value::Int(peak) = context.eval(&program).unwrap() else { panic!("not a count") };
    assert!(peak < 20_000, "{peak} objects at once");
    assert!(context.live_objects() < before + 20);
}

#[test]
fn closures_that_hold_themselves_are_freed() {
    stays_flat(1_000_000, "(defn again [] again)");
}

#[test]
fn cycles_through_atoms_instances_and_collections_are_freed() {
    stays_flat(100_000, "(let [a (atom nil)] (reset! a {:self [(list a)]}))");
    stays_flat(100_000, "(let [n (make-instance node)] (set-slot-value! n :next (conj (range 40) n)))");
}

#[test]
fn sandboxes_and_evaluated_code_are_freed() {
    stays_flat(10_000, "(sandbox-eval '(do (defn f [] f) (defmacro m [] 1) (m)) {} 10000)");
}

#[test]
fn what_is_in_use_survives_collections() {
    check(
        "(defn churn [] (dotimes [i 20000] (list i i)))
         (defmacro slow [x] (churn) `(str ~x ~(str \"b\")))
         (defclass c nil ((s :initform (do (churn) (str \"s\")))))
         (defmethod print-object ((x c)) (churn) (slot-value x :s))
         (def large (reduce (fn [m i] (put m (str i) [i])) {} (range 5000)))
         (str (slow (str \"a\"))
              (restart-case (unwind-protect (invoke-restart 'r (str \"r\")) (churn)) (r (v) v))
              (try (with-handlers ((x (fn [c] (churn)))) (error! 'x (str \"e\"))) (catch x (condition-args *condition*)))
              [(make-instance c) (make-instance c)]
              (get large \"4321\"))",
        r#""abr(\"e\")[s s][4321]""#,
    );
}
