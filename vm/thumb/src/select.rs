//! Chooses instructions. It works backward, so that an operation which all its users have absorbed is left out.
//!
//! Constants and addresses are made again at each use, and `refine` decides which to hold in registers.

mod arithmetic;
mod calls;

use autolive_vm::bytecode::{self as bc, Access, Exit, Region, TooLarge, Value, Verified, Width};
use autolive_vm::ops::{Binary, Type};
use regalloc2::{Block, Operand, RegClass, VReg};
use smallvec::SmallVec;

use crate::Target;
use crate::assembler::{Alu, Cond, Shift, Transfer, modified_immediate};
use crate::machine::{Base, BlockData, Code, Instruction, Memory, Op, PLAIN, Second, Test};
use crate::refine::refine;

/// The registers of one value, low half first.
type Regs = SmallVec<[VReg; 2]>;
type Operands = SmallVec<[Operand; 4]>;

struct Selector<'a> {
    function: &'a Verified,
    links: &'a [u32],
    target: Target,
    definitions: Vec<Option<&'a bc::Op>>,
    uses: Vec<u32>,
    /// The block that defines each value.
    homes: Vec<usize>,
    block: usize,
    needed: Vec<bool>,
    /// What comes before the current instruction in its block.
    earlier: &'a [bc::Inst],
    /// The position whose check the access after it has taken over.
    absorbed_check: Option<Value>,
    area_offsets: Vec<u32>,
    registers: usize,
    outgoing: u32,
    needs: u32,
    out: Vec<Instruction>,
}

pub(crate) fn select(function: &Verified, links: &[u32], target: Target) -> Result<Code, TooLarge> {
    let (area_offsets, areas) = function.area_offsets()?;
    let count = function.types.len();
    if count > VReg::MAX / 16 {
        return Err(TooLarge);
    }
    let mut homes = vec![0; count];
    let mut entering = vec![0; function.blocks.len()];
    for (index, block) in function.blocks.iter().enumerate() {
        block.insts.iter().filter_map(|inst| inst.result).for_each(|result| homes[result.index()] = index);
        block.exit.edges().iter().for_each(|edge| entering[edge.to.index()] += 1);
    }
    let (definitions, uses) = (function.definitions(), function.use_counts());
    let mut this = Selector {
        function,
        links,
        target,
        definitions,
        uses,
        homes,
        block: 0,
        needed: vec![false; count],
        earlier: &[],
        absorbed_check: None,
        area_offsets,
        registers: count * 2,
        outgoing: 0,
        needs: 0,
        out: Vec::new(),
    };

    // An edge of a branch gets a block of its own, right after the branch, if moves may have to go on it.
    let is_split = |block: &bc::Block, edge: &bc::Edge| {
        block.exit.edges().len() == 2 && (entering[edge.to.index()] > 1 || !edge.args.is_empty())
    };
    let mut starts = vec![0];
    for block in &function.blocks {
        starts.push(
            starts[starts.len() - 1] + 1 + block.exit.edges().iter().filter(|edge| is_split(block, edge)).count(),
        );
    }
    let mut blocks: Vec<(BlockData, Vec<Instruction>)> = Vec::new();
    blocks.resize_with(starts[function.blocks.len()], Default::default);
    for (index, block) in function.blocks.iter().enumerate().rev() {
        this.block = index;
        let mut next = starts[index];
        for edge in block.exit.edges() {
            let mut from = starts[index];
            if is_split(block, edge) {
                next += 1;
                blocks[from].0.successors.push(Block::new(next));
                from = next;
            }
            blocks[from].0.successors.push(Block::new(starts[edge.to.index()]));
            if from != starts[index] || matches!(block.exit, Exit::Jump(_)) {
                blocks[from].0.args = edge.args.iter().flat_map(|&arg| this.regs(arg)).collect();
                this.push(Op::Jump, []);
                blocks[from].1 = std::mem::take(&mut this.out);
            }
        }
        let (data, instructions) = &mut blocks[starts[index]];
        *instructions = this.body(block, std::mem::take(instructions));
        data.params = block.params.iter().filter(|_| index > 0).flat_map(|&param| this.defined(param)).collect();
    }

    for from in 0..blocks.len() {
        for to in blocks[from].0.successors.clone() {
            blocks[to.index()].0.predecessors.push(Block::new(from));
        }
    }
    refine(&mut blocks, &mut this.registers);

    let mut code =
        Code { registers: this.registers, outgoing: this.outgoing, needs: this.needs, areas, ..Code::default() };
    for (mut data, mut instructions) in blocks {
        data.range = code.instructions.len()..code.instructions.len() + instructions.len();
        code.instructions.append(&mut instructions);
        code.blocks.push(data);
    }
    Ok(code)
}

