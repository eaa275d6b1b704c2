//! A program as an engine has loaded it, and one run of that.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use autolive_ir::{Origin, Symbol};
use autolive_jit::{Jit, Job};
use autolive_kernel::{Edition, Type};
use autolive_vm::bytecode::Mark;
use autolive_vm::control::{Cause, Report, Word};
use autolive_vm::interp::{self, Environment};
use autolive_vm::loader::Unwound;
use autolive_vm::memory::{Buffer, Memory};
use autolive_vm::service::{CELL, Service, join};
use autolive_zio::Value;

use crate::artifact::{Artifact, Code};
use crate::buffers::Buffers;
use crate::imports::Import;

/// The first words of the memory. The code follows the cells, then comes the stack, and then any buffers.
const ATTENTION: u32 = 8;
pub(crate) const IMPORT_SUCCEEDED: u32 = 12;
pub(crate) const CELLS: u32 = 16;
/// Pages that are never touched cost nothing.
const STACK: Range<u32> = 1 << 26..1 << 27;
const MEMORY_WITH_BUFFERS: u32 = 1 << 31;
/// The host's stack for a program that does not recurse, and what is set aside for callbacks.
const SHALLOW_STACK: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Native,
    Interpreter,
}

pub(crate) struct Machine {
    jit: Option<Jit>,
    /// By slot: the address of the code or of its stand-in, and its marks.
    loaded: Vec<(u32, Vec<Mark>)>,
    buffers: Buffers,
    alarm: Alarm,
}

/// Makes a running kernel ask its supervisor whether to go on.
#[derive(Clone)]
pub(crate) struct Alarm(Arc<Buffer>);

/// Whoever runs a kernel.
pub(crate) trait Supervisor {
    /// Called at the start, and at each poll for as long as the alarm is raised. It tells whether to go on.
    fn attend(&mut self, alarm: &Alarm) -> bool;
}

