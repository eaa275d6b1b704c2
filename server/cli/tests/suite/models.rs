//! `llm-complete` and `embed`, their back ends, and how a user chooses among those.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use autolive_model::{HashEmbedder, HttpModel, Models, Recorder, Replay, Scripted, Server};
use autolive_zio::{BufferHost, Context, Value};
use expect_test::{Expect, expect};
use serde_json::json;

use crate::clients::Client;
use crate::model_server::{ModelServer, Response};
use crate::support::autolive;

const KEY: &str = "sk-test-0123456789";
/// Only there to fail a test that would hang.
const PATIENCE: Duration = Duration::from_secs(120);

fn context(models: &Models) -> Context {
    let mut context = Context::new(Arc::new(BufferHost::default()));
    models.attach(&mut context);
    context
}

fn outcome(context: &mut Context, form: &str) -> String {
    context.eval_printed(form).unwrap_or_else(|error| error.message)
}

/// Each line of the expectation is `FORM => OUTCOME`.
#[track_caller]
fn check(models: &Models, expected: Expect) {
    let mut context = context(models);
    let forms = expected.data().lines().filter_map(|line| Some(line.split_once(" =>")?.0.trim()));
    expected.assert_eq(&String::from_iter(forms.map(|form| format!("{form} => {}\n", outcome(&mut context, form)))));
}

fn over_http(url: &str, timeout: Duration) -> Models {
    let model = Arc::new(HttpModel::new(Server { url: url.into(), key: Some(KEY.into()), timeout }, "tiny".into()));
    Models { completer: Some(model.clone()), embedder: Some(model), recorder: None }
}

fn replaying(path: &Path) -> Models {
    let replay = Arc::new(Replay::open(path));
    Models { completer: Some(replay.clone()), embedder: Some(replay), recorder: None }
}

fn configured(variables: &[(&str, &str)]) -> Command {
    let mut command = autolive();
    command.envs(variables.iter().copied());
    command
}

