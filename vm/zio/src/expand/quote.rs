//! `quote` and `quasiquote`.

use super::{Expanded, Expander, Expr, Failure};
use crate::code::{Code, Datum, Shape};
use crate::deep;

impl Expander<'_> {
    pub(super) fn quote(&mut self, code: &Code) -> Expanded {
        self.charge(code.size as usize)?;
        Ok(Expr::quoted(code))
    }

    pub(super) fn quasiquote(&mut self, template: &Code) -> Expanded {
        self.charge(template.size as usize)?;
        Ok(self.template(template, 0)?.unwrap_or_else(|| Expr::quoted(template)))
    }

    /// `None` if no hole runs in it. `level` counts the templates that are open inside the outermost.
    fn template(&mut self, code: &Code, level: u32) -> Result<Option<Expr>, Failure> {
        let Datum::Group(shape, items) = &code.datum else { return Ok(None) };
        let inner = match (hole(code), level) {
            (Some((value, false)), 0) => return Ok(Some(self.expr(value, None))),
            (Some((_, true)), 0) => return Err(Failure::invalid(code, "a list or a vector to splice into")),
            (Some(_), _) => level - 1,
            (None, _) => level + u32::from(matches!(code.operands_of("quasiquote"), Some([_]))),
        };
        // Runs of single items, and spliced sequences between them.
        let (mut pieces, mut run, mut is_constant) = (Vec::new(), Vec::new(), true);
        for item in items {
            if let Some((value, true)) = hole(item).filter(|_| inner == 0 && *shape != Shape::Map) {
                pieces.push(Expr::builtin(code.site, "vector", std::mem::take(&mut run)));
                pieces.push(self.expr(value, None));
            } else {
                let part = deep(|| self.template(item, inner))?;
                is_constant &= part.is_none();
                run.push(part.unwrap_or_else(|| Expr::quoted(item)));
            }
        }
        let (build, join) = match shape {
            Shape::List => ("list", "concat"),
            Shape::Vector => ("vector", "%concat-vector"),
            Shape::Map => ("%map", "%map"),
        };
        if pieces.is_empty() {
            return Ok((!is_constant).then(|| Expr::builtin(code.site, build, run)));
        }
        pieces.push(Expr::builtin(code.site, "vector", run));
        Ok(Some(Expr::builtin(code.site, join, pieces)))
    }
}

/// The expression of a hole, and whether it splices.
pub(super) fn hole(code: &Code) -> Option<(&Code, bool)> {
    match code.as_list()? {
        [head, value] if head.is_symbol("unquote") => Some((value, false)),
        [head, value] if head.is_symbol("unquote-splicing") => Some((value, true)),
        _ => None,
    }
}
