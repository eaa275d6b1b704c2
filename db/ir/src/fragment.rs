//! A fragment is one function's bytecode, with what its symbols and sites stand for.

use std::hash::Hash;
use std::sync::Arc;

use autolive_vm::bytecode::{Exit, Function, Invalid, Site, SymbolId, Verified, verify};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub trait Key: Clone + Eq + Hash {}
impl<K: Clone + Eq + Hash> Key for K {}

#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub struct Fragment<K> {
    pub code: Arc<Verified>,
    pub symbols: Vec<Symbol<K>>,
    /// By site. Sites are numbered in order of use, so equal code has equal numbers wherever its source moves.
    pub origins: Vec<Origin<K>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue, Serialize, Deserialize)]
pub enum Symbol<K> {
    /// The slot of a fragment.
    Code(K),
    /// The address of a variable that outlives every frame.
    Variable(K),
    Literal(Arc<Literal<K>>),
    HeapStart,
    HeapEnd,
}

/// Constant data, aligned to 4.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Literal<K> {
    pub bytes: Vec<u8>,
    /// The words that the linker fills in, by offset.
    pub links: Vec<(u32, Symbol<K>)>,
}

// SAFETY: it owns all that it holds, which is plain data and `K`s. Deriving this would recurse through `Symbol`.
unsafe impl<K: salsa::SalsaValue> salsa::SalsaValue for Literal<K> {}

/// The source of a site.
#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub struct Origin<K> {
    /// The function, and a node that counts from its start.
    pub owner: K,
    pub node: u32,
    pub reason: Reason,
    /// The call through which this was inlined.
    pub caller: Option<Site>,
}

/// What a trap at a site means.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    /// The program wrote its own message, or the site is a call.
    Unstated,
    Stated(Arc<str>),
    /// The details are the index and the length.
    Index,
}

impl Reason {
    pub fn message(&self, written: &str, [index, len]: [u32; 2]) -> String {
        match self {
            Reason::Unstated => written.to_owned(),
            Reason::Stated(message) => message.to_string(),
            Reason::Index => format!("index {} is out of range for length {len}", index as i32),
        }
    }
}

impl<K> Literal<K> {
    pub fn plain(bytes: Vec<u8>) -> Literal<K> {
        Literal { bytes, links: Vec::new() }
    }
}

impl<K> Symbol<K> {
    pub fn map<L>(&self, convert: &mut impl FnMut(&K) -> L) -> Symbol<L> {
        match self {
            Symbol::Code(key) => Symbol::Code(convert(key)),
            Symbol::Variable(key) => Symbol::Variable(convert(key)),
            Symbol::Literal(literal) => Symbol::Literal(Arc::new(Literal {
                bytes: literal.bytes.clone(),
                links: literal.links.iter().map(|(offset, link)| (*offset, link.map(convert))).collect(),
            })),
            Symbol::HeapStart => Symbol::HeapStart,
            Symbol::HeapEnd => Symbol::HeapEnd,
        }
    }

    /// Visits this symbol and all that a literal links to.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&'a Symbol<K>)) {
        visit(self);
        if let Symbol::Literal(literal) = self {
            literal.links.iter().for_each(|(_, link)| link.each(visit));
        }
    }
}

/// A fragment that is still being changed. Its blocks may be in any order.
pub struct Draft<K> {
    pub function: Function,
    pub(crate) symbols: Symbols<K>,
    pub(crate) origins: Vec<Origin<K>>,
}

pub(crate) struct Symbols<K> {
    list: Vec<Symbol<K>>,
    ids: FxHashMap<Symbol<K>, SymbolId>,
}

impl<K: Key> Symbols<K> {
    pub(crate) fn new() -> Symbols<K> {
        Symbols { list: Vec::new(), ids: FxHashMap::default() }
    }

    pub(crate) fn intern(&mut self, symbol: Symbol<K>) -> SymbolId {
        *self.ids.entry(symbol).or_insert_with_key(|symbol| {
            self.list.push(symbol.clone());
            SymbolId(self.list.len() as u32 - 1)
        })
    }

    pub(crate) fn get(&self, id: SymbolId) -> &Symbol<K> {
        &self.list[id.index()]
    }
}

impl<K: Key> Draft<K> {
    pub fn of(fragment: &Fragment<K>) -> Draft<K> {
        let mut symbols = Symbols::new();
        fragment.symbols.iter().for_each(|symbol| _ = symbols.intern(symbol.clone()));
        Draft { function: Function::clone(&fragment.code), symbols, origins: fragment.origins.clone() }
    }

    pub fn optimise(&mut self) {
        crate::optimise::optimise(&mut self.function, &mut self.symbols);
    }

    /// As `verified`, for a compiler that has no one to report its own faults to.
    pub fn finish(self) -> Fragment<K> {
        let listing = cfg!(debug_assertions).then(|| self.function.clone());
        self.verified().unwrap_or_else(|invalid| {
            panic!("the compiler made invalid bytecode: {invalid:?}\n{}", listing.unwrap_or_default())
        })
    }

    /// Numbers everything afresh, drops what is not used, and verifies the result.
    pub fn verified(mut self) -> Result<Fragment<K>, Invalid> {
        crate::optimise::canonicalise(&mut self.function);
        let mut symbols = Symbols::new();
        let mut origins = vec![self.origins[0].clone()];
        let mut renumber = |site: &mut Site| {
            origins.push(self.origins[site.index()].clone());
            *site = Site(origins.len() as u32 - 1);
        };
        for block in &mut self.function.blocks {
            for inst in &mut block.insts {
                inst.op.site_mut().map(&mut renumber);
                if let Some(id) = inst.op.symbol_mut() {
                    *id = symbols.intern(self.symbols.get(*id).clone());
                }
            }
            if let Exit::Trap(site) = &mut block.exit {
                renumber(site);
            }
        }
        let mut callers = FxHashMap::default();
        let mut next = 0;
        while let Some(origin) = origins.get(next) {
            origins[next].caller = origin.caller.map(|old| {
                *callers.entry(old).or_insert_with(|| {
                    origins.push(self.origins[old.index()].clone());
                    Site(origins.len() as u32 - 1)
                })
            });
            next += 1;
        }
        let code = Arc::new(verify(self.function, symbols.list.len(), origins.len())?);
        Ok(Fragment { code, symbols: symbols.list, origins })
    }
}
