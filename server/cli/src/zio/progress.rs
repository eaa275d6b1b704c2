//! The line on which a long task of a program says how it is doing. It goes to stderr, and only if that is a terminal.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A task that ends sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Progress(Mutex<Option<Task>>);

struct Task {
    start: Instant,
    /// Dropping it clears the line.
    line: Option<ProgressBar>,
}

impl Progress {
    pub(super) fn show(&self, status: &str) {
        let mut task = self.task();
        let task = task.get_or_insert_with(|| Task { start: Instant::now(), line: None });
        if task.start.elapsed() >= DELAY {
            let style = || ProgressStyle::with_template("{wide_msg}").expect("the template is well formed");
            let line = || ProgressBar::new_spinner().with_style(style()).with_finish(ProgressFinish::AndClear);
            task.line.get_or_insert_with(line).set_message(status.replace(char::is_control, " "));
        }
    }

    /// Makes way for other output, until the next `show`.
    pub(super) fn hide(&self) {
        if let Some(task) = &mut *self.task() {
            task.line = None;
        }
    }

    pub(super) fn end(&self) {
        *self.task() = None;
    }

    fn task(&self) -> MutexGuard<'_, Option<Task>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
