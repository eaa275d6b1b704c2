//! The prelude's functions that have no body, because they are single operations of the machine or the compiler.

use autolive_ir::{Address, Reason, Symbol};
use autolive_vm::bytecode::{Region, Width};
use autolive_vm::ops::{Binary, Type, Unary};
use autolive_vm::service::Service;

use super::{Held, Lowerer};
use crate::ty::{Instance, Ty};
use crate::unit::Build;

/// The member of `all` that is spelled `name`.
fn named<T: std::fmt::Debug + Copy>(all: &[T], name: &str) -> T {
    let found = all.iter().find(|member| format!("{member:?}") == name);
    *found.unwrap_or_else(|| panic!("the prelude names `{name}`, which the machine lacks"))
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn intrinsic(&mut self, function: Instance<'db>, args: &[Held], result: Ty<'db>) -> Held {
        let (db, name) = (self.db, function.decl(self.db).name(self.db).as_str());
        let ty = function.args(db).last().copied().unwrap_or(Ty::Void);
        let words = |this: &mut Self| Vec::from_iter(args.iter().map(|&arg| this.word_of(arg)));
        let value = match (name.split_once('_').unwrap_or((name, "")), args) {
            (("service", service), _) => {
                let args = words(self);
                self.code.service(named(Service::ALL, service), args)
            }
            (("unary", op), &[Held::Scalar(operand)]) => Some(self.code.unary(named(&Unary::ALL, op), operand)),
            (("binary", op), &[Held::Scalar(left), Held::Scalar(right)]) => {
                Some(self.code.binary(named(&Binary::ALL, op), left, right))
            }
            (("mmio", access), _) => {
                let args = words(self);
                let (width, bytes) = [("8", Width::U8, 1), ("16", Width::U16, 2)]
                    .into_iter()
                    .find(|(bits, ..)| access.ends_with(bits))
                    .map_or((Width::Full, 4), |(_, width, bytes)| (width, bytes));
                let misaligned = self.code.with(Binary::RemU, args[0], bytes);
                let aligned = self.code.with(Binary::Eq, misaligned, 0);
                self.code.check(aligned, &format!("this register's address is not a multiple of {bytes}"));
                let register =
                    Address { base: args[0], offset: 0, region: Region::Device(self.code.site(Reason::Unstated)) };
                args.get(1).inspect(|&&value| self.code.store(register, width, value));
                (args.len() == 1).then(|| self.code.load(register, Type::I32, width))
            }
            (("heap", "start"), _) => Some(self.code.symbol(Symbol::HeapStart)),
            (("heap", "end"), _) => Some(self.code.symbol(Symbol::HeapEnd)),
            (("is", "live"), _) => Some(self.code.word((self.build == Build::Live).into())),
            (("size", "of"), _) => Some(self.code.word(ty.size(db))),
            (("is", "counted"), _) => Some(self.code.word(ty.is_counted(db).into())),
            (("address" | "adopt", ""), &[value]) => return value,
            (("place", "of"), &[Held::Memory(place)]) => Some(self.code.pointer(place)),
            (("clone", "of"), &[value]) => return self.clone_deeply(value, ty),
            (("call", "slot"), &[Held::Scalar(slot), Held::Scalar(object)]) => {
                self.code.call_slot(slot, vec![object], None)
            }
            (("take", ""), &[Held::Memory(place)]) => {
                let taken = self.code.area(ty.size(db));
                self.put(Held::Memory(place), taken, ty);
                self.clear(place, ty);
                return self.hold(taken, ty);
            }
            (("init", ""), &[Held::Memory(place), value]) => {
                self.put(value, place, ty);
                None
            }
            (("discard", ""), &[Held::Memory(place)]) => {
                self.release(place, ty);
                None
            }
            (("show", ""), &[Held::Memory(sink), value]) => {
                self.show((function.args(db)[0] == Ty::Str).then_some(sink), value, ty, true);
                None
            }
            _ => panic!("the prelude's `{name}` is no intrinsic"),
        };
        value.map_or_else(|| Held::Memory(self.code.area(result.size(db))), Held::Scalar)
    }
}
