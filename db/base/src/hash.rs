//! blake3 hashes of anything that implements [`std::hash::Hash`].

use std::fmt;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default, serde::Serialize, serde::Deserialize)]
pub struct Hash(u128);

impl Hash {
    /// The value must hold nothing that differs between runs, such as a salsa id.
    pub fn of(value: &(impl std::hash::Hash + ?Sized)) -> Hash {
        let mut bytes = Bytes(Vec::with_capacity(512));
        value.hash(&mut bytes);
        let digest = blake3::hash(&bytes.0);
        Hash(u128::from_le_bytes(std::array::from_fn(|index| digest.as_bytes()[index])))
    }
}

/// Gathers the many small writes, since blake3 is fastest on one large one.
struct Bytes(Vec<u8>);

impl std::hash::Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0 >> 64)
    }
}

/// A value that is compared by its hash. The hash is worked out on first use, so a cold run pays for none.
#[derive(Debug, Clone)]
pub struct Hashed<T> {
    value: T,
    hash: OnceLock<Hash>,
}

impl<T: std::hash::Hash> Hashed<T> {
    pub fn new(value: T) -> Hashed<T> {
        Hashed { value, hash: OnceLock::new() }
    }

    pub fn digest(&self) -> Hash {
        *self.hash.get_or_init(|| Hash::of(&self.value))
    }
}

impl<T: std::hash::Hash> PartialEq for Hashed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl<T: std::hash::Hash> Eq for Hashed<T> {}

impl<T: std::hash::Hash> std::hash::Hash for Hashed<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.digest().hash(state);
    }
}

impl<T> std::ops::Deref for Hashed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
