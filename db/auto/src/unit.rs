//! The pieces of a program that can be linked: code, and variables.

use autolive_base::{Db, Hash, Span};
use autolive_ir::image::{Id, Initialiser};
use autolive_ir::{Draft, Fragment};

use crate::behaviour::modes;
use crate::decl::{Decl, DeclKind};
use crate::hir::{Name, NodeId};
use crate::items::{own_instance, result_type, signature, target, value_type};
use crate::ty::{Instance, Ty};
use crate::{lower, program, settled};

#[salsa::interned(debug)]
pub struct Unit<'db> {
    pub part: Part<'db>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Part<'db> {
    /// Starts the modules and runs the program, as far as its main loop if it is live.
    Entry,
    /// Calls the `#[on_fault]` functions.
    Fault,
    /// Starts the modules and runs one test.
    Test(Decl<'db>),
    /// The statements above the main loop.
    Setup(Instance<'db>),
    /// One round of the main loop.
    Step(Instance<'db>),
    /// Also a file's top-level code, a default, or an initialiser as a function that gives its value.
    Function(Instance<'db>),
    Closure(Instance<'db>, usize),
    /// A function that is written in Zio. Auto calls it through the declaration that stands for it.
    Kernel(autolive_zio_db::Function<'db>),
    /// A named function, called as a closure is.
    Adapter(Instance<'db>),
    Glue(Glue, Ty<'db>),
    /// Clones a spec value that holds the type. It leads the table for that spec, and so stands for the table.
    Boxed(Ty<'db>, Ty<'db>),
    /// Stores a field's default at an address.
    Default(Instance<'db>),
    Variable(Variable<'db>),
    /// Gives the variable its first value, without looking at what it held.
    Initialise(Variable<'db>),
}

/// Code that follows from a type alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Glue {
    Retain,
    /// Takes the address of the value, even of a pointer.
    Release,
    Destroy,
    Zero,
    Equal,
    Clone,
    Show {
        to_console: bool,
        quoted: bool,
    },
    /// Takes the object of a spec value that holds the type.
    ShowBoxed {
        to_console: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, salsa::SalsaValue)]
pub enum Variable<'db> {
    Global(Decl<'db>),
    /// A local above the main loop, by name and position among namesakes.
    Kept(Instance<'db>, Name, u32),
    /// Set until the global has been initialised, for one that could be read too early.
    Pending(Decl<'db>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Build {
    /// Can be patched: no declaration is inlined into another, loops poll, and the main loop stands alone.
    Live,
    /// For a board, where code takes scarce memory.
    Small,
    Fast,
    /// Not optimised at all, to compare the others with.
    Plain,
    Comptime,
}

/// A unit's own code, with nothing inlined.
#[salsa::tracked(cycle_initial = |_, _, _, unit, _| lower::broken(unit), cycle_fn = |_, cycle, last, new, _, _| settled(cycle, last, new))]
fn optimised<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Fragment<Unit<'db>> {
    db.stop_if_interrupted();
    let mut draft: Draft<Unit<'db>> = lower::unit(db, unit, build);
    if build != Build::Plain {
        draft.optimise();
    }
    draft.finish()
}

/// The same, for a query on another unit.
pub(crate) fn exposed_code<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> &'db Fragment<Unit<'db>> {
    unit.decl(db).inspect(|&decl| crate::seal::expose(db, decl));
    optimised(db, unit, build)
}

#[salsa::tracked]
pub fn code<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Fragment<Unit<'db>> {
    let own = optimised(db, unit, build);
    let (library, declared, allowance) = match build {
        Build::Live => (14, 0, 1000),
        Build::Small => (14, 48, 600),
        Build::Fast => (32, 80, 1500),
        Build::Plain | Build::Comptime => return own.clone(),
    };
    let callee = |&callee: &Unit<'db>| {
        let limit = match callee.part(db) {
            // The linker puts the firmware's code in its place.
            Part::Function(function) if function.decl(db).shape(db).has_attribute("import") => 0,
            Part::Function(function) if function.decl(db).is_builtin(db) => {
                if function.decl(db).shape(db).has_attribute("outline") { 0 } else { library }
            }
            Part::Glue(..) => library,
            Part::Function(function) if function.decl(db).kernel(db).is_some() => usize::MAX,
            // A recursive function would spend the whole allowance on copies of itself.
            _ if callee == unit && build == Build::Small => 0,
            _ => declared,
        };
        (limit > 0).then(|| (exposed_code(db, callee, build), limit))
    };
    autolive_ir::inline(own, allowance, callee).unwrap_or_else(|| own.clone())
}

#[salsa::tracked]
pub fn id<'db>(db: &'db dyn Db, unit: Unit<'db>) -> Id {
    Id::new(unit.name(db), interface_hash(db, unit))
}

/// Code that has the same name and interface hash can be called in the same way, on the same data.
#[salsa::tracked(returns(copy))]
pub fn interface_hash<'db>(db: &'db dyn Db, unit: Unit<'db>) -> Hash {
    match unit.part(db) {
        Part::Entry | Part::Fault | Part::Test(_) | Part::Setup(_) | Part::Step(_) => Hash::default(),
        &Part::Function(instance) | &Part::Adapter(instance) => {
            let is_function = instance.decl(db).kind(db) == DeclKind::Function;
            let params = if is_function { &signature(db, instance).params[..] } else { &[] };
            let result =
                if instance.decl(db).kind(db) == DeclKind::Module { Ty::Void } else { result_type(db, instance) };
            let types = params.iter().map(|param| param.ty).chain([result]).chain(instance.args(db).iter().copied());
            Hash::of(&(modes(db, instance), Vec::from_iter(types.map(|ty| ty.fingerprint(db)))))
        }
        &Part::Closure(instance, routine) => lower::closure_interface(db, instance, routine),
        Part::Kernel(function) => Hash::of(&function.declared(db).as_ref().and_then(|it| it.signature())),
        Part::Glue(_, ty) => ty.fingerprint(db),
        Part::Boxed(ty, spec) => Hash::of(&[ty, spec].map(|ty| ty.fingerprint(db))),
        &Part::Default(default) => result_type(db, default).fingerprint(db),
        Part::Variable(variable) | Part::Initialise(variable) => variable.ty(db).fingerprint(db),
    }
}

#[salsa::tracked]
impl<'db> Unit<'db> {
    /// Such as `pid.step`. It is the same in every run, and differs between units.
    #[salsa::tracked(returns(deref))]
    pub fn name(self, db: &'db dyn Db) -> String {
        let name = |instance: &Instance<'db>| match instance.decl(db).kind(db) {
            DeclKind::Module => format!("{}.(top level)", instance.qualified_name(db)),
            _ => instance.qualified_name(db),
        };
        let module = |instance: &Instance<'db>| crate::imports::module_name(db, instance.decl(db).file(db));
        match self.part(db) {
            Part::Entry => "(entry)".to_owned(),
            Part::Fault => "(on fault)".to_owned(),
            Part::Test(test) => format!("(test {})", test.qualified_name(db)),
            Part::Setup(owner) => format!("{}.(set-up)", module(owner)),
            Part::Step(owner) => format!("{}.loop", module(owner)),
            Part::Function(instance) if instance.decl(db).kernel(db).is_some() => format!("{}.(call)", name(instance)),
            Part::Function(instance) => name(instance),
            Part::Kernel(function) => function.qualified_name(db).replacen('/', ".", 1),
            Part::Closure(instance, routine) => format!("{}.(closure {routine})", name(instance)),
            Part::Adapter(instance) => format!("{}.(value)", name(instance)),
            Part::Glue(glue, ty) => format!("{}.({})", ty.qualified(db), glue.name()),
            Part::Boxed(ty, spec) => format!("{} as {}", ty.qualified(db), spec.qualified(db)),
            Part::Default(default) => format!("{}.(store)", name(default)),
            Part::Variable(variable) => variable.name(db),
            Part::Initialise(variable) => format!("{}.(initialiser)", variable.name(db)),
        }
    }
}

impl<'db> Unit<'db> {
    pub fn variable(self, db: &'db dyn Db) -> Option<&'db Variable<'db>> {
        if let Part::Variable(variable) = self.part(db) { Some(variable) } else { None }
    }

    /// The declaration whose text the code comes from, if a program's author wrote it in Auto.
    pub fn decl(self, db: &'db dyn Db) -> Option<Decl<'db>> {
        let decl = match self.part(db) {
            Part::Entry | Part::Fault | Part::Test(_) | Part::Adapter(_) => return None,
            Part::Glue(..) | Part::Boxed(..) | Part::Default(_) | Part::Kernel(_) => return None,
            Part::Function(instance) if instance.forwards(db) || instance.decl(db).kernel(db).is_some() => return None,
            Part::Setup(instance) | Part::Step(instance) | Part::Function(instance) | Part::Closure(instance, _) => {
                instance.decl(db)
            }
            Part::Variable(variable) | Part::Initialise(variable) => variable.decl(db),
        };
        Some(decl).filter(|decl| !decl.is_builtin(db))
    }

    /// Whether it only gives memory back, and so never runs in a program that takes none.
    pub fn is_deallocator(self, db: &'db dyn Db) -> bool {
        let Part::Function(function) = self.part(db) else { return false };
        function.decl(db).is_builtin(db) && matches!(function.decl(db).name(db).as_str(), "free" | "destroy")
    }

    pub fn is_authored(self, db: &'db dyn Db) -> bool {
        self.decl(db).is_some() || matches!(self.part(db), Part::Kernel(_))
    }

    pub fn span(self, db: &'db dyn Db, node: u32) -> Option<Span> {
        match self.part(db) {
            Part::Kernel(function) => Some(function.span(db, node as usize)),
            _ => Some(self.decl(db)?.at(NodeId(node)).span(db)),
        }
    }
}

impl<'db> Decl<'db> {
    /// Covers what its users depend on: a signature, a layout, or a constant's value.
    pub fn interface_hash(self, db: &'db dyn Db) -> Hash {
        let own = own_instance(db, self);
        match self.kind(db) {
            // The body of a generic is part of its interface.
            _ if own.has_error(db) => self.hir(db).digest(),
            DeclKind::Function | DeclKind::Default => interface_hash(db, Unit::new(db, Part::Function(own))),
            DeclKind::Struct | DeclKind::Enum | DeclKind::Spec => Ty::named(db, self, &[]).fingerprint(db),
            DeclKind::Alias | DeclKind::Ext => target(db, own).ty.fingerprint(db),
            DeclKind::Global => value_type(db, own).fingerprint(db),
            DeclKind::Const => Hash::of(&(value_type(db, own).fingerprint(db), crate::constant::constant(db, own))),
            DeclKind::Module | DeclKind::Guard => {
                Hash::of(&Vec::from_iter(self.members(db).iter().map(|member| member.decl.name(db))))
            }
        }
    }
}

impl Glue {
    fn name(self) -> &'static str {
        match self {
            Glue::Retain => "retain",
            Glue::Release => "release",
            Glue::Destroy => "destroy",
            Glue::Zero => "zero",
            Glue::Equal => "equal",
            Glue::Clone => "clone",

            Glue::Show { to_console: true, quoted: false } => "print",
            Glue::Show { to_console: true, quoted: true } => "print quoted",
            Glue::Show { to_console: false, quoted: false } => "format",
            Glue::Show { to_console: false, quoted: true } => "format quoted",
            Glue::ShowBoxed { to_console: true } => "print boxed",
            Glue::ShowBoxed { to_console: false } => "format boxed",
        }
    }
}

impl<'db> Variable<'db> {
    fn decl(&self, db: &'db dyn Db) -> Decl<'db> {
        match *self {
            Variable::Global(global) | Variable::Pending(global) => global,
            Variable::Kept(owner, ..) => owner.decl(db),
        }
    }

    fn name(&self, db: &'db dyn Db) -> String {
        let owner = self.decl(db).qualified_name(db);
        match self {
            Variable::Global(_) => owner,
            Variable::Pending(_) => format!("{owner}.(pending)"),
            Variable::Kept(_, name, 0) => format!("{owner}.{name}"),
            Variable::Kept(_, name, ordinal) => format!("{owner}.{name}#{ordinal}"),
        }
    }

    pub fn ty(&self, db: &'db dyn Db) -> Ty<'db> {
        match self {
            Variable::Global(global) => value_type(db, Instance::of(db, *global, &[])),
            Variable::Kept(..) => program::kept_type(db, Unit::new(db, Part::Variable(self.clone()))),
            Variable::Pending(_) => Ty::Bool,
        }
    }

    pub fn size(&self, db: &'db dyn Db) -> u32 {
        self.ty(db).size(db)
    }

    /// One with none starts as zeros.
    pub fn initialiser(&self, db: &'db dyn Db) -> Option<Initialiser> {
        let unit = Unit::new(db, Part::Initialise(self.clone()));
        (!matches!(self, Variable::Pending(_)) && !self.is_builtin(db)).then(|| {
            let [written, constants] = program::initialiser_hashes(db, unit);
            Initialiser { code: id(db, unit).clone(), written, constants }
        })
    }

    pub fn is_builtin(&self, db: &'db dyn Db) -> bool {
        self.decl(db).is_builtin(db)
    }

    /// The code that lets go of what it holds, given the address of its value.
    pub fn releaser(&self, db: &'db dyn Db) -> Option<Unit<'db>> {
        let ty = self.ty(db);
        ty.is_counted(db).then(|| Unit::new(db, Part::Glue(Glue::Release, ty)))
    }
}
