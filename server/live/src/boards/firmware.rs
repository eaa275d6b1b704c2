//! Builds the stock firmware and the loader's library when they are needed, from sources that are part of this program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use autolive_base::Hash;
use include_dir::{Dir, DirEntry, include_dir};
use object::read::elf::{ElfFile32, ElfSection32, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use super::{Chip, Dialogue, Options};

static SOURCES: [(&str, Dir); 4] = [
    ("core/src", include_dir!("$CARGO_MANIFEST_DIR/../../vm/core/src")),
    ("firmware/loader", include_dir!("$CARGO_MANIFEST_DIR/../../vm/firmware/loader")),
    ("firmware/c", include_dir!("$CARGO_MANIFEST_DIR/../../vm/firmware/c")),
    ("firmware/stock", include_dir!("$CARGO_MANIFEST_DIR/../../vm/firmware/stock")),
];
const MANIFESTS: [(&str, &str); 3] = [
    ("core/Cargo.toml", include_str!("../../../../vm/core/Cargo.toml")),
    ("firmware/Cargo.toml", include_str!("../../../../vm/firmware/Cargo.toml")),
    ("firmware/Cargo.lock", include_str!("../../../../vm/firmware/Cargo.lock")),
];
const SECTIONS: &str = include_str!("../../../../vm/firmware/stock/sections.ld");
const HEADER: &str = include_str!("../../../../vm/firmware/c/autolive.h");

/// The loader's optional parts.
pub const FEATURES: [&str; 5] = ["interpreter", "soft-float", "maths", "float-text", "float-parse"];

/// Bytes of flash, with their address.
pub type Segment = (u32, Vec<u8>);

pub struct Firmware {
    pub path: PathBuf,
    pub control: u32,
    pub segments: Vec<Segment>,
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

/// The user's own, or else the stock firmware.
pub(super) fn provide(chip: &Chip, options: &Options) -> Result<Firmware> {
    let Some(path) = &options.firmware else { return stock(chip, stock_features(chip), &*options.dialogue) };
    let firmware = read(path.clone())?;
    if firmware.segments.is_empty() || !firmware.segments.iter().all(|(address, _)| chip.holds_in_flash(*address)) {
        bail!(
            "{} is not linked for the flash of the {}, which starts at {:#x}",
            path.display(),
            chip.target.name,
            chip.flash.start
        );
    }
    Ok(firmware)
}

/// As many as fit the flash.
pub fn stock_features(chip: &Chip) -> &'static [&'static str] {
    match (chip.flash.len() >> 10, chip.has_thumb2()) {
        (128.., _) => &FEATURES,
        (64.., true) => &["maths", "float-text"],
        (64.., false) => &["interpreter", "float-text"],
        (32.., true) => &["soft-float"],
        (_, true) => &[],
        (_, false) => &["interpreter"],
    }
}

pub fn stock(chip: &Chip, features: &[&str], dialogue: &dyn Dialogue) -> Result<Firmware> {
    let Chip { flash, ram, clock_khz, .. } = chip;
    let script = format!(
        "MEMORY {{ FLASH : ORIGIN = {:#x}, LENGTH = {:#x}  RAM : ORIGIN = {:#x}, LENGTH = {:#x} }}\nTICK_PERIOD = {};\nCLOCK_KHZ = {};\n{SECTIONS}",
        chip.vector_table(),
        flash.end - chip.vector_table(),
        ram.start,
        ram.len(),
        clock_khz.unwrap_or(1 << 24),
        clock_khz.unwrap_or(0),
    );
    let mut features = loader_features(features);
    features.extend((chip.target.name.starts_with("nRF51") && clock_khz.is_none()).then(|| "nrf51".to_owned()));
    let job = Job {
        package: "autolive-firmware",
        product: "autolive-firmware",
        target: rust_target(chip, false),
        features,
        script,
    };
    let built = job.build(&format!("the firmware for {}", chip.target.name), dialogue)?;
    let mut firmware = read(built)?;
    firmware.segments.extend(Some((flash.start, chip.boot_header().to_vec())).filter(|(_, header)| !header.is_empty()));
    Ok(firmware)
}

/// Writes the loader's source for Rust, and its library and header for C, into the folder.
pub fn export(folder: &Path, chip: &Chip, hard_float: bool, features: &[&str], dialogue: &dyn Dialogue) -> Result<()> {
    if hard_float && !chip.has_thumb2() {
        bail!("the {} has no FPU", chip.target.name);
    }
    let mut features = loader_features(features);
    features.extend(loader_features(if chip.has_thumb2() { &[] } else { &["interpreter"] }));
    let target = rust_target(chip, hard_float);
    let job = Job { package: "autolive-c", product: "libautolive.a", target, features, script: String::new() };
    let library = job.build("the loader", dialogue)?;
    let written = unpack(folder).and_then(|()| Ok(fs::write(folder.join("autolive.h"), HEADER)?));
    written
        .and_then(|()| Ok(fs::copy(library, folder.join(job.product)).map(|_| ())?))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

fn loader_features(features: &[&str]) -> Vec<String> {
    features.iter().map(|feature| format!("autolive-loader/{feature}")).collect()
}

/// For cores with Thumb-2, for those without, and for firmware that passes floats in the registers of an FPU.
pub const RUST_TARGETS: [&str; 3] = ["thumbv7m-none-eabi", "thumbv6m-none-eabi", "thumbv7em-none-eabihf"];

fn rust_target(chip: &Chip, hard_float: bool) -> &'static str {
    RUST_TARGETS[if hard_float { 2 } else { usize::from(!chip.has_thumb2()) }]
}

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

/// Leaves alone the files that are right already, so that Cargo need not build them again.
fn unpack(folder: &Path) -> Result<()> {
    for (path, contents) in files().into_iter().map(|(path, contents)| (folder.join(path), contents)) {
        if fs::read(&path).ok().as_deref() != Some(contents) {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, contents)?;
        }
    }
    Ok(())
}

