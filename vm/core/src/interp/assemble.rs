//! Bytecode to the interpreter's packed form.
//!
//! Instructions are first selected with values as operands, then given registers, then packed.

use alloc::vec;
use alloc::vec::Vec;

use super::code::Opcode;
use super::forms::{self, Instruction};
use super::registers::{self, Steps};
use crate::bytecode::flow::Flow;
use crate::bytecode::{
    Access, BlockId, Callee, Compiled, Edge, Exit, Function, Mark, Op, Region, Site, TooLarge, Value, Verified, Width,
};
use crate::control::capability;
use crate::ops::{Arithmetic, Binary, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Every interpreter runs it.
    Portable,
    /// Faster, for a loader that has [`capability::FUSED`].
    Fused,
}

impl Dialect {
    /// The best for a loader with these capabilities.
    pub fn of(capabilities: u32) -> Dialect {
        if capabilities & capability::FUSED == 0 { Dialect::Portable } else { Dialect::Fused }
    }
}

/// `links` holds the address or slot of each symbol.
pub fn assemble(function: &Verified, links: &[u32], dialect: Dialect) -> Result<Compiled, TooLarge> {
    let mut selector = Selector {
        types: Function { types: function.types.clone(), ..Function::default() },
        definitions: function.definitions(),
        uses: function.use_counts(),
        links,
        code: Vec::new(),
    };
    let mut blocks: Vec<_> = function.blocks.iter().map(|block| selector.block(block)).collect::<Result<_, _>>()?;
    drop_unread(&mut blocks, selector.types.types.len());
    let flow = Flow::new(function);
    sink_constants(&mut blocks, &flow, selector.types.types.len());
    let function = Function { types: selector.types.types, ..Function::clone(function) };
    let steps: Vec<Steps> = blocks.iter().map(|block| block.iter().map(Packed::step).collect()).collect();
    let (registers, words) = registers::allocate(&function, &flow, &steps);
    let (areas, area_bytes) = function.area_offsets()?;
    // A spare word breaks cycles of moves.
    let areas_start = u32::from(u16::try_from(words + 1).map_err(|_| TooLarge)?) * 4;
    let mut packer = Packer {
        function: &function,
        registers,
        spare: words,
        areas: areas.into_iter().map(|offset| areas_start + offset).collect(),
        frame_size: areas_start + area_bytes,
        units: Vec::new(),
        marks: Vec::new(),
        jumps: Vec::new(),
        dialect,
        instructions: Vec::new(),
        latest: None,
        arriving: vec![Vec::new(); blocks.len()],
    };
    Ok(packer.pack(&blocks))
}

#[derive(Clone, Copy)]
enum Operand {
    Read(Value),
    /// The high word of a 64-bit value.
    ReadHigh(Value),
    Write(Value),
    /// The destination of a move.
    Overwrite(Register),
    Unit(u16),
    Imm(u32),
    Area(usize),
    FrameSize,
}
use Operand::{Imm, Read, Unit, Write};

enum Packed<'a> {
    Plain {
        opcode: Opcode,
        operands: Vec<Operand>,
        site: Option<Site>,
        droppable: bool,
    },
    Const64(Value, u64),
    /// Goes along the first edge if the comparison holds.
    Branch(Binary, Value, Operand, &'a [Edge; 2]),
    Jump(&'a Edge),
}

impl Packed<'_> {
    fn step(&self) -> (Vec<Value>, Option<Value>) {
        let read = |operand: &Operand| match *operand {
            Read(value) | Operand::ReadHigh(value) => Some(value),
            _ => None,
        };
        match self {
            Packed::Plain { operands, .. } => (
                operands.iter().filter_map(read).collect(),
                operands.iter().find_map(|operand| if let Write(value) = *operand { Some(value) } else { None }),
            ),
            Packed::Const64(value, _) => (Vec::new(), Some(*value)),
            Packed::Branch(_, left, right, edges) => {
                (edges.iter().flat_map(|edge| &edge.args).copied().chain([*left]).chain(read(right)).collect(), None)
            }
            Packed::Jump(edge) => (edge.args.clone(), None),
        }
    }
}

/// Removes the constants and comparisons that were folded into all their users.
fn drop_unread(blocks: &mut [Vec<Packed>], values: usize) {
    let mut read = vec![false; values];
    for block in blocks.iter_mut().rev() {
        block.reverse();
        block.retain(|inst| {
            let (reads, written) = inst.step();
            let droppable = matches!(inst, Packed::Plain { droppable: true, .. } | Packed::Const64(..));
            let keep = !droppable || written.is_some_and(|value| read[value.index()]);
            reads.iter().filter(|_| keep).for_each(|value| read[value.index()] = true);
            keep
        });
        block.reverse();
    }
}

