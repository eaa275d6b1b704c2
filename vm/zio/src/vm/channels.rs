//! Channels and futures, the only things that threads share. What passes through them is copied.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::{Fault, Outcome, Patience, Vm};
use crate::heap::{Extent, Gc, Object, Parcel, trace_fields};
use crate::lock;
use crate::value::{Condition, Value};

#[derive(Clone)]
pub(crate) struct Channel {
    queue: Arc<Mutex<Queue>>,
    /// Made by code in a sandbox.
    is_sandboxed: bool,
}

struct Queue {
    items: VecDeque<Parcel<Value>>,
    capacity: usize,
    is_closed: bool,
}

/// Once it is settled: the value, and whether that is a condition to raise.
type Promise = Arc<Mutex<Option<(Parcel<Value>, bool)>>>;

#[derive(Clone)]
pub(crate) struct Future {
    promise: Promise,
    /// This thread's copy of the value, or `Unbound`.
    value: Cell<Value>,
    is_sandboxed: bool,
}

trace_fields!(Channel:);
trace_fields!(Future: value);

impl Object for Channel {
    fn weight(&self) -> usize {
        // The queue, with the least room that it makes for items.
        size_of::<Queue>() + 4 * size_of::<Parcel<Value>>()
    }
}

impl Object for Future {}

impl Channel {
    pub(crate) fn new(capacity: usize, is_sandboxed: bool) -> Channel {
        Channel {
            queue: Arc::new(Mutex::new(Queue { items: VecDeque::new(), capacity, is_closed: false })),
            is_sandboxed,
        }
    }

    pub(crate) fn shared_address(&self) -> usize {
        Arc::as_ptr(&self.queue).addr()
    }
}

impl Future {
    pub(crate) fn new(value: Value) -> Future {
        Future { promise: Promise::default(), value: Cell::new(value), is_sandboxed: false }
    }

    pub(crate) fn empty(is_sandboxed: bool) -> Future {
        Future { is_sandboxed, ..Future::new(Value::Unbound) }
    }

    pub(crate) fn promise(&self) -> Promise {
        self.promise.clone()
    }

    pub(crate) fn shared_address(&self) -> usize {
        Arc::as_ptr(&self.promise).addr()
    }
}

impl Vm {
    fn pack(&mut self, value: Value) -> Parcel<Value> {
        let parcel = Parcel::pack(&mut self.heap, &value, Extent::Message);
        self.heap.grow(4 * size_of_val(&parcel));
        parcel
    }

    pub(crate) fn send(&mut self, channel: Gc<Channel>, value: Value) -> Outcome<()> {
        let mut parcel = Some(self.pack(value));
        let is_sent = self.wait(channel.shared_address(), Patience::Endless.unless(channel.is_sandboxed), || {
            let mut queue = lock(&channel.queue);
            if queue.is_closed {
                return Some(false);
            }
            (queue.items.len() < queue.capacity).then(|| queue.items.extend(parcel.take())).map(|()| true)
        })?;
        if is_sent == Some(true) { Ok(()) } else { Err(Fault::error("cannot send on a closed channel")) }
    }

    /// `None` if the time runs out.
    pub(crate) fn receive(&mut self, channel: Gc<Channel>, patience: Patience) -> Outcome<Option<Value>> {
        let received = self.wait(channel.shared_address(), patience.unless(channel.is_sandboxed), || {
            let mut queue = lock(&channel.queue);
            Some(queue.items.pop_front()).filter(|item| item.is_some() || queue.is_closed)
        })?;
        Ok(received.map(|parcel| parcel.map_or(Value::Nil, |parcel| parcel.unpack(&mut self.heap))))
    }

    pub(crate) fn close(&mut self, channel: Gc<Channel>) {
        self.family.change(channel.shared_address(), || lock(&channel.queue).is_closed = true);
    }

    /// Only the first time has any effect.
    pub(crate) fn settle(&mut self, promise: &Promise, result: Result<Value, Gc<Condition>>) {
        let settled = (self.pack(result.unwrap_or_else(Value::Condition)), result.is_err());
        self.family.change(Arc::as_ptr(promise).addr(), || _ = lock(promise).get_or_insert(settled));
    }

    /// `None` if the time runs out.
    pub(crate) fn await_future(&mut self, future: Gc<Future>, patience: Patience) -> Outcome<Option<Value>> {
        if future.value.get().bound().is_none() {
            self.wait(future.shared_address(), patience.unless(future.is_sandboxed), || {
                lock(&future.promise).as_ref().map(drop)
            })?;
            let settled =
                lock(&future.promise).as_ref().map(|(parcel, failed)| (parcel.unpack(&mut self.heap), *failed));
            match settled {
                Some((Value::Condition(condition), true)) => return Err(condition.into()),
                Some((value, _)) => future.value.set(value),
                None => {}
            }
        }
        Ok(future.value.get().bound())
    }
}
