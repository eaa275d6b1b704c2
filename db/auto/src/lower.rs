//! From checked bodies to bytecode.
//!
//! A scalar is passed in a register and anything else by address; a result that is no scalar goes to an address that
//! comes first; and what has no size is not passed at all. A view is borrowed, and everything else is owned.

mod arithmetic;
mod calls;
mod closures;
mod display;
mod exprs;
mod glue;
mod intrinsics;
mod places;
mod roots;
mod values;

use autolive_base::Db;
pub(crate) use autolive_ir::shape::{LIST_CAPACITY, LIST_DATA, LIST_LEN};
use autolive_ir::{Address, Builder, Draft, Fragment, Reason};
use autolive_vm::bytecode::{BlockId, Value, Width};
use rustc_hash::FxHashMap;

pub(crate) use arithmetic::literal_bits;
pub(crate) use closures::{closure_interface, kept_slot_type, stored_closure, table};

use crate::behaviour::modes;
use crate::body::{Body, Id, LocalId};
use crate::check::body;
use crate::hir::Mode;
use crate::ty::{Instance, Ty};
use crate::unit::{Build, Part, Unit, Variable};

/// The message of the trap that stands in for code with errors.
pub const BROKEN: &str = "this code has errors";

struct Lowerer<'a, 'db> {
    db: &'db dyn Db,
    build: Build,
    code: Builder<Unit<'db>>,
    instance: Option<Instance<'db>>,
    body: &'a Body<'db>,
    locals: FxHashMap<LocalId, Storage>,
    kept: FxHashMap<LocalId, Variable<'db>>,
    /// What must be done on leaving the scopes that are open, outermost first.
    cleanups: Vec<Cleanup<'db>>,
    /// For each of the first cleanups, a block that runs it and those before it, and returns what is in the area.
    exits: (Vec<BlockId>, Option<Address>),
    loops: Vec<Loop>,
    /// How many branches and loops surround this point.
    depth: u32,
    result: Outcome<'db>,
    inert: FxHashMap<Id, bool>,
}

#[derive(Clone, Copy)]
struct Storage {
    /// It holds the value, or the cell that does if the local is boxed.
    slot: Address,
    /// Whether something other than this function's own statements can change it.
    shared: bool,
    /// Whether nothing can.
    frozen: bool,
    /// The cleanup that releases it, and the depth of its binding.
    owner: Option<(usize, u32)>,
}

#[derive(Clone, Copy)]
enum Cleanup<'db> {
    Release(Address, Ty<'db>),
    /// A `mut` parameter that was moved to a cell goes back to the caller.
    WriteBack {
        from: Address,
        to: Address,
        ty: Ty<'db>,
    },
    Cancelled,
}

#[derive(Clone, Copy)]
struct Loop {
    next: BlockId,
    end: BlockId,
    cleanups: usize,
}

#[derive(Clone, Copy)]
enum Outcome<'db> {
    /// With the address for it, unless it is a scalar.
    Value(Ty<'db>, Option<Address>),
    /// The loader is told whether to go on, and `return` says no.
    Flag,
}

/// A value that can be read. Whether it is owned is for the code that holds it to know.
#[derive(Clone, Copy)]
enum Held {
    Scalar(Value),
    Memory(Address),
}

pub(crate) fn unit<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Draft<Unit<'db>> {
    if let Part::Kernel(function) = *unit.part(db) {
        return crate::kernels::lower(db, function, build).unwrap_or_else(|| Draft::of(&broken(unit)));
    }
    let nothing = Body::default();
    let instance = match *unit.part(db) {
        Part::Function(instance) | Part::Closure(instance, _) | Part::Setup(instance) | Part::Step(instance) => {
            Some(instance)
        }
        Part::Initialise(Variable::Kept(instance, ..)) => Some(instance),
        Part::Initialise(Variable::Global(global)) => Some(Instance::of(db, global, &[])),
        _ => None,
    };
    let body = instance.map_or(&nothing, |instance| body(db, instance));
    if instance.is_some() && body.has_errors() {
        return Draft::of(&broken(unit));
    }
    let mut this = Lowerer::new(db, unit, build, instance, body);
    match (unit.part(db), instance) {
        (Part::Function(_), Some(instance)) if let Some(kernel) = instance.decl(db).kernel(db) => {
            this.kernel_call(kernel)
        }
        (Part::Function(_), Some(instance)) => this.function(instance),
        (&Part::Closure(_, routine), _) => this.closure_code(routine),
        (Part::Setup(_), _) => this.setup(),
        (Part::Step(_), _) => this.step(),
        (Part::Initialise(variable), _) => this.initialiser(variable),
        (Part::Entry, _) => this.entry(),
        (Part::Fault, _) => this.fault(),
        (&Part::Test(test), _) => this.test_entry(test),
        (&Part::Adapter(function), _) => this.adapter(function),
        (&Part::Glue(glue, ty), _) => this.glue(glue, ty),
        (&Part::Boxed(ty, _), _) => this.clone_boxed(ty),
        (&Part::Default(default), _) => this.fill_with(default),
        (Part::Variable(_) | Part::Function(_) | Part::Kernel(_), _) => {}
    }
    this.code.finish()
}

