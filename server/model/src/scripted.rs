//! Answers from a queue, whatever the prompt.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::recording::{forms, read_file, string};
use crate::{Completer, Failure, FailureKind, Options};

pub struct Scripted {
    answers: Vec<String>,
    next: AtomicUsize,
}

impl Scripted {
    pub fn new(answers: impl IntoIterator<Item: Into<String>>) -> Scripted {
        Scripted { answers: answers.into_iter().map(Into::into).collect(), next: 0.into() }
    }

    /// From a file of Zio strings.
    pub fn open(path: &Path) -> Result<Scripted, Failure> {
        let answers = forms(&read_file(path)?).and_then(|forms| forms.iter().map(string).collect::<Option<Vec<_>>>());
        let malformed = || FailureKind::Config.because(format!("{} must hold only strings", path.display()));
        answers.map(Scripted::new).ok_or_else(malformed)
    }
}

impl Completer for Scripted {
    fn complete(&self, _: &str, _: &Options) -> Result<String, Failure> {
        let answer = self.answers.get(self.next.fetch_add(1, Ordering::Relaxed)).cloned();
        answer.ok_or_else(|| FailureKind::Config.because("the script has no answer left"))
    }
}
