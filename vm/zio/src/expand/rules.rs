//! `syntax-rules`, with the ellipses of R7RS.

use std::sync::Arc;

use super::{Failure, ident, items};
use crate::code::{Code, Datum, Ident, Mark, Shape, Site};
use crate::deep;

#[derive(Hash)]
pub(crate) struct Rules {
    ellipsis: Ident,
    literals: Vec<Ident>,
    clauses: Vec<(Code, Code)>,
}

/// What a pattern variable matched: a form, or one match for each repetition.
enum Match {
    One(Code),
    Many(Vec<Match>, Repetition),
}

#[derive(Clone, Copy)]
struct Repetition {
    /// The count of ellipses over the variable, and the address of the pattern that the outermost follows.
    depth: usize,
    pattern: usize,
}

type Bindings<'p> = Vec<(&'p Ident, Match)>;

/// One use of the rules.
struct Application<'a> {
    rules: &'a Rules,
    mark: &'a Arc<Mark>,
    site: Site,
    work: &'a mut usize,
}

/// The steps of one application.
const MAX_WORK: usize = 1_000_000;

impl Rules {
    /// From the operands of `syntax-rules`, which may start with another spelling of the ellipsis.
    pub(super) fn new(form: &Code, operands: &[Code]) -> Result<Rules, Failure> {
        let custom = operands.first().and_then(Code::ident);
        let [literals, clauses @ ..] = &operands[usize::from(custom.is_some())..] else {
            return Err(Failure::invalid(form, "(syntax-rules (literal...) (pattern template)...)"));
        };
        let clause = |clause: &Code| match clause.sequence() {
            Some([pattern, template]) if !pattern.children().is_empty() => Ok((pattern.clone(), template.clone())),
            _ => Err(Failure::invalid(clause, "a rule ((_ pattern...) template)")),
        };
        Ok(Rules {
            ellipsis: custom.cloned().unwrap_or_else(|| Ident::plain("...".into())),
            literals: items(literals, "literals")?.iter().map(|item| ident(item).cloned()).collect::<Result<_, _>>()?,
            clauses: clauses.iter().map(clause).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn clauses(&self) -> impl Iterator<Item = (&Code, &Code)> {
        self.clauses.iter().map(|(pattern, template)| (pattern, template))
    }

    pub(super) fn apply(&self, name: &str, call: &Code, mark: &Arc<Mark>, work: &mut usize) -> Result<Code, Failure> {
        let mut application = Application { rules: self, mark, site: call.site.generated(), work };
        for (pattern, template) in self.clauses() {
            let mut bindings = Vec::new();
            if application.match_items(&pattern.children()[1..], &call.children()[1..], &mut bindings) {
                let mut visible = bindings.iter().map(|(ident, found)| (*ident, found)).collect();
                return application.fill(template, &mut visible, false);
            }
        }
        Err(Failure::expansion(format!("no rule of {name} matches this call")))
    }

    fn is_literal(&self, ident: &Ident) -> bool {
        self.literals.iter().any(|literal| literal.is_same(ident))
    }

    fn is_ellipsis(&self, code: &Code) -> bool {
        code.ident().is_some_and(|ident| ident.name == self.ellipsis.name && !self.is_literal(ident))
    }

    /// The symbols that could be variables, each with the count of ellipses over it, starting from `depth`.
    fn variables<'p>(&self, code: &'p Code, depth: usize) -> Vec<(&'p Ident, usize)> {
        let (mut pending, mut found) = (vec![(code, depth)], Vec::new());
        while let Some((code, depth)) = pending.pop() {
            found.extend(code.ident().filter(|ident| ident.name != "_" && !self.is_literal(ident)).zip(Some(depth)));
            let mut ellipses = 0;
            for child in code.children().iter().rev() {
                if self.is_ellipsis(child) {
                    ellipses += 1;
                } else {
                    pending.push((child, depth + std::mem::take(&mut ellipses)));
                }
            }
        }
        found
    }
}

impl Application<'_> {
    fn matches<'p>(&mut self, pattern: &'p Code, code: &Code, bindings: &mut Bindings<'p>) -> bool {
        *self.work += 1;
        match (&pattern.datum, &code.datum) {
            _ if *self.work > MAX_WORK => false,
            (Datum::Symbol(ident), _) if self.rules.is_literal(ident) => code.is_symbol(&ident.name),
            (Datum::Symbol(ident), _) => ident.name == "_" || self.bind(ident, Match::One(code.clone()), bindings),
            (Datum::Group(expected, patterns), Datum::Group(shape, items)) => {
                expected == shape && deep(|| self.match_items(patterns, items, bindings))
            }
            _ => pattern.equals(code),
        }
    }

