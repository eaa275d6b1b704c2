//! A program with its callbacks attached, ready to run.

use std::sync::Arc;

use autolive_ir::Origin;
use autolive_kernel::{Defn, Signature};
use autolive_zio::{Context, Value};

use crate::artifact::Code;
use crate::imports::{Import, type_of};
use crate::machine::{Alarm, Failure, Supervisor};
use crate::snapshot::Snapshot;
use crate::{Artifact, Engine, Error, Imports, Request, Trap};

#[derive(Clone)]
pub struct Kernel {
    pub artifact: Arc<Artifact>,
    pub engine: Engine,
    imports: Vec<Import>,
    /// For each function of the graph, where it is written now.
    sources: Vec<Arc<Defn>>,
}

pub fn compile<'a>(context: &Context, request: impl Into<Request<'a>>, imports: &Imports) -> Result<Kernel, Error> {
    let snapshot = Snapshot::new(context, imports);
    let graph = snapshot.analyse(request.into()).map_err(Error::Eligibility)?;
    let sources =
        graph.functions.values().filter_map(|it| autolive_kernel::Program::defn(&snapshot, &it.function)).collect();
    Kernel::new(Arc::new(Artifact::build(&snapshot, graph, imports)?), sources, imports)
}

struct Unsupervised;

impl Supervisor for Unsupervised {
    fn attend(&mut self, alarm: &Alarm) -> bool {
        alarm.set(false);
        true
    }
}

impl Kernel {
    /// What the program calls its entry.
    pub const ENTRY: &str = "main";

    pub(crate) fn new(artifact: Arc<Artifact>, sources: Vec<Arc<Defn>>, imports: &Imports) -> Result<Kernel, Error> {
        let bind = |((name, (_, signature)), export): ((&String, &(_, Signature)), &String)| {
            let fitting = imports.get(name).filter(|import| (&import.export, &import.signature) == (export, signature));
            fitting
                .cloned()
                .ok_or_else(|| Error::Instantiate(format!("{name} must be supplied as {export} {signature}")))
        };
        let imports = artifact.graph.imports.iter().zip(&artifact.exports).map(bind).collect::<Result<_, _>>()?;
        Ok(Kernel { artifact, engine: Engine::Native, imports, sources })
    }

    /// The same program with other callbacks.
    pub fn with_imports(&self, imports: &Imports) -> Result<Kernel, Error> {
        Ok(Kernel { engine: self.engine, ..Kernel::new(self.artifact.clone(), self.sources.clone(), imports)? })
    }

    pub fn signature(&self) -> &Signature {
        self.artifact.graph.signature()
    }

    /// Fails with the error that a run would, if the arguments do not fit. A dispatcher may ask first.
    pub fn accepts(&self, arguments: &[Value]) -> Result<(), Error> {
        let (params, entry) = (&self.signature().params, &self.artifact.graph.entry);
        if arguments.len() != params.len() {
            return Err(Error::Boundary(format!(
                "wrong argument count: expected {}, got {}",
                params.len(),
                arguments.len()
            )));
        }
        let misfit = arguments.iter().zip(params).position(|(argument, &ty)| type_of(argument) != Some(ty));
        misfit.map_or(Ok(()), |at| {
            Err(Error::Boundary(format!("argument {} of {entry} must be {}", at + 1, params[at].hint())))
        })
    }

    /// A result of `Unit` is `nil`. Any number of threads may run one kernel at once.
    pub fn run(&self, arguments: &[Value]) -> Result<Value, Error> {
        self.supervised(arguments, &mut Unsupervised)
    }

    /// For a caller that has the entry's name from elsewhere.
    pub fn run_entry(&self, entry: &str, arguments: &[Value]) -> Result<Value, Error> {
        if entry == Kernel::ENTRY {
            self.run(arguments)
        } else {
            Err(Error::Boundary(format!("there is no entry {entry}")))
        }
    }

    pub(crate) fn supervised(&self, arguments: &[Value], supervisor: &mut dyn Supervisor) -> Result<Value, Error> {
        self.accepts(arguments)?;
        let run =
            |machine: &mut crate::machine::Machine| machine.run(&self.artifact, &self.imports, arguments, supervisor);
        self.artifact.with_machine(self.engine, run)?.map_err(|failure| self.explain(failure))
    }

    fn explain(&self, failure: Failure) -> Error {
        const TRAP: &str = "CALX_RUNTIME_TRAP";
        let (code, kind, message, sites) = match failure {
            Failure::NoRoom => return Error::Boundary("the buffers take more than 1920 MiB".into()),
            Failure::Stopped => (TRAP, "interrupted", "interrupted".into(), Vec::new()),
            Failure::StackOverflow(sites) => (TRAP, "stack-overflow", "stack overflow".into(), sites),
            Failure::Import(sites, message) => ("CALX_HOST_IMPORT", "error", message, sites),
            Failure::Trap(sites) => {
                let message = sites.first().map(|site| site.reason.message("", [0; 2])).unwrap_or_default();
                let is_division = message == autolive_kernel::Trap::DivisionByZero.message();
                (TRAP, if is_division { "division-by-zero" } else { "error" }, message, sites)
            }
        };
        let written = |site: &Origin<Code>| match site.owner {
            Code::Function(position) => self.sources[position].location(site.node as usize),
            Code::Start | Code::Import(_) => None,
        };
        Error::Runtime(Trap { code, kind, message, location: sites.into_iter().find_map(written) })
    }
}
