//! Gathers all that can be reached from the entry points into an image.

use std::path::Path;
use std::sync::Arc;

use autolive_auto::{
    BROKEN, Build, Part, Unit, broken, code, exports, imported_functions, interface_hash, main_loop, setup_hash, tests,
};
use autolive_base::{Code as Problem, Db, Diagnostic, File, Hash, Span, TextRange, in_parallel, lines};
use autolive_ir::image::{Code, Id, Image, Location, Piece, Source, Variable};
use autolive_ir::{Fragment, Reason, Symbol};
use rustc_hash::FxHashSet;

/// Gives the diagnostics instead if any of them is an error.
pub fn image(db: &dyn Db, build: Build) -> Result<Image, Vec<Diagnostic>> {
    ensure_sound(db)?;
    let step = (build == Build::Live).then(|| main_loop(db)).flatten().map(|owner| Unit::new(db, Part::Step(owner)));
    gather(db, Unit::new(db, Part::Entry), step, build)
}

/// One for each `#[test]` function, with its name.
pub fn test_images(db: &dyn Db, build: Build) -> Result<Vec<(String, Image)>, Vec<Diagnostic>> {
    ensure_sound(db)?;
    tests(db)
        .into_iter()
        .map(|test| Ok((test.qualified_name(db), gather(db, Unit::new(db, Part::Test(test)), None, build)?)))
        .collect()
}

fn ensure_sound(db: &dyn Db) -> Result<(), Vec<Diagnostic>> {
    let diagnostics = crate::check(db);
    if diagnostics.iter().any(Diagnostic::is_error) { Err(diagnostics) } else { Ok(()) }
}

/// With fewer than this many to compile, another thread costs more than it saves.
const WORTH_SHARING: usize = 64;

fn gather<'db>(
    db: &'db dyn Db,
    entry: Unit<'db>,
    step: Option<Unit<'db>>,
    build: Build,
) -> Result<Image, Vec<Diagnostic>> {
    let fault = Unit::new(db, Part::Fault);
    let mut level: Vec<_> = [entry, fault].into_iter().chain(step).chain(exports(db)).collect();
    let mut seen = FxHashSet::from_iter(level.clone());
    let (mut pieces, mut variables, mut deallocators) = (Vec::new(), Vec::new(), Vec::new());
    // A patch may bring the first use of the heap.
    let mut uses_heap = build == Build::Live;
    while !level.is_empty() {
        if level.len() >= WORTH_SHARING {
            in_parallel(db, &level, |db, &unit| _ = unit.variable(db).is_none().then(|| piece(db, unit, build)));
        }
        for unit in std::mem::take(&mut level) {
            let reached = if unit.variable(db).is_some() {
                variables.push(unit);
                if build == Build::Live { variable(db, unit).1.as_slice() } else { &[] }
            } else {
                let found = piece(db, unit, build);
                if found.is_broken {
                    return Err(vec![unexplained(db, unit)]);
                }
                uses_heap |= found.uses_heap;
                pieces.push(found.piece.clone());
                &found.reached
            };
            for &next in reached.iter().filter(|&&next| seen.insert(next)) {
                if next.is_deallocator(db) { &mut deallocators } else { &mut level }.push(next);
            }
        }
        if uses_heap {
            level.append(&mut deallocators);
        }
    }
    pieces.extend(deallocators.into_iter().map(|unit| to_piece(db, unit, &broken(unit))));

    let mut ordered = Vec::new();
    initialisation_order(db, entry, build, &mut ordered);
    let is_ordered = FxHashSet::from_iter(ordered.clone());
    let variables = variables.into_iter().filter(|unit| !is_ordered.contains(unit)).chain(ordered);
    Ok(Image {
        entry: id(db, entry).clone(),
        step: step.map(|step| id(db, step).clone()),
        fault: id(db, fault).clone(),
        imports: imported_functions(db).map(|import| import.name(db).as_str().into()).collect(),
        pieces,
        variables: variables.map(|unit| variable(db, unit).0.clone()).collect(),
        uses_heap,
        setup: if build == Build::Live { setup_hash(db) } else { Hash::default() },
    })
}

/// Only a patch needs the order, and only a live build keeps the calls that show it.
fn initialisation_order<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build, out: &mut Vec<Unit<'db>>) {
    for &next in piece(db, unit, build).reached.iter().filter(|_| build == Build::Live) {
        match next.part(db) {
            Part::Initialise(variable) => out.push(Unit::new(db, Part::Variable(variable.clone()))),
            Part::Setup(_) => initialisation_order(db, next, build, out),
            Part::Function(code) if code.decl(db).parent(db).is_none() => initialisation_order(db, next, build, out),
            _ => {}
        }
    }
}