pub(crate) enum Failure<'a> {
    NoRoom,
    Stopped,
    /// These three come with the active sites, the innermost first.
    Trap(Vec<&'a Origin<Code>>),
    StackOverflow(Vec<&'a Origin<Code>>),
    Import(Vec<&'a Origin<Code>>, String),
}

impl PartialEq for Alarm {
    fn eq(&self, other: &Alarm) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Alarm {
    fn memory(&self) -> Memory {
        // SAFETY: each user of the view, the generated code included, is part of a machine that holds this.
        unsafe { self.0.view() }
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the pointer is aligned and inside the buffer, which lasts as long as `self`.
        unsafe { AtomicU32::from_ptr(self.memory().pointer(ATTENTION).cast()) }
    }

    pub(crate) fn set(&self, is_raised: bool) {
        self.word().store(is_raised.into(), Ordering::SeqCst);
    }
}

impl Machine {
    pub(crate) fn new(artifact: &Artifact, engine: Engine) -> Result<Machine, String> {
        let size = if artifact.graph.edition == Edition::Buffers { MEMORY_WITH_BUFFERS } else { STACK.end };
        let alarm = Alarm(Arc::new(Buffer::new(size).ok_or("the system has no memory to spare")?));
        let signatures =
            artifact.graph.imports.values().map(|(_, signature)| signature).chain([artifact.graph.signature()]);
        let mut next = CELLS + CELL * signatures.map(|it| it.params.len() as u32 + 1).max().unwrap_or(1);
        let (memory, mut loaded, mut all_links) = (alarm.memory(), Vec::new(), Vec::new());
        for (_, fragment) in &artifact.fragments {
            let slot = |symbol: &Symbol<Code>| if let Symbol::Code(code) = symbol { artifact.slots[code] } else { 0 };
            let links: Vec<_> = fragment.symbols.iter().map(slot).collect();
            let compiled = match engine {
                Engine::Native => Ok(autolive_jit::stand_in(fragment.origins.len())),
                Engine::Interpreter => interp::assemble(&fragment.code, &links, interp::Dialect::Portable),
            };
            let compiled =
                compiled.ok().filter(|it| it.code.len() < (STACK.start - next) as usize).ok_or("it is too large")?;
            memory.write(next, &compiled.code);
            loaded.push((next, compiled.marks));
            all_links.push(links);
            next += (compiled.code.len() as u32).next_multiple_of(4);
        }
        let jit = (engine == Engine::Native).then(|| Jit::new(memory, loaded.len() as u32, ATTENTION)).transpose()?;
        if let Some(jit) = &jit {
            let jobs = artifact.fragments.iter().zip(all_links).zip(&loaded);
            let jobs = jobs.map(|(((_, fragment), links), &(stand_in, _))| Job {
                function: fragment.code.clone(),
                links,
                stand_in,
            });
            jit.install(jobs.collect())?;
            (0..).zip(&loaded).for_each(|(slot, &(stand_in, _))| jit.bind(slot, stand_in));
        }
        Ok(Machine { jit, loaded, buffers: Buffers::new(STACK.end..size), alarm })
    }

    pub(crate) fn engine(&self) -> Engine {
        if self.jit.is_some() { Engine::Native } else { Engine::Interpreter }
    }

    /// The arguments fit the signature.
    pub(crate) fn run<'a>(
        &mut self,
        artifact: &'a Artifact,
        imports: &[Import],
        arguments: &[Value],
        supervisor: &mut dyn Supervisor,
    ) -> Result<Value, Failure<'a>> {
        let run = Run {
            memory: self.alarm.memory(),
            alarm: &self.alarm,
            loaded: &self.loaded,
            buffers: RefCell::new(&mut self.buffers),
            imports,
            supervisor: RefCell::new(supervisor),
            ending: Cell::new(None),
            report: Report::default(),
        };
        let result = run.begin(arguments).and_then(|()| {
            let (entry, depth) =
                (self.loaded[0].0, if artifact.recurses { autolive_jit::STACK } else { SHALLOW_STACK });
            let outcome = match &self.jit {
                // SAFETY: the machine is borrowed for this run alone, the stack has the room, and each slot holds the
                // function whose signature its callers were lowered with.
                Some(jit) => stacker::maybe_grow(depth + SHALLOW_STACK, depth + 2 * SHALLOW_STACK, || unsafe {
                    jit.run(&run, entry, STACK, depth).map(drop)
                }),
                None => interp::run(run.memory, &run, entry, STACK).map(drop),
            };
            outcome.map(|()| run.read(0, artifact.graph.signature().result)).map_err(|Unwound| run.failure(artifact))
        });
        self.buffers.end();
        result
    }
}

struct Run<'a> {
    memory: Memory,
    alarm: &'a Alarm,
    loaded: &'a [(u32, Vec<Mark>)],
    buffers: RefCell<&'a mut Buffers>,
    imports: &'a [Import],
    supervisor: RefCell<&'a mut dyn Supervisor>,
    ending: Cell<Option<Ending>>,
    report: Report<Word>,
}

/// Why the host has ended the run.
enum Ending {
    Stopped,
    Import(String),
    /// It cannot unwind through generated code, so it waits until that has returned.
    Panic(Box<dyn Any + Send>),
}