impl<'a> Selector<'a> {
    /// `jump` ends the block if it has just one edge.
    fn body(&mut self, block: &'a bc::Block, jump: Vec<Instruction>) -> Vec<Instruction> {
        self.out = jump;
        match block.exit {
            Exit::Jump(_) => {}
            Exit::Branch(test, _) => {
                let (test, operands) = self.test(test);
                self.push(Op::Branch(test), operands);
            }
            Exit::Return(value) => self.give(value),
            Exit::Trap(site) => self.push(Op::Trap(site), []),
        }
        let mut reversed = Vec::from_iter(self.out.drain(..).rev());
        for (position, inst) in block.insts.iter().enumerate().rev() {
            self.earlier = &block.insts[..position];
            if inst.op.has_effect() || inst.result.is_some_and(|result| self.needed[result.index()]) {
                self.inst(inst);
                reversed.extend(self.out.drain(..).rev());
            }
        }
        if self.block == 0 {
            self.receive();
            reversed.extend(self.out.drain(..).rev());
        }
        reversed.reverse();
        reversed
    }

    fn push(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        self.out.push(Instruction { op, operands: operands.into_iter().collect() });
    }

    /// An instruction with one result, which may share a register with an input.
    fn compute(&mut self, op: Op, result: VReg, inputs: &[VReg]) -> VReg {
        self.push(
            op,
            [Operand::reg_def(result)].into_iter().chain(inputs.iter().map(|&input| Operand::reg_use(input))),
        );
        result
    }

    fn fresh(&mut self, class: RegClass) -> VReg {
        self.registers += 1;
        VReg::new(self.registers - 1, class)
    }

    fn temporary(&mut self, op: Op, inputs: &[VReg]) -> VReg {
        let result = self.fresh(RegClass::Int);
        self.compute(op, result, inputs)
    }

    fn class(&self, ty: Type) -> RegClass {
        if ty == Type::F32 && self.target.has_fpu { RegClass::Float } else { RegClass::Int }
    }

    fn defined(&self, value: Value) -> Regs {
        let ty = self.function.type_of(value);
        (0..ty.words() as usize).map(|half| VReg::new(value.index() * 2 + half, self.class(ty))).collect()
    }

    fn constant(&self, value: Value) -> Option<u64> {
        match *self.definitions[value.index()]? {
            bc::Op::Const(bits) => Some(bits),
            bc::Op::Symbol(symbol) => Some(self.links[symbol.index()].into()),
            _ => None,
        }
    }

    /// The address as an offset from a register that is always there.
    fn fixed_address(&self, value: Value) -> Option<(Base, u32)> {
        match *self.definitions[value.index()]? {
            bc::Op::Area(area) => Some((Base::Areas, self.area_offsets[area.index()])),
            bc::Op::Symbol(symbol) => {
                Some((Base::Control, self.links[symbol.index()].wrapping_sub(self.target.control)))
                    .filter(|(_, offset)| *offset < 4096)
            }
            _ => None,
        }
    }

    fn regs(&mut self, value: Value) -> Regs {
        let (ty, class) = (self.function.type_of(value), self.class(self.function.type_of(value)));
        match (self.fixed_address(value), self.constant(value)) {
            (Some((base, offset)), _) => Regs::from_iter([self.temporary(Op::Address(base, offset), &[])]),
            (_, Some(bits)) => {
                let half = |half: u32| {
                    let result = self.fresh(class);
                    self.compute(Op::Constant((bits >> (half * 32)) as u32), result, &[])
                };
                (0..ty.words()).map(half).collect()
            }
            _ => {
                self.needed[value.index()] = true;
                self.defined(value)
            }
        }
    }

    fn reg(&mut self, value: Value) -> VReg {
        self.regs(value)[0]
    }

    /// How a word was made, if its only user may as well do that itself.
    fn absorbable(&self, value: Value) -> Option<(Binary, Value, Value)> {
        let &bc::Op::Binary(op, a, b) = self.definitions[value.index()]? else { return None };
        let is_sole = self.uses[value.index()] == 1 && self.homes[value.index()] == self.block;
        (is_sole && self.function.type_of(a) == Type::I32).then_some((op, a, b))
    }

