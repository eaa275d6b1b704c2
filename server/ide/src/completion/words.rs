//! The keywords that fit each kind of place, with the snippet that each one opens.

type Words = &'static [(&'static str, &'static str)];

const FUNCTION: (&str, &str) = ("fn", "fn ${1:name}($2) {\n\t$0\n}");

pub(super) const ATTRIBUTES: Words =
    &[("test", ""), ("export", ""), ("import", ""), ("host", ""), ("interrupt", ""), ("on_fault", "")];

pub(super) const MEMBERS: Words = &[FUNCTION, ("mut", ""), ("static", ""), ("pub", ""), ("const", ""), ("has", "")];

pub(super) const PATTERNS: Words = &[("else", "else -> $0")];

pub(super) const EXPRESSIONS: Words = &[
    ("if", "if ${1:condition} {\n\t$0\n}"),
    ("is", "is ${1:subject} {\n\t$0\n}"),
    ("true", ""),
    ("false", ""),
    ("None", ""),
    ("Some", "Some($1)"),
    ("Ok", "Ok($1)"),
    ("Err", "Err($1)"),
];

pub(super) const STATEMENTS: Words = &[
    ("let", "let ${1:name} = $0"),
    ("var", "var ${1:name} = $0"),
    ("const", "const ${1:NAME} = $0"),
    ("for", "for ${1:item} in ${2:items} {\n\t$0\n}"),
    ("while", "while ${1:condition} {\n\t$0\n}"),
    ("loop", "loop {\n\t$0\n}"),
    ("else", "else {\n\t$0\n}"),
    ("return", ""),
    ("break", ""),
    ("continue", ""),
    FUNCTION,
    ("type", "type ${1:Name} {\n\t$0\n}"),
    ("enum", "enum ${1:Name} {\n\t$0\n}"),
    ("spec", "spec ${1:Name} {\n\t$0\n}"),
    ("ext", "ext ${1:Name} {\n\t$0\n}"),
    ("alias", "alias ${1:Name} = $0"),
    ("use", ""),
    ("pub", ""),
    ("shared", ""),
];
