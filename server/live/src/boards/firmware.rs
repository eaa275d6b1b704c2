//! Builds the firmware for a chip when it is first needed, from sources that are part of this program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use autolive_base::Hash;
use include_dir::{Dir, DirEntry, include_dir};
use object::read::elf::{ElfFile32, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol};

use super::{Chip, Dialogue};

static SOURCES: [(&str, Dir); 2] = [
    ("core/src", include_dir!("$CARGO_MANIFEST_DIR/../../vm/core/src")),
    ("firmware/src", include_dir!("$CARGO_MANIFEST_DIR/../../vm/firmware/src")),
];
const MANIFESTS: [(&str, &str); 3] = [
    ("core/Cargo.toml", include_str!("../../../../vm/core/Cargo.toml")),
    ("firmware/Cargo.toml", include_str!("../../../../vm/firmware/Cargo.toml")),
    ("firmware/Cargo.lock", include_str!("../../../../vm/firmware/Cargo.lock")),
];
const SECTIONS: &str = include_str!("../../../../vm/firmware/sections.ld");

pub struct Firmware {
    pub path: PathBuf,
    pub control: u32,
    /// What goes in flash, by address.
    pub segments: Vec<(u32, Vec<u8>)>,
}

/// `AUTOLIVE_CACHE` overrides it.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("AUTOLIVE_CACHE").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("autolive"))).context("there is no cache folder; set AUTOLIVE_CACHE")
}

fn files() -> Vec<(PathBuf, &'static [u8])> {
    let mut files = Vec::from_iter(MANIFESTS.map(|(path, text)| (PathBuf::from(path), text.as_bytes())));
    let mut entries: Vec<_> =
        SOURCES.iter().flat_map(|(root, folder)| folder.entries().iter().map(move |entry| (root, entry))).collect();
    while let Some((root, entry)) = entries.pop() {
        match entry {
            DirEntry::Dir(folder) => entries.extend(folder.entries().iter().map(|entry| (root, entry))),
            DirEntry::File(file) => files.push((Path::new(root).join(file.path()), file.contents())),
        }
    }
    files
}

pub fn build(chip: &Chip, dialogue: &dyn Dialogue) -> Result<Firmware> {
    let Chip { flash, ram, clock_khz, .. } = chip;
    let script = format!(
        "MEMORY {{ FLASH : ORIGIN = {:#x}, LENGTH = {:#x}  RAM : ORIGIN = {:#x}, LENGTH = {:#x} }}\nTICK_PERIOD = {};\nCLOCK_KHZ = {};\n{SECTIONS}",
        flash.start,
        flash.len(),
        ram.start,
        ram.len(),
        clock_khz.unwrap_or(1 << 24),
        clock_khz.unwrap_or(0),
    );
    let feature = if chip.has_thumb2() {
        "native"
    } else if chip.target.name.starts_with("nRF51") && clock_khz.is_none() {
        "nrf51"
    } else {
        ""
    };
    let files = files();
    let folder = cache_folder()?.join(format!("firmware-{:?}", Hash::of(&files)));
    let path = folder.join(format!("{:?}.elf", Hash::of(&(&script, feature))));
    if !path.exists() {
        dialogue.progress(Some(&format!("Building the firmware for {} (once)", chip.target.name)));
        let built = compile(&folder, &files, &script, feature, &path);
        dialogue.progress(None);
        built.with_context(|| format!("cannot build the firmware for {}", chip.target.name))?;
    }
    read(path)
}

/// The Rust target for cores with Thumb-2, and the one for those without.
pub const RUST_TARGETS: [&str; 2] = ["thumbv7m-none-eabi", "thumbv6m-none-eabi"];

/// The flags that let rustc find `core` for the target. Where rustup cannot add it, one that was built from source
/// may lie in the cache.
pub fn rust_flags(target: &str) -> Result<Vec<String>> {
    let asked = Command::new("rustc").args(["--print", "target-libdir", "--target", target]).output();
    let asked = asked.context("cannot run `rustc`; install Rust from https://rustup.rs")?;
    let sysroot = cache_folder()?.join("sysroot");
    if Path::new(String::from_utf8_lossy(&asked.stdout).trim()).exists() {
        Ok(Vec::new())
    } else if sysroot.join("lib/rustlib").join(target).exists() {
        Ok(vec![format!("--sysroot={}", sysroot.display())])
    } else {
        bail!("Rust's target for this core is not installed; run `rustup target add {target}`")
    }
}

fn compile(folder: &Path, files: &[(PathBuf, &[u8])], script: &str, feature: &str, output: &Path) -> Result<()> {
    let target = RUST_TARGETS[usize::from(feature != "native")];
    let flags = rust_flags(target)?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // Other processes may want firmware at the same time, and all builds share one target folder.
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    if output.exists() {
        return Ok(());
    }
    for (path, contents) in files.iter().map(|(path, contents)| (folder.join(path), contents)) {
        if fs::read(&path).ok().as_deref() != Some(contents) {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, contents)?;
        }
    }
    let script_path = output.with_extension("ld");
    fs::write(&script_path, script)?;
    let built = Command::new("cargo")
        .current_dir(folder.join("firmware"))
        .args([
            "rustc",
            "--quiet",
            "--locked",
            "--release",
            "--target-dir",
            "../target",
            "--target",
            target,
            "--features",
            feature,
            "--",
        ])
        .arg(format!("-Clink-arg=-T{}", script_path.display()))
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .output()
        .context("cannot run `cargo`; install Rust from https://rustup.rs")?;
    match String::from_utf8_lossy(&built.stderr) {
        _ if built.status.success() => {
            let partial = output.with_extension("partial");
            fs::copy(folder.join("target").join(target).join("release/autolive-firmware"), &partial)?;
            Ok(fs::rename(partial, output)?)
        }
        errors if errors.contains("will not fit in region") => bail!("the chip has too little flash for it"),
        errors => bail!("{errors}"),
    }
}

fn read(path: PathBuf) -> Result<Firmware> {
    let bytes = fs::read(&path)?;
    let elf =
        ElfFile32::<Endianness>::parse(&*bytes).with_context(|| format!("{} is damaged; delete it", path.display()))?;
    let control = elf.symbol_by_name("AUTOLIVE_CONTROL").context("the firmware has no control block")?.address() as u32;
    let loaded = elf.elf_program_headers().iter().filter(|header| header.p_type(elf.endian()) == object::elf::PT_LOAD);
    let segments = loaded
        .filter_map(|header| Some((header.p_paddr(elf.endian()), header.data(elf.endian(), &*bytes).ok()?.to_vec())));
    Ok(Firmware { control, segments: segments.filter(|(_, data)| !data.is_empty()).collect(), path })
}
