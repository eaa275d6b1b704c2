//! The routine that calls an export for the host.

use autolive_ir::image::{Id, Piece};
use autolive_ir::{Address, Builder};
use autolive_vm::ops::Type;
use autolive_vm::record;
use autolive_vm::service::CELL;

use super::{Linker, Refusal, synthetic};
use crate::interface::{Function, number};
use crate::ledger::Content;
use crate::migration::finished;
use crate::migration::routine::{ROUTINE, UNDO, root};

pub(crate) struct Call {
    pub id: Id,
    pub function: Function,
    /// As bits.
    pub arguments: Vec<u64>,
}

impl Linker<'_> {
    pub(super) fn call(&mut self, Call { id, function, arguments }: &Call) -> Result<Vec<Piece>, Refusal> {
        if !self.ledger.outline.exports.contains(id) {
            return Err(
                format!("the code that runs has no such `{}`, since the last save is not in effect", id.name).into()
            );
        }
        self.plan.result = self.take_ram(CELL, Content::Other)?;
        self.plan.flags |= record::HAS_ROUTINE | record::BETWEEN_ROUNDS;
        let [mut routine, undo] = [ROUTINE, UNDO].map(|name| Builder::new(Id::new(name, Default::default())));
        let register = |ty: &str| number(ty).map(|number| number.access().0);
        let arguments = function
            .params
            .iter()
            .zip(arguments)
            .map(|(ty, &bits)| routine.constant(register(ty).unwrap_or(Type::I32), bits));
        let arguments = arguments.collect();
        if let Some(result) = routine.call(id.clone(), arguments, register(function.result)) {
            let place = routine.word(self.plan.result);
            routine.store_word(Address::data(place), result);
        }
        let finish = |mut code| {
            root(&mut code);
            synthetic(finished(code))
        };
        Ok([routine, undo].map(finish).into())
    }
}
