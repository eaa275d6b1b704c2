//! A debug probe for QEMU: a model of the debug port, one memory access port, and the core's debug registers.
//!
//! probe-rs drives it as it does a CMSIS-DAP probe, and it counts the round trips that such a probe would make.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use probe_rs::CoreStatus;
use probe_rs::architecture::arm::sequences::ArmDebugSequence;
use probe_rs::architecture::arm::{
    ArmCommunicationInterface, ArmDebugInterface, ArmError, DapProbe, RawDapAccess, RegisterAddress,
};
use probe_rs::probe::{DebugProbe, DebugProbeError, WireProtocol};
use rustc_hash::FxHashMap;

use super::qemu::{Bus, Debugger};

/// What fits in a 64-byte packet.
const WRITES_PER_PACKET: usize = 12;
pub(super) const WORDS_PER_BLOCK: usize = 14;

#[derive(Debug, Default)]
pub struct Traffic {
    round_trips: AtomicU64,
    bytes_written: AtomicU64,
    halts: AtomicU64,
}

impl Traffic {
    pub fn round_trips(&self) -> u64 {
        self.round_trips.load(Relaxed)
    }

    /// In blocks, which is how all code and data go. Single words only acknowledge output and make requests.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written.load(Relaxed)
    }

    /// How often the core was stopped while it ran.
    pub fn halts(&self) -> u64 {
        self.halts.load(Relaxed)
    }
}

const RESET_CONTROL: u32 = 0xE000_ED0C;
const FAULT_STATUS: u32 = 0xE000_ED30;
const HALT_CONTROL: u32 = 0xE000_EDF0;
const REGISTER_SELECT: u32 = 0xE000_EDF4;
const REGISTER_DATA: u32 = 0xE000_EDF8;
const MONITOR_CONTROL: u32 = 0xE000_EDFC;

/// The debug registers, which QEMU lacks, in front of its memory.
pub(super) struct Core {
    bus: Bus,
    debugger: Debugger,
    traffic: Arc<Traffic>,
    is_halted: bool,
    was_reset: bool,
    registers: FxHashMap<u32, u32>,
}

impl Core {
    pub(super) fn new(bus: Bus, mut debugger: Debugger, runs: bool, traffic: Arc<Traffic>) -> Result<Core> {
        // The stub gives no registers until it has been asked which there are.
        debugger.ask("qXfer:features:read:target.xml:0,fff")?;
        let registers = FxHashMap::from_iter([(HALT_CONTROL, if runs { 0 } else { 3 })]);
        let mut core = Core { bus, debugger, traffic, is_halted: true, was_reset: false, registers };
        if runs {
            core.resume("c")?;
        }
        Ok(core)
    }

    fn is_modelled(address: u32) -> bool {
        matches!(address, RESET_CONTROL | FAULT_STATUS | HALT_CONTROL..=MONITOR_CONTROL | 0xE000_2000..0xE000_3000 | 0xE004_2004)
    }

    fn get(&self, address: u32) -> u32 {
        self.registers.get(&address).copied().unwrap_or(0)
    }

    fn resume(&mut self, command: &str) -> Result<()> {
        self.is_halted = false;
        self.debugger.send(command)
    }

    fn stopped(&mut self, reason: u32) -> Result<()> {
        self.is_halted = true;
        *self.registers.entry(FAULT_STATUS).or_default() |= reason;
        self.debugger.receive().map(|_| ())
    }

    fn halt(&mut self) -> Result<()> {
        if self.is_halted {
            return Ok(());
        }
        self.traffic.halts.fetch_add(1, Relaxed);
        self.debugger.interrupt()?;
        self.stopped(1)
    }

    fn core_register(&mut self, number: u32) -> Result<u32> {
        Ok(u32::from_str_radix(&self.debugger.ask(&format!("p{number:x}"))?, 16).map_or(0, u32::swap_bytes))
    }

    fn read(&mut self, address: u32) -> Result<u32> {
        if address != HALT_CONTROL {
            return Ok(self.get(address));
        }
        if !self.is_halted && self.debugger.has_news(Duration::from_micros(100))? {
            self.stopped(2)?;
        }
        let halted = u32::from(self.is_halted) * (1 << 17 | 2);
        Ok(self.get(address) & 0xF | 1 << 16 | halted | u32::from(std::mem::take(&mut self.was_reset)) << 25)
    }

