//! The one way to the worker, and the rules for interrupting it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};

use autolive_base::Interrupt;
use tokio::sync::oneshot;
use tower_lsp_server::jsonrpc::{Error, Result};

use crate::worker::Worker;

/// `None` ends the worker.
pub(crate) type Message = Option<Box<dyn FnOnce(&mut Worker) + Send>>;

#[derive(Clone, Default)]
pub(crate) enum Activity {
    /// Work that no one has asked for. It gives way to an edit.
    Chore,
    /// It gives way only if the editor cancels it.
    Request(Arc<()>),
    #[default]
    Duty,
}

#[derive(Clone)]
pub(crate) struct Queue {
    sender: Sender<Message>,
    activity: Arc<Mutex<Activity>>,
    pub interrupt: Interrupt,
}

impl Queue {
    pub(crate) fn new() -> (Queue, Receiver<Message>) {
        let (sender, receiver) = mpsc::channel();
        (Queue { sender, activity: Arc::default(), interrupt: Interrupt::default() }, receiver)
    }

    /// For the worker to call. An interruption that was meant for its last activity is forgotten.
    pub(crate) fn begin(&self, activity: Activity) {
        let mut current = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        *current = activity;
        self.interrupt.set(false);
    }

    fn interrupt_if(&self, is_meant: impl Fn(&Activity) -> bool) {
        let current = self.activity.lock().unwrap_or_else(PoisonError::into_inner);
        is_meant(&current).then(|| self.interrupt.set(true));
    }

    pub(crate) fn tell(&self, work: impl FnOnce(&mut Worker) + Send + 'static) {
        _ = self.sender.send(Some(Box::new(work)));
    }

    /// As `tell`, for what should not wait for a chore.
    pub(crate) fn urge(&self, work: impl FnOnce(&mut Worker) + Send + 'static) {
        self.tell(work);
        self.interrupt_if(|activity| matches!(activity, Activity::Chore));
    }

    pub(crate) fn close(&self) {
        _ = self.sender.send(None);
        self.interrupt_if(|_| true);
    }

    /// The work must change nothing but caches, since dropping the future skips it or cuts it short.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Worker) -> T + Send + 'static,
    ) -> Result<T> {
        let ((reply, answer), ticket) = (oneshot::channel(), Arc::new(()));
        let mut awaited = Awaited { queue: self, ticket: ticket.clone(), answer };
        self.tell(move |worker| {
            worker.queue.begin(Activity::Request(ticket));
            if !reply.is_closed() {
                _ = reply.send(work(worker));
            }
        });
        (&mut awaited.answer).await.map_err(|_| Error::internal_error())
    }

    /// The work is always done whole, and may answer later, from any thread.
    pub(crate) async fn order<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Worker, oneshot::Sender<T>) + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.urge(move |worker| work(worker, reply));
        answer.await.map_err(|_| Error::internal_error())
    }
}

struct Awaited<'a, T> {
    queue: &'a Queue,
    ticket: Arc<()>,
    answer: oneshot::Receiver<T>,
}

impl<T> Drop for Awaited<'_, T> {
    fn drop(&mut self) {
        self.answer.close();
        self.queue
            .interrupt_if(|activity| matches!(activity, Activity::Request(own) if Arc::ptr_eq(own, &self.ticket)));
    }
}
