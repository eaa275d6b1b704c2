//! What a function must be like when something other than the program calls or supplies it.

use autolive_base::{Code, Db, Diagnostic};
use autolive_ir::Symbol;
use autolive_vm::bytecode::{Callee, Op};
use autolive_vm::service::Service;
use rustc_hash::FxHashSet;

use crate::decl::{Decl, Place};
use crate::items::{own_instance, result_type, signature};
use crate::kernels::{auto_type, host_signature, is_host};
use crate::program::implicit_main;
use crate::unit::{Build, Part, Unit, exposed_code};

pub(crate) fn check<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Option<Diagnostic<Place<'db>>> {
    let (name, shape) = (decl.name(db), decl.shape(db));
    let function = shape.function()?;
    let has_any = |attributes: &[&str]| attributes.iter().any(|attribute| shape.has_attribute(attribute));
    let is_main = name == "main" && implicit_main(db).is_some_and(|main| main.decl(db) == decl);
    let (is_run, is_linked) = (is_main || has_any(&["test", "on_fault"]), has_any(&["import", "export", "interrupt"]));
    let (code, problem) = match () {
        () if has_any(&["host"]) && !is_host(db, decl) => (
            Code::Attribute,
            "is called by kernels, so it must be at the top level, outside any `#if`, with no namesake",
        ),
        () if has_any(&["host"]) && !fits_kernels(db, decl) => (
            Code::Attribute,
            "is called by kernels, so its types must be written as `i64`, `double` or `bool`, or for a parameter `[]double`",
        ),
        () if !is_run && !is_linked && !has_any(&["host"]) => return None,
        () if is_run && (function.receiver.is_some() || !function.params.is_empty()) => {
            (Code::Arguments, "is run with no arguments, so it can have no parameters")
        }
        () if own_instance(db, decl).has_error(db) => {
            (Code::Attribute, "is used from outside the program, so it cannot be generic")
        }
        () if function.has_body && has_any(&["import"]) => {
            (Code::Attribute, "is supplied by the firmware, so it can have no body")
        }
        () if !function.has_body && !is_main && !has_any(&["import"]) => (Code::Undefined, "has no body"),
        () if has_any(&["interrupt"]) => return check_interrupt(db, decl),
        () => return None,
    };
    Some(Diagnostic::new(code, decl.place(), format!("`{name}` {problem}")))
}

fn fits_kernels<'db>(db: &'db dyn Db, host: Decl<'db>) -> bool {
    let own = own_instance(db, host);
    let types = signature(db, own).params.iter().map(|param| param.ty).chain([result_type(db, own)]);
    host_signature(db, host)
        .is_some_and(|it| types.eq(it.params.into_iter().chain([it.result]).map(|ty| auto_type(db, ty))))
}

/// It may break into the allocator or the loader, so it can use neither. Letting go of a value is harmless as long as
/// it reaches no variable that could hold one from the heap.
fn check_interrupt<'db>(db: &'db dyn Db, handler: Decl<'db>) -> Option<Diagnostic<Place<'db>>> {
    let start = Unit::new(db, Part::Function(own_instance(db, handler)));
    let (mut seen, mut work) = (FxHashSet::from_iter([start]), vec![(start, handler)]);
    let (mut frees, mut holder) = (false, None);
    while let Some((unit, caller)) = work.pop().filter(|_| seen.len() < crate::diagnostics::MAX_INSTANCES) {
        let (fragment, culprit) = (exposed_code(db, unit, Build::Small), unit.decl(db).unwrap_or(caller));
        frees |= unit.is_deallocator(db);
        for symbol in fragment.symbols.iter().filter(|_| !unit.is_deallocator(db)) {
            symbol.each(&mut |symbol| match *symbol {
                Symbol::Code(callee) if seen.insert(callee) => work.push((callee, culprit)),
                Symbol::Variable(own) if own.variable(db).is_some_and(|own| own.releaser(db).is_some()) => {
                    holder.get_or_insert(culprit);
                }
                _ => {}
            });
        }
        let sleeps = fragment.code.insts().any(|inst| matches!(inst.op, Op::Call(Callee::Service(Service::Sleep), ..)));
        let (deed, culprit) = match holder {
            _ if sleeps => ("sleep", culprit),
            _ if fragment.symbols.contains(&Symbol::HeapStart) => ("use the heap", culprit),
            Some(holder) if frees => ("use the heap", holder),
            _ => continue,
        };
        let message = format!("`{}` runs in an interrupt, so it may not {deed}", handler.name(db));
        let mut diagnostic = Diagnostic::new(Code::Attribute, handler.place(), message);
        if culprit != handler {
            diagnostic.label(culprit.place(), "it calls this, which does");
        }
        return Some(diagnostic);
    }
    None
}
