//! Plans a commit that only moves code toward the top of the hot zone. Code runs at any address, and is reached only
//! through its slot, so its bytes need no change.

use anyhow::Result;
use autolive_vm::record;

use super::{Plan, words};
use crate::device::Device;
use crate::engine::Engine;
use crate::ledger::{Binding, Block, Commit, Content, Ledger, Slot};

/// Few enough that the commit is as short as any other.
const MOST_MOVES: usize = 48;

/// `None` if nothing can move.
pub(crate) fn plan(ledger: &mut Ledger, engine: &Engine, device: &mut Device) -> Result<Option<Plan>> {
    let mut slots = Vec::from_iter(ledger.slots.iter().filter(|(_, slot)| ledger.layout.zone.contains(&slot.address)));
    slots.sort_by_key(|(_, slot)| slot.address);
    let mut trial = ledger.zone.clone();
    // Even the record may find only a small gap.
    let room = [MOST_MOVES, MOST_MOVES / 4, 2]
        .into_iter()
        .find_map(|most| Some((most, trial.take(record::size(most, most, 0))?)));
    let Some((most, record)) = room else { return Ok(None) };
    let (mut bindings, mut writes, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
    for (id, &slot) in slots {
        let block = &ledger.blocks[&slot.address];
        if let Some(address) = (bindings.len() < most).then(|| trial.take_above(block.len, slot.address)).flatten() {
            writes.push((address, words(&device.read_bytes(slot.address, block.len)?)));
            blocks.push((address, block.clone()));
            bindings.push(Binding { id: id.clone(), slot: Slot { address, ..slot }, fallback: None });
        }
    }
    // What was read is about to run, and no checksum covers the reading.
    for (binding, (_, bytes)) in bindings.iter().zip(&writes) {
        if words(&device.read_bytes(ledger.slots[&binding.id].address, bytes.len() as u32 * 4)?) != *bytes
            || bytes.iter().all(|&word| word == 0)
        {
            return Ok(None);
        }
    }
    if bindings.is_empty() {
        return Ok(None);
    }
    ledger.last_generation += 1;
    let (generation, flags) = (ledger.last_generation, record::ONLY_MOVES_CODE);
    let draft = record::Draft {
        nonce: ledger.nonce,
        base: ledger.generation,
        generation,
        flags,
        ranges: writes.iter().map(|(address, words)| (*address, &words[..])).collect(),
        writes: &Vec::from_iter(bindings.iter().map(|Binding { slot, .. }| (slot.index, engine.pointer(slot.address)))),
        moves: &[],
    };
    writes.push((record, draft.encode()));
    blocks.push((
        record,
        Block { len: record::size(most, most, 0), uses: Vec::new(), takes: Vec::new(), content: Content::Other },
    ));
    let (outline, addresses) = (ledger.outline.clone(), blocks.iter().map(|(address, _)| *address).collect());
    ledger.blocks.extend(blocks);
    ledger.zone = trial;
    let commit = Commit { generation, record, outline, bindings, blocks: addresses, ..Commit::default() };
    Ok(Some(Plan { commit, writes, flags, ..Plan::default() }))
}
