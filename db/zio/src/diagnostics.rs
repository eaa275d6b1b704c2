//! What is wrong with a file: its syntax, its forms, its imports, and the names and calls in it.

use autolive_base::{Code, Db, Diagnostic, File, closest, file_problems, imports_first};
use autolive_zio::analysis::{Definition, DefinitionKind, Directive, ProblemKind, Use, builtin, builtins};
use rustc_hash::FxHashSet;

use crate::Name;
use crate::decl::{Decl, declarations, parse};
use crate::modules::{Module, files, find_module, global_files, imported_files, loaded_file, module_path, start_of};
use crate::names::{Definer, Depth, Meaning, Resolver, is_assigned, resolve, table};

/// A declaration and a form in it.
type Place<'db> = (Decl<'db>, u32);

/// In the order of the text.
#[salsa::tracked(returns(deref))]
pub fn file_diagnostics(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let mut all = file_problems(db, file, &parse(db, file).errors);
    let verdicts = || declarations(db, file).iter().map(|&decl| verdict(db, decl));
    let found = verdicts().flat_map(|verdict| &verdict.diagnostics);
    all.extend(found.map(|diagnostic| diagnostic.clone().map(|(decl, node)| decl.span(db, node))));
    let is_unbound = |diagnostic: &Diagnostic| diagnostic.code == Code::UnknownName;
    if all.iter().any(is_unbound)
        && (verdicts().any(|verdict| verdict.is_opaque) || is_open_ended(db, start_of(db, file)))
    {
        all.iter_mut().filter(|it| is_unbound(it)).for_each(|diagnostic| diagnostic.code = Code::PerhapsUnbound);
    }
    all.sort_by_key(|diagnostic| diagnostic.place.range.start());
    all.dedup();
    all
}

/// Whether the program may define names in ways that only a run can tell.
#[salsa::tracked(returns(copy))]
fn is_open_ended(db: &dyn Db, start: File) -> bool {
    let directives = files(db, start).iter().flat_map(|&file| &table(db, file, Depth::Expanded).directives);
    directives.map(|it| &it.directive).any(|directive| match directive {
        Directive::Load { .. } => loaded_file(db, directive).is_none_or(|file| !global_files(db).contains(&file)),
        other => *other == Directive::Eval,
    })
}

#[derive(Default, PartialEq, Eq, salsa::SalsaValue)]
struct Verdict<'db> {
    diagnostics: Vec<Diagnostic<Place<'db>>>,
    dependencies: Vec<Decl<'db>>,
    /// Whether it is a macro call that could not be expanded, and so may define anything.
    is_opaque: bool,
}

/// The declarations that this one names.
pub fn dependencies<'db>(db: &'db dyn Db, decl: Decl<'db>) -> &'db [Decl<'db>] {
    &verdict(db, decl).dependencies
}

#[salsa::tracked]
fn verdict<'db>(db: &'db dyn Db, decl: Decl<'db>) -> Verdict<'db> {
    let (analysis, mut judge) = (decl.analysis(db), Judge { db, decl, verdict: Verdict::default(), is_blind: false });
    for problem in &analysis.problems {
        let code = match problem.kind {
            ProblemKind::BadForm => Code::Form,
            ProblemKind::Arguments => Code::Arguments,
            ProblemKind::Expansion => Code::Expansion,
        };
        judge.verdict.is_opaque |= code == Code::Expansion && !decl.is_plain(db);
        judge.report(code, problem.node, &problem.message);
    }
    analysis.directives.iter().for_each(|directive| judge.check_directive(directive));
    analysis.uses.iter().filter(|used| !used.is_quoted).for_each(|used| judge.check_use(used));
    let (Judge { mut verdict, is_blind, .. }, mut seen) = (judge, FxHashSet::default());
    verdict.dependencies.retain(|&dependency| seen.insert(dependency));
    // After a syntax error the form is a guess, and so is whatever was found wrong with it.
    if is_blind || decl.is_broken(db) {
        verdict.diagnostics.clear();
    }
    verdict
}

struct Judge<'db> {
    db: &'db dyn Db,
    decl: Decl<'db>,
    verdict: Verdict<'db>,
    /// Whether it calls a macro that expansion could not see, and so has had data taken for code.
    is_blind: bool,
}

fn count_text(least: usize, most: Option<usize>) -> String {
    match most {
        None => format!("at least {least} argument{}", if least == 1 { "" } else { "s" }),
        Some(most) if most == least => format!("{least} argument{}", if least == 1 { "" } else { "s" }),
        Some(most) => format!("{least} to {most} arguments"),
    }
}

