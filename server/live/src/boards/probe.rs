//! A chip behind a debug probe, real or virtual.
//!
//! A probe-rs `Session` halts the core as it opens and closes, so one is opened only to flash. All else goes through
//! the bare memory interface.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use autolive_vm::control::{Control, MAGIC, VERSION};
use probe_rs::Permissions;
use probe_rs::architecture::arm::dp::DpAddress;
use probe_rs::architecture::arm::memory::ArmMemoryInterface;
use probe_rs::architecture::arm::{ApV2Address, ArmDebugInterface, ArmError, FullyQualifiedApAddress};
use probe_rs::config::DebugSequence;
use probe_rs::flashing::{DownloadOptions, FlashProgress, ProgressEvent, ProgressOperation};
use probe_rs::probe::list::Lister;
use probe_rs::probe::{DebugProbeInfo, Probe};
use probe_rs_target::{ApAddress, CoreAccessOptions};
use self_cell::{MutBorrow, self_cell};

use super::firmware::{self, Firmware, Segment};
use super::virtual_probe::Traffic;
use super::{Chip, Link, Lost, Options, Purpose};

/// Where a probe comes from.
pub trait Bench {
    fn open(&mut self) -> Result<Probe>;
    /// An error tells why the probe will never open again.
    fn ensure_there(&mut self) -> Result<()> {
        Ok(())
    }
    /// Only a virtual probe has it.
    fn traffic(&self) -> Option<Arc<Traffic>> {
        None
    }
    /// Whether it has started the chip with the right firmware.
    fn has_firmware(&self) -> bool {
        false
    }
    /// Hears of what is to be flashed, and tells whether it has done that itself.
    fn flash(&mut self, _segments: &[Segment]) -> Result<bool> {
        Ok(false)
    }
}

pub(super) fn selector(probe: &DebugProbeInfo) -> String {
    let serial = probe.serial_number.iter().filter(|serial| !serial.is_empty()).map(|serial| format!(":{serial}"));
    format!("{:04x}:{:04x}{}", probe.vendor_id, probe.product_id, String::from_iter(serial))
}

impl Bench for DebugProbeInfo {
    /// It is looked for afresh, since it may have been unplugged.
    fn open(&mut self) -> Result<Probe> {
        Ok(Lister::new().open(&*self)?)
    }
}

pub(super) fn select(selector: Option<&str>) -> Result<DebugProbeInfo> {
    let selector = selector.map(str::parse).transpose().context("a probe is given as VID:PID or VID:PID:SERIAL")?;
    let mut found = Lister::new().list(selector.as_ref());
    match found.len() {
        0 => bail!("no debug probe is attached{}", if selector.is_some() { " that matches `--probe`" } else { "" }),
        1 => Ok(found.remove(0)),
        _ => bail!(
            "several probes are attached; choose one with `--probe`:{}",
            String::from_iter(found.iter().map(|probe| format!("\n  {}  {}", self::selector(probe), probe.identifier)))
        ),
    }
}

/// Flashes the firmware first if the chip lacks it, and the user agrees.
pub fn attach(bench: Box<dyn Bench>, chip: Chip, options: &Options, purpose: Purpose) -> Result<Box<dyn Link>> {
    let (traffic, options) = (bench.traffic(), options.clone());
    let mut link = ProbeLink { connection: None, bench, chip, options, control: 0, traffic, modelled: 0 };
    link.connect()?;
    link.provide_firmware(purpose)?;
    link.wait_for_boot()?;
    link.measure_clock()?;
    Ok(Box::new(link))
}

fn debug_interface(mut probe: Probe, chip: &Chip) -> Result<(Box<dyn ArmDebugInterface>, FullyQualifiedApAddress)> {
    let (DebugSequence::Arm(sequence), CoreAccessOptions::Arm(access)) =
        (&chip.target.debug_sequence, &chip.target.cores[0].core_access_options)
    else {
        bail!("{} is not an Arm chip", chip.target.name);
    };
    let debug_port = access.targetsel.map_or(DpAddress::Default, DpAddress::Multidrop);
    let port = match access.ap {
        ApAddress::V1(number) => FullyQualifiedApAddress::v1_with_dp(debug_port, number),
        ApAddress::V2(address) => FullyQualifiedApAddress::v2_with_dp(debug_port, ApV2Address::new(address)),
    };
    probe.attach_to_unspecified()?;
    let mut interface = probe.try_into_arm_debug_interface(sequence.clone()).map_err(|(_, error)| error)?;
    interface.select_debug_port(debug_port).context("the chip does not answer; check its power and wiring")?;
    // These permissions forbid erasing a locked chip.
    sequence.debug_device_unlock(&mut *interface, &port, &Permissions::default()).context("the chip is locked")?;
    Ok((interface, port))
}

