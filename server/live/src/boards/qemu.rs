//! QEMU, as the chip behind a virtual probe. Its test protocol reaches memory while the core runs, and its GDB stub
//! stops and starts the core.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use probe_rs::probe::Probe;

use super::firmware::{self, Segment};
use super::virtual_probe::{Core, Traffic, VirtualProbe};
use super::{Bench, Chip, Options, Purpose};

pub const PROGRAM: &str = "qemu-system-arm";
/// With instructions counted, each takes this many nanoseconds of the machine's time.
pub(crate) const NANOSECONDS_PER_INSTRUCTION: u64 = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Machine {
    pub name: &'static str,
    pub chip: &'static str,
    clock_khz: u32,
    /// Whether QEMU models the chip's flash controller.
    can_flash: bool,
}

pub static MACHINES: [Machine; 4] = [
    Machine { name: "netduinoplus2", chip: "STM32F405RGTx", clock_khz: 168_000, can_flash: false },
    Machine { name: "mps2-an386", chip: "Cortex-M4", clock_khz: 25_000, can_flash: false },
    Machine { name: "mps2-an385", chip: "Cortex-M3", clock_khz: 25_000, can_flash: false },
    Machine { name: "microbit", chip: "nRF51822_xxAA", clock_khz: 16_000, can_flash: true },
];

impl Machine {
    pub fn chip(&self) -> Result<Chip> {
        let (target, clock_khz) = (super::chip::target(self.chip)?, Some(self.clock_khz));
        if target.memory_map.is_empty() {
            // The database has only the core of this board.
            return Ok(Chip { target, flash: 0..4 << 20, ram: 0x2000_0000..0x2040_0000, clock_khz });
        }
        Ok(Chip { clock_khz, ..Chip::of(target)? })
    }
}

/// An emulator whose flash is kept in a file, one for each project, from one run to the next.
pub(super) struct Virtual {
    emulator: Emulator,
    machine: &'static Machine,
    has_firmware: bool,
    file: PathBuf,
    /// The flash from its first byte, as far as it has been written.
    flash: (u32, Vec<u8>),
}

impl Virtual {
    pub(super) fn start(machine: &'static Machine, options: &Options, purpose: Purpose) -> Result<Virtual> {
        let (chip, own) = (machine.chip()?, options.firmware.as_ref().and_then(|path| std::fs::read(path).ok()));
        let key = autolive_base::Hash::of(&(autolive_vm::control::VERSION, &options.project.entry, own));
        let file = firmware::cache_folder()?.join(format!("flash/{}-{key:?}.bin", machine.name));
        let mut flash = (chip.flash.start, Vec::new());
        let kernel = match purpose {
            Purpose::Live if file.exists() => Some(file.clone()),
            Purpose::Flash if machine.can_flash => None,
            _ => {
                let firmware = firmware::provide(&chip, options)?;
                overlay(&mut flash, &firmware.segments);
                Some(firmware.path)
            }
        };
        let emulator = Emulator::start(machine, kernel.as_deref(), options.counts_instructions)?;
        Ok(Virtual { emulator, machine, has_firmware: kernel.is_some(), file, flash })
    }
}

fn overlay((start, flash): &mut (u32, Vec<u8>), segments: &[Segment]) {
    // No machine has more flash, and what lies beyond is settings that QEMU does not model.
    const MOST: u32 = 4 << 20;
    for (address, bytes) in segments.iter().filter(|(address, _)| address.wrapping_sub(*start) < MOST) {
        let at = (address - *start) as usize;
        flash.resize(flash.len().max(at + bytes.len()), 0xFF);
        flash[at..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Bench for Virtual {
    fn open(&mut self) -> Result<Probe> {
        Ok(self.emulator.probe())
    }

    fn ensure_there(&mut self) -> Result<()> {
        self.emulator.process.0.try_wait()?.map_or(Ok(()), |_| bail!("QEMU has stopped"))
    }

    fn traffic(&self) -> Option<Arc<Traffic>> {
        Some(self.emulator.traffic())
    }

    fn has_firmware(&self) -> bool {
        self.has_firmware
    }

    fn flash(&mut self, segments: &[Segment]) -> Result<bool> {
        overlay(&mut self.flash, segments);
        // The firmware alone must not take the place of an earlier program, should the new one not fit.
        if std::mem::replace(&mut self.has_firmware, true) {
            let written = self
                .file
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&self.file, &self.flash.1));
            written.with_context(|| format!("cannot write {}", self.file.display()))?;
        }
        if !self.machine.can_flash {
            self.emulator = Emulator::start(self.machine, Some(&self.file), false)?;
        }
        Ok(!self.machine.can_flash)
    }
}

pub struct Emulator {
    process: Process,
    core: Arc<Mutex<Core>>,
    traffic: Arc<Traffic>,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Emulator {
    /// With no firmware, the flash is blank and the core starts halted.
    pub fn start(machine: &Machine, firmware: Option<&Path>, counts_instructions: bool) -> Result<Emulator> {
        let [test, debug] = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let mut command = Command::new(PROGRAM);
        command.args([
            "-M",
            machine.name,
            "-accel",
            "tcg",
            "-S",
            "-qtest-log",
            "none",
            "-display",
            "none",
            "-serial",
            "none",
            "-monitor",
            "none",
            "-nic",
            "none",
        ]);
        command.arg("-qtest").arg(format!("tcp:{},nodelay=on", test.local_addr()?));
        // Given an address, `-gdb` would listen there rather than connect.
        command
            .arg("-chardev")
            .arg(format!("socket,id=stub,host=127.0.0.1,port={},nodelay=on", debug.local_addr()?.port()));
        command.args(["-gdb", "chardev:stub"]);
        firmware.inspect(|path| _ = command.arg("-kernel").arg(path));
        if counts_instructions {
            command.arg("-icount").arg(format!("shift={},sleep=off", NANOSECONDS_PER_INSTRUCTION.ilog2()));
        }
        end_with_this_thread(&mut command);
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut process = Process(spawned.with_context(|| {
            format!("cannot run `{PROGRAM}`; install QEMU (on Debian, the package qemu-system-arm)")
        })?);
        let (bus, debugger) = (Bus(accept(&test, &mut process.0)?), Debugger(accept(&debug, &mut process.0)?));
        let traffic = Arc::new(Traffic::default());
        let core = Core::new(bus, debugger, firmware.is_some(), traffic.clone())?;
        Ok(Emulator { process, core: Arc::new(Mutex::new(core)), traffic })
    }

    pub fn probe(&self) -> Probe {
        Probe::from_specific_probe(Box::new(VirtualProbe::new(self.core.clone(), self.traffic.clone())))
    }

    pub fn traffic(&self) -> Arc<Traffic> {
        self.traffic.clone()
    }
}

/// So that not even a killed host leaves an emulator behind.
#[cfg(target_os = "linux")]
fn end_with_this_thread(command: &mut Command) {
    // SAFETY: `prctl` is safe to call between `fork` and `exec`.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))
        })
    };
}

