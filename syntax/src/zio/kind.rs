//! The kinds of tokens and nodes.

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind { $($(#[$doc])* $kind,)* }

        const ALL: &[Kind] = &[$(Kind::$kind,)*];
    };
}

kinds! {
    /// Commas and a byte order mark included.
    Whitespace
    Comment LParen RParen LBracket RBracket LBrace RBrace HashParen HashBrace
    /// `'`, `` ` ``, `~` or `~@`.
    Mark
    /// `^Float`.
    Hint
    Symbol Keyword Number String Char
    /// `nil`, `true` or `false`.
    Constant
    /// Text that is no token, a string without an end for one.
    Unknown

    File List Vector Map Set
    /// A mark and the form after it.
    Quoted
    /// A form of one token, or a hint and its symbol.
    Atom
    /// Skipped text.
    Error
}

impl Kind {
    pub fn is_trivia(self) -> bool {
        matches!(self, Kind::Whitespace | Kind::Comment)
    }

    pub fn is_opener(self) -> bool {
        self.opens().is_some()
    }

    pub fn is_closer(self) -> bool {
        matches!(self, Kind::RParen | Kind::RBracket | Kind::RBrace)
    }

    /// The node that an opener starts, and the token that ends it.
    pub(super) fn opens(self) -> Option<(Kind, Kind)> {
        match self {
            Kind::LParen => Some((Kind::List, Kind::RParen)),
            Kind::LBracket => Some((Kind::Vector, Kind::RBracket)),
            Kind::HashParen => Some((Kind::Vector, Kind::RParen)),
            Kind::LBrace => Some((Kind::Map, Kind::RBrace)),
            Kind::HashBrace => Some((Kind::Set, Kind::RBrace)),
            _ => None,
        }
    }

    pub(super) fn raw(self) -> rowan::SyntaxKind {
        rowan::SyntaxKind(self as u16)
    }
}

impl crate::TreeKind for Kind {
    const ERROR: Kind = Kind::Error;

    fn from_raw(raw: rowan::SyntaxKind) -> Kind {
        ALL[usize::from(raw.0)]
    }

    fn is_trivia(self) -> bool {
        self.is_trivia()
    }
}