type Memory<'a> = Box<dyn ArmMemoryInterface + 'a>;

self_cell!(
    struct Connection {
        owner: MutBorrow<Box<dyn ArmDebugInterface>>,
        #[not_covariant]
        dependent: Memory,
    }
);

struct ProbeLink {
    connection: Option<Connection>,
    bench: Box<dyn Bench>,
    chip: Chip,
    options: Options,
    control: u32,
    traffic: Option<Arc<Traffic>>,
    /// A real probe does not tell its round trips, so they are reckoned as a CMSIS-DAP probe would make them.
    modelled: u64,
}

impl ProbeLink {
    fn open(&mut self) -> Result<Probe> {
        // Only one user can have the probe at a time.
        self.connection = None;
        let mut probe = self.bench.open()?;
        probe.set_speed(self.options.speed_khz.unwrap_or(4000))?;
        Ok(probe)
    }

    fn connect(&mut self) -> Result<()> {
        let (interface, port) = debug_interface(self.open()?, &self.chip)?;
        self.connection =
            Some(Connection::try_new(MutBorrow::new(interface), |owner| owner.borrow_mut().memory_interface(&port))?);
        Ok(())
    }

    fn with_memory<R>(&mut self, work: impl FnOnce(&mut dyn ArmMemoryInterface) -> Result<R, ArmError>) -> Result<R> {
        let connection = self.connection.as_mut().ok_or_else(|| anyhow!("the probe is not open").context(Lost))?;
        connection.with_dependent_mut(|_, memory| work(&mut **memory)).context(Lost)
    }

    /// The address of the control block, if the chip has the stock firmware of any release that speaks this protocol.
    fn find_stock(&mut self) -> Option<u32> {
        let mut signature = [0; 2];
        self.read(self.chip.vector_table() + 64, &mut signature).ok()?;
        let is_stock = signature[0] == MAGIC && self.chip.ram.contains(&signature[1]);
        (is_stock && (self.bench.has_firmware() || self.word(signature[1]).ok()? == VERSION)).then_some(signature[1])
    }

    fn holds(&mut self, firmware: &Firmware) -> bool {
        // In parts, so that other firmware is told at once.
        let mut parts = firmware
            .segments
            .iter()
            .flat_map(|(start, data)| (u64::from(*start)..).step_by(4096).zip(data.chunks(4096)));
        parts.all(|(address, part)| {
            let mut found = vec![0; part.len()];
            self.with_memory(|memory| memory.read(address, &mut found)).is_ok() && found == part
        })
    }

    fn provide_firmware(&mut self, purpose: Purpose) -> Result<()> {
        let takes_any = self.options.firmware.is_none() && purpose != Purpose::Flash;
        if let Some(control) = takes_any.then(|| self.find_stock()).flatten() {
            self.control = control;
            return Ok(());
        }
        let firmware = firmware::provide(&self.chip, &self.options)?;
        self.control = firmware.control;
        if self.bench.has_firmware() || self.holds(&firmware) {
            return Ok(());
        }
        let (name, which) =
            (&self.chip.target.name, self.options.firmware.as_ref().map(|path| path.display().to_string()));
        let lack = format!("the {name} does not have {}", which.unwrap_or("autolive's firmware".into()));
        if purpose != Purpose::Flash
            && !self.options.dialogue.agrees(&format!("T{}. Replace what is in its flash?", &lack[1..]))
        {
            bail!("{lack}, and its flash was left as it is; `autolive flash` replaces it");
        }
        self.write_flash("the firmware", &firmware.segments)
    }

    fn write_flash(&mut self, what: &str, segments: &[Segment]) -> Result<()> {
        let dialogue = self.options.dialogue.clone();
        dialogue.progress(Some(&format!("Flashing {what}")));
        self.connection = None;
        let written =
            self.bench.flash(segments).and_then(|is_done| if is_done { Ok(()) } else { self.download(segments) });
        dialogue.progress(None);
        written.with_context(|| format!("cannot flash {what}"))?;
        self.connect()
    }

