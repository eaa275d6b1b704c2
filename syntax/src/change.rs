//! Where two versions of a text differ.

use rowan::{TextRange, TextSize};

/// The least whole characters outside which the texts are the same.
pub struct Change {
    pub old: TextRange,
    pub new: TextRange,
}

impl Change {
    pub fn between(old: &str, new: &str) -> Change {
        let start = old.floor_char_boundary(shared_len(old.as_bytes(), new.as_bytes(), false));
        let same_end = shared_len(&old.as_bytes()[start..], &new.as_bytes()[start..], true);
        let range = |text: &str| {
            TextRange::new(
                TextSize::new(start as u32),
                TextSize::new(text.ceil_char_boundary(text.len() - same_end) as u32),
            )
        };
        Change { old: range(old), new: range(new) }
    }
}

fn shared_len(old: &[u8], new: &[u8], from_end: bool) -> usize {
    const STRIDE: usize = 256;
    let is_same = |(a, b): &(&[u8], &[u8])| a == b;
    let most = old.len().min(new.len());
    let strides = match from_end {
        true => old.rchunks_exact(STRIDE).zip(new.rchunks_exact(STRIDE)).take_while(is_same).count(),
        false => old.chunks_exact(STRIDE).zip(new.chunks_exact(STRIDE)).take_while(is_same).count(),
    };
    let differs =
        |&at: &usize| if from_end { old[old.len() - 1 - at] != new[new.len() - 1 - at] } else { old[at] != new[at] };
    (strides * STRIDE..most).find(differs).unwrap_or(most)
}
