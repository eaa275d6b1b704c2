//! Futures, channels and threads.

use std::cell::Cell;

use super::{Builtin, native, scoped, zio};
use crate::heap::Gc;
use crate::value::Value;
use crate::vm::{Channel, Fault, Future, Outcome, Patience};

pub(super) static TABLE: &[Builtin] = &[
    zio("(future-call f)", "Calls f at once, and gives a future of its result.", "(fn [f] (%future (f)))"),
    native("(%future x)", "", |vm, a| Ok(Value::Future(vm.heap.add(Future::new(a[0]))))),
    scoped("(promise)", "An empty future.", |vm, from, _| {
        Ok(Value::Future(vm.heap.add(Future::empty(from.is_sandboxed()))))
    }),
    native("(deliver p x)", "Fills the promise, if it is still empty, and gives it.", |vm, a| {
        vm.settle(&future(a[0])?.promise(), Ok(a[1]));
        Ok(a[0])
    }),
    native("(deref x [ms] [default])", "The value of an atom, or of a future once it has one.", |vm, a| match a {
        [Value::Cell(cell)] => Ok(Cell::get(cell)),
        _ => Ok(vm.await_future(future(a[0])?, patience(a)?)?.unwrap_or(default(a))),
    }),
    scoped("(spawn f)", "Runs f on another thread, with a copy of the globals, and gives a future.", |vm, from, a| {
        vm.host(from, "spawn")?;
        if a[0].is_function() { vm.spawn(a[0]) } else { Err(Fault::expected("function", a[0])) }
    }),
    scoped("(chan [n])", "A channel that holds n items, at least one; or any number.", |vm, from, a| {
        let capacity = a.first().map_or(Ok(i64::MAX), |capacity| capacity.int())?;
        let capacity = usize::try_from(capacity.max(1)).unwrap_or(usize::MAX);
        Ok(Value::Channel(vm.heap.add(Channel::new(capacity, from.is_sandboxed()))))
    }),
    native("(send! c x)", "Sends a copy of x. Waits while the channel is full.", |vm, a| {
        vm.send(channel(a[0])?, a[1]).map(|()| Value::Nil)
    }),
    native(
        "(recv! c [ms] [default])",
        "Waits for an item. Gives nil once the channel is closed and drained.",
        |vm, a| Ok(vm.receive(channel(a[0])?, patience(a)?)?.unwrap_or(default(a))),
    ),
    native("(close! c)", "Closes the channel to senders.", |vm, a| {
        vm.close(channel(a[0])?);
        Ok(Value::Nil)
    }),
];

fn future(value: Value) -> Outcome<Gc<Future>> {
    if let Value::Future(future) = value { Ok(future) } else { Err(Fault::expected("future", value)) }
}

fn channel(value: Value) -> Outcome<Gc<Channel>> {
    if let Value::Channel(channel) = value { Ok(channel) } else { Err(Fault::expected("channel", value)) }
}

fn patience(arguments: &[Value]) -> Outcome<Patience> {
    arguments.get(1).map_or(Ok(Patience::Endless), |millis| millis.float().map(Patience::millis))
}

fn default(arguments: &[Value]) -> Value {
    arguments.get(2).copied().unwrap_or(Value::Nil)
}
