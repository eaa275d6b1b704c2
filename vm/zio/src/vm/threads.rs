//! Threads, each with a VM of its own; waiting; and what reaches a context from outside.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::unwind::Unwind;
use super::{Fault, Future, Outcome, Vm};
use crate::heap::{Extent, Heap, Parcel};
use crate::value::Value;
use crate::{Error, IoHost, Reload, lock};

const MAX_THREADS: usize = 4096;

pub(crate) type Done = Box<dyn FnOnce(Result<Vec<String>, Error>) + Send>;

/// What the threads of one context share.
pub(crate) struct Family {
    pub(crate) host: Arc<dyn IoHost>,
    ids: AtomicU64,
    names: AtomicU64,
    interrupts: AtomicU64,
    is_closed: AtomicBool,
    has_posts: AtomicBool,
    posts: Mutex<VecDeque<(Vec<Reload>, Done)>>,
    /// Held while a channel or a future changes, so that no thread falls asleep just as it is woken.
    sleepers: Mutex<Sleepers>,
}

struct Sleepers {
    threads: usize,
    waiting: Vec<Sleeper>,
}

struct Sleeper {
    thread: Thread,
    /// The address of what it waits for.
    key: usize,
    is_stuck: bool,
    is_main: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Patience {
    /// Until another thread acts. If none can, that is a deadlock.
    Endless,
    Until(Instant),
    /// A timeout too long for the clock.
    Ages,
    /// Waiting spends no fuel, so a sandbox must not be able to make itself something to wait for.
    Refused,
}

impl Patience {
    pub(crate) fn millis(millis: f64) -> Patience {
        let duration = Duration::try_from_secs_f64(millis.max(0.0) / 1000.0).ok();
        duration.and_then(|duration| Instant::now().checked_add(duration)).map_or(Patience::Ages, Patience::Until)
    }

    pub(super) fn unless(self, is_refused: bool) -> Patience {
        if is_refused { Patience::Refused } else { self }
    }
}

impl Sleepers {
    fn wake(&mut self, is_chosen: impl Fn(&Sleeper) -> bool) {
        self.waiting.extract_if(.., |sleeper| is_chosen(sleeper)).for_each(|sleeper| sleeper.thread.unpark());
    }

    fn are_deadlocked(&self) -> bool {
        self.waiting.len() == self.threads && self.waiting.iter().all(|sleeper| sleeper.is_stuck)
    }
}

impl Family {
    pub(crate) fn new(host: Arc<dyn IoHost>) -> Arc<Family> {
        /// Lower ids belong to the builtins.
        const FIRST_ID: u64 = 64;
        Arc::new(Family {
            host,
            ids: FIRST_ID.into(),
            names: 1.into(),
            interrupts: 0.into(),
            is_closed: false.into(),
            has_posts: false.into(),
            posts: Mutex::default(),
            sleepers: Mutex::new(Sleepers { threads: 1, waiting: Vec::new() }),
        })
    }

    /// An identity for a class, a global or the like.
    pub(crate) fn fresh(&self) -> u64 {
        self.ids.fetch_add(1, Relaxed)
    }

    /// A number for a generated name.
    pub(crate) fn fresh_name(&self) -> u64 {
        self.names.fetch_add(1, Relaxed)
    }

    pub(crate) fn interrupt(&self) {
        self.interrupts.fetch_add(1, Relaxed);
        lock(&self.sleepers).wake(|_| true);
    }

    /// Stops the threads, and drops the reloads that are waiting or still to come.
    pub(super) fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.interrupt();
        self.drop_posts();
    }

    fn drop_posts(&self) {
        while self.take_post().is_some() {}
    }

    pub(crate) fn post(&self, reloads: Vec<Reload>, done: Done) {
        let mut posts = lock(&self.posts);
        posts.push_back((reloads, done));
        self.has_posts.store(true, Relaxed);
        drop(posts);
        lock(&self.sleepers).wake(|sleeper| sleeper.is_main);
        if self.is_closed.load(Relaxed) {
            self.drop_posts();
        }
    }

    pub(super) fn has_posts(&self) -> bool {
        self.has_posts.load(Relaxed)
    }

    pub(super) fn take_post(&self) -> Option<(Vec<Reload>, Done)> {
        let mut posts = lock(&self.posts);
        self.has_posts.store(posts.len() > 1, Relaxed);
        posts.pop_front()
    }

    /// Changes a channel or a future, and wakes those who wait for it.
    pub(super) fn change(&self, key: usize, change: impl FnOnce()) {
        let mut sleepers = lock(&self.sleepers);
        change();
        sleepers.wake(|sleeper| sleeper.key == key);
    }
}

