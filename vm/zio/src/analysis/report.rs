//! Turns what the expander saw into an `Analysis`.

use std::hash::{Hash, Hasher};

use smol_str::SmolStr;

use super::{Analysis, Local, Origin, Problem, Use};
use crate::builtins;
use crate::code::{Home, Site, is_unwritable};
use crate::expand::{Failure, Notes, Place, Reference, Role, Unit};

pub(super) fn report(origin: Origin, unit: &Unit, references: &[Reference], notes: Notes) -> Analysis {
    let plain_use = |site: Site, home, name: &SmolStr| {
        let from = match home {
            Home::User(id) => Origin(id),
            // What a builtin macro refers to cannot be wrong, and no definition of the program's changes it.
            Home::Core => return None,
        };
        (!is_unwritable(name)).then(|| Use {
            name: name.clone(),
            node: site.at,
            is_written: site.is_written,
            from,
            arguments: None,
            is_write: false,
            is_macro: false,
            is_quoted: false,
            is_optional: false,
        })
    };
    let mut uses = Vec::new();
    let mut failures: Vec<_> = notes.failures.into_iter().map(|(site, failure, _)| (site, failure)).collect();
    let mut local_uses: Vec<_> = unit.variables.iter().map(|variable| variable.mentions.clone()).collect();

    for (&Reference { site, arguments, is_write, .. }, target) in references.iter().zip(&unit.targets) {
        let candidate = target.candidates.iter().find(|id| unit.variables[id.0].role != Role::Fallback);
        match (candidate, &target.last) {
            (Some(id), _) | (None, Place::Local(id)) => {
                local_uses[id.0].push((site, is_write));
                let variable = &unit.variables[id.0];
                let call = variable.params.as_ref().filter(|_| !variable.is_assigned).zip(arguments);
                let failure =
                    call.and_then(|(params, count)| Failure::check_count(params.limits(), count as usize).err());
                failures.extend(failure.map(|failure| (site, failure)));
            }
            (None, Place::Global(home, name)) => {
                let is_optional = is_write || !target.candidates.is_empty();
                uses.extend(plain_use(site, *home, name).map(|it| Use { arguments, is_write, is_optional, ..it }));
            }
        }
    }
    for (site, home, name, count) in &notes.macro_uses {
        uses.extend(plain_use(*site, *home, name).map(|it| Use { arguments: Some(*count), is_macro: true, ..it }));
    }
    for (site, name) in notes.quoted.iter().filter(|(_, name)| builtins::find(name).is_none_or(|it| !it.is_internal()))
    {
        uses.extend(plain_use(*site, Home::User(origin.0), name).map(|it| Use { is_quoted: true, ..it }));
    }
    uses.sort_by_key(|it| it.node);
    uses.dedup();

    let variables = unit.variables.iter().zip(local_uses).filter(|(variable, _)| variable.role != Role::Fallback);
    let locals = variables.map(|(variable, mentions)| {
        let written = mentions.into_iter().filter(|(site, _)| site.is_written || !variable.site.is_written);
        let mut uses: Vec<_> = written.map(|(site, is_write)| (site.at, is_write)).collect();
        uses.sort_unstable();
        uses.dedup();
        Local {
            name: variable.ident.name.clone(),
            node: variable.site.at,
            is_written: variable.site.is_written,
            is_parameter: variable.role == Role::Parameter,
            scope: variable.scope_site.at,
            uses,
        }
    });
    let problem = |(site, failure): (Site, Failure)| Problem {
        node: site.at,
        kind: failure.kind,
        message: failure.error.message.clone(),
    };
    let mut problems: Vec<_> = failures.into_iter().map(problem).collect();
    problems.sort_by_key(|problem| problem.node);
    problems.dedup();

    let mut digest = Digest(blake3::Hasher::new());
    unit.hash(&mut digest);
    let (definitions, directives) = (notes.definitions, notes.directives);
    Analysis {
        definitions,
        uses,
        locals: locals.collect(),
        directives,
        problems,
        has_hints: notes.has_hints,
        expanded: digest.wide(),
    }
}

struct Digest(blake3::Hasher);

impl Digest {
    fn wide(&self) -> u128 {
        let mut bytes = [0; 16];
        self.0.finalize_xof().fill(&mut bytes);
        u128::from_le_bytes(bytes)
    }
}

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.wide() as u64
    }
}
