//! Bytecode to Cranelift's IR.
//!
//! Every function gives one more result, which says that it is being unwound. The pinned register holds the start of
//! the program's memory.

use autolive_vm::bytecode::{self as bc, Access, Callee, Exit, Op, Region, Site, Width};
use autolive_vm::control::Cause;
use autolive_vm::memory::Memory;
use autolive_vm::ops::{self, Arithmetic, Binary, Type, Unary};
use autolive_vm::service::Service;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{self, AbiParam, Block, BlockArg, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::{CallConv, TargetIsa};

use crate::Job;
use crate::runtime::{self, Shared};

fn native(ty: Type) -> ir::Type {
    [I32, I64, F32, F64][ty as usize]
}

fn signature(
    convention: CallConv,
    params: impl IntoIterator<Item = ir::Type>,
    results: impl IntoIterator<Item = ir::Type>,
) -> Signature {
    Signature {
        params: params.into_iter().map(AbiParam::new).collect(),
        returns: results.into_iter().map(AbiParam::new).collect(),
        call_conv: convention,
    }
}

/// Takes the code's address, and gives its result with the flag above it.
pub(crate) fn trampoline(isa: &dyn TargetIsa, memory: Memory) -> ir::Function {
    let mut function =
        ir::Function::with_name_signature(Default::default(), signature(isa.default_call_conv(), [I64], [I64]));
    let callee = function.import_signature(signature(CallConv::Tail, [], [I32, I8]));
    let entry = function.dfg.make_block();
    let code = function.dfg.append_block_param(entry, I64);
    let mut at = FuncCursor::new(&mut function);
    at.insert_block(entry);
    let (outer, base) =
        (at.ins().get_pinned_reg(I64), at.ins().iconst(I64, memory.pointer(0).expose_provenance() as i64));
    at.ins().set_pinned_reg(base);
    let call = at.ins().call_indirect(callee, code, &[]);
    at.ins().set_pinned_reg(outer);
    let [result, flag] = [0, 1].map(|index| {
        let narrow = at.func.dfg.inst_results(call)[index];
        at.ins().uextend(I64, narrow)
    });
    let flag = at.ins().ishl_imm_u(flag, 32);
    let packed = at.ins().bor(result, flag);
    at.ins().return_(&[packed]);
    function
}

/// Serves a poll for a site and its frame. It keeps every register, so a loop that polls can keep its values in them.
pub(crate) fn poller(isa: &dyn TargetIsa, shared: &Shared) -> ir::Function {
    let mut function = ir::Function::with_name_signature(Default::default(), poller_signature());
    let serve = signature(isa.default_call_conv(), [I64, I32, I32, I32, I32, I32, I32, I64], [I64]);
    let (serve, entry) = (function.import_signature(serve), function.dfg.make_block());
    let [site, frame] = [I32, I64].map(|ty| function.dfg.append_block_param(entry, ty));
    let mut at = FuncCursor::new(&mut function);
    at.insert_block(entry);
    let [shared, address] = [std::ptr::from_ref(shared).cast(), runtime::serve as *const ()]
        .map(|pointer| at.ins().iconst(I64, pointer.expose_provenance() as i64));
    let poll = at.ins().iconst(I32, Service::Poll as i64);
    at.ins().call_indirect(serve, address, &[shared, poll, poll, poll, poll, poll, site, frame]);
    at.ins().return_(&[]);
    function
}

fn poller_signature() -> Signature {
    signature(CallConv::PreserveAll, [I32, I64], [])
}

pub(crate) fn function(isa: &dyn TargetIsa, shared: &Shared, poller: *const u8, job: &Job) -> ir::Function {
    let source = &*job.function;
    let params = source.params().iter().map(|&param| native(source.type_of(param)));
    let own = signature(CallConv::Tail, params, source.result.map(native).into_iter().chain([I8]));
    let mut function = ir::Function::with_name_signature(Default::default(), own);
    let mut values = vec![Value::from_u32(0); source.types.len()];
    let make_block = |block: &bc::Block| {
        let made = function.dfg.make_block();
        block.params.iter().for_each(|&param| {
            values[param.index()] = function.dfg.append_block_param(made, native(source.type_of(param)))
        });
        made
    };
    let blocks: Vec<_> = source.blocks.iter().map(make_block).collect();
    let mut at = FuncCursor::new(&mut function);
    at.insert_block(blocks[0]);
    let base = at.ins().get_pinned_reg(I64);
    let mut translator = Translator {
        at,
        host: isa.default_call_conv(),
        shared,
        poller,
        job,
        values,
        blocks,
        base,
        areas: None,
        failures: Vec::new(),
    };
    translator.prologue();
    for (index, block) in source.blocks.iter().enumerate() {
        if index > 0 {
            translator.at.insert_block(translator.blocks[index]);
        }
        if matches!(block.exit, Exit::Trap(_)) && index > 0 {
            translator.at.func.layout.set_cold(translator.blocks[index]);
        }
        for inst in &block.insts {
            let value = translator.inst(&inst.op, inst.result.map(|result| source.type_of(result)));
            inst.result.zip(value).inspect(|(result, value)| translator.values[result.index()] = *value);
        }
        translator.exit(&block.exit);
    }
    translator.epilogue();
    function
}

struct Translator<'a> {
    at: FuncCursor<'a>,
    host: CallConv,
    shared: &'a Shared,
    poller: *const u8,
    job: &'a Job,
    values: Vec<Value>,
    blocks: Vec<Block>,
    base: Value,
    /// Where this frame's areas start, and the offset of each.
    areas: Option<(Value, Vec<u32>)>,
    failures: Vec<(Block, Site, Failure)>,
}