    fn download(&mut self, segments: &[Segment]) -> Result<()> {
        let mut session = self.open()?.attach(self.chip.target.clone(), Permissions::default())?;
        let mut loader = self.chip.target.flash_loader();
        segments.iter().try_for_each(|(address, data)| loader.add_data((*address).into(), data))?;
        let (mut options, mut done, mut total) = (DownloadOptions::default(), 0, 0);
        // A sector may hold both firmware and a program, or the user's own data.
        (options.verify, options.keep_unwritten_bytes) = (true, true);
        options.progress = FlashProgress::new(|event| {
            match event {
                ProgressEvent::AddProgressBar { operation: ProgressOperation::Program, total: size } => {
                    total += size.unwrap_or(0)
                }
                ProgressEvent::Progress { operation: ProgressOperation::Program, size, .. } => done += size,
                _ => return,
            }
            self.options.dialogue.advance(done, total);
        });
        loader.commit(&mut session, options)?;
        let mut core = session.core(0)?;
        // RAM keeps its content through a reset, and must not pass for a loader that has started.
        probe_rs::MemoryInterface::write_word_32(&mut core, self.magic_address().into(), 0)?;
        Ok(core.reset()?)
    }

    fn magic_address(&self) -> u32 {
        self.control + offset_of!(Control, status.magic) as u32
    }

    fn word(&mut self, address: u32) -> Result<u32> {
        self.with_memory(|memory| memory.read_word_32(address.into()))
    }

    fn wait_for_boot(&mut self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(10);
        while self.word(self.magic_address())? != MAGIC {
            if Instant::now() > deadline {
                bail!("the firmware does not start; reset the board, and check that its chip is the one named");
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// The firmware leaves the clock as reset does, and nothing tells how fast that is.
    fn measure_clock(&mut self) -> Result<()> {
        const SYSTICK_VALUE: u32 = 0xE000_E018;
        let setting = self.control + offset_of!(Control, settings.clock_khz) as u32;
        if self.word(setting)? != 0 {
            return Ok(());
        }
        let (mut last, mut ticks, start) = (self.word(SYSTICK_VALUE)?, 0, Instant::now());
        while start.elapsed() < Duration::from_millis(400) {
            std::thread::sleep(Duration::from_millis(10));
            let now = self.word(SYSTICK_VALUE)?;
            ticks += u64::from(std::mem::replace(&mut last, now).wrapping_sub(now) & 0xFF_FFFF);
        }
        let khz = (ticks * 1000 / start.elapsed().as_micros() as u64) as u32;
        let whole = (khz + 500) / 1000 * 1000;
        self.write(setting, &[if whole.abs_diff(khz) < khz / 100 { whole } else { khz }])
    }

    fn count(&mut self, words: usize) {
        self.modelled += 1 + if words == 1 { 0 } else { words.div_ceil(super::virtual_probe::WORDS_PER_BLOCK) as u64 };
    }
}

impl Link for ProbeLink {
    fn control_address(&self) -> u32 {
        self.control
    }

    fn read(&mut self, address: u32, words: &mut [u32]) -> Result<()> {
        self.count(words.len());
        if words.is_empty() { Ok(()) } else { self.with_memory(|memory| memory.read_32(address.into(), words)) }
    }

    fn write(&mut self, address: u32, words: &[u32]) -> Result<()> {
        self.count(words.len());
        self.with_memory(|memory| memory.write_32(address.into(), words))
    }

    fn flush(&mut self) -> Result<()> {
        self.with_memory(|memory| memory.flush())
    }

    fn reconnect(&mut self) -> Result<bool> {
        self.bench.ensure_there()?;
        Ok(self.connect().and_then(|()| self.word(self.magic_address())).is_ok_and(|magic| magic == MAGIC))
    }

    fn flash(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.write_flash("the program", &[(address, bytes.to_vec())])?;
        self.wait_for_boot()
    }

    fn traffic(&self) -> Option<&Traffic> {
        self.traffic.as_deref()
    }

    fn round_trips(&self) -> u64 {
        self.traffic.as_ref().map_or(self.modelled, |traffic| traffic.round_trips())
    }
}
