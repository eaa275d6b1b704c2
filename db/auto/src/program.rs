//! The program as a whole: how it starts, where its main loop is, and which state outlives a patch.

use autolive_base::{Db, Hash};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::behaviour::behaviour;
use crate::body::{Body, Id, LocalId, Op};
use crate::check::body;
use crate::constant::Constant;
use crate::decl::{Decl, DeclKind, module};
use crate::diagnostics::declarations;
use crate::hir::{Expr, ExprKind};
use crate::imports::{modules, modules_with_attributes};
use crate::items::own_instance;
use crate::names::{Def, Found, lookup};
use crate::ty::{Instance, Ty};
use crate::unit::{Part, Unit, Variable};
use crate::{NodeId, lower};

pub(crate) fn top_level<'db>(db: &'db dyn Db, file: autolive_base::File) -> Instance<'db> {
    Instance::of(db, module(db, file), &[])
}

/// `main`, unless there is none or the top-level code calls it.
#[salsa::tracked(returns(copy))]
pub(crate) fn implicit_main<'db>(db: &'db dyn Db) -> Option<Instance<'db>> {
    let entry = db.project().entry(db);
    let Found::One(Def::Decl(main), None) = lookup(db, module(db, entry), NodeId::NAME, &"main".into()) else {
        return None;
    };
    let main = Some(main).filter(|main| main.kind(db) == DeclKind::Function).map(|main| own_instance(db, main))?;
    let calls = |caller| behaviour(db, caller).reaches.iter().any(|callee| callee.decl(db) == main.decl(db));
    let globals = initialised(db, entry).iter().map(|&global| Instance::of(db, global, &[]));
    (!globals.chain([top_level(db, entry)]).any(calls)).then_some(main)
}

#[salsa::tracked(returns(deref))]
pub(crate) fn initialised<'db>(db: &'db dyn Db, file: autolive_base::File) -> Vec<Decl<'db>> {
    let nodes = body(db, top_level(db, file)).nodes.iter();
    nodes.filter_map(|node| if let Op::Initialise(global) = node.op { Some(global) } else { None }).collect()
}

#[salsa::tracked(returns(copy))]
pub(crate) fn has_top_level_code(db: &dyn Db, file: autolive_base::File) -> bool {
    matches!(&module(db, file).hir(db).body, Some(Expr { kind: ExprKind::Block(statements), .. }) if !statements.is_empty())
}

/// The file's functions that have attributes. Few do.
#[salsa::tracked(returns(deref))]
fn with_attributes<'db>(db: &'db dyn Db, file: autolive_base::File) -> Vec<Decl<'db>> {
    declarations(db, file)
        .iter()
        .copied()
        .filter(|decl| decl.kind(db) == DeclKind::Function && !decl.shape(db).attributes.is_empty())
        .collect()
}

pub(crate) fn marked<'db>(db: &'db dyn Db, attribute: &'static str) -> impl Iterator<Item = Decl<'db>> {
    modules_with_attributes(db)
        .iter()
        .flat_map(|&file| with_attributes(db, file))
        .copied()
        .filter(move |decl| decl.shape(db).has_attribute(attribute))
}

/// Those of the project's own package.
pub fn tests<'db>(db: &'db dyn Db) -> Vec<Decl<'db>> {
    marked(db, "test")
        .filter(|test| crate::package_of(db, test.file(db)) == crate::package_of(db, db.project().entry(db)))
        .collect()
}

pub fn imported_functions<'db>(db: &'db dyn Db) -> impl Iterator<Item = Decl<'db>> {
    marked(db, "import")
}

/// The functions that firmware may call.
pub fn exported_functions<'db>(db: &'db dyn Db) -> impl Iterator<Item = Decl<'db>> {
    marked(db, "export").chain(marked(db, "interrupt").filter(|decl| !decl.shape(db).has_attribute("export")))
}

#[salsa::tracked(returns(copy))]
pub(crate) fn has_interrupts(db: &dyn Db) -> bool {
    marked(db, "interrupt").next().is_some()
}

#[salsa::tracked]
fn interrupt_globals<'db>(db: &'db dyn Db) -> FxHashSet<Decl<'db>> {
    let mut work: Vec<_> = marked(db, "interrupt").map(|handler| own_instance(db, handler)).collect();
    let (mut globals, mut seen) = (FxHashSet::default(), FxHashSet::default());
    while let Some(used) = work.pop().filter(|_| seen.len() < crate::diagnostics::MAX_INSTANCES) {
        match used.decl(db).kind(db) {
            _ if used.decl(db).is_builtin(db) || !seen.insert(used) => {}
            DeclKind::Global => _ = globals.insert(used.decl(db)),
            DeclKind::Function | DeclKind::Default => work.extend(&behaviour(db, used).reaches),
            _ => {}
        }
    }
    globals
}

#[salsa::tracked(returns(copy))]
pub(crate) fn is_volatile<'db>(db: &'db dyn Db, global: Decl<'db>) -> bool {
    !global.is_builtin(db) && interrupt_globals(db).contains(&global)
}