#[derive(Clone, Copy)]
enum Failure {
    Trap(Cause, Option<[Value; 2]>),
    /// A callee is being unwound.
    Unwind,
}

impl Translator<'_> {
    fn get(&self, value: bc::Value) -> Value {
        self.values[value.index()]
    }

    fn word(&mut self, bits: u32) -> Value {
        self.at.ins().iconst(I32, i64::from(bits))
    }

    fn pointer<T>(&mut self, target: *const T) -> Value {
        self.at.ins().iconst(I64, target.expose_provenance() as i64)
    }

    fn read<T>(&mut self, ty: ir::Type, field: &T) -> Value {
        let address = self.pointer(field);
        self.at.ins().load(ty, MemFlagsData::trusted(), address, 0)
    }

    fn set_areas_end(&mut self, end: Value) {
        let address = self.pointer(&self.shared.areas_end);
        self.at.ins().store(MemFlagsData::trusted(), end, address, 0);
    }

    fn helper(&mut self, helper: *const (), args: &[Value], result: Option<ir::Type>) -> Option<Value> {
        let types: Vec<_> = args.iter().map(|&arg| self.at.func.dfg.value_type(arg)).collect();
        let (signature, address) =
            (self.at.func.import_signature(signature(self.host, types, result)), self.pointer(helper));
        let call = self.at.ins().call_indirect(signature, address, args);
        self.at.func.dfg.inst_results(call).first().copied()
    }

    fn failure(&mut self, site: Site, failure: Failure) -> Block {
        let block = self.at.func.dfg.make_block();
        self.failures.push((block, site, failure));
        block
    }

    fn fail_if(&mut self, test: Value, site: Site, failure: Failure) {
        let (failed, next) = (self.failure(site, failure), self.at.func.dfg.make_block());
        self.at.ins().brif(test, failed, &[], next, &[]);
        self.at.insert_block(next);
    }

    fn prologue(&mut self) {
        let (source, overflow) = (&*self.job.function, Failure::Trap(Cause::StackOverflow, None));
        if source.insts().any(|inst| matches!(inst.op, Op::Call(Callee::Direct(_) | Callee::Indirect(_), ..))) {
            let (pointer, limit) = (self.at.ins().get_stack_pointer(I64), self.read(I64, &self.shared.stack_limit));
            let is_below = self.at.ins().icmp(IntCC::UnsignedLessThan, pointer, limit);
            self.fail_if(is_below, Site(0), overflow);
        }
        if !source.areas.is_empty() {
            let (offsets, size) = source.area_offsets().unwrap_or_else(|_| (vec![0; source.areas.len()], 1 << 31));
            let (start, limit) = (self.read(I32, &self.shared.areas_end), self.read(I32, &self.shared.areas_limit));
            let end = self.at.ins().iadd_imm_u(start, i64::from(size));
            let is_beyond = self.at.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
            self.fail_if(is_beyond, Site(0), overflow);
            self.set_areas_end(end);
            self.areas = Some((start, offsets));
        }
    }

    /// Register allocation is slow for a block with very many ways in, so the failures go in groups.
    fn epilogue(&mut self) {
        std::mem::take(&mut self.failures).chunks(64).for_each(|group| self.fail(group));
    }

    /// The failures share two calls, since a call is large and each is seldom run.
    fn fail(&mut self, failures: &[(Block, Site, Failure)]) {
        let [trapped, unwound] = [4, 1].map(|params| {
            let block = self.at.func.dfg.make_block();
            (0..params).for_each(|_| _ = self.at.func.dfg.append_block_param(block, I32));
            block
        });
        let mut used = Vec::new();
        for &(block, site, failure) in failures {
            self.at.insert_block(block);
            self.at.func.layout.set_cold(block);
            let mut args = vec![self.word(self.job.stand_in + site.0)];
            if let Failure::Trap(cause, details) = failure {
                args.push(self.word(cause as u32));
                args.extend(details.unwrap_or([args[1]; 2]));
            }
            let target = if args.len() == 1 {
                (unwound, runtime::unwind as *const ())
            } else {
                (trapped, runtime::trap as *const ())
            };
            self.at.ins().jump(target.0, &Vec::from_iter(args.into_iter().map(BlockArg::Value)));
            used.extend((!used.contains(&target)).then_some(target));
        }
        for (block, helper) in used {
            self.at.insert_block(block);
            self.at.func.layout.set_cold(block);
            let args = self.at.func.dfg.block_params(block).to_vec();
            self.helper(helper, &args, None);
            let nothing = self.job.function.result.map(|ty| self.constant(ty, 0));
            let results = Vec::from_iter(nothing.into_iter().chain([self.at.ins().iconst(I8, 1)]));
            self.at.ins().return_(&results);
        }
    }

    fn exit(&mut self, exit: &Exit) {
        let args = |edge: &bc::Edge| Vec::from_iter(edge.args.iter().map(|&arg| BlockArg::Value(self.get(arg))));
        let edges: Vec<_> = exit.edges().iter().map(|edge| (self.blocks[edge.to.index()], args(edge))).collect();
        match *exit {
            Exit::Jump(_) => self.at.ins().jump(edges[0].0, &edges[0].1),
            Exit::Branch(test, _) => {
                let test = self.get(test);
                self.at.ins().brif(test, edges[0].0, &edges[0].1, edges[1].0, &edges[1].1)
            }
            Exit::Return(value) => {
                self.areas.as_ref().map(|(start, _)| *start).inspect(|&start| self.set_areas_end(start));
                let results =
                    Vec::from_iter(value.map(|value| self.get(value)).into_iter().chain([self.at.ins().iconst(I8, 0)]));
                self.at.ins().return_(&results)
            }
            Exit::Trap(site) => {
                let failed = self.failure(site, Failure::Trap(Cause::Site, None));
                self.at.ins().jump(failed, &[])
            }
        };
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match ty {
            Type::I32 | Type::I64 => self.at.ins().iconst(native(ty), bits as i64),
            Type::F32 => self.at.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.at.ins().f64const(Ieee64::with_bits(bits)),
        }
    }

    fn inst(&mut self, op: &Op, result: Option<Type>) -> Option<Value> {
        let (source, ty) = (&*self.job.function, result.unwrap_or(Type::I32));
        Some(match *op {
            Op::Const(bits) => self.constant(ty, bits),
            Op::Symbol(symbol) => self.word(self.job.links[symbol.index()]),
            Op::Area(area) => {
                let (start, offset) = self.areas.as_ref().map(|(start, offsets)| (*start, offsets[area.index()]))?;
                self.at.ins().iadd_imm_u(start, i64::from(offset))
            }
            Op::Unary(op, a) => self.unary(op, source.type_of(a), self.get(a), ty),
            Op::Binary(op, a, b) => self.binary(op, source.type_of(a), self.get(a), self.get(b)),
            Op::Select(test, a, b) => {
                let [test, a, b] = [test, a, b].map(|value| self.get(value));
                self.at.ins().select(test, a, b)
            }
            Op::Load(access @ Access { region: Region::Device(site), .. }) => self.device(access, None, site),
            Op::Store(access @ Access { region: Region::Device(site), .. }, value) => {
                self.device(access, Some(self.get(value)), site)
            }
            Op::Load(access) => {
                let ((address, offset), flags) = (self.address(access), MemFlagsData::new().with_notrap());
                match access.width {
                    Width::U8 => self.at.ins().uload8(I32, flags, address, offset),
                    Width::I8 => self.at.ins().sload8(I32, flags, address, offset),
                    Width::U16 => self.at.ins().uload16(I32, flags, address, offset),
                    Width::I16 => self.at.ins().sload16(I32, flags, address, offset),
                    Width::Full => self.at.ins().load(native(ty), flags, address, offset),
                }
            }
            Op::Store(access, value) => {
                let ((address, offset), flags, value) =
                    (self.address(access), MemFlagsData::new().with_notrap(), self.get(value));
                match access.width {
                    Width::U8 | Width::I8 => self.at.ins().istore8(flags, value, address, offset),
                    Width::U16 | Width::I16 => self.at.ins().istore16(flags, value, address, offset),
                    Width::Full => self.at.ins().store(flags, value, address, offset),
                };
                return None;
            }
            Op::Call(callee, ref args, site) => return self.call(callee, args, result, site),
            Op::Check(test, site) => {
                // Only a branch on the test itself is fused with a comparison of floats.
                let (test, next) = (self.get(test), self.at.func.dfg.make_block());
                let failed = self.failure(site, Failure::Trap(Cause::Site, None));
                self.at.ins().brif(test, next, &[], failed, &[]);
                self.at.insert_block(next);
                return None;
            }
            Op::Index(index, len, site) => self.index(self.get(index), self.get(len), site),
            Op::Poll(site) => {
                self.poll(site);
                return None;
            }
        })
    }

    fn poll(&mut self, site: Site) {
        let address = self.pointer(self.shared.memory.pointer(self.shared.attention));
        let wanted = self.at.ins().atomic_load(I32, MemFlagsData::trusted(), address);
        let [serve, next] = [(); 2].map(|()| self.at.func.dfg.make_block());
        self.at.ins().brif(wanted, serve, &[], next, &[]);
        self.at.insert_block(serve);
        self.at.func.layout.set_cold(serve);
        let (signature, poller) = (self.at.func.import_signature(poller_signature()), self.pointer(self.poller));
        let args = [self.word(self.job.stand_in + site.0), self.at.ins().get_frame_pointer(I64)];
        self.at.ins().call_indirect(signature, poller, &args);
        let (failed, unwound) = (self.read(I32, &self.shared.failed), self.failure(site, Failure::Unwind));
        self.at.ins().brif(failed, unwound, &[], next, &[]);
        self.at.insert_block(next);
    }

    /// A small offset may reach past the mask, into the memory's slack.
    fn address(&mut self, access: Access) -> (Value, i32) {
        let (base, near) = (self.get(access.address), access.offset % (1 << 16));
        let far = self.at.ins().iadd_imm_u(base, i64::from(access.offset - near));
        let inside = self.at.ins().band_imm_u(far, i64::from(self.shared.memory.mask()));
        let wide = self.at.ins().uextend(I64, inside);
        (self.at.ins().iadd(self.base, wide), near as i32)
    }

    fn device(&mut self, access: Access, value: Option<Value>, site: Site) -> Value {
        let base = self.get(access.address);
        let address = self.at.ins().iadd_imm_u(base, i64::from(access.offset));
        let args = [
            address,
            self.word(access.width.bytes(Type::I32)),
            self.word(value.is_some().into()),
            value.unwrap_or(address),
        ];
        let result = self.helper(runtime::device as *const (), &args, Some(I64)).unwrap_or(address);
        let (faulted, zero) = (self.at.ins().icmp_imm_s(IntCC::SignedLessThan, result, 0), self.word(0));
        self.fail_if(faulted, site, Failure::Trap(Cause::HardwareFault, Some([zero, address])));
        self.at.ins().ireduce(I32, result)
    }

    fn index(&mut self, index: Value, len: Value, site: Site) -> Value {
        let [from_end, next] = [(); 2].map(|()| self.at.func.dfg.make_block());
        let (position, failed) = (
            self.at.func.dfg.append_block_param(next, I32),
            self.failure(site, Failure::Trap(Cause::Site, Some([index, len]))),
        );
        let is_inside = self.at.ins().icmp(IntCC::UnsignedLessThan, index, len);
        self.at.ins().brif(is_inside, next, &[index.into()], from_end, &[]);
        self.at.insert_block(from_end);
        self.at.func.layout.set_cold(from_end);
        let wrapped = self.at.ins().iadd(index, len);
        let is_inside = self.at.ins().icmp(IntCC::UnsignedLessThan, wrapped, len);
        self.at.ins().brif(is_inside, next, &[wrapped.into()], failed, &[]);
        self.at.insert_block(next);
        position
    }

    fn call(&mut self, callee: Callee, args: &[bc::Value], result: Option<Type>, site: Site) -> Option<Value> {
        let (table, values) = (&self.shared.table, Vec::from_iter(args.iter().map(|&arg| self.get(arg))));
        let code = match callee {
            Callee::Service(service) => return self.service(service, &values, site),
            Callee::Direct(symbol) => self.read(I64, &table[self.job.links[symbol.index()] as usize % table.len()]),
            Callee::Indirect(slot) => {
                let (slot, start) = (self.get(slot), self.pointer(table.as_ptr()));
                let slot = self.at.ins().band_imm_u(slot, table.len() as i64 - 1);
                let slot = self.at.ins().uextend(I64, slot);
                let offset = self.at.ins().ishl_imm_u(slot, 3);
                let entry = self.at.ins().iadd(start, offset);
                self.at.ins().load(I64, MemFlagsData::trusted(), entry, 0)
            }
        };
        let params = args.iter().map(|&arg| native(self.job.function.type_of(arg)));
        let signature = self.at.func.import_signature(signature(
            CallConv::Tail,
            params,
            result.map(native).into_iter().chain([I8]),
        ));
        let call = self.at.ins().call_indirect(signature, code, &values);
        let results = self.at.func.dfg.inst_results(call).to_vec();
        self.fail_if(results[results.len() - 1], site, Failure::Unwind);
        result.map(|_| results[0])
    }

    fn service(&mut self, service: Service, args: &[Value], site: Site) -> Option<Value> {
        let mut passed = vec![self.pointer(self.shared)];
        if service == Service::Copy {
            passed.extend(args);
            return self.helper(runtime::copy as *const (), &passed, None);
        }
        passed.push(self.word(service as u32));
        for (&arg, &ty) in args.iter().zip(service.params()) {
            let bits = self.widen(arg, ty);
            let high = self.at.ins().ushr_imm_u(bits, 32);
            passed.extend([bits, high][..ty.words() as usize].iter().map(|&half| self.at.ins().ireduce(I32, half)));
        }
        passed.resize(6, passed[1]);
        passed.extend([self.word(self.job.stand_in + site.0), self.at.ins().get_frame_pointer(I64)]);
        let bits = self.helper(runtime::serve as *const (), &passed, Some(I64))?;
        if service.is_safe_point() {
            let failed = self.read(I32, &self.shared.failed);
            self.fail_if(failed, site, Failure::Unwind);
        }
        service.result().map(|ty| self.narrow(bits, ty))
    }

    /// The value's bits, as an `I64`.
    fn widen(&mut self, value: Value, ty: Type) -> Value {
        let bits =
            if ty.is_float() { self.at.ins().bitcast(native(ty).as_int(), MemFlagsData::new(), value) } else { value };
        if ty.words() == 1 { self.at.ins().uextend(I64, bits) } else { bits }
    }

    fn narrow(&mut self, bits: Value, ty: Type) -> Value {
        let bits = if ty.words() == 1 { self.at.ins().ireduce(I32, bits) } else { bits };
        if ty.is_float() { self.at.ins().bitcast(native(ty), MemFlagsData::new(), bits) } else { bits }
    }

    fn evaluate(&mut self, op: Arithmetic, a: Value, b: Value) -> Value {
        let args = [self.widen(a, op.operand()), self.widen(b, op.operand()), self.word(op.code().into())];
        let bits = self.helper(ops::evaluate as *const (), &args, Some(I64)).unwrap_or(args[0]);
        self.narrow(bits, op.result().unwrap_or(op.operand()))
    }

    fn unary(&mut self, op: Unary, operand: Type, a: Value, result: Type) -> Value {
        use Unary::*;
        let to = native(result);
        if let Extend8 | Extend16 = op {
            let narrow = self.at.ins().ireduce(if op == Extend8 { I8 } else { ir::types::I16 }, a);
            return self.at.ins().sextend(to, narrow);
        }
        let ins = self.at.ins();
        match (op, operand.is_float()) {
            (LeadingZeros, _) => ins.clz(a),
            (TrailingZeros, _) => ins.ctz(a),
            (CountOnes, _) => ins.popcnt(a),
            (Neg, _) => ins.fneg(a),
            (Abs, _) => ins.fabs(a),
            (Sqrt, _) => ins.sqrt(a),
            (ToI32 | ToI64, true) => ins.fcvt_to_sint_sat(to, a),
            (ToI32U | ToI64U, true) => ins.fcvt_to_uint_sat(to, a),
            (ToI32, false) => ins.ireduce(to, a),
            (ToI64, false) => ins.sextend(to, a),
            (ToI64U, false) => ins.uextend(to, a),
            (ToF32, true) => ins.fdemote(to, a),
            (ToF64, true) => ins.fpromote(to, a),
            (ToF32 | ToF64, false) => ins.fcvt_from_sint(to, a),
            (ToF32U | ToF64U, false) => ins.fcvt_from_uint(to, a),
            _ => self.evaluate(Arithmetic::Unary(op, operand), a, a),
        }
    }

    fn binary(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Value {
        use Binary::*;
        if op.is_comparison() {
            let position = op as usize - Eq as usize;
            let holds = if let Some(number) = self.tested_for_finiteness(op, a, b) {
                // This needs no constants, which would be built afresh at each use.
                let zero_or_nan = self.at.ins().fsub(number, number);
                self.at.ins().fcmp(FloatCC::Ordered, zero_or_nan, zero_or_nan)
            } else if ty.is_float() {
                use FloatCC::*;
                self.at.ins().fcmp(
                    [Equal, NotEqual, LessThan, LessThanOrEqual, GreaterThan, GreaterThanOrEqual][position],
                    a,
                    b,
                )
            } else {
                use IntCC::*;
                let signed = [
                    Equal,
                    NotEqual,
                    SignedLessThan,
                    SignedLessThanOrEqual,
                    SignedGreaterThan,
                    SignedGreaterThanOrEqual,
                ];
                let condition = signed.get(position).copied().unwrap_or_else(|| signed[position - 4].unsigned());
                self.at.ins().icmp(condition, a, b)
            };
            return self.at.ins().uextend(I32, holds);
        }
        if matches!(op, Div | Rem | DivU | RemU) && !ty.is_float() {
            return self.divide(op, ty, a, b);
        }
        let ins = self.at.ins();
        match (op, ty.is_float()) {
            (Add, true) => ins.fadd(a, b),
            (Sub, true) => ins.fsub(a, b),
            (Mul, true) => ins.fmul(a, b),
            (Div, true) => ins.fdiv(a, b),
            (Add, _) => ins.iadd(a, b),
            (Sub, _) => ins.isub(a, b),
            (Mul, _) => ins.imul(a, b),
            (And, _) => ins.band(a, b),
            (Or, _) => ins.bor(a, b),
            (Xor, _) => ins.bxor(a, b),
            (Shl, _) => ins.ishl(a, b),
            (Shr, _) => ins.ushr(a, b),
            (Sar, _) => ins.sshr(a, b),
            (Ror, _) => ins.rotr(a, b),
            _ => self.evaluate(Arithmetic::Binary(op, ty), a, b),
        }
    }

    fn definition(&self, value: Value) -> Option<ir::InstructionData> {
        self.at.func.dfg.value_def(value).inst().map(|inst| self.at.func.dfg.insts[inst])
    }

    /// The double whose magnitude the comparison finds to be below infinity.
    fn tested_for_finiteness(&self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use ir::InstructionData::{Unary, UnaryIeee64};
        match (op, self.definition(a)?, self.definition(b)?) {
            (Binary::Lt, Unary { opcode: ir::Opcode::Fabs, arg }, UnaryIeee64 { imm, .. }) => {
                (imm.bits() == f64::INFINITY.to_bits()).then_some(arg)
            }
            _ => None,
        }
    }

    /// The processor traps on the divisors 0 and -1, so those go the long way.
    fn divide(&mut self, op: Binary, ty: Type, a: Value, b: Value) -> Value {
        let divide = |this: &mut Self| match op {
            Binary::Div => this.at.ins().sdiv(a, b),
            Binary::Rem => this.at.ins().srem(a, b),
            Binary::DivU => this.at.ins().udiv(a, b),
            _ => this.at.ins().urem(a, b),
        };

        if matches!(self.definition(b), Some(ir::InstructionData::UnaryImm { imm, .. }) if (imm.bits() as u64).wrapping_add(1) & ty.mask() > 1)
        {
            return divide(self);
        }
        let [usual, unusual, next] = [(); 3].map(|()| self.at.func.dfg.make_block());
        let (result, shifted) = (self.at.func.dfg.append_block_param(next, native(ty)), self.at.ins().iadd_imm_u(b, 1));
        let is_usual = self.at.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, shifted, 1);
        self.at.ins().brif(is_usual, usual, &[], unusual, &[]);
        for block in [usual, unusual] {
            self.at.insert_block(block);
            let value = if block == usual { divide(self) } else { self.evaluate(Arithmetic::Binary(op, ty), a, b) };
            self.at.ins().jump(next, &[value.into()]);
        }
        self.at.func.layout.set_cold(unusual);
        self.at.insert_block(next);
        result
    }
}
