//! A chip behind a debug probe, real or virtual.
//!
//! A probe-rs `Session` halts the core as it opens and closes, so one is opened only to flash. All else goes through
//! the bare memory interface.

use std::mem::offset_of;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use autolive_vm::control::{Control, MAGIC};
use probe_rs::Permissions;
use probe_rs::architecture::arm::dp::DpAddress;
use probe_rs::architecture::arm::memory::ArmMemoryInterface;
use probe_rs::architecture::arm::{ApV2Address, ArmDebugInterface, FullyQualifiedApAddress};
use probe_rs::config::DebugSequence;
use probe_rs::flashing::DownloadOptions;
use probe_rs::probe::list::Lister;
use probe_rs::probe::{DebugProbeInfo, Probe};
use probe_rs_target::{ApAddress, CoreAccessOptions};

use super::firmware::Firmware;
use super::virtual_probe::Traffic;
use super::{Chip, Link, Options};

pub(super) fn select(selector: Option<&str>) -> Result<DebugProbeInfo> {
    let selector = selector.map(str::parse).transpose().context("a probe is given as VID:PID or VID:PID:SERIAL")?;
    let mut found = Lister::new().list(selector.as_ref());
    match found.len() {
        0 => bail!("no debug probe is attached{}", if selector.is_some() { " that matches `--probe`" } else { "" }),
        1 => Ok(found.remove(0)),
        _ => bail!(
            "several probes are attached; choose one with `--probe`:{}",
            String::from_iter(found.iter().map(|probe| format!("\n  {probe}")))
        ),
    }
}

/// Flashes the firmware first if the chip lacks it, and the user agrees. `traffic` is a virtual probe's.
pub fn attach<R>(
    open: &dyn Fn() -> Result<Probe>,
    chip: &Chip,
    firmware: &Firmware,
    options: &Options,
    traffic: Option<Arc<Traffic>>,
    work: impl FnOnce(&mut dyn Link) -> Result<R>,
) -> Result<R> {
    let open = || {
        let mut probe = open()?;
        probe.set_speed(options.speed_khz.unwrap_or(4000))?;
        anyhow::Ok(probe)
    };
    let (mut interface, port) = debug_interface(open()?, chip)?;
    if chip.clock_khz.is_none() && !holds(&mut *interface.memory_interface(&port)?, firmware)? {
        drop(interface);
        let name = &chip.target.name;
        if !options.dialogue.agrees(&format!("The {name} does not have this firmware. Replace what is in its flash?")) {
            bail!("the {name} does not have this firmware, and its flash was left as it is");
        }
        options.dialogue.progress(Some("Flashing the firmware"));
        let flashed = flash(open()?, chip, firmware);
        options.dialogue.progress(None);
        flashed.context("cannot flash the firmware")?;
        interface = debug_interface(open()?, chip)?.0;
    }
    let mut link =
        ProbeLink { memory: interface.memory_interface(&port)?, control: firmware.control, traffic, modelled: 0 };
    link.wait_for_boot()?;
    link.measure_clock()?;
    work(&mut link)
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

/// Compares a sample from every part of the firmware, since reading all of it takes seconds on a slow probe. Two
/// builds differ all through, as code moves.
fn holds(memory: &mut dyn ArmMemoryInterface, firmware: &Firmware) -> Result<bool> {
    for (start, data) in &firmware.segments {
        for (address, chunk) in (u64::from(*start)..).step_by(2048).zip(data.chunks(2048)) {
            let mut found = vec![0; chunk.len().min(56)];
            if memory.read(address, &mut found).is_err() || !chunk.starts_with(&found) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn flash(probe: Probe, chip: &Chip, firmware: &Firmware) -> Result<()> {
    let mut session = probe.attach(chip.target.clone(), Permissions::default())?;
    let mut loader = chip.target.flash_loader();
    firmware.segments.iter().try_for_each(|(address, data)| loader.add_data((*address).into(), data))?;
    let mut options = DownloadOptions::default();
    options.verify = true;
    loader.commit(&mut session, options)?;
    Ok(session.core(0)?.reset()?)
}

struct ProbeLink<'a> {
    memory: Box<dyn ArmMemoryInterface + 'a>,
    control: u32,
    traffic: Option<Arc<Traffic>>,
    /// A real probe does not tell its round trips, so they are reckoned as a CMSIS-DAP probe would make them.
    modelled: u64,
}

impl ProbeLink<'_> {
    fn word(&mut self, address: u32) -> Result<u32> {
        Ok(self.memory.read_word_32(address.into())?)
    }

    fn wait_for_boot(&mut self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(10);
        while self.word(self.control + offset_of!(Control, status.magic) as u32)? != MAGIC {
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
        self.modelled += 1 + words.div_ceil(14) as u64;
    }
}

impl Link for ProbeLink<'_> {
    fn control_address(&self) -> u32 {
        self.control
    }

    fn read(&mut self, address: u32, words: &mut [u32]) -> Result<()> {
        self.count(if words.len() == 1 { 0 } else { words.len() });
        self.memory.read_32(address.into(), words).context("lost the board")
    }

    fn write(&mut self, address: u32, words: &[u32]) -> Result<()> {
        self.count(if words.len() == 1 { 0 } else { words.len() });
        self.memory.write_32(address.into(), words).context("lost the board")
    }

    fn flush(&mut self) -> Result<()> {
        self.memory.flush().context("lost the board")
    }

    fn traffic(&self) -> Option<&Traffic> {
        self.traffic.as_deref()
    }

    fn round_trips(&self) -> u64 {
        self.traffic.as_ref().map_or(self.modelled, |traffic| traffic.round_trips())
    }
}
