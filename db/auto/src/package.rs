//! `pac.at`, the manifest of a package. It is data, so only its tokens are read.

use std::path::{Path, PathBuf};

use autolive_base::{Code, Db, Diagnostic, File, MANIFEST, Span, TextRange, file_problems, join_paths};
use autolive_syntax::auto::{Element, Kind, Node, Token, literal};

use crate::decl::parse;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Manifest {
    pub sources: Vec<PathBuf>,
    /// Each name with the folder of its package.
    pub dependencies: Vec<(String, PathBuf)>,
    pub name: Option<String>,
    pub board: Option<String>,
    /// An ELF file.
    pub firmware: Option<PathBuf>,
    /// Whether a trap leaves the last patch in place.
    pub stops_on_fault: bool,
    /// In bytes.
    pub hot_zone: Option<u32>,
    pub heap: Option<u32>,
    pub stack: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The manifest of the package that holds the file.
#[salsa::tracked(returns(copy))]
pub fn package_of(db: &dyn Db, file: File) -> Option<File> {
    let folders = file.path(db).ancestors().skip(1).filter(|_| !file.is_builtin(db));
    folders.map(|folder| db.file(&folder.join(MANIFEST))).find(|manifest| manifest.exists(db))
}

#[salsa::tracked]
pub fn manifest(db: &dyn Db, file: File) -> Manifest {
    let folder = file.path(db).parent().unwrap_or(Path::new(""));
    let mut tokens = Vec::new();
    collect(parse(db, file).root(), &mut tokens);
    let mut manifest = Manifest::default();
    let mut problems = if file.exists(db) { file_problems(db, file, &[]) } else { Vec::new() };
    let mut problem = |range: TextRange, message: String| {
        problems.push(Diagnostic::new(Code::Manifest, Span { file, range }, message))
    };
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(matches!(token.kind, Kind::LParen | Kind::LBrace | Kind::LBracket));
        depth -= i32::from(matches!(token.kind, Kind::RParen | Kind::RBrace | Kind::RBracket));
        match (token.text, &tokens[at + 1..]) {
            ("dep", [name, rest @ ..]) if name.kind == Kind::Ident => {
                let options = &rest[..rest.iter().position(|token| token.kind == Kind::RParen).unwrap_or(0)];
                match options.windows(3).find(|option| option[0].text == "path" && option[2].kind == Kind::String) {
                    Some(option) => manifest
                        .dependencies
                        .push((name.text.into(), join_paths(folder, &literal::string(option[2].text)))),
                    None => problem(name.range, format!("the dependency `{}` needs a `path`", name.text)),
                }
            }
            (key, [colon, value, rest @ ..]) if colon.kind == Kind::Colon && depth == 0 => match (key, value.kind) {
                ("src", Kind::LBracket) => {
                    let folders = rest.iter().take_while(|token| matches!(token.kind, Kind::String | Kind::Comma));
                    let folders = folders.filter(|token| token.kind == Kind::String);
                    manifest.sources.extend(folders.map(|token| join_paths(folder, &literal::string(token.text))));
                }
                ("src", Kind::String) => manifest.sources.push(join_paths(folder, &literal::string(value.text))),
                ("board", Kind::String) => manifest.board = Some(literal::string(value.text)),
                ("name", Kind::String) => manifest.name = Some(literal::string(value.text)),
                ("firmware", Kind::String) => {
                    manifest.firmware = Some(join_paths(folder, &literal::string(value.text)))
                }
                ("on_fault", _) => match value.text {
                    "\"stop\"" | "\"rollback\"" => manifest.stops_on_fault = value.text == "\"stop\"",
                    _ => problem(value.range, "`on_fault` is \"rollback\" or \"stop\"".to_owned()),
                },
                ("src" | "board" | "firmware", _) => {
                    problem(value.range, format!("`{key}` takes text in double quotes"))
                }
                ("hot_zone" | "heap" | "stack", _) => {
                    let size = literal::integer(value.text).ok().and_then(|(size, _)| u32::try_from(size).ok());
                    match key {
                        _ if size.is_none() => {
                            problem(value.range, format!("`{key}` takes a number of bytes below 2^32"))
                        }
                        "hot_zone" => manifest.hot_zone = size,
                        "heap" => manifest.heap = size,
                        _ => manifest.stack = size,
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }
    if manifest.sources.is_empty() {
        manifest.sources = vec![folder.join("src"), folder.to_owned()];
    }
    Manifest { diagnostics: problems, ..manifest }
}

fn collect<'a>(node: Node<'a>, tokens: &mut Vec<Token<'a>>) {
    for element in node.elements() {
        match element {
            Element::Node(child) => collect(child, tokens),
            Element::Token(token) => tokens.extend((!token.kind.is_trivia()).then_some(token)),
        }
    }
}
