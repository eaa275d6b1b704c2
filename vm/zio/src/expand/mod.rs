//! Expands macros and resolves names. Running and analysis both use this; they differ only in their `Environment`.
//!
//! A malformed part is recorded and becomes `Kind::Fail`, and expansion goes on.

mod binding;
mod control;
mod failure;
mod forms;
mod macros;
mod modules;
mod objects;
mod quote;
mod rules;
mod scope;
mod sugar;
mod tree;

use std::sync::Arc;

use smol_str::SmolStr;

pub(crate) use self::failure::Failure;
pub(crate) use self::macros::{Macro, Renaming, Rewrite, Transformer};
pub(crate) use self::modules::ModuleForm;
pub(crate) use self::scope::{Place, Reference, Role, ScopeId, Scopes, Target, Variable, VariableId};
pub(crate) use self::sugar::builtin_macro;
pub(crate) use self::tree::{Clause, Expr, Kind, Unit};
use crate::analysis::{Definition, Directive};
use crate::builtins::{self, Body, Builtin};
use crate::code::{Code, Datum, Home, Ident, Shape, Site};
use crate::deep;
use crate::source::SourceFile;

pub(crate) static TABLES: [&[Builtin]; 6] =
    [forms::FORMS, control::FORMS, modules::FORMS, objects::FORMS, macros::FORMS, sugar::MACROS];

/// What a `catch` clause binds.
const CAUGHT: [&str; 2] = ["*condition*", "*error*"];
/// The steps of expansion for one top-level form.
const MAX_WORK: usize = 4_000_000;

/// The globals around the code, and the means to run a macro's body.
pub(crate) trait Environment {
    /// The macro that the program has given this name.
    fn find_macro(&mut self, home: Home, name: &str) -> Result<Option<Arc<Macro>>, Failure>;
    /// Whether the program is known to have a global of this name.
    fn is_defined(&mut self, home: Home, name: &str) -> bool;
    /// Runs the body of a macro on a call.
    fn transform(&mut self, definition: &Arc<Macro>, call: &Code, renaming: Option<Renaming>) -> Result<Code, Failure>;
    /// Accounts for work. A failure ends the expansion.
    fn charge(&mut self, work: usize) -> Result<(), Failure>;
    /// A number for a generated name.
    fn fresh(&mut self) -> u64;
}

/// How many operands a `recur` takes here. `None` outside tail position.
type Tail = Option<usize>;
type Expanded = Result<Expr, Failure>;

/// A use of a special form, with as many operands as its signature allows.
pub(crate) struct Form<'a> {
    code: &'a Code,
    site: Site,
    operands: &'a [Code],
    tail: Tail,
}

pub(crate) type Expand = fn(&mut Expander, &Form) -> Expanded;

pub(crate) struct Expander<'e> {
    environment: &'e mut dyn Environment,
    home: Home,
    file: Option<Arc<SourceFile>>,
    pub(crate) scopes: Scopes,
    pub(crate) references: Vec<Reference>,
    /// Global macros whose definitions are expanded but have not run.
    staged: Vec<(Home, SmolStr, Arc<Macro>)>,
    pub(crate) notes: Notes,
    /// Whether to expand the body of a `module` now, for its notes, though a run does so form by form.
    pub(crate) enters_modules: bool,
    scope: ScopeId,
    /// The conditional forms that are open.
    branches: u32,
    /// The `try` bodies that are open.
    guards: u32,
    depth: u32,
    work: usize,
    is_halted: bool,
    method: Option<objects::Method>,
}

/// What the expander saw on its way.
#[derive(Default)]
pub(crate) struct Notes {
    /// Each with whether a `try` is around it.
    pub(crate) failures: Vec<(Site, Failure, bool)>,
    pub(crate) definitions: Vec<Definition>,
    pub(crate) directives: Vec<Directive>,
    /// Whether a top-level `defn` has a hint on its name or on a parameter.
    pub(crate) has_hints: bool,
    /// The heads of the calls of global macros, with their operand counts.
    pub(crate) macro_uses: Vec<(Site, Home, SmolStr, u32)>,
    /// The free symbols of templates.
    pub(crate) quoted: Vec<(Site, SmolStr)>,
    /// Each macro call and what it became. Kept only if this is `Some` to begin with.
    pub(crate) expansions: Option<Vec<(Code, Code)>>,
}

