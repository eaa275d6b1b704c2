//! Replaces the generated parts of a Markdown page, each of which lies between `<!-- bench NAME -->` and `<!-- end -->`.

use anyhow::{Context, Result};

const END: &str = "<!-- end -->";

pub(super) fn replace(page: &str, name: &str, content: &str) -> Result<String> {
    let start = format!("<!-- bench {name} -->");
    let (before, rest) = page.split_once(&start).with_context(|| format!("the page has no `{start}`"))?;
    let (_, after) = (rest.split_once(END).filter(|(old, _)| !old.contains("<!-- bench ")))
        .with_context(|| format!("`{start}` has no `{END}`"))?;
    Ok(format!("{before}{start}\n{content}{END}{after}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_part_changes() {
        let page = |part| format!("a\n<!-- bench one -->\n{part}<!-- end -->\nb\n<!-- bench two -->\nc\n<!-- end -->");
        assert_eq!(replace(&page("old\n"), "one", "new\n").unwrap(), page("new\n"));
    }

    #[test]
    fn a_lost_end_does_not_cost_the_prose_up_to_the_next() {
        assert!(replace("<!-- bench one -->\nprose\n<!-- bench two -->\n<!-- end -->", "one", "").is_err());
    }
}