    fn write(&mut self, address: u32, value: u32) -> Result<()> {
        match address {
            FAULT_STATUS => {
                *self.registers.entry(address).or_default() &= !value;
                return Ok(());
            }
            HALT_CONTROL if value & 3 == 3 => self.halt()?,
            HALT_CONTROL if self.is_halted && value & 5 == 5 => {
                self.resume("s")?;
                // A core that sleeps never finishes a step.
                if !self.debugger.has_news(Duration::from_millis(30))? {
                    self.debugger.interrupt()?;
                }
                self.stopped(1)?;
            }
            HALT_CONTROL if self.is_halted => {
                // A flash algorithm returns to a BKPT, which QEMU would not report.
                let back = self.core_register(14)? & !1;
                if back >> 29 == 1 && self.bus.read(&[back], 2)?[0] >> 8 == 0xBE {
                    self.debugger.ask(&format!("Z0,{back:x},2"))?;
                }
                self.resume("c")?;
            }
            REGISTER_SELECT => {
                // The main stack pointer is the one in use, and the stub has the status register at 25.
                let number = match value & 0x7F {
                    number @ 0..16 => Some(number),
                    16 => Some(25),
                    17 => Some(13),
                    _ => None,
                };
                match (number, value >> 16 & 1) {
                    (Some(number), 1) => {
                        _ = self.debugger.ask(&format!("P{number:x}={:08x}", self.get(REGISTER_DATA).swap_bytes()))?
                    }
                    (None, 1) => {}
                    _ => {
                        let found = number.map_or(Ok(0), |number| self.core_register(number))?;
                        self.registers.insert(REGISTER_DATA, found);
                    }
                }
            }
            RESET_CONTROL if value == 0x05FA_0004 => {
                self.halt()?;
                self.debugger.ask(&format!(
                    "qRcmd,{}",
                    String::from_iter("system_reset".bytes().map(|byte| format!("{byte:02x}")))
                ))?;
                self.was_reset = true;
                if self.get(MONITOR_CONTROL) & 1 == 0 {
                    *self.registers.entry(HALT_CONTROL).or_default() &= !2;
                    self.resume("c")?;
                }
            }
            _ => {}
        }
        self.registers.insert(address, value);
        Ok(())
    }
}

pub(super) struct VirtualProbe {
    core: Arc<Mutex<Core>>,
    traffic: Arc<Traffic>,
    speed_khz: u32,
    /// The single writes that a real probe would still be holding.
    queued: usize,
    power: u32,
    select: u32,
    /// The access port's CSW and TAR.
    mode: u32,
    address: u32,
}

impl VirtualProbe {
    pub(super) fn new(core: Arc<Mutex<Core>>, traffic: Arc<Traffic>) -> VirtualProbe {
        VirtualProbe { core, traffic, speed_khz: 1000, queued: 0, power: 0, select: 0, mode: 2, address: 0 }
    }

    fn send_queue(&mut self) {
        self.traffic.round_trips.fetch_add((std::mem::take(&mut self.queued) > 0).into(), Relaxed);
    }

    fn send_block(&mut self, words: usize) {
        self.send_queue();
        self.traffic.round_trips.fetch_add(words.div_ceil(WORDS_PER_BLOCK) as u64, Relaxed);
    }

    /// The access port's register, if the address is one of that port's.
    fn port_register(&self, address: RegisterAddress) -> Option<u32> {
        (address.is_ap() && self.select >> 24 == 0).then(|| self.select & 0xF0 | u32::from(address.a2_and_3()))
    }

    /// The size of an access, and the addresses of the next `count`. The address wraps within 1 KiB.
    fn advance(&mut self, count: usize) -> (u32, Vec<u32>) {
        let bytes = 1 << (self.mode & 3).min(2);
        let step = if self.mode & 0x30 == 0 { 0 } else { bytes };
        let next = |_| {
            let next = self.address & !0x3FF | self.address.wrapping_add(step) & 0x3FF;
            std::mem::replace(&mut self.address, next)
        };
        (bytes, (0..count).map(next).collect())
    }

    fn read(&mut self, register: RegisterAddress, values: &mut [u32]) -> Result<()> {
        let fixed = match (self.port_register(register), register.a2_and_3()) {
            (Some(0x0C), _) => {
                let (bytes, addresses) = self.advance(values.len());
                let mut core = self.core.lock().unwrap_or_else(PoisonError::into_inner);
                let found = match addresses.iter().any(|&address| Core::is_modelled(address)) {
                    true => addresses.iter().map(|&address| core.read(address)).collect::<Result<_>>()?,
                    false => core.bus.read(&addresses, bytes)?,
                };
                values
                    .iter_mut()
                    .zip(found)
                    .zip(addresses)
                    .for_each(|((value, found), address)| *value = found << (address % 4 * 8));
                return Ok(());
            }
            (Some(0x00), _) => self.mode | 1 << 6,
            (Some(0x04), _) => self.address,
            (Some(0xF8), _) => 0xE00F_F003,
            (Some(0xFC), _) => 0x2477_0011,
            _ if register.is_ap() => 0,
            (_, 0) => 0x2BA0_1477,
            // Each request for power is granted at once.
            (_, 4) if self.select & 0xF == 0 => self.power | (self.power & 0x5000_0000) << 1,
            _ => 0,
        };
        values.fill(fixed);
        Ok(())
    }

