//! Expressions and control flow.

use autolive_ir::{Address, Reason, Symbol};
use autolive_syntax::auto::Kind;
use autolive_vm::bytecode::{BlockId, Value};
use autolive_vm::ops::Binary;

use super::{BROKEN, Held, Loop, Lowerer, Storage, literal_bits};
use crate::body::{Id, Op};
use crate::constant::{Constant, text_object};
use crate::layout::Scalar;
use crate::ty::Ty;

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn scalar(&mut self, id: Id) -> Value {
        let held = self.owned(id);
        self.pass(held, self.body[id].ty).unwrap_or_else(|| self.code.word(0))
    }

    /// Puts the node's value in a place that holds nothing, and that the node cannot see.
    pub(super) fn store(&mut self, id: Id, place: Address) {
        let held = self.evaluate(id, Some(place));
        self.put(held, place, self.body[id].ty);
    }

    pub(super) fn owned(&mut self, id: Id) -> Held {
        self.evaluate(id, None)
    }

    /// As `store` if there is a place, and otherwise as `scalar`. The node may be one that never ends.
    pub(super) fn evaluate_as(&mut self, id: Id, ty: Ty<'db>, place: Option<Address>) -> Option<Value> {
        match (place, ty.scalar(self.db)) {
            (_, scalar) if self.body[id].ty != ty => {
                self.statement(id);
                scalar.filter(|_| place.is_none()).map(|scalar| self.code.constant(scalar.ty, 0))
            }
            (Some(place), _) => {
                self.store(id, place);
                None
            }
            (None, _) => Some(self.scalar(id)),
        }
    }

    pub(super) fn statement(&mut self, id: Id) {
        let (op, ty) = (&self.body[id].op, self.body[id].ty);
        match op {
            Op::Let(..) => _ = self.owned(id),
            Op::Sequence(parts) => parts.iter().for_each(|&part| self.statement(part)),
            _ => self.scoped(|this| {
                let held = this.owned(id);
                if ty.is_counted(this.db) {
                    this.keep(held, ty);
                }
            }),
        }
    }

    /// Gives an owned value. One that is no scalar is built in `hint` if there is one.
    fn evaluate(&mut self, id: Id, hint: Option<Address>) -> Held {
        let (db, node) = (self.db, &self.body[id]);
        let (ty, outer) = (node.ty, std::mem::replace(&mut self.code.node, node.at.0));
        let scalar = ty.scalar(db);
        let target = |this: &mut Self| hint.filter(|_| scalar.is_none()).unwrap_or_else(|| this.code.area(ty.size(db)));
        let filled = |this: &mut Self, fill: &dyn Fn(&mut Self, Address)| {
            let place = target(this);
            fill(this, place);
            this.hold(place, ty)
        };
        let held = match &node.op {
            Op::Int(_) | Op::Float(..) => {
                Held::Scalar(self.code.constant(scalar.unwrap_or(Scalar::WORD).ty, literal_bits(node)))
            }
            Op::Constant(constant) => match self.constant(constant, ty) {
                from @ Held::Memory(_) => filled(self, &|this, place| this.put(from, place, ty)),
                scalar => scalar,
            },
            Op::Zero => filled(self, &|this, place| this.zero(place, ty)),
            Op::Unset => filled(self, &|this, place| this.clear(place, ty)),

            &Op::Local(local) if let Some(slot) = self.steal(local) => self.hold(slot, ty),
            Op::Local(_)
            | Op::Global(_)
            | Op::Field(..)
            | Op::Payload(..)
            | Op::Element(..)
            | Op::Lookup(..)
            | Op::Raw(_)
            | Op::Header(..) => self.scoped(|this| {
                let from = this.address(id);
                if scalar.is_some() {
                    this.copy_out(from, ty)
                } else {
                    filled(this, &|this, to| this.copy(Held::Memory(from), to, ty))
                }
            }),

            Op::Build(parts) if ty.is_handle(db) => self.build_object(ty, parts),
            Op::Build(parts) => filled(self, &|this, place| match ty.element(db) {
                Some(element) => this.build(parts, |index| place.plus(index as u32 * element.size(db))),
                None => this.build(parts, |field| place.plus(ty.layout(db).offsets[0][field])),
            }),
            Op::Variant(variant, parts) => filled(self, &|this, place| {
                this.build(parts, |field| place.plus(ty.layout(db).offsets[*variant][field]));
                this.set_variant(place, ty, *variant);
            }),
            &Op::IsVariant(subject, variant) => self.scoped(|this| {
                let held = this.borrow(subject);
                Held::Scalar(this.is_variant(held, this.body[subject].ty, variant))
            }),
            &Op::Length(sequence) => self.scoped(|this| {
                let held = this.borrow(sequence);
                Held::Scalar(this.elements(held, this.body[sequence].ty).1)
            }),
            &Op::Convert(value) => {
                let operand = self.scalar(value);
                Held::Scalar(self.convert(operand, self.body[value].ty, ty))
            }
            &Op::ToSlice(sequence) => self.scoped(|this| {
                let held = this.borrow(sequence);
                this.copy_to_slice(held, this.body[sequence].ty)
            }),
            &Op::ToSpec(value) => {
                let held = self.owned(value);
                Held::Scalar(self.box_as_spec(held, self.body[value].ty, ty))
            }
            &Op::Unary(operator, operand) => {
                let operand = self.scalar(operand);
                Held::Scalar(self.unary(operator, operand, ty))
            }
            &Op::Binary(Kind::Plus, ..) | Op::Format(_) if ty == Ty::Str => self.concatenate(id),
            &Op::Binary(operator, left, right) => self.scoped(|this| {
                let operands = this.borrow_all(&[left, right]);
                Held::Scalar(this.binary(operator, operands[0], operands[1], this.body[left].ty, this.body[right].ty))
            }),

            Op::Call(callee, args) => self.scoped(|this| this.call(*callee, args, ty, hint)),
            Op::CallValue(callee, args) => self.scoped(|this| this.call_value(*callee, args, ty, hint)),
            &Op::Function(function) => Held::Scalar(self.plain_closure(crate::unit::Part::Adapter(function))),
            &Op::Closure(routine) => Held::Scalar(self.closure(routine)),

            Op::Block(parts) => self.scoped(|this| this.sequence(parts, ty, hint)),
            Op::Sequence(parts) => self.sequence(parts, ty, hint),
            Op::Branches(branches) => filled(self, &|this, place| this.branches(branches, ty, place)),
            _ => {
                self.act(id);
                filled(self, &|_, _| {})
            }
        };
        self.code.node = outer;
        held
    }

    /// The operations that give nothing.
    fn act(&mut self, id: Id) {
        match &self.body[id].op {
            Op::Let(local, _) if self.kept.contains_key(local) => self.initialise(self.kept[local].clone()),
            &Op::Let(local, value) => self.bind(local, value),
            &Op::Initialise(global) => self.initialise_global(global),
            &Op::Assign(operator, place, value) => self.scoped(|this| this.assign(operator, place, value)),
            Op::Print(parts) => self.scoped(|this| this.print(None, parts)),
            Op::Log(parts) => self.scoped(|this| this.log(parts)),
            Op::Trap(parts) => self.scoped(|this| this.trap(parts)),
            &Op::Outcome(value) => self.outcome(value),
            &Op::Loop { test, body, step } => self.repeat(test, body, step),
            op @ (Op::Break | Op::Continue) if let Some(&innermost) = self.loops.last() => {
                self.clean_up_to(innermost.cleanups);
                self.code.jump(if *op == Op::Break { innermost.end } else { innermost.next });
            }
            Op::Break | Op::Continue => self.code.trap(Reason::Stated("it leaves the loop around it".into())),
            &Op::Return(value) => self.scoped(|this| this.leave(value)),
            _ => self.code.trap(Reason::Stated(BROKEN.into())),
        }
    }

    /// Borrows it, for good.
    pub(super) fn constant(&mut self, constant: &Constant, ty: Ty<'db>) -> Held {
        match constant {
            Constant::Bits(bits) => {
                let bits = ty.storage(self.db).map_or(*bits, |int| int.wrap(*bits) as u64);
                Held::Scalar(self.code.constant(ty.scalar(self.db).unwrap_or(Scalar::WORD).ty, bits))
            }
            Constant::Text(text) => Held::Scalar(self.code.symbol(text_object(text.as_bytes()))),
            Constant::Data(data) => {
                let entry = self.unit(crate::unit::Part::Entry);
                let place = Address::data(self.code.symbol(Symbol::Literal(data.clone()).map(&mut |()| entry)));
                self.hold(place, ty)
            }
        }
    }

    /// A local that is read just once can be moved from, unless that read may be skipped or repeated.
    fn steal(&mut self, local: crate::body::LocalId) -> Option<Address> {
        let &Storage { slot, owner: Some((cleanup, depth)), .. } = self.locals.get(&local)? else { return None };
        (self.body[local].reads == 1 && depth == self.depth).then(|| self.cancel([cleanup]))?;
        Some(slot)
    }

    fn sequence(&mut self, parts: &[Id], ty: Ty<'db>, hint: Option<Address>) -> Held {
        let value =
            parts.last().copied().filter(|&last| self.body[last].ty == ty && !matches!(ty, Ty::Void | Ty::Never));
        for (position, &part) in parts[..parts.len() - usize::from(value.is_some())].iter().enumerate() {
            if position > 0 || !self.bind_in_place(part, &parts[1..]) {
                self.statement(part);
            }
        }
        match value {
            Some(value) => self.evaluate(value, hint),
            None => {
                let nothing = self.code.area(ty.size(self.db));
                self.hold(nothing, ty)
            }
        }
    }

    /// Should a later part leave the function, the earlier ones are released.
    fn build(&mut self, parts: &[(usize, Id)], place_of: impl Fn(usize) -> Address) {
        let mut built = Vec::new();
        for &(position, part) in parts {
            self.scoped(|this| this.store(part, place_of(position)));
            built.extend(self.defer_release(place_of(position), self.body[part].ty));
        }
        self.cancel(built);
    }

    fn build_object(&mut self, ty: Ty<'db>, parts: &[(usize, Id)]) -> Held {
        let values: Vec<_> = parts.iter().map(|&(_, part)| self.owned(part)).collect();
        let object = Held::Scalar(self.new_object(ty));
        for (&(field, part), value) in parts.iter().zip(values) {
            let place = self.field_of(object, ty, field);
            self.put(value, place, self.body[part].ty);
        }
        object
    }

    fn tag(&self, ty: Ty<'db>) -> Scalar {
        ty.definition(self.db).and_then(|definition| definition.tag).map_or(Scalar::WORD, Scalar::of)
    }

    pub(super) fn set_variant(&mut self, place: Address, ty: Ty<'db>, variant: usize) {
        let tag = self.tag(ty);
        let number = self.code.constant(tag.ty, ty.variants(self.db)[variant].number as u64);
        self.code.store(place, tag.width, number);
    }

    pub(super) fn tag_of(&mut self, value: Held, ty: Ty<'db>) -> Value {
        match (value, self.tag(ty)) {
            (Held::Scalar(number), _) => number,
            (Held::Memory(place), tag) => self.code.load(place, tag.ty, tag.width),
        }
    }

    pub(super) fn is_variant(&mut self, value: Held, ty: Ty<'db>, variant: usize) -> Value {
        let number = self.tag_of(value, ty);
        self.code.with(Binary::Eq, number, ty.variants(self.db)[variant].number as u64)
    }

    /// Goes on here if the test holds.
    fn test(&mut self, test: Id, otherwise: BlockId) {
        let holds = self.nested(|this| this.scalar(test));
        self.code.unless(holds, otherwise);
    }

    fn branches(&mut self, branches: &[(Option<Id>, Id)], ty: Ty<'db>, place: Address) {
        let end = self.code.block();
        for &(test, value) in branches {
            let next = self.code.block();
            test.inspect(|&test| self.test(test, next));
            self.nested(|this| this.evaluate_as(value, ty, Some(place)));
            self.code.jump(end);
            self.code.enter(next);
        }
        self.code.fall_into(end);
    }

    /// The test stands before the loop and again at its end, so that a round takes one branch.
    fn repeat(&mut self, test: Option<Id>, body: Id, step: Option<Id>) {
        let [top, next, end] = [(); 3].map(|()| self.code.block());
        let mut size = 0;
        test.inspect(|&test| self.body.walk(test, &mut |_| size += 1));
        let is_rotated = size <= 40;
        test.filter(|_| is_rotated).inspect(|&test| self.test(test, end));
        self.code.fall_into(top);
        test.filter(|_| !is_rotated).inspect(|&test| self.test(test, end));
        self.loops.push(Loop { next, end, cleanups: self.cleanups.len() });
        self.nested(|this| this.statement(body));
        self.code.fall_into(next);
        step.inspect(|&step| self.nested(|this| this.statement(step)));
        self.loops.pop();
        self.poll();
        test.filter(|_| is_rotated).inspect(|&test| self.test(test, end));
        self.code.jump(top);
        self.code.enter(end);
    }

    fn assign(&mut self, operator: Option<Kind>, place: Id, value: Id) {
        let (ty, at) = (self.body[place].ty, self.code.node);
        let prepared = self.prepare(place);
        let appended = match (operator, &self.body[value].op) {
            _ if ty != Ty::Str => None,
            (Some(_), _) => Some(value),
            (None, &Op::Binary(_, start, rest)) if matches!(self.body[place].op, Op::Local(_) | Op::Global(_)) => {
                (self.body[start].op == self.body[place].op && self.is_inert(rest)).then_some(rest)
            }
            _ => None,
        };
        if let Some(rest) = appended {
            let text = self.snapshot(rest);
            let place = self.resolve(&prepared, true);
            return self.show(Some(place), text, ty, false);
        }
        let Some(operator) = operator else {
            let held = self.owned(value);
            let place = self.resolve(&prepared, true);
            return self.replace(place, held, ty);
        };
        // The old value is read first, as it would be in `x = x + f()`.
        let early = (!self.is_inert(value)).then(|| self.resolve(&prepared, false)).map(|place| self.hold(place, ty));
        let operand = self.owned(value);
        let place = self.resolve(&prepared, true);
        let old = early.unwrap_or_else(|| self.hold(place, ty));
        self.code.node = at;
        let new = self.binary(operator, old, operand, ty, self.body[value].ty);
        self.put(Held::Scalar(new), place, ty);
    }
}
