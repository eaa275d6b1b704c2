//! Gathers all that can be reached from the entry points into an image.

use std::path::Path;
use std::sync::Arc;

use autolive_auto::{
    BROKEN, Build, Described, Part, Ty, Unit, allocator, broken, code, exported_functions, foreign, holder, id,
    imported_functions, main_loop, schema, setup_hash, tests,
};
use autolive_base::{Code as Problem, Db, Diagnostic, File, Hash, Span, TextRange, in_parallel, lines};
use autolive_ir::image::{Code, Image, Location, Piece, Source, Variable};
use autolive_ir::{Fragment, Reason, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// Gives the diagnostics instead if any of them is an error.
pub fn image(db: &dyn Db, build: Build) -> Result<Image, Vec<Diagnostic>> {
    Ok(image_with_homes(db, build)?.0)
}

/// For each file, the positions of the pieces that come from it or have places in it. The spares count last.
pub(crate) type Homes = FxHashMap<File, Vec<usize>>;

pub(crate) fn image_with_homes(db: &dyn Db, build: Build) -> Result<(Image, Homes), Vec<Diagnostic>> {
    ensure_sound(db)?;
    let step = (build == Build::Live).then(|| main_loop(db)).flatten().map(|owner| Unit::new(db, Part::Step(owner)));
    gather(db, Unit::new(db, Part::Entry), step, build)
}

/// One for each `#[test]` function, with its name.
pub fn test_images(db: &dyn Db, build: Build) -> Result<Vec<(String, Image)>, Vec<Diagnostic>> {
    ensure_sound(db)?;
    tests(db)
        .into_iter()
        .map(|test| Ok((test.qualified_name(db), gather(db, Unit::new(db, Part::Test(test)), None, build)?.0)))
        .collect()
}

fn ensure_sound(db: &dyn Db) -> Result<(), Vec<Diagnostic>> {
    if crate::is_script(db) {
        let start = Span { file: db.project().entry(db), range: TextRange::default() };
        return Err(vec![Diagnostic::new(
            Problem::Unsupported,
            start,
            "a Zio program runs on the host, and has no code for a board",
        )]);
    }
    if crate::files(db).len() >= WORTH_SHARING {
        in_parallel(db, crate::files(db), |db, &file| _ = crate::diagnostics(db, file));
    }
    let diagnostics = crate::check_program(db);
    if diagnostics.iter().any(Diagnostic::is_error) { Err(diagnostics) } else { Ok(()) }
}

/// With fewer than this many to compile, another thread costs more than it saves.
const WORTH_SHARING: usize = 64;

/// All that has been reached so far.
struct Gathering<'db> {
    db: &'db dyn Db,
    build: Build,
    seen: FxHashSet<Unit<'db>>,
    variables: Vec<Unit<'db>>,
    /// These wait until something is found to use the heap.
    deallocators: Vec<Unit<'db>>,
    /// What the descriptions of the state name.
    spares: Vec<Unit<'db>>,
    uses_heap: bool,
}

impl<'db> Gathering<'db> {
    /// Gives the pieces that the units lead to and that were not seen before, and any unit that is broken.
    fn reach(&mut self, mut level: Vec<Unit<'db>>) -> (Vec<&'db Reachable<'db>>, Option<Unit<'db>>) {
        let (db, build, mut pieces, mut first_broken) = (self.db, self.build, Vec::new(), None);
        level.retain(|&unit| self.seen.insert(unit));
        while !level.is_empty() {
            if level.len() >= WORTH_SHARING {
                in_parallel(db, &level, |db, &unit| _ = unit.variable(db).is_none().then(|| piece(db, unit, build)));
            }
            for unit in std::mem::take(&mut level) {
                db.stop_if_interrupted();
                let reached = if unit.variable(db).is_some() {
                    self.variables.push(unit);
                    let (found, releaser) = variable(db, unit);
                    self.spares.extend(&found.code);
                    if build == Build::Live { releaser.as_slice() } else { &[] }
                } else {
                    let found = piece(db, unit, build);
                    first_broken = first_broken.or(found.is_broken.then_some(unit));
                    self.uses_heap |= found.uses_heap;
                    self.spares.extend(&found.spares);
                    pieces.push(found);
                    &found.reached
                };
                for &next in reached.iter().filter(|&&next| self.seen.insert(next)) {
                    if next.is_deallocator(db) { &mut self.deallocators } else { &mut level }.push(next);
                }
            }
            if self.uses_heap {
                level.append(&mut self.deallocators);
            }
        }
        (pieces, first_broken)
    }
}