impl<'db> Judge<'db> {
    fn report(&mut self, code: Code, node: u32, message: impl Into<String>) -> &mut Diagnostic<Place<'db>> {
        self.verdict.diagnostics.push_mut(Diagnostic::new(code, (self.decl, node), message))
    }

    fn resolver(&self) -> Resolver<'db> {
        Resolver { db: self.db, scope: self.decl.scope(self.db), depth: Depth::Expanded }
    }

    fn check_directive(&mut self, directive: &Directive) {
        let (db, file, resolver) = (self.db, self.decl.file(self.db), self.resolver());
        match directive {
            Directive::Require { module: name, node, refer, .. } => {
                let Some(module) = find_module(db, file, name) else {
                    let diagnostic = self.report(Code::Import, *node, format!("cannot find the module `{name}`"));
                    diagnostic.help(format!(
                        "it would be the file `{}`, beside the program or in ZIO_PATH",
                        module_path(name)
                    ));
                    return;
                };
                let is_circular =
                    || imports_first(module.file, |file| imported_files(db, file).iter().copied()).contains(&file);
                if module.inner.is_empty() && self.decl.is_plain(db) && self.decl.head(db) == "require" && is_circular()
                {
                    self.report(Code::Cycle, *node, format!("`{name}` requires this module in turn"));
                }
                for (own, node) in refer.iter().flatten().filter(|(own, _)| resolver.exported(&module, own).is_none()) {
                    let message = format!("the module `{name}` does not export `{own}`");
                    self.unknown(
                        Code::Import,
                        (own, *node, true),
                        message,
                        resolver.exports(&module).map(Name::as_str),
                    );
                }
            }
            Directive::Export(names) => {
                let own = Module { file, inner: resolver.scope.module(db).clone() };
                let is_module = !own.inner.is_empty() || !global_files(db).contains(&file);
                for (name, node) in
                    names.iter().filter(|(name, _)| is_module && resolver.defined(&own, None, name).is_none())
                {
                    self.report(
                        Code::UnknownName,
                        *node,
                        format!("`{name}` is exported, but this module does not define it"),
                    );
                }
            }
            _ => {}
        }
    }

    fn unknown<'a>(
        &mut self,
        code: Code,
        (name, node, is_written): (&str, u32, bool),
        message: String,
        names: impl Iterator<Item = &'a str>,
    ) {
        let (place, meant) = ((self.decl, node), closest(name, names));
        let diagnostic = self.report(code, node, message);
        match meant {
            _ if !is_written => _ = diagnostic.help("it is in the code that this macro gives"),
            Some(meant) if name.strip_prefix('@') == Some(meant) => {
                let call = format!("(deref {meant})");
                diagnostic.help(format!("Zio has no `@`; write `{call}`")).fix(place, call);
            }
            Some(meant) => _ = diagnostic.help(format!("did you mean `{meant}`?")).fix(place, meant),
            None => {}
        }
    }

    fn check_use(&mut self, used: &Use) {
        let (db, name) = (self.db, &used.name);
        match resolve(db, Decl::of(used.from).scope(db), name.clone(), Depth::Expanded) {
            Meaning::Defined(own, definers) => self.check_defined(used, own, definers),
            Meaning::Free if let Some(found) = builtin(name) => self.check_count(used, &[(found.min, found.max)], None),
            // An assignment makes the variable if there is none.
            Meaning::Free if used.is_optional || is_assigned(db, self.decl.file(db), name) => {}
            Meaning::Free => {
                let (locals, globals) = (
                    self.decl.analysis(db).locals.iter().map(|local| local.name.as_str()),
                    self.resolver().candidates(),
                );
                let names = locals.chain(globals.iter().map(Name::as_str)).chain(builtins().map(|it| it.name));
                self.unknown(
                    Code::UnknownName,
                    (name, used.node, used.is_written),
                    format!("cannot find `{name}`"),
                    names,
                );
            }
            Meaning::Ambiguous(first, second) => {
                let diagnostic = self.report(
                    Code::AmbiguousName,
                    used.node,
                    format!("both `{first}` and `{second}` export `{name}`"),
                );
                diagnostic.help(format!("write its package in front, as in `{first}/{name}`"));
            }
            Meaning::Alias(_) | Meaning::Broken => {}
        }
    }

    fn check_defined(&mut self, used: &Use, name: &Name, definers: &[Definer<'db>]) {
        let db = self.db;
        self.verdict.dependencies.extend(definers.iter().map(|it| it.decl));
        let definitions = definers.iter().filter(|it| it.binds()).flat_map(|&Definer { decl, .. }| {
            decl.interface(db)
                .definitions
                .iter()
                .filter(|it| it.name == *name)
                .map(move |definition| (decl, definition))
        });
        let (definitions, hidden): (Vec<(Decl, &Definition)>, _) = (definitions.collect(), builtin(&used.name));
        let Some(&(definer, first)) = definitions.first().filter(|_| used.arguments.is_some() && !used.is_macro) else {
            return;
        };
        if definitions.iter().all(|(_, definition)| definition.kind == DefinitionKind::Macro) && hidden.is_none() {
            let is_early = !definitions.iter().any(|(decl, _)| *decl == self.decl || decl.precedes(db, self.decl));
            self.is_blind |= !is_early;
            self.verdict.is_opaque |= !is_early && !self.decl.is_plain(db);
            let diagnostic =
                self.report(Code::Form, used.node, format!("the macro `{name}` is used above its definition"));
            diagnostic.label((definer, first.node), "it is defined here");
            return;
        }
        let counts = |(_, it): &(_, &Definition)| {
            it.params.as_ref().map_or((0, None), |it| (it.names.len(), it.rest.is_none().then_some(it.names.len())))
        };
        let allowed: Vec<_> = definitions.iter().map(counts).chain(hidden.map(|it| (it.min, it.max))).collect();
        self.check_count(used, &allowed, Some((definer, first.node)));
    }

    fn check_count(&mut self, used: &Use, allowed: &[(usize, Option<usize>)], defined: Option<Place<'db>>) {
        let Some(given) = used.arguments.filter(|_| !used.is_macro).map(|given| given as usize) else { return };
        let fits = |&(least, most): &(usize, Option<usize>)| least <= given && most.is_none_or(|most| given <= most);
        if !allowed.iter().any(fits) && !is_assigned(self.db, self.decl.file(self.db), &used.name) {
            let message = format!("`{}` takes {}, not {given}", used.name, count_text(allowed[0].0, allowed[0].1));
            let diagnostic = self.report(Code::Arguments, used.node, message);
            defined.inspect(|&place| _ = diagnostic.label(place, "it is defined here"));
        }
    }
}