/// For code that the checker gave up on without saying why.
fn unexplained<'db>(db: &'db dyn Db, unit: Unit<'db>) -> Diagnostic {
    let start = Span { file: db.project().entry(db), range: TextRange::default() };
    let place = unit.place(db, 0).map_or(start, |place| place.span(db));
    let mut diagnostic =
        Diagnostic::new(Problem::Cycle, place, format!("the types in `{}` cannot be worked out", unit.name(db)));
    diagnostic.help("write out the types of what it uses");
    diagnostic
}

#[salsa::tracked]
fn id<'db>(db: &'db dyn Db, unit: Unit<'db>) -> Id {
    Id::new(unit.name(db), interface_hash(db, unit))
}

#[derive(PartialEq, Eq, salsa::SalsaValue)]
struct Reachable<'db> {
    piece: Piece,
    reached: Vec<Unit<'db>>,
    uses_heap: bool,
    is_broken: bool,
}

#[salsa::tracked]
fn piece<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Reachable<'db> {
    let fragment = code(db, unit, build);
    let (mut reached, mut uses_heap) = (Vec::new(), false);
    for symbol in &fragment.symbols {
        symbol.each(&mut |symbol| match symbol {
            Symbol::Code(unit) | Symbol::Variable(unit) => reached.push(*unit),
            Symbol::HeapStart | Symbol::HeapEnd => uses_heap = true,
            Symbol::Literal(_) => {}
        });
    }
    let is_broken =
        fragment.origins.iter().any(|origin| matches!(&origin.reason, Reason::Stated(why) if **why == *BROKEN));
    let piece = Piece { code: linkable(db, unit, build).clone(), locations: locations(db, fragment) };
    Reachable { piece, reached, uses_heap, is_broken }
}

/// Apart from `piece`, so that text which only moves hashes no code again.
#[salsa::tracked]
fn linkable<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Arc<Code> {
    to_code(db, unit, code(db, unit, build))
}

fn to_piece<'db>(db: &'db dyn Db, unit: Unit<'db>, fragment: &Fragment<Unit<'db>>) -> Piece {
    Piece { code: to_code(db, unit, fragment), locations: locations(db, fragment) }
}

fn to_code<'db>(db: &'db dyn Db, unit: Unit<'db>, fragment: &Fragment<Unit<'db>>) -> Arc<Code> {
    let symbols: Vec<_> = fragment.symbols.iter().map(|symbol| symbol.map(&mut |&unit| id(db, unit).clone())).collect();
    let (hash, bytecode) = (Hash::of(&(&fragment.code, &symbols)), fragment.code.clone());
    Arc::new(Code { id: id(db, unit).clone(), hash, bytecode, symbols, is_authored: unit.decl(db).is_some() })
}

#[salsa::tracked]
fn shared_path(db: &dyn Db, file: File) -> Arc<Path> {
    file.path(db).as_path().into()
}

fn locations<'db>(db: &'db dyn Db, fragment: &Fragment<Unit<'db>>) -> Arc<[Location]> {
    let location = |origin: &autolive_ir::Origin<Unit<'db>>| {
        let source = origin.owner.place(db, origin.node).map(|place| {
            let Span { file, range } = place.span(db);
            let start = lines(db, file).line_col(range.start());
            let column =
                file.text(db)[usize::from(range.start()) - start.col as usize..range.start().into()].chars().count();
            let function = id(db, origin.owner).name.clone();
            Source { function, file: shared_path(db, file).clone(), line: start.line + 1, column: column as u32 + 1 }
        });
        Location { source, reason: origin.reason.clone(), caller: origin.caller }
    };
    fragment.origins.iter().map(location).collect()
}

/// With the code that a patch may need for it.
#[salsa::tracked]
fn variable<'db>(db: &'db dyn Db, unit: Unit<'db>) -> (Arc<Variable>, Option<Unit<'db>>) {
    let own = unit.variable(db);
    let releaser = own.and_then(|own| own.releaser(db));
    let variable = Variable {
        id: id(db, unit).clone(),
        type_name: own.map(|own| own.ty(db).display(db)).unwrap_or_default(),
        size: own.map_or(0, |own| own.size(db)),
        initialiser: own.and_then(|own| own.initialiser(db)).map(|(code, hash)| (id(db, code).clone(), hash)),
        releaser: releaser.map(|code| id(db, code).clone()),
    };
    (Arc::new(variable), releaser)
}
