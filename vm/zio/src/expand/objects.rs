//! The forms of the object system. Each becomes calls of internal builtins, so the evaluator knows none of them.

use super::binding::Parameters;
use super::{Expanded, Expander, Expr, Failure, Form, Kind, Place, ROOT, forms, headed, ident, items, name};
use crate::analysis::{DefinitionKind, Params};
use crate::builtins::{Builtin, reserved, special};
use crate::code::{Code, Datum, Home, Ident, Mark, Shape, Site};

pub(super) static FORMS: &[Builtin] = &[
    reserved("(defclass name supers slots [(:metaclass m)])", "Defines a class, or updates it in place.", defclass),
    reserved("(defgeneric name params [doc])", "Defines a generic function.", defgeneric),
    reserved("(defmethod name [qualifier] params e...)", "Adds a method. A parameter is x or (x Class).", defmethod),
    reserved("(call-next-method x...)", "Calls the next method, by default with the same arguments.", call_next_method),
    special("(next-method-p)", "Whether call-next-method has a method to call.", |this, form| {
        let next = enclosing_method(this, form)?.next.clone();
        Ok(Expr::builtin(form.site, "some?", vec![this.read(&next, form.site.generated(), None)]))
    }),
];

/// The method whose body is being expanded.
pub(super) struct Method {
    next: Ident,
    /// The arguments as they came, whatever the body does to its parameters.
    arguments: Vec<Ident>,
    has_rest: bool,
    passes_arguments: bool,
}

/// An identifier that no other code can name.
fn private(name: &str) -> Ident {
    Ident::plain(name.into()).marked(&Mark::new(Home::Core, None))
}

fn vector(site: Site, items: Vec<Expr>) -> Expr {
    Expr::builtin(site, "vector", items)
}

impl Expander<'_> {
    /// Binds the symbol to the result of a call, whose first argument is what `look_up` finds under that name now.
    /// Unlike `def`, it does not hide a global name that a template introduced.
    fn redefine(
        &mut self,
        site: Site,
        symbol: &Code,
        look_up: &'static str,
        mut call: Expr,
        kind: DefinitionKind,
    ) -> Expanded {
        let written = ident(symbol)?;
        let ident = if self.scope == ROOT { Ident::plain(written.name.clone()) } else { written.clone() };
        let is_inherited = kind == DefinitionKind::Accessor;
        let previous = match self.nearest(&ident) {
            Place::Local(id) if is_inherited || self.scopes.variables[id.0].scope == self.scope => {
                self.read(&ident, site.generated(), None)
            }
            _ if is_inherited || self.scope == ROOT => self.in_namespace(site, look_up, vec![Expr::quoted(symbol)]),
            _ => Expr::nil(site),
        };
        if let Kind::Call(_, arguments) = &mut call.kind {
            arguments.splice(..0, [previous, Expr::quoted(symbol)]);
        }
        Ok(self.define(site, symbol, &ident, call, kind))
    }

    fn set_params(&mut self, params: Params) {
        if let Some(definition) = self.notes.definitions.last_mut().filter(|_| self.scope == ROOT) {
            definition.params = Some(params);
        }
    }
}

fn defclass(this: &mut Expander, form: &Form) -> Expanded {
    let (symbol, supers, site) = (&form.operands[0], &form.operands[1], form.site);
    let supers = this.exprs(supers.sequence().unwrap_or(std::slice::from_ref(supers)));
    let metaclass = match form.operands.get(3).map(|option| (option, option.as_list())) {
        None => Expr::nil(site),
        Some((_, Some([key, class]))) if key.keyword() == Some("metaclass") => this.expr(class, None),
        Some((option, _)) => return Err(Failure::invalid(option, "(:metaclass class)")),
    };
    let (mut slots, mut accessors) = (Vec::new(), Vec::new());
    for slot in items(&form.operands[2], "slots")? {
        let parts = slot.sequence().unwrap_or(std::slice::from_ref(slot));
        let (label, options) = parts.split_first().ok_or_else(|| Failure::invalid(slot, "a slot (name option...)"))?;
        name(label)?;
        let (mut initargs, mut initform, mut allocation) = (Vec::new(), Expr::nil(site), Expr::nil(site));
        for option in options.chunks(2) {
            match (option[0].keyword(), option.get(1)) {
                (Some("initarg"), Some(key)) => initargs.push(name(key).map(|_| Expr::quoted(key))?),
                (Some("initform"), Some(value)) => initform = forms::thunk(this, slot.site, value)?,
                (Some("allocation"), Some(value)) if matches!(value.keyword(), Some("class" | "instance")) => {
                    allocation = Expr::constant(site, Datum::Bool(value.keyword() == Some("class")));
                }
                (Some("reader" | "writer" | "accessor"), Some(function)) => {
                    accessors.push((label, &option[0], function))
                }
                (Some("type" | "documentation"), Some(_)) => {}
                _ => return Err(Failure::invalid(&option[0], "a slot option and its value")),
            }
        }
        slots.push(vector(site, vec![Expr::quoted(label), vector(site, initargs), initform, allocation]));
    }
    let call = this.in_namespace(site, "%defclass", vec![vector(site, supers), vector(site, slots), metaclass]);
    let mut steps = vec![this.redefine(site, symbol, "%own", call, DefinitionKind::Class)?];

    let class = if this.scope == ROOT { Ident::plain(ident(symbol)?.name.clone()) } else { ident(symbol)?.clone() };
    for (slot, kind, function) in accessors {
        let arguments = vec![Expr::quoted(kind), this.read(&class, site.generated(), None), Expr::quoted(slot)];
        let call = Expr::builtin(site, "%accessor", arguments);
        steps.push(this.redefine(site, function, "%visible", call, DefinitionKind::Accessor)?);
        let names = if kind.keyword() == Some("writer") { &["object", "value"][..] } else { &["object"] };
        this.set_params(Params { names: names.iter().map(|&name| name.into()).collect(), rest: None });
    }
    if steps.len() > 1 {
        steps.push(this.read(&class, site.generated(), None));
    }
    Ok(Kind::Do(steps).at(site))
}