pub fn broken(unit: Unit<'_>) -> Fragment<Unit<'_>> {
    let mut code = Builder::new(unit);
    code.trap(Reason::Stated(BROKEN.into()));
    code.finish().finish()
}

/// Code that gives the address of the node's value.
pub(crate) fn comptime_value<'db>(
    db: &'db dyn Db,
    instance: Instance<'db>,
    body: &Body<'db>,
    before: &[Id],
    id: Id,
) -> Fragment<Unit<'db>> {
    let mut this = Lowerer::new(db, Unit::new(db, Part::Function(instance)), Build::Comptime, Some(instance), body);
    this.result = Outcome::Flag;
    this.code.returns(Some(autolive_vm::ops::Type::I32));
    before.iter().for_each(|&statement| this.statement(statement));
    let place = this.code.area(body[id].ty.size(db));
    this.store(id, place);
    this.code.ret(Some(place.base));
    this.code.finish().finish()
}

pub(crate) fn comptime_closure<'db>(
    db: &'db dyn Db,
    instance: Instance<'db>,
    body: &Body<'db>,
    routine: usize,
) -> Fragment<Unit<'db>> {
    let mut this =
        Lowerer::new(db, Unit::new(db, Part::Closure(instance, routine)), Build::Comptime, Some(instance), body);
    this.closure_code(routine);
    this.code.finish().finish()
}

impl<'a, 'db> Lowerer<'a, 'db> {
    fn new(
        db: &'db dyn Db,
        unit: Unit<'db>,
        build: Build,
        instance: Option<Instance<'db>>,
        body: &'a Body<'db>,
    ) -> Self {
        let mut this = Lowerer {
            db,
            build,
            code: Builder::new(unit),
            instance,
            body,
            locals: FxHashMap::default(),
            kept: FxHashMap::default(),
            cleanups: Vec::new(),
            exits: Default::default(),
            loops: Vec::new(),
            depth: 0,
            result: Outcome::Value(Ty::Void, None),
            inert: FxHashMap::default(),
        };
        if let (Some(instance), Build::Live) = (instance, build) {
            this.kept = crate::program::kept_locals(db, instance)
                .into_iter()
                .map(|(local, variable, _)| (local, variable))
                .collect();
        }
        this
    }

    /// Declares the result, which must come before any parameter.
    fn begin(&mut self, result: Ty<'db>) {
        let scalar = result.scalar(self.db);
        self.code.returns(scalar.map(|scalar| scalar.ty));
        self.result = Outcome::Value(result, scalar.is_none().then(|| self.address_param(result)));
    }

    fn address_param(&mut self, ty: Ty<'db>) -> Address {
        if ty.size(self.db) == 0 {
            self.code.area(0)
        } else {
            Address::data(self.code.param(autolive_vm::ops::Type::I32))
        }
    }

    fn param(&mut self, ty: Ty<'db>, mode: Mode) -> Held {
        match ty.scalar(self.db).filter(|_| mode != Mode::Mut) {
            Some(scalar) => Held::Scalar(self.code.param(scalar.ty)),
            None => Held::Memory(self.address_param(ty)),
        }
    }

    fn function(&mut self, instance: Instance<'db>) {
        let routine = &self.body.routines[0];
        self.begin(routine.result);
        for (position, (&local, mode)) in routine.params.iter().zip(modes(self.db, instance)).enumerate() {
            let held = match position {
                0 if instance.forwards(self.db) => Held::Memory(self.unbox_receiver(instance)),
                _ => self.param(self.body[local].ty, mode),
            };
            self.bind_param(local, mode, held);
        }
        // Recursion can run for ever without a loop, and without filling the stack.
        if self.body.behaviour.reaches.contains(&instance) && self.build == Build::Live {
            self.poll();
        }
        self.leave(routine.code);
    }

