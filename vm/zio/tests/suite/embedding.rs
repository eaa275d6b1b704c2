use std::path::Path;
use std::sync::{Arc, mpsc};

use autolive_zio::{Choice, Context, Error, FileLoader, IoHost, Value};

use crate::{check, context, outcome};

#[test]
fn a_file_echoes_its_last_value_and_reports_where_it_failed() {
    let (mut context, host) = context();
    host.add_input("typed");
    context.run_source(Path::new("a.zio"), "(println (read-line) (read-line)) \"end\"").unwrap();
    assert_eq!(host.take_output(), "typed nil\n\"end\"\n");
    let error = context.run_source(Path::new("b.zio"), "(defn f [x] (map inc x))\n(println (f [:k]))").unwrap_err();
    assert_eq!(
        error.to_string(),
        "type error: expected number, got keyword at line 1, col 13\n  in f at b.zio:1:13\n  in the top level at b.zio:2:10"
    );
}

#[test]
fn loading_and_io_are_separate_capabilities() {
    let (mut context, host) = context();
    host.add_file("lib/a/b.zio", "(export x) (def x 4)");
    assert!(outcome(&mut context, "(require :a.b)").starts_with("capability-denied:"));
    context.set_loader(FileLoader { roots: vec!["lib".into()] });
    assert_eq!(outcome(&mut context, "(require :a.b) x"), "4");

    struct Nothing;
    impl IoHost for Nothing {}
    assert!(outcome(&mut Context::new(Arc::new(Nothing)), "(println 1)").starts_with("capability-denied:"));
}

#[test]
fn native_functions_call_back_and_fail() {
    let (mut context, _) = context();
    context.register("twice", |context, arguments| {
        let once = context.call(&arguments[0], &arguments[1..])?;
        context.call(&arguments[0], &[once])
    });
    context.register("jam", |_, _| Err(Error::named("jammed", "it is stuck")));
    assert_eq!(outcome(&mut context, "[(twice inc 1) (try (twice jam 1) (catch jammed :caught))]"), "[3 :caught]");
    assert_eq!(outcome(&mut context, "(deref (spawn (fn [] (twice inc 5))))"), "7");
    let endless = "(with-fuel 999 (try (twice (fn [x] (recur x)) 1) (catch any :caught)))";
    assert_eq!(context.eval(endless).unwrap_err().kind, "fuel-exhaustion");
    assert!(outcome(&mut context, "(sandbox-eval '(jam) {} 999)").starts_with("capability-denied:"));
    assert!(context.global_names().contains(&"twice".into()));
}

#[test]
fn a_declared_function_is_denied_until_it_is_attached() {
    let (mut context, host) = context();
    context.eval("(defn ask [] (embed 7)) (help 'embed)").unwrap();
    let help = host.take_output();
    assert_eq!(outcome(&mut context, "(ask)"), "capability-denied: embed is not available here");
    context.register("embed", |_, arguments| Ok(arguments[0].clone()));
    assert_eq!(outcome(&mut context, "(help 'embed) (ask)"), "7");
    assert!(help.starts_with("(embed texts)\n") && host.take_output() == help);
    assert_eq!(outcome(&mut context, "(embed)"), "wrong argument count: expected 1, got 0");
    assert!(outcome(&mut context, "(sandbox-eval '(embed 7) {} 999)").starts_with("capability-denied:"));
}

#[test]
fn a_value_lives_while_it_is_held_and_only_in_its_context() {
    let ((mut first, _), (mut second, _)) = (context(), context());
    let function = first.eval("(def x 1) (let [kept (str \"kept\")] (fn [] kept))").unwrap();
    let held = first.live_objects();
    assert_eq!(first.call(&function, &[]), Ok(Value::Str("kept".into())));
    assert!(second.call(&function, &[]).is_err());
    assert_eq!(outcome(&mut second, "x"), "symbol not found: x");
    drop(function);
    assert!(first.live_objects() < held);
}

#[test]
fn the_debugger_picks_a_restart_before_anything_unwinds() {
    let (mut context, host) = context();
    context.set_debugger(|context, error, restarts| {
        context.eval(&format!("(println :debugging '{})", error.kind)).unwrap();
        let restart = restarts.iter().position(|restart| restart.name == "use" && restart.params == ["v"])?;
        Some(Choice { restart, arguments: vec![Value::Int(41)] })
    });
    let program = "(inc (restart-case (unwind-protect (/ 1 0) (println :cleanup)) (skip () 0) (use (v) v)))";
    assert_eq!(outcome(&mut context, program), "42");
    assert_eq!(host.take_output(), ":debugging division-by-zero\n:cleanup\n");
    assert_eq!(outcome(&mut context, "(/ 1 0)"), "division by zero");
}

#[test]
fn an_interrupt_cannot_be_caught_but_cleanups_run() {
    for endless in ["(loop [] (recur))", "(recv! (chan) 1000000 nil)", "(deref (spawn (fn [] (loop [] (recur)))))"] {
        let (mut context, host) = context();
        let (handle, (started, has_started)) = (context.handle(), mpsc::channel());
        context.register("started", move |_, _| Ok(Value::Bool(started.send(()).is_ok())));
        let interrupter = std::thread::spawn(move || has_started.recv().map(|()| handle.interrupt()));
        let program = format!("(try (started) {endless} (catch any (print :caught)) (finally (print :cleanup)))");
        assert!(context.eval(&program).unwrap_err().is_interrupt());
        assert_eq!((&*host.take_output(), &*outcome(&mut context, "(+ 1 2)")), (":cleanup", "3"), "{endless}");
        interrupter.join().unwrap().unwrap();
    }
}

#[test]
fn an_interrupt_is_used_up_by_the_input_that_it_came_during() {
    let (mut context, _) = context();
    context.register("interrupt", |context, _| {
        context.handle().interrupt();
        Ok(Value::Nil)
    });
    assert!(context.eval("(interrupt)").unwrap_err().is_interrupt());
    assert_eq!(outcome(&mut context, "(recv! (chan) 1 :late)"), ":late");
}

#[test]
fn dropping_a_context_stops_its_threads() {
    let (mut context, _) = context();
    let (alive, is_alive) = mpsc::channel::<()>();
    context.register("hold", move |_, _| Ok(Value::Bool(alive.send(()).is_ok())));
    context.eval("(spawn (fn [] (loop [] (recur)))) (spawn (fn [] (recv! (chan))))").unwrap();
    drop(context);
    // Each thread has a copy of the function, and so of the sender.
    assert!(is_alive.recv().is_err());
}

#[test]
fn an_assertion_fails_with_its_message() {
    check("(assert (= 1 1)) (assert nil \"dry\")", "assertion failed: dry");
}

#[test]
fn redefining_an_inlined_builtin_reaches_existing_callers() {
    check(
        "(defn f [a b] (if (< a b) (+ a b 1) [(not a)])) (def + list) (def x (f 1 2)) (def < >) [x (f 1 2)]",
        "[(1 2 1) [false]]",
    );
}
