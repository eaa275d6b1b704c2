//! Running top-level forms: expand one, compile it, run it, and only then look at the next.

use std::sync::Arc;

use super::{Fault, Meaning, Namespace, Outcome, Vm};
use crate::analysis::ProblemKind;
use crate::builtins::Builtin;
use crate::code::{Code, Datum, Home, Site};
use crate::compile::compile;
use crate::expand::{Environment, Expander, Failure, Macro, ModuleForm, Renaming, Transformer, Unit};
use crate::heap::Gc;
use crate::source::SourceFile;
use crate::value::{Extern, Origins, Value};

/// `None` for code that has no positions.
pub(crate) type File = Option<Arc<SourceFile>>;

/// The environment of a program that runs.
pub(crate) struct Running<'a> {
    vm: &'a mut Vm,
    /// An interrupt or the like, which ends the expansion and must then go on.
    fault: Option<Fault>,
}

enum TopLevel {
    Forms(Vec<Code>),
    Module(Code),
    Unit(Box<Unit>),
}

impl Vm {
    /// Runs the forms in order. Gives the last value, and the namespace that `in-package` left current.
    pub(crate) fn run_forms(
        &mut self,
        forms: &[Code],
        namespace: Gc<Namespace>,
        file: &File,
    ) -> (Outcome, Gc<Namespace>) {
        self.places.push(namespace);
        let result = self.nested(|vm| {
            let mut pending: Vec<_> = forms.iter().rev().map(|form| (form.clone(), 0)).collect();
            let mut last = Value::Nil;
            while let Some((form, depth)) = pending.pop() {
                let namespace = vm.places.last().copied().unwrap_or(namespace);
                vm.safe_point()?;
                // A newer definition runs instead. A method may be another one than the newer, so it runs as well.
                let newer = vm.newer_forms(&form, namespace, file);
                if newer.is_empty() || form.operands_of("defmethod").is_some() {
                    last = match vm.expand_top_level(&form, depth, namespace, file)? {
                        TopLevel::Forms(forms) => {
                            pending.extend(forms.into_iter().rev().map(|form| (form, depth + 1)));
                            Value::Nil
                        }
                        TopLevel::Module(code) => vm.run_module(&code, namespace, file)?,
                        TopLevel::Unit(unit) => vm.run_unit(&unit, namespace, None)?,
                    };
                }
                for (form, file) in newer {
                    last = vm.run_nested(&form, namespace, &file)?;
                }
            }
            Ok(last)
        });
        (result, self.places.pop().unwrap_or(namespace))
    }

    pub(crate) fn run_nested(&mut self, code: &Code, namespace: Gc<Namespace>, file: &File) -> Outcome {
        self.run_forms(std::slice::from_ref(code), namespace, file).0
    }

    fn expand_top_level(
        &mut self,
        form: &Code,
        depth: u32,
        namespace: Gc<Namespace>,
        file: &File,
    ) -> Outcome<TopLevel> {
        self.expanding(namespace, file, form.site, |expander| {
            if depth > Code::MAX_DEPTH {
                return Err(Failure::expansion("the expansion nests too deep"));
            }
            let code = expander.steps(form)?;
            if let Some(forms) = code.operands_of("do") {
                expander.announce(forms);
                return Ok(TopLevel::Forms(forms.to_vec()));
            }
            if ModuleForm::of(&code)?.is_some() {
                return Ok(TopLevel::Module(code));
            }
            let unit = expander.unit(&code);
            // A failure inside a `try` is raised when the run gets there, so that the `try` can catch it.
            match expander.notes.failures.iter().find(|(.., is_guarded)| !is_guarded) {
                Some((site, failure, _)) => Err(Failure { site: Some(*site), ..failure.clone() }),
                None => Ok(TopLevel::Unit(Box::new(unit))),
            }
        })
    }

    /// Lends an expander for code in the namespace. A failure with no place of its own is put at `site`.
    pub(crate) fn expanding<T>(
        &mut self,
        namespace: Gc<Namespace>,
        file: &File,
        site: Site,
        body: impl FnOnce(&mut Expander) -> Result<T, Failure>,
    ) -> Outcome<T> {
        let mut running = Running::new(self);
        let result = body(&mut Expander::new(&mut running, namespace.home(), file.clone()));
        running.finish()?;
        result.map_err(|failure| failure.located(site, file.as_deref()).into())
    }

    pub(crate) fn run_unit(
        &mut self,
        unit: &Unit,
        namespace: Gc<Namespace>,
        builtin: Option<&'static Builtin>,
    ) -> Outcome {
        let closure = compile(self, unit, namespace, builtin);
        self.apply(closure, &[])
    }

    /// A value as code, for `eval` and its kin.
    pub(crate) fn code_of(&mut self, value: Value) -> Outcome<Code> {
        let code = self.heap.code_of(value, Site::default(), &Origins::default());
        code.map_err(|failure| failure.located(Site::default(), None).into())
    }

