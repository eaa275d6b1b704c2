use std::path::Path;
pub(crate) fn run(_: &Path) -> anyhow::Result<()> {
    Ok(())
}