    fn as_shift(&self, value: Value) -> Option<(Shift, Value, u8)> {
        let (op, shifted, count) = self.absorbable(value)?;
        Some((
            arithmetic::shift_of(op)?,
            shifted,
            self.constant(count).map(|count| count as u8 % 32).filter(|&count| count > 0)?,
        ))
    }

    fn second(&mut self, value: Value) -> (Second, Option<VReg>) {
        match (self.constant(value).filter(|&bits| modified_immediate(bits as u32).is_some()), self.as_shift(value)) {
            (Some(bits), _) => (Second::Imm(bits as u32), None),
            (_, Some((shift, shifted, count))) => (Second::Shifted(shift, count), Some(self.reg(shifted))),
            _ => (PLAIN, Some(self.reg(value))),
        }
    }

    /// How to find out whether the value is other than zero.
    fn test(&mut self, value: Value) -> (Test, Operands) {
        use {Binary::*, Cond as C};
        let (test, regs): (Test, SmallVec<[VReg; 4]>) = match self.definitions[value.index()] {
            Some(&bc::Op::Binary(op, a, b)) if op.is_comparison() && self.function.type_of(a) == Type::I32 => {
                let condition =
                    [C::Eq, C::Ne, C::Lt, C::Le, C::Gt, C::Ge, C::Lo, C::Ls, C::Hi, C::Hs][op as usize - Eq as usize];
                let negated =
                    self.constant(b).map(|bits| (bits as u32).wrapping_neg()).filter(|&bits| (1..256).contains(&bits));
                let left = self.reg(a);
                let (alu, (second, right)) =
                    negated.map_or_else(|| (Alu::Sub, self.second(b)), |bits| (Alu::Add, (Second::Imm(bits), None)));
                (Test::Word(alu, second, condition), [left].into_iter().chain(right).collect())
            }
            Some(&bc::Op::Binary(op, a, b)) if op.is_comparison() && self.function.type_of(a) == Type::I64 => {
                let condition =
                    [C::Eq, C::Ne, C::Lt, C::Ge, C::Lt, C::Ge, C::Lo, C::Hs, C::Lo, C::Hs][op as usize - Eq as usize];
                let order = if matches!(op, Le | Gt | LeU | GtU) { [b, a] } else { [a, b] };
                (Test::Long(condition), order.into_iter().flat_map(|value| self.regs(value)).collect())
            }
            Some(&bc::Op::Binary(op, a, b))
                if op.is_comparison() && self.class(self.function.type_of(a)) == RegClass::Float =>
            {
                // After a comparison with NaN, only `Ne` holds.
                let condition = [C::Eq, C::Ne, C::Mi, C::Ls, C::Gt, C::Ge][op as usize - Eq as usize];
                (Test::Float(condition), [a, b].into_iter().map(|value| self.reg(value)).collect())
            }
            _ if let Some((And, a, b)) = self.absorbable(value) => {
                let (left, (second, right)) = (self.reg(a), self.second(b));
                (Test::Word(Alu::And, second, C::Ne), [left].into_iter().chain(right).collect())
            }
            _ => (Test::Word(Alu::Sub, Second::Imm(0), C::Ne), [self.reg(value)].into_iter().collect()),
        };
        (test, regs.into_iter().map(Operand::reg_use).collect())
    }