/// The code that has the main loop: `main`, or else the entry file's top level.
#[salsa::tracked(returns(copy))]
pub fn main_loop<'db>(db: &'db dyn Db) -> Option<Instance<'db>> {
    let owner = implicit_main(db).unwrap_or_else(|| top_level(db, db.project().entry(db)));
    let is_recursive = behaviour(db, owner).reaches.contains(&owner);
    Split::of(body(db, owner)).filter(|_| !is_recursive).map(|_| owner)
}

/// For most code it need not ask about the whole program.
pub(crate) fn has_main_loop<'db>(db: &'db dyn Db, owner: Instance<'db>) -> bool {
    let decl = owner.decl(db);
    (decl.kind(db) == DeclKind::Module || decl.name(db) == "main") && main_loop(db) == Some(owner)
}

/// A body's own statements, around the last loop among them that has no condition.
pub(crate) struct Split {
    pub setup: Vec<Id>,
    pub round: Id,
    pub after: Vec<Id>,
}

impl Split {
    pub(crate) fn of(body: &Body) -> Option<Split> {
        fn flatten(body: &Body, id: Id, is_outermost: bool, out: &mut Vec<Id>) {
            match &body[id].op {
                Op::Block(parts) if is_outermost => {
                    parts.iter().for_each(|&part| flatten(body, part, parts.len() == 1, out))
                }
                Op::Sequence(parts) => parts.iter().for_each(|&part| flatten(body, part, false, out)),
                _ => out.push(id),
            }
        }
        let mut setup = Vec::new();
        flatten(body, body.routines.first()?.code, true, &mut setup);
        let round =
            |id: Id| if let Op::Loop { test: None, body, step: None } = body[id].op { Some(body) } else { None };
        let (position, round) =
            setup.iter().enumerate().rev().find_map(|(position, &id)| Some((position, round(id)?)))?;
        let after = setup.split_off(position).split_off(1);
        Some(Split { setup, round, after })
    }
}

/// The locals above the main loop, if this is the code that has it, each with its initialiser.
pub(crate) fn kept_locals<'db>(db: &'db dyn Db, owner: Instance<'db>) -> Vec<(LocalId, Variable<'db>, Id)> {
    if !has_main_loop(db, owner) {
        return Vec::new();
    }
    let (body, mut ordinals) = (body(db, owner), FxHashMap::default());
    let kept = |id: Id| {
        let Op::Let(local, value) = body[id].op else { return None };
        let ordinal = ordinals.entry(&body[local].name).and_modify(|count| *count += 1).or_default();
        Some((local, Variable::Kept(owner, body[local].name.clone(), *ordinal), value))
    };
    Split::of(body).into_iter().flat_map(|split| split.setup).filter_map(kept).collect()
}

pub(crate) fn find_kept<'db>(db: &'db dyn Db, variable: &Variable<'db>) -> Option<(Instance<'db>, LocalId, Id)> {
    let &Variable::Kept(owner, ..) = variable else { return None };
    kept_locals(db, owner)
        .into_iter()
        .find(|(_, kept, _)| kept == variable)
        .map(|(local, _, value)| (owner, local, value))
}

#[salsa::tracked(returns(copy))]
pub(crate) fn kept_type<'db>(db: &'db dyn Db, variable: Unit<'db>) -> Ty<'db> {
    let found = variable.variable(db).and_then(|variable| find_kept(db, variable));
    found.map_or(Ty::Void, |(owner, local, _)| lower::kept_slot_type(db, body(db, owner), local))
}

/// Covers how the initialiser is written and the values of the constants in it, but not the functions that it calls.
/// The constants that have a layout are in the second hash.
#[salsa::tracked(returns(copy))]
pub(crate) fn initialiser_hashes<'db>(db: &'db dyn Db, initialiser: Unit<'db>) -> [Hash; 2] {
    let Part::Initialise(variable) = initialiser.part(db) else { return Default::default() };
    let (written, body, value) = match (variable, find_kept(db, variable)) {
        (&Variable::Global(global), _) => {
            let body = body(db, Instance::of(db, global, &[]));
            (global.hir(db).body.as_ref(), body, body.routines.first().map(|routine| routine.code))
        }
        (_, Some((owner, local, value))) => {
            let body = body(db, owner);
            (
                owner.decl(db).hir(db).body.as_ref().and_then(|code| initialiser_of(code, body[local].at)),
                body,
                Some(value),
            )
        }
        _ => return Default::default(),
    };
    let (mut constants, mut whole) = (Vec::new(), None);
    value.inspect(|&value| {
        body.walk(value, &mut |id| {
            constants.extend(if let Op::Constant(constant) = &body[id].op {
                Some((body[id].ty, constant))
            } else {
                None
            })
        })
    });
    // The names of `let (a, b)` are initialised again when the tuple is.
    if let (Some(Expr { kind: ExprKind::Unpack { .. }, .. }), Some(&Op::Field(tuple, _))) =
        (written, value.map(|value| &body[value].op))
    {
        whole = match (&body[tuple].op, variable) {
            (&Op::Global(tuple), _) => Variable::Global(tuple).initialiser(db),
            (Op::Local(tuple), &Variable::Kept(owner, ..)) => kept_locals(db, owner)
                .into_iter()
                .find(|(local, ..)| local == tuple)
                .and_then(|(_, tuple, _)| tuple.initialiser(db)),
            _ => None,
        };
    }
    let (laid_out, plain): (Vec<_>, Vec<_>) = constants
        .into_iter()
        .partition(|&(ty, constant)| matches!(constant, Constant::Data(_)) || ty.is_plain_enum(db));
    let values =
        |constants: Vec<(Ty, &Constant)>| Vec::from_iter(constants.into_iter().map(|(_, value)| value.clone()));
    let (whole_written, whole_constants) = whole.map(|whole| (whole.written, whole.constants)).unzip();
    [Hash::of(&(written, values(plain), whole_written)), Hash::of(&(values(laid_out), whole_constants))]
}