impl Run<'_> {
    fn begin<'a>(&self, arguments: &[Value]) -> Result<(), Failure<'a>> {
        let buffers =
            arguments.iter().filter_map(|it| if let Value::F64Buffer(buffer) = it { Some(buffer) } else { None });
        self.buffers.borrow_mut().begin(self.memory, buffers.collect()).ok_or(Failure::NoRoom)?;
        (0..)
            .zip(arguments)
            .try_for_each(|(position, argument)| self.write(position, argument))
            .ok_or(Failure::NoRoom)?;
        self.supervisor.borrow_mut().attend(self.alarm).then_some(()).ok_or(Failure::Stopped)
    }

    fn write(&self, position: u32, value: &Value) -> Option<()> {
        let bits = match value {
            &Value::Int(whole) => whole as u64,
            Value::Float(float) => float.to_bits(),
            &Value::Bool(truth) => truth.into(),
            Value::F64Buffer(buffer) => self.buffers.borrow_mut().place(self.memory, buffer)?.into(),
            _ => 0,
        };
        self.memory.store(CELLS + position * CELL, [bits as u32, (bits >> 32) as u32]);
        Some(())
    }

    fn read(&self, position: u32, ty: Type) -> Value {
        let [low, high] = self.memory.load(CELLS + position * CELL);
        match ty {
            Type::I64 => Value::Int(join(low, high) as i64),
            Type::F64 => Value::Float(f64::from_bits(join(low, high))),
            Type::Bool => Value::Bool(low != 0),
            Type::F64Buffer => self.buffers.borrow().at(low).map_or(Value::Nil, Value::F64Buffer),
            Type::Void => Value::Nil,
        }
    }

    fn import(&self, import: &Import) -> Result<(), Ending> {
        let arguments =
            Vec::from_iter((0..).zip(&import.signature.params).map(|(position, &ty)| self.read(position, ty)));
        let result = catch_unwind(AssertUnwindSafe(|| import.call(&arguments))).map_err(Ending::Panic)?;
        let written =
            result.and_then(|value| self.write(0, &value).ok_or("there is no room for its result".to_owned()));
        written.map_err(|why| Ending::Import(format!("{} failed: {why}", import.export)))
    }

    fn failure<'a>(&self, artifact: &'a Artifact) -> Failure<'a> {
        let frames = self.report.frames.iter().take(self.report.frame_count.get() as usize);
        let sites = frames.flat_map(|[address, _]| {
            let slot = self.loaded.partition_point(|(start, _)| *start <= address.get()).saturating_sub(1);
            let ((start, marks), origins) = (&self.loaded[slot], &artifact.fragments[slot].1.origins);
            let site =
                marks.iter().rfind(|mark| start + mark.offset <= address.get()).map_or(0, |mark| mark.site.index());
            std::iter::successors(origins.get(site), |origin| origins.get(origin.caller?.index()))
        });
        match self.ending.take() {
            Some(Ending::Panic(cause)) => resume_unwind(cause),
            Some(Ending::Stopped) => Failure::Stopped,
            Some(Ending::Import(message)) => Failure::Import(sites.collect(), message),
            None if Cause::from_word(self.report.cause.get()) == Some(Cause::StackOverflow) => {
                Failure::StackOverflow(sites.collect())
            }
            None => Failure::Trap(sites.collect()),
        }
    }
}

impl Environment for Run<'_> {
    fn code(&self, slot: u32) -> u32 {
        self.loaded.get(slot as usize).map_or(0, |(address, _)| *address)
    }

    fn service(&self, service: Service, [position, ..]: [u32; 4], _: u32, _: &dyn Fn()) -> Result<u64, Unwound> {
        if service == Service::Import {
            let ending = self.import(&self.imports[position as usize]).err();
            self.memory.store(IMPORT_SUCCEEDED, u32::from(ending.is_none()));
            self.ending.set(ending);
        } else if !self.supervisor.borrow_mut().attend(self.alarm) {
            self.ending.set(Some(Ending::Stopped));
            return Err(Unwound);
        }
        Ok(0)
    }

    fn wants_attention(&self) -> bool {
        self.alarm.word().load(Ordering::Relaxed) != 0
    }

    fn read_device(&self, _: u32, _: u32) -> Result<u32, Unwound> {
        Err(Unwound)
    }

    fn write_device(&self, _: u32, _: u32, _: u32) -> Result<(), Unwound> {
        Err(Unwound)
    }

    fn report(&self) -> &Report<Word> {
        &self.report
    }
}
