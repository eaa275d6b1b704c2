//! A Zio script that supplies a program's imports on the simulator. It runs on a thread of its own.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use autolive_ir::image::Foreign;
use autolive_vm::memory::Memory;
use autolive_vm::service::{CELL, join};
use autolive_zio::defn::Meaning;
use autolive_zio::{Context, Error, Handle, Value};

use crate::interface::Function;
use crate::lock;
use crate::script::{Script, Swap, host::Host};
use crate::state::data::{from_bits, to_bits};

/// For its top level, and for each call. The program, and so the session, waits meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);

type Job = Box<dyn FnOnce(&mut Context) + Send>;

pub struct Simulation {
    jobs: Sender<Job>,
    handle: Handle,
    host: Arc<Host>,
    output: Arc<Mutex<Vec<u8>>>,
    /// By the position that the program's code has for each. Old code may still call any of them.
    supplied: Mutex<Vec<Supplied>>,
    failure: Mutex<Option<Error>>,
}

#[derive(Clone)]
struct Supplied {
    import: Arc<Function>,
    function: Value,
}

impl Simulation {
    /// Runs the script's top level.
    pub(crate) fn start(script: Arc<Script>) -> Result<Simulation, Error> {
        let (output, (jobs, inbox), (handles, handle)) =
            (Arc::<Mutex<Vec<u8>>>::default(), mpsc::channel::<Job>(), mpsc::channel());
        let lines = output.clone();
        let host = Host::new(script.clone(), move |line| lock(&lines).extend((line + "\n").bytes()));
        let own = host.clone();
        let spawned = autolive_base::deep_thread().spawn(move || {
            let mut context = own.context();
            _ = handles.send(context.handle());
            inbox.into_iter().for_each(|job| job(&mut context));
        });
        let handle =
            spawned.ok().and_then(|_| handle.recv().ok()).ok_or_else(|| Error::new("cannot start a thread"))?;
        let simulation =
            Simulation { jobs, handle, host, output, supplied: Mutex::default(), failure: Mutex::default() };
        simulation.ask(move |context| {
            script.files.last().map_or(Ok(()), |entry| context.eval_source(&entry.path, &entry.text).map(drop))
        })?;
        Ok(simulation)
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Context) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = mpsc::sync_channel(1);
        _ = self.jobs.send(Box::new(move |context| _ = reply.send(job(context))));
        answer.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            self.handle.interrupt();
            let late = answer.recv_timeout(PATIENCE).ok().and_then(Result::err).unwrap_or_else(|| Error::new(""));
            Err(Error { message: format!("the simulation took more than {} s", PATIENCE.as_secs()), ..late })
        })
    }

    pub(crate) fn swap_to(&self, script: &Script) -> Swap {
        lock(&self.host.script).swap_to(script)
    }

    /// Swaps in the definitions that differ, and keeps the rest of its state.
    pub(crate) fn update(&self, script: &Arc<Script>) -> Result<Swap, Error> {
        let old = std::mem::replace(&mut *lock(&self.host.script), script.clone());
        let mut swap = old.swap_to(script);
        let reloads = std::mem::take(&mut swap.reloads);
        if !reloads.is_empty() {
            let reloaded = self.ask(move |context| {
                let (done, outcome) = mpsc::channel();
                context.handle().reload(reloads, move |result| _ = done.send(result));
                // Any evaluation passes a safe point.
                context.eval("nil")?;
                outcome.try_recv().unwrap_or_else(|_| Err(Error::new("the simulation did not take the change")))
            });
            reloaded.inspect_err(|_| *lock(&self.host.script) = old)?;
        }
        Ok(swap)
    }

    /// The position and the signature with which the script supplies the import, if it does.
    pub(crate) fn supply(&self, import: &Foreign) -> Result<Option<(usize, Arc<Function>)>, String> {
        let (name, count) = (import.name.clone(), import.params.len());
        let found = self.ask(move |context| find(context, &name, count)).map_err(|error| error.message)?;
        let Some(function) = found else { return Ok(None) };
        let (import, mut supplied) = (Arc::new(Function::on_host(import, true)?), lock(&self.supplied));
        let known = supplied.iter().position(|it| it.import == import);
        match known {
            Some(position) => supplied[position].function = function,
            None => supplied.push(Supplied { import: import.clone(), function }),
        }
        Ok(Some((known.unwrap_or(supplied.len() - 1), import)))
    }

    /// For the program's thread. The arguments are in the cells, and the result goes in the first. The second then
    /// tells whether there is one.
    pub(crate) fn call(&self, position: u32, memory: Memory, cells: u32) {
        let Some(Supplied { import, function }) = lock(&self.supplied).get(position as usize).cloned() else { return };
        let argument = |(&ty, index): (&&str, u32)| match memory.load::<[u32; 2]>(cells + index * CELL) {
            [bytes, len] if ty == "str" => {
                Value::Str(memory.with_bytes(bytes, len, |text| String::from_utf8_lossy(text).into()))
            }
            [low, high] => from_bits(ty, join(low, high)),
        };
        let arguments: Vec<_> = import.params.iter().zip(0..).map(argument).collect();
        let result = self.ask(move |context| context.call(&function, &arguments)).and_then(|value| {
            to_bits(import.result, &value)
                .map_err(|why| Error::new(format!("the result of `{}` in the simulation {why}", import.name)))
        });
        memory.store(cells + CELL, u32::from(result.is_ok()));
        match result {
            Ok(bits) => memory.store(cells, [bits as u32, (bits >> 32) as u32]),
            Err(error) => _ = lock(&self.failure).get_or_insert(error),
        }
    }

    /// What made a call fail, and so the program trap.
    pub(crate) fn take_failure(&self) -> Option<Error> {
        lock(&self.failure).take()
    }

    pub(crate) fn take_output(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.output))
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.handle.interrupt();
    }
}

/// The script may spell the name with dashes.
fn find(context: &mut Context, name: &str, count: usize) -> Result<Option<Value>, Error> {
    for name in [name.to_owned(), name.replace('_', "-")] {
        match context.find_defn(&format!("user/{name}")) {
            Meaning::Unknown => continue,
            Meaning::Defn(defn)
                if defn.body.params.len() > count || defn.body.params.len() < count && defn.body.rest.is_none() =>
            {
                let own = defn.body.params.len();
                return Err(Error::new(format!(
                    "the count of parameters of `{name}` is {own} in the simulation, and {count} in the program"
                )));
            }
            _ => return context.eval(&name).map(Some),
        }
    }
    Ok(None)
}
