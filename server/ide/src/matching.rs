//! How well a name fits the letters that have been typed.

pub(crate) struct Query<'a> {
    typed: &'a str,
    lower: Vec<char>,
}

fn fold(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

impl Query<'_> {
    pub(crate) fn new(typed: &str) -> Query<'_> {
        Query { typed, lower: fold(typed).collect() }
    }

    /// Whatever the case.
    pub(crate) fn starts(&self, name: &str) -> bool {
        let mut letters = fold(name);
        self.lower.iter().all(|&typed| letters.next() == Some(typed))
    }

    /// Lower is better. `None` unless the name has all the letters in order, from the start of one of its words.
    pub(crate) fn rank(&self, name: &str) -> Option<u8> {
        let Some(&first) = self.lower.first() else { return Some(0) };
        let starts_word =
            |at: usize, letter: char| letter.is_uppercase() || !name[..at].ends_with(char::is_alphanumeric);
        let (start, _) = name
            .char_indices()
            .find(|&(at, letter)| letter.to_lowercase().next() == Some(first) && starts_word(at, letter))?;
        let mut letters = fold(&name[start..]);
        self.lower.iter().all(|&typed| letters.any(|letter| letter == typed)).then(|| match () {
            () if name == self.typed => 0,
            () if name.starts_with(self.typed) => 1,
            () if self.starts(name) => 2,
            () => 3,
        })
    }
}
