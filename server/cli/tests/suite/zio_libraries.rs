//! What holds for every library that ships with Zio. What each one does is in `fixtures/zio`.

use std::sync::Arc;

use autolive_zio::{Context, IoHost, Library};
use serde_json::{Value, json};

use crate::clients::Client;
use crate::commands::run_in;
use crate::support::{autolive, repository};

#[test]
fn each_file_in_the_folder_is_bundled_and_passes_check_and_fmt() {
    for entry in std::fs::read_dir(repository().join("vm/zio/lib")).unwrap() {
        let path = entry.unwrap().path();
        let library = Library::find(&format!("zio.{}", path.file_stem().unwrap().display())).unwrap();
        assert_eq!(library.text, std::fs::read_to_string(&path).unwrap());
        for command in [&["check"][..], &["fmt", "--check"]] {
            let output = autolive().args(command).arg(&path).output().unwrap();
            let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(output.status.success() && !said.contains("warning["), "{}: {said}", library.module);
        }
    }
}

#[test]
fn each_loads_with_no_host_and_documents_its_exports() {
    struct Nothing;
    impl IoHost for Nothing {}
    for Library { module, .. } in Library::all() {
        let undocumented = format!(
            "(require :{module})
             (filter (fn [name] (not (:doc (describe-symbol name)))) (:exports (module-exports '{module})))"
        );
        assert_eq!(Context::new(Arc::new(Nothing)).eval_printed(&undocumented).as_deref(), Ok("()"), "{module}");
    }
}

#[test]
fn the_samples_in_their_manual_pass_check() {
    let manual = std::fs::read_to_string(repository().join("docs/libraries.md")).unwrap();
    for sample in manual.split("```zio\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let folder = Client::folder(&[("main.zio", sample)]);
        assert_eq!(run_in(folder.path(), "check"), "checked: 0 errors, 0 warnings\nstatus 0\n", "{sample}");
    }
}

#[test]
fn a_live_program_can_come_to_require_one() {
    let text = "(defn size [] 1)\n(loop [] (println (size)) (recv! (chan) 5 nil) (recur))\n";
    let mut client = Client::live(&[("main.zio", text)], "sim");
    assert_eq!(client.output(), "1");
    client.edit("main.zio", "(defn size [] 1)", "(require :zio.vector)\n(defn size [] (norm [3 4]))");
    assert!(std::iter::repeat_with(|| client.output()).take(20_000).any(|line| line == "5"));
}

#[test]
fn the_editor_knows_them_and_opens_them() {
    let text = "(require :zio.vector)\n(def count 1)\n(norm [1])\n(cosine 1)\n(defn f [] (index-ne))\n";
    let mut client = Client::editor(&[("main.zio", text)], json!({}));
    let found = client.diagnostics("main.zio", |_| true);
    assert!(found[0]["message"].as_str().unwrap().starts_with("`cosine` takes 2 arguments"), "{found}");
    assert_eq!(found.as_array().unwrap().len(), 2, "{found}");
    assert!(client.ask("hover", "main.zio", 2, 2).to_string().contains("The Euclidean length"));
    assert_eq!(client.ask("completion", "main.zio", 4, 20)["items"][0]["label"], "index-nearest");

    let found = client.ask("definition", "main.zio", 2, 2)[0].clone();
    let path = found["uri"].as_str().unwrap().strip_prefix("file://").unwrap();
    let library = std::fs::read_to_string(path).unwrap();
    let line_of = |found: &Value| found["range"]["start"]["line"].as_u64().unwrap() as usize;
    let line = line_of(&found) + 1;
    client.open(path, &library);
    let next = client.ask("definition", path, line, library.lines().nth(line).unwrap().find("scaled").unwrap());
    assert!(library.lines().nth(line_of(&next[0])).unwrap().starts_with("(defn scaled "));
    assert_eq!(client.diagnostics(path, |_| true), json!([]));
}
