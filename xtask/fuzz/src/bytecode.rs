//! All that the verifier passes compiles for every engine, and runs on the host without leaving its memory.

use std::cell::Cell;
use std::sync::Arc;

use autolive_jit::{Jit, Job};
use autolive_vm::bytecode::*;
use autolive_vm::control::{Report, Word};
use autolive_vm::interp::{self, Dialect, Environment};
use autolive_vm::loader::Unwound;
use autolive_vm::memory::Memory;
use autolive_vm::ops::{Binary, Type, Unary};
use autolive_vm::service::{self, Service};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use crate::guarded::{SIZE, with_memory};

const CODE: u32 = 1024;
const STACK: std::ops::Range<u32> = SIZE / 2..SIZE;

/// Operands are among the latest values, so that a fair share of functions pass.
struct Maker<'a> {
    input: Unstructured<'a>,
    function: Function,
}

impl Maker<'_> {
    fn value(&mut self) -> Result<Value> {
        Ok(Value((self.function.types.len() as u32).wrapping_sub(self.input.int_in_range(1..=8)?)))
    }

    fn values(&mut self) -> Result<Vec<Value>> {
        (0..self.input.int_in_range(0..=3)?).map(|_| self.value()).collect()
    }

    fn new_value(&mut self) -> Result<Value> {
        Ok(self.function.new_value(*self.input.choose(&Type::ALL)?))
    }

    fn access(&mut self) -> Result<Access> {
        let width = *self.input.choose(&[Width::Full, Width::U8, Width::I8, Width::U16, Width::I16])?;
        let region = *self.input.choose(&[Region::Data, Region::Volatile, Region::Device(Site(0))])?;
        Ok(Access { address: self.value()?, offset: self.input.arbitrary()?, width, region })
    }

    fn inst(&mut self) -> Result<Inst> {
        let site = Site(0);
        let op = match self.input.int_in_range(0..=11)? {
            0 => Op::Const(self.input.arbitrary::<u32>()?.into()),
            1 => Op::Const(self.input.arbitrary()?),
            2 => Op::Area(Area(self.input.int_in_range(0..=2)?)),
            3 => Op::Unary(*self.input.choose(&Unary::ALL)?, self.value()?),
            4 => Op::Binary(*self.input.choose(&Binary::ALL)?, self.value()?, self.value()?),
            5 => Op::Select(self.value()?, self.value()?, self.value()?),
            6 => Op::Load(self.access()?),
            7 => Op::Store(self.access()?, self.value()?),
            8 => Op::Call(Callee::Service(*self.input.choose(Service::ALL)?), self.values()?, site),
            9 => Op::Check(self.value()?, site),
            10 => Op::Index(self.value()?, self.value()?, site),
            _ => Op::Poll(site),
        };
        let has_result = match op {
            Op::Call(Callee::Service(service), ..) => service.result().is_some(),
            _ => !matches!(op, Op::Store(..) | Op::Check(..) | Op::Poll(_)),
        };
        Ok(Inst { op, result: has_result.then(|| self.new_value()).transpose()? })
    }

    fn edge(&mut self) -> Result<Edge> {
        Ok(Edge { to: BlockId(self.input.int_in_range(0..=6)?), args: self.values()? })
    }

    fn block(&mut self) -> Result<Block> {
        let count = if self.function.blocks.is_empty() { 0 } else { self.input.int_in_range(0..=2)? };
        let params = (0..count).map(|_| self.new_value()).collect::<Result<_>>()?;
        let insts = (0..self.input.int_in_range(0..=40)?).map(|_| self.inst()).collect::<Result<_>>()?;
        let exit = match self.input.int_in_range(0..=3)? {
            0 => Exit::Trap(Site(0)),
            1 => Exit::Return(Some(self.value()?)),
            2 => Exit::Jump(self.edge()?),
            _ => Exit::Branch(self.value()?, [self.edge()?, self.edge()?]),
        };
        Ok(Block { params, insts, exit })
    }
}

struct World {
    memory: Memory,
    report: Report<Word>,
    calls: Cell<u32>,
}

impl Environment for World {
    fn code(&self, _: u32) -> u32 {
        0
    }

    fn service(&self, service: Service, args: [u32; 4], _: u32, _: &dyn Fn()) -> std::result::Result<u64, Unwound> {
        Ok(service::compute(self.memory, service, args, &|_| {}).unwrap_or(0))
    }

    fn wants_attention(&self) -> bool {
        self.calls.replace(self.calls.get() + 1).is_multiple_of(2)
    }

    fn read_device(&self, address: u32, _: u32) -> std::result::Result<u32, Unwound> {
        Ok(address)
    }

    fn write_device(&self, _: u32, _: u32, _: u32) -> std::result::Result<(), Unwound> {
        Err(Unwound)
    }

    fn report(&self) -> &Report<Word> {
        &self.report
    }
}

pub(crate) fn verify_and_run(input: &[u8]) -> Result<()> {
    let mut input = Unstructured::new(input);
    let function = Function { result: Some(Type::I32), areas: vec![8, input.arbitrary()?], ..Function::default() };
    let mut maker = Maker { input, function };
    for _ in 0..maker.input.int_in_range(1..=6)? {
        let block = maker.block()?;
        maker.function.blocks.push(block);
    }
    let Ok(function) = verify(maker.function, 0, 1).map(Arc::new) else { return Ok(()) };
    for has_fpu in [false, true] {
        _ = autolive_thumb::compile(&function, &[], autolive_thumb::Target { has_fpu, control: 0x2000_0000 });
    }
    _ = interp::assemble(&function, &[], Dialect::Fused);
    // A loop need never end.
    let mut blocks = function.blocks.iter().enumerate();
    let ends = blocks.all(|(index, block)| block.exit.edges().iter().all(|edge| edge.to.index() > index));
    with_memory(|memory| {
        let (world, jit) = (World { memory, report: Report::default(), calls: Cell::new(0) }, Jit::new(memory, 1, 0));
        let (jit, packed) = (jit.unwrap(), interp::assemble(&function, &[], Dialect::Portable));
        jit.install(vec![Job { function, links: Vec::new(), stand_in: CODE }]).unwrap();
        if let (true, Ok(packed)) = (ends, packed) {
            // SAFETY: the function takes nothing, gives an `I32` and calls no slot, and this thread has a deep stack.
            _ = unsafe { jit.run(&world, CODE, STACK, 1 << 20) };
            memory.write(CODE, &packed.code);
            _ = interp::run(memory, &world, CODE, STACK);
        }
    });
    Ok(())
}
