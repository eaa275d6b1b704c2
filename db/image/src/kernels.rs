//! Which of a file's hinted functions are kernels, and why the others are not.

use autolive_auto::Kernels;
use autolive_base::{Code, Db, Diagnostic, File, TextRange};
use autolive_kernel::{IssueCode, Program, Signature, analyse, missing, own_flaws};
use autolive_zio_db::{Function, function_named, hinted_functions};
use rustc_hash::FxHashMap;

/// The stable summary for a function of the entry file, and whether it is eligible.
pub fn summary(db: &dyn Db, name: &str, edition: Option<&str>) -> (String, bool) {
    let Some(function) = function_named(db, db.project().entry(db), name) else {
        let entry = if name.contains('/') { name.to_owned() } else { format!("user/{name}") };
        return (missing(&entry, ()).to_string(), false);
    };
    analyse(&Kernels(db), &function, edition)
        .map_or_else(|report| (report.to_string(), false), |graph| (graph.to_string(), true))
}

#[derive(Default, PartialEq, Eq)]
pub struct Verdicts {
    /// The name of each hinted function, with its signature if it is eligible.
    pub functions: Vec<(TextRange, Option<Signature>)>,
    pub warnings: Vec<Diagnostic>,
}

/// All its functions are judged in one walk, since they often call each other.
#[salsa::tracked]
pub fn verdicts(db: &dyn Db, file: File) -> Verdicts {
    let (program, mut verdicts) = (Kernels(db), Verdicts::default());
    let mut hinted = hinted_functions(db, file).to_vec();
    hinted.retain(|function| program.import(function).is_none());
    let mut callers: FxHashMap<_, Vec<_>> = hinted.iter().map(|&function| (function, Vec::new())).collect();
    let (mut pending, mut flawed) = (hinted.clone(), Vec::new());
    while let Some(function) = pending.pop() {
        let Some(checked) = function.checked(db) else { continue };
        for callee in checked.calls.iter().map(|call| call.callee).filter(|callee| program.import(callee).is_none()) {
            pending.extend((!callers.contains_key(&callee)).then_some(callee));
            callers.entry(callee).or_default().push(function);
        }
        let flaws = own_flaws(&program, checked);
        flawed.extend(flaws.first().map(|first| (function, (function, first.clone()))));
        for flaw in flaws.iter().filter(|_| function.decl(db).file(db) == file) {
            let warning = Diagnostic::new(Code::NotKernel, function.span(db, flaw.node), &flaw.message);
            verdicts.warnings.push_mut(warning).help(format!("`{}` is not a kernel: {}", function.name(db), flaw.code));
        }
    }

    // For each function that is not eligible, a flaw that it reaches. Its own comes first.
    let mut causes: FxHashMap<Function, _> = flawed.iter().cloned().collect();
    while let Some((function, cause)) = flawed.pop() {
        for &caller in &callers[&function] {
            causes.entry(caller).or_insert_with(|| flawed.push_mut((caller, cause.clone())).1.clone());
        }
    }
    for function in hinted {
        let (name, cause) = (function.name_span(db), causes.get(&function));
        if let Some((culprit, flaw)) = cause.filter(|(culprit, _)| *culprit != function) {
            let message = format!("`{}` reaches `{}`, which is not a kernel", function.name(db), culprit.name(db));
            let warning = verdicts.warnings.push_mut(Diagnostic::new(Code::NotKernel, name, message));
            warning.label(culprit.span(db, flaw.node), &flaw.message);
            warning.help(format!("`{}` is not a kernel: {}", function.name(db), IssueCode::CallClosure));
        }
        let signature = function.declared(db).as_ref().filter(|_| cause.is_none()).and_then(|it| it.signature());
        verdicts.functions.push((name.range, signature));
    }
    verdicts
}

/// Those of the language, and then the warnings about kernels in forms that have no error.
#[salsa::tracked(returns(deref))]
pub(crate) fn zio_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let mut all = autolive_zio_db::file_diagnostics(db, file).to_vec();
    let form = |it: &Diagnostic| autolive_zio_db::index::declaration_at(db, file, it.place.range.start());
    let wrong: rustc_hash::FxHashSet<_> = all.iter().filter(|it| it.is_error()).map(form).collect();
    all.extend(verdicts(db, file).warnings.iter().filter(|it| wrong.is_empty() || !wrong.contains(&form(it))).cloned());
    all.sort_by_key(|diagnostic| diagnostic.place.range.start());
    all.dedup();
    all
}