#[cfg(not(target_os = "linux"))]
fn end_with_this_thread(_: &mut Command) {}

fn accept(listener: &TcpListener, process: &mut Child) -> Result<BufReader<TcpStream>> {
    listener.set_nonblocking(true)?;
    let deadline = Instant::now() + Duration::from_secs(30);
    while Instant::now() < deadline {
        if let Ok((stream, _)) = listener.accept() {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(Duration::from_secs(30)))?;
            return Ok(BufReader::new(stream));
        }
        if process.try_wait()?.is_some() {
            bail!(
                "QEMU stopped: {}",
                process.stderr.take().map(std::io::read_to_string).transpose()?.unwrap_or_default().trim()
            );
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    bail!("QEMU does not start")
}

/// The machine's memory.
pub(super) struct Bus(BufReader<TcpStream>);

impl Bus {
    /// Sends all the commands before it waits for any answer.
    fn exchange(&mut self, commands: impl Iterator<Item = String>) -> Result<Vec<u32>> {
        let commands: Vec<_> = commands.collect();
        self.0.get_mut().write_all(commands.concat().as_bytes())?;
        let answer = |_| {
            let mut line = String::new();
            self.0.read_line(&mut line)?;
            let value = line.strip_prefix("OK").with_context(|| format!("QEMU answered `{}`", line.trim()))?.trim();
            Ok(value.strip_prefix("0x").map_or(Ok(0), |digits| u32::from_str_radix(digits, 16))?)
        };
        commands.iter().map(answer).collect()
    }

    fn suffix(bytes: u32) -> char {
        ['b', 'w', 'l'][bytes as usize / 2]
    }

    pub(super) fn read(&mut self, addresses: &[u32], bytes: u32) -> Result<Vec<u32>> {
        self.exchange(addresses.iter().map(|address| format!("read{} {address:#x}\n", Bus::suffix(bytes))))
    }

    pub(super) fn write(&mut self, writes: &[(u32, u32)], bytes: u32) -> Result<()> {
        self.exchange(
            writes.iter().map(|(address, value)| format!("write{} {address:#x} {value:#x}\n", Bus::suffix(bytes))),
        )
        .map(|_| ())
    }
}

/// The GDB stub.
pub(super) struct Debugger(BufReader<TcpStream>);

impl Debugger {
    pub(super) fn send(&mut self, packet: &str) -> Result<()> {
        let sum = packet.bytes().fold(0, u8::wrapping_add);
        self.0.get_mut().write_all(format!("${packet}#{sum:02x}").as_bytes())?;
        Ok(self.0.read_exact(&mut [0])?)
    }

    pub(super) fn interrupt(&mut self) -> Result<()> {
        Ok(self.0.get_mut().write_all(&[3])?)
    }

    pub(super) fn receive(&mut self) -> Result<String> {
        let mut packet = Vec::new();
        self.0.skip_until(b'$')?;
        self.0.read_until(b'#', &mut packet)?;
        packet.pop();
        self.0.read_exact(&mut [0; 2])?;
        self.0.get_mut().write_all(b"+")?;
        Ok(String::from_utf8_lossy(&packet).into_owned())
    }

    pub(super) fn ask(&mut self, packet: &str) -> Result<String> {
        self.send(packet)?;
        self.receive()
    }

    /// Whether a packet comes within the time.
    pub(super) fn has_news(&mut self, within: Duration) -> Result<bool> {
        let usual = self.0.get_ref().read_timeout()?;
        self.0.get_ref().set_read_timeout(Some(within))?;
        let has_news = self.0.fill_buf().is_ok();
        self.0.get_ref().set_read_timeout(usual)?;
        Ok(has_news)
    }
}