    fn inst(&mut self, inst: &'a bc::Inst) {
        let results = inst.result.map(|result| self.defined(result)).unwrap_or_default();
        match inst.op {
            bc::Op::Const(_) | bc::Op::Symbol(_) | bc::Op::Area(_) => {}
            bc::Op::Unary(op, a) => self.unary(op, a, &results),
            bc::Op::Binary(op, a, _)
                if let Some(result) = inst.result.filter(|_| op.is_comparison() && self.compares_natively(a)) =>
            {
                let (test, operands) = self.test(result);
                self.push(Op::Flag(test), operands.into_iter().chain([Operand::reg_def(results[0])]));
            }
            bc::Op::Binary(op, a, b) => self.binary(op, a, b, &results),
            bc::Op::Select(test, yes, no) => {
                let (yes, no, (test, operands)) = (self.regs(yes), self.regs(no), self.test(test));
                for (half, &result) in results.iter().enumerate() {
                    let own = [Operand::reg_def(result), Operand::reg_use(yes[half]), Operand::reg_use(no[half])];
                    self.push(Op::Select(test), operands.iter().copied().chain(own));
                }
            }
            bc::Op::Load(access) => {
                let op = [Transfer::Ldrb, Transfer::Ldrsb, Transfer::Ldrh, Transfer::Ldrsh, Transfer::Ldr]
                    [access.width as usize];
                self.transfer(op, access, results.into_iter().map(Operand::reg_def).collect());
            }
            bc::Op::Store(access, value) => {
                let op = match access.width {
                    Width::U8 | Width::I8 => Transfer::Strb,
                    Width::U16 | Width::I16 => Transfer::Strh,
                    Width::Full => Transfer::Str,
                };
                let halves = self.regs(value).into_iter().map(Operand::reg_use).collect();
                self.transfer(op, access, halves);
            }
            bc::Op::Call(callee, ref args, site) => self.call(callee, args, &results, site),
            bc::Op::Check(test, site) => {
                let (test, operands) = self.test(test);
                self.push(Op::Check(test, site), operands);
            }
            bc::Op::Index(..) if inst.result == self.absorbed_check => {}
            bc::Op::Index(index, len, site) => {
                let (len, regs) = self.index_and_length(index, len);
                let operands = regs.into_iter().map(Operand::reg_use).chain([Operand::reg_reuse_def(results[0], 0)]);
                self.push(Op::Index(len, site), operands);
            }
            bc::Op::Poll(site) => _ = self.temporary(Op::Poll(site), &[]),
        }
    }

    fn index_and_length(&mut self, index: Value, len: Value) -> (Second, Regs) {
        let small = self.constant(len).filter(|&len| modified_immediate(len as u32).is_some());
        let regs = [index].into_iter().chain(small.is_none().then_some(len)).map(|value| self.reg(value)).collect();
        (small.map_or(PLAIN, |len| Second::Imm(len as u32)), regs)
    }

    /// The address of an element. It takes over the check of its index if nothing else needs the position, which
    /// saves copying an index that lives on.
    fn indexed(&mut self, base: Value, offset: Value, region: Region) -> (Memory, Regs) {
        let scaled = self.as_shift(offset).filter(|&(shift, _, count)| shift == Shift::Lsl && count <= 3);
        let (position, scale) = scaled.map_or((offset, 0), |(_, position, count)| (position, count));
        let mut regs = self.regs(base);
        if let Some(&bc::Op::Index(index, len, site)) = self.definitions[position.index()]
            && self.uses[position.index()] == 1
            && !matches!(region, Region::Device(_))
            && self.earlier.iter().rfind(|inst| inst.op.has_effect()).is_some_and(|last| last.result == Some(position))
        {
            self.absorbed_check = Some(position);
            let (len, checked) = self.index_and_length(index, len);
            regs.extend(checked);
            return (Memory::Element(scale, len, site), regs);
        }
        regs.push(self.reg(position));
        (Memory::Indexed(scale), regs)
    }

    fn compares_natively(&self, operand: Value) -> bool {
        let ty = self.function.type_of(operand);
        !ty.is_float() || self.class(ty) == RegClass::Float
    }

    fn transfer(&mut self, op: Transfer, access: Access, halves: Operands) {
        let is_one_core = halves.len() == 1 && halves[0].class() == RegClass::Int;
        let (memory, bases): (Memory, Regs) =
            match (self.fixed_address(access.address), self.absorbable(access.address)) {
                (Some((base, offset)), _) => (Memory::Offset(base, offset.wrapping_add(access.offset)), Regs::new()),
                (_, Some((Binary::Add, base, index)))
                    if access.offset == 0 && is_one_core && self.constant(index).is_none() =>
                {
                    self.indexed(base, index, access.region)
                }
                _ => (Memory::Offset(Base::Register, access.offset), self.regs(access.address)),
            };
        let site = if let Region::Device(site) = access.region { Some(site) } else { None };
        for (half, operand) in (0..).step_by(4).zip(halves) {
            let memory = if let Memory::Offset(base, offset) = memory {
                Memory::Offset(base, offset.wrapping_add(half))
            } else {
                memory
            };
            self.push(
                Op::Transfer(op, memory, site),
                bases.iter().map(|&base| Operand::reg_use(base)).chain([operand]),
            );
        }
    }
}