/// Counts a thread out, even if it panics or never starts.
struct Membership(Arc<Family>);

impl Drop for Membership {
    fn drop(&mut self) {
        let mut sleepers = lock(&self.0.sleepers);
        sleepers.threads -= 1;
        if sleepers.are_deadlocked() {
            sleepers.wake(|sleeper| sleeper.is_main);
        }
    }
}

impl Vm {
    fn is_interrupted(&self) -> bool {
        self.family.interrupts.load(Relaxed) != self.interrupts_seen
    }

    pub(crate) fn check_interrupt(&mut self) -> Outcome<()> {
        if !self.is_interrupted() {
            return Ok(());
        }
        // Cleanups get to run, unless the context is gone.
        if !self.family.is_closed.load(Relaxed) {
            self.interrupts_seen = self.family.interrupts.load(Relaxed);
        }
        Err(Unwind::abort(self.locate(Error::named(Error::INTERRUPTED, "interrupted"))).into())
    }

    /// Tries `attempt` whenever the thing at `key` changes. `None` if the time runs out. This is a safe point.
    pub(crate) fn wait<T>(
        &mut self,
        key: usize,
        patience: Patience,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Outcome<Option<T>> {
        let (family, thread) = (self.family.clone(), std::thread::current());
        let mut has_slept = false;
        loop {
            let mut sleepers = lock(&family.sleepers);
            if has_slept {
                sleepers.waiting.retain(|sleeper| sleeper.thread.id() != thread.id());
            }
            // This comes first, or the interrupt could arrive as the catchable failure of a thread that it stopped.
            if self.is_interrupted() || self.has_reload() {
                drop(sleepers);
                self.safe_point()?;
                continue;
            }
            if let Some(result) = attempt() {
                sleepers.wake(|sleeper| sleeper.key == key);
                return Ok(Some(result));
            }
            if self.sandbox.is_some() {
                return Err(
                    self.refuse(Error::new("capability-denied: cannot wait while expanding macros for analysis"))
                );
            }
            let time_left = match patience {
                Patience::Refused => return Err(Fault::error("capability-denied: cannot wait in a sandbox")),
                Patience::Until(end) => Some(end.saturating_duration_since(Instant::now())),
                Patience::Endless | Patience::Ages => None,
            };
            if time_left == Some(Duration::ZERO) {
                return Ok(None);
            }
            let (is_stuck, is_main) = (patience == Patience::Endless, self.is_main);
            sleepers.waiting.push(Sleeper { thread: thread.clone(), key, is_stuck, is_main });
            if sleepers.are_deadlocked() {
                if is_main {
                    sleepers.waiting.pop();
                    return Err(Fault::named("deadlock", "deadlock: every thread is waiting"));
                }
                sleepers.wake(|sleeper| sleeper.is_main);
            }
            drop(sleepers);
            has_slept = true;
            time_left.map_or_else(std::thread::park, std::thread::park_timeout);
        }
    }

    /// Runs the function on a new thread. Inside a `with-fuel`, that gets what fuel is left.
    pub(crate) fn spawn(&mut self, function: Value) -> Outcome {
        let seed = Parcel::pack(&mut self.heap, &(self.world.clone(), function), Extent::Everything);
        let fuel = i64::try_from(self.budget.deadline.saturating_sub(self.steps_taken())).ok();
        let (future, interrupts_seen) = (Future::new(Value::Unbound), self.interrupts_seen);
        let promise = future.promise();
        lock(&self.family.sleepers).threads += 1;
        let membership = Membership(self.family.clone());
        if lock(&self.family.sleepers).threads > MAX_THREADS {
            return Err(Fault::error(format!("cannot spawn: there are {MAX_THREADS} threads already")));
        }
        let run = move || {
            let mut heap = Heap::default();
            let (world, function) = seed.unpack(&mut heap);
            drop(seed);
            let mut vm = Vm::with_world(membership.0.clone(), heap, world, false);
            vm.interrupts_seen = interrupts_seen;
            let call = |vm: &mut Vm| vm.apply(function, &[]);
            let result = vm.attempt(|vm| match fuel {
                Some(fuel) => vm.with_fuel(Value::Int(fuel), call),
                None => call(vm),
            });
            let result = result.unwrap_or_else(|fault| Err(vm.condition(fault.unstoppable_error())));
            vm.settle(&promise, result);
        };
        std::thread::Builder::new().name("zio".into()).spawn(run).map_err(|error| Error::io("spawn", &error))?;
        Ok(Value::Future(self.heap.add(future)))
    }
}
