//! The outside programs that are measured, and the machine.

use std::process::Command;

#[derive(Clone, Copy)]
pub(super) struct Peer {
    program: &'static str,
    version_flag: &'static str,
}

pub(super) const TY: Peer = Peer { program: "ty", version_flag: "--version" };
pub(super) const GCC: Peer = Peer { program: "gcc", version_flag: "-dumpfullversion" };
pub(super) const LUA: Peer = Peer { program: "lua5.4", version_flag: "-v" };
pub(super) const ARM_GCC: Peer = Peer { program: "arm-none-eabi-gcc", version_flag: "-dumpfullversion" };
pub(super) const QEMU: Peer = Peer { program: "qemu-system-arm", version_flag: "--version" };

impl Peer {
    pub(super) fn command(self) -> Command {
        Command::new(self.program)
    }

    pub(super) fn installed(self) -> Option<Peer> {
        self.version().map(|_| self)
    }

    fn version(self) -> Option<String> {
        version_from(self.command().arg(self.version_flag))
    }
}

fn version_from(command: &mut Command) -> Option<String> {
    let output = String::from_utf8(command.output().ok()?.stdout).ok()?;
    output.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(String::from)
}

/// The value of a line such as `VmRSS:  4096 kB`, in one of Linux's files.
fn system_field(path: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'))?.trim().to_owned())
}

fn system_megabytes(path: &str, name: &str) -> Option<f64> {
    Some(system_field(path, name)?.strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A sentence with the hardware and all versions.
pub(super) fn describe(mut autolive: Command) -> String {
    let mut machine = vec![format!("{} {}", std::env::consts::ARCH, std::env::consts::OS)];
    machine.extend(system_field("/proc/cpuinfo", "model name"));
    machine.push(format!("{} cores", cores()));
    machine.extend(system_megabytes("/proc/meminfo", "MemTotal").map(|total| format!("{:.0} GB", total / 1e3)));
    let peers = [TY, GCC, LUA, ARM_GCC, QEMU].map(|peer| match peer.version() {
        Some(version) => format!("`{}` {version}", peer.program),
        None => format!("`{}` is missing", peer.program),
    });
    let own = version_from(autolive.arg("--version")).unwrap_or_default();
    format!("Measured on {}, with `autolive` {own}; {}.\n", machine.join(", "), peers.join("; "))
}

pub(super) fn resident_megabytes(process: u32) -> anyhow::Result<f64> {
    let found = system_megabytes(&format!("/proc/{process}/status"), "VmRSS");
    found.ok_or_else(|| anyhow::anyhow!("memory is measured only on Linux"))
}
