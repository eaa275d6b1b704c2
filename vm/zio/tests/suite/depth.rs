use crate::check;

#[test]
fn calls_nest_deeply_through_every_kind_of_caller() {
    let steps = [
        "(f m)",
        "(first (map f [m]))",
        "(reduce (fn [_ x] (f x)) 0 [m])",
        "(apply f [m])",
        "(let [r 0] (sort (fn [a b] (set! r (f m))) [1 2]) r)",
        "(g m)",
        "(restart-case (with-handlers ((x (fn [c] (invoke-restart 'r (f m))))) (error! 'x)) (r (v) v))",
    ];
    for step in steps {
        check(
            &format!(
                "(defgeneric g [n]) (defmethod g (n) (f n)) (defmethod g :after (n) nil)
                 (defn f [n] (if (= n 0) 0 (let [m (dec n)] (inc {step}))))
                 (f 100000)"
            ),
            "100000",
        );
    }
}

#[test]
fn runaway_recursion_can_be_caught_and_handled() {
    for body in ["(inc (f))", "(eval '(f))"] {
        let f = format!("(defn f [] {body})");
        check(&format!("{f} [(try (f) (catch stack-overflow 1)) (try (f) (catch error 2))]"), "[1 2]");
    }
    check(
        "(defn f [] (inc (f)))
         (restart-case (with-handlers ((stack-overflow (fn [c] (invoke-restart 'r)))) (f)) (r () :restarted))",
        ":restarted",
    );
}

#[test]
fn deep_data_is_printed_compared_hashed_and_copied() {
    check(
        "(defn nest [] (loop [i 0 x nil] (if (< i 50000) (recur (inc i) [(list {:k x})]) x)))
         [(count (str (nest))) (= (nest) (nest)) (get {(nest) 1} (nest)) (= (nest) (deref (spawn nest)))
          (try (eval (nest)) (catch error :refused))]",
        "[450003 true 1 true :refused]",
    );
}

#[test]
fn shared_structure_is_not_walked_once_for_each_path() {
    check(
        "(defn doubled [] (reduce (fn [x _] [x x]) 1 (range 200)))
         [(= (doubled) (doubled)) (count (set (doubled) (doubled)))
          (try (with-fuel 100000 (str (doubled))) (catch fuel-exhaustion :stopped))]",
        "[true 1 :stopped]",
    );
}

#[test]
fn deep_code_runs_and_endless_expansion_fails() {
    check(&format!("{}0{}", "(inc ".repeat(1900), ")".repeat(1900)), "1900");
    check("(defmacro m [] '(m)) (m)", "macro error: still a macro call after 10000 expansions");
    check("(defmacro m [] '[(m)]) (m)", "macro error: the expansion nests more than 4000 deep");
}