    fn match_items<'p>(&mut self, patterns: &'p [Code], items: &[Code], bindings: &mut Bindings<'p>) -> bool {
        let mut pairwise = |this: &mut Self, patterns: &'p [Code], items: &[Code]| {
            patterns.len() == items.len() && patterns.iter().zip(items).all(|(p, item)| this.matches(p, item, bindings))
        };
        let Some(at) = patterns.iter().skip(1).position(|pattern| self.rules.is_ellipsis(pattern)) else {
            return pairwise(self, patterns, items);
        };
        let (repeated, after) = (&patterns[at], &patterns[at + 2..]);
        let Some(end) = items.len().checked_sub(after.len()).filter(|&end| end >= at) else { return false };
        if !pairwise(self, &patterns[..at], &items[..at]) || !pairwise(self, after, &items[end..]) {
            return false;
        }
        *self.work += repeated.size as usize;
        let mut columns: Vec<(&Ident, Vec<Match>, usize)> = Vec::new();
        for (variable, depth) in self.rules.variables(repeated, 1) {
            if !columns.iter().any(|(known, ..)| known.is_same(variable)) {
                columns.push((variable, Vec::new(), depth));
            }
        }
        let mut row = Vec::new();
        for item in &items[at..end] {
            if !self.matches(repeated, item, &mut row) {
                return false;
            }
            for (variable, found) in row.drain(..) {
                if let Some((_, column, _)) = columns.iter_mut().find(|(known, ..)| known.is_same(variable)) {
                    column.push(found);
                }
            }
        }
        columns.into_iter().all(|(variable, column, depth)| {
            self.bind(variable, Match::Many(column, Repetition { depth, pattern: repeated.address() }), bindings)
        })
    }

    /// A variable that is used twice must match equal forms.
    fn bind<'p>(&mut self, variable: &'p Ident, found: Match, bindings: &mut Bindings<'p>) -> bool {
        match bindings.iter().find(|(known, _)| known.is_same(variable)) {
            Some((_, earlier)) => self.agree(earlier, &found),
            None => {
                bindings.push((variable, found));
                true
            }
        }
    }

    fn agree(&mut self, a: &Match, b: &Match) -> bool {
        match (a, b) {
            (Match::One(a), Match::One(b)) => {
                *self.work += a.size.min(b.size) as usize;
                *self.work <= MAX_WORK && a.equals(b)
            }
            (Match::Many(a, _), Match::Many(b, _)) => {
                a.len() == b.len() && deep(|| a.iter().zip(b).all(|(a, b)| self.agree(a, b)))
            }
            _ => false,
        }
    }

    /// Later entries of `visible` hide earlier ones. Inside `(... template)`, ellipses are escaped.
    fn fill<'m>(&mut self, template: &Code, visible: &mut Visible<'m>, is_escaped: bool) -> Result<Code, Failure> {
        *self.work += 1;
        if *self.work > MAX_WORK {
            return Err(Failure::expansion("the expansion is too large"));
        }
        let datum = match &template.datum {
            Datum::Symbol(ident) => match look_up(visible, ident) {
                Some((_, Match::One(code))) => return Ok(code.clone()),
                Some(_) => return Err(Failure::expansion(format!("{} needs an ellipsis after it", ident.name))),
                None => Datum::Symbol(ident.marked(self.mark)),
            },
            Datum::Group(shape, parts) => {
                if let [first, inner] = &parts[..]
                    && !is_escaped
                    && self.rules.is_ellipsis(first)
                {
                    return self.fill(inner, visible, true);
                }
                let (mut filled, mut rest) = (Vec::new(), &parts[..]);
                while let [part, later @ ..] = rest {
                    let ellipses = later.iter().take_while(|next| !is_escaped && self.rules.is_ellipsis(next)).count();
                    self.repeat(part, ellipses, visible, is_escaped, &mut filled)?;
                    rest = &later[ellipses..];
                }
                if *shape == Shape::Map && filled.len() % 2 == 1 {
                    return Err(Failure::expansion("a map in the template lacks a value"));
                }
                Datum::Group(*shape, filled)
            }
            datum => datum.clone(),
        };
        Ok(Code::new(self.site, datum))
    }

    fn repeat<'m>(
        &mut self,
        part: &Code,
        ellipses: usize,
        visible: &mut Visible<'m>,
        is_escaped: bool,
        filled: &mut Vec<Code>,
    ) -> Result<(), Failure> {
        if ellipses == 0 {
            filled.push(deep(|| self.fill(part, visible, is_escaped))?);
            return Ok(());
        }
        *self.work += part.size as usize;
        let mut repeating = Vec::new();
        for (ident, needed) in self.rules.variables(part, ellipses) {
            if let Some((variable, Match::Many(column, repetition))) = look_up(visible, ident) {
                repeating.push((variable, column, *repetition, repetition.depth >= needed));
            }
        }
        // The innermost ellipses replay a variable, so only one that nests deep enough drives this one. A shallower
        // one that was matched beside it keeps in step, as `a` does in `((a b) ...) ...` after `(a b ...) ...`.
        let follows = |own: Repetition| {
            repeating
                .iter()
                .any(|&(.., other, drives)| drives && other.pattern == own.pattern && other.depth > own.depth)
        };
        let columns = repeating.iter().filter(|&&(.., repetition, drives)| drives || follows(repetition));
        let columns: Vec<_> = columns.map(|&(variable, column, ..)| (variable, column)).collect();
        let Some(count) = columns.first().map(|(_, column)| column.len()) else {
            return Err(Failure::expansion("an ellipsis in the template follows nothing that repeats"));
        };
        if columns.iter().any(|(_, column)| column.len() != count) {
            return Err(Failure::expansion("the variables under one ellipsis repeat unequally often"));
        }
        let outer = visible.len();
        for index in 0..count {
            visible.extend(columns.iter().map(|&(variable, column)| (variable, &column[index])));
            deep(|| self.repeat(part, ellipses - 1, visible, is_escaped, filled))?;
            visible.truncate(outer);
        }
        Ok(())
    }
}

type Visible<'m> = Vec<(&'m Ident, &'m Match)>;

fn look_up<'m>(visible: &Visible<'m>, ident: &Ident) -> Option<(&'m Ident, &'m Match)> {
    visible.iter().copied().rfind(|(known, _)| known.is_same(ident))
}
