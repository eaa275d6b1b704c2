//! The format of recordings, which `docs/formats.md` describes: writing it, and reading it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use autolive_syntax::zio::{self, Form, FormKind};

use crate::{Embedding, Failure, FailureKind};

const VERSION_MARK: &str = "; autolive recording ";
const VERSION: &str = "1";
/// A program may recover from a failure, and then it must meet that failure again to replay. To a reader that knows
/// only answers, this is a comment.
const FAILURE_MARK: &str = ";! ";

/// One call, and what came of it.
pub(crate) enum Entry {
    Completion(String, Result<String, Failure>),
    Embeddings(Vec<String>, Result<Vec<Embedding>, Failure>),
}

/// Writes each call as it ends. The first replaces the file, so a run that makes none destroys nothing.
pub struct Recorder {
    path: PathBuf,
    file: Mutex<Option<File>>,
}

impl Recorder {
    pub fn new(path: PathBuf) -> Recorder {
        Recorder { path, file: Mutex::default() }
    }

    pub(crate) fn write(&self, entry: &Entry) -> Result<(), Failure> {
        let (mut open, line) = (self.file.lock().unwrap_or_else(PoisonError::into_inner), entry.line());
        let written = match &mut *open {
            Some(file) => file.write_all(line.as_bytes()),
            None => File::create(&self.path)
                .and_then(|file| open.insert(file).write_all(format!("{VERSION_MARK}{VERSION}\n{line}").as_bytes())),
        };
        written.map_err(|error| Failure::io("write", &self.path, &error))
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<Entry>, Failure> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(read_file(path)?.lines().map(str::trim)) {
        let refuse = |why: &str| FailureKind::Config.because(format!("{}:{number}: {why}", path.display()));
        if let Some(version) = line.strip_prefix(VERSION_MARK).filter(|&version| version != VERSION) {
            return Err(refuse(&format!("this recording has version {version}, and only {VERSION} can be read")));
        }
        if line.starts_with(FAILURE_MARK) || !line.is_empty() && !line.starts_with(';') {
            entries.push(Entry::parse(line).ok_or_else(|| refuse("this is not an entry of a recording"))?);
        }
    }
    Ok(entries)
}

impl Entry {
    fn line(&self) -> String {
        let numbers = |embedding: &Embedding| format!("({})", spaced(embedding, |number| format!("{number:?}")));
        let (question, outcome) = match self {
            Entry::Completion(prompt, outcome) => (quoted(prompt), outcome.as_ref().map(quoted)),
            Entry::Embeddings(texts, outcome) => {
                (format!("[{}]", spaced(texts, |text| quoted(text))), outcome.as_ref().map(|all| spaced(all, numbers)))
            }
        };
        match outcome {
            Ok(answer) => format!("[{question} {answer}]\n"),
            Err(failure) => format!("{FAILURE_MARK}[{question} {}]\n", quoted(failure.to_string())),
        }
    }

    fn parse(line: &str) -> Option<Entry> {
        let failed = line.strip_prefix(FAILURE_MARK);
        let [entry] = &forms(failed.unwrap_or(line))?[..] else { return None };
        let (question, answers) = items(entry)?.split_first()?;
        let text = || if let [only] = answers { string(only) } else { None };
        let failure = if failed.is_some() { Some(Failure::parse(&text()?)?) } else { None };
        if let Some(prompt) = string(question) {
            return Some(Entry::Completion(prompt, failure.map_or(Ok(text()?), Err)));
        }
        let texts: Vec<_> = items(question)?.iter().map(string).collect::<Option<_>>()?;
        let outcome = match failure {
            Some(failure) => Err(failure),
            None if answers.len() == texts.len() => Ok(answers.iter().map(embedding).collect::<Option<_>>()?),
            None => return None,
        };
        Some(Entry::Embeddings(texts, outcome))
    }
}

fn spaced<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    Vec::from_iter(items.iter().map(show)).join(" ")
}

fn quoted(text: impl AsRef<str>) -> String {
    let mut out = String::new();
    zio::write_quoted(&mut out, text.as_ref());
    out
}

pub(crate) fn read_file(path: &Path) -> Result<String, Failure> {
    let text = std::fs::read_to_string(path).map_err(|error| Failure::io("read", path, &error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// `None` after a syntax error.
pub(crate) fn forms(text: &str) -> Option<Vec<Form>> {
    let parse = zio::parse(text);
    parse.errors.is_empty().then(|| parse.root().nodes().map(|node| zio::lower(node).0).collect())
}

pub(crate) fn string(form: &Form) -> Option<String> {
    if let FormKind::Str(text) = &form.kind { Some(text.to_string()) } else { None }
}

fn items(form: &Form) -> Option<&[Form]> {
    if let FormKind::List(items) | FormKind::Vector(items) = &form.kind { Some(items) } else { None }
}

fn embedding(form: &Form) -> Option<Embedding> {
    let number = |form: &Form| match form.kind {
        FormKind::Int(value) => Some(value as f64),
        FormKind::Float(bits) => Some(f64::from_bits(bits)).filter(|value| value.is_finite()),
        _ => None,
    };
    items(form)?.iter().map(number).collect()
}