/// Constants start in the first block, where every call pays for them. This moves each down to the last block that
/// comes before all its readers and is in no loop.
fn sink_constants(blocks: &mut [Vec<Packed>], flow: &Flow, values: usize) {
    let mut is_repeated = vec![false; blocks.len()];
    for header in 0..blocks.len() {
        if !is_repeated[header] {
            flow.loop_body(BlockId(header as u32)).into_iter().for_each(|block| is_repeated[block.index()] = true);
        }
    }
    let mut homes: Vec<Option<BlockId>> = vec![None; values];
    for (block, id) in blocks.iter().zip((0..).map(BlockId)) {
        for value in block.iter().flat_map(|inst| inst.step().0) {
            let home = homes[value.index()].get_or_insert(id);
            while is_repeated[home.index()] || !flow.dominates(*home, id) {
                *home = flow.dominator[home.index()];
            }
        }
    }
    let home = |inst: &Packed| match inst {
        Packed::Plain { opcode: Opcode::Const | Opcode::Area, .. } | Packed::Const64(..) => {
            homes[inst.step().1?.index()].filter(|home| home.index() > 0)
        }
        _ => None,
    };
    for inst in blocks[0].extract_if(.., |inst| home(inst).is_some()).collect::<Vec<_>>() {
        blocks[home(&inst).map_or(0, BlockId::index)].insert(0, inst);
    }
}

struct Selector<'a> {
    /// Only its types are used: the function's own, and then those of our temporaries.
    types: Function,
    definitions: Vec<Option<&'a Op>>,
    uses: Vec<u32>,
    links: &'a [u32],
    code: Vec<Packed<'a>>,
}

impl<'a> Selector<'a> {
    fn constant(&self, value: Value) -> Option<u32> {
        match self.definitions[value.index()]? {
            Op::Const(bits) if self.types.type_of(value) == Type::I32 => Some(*bits as u32),
            Op::Symbol(symbol) => Some(self.links[symbol.index()]),
            _ => None,
        }
    }

    fn sized(&self, value: Value, narrow: Opcode, wide: Opcode) -> Opcode {
        if self.types.type_of(value).words() == 1 { narrow } else { wide }
    }

    fn push(&mut self, opcode: Opcode, operands: &[Operand], site: Option<Site>) {
        self.code.push(Packed::Plain { opcode, operands: operands.to_vec(), site, droppable: false });
    }

    fn pure(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.code.push(Packed::Plain { opcode, operands: operands.to_vec(), site: None, droppable: true });
    }

