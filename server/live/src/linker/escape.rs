//! What can be told of a function from its bytecode alone.

use autolive_vm::bytecode::{Access, Callee, Function, Op, Region};
use autolive_vm::ops::Binary;
use autolive_vm::service::Service;

/// For each symbol, whether its value may outlive the call. Text that is only printed does not, so it can go with
/// its code.
pub(super) fn escaping(function: &Function, symbols: usize) -> Vec<bool> {
    let (mut escapes, mut origins) = (vec![false; symbols], vec![None; function.types.len()]);
    for block in &function.blocks {
        for inst in &block.insts {
            let mut escape = |origin: Option<usize>| _ = origin.inspect(|&symbol| escapes[symbol] = true);
            let origin = match &inst.op {
                Op::Symbol(symbol) => Some(symbol.index()),
                Op::Binary(Binary::Add, base, offset) => {
                    escape(origins[offset.index()]);
                    origins[base.index()]
                }
                Op::Load(_) | Op::Call(Callee::Service(Service::Print | Service::Compare | Service::Copy), ..) => None,
                op => {
                    op.each_operand(|value| escape(origins[value.index()]));
                    None
                }
            };
            inst.result.inspect(|result| origins[result.index()] = origin);
        }
        block.exit.each_operand(|value| _ = origins[value.index()].inspect(|&symbol| escapes[symbol] = true));
    }
    escapes
}

/// Whether it reads anything that changes by itself.
pub(super) fn looks_outside(function: &Function) -> bool {
    function.insts().any(|inst| {
        matches!(
            inst.op,
            Op::Load(Access { region: Region::Device(_) | Region::Volatile, .. })
                | Op::Call(Callee::Service(Service::Micros | Service::Import), ..)
        )
    })
}
