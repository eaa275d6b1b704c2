//! The crates depend on each other only as `docs/architecture.md` says.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::repository;

/// What the table may say that a crate never knows, with a library or a crate that would show that it does.
const SIGNS: [(&str, &str); 6] = [
    ("salsa", "salsa"),
    ("the language", "autolive-auto"),
    ("the database", "autolive-image"),
    ("boards", "autolive-live"),
    ("targets", "autolive-live"),
    ("LSP", "tower-lsp-server"),
];

#[test]
fn dependencies_point_up_the_table_and_avoid_what_a_crate_never_knows() {
    let root = repository().canonicalize().unwrap();
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate")).take_while(|line| !line.is_empty());
    let listed = rows.map(|row| Vec::from_iter(row.split('|'))).flat_map(|cells| {
        let unknown = cells[3];
        cells[1].split('`').skip(1).step_by(2).map(move |folder| (Path::new(folder), unknown))
    });
    let listed: HashMap<_, _> = listed.enumerate().map(|(rank, (folder, unknown))| (folder, (rank, unknown))).collect();

    let asked = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let (metadata, mut faults) = (serde_json::from_slice::<Value>(&asked.stdout).unwrap(), BTreeSet::new());
    let folder = |path: &Value| Path::new(path.as_str()?).strip_prefix(&root).ok().map(Path::to_owned);
    let packages = metadata["packages"].as_array().unwrap();
    for package in packages.iter().filter(|package| !folder(&package["manifest_path"]).unwrap().starts_with("xtask")) {
        let own = folder(&package["manifest_path"]).unwrap().parent().unwrap().to_owned();
        let (rank, unknown) = *listed.get(&*own).unwrap_or_else(|| panic!("the table lacks {}", own.display()));
        for used in package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"].is_null()) {
            let is_below = folder(&used["path"]).is_some_and(|used| listed[&*used].0 > rank);
            if is_below || SIGNS.iter().any(|(words, sign)| unknown.contains(words) && used["name"] == *sign) {
                faults.insert(format!("{} uses {}", own.display(), used["name"]));
            }
        }
    }
    assert!(packages.len() > 10 && faults.is_empty(), "{faults:#?}");
}
