//! The formatter, as the command line and an editor use it.

use std::fs;

use expect_test::expect;
use serde_json::json;

use crate::clients::Client;
use crate::commands::run_in;

const UNTIDY: &str = "\u{feff}fn f( ){\r\nprint(\"🦀\" ,1)\r\n}";
const TIDY: &str = "\u{feff}fn f() {\r\n    print(\"🦀\", 1)\r\n}\r\n";

#[test]
fn a_folder_is_formatted_past_the_files_that_cannot_be() {
    let broken = "\u{feff}let a=1\r\nlet é=(";
    let kept = [("broken.at", broken), ("pac.at", "name:  \"x\""), (".cache/a.at", UNTIDY), ("notes.txt", UNTIDY)];
    let folder = Client::folder(&[]);
    for (name, text) in kept.into_iter().chain([("src/é #1.at", UNTIDY), ("tidy.at", TIDY)]) {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    fs::write(folder.path().join("latin.at"), b"// \xe9").unwrap();
    let text = |name| fs::read_to_string(folder.path().join(name)).unwrap();

    assert_eq!(run_in(folder.path(), "fmt --check src tidy.at"), "out: src/é #1.at\nstatus 1\n");
    assert_eq!(text("src/é #1.at"), UNTIDY);
    expect![[r#"
        out: ./src/é #1.at
        error: ./broken.at:2:8: expected `)`
        error: cannot read ./latin.at: line 1 is not UTF-8
        error: notes.txt is not a source file: its name should end in .at or .zio
        error: cannot open gone.at: No such file or directory (os error 2)
        status 1
    "#]]
    .assert_eq(&run_in(folder.path(), "fmt . notes.txt gone.at"));
    assert_eq!(text("src/é #1.at"), TIDY);
    kept.into_iter().for_each(|(name, before)| assert_eq!(text(name), before));
    assert_eq!(run_in(folder.path(), "fmt --check src"), "status 0\n");
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_links_and_permissions_and_survives_a_failed_write() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Client::folder(&[("real.at", UNTIDY)]);
    let (real, link) = (folder.path().join("real.at"), folder.path().join("link.at"));
    symlink(&real, &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();

    let mut no_room = std::process::Command::new("sh");
    no_room.args(["-c", "trap '' XFSZ; ulimit -f 0; exec \"$0\" fmt link.at", env!("CARGO_BIN_EXE_autolive")]);
    let output = no_room.current_dir(&folder).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error: cannot write link.at: File too large"));
    assert_eq!((fs::read_to_string(&real).unwrap().as_str(), fs::read_dir(&folder).unwrap().count()), (UNTIDY, 2));

    assert_eq!(run_in(folder.path(), "fmt link.at"), "out: link.at\nstatus 0\n");
    assert_eq!(fs::read_to_string(&real).unwrap(), TIDY);
    assert!(link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
}

#[test]
fn an_editor_gets_small_edits_in_its_own_encoding() {
    for (encoding, end, comma) in [("utf-16", "\r\n", 10), ("utf-8", "\r", 12), ("utf-16", "\n", 10)] {
        let text = format!("print(1){end}print(\"🦀\" , 1){end}  print(2){end}");
        let capabilities = json!({ "general": { "positionEncodings": [encoding] } });
        let mut client = Client::editor(&[("main.at", &text)], capabilities);
        let options = json!({ "tabSize": 4, "insertSpaces": true });
        let params = json!({ "textDocument": { "uri": client.uri("main.at") }, "options": options });
        let at = |line, character| json!({ "line": line, "character": character });
        assert_eq!(
            client.request("textDocument/formatting", params.clone()),
            json!([
                { "range": { "start": at(1, comma), "end": at(1, comma + 1) }, "newText": "" },
                { "range": { "start": at(1, comma + 5), "end": at(2, 2) }, "newText": end },
            ])
        );
        client.change("main.at", json!({ "text": "print( 1" }));
        assert_eq!(client.request("textDocument/formatting", params), json!(null));
    }
}
