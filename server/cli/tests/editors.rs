//! Runs the tests of the editor clients, which drive real editors against this build of the server.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::Command;

/// Runs `script` in the client's folder, if all the programs that it `needs` are there.
fn check(client: &str, needs: &[&str], script: &[&str]) {
    let editors = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../editors");
    let folder = editors.join(client);
    let mut path = vec![editors.join(".tools/bin")];
    path.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    path.push(folder.join("node_modules/.bin"));
    if let Some(missing) = needs.iter().find(|program| !path.iter().any(|folder| folder.join(program).exists())) {
        assert!(env::var_os("CI").is_none(), "the tests of editors/{client} need {missing}");
        // Past the test harness, which would swallow it.
        _ = writeln!(std::io::stderr(), "skipped editors/{client}: it needs {missing}; `cargo xtask setup` gets it");
        return;
    }
    let mut command = Command::new(script[0]);
    command.args(&script[1..]).current_dir(folder).env("PATH", env::join_paths(path).unwrap());
    let output = command.env("AUTOLIVE", env!("CARGO_BIN_EXE_autolive")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn neovim() {
    check("nvim", &["nvim"], &["nvim", "--clean", "-l", "test/run.lua"]);
}

#[test]
fn vs_code() {
    check("vscode", &["npm", "code-server", "chromium", "playwright-core"], &["npm", "test"]);
}