    fn block(&mut self, block: &'a crate::bytecode::Block) -> Result<Vec<Packed<'a>>, TooLarge> {
        for inst in &block.insts {
            self.inst(inst.result, &inst.op)?;
        }
        match &block.exit {
            Exit::Jump(edge) => self.code.push(Packed::Jump(edge)),
            Exit::Branch(test, edges) => self.code.push(match self.definitions[test.index()] {
                Some(&Op::Binary(op, a, b)) if op.is_comparison() && self.types.type_of(a) == Type::I32 => {
                    Packed::Branch(op, a, self.constant(b).map_or(Read(b), Imm), edges)
                }
                _ => Packed::Branch(Binary::Ne, *test, Imm(0), edges),
            }),
            Exit::Return(None) => self.push(Opcode::Return, &[], None),
            &Exit::Return(Some(value)) => {
                self.push(self.sized(value, Opcode::Return32, Opcode::Return64), &[Read(value)], None);
            }
            Exit::Trap(site) => self.push(Opcode::Trap, &[], Some(*site)),
        }
        Ok(core::mem::take(&mut self.code))
    }

    fn inst(&mut self, result: Option<Value>, op: &Op) -> Result<(), TooLarge> {
        let d = result.map_or(Unit(0), Write);
        let wide = result.filter(|&value| self.types.type_of(value).words() == 2);
        match *op {
            Op::Const(bits) => match wide {
                Some(value) => self.code.push(Packed::Const64(value, bits)),
                None => self.pure(Opcode::Const, &[d, Imm(bits as u32)]),
            },
            Op::Symbol(symbol) => self.pure(Opcode::Const, &[d, Imm(self.links[symbol.index()])]),
            Op::Area(area) => self.pure(Opcode::Area, &[d, Operand::Area(area.index())]),
            Op::Unary(op, a) => {
                let code = Arithmetic::Unary(op, self.types.type_of(a)).code();
                self.pure(Opcode::Arithmetic, &[d, Read(a), Read(a), Unit(code)]);
            }
            Op::Binary(op, a, b) => self.binary(d, op, a, b),
            Op::Select(test, a, b) => {
                self.pure(self.sized(a, Opcode::Select, Opcode::Select64), &[d, Read(test), Read(a), Read(b)]);
            }
            Op::Load(access) => {
                let opcode = match access.width {
                    Width::U8 => Opcode::LoadU8,
                    Width::I8 => Opcode::LoadI8,
                    Width::U16 => Opcode::LoadU16,
                    Width::I16 => Opcode::LoadI16,
                    Width::Full if wide.is_some() => Opcode::Load64,
                    Width::Full => Opcode::Load32,
                };
                self.access(opcode, Opcode::DeviceLoad, d, access);
            }
            Op::Store(access, value) => {
                let opcode = match access.width {
                    Width::U8 | Width::I8 => Opcode::Store8,
                    Width::U16 | Width::I16 => Opcode::Store16,
                    Width::Full => self.sized(value, Opcode::Store32, Opcode::Store64),
                };
                self.access(opcode, Opcode::DeviceStore, Read(value), access);
            }
            Op::Call(callee, ref args, site) => self.call(d, callee, args, site)?,
            Op::Check(test, site) => self.push(Opcode::Check, &[Read(test)], Some(site)),
            Op::Index(index, len, site) => match self.constant(len) {
                Some(len) => self.push(Opcode::IndexImm, &[d, Read(index), Imm(len)], Some(site)),
                None => self.push(Opcode::Index, &[d, Read(index), Read(len)], Some(site)),
            },
            Op::Poll(site) => self.push(Opcode::Poll, &[Operand::FrameSize], Some(site)),
        }
        Ok(())
    }

    fn binary(&mut self, d: Operand, op: Binary, a: Value, b: Value) {
        let ty = self.types.type_of(a);
        let scaled =
            |product: Value| match *self.definitions[product.index()].filter(|_| self.uses[product.index()] == 1)? {
                Op::Binary(Binary::Mul, value, scale) => Some((value, self.constant(scale)?)),
                Op::Binary(Binary::Shl, value, count) => Some((value, 1u32.wrapping_shl(self.constant(count)?))),
                _ => None,
            };
        if op == Binary::Add
            && let Some((base, (value, scale))) = scaled(b).map(|s| (a, s)).or_else(|| scaled(a).map(|s| (b, s)))
        {
            return self.pure(Opcode::AddScaled, &[d, Read(base), Imm(scale), Read(value)]);
        }
        match (Opcode::of_binary(op, ty), self.constant(b)) {
            (Some((_, Some(opcode))), Some(constant)) => self.pure(opcode, &[d, Read(a), Imm(constant)]),
            (Some((opcode, _)), _) => self.pure(opcode, &[d, Read(a), Read(b)]),
            (None, _) => self.pure(Opcode::Arithmetic, &[d, Read(a), Read(b), Unit(Arithmetic::Binary(op, ty).code())]),
        }
    }

    fn access(&mut self, opcode: Opcode, on_device: Opcode, value: Operand, access: Access) {
        let (mut address, mut offset) = (access.address, access.offset);
        if offset > if matches!(access.region, Region::Device(_)) { 0 } else { u16::MAX.into() } {
            let sum = self.types.new_value(Type::I32);
            self.pure(Opcode::AddImm, &[Write(sum), Read(address), Imm(offset)]);
            (address, offset) = (sum, 0);
        }
        match access.region {
            Region::Device(site) => {
                self.push(on_device, &[value, Read(address), Unit(access.width.bytes(Type::I32) as u16)], Some(site));
            }
            Region::Data | Region::Header | Region::Volatile => {
                self.push(opcode, &[value, Read(address), Unit(offset as u16)], None)
            }
        }
    }

    fn call(&mut self, d: Operand, callee: Callee, args: &[Value], site: Site) -> Result<(), TooLarge> {
        let halves = |&arg: &Value| {
            [Read(arg), Operand::ReadHigh(arg)].into_iter().take(self.types.type_of(arg).words() as usize)
        };
        let mut words: Vec<_> = args.iter().flat_map(halves).collect();
        let count = Unit(u8::try_from(words.len()).map_err(|_| TooLarge)?.into());
        let (opcode, target) = match callee {
            Callee::Direct(symbol) => (Opcode::Call, vec![Imm(self.links[symbol.index()]), count]),
            Callee::Indirect(slot) => (Opcode::CallIndirect, vec![Read(slot), Unit(0), count]),
            Callee::Service(service) => {
                words.resize(4, Unit(0));
                (Opcode::Service, vec![Unit(service as u16)])
            }
        };
        self.push(opcode, &[&[Operand::FrameSize], &target[..], &words, &[d]].concat(), Some(site));
        Ok(())
    }
}

/// A word of the frame, and how many words the value there takes.
type Register = (u32, u32);

struct Packer<'a> {
    function: &'a Function,
    registers: Vec<u32>,
    spare: u32,
    areas: Vec<u32>,
    frame_size: u32,
    units: Vec<u16>,
    marks: Vec<Mark>,
    /// The start of each jump, the position of its `to`, and its target.
    jumps: Vec<(usize, usize, BlockId)>,
    dialect: Dialect,
    instructions: Vec<Instruction>,
    /// The register that was written last, on every way to the next instruction.
    latest: Option<Register>,
    /// The same for each edge into each block.
    arriving: Vec<Vec<Option<Register>>>,
}