enum Head {
    Special(&'static Builtin, Expand),
    Macro(Arc<Macro>),
    Function,
}

const ROOT: ScopeId = ScopeId(0);

impl<'e> Expander<'e> {
    pub(crate) fn new(environment: &'e mut dyn Environment, home: Home, file: Option<Arc<SourceFile>>) -> Expander<'e> {
        let mut expander = Expander {
            environment,
            home,
            file,
            scopes: Scopes::default(),
            references: Vec::new(),
            staged: Vec::new(),
            notes: Notes::default(),
            enters_modules: false,
            scope: ROOT,
            branches: 0,
            guards: 0,
            depth: 0,
            work: 0,
            is_halted: false,
            method: None,
        };
        expander.open_scope(Site::default());
        expander
    }

    pub(crate) fn unit(&mut self, code: &Code) -> Unit {
        let body = self.expr(code, None);
        self.close_unit(body, 0)
    }

    /// Expands a macro call once. `None` if the code is not one.
    pub(crate) fn step(&mut self, code: &Code) -> Result<Option<Code>, Failure> {
        match self.head(code)? {
            Head::Macro(definition) => self.apply(&definition, code).map(Some),
            Head::Special(..) | Head::Function => Ok(None),
        }
    }

    /// Expands until the code is not a macro call.
    pub(crate) fn steps(&mut self, code: &Code) -> Result<Code, Failure> {
        self.settle(code).map(|(code, _)| code)
    }

    fn settle(&mut self, code: &Code) -> Result<(Code, Head), Failure> {
        const MAX_STEPS: usize = 10_000;
        let mut code = code.clone();
        for _ in 0..MAX_STEPS {
            match self.head(&code)? {
                Head::Macro(definition) => code = self.apply(&definition, &code)?,
                head => return Ok((code, head)),
            }
        }
        Err(Failure::expansion(format!("still a macro call after {MAX_STEPS} expansions")))
    }

    fn expr(&mut self, code: &Code, tail: Tail) -> Expr {
        if self.is_halted {
            return Expr::nil(code.site);
        }
        let outer = (self.scope, self.branches, self.guards, self.depth);
        self.depth += 1;
        let result = deep(|| self.try_expr(code, tail));
        (self.scope, self.branches, self.guards, self.depth) = outer;
        result.unwrap_or_else(|failure| self.fail(code.site, failure))
    }

    fn fail(&mut self, site: Site, failure: Failure) -> Expr {
        let site = failure.site.unwrap_or(site);
        self.notes.failures.push((site, failure.clone(), self.guards > 0 && !self.is_halted));
        Kind::Fail(failure).at(site)
    }

    fn charge(&mut self, work: usize) -> Result<(), Failure> {
        self.work += work;
        let result = if self.depth > Code::MAX_DEPTH {
            Err(Failure::expansion(format!("the expansion nests more than {} deep", Code::MAX_DEPTH)))
        } else if self.work > MAX_WORK {
            Err(Failure::expansion("the expansion is too large"))
        } else {
            self.environment.charge(work)
        };
        self.is_halted |= result.is_err();
        result
    }

    fn try_expr(&mut self, code: &Code, tail: Tail) -> Expanded {
        self.charge(1)?;
        let (code, head) = self.settle(code)?;
        let site = code.site;
        Ok(match (&code.datum, head) {
            (Datum::Group(_, items), Head::Special(builtin, expand)) => {
                if !builtin.accepts(items.len() - 1) {
                    return Err(Failure::invalid(&code, builtin.signature));
                }
                expand(self, &Form { code: &code, site, operands: &items[1..], tail })?
            }
            (Datum::Symbol(ident), _) => self.read(ident, site, None),
            (Datum::Group(Shape::List, items), _) => match items.split_first() {
                Some((head, operands)) => self.call(site, head, operands),
                None => Expr::nil(site),
            },
            (Datum::Group(Shape::Vector, items), _) => Expr::builtin(site, "vector", self.exprs(items)),
            (Datum::Group(Shape::Map, items), _) => Expr::builtin(site, "%map", self.exprs(items)),
            _ => Expr::quoted(&code),
        })
    }

    fn exprs(&mut self, items: &[Code]) -> Vec<Expr> {
        items.iter().map(|item| self.expr(item, None)).collect()
    }

    /// Forms of which only the last is in tail position.
    fn sequence(&mut self, items: &[Code], tail: Tail) -> Vec<Expr> {
        let numbered = items.iter().enumerate();
        numbered.map(|(index, item)| self.expr(item, tail.filter(|_| index + 1 == items.len()))).collect()
    }

    fn body(&mut self, site: Site, items: &[Code], tail: Tail) -> Expr {
        Kind::Do(self.sequence(items, tail)).at(site)
    }

    fn call(&mut self, site: Site, head: &Code, operands: &[Code]) -> Expr {
        let function = match head.ident() {
            Some(ident) => {
                self.note_loading(ident, head.site, operands);
                self.read(ident, head.site, Some(operands.len() as u32))
            }
            None => self.expr(head, None),
        };
        Kind::Call(Box::new(function), self.exprs(operands)).at(site)
    }

    fn head(&mut self, code: &Code) -> Result<Head, Failure> {
        let Some([first, operands @ ..]) = code.as_list() else { return Ok(Head::Function) };
        let Some(ident) = first.ident() else { return Ok(Head::Function) };
        let builtin = builtins::find(&ident.name);
        if let Some(builtin @ Builtin { body: Body::Reserved(expand), .. }) = builtin {
            return Ok(Head::Special(builtin, *expand));
        }
        let (home, name) = match self.nearest(ident) {
            Place::Global(home, name) => (home, name),
            Place::Local(id) => {
                let variable = &mut self.scopes.variables[id.0];
                let Some(definition) = &variable.transformer else { return Ok(Head::Function) };
                variable.mentions.push((first.site, false));
                return Ok(Head::Macro(definition.clone()));
            }
        };
        let found = self.global_macro(home, &name);
        let found = match (found, builtin.filter(|builtin| builtin.is_syntax() && builtin.is_visible_from(home))) {
            (Ok(None), Some(builtin)) if !self.environment.is_defined(home, &name) => match builtin.body {
                Body::Special(expand) => return Ok(Head::Special(builtin, expand)),
                _ => Ok(builtin_macro(&name)),
            },
            (found, _) => found,
        };
        if !matches!(found, Ok(None)) {
            self.notes.macro_uses.push((first.site, home, name, operands.len() as u32));
        }
        Ok(found?.map_or(Head::Function, Head::Macro))
    }

    fn global_macro(&mut self, home: Home, name: &str) -> Result<Option<Arc<Macro>>, Failure> {
        match self.staged.iter().rfind(|staged| staged.0 == home && staged.1 == name) {
            None if home != Home::Core => self.environment.find_macro(home, name),
            staged => Ok(staged.map(|staged| staged.2.clone())),
        }
    }

    fn nearest(&self, ident: &Ident) -> Place {
        self.scopes.nearest(ident, self.scope, self.home)
    }
}

fn ident(code: &Code) -> Result<&Ident, Failure> {
    code.ident().ok_or_else(|| Failure::invalid(code, "a symbol"))
}

fn name(code: &Code) -> Result<&SmolStr, Failure> {
    code.name().ok_or_else(|| Failure::invalid(code, "a symbol or a keyword"))
}

fn items<'a>(code: &'a Code, what: &str) -> Result<&'a [Code], Failure> {
    code.sequence().ok_or_else(|| Failure::invalid(code, &format!("a list or a vector of {what}")))
}

/// The parts of a clause such as `(name x...)`.
fn headed<'a>(code: &'a Code, expected: &str) -> Result<(&'a Code, &'a [Code]), Failure> {
    code.as_list().and_then(<[Code]>::split_first).ok_or_else(|| Failure::invalid(code, expected))
}