fn initialiser_of(code: &Expr, name: NodeId) -> Option<&Expr> {
    match &code.kind {
        ExprKind::Let(binding) if binding.name.id == name => binding.value.as_ref(),
        ExprKind::Block(statements) => statements.iter().find_map(|statement| initialiser_of(statement, name)),
        ExprKind::If(choice) if choice.comptime => {
            [&choice.then].into_iter().chain(&choice.otherwise).find_map(|branch| initialiser_of(branch, name))
        }
        ExprKind::Is(choice) if choice.comptime => choice.arms.iter().find_map(|arm| initialiser_of(&arm.body, name)),
        _ => None,
    }
}

/// What a file's top-level code does, in order: each global that it initialises, and each thing that it uses.
#[salsa::tracked(returns(deref))]
fn start_steps<'db>(db: &'db dyn Db, file: autolive_base::File) -> Vec<(Instance<'db>, bool)> {
    let body = body(db, top_level(db, file));
    let initialised = |node: &crate::body::Node<'db>| {
        if let Op::Initialise(global) = node.op { Some((node.at, Instance::of(db, global, &[]), true)) } else { None }
    };
    let uses = body.findings.uses.iter().map(|&(used, at)| (at, used, false));
    let mut steps: Vec<_> = body.nodes.iter().filter_map(initialised).chain(uses).collect();
    steps.sort_by_key(|&(at, ..)| at);
    steps.into_iter().map(|(_, instance, initialises)| (instance, initialises)).collect()
}

/// The globals that some code could reach before their initialisers have run.
#[salsa::tracked]
fn early_globals<'db>(db: &'db dyn Db) -> FxHashSet<Decl<'db>> {
    let steps: Vec<_> = modules(db).iter().flat_map(|&file| start_steps(db, file)).collect();
    let relevant = steps.iter().rposition(|(_, initialises)| *initialises).map_or(0, |last| last + 1);
    let (mut early, mut ready, mut seen) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for &&(step, initialises) in &steps[..relevant] {
        let mut work = if initialises { behaviour(db, step).reaches.clone() } else { vec![step] };
        while let Some(used) = work.pop() {
            let decl = used.decl(db);
            match decl.kind(db) {
                _ if decl.is_builtin(db) || !seen.insert(used) => {}
                DeclKind::Global if !ready.contains(&decl) => _ = early.insert(decl),
                DeclKind::Function | DeclKind::Default => work.extend(&behaviour(db, used).reaches),
                _ => {}
            }
        }
        ready.extend(initialises.then(|| step.decl(db)));
    }
    early
}

#[salsa::tracked(returns(copy))]
pub(crate) fn is_early<'db>(db: &'db dyn Db, global: Decl<'db>) -> bool {
    !global.is_builtin(db) && early_globals(db).contains(&global)
}

/// Changes when the statements that run once, at the start, are edited. Bindings have hashes of their own.
#[salsa::tracked(returns(copy))]
pub fn setup_hash(db: &dyn Db) -> Hash {
    let owners = modules(db).iter().map(|&file| top_level(db, file)).chain(implicit_main(db));
    Hash::of(&Vec::from_iter(owners.flat_map(|owner| own_setup_hash(db, owner))))
}

#[salsa::tracked(returns(copy))]
pub(crate) fn own_setup_hash<'db>(db: &'db dyn Db, owner: Instance<'db>) -> Option<Hash> {
    let Some(Expr { kind: ExprKind::Block(statements), .. }) = &owner.decl(db).hir(db).body else { return None };
    let has_loop = main_loop(db) == Some(owner);
    if !has_loop && owner.decl(db).kind(db) != DeclKind::Module {
        return None;
    }
    let end = statements
        .iter()
        .rposition(|statement| has_loop && matches!(statement.kind, ExprKind::Loop { test: None, .. }));
    let once = statements[..end.unwrap_or(statements.len())].iter();
    let once: Vec<_> =
        once.filter(|statement| !matches!(statement.kind, ExprKind::Let(_) | ExprKind::Initialise(_))).collect();
    (!once.is_empty()).then(|| Hash::of(&once))
}
