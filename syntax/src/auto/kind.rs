//! The kinds of tokens and nodes.

macro_rules! kinds {
    (
        spelled { $($spelled:ident = $spelling:literal)* }
        reserved { $($reserved:ident = $word:literal)* }
        other { $($(#[$doc:meta])* $other:ident)* }
    ) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Kind { $($spelled,)* $($reserved,)* $($(#[$doc])* $other,)* }

        impl Kind {
            const ALL: &[Kind] = &[$(Kind::$spelled,)* $(Kind::$reserved,)* $(Kind::$other,)*];

            /// The text of a token that is always written one way.
            pub fn spelling(self) -> Option<&'static str> {
                match self {
                    $(Kind::$spelled => Some($spelling),)*
                    $(Kind::$reserved => Some($word),)*
                    _ => None,
                }
            }

            pub(super) fn of_word(word: &str) -> Kind {
                match word {
                    $($word => Kind::$reserved,)*
                    _ => Kind::Ident,
                }
            }

            /// Whether this is a name or a reserved word.
            pub fn is_word(self) -> bool {
                matches!(self, Kind::Ident $(| Kind::$reserved)*)
            }
        }
    };
}

kinds! {
    spelled {
        LParen = "(" RParen = ")" LBracket = "[" RBracket = "]" LBrace = "{" RBrace = "}"
        Comma = "," Semi = ";" Colon = ":" Dot = "." DotDot = ".." DotDotEq = "..=" Arrow = "->" FatArrow = "=>"
        Plus = "+" Minus = "-" Star = "*" Slash = "/" Percent = "%" Amp = "&" Pipe = "|" Caret = "^"
        Shl = "<<" Shr = ">>" Bang = "!" Question = "?" Coalesce = "??" AndAnd = "&&" OrOr = "||" Tilde = "~"
        EqEq = "==" NotEq = "!=" Lt = "<" LtEq = "<=" Gt = ">" GtEq = ">="
        Eq = "=" PlusEq = "+=" MinusEq = "-=" StarEq = "*=" SlashEq = "/=" PercentEq = "%="
        AmpEq = "&=" PipeEq = "|=" CaretEq = "^=" ShlEq = "<<=" ShrEq = ">>="
        Hash = "#" HashIf = "#if" HashFor = "#for" HashIs = "#is" HoleStart = "${"
        MoveKw = "move" HasKw = "has"
    }
    reserved {
        AsKw = "as" BreakKw = "break" CatchKw = "catch" ConstKw = "const" ContinueKw = "continue" ElseKw = "else"
        ErrKw = "Err" FalseKw = "false" FnKw = "fn" ForKw = "for" IfKw = "if" InKw = "in" IsKw = "is" LetKw = "let"
        LoopKw = "loop" MutKw = "mut" NilKw = "nil" NoneKw = "None" NullKw = "null" OkKw = "Ok" PubKw = "pub"
        ReturnKw = "return" SharedKw = "shared" SomeKw = "Some" StaticKw = "static" TaskKw = "task" TrueKw = "true"
        TryKw = "try" UseKw = "use" VarKw = "var" ViewKw = "view" WhileKw = "while" YieldKw = "yield"
    }
    other {
        Whitespace Comment Ident Int Float Char String
        /// `type`, `enum`, `tag`, `alias`, `spec`, `ext` or `impl`, where it opens a declaration.
        DeclKw
        FormatStart FormatText FormatEnd
        /// The `$` of `$name`.
        Dollar
        Unknown Eof

        File
        /// Skipped text. An empty one marks the place where something is missing.
        Error
        Attr Function Params Param Generics Generic Bounds Struct Field Delegate Alias Enum Variant Fields
        Spec AssocType Ext Use UseNames Binding Names Loop Break Continue Return

        PathType OptionType ResultType ArrayType TupleType FnType TypeArgs NamedTypeArg

        Literal Format Hole NameRef SelfField Paren Array Record Pair Block Closure If Is Arm Guard Comptime
        Prefix Binary Ternary Call Args NamedArg Index Member Try Cast Instantiate StructLiteral

        ConstPattern TuplePattern PathPattern FieldPattern
    }
}

impl Kind {
    pub fn is_trivia(self) -> bool {
        matches!(self, Kind::Whitespace | Kind::Comment)
    }

    pub fn is_type(self) -> bool {
        (Kind::PathType as u16..=Kind::FnType as u16).contains(&(self as u16))
    }

    pub fn is_pattern(self) -> bool {
        matches!(self, Kind::ConstPattern | Kind::TuplePattern | Kind::PathPattern)
    }

    pub(super) fn from_raw(raw: rowan::SyntaxKind) -> Kind {
        Kind::ALL[usize::from(raw.0)]
    }

    pub(super) fn raw(self) -> rowan::SyntaxKind {
        rowan::SyntaxKind(self as u16)
    }
}
