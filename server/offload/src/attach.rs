//! `(kernel f)`

use std::sync::{Arc, Mutex};

use autolive_zio::{Context, Error as ZioError, Value};

use crate::machine::{Alarm, Supervisor};
use crate::{Cache, Error, Imports, Kernel, lock};

const CACHED_KERNELS: usize = 64;

/// Gives the context's programs `kernel`.
pub fn attach(context: &mut Context) {
    let (cache, running) = (Mutex::new(Cache::new(CACHED_KERNELS)), Arc::<Running>::default());
    let woken = running.clone();
    let waker: Arc<dyn Fn() + Send + Sync> = Arc::new(move || lock(&woken.0).iter().for_each(|alarm| alarm.set(true)));
    context.handle().on_interrupt(Arc::downgrade(&waker));
    context.register("kernel", move |context, arguments| {
        let name = context.name_of_defn(&arguments[0]).ok_or_else(|| {
            let why = "CALX_SUBSET_INDIRECT_CALL: a kernel must be the function that a top-level defn now defines";
            ZioError::named("kernel-ineligible", why)
        })?;
        let kernel = lock(&cache).prepare(context, name.as_str(), &Imports::new()).kernel.map_err(raised)?;
        let (running, waker) = (running.clone(), waker.clone());
        context.function(&name, move |context, arguments| {
            let _keeps_alive = &waker;
            call(&kernel, context, &running, arguments)
        })
    });
}

/// The alarms of the kernels that the context's threads are in.
#[derive(Default)]
struct Running(Mutex<Vec<Alarm>>);

/// Lets an interrupt stop the kernel, and has it take fuel: a step for each poll.
struct Caller<'a> {
    context: &'a mut Context,
    running: &'a Running,
    alarm: Option<Alarm>,
    failure: Option<ZioError>,
}

impl Supervisor for Caller<'_> {
    fn attend(&mut self, alarm: &Alarm) -> bool {
        self.alarm.get_or_insert_with(|| lock(&self.running.0).push_mut(alarm.clone()).clone());
        // Lowered before looking, so that an interrupt in between raises it again.
        alarm.set(self.context.has_fuel_limit());
        self.failure = self.context.take_steps(1).err();
        self.failure.is_none()
    }
}

fn call(kernel: &Kernel, context: &mut Context, running: &Running, arguments: &[Value]) -> Result<Value, ZioError> {
    let mut caller = Caller { context, running, alarm: None, failure: None };
    let result = kernel.supervised(arguments, &mut caller);
    if let Some(own) = caller.alarm {
        lock(&running.0).extract_if(.., |alarm| *alarm == own).next();
    }
    result.map_err(|error| match error {
        Error::Boundary(why) if arguments.len() != kernel.signature().params.len() => {
            ZioError::named("wrong-arg-count", why)
        }
        error => caller.failure.unwrap_or_else(|| raised(error)),
    })
}

fn raised(error: Error) -> ZioError {
    match error {
        Error::Eligibility(report) => {
            ZioError::named("kernel-ineligible", format!("not eligible as a kernel\n{report}\n"))
        }
        Error::Boundary(why) => ZioError::named("type-error", format!("type error: {why}")),
        Error::Runtime(trap) => ZioError { location: trap.location, ..ZioError::named(trap.kind, trap.message) },
        error => ZioError::new(error.to_string()),
    }
}
