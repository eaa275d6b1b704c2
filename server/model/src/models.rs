//! Attaching back ends to a context.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use autolive_zio::{Context, Error, Value};

use crate::recording::Entry;
use crate::{Completer, Embedder, Failure, Recorder, arguments};

/// What answers each function. One that has nothing is denied, as by default. Clones share the back ends.
#[derive(Default, Clone)]
pub struct Models {
    pub completer: Option<Arc<dyn Completer>>,
    pub embedder: Option<Arc<dyn Embedder>>,
    pub recorder: Option<Arc<Recorder>>,
}

impl Models {
    pub fn attach(&self, context: &mut Context) {
        let (for_prompts, for_texts) = (self.clone(), self.clone());
        context.register("llm-complete", move |context, arguments| for_prompts.complete(context, arguments));
        context.register("embed", move |context, arguments| for_texts.embed(context, &arguments[0]));
    }

    fn complete(&self, context: &mut Context, arguments: &[Value]) -> Result<Value, Error> {
        let (prompt, options) = (arguments::text(&arguments[0])?, arguments::options(&arguments[1..])?);
        let completer = self.completer.clone().ok_or_else(|| denied("llm-complete"))?;
        let (outcome, prompt) = interruptibly(context, move || (completer.complete(&prompt, &options), prompt))?;
        let recorded = self.record(Entry::Completion(prompt, outcome.clone()));
        recorded.and(outcome).map(Value::Str).map_err(|failure| Error::new(format!("llm-complete: {failure}")))
    }

    fn embed(&self, context: &mut Context, input: &Value) -> Result<Value, Error> {
        let texts = arguments::texts(input)?;
        let embedder = self.embedder.clone().ok_or_else(|| denied("embed"))?;
        let (outcome, texts) = interruptibly(context, move || (embedder.embed(&texts), texts))?;
        let recorded = self.record(Entry::Embeddings(texts, outcome.clone()));
        let embeddings = recorded.and(outcome).map_err(|failure| Error::new(format!("embed: {failure}")))?;
        let vector = |numbers: Vec<f64>| Value::Vector(numbers.into_iter().map(Value::Float).collect());
        Ok(Value::Vector(embeddings.into_iter().map(vector).collect()))
    }

    fn record(&self, entry: Entry) -> Result<(), Failure> {
        self.recorder.as_ref().map_or(Ok(()), |recorder| recorder.write(&entry))
    }
}

fn denied(function: &str) -> Error {
    Error::new(format!("capability-denied: no model is configured for {function}"))
}

/// A model may take minutes. It is asked on another thread, which an interrupt leaves to finish unheard.
fn interruptibly<T: Send + 'static>(
    context: &mut Context,
    ask: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    const POLL_INTERVAL: Duration = Duration::from_millis(20);
    let (sender, answers) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(ask())).map_err(|error| Error::io("ask a model", &error))?;
    loop {
        match answers.recv_timeout(POLL_INTERVAL) {
            Ok(answer) => return Ok(answer),
            Err(RecvTimeoutError::Timeout) => context.poll()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::new("the model's back end has crashed")),
        }
    }
}