impl Packer<'_> {
    fn pack(&mut self, blocks: &[Vec<Packed>]) -> Compiled {
        self.write(blocks, &vec![None; blocks.len()]);
        if self.dialect == Dialect::Fused {
            // Only now is it known what the back edges bring.
            let agreed = |all: &Vec<Option<Register>>| all.iter().copied().reduce(|a, b| a.filter(|_| a == b))?;
            self.write(blocks, &self.arriving.iter().map(agreed).collect::<Vec<_>>());
            forms::fuse(&mut self.units, &self.instructions);
        }
        let code = self.units.iter().flat_map(|unit| unit.to_le_bytes()).collect();
        let needs = self.function.insts().map(|inst| match inst.op {
            Op::Unary(op, operand) => Arithmetic::Unary(op, self.function.type_of(operand)).needs(),
            Op::Binary(op, left, _) => Arithmetic::Binary(op, self.function.type_of(left)).needs(),
            Op::Call(Callee::Service(service), ..) => service.needs(),
            _ => 0,
        });
        Compiled { code, marks: core::mem::take(&mut self.marks), needs: needs.fold(0, |all, own| all | own) }
    }

    /// Starts afresh, given the register that was written last on the way into each block.
    fn write(&mut self, blocks: &[Vec<Packed>], latest: &[Option<Register>]) {
        self.units.clear();
        self.instructions.clear();
        self.marks = vec![Mark { offset: 0, site: Site(0), unwind: None }];
        self.operand(Operand::FrameSize);
        let mut starts = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            starts.push(self.units.len());
            self.latest = latest[index];
            block.iter().for_each(|inst| self.inst(inst, BlockId(index as u32 + 1)));
        }
        for (start, field, target) in core::mem::take(&mut self.jumps) {
            self.aim(start, field, starts[target.index()]);
        }
    }

    fn register(&self, value: Value) -> Register {
        (self.registers[value.index()], self.function.type_of(value).words())
    }

    fn is_latest(&self, value: Value) -> bool {
        self.latest == Some(self.register(value))
    }

    fn aim(&mut self, start: usize, field: usize, target: usize) {
        let distance = (target as u32).wrapping_sub(start as u32).wrapping_mul(2);
        self.units[field..field + 2].copy_from_slice(&[distance as u16, (distance >> 16) as u16]);
    }

    fn operand(&mut self, operand: Operand) {
        match operand {
            Read(value) | Write(value) => self.units.push(self.registers[value.index()] as u16),
            Operand::ReadHigh(value) => self.units.push(self.registers[value.index()] as u16 + 1),
            Operand::Overwrite((word, _)) => self.units.push(word as u16),
            Unit(unit) => self.units.push(unit),
            Imm(imm) => self.units.extend([imm as u16, (imm >> 16) as u16]),
            Operand::Area(area) => self.operand(Imm(self.areas[area])),
            Operand::FrameSize => self.operand(Imm(self.frame_size)),
        }
    }

    /// Returns where the instruction starts.
    fn emit(&mut self, opcode: Opcode, operands: &[Operand]) -> usize {
        let start = self.units.len();
        self.units.push(opcode as u16);
        let (mut forwardable, mut written) = (0, None);
        for &operand in operands {
            match operand {
                Read(value) if self.is_latest(value) => {
                    forwardable |= 1u32.unbounded_shl((self.units.len() - start) as u32)
                }
                Write(value) => written = Some(self.register(value)),
                Operand::Overwrite(register) => written = Some(register),
                _ => {}
            }
            self.operand(operand);
        }
        self.instructions.push(Instruction { opcode, start, forwardable });
        if written.is_some() || !opcode.writes_no_register() {
            self.latest = written;
        }
        start
    }

    fn inst(&mut self, inst: &Packed, next: BlockId) {
        match *inst {
            Packed::Plain { opcode, ref operands, site, .. } => {
                let start = match operands[..] {
                    // Forms are mostly made for the latest result on the left.
                    [d, a, Read(b)] if opcode.commutes() && self.is_latest(b) => self.emit(opcode, &[d, Read(b), a]),
                    _ => self.emit(opcode, operands),
                };
                let offset = start as u32 * 2;
                self.marks.extend(site.map(|site| Mark { offset, site, unwind: None }));
            }
            Packed::Const64(value, bits) => {
                self.emit(Opcode::Const, &[Write(value), Imm(bits as u32)]);
                self.emit(Opcode::Const, &[Operand::ReadHigh(value), Imm((bits >> 32) as u32)]);
            }
            Packed::Jump(edge) => self.follow(edge, Some(next)),
            Packed::Branch(op, left, right, [yes, no]) => {
                let (yes_is_bare, no_is_bare) = (self.moves(yes).is_empty(), self.moves(no).is_empty());
                let invert = no_is_bare && (yes.to == next || !yes_is_bare);
                let (op, taken, other) = match op.negated(Type::I32) {
                    Some(negated) if invert => (negated, no, yes),
                    _ => (op, yes, no),
                };
                let (op, left, right) = match (right, op.swapped()) {
                    (Read(right), Some(swapped)) if self.is_latest(right) => (swapped, right, Read(left)),
                    _ => (op, left, right),
                };
                let (with_register, with_imm) = Opcode::of_branch(op).expect("every comparison has a branch");
                let start =
                    self.emit(if let Imm(_) = right { with_imm } else { with_register }, &[Read(left), right, Imm(0)]);
                let field = self.units.len() - 2;
                if yes_is_bare || no_is_bare {
                    self.jumps.push((start, field, taken.to));
                    self.arriving[taken.to.index()].push(self.latest);
                    self.follow(other, Some(next));
                } else {
                    let latest = self.latest;
                    self.follow(other, None);
                    self.latest = latest;
                    self.aim(start, field, self.units.len());
                    self.follow(taken, Some(next));
                }
            }
        }
    }

    /// The words that an edge moves, as (to, from).
    fn moves(&self, edge: &Edge) -> Vec<(u32, u32)> {
        let pairs = self.function.blocks[edge.to.index()].params.iter().zip(&edge.args);
        let words = pairs.flat_map(|(param, arg)| {
            let (to, from) = (self.registers[param.index()], self.registers[arg.index()]);
            (0..self.function.type_of(*param).words()).map(move |word| (to + word, from + word))
        });
        words.filter(|(to, from)| to != from).collect()
    }

    fn follow(&mut self, edge: &Edge, next: Option<BlockId>) {
        let mut moves = self.moves(edge);
        while let Some(&(blocked, _)) = moves.first() {
            let is_ready = |index: usize| moves.iter().all(|&(_, from)| from != moves[index].0);
            let Some(index) = (0..moves.len()).find(|&index| is_ready(index)) else {
                self.emit(Opcode::Move, &[Unit(self.spare as u16), Unit(blocked as u16)]);
                moves.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = self.spare);
                continue;
            };
            let (to, from) = moves[index];
            // A host stalls on one load of two words that were stored apart.
            let is_long = |param: &Value| self.register(*param) == (to, 2);
            let pair = moves.get(index + 1) == Some(&(to + 1, from + 1))
                && is_ready(index + 1)
                && (self.dialect == Dialect::Portable
                    || self.function.blocks[edge.to.index()].params.iter().any(is_long));
            let (opcode, words) = if pair { (Opcode::Move64, 2) } else { (Opcode::Move, 1) };
            self.emit(opcode, &[Operand::Overwrite((to, words)), Unit(from as u16)]);
            moves.drain(index..=index + usize::from(pair));
        }
        self.arriving[edge.to.index()].push(self.latest);
        if next != Some(edge.to) {
            let start = self.emit(Opcode::Jump, &[Imm(0)]);
            self.jumps.push((start, start + 1, edge.to));
        }
    }
}
