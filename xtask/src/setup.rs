//! Gets QEMU, the Arm C compiler and disassembler, make, tmux, Lua, Chromium, the editors, and Rust's Cortex-M targets.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::{cargo, editors, run};

pub(crate) const TARGETS: [&str; 3] = ["thumbv7m-none-eabi", "thumbv6m-none-eabi", "thumbv7em-none-eabihf"];

/// Each program with its Debian packages. A newer `qemu-utils` than Debian's own can conflict, and is not needed.
const PROGRAMS: [(&str, &[&str]); 7] = [
    ("chromium", &["chromium"]),
    ("tmux", &["tmux"]),
    ("lua5.4", &["lua5.4"]),
    ("make", &["make"]),
    ("qemu-system-arm", &["qemu-system-arm", "qemu-utils-"]),
    ("arm-none-eabi-gcc", &["gcc-arm-none-eabi", "libnewlib-arm-none-eabi"]),
    ("arm-none-eabi-objdump", &["binutils-arm-none-eabi"]),
];

fn exists(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

pub(crate) fn rustc(arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8(Command::new("rustc").args(arguments).output()?.stdout)?.trim().to_owned())
}

pub(crate) fn has_target(target: &str) -> bool {
    rustc(&["--print", "target-libdir", "--target", target]).is_ok_and(|folder| Path::new(&folder).exists())
}

pub(crate) fn cache() -> Result<PathBuf> {
    let cache =
        std::env::var_os("AUTOLIVE_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("autolive")));
    cache.context("there is no cache folder; set AUTOLIVE_CACHE")
}

/// Where `autolive` looks for a target that rustup has not installed.
pub(crate) fn sysroot() -> Result<PathBuf> {
    Ok(cache()?.join("sysroot"))
}

/// A command that installs packages of conda-forge, and of no other channel, into the folder.
pub(crate) fn conda_forge(folder: &Path) -> Command {
    let mut command = Command::new("micromamba");
    command.args(["create", "-qy", "--override-channels", "-c", "conda-forge", "-p"]).arg(folder);
    command
}

pub(crate) fn setup() -> Result<()> {
    let missing: Vec<_> = PROGRAMS.into_iter().filter(|(program, _)| !exists(program)).collect();
    if !missing.is_empty() {
        if !exists("apt-get") {
            bail!(
                "install these with your package manager: {}",
                Vec::from_iter(missing.iter().map(|(program, _)| *program)).join(", ")
            );
        }
        let is_root = Command::new("id").arg("-u").output()?.stdout == b"0\n";
        let apt = || {
            let mut command = Command::new(if is_root { "env" } else { "sudo" });
            command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y"]);
            command
        };
        run(apt().arg("update"))?;
        run(apt()
            .args(["install", "--no-install-recommends"])
            .args(missing.iter().flat_map(|(_, packages)| *packages)))?;
    }
    let sysroot = sysroot()?;
    let lacking =
        TARGETS.into_iter().filter(|target| !has_target(target) && !sysroot.join("lib/rustlib").join(target).exists());
    let unavailable: Vec<_> = lacking
        .filter(|target| {
            !Command::new("rustup").args(["target", "add", target]).output().is_ok_and(|added| added.status.success())
        })
        .collect();
    if !unavailable.is_empty() {
        build_core(&unavailable, &sysroot)?;
    }
    editors::setup()
}

/// Where rustup cannot add a target, its `core` is built from conda-forge's copy of Rust's source.
fn build_core(targets: &[&str], sysroot: &Path) -> Result<()> {
    let (work, version) = (tempfile::tempdir()?, rustc(&["--version"])?);
    let (source, package) =
        (work.path().join("source"), format!("rust-src={}", version.split(' ').nth(1).unwrap_or_default()));
    let fetched = run(conda_forge(&source).args(["--no-deps", &package]));
    fetched.context("neither rustup nor micromamba can get Rust's Cortex-M targets")?;
    fs::write(
        work.path().join("Cargo.toml"),
        "[package]\nname = \"empty\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n",
    )?;
    fs::write(work.path().join("lib.rs"), "#![no_std]\n")?;
    for target in targets {
        let mut build = cargo();
        build
            .current_dir(work.path())
            .env("RUSTC_BOOTSTRAP", "1")
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source.join("lib/rustlib/src/rust/library"));
        // The firmware is optimised across crates, which needs their bitcode.
        build.env("CARGO_ENCODED_RUSTFLAGS", "-Cembed-bitcode=yes");
        run(build.args([
            "build",
            "--quiet",
            "--release",
            "-Zbuild-std=core",
            "--target-dir",
            "target",
            "--target",
            target,
        ]))?;
        let libraries = sysroot.join("lib/rustlib").join(target).join("lib");
        fs::create_dir_all(&libraries)?;
        for entry in fs::read_dir(work.path().join("target").join(target).join("release/deps"))? {
            let entry = entry?;
            if ["libcore", "libcompiler_builtins"]
                .iter()
                .any(|name| entry.file_name().to_string_lossy().starts_with(name))
            {
                fs::copy(entry.path(), libraries.join(entry.file_name()))?;
            }
        }
    }
    Ok(())
}
