//! Writes bytecode in order. Variables are areas of the frame, and the optimiser makes values of them.

use autolive_vm::bytecode::{
    Access, Area, Block, BlockId, Callee, Edge, Exit, Function, Inst, Op, Region, Site, Value, Width,
};
use autolive_vm::ops::{Binary, Type, Unary};
use autolive_vm::service::Service;

use crate::fragment::{Draft, Key, Origin, Reason, Symbol, Symbols};

pub struct Builder<K> {
    draft: Draft<K>,
    current: BlockId,
    /// The function and the node that new sites belong to.
    pub owner: K,
    pub node: u32,
    /// The address of each area, which belongs in the first block.
    areas: Vec<Inst>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address {
    pub base: Value,
    pub offset: u32,
    pub region: Region,
}

impl Address {
    pub fn data(base: Value) -> Address {
        Address { base, offset: 0, region: Region::Data }
    }

    pub fn header(base: Value, offset: u32) -> Address {
        Address { base, offset, region: Region::Header }
    }

    pub fn plus(self, offset: u32) -> Address {
        Address { offset: self.offset.wrapping_add(offset), ..self }
    }

    fn access(self, width: Width) -> Access {
        Access { address: self.base, offset: self.offset, width, region: self.region }
    }
}

impl<K: Key> Builder<K> {
    pub fn new(owner: K) -> Builder<K> {
        let function = Function { blocks: vec![Block::default()], ..Function::default() };
        let origins = vec![Origin { owner: owner.clone(), node: 0, reason: Reason::Unstated, caller: None }];
        Builder {
            draft: Draft { function, symbols: Symbols::new(), origins },
            current: BlockId(0),
            owner,
            node: 0,
            areas: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Draft<K> {
        self.draft.function.blocks[0].insts.splice(0..0, self.areas);
        self.draft
    }

    pub fn returns(&mut self, ty: Option<Type>) {
        self.draft.function.result = ty;
    }

    pub fn param(&mut self, ty: Type) -> Value {
        let value = self.draft.function.new_value(ty);
        self.draft.function.blocks[0].params.push(value);
        value
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.draft.function.type_of(value)
    }

    pub fn site(&mut self, reason: Reason) -> Site {
        let owner = self.owner.clone();
        self.draft.origins.push(Origin { owner, node: self.node, reason, caller: None });
        Site(self.draft.origins.len() as u32 - 1)
    }

    fn push(&mut self, ty: Option<Type>, op: Op) -> Option<Value> {
        let result = ty.map(|ty| self.draft.function.new_value(ty));
        self.draft.function.blocks[self.current.index()].insts.push(Inst { result, op });
        result
    }

    fn value(&mut self, ty: Type, op: Op) -> Value {
        let result = self.draft.function.new_value(ty);
        self.draft.function.blocks[self.current.index()].insts.push(Inst { result: Some(result), op });
        result
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.value(ty, Op::Const(bits & ty.mask()))
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.constant(Type::I32, bits.into())
    }

    pub fn symbol(&mut self, symbol: Symbol<K>) -> Value {
        let id = self.draft.symbols.intern(symbol);
        self.value(Type::I32, Op::Symbol(id))
    }

    pub fn area(&mut self, size: u32) -> Address {
        let function = &mut self.draft.function;
        function.areas.push(size);
        let result = function.new_value(Type::I32);
        self.areas.push(Inst { result: Some(result), op: Op::Area(Area(function.areas.len() as u32 - 1)) });
        Address::data(result)
    }

    pub fn unary(&mut self, op: Unary, operand: Value) -> Value {
        let ty = self.type_of(operand);
        self.value(op.result(ty).unwrap_or(ty), Op::Unary(op, operand))
    }

    pub fn binary(&mut self, op: Binary, left: Value, right: Value) -> Value {
        let ty = self.type_of(left);
        self.value(op.result(ty).unwrap_or(ty), Op::Binary(op, left, right))
    }

    /// With a constant on the right.
    pub fn with(&mut self, op: Binary, left: Value, bits: u64) -> Value {
        let right = self.constant(self.type_of(left), bits);
        self.binary(op, left, right)
    }

    pub fn select(&mut self, test: Value, yes: Value, no: Value) -> Value {
        self.value(self.type_of(yes), Op::Select(test, yes, no))
    }

    pub fn pointer(&mut self, address: Address) -> Value {
        if address.offset == 0 { address.base } else { self.with(Binary::Add, address.base, address.offset.into()) }
    }

    pub fn load(&mut self, address: Address, ty: Type, width: Width) -> Value {
        self.value(ty, Op::Load(address.access(width)))
    }

    pub fn store(&mut self, address: Address, width: Width, value: Value) {
        self.push(None, Op::Store(address.access(width), value));
    }

    pub fn load_word(&mut self, address: Address) -> Value {
        self.load(address, Type::I32, Width::Full)
    }

    pub fn store_word(&mut self, address: Address, value: Value) {
        self.store(address, Width::Full, value);
    }

    pub fn call(&mut self, code: K, args: Vec<Value>, result: Option<Type>) -> Option<Value> {
        let callee = Callee::Direct(self.draft.symbols.intern(Symbol::Code(code)));
        self.call_to(callee, args, result)
    }

    pub fn call_slot(&mut self, slot: Value, args: Vec<Value>, result: Option<Type>) -> Option<Value> {
        self.call_to(Callee::Indirect(slot), args, result)
    }

    pub fn service(&mut self, service: Service, args: Vec<Value>) -> Option<Value> {
        self.call_to(Callee::Service(service), args, service.result())
    }

    fn call_to(&mut self, callee: Callee, args: Vec<Value>, result: Option<Type>) -> Option<Value> {
        let site = self.site(Reason::Unstated);
        self.push(result, Op::Call(callee, args, site))
    }

    /// Traps with `message` unless `test` holds.
    pub fn check(&mut self, test: Value, message: &str) {
        let site = self.site(Reason::Stated(message.into()));
        self.push(None, Op::Check(test, site));
    }

    pub fn index(&mut self, index: Value, len: Value) -> Value {
        let site = self.site(Reason::Index);
        self.value(Type::I32, Op::Index(index, len, site))
    }

    pub fn poll(&mut self) {
        let site = self.site(Reason::Unstated);
        self.push(None, Op::Poll(site));
    }

    pub fn block(&mut self) -> BlockId {
        self.draft.function.blocks.push(Block::default());
        BlockId(self.draft.function.blocks.len() as u32 - 1)
    }

    pub fn enter(&mut self, block: BlockId) {
        self.current = block;
    }

    /// What is written after an exit, until a block is entered, cannot be reached and is dropped later.
    fn exit(&mut self, exit: Exit) {
        self.draft.function.blocks[self.current.index()].exit = exit;
        self.current = self.block();
    }

    pub fn jump(&mut self, to: BlockId) {
        self.exit(Exit::Jump(Edge { to, args: Vec::new() }));
    }

    /// Jumps to the block and goes on there.
    pub fn fall_into(&mut self, to: BlockId) {
        self.draft.function.blocks[self.current.index()].exit = Exit::Jump(Edge { to, args: Vec::new() });
        self.current = to;
    }

    pub fn branch(&mut self, test: Value, yes: BlockId, no: BlockId) {
        self.exit(Exit::Branch(test, [yes, no].map(|to| Edge { to, args: Vec::new() })));
    }

    /// Goes on here if `test` holds.
    pub fn unless(&mut self, test: Value, otherwise: BlockId) {
        let next = self.block();
        let edges = [next, otherwise].map(|to| Edge { to, args: Vec::new() });
        self.draft.function.blocks[self.current.index()].exit = Exit::Branch(test, edges);
        self.current = next;
    }

    pub fn ret(&mut self, value: Option<Value>) {
        self.exit(Exit::Return(value));
    }

    pub fn trap(&mut self, reason: Reason) {
        let site = self.site(reason);
        self.exit(Exit::Trap(site));
    }
}
