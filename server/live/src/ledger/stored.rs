//! A ledger as bytes: in flash beside a stored program, and in the cache for a board that runs on without a host.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Ledger;
use crate::boards::firmware::cache_folder;

/// The first byte. It covers `Ledger` and all that is in it.
const VERSION: u8 = 1;
/// Far above the ledger of any program that fits on a board.
const MOST_BYTES: usize = 256 << 20;
/// A ledger is left behind whenever a board is reset while no session is attached.
const MOST_FILES: usize = 64;

impl Ledger {
    pub(crate) fn encode(&self, effort: u8) -> Result<Vec<u8>> {
        let plain = postcard::to_stdvec(self)?;
        Ok([vec![VERSION], miniz_oxide::deflate::compress_to_vec_zlib(&plain, effort)].concat())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Ledger> {
        let packed = bytes.strip_prefix(&[VERSION])?;
        postcard::from_bytes(&miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, MOST_BYTES).ok()?).ok()
    }

    pub(crate) fn save(&self) -> Result<()> {
        let path = path(self.nonce)?;
        let partial = path.with_extension("partial");
        let written = fs::write(&partial, self.encode(1)?).and_then(|()| fs::rename(&partial, &path));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    pub(crate) fn load(nonce: u32) -> Option<Ledger> {
        Ledger::decode(&fs::read(path(nonce).ok()?).ok()?)
    }
}

fn path(nonce: u32) -> Result<PathBuf> {
    Ok(cache_folder()?.join(format!("ledgers/{nonce:08x}")))
}

pub(crate) fn forget(nonce: u32) {
    _ = path(nonce).map(fs::remove_file);
}

/// Gives a nonce that has no ledger yet, and makes room for one.
pub(crate) fn new_nonce() -> Result<u32> {
    let folder = cache_folder()?.join("ledgers");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files: Vec<_> = fs::read_dir(&folder)?.flatten().filter_map(dated).collect();
    files.sort();
    files.iter().rev().skip(MOST_FILES).for_each(|(_, path)| _ = fs::remove_file(path));
    loop {
        let nonce = fastrand::u32(1..);
        if !path(nonce)?.exists() {
            return Ok(nonce);
        }
    }
}
