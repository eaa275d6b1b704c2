//! What every query builds on: the database, its files, hashes and diagnostics. This crate does no I/O.

mod database;
mod diagnostic;
mod hash;
mod index;
mod spelling;

pub use database::{
    BUILTIN, Content, Database, Db, File, Files, Interrupt, MANIFEST, Project, is_zio, join_paths, lines,
};
pub use diagnostic::{Code, Diagnostic, Fix, Label, Severity, Span, file_problems};
pub use hash::{Hash, Hashed};
pub use index::{Effort, Occurrence, Outline, Role, SymbolKind, touches};
pub use line_index::{LineCol, LineIndex, TextRange, TextSize};
pub use spelling::{auto_spelling, closest};

/// The files that the start leads to, each after those that it imports. The start is last.
pub fn imports_first<I: Iterator<Item = File>>(start: File, imports: impl Fn(File) -> I) -> Vec<File> {
    let (mut order, mut seen) = (Vec::new(), rustc_hash::FxHashSet::from_iter([start]));
    let mut stack = vec![(start, imports(start))];
    while let Some((file, rest)) = stack.last_mut() {
        match rest.find(|&import| seen.insert(import)) {
            Some(next) => stack.push((next, imports(next))),
            None => {
                order.push(*file);
                stack.pop();
            }
        }
    }
    order
}

/// Runs `work` on a stack that is deep enough for the most deeply nested program that the parser lets through.
pub fn spawn_deep<'scope, T: Send + 'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> std::thread::ScopedJoinHandle<'scope, T> {
    deep_thread().spawn_scoped(scope, work).expect("the system has room for a thread")
}

pub fn deep_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(1 << 30)
}

/// Calls `work` on each item, on all cores, for the sake of the queries that it runs.
pub fn in_parallel<T: Sync>(db: &dyn Db, items: &[T], work: impl Fn(&dyn Db, &T) + Sync) {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let drain = |db: &dyn Db| {
        while let Some(item) = items.get(next.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) {
            work(db, item);
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let forks = (1..cores.min(items.len())).map(|_| db.fork());
        let helpers: Vec<_> = forks.map(|db| spawn_deep(scope, move || drain(&db))).collect();
        drain(db);
        // A cancellation unwinds a helper, and must reach the caller as itself.
        helpers.into_iter().for_each(|helper| helper.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
    });
}
