//! The declarations of a file, from its syntax alone.

use autolive_base::{Db, File, Outline, SymbolKind, TextRange};
use autolive_syntax::auto::{Kind, Node};

use crate::decl::parse;

#[salsa::tracked(returns(deref))]
pub fn file_outline(db: &dyn Db, file: File) -> Vec<Outline> {
    let mut found = Vec::new();
    gather(file.text(db), parse(db, file).root(), Kind::File, &mut found);
    found
}

/// `owner` is what a declaration here would belong to. It is a block where a binding would be a local.
fn gather(text: &str, parent: Node, owner: Kind, found: &mut Vec<Outline>) {
    for node in parent.nodes() {
        let Some(kind) = symbol_kind(node, owner) else {
            let is_scope = matches!(node.kind(), Kind::Loop | Kind::Closure)
                || matches!(node.kind(), Kind::If | Kind::Is) && !node.has(Kind::HashIf) && !node.has(Kind::HashIs)
                || node.kind() == Kind::Block && !matches!(parent.kind(), Kind::If | Kind::Arm);
            gather(text, node, if is_scope { Kind::Block } else { owner }, found);
            continue;
        };
        let names: Vec<_> = match kind {
            SymbolKind::Extension => {
                node.nodes().find(|part| part.kind().is_type()).map(Node::range).into_iter().collect()
            }
            _ => {
                let names = node.node(Kind::Names).unwrap_or(node).tokens().filter(|token| token.kind == Kind::Ident);
                names.map(|token| token.range).collect()
            }
        };
        let mut children = Vec::new();
        gather(text, node, if node.kind() == Kind::Binding { Kind::Block } else { node.kind() }, &mut children);
        for name_range in names {
            let end = if node.node(Kind::Names).is_some() { name_range.end() } else { node.header().end() };
            let detail = TextRange::new(name_range.end(), end.max(name_range.end()));
            let (name, children) = (text[name_range].to_owned(), std::mem::take(&mut children));
            found.push(Outline { name, kind, range: node.range(), name_range, detail, children });
        }
    }
}

fn symbol_kind(node: Node, owner: Kind) -> Option<SymbolKind> {
    let is_member = matches!(owner, Kind::Struct | Kind::Enum | Kind::Spec | Kind::Ext);
    Some(match node.kind() {
        Kind::Function if is_member => SymbolKind::Method,
        Kind::Function => SymbolKind::Function,
        Kind::Struct => SymbolKind::Struct,
        Kind::Enum => SymbolKind::Enum,
        Kind::Spec => SymbolKind::Spec,
        Kind::Ext => SymbolKind::Extension,
        Kind::Alias => SymbolKind::Type,
        Kind::AssocType => SymbolKind::Generic,
        Kind::Field | Kind::Delegate => SymbolKind::Field,
        Kind::Variant => SymbolKind::Variant,
        Kind::Binding if node.has(Kind::ConstKw) && (is_member || owner == Kind::File) => SymbolKind::Constant,
        Kind::Binding if node.has(Kind::SharedKw) || owner == Kind::File => SymbolKind::Global,
        _ => return None,
    })
}
