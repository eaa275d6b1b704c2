use std::path::Path;
use std::sync::{Mutex, mpsc};

use autolive_zio::{Context, Error, Handle, Reload, Value};

use crate::{context, outcome};

type Report = mpsc::Receiver<Result<Vec<String>, Error>>;

/// Posts the forms that follow a `$`.
fn post(handle: &Handle, marked: &str) -> Report {
    let forms = marked.match_indices('$').map(|(at, _)| at + 1..at + 2).collect();
    let (done, report) = mpsc::channel();
    let reload = Reload { path: "main.zio".into(), text: marked.replace('$', " "), forms };
    handle.reload(vec![reload], move |result| _ = done.send(result));
    report
}

fn started(text: &str) -> Context {
    let (mut context, _) = context();
    context.run_source(Path::new("main.zio"), text).unwrap();
    context
}

#[test]
fn a_running_or_blocked_program_takes_new_code_and_keeps_its_state() {
    for wait in ["(loop [] (if (not done) (recur)))", "(recv! gate 1000000 nil)"] {
        let (mut context, _) = context();
        let (handle, (ready, is_ready)) = (context.handle(), mpsc::channel());
        let ready = Mutex::new(ready);
        context.register("ready", move |_, _| Ok(Value::Bool(ready.lock().unwrap().send(()).is_ok())));
        let poster = std::thread::spawn(move || {
            is_ready.recv().unwrap();
            post(
                &handle,
                "(def state 0) $(defn step [] :new) $(defn main []) $(def done (send! gate 1)) $(def done true)",
            )
        });
        let program = format!(
            "(def state 0) (def done false) (def gate (chan)) (defn step [] :old)
             (defn main [] (set! state 5) (ready) {wait} (let [result [state (step)]] result))
             (main)"
        );
        assert_eq!(context.eval_source(Path::new("main.zio"), &program).unwrap(), "[5 :new]");
        assert_eq!(poster.join().unwrap().recv().unwrap(), Ok(vec!["main".into()]));
    }
}

#[test]
fn forms_run_in_the_scope_that_they_had() {
    let program = "(module :m :export [f] (def own 1) $(defn f [] [own OLD])) (require :m)
                   (defpackage :p (:export :g)) (in-package :p) (def own 2) $(defmacro k [] OLD) $(defn g [] [own (k)])";
    let mut context = started(&program.replace('$', "").replace("OLD", "0"));
    let report = post(&context.handle(), &program.replace("OLD", "9"));
    assert_eq!(outcome(&mut context, "[(f) (p/g)]"), "[[1 9] [2 9]]");
    assert_eq!(report.recv().unwrap(), Ok(Vec::new()));
}

#[test]
fn a_broken_form_changes_nothing() {
    for (broken, message) in [("(if", "parse error"), ("(if)", "invalid form"), ("(def x (/ 1 0))", "division by zero")]
    {
        let mut context = started("(defn f [] :old)");
        let report = post(&context.handle(), &format!("$(defn f [] :new) $(def inc dec) ${broken}"));
        assert_eq!(outcome(&mut context, "[(f) (inc 1)]"), "[:old 2]");
        assert!(report.recv().unwrap().unwrap_err().message.starts_with(message));
    }
}

#[test]
fn the_old_text_does_not_undo_a_reload_that_overtook_it() {
    let (mut context, _) = context();
    context.register("edit", |context, _| {
        post(&context.handle(), "(defgeneric m [x]) (edit) $(defn g [] :new) $(defmethod m (x) :new)");
        Ok(Value::Nil)
    });
    let program = "(defgeneric m [x]) (edit) (defn g [] :old) (defmethod m (x) :old) (defmethod m ((x Nil)) :kept)
                   [(g) (m 1) (m nil)]";
    assert_eq!(context.eval_source(Path::new("main.zio"), program).unwrap(), "[:new :new :kept]");
}
