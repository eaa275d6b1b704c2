//! Functions of functions, and atoms.

use super::{Builtin, native, numbers, sequences, zio};
use crate::value::Value;
use crate::vm::{Fault, Outcome, Vm};

pub(super) static TABLE: &[Builtin] = &[
    native("(identity x)", "x itself.", |_, a| Ok(a[0])),
    native("(fn? x)", "Whether x is a function or a macro.", |_, a| {
        Ok((a[0].is_function() || matches!(a[0], Value::Macro(_))).into())
    }),
    native("(apply f x...)", "Calls f with the arguments, of which the last is a sequence of more.", |vm, a| {
        let (single, last) = a[1..].split_at(a.len().saturating_sub(2));
        let spread = sequences::gather(vm, last)?;
        vm.call_instead(a[0], single.iter().copied().chain(spread))
    }),
    zio("(constantly x)", "A function that gives x, whatever its arguments.", "(fn [x] (fn [& ignored] x))"),
    zio(
        "(partial f x...)",
        "A function that calls f with these arguments first.",
        "(fn [f & given] (fn [& more] (apply f (concat given more))))",
    ),
    zio(
        "(comp f...)",
        "A function that applies the last f to its arguments, and each earlier one to the result.",
        "(fn [& all] (if (empty? all) identity (reduce (fn [f g] (fn [& arguments] (f (apply g arguments)))) all)))",
    ),
    zio(
        "(map f s s...)",
        "A list of f of each element. Several sequences are taken in step, to the end of the shortest.",
        "(fn [f s & more]
           (if (empty? more)
             (let [items (%elements s) end (count items)]
               (loop [results nil i 0]
                 (if (< i end) (recur (cons (f (nth items i)) results) (inc i)) (reverse results))))
             (map (fn [row] (apply f row)) (%rows (cons s more)))))",
    ),
    native("(%rows sequences)", "", |vm, a| {
        let mut columns = a[0].items()?.map(Value::items).collect::<Outcome<Vec<_>>>()?;
        let count = columns.iter().map(ExactSizeIterator::len).min().unwrap_or(0);
        vm.check_length(count.saturating_mul(columns.len() + 4))?;
        let mut row = || vm.heap.vector(columns.iter_mut().map(|column| column.next().unwrap_or(Value::Nil)));
        let rows: Vec<_> = (0..count).map(|_| row()).collect();
        Ok(vm.heap.vector(rows))
    }),
    zio(
        "(filter f s)",
        "A list of the elements for which f is true.",
        "(fn [f s]
           (let [items (%elements s) end (count items)]
             (loop [kept nil i 0]
               (if (< i end)
                 (let [x (nth items i)] (recur (if (f x) (cons x kept) kept) (inc i)))
                 (reverse kept)))))",
    ),
    zio(
        "(reduce f [init] s)",
        "Folds from the left. Without init it starts from the first element, or gives (f) if there is none.",
        "(fn [f & more]
           (let [has-init (= (count more) 2) items (%elements (last more)) end (count items)]
             (if (or has-init (> end 0))
               (loop [result (first (if has-init more items)) i (if has-init 0 1)]
                 (if (< i end) (recur (f result (nth items i)) (inc i)) result))
               (f))))",
    ),
    zio(
        "(some f s)",
        "The first true value of f of an element, or nil.",
        "(fn [f s]
           (let [items (%elements s) end (count items)]
             (loop [i 0] (if (< i end) (or (f (nth items i)) (recur (inc i)))))))",
    ),
    zio("(every? f s)", "Whether f is true of every element.", "(fn [f s] (not (some (fn [x] (not (f x))) s)))"),
    zio(
        "(sort less? s)",
        "A vector of the elements in order. Those that tie keep theirs.",
        "(fn [less? s]
           (let [items (%elements s)
                 merge (fn [a b merged]
                         (cond ((not (and a b)) (%reverse-onto merged (or a b)))
                               ((less? (car b) (car a)) (recur a (cdr b) (cons (car b) merged)))
                               (else (recur (cdr a) b (cons (car a) merged)))))
                 sorted (fn sorted [from to]
                          (if (= (inc from) to)
                            (list (nth items from))
                            (let [middle (/ (+ from to) 2)] (merge (sorted from middle) (sorted middle to) nil))))]
             (if (empty? items) items (or (%sort-numbers less? items) (%elements (sorted 0 (count items)))))))",
    ),
    native("(%sort-numbers less? items)", "", sort_numbers),
    native("(atom x)", "A mutable reference, read with deref.", |vm, a| {
        let atom = vm.heap.cell(a[0]);
        Ok(vm.note_mutable(atom))
    }),
    native("(reset! atom x)", "Stores x in the atom, and gives x.", |vm, a| {
        let Value::Cell(cell) = a[0] else { return Err(Fault::expected("atom", a[0])) };
        vm.check_mutable(a[0])?;
        cell.set(a[1]);
        Ok(a[1])
    }),
    zio(
        "(swap! atom f x...)",
        "Stores f of the atom's value and the other arguments, and gives that.",
        "(fn [atom f & more] (reset! atom (apply f (deref atom) more)))",
    ),
];

/// What `and` and `or` mean outside head position.
pub(super) static CONNECTIVES: [Builtin; 2] = [
    native("(and x...)", "", |_, all| Ok(decide(all, false).unwrap_or(Value::True))),
    native("(or x...)", "", |_, all| Ok(decide(all, true).unwrap_or(Value::Nil))),
];

/// The first value whose truth is `decisive`, or else the last.
fn decide(all: &[Value], decisive: bool) -> Option<Value> {
    all.iter().find(|value| value.is_true() == decisive).or(all.last()).copied()
}

/// The common case, with no calls. `nil` if this is not it.
fn sort_numbers(vm: &mut Vm, arguments: &[Value]) -> Outcome {
    let Value::Native(Builtin { name: direction @ ("<" | ">"), .. }) = arguments[0] else { return Ok(Value::Nil) };
    let mut items = sequences::gather(vm, &arguments[1..])?;
    vm.spend(items.len())?;
    if items.iter().any(|&item| numbers::compare(item, item).is_err()) {
        return Ok(Value::Nil);
    }
    let order = |&a: &Value, &b: &Value| numbers::compare(a, b).unwrap_or(std::cmp::Ordering::Equal);
    if *direction == "<" {
        items.sort_by(order)
    } else {
        items.sort_by(|a, b| order(b, a))
    }
    Ok(vm.heap.vector(items))
}
