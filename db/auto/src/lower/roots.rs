//! The code that the loader calls, and that sets up the program's state. Each tells the loader whether to go on.

use autolive_vm::ops::Type;
use autolive_vm::service::Service;

use super::{Held, Loop, Lowerer, Outcome};
use crate::body::Id;
use crate::decl::Decl;
use crate::hir::Item;
use crate::imports::modules;
use crate::items::{own_instance, result_type};
use crate::prelude::{ERR, known};
use crate::program::{self, Split, has_top_level_code, implicit_main, initialised, is_early, main_loop, top_level};
use crate::ty::{Instance, Ty};
use crate::unit::{Build, Part, Variable};

impl<'db> Lowerer<'_, 'db> {
    fn begin_root(&mut self) {
        self.code.returns(Some(Type::I32));
        self.result = Outcome::Flag;
    }

    fn end_root(&mut self, go_on: bool) {
        self.clean_up_to(0);
        let flag = self.code.word(go_on.into());
        self.code.ret(Some(flag));
    }

    fn set_pending(&mut self, global: Decl<'db>, pending: bool) {
        if is_early(self.db, global) {
            let (flag, value) = (self.variable(Variable::Pending(global)), self.code.word(pending.into()));
            self.put(Held::Scalar(value), flag, Ty::Bool);
        }
    }

    /// Runs the top-level code of all modules but those that `skip` picks.
    fn start_modules(&mut self, skip: impl Fn(Instance<'db>) -> bool) {
        let db = self.db;
        let files = modules(db).iter().copied().filter(|&file| has_top_level_code(db, file));
        files.clone().flat_map(|file| initialised(db, file)).for_each(|&global| self.set_pending(global, true));
        for code in files.map(|file| top_level(db, file)).filter(|&code| !skip(code)) {
            self.code.call(self.unit(Part::Function(code)), Vec::new(), None);
        }
    }

    pub(super) fn entry(&mut self) {
        let db = self.db;
        let split = (self.build == Build::Live).then(|| main_loop(db)).flatten();
        self.begin_root();
        self.start_modules(|code| Some(code) == split);
        // A script's own globals are not ready until its statements have run, which the loader sees for itself.
        if implicit_main(db).is_some() && program::exported_functions(db).next().is_some() {
            self.code.service(Service::Open, Vec::new());
        }
        if let Some(owner) = split {
            let go_on = self.code.call(self.unit(Part::Setup(owner)), Vec::new(), Some(Type::I32));
            return self.code.ret(go_on);
        }
        if let Some(main) = implicit_main(db) {
            let (result, ty) = (self.invoke(main, Vec::new()), result_type(db, main));
            self.keep(result, ty);
            if self.build != Build::Live {
                self.show_result(result, ty);
            }
        }
        self.end_root(false);
    }

    pub(super) fn fault(&mut self) {
        self.begin_root();
        for handler in program::marked(self.db, "on_fault").map(|handler| own_instance(self.db, handler)) {
            let result = self.invoke(handler, Vec::new());
            self.keep(result, result_type(self.db, handler));
        }
        self.end_root(false);
    }

    /// A script's own statements are its `main`, so only its globals are set up.
    pub(super) fn test_entry(&mut self, test: Decl<'db>) {
        let (db, entry) = (self.db, self.db.project().entry(self.db));
        let is_script = implicit_main(db).is_none();
        self.begin_root();
        self.start_modules(|code| is_script && code == top_level(db, entry));
        initialised(db, entry).iter().filter(|_| is_script).for_each(|&global| self.initialise_global(global));
        let (result, ty) = (self.invoke(own_instance(db, test), Vec::new()), result_type(db, own_instance(db, test)));
        if let Some(args) = ty.args_of(db, known(db).result) {
            self.each_variant(result, ty, |variant| variant == ERR, &|this, _| {
                let error = this.in_memory(result, ty).plus(ty.layout(db).offsets[ERR][0]);
                let error = this.pass(Held::Memory(error), args[1]);
                this.library("fail_test", &args[1..], Vec::from_iter(error));
            });
        }
        self.end_root(false);
    }

    pub(super) fn outcome(&mut self, value: Id) {
        let db = self.db;
        let is_entry = self.instance == Some(top_level(db, db.project().entry(db)));
        if self.build == Build::Live || !is_entry || implicit_main(db).is_some() {
            return self.statement(value);
        }
        self.scoped(|this| {
            let held = this.borrow(value);
            this.show_result(held, this.body[value].ty);
        });
    }

    pub(super) fn setup(&mut self) {
        self.begin_root();
        Split::of(self.body).into_iter().flat_map(|split| split.setup).for_each(|statement| self.statement(statement));
        self.end_root(true);
    }

    pub(super) fn step(&mut self) {
        let Some(split) = Split::of(self.body) else { return };
        let (next, end) = (self.code.block(), self.code.block());
        self.begin_root();
        self.loops.push(Loop { next, end, cleanups: 0 });
        self.nested(|this| this.statement(split.round));
        self.loops.pop();
        self.code.fall_into(next);
        self.end_root(true);
        self.code.enter(end);
        split.after.into_iter().for_each(|statement| self.statement(statement));
        self.end_root(false);
    }

    pub(super) fn initialiser(&mut self, variable: &Variable<'db>) {
        self.begin_root();
        let place = self.variable(variable.clone());
        match program::find_kept(self.db, variable) {
            Some((_, local, value)) => self.fill_slot(local, value, place),
            None => self.scoped(|this| this.store(this.body.routines[0].code, place)),
        }
        self.end_root(true);
    }

    /// A kept local's initialiser may return from `main`.
    pub(super) fn initialise(&mut self, variable: Variable<'db>) {
        let may_return = matches!((&variable, self.result), (Variable::Kept(..), Outcome::Flag));
        let go_on = self.code.call(self.unit(Part::Initialise(variable)), Vec::new(), Some(Type::I32));
        if let Some(go_on) = go_on.filter(|_| may_return) {
            let (next, stop) = (self.code.block(), self.code.block());
            self.code.branch(go_on, next, stop);
            self.code.enter(stop);
            self.end_root(false);
            self.code.enter(next);
        }
    }

    pub(super) fn initialise_global(&mut self, global: Decl<'db>) {
        if !matches!(global.shape(self.db).item, Item::Rename(_)) {
            self.initialise(Variable::Global(global));
            self.set_pending(global, false);
        }
    }
}