    fn write(&mut self, register: RegisterAddress, values: &[u32]) -> Result<()> {
        let last = values.last().copied().unwrap_or(0);
        match (self.port_register(register), register.a2_and_3()) {
            (Some(0x0C), _) => {
                let (bytes, addresses) = self.advance(values.len());
                let lane = |(address, value): (u32, &u32)| {
                    (address, value >> (address % 4 * 8) & u32::MAX >> (32 - bytes * 8))
                };
                let (modelled, plain): (Vec<_>, Vec<_>) =
                    addresses.into_iter().zip(values).map(lane).partition(|&(address, _)| Core::is_modelled(address));
                let mut core = self.core.lock().unwrap_or_else(PoisonError::into_inner);
                modelled.into_iter().try_for_each(|(address, value)| core.write(address, value))?;
                core.bus.write(&plain, bytes)?;
            }
            (Some(0x00), _) => self.mode = last,
            (Some(0x04), _) => self.address = last,
            _ if register.is_ap() => {}
            (_, 4) => self.power = last,
            (_, 8) => self.select = last,
            _ => {}
        }
        Ok(())
    }
}

fn lost(error: anyhow::Error) -> ArmError {
    ArmError::Probe(DebugProbeError::Other(format!("QEMU has stopped: {error}")))
}

impl RawDapAccess for VirtualProbe {
    fn raw_read_register(&mut self, address: RegisterAddress) -> Result<u32, ArmError> {
        let mut value = [0];
        self.queued += 1;
        self.send_queue();
        self.read(address, &mut value).map(|()| value[0]).map_err(lost)
    }

    fn raw_write_register(&mut self, address: RegisterAddress, value: u32) -> Result<(), ArmError> {
        self.queued += 1;
        if self.queued == WRITES_PER_PACKET {
            self.send_queue();
        }
        self.write(address, &[value]).map_err(lost)
    }

    fn raw_read_block(&mut self, address: RegisterAddress, values: &mut [u32]) -> Result<(), ArmError> {
        self.send_block(values.len());
        self.read(address, values).map_err(lost)
    }

    fn raw_write_block(&mut self, address: RegisterAddress, values: &[u32]) -> Result<(), ArmError> {
        self.send_block(values.len());
        self.traffic.bytes_written.fetch_add(values.len() as u64 * 4, Relaxed);
        self.write(address, values).map_err(lost)
    }

    fn raw_flush(&mut self) -> Result<(), ArmError> {
        self.send_queue();
        Ok(())
    }

    fn jtag_sequence(&mut self, _: u8, _: bool, _: u64) -> Result<(), DebugProbeError> {
        Err(DebugProbeError::UnsupportedProtocol(WireProtocol::Jtag))
    }

    fn swj_sequence(&mut self, _: u8, _: u64) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn swj_pins(&mut self, levels: u32, _: u32, _: u32) -> Result<u32, DebugProbeError> {
        Ok(levels)
    }

    fn into_probe(self: Box<Self>) -> Box<dyn DebugProbe> {
        self
    }

    fn core_status_notification(&mut self, _: CoreStatus) -> Result<(), DebugProbeError> {
        Ok(())
    }
}

impl DapProbe for VirtualProbe {}

impl std::fmt::Debug for VirtualProbe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.get_name())
    }
}

const NO_RESET_LINE: DebugProbeError = DebugProbeError::CommandNotSupportedByProbe { command_name: "the reset line" };

impl DebugProbe for VirtualProbe {
    fn get_name(&self) -> &str {
        "QEMU"
    }

    fn speed_khz(&self) -> u32 {
        self.speed_khz
    }

    fn set_speed(&mut self, speed_khz: u32) -> Result<u32, DebugProbeError> {
        self.speed_khz = speed_khz;
        Ok(speed_khz)
    }

    fn attach(&mut self) -> Result<(), DebugProbeError> {
        Ok(())
    }

    fn detach(&mut self) -> Result<(), probe_rs::Error> {
        Ok(())
    }

    fn target_reset(&mut self) -> Result<(), DebugProbeError> {
        Err(NO_RESET_LINE)
    }

    fn target_reset_assert(&mut self) -> Result<(), DebugProbeError> {
        Err(NO_RESET_LINE)
    }

    fn target_reset_deassert(&mut self) -> Result<(), DebugProbeError> {
        Err(NO_RESET_LINE)
    }

    fn select_protocol(&mut self, protocol: WireProtocol) -> Result<(), DebugProbeError> {
        if protocol == WireProtocol::Swd { Ok(()) } else { Err(DebugProbeError::UnsupportedProtocol(protocol)) }
    }

    fn active_protocol(&self) -> Option<WireProtocol> {
        Some(WireProtocol::Swd)
    }

    fn has_arm_interface(&self) -> bool {
        true
    }

    fn try_get_arm_debug_interface<'probe>(
        self: Box<Self>,
        sequence: Arc<dyn ArmDebugSequence>,
    ) -> Result<Box<dyn ArmDebugInterface + 'probe>, (Box<dyn DebugProbe>, ArmError)> {
        Ok(ArmCommunicationInterface::create(self, sequence, false))
    }

    fn into_probe(self: Box<Self>) -> Box<dyn DebugProbe> {
        self
    }

    fn try_as_dap_probe(&mut self) -> Option<&mut dyn DapProbe> {
        Some(self)
    }
}
