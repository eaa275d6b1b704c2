use expect_test::expect;

use crate::load;

const SOURCE: &str = "(defn ^Float half [^Float x] (/ x 2))
(defn ^Integer spin [^Integer n] (if (= n 0) 0 (recur (dec n))))
(defn ^Integer branch [^Integer n] (if (= n 0) 0 (+ (branch (dec n)) (branch (dec n)))))
(defn ^Integer divide [^Integer a ^Integer b] (/ a b))
(module geo :export [area] (defn ^Float square [^Float x] (* x x)) (defn ^Float area [^Float r] (* 3 (square r))))
(defn loose [x] x)
(defmacro outcome [e] `(try ~e (catch any [(condition-name *condition*) *error*])))";

#[test]
fn a_kernel_is_asked_for_and_fails_as_the_function_would() {
    let forms = [
        "((kernel half) 3.0)",
        "((kernel geo/area) 2.0)",
        "(deref (spawn (let [k (kernel half)] (fn [] (k 5.0)))))",
        "((kernel half) 3)",
        "((kernel half))",
        "((kernel divide) 1 0)",
        "(kernel loose)",
        "(kernel (fn [x] x))",
        "(let [old half] (eval '(defn ^Float half [^Float x] x)) [((kernel half) 3.0) (outcome (kernel old))])",
        "(with-fuel 1000 ((kernel spin) 100))",
        "(with-fuel 1000 ((kernel spin) -1))",
        "(with-fuel 1000 ((kernel branch) 200))",
        "(sandbox-eval '(kernel f) {'f half} 100)",
        "(let [b (f64-buffer [1 2.5])] [b (type b) (= b (f64-buffer '(1.0 2.5))) (f64-buffer? [1.0]) (get {b 1} (f64-buffer [1 2.5]))])",
        "(f64-buffer [nil])",
    ];
    let mut context = load(SOURCE);
    let results = forms.map(|form| context.eval_printed(&format!("(outcome {form})")).unwrap() + "\n");
    expect![[r#"
        1.5
        12
        2.5
        [type-error "type error: argument 1 of user/half must be Float at line 1, col 10"]
        [wrong-arg-count "wrong argument count: expected 1, got 0 at line 1, col 10"]
        [division-by-zero "division by zero at line 4, col 47"]
        [kernel-ineligible "not eligible as a kernel\nabi zio-calx-kernel/1\nentry user/loose\nissue CALX_SUBSET_DYNAMIC_TYPE user/loose source=1 call=user/loose message=the result of `loose` has no type hint\nissue CALX_SUBSET_DYNAMIC_TYPE user/loose source=2.0 call=user/loose message=`x` has no type hint\n at line 1, col 10"]
        [kernel-ineligible "CALX_SUBSET_INDIRECT_CALL: a kernel must be the function that a top-level defn now defines at line 1, col 10"]
        [3 [kernel-ineligible "CALX_SUBSET_INDIRECT_CALL: a kernel must be the function that a top-level defn now defines at line 1, col 96"]]
        0
        [fuel-exhaustion "fuel-exhaustion: out of fuel at line 1, col 26"]
        [fuel-exhaustion "fuel-exhaustion: out of fuel at line 1, col 26"]
        [error "capability-denied: kernel is not available in a sandbox at line 1, col 10"]
        [#<f64-buffer len=2> :f64-buffer true false 1]
        [type-error "type error: expected number, got nil at line 1, col 10"]
    "#]].assert_eq(&results.concat());
}

#[test]
fn an_interrupt_stops_a_kernel() {
    for endless in ["((kernel spin) -1)", "((kernel branch) 200)"] {
        let mut context = load(SOURCE);
        let handle = context.handle();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            handle.interrupt();
        });
        assert!(context.eval(&format!("(outcome {endless})")).unwrap_err().is_interrupt());
        assert_eq!(context.eval_printed("((kernel spin) 5)").as_deref(), Ok("0"));
    }
}