    /// The function that is the body of a macro.
    fn transformer(&mut self, definition: &Arc<Macro>) -> Outcome {
        let address = Arc::as_ptr(definition).addr();
        if let Some((_, function)) = self.transformers.get(&address) {
            return Ok(*function);
        }
        let (Transformer::Procedure(unit) | Transformer::Renaming(unit)) = &definition.transformer else {
            return Ok(Value::Nil);
        };
        // A macro can outlive the sandbox or the thread that defined it. It then gets no rights.
        let namespace = self.namespace(unit.home).unwrap_or_else(|| self.new_namespace("", super::Role::Sandbox, None));
        let function = self.run_unit(unit, namespace, None)?;
        self.transformers.insert(address, (definition.clone(), function));
        Ok(function)
    }

    fn transform(
        &mut self,
        definition: &Arc<Macro>,
        call: &Code,
        renaming: Option<Renaming>,
    ) -> Outcome<Result<Code, Failure>> {
        let function = self.transformer(definition)?;
        self.check_length(call.size as usize * 4)?;
        let mut origins = Origins::default();
        let whole = self.heap.value_of(call, Some(&mut origins));
        let arguments = match renaming {
            Some(renaming) => [whole].into_iter().chain(self.renaming_functions(renaming, call.site)).collect(),
            None => whole.items()?.skip(1).collect::<Vec<_>>(),
        };
        let result = self.pinned(&origins.values, |vm| vm.apply(function, &arguments))?;
        Ok(self.heap.code_of(result, call.site.generated(), &origins))
    }

    /// `rename` and `compare?`.
    fn renaming_functions(&mut self, renaming: Renaming, site: Site) -> [Value; 2] {
        let mark = renaming.mark.clone();
        let rename = Extern::shared("rename", move |vm, arguments| {
            Fault::check_count((1, Some(1)), arguments.len())?;
            let Value::Symbol(ident) = arguments[0] else { return Err(Fault::expected("symbol", arguments[0])) };
            let renamed = Code::new(site, Datum::Symbol(ident.marked(&mark)));
            Ok(vm.heap.value_of(&renamed, Some(&mut Origins::default())))
        });
        let compare = Extern::shared("compare?", move |_, arguments| {
            Fault::check_count((2, Some(2)), arguments.len())?;
            Ok(matches!(arguments, [Value::Symbol(a), Value::Symbol(b)] if renaming.same_binding(a, b)).into())
        });
        [rename, compare].map(|function| Value::Extern(self.heap.add(function)))
    }
}

impl<'a> Running<'a> {
    pub(crate) fn new(vm: &'a mut Vm) -> Running<'a> {
        Running { vm, fault: None }
    }

    pub(crate) fn finish(self) -> Outcome<()> {
        self.fault.map_or(Ok(()), Err)
    }

    fn attempt<T>(&mut self, body: impl FnOnce(&mut Vm) -> Outcome<T>) -> Result<T, Failure> {
        let result = self.fault.take().map_or_else(|| self.vm.attempt(body), Err);
        let error = match result {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(condition)) => condition.error.borrow().clone(),
            Err(fault) => self.fault.insert(fault).unstoppable_error(),
        };
        Err(Failure::new(ProblemKind::Expansion, error))
    }

    fn meaning(&mut self, home: Home, name: &str) -> Option<Meaning> {
        let namespace = self.vm.namespace(home)?;
        self.vm.meaning(namespace, name).ok()?
    }
}

impl Environment for Running<'_> {
    fn find_macro(&mut self, home: Home, name: &str) -> Result<Option<Arc<Macro>>, Failure> {
        let linked = match self.vm.namespace(home).filter(|_| self.vm.sandbox.is_some()) {
            Some(namespace) => self.attempt(|vm| vm.link(namespace, name, true))?,
            None => None,
        };
        Ok(match linked.map(Meaning::Global).or_else(|| self.meaning(home, name)) {
            Some(Meaning::Global(global)) => match global.known_value() {
                Some(Value::Macro(object)) => Some(object.definition.clone()),
                _ => None,
            },
            Some(Meaning::Builtin(builtin)) if builtin.name != name => crate::expand::builtin_macro(builtin.name),
            _ => None,
        })
    }

    fn is_defined(&mut self, home: Home, name: &str) -> bool {
        matches!(self.meaning(home, name), Some(Meaning::Global(_) | Meaning::Attached(_)))
    }

    fn transform(&mut self, definition: &Arc<Macro>, call: &Code, renaming: Option<Renaming>) -> Result<Code, Failure> {
        self.attempt(|vm| vm.transform(definition, call, renaming))?
    }

    fn charge(&mut self, work: usize) -> Result<(), Failure> {
        // A node of expanded code takes several times the memory that a step stands for.
        let steps = if self.vm.sandbox.is_some() { 4 * work } else { work };
        self.attempt(|vm| vm.spend(steps))
    }

    fn fresh(&mut self) -> u64 {
        self.vm.family.fresh_name()
    }
}
