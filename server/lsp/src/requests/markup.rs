//! Markdown in which the user's text stays text.

use autolive_ide::hover::Hover;

fn code(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}auto\n{text}\n{fence}")
}

fn escaped(text: &str) -> String {
    let escape = |character: char| "\\`*_[]<>#|~&!$".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}

/// What a line has between two backticks is shown as code. Nothing else has any effect.
fn prose(text: &str) -> String {
    let line = |line: &str| {
        let parts: Vec<_> = line.split('`').collect();
        if parts.len() % 2 == 0 || parts.len() > 1 && parts[1..parts.len() - 1].contains(&"") {
            return escaped(line);
        }
        let shown =
            parts.iter().enumerate().map(|(index, part)| if index % 2 == 0 { escaped(part) } else { part.to_string() });
        Vec::from_iter(shown).join("`")
    };
    Vec::from_iter(text.lines().map(line)).join("\n")
}

pub(super) fn hover(Hover { owner, declaration, layout, docs, .. }: Hover, is_markdown: bool) -> String {
    let [code, prose]: [fn(&str) -> String; 2] = if is_markdown { [code, prose] } else { [str::to_owned; 2] };
    let docs = Some(docs).filter(|docs| !docs.is_empty());
    let parts = owner
        .iter()
        .chain([&declaration])
        .map(|text| code(text))
        .chain(docs.iter().chain(&layout).map(|text| prose(text)));
    Vec::from_iter(parts).join("\n\n")
}
