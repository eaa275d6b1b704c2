//! What the features that serve both languages need of each.

use autolive_base::{Db, Effort, File, Occurrence, Outline, TextRange};
use autolive_syntax::{TreeKind, auto, zio};

/// The names that touch any of the ranges, which are in order. So are the results.
pub(crate) fn occurrences(db: &dyn Db, file: File, wanted: &[TextRange], effort: Effort) -> Vec<Occurrence> {
    match file.is_zio(db) {
        true => autolive_zio_db::index::occurrences(db, file, wanted),
        false => autolive_auto::index::occurrences(db, file, wanted, effort),
    }
}

pub(crate) fn outline(db: &dyn Db, file: File) -> &[Outline] {
    if file.is_zio(db) {
        autolive_zio_db::index::file_outline(db, file)
    } else {
        autolive_auto::index::file_outline(db, file)
    }
}

pub(crate) fn module_name(db: &dyn Db, file: File) -> &str {
    if file.is_zio(db) { autolive_zio_db::module_name(db, file) } else { autolive_auto::module_name(db, file) }
}

/// The top-level statement or form around the range, and whether that only imports or exports.
pub(crate) fn statement(db: &dyn Db, file: File, range: TextRange) -> Option<(TextRange, bool)> {
    if file.is_zio(db) {
        let decl = autolive_zio_db::index::declaration_at(db, file, range.start())?;
        return Some((decl.range(db), matches!(decl.head(db).as_str(), "require" | "export" | "module")));
    }
    let node = *autolive_auto::parse(db, file).root().path_to(range).get(1)?;
    Some((node.range(), node.kind() == auto::Kind::Use))
}

/// Whether a program could define something with that name.
pub(crate) fn is_name(text: &str, is_zio: bool) -> bool {
    if is_zio {
        let written = zio::parse(text)
            .root()
            .nodes()
            .next()
            .and_then(|atom| atom.token(zio::Kind::Symbol))
            .map(|it| it.text.len());
        let is_special = autolive_zio::analysis::builtin(text)
            .is_some_and(|it| it.kind == autolive_zio::analysis::BuiltinKind::SpecialForm);
        return written == Some(text.len()) && !is_special && !matches!(text, "&" | "..." | "_") && !text.contains('/');
    }
    auto::is_name(text)
}

/// The part that a kind of token or node plays, whatever the language.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Space,
    Comment,
    Word,
    /// A text or a number, in which nothing is completed.
    Literal,
    Opener,
    Closer,
    Import,
    Other,
}

pub(crate) trait Classified: TreeKind {
    fn part(self) -> Part;
}

impl Classified for auto::Kind {
    fn part(self) -> Part {
        use auto::Kind::*;
        match self {
            Whitespace => Part::Space,
            Comment => Part::Comment,
            DeclKw | HasKw => Part::Word,
            String | Char | FormatStart | FormatText | Int | Float => Part::Literal,
            LBrace | LParen | LBracket => Part::Opener,
            RBrace | RParen | RBracket => Part::Closer,
            Use => Part::Import,
            _ if self.is_word() => Part::Word,
            _ => Part::Other,
        }
    }
}

impl Classified for zio::Kind {
    fn part(self) -> Part {
        use zio::Kind::*;
        match self {
            Whitespace => Part::Space,
            Comment => Part::Comment,
            Symbol | Keyword | Constant => Part::Word,
            String | Char | Number => Part::Literal,
            LParen | LBracket | LBrace | HashParen | HashBrace => Part::Opener,
            RParen | RBracket | RBrace => Part::Closer,
            _ => Part::Other,
        }
    }
}
