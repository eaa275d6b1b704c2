//! Embeddings with no model: texts that share words point the same way. They are the same on every machine.

use crate::{Embedder, Embedding, Failure};

pub struct HashEmbedder;

/// One for each value of a byte.
const DIMENSIONS: usize = 256;
/// A word is spread over several dimensions, so that one collision does not make two words alike.
const SPREAD: usize = 8;

impl Embedder for HashEmbedder {
    fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>, Failure> {
        Ok(texts.iter().map(|text| embedding(&text.to_lowercase())).collect())
    }
}

fn embedding(text: &str) -> Embedding {
    let mut words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.extend(words.is_empty().then_some(text));
    let mut sums = [0.0; DIMENSIONS];
    for hash in words.iter().map(|word| blake3::hash(word.as_bytes())) {
        for &[dimension, sign] in hash.as_bytes().as_chunks().0.iter().take(SPREAD) {
            sums[usize::from(dimension)] += if sign % 2 == 0 { 1.0 } else { -1.0 };
        }
    }
    // The sums are whole, so a length below 1 is that of the zero vector.
    let length = sums.iter().map(|sum| sum * sum).sum::<f64>().sqrt().max(1.0);
    sums.iter().map(|sum| sum / length).collect()
}
