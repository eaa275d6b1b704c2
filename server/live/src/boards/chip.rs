//! What the firmware needs to know of a chip, from probe-rs's database.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use probe_rs::Target;
use probe_rs::config::{CoreType, MemoryRegion, Registry};

#[derive(Debug, Clone)]
pub struct Chip {
    pub target: Target,
    pub flash: Range<u32>,
    pub ram: Range<u32>,
    /// Known only for an emulator. A real chip's is measured.
    pub clock_khz: Option<u32>,
}

pub(super) fn target(name: &str) -> Result<Target> {
    let registry = Registry::from_builtin_families();
    registry.get_target_by_name(name).map_err(|_| {
        let mut prefixes = name
            .char_indices()
            .rev()
            .map(|(end, last)| &name[..end + last.len_utf8()])
            .filter(|prefix| prefix.len() >= 4);
        let mut near = prefixes
            .find_map(|prefix| Some(registry.search_chips(prefix)).filter(|found| !found.is_empty()))
            .unwrap_or_default();
        near.truncate(6);
        let hint = if near.is_empty() { String::new() } else { format!(", such as {}", near.join(", ")) };
        anyhow!(
            "there is no board `{name}`: give `sim`, `qemu:MACHINE`, or the name of a chip that probe-rs knows{hint}"
        )
    })
}

/// The names of the Cortex-M chips that hold the text, whatever its case.
pub fn chips(text: &str) -> Vec<String> {
    let (registry, text) = (Registry::from_builtin_families(), text.to_lowercase());
    let variants = registry.families().iter().flat_map(|family| &family.variants);
    let usable = variants.filter(|chip| chip.cores[0].core_type.is_cortex_m() && !chip.memory_map.is_empty());
    let mut names: Vec<_> = usable
        .flat_map(|chip| chip.package_variants())
        .filter(|name| name.to_lowercase().contains(&text))
        .cloned()
        .collect();
    names.sort();
    names.dedup();
    names
}

impl Chip {
    pub fn named(name: &str) -> Result<Chip> {
        Chip::of(target(name)?)
    }

    pub fn of(target: Target) -> Result<Chip> {
        let (name, core) = (&target.name, &target.cores[0]);
        if !core.core_type.is_cortex_m() {
            bail!("{name} is not a Cortex-M chip");
        }
        let regions = || {
            target.memory_map.iter().filter(|region| region.cores().is_empty() || region.cores().contains(&core.name))
        };
        let flashes = || regions().filter_map(MemoryRegion::as_nvm_region).filter(|flash| flash.is_executable());
        let boot = flashes()
            .min_by_key(|flash| (flash.is_alias, !flash.is_boot_memory(), flash.range.end - flash.range.start < 8192));
        let boot = boot.with_context(|| format!("probe-rs lists no flash for {name}"))?;
        let flash = joined(boot.range.clone(), flashes().map(|flash| flash.range.clone()).collect());
        // Code runs from RAM. The architecture's own place for RAM is the one that is surely powered after reset.
        let rams: Vec<_> = regions()
            .filter_map(MemoryRegion::as_ram_region)
            .filter(|ram| ram.is_executable())
            .map(|ram| ram.range.clone())
            .collect();
        let stretches = rams.iter().map(|ram| joined(ram.clone(), rams.clone()));
        let ram = stretches.max_by_key(|ram| (ram.len() >= 8192, ram.contains(&0x2000_0000), ram.len()));
        let ram = ram.with_context(|| format!("probe-rs lists no RAM for {name} that can hold code"))?;
        Ok(Chip { flash, ram, target, clock_khz: None })
    }

    /// What the chip's boot ROM wants before the vector table.
    pub fn boot_header(&self) -> &'static [u8] {
        // It sets the flash up with the plainest read command, which every part knows.
        if self.target.name.starts_with("RP2040") { &rp2040_boot2::BOOT_LOADER_GENERIC_03H } else { &[] }
    }

    /// Some chips have further stretches of flash, such as for their settings.
    pub(super) fn holds_in_flash(&self, address: u32) -> bool {
        let mut others = self.target.memory_map.iter().filter_map(MemoryRegion::as_nvm_region);
        self.flash.contains(&address) || others.any(|other| other.range.contains(&address.into()))
    }

    pub fn vector_table(&self) -> u32 {
        self.flash.start + self.boot_header().len() as u32
    }

    pub fn has_thumb2(&self) -> bool {
        // The database does not tell the Cortex-M23, which lacks it, from the other Armv8-M cores.
        const BASELINE: [&str; 8] = ["ATSAML1", "GD32E23", "GD32L23", "R7FA0", "R7FA2", "M23", "M25", "Cortex-M23"];
        self.target.cores[0].core_type != CoreType::Armv6m
            && !BASELINE.iter().any(|family| self.target.name.starts_with(family))
    }
}

/// The range, together with those that follow it without a gap.
fn joined(mut range: Range<u64>, others: Vec<Range<u64>>) -> Range<u32> {
    while let Some(next) = others.iter().find(|other| other.start == range.end && !other.is_empty()) {
        range.end = next.end;
    }
    range.start as u32..range.end.min(u32::MAX.into()) as u32 & !7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cortex_m_chip_gets_a_sound_map_or_a_reason() {
        let registry = Registry::from_builtin_families();
        let variants = registry.families().iter().flat_map(|family| &family.variants);
        let (blank, mut mapped, mut refused) = (registry.get_target_by_name("Cortex-M4").unwrap(), 0, 0);
        for variant in variants.filter(|chip| chip.cores[0].core_type.is_cortex_m()) {
            let mut target = blank.clone();
            (target.name, target.cores, target.memory_map) =
                (variant.name.clone(), variant.cores.clone(), variant.memory_map.clone());
            match Chip::of(target) {
                Ok(Chip { flash, ram, .. }) => {
                    assert!(
                        !flash.is_empty() && !ram.is_empty() && (flash.end <= ram.start || ram.end <= flash.start),
                        "{}",
                        variant.name
                    );
                    mapped += 1;
                }
                Err(_) => refused += 1,
            }
        }
        assert!(refused * 100 < mapped, "{mapped} chips have a map, and {refused} have none");
    }
}
