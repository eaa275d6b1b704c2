//! The places in a file from which something can be run.

use autolive_auto::index::declarations_at;
use autolive_auto::parse;
use autolive_base::{Db, File, TextRange};
use autolive_syntax::auto::{Kind, Node};

#[derive(Debug, PartialEq)]
pub enum Runnable {
    Program,
    /// By its qualified name.
    Test(String),
}

fn has_attribute(node: Node, names: &[&str]) -> bool {
    let attributes = node.nodes().filter(|child| child.kind() == Kind::Attr);
    attributes.filter_map(|attribute| attribute.token(Kind::Ident)).any(|name| names.contains(&name.text))
}

pub fn runnables(db: &dyn Db, file: File) -> Vec<(TextRange, Runnable)> {
    use Kind::*;
    if file.is_zio(db) {
        return crate::zio::assistance::runnables(db, file);
    }
    let nodes = parse(db, file).root().nodes().filter(|_| !file.is_builtin(db));
    let functions = nodes.clone().filter(|node| node.kind() == Function);
    let main = functions.clone().find(|function| function.token(Ident).is_some_and(|name| name.text == "main"));
    let is_declaration =
        |node: &Node| matches!(node.kind(), Function | Struct | Enum | Spec | Ext | Alias | Use | Binding);
    let start = main
        .or_else(|| nodes.clone().find(|node| !is_declaration(node)))
        .or_else(|| functions.clone().find(|&function| has_attribute(function, &["export", "interrupt"])));
    let program = start.filter(|_| file == db.project().entry(db)).map(|node| (node, Runnable::Program));
    let tests = functions.filter(|&function| has_attribute(function, &["test"])).filter_map(|function| {
        let (test, _) = declarations_at(db, file, &[function.token(Ident)?.range]).pop()?;
        Some((function, Runnable::Test(test.qualified_name(db))))
    });
    program
        .into_iter()
        .chain(tests)
        .map(|(node, runnable)| (TextRange::empty(node.range().start()), runnable))
        .collect()
}

/// Whether each hinted function is eligible.
pub fn kernels(db: &dyn Db, file: File) -> Vec<(TextRange, String)> {
    let functions = if file.is_zio(db) { &autolive_image::kernels::verdicts(db, file).functions[..] } else { &[] };
    let title =
        |signature: &Option<_>| signature.as_ref().map_or("Not a kernel".to_owned(), |it| format!("Kernel {it}"));
    functions.iter().map(|(name, signature)| (*name, title(signature))).collect()
}
