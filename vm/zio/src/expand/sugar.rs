//! The builtin macros.

use std::sync::{Arc, OnceLock};

use smol_str::format_smolstr;

use super::rules::Rules;
use super::{Failure, Macro, Transformer, ident, items};
use crate::builtins::{Body, Builtin, rewrite, rules};
use crate::code::{Code, Datum, Home, Ident, Mark, Shape};
use crate::source::read_builtin;

pub(super) static MACROS: &[Builtin] = &[
    rewrite("(-> x step...)", "Threads x through the steps as their first argument.", |call, _| thread(call, |_| 1)),
    rewrite("(->> x step...)", "Threads x through the steps as their last argument.", |call, _| thread(call, |n| n)),
    rewrite("(defstruct name fields)", "Defines a maker of keyword maps, and name-field for each field.", defstruct),
    rules("(when test e...)", "Runs the body if the test is true.", "(() ((_ test e ...) (if test (do e ...))))"),
    rules(
        "(when-not test e...)",
        "Runs the body if the test is false.",
        "(() ((_ test e ...) (if test nil (do e ...))))",
    ),
    rules(
        "(if-let binding then [else])",
        "With the binding [name e]: runs then with the name bound if e is true, and otherwise else.",
        "(() ((_ [name e] then) (if-let [name e] then nil))
             ((_ [name e] then else) (let [value e] (if value (let [name value] then) else))))",
    ),
    rules(
        "(when-let binding e...)",
        "With the binding [name e]: runs the body with the name bound if e is true.",
        "(() ((_ [name value] e ...) (if-let [name value] (do e ...))))",
    ),
    rules(
        "(case e clause...)",
        "Gives the result after the constant, or list of constants, that equals e. A last odd form is the default.",
        "(() ((_ e clause ...) (let [value e] (%case value clause ...))))",
    ),
    rules(
        "(%case value clause...)",
        "",
        r#"(() ((_ value) (error (str "no matching clause: " (pr-str value))))
               ((_ value default) default)
               ((_ value (key ...) result more ...) (if (or (= value 'key) ...) result (%case value more ...)))
               ((_ value key result more ...) (if (= value 'key) result (%case value more ...))))"#,
    ),
    rules(
        "(dotimes binding e...)",
        "With the binding [name n]: runs the body with the name bound to each of 0 to n - 1.",
        "(() ((_ [name n] e ...) (let [end n] (loop [i 0] (if (< i end) (do (let [name i] e ...) (recur (inc i))))))))",
    ),
    rules(
        "(doseq bindings e...)",
        "With the bindings [name s ...]: runs the body for each element, the later sequences innermost.",
        "(() ((_ [] e ...) (do e ... nil))
             ((_ [:when test more ...] e ...) (if test (doseq [more ...] e ...)))
             ((_ [:let bindings more ...] e ...) (let bindings (doseq [more ...] e ...)))
             ((_ [name s more ...] e ...)
              (let [items (%elements s) end (count items)]
                (loop [i 0]
                  (if (< i end) (do (let [name (nth items i)] (doseq [more ...] e ...)) (recur (inc i))))))))",
    ),
    rules(
        "(with-restart (name f) e...)",
        "Offers one restart, which applies f.",
        "(() ((_ (name f) e ...) (let [function f] (restart-case (do e ...) (name (& given) (apply function given))))))",
    ),
    rules(
        "(setf place value)",
        "Writes through a call of slot-value or of an accessor.",
        "((slot-value) ((_ (slot-value object slot) value) (set-slot-value! object slot value))
                       ((_ (accessor object) value) ((%writer-of accessor) object value)))",
    ),
];

/// Each is read when it is first used.
pub(crate) fn builtin_macro(name: &str) -> Option<Arc<Macro>> {
    static BUILT: [OnceLock<Option<Arc<Macro>>>; MACROS.len()] = [const { OnceLock::new() }; MACROS.len()];
    let index = MACROS.iter().position(|builtin| builtin.name == name)?;
    let build = || {
        let transformer = match MACROS[index].body {
            Body::Rewrite(rewrite) => Transformer::Native(rewrite),
            Body::Rules(text) => {
                let code = read_builtin(text);
                Transformer::Rules(Rules::new(&code, code.children()).ok()?)
            }
            _ => return None,
        };
        let doc = Some(MACROS[index].doc.into());
        Some(Arc::new(Macro { name: name.into(), params: None, doc, transformer, home: Home::Core, scope: None }))
    };
    BUILT[index].get_or_init(build).clone()
}

/// `position` says where the value goes in a step of some length.
fn thread(call: &Code, position: fn(usize) -> usize) -> Result<Code, Failure> {
    Failure::check_count((1, None), call.children().len() - 1)?;
    Ok(call.children()[2..].iter().fold(call.children()[1].clone(), |value, step| {
        let mut parts = step.as_list().filter(|parts| !parts.is_empty()).map_or_else(|| vec![step.clone()], Vec::from);
        parts.insert(position(parts.len()), value);
        Code::list(step.site, parts)
    }))
}

fn defstruct(call: &Code, mark: &Arc<Mark>) -> Result<Code, Failure> {
    Failure::check_count((2, Some(2)), call.children().len() - 1)?;
    let (name, fields) = (&call.children()[1], items(&call.children()[2], "fields")?);
    let site = call.site.generated();
    let own = |name: &str| Code::new(site, Datum::Symbol(Ident::plain(name.into()).marked(mark)));
    let group = |shape, items| Code::new(site, Datum::Group(shape, items));
    let defn = |name, params, body| Code::list(site, vec![own("defn"), name, group(Shape::Vector, params), body]);

    let (mut forms, mut entries) = (Vec::new(), Vec::new());
    for field in fields {
        let field_name = &ident(field)?.name;
        let key = Code::new(site, Datum::Keyword(field_name.clone()));
        let getter = Ident { name: format_smolstr!("{}-{field_name}", ident(name)?.name), ..ident(name)?.clone() };
        let body = Code::list(site, vec![own("get"), own("record"), key.clone()]);
        forms.push(defn(Code::new(field.site.generated(), Datum::Symbol(getter)), vec![own("record")], body));
        entries.extend([key, Code::new(site, field.datum.clone())]);
    }
    let maker = defn(name.clone(), fields.to_vec(), group(Shape::Map, entries));
    Ok(Code::list(site, [own("do"), maker].into_iter().chain(forms).collect()))
}