fn defgeneric(this: &mut Expander, form: &Form) -> Expanded {
    let params = Parameters::of(&form.operands[1])?.params;
    let call = Expr::builtin(form.site, "%defgeneric", vec![Expr::quoted(&form.operands[1])]);
    let definition = this.redefine(form.site, &form.operands[0], "%own", call, DefinitionKind::Generic)?;
    this.set_params(params);
    Ok(Kind::Do(vec![definition, Expr::nil(form.site)]).at(form.site))
}

/// A method is a function that takes the next method and gives the function to call.
fn defmethod(this: &mut Expander, form: &Form) -> Expanded {
    let (symbol, site) = (&form.operands[0], form.site);
    let generic_name = ident(symbol)?;
    let generic = this.read(generic_name, symbol.site, None);
    let (qualifier, params, body) = match &form.operands[1..] {
        [key, params, body @ ..] if key.keyword().is_some() => (Expr::quoted(key), params, body),
        rest => (Expr::constant(site, Datum::Keyword("primary".into())), &rest[0], &rest[1..]),
    };
    let (mut symbols, mut specialisers) = (Vec::new(), Vec::new());
    for param in items(params, "parameters")? {
        let (symbol, specialiser) = specialised(this, param)?;
        symbols.push(symbol);
        specialisers.push(specialiser);
    }
    let parameters = Parameters::new(symbols)?;
    let (symbols, params) = (parameters.symbols.clone(), parameters.params.clone());
    specialisers.truncate(params.names.len());

    let next = private("%next");
    let next_symbol = Code::new(site.generated(), Datum::Symbol(next.clone()));
    let arguments = symbols.iter().map(|_| private("%argument")).collect();
    let outer =
        this.method.replace(Method { next, arguments, has_rest: params.rest.is_some(), passes_arguments: false });
    let factory = this.function(site, Parameters::new(vec![&next_symbol])?, |this, _| {
        let mut clause = this.function(site, parameters, |this, _| method_body(this, site, &symbols, body));
        clause.name = Some(generic_name.name.clone());
        Kind::Function(Box::new(clause), None).at(site)
    });
    this.method = outer;
    if this.scope == ROOT {
        this.note_definition(&generic_name.name, symbol.site, DefinitionKind::Method, Some(params));
    }
    let factory = Kind::Function(Box::new(factory), None).at(site);
    Ok(Expr::builtin(site, "%defmethod", vec![generic, qualifier, vector(site, specialisers), factory]))
}

/// The symbol of a parameter, and its specialiser: `nil`, a class, or a vector of the one value.
fn specialised<'a>(this: &mut Expander, param: &'a Code) -> Result<(&'a Code, Expr), Failure> {
    const EXPECTED: &str = "a parameter x, (x Class) or (x (eql value))";
    match &param.datum {
        Datum::Group(Shape::List | Shape::Vector, parts) => match &parts[..] {
            [symbol] => Ok((symbol, Expr::nil(param.site))),
            [symbol, class] if class.ident().is_some() => Ok((symbol, this.expr(class, None))),
            [symbol, test] => match headed(test, EXPECTED)? {
                (head, value @ [_]) if head.is_symbol("eql") => Ok((symbol, vector(test.site, this.exprs(value)))),
                _ => Err(Failure::invalid(param, EXPECTED)),
            },
            _ => Err(Failure::invalid(param, EXPECTED)),
        },
        _ => Ok((param, Expr::nil(param.site))),
    }
}

fn method_body(this: &mut Expander, site: Site, symbols: &[&Code], body: &[Code]) -> Expr {
    let copies = this.method.as_ref().map_or(Vec::new(), |method| method.arguments.clone());
    let mut steps = Vec::new();
    for (symbol, copy) in symbols.iter().filter_map(|symbol| symbol.ident()).zip(&copies) {
        let value = this.read(symbol, site.generated(), None);
        steps.push(this.bind(copy, site.generated(), value));
    }
    let body = this.body(site, body, Some(symbols.len()));
    if this.method.as_ref().is_none_or(|method| !method.passes_arguments) {
        return body;
    }
    steps.push(body);
    Kind::Do(steps).at(site)
}

fn enclosing_method<'a>(this: &'a mut Expander, form: &Form) -> Result<&'a mut Method, Failure> {
    this.method.as_mut().ok_or_else(|| Failure::invalid(form.code, "a method around this form"))
}

fn call_next_method(this: &mut Expander, form: &Form) -> Expanded {
    let (site, hidden) = (form.site, form.site.generated());
    let method = enclosing_method(this, form)?;
    method.passes_arguments |= form.operands.is_empty();
    let (next, originals, has_rest) = (method.next.clone(), method.arguments.clone(), method.has_rest);
    let function = Kind::Or(vec![this.read(&next, hidden, None), Kind::Builtin("%no-next-method").at(site)]).at(site);
    if !form.operands.is_empty() {
        return Ok(Kind::Call(Box::new(function), this.exprs(form.operands)).at(site));
    }
    let mut arguments: Vec<_> = originals.iter().map(|original| this.read(original, hidden, None)).collect();
    if has_rest {
        arguments.insert(0, function);
        return Ok(Expr::builtin(site, "apply", arguments));
    }
    Ok(Kind::Call(Box::new(function), arguments).at(site))
}
