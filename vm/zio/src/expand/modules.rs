//! The forms of modules and packages.

use smol_str::SmolStr;

use super::{Expanded, Expander, Expr, Failure, Form, Kind, Place, headed, items, name};
use crate::analysis::{DefinitionKind, Directive};
use crate::builtins::{Builtin, reserved, special};
use crate::code::{Code, Datum, Ident, Shape, Site};

pub(super) static FORMS: &[Builtin] = &[
    reserved("(module name e...)", "Runs the body in a scope of its own. :export [name...] may come first.", module),
    reserved("(require module option...)", "Loads a module once and binds its exports. Options: :as, :refer.", require),
    reserved("(export name...)", "Adds to the exports of the enclosing module.", |this, form| {
        let symbols = form.operands.iter().flat_map(|item| item.sequence().unwrap_or(std::slice::from_ref(item)));
        let names = located(symbols)?;
        this.notes.directives.push(Directive::Export(names.clone()));
        Ok(this.in_namespace(form.site, "%export", vec![strings(form.site, names.iter().map(|(name, _)| name))]))
    }),
    reserved("(defpackage name clause...)", "Defines a package. Clauses: :use, :export, :import.", defpackage),
    special("(in-package name)", "Sends the later top-level definitions of the file to a package.", |this, form| {
        let package = name(&form.operands[0])?;
        this.notes.directives.push(Directive::InPackage(package.clone()));
        Ok(this.in_namespace(form.site, "%in-package", vec![Expr::quoted(&form.operands[0])]))
    }),
];

/// The parts of a `(module ...)`.
pub(crate) struct ModuleForm<'a> {
    pub(crate) name: &'a SmolStr,
    pub(crate) exports: Vec<(SmolStr, u32)>,
    pub(crate) body: &'a [Code],
}

impl ModuleForm<'_> {
    /// `None` if the code is not a module.
    pub(crate) fn of(code: &Code) -> Result<Option<ModuleForm<'_>>, Failure> {
        let Some([label, rest @ ..]) = code.operands_of("module") else { return Ok(None) };
        let (exports, body) = match rest {
            [key, names, body @ ..] if key.keyword() == Some("export") => (located(items(names, "names")?)?, body),
            body => (Vec::new(), body),
        };
        Ok(Some(ModuleForm { name: name(label)?, exports, body }))
    }
}

fn located<'a>(symbols: impl IntoIterator<Item = &'a Code>) -> Result<Vec<(SmolStr, u32)>, Failure> {
    symbols.into_iter().map(|symbol| Ok((name(symbol)?.clone(), symbol.site.at))).collect()
}

fn strings<'a>(site: Site, names: impl IntoIterator<Item = &'a SmolStr>) -> Expr {
    let items = names.into_iter().map(|name| Code::new(site, Datum::Str(name.clone())));
    Expr::constant(site, Datum::Group(Shape::Vector, items.collect()))
}

fn module(this: &mut Expander, form: &Form) -> Expanded {
    if let Some(module) = ModuleForm::of(form.code)? {
        this.note_definition(module.name, form.operands[0].site, DefinitionKind::Module, None);
        if this.enters_modules {
            this.open_scope(form.site);
            return Ok(this.body(form.site, module.body, None));
        }
    }
    Ok(Kind::Module(form.code.clone()).at(form.site))
}

fn require(this: &mut Expander, form: &Form) -> Expanded {
    let (module, mut alias, mut refer) = (&form.operands[0], None, None);
    for option in form.operands[1..].chunks(2) {
        match (option[0].keyword(), option.get(1)) {
            (Some("as"), Some(symbol)) => alias = located([symbol])?.pop(),
            (Some("refer"), Some(names)) => refer = Some(located(items(names, "names")?)?),
            _ => return Err(Failure::invalid(&option[0], ":as name or :refer [name...]")),
        }
    }
    let site = form.site;
    let arguments = vec![
        Expr::quoted(module),
        Expr::constant(site, alias.as_ref().map_or(Datum::Nil, |(alias, _)| Datum::Str(alias.clone()))),
        refer.as_ref().map_or_else(|| Expr::nil(site), |names| strings(site, names.iter().map(|(name, _)| name))),
    ];
    this.notes.directives.push(Directive::Require {
        module: name(module)?.clone(),
        node: module.site.at,
        alias,
        refer,
    });
    Ok(this.in_namespace(site, "%require", arguments))
}

fn defpackage(this: &mut Expander, form: &Form) -> Expanded {
    const EXPECTED: &str = "(:use package...), (:export name...) or (:import package name...)";
    let (package, site) = (name(&form.operands[0])?, form.site);
    let (mut uses, mut exports, mut imports) = (Vec::new(), Vec::new(), Vec::new());
    for clause in &form.operands[1..] {
        let (key, rest) = headed(clause, EXPECTED)?;
        let mut names = located(rest)?.into_iter().map(|(name, _)| name);
        match key.keyword() {
            Some("use") => uses.extend(names),
            Some("export") => exports.extend(names),
            Some("import") => {
                let from = names.next().ok_or_else(|| Failure::invalid(clause, EXPECTED))?;
                imports.extend(names.map(|name| (from.clone(), name)));
            }
            _ => return Err(Failure::invalid(clause, EXPECTED)),
        }
    }
    let arguments = vec![
        Expr::constant(site, Datum::Keyword(package.clone())),
        strings(site, &uses),
        strings(site, &exports),
        strings(site, imports.iter().flat_map(|(from, name)| [from, name])),
    ];
    this.note_definition(package, form.operands[0].site, DefinitionKind::Package, None);
    this.notes.directives.push(Directive::Package { name: package.clone(), uses, exports, imports });
    Ok(this.in_namespace(site, "%defpackage", arguments))
}

impl Expander<'_> {
    /// A call of an internal builtin, with the namespace of this code as its first argument.
    pub(super) fn in_namespace(&self, site: Site, builtin: &'static str, mut arguments: Vec<Expr>) -> Expr {
        arguments.insert(0, Kind::Namespace(self.home).at(site));
        Expr::builtin(site, builtin, arguments)
    }

    /// Notes a call that brings in definitions which cannot be seen here.
    pub(super) fn note_loading(&mut self, head: &Ident, site: Site, operands: &[Code]) {
        let directive = match (&*head.name, operands.first()) {
            ("eval", _) => Directive::Eval,
            ("load", Some(operand)) => match &operand.datum {
                Datum::Str(path) => Directive::Load { path: Some(path.to_string()), node: operand.site.at },
                _ => Directive::Load { path: None, node: site.at },
            },
            _ => return,
        };
        if matches!(self.nearest(head), Place::Global(..)) {
            self.notes.directives.push(directive);
        }
    }
}
