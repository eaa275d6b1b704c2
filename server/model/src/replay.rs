//! Answers from a recording. It has nothing to fall back on, so a miss cannot reach the network.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::recording::{self, Entry};
use crate::{Completer, Embedder, Embedding, Failure, FailureKind, Options};

pub struct Replay {
    completions: Tape<String, String>,
    embeddings: Tape<Vec<String>, Vec<Embedding>>,
}

/// What came of each question, each time that it was asked.
type Tape<Question, Answer> = Mutex<HashMap<Question, VecDeque<Result<Answer, Failure>>>>;

impl Replay {
    pub fn open(path: &Path) -> Result<Replay, Failure> {
        let (mut completions, mut embeddings) = (HashMap::<_, VecDeque<_>>::new(), HashMap::<_, VecDeque<_>>::new());
        for entry in recording::read(path)? {
            match entry {
                Entry::Completion(prompt, outcome) => completions.entry(prompt).or_default().push_back(outcome),
                Entry::Embeddings(texts, outcome) => embeddings.entry(texts).or_default().push_back(outcome),
            }
        }
        Ok(Replay { completions: completions.into(), embeddings: embeddings.into() })
    }
}

/// The outcomes come in their order, and the last one stays.
fn play<Question: Hash + Eq + std::fmt::Debug, Answer: Clone>(
    tape: &Tape<Question, Answer>,
    question: &Question,
) -> Result<Answer, Failure> {
    const SHOWN: usize = 80;
    let next = |left: &mut VecDeque<_>| if left.len() > 1 { left.pop_front() } else { left.front().cloned() };
    tape.lock().unwrap_or_else(PoisonError::into_inner).get_mut(question).and_then(next).unwrap_or_else(|| {
        let question = format!("{question:?}");
        let cut = if question.chars().count() > SHOWN { "..." } else { "" };
        Err(FailureKind::ReplayMiss.because(format!("the recording has no entry for {question:.SHOWN$}{cut}")))
    })
}

impl Completer for Replay {
    fn complete(&self, prompt: &str, _: &Options) -> Result<String, Failure> {
        play(&self.completions, &prompt.to_owned())
    }
}

impl Embedder for Replay {
    fn embed(&self, texts: &[String]) -> Result<Vec<Embedding>, Failure> {
        play(&self.embeddings, &texts.to_vec())
    }
}