    /// A kernel takes its arguments as they are. A buffer that it gives back is one of those, and so only borrowed.
    fn kernel_call(&mut self, kernel: autolive_zio_db::Function<'db>) {
        let (db, routine) = (self.db, &self.body.routines[0]);
        self.begin(routine.result);
        let params = routine.params.iter().filter_map(|&local| self.body[local].ty.scalar(db));
        let arguments = params.map(|scalar| self.code.param(scalar.ty)).collect();
        let mut result =
            self.code.call(self.unit(Part::Kernel(kernel)), arguments, routine.result.scalar(db).map(|it| it.ty));
        if routine.result.is_counted(db) {
            result = Some(self.library_value("share_slice", &[Ty::Double], Vec::from_iter(result)));
        }
        self.code.ret(result);
    }

    /// A safe point. Where there are interrupts every build has them, since a loop must see what those change, and
    /// their traps.
    fn poll(&mut self) {
        // A patch must not commit in the middle of the prelude's own work, such as the allocator's.
        let is_library = self.instance.is_none_or(|instance| instance.decl(self.db).is_builtin(self.db));
        let is_wanted = || self.build == Build::Live || crate::program::has_interrupts(self.db);
        if self.build == Build::Comptime || !is_library && is_wanted() {
            self.code.poll();
        }
    }

    /// Returns the node's value.
    fn leave(&mut self, value: Id) {
        let is_partly_built = |place: Address| {
            self.cleanups.iter().any(|cleanup| matches!(cleanup, Cleanup::Release(part, _) if part.base == place.base))
        };
        let result = match self.result {
            // The parts that the result's place already holds must be released before it is written again.
            Outcome::Value(ty, Some(place)) if is_partly_built(place) => {
                let spare = self.code.area(ty.size(self.db));
                self.evaluate_as(value, ty, Some(spare));
                self.clean_up_to(0);
                self.put(Held::Memory(spare), place, ty);
                return self.code.ret(None);
            }
            Outcome::Value(ty, place) => self.evaluate_as(value, ty, place),
            Outcome::Flag => {
                self.statement(value);
                Some(self.code.word(0))
            }
        };
        self.exit(result);
    }

    /// With many cleanups, all returns share them, or the code would grow with the product of the two.
    fn exit(&mut self, result: Option<Value>) {
        if self.cleanups.len() <= 4 {
            self.clean_up_to(0);
            return self.code.ret(result);
        }
        let kept = *self.exits.1.get_or_insert_with(|| self.code.area(8));
        result.inspect(|&result| self.code.store(kept, Width::Full, result));
        let mut fresh = Vec::new();
        for index in (self.exits.0.len()..self.cleanups.len()).rev() {
            let block = self.code.block();
            self.code.fall_into(block);
            self.clean_up(index);
            fresh.push(block);
        }
        match self.exits.0.last() {
            Some(&rest) => self.code.jump(rest),
            None => {
                let result = result.map(|result| self.code.load(kept, self.code.type_of(result), Width::Full));
                self.code.ret(result);
            }
        }
        self.exits.0.extend(fresh.into_iter().rev());
    }

    /// Returns a value that is owned.
    fn give(&mut self, held: Held) {
        let Outcome::Value(ty, place) = self.result else { return };
        let value = match (place, held) {
            (Some(place), _) => {
                self.put(held, place, ty);
                None
            }
            (None, _) => self.pass(held, ty),
        };
        self.clean_up_to(0);
        self.code.ret(value);
    }

    /// Runs `inside`, and then the cleanups that it has added.
    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.cleanups.len();
        let value = inside(self);
        self.clean_up_to(outer);
        self.cleanups.truncate(outer);
        self.exits.0.truncate(outer);
        value
    }

    /// For code that may run more or less than once.
    fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let value = self.scoped(inside);
        self.depth -= 1;
        value
    }

    fn clean_up_to(&mut self, outer: usize) {
        (outer..self.cleanups.len()).rev().for_each(|index| self.clean_up(index));
    }

    fn clean_up(&mut self, index: usize) {
        match self.cleanups[index] {
            Cleanup::Release(place, ty) => self.release(place, ty),
            Cleanup::WriteBack { from, to, ty } => {
                let value = self.copy_out(from, ty);
                self.replace(to, value, ty);
            }
            Cleanup::Cancelled => {}
        }
    }

    /// Has the value released when the scope ends, and gives the index by which that can be cancelled.
    fn defer_release(&mut self, place: Address, ty: Ty<'db>) -> Option<usize> {
        ty.is_counted(self.db).then(|| {
            self.cleanups.push(Cleanup::Release(place, ty));
            self.cleanups.len() - 1
        })
    }

    fn cancel(&mut self, cleanups: impl IntoIterator<Item = usize>) {
        for index in cleanups {
            self.cleanups[index] = Cleanup::Cancelled;
            self.exits.0.truncate(index);
        }
    }

    fn unit(&self, part: Part<'db>) -> Unit<'db> {
        Unit::new(self.db, part)
    }
}
