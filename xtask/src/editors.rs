//! The chores of the editor clients: their tools, their linters and the VS Code package.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{root, run, setup};

/// `code-server` brings Node.js with it. The versions are fixed because a new one can change what a check says.
const PACKAGES: [&str; 5] = ["nvim=0.12", "code-server=4.114", "lua-language-server=3.17", "selene=0.29", "stylua=2.5"];

/// A link to the tools in the cache folder. The tests look for them here too.
fn tools() -> PathBuf {
    root().join("editors/.tools")
}

/// A command in a client's folder, which prefers the installed tools to those on the `PATH`.
fn tool(client: &str, program: &str) -> Result<Command> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([tools().join("bin")].into_iter().chain(env::split_paths(&inherited)))?;
    let mut command = Command::new(program);
    command.current_dir(root().join("editors").join(client)).env("PATH", path);
    Ok(command)
}

pub(crate) fn setup() -> Result<()> {
    let folder = std::path::absolute(setup::cache()?.join("editors"))?;
    let (stamp, wanted) = (folder.join("packages.txt"), PACKAGES.join("\n"));
    if !fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        run(setup::conda_forge(&folder).args(PACKAGES)).context("the editors and the Lua tools need micromamba")?;
        fs::write(stamp, wanted)?;
    }
    run(Command::new("ln").arg("-sfn").arg(folder).arg(tools()))?;
    install_node_packages()
}

fn install_node_packages() -> Result<()> {
    run(tool("vscode", "npm")?.args(["ci", "--no-audit", "--no-fund", "--loglevel=error"]))
}

pub(crate) fn vsix() -> Result<()> {
    if !root().join("editors/vscode/node_modules").exists() {
        install_node_packages()?;
    }
    run(tool("vscode", "npm")?.args(["run", "--silent", "package"]))
}

pub(crate) fn lint() -> Result<()> {
    let check = || {
        run(tool("vscode", "npm")?.args(["run", "--silent", "lint"]))?;
        run(tool("nvim", "stylua")?.args(["--check", "."]))?;
        run(tool("nvim", "selene")?.args(["--no-summary", "."]))?;
        check_lua_types()
    };
    check().context("the editor clients did not pass; `cargo xtask setup` installs their linters")
}

/// The types of Neovim's API are in its runtime folder.
fn check_lua_types() -> Result<()> {
    let runtime =
        tool("nvim", "nvim")?.args(["--clean", "--headless", "+lua io.write(vim.env.VIMRUNTIME)", "+q"]).output()?;
    let logs = tempfile::tempdir()?;
    run(tool("nvim", "lua-language-server")?
        .env("VIMRUNTIME", String::from_utf8(runtime.stdout)?)
        .args(["--check=.", "--checklevel=Warning", "--logpath"])
        .arg(logs.path()))
}
