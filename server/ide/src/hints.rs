//! Inlay hints: inferred types, the names of parameters, and the places for the values of a running program.

use std::collections::HashMap;

use autolive_auto::index::{notes_at, variable_name};
use autolive_auto::{Callee, Entity, Note, Ty, parse};
use autolive_base::{Db, Effort, File, Role, TextRange, TextSize};
use autolive_syntax::auto::{Kind, Node};

use crate::cursor::{walk, written_type};

#[derive(Debug, PartialEq)]
pub struct Hint {
    pub offset: TextSize,
    pub kind: HintKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HintKind {
    Type,
    Parameter,
    /// The text is the name that a running program has for the variable.
    Variable,
}

struct Hinter<'db> {
    db: &'db dyn Db,
    text: &'db str,
    definitions: HashMap<TextRange, &'db Entity<'db>>,
    callees: HashMap<TextRange, Callee<'db>>,
    hints: Vec<Hint>,
}

/// In order.
pub fn hints(db: &dyn Db, file: File, range: TextRange) -> Vec<Hint> {
    if file.is_zio(db) {
        return crate::zio::assistance::hints(db, file, range);
    }
    let (definitions, callees, hints) = Default::default();
    let mut hinter = Hinter { db, text: file.text(db), definitions, callees, hints };
    for (range, note) in notes_at(db, file, &[range], Effort::Quick) {
        match note {
            Note::Name(Role::Defines, entity) => _ = hinter.definitions.entry(range).or_insert(entity),
            Note::Call(callee) => _ = hinter.callees.insert(range, *callee),
            _ => {}
        }
    }
    walk(parse(db, file).root(), range, &mut |node, parent| hinter.visit(node, parent));
    hinter.hints.retain(|hint| range.contains_inclusive(hint.offset));
    hinter.hints.sort_by_key(|hint| hint.offset);
    hinter.hints
}

impl<'db> Hinter<'db> {
    fn visit(&mut self, node: Node, parent: Node) {
        let names = node.tokens().filter(|token| token.kind == Kind::Ident);
        match node.kind() {
            Kind::Binding | Kind::Names | Kind::Param => {
                for name in names {
                    let Some(&entity) = self.definitions.get(&name.range) else { continue };
                    if written_type(node).is_none() && name.text != "self" && !self.names_its_type(node, entity) {
                        self.add_type(entity, name.range.end());
                    }
                    let end = if node.kind() == Kind::Binding { node.range().end() } else { name.range.end() };
                    let text = variable_name(self.db, entity).map(str::to_owned);
                    self.hints.extend(text.map(|text| Hint { offset: end, kind: HintKind::Variable, text }));
                }
            }
            Kind::Function if written_type(node).is_none() => {
                let entity = names.filter_map(|name| self.definitions.get(&name.range).copied()).next();
                entity
                    .zip(node.node(Kind::Params))
                    .inspect(|(entity, params)| self.add_type(entity, params.range().end()));
            }
            Kind::Args if let Some(callee) = self.callees.get(&parent.range()) => self.name_arguments(*callee, node),
            _ => {}
        }
    }

    fn add_type(&mut self, entity: &Entity<'db>, offset: TextSize) {
        let ty = entity.type_in(self.db).filter(|ty| !ty.has_error(self.db) && !matches!(ty, Ty::Void | Ty::Never));
        self.hints.extend(ty.map(|ty| Hint { offset, kind: HintKind::Type, text: ty.display(self.db) }));
    }

    /// As in `let motor = Motor { .. }`.
    fn names_its_type(&self, binding: Node, entity: &Entity<'db>) -> bool {
        let rest = binding.nodes().last().zip(entity.type_in(self.db));
        let rest = rest.and_then(|(value, ty)| self.text[value.range()].strip_prefix(&ty.display(self.db)));
        rest.is_some_and(|rest| rest.starts_with([' ', '.', '(', '{']))
    }

    fn name_arguments(&mut self, callee: Callee<'db>, arguments: Node) {
        let parameters = callee.parameters(self.db);
        let positional = arguments.nodes().take_while(|argument| argument.kind() != Kind::NamedArg);
        for (parameter, argument) in parameters.iter().zip(positional).filter(|_| parameters.len() > 1) {
            let (name, written) = (&*parameter.name, &self.text[argument.range()]);
            let is_plain = written
                .get(written.len().saturating_sub(name.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(name));
            if !is_plain && parameter.place.is_some() {
                self.hints.push(Hint {
                    offset: argument.range().start(),
                    kind: HintKind::Parameter,
                    text: format!("{name}:"),
                });
            }
        }
    }
}