/// Both streams, of a command on `main.zio`.
fn run(folder: &Path, verb: &str, variables: &[(&str, &str)]) -> String {
    let output = configured(variables).arg(verb).current_dir(folder).env("AUTOLIVE_LOG", "1").output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn arguments_are_checked_and_then_the_call_is_denied_by_default() {
    check(
        &Models::default(),
        expect![[r#"
            (llm-complete "hi" :temperature 0 :max-tokens 1 :stop "a" :stop "b") => capability-denied: no model is configured for llm-complete
            (embed '("hi")) => capability-denied: no model is configured for embed
            (llm-complete) => wrong argument count: expected at least 1, got 0
            (llm-complete 1) => type error: expected string, got integer
            (llm-complete "hi" "there") => type error: expected keyword, got string
            (llm-complete "hi" :top-p 1) => llm-complete: unknown option :top-p
            (llm-complete "hi" :stop) => llm-complete: :stop takes a string
            (llm-complete "hi" :temperature nan) => llm-complete: :temperature takes a non-negative number
            (llm-complete "hi" :max-tokens 0) => llm-complete: :max-tokens takes a positive Integer
            (embed []) => embed: the input is empty, or holds an empty text
            (embed "") => embed: the input is empty, or holds an empty text
            (embed ["hi" inc]) => type error: expected string, got native-fn
        "#]],
    );
}

#[test]
fn a_script_is_one_queue_for_all_threads_and_no_sandbox() {
    check(
        &Models { completer: Some(Arc::new(Scripted::new(["one", "two"]))), ..Models::default() },
        expect![[r#"
            (sandbox-eval '(llm-complete "a") {} 999) => capability-denied: llm-complete is not available in a sandbox
            (deref (spawn (fn [] (llm-complete "a")))) => "one"
            (llm-complete "a") => "two"
            (llm-complete "a") => llm-complete: config: the script has no answer left
        "#]],
    );
}

#[test]
fn hashed_texts_are_near_when_they_share_words() {
    check(
        &Models { embedder: Some(Arc::new(HashEmbedder)), ..Models::default() },
        expect![[r#"
            (do (require :zio.vector) (defn percent [x] (round (* 100 x))) nil) => nil
            (map (fn [v] [(count v) (percent (norm v))]) (embed ["Double it" "?!"])) => ([256 100] [256 100])
            (map (fn [text] (percent (apply cosine (embed ["double the input" text])))) ["The input: DOUBLE!" "square the input" "read a pin"]) => (100 68 4)
            (let [v (first (embed "pump"))] (filter (fn [i] (not= 0.0 (nth v i))) (range 256))) => (49 82 87 156 168 202 232 237)
        "#]],
    );
}

#[test]
fn requests_have_the_shape_that_servers_expect() {
    let items = json!([{ "index": 1, "embedding": [3, 4] }, { "index": 0, "embedding": [0.5, -1e-7] }]);
    let server = ModelServer::start(vec![Response::completion("é\n"), Response::json(json!({ "data": items }))]);
    check(
        &over_http(&server.url, PATIENCE),
        expect![[r#"
            (llm-complete "say \"é\"" :temperature 0.5 :max-tokens 9 :stop "a" :stop "b") => "é\n"
            (embed ["a" "b"]) => [[0.5 -0.0000001] [3 4]]
        "#]],
    );
    let [chat, embeddings] = [(); 2].map(|()| server.requests.recv().unwrap());
    assert!(chat.head.starts_with("post /v1/chat/completions ") && embeddings.head.starts_with("post /v1/embeddings "));
    assert!(chat.head.contains(&format!("\nauthorization: bearer {KEY}")), "{}", chat.head);
    let messages = json!([{ "role": "user", "content": "say \"é\"" }]);
    assert_eq!(
        chat.body,
        json!({ "model": "tiny", "messages": messages, "temperature": 0.5, "max_tokens": 9, "stop": ["a", "b"] })
    );
    assert_eq!(embeddings.body, json!({ "model": "tiny", "input": ["a", "b"] }));
}

#[test]
fn each_fault_of_a_server_has_its_kind_and_a_bounded_number_of_requests() {
    let (complete, embed, fine) = ("(llm-complete \"hi\")", "(embed [\"a\" \"b\"])", || Response::completion("fine"));
    let vectors = |all: &[&[f64]]| {
        Response::json(json!({ "data": Vec::from_iter(all.iter().map(|numbers| json!({ "embedding": numbers }))) }))
    };
    let cases = [
        (complete, vec![Response::error(429, "slow down"), Response::HangUp, fine()]),
        (complete, [500, 502, 503].map(|status| Response::error(status, "busy")).into()),
        (complete, vec![Response::Whole(429, "Retry-After: 86400\r\n", String::new()), fine()]),
        (complete, vec![Response::error(404, "no such\nmodel"), fine()]),
        (complete, vec![Response::Whole(307, "Location: /elsewhere\r\n", String::new()), fine()]),
        (complete, vec![Response::Whole(200, "", "<html>".into())]),
        (complete, vec![Response::json(json!({ "choices": [] }))]),
        (complete, vec![Response::Stalled("no HTTP at all\r\n\r\n")]),
        (complete, vec![Response::EndlessBody]),
        (complete, vec![]),
        (embed, vec![vectors(&[&[1.0]])]),
        (embed, vec![vectors(&[&[1.0], &[1.0, 2.0]])]),
        (complete, vec![Response::error(401, &format!("the key {}... is wrong", &KEY[..12]))]),
        (complete, vec![Response::error(400, &format!("you sent {KEY}"))]),
        (complete, vec![Response::completion(&format!("you sent {KEY}"))]),
    ];
    let report = cases.map(|(form, responses)| {
        let server = ModelServer::start(responses);
        let outcome = outcome(&mut context(&over_http(&server.url, PATIENCE)), form);
        format!("{} {outcome}\n", server.request_count())
    });
    expect![[r#"
        3 "fine"
        3 llm-complete: http: 503 Service Unavailable: busy
        1 llm-complete: http: 429 Too Many Requests
        1 llm-complete: http: 404 Not Found: no such model
        1 llm-complete: http: 307 Temporary Redirect
        1 llm-complete: protocol: the answer is not the JSON that was expected
        1 llm-complete: protocol: the answer holds no text
        1 llm-complete: protocol: http parse fail: invalid HTTP version
        1 llm-complete: protocol: the answer is larger than 32 MiB
        3 llm-complete: transport: Peer disconnected
        1 embed: protocol: the answer is not one vector for each text, all of one length
        1 embed: protocol: the answer is not one vector for each text, all of one length
        1 llm-complete: http: 401 Unauthorized
        1 llm-complete: http: 400 Bad Request: you sent [key]
        1 "you sent [key]"
    "#]]
    .assert_eq(&report.concat());
}

#[test]
fn a_server_that_stalls_times_out() {
    for start in ["", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"] {
        let server = ModelServer::start(vec![Response::Stalled(start)]);
        let outcome = outcome(&mut context(&over_http(&server.url, Duration::from_millis(200))), "(embed \"a\")");
        assert_eq!(outcome, "embed: timeout: the server did not answer in time");
    }
}

#[test]
fn https_sends_nothing_to_a_server_without_tls() {
    let server = ModelServer::start(vec![]);
    let outcome = outcome(&mut context(&over_http(&server.url.replace("http", "https"), PATIENCE)), "(embed \"a\")");
    assert!(outcome.starts_with("embed: transport: "), "{outcome}");
    assert_eq!(Vec::from_iter(server.requests.try_iter().map(|request| request.head)), [""; 3]);
}

#[test]
fn an_interrupt_does_not_wait_for_the_server() {
    let server = ModelServer::start(vec![Response::Stalled("")]);
    let mut context = context(&over_http(&server.url, 1000 * PATIENCE));
    let handle = context.handle();
    std::thread::spawn(move || server.requests.recv().map(|_| handle.interrupt()));
    assert!(context.eval("(try (llm-complete \"hi\") (catch any :caught))").unwrap_err().is_interrupt());
    assert_eq!(outcome(&mut context, "(+ 1 2)"), "3");
}

#[test]
fn a_recorded_run_replays_exactly_and_a_miss_fails_at_once() {
    let program = r#"
        (require :zio.agent)
        (require :zio.proposer)
        (println (agent-run "Double 21." {:check (fn [n] (when (not= n 42) "wrong"))}))
        (println ((make-llm-proposer {}) {:samples [[1 2]] :ops '[+] :constants [1] :max-depth 1} []))
        (println (llm-complete "toss") (llm-complete "toss" :temperature 1) (embed ["a" "b"]))
        (try (embed "c") (catch error (condition-message *condition*)))"#;
    let mut responses = Vec::from(["(* 2 2)", "```zio\n(* 2 21)\n```"].map(Response::completion));
    responses.push(Response::error(400, &format!("bad request from {KEY}")));
    responses.extend(["(+ x x)\n(+ x 1)", "heads", "tails"].map(Response::completion));
    responses.push(Response::json(json!({ "data": [{ "embedding": [0.1, 1] }, { "embedding": [-1e-7, 0.3] }] })));
    responses.push(Response::error(404, "no such model"));
    let (server, folder) = (ModelServer::start(responses), Client::folder(&[("main.zio", program), ("tape", "old")]));
    let mut variables = vec![
        ("AUTOLIVE_MODEL_URL", server.url.as_str()),
        ("AUTOLIVE_MODEL_KEY", KEY),
        ("AUTOLIVE_MODEL", "tiny"),
        ("AUTOLIVE_EMBEDDER", "tiny"),
        ("AUTOLIVE_MODEL_RECORD", "tape"),
    ];
    let recorded = run(folder.path(), "run", &variables);
    expect![[r#"
        {:status :done :value 42 :turns 2 :history [{:source "(* 2 2)" :feedback "wrong"}]}
        ["(+ x x)" "(+ x 1)"]
        heads tails [[0.1 1] [-0.0000001 0.3]]
        "embed: http: 404 Not Found: no such model"
    "#]]
    .assert_eq(&recorded);
    assert_eq!(server.request_count(), 8);
    let tape = fs::read_to_string(folder.path().join("tape")).unwrap();
    assert!(!tape.contains(KEY), "{tape}");
    let without_prompts = tape.lines().filter(|line| !line.contains("Reply with"));
    expect![[r#"
        ; autolive recording 1
        ["toss" "heads"]
        ["toss" "tails"]
        [["a" "b"] (0.1 1.0) (-1e-7 0.3)]
        ;! [["c"] "http: 404 Not Found: no such model"]
    "#]]
    .assert_eq(&String::from_iter(without_prompts.map(|line| format!("{line}\n"))));

    variables.push(("AUTOLIVE_MODEL_REPLAY", "tape"));
    assert_eq!(run(folder.path(), "run", &variables), recorded);
    fs::write(folder.path().join("main.zio"), program.replace("[[1 2]]", "[[1 3]]")).unwrap();
    let missed = run(folder.path(), "run", &variables);
    assert!(missed.lines().nth(1).unwrap().starts_with("Error: llm-complete: replay-miss: "), "{missed}");
    assert_eq!((server.request_count(), fs::read_to_string(folder.path().join("tape")).unwrap()), (0, tape));
}

#[test]
fn any_text_survives_a_recording() {
    let (mut random, folder) = (fastrand::Rng::with_seed(5), tempfile::tempdir().unwrap());
    let alphabet = Vec::from_iter("aq\\\"\n\r\t ;![]()#é\0\u{85}\u{2028}\u{feff}".chars());
    let mut text = || String::from_iter((0..random.usize(1..6)).map(|_| *random.choice(&alphabet).unwrap()));
    let (prompts, answers): (Vec<_>, Vec<_>) = (0..300).map(|_| (Value::Str(text()), text())).unzip();
    let ask_all = |models: &Models| {
        let mut context = context(models);
        let both = context.eval("(fn [text] [(llm-complete text) (embed text)])").unwrap();
        Vec::from_iter(prompts.iter().map(|prompt| context.call(&both, std::slice::from_ref(prompt)).unwrap()))
    };
    let recorded = ask_all(&Models {
        completer: Some(Arc::new(Scripted::new(answers))),
        embedder: Some(Arc::new(HashEmbedder)),
        recorder: Some(Arc::new(Recorder::new(folder.path().join("tape")))),
    });
    assert!(ask_all(&replaying(&folder.path().join("tape"))) == recorded);
}

#[test]
fn a_recording_needs_no_version_and_its_last_answer_stays() {
    let tape = "[\"p\" \"one\"]\r\n\n; A note.\n[\"p\" \"two\"]\n[[\"t1\" \"t2\"] (0.1 2) (0.3 0.4)]";
    check(
        &replaying(&Client::folder(&[("tape", tape)]).path().join("tape")),
        expect![[r#"
            (map (fn [n] (llm-complete "p" :max-tokens n)) [1 2 3]) => ("one" "two" "two")
            (pr-str (embed ["t1" "t2"])) => "[[0.1 2.0] [0.3 0.4]]"
            (embed "t1") => embed: replay-miss: the recording has no entry for ["t1"]
            (llm-complete "p ") => llm-complete: replay-miss: the recording has no entry for "p "
        "#]],
    );
}

#[test]
fn a_bad_setting_is_explained_by_the_call_that_needs_it() {
    let server = ModelServer::start(vec![]);
    let files = [
        ("main.zio", "(try (llm-complete \"hi\") (catch error (println (condition-message *condition*))))"),
        ("answers", "; A script.\n\"hello\""),
        ("newer", "; autolive recording 2\n"),
        ("cut", "[\"hi\" \"there\"]\n[\"hi\" \"the"),
        ("uneven", "[[\"a\" \"b\"] (1)]"),
    ];
    let (model, url) = (("AUTOLIVE_MODEL", "tiny"), ("AUTOLIVE_MODEL_URL", server.url.as_str()));
    let (with_password, without_scheme) = (server.url.replace("//", "//me:secret@"), server.url.replace("http://", ""));
    // The same server, by a spelling that is not taken for this machine.
    let as_remote = server.url.replace("127.0.0.1", "127.1");
    let cases: &[&[_]] = &[
        &[],
        &[url, ("AUTOLIVE_MODEL", "")],
        &[model],
        &[model, ("AUTOLIVE_MODEL_URL", &without_scheme)],
        &[model, ("AUTOLIVE_MODEL_URL", &with_password)],
        &[model, ("AUTOLIVE_MODEL_URL", &as_remote), ("AUTOLIVE_MODEL_KEY", KEY)],
        &[model, url, ("AUTOLIVE_MODEL_KEY", "two\nlines")],
        &[model, url, ("AUTOLIVE_MODEL_TIMEOUT", "inf")],
        &[model, url, ("AUTOLIVE_MODEL_SCRIPT", "answers")],
        &[("AUTOLIVE_MODEL_SCRIPT", "uneven")],
        &[("AUTOLIVE_MODEL_SCRIPT", "answers"), ("AUTOLIVE_MODEL_RECORD", "none/tape")],
        &[("AUTOLIVE_MODEL_REPLAY", "none")],
        &[("AUTOLIVE_MODEL_REPLAY", "newer")],
        &[("AUTOLIVE_MODEL_REPLAY", "cut")],
        &[("AUTOLIVE_MODEL_REPLAY", "uneven")],
    ];
    let folder = Client::folder(&files);
    expect![[r#"
        capability-denied: no model is configured for llm-complete
        capability-denied: no model is configured for llm-complete
        llm-complete: config: AUTOLIVE_MODEL_URL is not set
        llm-complete: config: the server's URL must start with http:// or https://, and have no query
        llm-complete: config: the server's URL must not hold a user or a password
        llm-complete: config: a key is sent only over https, or to this machine
        llm-complete: config: the key must be ASCII, with no spaces
        llm-complete: config: AUTOLIVE_MODEL_TIMEOUT must be a positive number of seconds, at most 86400
        "hello"
        llm-complete: config: uneven must hold only strings
        llm-complete: io: cannot write none/tape: No such file or directory (os error 2)
        llm-complete: io: cannot read none: No such file or directory (os error 2)
        llm-complete: config: newer:1: this recording has version 2, and only 1 can be read
        llm-complete: config: cut:2: this is not an entry of a recording
        llm-complete: config: uneven:1: this is not an entry of a recording
    "#]]
    .assert_eq(&String::from_iter(cases.iter().map(|variables| run(folder.path(), "run", variables))));
    assert_eq!(server.request_count(), 0);
}

#[test]
fn the_tests_of_a_run_make_one_recording() {
    let tests = r#"(defn test-a [] (assert (= (llm-complete "toss") "heads")))
                   (defn test-b [] (assert (= (llm-complete "toss") "tails")))"#;
    let folder = Client::folder(&[("main.zio", tests), ("answers", "\"heads\" \"tails\"")]);
    let recording = [("AUTOLIVE_MODEL_SCRIPT", "answers"), ("AUTOLIVE_MODEL_RECORD", "tape")];
    for variables in [&recording[..], &[("AUTOLIVE_MODEL_REPLAY", "tape")]] {
        assert!(run(folder.path(), "test", variables).contains("2 passed, 0 failed"));
    }
}

#[test]
fn an_editor_calls_a_model_only_once_the_program_is_started() {
    let text = "(defmacro asked [] (llm-complete \"macro\"))\n(defn f [] (asked))\n(println (llm-complete \"run\"))\n";
    let server = ModelServer::start(vec![Response::completion("hello")]);
    let command = configured(&[("AUTOLIVE_MODEL", "tiny"), ("AUTOLIVE_MODEL_URL", &server.url)]);
    let started = text.lines().last().unwrap();
    let mut client = Client::of_command(command, Client::folder(&[("main.zio", started)]), &["lsp"]);
    client.request("initialize", json!({ "rootUri": client.uri(""), "capabilities": {} }));
    client.notify("initialized", json!({}));
    client.open("other.zio", text);
    let found = client.diagnostics("other.zio", |_| true);
    assert!(found[0]["message"].as_str().unwrap().contains("capability-denied:"), "{found}");
    client.open("main.zio", started);
    assert!(client.ask("hover", "main.zio", 0, 12).to_string().contains("A model's reply"));
    assert_eq!(server.request_count(), 0);

    let start = json!({ "command": "autolive.start", "arguments": [{ "path": client.uri("main.zio") }] });
    client.request("workspace/executeCommand", start);
    assert_eq!((client.output().as_str(), server.request_count()), ("hello", 1));
}