fn gather<'db>(
    db: &'db dyn Db,
    entry: Unit<'db>,
    step: Option<Unit<'db>>,
    build: Build,
) -> Result<(Image, Homes), Vec<Diagnostic>> {
    let (fault, is_live) = (Unit::new(db, Part::Fault), build == Build::Live);
    let (exports, exported): (Vec<_>, Vec<_>) = exported_functions(db).map(|export| foreign(db, export)).unzip();
    let (seen, variables, deallocators, spares) = Default::default();
    // A patch may bring the first use of the heap.
    let mut all = Gathering { db, build, seen, variables, deallocators, spares, uses_heap: is_live };
    let (found, first_broken) = all.reach([entry, fault].into_iter().chain(step).chain(exported).collect());
    if let Some(unit) = first_broken {
        return Err(vec![unexplained(db, unit)]);
    }
    let mut pieces = Vec::from_iter(found.iter().map(|found| found.piece.clone()));
    pieces.extend(all.deallocators.iter().map(|&unit| to_piece(db, unit, &broken(unit))));
    let imports = imported_functions(db).map(|import| foreign(db, import)).filter(|(_, unit)| all.seen.contains(unit));
    let imports = imports.map(|(import, _)| import).collect();

    let mut spares = Vec::new();
    if all.variables.iter().any(|&unit| variable(db, unit).1.is_some()) {
        all.spares.extend(allocator(db));
    }
    while is_live && !all.spares.is_empty() {
        let wanted = std::mem::take(&mut all.spares);
        spares.extend(all.reach(wanted).0);
    }
    let mut ordered = Vec::new();
    initialisation_order(db, entry, build, &mut ordered);
    let is_ordered = FxHashSet::from_iter(ordered.clone());
    let variables = all.variables.into_iter().filter(|unit| !is_ordered.contains(unit)).chain(ordered);
    let mut homes = Homes::default();
    for (found, index) in found.iter().zip(0..).chain(spares.iter().zip(pieces.len()..)) {
        found.files.iter().for_each(|&file| homes.entry(file).or_default().push(index));
    }
    let image = Image {
        entry: id(db, entry).clone(),
        step: step.map(|step| id(db, step).clone()),
        fault: id(db, fault).clone(),
        imports,
        exports,
        pieces,
        spares: spares.iter().map(|found| found.piece.clone()).collect(),
        allocator: allocator(db).map(|unit| id(db, unit).clone()),
        variables: variables.map(|unit| variable(db, unit).0.description.clone()).collect(),
        uses_heap: all.uses_heap,
        setup: if is_live { setup_hash(db) } else { Hash::default() },
    };
    Ok((image, homes))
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
    let place = unit.span(db, 0).unwrap_or(start);
    let mut diagnostic =
        Diagnostic::new(Problem::Cycle, place, format!("the types in `{}` cannot be worked out", unit.name(db)));
    diagnostic.help("write out the types of what it uses");
    diagnostic
}

#[derive(PartialEq, Eq, salsa::SalsaValue)]
pub(crate) struct Reachable<'db> {
    pub piece: Piece,
    pub reached: Vec<Unit<'db>>,
    spares: Vec<Unit<'db>>,
    /// Where it is written, and where its places are.
    files: Vec<File>,
    uses_heap: bool,
    pub is_broken: bool,
}

#[salsa::tracked]
pub(crate) fn piece<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> Reachable<'db> {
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
    let ((code, spares), (locations, mut files)) = (linkable(db, unit, build).clone(), locations(db, fragment));
    files.extend(unit.decl(db).map(|decl| decl.file(db)).filter(|own| !files.contains(own)));
    Reachable { piece: Piece { code, locations }, reached, spares, files, uses_heap, is_broken }
}

/// With the spares that it names. It is apart from `piece`, so that text which only moves hashes no code again.
#[salsa::tracked]
fn linkable<'db>(db: &'db dyn Db, unit: Unit<'db>, build: Build) -> (Arc<Code>, Vec<Unit<'db>>) {
    let described = (build == Build::Live).then(|| holder(db, unit)).flatten();
    let (holder, spares) = described.map(|found| (found.description, found.code)).unzip();
    (Arc::new(Code { holder, ..to_code(db, unit, code(db, unit, build)) }), spares.unwrap_or_default())
}

fn to_piece<'db>(db: &'db dyn Db, unit: Unit<'db>, fragment: &Fragment<Unit<'db>>) -> Piece {
    Piece { code: Arc::new(to_code(db, unit, fragment)), locations: locations(db, fragment).0 }
}

fn to_code<'db>(db: &'db dyn Db, unit: Unit<'db>, fragment: &Fragment<Unit<'db>>) -> Code {
    let symbols: Vec<_> = fragment.symbols.iter().map(|symbol| symbol.map(&mut |&unit| id(db, unit).clone())).collect();
    let (hash, bytecode) = (Hash::of(&(&fragment.code, &symbols)), fragment.code.clone());
    Code { id: id(db, unit).clone(), hash, bytecode, symbols, is_authored: unit.is_authored(db), holder: None }
}

#[salsa::tracked]
fn shared_path(db: &dyn Db, file: File) -> Arc<Path> {
    file.path(db).as_path().into()
}

/// With the files that they are in.
fn locations<'db>(db: &'db dyn Db, fragment: &Fragment<Unit<'db>>) -> (Arc<[Location]>, Vec<File>) {
    let mut files = Vec::new();
    let location = |origin: &autolive_ir::Origin<Unit<'db>>| {
        let source = origin.owner.span(db, origin.node).map(|Span { file, range }| {
            files.extend((!files.contains(&file)).then_some(file));
            let start = lines(db, file).line_col(range.start());
            let column =
                file.text(db)[usize::from(range.start()) - start.col as usize..range.start().into()].chars().count();
            let function = id(db, origin.owner).name.clone();
            Source { function, file: shared_path(db, file).clone(), line: start.line + 1, column: column as u32 + 1 }
        });
        Location { source, reason: origin.reason.clone(), caller: origin.caller }
    };
    (fragment.origins.iter().map(location).collect(), files)
}

/// With the code that lets go of its value, which must be at hand for as long as the variable is.
#[salsa::tracked]
fn variable<'db>(db: &'db dyn Db, unit: Unit<'db>) -> (Described<'db, Arc<Variable>>, Option<Unit<'db>>) {
    let own = unit.variable(db);
    let Described { description, code } = schema(db, own.map_or(Ty::Void, |own| own.ty(db)), ()).clone();
    let variable = Variable {
        id: id(db, unit).clone(),
        schema: description,
        initialiser: own.and_then(|own| own.initialiser(db)),
        is_lasting: own.is_some_and(|own| own.is_builtin(db)),
    };
    (Described { description: Arc::new(variable), code }, own.and_then(|own| own.releaser(db)))
}