#[derive(Hash)]
struct Job {
    package: &'static str,
    /// The file that Cargo makes.
    product: &'static str,
    target: &'static str,
    features: Vec<String>,
    /// For the linker.
    script: String,
}

impl Job {
    fn build(&self, what: &str, dialogue: &dyn Dialogue) -> Result<PathBuf> {
        let folder = cache_folder()?.join(format!("firmware-{:?}", Hash::of(&files())));
        let output = folder.join(format!("{:?}", Hash::of(self)));
        if !output.exists() {
            dialogue.progress(Some(&format!("Building {what} (once)")));
            let built = self.compile(&folder, &output);
            dialogue.progress(None);
            built.with_context(|| format!("cannot build {what}"))?;
        }
        Ok(output)
    }

    fn compile(&self, folder: &Path, output: &Path) -> Result<()> {
        let flags = rust_flags(self.target)?;
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        // Other processes may want firmware at the same time, and all builds share one target folder.
        let lock = fs::File::create(folder.join("lock"))?;
        lock.lock()?;
        if output.exists() {
            return Ok(());
        }
        unpack(folder)?;
        let mut cargo = Command::new("cargo");
        cargo.current_dir(folder.join("firmware")).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        cargo.args(["rustc", "--quiet", "--locked", "--release", "--target-dir", "../target", "--target", self.target]);
        cargo.args(["--package", self.package, "--features", &self.features.join(",")]);
        if !self.script.is_empty() {
            let script = output.with_extension("ld");
            fs::write(&script, &self.script)?;
            cargo.arg("--").arg(format!("-Clink-arg=-T{}", script.display()));
        }
        let built = cargo.output().context("cannot run `cargo`; install Rust from https://rustup.rs")?;
        match String::from_utf8_lossy(&built.stderr) {
            _ if built.status.success() => {
                let partial = output.with_extension("partial");
                fs::copy(folder.join("target").join(self.target).join("release").join(self.product), &partial)?;
                Ok(fs::rename(partial, output)?)
            }
            errors if errors.contains("will not fit in region") => bail!("the chip has too little flash for it"),
            errors => bail!("{errors}"),
        }
    }
}

fn read(path: PathBuf) -> Result<Firmware> {
    let bytes = fs::read(&path).with_context(|| format!("cannot read the firmware {}", path.display()))?;
    let elf =
        ElfFile32::<Endianness>::parse(&*bytes).with_context(|| format!("{} is no 32-bit ELF file", path.display()))?;
    let control = elf.symbol_by_name("AUTOLIVE_CONTROL");
    let control = control
        .with_context(|| format!("{} does not hold the loader, or has no symbols", path.display()))?
        .address() as u32;
    // A segment can start with the file's own headers, which have no place in flash, so only its sections are taken.
    let segment = |section: ElfSection32<Endianness>| {
        let (offset, _) = section.file_range().filter(|&(_, len)| len > 0)?;
        let header = elf.elf_program_headers().iter().find(|header| {
            let (start, len) = header.file_range(elf.endian());
            header.p_type(elf.endian()) == object::elf::PT_LOAD && (start..start + len).contains(&offset)
        })?;
        let within = offset as u32 - header.p_offset(elf.endian());
        Some((header.p_paddr(elf.endian()).checked_add(within)?, section.data().ok()?.to_vec()))
    };
    Ok(Firmware { control, segments: elf.sections().filter_map(segment).collect(), path })
}
