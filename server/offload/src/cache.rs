//! A bounded cache of artifacts, which notices every change that could matter.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use autolive_kernel::{Declared, Defn, Meaning, Signature};
use autolive_zio::Context;

use crate::{Artifact, Error, Imports, Kernel, Request, compile};

/// For the estimate of its size: an expression or an instruction, with its share of what goes with it.
const BYTES_PER_INSTRUCTION: usize = 96;

pub struct Cache {
    capacity: usize,
    /// The most recent is last, in both.
    slots: VecDeque<(Key, Arc<Artifact>)>,
    /// The keys that were evicted.
    ledger: VecDeque<Key>,
    counters: Stats,
}

#[derive(PartialEq, Eq)]
struct Key {
    entry: String,
    edition: Option<String>,
    /// Each definition, with its export name.
    imports: Vec<(String, String, Signature)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    Empty,
    Evicted,
    AbiChanged,
    ImportContractChanged,
    DependencyMissing,
    SchemaChanged,
    EntryChanged,
    CalleeChanged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Eligibility,
    Planning,
    Construction,
    Validation,
}

pub struct Prepared {
    pub kernel: Result<Kernel, Error>,
    /// `None` for a hit.
    pub miss: Option<Miss>,
    pub skipped: &'static [Stage],
    pub checking_stamps: Duration,
    /// Only a hit takes this step apart from the others.
    pub attaching: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    pub misses_by_reason: BTreeMap<Miss, u64>,
    pub evictions: u64,
    pub clears: u64,
    /// These describe what it holds now.
    pub entries: usize,
    pub ledger: usize,
    pub functions: usize,
    pub instructions_before: usize,
    pub instructions_after: usize,
    pub estimated_bytes: usize,
}

impl Cache {
    /// The capacity counts artifacts.
    pub fn new(capacity: usize) -> Cache {
        Cache { capacity, slots: VecDeque::new(), ledger: VecDeque::new(), counters: Stats::default() }
    }

    pub fn prepare<'a>(&mut self, context: &Context, request: impl Into<Request<'a>>, imports: &Imports) -> Prepared {
        let (request, start) = (request.into(), Instant::now());
        let declarations = imports.iter().map(|(name, it)| (name.clone(), it.export.clone(), it.signature.clone()));
        let key = Key {
            entry: request.entry.into(),
            edition: request.edition.map(Into::into),
            imports: declarations.collect(),
        };
        let slot = self.slots.iter().position(|(own, _)| *own == key);
        let found = slot
            .ok_or_else(|| self.why_absent(&key))
            .and_then(|slot| Ok((slot, sources(context, &self.slots[slot].1)?)));
        let checking_stamps = start.elapsed();
        match found {
            Ok((slot, sources)) => {
                let artifact = self.slots[slot].1.clone();
                self.counters.hits += 1;
                self.insert(key, Some(slot), artifact.clone());
                let (start, kernel) = (Instant::now(), Kernel::new(artifact, sources, imports));
                let skipped = &[Stage::Eligibility, Stage::Planning, Stage::Construction, Stage::Validation];
                Prepared { kernel, miss: None, skipped, checking_stamps, attaching: start.elapsed() }
            }
            Err(miss) => {
                self.counters.misses += 1;
                *self.counters.misses_by_reason.entry(miss).or_default() += 1;
                let kernel = compile(context, request, imports)
                    .inspect(|kernel| self.insert(key, slot, kernel.artifact.clone()));
                Prepared { kernel, miss: Some(miss), skipped: &[], checking_stamps, attaching: Duration::ZERO }
            }
        }
    }

    fn why_absent(&self, key: &Key) -> Miss {
        let namesakes = || self.slots.iter().map(|(own, _)| own).filter(|own| own.entry == key.entry);
        match () {
            () if self.ledger.contains(key) => Miss::Evicted,
            () if namesakes().any(|own| own.edition != key.edition) => Miss::AbiChanged,
            () if namesakes().next().is_some() => Miss::ImportContractChanged,
            () => Miss::Empty,
        }
    }

    /// Makes it the most recent, in place of the old slot if there is one.
    fn insert(&mut self, key: Key, old: Option<usize>, artifact: Arc<Artifact>) {
        if self.capacity == 0 {
            return;
        }
        old.and_then(|slot| self.slots.remove(slot));
        self.ledger.retain(|evicted| *evicted != key);
        self.slots.push_back((key, artifact));
        if self.slots.len() > self.capacity {
            self.counters.evictions += 1;
            self.ledger.extend(self.slots.pop_front().map(|(key, _)| key));
            self.ledger.drain(..self.ledger.len().saturating_sub(self.capacity));
        }
    }

    pub fn stats(&self) -> Stats {
        let mut stats = Stats { entries: self.slots.len(), ledger: self.ledger.len(), ..self.counters.clone() };
        for (_, artifact) in &self.slots {
            let [before, after] = artifact.instructions();
            stats.functions += artifact.graph.functions.len();
            stats.instructions_before += before;
            stats.instructions_after += after;
            stats.estimated_bytes += (before + after) * BYTES_PER_INSTRUCTION;
        }
        stats
    }

    /// The counters stay.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.ledger.clear();
        self.counters.clears += 1;
    }
}

/// The artifact's functions as they are written now, if they all still do the same.
fn sources(context: &Context, artifact: &Artifact) -> Result<Vec<Arc<Defn>>, Miss> {
    let current = |name: &str, signature: &Signature| match context.find_defn(name) {
        Meaning::Defn(defn) if Declared::of(&defn.body).signature().as_ref() == Some(signature) => Ok(defn),
        Meaning::Unknown => Err(Miss::DependencyMissing),
        _ => Err(Miss::SchemaChanged),
    };
    let mut sources = Vec::new();
    for ((name, member), stamp) in artifact.graph.functions.iter().zip(&artifact.stamps) {
        let defn = current(name, &member.signature)?;
        // A callee that is gone is reported at its own stamp.
        let is_same = |(now, old): (&Meaning<_>, &Meaning<smol_str::SmolStr>)| match (now, old) {
            (Meaning::Unknown, Meaning::Defn(callee)) => matches!(context.find_defn(callee), Meaning::Unknown),
            _ => now == old,
        };
        if defn.body != stamp.body || !context.meanings(&defn).iter().zip(&stamp.meanings).all(is_same) {
            return Err(if *name == artifact.graph.entry { Miss::EntryChanged } else { Miss::CalleeChanged });
        }
        sources.push(defn);
    }
    artifact.graph.imports.iter().try_for_each(|(name, (_, signature))| current(name, signature).map(drop))?;
    Ok(sources)
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Miss::Empty => "empty",
            Miss::Evicted => "evicted",
            Miss::AbiChanged => "abi-changed",
            Miss::ImportContractChanged => "import-contract-changed",
            Miss::DependencyMissing => "dependency-missing",
            Miss::SchemaChanged => "schema-changed",
            Miss::EntryChanged => "entry-changed",
            Miss::CalleeChanged => "callee-changed",
        })
    }
}
