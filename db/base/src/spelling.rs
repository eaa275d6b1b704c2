//! Which name a misspelt one was meant to be.

pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let limit = name.chars().count().div_ceil(3).min(3);
    // Each letter that a candidate lacks costs an edit, which rules most out cheaply.
    let letters = |text: &str| text.bytes().fold(0u64, |set, byte| set | 1 << (byte.to_ascii_lowercase() % 64));
    let own_letters = letters(name);
    let near = candidates.into_iter().filter(|candidate| {
        candidate.len().abs_diff(name.len()) <= limit
            && (own_letters & !letters(candidate)).count_ones() as usize <= limit
            && *candidate != name
    });
    let distance =
        |candidate: &str| if candidate.eq_ignore_ascii_case(name) { 0 } else { strsim::osa_distance(name, candidate) };
    let (distance, best) =
        near.filter(|_| name.len() <= 200).map(|candidate| (distance(candidate), candidate)).min()?;
    (distance <= limit && distance < name.chars().count()).then_some(best)
}

/// What Auto calls a name of Zio's. Any of its own stays the same.
pub fn auto_spelling(name: &str) -> std::borrow::Cow<'_, str> {
    if name.contains('-') { name.replace('-', "_").into() } else { name.into() }
}
